"""The fields of a JSON record in its raw text, and which of them are worth showing."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from capabilities.common.terms import Term
from capabilities.common.tokens import estimate_tokens
from capabilities.engine.reading.keys import ADDRESS_WORDS, NOISE, TITLE_KEYS, depth, is_noise, name_keys
from capabilities.engine.reading.pack import MIN_CUT_TOKENS, cut_around, hits_within
from capabilities.engine.reading.rank import Hit
from capabilities.engine.reading.records import Span

STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
TOKEN = re.compile(
    rf"(?:(?P<key>{STRING})\s*:\s*)?(?:(?P<value>{STRING}|\[[^\[\]{{}}]{{0,200}}\]|[\w.+-]+),?|(?P<opener>[\[{{]))"
    r"|(?P<closer>[\]}])"
)
EMPTY = re.compile(r'null|""|\[\s*\]')
SHORT_VALUE_CHARS = 100
MAX_FIELDS_PER_TERM = 3  # a nested record often repeats a name a dozen times
GAP_TOKENS = 1
INDENTED_GAP_TOKENS = 5  # a line number and an indent

NAME_WORTH = 100
ASKED_WORTH = 4  # for each word of the goal in its key
HIT_WORTH = 1  # and what the hit is worth
BESIDE_HIT_WORTH = 0.7  # in the same nested object as a hit
PLAIN_WORTH = 0.5
DEPTH_PENALTY = 0.2
LONG_WORTH = 0.25
API_SHARE = 0.1


@dataclass(eq=False)
class Field:
    key: str  # its dotted path
    value: str
    span: Span
    value_start: int
    openers: tuple[Span, ...]  # of the objects and lists that it lies in, inside its record


def walk(text: str, span: Span) -> Iterator[Field]:
    """The leaves of a record, or of a piece of JSON."""
    path: list[str] = []
    openers: list[Span] = []
    for token in TOKEN.finditer(text, *span):
        key = (token["key"] or "")[1:-1]
        if token["opener"]:
            path.append(key if openers else "")  # the key of the record itself is its id, and no part of a path
            openers.append(token.span())
        elif token["closer"]:
            del path[-1:], openers[-1:]
        else:
            dotted = ".".join(filter(None, [*path, key]))
            yield Field(dotted, token["value"], token.span(), token.start("value"), tuple(openers))


class RecordCutter:
    """Chooses among one record's fields."""

    def __init__(self, text: str, span: Span, hits: Sequence[Hit], terms: Sequence[Term]) -> None:
        self.text = text
        self.span = span
        self.hits = hits
        self.forms = [form for term in terms for form in term.forms]
        self.fields = list(walk(text, span))
        self.names = name_keys(list(dict.fromkeys(field.key for field in self.fields)))
        self.hit_objects: dict[tuple[Span, ...], float] = {}
        for field in self.fields:
            if len(field.openers) > 1 and (best := self.value_worth(field)):
                self.hit_objects[field.openers] = max(best, self.hit_objects.get(field.openers, 0))

    def value_hits(self, field: Field) -> Sequence[Hit]:
        return hits_within(self.hits, (field.value_start, field.span[1]))

    def value_worth(self, field: Field) -> float:
        """A word in an address is no hit, unless it was sought exactly."""
        if self.forms and is_noise(field.key, field.value):
            return 0
        return max((hit.worth for hit in self.value_hits(field)), default=0)

    def asking_words(self, field: Field) -> int:
        """How many of the goal's words are in a field's key or its object's, or are abbreviated by it."""
        spans = [*field.openers[1:][-1:], (field.span[0], field.value_start)]
        named = {hit.term for span in spans for hit in hits_within(self.hits, span)}
        own = field.key.rpartition(".")[2].lower()
        return len(named) or int(len(own) > 2 and any(form.startswith(own) for form in self.forms))

    def plain_worth(self, field: Field) -> float:
        """Of a field that the goal says nothing about. Of a nested object, its name is enough."""
        if EMPTY.fullmatch(field.value):
            return 0
        if len(field.value) > SHORT_VALUE_CHARS:
            return LONG_WORTH - DEPTH_PENALTY * depth(field.key)
        if field.openers in self.hit_objects:
            return BESIDE_HIT_WORTH
        is_name = field.key.rpartition(".")[2] in TITLE_KEYS
        return PLAIN_WORTH - DEPTH_PENALTY * (depth(field.key) - is_name / 2) - (field.value in ("false", "0")) / 10

    def noise_worth(self, field: Field, asked: int) -> float:
        """An address comes only if the goal asks for one, and one that a person would open before a program's."""
        is_for_people = "/api" not in field.value and not depth(field.key)
        if not ADDRESS_WORDS.isdisjoint(self.forms) or (asked and "_url" not in field.key):
            return (ASKED_WORTH * asked + PLAIN_WORTH) * (1 if is_for_people else API_SHARE)
        return LONG_WORTH if is_for_people and not NOISE.search(field.key) else 0

    def worth(self, field: Field) -> float:
        if field.key in self.names and len(field.openers) <= 2:
            return NAME_WORTH
        asked = self.asking_words(field)
        hit = self.value_worth(field)
        if is_noise(field.key, field.value) and not hit:
            return self.noise_worth(field, asked)
        if asked or hit:
            beside = self.hit_objects.get(field.openers, 0) if asked else 0
            return HIT_WORTH + (hit + ASKED_WORTH * asked + beside) / (1 + DEPTH_PENALTY * depth(field.key))
        return self.plain_worth(field)

    def best_fields(self) -> Iterator[Field]:
        worths = {field: self.worth(field) for field in self.fields}
        repeats: Counter[object] = Counter()
        for field in sorted(worths, key=lambda field: -worths[field]):
            reason = (field.key.rpartition(".")[2], field.value if self.value_worth(field) else "")
            repeats[reason] += 1
            if worths[field] > 0 and repeats[reason] <= MAX_FIELDS_PER_TERM:
                yield field

    def spans_of(self, field: Field, tokens: int) -> list[Span]:
        """A field with the keys above it. A long value with a hit is cut around that, and keeps its key."""
        hits = self.value_hits(field)
        openers = [span for span in field.openers if self.text[span[0]] == '"']
        if not hits or is_noise(field.key, field.value):  # half an address is no use
            return [*openers, field.span]
        best = max(hits, key=lambda hit: hit.worth)
        value = cut_around(self.text, (field.value_start, field.span[1]), best.at, max(tokens // 2, MIN_CUT_TOKENS))
        return [*openers, (field.span[0], field.value_start), value]

    def cost(self, span: Span) -> int:
        gap = INDENTED_GAP_TOKENS if self.text[span[0] - 2 : span[0]].isspace() else GAP_TOKENS
        return estimate_tokens(self.text[span[0] : span[1]]) + gap

    def cut(self, tokens: int) -> list[Span]:
        """All of a record that fits and has no noise; else the fields that are worth most and fit."""
        is_short = self.span[1] - self.span[0] <= SHORT_VALUE_CHARS * tokens and self.cost(self.span) <= tokens
        if is_short and not any(is_noise(field.key, field.value) for field in self.fields):
            return [self.span]
        kept: list[Span] = []
        for field in self.best_fields():
            spans = [span for span in self.spans_of(field, tokens) if span not in kept]
            cost = sum(map(self.cost, spans))
            if cost <= tokens:
                kept += spans
                tokens -= cost
        return kept
