"""The limit on the memory that one statement may take."""

from __future__ import annotations

import resource
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import length_hint
from pathlib import Path
from typing import Any

from capabilities.common.errors import Failure

MEGABYTE = 1 << 20
MAX_MEGABYTES = 512  # sorting and grouping spill to disk, so only huge values come near it
HUGE_ROW_CHARACTERS = MEGABYTE
MAX_HUGE_MEGABYTES = 64  # of all the huge rows of one result: four times the largest cell that a file may have
GIVEN_LIMITS = resource.getrlimit(resource.RLIMIT_AS)


def address_space() -> int | None:
    """How many bytes this process has mapped. Only Linux tells, and only Linux would hold it to a limit."""
    try:
        pages = Path("/proc/self/statm").read_text().split()[0]
    except OSError:
        return None
    return int(pages) * resource.getpagesize()


def limit_sqlite(connection: sqlite3.Connection) -> None:
    """Hold SQLite to the limit, on any system. It applies to the whole process, for good."""
    connection.execute(f"PRAGMA hard_heap_limit = {MAX_MEGABYTES * MEGABYTE}").fetchall()


@contextmanager
def limited_memory() -> Iterator[None]:
    """Hold the whole process to the limit, since our functions and a result's rows take Python's memory too."""
    used = address_space()
    given, most = GIVEN_LIMITS
    wanted = (used or 0) + MAX_MEGABYTES * MEGABYTE
    is_lower = used is not None and (given == resource.RLIM_INFINITY or wanted < given)
    if is_lower:
        resource.setrlimit(resource.RLIMIT_AS, (wanted, most))
    try:
        yield
    finally:
        if is_lower:
            resource.setrlimit(resource.RLIMIT_AS, GIVEN_LIMITS)


def out_of_memory() -> Failure:
    return Failure(
        "bad_sql", f"The query needs more than {MAX_MEGABYTES} MB of memory, the limit for SQL. Ask for less at once."
    )


def within_size(rows: Iterable[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
    """Rows, until the huge ones add up to more than their reader should have to hold."""
    total = 0
    for row in rows:
        if sum(map(length_hint, row)) > HUGE_ROW_CHARACTERS:
            total += sum(len(value) for value in row if isinstance(value, str))  # binary data is never shown
            if total > MAX_HUGE_MEGABYTES * MEGABYTE:
                raise Failure(
                    "bad_sql",
                    f"The result has more than {MAX_HUGE_MEGABYTES} MB in rows of over 1 MB, the limit on memory "
                    "for a result of SQL. Shorten its values with substr(), or add a LIMIT.",
                )
        yield row
