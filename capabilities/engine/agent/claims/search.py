"""Finds quotes and values in a raw file of any size, and cuts the evidence for them."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, Union

from capabilities.engine.agent.claims.numerals import UNSPACED, digits_pattern, numbers_in
from capabilities.engine.digest import Evidence

BLOCK = 1 << 20  # characters searched at a time
MARGIN = 1 << 16  # characters of the blocks on either side, so that a match across two blocks is seen whole
MAX_QUOTE = 8_000  # characters; nothing longer is looked for, so any match fits the margin
MAX_GAP = 8_000  # characters that one … may stand for: a long JSON record, but not a whole one-line file
MAX_PLACES = 20_000  # examined in one search; past that the text is too common to prove anything
EVIDENCE = 240  # characters of a line that the host is shown
LEAD = 60  # of those, the start of a quote whose value lies far from it

WORD_CHARACTER = rf"[^\W{UNSPACED}]"
WORD = re.compile(rf"{WORD_CHARACTER}+|\w")
INSIDE_WORD = re.compile(rf"(?<={WORD_CHARACTER})(?<!\\[nrt])(?=[\u0300-\u036f]|{WORD_CHARACTER})")
SPACE = r"(?:\s|\\[nrt])"
# A model straightens curly marks, and reads a JSON string's escapes as the characters that they stand for.
SPELLINGS = {**dict.fromkeys("'‘’", "'‘’"), **dict.fromkeys('"“”', '"“”')}

Span = tuple[int, int]
Value = Union[str, Decimal]


def character_pattern(character: str) -> str:
    forms = []
    for spelling in SPELLINGS.get(character, character):
        forms.append(re.escape(spelling))
        if spelling in '"/\\':
            forms.append(re.escape("\\" + spelling))
        elif not spelling.isascii() or spelling in "<>&":
            units = re.findall("....", spelling.encode("utf-16-be", "surrogatepass").hex())
            forms.append("(?i:" + "".join(rf"\\u{unit}" for unit in units) + ")")
    return forms[0] if len(forms) == 1 else f"(?:{'|'.join(forms)})"


def text_pattern(text: str, flags: int = 0) -> re.Pattern[str]:
    """Matches a text, white space aside. Two words stay two words: "1 2" is not "12"."""
    pattern, after_word = "", False
    for word, mark in re.findall(rf"({WORD_CHARACTER}+)|(\S)", text):
        if pattern:
            pattern += SPACE + ("+" if word and after_word else "*")
        pattern += "".join(map(character_pattern, word or mark))
        after_word = bool(word)
    return re.compile(pattern if pattern and len(text) <= MAX_QUOTE else "(?!)", flags)


def words_of(text: str) -> set[str]:
    return set(WORD.findall(text.lower()))


def is_whole(text: str, start: int, end: int) -> bool:
    """Whether a range cuts neither a word nor a number. A plain space ends a word even between digits."""
    if INSIDE_WORD.match(text, start) or INSIDE_WORD.match(text, end):
        return False
    edges = [number for edge in (start, end - 1) for number in numbers_in(text, edge, edge + 1)]
    cut = (number for number in edges if number.start < start or number.end > end)
    return all(" " in text[number.start : number.end] for number in cut)


class Place(NamedTuple):
    """Ranges of one block of the file: a value, or the pieces of a quote with gaps."""

    block: str
    first_line: int
    spans: list[Span]

    def line(self, position: int) -> int:
        return self.first_line + self.block.count("\n", 0, position)

    def says_something(self) -> bool:
        """Whether a whole word or number lies inside the ranges. A stray letter or mark is in every file."""
        for start, end in self.spans:
            words = (word.span() for word in WORD.finditer(self.block, start, end))
            if any(is_whole(self.block, *word) for word in words):
                return True
            if any(start <= number.start and number.end <= end for number in numbers_in(self.block, start, end)):
                return True
        return False

    def find(self, value: Value) -> Span | None:
        """Where these ranges hold a value, judged by the block's own word and number boundaries."""
        return next((found for span in self.spans for found in spans_of(value, self.block, *span)), None)

    def window(self, start: int, end: int, width: int = EVIDENCE) -> Span:
        """The lines that a range touches, or as much of them around it as fits the width."""
        left, right = self.block.rfind("\n", 0, start) + 1, self.block.find("\n", end)
        right = len(self.block) if right < 0 else right
        left = max(left, min(start - max(0, width - (end - start)) // 2, right - width))
        return left, min(right, left + width)

    def excerpt(self, value: Span | None = None) -> Evidence:
        """Evidence: the lines of this place, or the part of them that shows the value, with … at each gap."""
        start, end = self.spans[0][0], self.spans[-1][1]
        windows = [self.window(start, end)]
        if value and value[1] > windows[0][1]:
            windows = [self.window(*value, EVIDENCE - LEAD)]
            if start + LEAD < windows[0][0] and "\n" not in self.block[start : windows[0][0]]:
                windows.insert(0, (start, start + LEAD))
        start, end = windows[0][0], windows[-1][1]
        text = "…".join(self.block[left:right] for left, right in windows).rstrip("\r\n")
        before = "" if self.block[start - 1 : start] in ("", "\n") else "…"
        after = "" if re.match(r"\r?\n|\Z", self.block[end : end + 2]) or self.block[end - 1] == "\n" else "…"
        first = self.line(start)
        last = first + text.count("\n")
        return Evidence(f"{first}-{last}" if last > first else str(first), before + text + after)


def spans_of(value: Value, text: str, start: int, end: int) -> Iterator[Span]:
    """Each place in a range that holds the value. Text may differ in letter case, and digits in their grouping."""
    if isinstance(value, str):
        found = text_pattern(value, re.IGNORECASE).finditer(text, start, end)
        yield from (match.span() for match in found if is_whole(text, *match.span()))
    for number in numbers_in(text, start, end):
        if start <= number.start and number.end <= end and value in (*number.readings, *map(str, number.readings)):
            yield number.start, number.end


def blocks(path: Path) -> Iterator[Place]:
    """The file a block at a time, each with its margins. Its one span is the part that no other block answers for."""
    with open(path, encoding="utf-8", errors="replace", newline="") as file:
        text, line, start = file.read(BLOCK + MARGIN), 1, 0
        while ahead := file.read(BLOCK):
            yield Place(text, line, [(start, len(text) - MARGIN)])
            line += text.count("\n", 0, len(text) - 2 * MARGIN)
            text, start = text[-2 * MARGIN :] + ahead, MARGIN
        yield Place(text, line, [(start, len(text))])


def matches(path: Path, pattern: re.Pattern[str], text: str = "") -> Iterator[Place]:
    """The places where a pattern matches. A block that lacks one of the text's plain words is passed over quickly."""
    words = sorted(set(re.findall(r"[a-z0-9]+", text.lower() if pattern.flags & re.IGNORECASE else "")), key=len)
    places = (
        block._replace(spans=[match.span()])
        for block in blocks(path)
        if not words or words[-1] in block.block.lower()
        for match in pattern.finditer(block.block, block.spans[0][0])
        if match.start() < block.spans[0][1]
    )
    return itertools.islice(places, MAX_PLACES)


def find_value(path: Path, value: Value) -> Iterator[Place]:
    """The places anywhere in the file that hold a value."""
    if isinstance(value, str):
        found = matches(path, text_pattern(value, re.IGNORECASE), value)
        yield from (place for place in found if is_whole(place.block, *place.spans[0]))
        return
    for place in matches(path, digits_pattern(value)):
        numbers = numbers_in(place.block, *place.spans[0])
        if spans := [(number.start, number.end) for number in numbers if value in number.readings]:
            yield place._replace(spans=spans[:1])


def find_quote(path: Path, pieces: list[str]) -> Iterator[Place]:
    """The places where the pieces of a quote stand in order, with each gap inside one line."""
    first, *rest = map(text_pattern, pieces)
    for place in matches(path, first):
        for pattern in rest:
            end = place.spans[-1][1]
            piece = pattern.search(place.block, end, end + MAX_GAP)
            if not piece or "\n" in place.block[end : piece.start()]:
                break
            place.spans.append(piece.span())
        else:
            if place.says_something():
                yield place
