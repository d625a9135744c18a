"""One turn of a model, whatever the backend: what goes in, what comes out, and how it can fail."""

from __future__ import annotations

import json
import os
import re
import time
from dataclasses import dataclass, replace
from typing import Literal

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json

MAX_REPLY_BYTES = 8_000_000  # far above any honest reply, so that a runaway backend cannot fill memory or disk
MAX_QUOTED = 240  # characters of a backend's own message, so that ours fits the smallest reply beside it
MIN_KEY_LENGTH = 8  # shorter values are placeholders such as EMPTY, and hiding them would damage ordinary words
KEY_VARIABLE = re.compile(r"API_KEY$|_TOKEN$")
ABOUT_KEYS = re.compile(r"api[ _-]?key|no key found|/login|not logged in|unauthori[sz]ed|authenticat", re.IGNORECASE)
ABOUT_SCHEMAS = re.compile(r"schema|grammar|response_format|output_config|structured output", re.IGNORECASE)
ABOUT_EFFORT = re.compile(r"effort|reasoning|think", re.IGNORECASE)
BROKE_SCHEMA = "schema_enforcement_failed"  # Anthropic's word for why a model stopped
SAID_NOTHING = "empty"

Extra = Literal["effort", "schema"]  # the parts of a request that a backend may lack, and that a turn can do without


@dataclass(frozen=True)
class Turn:
    """What the server asks of a model."""

    name: str  # the part of --model after the colon
    url: str
    system: str = ""
    prompt: str = ""
    schema: Json | None = None
    effort: str = ""
    max_output: int = 0
    context: int = 0
    deadline: float = 0.0  # on the monotonic clock

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def without(self, extra: Extra) -> Turn:
        return replace(self, effort="") if extra == "effort" else replace(self, schema=None)

    def blamed_by(self, message: str) -> Extra | None:
        """The extra of this turn that an error names."""
        if self.effort and ABOUT_EFFORT.search(message):
            return "effort"
        return "schema" if self.schema and ABOUT_SCHEMAS.search(message) else None

    def least_needed(self) -> Extra | None:
        if self.effort:
            return "effort"
        return "schema" if self.schema else None


@dataclass(frozen=True)
class Answer:
    """What a model wrote, why it stopped (in its backend's word), and the tokens that it used, if known."""

    text: str
    stop: str = ""
    input: int | None = None
    output: int | None = None
    thought: bool = False


class ExtraRefusedError(Exception):
    """The backend turned the request down before spending anything, and may take it without this extra."""

    def __init__(self, extra: Extra) -> None:
        super().__init__(extra)
        self.extra = extra


def timed_out() -> Failure:
    return Failure("timeout", "The model did not answer in time. Raise the card's timeout.", retry=True)


def dig(data: object, *path: str | int) -> object:
    """The value at a path in a backend's JSON, or None where the shape is not as documented."""
    for step in path:
        if isinstance(data, dict):
            data = data.get(step)
        elif isinstance(data, list) and isinstance(step, int) and -len(data) <= step < len(data):
            data = data[step]
        else:
            return None
    return data


def json_or_none(text: str) -> object:
    """The value of a JSON text, or None."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def count(usage: object, *names: str) -> int | None:
    """The sum of the named token counts, or None if the backend gave none."""
    given = [dig(usage, name) for name in names]
    return sum(value for value in given if type(value) is int and value > 0) or None


def count_with_cache(usage: object) -> int | None:
    """All prompt tokens in Anthropic's usage record, which lists the cached ones apart."""
    return count(usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def hide_keys(text: str) -> str:
    """The text without the value of any key in the environment."""
    for name, value in os.environ.items():
        key = value.strip()
        if KEY_VARIABLE.search(name) and len(key) >= MIN_KEY_LENGTH:
            text = text.replace(key, "[key]")
    return text


def excerpt(message: object) -> str:
    """A backend's own words, on one line. Keys go before the cut, which could otherwise leave half of one."""
    line = " ".join(hide_keys(str(message)).split()).rstrip(".")
    return line if len(line) <= MAX_QUOTED else line[:MAX_QUOTED] + "…"
