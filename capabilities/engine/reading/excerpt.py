"""The text that is ranked in memory: all of a small file, or windows on a large one, with true line numbers."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence

from capabilities.common.tokens import MAX_TOKEN_CHARS
from capabilities.engine.reading.evidence import GAP, Passage
from capabilities.engine.reading.rawfile import RawFile, decode
from capabilities.engine.reading.records import Span
from capabilities.engine.reading.shape import Shape

SMALL_BYTES = 512 * 1024  # a file of up to this size is ranked whole
SMALL_LINES = 20_000
MAX_WINDOWS_BYTES = 1200 * 1024  # bounds the time and memory that a large file takes after its scan
LINE_REACH = 1000  # a window runs this far back from its offset, and twice as far on
RECORD_REACH = 6000  # the same where a record is a line, or too large to take whole
MAX_RECORD_BYTES = 64 * 1024
AROUND_BYTES = 200  # allowed for each line that is wanted around a hit
MAX_INDENT = 40  # a deeper one costs more than it tells
MAX_JOINED_SPACE = 40  # spans with no more white space than this between them are shown as one


def merge(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with those that touch made one."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        elif start < end:
            merged.append((start, end))
    return merged


def is_small(raw: RawFile) -> bool:
    """Whether the searched range can be ranked whole."""
    return raw.end - raw.start <= SMALL_BYTES and raw.line_count <= SMALL_LINES


def window(raw: RawFile, at: int, before: int, after: int) -> Span:
    """The bytes around an offset, in whole lines if lines are short and else in whole characters."""
    start = max(at - before, raw.start)
    end = min(at + after, raw.end)
    if start > raw.start:
        start += raw.read(start, at - before // 2).find(b"\n") + 1
    if end < raw.end and (line_end := raw.read(at + after // 2, end).rfind(b"\n")) >= 0:
        end = at + after // 2 + line_end + 1
    return max(raw.character_start(start), raw.start), raw.character_start(end)


def with_whole_records(raw: RawFile, span: Span, records: list[Span]) -> Span:
    """A window, widened at each end that cuts a JSON record."""
    start, end = span
    for at in span:
        index = bisect_left(records, (at,)) - 1
        if index >= 0 and at < records[index][1] <= records[index][0] + MAX_RECORD_BYTES:
            start = min(start, records[index][0])
            end = max(end, records[index][1])
    return max(start, raw.start), min(end, raw.end)


def windows(raw: RawFile, shape: Shape, offsets: Sequence[int], tokens: int, around: int) -> list[Span]:
    """The head, the tail, and the surroundings of as many of the offsets as we can afford."""
    records = shape.records.spans if shape.records else []
    reach = max(RECORD_REACH if shape.records and len(records) <= 1 else LINE_REACH, around * AROUND_BYTES)
    edge = min(max(tokens * MAX_TOKEN_CHARS // 2, 2 * RECORD_REACH), SMALL_BYTES // 4)
    wanted = [(raw.start, 0, edge), (raw.end, edge, 0), *((at, reach, 2 * reach) for at in offsets)]
    spans: list[Span] = []
    room = MAX_WINDOWS_BYTES
    for at, before, after in wanted:
        if room > 0:
            spans.append(with_whole_records(raw, window(raw, at, before, after), records))
            room -= spans[-1][1] - spans[-1][0]
    return merge(spans)


class Excerpt:
    """Windows on a raw file as one text. Where a window cuts a line, the text already has the gap mark."""

    def __init__(self, raw: RawFile, shape: Shape, offsets: Sequence[int], tokens: int, around: int = 0) -> None:
        """Of a large file, take what lies around the byte offsets, and enough of both ends to fill `tokens`."""
        spans = [(raw.start, raw.end)] if is_small(raw) else windows(raw, shape, offsets, tokens, around)
        self.raw = raw
        self.shape = shape
        self.is_whole = spans == [(raw.start, raw.end)]
        self.numbers: list[int] = []  # the file's number for each line of the text
        self.origins: dict[Span, int] = {}  # where each window begins in the text
        self.text = ""
        for start, end in spans:
            self.add_window(start, end)
        self.line_starts = [0, *(line_end.end() for line_end in re.finditer("\n", self.text))]

    def add_window(self, start: int, end: int) -> None:
        """Append the text of one window, and the numbers of its lines."""
        text = self.raw.text(start, end)
        first = self.raw.line_at(start)
        if self.numbers and self.numbers[-1] == first:  # a further window on the same long line
            self.numbers.pop()
        else:
            inside_line = start > 0 and self.raw.read(start - 1, start) != b"\n"
            self.text += ("\n" if self.numbers else "") + (GAP if inside_line else "")
        self.origins[start, end] = len(self.text)
        body = text.removesuffix("\n")
        self.text += body + GAP if body == text and end < self.raw.end else body
        self.numbers.extend(range(first, first + body.count("\n") + 1))

    def positions(self, offsets: Iterable[int]) -> dict[int, int]:
        """Where those of the file's byte offsets that lie in a window are in the text."""
        ordered = sorted(offsets)
        places = {}
        for (start, end), place in self.origins.items():
            data = self.raw.read(start, end)
            done = start
            for offset in ordered[bisect_left(ordered, start) : bisect_right(ordered, end)]:
                place += len(decode(data[done - start : offset - start]))
                places[offset] = min(place, len(self.text))
                done = offset
        return places

    def record_spans(self) -> Iterator[tuple[int, Span]]:
        """The index and the place in the text of each JSON record, or of what the windows hold of it."""
        records = self.shape.records.spans if self.shape.records else []
        parts = []
        for start, end in self.origins:
            for index in range(max(bisect_left(records, (start,)) - 1, 0), bisect_left(records, (end,))):
                if records[index][1] > start:
                    parts.append((index, max(records[index][0], start), min(records[index][1], end)))
        places = self.positions(offset for _, *ends in parts for offset in ends)
        return ((index, (places[start], places[end])) for index, start, end in parts)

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

    def passages(self, spans: Iterable[Span], times: Mapping[int, int]) -> list[Passage]:
        """The spans as evidence: one passage for each run of lines, with a mark at each gap in a line.

        A line that stands for others of its kind has their count in `times`, by its number, and stays alone.
        """
        by_line: dict[int, list[Span]] = {}
        for start, end in self.joined(spans):
            for index in range(self.line_index(start), self.line_index(end - 1) + 1):
                low, high = self.line_span(index)
                by_line.setdefault(index, []).append((max(start, low), min(end, high)))
        passages: list[Passage] = []
        for index, parts in by_line.items():
            number = self.numbers[index]
            text = self.cut_line(self.line_span(index), parts)
            if passages and passages[-1].last + 1 == number and not passages[-1].times and number not in times:
                passages[-1] = Passage(passages[-1].first, number, f"{passages[-1].text}\n{text}")
            else:
                passages.append(Passage(number, number, text, times.get(number)))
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
        start = parts[0][0]
        end = parts[-1][1]
        before = self.text[low:start] if start - low <= MAX_INDENT and self.is_blank(low, start) else GAP
        after = self.text[end:high] if high - end <= MAX_INDENT and self.is_blank(end, high) else GAP
        return before + GAP.join(self.text[start:end] for start, end in parts) + after
