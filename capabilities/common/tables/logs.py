"""Tells a log from a table. Its lines may hold commas, but its first line is no header."""

from __future__ import annotations

import re

from capabilities.common.tables.delimited import SEPARATORS, choose_layout
from capabilities.common.tables.grid import SAMPLE_ROWS

LOG_NAME = re.compile(r"\.log([.-][0-9-]+)?(\.gz)?$", re.IGNORECASE)
# What may close a cell that holds a time, such as " PM", " UTC" or " +0100", and then the end of the cell.
CELL_END = r'(?: ?(?:[AaPp]\.?[Mm]\.?|[A-Z]{1,4}|[-+]?[0-9][0-9:]{0,4})\b){0,3}[]" ]*(?:[,;|\t]|$)'
TIME = r"[0-9]:[0-5][0-9]:[0-5][0-9](?:[.,][0-9]+)?(?![.0-9])"
LEVEL = "TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL|CRITICAL"
LOG_LINE = re.compile(rf"(?:[^,;|\t]{{0,80}}?{TIME}(?!{CELL_END})[^\s,;|]{{0,12}} +|\[?(?:{LEVEL})[]: ]+)[^\s,;|]")
MAX_LINE_CHARACTERS = 2000  # that are looked at
MIN_LOG_SHARE = 0.5  # of the lines; the rest may be traces and other output
MIN_REGULARITY = 0.9  # of a table in a file that is named as a log


def is_log(path: str, start: str) -> bool:
    """Whether a file that begins so is a log: most lines have a time or a level and then words, under no header."""
    lines = [line[:MAX_LINE_CHARACTERS] for line in start.splitlines() if line.strip()][:SAMPLE_ROWS]
    entries = [line for line in lines if not line.startswith((" ", "\t", "#"))]
    if not entries:
        return False
    is_named = bool(LOG_NAME.search(path))
    if is_named and choose_layout(entries).regularity < MIN_REGULARITY:
        return True
    first = entries[0]
    is_header = not LOG_LINE.match(first) and (" " not in first.strip() or any(mark in first for mark in SEPARATORS))
    matches = sum(bool(LOG_LINE.match(line)) for line in entries)
    return not is_header and matches > MIN_LOG_SHARE * len(entries)
