"""The syntax of iCalendar (RFC 5545): blocks, content lines, and the forms of text, times and durations."""

from __future__ import annotations

import re
from datetime import datetime, timedelta
from typing import NamedTuple

FOLD = r"(?:\r*\n|\r)[ \t]"
CONTENT_LINE = re.compile(r'([\w.-]+) *((?:;(?:"[^"]*"|[^":;])*)*)(?::(.*))?')
PARAMETER = re.compile(r';([\w-]+)=((?:"[^"]*"|[^";])*)')
TIME = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)(?:T(\d\d):?(\d\d):?(\d\d)?(?:\.\d+)?)?(Z|[+-]\d\d:?\d\d)?", re.IGNORECASE)
DURATION = re.compile(r"([+-]?)P(?=.*\d)(?:(\d+)W)?(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?")
TOP_BLOCKS = ("VEVENT", "VTODO", "VJOURNAL", "VFREEBUSY", "VTIMEZONE")


class Line(NamedTuple):
    parameters: dict[str, str]
    value: str


class Component:
    """One BEGIN ... END block."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.lines: dict[str, list[Line]] = {}
        self.children: list[Component] = []
        self.unreadable: list[str] = []
        self.closed = False

    def all(self, name: str) -> list[Line]:
        return self.lines.get(name, [])

    def first(self, name: str) -> Line | None:
        return next(iter(self.all(name)), None)

    def text(self, name: str) -> str:
        """A property's text on one line, escapes undone; empty if it is absent."""
        line = self.first(name)
        if line is None:
            return ""
        return " ".join(re.sub(r"\\([nN,;:\\\"])", lambda match: match[1].strip("nN") or " ", line.value).split())


class WrittenTime(NamedTuple):
    wall: datetime
    is_date: bool
    offset: str  # "Z", "+0200", or empty


def unfolded(data: bytes) -> bytes:
    """Writers fold lines inside a UTF-8 character, so bytes are unfolded first; UTF-16 only yields as text."""
    return data if b"\0" in data else re.sub(FOLD.encode(), b"", data)


def parse_calendars(text: str) -> list[Component]:
    """The VCALENDAR blocks of a file. Events that stand outside any get one made for them."""
    text = re.sub(FOLD, "", text)
    calendars: list[Component] = []
    stack: list[Component] = []
    for row in filter(None, map(str.strip, re.split(r"[\r\n]+", text.replace("\ufeff", "")))):
        name, line = _content_line(row)
        block = line.value.upper()
        if name == "BEGIN" and (stack or block == "VCALENDAR" or block in TOP_BLOCKS):
            _begin(block, stack, calendars)
        elif name == "END":
            _end(block, stack)
        elif stack and not name:
            stack[-1].unreadable.append(row)
        elif stack and line.value:
            stack[-1].lines.setdefault(name, []).append(line)
    return calendars


def _content_line(row: str) -> tuple[str, Line]:
    """A line's name, parameters and value. The name is empty if this is no content line."""
    match = CONTENT_LINE.fullmatch(row)
    if not match or (match[3] is None and not match[2]):
        return "", Line({}, "")
    parameters = {key.upper(): value.replace('"', "") for key, value in PARAMETER.findall(match[2])}
    value = match[3] or ""
    if not value and ":" in parameters.get("TZID", ""):  # Exchange can close the zone's quotes after the value
        parameters["TZID"], _, value = parameters["TZID"].rpartition(":")
    return match[1].upper(), Line(parameters, value.strip())


def _begin(name: str, stack: list[Component], calendars: list[Component]) -> None:
    if name == "VCALENDAR" or not stack:
        calendars.append(Component("VCALENDAR"))
        stack[:] = calendars[-1:]
    if name in TOP_BLOCKS:
        del stack[1:]  # a missing END must not swallow the events that follow
    if name != "VCALENDAR":
        stack[-1].children.append(Component(name))
        stack.append(stack[-1].children[-1])


def _end(name: str, stack: list[Component]) -> None:
    names = [block.name for block in stack]
    if name in names:
        stack[names.index(name)].closed = True
        del stack[names.index(name) :]


def parse_time(text: str) -> WrittenTime:
    """Read a DATE or a DATE-TIME by its shape, since VALUE=DATE is often missing or wrong."""
    match = TIME.fullmatch(text.strip())
    try:
        if match:
            year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
            wall = datetime(year, month, day, hour, minute, min(second, 59))
            return WrittenTime(wall, match[4] is None, (match[7] or "").upper())
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a date or a time")


def parse_duration(text: str) -> tuple[timedelta, timedelta]:
    """Its days, which follow the wall clock, and the rest, which is exact."""
    match = DURATION.fullmatch(text.strip().upper())
    if not match:
        raise ValueError(f"{text!r} is not a duration")
    weeks, days, hours, minutes, seconds = (int(part or 0) for part in match.groups()[1:])
    sign = -1 if match[1] == "-" else 1
    return sign * timedelta(weeks=weeks, days=days), sign * timedelta(hours=hours, minutes=minutes, seconds=seconds)
