"""Turns the VEVENT blocks of calendars into events, with real time zones, grouped into series."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import MAXYEAR, datetime, time, timedelta, timezone, tzinfo
from typing import NamedTuple

from calendars.ical import Component, Line, parse_duration, parse_time
from calendars.recurrence import Rule, parse_rule
from calendars.vtimezone import DefinedZone
from timeline.zones import find_zone, official_zone

UTC = timezone.utc
NO_TIME = timedelta(0)
EARLIEST_MIDNIGHT = 11  # the hour in UTC at which New Zealand's next day begins, in summer
UNLISTED_BLOCKS = {"VTODO": "to-dos", "VJOURNAL": "journal entries", "VFREEBUSY": "free/busy blocks"}


class Moment(NamedTuple):
    """A time in its own zone. A date is its midnight in the reader's zone."""

    at: datetime
    is_date: bool


class Length(NamedTuple):
    days: timedelta  # by the wall clock, so a day may have 23 or 25 hours
    exact: timedelta

    def after(self, start: datetime) -> datetime:
        return (start + self.days).astimezone(UTC) + self.exact


@dataclass(eq=False)
class Event:
    block: Component
    title: str
    start: Moment
    length: Length
    rules: list[Rule]
    excluding_rules: list[Rule]
    added: list[tuple[Moment, Length | None]]  # RDATE; a period has a length of its own
    excluded: list[Moment]
    replaces: Moment | None  # RECURRENCE-ID
    and_future: bool
    sequence: int
    cancelled: bool

    @property
    def busy(self) -> bool:
        shown_as = self.block.text("X-MICROSOFT-CDO-BUSYSTATUS").upper()
        return not (self.cancelled or shown_as == "FREE" or self.block.text("TRANSP").upper() == "TRANSPARENT")

    @property
    def details(self) -> list[str]:
        """Who takes part, and the description, where it has them."""
        lines = self.block.all("ORGANIZER") + self.block.all("ATTENDEE")
        people = ", ".join(dict.fromkeys(line.parameters.get("CN") or line.value.rpartition(":")[2] for line in lines))
        return list(filter(None, [people and f"with {people}", self.block.text("DESCRIPTION")]))


@dataclass
class Series:
    """The events of one UID: the main one, if the file has it, and those that replace some of its occurrences."""

    main: Event | None = None
    overrides: dict[datetime, Event] = field(default_factory=dict)

    def add(self, event: Event, problems: list[str]) -> None:
        if event.replaces is None:
            self.main = _newer(self.main or event, event, problems)
        else:
            key = event.replaces.at
            self.overrides[key] = _newer(self.overrides.get(key, event), event, problems)

    @property
    def events(self) -> list[Event]:
        return [*([self.main] if self.main else []), *self.overrides.values()]


def _newer(known: Event, other: Event, problems: list[str]) -> Event:
    """Of two versions of an event the higher SEQUENCE stands, then a cancellation, the later change, or the first."""
    first, second = ((event.sequence, event.cancelled, event.block.text("LAST-MODIFIED")) for event in (known, other))
    if first == second and (known.title, known.start) != (other.title, other.start):
        problems.append(f"Not listed: {other.title!r} of {other.start.at.date()} has the same UID as {known.title!r}")
    return other if second > first else known


def read_series(calendars: Iterable[Component], view: tzinfo, problems: list[str]) -> list[Series]:
    """All series of the calendars, for a reader in the zone `view`. What cannot be read is added to `problems`."""
    series: dict[object, Series] = {}
    withdrawn: list[Component] = []  # a cancellation need give no more than the UID
    for calendar in calendars:
        reader = _Reader(calendar, view, problems)
        for block in calendar.children:
            if block.name != "VEVENT":
                continue
            if reader.cancels(block) and not (block.first("DTSTART") or block.first("RECURRENCE-ID")):
                withdrawn.append(block)
            elif event := reader.event(block):
                series.setdefault(block.text("UID") or event, Series()).add(event, problems)
        problems += _left_out(calendar)
    for block in withdrawn:
        if block.text("UID") not in series:
            problems.append(f"Cancelled, with no date given: {block.text('SUMMARY') or block.text('UID')!r}")
        for event in series.get(block.text("UID"), Series()).events:
            event.cancelled |= _sequence(block) >= event.sequence or not block.first("SEQUENCE")
    for one in series.values():
        for event in one.events:
            event.cancelled |= bool(one.main and one.main.cancelled and one.main.sequence > event.sequence)
            event.title = event.title or (one.main and one.main.title) or "(no title)"
    return list(series.values())


def _sequence(block: Component) -> int:
    text = block.text("SEQUENCE")
    return int(text) if text.isdecimal() else 0


def _left_out(calendar: Component) -> list[str]:
    names = [block.name for block in calendar.children]
    notes = [f"Not listed: {label} ({names.count(name)})" for name, label in UNLISTED_BLOCKS.items() if name in names]
    if not calendar.closed:
        notes.append("The file has no END:VCALENDAR, so it may be cut short")
    return notes + [f"Not read: the line {row[:60]!r}" for row in calendar.unreadable]


class _Reader:
    """Reads the events of one calendar, whose zone names are its own."""

    def __init__(self, calendar: Component, view: tzinfo, problems: list[str]) -> None:
        self.view, self.problems = view, problems
        self.definitions = {block.text("TZID"): block for block in calendar.children if block.name == "VTIMEZONE"}
        self.zones: dict[str, tzinfo | None] = {}
        self.home = self.zone(calendar.text("X-WR-TIMEZONE"))
        self.is_cancellation = calendar.text("METHOD").upper() == "CANCEL"  # then STATUS may be absent, or stale
        self.is_from_exchange = "microsoft" in calendar.text("PRODID").lower()

    def cancels(self, block: Component) -> bool:
        return self.is_cancellation or block.text("STATUS").upper() == "CANCELLED"

    def with_last_day(self, rule: Rule) -> Rule:
        """Exchange ends an all-day series at its last day's midnight, in UTC: east of Greenwich, the date before."""
        if not rule.until.endswith("Z"):
            return rule
        wall = parse_time(rule.until).wall
        if wall.second or wall.minute % 15 or wall.hour < EARLIEST_MIDNIGHT or wall.year == MAXYEAR:
            return rule
        is_midnight_here = wall.replace(tzinfo=UTC).astimezone(self.home or self.view).time() == time()
        is_next_day = self.is_from_exchange or is_midnight_here
        return rule._replace(until=(wall.date() + timedelta(1)).isoformat()) if is_next_day else rule

    def zone(self, name: str) -> tzinfo | None:
        """The zone database knows more history than a VTIMEZONE block, so a name that it has goes first."""
        if name and name not in self.zones:
            self.zones[name] = official_zone(name) or self.defined_zone(name) or find_zone(name)
            if self.zones[name] is None:
                self.problems.append(f"Unknown time zone {name!r}: its times are taken as local")
        return self.zones.get(name)

    def defined_zone(self, name: str) -> tzinfo | None:
        block = self.definitions.get(name.replace("\\", ""))
        try:
            return DefinedZone(block) if block else None
        except (ValueError, OverflowError) as error:
            self.problems.append(f"Not read: the definition of the time zone {name!r}: {error}")
            return None

    def moment(self, line: Line, floating: tzinfo | None = None) -> Moment:
        """A time without a zone is in `floating`, else in the calendar's zone, else in the reader's."""
        wall, is_date, offset = parse_time(line.value)
        if is_date:
            return Moment(wall.replace(tzinfo=self.view), True)
        if offset:  # Google writes UTC, and means the event to repeat by the clocks of the calendar's zone
            at = wall.replace(tzinfo=UTC if offset == "Z" else self.zone(offset) or UTC)
            return Moment(at.astimezone(self.home or at.tzinfo), False)
        zone = self.zone(line.parameters.get("TZID", "")) or floating or self.home or self.view
        return Moment(wall.replace(tzinfo=zone), False)

    def event(self, block: Component) -> Event | None:
        name = repr(block.text("SUMMARY") or block.text("UID") or "(no title)")
        self.problems += [f"Not read: the line {row[:60]!r} of {name}" for row in block.unreadable]
        try:
            return self.parse_event(block, name)
        except (ValueError, OverflowError) as error:
            self.problems.append(f"Not read: the event {name}: {error}")
            return None

    def parse_event(self, block: Component, name: str) -> Event:
        replaces = block.first("RECURRENCE-ID")
        start_line = block.first("DTSTART") or replaces
        if start_line is None:
            raise ValueError("it has no DTSTART")
        start, length = self.extent(block, self.moment(start_line))
        zone = start.at.tzinfo
        rules = self.rules(block.all("RRULE"), name)
        return Event(
            block=block,
            title=block.text("SUMMARY"),
            start=start,
            length=length,
            rules=[self.with_last_day(rule) for rule in rules] if start.is_date else rules,
            excluding_rules=self.rules(block.all("EXRULE"), name),
            added=[self.period(item, zone) for item in _items(block.all("RDATE"))],
            excluded=[self.period(item, zone)[0] for item in _items(block.all("EXDATE"))],
            replaces=self.moment(replaces, zone) if replaces else None,
            and_future=replaces is not None and replaces.parameters.get("RANGE", "").upper() == "THISANDFUTURE",
            sequence=_sequence(block),
            cancelled=self.cancels(block),
        )

    def extent(self, block: Component, start: Moment) -> tuple[Moment, Length]:
        """An event's start and length. One that ends before it starts has the two swapped."""
        length = Length(NO_TIME, NO_TIME)
        if end_line := block.first("DTEND"):
            end = self.moment(end_line, start.at.tzinfo)
            length = _between(start, end)
        elif block.first("DURATION"):
            length = Length(*parse_duration(block.text("DURATION")))
        if length.days + length.exact < NO_TIME:
            start = start._replace(at=length.after(start.at).astimezone(start.at.tzinfo))
            length = Length(-length.days, -length.exact)
        marked_all_day = block.text("X-MICROSOFT-CDO-ALLDAYEVENT").upper() == "TRUE" and not start.at.hour
        if start.is_date and not length.days and NO_TIME < length.exact < timedelta(hours=23):
            return start._replace(is_date=False), length  # a date, but an end within that day
        if start.is_date or marked_all_day:
            days = max(1, round((length.days + length.exact) / timedelta(1)))
            return Moment(start.at.replace(tzinfo=self.view), True), Length(timedelta(days), NO_TIME)
        return start, length

    def period(self, line: Line, zone: tzinfo | None) -> tuple[Moment, Length | None]:
        first, _, rest = line.value.partition("/")
        start = self.moment(line._replace(value=first), zone)
        if not rest:
            return start, None
        if "P" in rest.upper():
            return start, Length(*parse_duration(rest))
        return start, _between(start, self.moment(line._replace(value=rest), zone))

    def rules(self, lines: list[Line], name: str) -> list[Rule]:
        rules = []
        for line in lines:
            try:
                rule = parse_rule(line.value)
                if rule.until:
                    parse_time(rule.until)
                rules.append(rule)
            except ValueError as error:
                self.problems.append(f"Not read: how {name} repeats: {error}")
        return rules


def _items(lines: list[Line]) -> list[Line]:
    return [line._replace(value=item) for line in lines for item in line.value.split(",") if item.strip()]


def _between(start: Moment, end: Moment) -> Length:
    if start.is_date and end.is_date:
        return Length(end.at - start.at, NO_TIME)
    return Length(NO_TIME, end.at.astimezone(UTC) - start.at.astimezone(UTC))
