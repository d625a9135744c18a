"""Says what is wrong with a statement: SQLite's words first, then the likely cure, then a few of the names to use."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

from capabilities.common.tables.names import excerpt, spell

MAX_MESSAGE_CHARACTERS = 160  # of SQLite's words, which may quote the whole statement
MAX_LISTED_CHARACTERS = 300  # of the names
MAX_NEAR_NAMES = 3
MAX_DESCRIBED_TABLES = 3  # of more, only the names are given
WRITING = re.compile(r"not authorized|authorization denied|readonly|one statement|may not be modified|cannot modify")

Columns = dict[str, dict[str, str]]  # table: column: type


def nearest(wrong: str, names: Iterable[str]) -> list[str]:
    """The names that end in a wrong one, or else those that are spelt like it or hold it."""
    known = {name.lower(): name for name in names}
    wrong = wrong.lower()
    near = [name for name in known if name.endswith("." + wrong)]
    near = near or difflib.get_close_matches(wrong, known, MAX_NEAR_NAMES)
    near = near or [name for name in known if wrong.rpartition(".")[2] in name]
    return [known[name] for name in near[:MAX_NEAR_NAMES]]


def first_names(names: Iterable[str], room: int) -> list[str]:
    listed = []
    for name in map(spell, names):
        room -= len(name) + len(", ")
        if room < 0:
            break
        listed.append(name)
    return listed


def all_columns_query(table: str) -> str:
    literal = table.replace("'", "''")
    return f"SELECT name FROM pragma_table_info('{literal}')"


def describe(table: str, columns: dict[str, str], room: int) -> str:
    listed = first_names(sorted(columns, key=lambda name: name.count(".")), room)  # nested keys last
    if len(listed) < len(columns):
        listed.append(f"and {len(columns) - len(listed)} more: {all_columns_query(table)}")
    return f"{spell(table)}({', '.join(listed)})"


def names_to_use(columns: Columns) -> str:
    if len(columns) <= MAX_DESCRIBED_TABLES:
        return "; ".join(
            describe(table, names, MAX_LISTED_CHARACTERS // len(columns)) for table, names in columns.items()
        )
    listed = first_names(columns, MAX_LISTED_CHARACTERS)
    if len(listed) < len(columns):
        listed.append(f"and {len(columns) - len(listed)} more: SELECT name FROM sqlite_master")
    return f"the tables {', '.join(listed)}"


def advise(message: str, columns: Columns) -> str:
    kind, _, wrong = message.partition(": ")
    if kind == "no such table":
        near = nearest(wrong, columns)
    elif kind == "no such column":
        for table, names in columns.items():
            if wrong.lower() in map(str.lower, names):
                return f" It is a column of {spell(table)}."
        near = nearest(wrong, (name for names in columns.values() for name in names))
    else:
        return ""
    if near:
        return f" Did you mean {' or '.join(map(spell, near))}?"
    return " Text goes in 'single quotes'." if kind == "no such column" else ""


def explain(message: str, columns: Columns, read: Columns) -> str:
    """SQLite's complaint, and the next step. `read` holds those of the tables that the statement names."""
    if WRITING.search(message):
        return "The sql can only read. Give one SELECT statement."
    message = excerpt(message.rstrip("."), MAX_MESSAGE_CHARACTERS)
    is_about_one = len(columns) > MAX_DESCRIBED_TABLES and read and not message.startswith("no such table")
    names = names_to_use(read if is_about_one else columns)
    return f"SQL error: {message}.{advise(message, columns)}" + (f" Use {names}." if names else "")
