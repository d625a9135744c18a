"""Numbers as people and programs write them: 1,234.50, 1.234,50, -$5, 12%, 1e-3, 1.2 million, seven."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

LONGEST = 64  # characters; a longer run of digits is an id or a row of cells, so this much context decides any number
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Lao and CJK: words touch without a space
LETTER = rf"[^\W\d_{UNSPACED}]"
GROUPERS = "'’\u00a0\u2009\u202f"  # only ever between thousands, unlike the point, the comma and the plain space
SCALES = {"k": 3, "thousand": 3, "million": 6, "bn": 9, "billion": 9, "trillion": 12}
# "one" is left out: it is as often a pronoun.
SPELLED = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
VALUES = {word: Decimal(value) for value, word in enumerate(SPELLED, 2)}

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
CELL_BEFORE = re.compile(r"(?:,|[0-9][-/][0-9]{1,2}[-/]|[0-9]:)\Z")
CELL_AFTER = re.compile(r""",[^\s"']|[-/][0-9]{1,2}[-/][0-9]|:[0-9]{2}""")
QUOTED_CELL = re.compile(r'"[^"]*"')
UNCLEAR_COMMA = re.compile(r"[0-9],[0-9]|, ")
ROWS_ABOVE = 2000  # characters in which a row's header is looked for


def style(group: str, point: str) -> re.Pattern[str]:
    """One way to write a number. Groups of two are Indian usage, as in 1,23,456."""
    mark = f"[{group}{GROUPERS} ]"
    whole = rf"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}|[0-9]*"
    return re.compile(rf"({whole})(?:[{point}]([0-9]+))?([eE][-+]?[0-9]+)?")


STYLES = (style(",", "."), style(".", ","))


@dataclass(frozen=True)
class Number:
    """Where a number stands, and what it can mean, the likeliest first. 1.234 has two readings, 2.6.5 has none."""

    start: int
    end: int
    readings: list[Decimal]

    def lies_in(self, start: int, end: int) -> bool:
        return start <= self.start and self.end <= end


def reading_of(written: re.Match[str]) -> Decimal:
    whole, fraction, exponent = written.groups("")
    digits = re.sub(r"\D", "", whole)
    return Decimal(f"{digits}.{fraction}{exponent}" if fraction else digits + exponent)


def readings_of(digits: str) -> list[Decimal]:
    if len(digits) >= LONGEST:
        return []
    fitting = filter(None, (form.fullmatch(digits) for form in STYLES))
    return list(dict.fromkeys(map(reading_of, fitting)))


def read_number(text: str, start: int, end: int) -> Number:
    """The run of digits at a place, with the sign, scale or name that it touches."""
    before = max(0, start - 2)
    readings = readings_of(text[start:end])
    if NAME_BEFORE.search(text, before, start) or NAME_AFTER.match(text, end):
        return Number(start, end, [])
    if scale := SCALE.match(text, end):
        readings = [reading.scaleb(SCALES[scale[0].strip().lower()]) for reading in readings] + readings
    if minus := MINUS.search(text, before, start):
        return Number(minus.start(), end, [reading.copy_negate() for reading in readings])
    if BRACKET.search(text, before, start) and text.startswith(")", end):  # an aside, or an accountant's minus
        readings += [reading.copy_negate() for reading in readings]
    return Number(start, end, readings)


def count_commas(line: str) -> int:
    return QUOTED_CELL.sub("", line).count(",")


def is_header(line: str) -> bool:
    """Whether none of a line's commas can be a number's or a sentence's."""
    return not UNCLEAR_COMMA.search(QUOTED_CELL.sub("x", line))


def is_under_header(text: str, start: int, end: int) -> bool:
    """Whether a run begins or ends a line that has as many commas as a header above it."""
    if text[start - 1 : start] not in ("", "\n") and text[end : end + 1] not in ("", "\r", "\n"):
        return False
    *above, before = text[max(0, start - ROWS_ABOVE) : start].split("\n")
    commas = count_commas(before + text[start : end + ROWS_ABOVE].partition("\n")[0])
    for line in reversed(above[1:] if start > ROWS_ABOVE else above):  # the first of them is cut
        if count_commas(line) != commas:
            return False
        if is_header(line):
            return True
    opening = text[: min(start, ROWS_ABOVE)].split("\n")[:-1]  # all that is near is rows, so the header is far up
    return any(count_commas(line) == commas and is_header(line) for line in opening)


def is_in_row(text: str, start: int, end: int) -> bool:
    """Whether the commas of a run part cells: it touches another cell or a date, or it stands under a header."""
    if CELL_BEFORE.search(text, max(0, start - LONGEST), start) or CELL_AFTER.match(text, end):
        return True
    return is_under_header(text, start, end)


def read_cells(text: str, start: int, end: int) -> Iterator[Number]:
    for cell in text[start:end].split(","):
        yield read_number(text, start, start + len(cell))
        start += len(cell) + 1


def read_run(text: str, start: int, end: int) -> list[Number]:
    """A run of digits and marks is one number, unless its commas part the cells of a row or an array."""
    whole = read_number(text, start, end)
    if "," not in text[start:end]:
        return [whole]
    if not whole.readings or is_in_row(text, start, end):
        return list(read_cells(text, start, end))
    if text[start - 1 : start] == "[":
        return [whole, *read_cells(text, start, end)]
    return [whole]


def numbers_in(text: str, start: int = 0, end: int | None = None) -> list[Number]:
    """The numbers that overlap a range of the text, each read whole, even where the range cuts it."""
    end = len(text) if end is None else end
    left = max(0, start - LONGEST)
    right = end + LONGEST
    found = []
    for run in RUN.finditer(text, left, right):
        if run.end() > start and run.start() <= end + 1:
            found += read_run(text, *run.span())
    found += [read_number(text, *spaced.span()) for spaced in SPACED.finditer(text, left, right)]
    found += [Number(*word.span(), [VALUES[word[0].lower()]]) for word in WORD.finditer(text, left, right)]
    return [number for number in found if number.end > start and number.start < end]


def only_number(text: str) -> Number | None:
    """The longest number in a text, unless another stands apart from it."""
    found = numbers_in(text)
    longest = max(found, key=lambda number: number.end - number.start, default=None)
    if longest and all(other.lies_in(longest.start, longest.end) for other in found):
        return longest
    return None


def parse_number(text: str, *, whole: bool = False) -> Decimal | None:
    """The one number in a text such as "$1,234.50 a month". If it must be whole, 2.500 is 2500."""
    number = only_number(text)
    if not number:
        return None
    readings = number.readings
    if text.strip().startswith("(") and text.strip().endswith(")"):
        readings = [reading for reading in readings if reading <= 0] or readings
    if whole:
        return max((reading for reading in readings if reading == int(reading)), key=abs, default=None)
    return next(iter(readings), None)


def digits_pattern(value: Decimal) -> re.Pattern[str]:
    """A quick pattern for the places where a number may stand, however it is grouped or scaled."""
    digits = "".join(map(str, value.as_tuple().digits)).strip("0") or "0"
    first = digits[0]
    tail = "".join(f"[.,{GROUPERS} ]?{digit}" for digit in digits[1:])
    return re.compile(f"{first}(?<![1-9a-f]{first}){tail}(?![1-9])")
