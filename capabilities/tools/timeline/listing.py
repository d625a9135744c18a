"""Prints a heading, notes about the input, and records, in the order that best survives a reply's cap."""

from __future__ import annotations

from collections.abc import Iterable

from script import warn

NOTES_ON_TOP = 3  # further notes follow the records, so that they cannot crowd them out


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_listing(heading: list[str], problems: Iterable[str], records: list[str]) -> None:
    notes = list(dict.fromkeys(problems))
    print(*heading, sep="\n")
    for note in notes[:NOTES_ON_TOP]:
        warn(note)
    if notes[NOTES_ON_TOP:]:
        warn(f"{len(notes) - NOTES_ON_TOP} more at the end")
    if records:
        print(*records, sep="\n")
    for note in notes[NOTES_ON_TOP:]:
        warn(note)
