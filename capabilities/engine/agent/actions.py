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
MAX_ENUM = 100
STRING: Json = {"type": "string"}
JSON_TYPES = {
    "text": ["string", "number"],  # a bare name may mean a number, and a model held to a string then writes junk
    "integer": ["integer"],
    "number": ["number"],
    "boolean": ["boolean"],
}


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


def name_schema(names: list[str]) -> Json:
    """OpenAI's strict mode refuses an enum that is long, or whose strings need escapes."""
    is_plain = all(name.isprintable() and not set(name) & set('"\\') for name in names)
    return STRING | {"enum": names} if is_plain and len(names) <= MAX_ENUM else STRING


def value_schema(fields: list[Param]) -> Json:
    """The schema's only union. An item of a list, a date and a piece of JSON all travel as strings."""
    kinds = [kind for field in fields for kind in JSON_TYPES.get("" if field.choices else field.type, ["string"])]
    return {"anyOf": [{"type": kind} for kind in dict.fromkeys([*kinds, "null"])]}


def action_schema(fields: list[Param], tools: list[Tool]) -> Json:
    """One small shape for any card and any fields. With no tools a turn may only finish.

    Fields come first, or a small model quotes its own summary. The built-in host has none, and first decides on calls.
    """
    calls = {}
    if tools:
        calls["calls"] = list_schema({"tool": name_schema([tool.name for tool in tools]), "args": STRING})
    if not fields:
        return object_schema({**calls, "summary": STRING})
    claim = {"name": name_schema([field.name for field in fields]), "quote": STRING, "value": value_schema(fields)}
    return object_schema({"fields": list_schema(claim), "summary": STRING, **calls})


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


def claims_in(fields: object) -> Json:
    """Claims by their field's name, from a list of entries or from an object. A name that recurs has several."""
    if not isinstance(fields, list):
        return as_object(fields)
    claims: dict[str, list[Json]] = {}
    for entry in map(as_object, fields):
        claim = {"quote": entry.get("quote"), "value": entry.get("value")}
        claims.setdefault(str(entry.get("name")), []).append(claim)
    return {name: entries[0] if len(entries) == 1 else entries for name, entries in claims.items()}


def as_action(found: Json) -> Action | None:
    calls = calls_in(found)
    summary = found.get("summary")
    fields = found.get("fields")
    if not (calls or isinstance(summary, str) or isinstance(fields, (dict, list))):
        return None
    return Action(calls, summary if isinstance(summary, str) else "", claims_in(fields))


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
