"""A document: its title, its lead, and its headings with their lines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from capabilities.common.jsondata import to_json
from capabilities.common.tokens import MAX_TOKEN_CHARS, clip, estimate_tokens
from capabilities.engine.digest import Overview
from capabilities.engine.reading.evidence import counted
from capabilities.engine.reading.overviews.glance import title_of
from capabilities.engine.reading.rawfile import RawFile
from capabilities.engine.reading.shape import Shape, is_prose

MARKED = re.compile(r"(#{1,6}) +(\S.*?)[ #]*")
UNDERLINE = re.compile(r"={3,}|-{3,}|~{3,}")
NUMBERED = re.compile(r"(\d+(?:\.\d+)*)\.? +[A-Z]")
MAX_HEADING_CHARS = 100
MAX_HEADING_WORDS = 8  # of one that is not marked as a heading
MAX_HEADINGS = 5000
MAX_LINE_BYTES = 4000
HEADING_TOKENS = 16
LEAD_SHARE = 0.25  # of the room, unless the headings leave more
CLOSING_TOKENS = 24


@dataclass(frozen=True)
class Heading:
    line: int
    level: int
    text: str


@dataclass(frozen=True)
class DocumentParts:
    title: str
    lead: str
    headings: list[Heading]
    total_headings: int


def unfenced(raw: RawFile) -> Iterator[tuple[int, str]]:
    """The lines that are neither empty nor in a code fence."""
    is_fenced = False
    for number, data in enumerate(raw.lines(), raw.first_line):
        line = data[:MAX_LINE_BYTES].decode("utf-8-sig", "replace").rstrip()
        if line.lstrip().startswith("```"):
            is_fenced = not is_fenced
        elif line and not is_fenced:
            yield number, line


def stands_as_heading(line: str, below: str) -> bool:
    """A short line that is no sentence, above a paragraph."""
    is_short = len(line) <= MAX_HEADING_CHARS and len(line.split()) <= MAX_HEADING_WORDS
    return is_short and line[0].isalnum() and not line[0].islower() and line[-1] not in ".,;。" and is_prose(below)


def find_headings(raw: RawFile) -> list[Heading]:
    """Those that are marked or underlined or, if there are none, the lines that stand as headings do."""
    marked: list[Heading] = []
    plain: list[Heading] = []
    above = (0, "")
    for number, line in unfenced(raw):
        if heading := MARKED.fullmatch(line[: 2 * MAX_HEADING_CHARS]):
            marked.append(Heading(number, len(heading[1]), heading[2]))
        elif UNDERLINE.fullmatch(line) and above[0] == number - 1 and 0 < len(above[1]) <= len(line) + 1:
            marked.append(Heading(above[0], 1 + "=-~".index(line[0]), above[1]))
        elif above[1] and len(plain) < MAX_HEADINGS and stands_as_heading(above[1], line):
            section = NUMBERED.match(above[1])
            plain.append(Heading(above[0], 1 + section[1].count(".") if section else 1, above[1]))
        above = (number, line)
        if len(marked) == MAX_HEADINGS:
            break
    return marked if len(marked) > 1 else plain


def lead_of(raw: RawFile, tokens: int) -> tuple[int, str]:
    """The first prose, and its line."""
    first = 0
    text = ""
    for number, line in unfenced(raw):
        if is_prose(line):
            first = first or number
            text += " " + line.strip()
        if len(text) > tokens * MAX_TOKEN_CHARS or (text and MARKED.fullmatch(line[:MAX_HEADING_CHARS])):
            break
    return first, clip(text.strip(), tokens)


def heading_line(heading: Heading) -> str:
    return f"{heading.line}: {'#' * heading.level} {clip(heading.text, HEADING_TOKENS)}"


def fitting_headings(headings: list[Heading], tokens: int) -> list[Heading]:
    """As many levels as fit whole; if not even the highest does, its first few."""
    costs = {heading: estimate_tokens(heading_line(heading)) + 1 for heading in headings}
    kept: list[Heading] = []
    for level in sorted({heading.level for heading in headings}):
        more = [heading for heading in headings if heading.level <= level]
        if sum(costs[heading] for heading in more) > tokens:
            while len(kept) <= 1 and sum(costs[heading] for heading in more) > tokens:
                del more[-1 - len(more) // 20 :]
            return kept if len(kept) > 1 else more
        kept = more
    return kept


def document_overview(raw: RawFile, shape: Shape, tokens: int) -> Overview:
    title = title_of(shape)
    tokens -= estimate_tokens(title) + CLOSING_TOKENS
    headings = find_headings(raw)
    shown = fitting_headings(headings, int(tokens * (1 - LEAD_SHARE)))
    lines = list(map(heading_line, shown))
    lead_line, lead = lead_of(raw, tokens - estimate_tokens("\n".join(lines)) - HEADING_TOKENS // 2)
    closing = (
        f"{len(shown):,} of {counted(len(headings), 'heading')} in {counted(raw.line_count, 'line')}. More: expand"
    )
    text = "\n".join([f"Title: {title}", f"{lead_line}: {lead}", *lines, closing])
    return Overview("document", text, to_json(DocumentParts(title, lead, shown, len(headings))))
