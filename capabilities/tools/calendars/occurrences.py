"""Works out when the events of a series take place: rules, added and excluded dates, and moved occurrences."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from calendars.events import NO_TIME, UTC, Event, Length, Moment, Series
from calendars.ical import parse_time
from calendars.recurrence import Rule, expand

MARGIN = timedelta(days=2)  # more than any two time zones differ


class Occurrence(NamedTuple):
    start: datetime  # in UTC, like the end
    end: datetime
    event: Event


def occurrences(all_series: Iterable[Series], begin: datetime, end: datetime, problems: list[str]) -> list[Occurrence]:
    """In order, all that overlap the time from `begin` up to `end`, cancelled ones too."""
    found: list[Occurrence] = []
    for series in all_series:
        try:
            found += [one for one in _around(series, begin, end) if _overlaps(one, begin, end)]
        except (ValueError, OverflowError) as error:
            problems.append(f"Not listed: {series.events[0].title!r}: {error}")
    return sorted(found, key=lambda one: (one.start, not one.event.start.is_date, one.end, one.event.title))


def _overlaps(one: Occurrence, begin: datetime, end: datetime) -> bool:
    return one.start < end and (one.end > begin or one.start >= begin)


def _occurrence(event: Event, start: datetime, length: Length | None = None) -> Occurrence:
    return Occurrence(start.astimezone(UTC), (length or event.length).after(start), event)


def _around(series: Series, begin: datetime, end: datetime) -> Iterator[Occurrence]:
    """The series' occurrences in the range, and some outside it."""
    main = series.main
    if main is None:  # an invitation to single occurrences of someone else's series
        yield from (_occurrence(event, event.start.at) for event in series.overrides.values())
        return
    excluded = _Excluded(main)
    overrides = _overrides(series, main)
    yield from (_occurrence(event, event.start.at) for slot, event in overrides.items() if slot not in excluded)
    onward = [(slot, event) for slot, event in sorted(overrides.items()) if event.and_future]
    reach = MARGIN + max(sum(event.length, NO_TIME) for event in series.events)
    reach += max((abs(event.start.at - slot) for slot, event in onward), default=NO_TIME)
    for slot, length in _slots(main, _day_near(begin, -reach), _day_near(end, reach)).items():
        if slot in overrides or slot in excluded:
            continue
        since, event = next((item for item in reversed(onward) if item[0] < slot), (slot, main))
        zone = main.start.at.tzinfo
        if event is main:
            yield _occurrence(main, slot.astimezone(zone), length)
        else:
            yield _occurrence(event, event.start.at + (slot.astimezone(zone) - since.astimezone(zone)), length)


def _day_near(moment: datetime, shift: timedelta) -> date:
    """The day that far away, kept clear of the ends of the calendar."""
    return date.fromordinal(min(max(moment.toordinal() + shift.days, 400), date.max.toordinal() - 400))


def _slot(main: Event, moment: Moment) -> datetime:
    """The original start, in UTC, of the occurrence that a moment means, even if only one of them is a date."""
    if moment.is_date or main.start.is_date:
        return datetime.combine(moment.at.date(), main.start.at.timetz()).astimezone(UTC)
    return moment.at.astimezone(UTC)


class _Excluded:
    """The slots that EXDATE removes. A date removes the whole day."""

    def __init__(self, main: Event) -> None:
        self.zone = main.start.at.tzinfo
        self.slots = {_slot(main, moment) for moment in main.excluded}
        self.days = {moment.at.date() for moment in main.excluded if moment.is_date}

    def __contains__(self, slot: datetime) -> bool:
        return slot in self.slots or slot.astimezone(self.zone).date() in self.days


def _overrides(series: Series, main: Event) -> dict[datetime, Event]:
    """The replacing events by the slots that they replace."""
    events = sorted(series.overrides.values(), key=lambda event: event.sequence)
    overrides = {_slot(main, event.replaces): event for event in events if event.replaces}
    return {slot: event for slot, event in overrides.items() if not _is_left_over(event, slot, main)}


def _is_left_over(event: Event, slot: datetime, main: Event) -> bool:
    """Whether this is a copy of an older version of the series, for a slot that the series no longer has."""
    if not event.rules or event.sequence >= main.sequence:
        return False
    return slot not in _slots(main, _day_near(slot, -MARGIN), _day_near(slot, MARGIN))


def _slots(main: Event, first: date, last: date) -> dict[datetime, Length | None]:
    """The original starts in UTC: those of the rules between two days, and all that are listed."""
    start = main.start.at
    slots: dict[datetime, Length | None] = {}
    if not main.rules or any(start <= _until(rule, main) for rule in main.rules):
        slots[start.astimezone(UTC)] = None
    slots.update((slot, None) for rule in main.rules for slot in _rule_slots(rule, main, first, last))
    slots.update((_slot(main, moment), length) for moment, length in main.added)
    for rule in main.excluding_rules:
        for slot in _rule_slots(rule, main, first, last):
            slots.pop(slot, None)
    return slots


def _rule_slots(rule: Rule, main: Event, first: date, last: date) -> Iterator[datetime]:
    start, until = main.start.at, _until(rule, main)
    for wall in expand(rule, start.replace(tzinfo=None), first, min(last, _day_near(until, MARGIN))):
        slot = wall.replace(tzinfo=start.tzinfo)
        if slot <= until:
            yield slot.astimezone(UTC)


def _until(rule: Rule, main: Event) -> datetime:
    """The last time at which the rule may fire. A date includes its whole day."""
    if not rule.until:
        return datetime.max.replace(tzinfo=UTC)
    wall, is_date, offset = parse_time(rule.until)
    if is_date or main.start.is_date:
        return datetime.combine(wall.date(), time.max, main.start.at.tzinfo)
    return wall.replace(tzinfo=UTC if offset else main.start.at.tzinfo)
