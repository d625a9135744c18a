"""Fields without a model: those that name keys of the records are picked from them."""

from __future__ import annotations

from collections.abc import Sequence

from capabilities.common.tables.sql import Database, quote
from capabilities.engine.cards.model import loose_name
from capabilities.engine.reading.database import Tables, fit_rows, load_records, main_columns, rows_line, select
from capabilities.engine.reading.evidence import counted
from capabilities.engine.reading.keys import TITLE_KEYS, first_of
from capabilities.engine.reading.rawfile import RawFile
from capabilities.engine.reading.records import Records
from capabilities.engine.reading.request import Found


def key_named(name: str, keys: Sequence[str]) -> str | None:
    """`user_login` names `user.login`, and so does `user`, or `login` if no other key ends in it."""
    wanted = loose_name(name.replace(".", ""))
    same = [key for key in keys if loose_name(key.replace(".", "")) == wanted]
    inside = [key for key in keys if loose_name(key.rpartition(".")[0]) == wanted]
    endings = [key for key in keys if loose_name(key.rpartition(".")[2]) == wanted]
    return next(iter(same), None) or first_of(TITLE_KEYS, inside) or (endings[0] if len(endings) == 1 else None)


def some_records(raw: RawFile, records: Records, numbers: Sequence[int]) -> Database:
    """A table of these records alone: by their index in JSON, else by their line."""
    if records.form == "json":
        texts = [raw.read(*records.spans[number]) for number in numbers]
        data = b"[%s]" % b",".join(text[text.find(b"{") :] if text.startswith(b'"') else text for text in texts)
    else:
        lines = [raw.read(raw.line_start(number), raw.line_start(number + 1)).rstrip() for number in numbers]
        data = raw.read(records.body[0], records.rows_start) + b"\n".join(lines)
        data = data if records.form == "delimited" else b"[%s]" % b",".join(lines)
    return Database.of_tables(load_records(data, records))


def pick_fields(tables: Tables, numbers: Sequence[int]) -> Found | None:
    """`fields` for one record and `rows` for many: of the records that the goal singles out, or else of all."""
    records = tables.shape.records
    database = some_records(tables.raw, records, numbers) if records and numbers else tables.open_data()
    columns = list(main_columns(database))
    keys = {name: key for name in tables.search.fields if (key := key_named(name, columns))}
    if not keys:
        return None
    rows = select(database, f"SELECT {', '.join(map(quote, keys.values()))} FROM data")
    source = counted(records.count if records else len(rows), "record")
    if len(rows) == 1:
        return Found(fields=dict(zip(keys, rows[0])), summary=f"1 of {source}." if numbers else "")
    found = fit_rows(list(keys), iter(rows), tables.search.tokens)
    found.summary = rows_line(found, source).replace("OFFSET", "sql with OFFSET")
    return found
