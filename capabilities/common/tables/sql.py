"""Runs SQL that can only read, over loaded tables or a SQLite file, with errors that say what would be right."""

from __future__ import annotations

import difflib
import itertools
import re
import sqlite3
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from capabilities.common.errors import Failure, ToolError
from capabilities.common.tables.cell_formats import INTEGER, REAL
from capabilities.common.tables.table import MAX_COLUMNS, Table

NOTES = "_waterline_notes"  # the table in which saved tables keep their notes
MAX_SECONDS = 90  # ends a query that would never finish, within a run's default timeout
STEPS_BETWEEN_CHECKS = 100_000
SQLITE_RECURSIVE = 33  # the sqlite3 module names it only from Python 3.11
READS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, SQLITE_RECURSIVE)
READING_PRAGMAS = ("table_info", "table_xinfo", "table_list", "index_list", "foreign_key_list", "data_version")
AFFINITIES = {"integer": "INTEGER", "real": "REAL", "date": "TEXT", "text": "TEXT"}
# Reserved words that people also give to columns. Such a name needs quotes.
RESERVED = re.compile(
    r"add|all|and|as|case|check|commit|create|default|delete|drop|exists|from|group|in|index|is|join|limit|not|on|or"
    r"|order|primary|references|select|set|table|to|transaction|union|unique|update|values|when|where",
    re.IGNORECASE,
)
SQL_PART = re.compile(
    r"""'[^']*'|`[^`]*`|\[[^\]]*\]|--.*|/\*[\s\S]*?\*/
    |(?P<compared>(?:=|<>|\bLIKE)\s*)?"(?P<quoted>(?:[^"]|"")*)"
    |(?P<dotted>\w+(?:\.\w+)+)""",
    re.IGNORECASE | re.VERBOSE,
)


class Median:
    """The aggregate `median`, which SQLite lacks."""

    def __init__(self) -> None:
        self.values: list[float] = []

    def step(self, value: object) -> None:
        if isinstance(value, (int, float)):
            self.values.append(value)

    def finalize(self) -> float | None:
        return statistics.median(self.values) if self.values else None


def regexp(pattern: object, text: object) -> bool | None:
    """SQLite calls this for `text REGEXP pattern`."""
    return None if text is None else re.search(str(pattern), str(text)) is not None


def regexp_extract(text: object, pattern: object) -> str | float | None:
    """The first group of the first match, or the whole match if there is no group. A number if it is one."""
    match = None if text is None else re.search(str(pattern), str(text))
    found = match and match[min(match.re.groups, 1)]
    if found and INTEGER.pattern.fullmatch(found):
        return int(found)
    return float(found) if found and REAL.pattern.fullmatch(found) else found


def shown(value: object) -> object:
    """A value from SQL as it is printed: no binary data, and no noise of binary fractions."""
    if isinstance(value, float):
        rounded = float(f"{value:.14g}")
        return int(value) if value.is_integer() and abs(value) < 2**53 else rounded
    return f"({len(value):,} bytes of binary data)" if isinstance(value, bytes) else value


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def spell(name: str) -> str:
    """A name as one would write it in a query here."""
    return name if re.fullmatch(r"(?!\d)\w+(\.\w+)*", name) and not RESERVED.fullmatch(name) else quote(name)


def authorize(action: int, subject: str | None, *_: str | None) -> int:
    """Allow reading alone. SQLite also asks to update its catalogue when it sets up a function such as json_each."""
    is_setup = action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master"
    describes = action == sqlite3.SQLITE_PRAGMA and (subject or "").lower() in READING_PRAGMAS
    return sqlite3.SQLITE_OK if action in READS or is_setup or describes else sqlite3.SQLITE_DENY


def insert_rows(connection: sqlite3.Connection, table: Table) -> None:
    """Insert many rows with each statement, which is faster than one by one."""
    width = len(table.columns) or 1
    rows = table.rows(for_sql=True)
    marks = f"({','.join('?' * width)})"
    while group := list(itertools.islice(rows, MAX_COLUMNS // width)):
        insert = f"INSERT INTO {quote(table.name)} VALUES {','.join([marks] * len(group))}"
        connection.execute(insert, list(itertools.chain.from_iterable(group)))


def store_tables(connection: sqlite3.Connection, tables: list[Table]) -> None:
    try:
        for table in tables:
            columns = ", ".join(f"{quote(c.name)} {AFFINITIES[c.format.type]}" for c in table.columns)
            connection.execute(f"CREATE TABLE {quote(table.name)} ({columns or 'value'})")
            insert_rows(connection, table)
        connection.execute(f"CREATE TABLE {NOTES} (note TEXT)")
        connection.executemany(f"INSERT INTO {NOTES} VALUES (?)", [(note,) for t in tables for note in t.notes])
        connection.commit()
    except sqlite3.Error as error:
        raise ToolError(f"Cannot load the table: {error}. Check the space on the disk.") from None


def save_tables(tables: list[Table], path: Path) -> None:
    """Write loaded tables as a SQLite file, which `Database.of_file` opens just as `of_tables` would have them."""
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        store_tables(connection, tables)


class Database:
    """A connection, and the columns of its tables. From its first query on it can only read."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.columns: dict[str, dict[str, str]] = {}  # table: column: type
        self.is_sealed = False
        self.notes: list[str] = []  # whatever could change the meaning of a result
        listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND substr(name, 1, 7) != 'sqlite_'"
        for (name,) in connection.execute(listing).fetchall():
            if name == NOTES:
                self.notes += [note for (note,) in connection.execute(f"SELECT note FROM {NOTES}")]
            else:
                self.describe(name)
        if len(self.columns) == 1 and "data" not in map(str.lower, self.columns):
            connection.execute(f"CREATE TEMP VIEW data AS SELECT * FROM {quote(*self.columns)}")
        connection.create_aggregate("median", 1, Median)  # type: ignore[arg-type]  # the stubs allow only int
        connection.create_function("regexp", 2, regexp)
        connection.create_function("regexp_extract", 2, regexp_extract)

    def describe(self, name: str) -> None:
        """Learn the columns of a table or view."""
        try:
            described = self.connection.execute(f"PRAGMA table_xinfo({quote(name)})")
            self.columns[name] = {row[1]: row[2].lower() or "any" for row in described if row[6] != 1}
        except sqlite3.OperationalError as error:
            self.notes.append(f"Cannot read the table {name}: {error}.")

    def seal(self) -> None:
        if not self.is_sealed:
            self.connection.execute("PRAGMA query_only = ON")
            self.connection.set_authorizer(authorize)
            self.is_sealed = True

    @classmethod
    def of_file(cls, path: str) -> Database:
        """A SQLite file, opened read-only."""
        try:
            connection = sqlite3.connect(Path(path).resolve().as_uri() + "?mode=ro", uri=True)
            connection.text_factory = lambda data: data.decode(errors="replace")
            return cls(connection)
        except sqlite3.Error as error:
            raise ToolError(f"Cannot read the database {path}: {error}. Try a copy that no program has open.") from None

    @classmethod
    def of_tables(cls, tables: list[Table]) -> Database:
        """Loaded tables, in a temporary database that spills to disk and vanishes with the process."""
        connection = sqlite3.connect("")
        store_tables(connection, tables)
        return cls(connection)

    def query(self, sql: str) -> Iterator[tuple[Any, ...]]:
        """The names of a query's columns, then its rows."""
        self.seal()
        deadline = time.monotonic() + MAX_SECONDS
        self.connection.set_progress_handler(lambda: time.monotonic() > deadline, STEPS_BETWEEN_CHECKS)
        try:
            cursor = self.connection.execute(self.make_strict(sql))
            if not cursor.description:
                raise Failure("bad_sql", "The sql asks for nothing. Give one SELECT statement.")
            yield tuple(column[0].replace("`", "") for column in cursor.description)
            yield from cursor
        except (sqlite3.Error, sqlite3.Warning, ValueError) as error:
            raise Failure("bad_sql", self.explain(str(error).rstrip("."))) from None

    def make_strict(self, sql: str) -> str:
        """Put names in backticks. SQLite would take a misspelt "name" for a string, and `owner.login` for a table's."""
        known = {name.lower() for columns in self.columns.values() for name in columns}

        def rewrite(part: re.Match[str]) -> str:
            if part["quoted"] is not None and not part["compared"]:
                return "`" + part["quoted"].replace('""', '"').replace("`", "``") + "`"
            return f"`{part[0]}`" if part["dotted"] and part[0].lower() in known else part[0]

        return SQL_PART.sub(rewrite, sql)

    def explain(self, message: str) -> str:
        """SQLite's complaint, and the next step."""
        if message == "interrupted":
            return f"The query ran for more than {MAX_SECONDS} s. Simplify it."
        if re.search(
            r"not authorized|authorization denied|readonly|one statement|may not be modified|cannot modify", message
        ):
            return "The sql can only read. Give one SELECT statement."
        tables = "; ".join(f"{spell(table)}({', '.join(map(spell, names))})" for table, names in self.columns.items())
        advice = ""
        if message.startswith("no such column: "):
            wrong = message.removeprefix("no such column: ").lower()
            names = {name.lower(): name for columns in self.columns.values() for name in columns}
            near = [name for name in names if name.endswith("." + wrong)] or difflib.get_close_matches(wrong, names, 1)
            advice = f" Did you mean {spell(names[near[0]])}?" if near else " Text goes in 'single quotes'."
        return f"SQL error: {message}. Use {tables}.{advice}"
