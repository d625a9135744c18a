"""Puts loaded tables into SQLite, with their notes and conversions beside them, and reads those back."""

from __future__ import annotations

import itertools
import sqlite3
from dataclasses import astuple, dataclass, field

from capabilities.common.errors import ToolError
from capabilities.common.tables.column import Column
from capabilities.common.tables.conversions import Conversion
from capabilities.common.tables.names import MAIN, quote, spell
from capabilities.common.tables.table import MAX_COLUMNS, Table

NOTES = "_waterline_notes"
CONVERSIONS = "_waterline_conversions"
OWN_TABLES = (NOTES, CONVERSIONS)


@dataclass
class Stored:
    """What is known of stored tables beyond their cells. Tables and columns are named in lower case."""

    notes: list[str] = field(default_factory=list)
    sheet_notes: dict[str, list[str]] = field(default_factory=dict)  # which matter only to a statement on that table
    conversions: dict[tuple[str, str], Conversion] = field(default_factory=dict)


def definition(column: Column) -> str:
    collation = column.conversion.collation if column.conversion else ""
    return f"{quote(column.name)} {column.format.affinity}" + (f" COLLATE {collation}" if collation else "")


def insert_rows(connection: sqlite3.Connection, table: Table) -> None:
    """Insert many rows with each statement, which is faster than one by one."""
    width = len(table.columns) or 1
    rows = table.rows(for_sql=True)
    marks = f"({','.join('?' * width)})"
    while group := list(itertools.islice(rows, MAX_COLUMNS // width)):
        insert = f"INSERT INTO {quote(table.name)} VALUES {','.join([marks] * len(group))}"
        connection.execute(insert, list(itertools.chain.from_iterable(group)))


def insert_notes(connection: sqlite3.Connection, table: Table, name: str) -> None:
    sheet = name.lower() if table.is_sheet else None
    connection.executemany(f"INSERT INTO {NOTES} VALUES (?, ?)", [(sheet, note) for note in table.notes])


def insert_conversions(connection: sqlite3.Connection, table: Table, name: str) -> None:
    for column in table.columns:
        if column.conversion:
            values = (name.lower(), column.name.lower(), *astuple(column.conversion))
            connection.execute(f"INSERT INTO {CONVERSIONS} VALUES (?, ?, ?, ?, ?, ?)", values)


def add_alias(connection: sqlite3.Connection, tables: list[Table]) -> None:
    first, *others = tables
    connection.execute(f"CREATE VIEW {MAIN} AS SELECT * FROM {quote(first.name)}")
    if others:
        note = f"{MAIN} is the sheet {spell(first.name)}. Other tables: {', '.join(spell(t.name) for t in others)}."
        connection.execute(f"INSERT INTO {NOTES} VALUES (?, ?)", (MAIN, note))
    if first.is_sheet:
        insert_notes(connection, first, MAIN)
    insert_conversions(connection, first, MAIN)


def store_tables(connection: sqlite3.Connection, tables: list[Table]) -> None:
    """If no table is called `data`, the first goes by that name as well."""
    try:
        connection.execute(f"CREATE TABLE {NOTES} (sheet, note)")
        connection.execute(f"CREATE TABLE {CONVERSIONS} (of_table, of_column, kind, remark, is_surprising, collation)")
        for table in tables + [table.totals for table in tables if table.totals]:
            columns = ", ".join(map(definition, table.columns))
            connection.execute(f"CREATE TABLE {quote(table.name)} ({columns or 'value'})")
            insert_rows(connection, table)
            insert_notes(connection, table, table.name)
            insert_conversions(connection, table, table.name)
        if tables and all(table.name.lower() != MAIN for table in tables):
            add_alias(connection, tables)
        connection.commit()
    except sqlite3.Error as error:
        raise ToolError(f"Cannot load the table: {error}. Check the space on the disk.") from None


def read_stored(connection: sqlite3.Connection) -> Stored:
    """What `store_tables` kept in a database, or in one that is attached to it. Other databases have nothing."""
    stored = Stored()
    if not connection.execute(f"PRAGMA table_info({CONVERSIONS})").fetchall():
        return stored
    for sheet, note in connection.execute(f"SELECT * FROM {NOTES}"):
        notes = stored.notes if sheet is None else stored.sheet_notes.setdefault(sheet, [])
        notes.append(note)
    for table, column, kind, remark, is_surprising, collation in connection.execute(f"SELECT * FROM {CONVERSIONS}"):
        stored.conversions[table, column] = Conversion(kind, remark, bool(is_surprising), collation)
    return stored
