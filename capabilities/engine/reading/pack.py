"""Chooses what to show of the best units, within a number of tokens."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from capabilities.common.terms import Term
from capabilities.common.tokens import MAX_TOKEN_CHARS, estimate_tokens, fitting_length
from capabilities.engine.reading.evidence import Passage
from capabilities.engine.reading.excerpt import Excerpt, Span
from capabilities.engine.reading.rank import Hit

LABEL_TOKENS = 5  # what a line number and gap marks add to a span
CLOSE_TOKENS = 25  # this near to the limit, the cost is worked out exactly
MIN_CUT_TOKENS = 30  # a shorter cut tells little
SHORT_VALUE_TOKENS = 30
STRING = r'(?<!\\)"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
FIELD = re.compile(
    rf'(?:(?P<key>{STRING})\s*:\s*)?(?P<value>{STRING}|\[[^\[\]{{}}"]{{0,200}}\]|[\w.+-]+|[\[{{])[\]}}]*,?'
)
DULL_VALUE = re.compile(r'null|""|\[\s*\]|[\[{]|false|"?0"?')


class Packer:
    """Collects spans of an excerpt for as long as their passages fit."""

    def __init__(self, excerpt: Excerpt, tokens: int) -> None:
        self.excerpt, self.tokens = excerpt, tokens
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

    def add(self, spans: Iterable[Span]) -> bool:
        """Add all of the spans, or none if they do not fit."""
        new = [span for span in spans if span[0] < span[1] and not self.shows(span)]
        spent = self.spent + sum(map(self.cost, new)) + LABEL_TOKENS * len(new)
        if spent > self.tokens - CLOSE_TOKENS:
            spent = sum(passage.tokens for passage in self.excerpt.passages(self.spans + new))
        if spent > self.tokens:
            return False
        self.spans += new
        self.spent = spent
        return True

    def passages(self) -> list[Passage]:
        """The evidence, which is sure to fit."""
        while self.spans and sum(passage.tokens for passage in self.excerpt.passages(self.spans)) > self.tokens:
            self.spans.pop()
        return self.excerpt.passages(self.spans)


def cut_around(text: str, span: Span, at: int, tokens: int) -> Span:
    """As much of a span as fits, with a third of it before the given offset. It ends between words where it can."""
    start, end = span
    if fitting_length(text[start:end], tokens) == end - start:
        return span
    at = min(max(at, start), end - 1)
    after = fitting_length(text[at:end], tokens * 2 // 3)
    spare = tokens - estimate_tokens(text[at : at + after])
    low = at - fitting_length(text[max(start, at - spare * MAX_TOKEN_CHARS) : at][::-1], spare)
    if low > start and (space := text.find(" ", low, min(at, low + 20))) >= 0:
        low = space + 1
    high = low + fitting_length(text[low:end], tokens)
    if high < end and (space := text.rfind(" ", max(at + 20, high - 20), high)) >= 0:
        high = space
    return low, high


def hits_within(hits: Sequence[Hit], span: Span) -> Sequence[Hit]:
    """Those of the hits, which are in order, that lie in a span."""
    return hits[bisect_left(hits, (span[0],)) : bisect_left(hits, (span[1],))]


def field_worth(field: re.Match[str], hits: Sequence[Hit], stems: Sequence[str]) -> float:
    """How much a field of a record deserves its place: by its matches, else by having a short, telling value."""
    key, value = (field["key"] or "").strip('"').lower(), field["value"]
    inside = hits_within(hits, field.span())
    named = {hit.term for hit in inside if hit.at < field.start("value")}
    abbreviated = len(key) > 2 and any(stem.startswith(key) for stem in stems)
    worth = max((hit.worth for hit in inside), default=0) + 3 * (len(named) or abbreviated)
    is_address = "://" in value
    if named or abbreviated or (worth > 1 and not is_address):
        return 1 + worth
    if DULL_VALUE.fullmatch(value):
        return 0.1
    if is_address:
        return 0 if "/api" in value else 0.2 if "url" in key else 0.5
    return 0.5 if estimate_tokens(value) <= SHORT_VALUE_TOKENS else 0.3


def cut_record(text: str, span: Span, hits: Sequence[Hit], terms: Sequence[Term], tokens: int) -> list[Span]:
    """The fields of a JSON record that are worth most and fit."""
    if fitting_length(text[span[0] : span[1]], tokens) == span[1] - span[0]:
        return [span]
    stems = [form for term in terms for form in term.forms]
    kept: list[Span] = []
    worths = {field: field_worth(field, hits, stems) for field in FIELD.finditer(text, *span)}
    for field in sorted(filter(worths.get, worths), key=lambda field: -worths[field]):
        part = field.span()
        if (inside := hits_within(hits, part)) and "://" not in field["value"][:12]:  # half an address is no use
            best = max(inside, key=lambda hit: hit.worth)
            part = cut_around(text, part, best.at, max(tokens // 2, MIN_CUT_TOKENS))
        cost = estimate_tokens(text[part[0] : part[1]]) + (LABEL_TOKENS if text[part[0] - 1].isspace() else 0) // 2
        if cost <= tokens:
            kept.append(part)
            tokens -= cost
    return kept
