"""The protocol of a turn: the schema that a model is held to, and the lenient reading of what it writes."""

from __future__ import annotations

import itertools
import json
import re
from contextlib import suppress
from dataclasses import dataclass

from capabilities.common.jsondata import Json, as_object
from capabilities.engine.agent.state import Wanted
from capabilities.engine.cards.model import Param, Tool

MAX_CANDIDATES = 50  # objects tried in one reply
MAX_DEPTH = 32
MAX_UNIONS = 15  # Anthropic takes 16, and `fields` is one
MAX_ENUM = 60  # in one place, so that the tools and the choices of those fields stay within OpenAI's 1,000
SCALARS = ("integer", "number", "boolean")
STRING: Json = {"type": "string"}
NULL: Json = {"type": "null"}


@dataclass(frozen=True)
class Action:
    """What a model wrote: calls to make or, without any, its findings."""

    calls: list[Wanted]
    summary: str
    fields: Json


def object_schema(properties: Json) -> Json:
    """Strict modes take only closed objects, all of whose properties are required."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def list_schema(properties: Json) -> Json:
    return {"type": "array", "items": object_schema(properties)}


def plain(text: str) -> str:
    """OpenAI's strict mode refuses a name or a choice that needs escapes."""
    return "".join(letter if letter.isprintable() and letter not in '"\\' else "_" for letter in text)


def choice_schema(choices: list[str]) -> Json:
    is_plain = all(choice == plain(choice) for choice in choices)
    return STRING | {"enum": choices} if is_plain and len(choices) <= MAX_ENUM else STRING


def value_forms(field: Param) -> list[Json]:
    """A bare name may mean a number or a list, and a model that is held to a string then writes junk."""
    if field.choices:
        return [choice_schema(field.choices)]
    if field.type == "text":
        return [STRING, {"type": "number"}, list_schema({"quote": STRING, "value": STRING})]
    return [{"type": field.type} if field.type in SCALARS else STRING]


def claim_schema(field: Param, *, may_be_union: bool) -> Json:
    """A string can carry any value, and the empty one stands for none."""
    if field.type == "list":
        return object_schema({"quote": STRING, "value": list_schema({"quote": STRING, "value": STRING})})
    return object_schema({"quote": STRING, "value": {"anyOf": [*value_forms(field), NULL]} if may_be_union else STRING})


def action_schema(fields: list[Param], tools: list[Tool]) -> Json:
    """One shape, whatever the card. With no tools a turn may only finish.

    Fields come first, or a small model quotes its own summary and makes calls without end. They are an object and not
    a list, which it would never end either.
    """
    call = {"tool": choice_schema([tool.name for tool in tools]), "args": STRING}
    calls = {"calls": list_schema(call)} if tools else {}
    if not fields:
        return object_schema(calls | {"summary": STRING})
    claims = object_schema(
        {plain(field.name): claim_schema(field, may_be_union=index < MAX_UNIONS) for index, field in enumerate(fields)}
    )
    return object_schema({"fields": {"anyOf": [claims, NULL]} if tools else claims, "summary": STRING} | calls)


def is_sound(value: object, room: int = MAX_DEPTH) -> bool:
    """Whether a value is shallow enough to walk, and holds no NaN or infinity."""
    if isinstance(value, (dict, list)):
        items = value.values() if isinstance(value, dict) else value
        return room > 0 and all(is_sound(item, room - 1) for item in items)
    return not isinstance(value, float) or abs(value) < float("inf")


def read_call(call: Json) -> Wanted:
    """Strict schemas have no free-form object, so arguments may come as JSON inside a string."""
    name = str(call.get("tool") or call.get("name"))
    args = call.get("args") or call.get("arguments") or {}
    if isinstance(args, str):
        with suppress(ValueError, RecursionError):
            args = json.loads(args, strict=False)
    if isinstance(args, dict) and is_sound(args):
        return Wanted(name, args)
    return Wanted(name, {}, is_garbled=True)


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
