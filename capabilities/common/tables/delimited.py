"""Reads delimited files as people save them: any separator, title rows, empty rows, quoted line breaks, no header."""

from __future__ import annotations

import csv
import itertools
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TextIO

from capabilities.common.errors import ToolError
from capabilities.common.textio import open_text

SEPARATORS = "\t;|,"  # on a tie the earlier wins: a comma is the likeliest to be part of a value
SAMPLE_LINES = 200
CHUNK_CHARACTERS = 64 * 1024
MAX_TITLE_ROWS = 20
MAX_CELL_CHARACTERS = 16 * 1024 * 1024
MAX_QUOTED_CHARACTERS = 80  # of a row that a note or an error shows
FIGURE = re.compile(r"[-+(]?[$€£]? ?\d[\d\s.,:/'-]*[%€)]?")  # a number or a date
WIDE_NUMBER = re.compile(r"[０-９][０-９．]*")
FENCE = re.compile(r"```\w*\s*")
UNIT_CELL = re.compile(r"[(\[].*[)\]]|-")
YEAR = re.compile(r"(19|20)\d\d")
END = "\uffff"  # fed to the parser after the last line: it comes back as a row unless a quote is still open

Row = list[str]


def filled(row: Row) -> Row:
    """The cells that hold something."""
    return [cell.strip() for cell in row if cell.strip()]


def extent(row: Row) -> int:
    """How many cells a row has, less the empty ones at its end."""
    return max((place for place, cell in enumerate(row, 1) if cell.strip()), default=0)


def quote_row(row: Row) -> str:
    """The start of a row, for a message."""
    text = " ".join(", ".join(filled(row)).split())
    return f'"{text[:MAX_QUOTED_CHARACTERS]}{"…" if len(text) > MAX_QUOTED_CHARACTERS else ""}"'


def read_lines(file: TextIO) -> list[str]:
    """Some more lines, less what a table picks up on its travels: NULs, a markdown fence, full-width digits."""
    lines = file.readlines(CHUNK_CHARACTERS)
    text = "".join(lines)
    if "\0" in text or "```" in text or (not text.isascii() and WIDE_NUMBER.search(text)):
        lines = ["\n" if FENCE.fullmatch(line) else line.replace("\0", "") for line in lines]
        return [WIDE_NUMBER.sub(lambda number: unicodedata.normalize("NFKC", number[0]), line) for line in lines]
    return lines


def parse(lines: Iterable[str], separator: str) -> Iterator[Row]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def regularity(lines: list[str], separator: str) -> float:
    """The share of rows that a separator splits into the usual number of cells; 0 if it is no separator here."""
    rows = [row for row in parse(lines, separator) if filled(row)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    split = sum(widths.values())
    if not split or split < (len(rows) - MAX_TITLE_ROWS) / 2:
        return 0
    if len(rows[0]) == 1:  # a title, or the header of one column whose values hold a comma now and then
        are_numbers = rows[0][0].isidentifier() and all(FIGURE.fullmatch(separator.join(row)) for row in rows[1:])
        if are_numbers or split < min(2, len(rows) - 1):
            return 0
    return max(widths.values()) / len(rows)


def choose_separator(lines: list[str]) -> str | None:
    """The separator that splits the rows most evenly, or None for a single column."""
    scores = {separator: regularity(lines, separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else None


def figures(row: Row) -> list[bool]:
    """For each cell, whether it is a number or a date."""
    return [bool(FIGURE.fullmatch(cell.strip())) for cell in row]


def is_title(row: Row, below: list[Row], usual: int, *, has_figures: bool) -> bool:
    """Whether a row is a lone cell, or a row such as `Exported,2026-01-05`, above a header of the usual width."""
    cells = len(filled(row))
    if cells == 1 and extent(row) < max(usual, 2):
        return any(len(filled(other)) > 1 for other in below)
    if extent(row) >= usual and not cells == 1 < usual - 1:
        return False
    has_header_below = any(len(filled(other)) >= usual and not any(figures(other)) for other in below)
    return has_header_below and (has_figures or any(figures(row)) or cells < usual - 1 or ":" in row[0])


def count_titles(rows: list[Row]) -> int:
    """How many rows stand above the header."""
    usual = statistics.median_low(map(extent, rows[len(rows) // 2 :]))
    has_figures = any(figures(rows[-1]))  # then a full row without any can only be the header
    for place, row in enumerate(rows[:MAX_TITLE_ROWS]):
        below = rows[place + 1 : place + MAX_TITLE_ROWS]
        if not is_title(row, below, usual, has_figures=has_figures):
            return place
    return 0


def is_data(first: Row, second: Row) -> bool:
    """Whether a first row is no header: it has figures just where the next row has them, and they are not years."""
    shown = [cell.strip() for cell, is_figure in zip(first, figures(first)) if is_figure]
    return figures(first) == figures(second) and not all(map(YEAR.fullmatch, shown))


def is_units(row: Row, below: list[Row]) -> bool:
    """Whether a row gives units, such as `kg`: it has no figures, and text only above figures or in brackets."""
    over_figures = figures(below[0]) if below else []
    cells = [(cell.strip(), is_over) for cell, is_over in zip(row, over_figures) if cell.strip()]
    return (
        any(over_figures)
        and not any(figures(row))
        and all(is_over or UNIT_CELL.fullmatch(cell) for cell, is_over in cells)
        and len(row) > 1
    )


class Delimited:
    """One delimited file. Iterate once for its rows, each as wide as `header`; `notes` says what was left out."""

    def __init__(self, path: str) -> None:
        csv.field_size_limit(MAX_CELL_CHARACTERS)
        self.path = path
        self.notes: list[str] = []
        self.separator: str | None = None
        self.rows = self.read_rows()
        sample = list(itertools.islice(self.rows, SAMPLE_LINES))
        if not sample:
            raise ToolError(f"{path} is empty. Name a file that has a header and rows.")
        titles = count_titles(sample)
        if titles:
            self.notes.append(f"Left out above the header: {', '.join(map(quote_row, sample[:titles]))}.")
        self.first_row, *self.sample = sample[titles:]
        names = [" ".join(cell.split()) for cell in self.first_row]
        if self.sample and is_data(self.first_row, self.sample[0]):
            self.notes.append("The first row looks like data, so the columns are numbered.")
            self.sample.insert(0, self.first_row)
            self.first_row = []
            names = [""] * len(names)
        elif self.sample and is_units(self.sample[0], self.sample[1:]):
            units = self.sample.pop(0)
            self.notes.append(f"Left out the units under the header: {quote_row(units)}.")
        self.header = names + [""] * (max(map(extent, self.sample), default=0) - len(names))
        if len(self.header) > len(names):
            longest = quote_row(max(self.sample, key=extent))
            self.notes.append(f"Some rows have more cells than the header, perhaps for lack of quotes: {longest}.")

    def read_rows(self) -> Iterator[Row]:
        """Every row of the file that is not empty."""
        with open_text(self.path) as file:
            lines = itertools.chain.from_iterable(iter(lambda: read_lines(file), []))
            try:
                head = list(itertools.islice(lines, SAMPLE_LINES))
                declared = re.fullmatch(r'"?sep=([^\w"\r\n])"?\s*', head[0], re.IGNORECASE) if head else None
                if declared:
                    self.separator = declared[1]
                    del head[0]
                else:
                    self.separator = choose_separator(head)
                yield from self.check_quotes(itertools.chain(head, lines))
            except csv.Error as error:
                raise ToolError(f"{self.path} is not a readable table ({error}). Look for an unclosed quote.") from None

    def check_quotes(self, lines: Iterable[str]) -> Iterator[Row]:
        """Parse lines, and fail if a quote never closes: the csv module would take the rest of the file for a cell."""
        last: Row = []
        for row in parse(itertools.chain(lines, ["\n", END]), self.separator or "\x1f"):
            if last and (last[0].strip() or "".join(last).strip()):
                yield last
            last = row
        if last != [END]:
            raise ToolError(f"{self.path} has a quote that never closes, in the row {quote_row(last)}. Close it.")

    def __iter__(self) -> Iterator[Row]:
        width = len(self.header)
        repeats = 0
        for row in itertools.chain(self.sample, self.rows):
            if row == self.first_row and width > 1:
                repeats += 1
            elif len(row) == width:
                yield row
            elif extent(row) <= width:
                yield (row + [""] * width)[:width]
            else:
                raise ToolError(
                    f"{self.path} has {width} columns, but the row {quote_row(row)} has {extent(row)} cells. "
                    "Put quotes around values that hold the separator."
                )
        if repeats:
            self.notes.append(f"Left out {repeats:,} repeats of the header.")
