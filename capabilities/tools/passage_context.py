"""What a unit needs beside it to be understood: a table's header, a block's heading, a listing's first lines."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from passage_excerpt import Excerpt, Span
from passage_units import RECORD, ROW, SAMPLE_LINES, is_sentence, split_units

SHORT_LINE_CHARS = 200  # a longer line is neither a heading nor in need of one
LOOK_BACK_LINES = 300
MAX_ANCESTORS = 3
HEADING_LINES = 4  # git heads a commit with its id, parents, author and date
BODY_LINES = 4
MAX_LISTING_PROSE = 0.4  # a text with a smaller share of whole sentences is a listing: a log, a table, code
SECTION = re.compile(r"(?m)^(?:#{1,6}|diff --git) \S")  # of a markdown text, or of a patch
LIST_OF_RECORDS = re.compile(r"\[\s*\{")


def opening(line: str) -> str:
    """How a line begins, without its particular letters and digits: "0-0-" for one that begins with a date."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", " ".join(line[:40].split())))[:4]


class Outline:
    """The structure that the lines of an excerpt show by their indentation, headings and likeness."""

    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt, self.lines = excerpt, excerpt.text.split("\n")
        self.units = units = split_units(excerpt)
        self.headings = [index for index, unit in enumerate(units) if SECTION.match(excerpt.text, unit.start)]
        ends = [*self.headings[1:], len(units)]
        self.sections = {heading: range(heading + 1, end) for heading, end in zip(self.headings, ends)}
        self.rows: dict[int, list[int]] = {}  # for the header of each table
        for index, unit in enumerate(units):
            if unit.header is not None:
                self.rows.setdefault(unit.header, []).append(index)
        in_sentences = sum(unit.end - unit.start for unit in units if is_sentence(excerpt.text, unit))
        self.is_listing = in_sentences < MAX_LISTING_PROSE * len(excerpt.text)

    def indent(self, index: int) -> int:
        """How far a line is indented, or -1 if it is blank."""
        line = self.lines[index]
        return len(line) - len(line.lstrip()) if line.strip() else -1

    def follows(self, index: int) -> bool:
        """Whether a line comes straight after the one above it in the file too."""
        return 0 < index < len(self.lines) and self.excerpt.numbers[index] == self.excerpt.numbers[index - 1] + 1

    def short_spans(self, indices: Sequence[int]) -> list[Span]:
        """The spans of those lines that are short."""
        return [self.excerpt.line_span(index) for index in indices if len(self.lines[index]) <= SHORT_LINE_CHARS]

    def ancestors(self, index: int) -> Iterator[int]:
        """The lines under which a line is indented, nearest first."""
        depth = self.indent(index)
        for above in range(index - 1, max(index - LOOK_BACK_LINES, -1), -1):
            if depth <= 0 or not self.follows(above + 1):
                return
            if 0 <= self.indent(above) < depth:
                depth = self.indent(above)
                yield above

    def heading_run(self, index: int) -> range:
        """The lines at the margin that stand together with this one, if they are few enough to be one heading."""
        first = last = index
        while self.follows(first) and self.indent(first - 1) == 0 and last - first < HEADING_LINES:
            first -= 1
        while self.follows(last + 1) and self.indent(last + 1) == 0 and last - first < HEADING_LINES:
            last += 1
        is_heading = self.indent(index) == 0 and last - first < HEADING_LINES
        return range(first, last + 1) if is_heading else range(index, index + 1)

    def body(self, index: int) -> Iterator[int]:
        """The lines that are indented under a line."""
        depth = self.indent(index)
        for below in range(index + 1, min(index + LOOK_BACK_LINES, len(self.lines))):
            if not self.follows(below) or 0 <= self.indent(below) <= depth:
                return
            if self.indent(below) > 0:
                yield below

    def block(self, index: int) -> list[int]:
        """The lines that place a line in its block, the most telling first."""
        ancestors = list(islice(self.ancestors(index), MAX_ANCESTORS))
        run = self.heading_run(ancestors[-1] if ancestors else index)
        subject = list(islice(self.body(run[-1]), 1))
        below = list(islice(self.body(index if ancestors else run[-1]), BODY_LINES))
        return [*ancestors, *([*run, *subject] if subject and len(run) > 1 else []), *below]

    def heading(self, index: int) -> list[Span]:
        """The heading of a unit's section, if it is known."""
        before = bisect_right(self.headings, index) if self.excerpt.is_whole else 0
        return [self.units[self.headings[before - 1]].span] if before else []

    def context(self, index: int) -> list[Span]:
        """The spans worth showing with a unit, the most telling first."""
        unit = self.units[index]
        if unit.header is not None:
            return [self.units[unit.header].span]
        line = self.excerpt.line_index(unit.start)
        if unit.kind == RECORD or len(self.lines[line]) > SHORT_LINE_CHARS:
            return []
        return [*self.heading(index), *self.short_spans(self.block(line))]

    def frame(self) -> list[Span]:
        """What says how much a listing covers: its first two lines and its last, where they are unlike its records."""
        if not self.is_listing or not self.units:
            return []
        if self.units[0].kind == RECORD:  # the same in JSON is what comes before the list
            opener = LIST_OF_RECORDS.search(self.excerpt.text)
            return [(0, opener.start() + 1)] if opener and '"' in self.excerpt.text[: opener.start()] else []
        usual, count = Counter(map(opening, self.lines[:SAMPLE_LINES])).most_common(1)[0]
        first, last = (self.excerpt.line_index(unit.start) for unit in (self.units[0], self.units[-1]))
        edges = [first, *([first + 1] if self.follows(first + 1) else []), last]
        rows = {self.excerpt.line_index(unit.start) for unit in (*self.units[:2], self.units[-1]) if unit.kind == ROW}
        alike = count > min(len(self.lines), SAMPLE_LINES) / 2
        unlike = [index for index in edges if not (alike and opening(self.lines[index]) == usual)]
        return self.short_spans([index for index in unlike if index not in rows and self.indent(index) == 0])
