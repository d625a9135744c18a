"""What is wanted of a raw file, and what was found in it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

from capabilities.common.jsondata import Json
from capabilities.engine.digest import Digest, Evidence, Overview

# The names of paging parameters, without case or separators.
PAGE_SIZE = re.compile(r"perpage|pagesize|limit|max(?:results|count|items|records)|first|top")
PAGE_START = re.compile(
    r"page(?:number|token)?|(?:start|next)?cursor|offset|skip|start(?:at|index)|after|next(?:page)?token"
)
PHRASE = re.compile(r'["“](.+)["”]')
SLASHED = re.compile(r"/(.+)/(i?)")
LINES = "lines(n, text, level, time, kind)"
MIN_ROOM = 20  # tokens, which a search needs to make progress
TABLE_COPY = "data-file.db"  # beside the raw file: the table reader's file, as it was first loaded


def is_exact(query: str) -> bool:
    return bool(PHRASE.fullmatch(query.strip()) or SLASHED.fullmatch(query.strip()))


@dataclass
class Origin:
    """What a run's call says about its output. A run's record keeps it, for `expand`."""

    table: str = ""  # the file that the table reader read, on which `sql` runs
    encoding: str = ""
    paging: Json = field(default_factory=dict)  # the tool's paging parameters, with the values that they had
    page_size: int = 0  # if the tool was asked for one within the limit that it declares, and so is held to it
    is_computed: bool = False  # the tool was given SQL of its own
    took_goal: bool = False  # or the goal, to choose by
    code: str = ""  # if a call failed or its output was cut
    failure: str = ""


@dataclass
class Search:
    raw: Path
    tokens: int = 450  # the most that what is found may cost
    query: str = ""  # a goal or words to rank by; without any, the output is surveyed
    exact: bool = False  # the host's own query: a "phrase" or /pattern/ matches exactly, and only hits are shown
    lines: str = ""
    around: int = 0
    sql: str = ""
    fields: list[str] = field(default_factory=list)  # to pick from records
    subject: str = ""  # the names of the files that were read, whose words single nothing out
    span: tuple[int, int] | None = None  # read only these bytes, which begin with a line
    tail: bool = False  # the tool failed, or was a command that writes: favour errors and the end
    origin: Origin = field(default_factory=Origin)

    @property
    def is_paging(self) -> bool:
        return bool(self.lines) and not self.query and not self.sql


@dataclass
class Found:
    evidence: list[Evidence] = field(default_factory=list)
    shown_lines: int = 0
    total_lines: int = 0
    summary: str = ""  # the line that closes a reply: how much is shown, and how to go on
    shown_records: int | None = None
    matches: int | None = None
    shown_matches: int | None = None
    next: str | None = None
    weak: bool | None = None
    whole: bool | None = None
    absent: list[str] | None = None  # the query's words that the output lacks
    binary: str | None = None
    notes: list[str] | None = None
    overview: Overview | None = None
    columns: list[str] | None = None
    rows: list[list[object]] | None = None
    total_rows: int | None = None
    fields: Json | None = None
    code: str | None = None  # why the reply is partial, if it is
    advice: str | None = None  # and the next step

    def fall_short(self, code: str, advice: str) -> None:
        """The first code stands, and each advice is given."""
        self.code = self.code or code
        self.advice = f"{self.advice or ''} {advice}".strip()

    def fill(self, digest: Digest) -> None:
        """Put all this in a digest. A state that it has already says more than any of ours."""
        digest.evidence = self.evidence
        digest.total_lines = self.total_lines
        digest.shown_lines = self.shown_lines
        digest.matches = self.matches
        digest.next = self.next
        digest.weak = self.weak
        digest.whole = self.whole
        digest.overview = self.overview
        digest.columns = self.columns
        digest.rows = self.rows
        digest.total_rows = self.total_rows
        digest.fields |= self.fields or {}
        digest.notes += self.notes or []
        digest.more = self.summary or None
        if self.binary and not digest.summary:
            digest.summary = self.binary
            digest.more = None
        if self.code:
            digest.fall_short(self.code)
            digest.summary = f"{digest.summary} {self.advice or ''}".strip()
