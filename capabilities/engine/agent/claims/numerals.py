"""Numbers as people and programs write them: 1,234.50, 1.234,50, -$5, 12%, 1e-3, 1.2 million, seven."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

LONGEST = 64  # characters; a longer run of digits is an id or a row of cells, so this much context decides any number
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Lao and CJK: words touch without a space
LETTER = rf"[^\W\d_{UNSPACED}]"
GROUPERS = "'’\u00a0\u2009\u202f"  # only ever between thousands, unlike the point, the comma and the plain space
SCALES = {"k": 3, "thousand": 3, "million": 6, "bn": 9, "billion": 9, "trillion": 12}
# "one" is left out: it is as often a pronoun.
SPELLED = dict(
    enumerate(("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"), 2)
)
VALUES = {word: Decimal(value) for value, word in SPELLED.items()}

RUN = re.compile(
    rf"(?:(?<![\w.,])\.)?[0-9]+(?:[.,][0-9]+|[{GROUPERS}][0-9]{{3}}(?![0-9]))*(?:[eE][-+]?[0-9]{{1,2}}\b)?"
)
SPACED = re.compile(r"(?<![\w.,])[1-9][0-9]{0,2}(?: [0-9]{3}){1,6}(?:[.,][0-9]+)?(?![0-9])")
WORD = re.compile(
    rf"(?<![\w-])(?:{'|'.join(VALUES)})\b(?!-| (?:hundred|{'|'.join(SCALES)})\b)", re.IGNORECASE | re.ASCII
)
SCALE = re.compile(r"(?:k|bn| ?(?:thousand|million|billion|trillion))\b", re.IGNORECASE | re.ASCII)
MINUS = re.compile(r"(?<![\w%)\]-])[-−–][$€£¥₹]?\Z")
BRACKET = re.compile(r"\([$€£¥₹]?\Z")
# A number that is part of a name (v2, 9f8e) counts for nothing. One with a unit or a currency (250ms, EUR12) does.
NAME_BEFORE = re.compile(rf"{LETTER}(?<!\\[nrt])(?<!USD|EUR|GBP|CHF|JPY)\Z")
NAME_AFTER = re.compile(rf"{LETTER}+[0-9]")


def style(group: str, point: str) -> re.Pattern[str]:
    """One way to write a number. Groups of two are Indian usage, as in 1,23,456."""
    mark = f"[{group}{GROUPERS} ]"
    whole = rf"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}|[0-9]*"
    return re.compile(rf"({whole})(?:[{point}]([0-9]+))?([eE][-+]?[0-9]+)?")


STYLES = (style(",", "."), style(".", ","))


class Number(NamedTuple):
    """Where a number stands, and what it can mean, the likeliest first. 1.234 has two readings, 2.6.5 has none."""

    start: int
    end: int
    readings: list[Decimal]


def readings_of(digits: str) -> list[Decimal]:
    forms = [found for form in STYLES if len(digits) < LONGEST and (found := form.fullmatch(digits))]
    plain = [re.sub(r"\D", "", form[1]) + (f".{form[2]}" if form[2] else "") + (form[3] or "") for form in forms]
    return list(dict.fromkeys(map(Decimal, plain)))


def read_number(text: str, start: int, end: int) -> Number:
    """The run of digits at a place, with the sign, scale or name that it touches."""
    before, readings = max(0, start - 2), readings_of(text[start:end])
    if NAME_BEFORE.search(text, before, start) or NAME_AFTER.match(text, end):
        return Number(start, end, [])
    if scale := SCALE.match(text, end):
        readings = [reading.scaleb(SCALES[scale[0].strip().lower()]) for reading in readings] + readings
    if minus := MINUS.search(text, before, start):
        return Number(minus.start(), end, [reading.copy_negate() for reading in readings])
    if BRACKET.search(text, before, start) and text.startswith(")", end):  # an aside, or an accountant's minus
        readings += [reading.copy_negate() for reading in readings]
    return Number(start, end, readings)


def read_run(text: str, start: int, end: int) -> Iterator[Number]:
    """A run of digits and marks is one number, unless its commas part the cells of a row or an array."""
    whole, before, after = read_number(text, start, end), text[start - 1 : start], text[end : end + 2]
    in_row = before == "," or re.match(r",[^\s\"']", after)
    if whole.readings and not in_row or "," not in text[start:end]:
        yield whole
        if before != "[" or "," not in text[start:end]:
            return
    for cell in text[start:end].split(","):
        yield read_number(text, start, start + len(cell))
        start += len(cell) + 1


def numbers_in(text: str, start: int = 0, end: int | None = None) -> Iterator[Number]:
    """The numbers that overlap a range of the text, each read whole, even where the range cuts it."""
    end = len(text) if end is None else end
    around = (text, max(0, start - LONGEST), end + LONGEST)
    runs = (run for run in RUN.finditer(*around) if run.end() > start and run.start() <= end + 1)
    found = [number for run in runs for number in read_run(text, *run.span())]
    found += [read_number(text, *spaced.span()) for spaced in SPACED.finditer(*around)]
    found += [Number(*word.span(), [VALUES[word[0].lower()]]) for word in WORD.finditer(*around)]
    return (number for number in found if number.end > start and number.start < end)


def parse_number(text: str, whole: bool = False) -> Decimal | None:
    """The one number in a text such as "$1,234.50 a month". If it must be whole, 2.500 is 2500."""
    found = sorted(numbers_in(text), key=lambda number: number.start - number.end)
    if not found or any(other.start < found[0].start or other.end > found[0].end for other in found):
        return None
    readings = found[0].readings
    if text.strip().startswith("(") and text.strip().endswith(")"):
        readings = [reading for reading in readings if reading <= 0] or readings
    if whole:
        readings = sorted((reading for reading in readings if reading == int(reading)), key=abs, reverse=True)
    return readings[0] if readings else None


def digits_pattern(value: Decimal) -> re.Pattern[str]:
    """A quick pattern for the places where a number may stand, however it is grouped or scaled."""
    first, *rest = list("".join(map(str, value.as_tuple().digits)).strip("0") or "0")
    tail = "".join(f"[.,{GROUPERS} ]?{digit}" for digit in rest)
    return re.compile(f"{first}(?<![1-9a-f]{first}){tail}(?![1-9])")
