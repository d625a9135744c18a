"""The protocol of a turn: the schema that a model is held to, and the lenient reading of what it writes."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

from capabilities.common.jsondata import Json, as_object
from capabilities.engine.agent.state import Wanted
from capabilities.engine.cards.model import Param, Tool

MAX_CANDIDATES = 50  # objects tried in one reply
MAX_DEPTH = 32
SCALARS = ("integer", "number", "boolean")


@dataclass(frozen=True)
class Action:
    """What a model wrote: calls to make or, without any, its findings."""

    calls: list[Wanted]
    summary: str
    fields: Json


def object_schema(properties: Json, required: Iterable[str] = ()) -> Json:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def value_schema(param: Param) -> Json:
    """Strict schemas have no free-form object, so a `json` value travels as a string and is absorbed."""
    if param.type == "list":
        return {"type": "array", "items": {"type": "string"}}
    if param.choices:
        return {"type": "string", "enum": list(param.choices)}
    return {"type": param.type if param.type in SCALARS else "string"}


def claim_schema(field: Param) -> Json:
    """A bare name is a text field. It may take a number, or a model that meant one fills the string with junk."""
    number = [{"type": "number"}] if field.type == "text" and not field.choices else []
    claim = {"quote": {"type": "string"}, "value": {"anyOf": [value_schema(field), *number, {"type": "null"}]}}
    return object_schema(claim, claim)


def call_schema(tool: Tool) -> Json:
    args = object_schema({param.name: value_schema(param) for param in tool.params})
    return object_schema({"tool": {"type": "string", "enum": [tool.name]}, "args": args}, ("tool", "args"))


def action_schema(fields: list[Param], tools: list[Tool]) -> Json:
    """With no tools a turn may only finish. Fields come first, or a small model quotes its own summary."""
    claims = {field.name: claim_schema(field) for field in fields}
    finish = ({"fields": object_schema(claims, claims)} if claims else {}) | {"summary": {"type": "string"}}
    if not tools:
        return object_schema(finish, finish)
    return object_schema({"calls": {"type": "array", "items": {"anyOf": list(map(call_schema, tools))}}, **finish})


def is_sound(value: object, room: int = MAX_DEPTH) -> bool:
    """Whether a value is shallow enough to walk, and holds no NaN or infinity."""
    if isinstance(value, (dict, list)):
        items = value.values() if isinstance(value, dict) else value
        return room > 0 and all(is_sound(item, room - 1) for item in items)
    return not isinstance(value, float) or abs(value) < float("inf")


def read_call(call: Json) -> Wanted:
    args = call.get("args") or call.get("arguments") or {}
    args = json.loads(args) if isinstance(args, str) else args
    if not isinstance(args, dict) or not is_sound(args):
        raise ValueError("args must be a JSON object")
    return Wanted(str(call.get("tool") or call.get("name")), args)


def calls_in(found: Json) -> list[Wanted]:
    """A model may write one call without its list, or without the object around that."""
    calls = found.get("calls") or ([found] if "tool" in found else [])
    listed = calls if isinstance(calls, list) else [calls]
    return [read_call(call) for call in listed if isinstance(call, dict)]


def as_action(found: Json) -> Action | None:
    calls = calls_in(found)
    summary = found.get("summary")
    fields = found.get("fields")
    if not (calls or isinstance(summary, str) or isinstance(fields, dict)):
        return None
    return Action(calls, summary if isinstance(summary, str) else "", as_object(fields))


def read_action(text: str) -> Action | None:
    """The first JSON object in a model's reply that is a turn of this protocol, whatever stands around it."""
    text = text.rpartition("</think>")[2]
    decoder = json.JSONDecoder(strict=False)
    for start in itertools.islice(re.finditer(r'\{\s*"', text), MAX_CANDIDATES):
        try:
            found = decoder.raw_decode(text, start.start())[0]
            if is_sound(found) and (action := as_action(found)):
                return action
        except (ValueError, RecursionError):
            continue
    return None
