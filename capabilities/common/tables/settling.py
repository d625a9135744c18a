"""Gives a table's columns their names and types, and a note wherever a reading is in doubt."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from capabilities.common.tables import conversions, units, zeros
from capabilities.common.tables.cell_formats import (
    BOOLEAN,
    DAY_FIRST,
    DECIMAL_COMMA,
    DECIMAL_POINT,
    FORMATS,
    MONTH_FIRST,
    REAL,
    TEXT,
)
from capabilities.common.tables.column import MAX_STRAY_SHARE, Column
from capabilities.common.tables.conversions import Conversion
from capabilities.common.tables.names import excerpt, spell, unique_names
from capabilities.common.tables.table import Table

MAX_ODD_CELLS = 50  # with more different misfits than this, a column is plainly text and needs no note
MAX_EXAMPLE_CHARACTERS = 40
POINTED = (REAL, DECIMAL_POINT)


def settle(table: Table, *, decimal_comma: bool | None) -> None:
    """Name and type the columns. `decimal_comma` is what 1,234 means if no cell tells; None rules that out."""
    for column, name in zip(table.columns, unique_names([column.name for column in table.columns], "column")):
        column.name = name
        find_format(column)
    if decimal_comma is not None:
        table.notes += settle_numbers(table.columns, decimal_comma=decimal_comma)
    table.notes += settle_dates(table.columns)
    for column in table.columns:
        zeros.keep_zeros(column)
        notes = [units.find_currency(column), units.find_zone(column), note_misfits(column)]
        table.notes += filter(None, notes)
        column.conversion = column.conversion or conversion_of(column)


def find_format(column: Column) -> None:
    if zeros.is_named_version(column):
        zeros.keep_as_versions(column, is_guess=False)
    elif column.is_wholly(BOOLEAN):
        column.format = BOOLEAN
    else:
        column.take_format(FORMATS)
    if column.format is TEXT:
        units.take_off_unit(column)


def settle_numbers(columns: list[Column], *, decimal_comma: bool) -> list[str]:
    """Read columns that could have either decimal mark, like 1.234, as the file's other columns are written."""
    marked = [column for column in columns if column.format in POINTED and column.marked_number()]
    doubtful = [column for column in marked if column.fits(DECIMAL_COMMA)]
    has_points = len(marked) > len(doubtful)
    has_commas = any(column.format is DECIMAL_COMMA for column in columns)
    is_guess = has_points == has_commas
    takes_comma = decimal_comma if is_guess else has_commas
    notes = []
    for column in doubtful:
        if takes_comma:
            column.format = DECIMAL_COMMA
        if is_guess and column.format.convert:
            cell = column.marked_number()
            notes.append(f'In {column.name}, "{cell}" is read as {column.format.convert(cell)}.')
    return notes


def settle_dates(columns: list[Column]) -> list[str]:
    """Read dates like 01/02/2026 as the file's other columns are written. If none tells, they stay text."""
    doubtful = [column for column in columns if column.format is DAY_FIRST and column.fits(MONTH_FIRST)]
    orders = {column.format for column in columns if column not in doubtful} & {DAY_FIRST, MONTH_FIRST}
    notes = []
    for column in doubtful:
        if len(orders) == 1:
            (column.format,) = orders
        else:
            column.format = TEXT
            notes.append(
                f'{column.name} stays text and does not sort by date: "{column.example(DAY_FIRST)}" may have the '
                "day or the month first."
            )
    return notes


def odd_cells(column: Column) -> Iterator[tuple[str, str]]:
    """The kinds of value that a column of text would hold but for a few cells, each with one of those."""
    for candidate in filter(column.example, FORMATS[1:]):
        odd = sorted(set(itertools.islice(column.misfits(candidate), MAX_ODD_CELLS + 1)))
        is_few = 0 < len(odd) <= MAX_ODD_CELLS and column.count(odd) <= MAX_STRAY_SHARE * len(column)
        if is_few and not any(map(str.isdigit, odd)):
            yield "dates" if candidate.type == "date" else "numbers", odd[0]


def note_misfits(column: Column) -> str:
    """Say where a few odd cells change what SQL computes."""
    if column.format is TEXT:
        for kind, cell in odd_cells(column):
            example = excerpt(cell, MAX_EXAMPLE_CHARACTERS)
            return f'{column.name} is text, not {kind}, because of cells such as "{example}".'
    elif column.strays:
        words = ", ".join(f'"{excerpt(word, MAX_EXAMPLE_CHARACTERS)}"' for word in sorted(column.strays))
        return f"In {column.name}, sql sees NULL for {words} ({column.count(column.strays):,} of the rows)."
    return ""


def conversion_of(column: Column) -> Conversion | None:
    convert = column.format.convert
    name = spell(column.name)
    if not convert:
        return None
    if column.format is BOOLEAN:
        return Conversion(conversions.BOOLEAN, f"In {name}, sql sees 1 for TRUE and 0 for FALSE.", is_surprising=True)
    cells = list(filter(column.format.pattern.fullmatch, column.sample))
    cell = next((cell for cell in cells if convert(cell) != cell), cells[0])
    if column.format.type == "date":
        return Conversion(conversions.DATE, f"In {name}, sql sees '{convert(cell)}' for \"{cell}\".")
    return Conversion(conversions.NUMBER, f'In {name}, sql sees the number {convert(cell)} for "{cell}".')
