"""Source in a language with braces, made safe for patterns: comments and strings blanked, brackets paired."""

from __future__ import annotations

import bisect
import re

COMMENT = r"(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))"
STRING = r'"(?:\\.|[^"\\\n])*"?'
CHARACTER = r"'(?:\\[^\n][^'\n]{0,8}|[^'\\\n])'"  # never a Rust lifetime
HOLE = r"\$\{(?:[^{}`]|`[^`]{0,500}`|\{[^{}]{0,500}\}){0,500}\}"
SCRIPT_LITERALS = (
    r"(?<!\w)'(?:\\.|[^'\\\n])*'?",  # an apostrophe in JSX text follows a letter
    rf"(?P<template>`(?:\\.|{HOLE}|[^`\\])*`?)",
    r"(?:(?<=[=(,:;!&|?\[])|(?<=[=(,:;!&|?\[>] )|(?<=return )|(?<=\s\s))"  # where a slash cannot be a division
    r"/(?![\s>])(?:\\[^\n]|\[(?:\\[^\n]|[^\]\\\n]){0,200}\]|[^/\\\[\n]){1,500}/",
)
NOT_CODE = {
    "javascript": (COMMENT, STRING, *SCRIPT_LITERALS),
    "go": (COMMENT, STRING, CHARACTER, r"`[^`]*`?"),
    "rust": (COMMENT, r'\b[bc]?r(?P<fence>#*)".*?(?:"(?P=fence)|\Z)', r'"(?:\\.|[^"\\])*"?', CHARACTER),
    "java": (COMMENT, r'""".*?(?:"""|\Z)', STRING, CHARACTER),
}
OPENER_OF = {")": "(", "]": "[", "}": "{"}


class Source:
    """`code` has the length and lines of `text`, so a position means the same in both."""

    def __init__(self, text: str, language: str) -> None:
        self.text, self.language = text, language
        self.code = re.sub("|".join(NOT_CODE[language]), self._blank, text, flags=re.DOTALL)
        self.closer: dict[int, int] = {}  # the position of an opening bracket, to that of its partner
        self._line_ends = [match.start() for match in re.finditer("\n", text)]
        self._marks: list[int] = []  # the position of each bracket...
        self._inside: list[int] = []  # ...and of the innermost one that is open after it
        self._pair_brackets()

    def line(self, position: int) -> int:
        return bisect.bisect_left(self._line_ends, position) + 1

    def opener(self, position: int) -> int:
        """The position of the innermost bracket that is open here, or -1."""
        marks_before = bisect.bisect_left(self._marks, position)
        return self._inside[marks_before - 1] if marks_before else -1

    def written(self, match: re.Match[str], group: str) -> str:
        """What stood, before blanking, where a group matched."""
        return self.text[match.start(group) : match.end(group)]

    def _blank(self, match: re.Match[str]) -> str:
        literal = match[0]
        if match.lastgroup == "comment" or len(literal) < 2:
            return _spaces(literal)
        pieces = re.split(f"({HOLE})", literal[1:-1]) if match.lastgroup == "template" else [literal[1:-1]]
        pieces[::2] = map(_spaces, pieces[::2])
        pieces[1::2] = [f"  {Source(hole[2:-1], self.language).code} " for hole in pieces[1::2]]
        return f'"{"".join(pieces)}"'

    def _pair_brackets(self) -> None:
        """A stray bracket must not upset the rest of the file, so braces close whatever is open inside them."""
        open_at: list[int] = []
        for match in re.finditer(r"[(\[{}\])]", self.code):
            if match[0] not in OPENER_OF:
                open_at.append(match.start())
            while match[0] == "}" and open_at and self.code[open_at[-1]] != "{":
                open_at.pop()
            if open_at and self.code[open_at[-1]] == OPENER_OF.get(match[0]):
                self.closer[open_at.pop()] = match.start()
            self._marks.append(match.start())
            self._inside.append(open_at[-1] if open_at else -1)


def _spaces(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))
