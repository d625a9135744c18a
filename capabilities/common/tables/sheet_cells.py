"""The cells of an .xlsx sheet as text: a date as a date, and a formula as the value that was stored for it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from xml.etree.ElementTree import Element

from capabilities.common.archives import local_name

DATE = "date"
TIME = "time"  # of day, or a length of time
BUILT_IN = {  # the number formats that a file need not spell out; some are dates only in East Asia and Thailand
    **dict.fromkeys([*range(14, 18), 22, *range(27, 32), 36, *range(50, 55), 57, 58, *range(71, 75), 77, 81], DATE),
    **dict.fromkeys([*range(18, 22), *range(32, 36), 45, 46, 47, 55, 56, 75, 76, 78, 79, 80], TIME),
}
LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^]]*\]|general|am/pm|a/p', re.IGNORECASE)
PADDING = re.compile(r"0{2,20}")
ESCAPED_CHARACTER = re.compile(r"_x([0-9A-Fa-f]{4})_")
SURROGATES = range(0xD800, 0xE000)
EPOCH_1900 = datetime(1899, 12, 30)  # a day early, since Excel counts a 29 February 1900
EPOCH_1904 = datetime(1904, 1, 1)
PHANTOM_DAY = 60
SECONDS_A_DAY = 86_400
SHOWN_DIGITS = 15  # Excel's precision; further digits are the noise of binary fractions


def style_of(code: str) -> str:
    """What a number format makes of a number: a date, a time, a code padded to so many zeros, or nothing."""
    letters = LITERALS.sub("", code).partition(";")[0].lower()
    if re.search("[dy]|mmm", letters):
        return DATE
    if re.search("[hms]", letters):
        return TIME
    return code if PADDING.fullmatch(code) else ""


def read_styles(parts: Iterable[Element]) -> dict[str, str]:
    """The style for each value of a cell's `s`, from the parts `numFmts` and `cellXfs`."""
    formats = {str(number): style for number, style in BUILT_IN.items()}
    used: list[str] = []
    for part in parts:
        if local_name(part.tag) == "numFmts":
            formats.update((entry.get("numFmtId", ""), style_of(entry.get("formatCode", ""))) for entry in part)
        else:
            used = [entry.get("numFmtId", "") for entry in part]
    return {str(place): formats.get(number, "") for place, number in enumerate(used)}


def unescape(found: re.Match[str]) -> str:
    code = int(found[1], 16)
    return "?" if code in SURROGATES else chr(code)


def rich_text(item: Element) -> str:
    """The text of a string and its runs, less the hints on how to pronounce it."""
    parts = [part for child in item if local_name(child.tag) != "rPh" for part in child.iter()]
    text = "".join(part.text or "" for part in parts if local_name(part.tag) == "t")
    return ESCAPED_CHARACTER.sub(unescape, text)


def clock(days: float) -> str:
    minutes, seconds = divmod(round(abs(days) * SECONDS_A_DAY), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{'-' if days < 0 else ''}{hours:02}:{minutes:02}:{seconds:02}"


def plain_number(number: float) -> str:
    return str(int(number)) if number.is_integer() and abs(number) < 2**53 else f"{number:.{SHOWN_DIGITS}g}"


@dataclass
class CellReader:
    """What all the sheets of a workbook share."""

    strings: list[str]
    styles: dict[str, str]
    epoch: datetime
    unstored: int = 0  # how many formulas had no value

    def text(self, cell: Element) -> str:
        kind = cell.get("t", "n")
        value = None
        has_formula = False
        for child in cell:
            name = local_name(child.tag)
            if name == "v":
                value = child.text
            elif name == "is":
                return rich_text(child)
            has_formula |= name == "f"
        if value is None:
            self.unstored += has_formula and kind != "str"  # whose value may be the empty text
            return ""
        return self.stored_text(value, kind, self.styles.get(cell.get("s", "0"), ""))

    def stored_text(self, value: str, kind: str, style: str) -> str:
        if kind == "s":
            return self.strings[int(value)]
        if kind == "b":
            return "TRUE" if value in ("1", "true") else "FALSE"
        if kind == "d":
            return value.replace("T", " ").removesuffix("Z").removesuffix(" 00:00:00")
        if kind == "n":
            with suppress(ValueError, OverflowError):  # then it stays as it was stored
                return self.number_text(value, style)
        return value

    def number_text(self, value: str, style: str) -> str:
        if style == DATE:
            return self.date_text(float(value))
        if style == TIME:
            return clock(float(value))
        text = value if value.isdigit() else plain_number(float(value))
        return text.zfill(len(style)) if text.isdigit() else text

    def date_text(self, days: float) -> str:
        if self.epoch == EPOCH_1900 and days < PHANTOM_DAY:
            days += 1
        moment = self.epoch + timedelta(seconds=round(days * SECONDS_A_DAY))
        return moment.isoformat(" ").removesuffix(" 00:00:00")
