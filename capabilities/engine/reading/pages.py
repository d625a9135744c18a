"""Reads a raw file by line numbers: pages that join to the exact original, and rows for the page's viewer."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.tokens import MAX_TOKEN_CHARS, fitting_length
from capabilities.engine.reading.evidence import GAP, Found, Passage, verbatim
from capabilities.engine.reading.rawfile import BLOCK_BYTES, RawFile, byte_length, decode, printable

VIEW_CHARS = 2000  # of one line in the viewer
MAX_CHARACTER_BYTES = 4
# "120", "120-180", "120-" or "-50". A page that ends inside line 120 goes on at "120+BYTES-180".
RANGE = re.compile(r"-(?P<tail>\d{1,15})|(?P<first>\d{1,15})(?:\+(?P<skip>\d{1,15}))?(?P<to>[-:,–](?P<last>\d{0,15}))?")


def parse_range(spec: str, total: int) -> tuple[int, int, int]:
    """The first line, the bytes of it to skip, and the last line."""
    match = RANGE.fullmatch("".join(spec.split()))
    if not match:
        raise Failure(
            "bad_request", f"{spec[:40]!r} is no range of lines. Use 120, 120-180, -50 for the end, or an earlier next."
        )
    if match["tail"]:
        first, last = total - int(match["tail"]) + 1, total
    else:
        first = int(match["first"])
        last = int(match["last"] or total) if match["to"] else first
    first = max(first, 1)
    if not total:
        raise Failure("bad_request", "The output is empty: it has no lines to show.")
    if first > total:
        raise Failure("bad_request", f"Line {first} is past the end: the last line is {total}. Use -50 for the end.")
    if last < first:
        raise Failure("bad_request", f"{spec!r} holds no lines. They count from 1, and the lower number comes first.")
    return first, int(match["skip"] or 0), min(last, total)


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


def read_page(raw: RawFile, spec: str, tokens: int) -> Found:
    """One page of a range of lines, and where the next begins."""
    first, skip, last = parse_range(spec, raw.total_lines)
    start, end = raw.line_start(first) + skip, raw.line_start(last + 1)
    if start >= raw.line_start(first + 1):
        raise Failure(
            "bad_request", f"{spec!r} points past the end of line {first}. Pass next exactly as it was given."
        )
    enough = (max(tokens, 1) + 1) * MAX_TOKEN_CHARS * MAX_CHARACTER_BYTES
    page = fill_page(first, raw.text(start, min(end, start + enough)), tokens)
    position = start + byte_length(page.text)
    if position == end:
        return Found.of([page])
    line = raw.line_at(position)
    column = position - raw.line_start(line)
    return replace(Found.of([page]), next=f"{line}+{column}-{last}" if column else f"{line}-{last}")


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
