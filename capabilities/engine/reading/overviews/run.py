"""A build or a test run: its closing summary, and each failure's name and cause, with alike ones counted."""

from __future__ import annotations

from dataclasses import dataclass

from capabilities.common.jsondata import to_json
from capabilities.common.tokens import clip, estimate_tokens
from capabilities.engine.digest import Overview
from capabilities.engine.reading.evidence import counted
from capabilities.engine.reading.failures import Failed, RunReader, plain_lines
from capabilities.engine.reading.rawfile import RawFile

SUMMARY_LINES = 3
SUMMARY_TOKENS = 40  # of one
WIDTHS = (90, 60, 40, 25)  # tokens for one cause, tried in turn
PLACE_WIDTH = 60
NAME_TOKENS = 30
MAX_NAMES = 30
CLOSING_TOKENS = 24


@dataclass(frozen=True)
class FailurePart:
    line: int
    count: int
    names: list[str]
    cause: str
    place: str


@dataclass(frozen=True)
class RunParts:
    summary: list[str]
    failures: list[FailurePart]
    total_failures: int
    warnings: int


def read_run(raw: RawFile) -> RunReader:
    reader = RunReader()
    reader.read(plain_lines(raw.lines(), raw.first_line))
    return reader


def summary_lines(reader: RunReader) -> list[str]:
    return [f"{number}: {clip(text, SUMMARY_TOKENS)}" for number, text in reader.summary[-SUMMARY_LINES:]]


def place_line(failed: Failed, width: int) -> str:
    """Where it was raised, which the host would ask next. It is the first thing to go when room is short."""
    if not failed.place or width < PLACE_WIDTH:
        return ""
    return "\n  at " + clip(": ".join(filter(None, [failed.place, failed.code])), width // 2)


def failure_part(alike: list[Failed]) -> FailurePart:
    first = alike[0]
    return FailurePart(first.line, len(alike), [failed.name for failed in alike[:MAX_NAMES]], first.cause, first.place)


def failure_line(alike: list[Failed], width: int) -> str:
    """The first of some alike failures, with as many of the others' names as its width allows."""
    first = alike[0]
    words = [f"{first.line}:", f"x{len(alike):,}" if len(alike) > 1 else "", clip(first.name, NAME_TOKENS)]
    line = " ".join(filter(None, words)) + (" - " if first.name and first.cause else " ") + clip(first.cause, width)
    others = list(dict.fromkeys(failed.name for failed in alike[1 : width + 1] if failed.name not in ("", first.name)))
    line = f"{line} (also {clip(', '.join(others), width)})" if others else line.rstrip()
    return line + place_line(first, width)


def failure_lines(groups: list[list[Failed]], tokens: int) -> list[str]:
    lines: list[str] = []
    for width in WIDTHS:
        lines = [failure_line(alike, width) for alike in groups[:tokens]]
        if estimate_tokens("\n".join(lines)) <= tokens:
            return lines
    kept = []
    for line in lines:
        tokens -= estimate_tokens(line) + 1
        if tokens < 0:
            break
        kept.append(line)
    return kept


def run_overview(raw: RawFile, tokens: int) -> Overview:
    reader = read_run(raw)
    summary = summary_lines(reader)
    groups = reader.alike()
    lines = failure_lines(groups, tokens - estimate_tokens("\n".join(summary)) - CLOSING_TOKENS)
    shown = groups[: len(lines)]
    total = len(reader.failures)
    closing = f"{counted(total, 'failure')} found in {counted(raw.line_count, 'line')}"
    if reader.warnings:
        closing += f", and {counted(reader.warnings, 'warning')}"
    if len(shown) < len(groups):
        closing += f"; {sum(map(len, shown)):,} shown. The rest: raise max_tokens"
    failures = list(map(failure_part, shown))
    parts = RunParts([text for _, text in reader.summary[-SUMMARY_LINES:]], failures, total, reader.warnings)
    return Overview("run", "\n".join([*summary, *lines, f"{closing}."]), to_json(parts))
