"""Loads JSON and JSON Lines files as tables."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from capabilities.common.errors import ToolError
from capabilities.common.tables.column import Column
from capabilities.common.tables.json_shapes import as_records, may_be_columns
from capabilities.common.tables.json_values import JsonValues
from capabilities.common.tables.names import MAIN, unique_names
from capabilities.common.tables.settling import settle
from capabilities.common.tables.table import BATCH_ROWS, NotATable, Table, check_width

MAX_OUTSIDE_CHARACTERS = 300  # of the JSON values that belong to no row
HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")  # JSON can spell one, and SQLite refuses it

Keys = tuple[str, ...]  # the way to a nested field


def load_json(path: str, encoding: str = "") -> list[Table]:
    """A JSON or JSON Lines file. The largest list of records is `data`; any others are named by their keys."""
    file = JsonValues(path, encoding)
    values = iter(file)
    try:
        first = list(itertools.islice(values, 2))
        if not first:
            raise ToolError(f"{path} is empty. Name a file that holds records.")
        tables = document_tables(first[0]) if len(first) == 1 else [tabulate(MAIN, itertools.chain(first, values))]
    except RecursionError:
        raise ToolError(f"{path} is nested too deeply for a table. Read it as text with read_file.") from None
    tables[0].notes += file.notes
    if file.has_comments and isinstance(first[0], dict):
        tables[0].is_config = True
    elif file.bad_lines or file.is_named_lines:
        tables[0].is_config = False
    return tables


def document_tables(document: object) -> list[Table]:
    """The tables of one JSON document."""
    outside: dict[str, str] = {}
    found = sorted(find_records(document, "", outside), key=lambda pair: -len(pair[1]))
    if not found:
        return [plain_table(document)]
    names = unique_names([MAIN, *(re.sub(r"\W|^sqlite_", "_", key) for key, _ in found[1:])], "table")
    tables = [tabulate(name, records) for name, (_, records) in zip(names, found)]
    if len(found) > 1:
        tables[0].notes.append(f"{MAIN} is the list {found[0][0]}. Other tables: {', '.join(names[1:])}.")
    if may_be_columns(document, len(tables[0])):
        tables[0].notes.append("Each outer key is read as a row. If pandas wrote the file, those were its columns.")
    if outside:
        add_outside(tables, outside)
    return tables


def plain_table(document: object) -> Table:
    """A list of plain values as one column, and anything else as one row."""
    if isinstance(document, list):
        return tabulate(MAIN, document)
    try:
        table = tabulate(MAIN, [document])
    except ToolError as error:  # it has too many keys
        raise NotATable(error.summary) from None
    table.is_config = True
    return table


def add_outside(tables: list[Table], outside: dict[str, str]) -> None:
    """Say what belongs to no row. If that is too much to say, and more than the rows hold, the file is settings."""
    text = ", ".join(f"{key}={value}" for key, value in outside.items())
    is_cut = len(text) > MAX_OUTSIDE_CHARACTERS
    tables[0].outside = f"Outside the rows: {text[:MAX_OUTSIDE_CHARACTERS]}"
    if is_cut:
        tables[0].outside += "… (read_file has the rest)"
        tables[0].is_config = len(outside) > sum(len(table) * len(table.columns) for table in tables)


def find_records(value: object, key: str, outside: dict[str, str]) -> Iterator[tuple[str, list[Any]]]:
    """Each list of records in a document, with its dotted key. All other values go into `outside`."""
    if records := as_records(value):
        yield key, records
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from find_records(inner, f"{key}.{name}" if key else name, outside)
    else:
        outside[key] = cell_text(value)


def tabulate(name: str, records: Iterable[Any]) -> Table:
    """Records as a table, with a column for every field that any of them has."""
    table = Table(name)
    remaining = iter(records)
    paths: dict[Keys, Column] = {}
    while batch := list(itertools.islice(remaining, BATCH_ROWS)):
        objects = batch if set(map(type, batch)) == {dict} else list(map(as_object, batch))
        cells = dict(flatten(objects, ()))
        for path in cells:
            if path not in paths:
                paths[path] = table.add_column(".".join(path))
        table.add_batch((cells.get(path) or [""] * len(batch) for path in paths), len(batch))
    settle(table, decimal_comma=None)
    return table


def as_object(record: object) -> dict[str, Any]:
    """A record whose values have names."""
    if isinstance(record, list):
        return {f"column{place}": value for place, value in enumerate(record, 1)}
    return record if isinstance(record, dict) else {"value": record}


def flatten(objects: list[dict[str, Any]], path: Keys) -> Iterator[tuple[Keys, list[str]]]:
    """The cells of each field of some objects. Nested fields keep their whole paths, such as `owner.login`."""
    keys = dict.fromkeys(itertools.chain.from_iterable(objects))
    check_width(len(keys))
    for key in keys:
        values: list[Any] = list(map(dict.get, objects, itertools.repeat(key)))
        kinds = set(map(type, values))
        if dict in kinds:
            yield from flatten([value if isinstance(value, dict) else {} for value in values], (*path, key))
            values = [None if isinstance(value, dict) else value for value in values]
            if kinds <= {dict, type(None)}:
                continue
        if kinds != {str} or has_half_character("".join(values)):
            values = list(map(repr if kinds <= {int, float} else cell_text, values))
        yield (*path, key), values


def has_half_character(text: str) -> bool:
    return not text.isascii() and bool(HALF_CHARACTER.search(text))


def cell_text(value: object) -> str:
    """A JSON value as a cell. True and false are 1 and 0, as in SQL, and a list stays JSON."""
    if isinstance(value, (int, float)):
        return str(value + 0)
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return HALF_CHARACTER.sub("?", text)
