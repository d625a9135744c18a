"""A time zone that a calendar file defines for itself, in a VTIMEZONE block."""

from __future__ import annotations

import re
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple

from calendars.ical import Component, parse_time
from calendars.recurrence import expand, parse_rule

LAST_YEAR = 9998  # leaves room to add an offset


class Change(NamedTuple):
    """The clocks go from one offset to another."""

    utc: datetime
    before: timedelta
    after: timedelta


class DefinedZone(tzinfo):
    """A repeated time is the first one, and a skipped time has the earlier offset, as RFC 5545 says."""

    def __init__(self, block: Component) -> None:
        self.name = block.text("TZID")
        self.observances = [part for part in block.children if part.name in ("STANDARD", "DAYLIGHT")]
        self.by_year: dict[int, list[Change]] = {}
        if not self.observances:
            raise ValueError("it has no STANDARD or DAYLIGHT part")
        self._changes(2000)  # a faulty block fails here, not at its first use

    def _changes(self, year: int) -> list[Change]:
        """In order, the changes that can decide the offset in a year."""
        if year not in self.by_year:
            self.by_year[year] = sorted(change for part in self.observances for change in _changes_near(part, year))
        return self.by_year[year]

    def utcoffset(self, moment: datetime | None) -> timedelta | None:
        if moment is None:
            return None
        changes, wall = self._changes(moment.year), moment.replace(tzinfo=None)
        past = [change for change in changes if change.utc + max(change.before, change.after) <= wall]
        return past[-1].after if past else changes[0].before

    def fromutc(self, moment: datetime) -> datetime:
        changes = self._changes(moment.year)
        past = [change for change in changes if change.utc <= moment.replace(tzinfo=None)]
        return moment + (past[-1].after if past else changes[0].before)

    def dst(self, moment: datetime | None) -> None:
        return None

    def tzname(self, moment: datetime | None) -> str:
        return self.name


def _changes_near(observance: Component, year: int) -> list[Change]:
    """The listed changes of one observance, and those of its rule just before the year, or before the rule ended."""
    before, after = _offset(observance.text("TZOFFSETFROM")), _offset(observance.text("TZOFFSETTO"))
    start = _wall(observance.text("DTSTART"))
    walls = [start, *(_wall(item) for line in observance.all("RDATE") for item in line.value.split(","))]
    for line in observance.all("RRULE"):
        rule = parse_rule(line.value)
        until = _wall(rule.until) if rule.until else datetime.max
        end = min(year + 1, until.year, LAST_YEAR)
        first = start.date() if rule.total else date(max(end - 3, 1), 1, 1)
        walls += [wall for wall in expand(rule, start, first, date(end, 12, 31)) if min(wall, wall - before) <= until]
    return [Change(max(wall, datetime(2, 1, 1)) - before, before, after) for wall in walls]


def _wall(text: str) -> datetime:
    return parse_time(text).wall


def _offset(text: str) -> timedelta:
    match = re.fullmatch(r"([+-]?)([01][0-9]):?([0-5][0-9])([0-5][0-9])?", text)
    if not match:
        raise ValueError(f"{text!r} is not an offset from UTC")
    size = timedelta(hours=int(match[2]), minutes=int(match[3]), seconds=int(match[4] or 0))
    return -size if match[1] == "-" else size
