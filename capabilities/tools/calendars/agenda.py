"""Lists the occurrences that a question asks for, one a line."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, tzinfo

from calendars.events import Event
from calendars.occurrences import Occurrence
from calendars.source import Calendar
from timeline.date_phrases import Span, speaks_of_past
from timeline.listing import counted

DEFAULT_DAYS = 14  # what a question with neither a date nor a topic gets
YEAR_DAYS = 365
FAR_DAYS = 30 * YEAR_DAYS  # the last resort, for an archive or a far-off event


def list_events(calendar: Calendar, when: str, now: datetime) -> list[str]:
    """A heading that names the range, then a line for each occurrence."""
    span, words = calendar.days_in(when, now.date())
    meant = calendar.about(words)
    if span:
        found, remark = calendar.during(span), ""
    else:
        past = speaks_of_past(when) or bool(re.search(r"\blast\b", words))
        span, found = search(calendar, meant, now, past)
        order = "up to now, last first" if span.first < now.date() else "from now on"
        remark = f"; no date was given, so {'those that match the question' if meant else 'all'} {order}"
    listed = [one for one in found if not one.event.cancelled]
    cancelled = [one for one in found if one.event.cancelled]
    heading = f"{counted(len(listed), 'event')} in {span}, {calendar.zone}{remark}"
    lines = [heading + (f"; {len(cancelled)} cancelled" if cancelled else "")]
    is_all_named = "cancel" in words or not listed
    lines += [describe_cancelled(one, calendar.zone) for one in cancelled if is_all_named or one.event in meant]
    for one in listed:
        lines.append(" | ".join([describe(one, calendar.zone), *(one.event.details if one.event in meant else [])]))
        meant.discard(one.event)  # its details are the same every time
    return lines if found else lines + extent(calendar)


def search(calendar: Calendar, meant: set[Event], now: datetime, past: bool) -> tuple[Span, list[Occurrence]]:
    """For a question without a date: the nearest range that has any of the events meant, or any events at all."""
    series = [one for one in calendar.series if meant.intersection(one.events)]
    today, way = now.date(), -1 if past else 1
    reaches = [YEAR_DAYS, -YEAR_DAYS, FAR_DAYS, -FAR_DAYS] if meant else [DEFAULT_DAYS, YEAR_DAYS]
    for days in (way * reach for reach in reaches):
        span = Span(*sorted((today, today + timedelta(days))))
        found = [one for one in calendar.during(span, series) if not meant or one.event in meant]
        found = (
            [one for one in found[::-1] if one.start < now] if days < 0 else [one for one in found if one.end >= now]
        )
        if found:
            break
    return span, found


def extent(calendar: Calendar) -> list[str]:
    """Where else to look, when a range is empty."""
    starts = [event.start.at.date() for series in calendar.series for event in series.events]
    if not starts:
        return ["The calendar has no events."]
    return [f"The calendar's events and series begin in {Span(min(starts), max(starts))}."]


def describe(one: Occurrence, zone: tzinfo) -> str:
    """Begins `2026-08-13 14:00` or `2026-08-13 all day`, and has no other date of that form."""
    start, end, event = one.start.astimezone(zone), one.end.astimezone(zone), one.event
    if event.start.is_date:
        last = end.date() - timedelta(1)
        times = f"all day {start:%a}" + (f" to {last:%a} {last.day} {last:%b}" if last > start.date() else "")
    elif end.date() > start.date():
        times = f"{start:%H:%M %a} to {end:%a} {end.day} {end:%b %H:%M}"
    else:
        times = f"{start:%H:%M}" + (f" to {end:%H:%M}" if one.end > one.start else "") + f" {start:%a}"
    tentative = " (tentative)" if event.block.text("STATUS").upper() == "TENTATIVE" else ""
    return " | ".join(filter(None, [f"{start.date()} {times}", event.title + tentative, event.block.text("LOCATION")]))


def describe_cancelled(one: Occurrence, zone: tzinfo) -> str:
    start = one.start.astimezone(zone)
    return f"Cancelled: {one.event.title} on {start:%a} {start.day} {start:%b %Y}"
