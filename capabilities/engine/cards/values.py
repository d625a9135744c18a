"""Fits values to parameters: the arguments of a call, the defaults in a card and the options of the command line."""

from __future__ import annotations

import re
from dataclasses import dataclass

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json, dump, parse_json, text_of
from capabilities.common.tokens import clip
from capabilities.engine.cards.model import UNBOUNDED, Param, loose_name

BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
NUMBER = re.compile(r"[-+]?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][-+]?\d\d?)?")
LIST_ITEM = re.compile(r"(?:\([^()]*\)|[^,\n])+")
TYPE_WORDS = {
    "boolean": "true or false",
    "integer": "a whole number",
    "date": "a date such as 2026-12-25",
    "time": "a time such as 23:30",
}
MOMENT_TYPES = {  # as arguments have them
    "date": r"[0-9]{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])",
    "time": r"(?:[01][0-9]|2[0-3])(?::[0-5][0-9]){1,2}",
}
MAX_NOTES = 8


@dataclass(frozen=True)
class Repaired:
    values: Json
    notes: list[str]  # one for each repair
    has_unknown: bool = False  # an argument was dropped because no parameter has its name


def mismatch(param: Param, text: str) -> ValueError:
    wanted = " or ".join(param.choices) or TYPE_WORDS.get(param.type, param.type)
    if param.bounds != UNBOUNDED and not param.choices:
        low, high = param.bounds
        wanted += f" from {low:g} to {high:g}"
    return ValueError(f"{param.name} must be {wanted}, not {clip(text, 12)!r}")


def as_choice(param: Param, text: str) -> str:
    if text in param.choices:
        return text
    for choice in param.choices:
        if choice.lower() == text.lower():
            return choice
    raise mismatch(param, text)


def as_number(param: Param, text: str, *, guess: bool) -> float:
    if not NUMBER.fullmatch(text):
        raise mismatch(param, text)
    given = int(text) if text.lstrip("+-").isdigit() else float(text)
    low, high = param.bounds
    nearest = round(given) if param.type == "integer" else given
    nearest = min(max(nearest, low), high)
    if nearest != given and not guess:
        raise mismatch(param, text)
    return int(nearest) if nearest == int(nearest) else nearest


def as_moment(param: Param, text: str) -> str:
    if not re.fullmatch(MOMENT_TYPES[param.type], text):
        raise mismatch(param, text)
    return text


def as_boolean(param: Param, text: str) -> bool:
    if text.lower() not in BOOLEANS:
        raise mismatch(param, text)
    return BOOLEANS[text.lower()]


def as_json(value: object) -> object:
    """JSON that was sent as a string is unpacked. Anything else stays as it came."""
    try:
        return parse_json(text_of(value).strip())
    except ValueError:
        return value


def as_list(value: object, *, split: bool) -> list[object]:
    if isinstance(value, str) and value.strip().startswith("["):
        value = as_json(value)
    if isinstance(value, list):
        return value
    if split and isinstance(value, str):
        return [item.strip() for item in LIST_ITEM.findall(value) if item.strip()]
    return [value]


def as_string(value: object, *, guess: bool) -> str:
    if guess and isinstance(value, list) and len(value) == 1:
        return text_of(value[0])
    return text_of(value)


def convert(param: Param, value: object, *, guess: bool) -> object:
    """The value in the parameter's type, or a ValueError. Only a `guess` may round, clamp or split it."""
    text = text_of(value).strip()
    if param.choices:
        return as_choice(param, text)
    if param.type in ("integer", "number"):
        return as_number(param, text, guess=guess)
    if param.type == "list":
        return as_list(value, split=guess and not param.is_place)  # a file's name may hold a comma
    if param.type == "json":
        return as_json(value)
    if param.type in MOMENT_TYPES:
        return as_moment(param, text)
    if param.type == "boolean":
        return as_boolean(param, text)
    return as_string(value, guess=guess)


def literal(param: Param, text: str) -> object:
    """A value as a card writes it, in the parameter's type."""
    if param.type in ("integer", "number"):
        text = re.sub(r"(?<=\d)[,_](?=\d{3}\b)", "", text)  # as in 24,000
    if param.type == "json" or (param.type == "list" and text.startswith("[")):
        try:
            return parse_json(text)
        except ValueError:
            raise mismatch(param, text) from None
    return convert(param, text, guess=param.type == "list")


def param_named(params: list[Param], name: str) -> Param | None:
    """The parameter with that name or, failing that, the last whose name or alias is spelled much like it."""
    for param in params:
        if param.name == name:
            return param
    for param in reversed(params):
        if loose_name(name) in map(loose_name, (param.name, *param.aliases)):
            return param
    return None


def param_ending_in(params: list[Param], name: str, args: Json) -> Param | None:
    """The only required parameter that was not sent and whose last word is that name: `pullNumber` for `number`."""
    lacking = [param for param in params if param.required and param.name not in args]
    fitting = [param for param in lacking if re.split("[-_]|(?<=[a-z])(?=[A-Z])", param.name)[-1].lower() == name]
    return fitting[0] if len(fitting) == 1 else None


def absorb(param: Param | None, name: str, args: Json, values: Json, *, write: bool) -> str:
    """Add one argument to `values`, and say how it was repaired, if it was. One of no use is a ValueError."""
    if not param:
        raise ValueError(f"no argument {clip(name, 12)!r}")
    if name != param.name and (param.name in args or param.name in values):
        raise ValueError(f"{param.name} is given twice")
    value = convert(param, args[name], guess=not write)
    values[param.name] = value
    is_as_sent = name == param.name and (value == args[name] or (param.is_place and value == [args[name]]))
    if is_as_sent or param.name == "fields":
        return ""
    return f"{name} read as {param.name}={clip(dump(value), 16)}"


def repair(params: list[Param], args: Json, *, write: bool = False) -> Repaired:
    """Fit arguments to parameters. A write gets only aliases and lossless conversions."""
    values: Json = {}
    notes = []
    has_unknown = False
    for name, given in args.items():
        if given is None or (given == "" and not write):
            continue
        param = param_named(params, name)
        if not param and not write:
            param = param_ending_in(params, name, args)
        has_unknown |= param is None
        try:
            notes.append(absorb(param, name, args, values, write=write))
        except ValueError as error:
            if write:
                raise Failure("needs_input", f"Nothing was run: {error}.") from None
            notes.append(f"dropped: {error}")
    return Repaired(values, list(filter(None, notes))[:MAX_NOTES], has_unknown)
