"""Decides how far the output bears out each field that a model claims.

quoted    the quote is in the file, white space aside, and holds the value
computed  the value is in the result of the agent's SQL or search, or in an overview; or is a no, and that found nothing
inferred  the quote is there and bears on the goal; the value is a yes, a no, or a sentence that adds no number or name
located   the output leaves the value open, or has it only somewhere else, so it is listed as unverified
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal

from capabilities.engine.agent.claims.computed import by_absence, by_result, quoted_results
from capabilities.engine.agent.claims.proofs import Claim, Proof, forms_of, inferences, is_bare, is_settled, likeliest
from capabilities.engine.agent.claims.results import Result
from capabilities.engine.agent.claims.search import (
    LINE_NUMBER,
    WORD,
    Place,
    Span,
    Value,
    find_quote,
    find_value,
    matches,
    ways_to_read,
)
from capabilities.engine.agent.claims.values import (
    MAX_ITEMS,
    Leaf,
    WrongTypeError,
    choice_of,
    is_absent,
    leaves,
    typed,
    unwrap,
    yes_or_no,
)
from capabilities.engine.agent.claims.wording import (
    MAX_PROSE,
    bears_on,
    is_sentence,
    names_of,
    numbers_of,
)
from capabilities.engine.cards.model import PLACE_TYPES, Param
from capabilities.engine.reading.rawfile import RawFile

MAX_STRAYS = 2_000  # places examined for a value that its quote does not hold
SMALL_NUMBER = re.compile(r"[0-9]{1,3}")  # any long output has these somewhere


@dataclass(frozen=True)
class Checker:
    """The checks of one run."""

    raw: RawFile  # as the agent was shown it: without colour codes
    goal: str
    results: list[Result] = field(default_factory=list)  # the latest first

    # Quotes

    def place_quote(self, quote: str, values: list[Value]) -> Place | None:
        number = LINE_NUMBER.match(quote)
        line = int(number[1]) if number else 0
        for pieces in ways_to_read(quote):
            if place := likeliest(find_quote(self.raw, pieces), self.goal, values, line):
                return place
        return None

    def place_quotes(self, quotes: list[str], values: list[Value], *, are_several: bool) -> Iterator[Place]:
        """Where the true quotes stand. Lines far apart count singly if they are numbered, or for several values."""
        for quote in quotes:
            lines = [line for line in quote.split("\n") if line.strip()][:MAX_ITEMS]
            if place := self.place_quote(quote, values):
                yield place
            elif len(lines) > 1 and (are_several or all(map(LINE_NUMBER.match, lines))):
                yield from filter(None, (self.place_quote(line, values) for line in lines))

    def is_by_chance(self, place: Place, span: Span, claim: Claim) -> bool:
        """Whether a number merely occurs there, with nothing to tie it to what was asked."""
        around = place.surroundings(span)
        if around.strip() == place.block[slice(*span)]:  # all that a tool printed on that line
            return False
        is_a_count = any(result.code == "not_computed" for result in self.results)
        return is_a_count or not bears_on(around, claim.asked)

    def by_quote(self, value: Value, claim: Claim, *, bare: bool) -> Proof | None:
        """By a quote that says more than the value or, if so asked, by one that does not."""
        for place in claim.places:
            span = claim.find(place, value)
            if not span or is_bare(place, span) != bare:
                continue
            if bare and SMALL_NUMBER.fullmatch(place.text) and self.is_unnamed_chance(place, span, claim):
                continue
            return Proof.at("quoted" if is_settled(value, place.block, span) else "located", place, span)
        return None

    def is_unnamed_chance(self, place: Place, span: Span, claim: Claim) -> bool:
        named = {int(number[1]) for number in map(LINE_NUMBER.match, claim.quotes) if number}
        return place.line(span[0]) not in named and self.is_by_chance(place, span, claim)

    # Sentences

    def in_goal(self, value: Value) -> bool:
        return Place.of(self.goal).find(value) is not None

    def in_file(self, value: Value) -> bool:
        return next(find_value(self.raw, value), None) is not None

    def is_plain_word(self, word: str) -> bool:
        """Whether the file has this lower-case word in running text, which shows that it is no name."""
        return next(matches(self.raw, re.compile(rf" {re.escape(word)}(?=[.,]?\s)")), None) is not None

    def follows(self, sentence: str, quotes: list[Place]) -> bool:
        """Whether every number and name of a sentence occurs in its quotes or in the goal."""
        parts = list(numbers_of(sentence))
        parts += [[name] for name, opens in names_of(sentence) if not (opens and self.is_plain_word(name.lower()))]
        return all(any(self.in_goal(way) or any(quote.find(way) for quote in quotes) for way in ways) for ways in parts)

    def prove_sentence(self, sentence: str, claim: Claim) -> list[Proof]:
        if claim.places and self.follows(sentence, claim.places):
            return inferences(claim.places, f"{claim.asked} {sentence}")
        quoted = list(quoted_results(self.results, claim))
        if quoted and self.follows(sentence, [place for place, _ in quoted]):
            return [proof for _, proof in quoted]
        return []

    def prove_verdict(self, written: str, claim: Claim) -> list[Proof]:
        """That a yes or a no occurs somewhere in a file says nothing at all."""
        for place in claim.places:
            span = place.find(written)
            if span and (not is_bare(place, span) or bears_on(place.surroundings(span), claim.asked)):
                return [Proof.at("quoted", place, span)]
        inferred = inferences(claim.places, claim.asked)
        if inferred and inferred[0].check == "inferred":
            return inferred
        if yes_or_no(written) is False and (absence := by_absence(self.results, claim)):
            return [absence]
        for place, proof in quoted_results(self.results, claim):
            assert proof.result
            if not proof.result.is_empty and (proof.result.statement or bears_on(place.text, claim.asked)):
                return [proof]
        return inferred

    # Fields

    def locate(self, value: Value, claim: Claim) -> Proof | None:
        """A number counts only near a word of what was asked or quoted."""
        about = " ".join([claim.asked, *claim.quotes])
        places: Iterator[Place] = itertools.islice(find_value(self.raw, value), MAX_STRAYS)
        if isinstance(value, Decimal) or str(value).isdigit():
            in_words = replace(claim, asked=re.sub(r"(?<![\w-])[0-9][0-9.,]*", " ", about))
            places = (place for place in places if not self.is_by_chance(place, place.spans[0], in_words))
        places = (place for place in places if claim.find(place, value))
        place = likeliest(places, about)
        return Proof.at("located", place, place.spans[0]) if place else None

    def by_output(self, value: Value, claim: Claim) -> Proof | None:
        """A quote of the value alone fits any place where it occurs, so a result that has it says more."""
        printed = [result for result in self.results if result.is_printed and result.has_any(claim.quotes)]
        proof = by_result(printed, value, claim) or self.by_quote(value, claim, bare=False)
        return proof or by_result(self.results, value, claim) or self.by_quote(value, claim, bare=True)

    def prove(self, leaf: Leaf, claim: Claim) -> list[Proof]:
        """The strongest proof of one value, or none."""
        forms = forms_of(leaf, claim.field)
        if yes_or_no(leaf) is not None:
            return self.prove_verdict(str(forms[0]), claim)
        for value in forms:
            if proof := self.by_output(value, claim):
                return [proof]
        may_be_prose = claim.field.type not in PLACE_TYPES and not claim.field.choices
        if may_be_prose and is_sentence(str(leaf)) and (proofs := self.prove_sentence(str(leaf), claim)):
            return proofs
        if not WORD.search(str(leaf)):
            return []
        located = next(filter(None, (self.locate(value, claim) for value in forms)), None)
        return [located] if located else []

    def prove_all(self, wanted: Param, items: list[Leaf], quotes: list[str]) -> list[Proof]:
        """The proofs of every item, or none: a list with one item invented is not to be trusted for the rest."""
        quotes = list(dict.fromkeys(quotes))[:MAX_ITEMS]
        values = [value for item in items if not isinstance(item, bool) for value in forms_of(item, wanted)]
        places = list(self.place_quotes(quotes, values, are_several=len(items) > 1))
        claim = Claim(wanted, f"{self.goal} {wanted.name} {wanted.meaning}", quotes, places)
        proofs: list[Proof] = []
        for item in items:
            found = self.prove(item, claim)
            if not found:
                return []
            proofs += found
        return proofs

    def check(self, wanted: Param, claim: object) -> tuple[object, list[Proof]]:
        """A field's typed value and its proofs. An absent value is None, and a refused one has no proofs."""
        claimed, quotes = unwrap(claim)
        if claimed is None or (is_absent(claimed) and not choice_of(claimed, wanted.choices)):
            return None, []
        try:
            value = typed(claimed, wanted)
        except (WrongTypeError, RecursionError):
            return claimed, []
        distinct = {(type(leaf), leaf): leaf for leaf in leaves(value)}  # true is not 1
        if not distinct:
            return None, []
        proofs = self.prove_all(wanted, list(distinct.values()), quotes)
        return (value if wanted.choices else respelled(value, proofs)), proofs

    def supports(self, summary: str, checked: str, *, with_names: bool) -> bool:
        """Whether each number of a summary, and each name if so asked, is in the goal, a field or the output."""
        if len(summary) > MAX_PROSE:
            return False
        computed = [line for result in self.results for line in (*result.lines, result.tally)]
        known = Place.of("\n".join([self.goal, checked, *computed]).replace(": x", ": "))
        parts = list(numbers_of(summary))
        parts += [[name] for name, opens in names_of(summary) if with_names and not opens]
        return all(any(map(known.find, ways)) or any(map(self.in_file, ways)) for ways in parts)


def respelled(value: object, proofs: list[Proof]) -> object:
    """A value in the letter case that the file has, which matters in a path or an id."""
    if isinstance(value, list):
        return [respelled(item, proofs) for item in value]
    if isinstance(value, dict):
        return {key: respelled(item, proofs) for key, item in value.items()}
    spellings = [proof.spelling for proof in proofs]
    if not isinstance(value, str) or value in spellings:
        return value
    return next((spelling for spelling in spellings if spelling.lower() == value.lower()), value)
