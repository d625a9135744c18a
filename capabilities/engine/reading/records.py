"""Finds the records of an output: a JSON list, the main list of a JSON object, JSON Lines, CSV or TSV."""

from __future__ import annotations

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from capabilities.engine.reading.rawfile import RawFile

Span = tuple[int, int]  # a start and an end, as in a slice

MAX_PREAMBLE_LINES = 40  # a code fence, a heading, or the table reader's columns and notes
MAX_DEPTH = 3  # at which an object's main list may lie
SAMPLE_ROWS = 50
STEADY_SHARE = 0.8  # of the rows, which must have as many cells as the first
MAX_NAME_CHARS = 80  # of a column
TRAILER_BYTES = 4096
MAX_FENCED_BYTES = 8 << 20  # that are searched for a table in a code fence
MIN_FENCED_ROWS = 20  # unless it is most of the output; a shorter one is an example in some text
FENCED_SHARE = 0.1  # of the output, for such a table to be its records
FENCED_TABLE = re.compile(rb"```[ct]sv\r?\n((?:(?!```).*\n)*)")
SEPARATORS = "\t,;|"
JSON_OPENING = re.compile(rb'\A\s*(?:\xef\xbb\xbf)?\[|(?:\[\s*){0,3}\{\s*"|^\[\s*["\d\]]', re.MULTILINE)
SPACE = re.compile(r"[\s,]*")
KEY = re.compile(r'"(?:[^"\\]|\\.)*"\s*:\s*')
TRAILER = re.compile(rb"^(?:```|Note: )", re.MULTILINE)
FIGURE = re.compile(r"\W*\d[\d\W]*[a-zA-Z]{0,2}|.*\d\d:\d\d.*")  # a number, a date or a time
# It throws each object away as soon as it has read it, so skipping a large value takes no memory.
SKIPPER = json.JSONDecoder(strict=False, object_pairs_hook=len, parse_int=len)


@dataclass
class Records:
    form: Literal["json", "lines", "delimited"]
    body: Span  # the bytes that hold them, with a table's header
    count: int
    spans: list[Span] = field(default_factory=list)  # of each JSON record; in the other forms a line is a record
    document: Span = (0, 0)  # the JSON around its main list
    separator: str = ""
    rows_start: int = 0  # after a table's header
    is_single: bool = False  # one JSON object with no main list
    is_embedded: bool = False  # a table in a page, whose other text counts as much


# JSON. Its text is read as Latin-1, in which a character's offset is that of its byte.


def value_end(text: str, start: int) -> int:
    return SKIPPER.raw_decode(text, start)[1]


def after_space(text: str, at: int) -> int:
    space = SPACE.match(text, at)
    return space.end() if space else at


def sequence(text: str, at: int) -> Iterator[Span]:
    """The values that follow one another from here, with their keys if they have some, as far as they are sound."""
    with suppress(ValueError, RecursionError):
        while True:
            start = after_space(text, at)
            key = KEY.match(text, start)
            at = value_end(text, key.end() if key else start)
            yield start, at


def value_start(text: str, member: Span) -> int:
    key = KEY.match(text, member[0])
    return key.end() if key else member[0]


def are_alike(text: str, members: list[Span]) -> bool:
    """Whether an object's members are records under their ids: objects that share their keys."""
    values = [json.loads(text[value_start(text, member) : member[1]], strict=False) for member in members[:SAMPLE_ROWS]]
    return all(isinstance(value, dict) and value.keys() & values[0].keys() for value in values)


def main_list(text: str, start: int, least: int, depth: int = 0) -> Records | None:
    """The list at this offset or, inside an object, the one that has at least so many characters."""
    members = list(sequence(text, start + 1))
    end = after_space(text, members[-1][1] if members else start + 1) + 1
    largest = max(members, key=lambda member: member[1] - member[0], default=(start, start))
    if text[start] == "[":
        holds_records = not depth or text[largest[0]] in "{["
        return Records("json", (start, end), len(members), members) if holds_records else None
    inner = value_start(text, largest)
    if largest[1] - largest[0] >= least:
        return main_list(text, inner, least, depth + 1) if depth < MAX_DEPTH and text[inner] in "{[" else None
    if len(members) > 2 and are_alike(text, members):
        return Records("json", (start, end), len(members), members)
    return None


def json_records(text: str, start: int) -> Records | None:
    """The records of the JSON that begins at an offset, if it is most of the text."""
    least = (len(text) - start) // 2
    if text[start] == "[":  # also one that was cut off
        records = main_list(text, start, least)
        document = records.body if records else (start, start)
    else:
        values = list(sequence(text, start))
        document = (start, values[-1][1] if values else start)
        several = Records("json", document, len(values), values, is_single=len(values) == 1)
        records = (main_list(text, start, least) if several.is_single else None) or several
    if not records or 2 * (document[1] - document[0]) < len(text.strip()) - start:
        return None
    records.document = document
    return records


def moved(records: Records, by: int) -> Records:
    if by:
        records.spans = [(start + by, end + by) for start, end in records.spans]
        records.body = (records.body[0] + by, records.body[1] + by)
        records.document = (records.document[0] + by, records.document[1] + by)
    return records


def is_object(line: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(line, strict=False), dict)
    return False


def body_end(raw: RawFile, start: int) -> int:
    """Where rows end: before a closing code fence, or a reader's closing notes."""
    tail_start = max(raw.end - TRAILER_BYTES, start + 1)
    trailer = TRAILER.search(raw.read(tail_start - 1, raw.end), 1)
    end = tail_start - 1 + trailer.start() if trailer else raw.end
    last = raw.read(max(end - TRAILER_BYTES, start), end)
    return end - len(last) + len(last.rstrip())


def json_lines(raw: RawFile, sample: bytes, start: int) -> Records | None:
    lines = [line for line in sample[start:].split(b"\n")[:SAMPLE_ROWS] if line.strip()]
    objects = sum(map(is_object, lines))
    if (
        objects < 2
        or objects < STEADY_SHARE * (len(lines) - 1)
        or sample[start - 1 : start] not in (b"", b"\n", b"\xbf")
    ):
        return None
    body = (raw.start + start, body_end(raw, raw.start + start))
    count = sum(data.count(b"\n{") + data.startswith(b"{") for _, data in raw.within(*body).line_blocks())
    return Records("lines", body, count, rows_start=body[0])


def find_json(raw: RawFile, sample: bytes) -> Records | None:
    opening = JSON_OPENING.search(sample)
    if not opening or sample.count(b"\n", 0, opening.start()) > MAX_PREAMBLE_LINES:
        return None
    start = opening.start() + len(re.split(rb"[\[{]", opening[0])[0])
    if records := json_lines(raw, sample, start):
        return records
    if 2 * start > raw.end - raw.start + MAX_NAME_CHARS:
        return None
    if raw.end - raw.start > len(sample) and not may_go_on(sample.decode("latin-1"), start):
        return None
    records = json_records(raw.read(raw.start, raw.end).decode("latin-1"), start)
    return records and moved(records, raw.start)


def may_go_on(sample: str, start: int) -> bool:
    """Whether JSON may run to the sample's end. If not, as in a log with a little JSON, the rest need not be read."""
    end = max((end for _, end in sequence(sample, start)), default=start)
    return sample[after_space(sample, end) :][:1] in ("{", "[", "")


# CSV and TSV


def separators(line: str, separator: str) -> int:
    """How many cells a line has after its first. Prose has none: its commas come before a space."""
    unquoted = re.sub(r'"[^"]*"', "", line)
    count = unquoted.count(separator)
    return count if separator == "\t" or count > 2 * unquoted.count(separator + " ") else 0


def table_rows(text: str) -> Iterator[str]:
    """Lines, with those joined that a quoted line break has parted."""
    row = ""
    for line in text.split("\n"):
        row += line + "\n"
        if row.count('"') % 2 == 0 or not re.search(r'(?:^|[,;\t|])"[^"]*(?:""[^"]*)*\Z', row):
            yield row
            row = ""


def is_header(row: str, separator: str) -> bool:
    cells = row.strip("\r\n").split(separator)
    figures = [cell for cell in cells if FIGURE.fullmatch(cell) and not re.fullmatch(r"(?:19|20)\d\d", cell)]
    return not figures and max(map(len, cells)) <= MAX_NAME_CHARS


def steady_start(rows: list[str], separator: str) -> int | None:
    """The first row from which on nearly all have as many cells."""
    widths = [separators(row, separator) for row in rows] or [0]
    width, agreeing = Counter(widths[-SAMPLE_ROWS:]).most_common(1)[0]
    if not width or agreeing < 2:
        return None
    first = widths.index(width)
    below = [other for other, row in zip(widths[first:], rows[first:]) if not row.startswith(("```", "Note: "))]
    is_most = len(below) >= first or len(rows) > MAX_PREAMBLE_LINES
    return (
        first if first <= MAX_PREAMBLE_LINES and is_most and below.count(width) >= STEADY_SHARE * len(below) else None
    )


def count_rows(raw: RawFile, *, has_line_breaks: bool) -> int:
    if not has_line_breaks:
        return raw.line_count
    return sum(1 for row in table_rows(raw.text(raw.start, raw.end)) if row.strip())


def find_table(raw: RawFile, sample: bytes, *, needs_header: bool) -> Records | None:
    """A fence marks where a table ends and begins, however much text is around it, as on a web page."""
    data = raw.read(raw.start, raw.end) if raw.end - raw.start <= MAX_FENCED_BYTES else b""
    start, end = max((fence.span(1) for fence in FENCED_TABLE.finditer(data)), key=size_of, default=(0, 0))
    if data.count(b"\n", start, end) < MIN_FENCED_ROWS and 2 * (end - start) <= len(data):
        return table_in(raw, sample, needs_header=needs_header)
    if end - start < FENCED_SHARE * len(data):
        return None
    fenced = raw.within(raw.start + start, raw.start + end)
    table = table_in(fenced, data[start:end][: len(sample)], needs_header=needs_header)
    return table and replace(table, is_embedded=True)


def size_of(span: Span) -> int:
    return span[1] - span[0]


def table_in(raw: RawFile, sample: bytes, *, needs_header: bool) -> Records | None:
    text = sample.decode("latin-1").rstrip()
    rows = list(itertools.islice(table_rows(text), MAX_PREAMBLE_LINES + SAMPLE_ROWS))
    for separator in SEPARATORS:
        first = steady_start(rows, separator)
        if first is None:
            continue
        has_header = is_header(rows[first], separator)
        if has_header or (not needs_header and separators(rows[first], separator) > 1):
            start = raw.start + sum(map(len, rows[:first]))
            body = (start, body_end(raw, start))
            rows_start = start + len(rows[first]) if has_header else start
            count = count_rows(raw.within(rows_start, body[1]), has_line_breaks=any(r.count("\n") > 1 for r in rows))
            return Records("delimited", body, count, separator=separator, rows_start=rows_start)
    return None
