"""Source lines for a reply: a definition's body, or the lines round a hit, within so many tokens."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable

from codebase.brevity import some, tokens_in
from codebase.outline import Symbol
from codebase.report import span

INDENT = "  "  # sets code apart from the lines that speak of it
LINE_CHARACTERS = 200  # a longer line is data
COMMENT_LINES = 6  # just above a definition, where most languages put its documentation
DOCSTRING_LEAD = 3  # lines
SHOWN_MEMBERS = 25
COMMENT = re.compile(r"\s*(?:#|//|/\*|\*(?:[ /]|$))")
DOCSTRING = re.compile(r"""\s*[rRuU]?("{3}|'{3})""")
OPENS_A_BODY = re.compile(r"[:{]\s*(?:(?:#|//).*)?$")


class Excerpts:
    """Parts of one file. Lines are numbered from 1."""

    def __init__(self, lines: list[str], symbols: list[Symbol]) -> None:
        self.lines, self.symbols = lines, symbols

    def whole(self, symbol: Symbol, tokens: int) -> list[str]:
        """A definition with the comment above it, or nothing if that does not fit."""
        numbers = self._between(self._top(symbol), symbol.last)
        return self._written(numbers, symbol) if self._fitting(numbers, tokens) == numbers else []

    def body(self, symbol: Symbol, tokens: int) -> list[str]:
        """A definition whole. Else as much as fits, and a class's members."""
        return self.whole(symbol, tokens) or self._written(self._kept(symbol, tokens), symbol) + self._members(symbol)

    def code_of(self, symbol: Symbol) -> Symbol:
        """The part after the docstring."""
        return symbol._replace(first=max(self._docstring(symbol), default=symbol.first) + 1)

    def shows(self, symbol: Symbol, line: int, tokens: int) -> bool:
        """Whether a line is in a body that is cut."""
        return line in self._kept(symbol, tokens)

    def around(self, line: int, symbol: Symbol | None, tokens: int) -> list[str]:
        """The definition that holds a line. If that is too long or there is none, the lines round it."""
        near = self._between(1, len(self.lines))
        if symbol and symbol.kind != "variable":
            if self.whole(symbol, tokens) or line < self.code_of(symbol).first:
                return self.body(symbol, tokens)
            near = self._between(symbol.first, symbol.last)
        near.sort(key=lambda number: number - line if number >= line else 2 * (line - number))  # more after than before
        numbers = sorted(self._fitting(near, tokens))
        return [f"{INDENT}(lines {numbers[0]}-{numbers[-1]})", *self._written(numbers, None)] if numbers else []

    def _members(self, symbol: Symbol) -> list[str]:
        members = [member for member in self.symbols if member.name.rpartition(".")[0] == symbol.name]
        methods = [f"{member.short_name} {span(member)}" for member in members if member.kind != "variable"]
        return [f"{INDENT}members: {some(methods, SHOWN_MEMBERS)}"] if methods else []

    def _kept(self, symbol: Symbol, tokens: int) -> list[int]:
        """A class is told by its start. In a function, the middle of a long docstring gives way to the code."""
        numbers = self._between(symbol.first, symbol.last)
        if members := self._members(symbol):
            return self._fitting(numbers, min(tokens - tokens_in(members), tokens // 2))
        middle = set(self._docstring(symbol)[DOCSTRING_LEAD:-1])
        return sorted(self._fitting(sorted(numbers, key=middle.__contains__), tokens))

    def _between(self, first: int, last: int) -> list[int]:
        return list(range(first, min(last, len(self.lines)) + 1))  # the file may have changed since it was indexed

    def _top(self, symbol: Symbol) -> int:
        top = min(symbol.first, len(self.lines) + 1)
        while top > 1 and COMMENT.match(self.lines[top - 2]):
            top -= 1
        return top if symbol.first - top <= COMMENT_LINES else symbol.first

    def _docstring(self, symbol: Symbol) -> list[int]:
        numbers = self._between(symbol.first, symbol.last)
        start = next((number + 1 for number in numbers if OPENS_A_BODY.search(self.lines[number - 1])), 0)
        opening = DOCSTRING.match(self.lines[start - 1]) if start in numbers else None
        if not opening:
            return []
        text = "\n".join(self.lines[start - 1 : symbol.last])[opening.end() :]
        return self._between(start, start + text.partition(opening[1])[0].count("\n"))

    def _fitting(self, numbers: Iterable[int], tokens: int) -> list[int]:
        """The first of some lines, and as many more as there is room for."""
        fitting: list[int] = []
        for number in numbers:
            tokens -= tokens_in([INDENT + self._text(number)])
            if tokens < 0 and fitting:
                break
            fitting.append(number)
        return fitting

    def _text(self, number: int) -> str:
        line = self.lines[number - 1].rstrip()
        return line if len(line) <= LINE_CHARACTERS else line[:LINE_CHARACTERS] + "…"

    def _written(self, numbers: list[int], symbol: Symbol | None) -> list[str]:
        """The lines, with each gap named, and whatever is left of the symbol."""
        texts = textwrap.dedent("\n".join(map(self._text, numbers))).split("\n")
        ends = [*numbers[1:], symbol.last + 1 if symbol else 0]
        written = []
        for number, text, following in zip(numbers, texts, ends):
            written.append(INDENT + text if text else "")
            if following == number + 2:
                written.append(f"{INDENT}… (line {number + 1})")
            elif following > number + 2:
                written.append(f"{INDENT}… (lines {number + 1}-{following - 1})")
        return written
