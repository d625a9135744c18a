"""The passages for a request: a page, the whole, the matches of a pattern, or what some words find."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from capabilities.common.tokens import MAX_TOKEN_CHARS
from capabilities.engine.reading.evidence import Passage, found_in, verbatim
from capabilities.engine.reading.exact import parse_exact
from capabilities.engine.reading.matches import search_exact
from capabilities.engine.reading.pages import MAX_CHARACTER_BYTES, closing_line, page_of
from capabilities.engine.reading.ranges import parse_ranges
from capabilities.engine.reading.rawfile import RawFile, open_raw, readable
from capabilities.engine.reading.request import Found, Search
from capabilities.engine.reading.search import WordSearch
from capabilities.engine.reading.shape import Shape, recognise


def whole(raw: RawFile, tokens: int) -> list[Passage] | None:
    """All of the searched range, if it fits."""
    if raw.start == raw.end:
        return []
    if raw.end - raw.start > tokens * MAX_TOKEN_CHARS * MAX_CHARACTER_BYTES:
        return None
    passage = verbatim(raw.first_line, raw.text(raw.start, raw.end))
    return [passage] if passage.tokens <= tokens else None


@contextmanager
def within_lines(raw: RawFile, shape: Shape, spec: str) -> Iterator[tuple[RawFile, Shape]]:
    """The part to search. Several ranges are searched as a copy in which the lines between them are empty."""
    ranges = sorted(parse_ranges(spec, raw.total_lines)) if spec else []
    spans = [(raw.line_start(part.first) + part.skip, raw.line_start(part.last + 1)) for part in ranges]
    if len(spans) <= 1:
        yield (raw.within(*spans[0]) if spans else raw), shape
        return
    with tempfile.TemporaryFile() as file:
        done = 0
        for start, end in spans:
            file.write(b"\n" * max(raw.line_at(start) - raw.line_at(done), 0))
            file.write(raw.read(max(start, done), end))
            done = max(end, done)
        yield RawFile(file), Shape("log" if shape.name == "log" else "text", shape.sample)


def search_passages(raw: RawFile, shape: Shape, search: Search) -> Found:
    exact = parse_exact(search.query) if search.exact else None
    with within_lines(raw, shape, search.lines) as (part, part_shape):
        if exact:
            return search_exact(part, part_shape, exact, search)
        words = WordSearch(part, part_shape, search)
        found = words.passages(search.tokens)
        found.absent = words.absent_words() or None
        return found


def find_passages(search: Search) -> Found:
    """The passages alone, with no overview and no verdict."""
    if search.is_paging:
        return page_of(search)
    with open_raw(search.raw, search.span) as exact_raw, readable(exact_raw) as raw:
        shape = recognise(raw)
        if binary := exact_raw.describe_binary():
            found = Found(binary=binary)
        elif not search.exact and (passages := whole(raw, search.tokens)) is not None:
            found = found_in(passages)
        else:
            found = search_passages(raw, shape, search)
    found.total_lines = exact_raw.total_lines
    found.summary = closing_line(found, shape.records.count if shape.records else 0)
    return found
