"""Prints a heading, notes about the input, and records, in the order that best survives a reply's cap."""

from __future__ import annotations

import re
from collections.abc import Iterable

NOTES_ON_TOP = 3  # further notes follow the records, so that they cannot crowd them out
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")  # in other people's text they could steer a terminal, or fake a record


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_listing(heading: list[str], problems: Iterable[str], records: list[str]) -> None:
    notes = [f"Note: {problem}" for problem in dict.fromkeys(problems)]
    first, rest = notes[:NOTES_ON_TOP], notes[NOTES_ON_TOP:]
    if rest:
        first.append(f"Note: {len(rest):,} more at the end")
    print("\n".join(CONTROL.sub(" ", line) for line in (*heading, *first, *records, *rest)))
