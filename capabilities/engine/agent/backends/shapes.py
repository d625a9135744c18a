"""The request and the reply of each kind of API."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from capabilities.common.jsondata import Json
from capabilities.engine.agent.backends.turn import SAID_NOTHING, Answer, Turn, count, count_with_cache, dig

ANTHROPIC_VERSION = "2026-10-21"
CONTEXT_MARGIN = 1.25  # the server estimates tokens; the model's own tokenizer may find more
CONTEXT_STEP = 2048  # Ollama loads the model again whenever the context size changes, so it moves in large steps
LEAST_EFFORTS = ("none", "minimal", "low")


@dataclass(frozen=True)
class Shape:
    """One kind of API: its path below the base address, its request, its reply, and any fixed headers."""

    path: str
    request: Callable[[Turn], Json]
    answer: Callable[[object], Answer | None]
    headers: dict[str, str] = field(default_factory=dict)


def messages(turn: Turn) -> list[Json]:
    return [{"role": "system", "content": turn.system}, {"role": "user", "content": turn.prompt}]


def text_in(content: object) -> str:
    """The text of a message, whether it is one string or a list of blocks."""
    blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
    texts = [dig(block, "text") for block in blocks if dig(block, "type") == "text"]
    return "".join(text for text in texts if isinstance(text, str))


def is_strict(schema: Json) -> bool:
    """Whether OpenAI's strict mode takes this schema: all of it typed, every object closed, every property required."""
    properties = schema.get("properties", {})
    is_closed = schema.get("additionalProperties") is False and set(schema.get("required", ())) == set(properties)
    if "object" in schema.get("type", ()) and not is_closed:
        return False
    parts = [*properties.values(), *schema.get("anyOf", ())]
    if "array" in schema.get("type", ()):
        parts.append(schema.get("items", {}))
    return ("type" in schema or "anyOf" in schema) and all(map(is_strict, parts))


def openai_request(turn: Turn) -> Json:
    # OpenAI's reasoning models refuse max_tokens, and some other servers ignore its successor in silence.
    limit = "max_completion_tokens" if urlsplit(turn.url).hostname == "api.openai.com" else "max_tokens"
    body: Json = {"model": turn.name, "messages": messages(turn), limit: turn.max_output}
    if turn.schema:
        wanted = {"name": "reply", "schema": turn.schema, "strict": is_strict(turn.schema)}
        body["response_format"] = {"type": "json_schema", "json_schema": wanted}
    if turn.effort:
        body["reasoning_effort"] = turn.effort
    return body


def openrouter_request(turn: Turn) -> Json:
    body = openai_request(replace(turn, effort=""))
    if turn.effort:
        body["reasoning"] = {"effort": turn.effort}
    if turn.schema:
        body["provider"] = {"require_parameters": True}  # or a provider that lacks schemas would ignore ours in silence
    return body


def openai_output(usage: object) -> int | None:
    """Gemini counts thought in the total only."""
    prompt = count(usage, "prompt_tokens")
    total = count(usage, "total_tokens")
    if prompt and total and total > prompt:
        return total - prompt
    return count(usage, "completion_tokens")


def openai_answer(reply: object) -> Answer | None:
    message = dig(reply, "choices", 0, "message")
    if not isinstance(message, dict):
        return None
    usage = dig(reply, "usage")
    prompt = count(usage, "prompt_tokens")
    if message.get("refusal"):
        return Answer(text_in(message["refusal"]), "refusal", prompt, openai_output(usage))
    reasoning = message.get("reasoning") or message.get("reasoning_content")
    return Answer(
        text=text_in(message.get("content")),
        stop=str(dig(reply, "choices", 0, "finish_reason")),
        input=prompt,
        output=openai_output(usage),
        thought=bool(reasoning or dig(usage, "completion_tokens_details", "reasoning_tokens")),
    )


def anthropic_request(turn: Turn) -> Json:
    body = {"model": turn.name, "system": turn.system, "messages": messages(turn)[1:], "max_tokens": turn.max_output}
    config: Json = {}
    if turn.schema:
        config["format"] = {"type": "json_schema", "schema": turn.schema}
    if turn.effort:
        config["effort"] = turn.effort
    return body | {"output_config": config} if config else body


def anthropic_answer(reply: object) -> Answer | None:
    content = dig(reply, "content")
    if not isinstance(content, list):
        return None
    usage = dig(reply, "usage")
    return Answer(
        text=text_in(content),
        stop=str(dig(reply, "stop_reason")),
        input=count_with_cache(usage),
        output=count(usage, "output_tokens"),
        thought=any(dig(block, "type") in ("thinking", "redacted_thinking") for block in content),
    )


def ollama_thinking(turn: Turn) -> bool | str:
    """Most models think or do not. gpt-oss takes only a level, and with `false` and a schema it says nothing."""
    if "gpt-oss" in turn.name.lower():
        return turn.effort
    return turn.effort not in LEAST_EFFORTS


def ollama_request(turn: Turn) -> Json:
    context = math.ceil(turn.context * CONTEXT_MARGIN / CONTEXT_STEP) * CONTEXT_STEP
    body: Json = {
        "model": turn.name,
        "messages": messages(turn),
        "options": {"num_ctx": context, "num_predict": turn.max_output},
        "stream": False,
        "truncate": False,
        "shift": False,
    }
    if turn.schema:
        body["format"] = turn.schema
    if turn.effort:
        body["think"] = ollama_thinking(turn)
    return body


def ollama_answer(reply: object) -> Answer | None:
    message = dig(reply, "message")
    if not isinstance(message, dict):
        return None
    text = text_in(message.get("content"))
    stop = str(dig(reply, "done_reason"))
    return Answer(
        text=text,
        stop=stop if text.strip() or stop == "length" else SAID_NOTHING,
        input=count(reply, "prompt_eval_count"),
        output=count(reply, "eval_count"),
        thought=bool(message.get("thinking")),
    )


CHAT_COMPLETIONS = Shape("/chat/completions", openai_request, openai_answer)
OPENROUTER = replace(CHAT_COMPLETIONS, request=openrouter_request)
MESSAGES = Shape("/v1/messages", anthropic_request, anthropic_answer, {"anthropic-version": ANTHROPIC_VERSION})
OLLAMA_CHAT = Shape("/api/chat", ollama_request, ollama_answer)
