"""Evidence: text cut from the raw file, with its line numbers, and what it costs in a reply."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from capabilities.common.tokens import estimate_tokens
from capabilities.engine.digest import Evidence
from capabilities.engine.reading.rawfile import printable
from capabilities.engine.reading.request import Found

GAP = "…"  # stands for the part of a line that is left out


class Passage(NamedTuple):
    """Text from the lines `first` to `last`."""

    first: int
    last: int
    text: str
    times: int | None = None  # how many lines of its kind it stands for

    @property
    def evidence(self) -> Evidence:
        lines = str(self.first) if self.first == self.last else f"{self.first}-{self.last}"
        return Evidence(lines, printable(self.text), count=self.times)

    @property
    def tokens(self) -> int:
        """What it costs as the server prints it."""
        return estimate_tokens(f"{self.evidence.label}{self.text}\n")


def verbatim(first: int, text: str) -> Passage:
    """A passage that keeps its line ends. A final line end begins no further line."""
    return Passage(first, first + text.count("\n", 0, len(text) - 1), text)


def found_in(passages: Sequence[Passage]) -> Found:
    shown_lines = len({line for passage in passages for line in range(passage.first, passage.last + 1)})
    return Found([passage.evidence for passage in passages], shown_lines)


def counted(number: int, noun: str) -> str:
    """Such as "1 line" or "2,000 matches"."""
    plural = f"{noun}es" if noun.endswith("ch") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def listing(names: list[str], tokens: int) -> list[str]:
    """As many of some names as fit on a line."""
    kept = []
    for name in names:
        tokens -= estimate_tokens(f", {name}")
        if tokens < 0:
            break
        kept.append(name)
    return kept
