"""Loads the rows of a delimited file or a sheet as a table."""

from __future__ import annotations

import itertools

from capabilities.common.tables.cell_formats import DECIMAL_COMMA, JOINT
from capabilities.common.tables.delimited import Delimited
from capabilities.common.tables.grid import Grid, Row, quote_row, quote_rows
from capabilities.common.tables.names import MAIN, spell
from capabilities.common.tables.settling import settle
from capabilities.common.tables.table import Table
from capabilities.common.tables.totals import inspect


def load_delimited(path: str, encoding: str = "") -> Table:
    """A CSV or TSV file."""
    file = Delimited(path, encoding)
    return load_grid(file, MAIN, "totals", decimal_comma=file.layout.separator == ";")


def load_grid(grid: Grid, name: str, totals_name: str, *, decimal_comma: bool | None) -> Table:
    """A total or a closing remark is no row: it would be counted and summed with the others."""
    table = Table(name)
    for header in grid.header:
        table.add_column(header)
    for batch in filter(None, grid.batches()):
        add_rows(table, batch)
    table.notes += grid.notes
    drop_empty_columns(table)
    leave_out_totals(table, totals_name, decimal_comma=decimal_comma)
    drop_empty_columns(table)
    settle(table, decimal_comma=decimal_comma)
    if table.totals:
        has_commas = any(column.format is DECIMAL_COMMA for column in table.columns)
        settle(table.totals, decimal_comma=None if decimal_comma is None else has_commas)
        table.totals.notes.clear()
    return table


def add_rows(table: Table, rows: list[Row]) -> None:
    """Add rows, and a nameless column for any cell to the right of the others."""
    width = max(map(len, rows))
    while len(table.columns) < width:
        table.add_column("")
    rows[0] = rows[0] + [""] * (len(table.columns) - len(rows[0]))
    table.add_batch(itertools.zip_longest(*rows, fillvalue=""), len(rows))


def drop_empty_columns(table: Table) -> None:
    table.columns = [
        column for column in table.columns if column.name or any(batch.strip(JOINT) for batch in column.batches)
    ]


def leave_out_totals(table: Table, name: str, *, decimal_comma: bool | None) -> None:
    found = inspect(table, decimal_comma=decimal_comma)
    if found.totals:
        totals = table.rows_at(found.totals)
        table.totals = Table(name)
        for column in table.columns:
            table.totals.add_column(column.name)
        add_rows(table.totals, totals)
        table.notes.append(f"Left out as totals, which sql has in the table {spell(name)}: {quote_rows(totals)}.")
    if found.footer:
        table.notes.append(f"Left out below the rows: {', '.join(map(quote_row, table.rows_at(found.footer)))}.")
    if found.doubtful:
        table.notes.append(f"Kept as rows, since they are not the sum of others: {quote_rows(found.doubtful)}.")
    table.remove_rows(found.totals + found.footer)
