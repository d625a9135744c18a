"""A table in memory. Its rows are kept in batches, column by column."""

from __future__ import annotations

import itertools
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from capabilities.common.errors import ToolError
from capabilities.common.tables.cell_formats import JOINT
from capabilities.common.tables.column import Column

BATCH_ROWS = 2000  # work is done a batch of one column at a time, so that the loops run in C
MAX_COLUMNS = 999  # the most values that every version of SQLite takes in one statement


class NotATable(ToolError):
    """The file is text that reads well as it is, but has no rows and columns."""


@dataclass
class Table:
    name: str
    columns: list[Column] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)  # of the batches
    notes: list[str] = field(default_factory=list)  # whatever could change the meaning of a result
    outside: str = ""  # what else the file holds
    totals: Table | None = None  # the rows that were left out because they add up others
    is_sheet: bool = False  # one of several, whose notes do not bear on the others
    is_config: bool = False  # its file is settings rather than records, and is best read as text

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

    def batches_with(self, places: Collection[int]) -> Iterator[tuple[int, list[int]]]:
        """The number of each batch that holds some of these rows, and their places in it."""
        ordered = sorted(places)
        start = 0
        for number, size in enumerate(self.sizes):
            inside = ordered[bisect_left(ordered, start) : bisect_left(ordered, start + size)]
            if inside:
                yield number, [place - start for place in inside]
            start += size

    def rows_at(self, places: Collection[int]) -> list[list[str]]:
        """Some rows as they were written, in the file's order."""
        rows = []
        for number, offsets in self.batches_with(places):
            columns = [column.batches[number].split(JOINT) for column in self.columns]
            rows += [[cells[offset] for cells in columns] for offset in offsets]
        return rows

    def remove_rows(self, places: Collection[int]) -> None:
        for number, offsets in reversed(list(self.batches_with(places))):
            keeps = [True] * self.sizes[number]
            for offset in offsets:
                keeps[offset] = False
            for column in self.columns:
                kept = list(itertools.compress(column.batches[number].split(JOINT), keeps))
                column.batches[number : number + 1] = [JOINT.join(kept)] if kept else []
            self.sizes[number : number + 1] = [sum(keeps)] if any(keeps) else []


def check_width(columns: int) -> None:
    """Refuse a table that SQLite could not hold."""
    if columns > MAX_COLUMNS:
        raise ToolError(f"The table has more than {MAX_COLUMNS} columns. Read the file as text with read_file.")
