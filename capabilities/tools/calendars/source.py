"""Loads a calendar file or feed, and answers which events fall in a range or fit some words."""

from __future__ import annotations

import re
from datetime import date, datetime, time, timedelta, tzinfo

from calendars.events import UTC, Event, Series, read_series
from calendars.ical import Component, parse_calendars, unfolded
from calendars.occurrences import Occurrence, occurrences
from capabilities.common.errors import ToolError
from capabilities.common.textio import decode, decoding_note
from timeline.date_phrases import Span, find_span
from timeline.exports import export_files
from timeline.topics import fit_scores, topic_terms

SUFFIXES = (".ics", ".ical", ".icalendar", ".ifb")
NEAR_BEST = 0.75  # an event is meant if it fits the question nearly as well as the best one
FILLER = frozenset(
    re.findall(
        r"\w+",
        """agenda appointment appointments attend attendees attending booked calendar calendars check coming date dates
        diary entries event events everything feed file get going got happen happening happens invited last latest
        location meeting meetings need next now plan planned plans previous schedule scheduled soon start starts still
        time times up upcoming""",
    )
)


class Calendar:
    """The events of one source, as a reader in one zone sees them."""

    def __init__(self, source: str, zone: tzinfo, encoding: str = "") -> None:
        self.zone = zone
        self.problems: list[str] = []
        self.series = read_series(load(source, self.problems, encoding), zone, self.problems)

    def at(self, day: date, minutes: int = 0) -> datetime:
        """A wall-clock time of the reader's, in UTC."""
        return (datetime.combine(day, time(), self.zone) + timedelta(minutes=minutes)).astimezone(UTC)

    def during(self, span: Span, series: list[Series] | None = None) -> list[Occurrence]:
        begin, end = self.at(span.first), self.at(span.last + timedelta(1))
        return occurrences(series or self.series, begin, end, self.problems)

    def days_in(self, when: str, today: date) -> tuple[Span | None, str]:
        """The days that a question names, and its other words. A title such as "Good Friday" names no day."""
        when = when.lower()
        titles = {event.title.lower() for series in self.series for event in series.events}
        named = [title for title in sorted(titles) if " " in title and title in when and is_name(title, today)]
        for title in named:
            when = when.replace(title, " ")
        span, words = find_span(when, today)
        return span, " ".join([words, *named])

    def about(self, words: str) -> set[Event]:
        """The events that fit the words best: by their titles if any do, else by their other text."""
        terms = topic_terms(words, FILLER)
        events = [event for series in self.series for event in series.events]
        scores = fit_scores(terms, [event.title for event in events])
        if terms and not any(scores):
            scores = fit_scores(terms, [" ".join([event.block.text("LOCATION"), *event.details]) for event in events])
        least = NEAR_BEST * max(scores, default=0)
        return {event for event, score in zip(events, scores) if score and score >= least}


def is_name(title: str, today: date) -> bool:
    """Whether a title has a word that is no part of a date."""
    try:
        return bool(topic_terms(find_span(title, today)[1], FILLER))
    except ToolError:
        return True


def load(source: str, problems: list[str], encoding: str) -> list[Component]:
    """The calendars of a feed, a file, a folder or a zip."""

    def parse(name: str, data: bytes, charset: str | None = None) -> list[Component]:
        data = unfolded(data)
        if note := decoding_note(name, data, charset, encoding):
            problems.append(note)
        return parse_calendars(decode(data, charset, encoding))

    if re.match(r"(?i)(https?|webcals?)://", source):
        from download import download

        feed = download(re.sub(r"(?i)^webcals?:", "https:", source))
        parsed = {"the feed": parse("the feed", feed.body, feed.charset)}
    else:
        parsed = {name: parse(name, read()) for name, read in export_files(source, SUFFIXES, problems).items()}
    if not any(parsed.values()):
        causes = [f"{problem}." for problem in problems if problem.startswith("Not read")][:1]
        advice = "Export the calendar as .ics, or use its iCal feed address."
        raise ToolError(" ".join([f"{source} holds no iCalendar data.", *causes, advice]))
    problems += [f"Not read: {name} holds no iCalendar data" for name, calendars in parsed.items() if not calendars]
    return [calendar for calendars in parsed.values() for calendar in calendars]
