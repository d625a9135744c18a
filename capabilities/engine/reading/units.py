"""Splits an excerpt into units that can be shown alone: sentences, rows of a log or table, and JSON records."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from capabilities.engine.reading.excerpt import Excerpt
from capabilities.engine.reading.records import Records, Span

PROSE = "prose"
EVENT = "event"  # a line with a time, as in a log
ROW = "row"
RECORD = "record"  # a JSON record, or the JSON around the records
MIN_SENTENCE_CHARS = 25  # a shorter one is mostly an abbreviation, a number in a list or an initial
MAX_SENTENCE_CHARS = 400
MAX_ROW_CHARS = 2000
SAMPLE_LINES = 50
WRAP_CHARS = range(50, 126)  # how long a line of wrapped prose is
MIN_WRAP_WORDS = 8

TIME = re.compile(r"\d\d:\d\d:\d\d|\d\d[-./]\d\d[-./]\d\d|^\W?\d\d?:\d\d\b")
SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b[A-Z][a-z])(?<!\b\d)(?<!\b\d\d)(?<!\bal)(?<!\bFig)\.[\"'”’)\]]*\s+(?![a-z])"
    r"|[!?][\"'”’)]*\s+|[。！？][”’）]*"
)
FINISHED = re.compile(r"[.!?;,。！？；，][\"'”’)]*(?: ?\[\d+\])*\Z")
CLAUSE_ENDS = ("; ", "；", ", ", "，", "\n", " ")
WRAPPED = re.compile(r"[a-z,]\r?\n *[\w(\"]|\w[)\"'.]?\r?\n *[a-z]")  # a line end inside a sentence


class Unit(NamedTuple):
    """A span of the excerpt. A row of a table knows which unit is its header."""

    start: int
    end: int
    kind: str
    header: int | None = None
    record: int | None = None  # which of the output's records it is part of: its index in JSON, else its line

    @property
    def span(self) -> Span:
        return self.start, self.end


def is_sentence(text: str, unit: Unit) -> bool:
    """Whether a unit is prose that ends as a sentence or a clause does."""
    return unit.kind == PROSE and FINISHED.search(text, max(unit.start, unit.end - 20), unit.end) is not None


def trimmed(text: str, start: int, end: int) -> Span:
    """The span without white space at its ends."""
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())


def pieces(text: str, span: Span, limit: int, breaks: tuple[str, ...]) -> Iterator[Span]:
    """The span in pieces of about equal length within the limit, each ending at the best break that is near."""
    start, end = span
    while end - start > limit:
        aim = start + min(limit, (end - start) * 2 // 3)
        found = ((text.rfind(mark, (start + aim) // 2, aim), mark) for mark in breaks)
        cut = next((at + len(mark) for at, mark in found if at >= 0), aim)
        yield trimmed(text, start, cut)
        start = cut
    yield trimmed(text, start, end)


def sentences(text: str, span: Span) -> Iterator[Span]:
    """The sentences of a paragraph, the long ones in pieces."""
    start, end = span
    stops = SENTENCE_END.finditer(text, start, end) if end - start > 2 * MIN_SENTENCE_CHARS else ()
    for stop in stops:
        if stop.start() - start >= MIN_SENTENCE_CHARS or not stop[0].isascii():
            yield from pieces(text, (start, stop.end()), MAX_SENTENCE_CHARS, CLAUSE_ENDS)
            start = stop.end()
    yield from pieces(text, (start, end), MAX_SENTENCE_CHARS, CLAUSE_ENDS)


def is_wrapped(text: str, paragraph: Span, line: Span) -> bool:
    """Whether a line goes on with the sentence in which the line above was broken off."""
    above = text[text.rfind("\n", 0, paragraph[1]) + 1 : paragraph[1]].strip()
    if paragraph[1] + 1 != line[0] or len(above) not in WRAP_CHARS or len(above.split()) < MIN_WRAP_WORDS:
        return False
    return WRAPPED.search(text, paragraph[1] - 3, line[0] + 20) is not None


class LineSplitter:
    """Makes one unit of each row or event, and one of each paragraph of whatever else there is."""

    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt = excerpt
        self.units: list[Unit] = []
        self.header: int | None = None  # the unit that heads the table which we are in
        self.in_table = False
        self.paragraph: Span | None = None

    def end_paragraph(self) -> None:
        if self.paragraph:
            parts = sentences(self.excerpt.text, self.paragraph)
            self.units += [Unit(start, end, PROSE) for start, end in parts if start < end]
        self.paragraph = None

    def add_line(self, span: Span, kind: str, record: int | None = None) -> None:
        self.end_paragraph()
        parts = [span] if kind == RECORD else pieces(self.excerpt.text, span, MAX_ROW_CHARS, CLAUSE_ENDS)
        header = self.header if kind == ROW else None
        self.units += [Unit(start, end, kind, header, record) for start, end in parts if start < end]

    def add_row(self, span: Span, *, may_head: bool, record: int | None = None) -> None:
        self.end_paragraph()
        index = len(self.units)
        self.add_line(span, ROW, record)
        if may_head and not self.in_table and index < len(self.units):
            self.header = index
        self.in_table = True

    def add_prose(self, span: Span, line: str) -> None:
        if self.paragraph and not (line.strip() and is_wrapped(self.excerpt.text, self.paragraph, span)):
            self.end_paragraph()
        self.in_table = False
        self.header = None
        self.paragraph = (self.paragraph[0] if self.paragraph else span[0], span[1])

    def add_text(self, span: Span, line: str) -> None:
        """A line that is none of the output's records. A page's tables have rows too."""
        is_row = (" | " in line or "\t" in line.strip()) and not line[0].isspace()
        is_event = TIME.search(line, 0, 40) is not None
        if is_row and (self.in_table or not is_event):
            self.add_row(span, may_head=": " not in line)  # a row that labels its own values is no header
        elif is_event:
            self.add_line(span, EVENT)
        else:
            self.add_prose(span, line)

    def split(self) -> list[Unit]:
        excerpt = self.excerpt
        records = excerpt.shape.records
        rows = record_lines(excerpt, records) if records else range(0)
        for start, number, line in zip(excerpt.line_starts, excerpt.numbers, excerpt.text.split("\n")):
            span = (start, start + len(line))
            if not records or not rows.start - 1 <= number < rows.stop:
                self.add_text(span, line)
            elif records.form == "delimited" and (number in rows or records.rows_start > records.body[0]):
                self.add_row(span, may_head=number not in rows, record=number if number in rows else None)
            elif number in rows and line.startswith("{"):
                self.add_line(span, RECORD, number)
            else:
                self.add_text(span, line)
        self.end_paragraph()
        return self.units


def record_lines(excerpt: Excerpt, records: Records) -> range:
    """The numbers of the lines that are records."""
    return range(excerpt.raw.line_at(records.rows_start), excerpt.raw.line_at(records.body[1]) + 1)


def json_units(excerpt: Excerpt, records: Records) -> Iterator[Unit]:
    """Any text before the JSON, then the records and what lies between them."""
    text = excerpt.text
    done = excerpt.positions(records.document[:1]).get(records.document[0], 0)
    for line in re.finditer(".+", text[:done]):
        yield from (Unit(start, end, PROSE) for start, end in sentences(text, line.span()))
    for index, (start, end) in excerpt.record_spans():
        yield Unit(*trimmed(text, done, start), RECORD)
        yield Unit(start, end, RECORD, record=index)
        done = end
    yield Unit(*trimmed(text, done, len(text)), RECORD)


def split_units(excerpt: Excerpt) -> list[Unit]:
    """The excerpt's units, in order. Nothing but white space and JSON's punctuation lies between them."""
    records = excerpt.shape.records
    if not records or records.form != "json":
        return LineSplitter(excerpt).split()
    return [unit for unit in json_units(excerpt, records) if excerpt.text[unit.start : unit.end].strip("[]{},… \r\n")]
