"""Evidence: text cut from the raw file, with its line numbers, and what it costs in a reply."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from capabilities.common.tokens import estimate_tokens
from capabilities.engine.digest import Evidence
from capabilities.engine.reading.rawfile import printable

GAP = "…"  # stands for the part of a line that is left out


class Passage(NamedTuple):
    """Text from the lines `first` to `last`."""

    first: int
    last: int
    text: str

    @property
    def lines(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last}"

    @property
    def tokens(self) -> int:
        """What it costs as the server prints it."""
        return estimate_tokens(f"{self.lines}: {self.text}\n")


def verbatim(first: int, text: str) -> Passage:
    """A passage that keeps its line ends. A final line end begins no further line."""
    return Passage(first, first + text.count("\n", 0, len(text) - 1), text)


@dataclass(frozen=True)
class Search:
    """What is wanted of a raw file."""

    raw: Path
    tokens: int = 450  # the most that the evidence may cost
    query: str = ""  # words to rank by; without any, the head and the tail are shown
    exact: bool = False  # match a "phrase" or /pattern/ exactly, and show only hits
    lines: str = ""
    span: tuple[int, int] | None = None  # search only these bytes, which begin with a line
    tail: bool = False  # favour errors and the end


@dataclass
class Found:
    evidence: list[Evidence]
    shown_lines: int
    total_lines: int = 0
    summary: str = ""  # the line that closes a reply: how much is shown, and how to go on
    matches: int | None = None
    next: str | None = None
    weak: bool | None = None
    note: str | None = None
    binary: str | None = None

    @classmethod
    def of(cls, passages: Sequence[Passage]) -> Found:
        evidence = [Evidence(passage.lines, printable(passage.text)) for passage in passages]
        return cls(evidence, shown_lines=sum(passage.last - passage.first + 1 for passage in passages))
