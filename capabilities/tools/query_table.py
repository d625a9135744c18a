"""Print a table's columns, types and rows, or the result of a read-only SQL query over it.

It reads CSV, TSV, JSON, JSON Lines, .xlsx and SQLite files. A file is the table `data`; the sheets of a workbook and
the tables of a database keep their names. A log or a JSON file of settings is printed as it is.
"""

from __future__ import annotations

import argparse
import csv
import gc
import itertools
import json
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from capabilities.common.tables.cell_formats import REAL
from capabilities.common.tables.explaining import all_columns_query
from capabilities.common.tables.loading import is_database, load_tables
from capabilities.common.tables.names import unique_names
from capabilities.common.tables.sql import Database, quote, shown, spell
from capabilities.common.tables.table import NotATable
from capabilities.common.textio import encoding_note, open_text
from script import run, warn

MAX_PLAIN_COLUMNS = 12  # in wider rows one cannot count off the cells, so each value stands beside its name
LONG_LIST_CHARACTERS = 400  # a reply may cut a longer list of columns


class Listing(NamedTuple):
    name: str
    types: dict[str, str]
    size: int
    rows: Iterable[Sequence[Any]]


def print_rows(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print one row a line: as CSV under a header or, if wide, as JSON records. A line break shows as `\\n`."""
    if len(names) > MAX_PLAIN_COLUMNS:
        keys = list(map(json_value, names))
        for row in rows:
            fields = (f"{key}:{json_value(value)}" for key, value in zip(keys, row) if value not in ("", None))
            print("{" + ",".join(fields) + "}")
        return
    writer = csv.writer(SimpleNamespace(write=print_line))
    writer.writerow(names)
    writer.writerows(rows)


def print_line(line: str) -> None:
    sys.stdout.write(line[:-2].replace("\r", "").replace("\n", "\\n") + "\n")


def json_value(value: object) -> str:
    """A cell as JSON, where a number needs no quotes."""
    return str(value) if REAL.pattern.fullmatch(str(value)) else json.dumps(value, ensure_ascii=False)


def print_listings(listings: list[Listing], notes: list[str]) -> None:
    """Print what each table holds, and then all of their rows."""
    if not listings:
        print("The database has no tables.")
    for name, types, size, _ in listings:
        hint = f"{size:,} rows. For how many, total, average or highest, pass sql over the table {spell(name)}."
        columns = ", ".join(f"{spell(column)} ({kind})" for column, kind in types.items()) or "none"
        if len(columns) > LONG_LIST_CHARACTERS:
            hint += f" To list all {len(types)} columns: {all_columns_query(name)}"
        print(hint)
        print(f"Columns: {columns}")
    for note in notes:
        warn(note)
    for name, types, size, rows in listings:
        if size:
            if len(listings) > 1:
                print(f"## {name}")
            print_rows(list(types), rows)


def list_database(database: Database) -> Iterator[Listing]:
    """The tables of a SQLite file."""
    for name, types in database.columns.items():
        _, (size,) = database.query(f"SELECT count(*) FROM {quote(name)}")
        rows = itertools.islice(database.query(f"SELECT * FROM {quote(name)}"), 1, None)
        yield Listing(name, types, size, (list(map(shown, row)) for row in rows))


def print_result(database: Database, sql: str) -> None:
    """Print a query's rows. An empty result prints nothing, which the server reports as `not_found`."""
    notes = database.notes + database.remarks(sql)
    result = database.query(sql)
    names = next(result)
    first = next(result, None)
    for note in notes:
        warn(note)
    if first is None:
        print("The query gave no rows.", file=sys.stdout if notes else sys.stderr)
        return
    rows = (list(map(shown, row)) for row in itertools.chain([first], result))
    print_rows(unique_names(list(names), "column"), rows)


def print_text(path: str, encoding: str) -> None:
    """Print a file as it is. Its lines keep their numbers, unless there is a note on its encoding."""
    if note := encoding_note(path, encoding):
        warn(note)
    with open_text(path, encoding) as file:
        shutil.copyfileobj(file, sys.stdout)


def print_file(path: str, encoding: str) -> None:
    """Print a file's tables, or its text if that reads better."""
    try:
        tables = load_tables(path, encoding)
    except NotATable:
        tables = []
    if not tables or tables[0].is_config:
        print_text(path, encoding)
        return
    listings = [Listing(t.name, {c.name: c.type for c in t.columns}, len(t), t.rows()) for t in tables]
    notes = [note for table in tables for note in table.notes]
    print_listings(listings, notes + [table.outside for table in tables if table.outside])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the file, which may be gzipped unless it is a workbook or a database")
    parser.add_argument("--sql", default="", help='one SQLite query, such as "SELECT count(*) FROM data"')
    parser.add_argument("--encoding", default="", help="of a text file that is not Unicode, such as cp1251 or cp932")
    arguments = parser.parse_args()
    gc.disable()  # rows make no cycles, and looking for some takes a fifth of the time
    path = arguments.path
    sql = arguments.sql.strip()
    if is_database(path):
        database = Database.of_file(path)
        if sql:
            print_result(database, sql)
        else:
            print_listings(list(list_database(database)), database.notes)
    elif sql:
        print_result(Database.of_tables(load_tables(path, arguments.encoding)), sql)
    else:
        print_file(path, arguments.encoding)


if __name__ == "__main__":
    run(main)
