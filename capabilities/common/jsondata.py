"""JSON at the doors: read so that it is safe to walk, and written from records."""

from __future__ import annotations

import dataclasses
import itertools
import json
import re
from typing import Any, TypeVar

Json = dict[str, Any]
Record = TypeVar("Record")

MAX_DEPTH = 64  # far below Python's recursion limit
ALL_BUT_BRACKETS = re.compile(r'"(?:\\.|[^"\\])*"?|[^][{}"]+')


def encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def members(record: Any) -> Json:
    """A dataclass's fields. One that is None by default is left out while it is None."""
    values = {}
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        if value is not None or field.default is not None:
            values[field.name] = value
    return values


def dump(value: object) -> str:
    """Compact JSON, in which a dataclass is an object."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=members)


def to_json(record: object) -> Json:
    """A copy of a dataclass that holds only JSON's own types."""
    return as_object(json.loads(dump(record)))


def from_json(kind: type[Record], data: Json) -> Record:
    """A dataclass from the keys that it knows. Records inside it are the caller's to convert."""
    known = {field.name for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    return kind(**{key: value for key, value in data.items() if key in known})


def parse_json(text: str) -> Any:
    """JSON that is safe to walk and to write again, or a ValueError."""
    brackets = ALL_BUT_BRACKETS.sub("", text)
    depths = itertools.accumulate(1 if bracket in "[{" else -1 for bracket in brackets)
    if max(depths, default=0) > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    return json.loads(encode(dump(json.loads(text))))  # the round trip refuses NaN and mends half characters


def as_object(value: object) -> Json:
    """A JSON object as it is, and anything else as an empty one."""
    return value if isinstance(value, dict) else {}


def text_of(value: object) -> str:
    """A string as it is, and anything else as its JSON."""
    return value if isinstance(value, str) else dump(value)
