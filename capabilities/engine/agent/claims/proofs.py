"""A claim as it is checked, the proof of one value, and the small judgements that every kind of proof uses."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from capabilities.engine.agent.claims.moments import When, as_when, moments_in
from capabilities.engine.agent.claims.results import Result
from capabilities.engine.agent.claims.search import (
    Place,
    Span,
    Value,
    words_of,
)
from capabilities.engine.agent.claims.values import (
    Leaf,
)
from capabilities.engine.agent.claims.wording import (
    COMMON,
    bears_on,
    states_something,
)
from capabilities.engine.cards.model import Param
from capabilities.engine.cards.values import MOMENT_TYPES
from capabilities.engine.digest import Evidence

CANDIDATES = 200  # places compared when a quote or a value occurs many times
STAMP_PARTS = "hour|minute|second|day|month"


@dataclass(frozen=True)
class Proof:
    """How one value was checked, and what shows it: text of the file, or a line of a result."""

    check: str
    evidence: Evidence
    spelling: str = ""  # of the value, where the file spells it out
    result: Result | None = None

    @classmethod
    def at(cls, check: str, place: Place, span: Span | None = None) -> Proof:
        return cls(check, place.excerpt(span), place.block[slice(*span)] if span else "")

    @classmethod
    def of(cls, result: Result, line: str) -> Proof:
        return cls("computed" if result.is_sound else "located", Evidence(result.kind, line), result=result)


@dataclass(frozen=True)
class Claim:
    """What one field's values are checked with."""

    field: Param
    asked: str  # the goal, with the field's name and meaning
    quotes: list[str]
    places: list[Place]  # of those quotes that the file has

    @property
    def in_stamps(self) -> bool:
        """Whether a piece of a date or a time is what was asked for."""
        wanted = rf"(?:^|_|\b(?:which|what) )(?:{STAMP_PARTS})(?![a-z])"
        return any(re.search(wanted, text.lower()) for text in (self.field.name, self.asked))

    def find(self, place: Place, value: Value) -> Span | None:
        return place.find(value, in_stamps=self.in_stamps)


def forms_of(leaf: Leaf, wanted: Param) -> list[Value]:
    """What to look for. Text that is all one date or time may be written another way in the output."""
    if isinstance(leaf, bool):
        return [json.dumps(leaf)]
    if isinstance(leaf, Decimal):
        return [leaf]
    if wanted.type in MOMENT_TYPES and not leaf.isdigit():
        return [When(leaf)]
    return [leaf, *filter(None, [as_when(leaf)])]


def is_settled(value: Value, text: str, span: Span) -> bool:
    """Whether what stands there can mean nothing else. 03/04/2021 can, and so can a day without its year."""
    if not isinstance(value, When):
        return True
    there = [moment for moment in moments_in(text, *span) if (moment.start, moment.end) == span]
    return any(all(map(value.follows_from, moment.readings)) for moment in there)


def is_bare(quote: Place, span: Span) -> bool:
    """Whether a quote says nothing but the value."""
    return words_of(quote.text) <= words_of(quote.block[slice(*span)])


def likeliest(places: Iterable[Place], about: str, values: Sequence[Value] = (), line: int = 0) -> Place | None:
    """The place that holds the most values, then the one on the line named, then the nearest in words to `about`."""
    wanted = words_of(about) - COMMON

    def merit(place: Place) -> tuple[int, bool, int]:
        held = sum(place.find(value, in_stamps=False) is not None for value in values)
        is_named = line > 0 and place.line(place.spans[0][0]) == line
        return held, is_named, len(wanted & words_of(place.surroundings(place.spans[0])))

    return max(itertools.islice(places, CANDIDATES), key=merit, default=None)


def inferences(quotes: list[Place], asked: str) -> list[Proof]:
    """Quotes as grounds for a value that they do not hold. A stray word or two that is beside the point is none."""
    telling = [quote for quote in quotes if bears_on(quote.text, asked) or states_something(quote.text)]
    return [Proof.at("inferred" if telling else "located", quote) for quote in telling or quotes]
