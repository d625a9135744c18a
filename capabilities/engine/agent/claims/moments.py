"""Dates and times of day as people and programs write them, read into ISO form."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date

CONTEXT = 64  # characters on either side, which hold all of any date with its time
LEAP_YEAR = 2000  # in which a day without a year is tried
CENTURIES = (2000, 1900)  # of a year with two digits
MONTH_NAMES = (  # English, German, French and Spanish
    "jan january januar janvier enero",
    "feb february februar février febrero",
    "mar march märz mars marzo",
    "apr april avril abril",
    "may mai mayo",
    "jun june juni juin junio",
    "jul july juli juillet julio",
    "aug august août agosto",
    "sep sept september septembre septiembre",
    "oct october oktober octobre octubre",
    "nov november novembre noviembre",
    "dec december dezember décembre diciembre",
)
MONTHS = {name: number for number, names in enumerate(MONTH_NAMES, 1) for name in names.split()}

BEGIN = r"(?<![0-9])(?<![0-9][.:/])"
END = r"(?![0-9]|[./][0-9])"
MONTH = rf"(?<![^\W\d])(?P<month>{'|'.join(MONTHS)})(?![^\W\d])\.?"
DAY = r"(?P<day>[0-3]?[0-9])(?:st|nd|rd|th|er)?(?![0-9]|:[0-9])"
YEAR = r"(?P<year>[12][0-9]{3})(?![0-9])"
CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}"
TIME = re.compile(
    r"(?<![0-9])(?<![0-9][.:])(?P<hour>[0-2]?[0-9])"
    r"(?:[:h](?P<minute>[0-5][0-9])(?::(?P<second>[0-6][0-9]))?(?![0-9])|(?= ?[ap]\.?m\b))"
    r"(?P<detail>(?(second)(?:\.[0-9]+)?(?: ?-[01][0-9]:?[0-9]{2}(?![:0-9]))?)(?:Z\b| ?\+[01][0-9]:?[0-9]{2})?)"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?",
    re.IGNORECASE,
)
COMPACT_TIME = re.compile(  # as in a calendar's 20261225T233000Z
    r"(?<=[0-9]{8}T)(?P<hour>[0-9]{2})(?P<minute>[0-5][0-9])(?P<second>[0-6][0-9])(?P<detail>Z?)(?![0-9])"
)
JOINT = re.compile(r"[T:]|,? (?:at )?")  # between a date and its time


@dataclass(frozen=True)
class Moment:
    """Where a date, a time or both stand, and what that can mean. 03/04/2021 has two readings."""

    start: int
    end: int
    readings: list[str]  # such as 1921-03-03, 1921-03, --03-03 without a year, 23:30 or 1921-03-03T23:30:00
    is_date: bool = False
    has_detail: bool = False  # a zone or a fraction of a second, which the readings leave out
    is_certain: bool = True  # 23:16 may be a score, and 20240305 an id


@dataclass(frozen=True)
class When:
    """A date or a time that is claimed, in the form of a reading."""

    iso: str

    @property
    def clue(self) -> re.Pattern[str]:
        """A quick pattern for the places where it may stand: by its minutes, its day or else its year."""
        if ":" in self.iso:
            return re.compile(f":{self.iso.split(':')[1]}")
        day = re.search(r"-[0-9]{2}-0?([0-9]+)", self.iso)
        return re.compile(rf"(?<![0-9])0?{day[1]}(?![0-9])" if day else self.iso[:4])

    def follows_from(self, reading: str) -> bool:
        """It may say less than the reading, but no more."""
        if self.iso.startswith("--"):
            return reading.endswith(self.iso[1:])
        return reading.startswith(self.iso) or self.iso == f"{reading}:00"

    def may_be(self, reading: str) -> bool:
        """A day without a year may be in any."""
        return self.follows_from(reading) or (reading.startswith("--") and self.iso[4:] == reading[1:])


def iso_day(year: int | None, month: int, day: int) -> list[str]:
    try:
        written = date(LEAP_YEAR if year is None else year, month, day).isoformat()
    except ValueError:
        return []
    return [f"-{written[4:]}" if year is None else written]


def years_of(written: str) -> list[int]:
    return [int(written)] if len(written) == 4 else [century + int(written) for century in CENTURIES]


def month_of(written: str) -> int:
    return int(written) if written.isdigit() else MONTHS.get(written.lower(), 0)


def read_in_order(found: re.Match[str]) -> list[str]:
    """A date that leaves no doubt which part is which."""
    month = month_of(found["month"])
    day = int(found["day"])
    if not found["year"]:
        return iso_day(None, month, day)
    return [reading for year in years_of(found["year"]) for reading in iso_day(year, month, day)]


def read_month(found: re.Match[str]) -> list[str]:
    return [first.removesuffix("-01") for first in iso_day(int(found["year"]), month_of(found["month"]), 1)]


def read_either_way(found: re.Match[str]) -> list[str]:
    """Americans put the month first, though not with points. A short year may come first too."""
    first, second, third = map(int, found.group("first", "second", "third"))
    orders = [(second, first)] if found["mark"] == "." else [(first, second), (second, first)]
    readings = [day for year in years_of(found["third"]) for order in orders for day in iso_day(year, *order)]
    if len(found["third"]) == 2:
        readings += iso_day(CENTURIES[0] + first, second, third)
    return list(dict.fromkeys(readings))


@dataclass(frozen=True)
class Form:
    pattern: str
    read: Callable[[re.Match[str]], list[str]] = read_in_order
    is_certain: bool = True


FORMS = (  # where two overlap, the earlier one stands
    Form(rf"{BEGIN}{YEAR}(?P<mark>[-/.])(?P<month>[01]?[0-9])(?P=mark)(?P<day>[0-3]?[0-9])(?![0-9])"),
    Form(rf"{YEAR} ?年 ?(?P<month>[01]?[0-9]) ?月 ?{DAY} ?日"),
    Form(rf"{BEGIN}{DAY}(?P<mark>[-/]){MONTH}(?P=mark)(?P<year>[0-9]{{4}}|[0-9]{{2}})(?![0-9])"),
    Form(rf"{MONTH} +{DAY}(?= {CLOCK}(?: [A-Z]{{3,4}})? {YEAR})"),
    Form(rf"{MONTH} +{DAY},? {YEAR}"),
    Form(rf"{BEGIN}{DAY}\.? (?:of |de )?{MONTH},? (?:de )?{YEAR}"),
    Form(
        rf"{BEGIN}(?P<first>[0-9]{{1,2}})(?P<mark>[-/.])(?P<second>[0-9]{{1,2}})(?P=mark)"
        rf"(?P<third>[12][0-9]{{3}}|(?<!\.)[0-9]{{2}}){END}",
        read_either_way,
    ),
    Form(rf"{MONTH} +{DAY}(?P<year>)", is_certain=False),
    Form(rf"{BEGIN}{DAY}\.? (?:of |de )?{MONTH}(?P<year>)", is_certain=False),
    Form(r"--(?P<month>[01][0-9])-(?P<day>[0-3][0-9])(?P<year>)(?![0-9])", is_certain=False),
    Form(rf"{MONTH},? (?:of |de )?{YEAR}", read_month),
    Form(rf"{BEGIN}{YEAR}-(?P<month>[01][0-9])(?![-0-9])", read_month, is_certain=False),
    Form(rf"{BEGIN}(?P<year>(?:19|20)[0-9]{{2}})(?P<month>[01][0-9])(?P<day>[0-3][0-9]){END}", is_certain=False),
)


def dates_in(text: str, left: int, right: int) -> list[Moment]:
    dates: list[Moment] = []
    for form in FORMS:
        for found in re.compile(form.pattern, re.IGNORECASE).finditer(text, left, right):
            is_free = all(found.end() <= other.start or other.end <= found.start() for other in dates)
            if is_free and (readings := form.read(found)):
                dates.append(Moment(*found.span(), readings, is_date=True, is_certain=form.is_certain))
    return dates


def read_time(found: re.Match[str]) -> Moment | None:
    hour = int(found["hour"])
    half = found.groupdict().get("half")
    if half and hour <= 12:
        hour = hour % 12 + (12 if half in "pP" else 0)
    if hour > 23:
        return None
    parts = [f"{hour:02}", found["minute"] or "00", *filter(None, [found["second"]])]
    is_certain = bool(found["second"] or half or found["detail"] or found["hour"].startswith("0"))
    return Moment(*found.span(), [":".join(parts)], has_detail=bool(found["detail"]), is_certain=is_certain)


def times_in(text: str, left: int, right: int) -> list[Moment]:
    written = [*TIME.finditer(text, left, right), *COMPACT_TIME.finditer(text, left, right)]
    return list(filter(None, map(read_time, written)))


def joined(text: str, dates: list[Moment], times: list[Moment]) -> Iterator[Moment]:
    for day in dates:
        for time in times:
            if JOINT.fullmatch(text, day.end, time.start):
                readings = [f"{reading}T{time.readings[0]}" for reading in day.readings]
                yield Moment(day.start, time.end, readings, is_date=True, has_detail=time.has_detail)


def moments_in(text: str, start: int, end: int) -> list[Moment]:
    """The dates, the times and the pairs of both that overlap a range, each read whole."""
    left = max(0, start - CONTEXT)
    right = end + CONTEXT
    dates = dates_in(text, left, right)
    times = times_in(text, left, right)
    found = [*dates, *times, *joined(text, dates, times)]
    return [moment for moment in found if moment.end > start and moment.start < end]


def only_moment(text: str, *, is_date: bool) -> str | None:
    """The one date, or the one time, in a text such as "Thursday 3 March 1921 at noon"."""
    found = dates_in(text, 0, len(text)) if is_date else times_in(text, 0, len(text))
    return found[0].readings[0] if len(found) == 1 else None


def as_when(text: str) -> When | None:
    """What a text means, if it is all one date or time and can mean only that."""
    if len(text) > CONTEXT or text.isdigit():
        return None
    for moment in moments_in(text, 0, len(text)):
        if (moment.start, moment.end) == (0, len(text)) and len(moment.readings) == 1 and not moment.has_detail:
            return When(moment.readings[0])
    return None


def stands_alone(piece: str, start: int, moment: Moment) -> bool:
    """Whether a piece of a moment is its year, or its hour with the minutes."""
    if moment.is_date:
        return any(reading.startswith(f"{piece}-") for reading in moment.readings)
    return moment.start == start and ":" in piece


def is_in_a_stamp(text: str, start: int, end: int) -> bool:
    """Whether these digits are only a piece of a date or a time, as the 13 of 19:13:24."""
    piece = text[start:end]
    around = [moment for moment in moments_in(text, start, end) if moment.start <= start and end <= moment.end]
    if any(stands_alone(piece, start, moment) for moment in around):
        return False
    return any(moment.is_certain and moment.end - moment.start > end - start for moment in around)
