"""Writes the JSON Schema of an MCP tool's arguments as the parameter lines of a card."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from capabilities.common.jsondata import Json

MAX_DEPTH = 4  # of references followed, and of a shape as shown; schemas may be recursive
MAX_MEMBERS = 12  # of an object or a union as shown
MAX_SHAPE = 340  # characters; a parameter's meaning is cut a little above this
MAX_CHOICES = 20  # more would make the signature, which every reply repeats, long
MAX_BOUND = 10**9  # a larger bound only says "any integer"
SIMPLE_TYPES = {"string": "text", "integer": "integer", "number": "number", "boolean": "boolean"}
PLAIN_VALUE = re.compile(r"\w[\w./+-]*", re.ASCII)
URL_NAME = re.compile(r"(^|_)url$")
NOT_ONLY_WEB = re.compile(r"data ur[il]|\b(?!https?:)[a-z]+://|relative|database|connection|\bpath\b|pattern|filter")
PATH_NAME = re.compile(r"^(file|dir|directory)$|^((file|dir|directory|folder|repo|repository|project|local)_?)?path$")
REMOTE_PLACES = {"owner", "repo", "bucket", "project_id"}  # a path beside one of these is no file of this machine
QUESTION = re.compile(r"natural[- ]language|plain english")


@dataclass
class Parameter:
    name: str
    required: bool
    notes: list[str]
    meaning: str  # the server's words
    facts: list[str]  # what the schema adds to them


def words_of(name: str) -> list[str]:
    """The words of a name in snake, kebab or camel case."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).lower())


def items_of(schema: Json, key: str) -> list[Any]:
    value = schema.get(key)
    return value if isinstance(value, list) else []


def properties_of(schema: Json) -> Json:
    value = schema.get("properties")
    return value if isinstance(value, dict) else {}


def flatten(schema: object, root: object, depth: int = 0) -> Json:
    """A schema with its reference followed, `allOf` merged, and "or null" taken off."""
    if not isinstance(schema, dict) or depth > MAX_DEPTH:
        return {}
    flat = {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
    parts = items_of(schema, "allOf")[:MAX_MEMBERS]
    if isinstance(reference := schema.get("$ref"), str):
        referred: Any = root
        for step in reference.split("/")[1:]:
            referred = referred.get(step) if isinstance(referred, dict) else None
        parts.append(referred)
    union = [*items_of(flat, "anyOf"), *items_of(flat, "oneOf")]
    options = [option for option in union if isinstance(option, dict) and option.get("type") != "null"]
    flat = {key: value for key, value in flat.items() if key not in ("anyOf", "oneOf")}
    if len(options) == 1:
        parts += options
    elif options and all("const" in option for option in options):
        flat["enum"] = [option["const"] for option in options]
    elif options:
        flat["anyOf"] = options
    for part in (flatten(part, root, depth + 1) for part in parts):
        properties = {**properties_of(part), **properties_of(flat)}
        required = items_of(part, "required") + items_of(flat, "required")
        flat = {**part, **flat, "properties": properties, "required": required}
    return flat


def values_of(schema: Json) -> list[Any]:
    """The only values that a schema allows, if it lists them."""
    return [value for value in items_of(schema, "enum") or [schema.get("const")] if value is not None]


def type_of(schema: Json) -> str:
    """The one JSON type of a schema, or "" if it has none or several."""
    kinds = [kind for kind in items_of(schema, "type") or [schema.get("type")] if kind not in (None, "null")]
    if kinds:
        return str(kinds[0]) if len(kinds) == 1 else ""
    if values_of(schema) and all(isinstance(value, str) for value in values_of(schema)):
        return "string"
    return "object" if properties_of(schema) else ""


def shape(schema: object, root: object, depth: int) -> str:
    """A nested value in short, down to some depth, such as [{oldText: text, count?: integer}]."""
    flat = flatten(schema, root)
    kind = type_of(flat)
    if values := values_of(flat):
        return "|".join(json.dumps(value, ensure_ascii=False) for value in values[:MAX_MEMBERS])
    if kind in SIMPLE_TYPES or not depth:
        return SIMPLE_TYPES.get(kind, "…")
    if kind == "array":
        return f"[{shape(flat.get('items'), root, depth - 1)}]"
    if properties := list(properties_of(flat).items()):
        shown = [
            f"{name}{'' if name in items_of(flat, 'required') else '?'}: {shape(inner, root, depth - 1)}"
            for name, inner in properties[:MAX_MEMBERS]
        ]
        return "{" + ", ".join(shown + ["…"] * (len(properties) > MAX_MEMBERS)) + "}"
    options = items_of(flat, "anyOf") or [{"type": one} for one in items_of(flat, "type")]
    return " or ".join(dict.fromkeys(shape(one, root, depth - 1) for one in options[:MAX_MEMBERS])) or kind or "any"


def fitting_shape(schema: Json, root: object) -> str:
    """The deepest shape that is short enough to be shown whole."""
    best = shape(schema, root, 1)
    for depth in range(2, MAX_DEPTH + 1):
        if len(deeper := shape(schema, root, depth)) > MAX_SHAPE:
            break
        best = deeper
    return best


def text_type(name: str, schema: Json, local: bool) -> str:
    """Which of the card's kinds of text a string is. A `url` or a `path` is filled from the goal."""
    choices = values_of(schema)
    if 1 < len(choices) <= MAX_CHOICES and all(isinstance(one, str) and PLAIN_VALUE.fullmatch(one) for one in choices):
        return "|".join(choices)
    key, about = "_".join(words_of(name)), str(schema.get("description", "")).lower()
    declared = schema.get("format") in ("uri", "url") and (key != "uri" or "url" in about or "http" in about)
    if (declared or URL_NAME.search(key)) and not NOT_ONLY_WEB.search(about) and not choices:
        return "url"
    return "path" if local and PATH_NAME.search(key) and not choices else "text"


def card_type(name: str, schema: Json, root: object, local: bool) -> str:
    kind = type_of(schema)
    if kind == "string":
        return text_type(name, schema, local)
    if kind == "array" and type_of(flatten(schema.get("items"), root)) == "string":
        return "list"
    return SIMPLE_TYPES.get(kind, "json")


def bounds(schema: Json) -> tuple[Any, Any]:
    """The least and the greatest value, where they are worth saying."""
    low, high = (schema.get(key) for key in ("minimum", "maximum"))
    low, high = (one if type(one) in (int, float) and abs(one or 0) <= MAX_BOUND else None for one in (low, high))
    return low, high


def read_parameter(name: str, schema: Json, root: Json, required: bool, local: bool) -> Parameter:
    kind = card_type(name, schema, root, local)
    meaning = schema.get("description")
    parameter = Parameter(name, required, [] if kind == "text" else [kind], str(meaning or ""), [])
    default = schema.get("default")
    written = default if isinstance(default, str) else json.dumps(default, ensure_ascii=False)
    if required and kind != "json" and fits(default, kind, schema) and PLAIN_VALUE.fullmatch(written):
        parameter.notes.append(f"default {written}")
        parameter.required = False
    elif required:
        parameter.notes.append("required")
    elif default not in (None, "", []) and "default" not in parameter.meaning.lower():
        parameter.facts.append(f"If absent: {written}")  # not a note: the card would send it, even in an update
    low, high = bounds(schema)
    if kind in ("integer", "number") and type(low) is type(high) is int and 0 <= low < high:
        parameter.notes.append(f"{low}..{high}")
    else:
        parameter.facts += [f"At {end} {bound}" for end, bound in (("least", low), ("most", high)) if bound]
    listed = flatten(schema.get("items"), root) if kind == "list" else schema
    if kind == "json":
        parameter.facts.insert(0, f"Shape: {fitting_shape(schema, root)}")
    elif values_of(listed) and "|" not in kind:
        parameter.facts.insert(0, f"Values: {', '.join(map(str, values_of(listed)))}")
    return parameter


def fits(value: object, kind: str, schema: Json) -> bool:
    """Whether a default is of its parameter's own type and range. Servers do not always see to that."""
    if kind in ("integer", "number"):
        low, high = bounds(schema)
        return type(value) is int and (low is None or low <= value) and (high is None or value <= high)
    if kind == "boolean":
        return isinstance(value, bool)
    return isinstance(value, str) and (kind == "text" or ("|" in kind and value in kind.split("|")))


def read_parameters(schema: object, local: bool) -> list[Parameter]:
    """A tool's parameters, the required ones first. `local` says that the server runs on this machine."""
    root = schema if isinstance(schema, dict) else {}
    flat = flatten(root, root)
    properties = dict(properties_of(flat))
    for option in items_of(flat, "anyOf"):
        properties = {**properties_of(flatten(option, root)), **properties}
    required = [name for name in items_of(flat, "required") if isinstance(name, str)]
    local = local and not properties.keys() & REMOTE_PLACES
    parameters = [
        read_parameter(name, flatten(properties.get(name), root), root, name in required, local)
        for name in dict.fromkeys([*properties, *required])
    ]
    needed = [parameter for parameter in parameters if parameter.required]
    for parameter in needed:
        if parameter.notes == ["required"] and (
            parameter.name == "question" or QUESTION.search(parameter.meaning.lower())
        ):
            parameter.notes.append("from goal")  # a keyword or SQL "query" would find nothing for a whole sentence
    return needed + [parameter for parameter in parameters if not parameter.required]
