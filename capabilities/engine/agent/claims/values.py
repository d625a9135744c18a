"""Reads what a model claims for a field: its quotes, and its value as the type that was asked for."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from capabilities.engine.agent.claims.numerals import parse_number

ABSENT = re.compile(
    r"(?:null|nil|none|n/a|n\.a|undefined|unknown|missing|no (?:answer|data|information|value)"
    r"|not (?:found|available|applicable|specified|stated|mentioned|given|provided|known|present|listed)"
    r"(?: in the(?: \w+){1,3})?"
    r"|the (?:output|text|document|passage)s? do(?:es)?(?: not|n't) (?:say|give|mention|state|specify|provide)\b.*)?",
    re.IGNORECASE,
)
WRAPPING = " \t\r\n.…?()[]{}<>\"'-–—"
YES_NO = {"yes": True, "true": True, "no": False, "false": False}
MAX_ITEMS = 200  # values in one field; more could not fit any reply
MAX_TEXT = 100_000  # characters of one claim as JSON; likewise


class WrongTypeError(Exception):
    """The value cannot be read as the field's type."""


def is_wrapped(claim: Any) -> bool:
    return isinstance(claim, dict) and ("quote" in claim or claim.keys() == {"value"})


def unwrap(claim: Any) -> tuple[Any, list[str]]:
    """The value and the quotes of a claim: {"quote", "value"}, a bare value, or a list of either."""
    if is_wrapped(claim):
        value, inner = unwrap(claim.get("value"))
        quotes = claim["quote"] if isinstance(claim.get("quote"), list) else [claim.get("quote")]
        return value, [str(quote) for quote in quotes if type(quote) in (str, int, float)] + inner
    if isinstance(claim, list):
        items = list(map(unwrap, claim))
        return [value for value, _ in items], [quote for _, quotes in items for quote in quotes]
    return claim, []


def is_absent(value: Any) -> bool:
    """Whether this is one of the ways in which models say that there is no value."""
    if isinstance(value, (list, dict)):
        return all(map(is_absent, value.values() if isinstance(value, dict) else value))
    return value is None or (isinstance(value, str) and bool(ABSENT.fullmatch(value.strip(WRAPPING))))


def yes_or_no(value: Any) -> bool | None:
    return YES_NO.get(str(value).strip(" .!").lower())


def as_number(value: Any, whole: bool) -> int | float:
    number: Any = parse_number(value, whole) if isinstance(value, str) else value
    if isinstance(number, Decimal):
        number = int(number) if whole or int(number.as_tuple().exponent) >= 0 else float(number)
    if type(number) not in (int, float) or (whole and number % 1):
        raise WrongTypeError
    return int(number) if whole or isinstance(number, int) else float(number)


def decoded(value: Any) -> Any:
    """A list or an object that was sent as a string, or else the value as it is."""
    try:
        return json.loads(value) if isinstance(value, str) and value.lstrip()[:1] in ("[", "{") else value
    except ValueError:
        return value


def as_list(value: Any) -> list[Any]:
    value = decoded(value)
    items = re.split(r"\s*(?:[\n;]|,(?![0-9]{3}\b))\s*", value.strip()) if isinstance(value, str) else value
    return [item for item in (items if isinstance(items, list) else [items]) if not is_absent(item)]


def choice_of(value: Any, choices: list[str]) -> str | None:
    """The choice that a value names, in any letter case, or as a yes or a no."""
    named = (choice for choice in choices if choice.casefold() == str(value).strip().casefold())
    meant = (choice for choice in choices if yes_or_no(choice) is not None and yes_or_no(choice) == yes_or_no(value))
    return next(named, None) or next(meant, None)


def typed(value: Any, kind: str, choices: list[str]) -> Any:
    """A value as its field's type. A text field is also what a bare name asks for, so it keeps a number or a list."""
    if isinstance(value, list) and len(value) == 1 and kind not in ("list", "json"):
        value = value[0]
    if choices:
        value = choice_of(value, choices)
    elif kind in ("integer", "number"):
        value = as_number(value, kind == "integer")
    elif kind == "boolean":
        value = yes_or_no(value)
    elif kind == "list" or (kind == "text" and isinstance(value, list)):
        value = as_list(value)
    elif kind == "json":
        value = decoded(value)
    elif kind in ("url", "path") and not isinstance(value, str):
        value = None
    if value is None or len(json.dumps(value)) > MAX_TEXT or len(list(leaves(value))) > MAX_ITEMS:
        raise WrongTypeError
    return value.strip() if isinstance(value, str) else value


def leaves(value: Any) -> Iterator[str | bool | Decimal]:
    """Each single thing in a value that needs evidence. An object's keys are labels, and need none."""
    if isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif isinstance(value, float) and not math.isfinite(value):
        raise WrongTypeError
    elif isinstance(value, (bool, str)):
        yield from [] if value == "" else [value]
    elif value is not None:
        yield Decimal(repr(value))
