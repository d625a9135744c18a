"""The providers behind HTTP: their addresses, their keys, and what their errors mean."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json
from capabilities.engine.agent.backends.shapes import CHAT_COMPLETIONS, MESSAGES, OLLAMA_CHAT, OPENROUTER, Shape
from capabilities.engine.agent.backends.transport import HttpError, post
from capabilities.engine.agent.backends.turn import ABOUT_KEYS, Answer, Extra, ExtraRefusedError, Turn, excerpt

OLLAMA_PORT = 11434
BAD_REQUEST = (400, 422)
NOT_ALLOWED = (401, 403)
REDIRECTS = range(300, 400)
NO_PROVIDER = "requested parameters"  # in OpenRouter's 404, when none of a model's providers has all that we sent
RESPONSES_ONLY = "v1/responses"  # in OpenAI's error for a model that has no chat endpoint


@dataclass(frozen=True)
class Api:
    """A provider: its shape, its usual base address, and the variables that may hold its key."""

    shape: Shape
    base: str
    key_variables: tuple[str, ...] = ()

    def key(self) -> str:
        keys = (os.environ.get(name, "").strip() for name in self.key_variables)
        return next(filter(None, keys), "")

    def address(self, url: str) -> str:
        """Where to post. A base may already end in part of the path, or in /v1 where the path has its own prefix."""
        base = urlsplit(url or self.base)
        path = base.path.rstrip("/").removesuffix(self.shape.path)
        if self.shape.path != CHAT_COMPLETIONS.path:
            prefix = self.shape.path.rpartition("/")[0]
            path = path.removesuffix("/v1").removesuffix(prefix)
        return base._replace(path=path + self.shape.path).geturl()

    def check(self, turn: Turn) -> None:
        """Refuse settings that cannot work, without touching the network."""
        if not turn.name:
            raise Failure("model_error", "--model needs the model's name after a colon, as in ollama:qwen3.")
        if not is_address(turn.url or self.base):
            advice = "must be an http or https address without a password, such as http://127.0.0.1:8080/v1"
            raise Failure("model_error", f"{'--model-url' if turn.url else 'OLLAMA_HOST'} {advice}.")
        variables = " or ".join(self.key_variables)
        key = self.key()
        if variables and not key and not turn.url:
            raise Failure("model_auth", f"The model needs a key. Set {variables}, or give --model-url.")
        if not (key.isascii() and key.isprintable()):
            raise Failure("model_auth", f"{variables} holds a line break or a stray character. Set it again.")

    def ask(self, turn: Turn) -> Answer:
        turn = replace(turn, url=self.address(turn.url))
        try:
            reply = self.send(turn, self.shape.request(turn))
        except HttpError as error:
            raise self.explain(error, turn) from None
        if answer := self.shape.answer(reply):
            return answer
        raise Failure("model_error", f"{shown(turn.url)} does not answer like this kind of API. Check --model-url.")

    def send(self, turn: Turn, body: Json) -> object:
        """Post a request. A gateway in front of OpenAI asks for the output limit under its newer name."""
        headers = dict(self.shape.headers)
        if key := self.key():
            headers["Authorization"] = f"Bearer {key}"
        try:
            return post(turn, headers, body)
        except HttpError as error:
            if "max_completion_tokens" not in error.message or "max_tokens" not in body:
                raise
        body["max_completion_tokens"] = body.pop("max_tokens")
        return post(turn, headers, body)

    def explain(self, error: HttpError, turn: Turn) -> Exception:
        """The cause of an HTTP failure, and the next step."""
        said = f"{shown(turn.url)} said {error.status}: {excerpt(error.message)}."
        if error.status in NOT_ALLOWED or (error.status in BAD_REQUEST and ABOUT_KEYS.search(error.message)):
            variable = self.key_variables[0] if self.key_variables else "the key"
            return Failure("model_auth", f"The key was refused. {said} Check {variable}.")
        if extra := suspect(error, turn):
            return ExtraRefusedError(extra)
        return Failure("model_error", f"{said} {self.advice(error)}", retry=error.is_passing())

    def advice(self, error: HttpError) -> str:
        if error.status in REDIRECTS:
            return "That is a redirect, which is never followed. Give the final address as --model-url."
        if error.is_about_credit():
            return "Add credit to the account, or name another --model."
        if error.is_passing():
            return f"Try again in {math.ceil(error.wait)} s." if error.wait else "Try again later."
        if RESPONSES_ONLY in error.message:
            return "Waterline uses Chat Completions. Name a model that has them."
        if error.status == 404:
            where = "with `ollama list`" if self.shape is OLLAMA_CHAT else "and --model-url, which often ends in /v1"
            return f"Check the model's name {where}."
        if error.is_about_size():
            return "Lower --context to what the model can hold."
        return "Check --model and --model-url."


def suspect(error: HttpError, turn: Turn) -> Extra | None:
    """The extra to try again without. An error that has another plain cause gets no second request."""
    is_bad_request = error.status in BAD_REQUEST or NO_PROVIDER in error.message
    if not (is_bad_request or error.is_about_schema()) or RESPONSES_ONLY in error.message:
        return None
    if error.is_about_size() and not error.is_about_schema():
        return None
    return turn.blamed_by(error.message) or turn.least_needed()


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
    if host[:1] in ("", ":"):
        host = "127.0.0.1" + host
    return f"http://{host}" if host.rpartition(":")[2].isdigit() else f"http://{host}:{OLLAMA_PORT}"


APIS = {
    "openai": Api(CHAT_COMPLETIONS, "https://api.openai.com/v1", ("OPENAI_API_KEY",)),
    "anthropic": Api(MESSAGES, "https://api.anthropic.com", ("ANTHROPIC_API_KEY",)),
    "gemini": Api(
        CHAT_COMPLETIONS,
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    "openrouter": Api(OPENROUTER, "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
    "ollama": Api(OLLAMA_CHAT, ollama_base(os.environ.get("OLLAMA_HOST", "").strip())),
}
