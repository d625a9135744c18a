"""Reads `since` and `until`. Git takes any words for a date, and gives a bare day the present time of day."""

from __future__ import annotations

import re
from datetime import date

from capabilities.common.errors import ToolError
from timeline.date_phrases import Span, find_span

COUNT = r"\d+|one|two|three|four|five|six|seven|eight|nine|ten|last"
UNIT = r"second|minute|hour|day|week|month|year"
SOUND_IN_GIT = re.compile(rf"(?:(?:{COUNT})[ .]*(?:{UNIT})s?[ .,]*)+(?:ago)?|now|noon|midnight|@?\d{{9,10}}")
CLOCK = re.compile(r"(?:^|t| at | )((?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?: ?[ap]m)?|1?\d ?[ap]m)(?!\d)")
ZONE = re.compile(r"(?:(?<![a-z])(?:z|utc|gmt)|[+-]\d\d:?\d\d)$")
EARLIEST, LATEST = date(1970, 1, 3), date(2099, 12, 29)  # that git can read, in any time zone


def git_dates(since: str, until: str) -> list[str]:
    """Git's options for the two. A day, a month or a year is included whole."""
    options = []
    if since:
        options.append(f"--since={moment('since', since)}")
    if until:
        options.append(f"--until={moment('until', until)}")
    return options


def moment(parameter: str, written: str) -> str:
    text = re.sub(r"^an? ", "1 ", " ".join(written.lower().split()))
    if SOUND_IN_GIT.fullmatch(text):
        return text
    time = "00:00:00" if parameter == "since" else "23:59:59"
    if clock := CLOCK.search(text):
        zone = ZONE.search(text, clock.end())
        time = f"{clock[1]} {zone[0] if zone else ''}"
        text = text[: clock.start()] + text[clock.end() : zone.start() if zone else None]
    span = days_of(text.strip() or "today")
    if not span:
        raise ToolError(f'Cannot read `{parameter}` {written!r} as a date. Write YYYY-MM-DD, or "2 weeks ago".')
    day = span.first if parameter == "since" else span.last
    return f"{min(max(day, EARLIEST), LATEST)} {time}"


def days_of(text: str) -> Span | None:
    if re.fullmatch(r"[12]\d{3}", text):
        return Span(date(int(text), 1, 1), date(int(text), 12, 31))
    span, rest = find_span(text, date.today(), past=True)
    return None if re.search(r"\w", rest) else span
