"""Runs SQL that can only read, over loaded tables or a SQLite file, with errors that say what would be right."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from capabilities.common.errors import Failure, ToolError
from capabilities.common.tables import memory
from capabilities.common.tables.conversions import Source
from capabilities.common.tables.database_files import Unlocked, open_file
from capabilities.common.tables.explaining import Columns, explain
from capabilities.common.tables.functions import Functions, add_collations
from capabilities.common.tables.names import MAIN, quote, spell
from capabilities.common.tables.remarks import remarks_on
from capabilities.common.tables.rewriting import Rewriting
from capabilities.common.tables.statement import Statement, Token, Use
from capabilities.common.tables.storing import OWN_TABLES, read_stored, store_tables
from capabilities.common.tables.table import Table

__all__ = ["Database", "quote", "save_tables", "shown", "spell"]

MAX_SECONDS = 90  # ends a query that would never finish, within a run's default timeout
STEPS_BETWEEN_CHECKS = 100_000
SAMPLE_ROWS = 1000  # tell what a column holds, whatever its declared type
SAMPLE_CHARACTERS = 100
SQLITE_RECURSIVE = 33  # the sqlite3 module names it only from Python 3.11
READS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, SQLITE_RECURSIVE)
READING_PRAGMAS = ("table_info", "table_xinfo", "table_list", "index_list", "foreign_key_list", "data_version")


def shown(value: object) -> object:
    """A value from SQL as it is printed: no binary data, and no noise of binary fractions."""
    if isinstance(value, float):
        rounded = float(f"{value:.14g}")
        return int(value) if value.is_integer() and abs(value) < 2**53 else rounded
    return f"({len(value):,} bytes of binary data)" if isinstance(value, bytes) else value


def authorize(action: int, subject: str | None, *_: str | None) -> int:
    """Allow reading alone. SQLite also asks to update its catalogue when it sets up a function such as json_each."""
    is_setup = action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master"
    describes = action == sqlite3.SQLITE_PRAGMA and (subject or "").lower() in READING_PRAGMAS
    return sqlite3.SQLITE_OK if action in READS or is_setup or describes else sqlite3.SQLITE_DENY


def save_tables(tables: list[Table], path: Path) -> None:
    """Write loaded tables as a SQLite file, which `Database.of_file` opens just as `of_tables` would have them."""
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        add_collations(connection)
        store_tables(connection, tables)


class Database:
    """A connection, and the columns of its tables. From its first statement on it can only read."""

    def __init__(self, connection: sqlite3.Connection, unlocked: Unlocked | None = None) -> None:
        self.connection = connection
        self.unlocked = unlocked
        self.functions = Functions(connection)
        self.columns: Columns = {}
        self.is_sealed = False
        self.stored = read_stored(connection)
        self.notes = self.stored.notes  # whatever could change the meaning of any result
        self.samples: dict[Source, list[object]] = {}
        listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND substr(name, 1, 7) != 'sqlite_'"
        for (name,) in connection.execute(listing).fetchall():
            if name not in OWN_TABLES:
                self.describe(name)
        self.only_table = ""  # of a file, which also goes by the name `data`
        if len(self.columns) == 1 and MAIN not in map(str.lower, self.columns):
            (self.only_table,) = self.columns
            connection.execute(f"CREATE TEMP VIEW {MAIN} AS SELECT * FROM {quote(self.only_table)}")

    @classmethod
    def of_file(cls, path: str) -> Database:
        """A SQLite file, opened read-only."""
        try:
            return cls(*open_file(path))
        except sqlite3.Error as error:
            raise ToolError(f"Cannot read the database {path}: {error}. Try a copy that no program has open.") from None

    @classmethod
    def of_tables(cls, tables: list[Table]) -> Database:
        """Loaded tables, in a temporary database that spills to disk and vanishes with the process."""
        connection = sqlite3.connect("")
        add_collations(connection)
        store_tables(connection, tables)
        return cls(connection)

    def describe(self, name: str) -> None:
        """Learn the columns of a table or view."""
        try:
            described = self.connection.execute(f"PRAGMA table_xinfo({quote(name)})")
            self.columns[name] = {row[1]: row[2].lower() or "any" for row in described if row[6] != 1}
        except sqlite3.OperationalError as error:
            self.notes.append(f"Cannot read the table {name}: {error}.")

    def begin(self, sql: str) -> Statement:
        """Seal the database, start the clock, and read a statement."""
        if not self.is_sealed:
            self.stored = read_stored(self.connection)  # saved tables may have been attached meanwhile
            memory.limit_sqlite(self.connection)
            self.connection.execute("PRAGMA query_only = ON")
            self.connection.set_authorizer(authorize)
            self.is_sealed = True
        deadline = time.monotonic() + MAX_SECONDS
        self.connection.set_progress_handler(lambda: time.monotonic() > deadline, STEPS_BETWEEN_CHECKS)
        return Statement(sql, {name.lower() for names in self.columns.values() for name in names})

    def query(self, sql: str) -> Iterator[tuple[Any, ...]]:
        """The names of a query's columns, then its rows. Until the last, the process is under a limit on memory."""
        statement = self.begin(sql)
        rewriting = Rewriting(statement, self.sources(statement))
        for token in self.keys_under_nulls(statement):
            rewriting.change(token, f"(NULL /* {token.start} */)")
        try:
            self.functions.prepare(statement)
            with memory.limited_memory():
                cursor = self.connection.execute(rewriting.sql)
                if not cursor.description:
                    raise Failure("bad_sql", "The sql asks for nothing. Give one SELECT statement.")
                yield tuple(rewriting.header(column[0]) for column in cursor.description)
                yield from memory.within_size(cursor)
        except MemoryError:
            raise memory.out_of_memory() from None
        except (sqlite3.Error, sqlite3.Warning, ValueError) as error:
            self.check_unchanged()
            raise self.refusal(str(error), statement) from None
        self.check_unchanged()

    def keys_under_nulls(self, statement: Statement) -> list[Token]:
        """Where `assignee` is null in every record, `assignee.login` is no column, yet is plainly null too."""
        unknown = [
            token for token in statement.tokens if token.is_name and token.value.lower() not in statement.columns
        ]
        parents = {token: token.value.rpartition(".")[0] for token in unknown}
        return [token for token, parent in parents.items() if self.is_all_null(parent)]

    def is_all_null(self, name: str) -> bool:
        is_column = name in self.columns.get(MAIN, ())
        return is_column and not self.connection.execute(f"SELECT count({quote(name)}) FROM {MAIN}").fetchone()[0]

    def check_unchanged(self) -> None:
        if self.unlocked:
            self.unlocked.check()

    def refusal(self, message: str, statement: Statement) -> Failure:
        if message == "interrupted":
            return Failure("bad_sql", f"The query ran for more than {MAX_SECONDS} s. Simplify it.")
        if self.functions.complaint:
            return Failure("bad_sql", f"SQL error: {self.functions.complaint}.")
        if message.startswith(("string or blob too big", "user-defined aggregate")):  # median fails for no other cause
            return memory.out_of_memory()
        read = {table: self.columns[table] for table in self.tables_in(statement).values()}
        return Failure("bad_sql", explain(message, self.columns, read))

    def remarks(self, sql: str) -> list[str]:
        """The warnings that are particular to one statement."""
        statement = self.begin(sql)
        tables = list(dict.fromkeys(self.tables_in(statement).values()))
        sources = self.sources(statement)
        found = [note for table in tables for note in self.stored.sheet_notes.get(table.lower(), [])]
        named = [source for _, source in sources]
        if statement.selects_all:
            named += [self.source(table, name) for table in tables for name in self.columns[table]]
        found += [source.conversion.remark for source in named if source.conversion and source.conversion.is_surprising]
        found += self.warnings(statement, sources)
        return list(dict.fromkeys(found))

    def warnings(self, statement: Statement, sources: list[tuple[Use, Source]]) -> Iterator[str]:
        numeric = {statement.at(use.place) for use, source in sources if source.type in ("integer", "real")}

        def is_number(token: Token) -> bool:
            return token.is_number or token in numeric

        for use, source in sources:
            if use.is_computed or use.is_cast or use.others:
                yield from remarks_on(use, source, self.sample(source), list(filter(is_number, use.others)))

    def tables_in(self, statement: Statement) -> dict[str, str]:
        """The tables that a statement reads, under the names that it gives them, in lower case."""
        known = {table.lower(): table for table in self.columns}
        if self.only_table:
            known.setdefault(MAIN, self.only_table)
        return {name: known[table] for name, table in statement.tables(known).items()}

    def source(self, table: str, name: str) -> Source:
        conversion = self.stored.conversions.get((table.lower(), name.lower()))
        return Source(table, name, self.columns[table][name], conversion)

    def sources(self, statement: Statement) -> list[tuple[Use, Source]]:
        """Each use of a column with the column that it means, unless it could mean columns of different kinds."""
        tables = self.tables_in(statement)
        names = {table: {name.lower(): name for name in self.columns[table]} for table in tables.values()}
        pairs = []
        for use in statement.uses:
            possible = [tables[use.qualifier]] if use.qualifier in tables else list(names)
            meant = [self.source(table, names[table][use.column]) for table in possible if use.column in names[table]]
            if len({(source.type, source.kind) for source in meant}) == 1:
                pairs.append((use, meant[0]))
        return pairs

    def sample(self, source: Source) -> list[object]:
        """The first values of a column that are not NULL."""
        if source not in self.samples:
            name = quote(source.name)
            start = f"CASE typeof({name}) WHEN 'text' THEN substr({name}, 1, {SAMPLE_CHARACTERS}) "
            select = f"SELECT {start} WHEN 'blob' THEN NULL ELSE {name} END FROM {quote(source.table)}"
            self.samples[source] = []
            with suppress(sqlite3.Error, MemoryError):  # the statement itself will fail, and say why
                rows = self.connection.execute(f"{select} LIMIT {SAMPLE_ROWS}")
                self.samples[source] = [shown(value) for (value,) in rows if value is not None]
        return self.samples[source]
