"""Reads a raw file by line numbers: pages that join to the exact original, and rows for the page's viewer."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.tokens import MAX_TOKEN_CHARS, estimate_tokens, fitting_length
from capabilities.engine.reading.evidence import GAP, Passage, counted, found_in, verbatim
from capabilities.engine.reading.ranges import Range, parse_ranges
from capabilities.engine.reading.rawfile import BLOCK_BYTES, RawFile, byte_length, decode, open_raw, printable
from capabilities.engine.reading.request import Found, Search

VIEW_CHARS = 2000  # of one line in the viewer
MAX_CHARACTER_BYTES = 4
CLOSING_TOKENS = 20  # for the line that says what was left out
MIN_PAGE_TOKENS = 20  # a further range is not begun in less room


def fill_page(first: int, text: str, tokens: int) -> Passage:
    """As much of the text as fits, and at least one character. It ends with a line unless that wastes half the room."""
    room = tokens
    while True:
        length = max(fitting_length(text, room), 1)
        whole_lines = text.rfind("\n", 0, length) + 1
        page = verbatim(first, text[: whole_lines if length < len(text) and whole_lines > length // 2 else length])
        if page.tokens <= tokens or length == 1:
            return page
        room -= 1


def read_range(raw: RawFile, wanted: Range, tokens: int) -> tuple[Passage, Range | None]:
    """One page of a range, and what is left of the range after it."""
    start = raw.line_start(wanted.first) + wanted.skip
    end = raw.line_start(wanted.last + 1)
    if start >= raw.line_start(wanted.first + 1):
        advice = "Pass next exactly as it was given."
        raise Failure("bad_request", f"{wanted} points past the end of line {wanted.first}. {advice}")
    enough = (max(tokens, 1) + 1) * MAX_TOKEN_CHARS * MAX_CHARACTER_BYTES
    page = fill_page(wanted.first, raw.text(start, min(end, start + enough)), tokens)
    position = start + byte_length(page.text)
    return page, None if position == end else raw.range_from(position, wanted.last)


def read_page(raw: RawFile, spec: str, tokens: int) -> Found:
    """As much of some ranges of lines as fits, and where the next page begins."""
    waiting = parse_ranges(spec, raw.total_lines)
    tokens -= estimate_tokens(",".join(map(str, waiting[1:])))  # the closing line may have to name them
    pages: list[Passage] = []
    while waiting and (not pages or tokens >= MIN_PAGE_TOKENS):
        page, rest = read_range(raw, waiting.pop(0), tokens)
        pages.append(page)
        tokens -= page.tokens
        if rest:
            waiting.insert(0, rest)
            break
    found = found_in(pages)
    found.next = ",".join(map(str, waiting)) or None
    return found


def matches_shown(found: Found, matches: int, records: int) -> str:
    if not matches:
        return f"0 matches in {counted(records, 'record') if records > 1 else counted(found.total_lines, 'line')}."
    if found.shown_matches != matches:
        return f"{found.shown_matches:,} of {counted(matches, 'match')}."
    is_folded = any(passage.count for passage in found.evidence)
    return f"{counted(matches, 'match')}, {'every kind' if is_folded else 'all'} shown."


def share_shown(found: Found, records: int) -> str:
    """How much of the output a reply holds, in the output's own unit."""
    if found.matches is not None:
        return matches_shown(found, found.matches, records)
    if found.shown_records is not None:
        return f"{found.shown_records:,} of {counted(records, 'record')}." if records > 1 else "Parts of 1 record."
    has_gaps = found.next or any(GAP in passage.text for passage in found.evidence)
    if has_gaps and found.shown_lines == found.total_lines:
        return f"Parts of {counted(found.total_lines, 'line')}."
    return f"{found.shown_lines:,} of {found.total_lines:,} lines."


def closing_line(found: Found, records: int = 0) -> str:
    """What was left out, and the way to it."""
    if found.binary:
        return found.binary
    remarks = [share_shown(found, records)]
    if found.weak:
        remarks.append("Weak match.")
    if found.next and any(passage.count for passage in found.evidence):
        remarks.append(f"One by one: the same query with lines={found.next}")
    elif found.next:
        remarks.append(f"Next: {'' if found.matches is None else 'the same query with '}lines={found.next}")
    return " ".join(remarks)


def page_of(search: Search) -> Found:
    """Some lines, byte for byte. This is cheap and cannot run away, so it needs no child."""
    with open_raw(search.raw) as raw:
        binary = raw.describe_binary()
        found = Found(binary=binary) if binary else read_page(raw, search.lines, search.tokens)
    found.total_lines = raw.total_lines
    found.summary = closing_line(found)
    return found


@dataclass(frozen=True)
class View:
    first: int
    lines: list[str]
    total_lines: int


def next_line(raw: RawFile) -> str:
    """The line at the file's position, without its end, and cut if it is long."""
    data = raw.file.readline((VIEW_CHARS + 1) * MAX_CHARACTER_BYTES)
    rest = data
    while rest and not rest.endswith(b"\n"):
        rest = raw.file.readline(BLOCK_BYTES)
    line = printable(decode(data)).removesuffix("\n").removesuffix("\r")
    return line if len(line) <= VIEW_CHARS else line[: VIEW_CHARS - 1] + GAP


def view_lines(path: Path, first: int, count: int) -> View:
    """Lines for the page's viewer."""
    first = max(first, 1)
    with open(path, "rb") as stream:
        raw = RawFile(stream)
        stream.seek(raw.line_start(first))
        lines = [next_line(raw) for _ in range(min(count, raw.total_lines - first + 1))]
    return View(first, lines, raw.total_lines)
