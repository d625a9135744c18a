"""Writes the JSON Schema of an MCP tool's arguments as the parameter lines of a card."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from capabilities.common.jsondata import Json, as_object
from capabilities.engine.mcp.client.config import items_of, table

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


def properties_of(schema: Json) -> Json:
    return table(schema, "properties")


def referred(reference: str, root: object) -> object:
    """What a `$ref` such as #/$defs/Item points at."""
    found = root
    for step in reference.split("/")[1:]:
        found = as_object(found).get(step)
    return found


def options_of(schema: Json) -> list[Json]:
    """The members of a union, less null."""
    union = [*items_of(schema, "anyOf"), *items_of(schema, "oneOf")]
    return [option for option in union if isinstance(option, dict) and option.get("type") != "null"]


def merged(own: Json, part: Json) -> Json:
    properties = {**properties_of(part), **properties_of(own)}
    required = items_of(part, "required") + items_of(own, "required")
    return {**part, **own, "properties": properties, "required": required}


def flatten(schema: object, root: object, depth: int = 0) -> Json:
    """A schema with its reference followed, `allOf` merged, and "or null" taken off."""
    if not isinstance(schema, dict) or depth > MAX_DEPTH:
        return {}
    flat = {key: value for key, value in schema.items() if key not in ("$ref", "allOf", "anyOf", "oneOf")}
    parts = items_of(schema, "allOf")[:MAX_MEMBERS]
    if isinstance(schema.get("$ref"), str):
        parts.append(referred(schema["$ref"], root))
    options = options_of(schema)
    if len(options) == 1:
        parts += options
    elif options and all("const" in option for option in options):
        flat["enum"] = [option["const"] for option in options]
    elif options:
        flat["anyOf"] = options
    for part in parts:
        flat = merged(flat, flatten(part, root, depth + 1))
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


def object_shape(schema: Json, root: object, depth: int) -> str:
    properties = list(properties_of(schema).items())
    shown = []
    for name, inner in properties[:MAX_MEMBERS]:
        mark = "" if name in items_of(schema, "required") else "?"
        shown.append(f"{name}{mark}: {shape(inner, root, depth - 1)}")
    if len(properties) > MAX_MEMBERS:
        shown.append("…")
    return "{" + ", ".join(shown) + "}"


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
    if properties_of(flat):
        return object_shape(flat, root, depth)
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


def are_plain_choices(values: list[Any]) -> bool:
    is_plain = all(isinstance(value, str) and PLAIN_VALUE.fullmatch(value) for value in values)
    return is_plain and 1 < len(values) <= MAX_CHOICES


def is_web_address(key: str, schema: Json) -> bool:
    about = str(schema.get("description", "")).lower()
    if NOT_ONLY_WEB.search(about):
        return False
    if URL_NAME.search(key):
        return True
    return schema.get("format") in ("uri", "url") and (key != "uri" or "url" in about or "http" in about)


def text_type(name: str, schema: Json, *, local: bool) -> str:
    """Which of the card's kinds of text a string is. A `url` or a `path` is filled from the goal."""
    if choices := values_of(schema):
        return "|".join(choices) if are_plain_choices(choices) else "text"
    key = "_".join(words_of(name))
    if is_web_address(key, schema):
        return "url"
    return "path" if local and PATH_NAME.search(key) else "text"


def card_type(name: str, schema: Json, root: object, *, local: bool) -> str:
    kind = type_of(schema)
    if kind == "string":
        return text_type(name, schema, local=local)
    if kind == "array" and type_of(flatten(schema.get("items"), root)) == "string":
        return "list"
    return SIMPLE_TYPES.get(kind, "json")


def bound(schema: Json, key: str) -> float | None:
    """The minimum or the maximum, if it is worth saying."""
    value = schema.get(key)
    if isinstance(value, (int, float)) and not isinstance(value, bool) and abs(value) <= MAX_BOUND:
        return value
    return None


def note_default(parameter: Parameter, kind: str, schema: Json) -> None:
    default = schema.get("default")
    written = default if isinstance(default, str) else json.dumps(default, ensure_ascii=False)
    if parameter.required and fits(default, kind, schema) and PLAIN_VALUE.fullmatch(written):
        parameter.notes.append(f"default {written}")
        parameter.required = False
    elif parameter.required:
        parameter.notes.append("required")
    elif default not in (None, "", []) and "default" not in parameter.meaning.lower():
        parameter.facts.append(f"If absent: {written}")  # not a note: the card would send it, even in an update


def note_bounds(parameter: Parameter, kind: str, schema: Json) -> None:
    low = bound(schema, "minimum")
    high = bound(schema, "maximum")
    if kind in ("integer", "number") and isinstance(low, int) and isinstance(high, int) and 0 <= low < high:
        parameter.notes.append(f"{low}..{high}")
        return
    if low:
        parameter.facts.append(f"At least {low}")
    if high:
        parameter.facts.append(f"At most {high}")


def read_parameter(name: str, schema: Json, root: Json, *, required: bool, local: bool) -> Parameter:
    kind = card_type(name, schema, root, local=local)
    parameter = Parameter(name, required, [] if kind == "text" else [kind], str(schema.get("description") or ""), [])
    values = values_of(flatten(schema.get("items"), root) if kind == "list" else schema)
    if kind == "json":
        parameter.facts.append(f"Shape: {fitting_shape(schema, root)}")
    elif values and "|" not in kind:
        parameter.facts.append(f"Values: {', '.join(map(str, values))}")
    note_default(parameter, kind, schema)
    note_bounds(parameter, kind, schema)
    return parameter


def fits(value: object, kind: str, schema: Json) -> bool:
    """Whether a default is of its parameter's own type and range. Servers do not always see to that."""
    if kind in ("integer", "number"):
        low = bound(schema, "minimum")
        high = bound(schema, "maximum")
        return type(value) is int and (low is None or low <= value) and (high is None or value <= high)
    if kind == "boolean":
        return isinstance(value, bool)
    return isinstance(value, str) and (kind == "text" or ("|" in kind and value in kind.split("|")))


def takes_the_goal(parameter: Parameter) -> bool:
    """Only a question does. A keyword or SQL "query" would find nothing for a whole sentence."""
    is_question = parameter.name == "question" or QUESTION.search(parameter.meaning.lower()) is not None
    return is_question and parameter.notes == ["required"]


def read_parameters(schema: object, *, local: bool) -> list[Parameter]:
    """A tool's parameters, the required ones first. `local` says that the server runs on this machine."""
    root = as_object(schema)
    flat = flatten(root, root)
    properties = dict(properties_of(flat))
    for option in items_of(flat, "anyOf"):
        properties = {**properties_of(flatten(option, root)), **properties}
    required = [name for name in items_of(flat, "required") if isinstance(name, str)]
    local = local and not properties.keys() & REMOTE_PLACES
    parameters = [
        read_parameter(name, flatten(properties.get(name), root), root, required=name in required, local=local)
        for name in dict.fromkeys([*properties, *required])
    ]
    for parameter in filter(takes_the_goal, parameters):
        parameter.notes.append("from goal")
    return sorted(parameters, key=lambda parameter: not parameter.required)
