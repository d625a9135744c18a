"""Evidence: text cut from the raw file, with its line numbers, and what it costs in a reply."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from passage.rawfile import printable
from tokens import estimate_tokens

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


def report(passages: Iterable[Passage], **remarks: object) -> dict[str, object]:
    """The reply for these passages, with those remarks that apply."""
    shown = list(passages)
    return {
        "evidence": [{"lines": passage.lines, "text": printable(passage.text)} for passage in shown],
        "shown_lines": sum(passage.last - passage.first + 1 for passage in shown),
        **{name: value for name, value in remarks.items() if value is not None and value is not False and value != ""},
    }
