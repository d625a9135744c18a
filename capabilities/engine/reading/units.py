"""Splits an excerpt into units that can be shown alone: sentences, rows of a log or table, and JSON records."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from capabilities.engine.reading.excerpt import Excerpt, Span

PROSE, EVENT, ROW, RECORD = "prose", "event", "row", "record"  # an event is a line with a time, as in a log
MIN_SENTENCE_CHARS = 25  # a shorter one is mostly an abbreviation, a number in a list or an initial
MAX_SENTENCE_CHARS = 400
MAX_ROW_CHARS = 2000
SMALL_OBJECT_CHARS = 1500  # a JSON object of up to this size is a record wherever it stands
MAX_RECORD_CHARS = 12_000  # and one in a list, up to this size
SAMPLE_LINES = 50
MAX_PREAMBLE_LINES = 10  # before JSON
MAX_FIELD_CHARS = 200  # on average, in JSON that follows a preamble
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
JSON_OPENING = re.compile(r'(?m)^(?:\[\s*){0,3}\{\s*"')
JSON_KEY = re.compile(r'"[\w$@ .:/-]{1,80}" ?: ?')
KEY_BEFORE = re.compile(JSON_KEY.pattern + r"\Z")
SIBLINGS = re.compile(r"\}\s*(?:,\s*)?\{")


class Unit(NamedTuple):
    """A span of the excerpt. A row of a table knows which unit is its header."""

    start: int
    end: int
    kind: str
    header: int | None = None

    @property
    def span(self) -> Span:
        return self.start, self.end


def is_sentence(text: str, unit: Unit) -> bool:
    """Whether a unit is prose that ends as a sentence or a clause does."""
    return unit.kind == PROSE and FINISHED.search(text, max(unit.start, unit.end - 20), unit.end) is not None


def json_start(text: str) -> int | None:
    """Where the JSON begins, if the text is mostly JSON after at most a few lines of something else."""
    opens = JSON_OPENING.search(text, 0, MAX_RECORD_CHARS)
    if not opens or text.count("\n", 0, opens.start()) > MAX_PREAMBLE_LINES:
        return None
    sample = text[opens.start() : opens.start() + MAX_RECORD_CHARS]
    is_dense = len(JSON_KEY.findall(sample)) * MAX_FIELD_CHARS > len(sample)
    return opens.start() if opens.start() == 0 or is_dense else None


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
    for stop in SENTENCE_END.finditer(text, start, end) if end - start > 2 * MIN_SENTENCE_CHARS else ():
        if stop.start() - start >= MIN_SENTENCE_CHARS or not stop[0].isascii():
            yield from pieces(text, (start, stop.end()), MAX_SENTENCE_CHARS, CLAUSE_ENDS)
            start = stop.end()
    yield from pieces(text, (start, end), MAX_SENTENCE_CHARS, CLAUSE_ENDS)


def separators(line: str, separator: str) -> int:
    """How many cells a line of CSV has after its first. Prose has none: its commas come before a space."""
    unquoted = re.sub(r'"[^"]*"', "", line)
    count = unquoted.count(separator)
    return count if count > 2 * unquoted.count(separator + " ") else 0


def csv_shape(lines: list[str]) -> tuple[str, int] | None:
    """The separator and how many a line has, if most of these lines agree."""
    for separator in ",;|":
        count, agreeing = Counter(separators(line, separator) for line in lines).most_common(1)[0]
        if count and agreeing >= max(0.8 * len(lines), 3):
            return separator, count
    return None


def is_wrapped(text: str, paragraph: Span, line: Span) -> bool:
    """Whether a line goes on with the sentence in which the line above was broken off."""
    above = text[text.rfind("\n", 0, paragraph[1]) + 1 : paragraph[1]].strip()
    if paragraph[1] + 1 != line[0] or len(above) not in WRAP_CHARS or len(above.split()) < MIN_WRAP_WORDS:
        return False
    return WRAPPED.search(text, paragraph[1] - 3, line[0] + 20) is not None


def line_units(excerpt: Excerpt) -> Iterator[Unit]:
    """One unit for each row or event, and one for each paragraph of whatever else there is. Headers are offsets."""
    text, lines = excerpt.text, excerpt.text.split("\n")
    csv = csv_shape(lines[:SAMPLE_LINES])
    header: int | None = None
    paragraph: Span | None = None
    in_table = False
    for start, line in zip(excerpt.line_starts, lines):
        span = start, start + len(line)
        if csv:
            is_row = in_table or separators(line, csv[0]) == csv[1]
        else:
            is_row = (" | " in line or "\t" in line.strip()) and not line[0].isspace()
        is_event = TIME.search(line, 0, 40) is not None
        if paragraph and (is_row or is_event or not line.strip() or not is_wrapped(text, paragraph, span)):
            yield Unit(*paragraph, PROSE)
            paragraph = None
        if is_row and (in_table or not is_event):
            yield Unit(*span, ROW, header)
            if not in_table and ": " not in line:  # a row that labels its own values is no header
                header = start
            in_table = True
        elif is_event:
            yield Unit(*span, EVENT)
        else:
            in_table, header = False, None
            paragraph = paragraph[0] if paragraph else start, span[1]
    if paragraph:
        yield Unit(*paragraph, PROSE)


def objects(text: str) -> list[Span]:
    """Every pair of braces, outer before inner. Braces in strings are nearly always pairs too, and do no harm."""
    opened, spans = [], []
    for brace in re.finditer(r"[{}]", text):
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened:
            spans.append((opened.pop(), brace.end()))
    return sorted(spans)


def record_spans(text: str, done: int) -> Iterator[Span]:
    """The JSON records after the offset `done`, and what lies between them. The text may have gaps."""
    listed = {at for pair in SIBLINGS.finditer(text) for at in (pair.start() + 1, pair.end() - 1)}
    for start, end in objects(text):
        in_list = start in listed or end in listed
        if start >= done and end - start <= (MAX_RECORD_CHARS if in_list else SMALL_OBJECT_CHARS):
            key = KEY_BEFORE.search(text, max(done, start - 90), start)
            if in_list or text.find('":', start, end) >= 0:
                start = key.start() if key else start
                end += text.startswith(",", end)
                yield from ((done, start), (start, end))
                done = end
    yield done, len(text)


def split_units(excerpt: Excerpt) -> list[Unit]:
    """The excerpt's units, in order. Nothing but white space and JSON's punctuation lies between them."""
    text = excerpt.text
    if (begin := json_start(text)) is not None:
        preamble = (part for line in re.finditer(".+", text[:begin]) for part in sentences(text, line.span()))
        records = (
            part for span in record_spans(text, begin) for part in pieces(text, span, MAX_RECORD_CHARS, ("\n", ","))
        )
        found = [*(Unit(*span, PROSE) for span in preamble), *(Unit(*span, RECORD) for span in records)]
        return [unit for unit in found if text[unit.start : unit.end].strip("[]{},… \r\n")]
    units: list[Unit] = []
    first_units: dict[int | None, int] = {}  # by the offset of their line
    for start, end, kind, header in line_units(excerpt):
        span = start, end
        parts = sentences(text, span) if kind == PROSE else pieces(text, span, MAX_ROW_CHARS, CLAUSE_ENDS)
        first_units[start] = len(units)
        units += [Unit(low, high, kind, first_units.get(header)) for low, high in parts if low < high]
    return units
