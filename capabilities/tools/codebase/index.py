"""The index of a project: each file's terms, symbols, imports and calls, brought up to date on every use."""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from capabilities.common.errors import ToolError
from capabilities.common.textio import SAMPLE_BYTES, binary_kind, decode
from codebase.cache import Cache
from codebase.links import Link, Linker, language_of
from codebase.outline import Call, Import, Outline, Symbol
from codebase.project_files import Listing, list_project
from codebase.terms import count_terms

MAX_FILE_BYTES = 2_000_000  # larger files are data or generated
MAX_MEAN_LINE = 500  # characters; beyond it a source file is minified
HEAD_CHARACTERS = 600  # about the first paragraph, where a file says what it is for
INDEXING_SECONDS = 90  # then answer from what there is, well before the card's timeout; the next call goes on
RECENT_SECONDS = 2  # the coarsest modification times: a file this new could change again and keep its time

SCHEMA = """
CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT UNIQUE, stamp TEXT, problem TEXT, length INTEGER);
CREATE TABLE outlines (file INTEGER PRIMARY KEY, symbols TEXT, imports TEXT);
CREATE TABLE terms (term TEXT, file INTEGER, body INTEGER, names INTEGER, head INTEGER, PRIMARY KEY (term, file))
    WITHOUT ROWID;
CREATE TABLE definitions (name TEXT, file INTEGER, PRIMARY KEY (name, file)) WITHOUT ROWID;
CREATE TABLE calls (name TEXT, file INTEGER, sites TEXT, PRIMARY KEY (name, file)) WITHOUT ROWID;
CREATE TABLE links (path TEXT, line INTEGER, module TEXT, target TEXT, name TEXT, local TEXT);
CREATE INDEX links_from ON links (path);
CREATE INDEX links_to ON links (target, path);
"""


class Posting(NamedTuple):
    """How often a term occurs in a file: anywhere, in its symbols' names, and in its first lines."""

    path: str
    body: int
    names: int
    head: int


class Index:
    """Answers questions about the files. Paths are relative to the root."""

    def __init__(self, root: Path, database: sqlite3.Connection, problems: dict[str, str]) -> None:
        self.root, self.database = root, database
        self.lengths: dict[str, int] = dict(self._rows("SELECT path, length FROM files"))  # in terms
        self.problems = {**dict(self._rows("SELECT path, problem FROM files WHERE problem != ''")), **problems}
        self._symbols: dict[str, list[Symbol]] = {}
        self._links: dict[str, list[Link]] = {}

    def symbols(self, path: str) -> list[Symbol]:
        if path not in self._symbols:
            rows = self._rows("SELECT symbols FROM outlines JOIN files ON file = id WHERE path = ?", path)
            self._symbols[path] = [Symbol(*symbol) for (symbols,) in rows for symbol in json.loads(symbols)]
        return self._symbols[path]

    def links(self, path: str) -> list[Link]:
        if path not in self._links:
            rows = self._rows("SELECT line, module, target, name, local FROM links WHERE path = ? ORDER BY rowid", path)
            self._links[path] = [Link(*row) for row in rows]
        return self._links[path]

    def importers(self, path: str) -> list[str]:
        return [
            row[0] for row in self._rows("SELECT DISTINCT path FROM links WHERE target = ? AND path != target", path)
        ]

    def importer_counts(self) -> dict[str, int]:
        return dict(self._rows("SELECT target, count(DISTINCT path) FROM links GROUP BY target"))

    def defining_files(self, short_name: str) -> list[str]:
        """The files with a symbol of that name, in any letter case."""
        rows = self._rows("SELECT path FROM definitions JOIN files ON file = id WHERE name = ?", short_name.lower())
        return [path for (path,) in rows]

    def calls(self, name: str) -> list[tuple[str, Call]]:
        rows = self._rows("SELECT path, sites FROM calls JOIN files ON file = id WHERE name = ?", name)
        return [(path, Call(line, receiver, name)) for path, sites in rows for line, receiver in json.loads(sites)]

    def postings(self, term: str) -> list[Posting]:
        rows = self._rows("SELECT path, body, names, head FROM terms JOIN files ON file = id WHERE term = ?", term)
        return [Posting(*row) for row in rows]

    def lines(self, path: str) -> list[str]:
        """The file as it is on disk now, or nothing if that is not text that can be read."""
        try:
            return read_source(self.root / path).split("\n")
        except (ToolError, OSError):
            return []

    def _rows(self, sql: str, *values: str) -> list[Any]:
        return self.database.execute(sql, values).fetchall()


def open_index(root: Path) -> Index:
    """The cached index, after reading whatever has changed."""
    listing, cache = list_project(root), Cache(root)
    stored = cache.load()
    known = dict(stored.execute("SELECT path, stamp FROM files")) if stored else {}
    current = {path for path, status in listing.files.items() if known.get(path) == _stamp(status)}
    if stored and len(current) == len(known) == len(listing.files):
        return Index(root, stored, listing.problems)
    database = _new_database()
    if stored:
        stored.backup(database)
        _forget(database, known.keys() - current)
    _add_files(database, root, listing, skip=current)
    if not cache.save(database):
        listing.problems["the index"] = "cannot be saved under ~/.cache/waterline, so each call reads every file"
    return Index(root, database, listing.problems)


def index_one_file(file: Path) -> Index:
    """For a file that is no part of the project."""
    database = _new_database()
    _add_files(database, file.parent, Listing({file.name: file.stat()}, {}), skip=set())
    return Index(file.parent, database, {})


def read_source(file: Path) -> str:
    """The text of a file with plain line ends, or "" if it is binary."""
    with open(file, "rb") as stream:
        data = stream.read(SAMPLE_BYTES)
        if binary_kind(data):
            if language_of(file.name):
                raise ToolError("binary data")
            return ""
        if file.stat().st_size > MAX_FILE_BYTES:
            raise ToolError(f"over {MAX_FILE_BYTES // 1_000_000} MB")
        return decode(data + stream.read()).replace("\r\n", "\n").replace("\r", "\n")


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size}"


def _new_database() -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    database.executescript(SCHEMA)
    return database


def _forget(database: sqlite3.Connection, paths: Iterable[str]) -> None:
    if database.executemany("DELETE FROM files WHERE path = ?", [(path,) for path in paths]).rowcount > 0:
        for table in ("outlines", "terms", "definitions", "calls"):
            database.execute(f"DELETE FROM {table} WHERE file NOT IN (SELECT id FROM files)")


def _add_files(database: sqlite3.Connection, root: Path, listing: Listing, skip: set[str]) -> None:
    started = time.time()
    waiting = sorted(listing.files.keys() - skip, key=lambda path: (not language_of(path), path.count("/"), path))
    for done, path in enumerate(waiting):
        if time.time() - started > INDEXING_SECONDS:
            listing.problems[f"{len(waiting) - done:,} files, from {path} on"] = "not indexed yet; ask again"
            break
        status = listing.files[path]
        _add_file(database, root, path, "" if abs(started - status.st_mtime) < RECENT_SECONDS else _stamp(status))
    _link(database, Linker(root, listing.files))
    database.commit()


def _add_file(database: sqlite3.Connection, root: Path, path: str, stamp: str) -> None:
    text, outline, problem = "", Outline([], [], []), ""
    try:
        text = read_source(root / path)
        outline = _outline(text, language_of(path))
    except ToolError as error:
        problem = f"{error}; searched as plain text" if text else str(error)
    except OSError as error:
        problem = str(error.strerror)
    body, head = count_terms(text), count_terms(text[:HEAD_CHARACTERS])
    names = count_terms(" ".join(symbol.short_name for symbol in outline.symbols))
    sites = defaultdict(list)
    for call in outline.calls:
        sites[call.name].append((call.line, call.receiver))
    row = (path, stamp, problem, sum(body.values()))
    file = database.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
    rows: dict[str, list[tuple[object, ...]]] = {
        "outlines VALUES (?, ?, ?)": [(file, json.dumps(outline.symbols), json.dumps(outline.imports))],
        "terms VALUES (?, ?, ?, ?, ?)": [
            (term, file, n, names.get(term, 0), head.get(term, 0)) for term, n in body.items()
        ],
        "definitions VALUES (?, ?)": [(symbol.short_name.lower(), file) for symbol in outline.symbols],
        "calls VALUES (?, ?, ?)": [(name, file, json.dumps(lines)) for name, lines in sites.items()],
    }
    for table, values in rows.items():
        database.executemany(f"INSERT OR IGNORE INTO {table}", values)


def _outline(text: str, language: str) -> Outline:
    """The parsers are imported here, since a warm query needs none of them."""
    if not language:
        return Outline([], [], [])
    if language == "python":
        from codebase.outline_python import outline_python

        return outline_python(text)
    if len(text) > MAX_MEAN_LINE * (text.count("\n") + 2):
        raise ToolError("minified")
    from codebase.outline_patterns import outline_by_patterns

    return outline_by_patterns(text, language)


def _link(database: sqlite3.Connection, linker: Linker) -> None:
    """Resolve every import again: a new or deleted file can change what an untouched one means."""
    database.execute("DELETE FROM links")
    for path, imports in database.execute("SELECT path, imports FROM outlines JOIN files ON file = id").fetchall():
        links = linker.links(path, [Import(*wanted) for wanted in json.loads(imports)])
        database.executemany("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?)", [(path, *link) for link in links])
