"""Finds quotes and values in a raw file of any size, and cuts the evidence for them."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Union

from capabilities.engine.agent.claims.moments import When, is_in_a_stamp, moments_in
from capabilities.engine.agent.claims.numerals import UNSPACED, digits_pattern, numbers_in
from capabilities.engine.digest import Evidence
from capabilities.engine.reading.rawfile import RawFile

BLOCK = 1 << 20  # bytes searched at a time
MARGIN = 1 << 16  # characters of the blocks on either side, so that a match across two blocks is seen whole
MAX_QUOTE = 8_000  # characters; nothing longer is looked for, so any match fits the margin
MAX_GAP = 8_000  # characters that one … may stand for: a long JSON record, but not a whole one-line file
MAX_PLACES = 20_000  # examined in one search; past that the text is too common to prove anything
MAX_MOMENTS = 2_000  # likewise, for dates and times, which are slower to read
EVIDENCE = 240  # characters of a line that the host is shown
LEAD = 60  # of those, the start of a quote whose value lies far from it

WORD_CHARACTER = rf"[^\W{UNSPACED}]"
WORD = re.compile(rf"{WORD_CHARACTER}+|\w")
STAMP_JOINT = r"(?<=[0-9])(?:T[0-9]{2}:|Z\b)|(?<=[0-9]T)[0-9]{2}:"  # 2026-12-25T23:30Z is a date and a time
INSIDE_WORD = re.compile(rf"(?<={WORD_CHARACTER})(?<!\\[nrt])(?!{STAMP_JOINT})(?=[\u0300-\u036f]|{WORD_CHARACTER})")
DIGITS = re.compile(r"[0-9:]+")
LINE_NUMBER = re.compile(r"\s*([0-9]{1,9})(?:-[0-9]+)?: (?:x[0-9,]+ )?")  # how passages are shown to the model
GAP = re.compile(r"\[?(?:…|\.\.\.)\]?")
SPACE = r"(?:\s|\\[nrt])"
# A model straightens curly marks, and reads a JSON string's escapes as the characters that they stand for.
SPELLINGS = {**dict.fromkeys("'‘’", "'‘’"), **dict.fromkeys('"“”', '"“”')}

Span = tuple[int, int]
Value = Union[str, Decimal, When]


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
    pattern = ""
    after_word = False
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
    cut = (number for number in edges if not number.lies_in(start, end))
    return all(" " in text[number.start : number.end] for number in cut)


@dataclass(frozen=True)
class Place:
    """Ranges of one block of the file: a value, or the pieces of a quote with gaps."""

    block: str
    first_line: int
    spans: list[Span]

    def line(self, position: int) -> int:
        return self.first_line + self.block.count("\n", 0, position)

    @classmethod
    def of(cls, text: str) -> Place:
        return cls(text, 1, [(0, len(text))])

    @property
    def text(self) -> str:
        return " ".join(self.block[start:end] for start, end in self.spans)

    def says_something(self) -> bool:
        """Whether a whole word or number lies inside the ranges. A stray letter or mark is in every file."""
        for start, end in self.spans:
            words = (word.span() for word in WORD.finditer(self.block, start, end))
            if any(is_whole(self.block, *word) for word in words):
                return True
            if any(number.lies_in(start, end) for number in numbers_in(self.block, start, end)):
                return True
        return False

    def find(self, value: Value, *, in_stamps: bool = True) -> Span | None:
        """Where these ranges hold a value, judged by the block's own boundaries of words, numbers and dates."""
        skips_stamps = not in_stamps and (isinstance(value, Decimal) or DIGITS.fullmatch(str(value)))
        for start, end in self.spans:
            for span in spans_of(value, self.block, start, end):
                if not (skips_stamps and is_in_a_stamp(self.block, *span)):
                    return span
        return None

    def surroundings(self, span: Span) -> str:
        return self.block[slice(*self.window(*span))]

    def window(self, start: int, end: int, width: int = EVIDENCE) -> Span:
        """The lines that a range touches, or as much of them around it as fits the width."""
        line_start = self.block.rfind("\n", 0, start) + 1
        line_end = self.block.find("\n", end)
        if line_end < 0:
            line_end = len(self.block)
        spare = max(0, width - (end - start))
        left = max(line_start, min(start - spare // 2, line_end - width))
        return left, min(line_end, left + width)

    def windows(self, value: Span | None) -> list[Span]:
        """What to show of this place: all of it, or else the value, after the start of its quote."""
        start = self.spans[0][0]
        whole = self.window(start, self.spans[-1][1])
        if not value or value[1] <= whole[1]:
            return [whole]
        around = self.window(*value, EVIDENCE - LEAD)
        if start + LEAD < around[0] and "\n" not in self.block[start : around[0]]:
            return [(start, start + LEAD), around]
        return [around]

    def excerpt(self, value: Span | None = None) -> Evidence:
        """Evidence: the lines of this place, or the part of them that shows the value, with … at each gap."""
        windows = self.windows(value)
        start = windows[0][0]
        end = windows[-1][1]
        text = "…".join(self.block[left:right] for left, right in windows).rstrip("\r\n")
        before = "" if self.block[start - 1 : start] in ("", "\n") else "…"
        after = "" if re.match(r"\r?\n|\Z", self.block[end : end + 2]) or self.block[end - 1] == "\n" else "…"
        first = self.line(start)
        last = first + text.count("\n")
        return Evidence(f"{first}-{last}" if last > first else str(first), before + text + after)


def spans_of(value: Value, text: str, start: int, end: int) -> Iterator[Span]:
    """Each place in a range that holds the value. Text may differ in letter case, and digits in their grouping."""
    if isinstance(value, When):
        for moment in moments_in(text, start, end):
            if any(map(value.may_be, moment.readings)):
                yield moment.start, moment.end
        return
    if isinstance(value, str):
        found = text_pattern(value, re.IGNORECASE).finditer(text, start, end)
        yield from (match.span() for match in found if is_whole(text, *match.span()))
    for number in numbers_in(text, start, end):
        if number.lies_in(start, end) and value in (*number.readings, *map(str, number.readings)):
            yield number.start, number.end


def texts(raw: RawFile) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    for offset in range(0, raw.size, BLOCK):
        yield decoder.decode(raw.read(offset, offset + BLOCK), final=offset + BLOCK >= raw.size)


def blocks(raw: RawFile) -> Iterator[Place]:
    """The file a block at a time, each with its margins. Its one span is the part that no other block answers for."""
    text = ""
    line = 1
    start = 0
    for ahead in texts(raw):
        if len(text) > 2 * MARGIN:
            yield Place(text, line, [(start, len(text) - MARGIN)])
            line += text.count("\n", 0, len(text) - 2 * MARGIN)
            text = text[-2 * MARGIN :]
            start = MARGIN
        text += ahead
    yield Place(text, line, [(start, len(text))])


def longest_word(text: str) -> str:
    return max(re.findall(r"[a-z0-9]+", text.lower()), key=len, default="")


def every_match(raw: RawFile, pattern: re.Pattern[str], needed: str) -> Iterator[Place]:
    for block in blocks(raw):
        if needed and needed not in block.block.lower():
            continue
        start, end = block.spans[0]
        for match in pattern.finditer(block.block, start):
            if match.start() < end:
                yield replace(block, spans=[match.span()])


def matches(raw: RawFile, pattern: re.Pattern[str], needed: str = "") -> Iterator[Place]:
    """The places where a pattern matches. A block that lacks the `needed` lower-case word is passed over quickly."""
    return itertools.islice(every_match(raw, pattern, needed), MAX_PLACES)


def find_value(raw: RawFile, value: Value) -> Iterator[Place]:
    """The places anywhere in the file that hold a value."""
    if isinstance(value, str):
        found = matches(raw, text_pattern(value, re.IGNORECASE), longest_word(value))
        yield from (place for place in found if is_whole(place.block, *place.spans[0]))
    elif isinstance(value, When):
        for place in itertools.islice(matches(raw, value.clue), MAX_MOMENTS):
            if span := place.find(value):
                yield replace(place, spans=[span])
    else:
        for place in matches(raw, digits_pattern(value)):
            numbers = numbers_in(place.block, *place.spans[0])
            if spans := [(number.start, number.end) for number in numbers if value in number.readings]:
                yield replace(place, spans=spans[:1])


def with_pieces(place: Place, pieces: list[re.Pattern[str]]) -> Place | None:
    """The place with these further pieces, if they follow it in order with each gap inside one line."""
    spans = list(place.spans)
    for pattern in pieces:
        end = spans[-1][1]
        piece = pattern.search(place.block, end, end + MAX_GAP)
        if not piece or "\n" in place.block[end : piece.start()]:
            return None
        spans.append(piece.span())
    return replace(place, spans=spans)


def find_quote(raw: RawFile, pieces: list[str]) -> Iterator[Place]:
    """The places where the pieces of a quote stand."""
    first, *rest = map(text_pattern, pieces)
    for start in matches(raw, first):
        place = with_pieces(start, rest)
        if place and place.says_something():
            yield place


def ways_to_read(quote: str) -> Iterator[list[str]]:
    """A quote in pieces: as written, or else without the line number, marks and gaps that a model copies with it."""
    number = LINE_NUMBER.match(quote)
    bare = quote[number.end() :] if number else quote
    for text in dict.fromkeys((quote, bare, bare.strip().strip("\"'`“”"))):
        yield [text]
        pieces = [piece for piece in GAP.split(text) if piece.strip()]
        if pieces not in ([], [text]):
            yield pieces
