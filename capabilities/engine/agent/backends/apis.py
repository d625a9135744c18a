"""The models behind HTTP: each provider's request and reply."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from capabilities.common.errors import Failure
from capabilities.engine.agent.backends.transport import HttpError, post
from capabilities.engine.agent.backends.turn import (
    ABOUT_KEYS,
    Answer,
    SchemaRefusedError,
    Turn,
    count,
    count_with_cache,
    dig,
    excerpt,
)

ANTHROPIC_VERSION = "2026-10-21"
OLLAMA_PORT = 11434
CONTEXT_MARGIN = 1.25  # the server estimates tokens; the model's own tokenizer may find more
CONTEXT_STEP = 2048  # Ollama loads the model again whenever the context size changes, so it moves in large steps
BAD_REQUEST = (400, 422)


def messages(turn: Turn) -> list[dict[str, str]]:
    return [{"role": "system", "content": turn.system}, {"role": "user", "content": turn.prompt}]


def text_of(content: Any) -> str:
    """The text of a message, whether it is one string or a list of blocks."""
    blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
    texts = [dig(block, "text") for block in blocks if dig(block, "type") == "text"]
    return "".join(text for text in texts if isinstance(text, str))


def is_strict(schema: dict[str, Any]) -> bool:
    """Whether OpenAI's strict mode takes this schema: all of it typed, every object closed, every property required."""
    properties = schema.get("properties", {})
    if "object" in schema.get("type", ()) and (
        schema.get("additionalProperties") is not False or set(schema.get("required", ())) != set(properties)
    ):
        return False
    parts = [*properties.values(), *schema.get("anyOf", ())]
    if "array" in schema.get("type", ()):
        parts.append(schema.get("items", {}))
    return ("type" in schema or "anyOf" in schema) and all(map(is_strict, parts))


def openai_request(turn: Turn) -> dict[str, Any]:
    body: dict[str, Any] = {"model": turn.name, "messages": messages(turn)}
    # OpenAI's reasoning models refuse max_tokens, and some other servers ignore its successor in silence.
    body["max_completion_tokens" if urlsplit(turn.url).hostname == "api.openai.com" else "max_tokens"] = turn.max_output
    if turn.schema:
        wanted = {"name": "reply", "schema": turn.schema, "strict": is_strict(turn.schema)}
        body["response_format"] = {"type": "json_schema", "json_schema": wanted}
    return body


def openai_answer(reply: Any) -> Answer | None:
    message, usage = dig(reply, "choices", 0, "message"), dig(reply, "usage")
    if not isinstance(message, dict):
        return None
    prompt, total = count(usage, "prompt_tokens"), count(usage, "total_tokens")
    # Gemini counts thought in the total only.
    output = total - prompt if prompt and total and total > prompt else count(usage, "completion_tokens")
    if message.get("refusal"):
        return Answer(text_of(message["refusal"]), "refusal", prompt, output)
    reasoning = message.get("reasoning") or message.get("reasoning_content")
    thought = bool(reasoning or dig(usage, "completion_tokens_details", "reasoning_tokens"))
    stop = str(dig(reply, "choices", 0, "finish_reason"))
    return Answer(text_of(message.get("content")), stop, prompt, output, thought)


def anthropic_request(turn: Turn) -> dict[str, Any]:
    body = {"model": turn.name, "system": turn.system, "messages": messages(turn)[1:], "max_tokens": turn.max_output}
    if turn.schema:
        body["output_config"] = {"format": {"type": "json_schema", "schema": turn.schema}}
    return body


def anthropic_answer(reply: Any) -> Answer | None:
    content, usage = dig(reply, "content"), dig(reply, "usage")
    if not isinstance(content, list):
        return None
    thought = any(dig(block, "type") in ("thinking", "redacted_thinking") for block in content)
    stop = str(dig(reply, "stop_reason"))
    return Answer(text_of(content), stop, count_with_cache(usage), count(usage, "output_tokens"), thought)


def ollama_request(turn: Turn) -> dict[str, Any]:
    context = math.ceil(turn.context * CONTEXT_MARGIN / CONTEXT_STEP) * CONTEXT_STEP
    return {
        "model": turn.name,
        "messages": messages(turn),
        "options": {"num_ctx": context, "num_predict": turn.max_output},
        **dict.fromkeys(("stream", "think", "truncate", "shift"), False),
        **({"format": turn.schema} if turn.schema else {}),
    }


def ollama_answer(reply: Any) -> Answer | None:
    message = dig(reply, "message")
    if not isinstance(message, dict):
        return None
    used = count(reply, "prompt_eval_count"), count(reply, "eval_count")
    return Answer(text_of(message.get("content")), str(reply.get("done_reason")), *used, bool(message.get("thinking")))


class Shape(NamedTuple):
    """One kind of API: its path below the base address, its request, its reply, and any fixed headers."""

    path: str
    request: Callable[[Turn], dict[str, Any]]
    answer: Callable[[Any], Answer | None]
    headers: dict[str, str]


CHAT_COMPLETIONS = Shape("/chat/completions", openai_request, openai_answer, {})
MESSAGES = Shape("/v1/messages", anthropic_request, anthropic_answer, {"anthropic-version": ANTHROPIC_VERSION})
OLLAMA_CHAT = Shape("/api/chat", ollama_request, ollama_answer, {})


class Api(NamedTuple):
    """A provider: its shape, its usual base address, and the variables that may hold its key."""

    shape: Shape
    base: str
    key_variables: tuple[str, ...] = ()

    def key(self) -> str:
        return next((key for name in self.key_variables if (key := os.environ.get(name, "").strip())), "")

    def address(self, url: str) -> str:
        """Where to post. A base may already end in part of the path, or in /v1 where the path has its own prefix."""
        base = urlsplit(url or self.base)
        path, prefix = base.path.rstrip("/").removesuffix(self.shape.path), self.shape.path.rpartition("/")[0]
        if self.shape is not CHAT_COMPLETIONS:
            path = path.removesuffix("/v1").removesuffix(prefix)
        return base._replace(path=path + self.shape.path).geturl()

    def check(self, turn: Turn) -> None:
        """Refuse settings that cannot work, without touching the network."""
        variables, key = " or ".join(self.key_variables), self.key()
        if not turn.name:
            raise Failure("model_error", "--model needs the model's name after a colon, as in ollama:qwen3.")
        if not is_address(turn.url or self.base):
            advice = "must be an http or https address without a password, such as http://127.0.0.1:8080/v1"
            raise Failure("model_error", f"{'--model-url' if turn.url else 'OLLAMA_HOST'} {advice}.")
        if variables and not key and not turn.url:
            raise Failure("model_auth", f"The model needs a key. Set {variables}, or give --model-url.")
        if not (key.isascii() and key.isprintable()):
            raise Failure("model_auth", f"{variables} holds a line break or a stray character. Set it again.")

    def ask(self, turn: Turn) -> Answer:
        turn = turn._replace(url=self.address(turn.url))
        try:
            reply = self.send(turn, self.shape.request(turn))
        except HttpError as error:
            raise self.explain(error, turn) from None
        if answer := self.shape.answer(reply):
            return answer
        raise Failure("model_error", f"{shown(turn.url)} does not answer like this kind of API. Check --model-url.")

    def send(self, turn: Turn, body: dict[str, Any]) -> Any:
        """Post a request. A gateway in front of OpenAI asks for the output limit under its newer name."""
        headers = {**self.shape.headers, **({"Authorization": f"Bearer {self.key()}"} if self.key() else {})}
        try:
            return post(turn, headers, body)
        except HttpError as error:
            if "max_completion_tokens" not in error.message or "max_tokens" not in body:
                raise
        body["max_completion_tokens"] = body.pop("max_tokens")
        return post(turn, headers, body)

    def explain(self, error: HttpError, turn: Turn) -> Exception:
        """The cause of an HTTP failure, and the next step."""
        status, message = error.status, error.message.lower()
        said = f"{shown(turn.url)} said {status}: {excerpt(error.message)}."
        if status in (401, 403) or (status in BAD_REQUEST and ABOUT_KEYS.search(message)):
            return Failure("model_auth", f"The key was refused. {said} Check {[*self.key_variables, 'the key'][0]}.")
        if turn.schema and (status in BAD_REQUEST or error.is_about_schema()):
            return SchemaRefusedError()
        if 300 <= status < 400:
            advice = "That is a redirect, which is never followed. Give the final address as --model-url."
        elif error.is_about_credit():
            advice = "Add credit to the account, or name another --model."
        elif error.is_passing():
            advice = f"Try again {f'in {math.ceil(error.wait)} s' if error.wait else 'later'}."
        elif status == 404:
            where = "with `ollama list`" if self.shape is OLLAMA_CHAT else "and --model-url, which often ends in /v1"
            advice = f"Check the model's name {where}."
        elif any(words in message for words in ("context", "too long", "too large")):
            advice = "Lower --context to what the model can hold."
        else:
            advice = "Check --model and --model-url."
        return Failure("model_error", f"{said} {advice}", retry=error.is_passing())


def is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        plain = url.isascii() and url.isprintable() and " " not in url and "@" not in parts.netloc
        return plain and parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def shown(url: str) -> str:
    """An address as it may stand in a message: a query could hold a key."""
    return url.partition("?")[0]


def ollama_base(host: str) -> str:
    """The address that OLLAMA_HOST means: it may lack the scheme, the host or the port."""
    if "://" in host:
        return host
    host = "127.0.0.1" + host if host[:1] in ("", ":") else host
    return f"http://{host}" if host.rpartition(":")[2].isdigit() else f"http://{host}:{OLLAMA_PORT}"


APIS = {
    "openai": Api(CHAT_COMPLETIONS, "https://api.openai.com/v1", ("OPENAI_API_KEY",)),
    "anthropic": Api(MESSAGES, "https://api.anthropic.com", ("ANTHROPIC_API_KEY",)),
    "gemini": Api(
        CHAT_COMPLETIONS,
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    "openrouter": Api(CHAT_COMPLETIONS, "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
    "ollama": Api(OLLAMA_CHAT, ollama_base(os.environ.get("OLLAMA_HOST", "").strip())),
}
