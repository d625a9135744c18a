"""Chooses what to show of the best units, within a number of tokens."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import groupby

from capabilities.common.tokens import MAX_TOKEN_CHARS, estimate_tokens, fitting_length
from capabilities.engine.reading.evidence import Passage
from capabilities.engine.reading.excerpt import Excerpt
from capabilities.engine.reading.rank import Hit
from capabilities.engine.reading.records import Span

LABEL_TOKENS = 5  # what a line number and gap marks add to a span
CLOSE_TOKENS = 25  # this near to the limit, the cost is worked out exactly
MAX_WORD_CHARS = 30
WORD_START = re.compile(r"(?<![\w\\])\w")
WORD_END = re.compile(r"(?<=\w)\W")
MIN_CUT_TOKENS = 30  # a shorter cut tells little


class Packer:
    """Collects spans of an excerpt for as long as their passages fit."""

    def __init__(self, excerpt: Excerpt, tokens: int) -> None:
        self.excerpt = excerpt
        self.tokens = tokens
        self.times: dict[int, int] = {}  # for a line that stands for others of its kind, how many they are
        self.starts: list[int] = []  # of JSON records, each of which is a passage of its own
        self.spans: list[Span] = []
        self.spent = 0  # roughly, until the room is nearly full

    @property
    def room(self) -> int:
        return self.tokens - self.spent

    def cost(self, span: Span) -> int:
        """The tokens of a span's text."""
        return estimate_tokens(self.excerpt.text[span[0] : span[1]])

    def shows(self, span: Span) -> bool:
        """Whether the span has been added already."""
        return any(start <= span[0] and span[1] <= end for start, end in self.spans)

    def as_passages(self, spans: list[Span]) -> list[Passage]:
        by_record = groupby(sorted(spans), key=lambda span: bisect_right(self.starts, span[0]))
        return [passage for _, parts in by_record for passage in self.excerpt.passages(parts, self.times)]

    def add(self, spans: Iterable[Span]) -> bool:
        """Add all of the spans, or none if they do not fit."""
        new = [span for span in spans if span[0] < span[1] and not self.shows(span)]
        spent = self.spent + sum(map(self.cost, new)) + LABEL_TOKENS * len(new)
        if spent > self.tokens - CLOSE_TOKENS:
            spent = sum(passage.tokens for passage in self.as_passages(self.spans + new))
        if spent > self.tokens:
            return False
        self.spans += new
        self.spent = spent
        return True

    def passages(self) -> list[Passage]:
        """The evidence, which is sure to fit."""
        while self.spans and sum(passage.tokens for passage in self.as_passages(self.spans)) > self.tokens:
            self.spans.pop()
        return self.as_passages(self.spans)


def cut_around(text: str, span: Span, at: int, tokens: int) -> Span:
    """As much of a span as fits, with a third of it before the given offset. It ends between words where it can."""
    start, end = span
    if fitting_length(text[start:end], tokens) == end - start:
        return span
    at = min(max(at, start), end - 1)
    after = fitting_length(text[at:end], tokens * 2 // 3)
    spare = tokens - estimate_tokens(text[at : at + after])
    low = at - fitting_length(text[max(start, at - spare * MAX_TOKEN_CHARS) : at][::-1], spare)
    if low > start and (boundary := WORD_START.search(text, low, min(at + 1, low + MAX_WORD_CHARS))):
        low = boundary.start()
    high = low + fitting_length(text[low:end], tokens)
    word_ends = list(WORD_END.finditer(text, max(at + 1, high - MAX_WORD_CHARS), high + 1))
    if high < end and word_ends:
        high = word_ends[-1].start()
    return low, high


def hits_within(hits: Sequence[Hit], span: Span) -> Sequence[Hit]:
    """Those of the hits, which are in order, that lie in a span."""
    return hits[bisect_left(hits, (span[0],)) : bisect_left(hits, (span[1],))]
