"""The one way from a file of any kind to its tables."""

from __future__ import annotations

import re

from capabilities.common.errors import ToolError
from capabilities.common.tables.files import load_delimited, load_json
from capabilities.common.tables.table import Table
from capabilities.common.textio import decode, read_sample

SQLITE_MAGIC = b"SQLite format 3\0"
JSON_NAME = re.compile(r"\.((geo|nd)?json|jsonl)(\.gz)?$", re.IGNORECASE)
JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{"])')
MARKUP_START = re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE)


def is_database(path: str) -> bool:
    """Whether the file is SQLite's own, which is opened and not loaded."""
    return read_sample(path).startswith(SQLITE_MAGIC)


def load_tables(path: str) -> list[Table]:
    """The tables of a text file."""
    start = decode(read_sample(path))
    if MARKUP_START.match(start):
        raise ToolError(f"{path} is HTML or XML. Read it with read_file, or export the table as CSV.")
    return load_json(path) if JSON_NAME.search(path) or JSON_START.match(start) else [load_delimited(path)]
