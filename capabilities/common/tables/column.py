"""One column in memory, packed small, with the format that fits all of its cells."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from capabilities.common.tables.cell_formats import BOOLEAN, JOINT, NUMBERS, TEXT, Format
from capabilities.common.tables.conversions import Conversion

MAX_STRAYS = 5  # how many different words, such as "pending", a column of numbers or dates may hold
MAX_STRAY_SHARE = 0.34  # and in what share of its cells
DIGITS_AND_MARKS = dict.fromkeys(map(ord, "0123456789.,- " + JOINT))
TO_ONES = str.maketrans("23456789", "1" * 8)
BLANKS = frozenset(
    {"", "-", "--", "–", "—", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N"}
)


@dataclass(eq=False)
class Column:
    name: str
    batches: list[str] = field(default_factory=list)  # cells joined: a sixth of the memory of separate strings
    format: Format = TEXT
    strays: frozenset[str] = frozenset()  # words that stand where a number or a date should
    unit: str = ""  # or the time zone
    conversion: Conversion | None = None

    @property
    def type(self) -> str:
        return f"{self.format.type} in {self.unit}" if self.unit else self.format.type

    def __len__(self) -> int:
        return sum(batch.count(JOINT) + 1 for batch in self.batches)

    def add(self, cells: Sequence[str]) -> None:
        """Append a batch of cells."""
        batch = JOINT.join(map(str.strip, cells))
        if batch.count(JOINT) >= len(cells):
            batch = JOINT.join(cell.replace(JOINT, "").strip() for cell in cells)
        self.batches.append(batch if batch.isascii() else batch.replace("\u00a0", " "))

    def cells(self) -> Iterator[str]:
        return itertools.chain.from_iterable(batch.split(JOINT) for batch in self.batches)

    def distinct(self) -> Iterator[str]:
        """The cells that are not blank or stray, each once a batch."""
        return itertools.chain.from_iterable(set(batch.split(JOINT)) - BLANKS - self.strays for batch in self.batches)

    def misfits(self, candidate: Format) -> Iterator[str]:
        """The cells that are neither blank nor in a format, each once a batch."""
        for batch in self.batches:
            if candidate not in NUMBERS or not all(map(candidate.pattern.fullmatch, shapes(batch))):
                yield from itertools.filterfalse(candidate.pattern.fullmatch, set(batch.split(JOINT)) - BLANKS)

    @cached_property
    def sample(self) -> list[str]:
        """The first different cells. They are more than the strays allowed, so one is in the column's format."""
        seen: dict[str, None] = {}
        for batch in self.batches:
            seen.update(dict.fromkeys(batch.split(JOINT)))
            if len(seen.keys() - BLANKS) > MAX_STRAYS:
                break
        return [cell for cell in seen if cell not in BLANKS][: MAX_STRAYS + 1]

    def example(self, candidate: Format) -> str | None:
        """One of the first cells that is in a format."""
        return next(filter(candidate.pattern.fullmatch, self.sample), None)

    def marked_number(self) -> str:
        """The first cell with a decimal or thousands mark, if there is one."""
        return next(filter(re.compile(r"[.,][0-9]").search, self.cells()), "")

    def count(self, values: Iterable[str]) -> int:
        """How many cells hold one of some values."""
        return sum(map(frozenset(values).__contains__, self.cells()))

    def strays_in(self, candidate: Format) -> frozenset[str] | None:
        """The few words that keep the column from being wholly in a format, or None if it is not in that format."""
        if not self.example(candidate):
            return None
        strays: set[str] = set()
        for cell in self.misfits(candidate):
            strays.add(cell)
            if len(strays) > MAX_STRAYS or (re.search(r"\d", cell) and cell != "#DIV/0!"):
                return None
        if strays and self.count(strays) > MAX_STRAY_SHARE * (len(self) - self.count(BLANKS)):
            return None
        return frozenset(strays)

    def fits(self, candidate: Format) -> bool:
        return self.strays_in(candidate) is not None

    def is_wholly(self, candidate: Format) -> bool:
        return bool(self.example(candidate)) and not any(self.misfits(candidate))

    def take_format(self, candidates: Iterable[Format]) -> None:
        """Take the first format that fits, if any does."""
        for candidate in candidates:
            strays = self.strays_in(candidate)
            if strays is not None:
                self.format = candidate
                self.strays = strays
                return

    def values(self, batch: str, *, for_sql: bool) -> Sequence[str | None]:
        """A batch with plain numbers and ISO dates. For SQL, what is blank or stray is None, and TRUE is 1."""
        convert = self.format.convert if for_sql or self.format is not BOOLEAN else None
        if self.format.marks and not self.strays and is_bare(batch):
            batch = batch.translate(self.format.marks)  # the usual case, and all at once
            convert = None
        cells = batch.split(JOINT)
        absent = {""} if self.format is TEXT else BLANKS | self.strays
        changes: dict[str, str | None] = {cell: convert(cell) for cell in set(cells) - absent} if convert else {}
        if for_sql and not absent.isdisjoint(cells):
            changes.update(dict.fromkeys(absent))
        return list(map(changes.get, cells, cells)) if changes else cells


def shapes(batch: str) -> set[str]:
    """A batch's cells with 1 for every digit but 0. They are far fewer, and fit the same formats of numbers."""
    return set(batch.translate(TO_ONES).split(JOINT)) - BLANKS


def is_bare(batch: str) -> bool:
    """Whether a batch of numbers has no units, brackets or minus signs out of place."""
    return not batch.translate(DIGITS_AND_MARKS) and not re.search(r"-(?![0-9])", batch)
