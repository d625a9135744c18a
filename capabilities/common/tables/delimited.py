"""Reads delimited files as people save them: any separator, comments, empty rows, quoted line breaks."""

from __future__ import annotations

import csv
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import TextIO

from capabilities.common.errors import ToolError
from capabilities.common.tables.grid import (
    FIGURE,
    MAX_TITLE_ROWS,
    SAMPLE_ROWS,
    Grid,
    Row,
    extent,
    filled,
    has_values,
    quote_row,
    quote_rows,
)
from capabilities.common.tables.splitting import ESCAPED_QUOTE, TAB, Splitter, double_quotes, parse, split_at_tabs
from capabilities.common.textio import open_text

__all__ = ["Delimited", "Row"]

SEPARATORS = "\t;|,"  # on a tie the earlier wins: a comma is the likeliest to be part of a value
NO_SEPARATOR = "\x1f"  # stands for one in a file of one column
CHUNK_CHARACTERS = 64 * 1024
MAX_CELL_CHARACTERS = 16 * 1024 * 1024
MAX_HEAD_LINES = 10_000  # that are searched for the end of the opening comments
WIDE_DIGITS = "０１２３４５６７８９"
WIDE_NUMBER = re.compile(r"[０-９][０-９．]*")
FENCE = re.compile(r"```\w*\s*")
DECLARED_SEPARATOR = re.compile(r'"?sep=([^\w"\r\n])"?\s*', re.IGNORECASE)
REMARK = re.compile(r"#+(\s|$)")  # unlike #12 or #ff0000


@dataclass(frozen=True)
class Layout:
    regularity: float = 0  # the share of rows that have the usual number of cells
    separator: str = NO_SEPARATOR
    width: int = 1


def read_lines(file: TextIO) -> list[str]:
    """Some more lines, less what a table picks up on its travels: NULs, a markdown fence, full-width digits."""
    lines = file.readlines(CHUNK_CHARACTERS)
    text = "".join(lines)
    if "\0" in text or "```" in text or any(digit in text for digit in WIDE_DIGITS):
        lines = ["\n" if FENCE.fullmatch(line) else line.replace("\0", "") for line in lines]
        return [WIDE_NUMBER.sub(lambda number: unicodedata.normalize("NFKC", number[0]), line) for line in lines]
    return lines


def without_blanks(rows: list[Row]) -> list[Row]:
    if all(rows) and all(map(str.strip, map(itemgetter(0), rows))):
        return rows
    return [row for row in rows if "".join(row).strip()]


def readings(lines: list[str], separator: str) -> Iterator[Iterator[Row]]:
    """The rows of some lines, under each way of quoting that they may follow."""
    yield parse(lines, separator)
    if any(ESCAPED_QUOTE in line for line in lines):
        yield parse(map(double_quotes, lines), separator)
    if separator == TAB:
        yield map(split_at_tabs, lines)


def layout_of(reading: Iterator[Row], separator: str) -> Layout:
    """How evenly a separator splits the rows. It does not at all if it is no separator here."""
    rows = list(filter(filled, reading))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    split = sum(widths.values())
    if not split or split < (len(rows) - MAX_TITLE_ROWS) / 2:
        return Layout()
    if len(rows[0]) == 1:  # a title, or the header of one column whose values hold a comma now and then
        are_numbers = rows[0][0].isidentifier() and all(FIGURE.fullmatch(separator.join(row)) for row in rows[1:])
        if are_numbers or split < min(2, len(rows) - 1):
            return Layout()
    ((width, count),) = widths.most_common(1)
    return Layout(count / len(rows), separator, width)


def choose_layout(lines: list[str], separators: str = SEPARATORS) -> Layout:
    """That of the separator which splits the rows most evenly."""
    layouts = [layout_of(rows, separator) for separator in separators for rows in readings(lines, separator)]
    return max(layouts, key=lambda layout: layout.regularity)


def count_hashed(lines: list[str]) -> int:
    """How many of the first lines are blank or begin with a hash. If all do, they are no comments."""
    return next((place for place, line in enumerate(lines) if line.strip() and not line.startswith("#")), 0)


def is_hashed_row(line: str, below: list[Row], layout: Layout) -> bool:
    """Whether a line that begins with a hash is the header or a row, as `#id,name` and `# x,y` over numbers are."""
    row = next(parse([line], layout.separator), [])
    if len(row) != layout.width or layout.width == 1 or len(filled(row)) == 1:
        return layout.width == 1 and not REMARK.match(line)
    if has_values(below[0]):
        return True
    is_prose = bool(REMARK.match(line)) and f"{layout.separator} " in line
    return not any(map(has_values, below)) and not is_prose


def count_comments(lines: list[str], hashed: int, layout: Layout) -> int:
    """How many of the first lines, which are `hashed`, are comments."""
    below = list(filter(filled, parse(lines[hashed : hashed + SAMPLE_ROWS], layout.separator)))
    while hashed and below and is_hashed_row(lines[hashed - 1], below, layout):
        hashed -= 1
        if REMARK.match(lines[hashed]):
            break
        below.insert(0, next(parse([lines[hashed]], layout.separator)))
    return hashed


class Delimited(Grid):
    """One delimited file. Iterate once for its rows, each as wide as `header`; `notes` says what was left out."""

    def __init__(self, path: str, encoding: str = "") -> None:
        csv.field_size_limit(MAX_CELL_CHARACTERS)
        self.path = path
        self.layout = Layout()
        self.comments: list[Row] = []
        self.opens_with_comments = False
        self.hashed_header: Row = []
        super().__init__(itertools.chain.from_iterable(self.read_rows(encoding)), [])
        if not self.header:
            raise ToolError(f"{path} is empty. Name a file that has a header and rows.")
        if len(self.header) > len(self.names):
            longest = quote_row(max(self.sample, key=extent))
            self.notes.append(f"Some rows have more cells than the header, perhaps for lack of quotes: {longest}.")

    def read_rows(self, encoding: str) -> Iterator[list[Row]]:
        """The rows of the file, some at a time, less the empty ones and the comments."""
        with open_text(self.path, encoding) as file:
            chunks = iter(lambda: read_lines(file), [])
            try:
                head = self.read_head(chunks)
                layout = self.layout
                for rows in Splitter(self.path, itertools.chain([head], chunks), layout.separator, layout.width):
                    yield self.without_comments(without_blanks(rows))
            except csv.Error as error:
                raise ToolError(f"{self.path} is not a readable table ({error}). Look for an unclosed quote.") from None
        if self.comments:
            self.notes.append(f"Left out as comments: {quote_rows(self.comments)}.")

    def read_head(self, chunks: Iterator[list[str]]) -> list[str]:
        """Learn the layout from the first lines, and give those that are the table's."""
        head: list[str] = []
        for chunk in chunks:
            head += chunk
            if len(head) > MAX_HEAD_LINES or sum(not line.startswith("#") for line in head) >= SAMPLE_ROWS:
                break
        declared = DECLARED_SEPARATOR.fullmatch(head[0]) if head else None
        if declared:
            del head[0]
        hashed = count_hashed(head)
        self.layout = choose_layout(head[hashed : hashed + SAMPLE_ROWS], declared[1] if declared else SEPARATORS)
        if declared:
            self.layout = Layout(1, declared[1], self.layout.width)
        comments = count_comments(head, hashed, self.layout)
        self.comments = [[line] for line in head[:comments] if line.strip()]
        self.opens_with_comments = bool(self.comments)
        self.hashed_header = next(parse(head[comments:hashed], self.layout.separator), [])
        return head[comments:] or ["\n"]

    def is_comment(self, row: Row) -> bool:
        """Whether a row is a remark. One as wide as the others is so only in a file that is known to have some."""
        if not REMARK.match(row[0]) or row == self.hashed_header:
            return False
        if len(row) != self.layout.width or len(filled(row)) == 1 < len(row):
            return row[0].strip() != "#" or len(filled(row)) == 1
        return self.opens_with_comments and not has_values(row)

    def without_comments(self, rows: list[Row]) -> list[Row]:
        if "#" not in "".join(map(itemgetter(0), rows)):
            return rows
        self.comments += filter(self.is_comment, rows)
        return list(itertools.filterfalse(self.is_comment, rows))

    def too_wide(self, row: Row) -> Row:
        raise ToolError(
            f"{self.path} has {len(self.header)} columns, but the row {quote_row(row)} has {extent(row)} cells. "
            "Put quotes around values that hold the separator."
        )
