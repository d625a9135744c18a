"""The text that is ranked in memory: all of a small file, or windows on a large one, with true line numbers."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

from capabilities.common.tokens import MAX_TOKEN_CHARS
from capabilities.engine.reading.evidence import GAP, Passage
from capabilities.engine.reading.rawfile import RawFile

Span = tuple[int, int]  # a start and an end, as in a slice
SMALL_BYTES = 512 * 1024  # a file of up to this size is ranked whole
SMALL_LINES = 20_000
MAX_WINDOWS_BYTES = 1200 * 1024  # bounds the time and memory that a large file takes after its scan
LINE_REACH = 1000  # a window runs this far back from its offset, and twice as far on
RECORD_REACH = 6000  # the same where a JSON record may span many lines, or a line many records
MAX_INDENT = 40  # a deeper one costs more than it tells
MAX_JOINED_SPACE = 40  # spans with no more white space than this between them are shown as one


def merge(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with those that touch made one."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        elif start < end:
            merged.append((start, end))
    return merged


def is_small(raw: RawFile) -> bool:
    """Whether the searched range can be ranked whole."""
    return raw.end - raw.start <= SMALL_BYTES and raw.line_at(raw.end) - raw.line_at(raw.start) <= SMALL_LINES


def window(raw: RawFile, at: int, before: int, after: int) -> Span:
    """The bytes around an offset, in whole lines if lines are short and else in whole characters."""
    start, end = max(at - before, raw.start), min(at + after, raw.end)
    if start > raw.start:
        start += raw.read(start, at - before // 2).find(b"\n") + 1
    if end < raw.end and (line_end := raw.read(at + after // 2, end).rfind(b"\n")) >= 0:
        end = at + after // 2 + line_end + 1
    return max(raw.character_start(start), raw.start), raw.character_start(end)


def windows(raw: RawFile, offsets: Sequence[int], tokens: int) -> list[Span]:
    """The head, the tail, and the surroundings of as many of the offsets as we can afford."""
    head = raw.read(raw.start, raw.start + RECORD_REACH)
    reach = RECORD_REACH if b'":' in head and head.count(b"}\n{") < 5 else LINE_REACH
    edge = min(max(tokens * MAX_TOKEN_CHARS // 2, 2 * RECORD_REACH), SMALL_BYTES // 4)
    around = (window(raw, at, reach, 2 * reach) for at in offsets[: MAX_WINDOWS_BYTES // (3 * reach)])
    return merge([window(raw, raw.start, 0, edge), window(raw, raw.end, edge, 0), *around])


class Excerpt:
    """Windows on a raw file as one text. Where a window cuts a line, the text already has the gap mark."""

    def __init__(self, raw: RawFile, offsets: Sequence[int], tokens: int) -> None:
        """Of a large file, take what lies around the byte offsets, and enough of both ends to fill `tokens`."""
        spans = [(raw.start, raw.end)] if is_small(raw) else windows(raw, offsets, tokens)
        self.is_whole = spans == [(raw.start, raw.end)]
        self.numbers: list[int] = []  # the file's number for each line of the text
        self.origins: dict[Span, int] = {}  # where each window begins in the text
        self.raw, self.text = raw, ""
        for start, end in spans:
            self.add_window(start, end)
        self.line_starts = [0, *(line_end.end() for line_end in re.finditer("\n", self.text))]

    def add_window(self, start: int, end: int) -> None:
        """Append the text of one window, and the numbers of its lines."""
        text, first = self.raw.text(start, end), self.raw.line_at(start)
        if self.numbers and self.numbers[-1] == first:  # a further window on the same long line
            self.numbers.pop()
        else:
            inside_line = start > self.raw.start and self.raw.read(start - 1, start) != b"\n"
            self.text += ("\n" if self.numbers else "") + (GAP if inside_line else "")
        self.origins[start, end] = len(self.text)
        body = text.removesuffix("\n")
        self.text += body + GAP if body == text and end < self.raw.end else body
        self.numbers.extend(range(first, first + body.count("\n") + 1))

    def positions(self, offsets: Iterable[int]) -> Iterator[int]:
        """Where those of the file's byte offsets that lie in a window are in the text."""
        for byte in offsets:
            for (start, end), origin in self.origins.items():
                if start <= byte <= end:
                    yield origin + len(self.raw.text(start, byte))

    def line_index(self, offset: int) -> int:
        """Which line of the text holds the offset, from 0."""
        return bisect_right(self.line_starts, offset) - 1

    def line_number(self, offset: int) -> int:
        """The file's number for the line that holds the offset."""
        return self.numbers[self.line_index(offset)]

    def line_span(self, index: int) -> Span:
        """One line of the text, without its line feed."""
        is_last = index + 1 == len(self.line_starts)
        return self.line_starts[index], len(self.text) if is_last else self.line_starts[index + 1] - 1

    def whole_lines(self, span: Span) -> Span:
        """The span widened to the ends of its lines."""
        return self.line_span(self.line_index(span[0]))[0], self.line_span(self.line_index(span[1]))[1]

    def passages(self, spans: Iterable[Span]) -> list[Passage]:
        """The spans as evidence: one passage for each run of lines, with a mark at each gap in a line."""
        by_line: dict[int, list[Span]] = {}
        for start, end in self.joined(spans):
            for index in range(self.line_index(start), self.line_index(end - 1) + 1):
                low, high = self.line_span(index)
                by_line.setdefault(index, []).append((max(start, low), min(end, high)))
        passages: list[Passage] = []
        for index, parts in by_line.items():
            number, text = self.numbers[index], self.cut_line(self.line_span(index), parts)
            if passages and passages[-1].last + 1 == number:
                passages[-1] = Passage(passages[-1].first, number, f"{passages[-1].text}\n{text}")
            else:
                passages.append(Passage(number, number, text))
        return [passage._replace(text=passage.text.removesuffix("\r")) for passage in passages]

    def joined(self, spans: Iterable[Span]) -> list[Span]:
        """The spans merged, also across a little white space."""
        merged = merge(spans)
        between = [(before[1], after[0]) for before, after in zip(merged, merged[1:])]
        blank = [(low, high) for low, high in between if high - low <= MAX_JOINED_SPACE and self.is_blank(low, high)]
        return merge(merged + blank)

    def is_blank(self, start: int, end: int) -> bool:
        """Whether there is only white space between two offsets."""
        return start >= end or self.text[start:end].isspace()

    def cut_line(self, line: Span, parts: list[Span]) -> str:
        """Those parts of a line, with gap marks. A little white space at either end is kept, since it is no gap."""
        low, high = line
        start, end = parts[0][0], parts[-1][1]
        before = self.text[low:start] if start - low <= MAX_INDENT and self.is_blank(low, start) else GAP
        after = self.text[end:high] if high - end <= MAX_INDENT and self.is_blank(end, high) else GAP
        return before + GAP.join(self.text[start:end] for start, end in parts) + after
