"""The tables of an output: `data`, `lines` and `keys`. Each is loaded once, into a file beside the raw one."""

from __future__ import annotations

import csv
import gc
import itertools
import re
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.files import drafting
from capabilities.common.tables.loading import is_database, load_tables
from capabilities.common.tables.sql import Database, quote, save_tables, shown
from capabilities.common.tables.table import Table
from capabilities.common.tokens import MAX_TOKEN_CHARS, clip, estimate_tokens
from capabilities.engine import limits
from capabilities.engine.digest import row_text
from capabilities.engine.reading.evidence import counted
from capabilities.engine.reading.logs import Kinds, time_of
from capabilities.engine.reading.rawfile import RawFile, open_raw
from capabilities.engine.reading.records import Records
from capabilities.engine.reading.request import LINES, TABLE_COPY, Found, Search
from capabilities.engine.reading.shape import Shape, recognise

EMPTY_LIST = "The output is an empty list."
NO_RECORDS = f"The output has no records. Its text is in the table {LINES}."
CLOSING_TOKENS = 36  # for the line that counts the rows, and says how to get the rest
LINES_VIEW = """CREATE TEMP VIEW lines AS SELECT n, text,
    (SELECT level FROM stored.line_kinds WHERE id = kind) AS level,
    CASE WHEN kind IS NOT NULL THEN log_time(text) END AS time,
    (SELECT text FROM stored.line_kinds WHERE id = kind) AS kind
FROM stored.line_rows"""


def load_records(data: bytes, records: Records) -> list[Table]:
    """Some of an output's records, through the table reader."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "output.csv" if records.form == "delimited" else "output.json")
        path.write_bytes(data)
        try:
            return load_tables(str(path))
        except Failure as failure:
            raise Failure(failure.code, failure.summary.replace(str(path), "The output")) from None


def records_text(raw: RawFile, records: Records) -> bytes:
    """The records alone. JSON is closed after its last whole record, so that a list which was cut off loads too."""
    if records.form != "json":
        return raw.read(*records.body)
    first = records.spans[0][0]
    members = raw.read(first, records.spans[-1][1])
    if first == records.body[0]:  # values that follow one another
        return b"[" + members + b"]" if records.is_single else members
    opener = raw.read(records.body[0], records.body[0] + 1)
    return opener + members + (b"]" if opener == b"[" else b"}")


def line_rows(raw: RawFile, kinds: Kinds | None) -> Iterator[tuple[int, str, int | None]]:
    for number, line in enumerate(raw.lines(), raw.first_line):
        kind = kinds and kinds.of_line(line, number)
        yield number, line.decode("utf-8", "replace"), kind.number if kind and kind.line else None


def save_lines(raw: RawFile, shape: Shape, path: Path) -> None:
    kinds = Kinds(shape.sample) if shape.name == "log" else None
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            """PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
            CREATE TABLE line_rows (n INTEGER PRIMARY KEY, text TEXT, kind INTEGER);
            CREATE TABLE line_kinds (id INTEGER PRIMARY KEY, level TEXT, text TEXT);"""
        )
        connection.executemany("INSERT INTO line_rows VALUES (?, ?, ?)", line_rows(raw, kinds))
        if kinds:
            kinds.merge()
            rows = [(kind.number, kind.level, (kind.merged_into or kind).text) for kind in kinds.by_text.values()]
            connection.executemany("INSERT INTO line_kinds VALUES (?, ?, ?)", rows)
        connection.commit()


@dataclass
class Tables:
    raw: RawFile
    shape: Shape
    search: Search

    @property
    def has_records(self) -> bool:
        return bool(self.search.origin.table or (self.shape.records and self.shape.records.count))

    def stored(self, name: str, version: str, save: Callable[[Path], None]) -> Path:
        """The file that holds a table. The output of a run that still goes on has a new version each time it grows."""
        folder = self.search.raw.parent
        path = folder / f"{name}-{version}.db"
        if not path.exists():
            for older in folder.glob(f"{name}-*.db"):
                older.unlink(missing_ok=True)
            gc.disable()  # rows make no cycles, and looking for some takes a fifth of the time
            with drafting(path) as draft:
                save(draft)
            gc.enable()
        return path

    @property
    def version(self) -> str:
        return f"{self.raw.start}-{self.raw.end}"

    @property
    def is_database(self) -> bool:
        table = self.search.origin.table
        return bool(table) and not self.search.raw.with_name(TABLE_COPY).exists() and is_database(table)

    def open_data(self) -> Database:
        origin = self.search.origin
        records = self.shape.records
        if self.is_database:
            return Database.of_file(origin.table)
        if origin.table:
            path = self.stored("data", "file", lambda to: save_tables(load_tables(origin.table, origin.encoding), to))
        elif not records or not records.count:
            raise Failure("tool_failed", "The output has no records.")
        else:
            path = self.stored("data", self.version, lambda to: save_tables(self.load(records), to))
        return Database.of_file(str(path))

    def load(self, records: Records) -> list[Table]:
        return load_records(records_text(self.raw, records), records)

    def save_file_lines(self, path: Path) -> None:
        """Those of the table reader's file. One that is no plain text has only the lines of its listing."""
        with open_raw(Path(self.search.origin.table)) as file:
            raw = self.raw if file.describe_binary() else file
            save_lines(raw, recognise(raw), path)

    def add_lines(self, database: Database) -> None:
        if self.search.origin.table:
            path = self.stored("lines", "file", self.save_file_lines)
        else:
            path = self.stored("lines", self.version, lambda to: save_lines(self.raw, self.shape, to))
        database.connection.execute("ATTACH ? AS stored", [str(path)])
        database.connection.create_function("log_time", 1, time_of)
        database.connection.execute(LINES_VIEW)
        database.describe("lines")

    def open_for(self, sql: str) -> Database:
        """Only the tables that a statement may need are loaded. A database's own tables outrank ours."""
        only_lines = names(sql, "lines") and not names(sql, "data|keys") and not self.is_database
        database = self.open_data() if self.has_records and not only_lines else Database(sqlite3.connect(""))
        own = set(map(str.lower, database.columns))
        if names(sql, "keys") and "keys" not in own:
            add_keys(database)
        if not own:
            database.connection.execute("CREATE TEMP TABLE data (value)")
        if (names(sql, "lines") or not own) and "lines" not in own:
            self.add_lines(database)
        return database

    def source_size(self, database: Database, sql: str) -> str:
        """What a statement read, such as "2,000 lines"."""
        if reads(sql, "lines") and "kind" in database.columns.get("lines", ()):
            return counted(count_rows(database, "line_rows"), "line")
        if reads(sql, "data") and self.has_records:
            return counted(count_rows(database, "data"), "record")
        return ""


def names(sql: str, tables: str) -> bool:
    return re.search(rf"\b(?:{tables})\b", sql, re.IGNORECASE) is not None


def reads(sql: str, table: str) -> bool:
    return re.search(rf"\b(?:from|join)\s+\W?{table}\b", sql, re.IGNORECASE) is not None


def main_columns(database: Database) -> dict[str, str]:
    """Those of `data`, which in a database of one table is that table."""
    tables = {name.lower(): columns for name, columns in database.columns.items()}
    return tables.get("data") or (next(iter(tables.values())) if len(tables) == 1 else {})


def add_keys(database: Database) -> None:
    database.connection.execute("CREATE TEMP TABLE keys (name TEXT, type TEXT)")
    database.connection.executemany("INSERT INTO temp.keys VALUES (?, ?)", main_columns(database).items())
    database.connection.commit()
    database.describe("keys")


def select(database: Database, sql: str) -> list[tuple[object, ...]]:
    """The rows of a statement of our own."""
    return [tuple(map(shown, row)) for row in itertools.islice(database.query(sql), 1, None)]


def count_rows(database: Database, table: str) -> int:
    return int(str(select(database, f"SELECT count(*) FROM {quote(table)}")[0][0]))


def clipped(row: list[object], tokens: int) -> list[object]:
    return [
        clip(cell[: tokens * MAX_TOKEN_CHARS], tokens // len(row)) if isinstance(cell, str) else cell for cell in row
    ]


def fit_rows(columns: list[str], rows: Iterator[tuple[object, ...]], tokens: int) -> Found:
    """As many rows as fit, and a count of all. A first row that is too long is cut."""
    found = Found(columns=columns, rows=[])
    assert found.rows is not None
    room = tokens - CLOSING_TOKENS - estimate_tokens(row_text(columns))
    for row in rows:
        cells = list(map(shown, row))
        cost = estimate_tokens(row_text(cells)[: max(room, 0) * MAX_TOKEN_CHARS + 1]) + 1
        if cost > room:
            found.total_rows = len(found.rows) + 1 + sum(1 for _ in rows)
            found.rows = found.rows or [clipped(cells, max(room - 2 * len(cells), 0))]
            found.code = "too_large"
            return found
        found.rows.append(cells)
        room -= cost
    found.total_rows = len(found.rows)
    return found


def rows_line(found: Found, source: str) -> str:
    shown_rows = len(found.rows or [])
    total = counted(found.total_rows or 0, "row")
    count = f"{shown_rows:,} of {total}" if found.code else total
    closing_words = f"{count}, from {source}." if source else f"{count}."
    if found.code:
        return f"{closing_words} The rest: raise max_tokens, or use OFFSET {shown_rows} or fewer columns."
    return closing_words


def kept_in(path: Path, columns: list[str], rows: Iterator[tuple[object, ...]]) -> Iterator[tuple[object, ...]]:
    """Pass rows on, and store them as the raw output of a run that has no other."""
    with open(path, "a", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        room = limits.MAX_OUTPUT
        for row in rows:
            if room > 0:
                room -= writer.writerow(map(shown, row))
            yield row


def run_sql(tables: Tables) -> Found:
    search = tables.search
    database = tables.open_for(search.sql)
    lacks_records = reads(search.sql, "data") and not tables.has_records
    absence = EMPTY_LIST if tables.shape.sample.strip() == b"[]" else NO_RECORDS
    notes = [absence] if lacks_records else [*database.notes, *database.remarks(search.sql)]
    rows = database.query(search.sql)
    try:
        columns = list(next(rows))
    except Failure as failure:
        if not (lacks_records and "no such column" in failure.summary):
            raise
        columns = []
    if search.origin.table and not search.exact and not tables.raw.size:
        rows = kept_in(search.raw, columns, rows)
    found = fit_rows(columns, rows, search.tokens - sum(estimate_tokens(f"Note: {note}\n") for note in notes))
    found.notes = notes
    found.summary = rows_line(found, tables.source_size(database, search.sql))
    return found
