"""The way in to the reading of a raw file."""

from __future__ import annotations

from capabilities.common.tokens import MAX_TOKEN_CHARS
from capabilities.engine.reading.evidence import GAP, Found, Passage, Search, verbatim
from capabilities.engine.reading.pages import MAX_CHARACTER_BYTES, read_page
from capabilities.engine.reading.rawfile import RawFile


def whole(raw: RawFile, tokens: int) -> list[Passage] | None:
    """All of the searched range, if it fits."""
    if raw.start == raw.end:
        return []
    if raw.end - raw.start > tokens * MAX_TOKEN_CHARS * MAX_CHARACTER_BYTES:
        return None
    passage = verbatim(raw.line_at(raw.start), raw.text(raw.start, raw.end))
    return [passage] if passage.tokens <= tokens else None


def choose(raw: RawFile, wanted: Search) -> Found:
    if binary := raw.describe_binary():
        return Found([], 0, binary=binary)
    if wanted.lines:
        return read_page(raw, wanted.lines, wanted.tokens)
    if not wanted.exact and (passages := whole(raw, wanted.tokens)) is not None:
        return Found.of(passages)
    from capabilities.engine.reading.search import search  # only a worker needs it

    return search(raw, wanted.query, wanted.tokens, wanted.exact, failed=wanted.tail)


def sum_up(found: Found) -> str:
    if found.binary:
        return found.binary
    has_gaps = found.next or any(GAP in passage.text for passage in found.evidence)
    parts = "Parts of " if has_gaps and found.shown_lines == found.total_lines else ""
    remarks = [f"{parts}{found.shown_lines:,} of {found.total_lines:,} lines."]
    if found.weak:
        remarks.append("Weak match.")
    if found.matches is not None:
        remarks.append(f"{found.matches:,} match.")
    if found.next:
        remarks.append(f"Next: lines={found.next}")
    return " ".join(remarks)


def find_passages(wanted: Search) -> Found:
    with open(wanted.raw, "rb") as stream:
        raw = RawFile(stream, *wanted.span) if wanted.span and not wanted.lines else RawFile(stream)
        found = choose(raw, wanted)
    found.total_lines = raw.total_lines
    found.summary = sum_up(found)
    return found
