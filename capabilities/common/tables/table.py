"""A table in memory: its columns, packed small, each with the one format that fits all of its cells."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from capabilities.common.errors import ToolError
from capabilities.common.tables.cell_formats import (
    DAY_FIRST,
    DECIMAL_COMMA,
    DECIMAL_POINT,
    FORMATS,
    MONTH_FIRST,
    REAL,
    TEXT,
    UNIT,
    Format,
)
from capabilities.common.tables.conversions import Conversion
from capabilities.common.tables.names import unique_names

BATCH_ROWS = 2000  # work is done a batch of one column at a time, so that the loops run in C
MAX_COLUMNS = 999  # the most values that every version of SQLite takes in one statement
MAX_STRAYS = 5  # how many different words, such as "pending", a column of numbers or dates may hold
MAX_STRAY_SHARE = 0.34  # and in what share of its cells
MAX_ODD_CELLS = 50  # with more different misfits than this, a column is plainly text and needs no note
POINTED = (REAL, DECIMAL_POINT)
JOINT = "\0"
DIGITS_AND_MARKS = dict.fromkeys(map(ord, "0123456789.,- " + JOINT))
BLANKS = frozenset(
    {"", "-", "--", "–", "—", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N"}
)


@dataclass(eq=False)
class Column:
    name: str
    batches: list[str] = field(default_factory=list)  # cells joined: a sixth of the memory of separate strings
    format: Format = TEXT
    strays: frozenset[str] = frozenset()  # words that stand where a number or a date should
    unit: str = ""
    conversion: Conversion | None = None

    @property
    def type(self) -> str:
        return f"{self.format.type} in {self.unit}" if self.unit else self.format.type

    def add(self, cells: Sequence[str]) -> None:
        """Append a batch of cells."""
        batch = JOINT.join(map(str.strip, cells))
        if batch.count(JOINT) >= len(cells):
            batch = JOINT.join(cell.replace(JOINT, "").strip() for cell in cells)
        self.batches.append(batch if batch.isascii() else batch.replace("\u00a0", " "))

    def cells(self) -> Iterator[str]:
        return itertools.chain.from_iterable(batch.split(JOINT) for batch in self.batches)

    def misfits(self, candidate: Format) -> Iterator[str]:
        """The cells that are neither blank nor in a format, each once a batch."""
        for batch in self.batches:
            yield from itertools.filterfalse(candidate.pattern.fullmatch, set(batch.split(JOINT)) - BLANKS)

    @cached_property
    def sample(self) -> list[str]:
        """The first different cells. They are more than the strays allowed, so one is in the column's format."""
        seen: dict[str, None] = {}
        for cell in itertools.filterfalse(seen.__contains__, itertools.filterfalse(BLANKS.__contains__, self.cells())):
            seen[cell] = None
            if len(seen) > MAX_STRAYS:
                break
        return list(seen)

    def example(self, candidate: Format) -> str | None:
        """One of the first cells that is in a format."""
        return next(filter(candidate.pattern.fullmatch, self.sample), None)

    def marked_number(self) -> str:
        """The first cell with a decimal or thousands mark, if there is one."""
        return next(filter(re.compile(r"[.,][0-9]").search, self.cells()), "")

    def count(self, values: Iterable[str]) -> int:
        """How many cells hold one of some values."""
        return sum(map(frozenset(values).__contains__, self.cells()))

    def strays_in(self, candidate: Format, rows: int) -> frozenset[str] | None:
        """The few words that keep the column from being wholly in a format, or None if it is not in that format."""
        if not self.example(candidate):
            return None
        strays: set[str] = set()
        for cell in self.misfits(candidate):
            strays.add(cell)
            if len(strays) > MAX_STRAYS or (re.search(r"\d", cell) and cell != "#DIV/0!"):
                return None
        if strays and self.count(strays) > MAX_STRAY_SHARE * (rows - self.count(BLANKS)):
            return None
        return frozenset(strays)

    def values(self, batch: str, *, for_sql: bool) -> Sequence[str | None]:
        """A batch with plain numbers and ISO dates. For SQL, what is blank or stray is None."""
        convert = self.format.convert
        if self.format.marks and not self.strays and is_bare(batch):
            batch = batch.translate(self.format.marks)  # the usual case, and all at once
            convert = None
        cells = batch.split(JOINT)
        absent = {""} if self.format is TEXT else BLANKS | self.strays
        changes: dict[str, str | None] = {cell: convert(cell) for cell in set(cells) - absent} if convert else {}
        if for_sql and not absent.isdisjoint(cells):
            changes.update(dict.fromkeys(absent))
        return list(map(changes.get, cells, cells)) if changes else cells


@dataclass
class Table:
    name: str
    columns: list[Column] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)  # of the batches
    notes: list[str] = field(default_factory=list)  # whatever could change the meaning of a result
    outside: str = ""  # what else the file holds
    is_sheet: bool = False  # one of several, whose notes do not bear on the others

    def __len__(self) -> int:
        return sum(self.sizes)

    def add_column(self, name: str) -> Column:
        """Add a column, empty in the rows so far."""
        check_width(len(self.columns) + 1)
        self.columns.append(Column(name, [JOINT * (size - 1) for size in self.sizes]))
        return self.columns[-1]

    def add_batch(self, columns: Iterable[Sequence[str]], size: int) -> None:
        """Add some rows, given column by column."""
        for column, cells in zip(self.columns, columns):
            column.add(cells)
        self.sizes.append(size)

    def rows(self, *, for_sql: bool = False) -> Iterator[tuple[str | None, ...]]:
        """Every row, in the file's order."""
        batches = zip(*(column.batches for column in self.columns))
        return itertools.chain.from_iterable(
            zip(*(column.values(cells, for_sql=for_sql) for column, cells in zip(self.columns, batch)))
            for batch in batches
        )

    def finish(self, *, decimal_comma: bool | None) -> None:
        """Name and type the columns. `decimal_comma` is what 1,234 means if no cell tells; None rules that out."""
        for column, name in zip(self.columns, unique_names([column.name for column in self.columns], "column")):
            column.name = name
            for candidate in FORMATS:
                if (strays := column.strays_in(candidate, len(self))) is not None:
                    column.format = candidate
                    column.strays = strays
                    break
        if decimal_comma is not None:
            self.settle_numbers(decimal_comma=decimal_comma)
        self.settle_dates()
        for column in self.columns:
            self.find_unit(column)
            self.note_misfits(column)

    def fits(self, column: Column, candidate: Format) -> bool:
        return column.strays_in(candidate, len(self)) is not None

    def settle_numbers(self, *, decimal_comma: bool) -> None:
        """Read columns that could have either decimal mark, like 1.234, as the file's other columns are written."""
        marked = [column for column in self.columns if column.format in POINTED and column.marked_number()]
        doubtful = [column for column in marked if self.fits(column, DECIMAL_COMMA)]
        has_points = len(marked) > len(doubtful)
        has_commas = any(column.format is DECIMAL_COMMA for column in self.columns)
        is_guess = has_points == has_commas
        takes_comma = decimal_comma if is_guess else has_commas
        for column in doubtful:
            if takes_comma:
                column.format = DECIMAL_COMMA
            if is_guess and column.format.convert:
                cell = column.marked_number()
                self.notes.append(f'In {column.name}, "{cell}" is read as {column.format.convert(cell)}.')

    def settle_dates(self) -> None:
        """Read dates like 01/02/2026 as the file's other columns are written. If none tells, they stay text."""
        doubtful = [column for column in self.columns if column.format is DAY_FIRST and self.fits(column, MONTH_FIRST)]
        orders = {column.format for column in self.columns if column not in doubtful} & {DAY_FIRST, MONTH_FIRST}
        for column in doubtful:
            if len(orders) == 1:
                (column.format,) = orders
            else:
                column.format = TEXT
                self.notes.append(
                    f'{column.name} stays text and does not sort by date: "{column.example(DAY_FIRST)}" may have the '
                    "day or the month first."
                )

    def find_unit(self, column: Column) -> None:
        """Record a column's currency or per cent sign. Amounts in different units do not add up, so they are text."""
        if column.format not in (DECIMAL_POINT, DECIMAL_COMMA):
            return
        units = {unit for batch in column.batches if not is_bare(batch) for unit in re.findall(UNIT, batch)}
        units -= {unit for stray in column.strays for unit in re.findall(UNIT, stray)}
        if len(units) > 1:
            column.format = TEXT
            self.notes.append(f"{column.name} is text, since it mixes {' and '.join(sorted(units))}.")
        elif units:
            column.unit = units.pop()

    def note_misfits(self, column: Column) -> None:
        """Say where a few odd cells change what SQL computes."""
        if column.format is not TEXT:
            if column.strays:
                words = ", ".join(f'"{word}"' for word in sorted(column.strays))
                self.notes.append(
                    f"In {column.name}, sql sees NULL for {words} ({column.count(column.strays):,} of the rows)."
                )
            return
        for candidate in filter(column.example, FORMATS[1:]):
            odd = sorted(set(itertools.islice(column.misfits(candidate), MAX_ODD_CELLS + 1)))
            is_few = 0 < len(odd) <= MAX_ODD_CELLS and column.count(odd) <= MAX_STRAY_SHARE * len(self)
            if is_few and not any(map(str.isdigit, odd)):
                kind = "dates" if candidate.type == "date" else "numbers"
                self.notes.append(f'{column.name} is text, not {kind}, because of cells such as "{odd[0][:40]}".')
                return


def is_bare(batch: str) -> bool:
    """Whether a batch of numbers has no units, brackets or minus signs out of place."""
    return not batch.translate(DIGITS_AND_MARKS) and not re.search(r"-(?![0-9])", batch)


def check_width(columns: int) -> None:
    """Refuse a table that SQLite could not hold."""
    if columns > MAX_COLUMNS:
        raise ToolError(f"The table has more than {MAX_COLUMNS} columns. Read the file as text with read_file.")
