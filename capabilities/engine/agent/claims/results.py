"""What code worked out for a tiny agent: the rows of its SQL, its counts of matches, and overviews."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from io import BytesIO, StringIO

from capabilities.common.jsondata import encode
from capabilities.common.tokens import clip, estimate_tokens
from capabilities.engine.agent.claims.moments import When
from capabilities.engine.agent.claims.numerals import parse_number
from capabilities.engine.agent.claims.search import Place, Value, find_quote, ways_to_read
from capabilities.engine.digest import Evidence, row_text
from capabilities.engine.reading.evidence import counted
from capabilities.engine.reading.rawfile import RawFile
from capabilities.engine.reading.request import Found, Search, is_exact

STATEMENT_TOKENS = 120  # as evidence shows it
ROW_TOKENS = 60
MAX_ROUNDING = Decimal("0.01")  # of a result: 12.3456 may be given as 12.3, but not as 12
TIMES = re.compile(r"(?<![^ ])x(?=[0-9][0-9,]*(?!\w))")  # the x of x147, which would make a name of the count
LITERAL = r"'(?:[^']|'')*'|-?[0-9]+(?:\.[0-9]+)?"
INNERMOST = re.compile(r"\(([^()]*)\)")
SELECTED = re.compile(r"\bselect\b(?: distinct\b)?(.*?)(?=\b(?:from|union|except|intersect)\b|$)", re.IGNORECASE)
CONSTANT = re.compile(rf"(?:^|,) ?({LITERAL})(?: (?:as )?\S+?)? ?(?=,|$)", re.IGNORECASE)
PRINTED_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
READS_A_TABLE = re.compile(r"\bfrom\b(?!.*\bvalues ?\()", re.IGNORECASE)


def constants_of(sql: str) -> Iterator[str]:
    """The literals that a statement selects just as they are written, and so does not compute."""
    parts = []
    while inner := INNERMOST.search(sql):
        parts.append(inner[1])
        sql = f"{sql[: inner.start()]}_{sql[inner.end() :]}"
    for part in (sql, *parts):
        for selected in SELECTED.findall(part):
            yield from CONSTANT.findall(selected)


def rounds_to(exact: Decimal, value: Decimal) -> bool:
    last_place = Decimal(1).scaleb(min(int(value.as_tuple().exponent), 0))
    return abs(exact - value) <= min(last_place / 2, abs(exact) * MAX_ROUNDING)


def is_cell(cell: object, value: Value) -> bool:
    text = str(cell).strip()
    if isinstance(value, When):
        return Place.of(text).find(value) is not None
    if isinstance(cell, (int, float)):
        number = parse_number(value) if isinstance(value, str) and not re.search(r"[^\W\d]", value) else value
        return isinstance(number, Decimal) and Decimal(text).is_finite() and rounds_to(Decimal(text), number)
    return cell is not None and text.casefold() == str(value).casefold()


@dataclass(eq=False)
class Result:
    kind: str  # sql, search or overview
    statement: str = ""
    lines: list[str] = field(default_factory=list)  # as the agent saw them, and may quote them
    rows: list[list[object]] = field(default_factory=list)  # the same as cells, for SQL
    count: int | None = None  # of its matches or rows, where that says something about the output
    tally: str = ""  # that count in words
    code: str | None = None  # why it is not the whole story, if it is not
    advice: str = ""
    is_sound: bool = True  # the output that it read is complete
    is_printed: bool = False  # its rows are lines of the raw file too, which say nothing without their statement

    @property
    def is_empty(self) -> bool:
        return self.count == 0 or self.rows in ([[0]], [[None]])

    @cached_property
    def raw(self) -> RawFile:
        return RawFile(BytesIO(encode(TIMES.sub("×", "\n".join(self.lines)))))

    def is_given(self, value: Value) -> bool:
        """Whether the agent wrote this value into its statement, only to read it back."""
        return self.kind == "sql" and any(Place.of(text).find(value) for text in constants_of(self.statement))

    def quoted(self, quote: str) -> Iterator[Place]:
        for pieces in ways_to_read(TIMES.sub("×", quote)):
            yield from find_quote(self.raw, pieces)

    def has_any(self, quotes: list[str]) -> bool:
        return any(next(self.quoted(quote), None) for quote in quotes)

    def line_of(self, place: Place, position: int) -> str:
        return self.lines[place.line(position) - 1]

    def rows_with(self, value: Value) -> list[str]:
        """The rows of which a value is a whole cell, or else the tally if it is the count."""
        rows = [line for line, row in zip(self.lines, self.rows) if any(is_cell(cell, value) for cell in row)]
        return rows or ([self.tally] if self.count is not None and is_cell(self.count, value) else [])

    def evidence(self, lines: list[str]) -> Evidence:
        shown = "; ".join(clip(line.strip(), ROW_TOKENS) for line in lines)
        return Evidence(self.kind, f"{clip(self.statement, STATEMENT_TOKENS)} → {shown}" if self.statement else shown)


def of_sql(sql: str, rows: list[list[object]], total_rows: int) -> Result | None:
    statement = " ".join(sql.split())
    if not READS_A_TABLE.search(statement):
        return None
    result = Result("sql", statement, list(map(row_text, rows)), rows, tally=counted(total_rows, "row"))
    is_aggregate = len(rows) == 1 and any(isinstance(cell, (int, float)) for cell in rows[0])
    if not rows or not (is_aggregate or re.search(r"\blimit\b", statement, re.IGNORECASE)):
        result.count = total_rows
    return result


def as_cell(text: str) -> object:
    return json.loads(text) if PRINTED_NUMBER.fullmatch(text) else text or None


def of_printed(sql: str, text: str) -> Result | None:
    """The table reader's own result: CSV under a header. A wide one, or one with a note, is quoted like any output."""
    if any(line.startswith(("Note: ", "{")) or estimate_tokens(line) > ROW_TOKENS for line in text.split("\n")):
        return None
    rows = [list(map(as_cell, row or [""])) for row in csv.reader(StringIO(text, newline=""))][1:]
    result = of_sql(sql, rows, len(rows))
    return replace(result, is_printed=True) if result else None


def of_search(search: Search, found: Found) -> Result | None:
    """Words have no count, unless they are nowhere."""
    count = found.matches if is_exact(search.query) else None
    if count is None and found.evidence:
        return None
    statement = f"{search.query} in lines {search.lines}" if search.lines else search.query
    kinds = [passage.label + " ".join(passage.text.split()) for passage in found.evidence if passage.count]
    return Result("search", statement, kinds, count=count or 0, tally=counted(count or 0, "match"))


def of_overview(found: Found) -> Result | None:
    lines = found.overview.text.split("\n") if found.overview else []
    if found.code == "no_match" and found.advice:
        lines.append(found.advice)
    return Result("overview", lines=lines) if lines else None


def result_of(search: Search, found: Found) -> Result | None:
    """What one look at an output computed, if anything."""
    if found.binary or search.is_paging:
        return None
    if search.sql:
        result = of_sql(search.sql, found.rows or [], found.total_rows or 0) if found.columns else None
    elif search.exact:
        result = of_search(search, found)
    else:
        result = of_overview(found)
    if result:
        result.code = found.code
        result.advice = found.advice or ""
        result.is_sound = not search.origin.code
    return result
