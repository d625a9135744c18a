"""Lists the gaps between busy times, day by day."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta

from calendars.events import UTC
from calendars.hours import DEFAULT_MINUTES, WORKING_HOURS, Hours, hours_in, minutes_in, parse_hours
from calendars.occurrences import Occurrence
from calendars.source import Calendar
from capabilities.common.errors import ToolError
from timeline.date_phrases import Span, find_span

MAX_DAYS = 366  # each day costs a line or more


def find_free_slots(calendar: Calendar, when: str, now: datetime, minutes: int | None, hours_text: str) -> list[str]:
    """A heading that names the days, hours and length, then a line for each slot or full day."""
    named, words = find_span(when, now.date())
    span = named or Span(now.date(), now.date() + timedelta(6))
    if (span.last - span.first).days >= MAX_DAYS:
        raise ToolError(f"{span} is more than a year. Ask for free time in a shorter range.")
    minutes = minutes or minutes_in(words) or DEFAULT_MINUTES
    words += " ".join(re.findall(r" tonight|(?<=this) \w+", f" {when.lower()}"))  # these name a day and its hours
    hours = parse_hours(hours_text) if hours_text else hours_in(words, minutes) or WORKING_HOURS
    days = [span.first + timedelta(offset) for offset in range((span.last - span.first).days + 1)]
    weekdays_only = len(days) > 3 and not re.search(r"weekend|saturday|sunday", when.lower())
    found = calendar.during(span)
    earliest = now.replace(second=0, microsecond=0) if span.last >= now.date() else calendar.at(span.first)
    heading = f"Free slots of {minutes} min or more in {span}, {hours} {calendar.zone}"
    lines = [heading + (", Monday to Friday" if weekdays_only else "") + ("" if named else "; no date was given")]
    for day in days:
        if day.weekday() < 5 or not weekdays_only:
            lines += slots_of_day(calendar, found, day, hours, minutes, earliest.astimezone(UTC))
    return lines


def slots_of_day(
    calendar: Calendar, found: list[Occurrence], day: date, hours: Hours, minutes: int, earliest: datetime
) -> Iterator[str]:
    opens, closes = max(calendar.at(day, hours.opens), earliest), calendar.at(day, hours.closes)
    if opens >= closes:
        yield f"Already past: {day} {day:%a}"
        return
    here = [one for one in found if one.start < closes and one.end > opens and not one.event.cancelled]
    busy = [one for one in here if one.event.busy]
    all_day = "".join(f" | all day, shown as free: {one.event.title}" for one in here if one.event.start.is_date)
    slots = [gap for gap in gaps(opens, closes, (one[:2] for one in busy)) if minutes_of(gap) >= minutes]
    for slot in slots:
        start, end = (moment.astimezone(calendar.zone) for moment in slot)
        yield f"{day} {start:%H:%M} to {end:%H:%M} {day:%a} | free {minutes_of(slot)} min{all_day}"
        all_day = ""
    if not slots:
        titles = ", ".join(dict.fromkeys(one.event.title for one in busy))
        yield f"No free slot on {day} {day:%a}" + (f" | busy: {titles}" if titles else "")


def minutes_of(gap: tuple[datetime, datetime]) -> int:
    return (gap[1] - gap[0]) // timedelta(minutes=1)


def gaps(
    opens: datetime, closes: datetime, busy: Iterable[tuple[datetime, datetime]]
) -> Iterator[tuple[datetime, datetime]]:
    """The stretches between two times that no busy time covers."""
    free_from = opens
    for start, end in sorted(busy):
        if free_from < start < closes and start < end:
            yield free_from, start
        if start < closes and start < end:
            free_from = max(free_from, end)
    if free_from < closes:
        yield free_from, closes
