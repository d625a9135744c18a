"""Splits lines into rows. Quotes follow RFC 4180 wherever they can; a row that breaks it is read as it was meant."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from capabilities.common.errors import ToolError
from capabilities.common.tables.grid import Row, quote_row

TAB = "\t"
ESCAPED_QUOTE = '\\"'
ESCAPE = re.compile(r'(\\\\)|\\"')
WELL_QUOTED = re.compile(r'\s*"([^"]*(?:""[^"]*)*)"\s*')


@dataclass(frozen=True)
class Record:
    row: Row
    end: int  # the place of the line after its last


def parse(lines: Iterable[str], separator: str) -> Iterator[Row]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def double_quotes(line: str) -> str:
    """A line with `""` wherever it escapes a quote with a backslash, as MySQL, PHP and Spark do."""
    return ESCAPE.sub(lambda found: found[1] or '""', line)


def split_at_tabs(line: str) -> Row:
    """A row of plain TSV, in which quotes are ordinary characters unless they enclose a whole cell."""
    row = []
    for cell in line.rstrip("\r\n").split(TAB):
        quoted = WELL_QUOTED.fullmatch(cell)
        row.append(quoted[1].replace('""', '"') if quoted else cell)
    return row


class Splitter:
    """Iterate for lists of rows. `width` is the usual number of cells."""

    def __init__(self, path: str, chunks: Iterator[list[str]], separator: str, width: int) -> None:
        self.path = path
        self.chunks = chunks
        self.separator = separator
        self.width = width
        self.lines: list[str] = []  # read, but not yet split

    def __iter__(self) -> Iterator[list[Row]]:
        while self.lines or self.read_more():
            if '"' in "".join(self.lines):
                yield self.split_quoted()
            else:
                yield list(parse(self.lines, self.separator))
                self.lines = []

    def read_more(self) -> list[str]:
        chunk = next(self.chunks, [])
        self.lines += chunk
        return chunk

    def lines_from(self, start: int) -> Iterator[str]:
        """Lines, for as far into the file as a parser asks."""
        held = map(self.lines.__getitem__, range(start, len(self.lines)))  # no copy, since one line may be enough
        return itertools.chain(held, itertools.chain.from_iterable(iter(self.read_more, [])))

    def split_quoted(self) -> list[Row]:
        rows: list[Row] = []
        count = len(self.lines)
        start = 0
        while start < count:
            start = self.take_sound_rows(rows, start, count)
            if start < count:
                record = self.mend(start)
                rows.append(record.row)
                start = record.end
        del self.lines[:start]
        return rows

    def take_sound_rows(self, rows: list[Row], first: int, count: int) -> int:
        """Add the rows that begin in the first `count` lines, until one is in doubt. Gives the next line's place."""
        reader = csv.reader(self.lines_from(first), delimiter=self.separator, skipinitialspace=True, strict=True)
        start = first
        try:
            for row in reader:
                end = first + reader.line_num
                if (end > start + 1 or len(row) != self.width) and self.is_doubtful(row, self.lines[start:end]):
                    break
                rows.append(row)
                start = end
                if start >= count:
                    break
        except csv.Error:
            pass  # the caller mends this row
        return start

    def are_whole_rows(self, lines: list[str]) -> bool:
        return all(line.count(self.separator) == self.width - 1 for line in lines if line.strip())

    def is_doubtful(self, row: Row, lines: list[str]) -> bool:
        """Whether quotes that obey the rules may yet have swallowed a separator or a row, or split a cell."""
        if len(row) != self.width and any(ESCAPED_QUOTE in line for line in lines):
            return True
        return self.swallows_tabs(lines)

    def swallows_tabs(self, lines: list[str]) -> bool:
        is_indented = len(lines) > 1 and lines[-1].startswith(TAB)  # text of several lines may be
        return self.separator == TAB and self.are_whole_rows([lines[0], lines[-1]]) and not is_indented

    def read_strictly(self, lines: Iterable[str], start: int) -> Record | None:
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        try:
            row = next(reader)
        except csv.Error:
            return None
        return Record(row, start + reader.line_num)

    def mend(self, start: int) -> Record:
        escaped = self.read_strictly(map(double_quotes, self.lines_from(start)), start)
        if escaped and len(escaped.row) == self.width and ESCAPED_QUOTE in "".join(self.lines[start : escaped.end]):
            return escaped
        if self.separator == TAB:
            return Record(split_at_tabs(self.lines[start]), start + 1)
        return self.read_leniently(start)

    def read_leniently(self, start: int) -> Record:
        """Fail if a quote stays open: the csv module would take the following rows for part of a cell."""
        lines = itertools.chain(self.lines_from(start), [""])
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        row = next(reader)
        end = start + reader.line_num
        if end > len(self.lines) or (reader.line_num > 1 and self.are_whole_rows(self.lines[start:end])):
            raise ToolError(f"{self.path} has a quote that never closes, in the row {quote_row(row)}. Close it.")
        return Record(row, end)
