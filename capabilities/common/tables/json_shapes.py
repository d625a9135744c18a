"""The shapes in which JSON holds records: lists, objects under their ids, and the orientations of pandas."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import Any

from capabilities.common.jsondata import Json
from capabilities.common.tables.names import unique_names
from capabilities.common.tables.table import MAX_COLUMNS

ROW_KEYS = ("data", "rows", "values")  # beside "columns"
ROW_LABEL = re.compile(r"[0-9]+|[0-9]{4}-[0-9]{2}-[0-9]{2}.*")  # a row's number, id or time
YEAR_OR_STATUS = re.compile(r"[1-5][0-9]{2}|(?:19|20)[0-9]{2}")  # which head columns as often as rows


def as_records(value: object) -> list[Any] | None:
    """A value's rows, if it has any."""
    if isinstance(value, list) and value:
        return list_records(value)
    if isinstance(value, dict) and value:
        return described_records(value) or column_records(value) or object_records(value)
    return None


def are_all(items: Iterable[object], kind: type) -> bool:
    return all(isinstance(item, kind) for item in items)


def list_records(items: list[Any]) -> list[Any] | None:
    """The rows of a list of objects, or of a list of lists whose first may be a header."""
    if not are_all(items, list):
        return items if any(isinstance(item, dict) for item in items) else None
    header, *rows = items
    return named_rows(header, rows) or items


def named_rows(header: list[Any], rows: list[Any]) -> list[Json]:
    if not are_all(header, str) or not all(isinstance(row, list) and len(row) <= len(header) for row in rows):
        return []
    names = unique_names(header, "column")
    return [dict(zip(names, row)) for row in rows]


def with_keys(keys: Iterable[object], records: Iterable[Json]) -> list[Json]:
    return [{"_key" if "key" in record else "key": key, **record} for key, record in zip(keys, records)]


def is_counting(keys: Iterable[object]) -> bool:
    """Whether keys are just 0, 1, 2, and so say nothing."""
    return all(str(key) == str(place) for place, key in enumerate(keys))


def described_records(value: Json) -> list[Any] | None:
    """The rows that stand beside their description, and nothing else: pandas' `split` and `table`."""
    rows = next((value[key] for key in ROW_KEYS if isinstance(value.get(key), list)), None)
    if not rows:
        return None
    if value.keys() == {"schema", "data"} and isinstance(value["schema"], dict) and "fields" in value["schema"]:
        return list_records(rows)
    if len(value.keys() - {"columns", "index"}) > 1 or not isinstance(value.get("columns"), list):
        return None
    records = named_rows([str(name) for name in value["columns"]], rows)
    index = value.get("index")
    has_keys = isinstance(index, list) and len(index) == len(rows) and not is_counting(index)
    return with_keys(value["index"], records) if has_keys else records


def kinds_of(values: Iterable[object]) -> set[type]:
    return {float if type(value) is int else type(value) for value in values if value is not None}


def are_row_labels(keys: Collection[str]) -> bool:
    return all(map(ROW_LABEL.fullmatch, keys)) and not all(map(YEAR_OR_STATUS.fullmatch, keys))


def holds_columns(value: dict[str, Json]) -> bool:
    """Whether objects with the same keys are columns rather than records, going by those keys."""
    first = next(iter(value.values()))
    if len(value) == 1:
        return len(first) > 1 and is_counting(first) and dict not in kinds_of(first.values())
    if is_counting(first):
        return True
    return not are_row_labels(value) and (len(first) > MAX_COLUMNS or are_like_columns(value))


def are_like_columns(value: dict[str, Json]) -> bool:
    """The cells of a column are of one kind, while those of a record, and whole columns, tend to differ."""
    labels = next(iter(value.values())).keys()
    kinds = [kinds_of(inner.values()) for inner in value.values()]
    if any(len(kind) > 1 or dict in kind for kind in kinds):
        return False
    if are_row_labels(labels) or (len(labels) > 1 and len(set().union(*kinds)) > 1):
        return True
    exact = {frozenset(map(type, inner.values())) for inner in value.values()}  # pandas writes 2.0 in a real column
    return len(labels) > len(value) and exact == {frozenset([int]), frozenset([float])}


def are_even_objects(value: Json) -> bool:
    first = next(iter(value.values()))
    return all(isinstance(inner, dict) and inner and inner.keys() == first.keys() for inner in value.values())


def may_be_columns(document: object, rows: int) -> bool:
    """Whether objects that were read as rows could as well be columns: they are few, long, and all of numbers."""
    if not isinstance(document, dict) or len(document) != rows or not are_even_objects(document):
        return False
    are_numbers = all(kinds_of(inner.values()) == {float} for inner in document.values())
    return are_numbers and len(next(iter(document.values()))) > rows and not are_row_labels(document)


def column_records(value: Json) -> list[Any] | None:
    """The rows of columns that are each an object with the rows' labels for keys, as pandas writes by default."""
    if not are_even_objects(value) or not holds_columns(value):
        return None
    first = next(iter(value.values()))
    records = [{name: inner[label] for name, inner in value.items()} for label in first]
    return records if is_counting(first) else with_keys(first, records)


def object_records(value: Json) -> list[Any] | None:
    """The rows of like objects under their ids, or of lists of one length under their names."""
    items = list(value.values())
    if len(items) < 2:
        return None
    if all(isinstance(item, dict) and item.keys() & items[0].keys() for item in items):
        return with_keys(value, items)
    if all(isinstance(item, list) and len(item) == len(items[0]) and not as_records(item) for item in items):
        return [dict(zip(value, row)) for row in zip(*items)]
    return None
