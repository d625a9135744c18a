"""What a unit needs beside it to be understood: a table's header, a block's heading, a listing's first lines."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, takewhile

from capabilities.engine.reading.excerpt import Excerpt
from capabilities.engine.reading.records import Span
from capabilities.engine.reading.units import PROSE, RECORD, ROW, SAMPLE_LINES, Unit, is_sentence, split_units

SHORT_LINE_CHARS = 200  # a longer line is neither a heading nor in need of one
LABEL_CHARS = 60  # a shorter line that is no sentence may be the label of the next
MAX_ANCESTORS = 3
HEADING_LINES = 4  # git heads a commit with its id, parents, author and date
BODY_LINES = 4
MAX_GROUP_LINES = 40  # of a block that is one record of YAML, XML or a page's tree
MAX_GROUP_CHARS = 1500
FRAME_UNITS = 3  # at the top of a listing
MAX_LISTING_PROSE = 0.4  # a text with a smaller share of whole sentences is a listing: a log, a table, code
HEADING = re.compile(r"(?m)^(#{1,6}|diff --git|@@) \S")  # of a markdown section, or of a file or hunk in a patch
FIELD = re.compile(r"""\s*(?:<|- |["']?[\w./ -]+["']?:(?:\s|$))""")  # of YAML, XML or a page's tree
PATCH_LEVELS = {"diff --git": 2, "@@": 3}


def opening(line: str) -> str:
    """How a line begins, without its particular letters and digits: "0-0-" for one that begins with a date."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\b[0-9a-f]{7,}\b|\d+", "0", " ".join(line[:50].split())))[:4]


class Outline:
    """An excerpt's units, and the structure that they show by headings, indentation and likeness."""

    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt = excerpt
        self.lines = excerpt.text.split("\n")
        self.units = split_units(excerpt)
        self.starts = [unit.start for unit in self.units]
        self.is_json = any(unit.kind == RECORD for unit in self.units)
        in_sentences = sum(unit.end - unit.start for unit in self.units if is_sentence(excerpt.text, unit))
        self.is_listing = bool(excerpt.shape.records) or in_sentences < MAX_LISTING_PROSE * len(excerpt.text)
        self.sections = self.find_sections() if excerpt.is_whole else {}
        self.rows: dict[int, list[int]] = {}  # for the header of each table
        for index, unit in enumerate(self.units):
            if unit.header is not None:
                self.rows.setdefault(unit.header, []).append(index)

    def find_sections(self) -> dict[int, range]:
        """For each heading, in order, the units under it. The first line of a prose text is its title."""
        marks = (HEADING.match(self.excerpt.text, unit.start) for unit in self.units)
        levels = {index: PATCH_LEVELS.get(mark[1], len(mark[1])) for index, mark in enumerate(marks) if mark}
        if not self.is_listing and self.units and len(self.lines[0]) <= SHORT_LINE_CHARS:
            levels = {0: 1, **levels}
        sections = {index: range(index + 1, len(self.units)) for index in levels}
        unclosed: list[int] = []
        for index, level in levels.items():
            while unclosed and levels[unclosed[-1]] >= level:
                heading = unclosed.pop()
                sections[heading] = range(heading + 1, index)
            unclosed.append(index)
        return sections

    def text(self, index: int) -> str:
        """A unit's text."""
        return self.excerpt.text[self.units[index].start : self.units[index].end]

    def unit_at(self, offset: int) -> int | None:
        """The unit that holds an offset. Between units it is the next on that line, or else the last."""
        index = bisect_right(self.starts, offset) - 1
        if index >= 0 and offset < self.units[index].end:
            return index
        low, high = self.excerpt.line_span(self.excerpt.line_index(offset))
        near = (other for other in (index + 1, index) if 0 <= other < len(self.units))
        return next((other for other in near if self.units[other].start <= high and self.units[other].end > low), None)

    def indent(self, line: int) -> int:
        """How far a line is indented, or -1 if it is blank."""
        content = self.lines[line].lstrip()
        return len(self.lines[line]) - len(content) if content else -1

    def follows(self, line: int) -> bool:
        """Whether a line comes straight after the one above it in the file too."""
        return 0 < line < len(self.lines) and self.excerpt.numbers[line] == self.excerpt.numbers[line - 1] + 1

    def are_neighbours(self, index: int, other: int) -> bool:
        """Whether the next or previous unit exists, and is so in the file too."""
        if not 0 <= other < len(self.units):
            return False
        first = self.units[min(index, other)]
        second = self.units[max(index, other)]
        return self.excerpt.line_number(second.start) - self.excerpt.line_number(first.end) <= 2

    def short_spans(self, lines: Iterable[int]) -> list[Span]:
        """The spans of those lines that are short."""
        return [self.excerpt.line_span(line) for line in lines if len(self.lines[line]) <= SHORT_LINE_CHARS]

    @cached_property
    def parents(self) -> dict[int, int]:
        """For each indented line, the nearest line above it that is indented less."""
        parents: dict[int, int] = {}
        above: list[tuple[int, int]] = []  # indents and lines
        for line in range(len(self.lines)):
            if not self.follows(line):
                above.clear()
            if (depth := self.indent(line)) >= 0:
                while above and above[-1][0] >= depth:
                    above.pop()
                if above:
                    parents[line] = above[-1][1]
                above.append((depth, line))
        return parents

    @cached_property
    def blocks(self) -> list[int | None]:
        """For each unit of a listing, the line under which it is indented. Prose is all one block."""
        if not self.is_listing or self.is_json or not self.parents:
            return [None] * len(self.units)
        return [self.parents.get(self.excerpt.line_index(start)) for start in self.starts]

    def group_end(self, line: int) -> int:
        """The last line of the group that a line may begin: a YAML document, or else all that is indented under it."""
        is_document = self.lines[line].rstrip() == "---"
        last = line
        while self.follows(last + 1) and last - line <= MAX_GROUP_LINES:
            ends = (
                self.lines[last + 1].startswith("---")
                if is_document
                else 0 <= self.indent(last + 1) <= self.indent(line)
            )
            if ends:
                break
            last += 1
        return last

    @cached_property
    def groups(self) -> dict[int, range]:
        """For each line of an indented listing, the largest small block that it is in: most often its record."""
        groups: dict[int, range] = {}
        if not self.is_listing or self.excerpt.shape.name not in ("text", "document") or not self.parents:
            return groups
        for line in range(len(self.lines)):
            if line not in groups and self.indent(line) >= 0:
                group = range(line, self.group_end(line) + 1)
                if (
                    1 < len(group) <= MAX_GROUP_LINES
                    and sum(len(self.lines[n].strip()) for n in group) <= MAX_GROUP_CHARS
                ):
                    groups |= dict.fromkeys(group, group)
        return groups

    def group_span(self, index: int) -> Span | None:
        group = self.groups.get(self.excerpt.line_index(self.starts[index]))
        return (self.excerpt.line_span(group[0])[0], self.excerpt.line_span(group[-1])[1]) if group else None

    def record_span(self, index: int) -> Span | None:
        """A unit's group, if that is fields and their values, and not code."""
        span = self.group_span(index)
        lines = self.excerpt.text[span[0] : span[1]].split("\n") if span else []
        return span if 2 * sum(bool(FIELD.match(line)) for line in lines) > len(lines) else None

    def units_in(self, span: Span) -> range:
        return range(bisect_left(self.starts, span[0]), bisect_right(self.starts, span[1]))

    def ancestors(self, line: int) -> Iterator[int]:
        """The lines under which a line is indented, nearest first."""
        while line in self.parents:
            line = self.parents[line]
            yield line

    def body(self, line: int) -> Iterator[int]:
        """The lines that are indented under a line."""
        depth = self.indent(line)
        below = line + 1
        while self.follows(below) and not 0 <= self.indent(below) <= depth:
            if self.indent(below) > 0:
                yield below
            below += 1

    def under(self, index: int) -> Iterable[int]:
        """The units in a heading's section or, in a listing, those indented under a unit."""
        if index in self.sections or not self.is_listing or self.is_json:
            return self.sections.get(index, ())
        body = list(self.body(self.excerpt.line_index(self.units[index].start)))
        end = self.excerpt.line_span(body[-1])[1] if body else 0
        return range(index + 1, bisect_right(self.starts, end))

    def heading_run(self, line: int) -> range:
        """The lines at the margin that stand together with this one, if they are few enough to be one heading."""
        first = last = line
        while self.follows(first) and self.indent(first - 1) == 0 and last - first < HEADING_LINES:
            first -= 1
        while self.follows(last + 1) and self.indent(last + 1) == 0 and last - first < HEADING_LINES:
            last += 1
        alike = len({opening(self.lines[other]) for other in range(first, last + 1)}) == 1
        is_heading = self.indent(line) == 0 and last - first < HEADING_LINES and not alike
        return range(first, last + 1) if is_heading else range(line, line + 1)

    def block(self, line: int) -> list[int]:
        """The lines that place a line in its indented block, the most telling first."""
        ancestors = list(islice(self.ancestors(line), MAX_ANCESTORS))
        run = self.heading_run(ancestors[-1] if ancestors else line)
        subject = list(islice(self.body(run[-1]), 1))
        below = islice(self.body(line if ancestors else run[-1]), BODY_LINES)
        return [*ancestors, *([*run, *subject] if subject and len(run) > 1 else []), *below]

    def headings(self, index: int) -> list[int]:
        """The heading above a unit. A hunk of a patch says little without its file."""
        headings = list(self.sections)
        above = headings[: bisect_right(headings, index)]
        if above and self.text(above[-1]).startswith("@@"):
            return [*(heading for heading in above[:-1] if index in self.sections[heading]), above[-1]][-2:]
        return above[-1:]

    def context(self, index: int) -> list[Span]:
        """The spans worth showing with a unit, the most telling first."""
        unit = self.units[index]
        if unit.header is not None:
            return [self.units[unit.header].span]
        line = self.excerpt.line_index(unit.start)
        if self.is_json or len(self.lines[line]) > SHORT_LINE_CHARS:
            return []
        block = self.short_spans(self.block(line))
        is_label = (
            unit.kind == PROSE and len(self.lines[line]) < LABEL_CHARS and not is_sentence(self.excerpt.text, unit)
        )
        labelled = self.units[index + 1 : index + 2] if is_label and not block and self.follows(line + 1) else []
        return [
            *(self.units[heading].span for heading in self.headings(index)),
            *block,
            *(value.span for value in labelled),
        ]

    def frame(self) -> list[Span]:
        """What says how much a listing covers: its first lines and its last, where they are unlike its records."""
        if not self.is_listing or not self.units:
            return []
        if self.is_json:  # whatever stands before the first record
            return [unit.span for unit in takewhile(lambda unit: unit.record is None, self.units[:FRAME_UNITS])]
        lines = {self.excerpt.line_index(unit.start) for unit in self.remarks()}
        return [self.excerpt.line_span(line) for line in sorted(lines)]

    def remarks(self) -> list[Unit]:
        """The units at the top and the bottom of a listing that are none of its records."""

        def form(unit: Unit) -> str:
            return ROW if unit.kind == ROW else opening(self.excerpt.text[unit.start : unit.end])

        def is_remark(unit: Unit) -> bool:
            line = self.excerpt.line_index(unit.start)
            is_record = unit.kind == ROW or forms[form(unit)] > len(sample) / 2
            return not is_record and self.indent(line) == 0 and not self.block(line)

        sample = self.units[:SAMPLE_LINES]
        forms = Counter(map(form, sample))
        if self.sections:  # a page or a patch, whose first and last lines are just more of it
            return [unit for unit in sample[:FRAME_UNITS] if self.excerpt.text.startswith("Note: ", unit.start)]
        return [*takewhile(is_remark, sample[:FRAME_UNITS]), *filter(is_remark, self.units[-1:])]
