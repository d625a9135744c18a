"""Reads what a model claims for a field: its quotes, and its value as the type that was asked for."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Union

from capabilities.engine.agent.claims.moments import only_moment
from capabilities.engine.agent.claims.numerals import parse_number
from capabilities.engine.cards.model import PLACE_TYPES, Param
from capabilities.engine.cards.values import MOMENT_TYPES

ABSENT = re.compile(
    r"(?:null|nil|none|n/a|n\.a|undefined|unknown|missing|no (?:answer|data|information|value)"
    r"|not (?:found|available|applicable|specified|stated|mentioned|given|provided|known|present|listed)"
    r"(?: in the(?: \w+){1,3})?"
    r"|the (?:output|text|document|passage)s? do(?:es)?(?: not|n't) (?:say|give|mention|state|specify|provide)\b.*)?",
    re.IGNORECASE,
)
WRAPPING = " \t\r\n.…?()[]{}<>\"'-–—"
BETWEEN_ITEMS = re.compile(r"\s*(?:[\n;]|,(?![0-9]{3}\b))\s*")
YES_NO = {"yes": True, "true": True, "no": False, "false": False}
MAX_ITEMS = 200  # values in one field; more could not fit any reply
MAX_TEXT = 100_000  # characters of one claim as JSON; likewise
MAX_MOMENT = 200  # characters in which a claimed date or time is looked for

Leaf = Union[str, bool, Decimal]


class WrongTypeError(Exception):
    """The value cannot be read as the field's type."""


def unwrap(claim: object) -> tuple[object, list[str]]:
    """The value and the quotes of a claim: {"quote", "value"}, a bare value, or a list of either."""
    if isinstance(claim, dict) and ("quote" in claim or claim.keys() == {"value"}):
        value, inner = unwrap(claim.get("value"))
        quotes = claim["quote"] if isinstance(claim.get("quote"), list) else [claim.get("quote")]
        return value, [str(quote) for quote in quotes if type(quote) in (str, int, float)] + inner
    if isinstance(claim, list):
        items = list(map(unwrap, claim))
        return [value for value, _ in items], [quote for _, quotes in items for quote in quotes]
    return claim, []


def is_absent(value: object) -> bool:
    """Whether this is one of the ways in which models say that there is no value."""
    if isinstance(value, dict):
        return is_absent(list(value.values()))
    if isinstance(value, list):
        return all(map(is_absent, value))
    if isinstance(value, str):
        return bool(ABSENT.fullmatch(value.strip(WRAPPING)))
    return value is None


def yes_or_no(value: object) -> bool | None:
    return YES_NO.get(str(value).strip(" .!").lower())


def as_number(value: object, *, whole: bool) -> int | float:
    number = parse_number(value, whole=whole) if isinstance(value, str) else value
    if isinstance(number, Decimal):
        has_fraction = int(number.as_tuple().exponent) < 0
        number = float(number) if has_fraction and not whole else int(number)
    if isinstance(number, bool) or not isinstance(number, (int, float)):
        raise WrongTypeError
    if whole and number % 1:
        raise WrongTypeError
    return int(number) if whole else number


def as_moment(text: str, *, is_date: bool) -> str | None:
    """In ISO form. A year alone is a date too, if the output says no more."""
    if is_date and re.fullmatch(r"[12][0-9]{3}", text):
        return text
    return only_moment(text[:MAX_MOMENT], is_date=is_date)


def decoded(value: object) -> object:
    """A list or an object that was sent as a string, or else the value as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        with suppress(ValueError):
            return json.loads(value)
    return value


def as_list(value: object) -> list[object]:
    value = decoded(value)
    if isinstance(value, str):
        value = BETWEEN_ITEMS.split(value.strip())
    items = value if isinstance(value, list) else [value]
    return [item for item in items if not is_absent(item)]


def choice_of(value: object, choices: list[str]) -> str | None:
    """The choice that a value names, in any letter case, or as a yes or a no."""
    named = (choice for choice in choices if choice.casefold() == str(value).strip().casefold())
    meant = (choice for choice in choices if yes_or_no(choice) is not None and yes_or_no(choice) == yes_or_no(value))
    return next(named, None) or next(meant, None)


def converted(value: object, field: Param) -> object:
    """A text field is also what a bare name asks for, so it keeps a number or a list."""
    if field.choices:
        return choice_of(value, field.choices)
    if field.type in ("integer", "number"):
        return as_number(value, whole=field.type == "integer")
    if field.type in MOMENT_TYPES:
        return as_moment(str(value).strip(), is_date=field.type == "date")
    if field.type == "boolean":
        return yes_or_no(value)
    if field.type == "list" or (field.type == "text" and isinstance(value, list)):
        return as_list(value)
    if field.type == "json":
        return decoded(value)
    return value if isinstance(value, str) or field.type not in PLACE_TYPES else None


def typed(value: object, field: Param) -> object:
    """A value as its field's type."""
    if isinstance(value, list) and len(value) == 1 and field.type not in ("list", "json"):
        value = value[0]
    value = converted(value, field)
    if value is None or len(json.dumps(value)) > MAX_TEXT or len(list(leaves(value))) > MAX_ITEMS:
        raise WrongTypeError
    return value.strip() if isinstance(value, str) else value


def leaves(value: object) -> Iterator[Leaf]:
    """Each single thing in a value that needs evidence. An object's keys are labels, and need none."""
    if isinstance(value, dict):
        yield from leaves(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item)
    elif isinstance(value, float) and not math.isfinite(value):
        raise WrongTypeError
    elif isinstance(value, (bool, str)):
        if value != "":
            yield value
    elif value is not None:
        yield Decimal(repr(value))
