"""The one way from a file of any kind to its tables."""

from __future__ import annotations

import re

from capabilities.common.errors import ToolError
from capabilities.common.tables.grid_tables import load_delimited
from capabilities.common.tables.json_tables import load_json
from capabilities.common.tables.logs import is_log
from capabilities.common.tables.table import NotATable, Table
from capabilities.common.textio import ZIP_MAGIC, binary_kind, decode, encoding_note, read_sample

SQLITE_MAGIC = b"SQLite format 3\0"
JSON_NAME = re.compile(r"\.((geo|nd)?json|json[lc])(\.gz)?$", re.IGNORECASE)
JSON_START = re.compile(r'\s*(\{\s*["}/]|\[\s*[\[\]{"/])')
MARKUP_START = re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE)


def is_database(path: str) -> bool:
    """Whether the file is SQLite's own, which is opened and not loaded."""
    return read_sample(path).startswith(SQLITE_MAGIC)


def is_json(path: str, start: str) -> bool:
    """JSON Lines may begin with a line of something else."""
    if JSON_NAME.search(path) or JSON_START.match(start):
        return True
    return 2 * start.count('\n{"') >= start.rstrip().count("\n") > 1 and not start.partition("\n")[0].isidentifier()


def load_tables(path: str, encoding: str = "") -> list[Table]:
    """The tables of a workbook or a text file. The first is the one that SQL knows as `data`."""
    sample = read_sample(path)
    if sample.startswith(ZIP_MAGIC):
        from capabilities.common.tables.workbook import load_workbook  # zipfile and xml are slow to import

        return load_workbook(path)
    start = decode(sample, encoding=encoding)
    if MARKUP_START.match(start):
        raise ToolError(f"{path} is HTML or XML. Read it with read_file, or export the table as CSV.")
    if is_json(path, start):
        tables = load_json(path, encoding)
    elif not binary_kind(sample) and is_log(path, start):
        raise NotATable(f"{path} is a log, not a table: it has no columns. Read it with read_file.")
    else:
        tables = [load_delimited(path, encoding)]
    if note := encoding_note(path, encoding):
        tables[0].notes.append(note)
    return tables
