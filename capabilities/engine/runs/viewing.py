"""What the page asks about a run's output by itself. No host sees any of it, so none of it is logged as a cost."""

from __future__ import annotations

import mmap
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from capabilities.common.jsondata import encode
from capabilities.engine import limits, worker
from capabilities.engine.programs import Clock, Programs
from capabilities.engine.reading.evidence import GAP
from capabilities.engine.reading.rawfile import RawFile, open_raw, printable, readable
from capabilities.engine.reading.request import Origin, Search

MARGIN_BYTES = 1000  # of a long line, on each side of a place in it
MAX_PIECES = 40  # of a passage, that are looked for
LINE_COLUMNS = ("n", "text")
LOG_COLUMNS = (*LINE_COLUMNS, "level", "time", "kind")  # the last three are null in any other text


@dataclass(frozen=True)
class Table:
    name: str  # these two as a statement spells them
    columns: list[str]


@dataclass(frozen=True)
class Schema:
    tables: list[Table]
    has_raw_lines: bool  # the table `lines` has those of the raw file, and not of the file that the table reader read


@dataclass(frozen=True)
class Place:
    """A stretch of one line, in four parts. The middle two are a piece of a passage, split at the place."""

    before: str
    lead: str
    rest: str
    after: str


def read_schema(search: Search) -> Schema:
    """The table reader is slow to import, and only a child needs it."""
    from capabilities.common.tables.names import spell
    from capabilities.engine.reading.database import Tables
    from capabilities.engine.reading.shape import recognise

    with open_raw(search.raw) as exact:
        if exact.describe_binary():
            return Schema([], has_raw_lines=False)
        with readable(exact) as raw:
            source = Tables(raw, recognise(raw), search)
            own = source.open_data().columns if source.has_records else {}
    tables = [Table(spell(name), list(map(spell, columns))) for name, columns in own.items()]
    if not search.origin.table:
        tables.append(Table("lines", list(LOG_COLUMNS if source.shape.name == "log" else LINE_COLUMNS)))
    return Schema(tables, has_raw_lines=not search.origin.table)


def schema_of(programs: Programs, raw: Path, origin: Origin) -> Schema:
    """The tables that `sql` has over an output."""
    return worker.call(programs, partial(read_schema, Search(raw, origin=origin)), Clock(limits.SQL_SECONDS))


def find_piece(data: mmap.mmap, start: int, end: int, pieces: list[bytes], wanted: int) -> int:
    """Where one piece of a passage lies, or -1. Records repeat each other, so go by a piece that occurs only once."""
    nearest = sorted(range(len(pieces)), key=lambda index: abs(index - wanted))[:MAX_PIECES]
    for index in nearest:
        found = data.find(pieces[index], start, end)
        if found >= 0 and found == data.rfind(pieces[index], start, end):
            if index > wanted:
                return data.rfind(pieces[wanted], start, found)
            return data.find(pieces[wanted], found, end)
    return data.find(pieces[wanted], start, end)


def margins(raw: RawFile, line: tuple[int, int], piece: tuple[int, int]) -> tuple[str, str]:
    start = raw.character_start(max(line[0], piece[0] - MARGIN_BYTES))
    end = raw.character_start(min(line[1], piece[1] + MARGIN_BYTES))
    before = (GAP if start > line[0] else "") + raw.text(start, piece[0])
    after = raw.text(piece[1], end).rstrip("\r\n") + (GAP if end < line[1] else "")
    return printable(before), printable(after)


def place_in_line(path: Path, line: int, before: str, after: str) -> Place | None:
    """Find a place in a line, given a passage's text before and after it, with its gaps."""
    *earlier, lead = before.split(GAP)
    rest, *later = after.split(GAP)
    pieces = [encode(piece) for piece in (*earlier, lead + rest, *later)]
    wanted = len(earlier)
    with open_raw(path) as raw:
        start = raw.line_start(line)
        end = raw.line_start(line + 1)
        if start == end or not pieces[wanted]:
            return None
        with mmap.mmap(raw.file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            found = find_piece(data, start, end, pieces, wanted)
        if found < 0:
            return None
        left, right = margins(raw, (start, end), (found, found + len(pieces[wanted])))
    return Place(left, lead, rest, right)
