"""Lists the events, or the free time, of an iCalendar file or feed for the days that a question names."""

from __future__ import annotations

import argparse

from calendars.agenda import list_events
from calendars.free_time import find_free_slots
from calendars.hours import DEFAULT_MINUTES, WORKING_HOURS
from calendars.source import Calendar
from script import run
from timeline.listing import print_listing
from timeline.topics import without_files
from timeline.zones import choose_zone, present


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=("events", "free"))
    parser.add_argument("source", help="an .ics file, a folder or zip of them, or a feed's URL")
    parser.add_argument(
        "--when", default="", help='a question, a phrase such as "next week", or 2026-08-01..2026-08-31'
    )
    parser.add_argument("--timezone", default="", help="the zone to show times in (default: this machine's)")
    parser.add_argument("--minutes", type=int, help=f"free: the shortest slot (default {DEFAULT_MINUTES})")
    parser.add_argument("--hours", default="", help=f"free: the hours of the day (default {WORKING_HOURS})")
    parser.add_argument("--encoding", default="", help="such as cp1251, for a calendar that is not UTF-8 or UTF-16")
    parser.add_argument("--now", help="answer as if it were this time, such as 2026-08-13T14:00")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    when = without_files(options.when)
    zone = choose_zone(options.timezone, when)
    now = present(options.now, zone)
    calendar = Calendar(options.source, zone, options.encoding)
    if options.command == "events":
        heading, *lines = list_events(calendar, when, now)
    else:
        heading, *lines = find_free_slots(calendar, when, now, options.minutes, options.hours)
    print_listing([heading], calendar.problems, lines)


if __name__ == "__main__":
    run(main)
