"""Loads delimited, JSON and JSON Lines files as tables."""

from __future__ import annotations

import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from capabilities.common.errors import ToolError
from capabilities.common.tables.delimited import CHUNK_CHARACTERS, Delimited, Row, filled, quote_row
from capabilities.common.tables.names import MAIN, unique_names
from capabilities.common.tables.table import BATCH_ROWS, Column, Table, check_width
from capabilities.common.textio import open_text

TOTAL_LABEL = re.compile(r"(grand )?totals?|sum|summe|gesamt(summe)?|totale|totaal|合计|合計", re.IGNORECASE)
MAX_FOOTER_ROWS = 5
MAX_OUTSIDE_CHARACTERS = 300  # of the JSON values that belong to no row
HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")  # JSON can spell one, and SQLite refuses it
NEXT_VALUE = re.compile(r"\S")
DECODER = json.JSONDecoder(strict=False)  # which lets tabs and line breaks stand in strings

Keys = tuple[str, ...]  # the way to a nested field


def load_delimited(path: str) -> Table:
    """A CSV or TSV file. A closing total or remark is no row: it would be counted and summed with the others."""
    file = Delimited(path)
    table = Table(MAIN)
    for name in file.header:
        table.add_column(name)
    rows = iter(file)
    batch = list(itertools.islice(rows, BATCH_ROWS))
    while following := list(itertools.islice(rows, BATCH_ROWS)):
        if len(following) < BATCH_ROWS:
            batch += following
            break
        table.add_batch(zip(*batch), len(batch))
        batch = following
    footer = count_footer(batch)
    body = batch[: len(batch) - footer]
    if body:
        table.add_batch(zip(*body), len(body))
    table.notes += file.notes
    if footer:
        table.notes.append(f"Left out below the rows: {', '.join(map(quote_row, batch[-footer:]))}.")
    table.columns = [column for column in table.columns if column.name or any(column.cells())]
    table.finish(decimal_comma=file.separator == ";")
    return table


def count_footer(rows: list[Row]) -> int:
    """How many of the last rows are totals, or lone remarks under rows that are otherwise well filled."""
    body = rows[: max(len(rows) - MAX_FOOTER_ROWS, len(rows) // 2)]
    is_full = all(len(filled(row)) > 2 for row in body)

    def is_footer(row: Row) -> bool:
        label, *others = filled(row)
        if TOTAL_LABEL.fullmatch(label.rstrip(": ")):  # unless it is the name of a firm, in a row like any other
            return len(filled(row)) < max(len(filled(other)) for other in body) or adds_up(rows, row)
        return is_full and not others and len(label.split()) > 2

    return len(list(itertools.takewhile(is_footer, reversed(rows[len(body) :])))) if body else 0


def adds_up(rows: list[Row], total: Row) -> bool:
    """Whether a row holds, in some column, at least the sum of the other rows."""
    others = Table("")
    for _ in total:
        others.add_column("")
    above = list(itertools.takewhile(lambda row: row is not total, rows))
    others.add_batch(zip(*above, total), len(above) + 1)
    others.finish(decimal_comma=None)
    for column, (*cells, last) in zip(others.columns, zip(*others.rows(for_sql=True))):
        if last and column.format.type in ("integer", "real"):
            expected = sum(float(cell) for cell in cells if cell)
            if math.isclose(float(last), expected, rel_tol=1e-3) or (
                len(rows) >= BATCH_ROWS and float(last) > expected
            ):
                return True
    return False


def load_json(path: str) -> list[Table]:
    """A JSON or JSON Lines file. The largest list of records is `data`; any others are named by their keys."""
    try:
        values = read_values(path)
        first = list(itertools.islice(values, 2))
        if not first:
            raise ToolError(f"{path} is empty. Name a file that holds records.")
        if len(first) > 1:
            return [tabulate(MAIN, itertools.chain(first, values))]
        return document_tables(first[0])
    except RecursionError:
        raise ToolError(f"{path} is nested too deeply for a table. Read it as text with read_file.") from None


def read_values(path: str) -> Iterator[Any]:
    """The JSON values of a file: streamed while each is one line, and from there on read whole."""
    with open_text(path) as file:
        lines_before = 0
        while lines := file.readlines(CHUNK_CHARACTERS):
            texts = list(filter(str.strip, lines))
            try:
                values = DECODER.decode(f"[{','.join(texts)}]")  # twice as fast as line by line
            except ValueError:
                values = []
            if len(values) == len(texts):
                yield from values
            else:
                yield from split_values("".join(lines) + file.read(), path, lines_before)
            lines_before += len(lines)


def split_values(text: str, path: str, lines_before: int) -> Iterator[Any]:
    """The JSON values that follow one another in a text."""
    position = 0
    while start := NEXT_VALUE.search(text, position):
        try:
            value, position = DECODER.raw_decode(text, start.start())
        except ValueError as error:
            cause = str(error)
            if isinstance(error, json.JSONDecodeError):
                cause = f"line {lines_before + error.lineno}, column {error.colno}: {error.msg}"
            raise ToolError(f"{path} is not valid JSON ({cause}). Mend it, or read it with read_file.") from None
        yield value


def document_tables(document: object) -> list[Table]:
    """The tables of one JSON document."""
    outside: dict[str, str] = {}
    found = sorted(find_records(document, "", outside), key=lambda pair: -len(pair[1]))
    if not found:
        return [tabulate(MAIN, document if isinstance(document, list) else [document])]
    names = unique_names([MAIN, *(re.sub(r"\W|^sqlite_", "_", key) for key, _ in found[1:])], "table")
    tables = [tabulate(name, records) for name, (_, records) in zip(names, found)]
    if len(found) > 1:
        tables[0].notes.append(f"{MAIN} is the list {found[0][0]}. Other tables: {', '.join(names[1:])}.")
    if outside:
        text = ", ".join(f"{key}={value}" for key, value in outside.items())
        cut = "… (read_file has the rest)" if len(text) > MAX_OUTSIDE_CHARACTERS else ""
        tables[0].outside = f"Outside the rows: {text[:MAX_OUTSIDE_CHARACTERS]}{cut}"
    return tables


def find_records(value: object, key: str, outside: dict[str, str]) -> Iterator[tuple[str, list[Any]]]:
    """Each list of records in a document, with its dotted key. All other values go into `outside`."""
    if records := as_records(value):
        yield key, records
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from find_records(inner, f"{key}.{name}" if key else name, outside)
    else:
        outside[key] = cell_text(value)


def as_records(value: object) -> list[Any] | None:
    """A value's rows, if it has any."""
    if isinstance(value, list) and value:
        return list_records(value)
    if isinstance(value, dict) and len(value) > 1:
        return object_records(value)
    return None


def list_records(items: list[Any]) -> list[Any] | None:
    """The rows of a list of objects, or of a list of lists whose first may be a header."""
    if not all(isinstance(item, list) for item in items):
        return items if any(isinstance(item, dict) for item in items) else None
    header, *rows = items
    is_named = all(isinstance(name, str) for name in header) and all(len(row) <= len(header) for row in rows)
    if not is_named or not rows:
        return items
    names = unique_names(header, "column")
    return [dict(zip(names, row)) for row in rows]


def object_records(value: dict[str, Any]) -> list[Any] | None:
    """The rows of like objects under their ids, or of lists of one length under their names."""
    items = list(value.values())
    if all(isinstance(item, dict) and item.keys() & items[0].keys() for item in items):
        return [{"_key" if "key" in item else "key": key, **item} for key, item in value.items()]
    if all(isinstance(item, list) and len(item) == len(items[0]) and not as_records(item) for item in items):
        return [dict(zip(value, row)) for row in zip(*items)]
    return None


def tabulate(name: str, records: Iterable[Any]) -> Table:
    """Records as a table, with a column for every field that any of them has."""
    table = Table(name)
    objects = map(as_object, records)
    paths: dict[Keys, Column] = {}
    while batch := list(itertools.islice(objects, BATCH_ROWS)):
        cells = dict(flatten(batch, ()))
        for path in cells:
            if path not in paths:
                paths[path] = table.add_column(".".join(path))
        table.add_batch((cells.get(path) or [""] * len(batch) for path in paths), len(batch))
    table.finish(decimal_comma=None)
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
        if kinds != {str} or HALF_CHARACTER.search("".join(values)):
            values = list(map(repr if kinds <= {int, float} else cell_text, values))
        yield (*path, key), values


def cell_text(value: object) -> str:
    """A JSON value as a cell. True and false are 1 and 0, as in SQL, and a list stays JSON."""
    if isinstance(value, (int, float)):
        return str(value + 0)
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return HALF_CHARACTER.sub("?", text)
