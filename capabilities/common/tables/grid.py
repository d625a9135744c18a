"""Tells the header from the rows, in cells as people lay them out: under titles, over units, or with no header."""

from __future__ import annotations

import itertools
import re
import statistics
from collections.abc import Iterator

from capabilities.common.tables.column import BLANKS
from capabilities.common.tables.names import excerpt
from capabilities.common.tables.table import BATCH_ROWS

SAMPLE_ROWS = 200
MAX_TITLE_ROWS = 20
MAX_QUOTED_CHARACTERS = 80  # of a row that a note or an error shows
MAX_QUOTED_ROWS = 3
FIGURE = re.compile(r"[-+(]?[$€£]? ?\d[\d\s.,:/'-]*[%€)]?")  # a number or a date
CLOCK = re.compile(r"[0-9]:[0-5][0-9]:[0-5][0-9]")
UNIT_CELL = re.compile(r"[(\[].*[)\]]|-")
YEAR = re.compile(r"(19|20)\d\d")

Row = list[str]


def filled(row: Row) -> Row:
    """The cells that hold something."""
    return [cell.strip() for cell in row if cell.strip()]


def extent(row: Row) -> int:
    """How many cells a row has, less the empty ones at its end."""
    return max((place for place, cell in enumerate(row, 1) if cell.strip()), default=0)


def quote_row(row: Row) -> str:
    """The start of a row, for a message."""
    return f'"{excerpt(", ".join(filled(row)), MAX_QUOTED_CHARACTERS)}"'


def quote_rows(rows: list[Row]) -> str:
    """The first few of some rows, for a message."""
    more = f" and {len(rows) - MAX_QUOTED_ROWS:,} more" if len(rows) > MAX_QUOTED_ROWS else ""
    return ", ".join(map(quote_row, rows[:MAX_QUOTED_ROWS])) + more


def figures(row: Row) -> list[bool]:
    """For each cell, whether it is a number or a date."""
    return [bool(FIGURE.fullmatch(cell.strip())) for cell in row]


def has_values(row: Row) -> bool:
    """Whether a row has figures other than years, which may head columns."""
    return any(FIGURE.fullmatch(cell) and not YEAR.fullmatch(cell) for cell in filled(row))


def is_title(row: Row, below: list[Row], usual: int, *, has_figures: bool) -> bool:
    """Whether a row is a lone cell, or a row such as `Exported,2026-01-05`, above a header of the usual width."""
    cells = len(filled(row))
    if cells == 1 and extent(row) < max(usual, 2):
        return any(len(filled(other)) > 1 for other in below)
    if extent(row) >= usual and not cells == 1 < usual - 1:
        return False
    has_header_below = any(len(filled(other)) >= usual and not any(figures(other)) for other in below)
    return has_header_below and (has_figures or any(figures(row)) or cells < usual - 1 or ":" in row[0])


def is_grouping(row: Row, below: list[Row], usual: int) -> bool:
    """Whether a row heads groups of columns, as `Details,,Values,` does over a full header and then figures."""
    if len(below) < 2 or any(figures(row)) or not 0 < len(filled(row[1:])) < usual - 1:
        return False
    header, first = below[:2]
    is_full = len(set(filled(header)) - BLANKS) >= usual and not any(figures(header))
    return is_full and any(figures(first))


def without_margin(rows: list[Row]) -> list[Row]:
    """Rows less the columns on their left that are empty in all of them."""
    margin = min(next(place for place, cell in enumerate(row) if cell.strip()) for row in rows)
    return [row[margin:] for row in rows]


def count_titles(rows: list[Row]) -> int:
    """How many rows stand above the header."""
    usual = statistics.median_low(map(extent, rows[len(rows) // 2 :]))
    has_figures = any(figures(rows[-1]))  # then a full row without any can only be the header
    for place, row in enumerate(rows[:MAX_TITLE_ROWS]):
        below = rows[place + 1 : place + MAX_TITLE_ROWS]
        if not is_title(row, below, usual, has_figures=has_figures) and not is_grouping(row, below, usual):
            return place
    return 0


def is_data(first: Row, second: Row) -> bool:
    """Whether a first row is no header: it has figures, or a time of day, just where the next row has them."""
    if any(CLOCK.search(above) and CLOCK.search(below) for above, below in zip(first, second)):
        return True
    return figures(first) == figures(second) and has_values(first)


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


class Grid:
    """Rows, none of them empty. Iterate once for those under `header`, each at least as wide as it."""

    def __init__(self, rows: Iterator[Row], notes: list[str]) -> None:
        self.rows = rows
        self.notes = notes  # what was left out
        self.first_row: Row = []
        self.names: Row = []
        self.sample = list(itertools.islice(rows, SAMPLE_ROWS))
        if self.sample:
            self.take_header()
        self.header = self.names + [""] * (max(map(extent, self.sample), default=0) - len(self.names))

    def take_header(self) -> None:
        titles = count_titles(without_margin(self.sample))
        if titles:
            self.notes.append(f"Left out above the header: {', '.join(map(quote_row, self.sample[:titles]))}.")
        first, *below = self.sample[titles:]
        if below and is_data(first, below[0]):
            self.notes.append("The first row looks like data, so the columns are numbered.")
            self.names = [""] * len(first)
            self.sample = [first, *below]
            return
        if below and is_units(below[0], below[1:]):
            self.notes.append(f"Left out the units under the header: {quote_row(below[0])}.")
            del below[0]
        self.first_row = first
        self.names = [" ".join(cell.split()) for cell in first]
        self.sample = below

    def __iter__(self) -> Iterator[Row]:
        return itertools.chain.from_iterable(self.batches())

    def batches(self) -> Iterator[list[Row]]:
        width = len(self.header)
        repeats = 0
        rows = itertools.chain(self.sample, self.rows)
        while batch := list(itertools.islice(rows, BATCH_ROWS)):
            if width > 1 and self.first_row in batch:
                repeats += batch.count(self.first_row)
                batch = [row for row in batch if row != self.first_row]
            yield batch if set(map(len, batch)) == {width} else list(map(self.fit, batch))
        if repeats:
            self.notes.append(f"Left out {repeats:,} repeats of the header.")

    def fit(self, row: Row) -> Row:
        width = len(self.header)
        if len(row) > width and filled(row[width:]):
            return self.too_wide(row)
        return row[:width] + [""] * (width - len(row))

    def too_wide(self, row: Row) -> Row:
        """What stands for a row that has more cells than the header."""
        return row
