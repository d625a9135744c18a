"""Decides how far the raw file bears out each field that a model claims.

quoted    the quote is in the file, white space aside, and holds the value
inferred  the quote is there; the value is a yes, a no, or a sentence whose numbers and names are in the quote or goal
located   the value is only somewhere in the file, so it is listed as unverified
"""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from capabilities.common.jsondata import Json
from capabilities.engine.agent.claims.numerals import numbers_in
from capabilities.engine.agent.claims.search import (
    WORD,
    Place,
    Span,
    Value,
    find_quote,
    find_value,
    is_whole,
    matches,
    words_of,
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
from capabilities.engine.cards.model import PLACE_TYPES, Param
from capabilities.engine.digest import Evidence

CANDIDATES = 200  # places compared when a quote or a value occurs many times
MAX_PROSE = 2_000  # characters of a sentence or a summary, in which each number and name costs a search
MIN_SENTENCE = 3  # words
LINE_NUMBER = re.compile(r"\s*([0-9]{1,9})(?:-[0-9]+)?: ")  # how passages are shown to the model
GAP = re.compile(r"\[?(?:…|\.\.\.)\]?")
# Such as app.py, ann@example.com, osaka-3 and 9f8e7d.
IDENTIFIER = re.compile(r"\b\w+(?:[_@.][^\W\d]\w+)+|\b[0-9]*[a-zA-Z][\w-]*[0-9][\w-]*")
# Words that mark a sentence, and that are no names even with a capital.
COMMON = words_of(
    """a about according after all also although an and any are as at be because been before between both but by can
    did do does during each every for from had has have he her here his however i if in is it its many more most
    neither no none not nothing of on once one only or our she since so some than that the their then there these they
    this those to under until was we were what when where which while who will with without yes you your"""
)


@dataclass(frozen=True)
class Proof:
    """How one value was checked, the place that shows it, and where the value stands if it is spelled out there."""

    check: str
    place: Place
    span: Span | None = None


def likeliest(places: Iterable[Place], about: str, values: Sequence[Value] = (), line: int = 0) -> Place | None:
    """The place that holds the most values, then the one on the line named, then the nearest in words to `about`."""
    wanted = words_of(about) - COMMON

    def merit(place: Place) -> tuple[int, bool, int]:
        start, end = place.window(*place.spans[0])
        held = sum(place.find(value) is not None for value in values)
        return held, line > 0 and place.line(start) == line, len(wanted & words_of(place.block[start:end]))

    return max(itertools.islice(places, CANDIDATES), key=merit, default=None)


def numbers_of(sentence: str) -> Iterator[list[Value]]:
    """Each number of a text, as the ways in which a source might have it."""
    for number in numbers_in(sentence):
        written = sentence[number.start : number.end]
        if " " not in written and (number.readings or is_whole(sentence, number.start, number.end)):
            yield [*number.readings, written]


def names_of(sentence: str) -> Iterator[tuple[str, bool]]:
    """Each identifier and word with a capital, and whether the start of a sentence might explain that capital."""
    yield from ((name, False) for name in IDENTIFIER.findall(sentence))
    for found in WORD.finditer(sentence):
        word = found[0]
        if not word[0].isdigit() and word != word.lower() and not (word.istitle() and word.lower() in COMMON):
            yield word, word.istitle() and sentence[: found.start()].rstrip()[-1:] in ("", ".", "!", "?")


def is_sentence(text: str) -> bool:
    """Whether a text reads as a sentence. A bare name or phrase is a value, and must be found as it is."""
    has_grammar = text.endswith((".", "!", "?")) or bool(words_of(text) & COMMON)
    return has_grammar and len(text.split()) >= MIN_SENTENCE and len(text) <= MAX_PROSE


def ways_to_read(quote: str) -> Iterator[list[str]]:
    """A quote in pieces: as written, or else without the line number, marks and gaps that a model copies with it."""
    number = LINE_NUMBER.match(quote)
    bare = quote[number.end() :] if number else quote
    for text in dict.fromkeys((quote, bare, bare.strip().strip("\"'`“”"))):
        yield [text]
        pieces = [piece for piece in GAP.split(text) if piece.strip()]
        if pieces not in ([], [text]):
            yield pieces


@dataclass(frozen=True)
class Checker:
    """The checks of one run: its raw file and its goal."""

    path: Path
    goal: str

    def in_goal(self, value: Value) -> bool:
        return Place(self.goal, 1, [(0, len(self.goal))]).find(value) is not None

    def in_file(self, value: Value) -> bool:
        return next(find_value(self.path, value), None) is not None

    def place_quote(self, quote: str, values: list[Value]) -> Place | None:
        number = LINE_NUMBER.match(quote)
        line = int(number[1]) if number else 0
        for pieces in ways_to_read(quote):
            if place := likeliest(find_quote(self.path, pieces), self.goal, values, line):
                return place
        return None

    def place_quotes(self, quotes: list[str], values: list[Value]) -> Iterator[Place]:
        """Where the true quotes stand. Lines far apart count singly if they are numbered, or for several values."""
        for quote in quotes[:MAX_ITEMS]:
            lines = [line for line in quote.split("\n") if line.strip()][:MAX_ITEMS]
            if place := self.place_quote(quote, values):
                yield place
            elif len(lines) > 1 and (len(values) > 1 or all(map(LINE_NUMBER.match, lines))):
                yield from filter(None, (self.place_quote(line, values) for line in lines))

    def is_plain_word(self, word: str) -> bool:
        """Whether the file has this lower-case word in running text, which shows that it is no name."""
        return next(matches(self.path, re.compile(rf" {re.escape(word)}(?=[.,]?\s)")), None) is not None

    def follows(self, sentence: str, quotes: list[Place]) -> bool:
        """Whether every number and name of a sentence occurs in its quotes or in the goal."""
        parts = list(numbers_of(sentence))
        parts += [[name] for name, opens in names_of(sentence) if not (opens and self.is_plain_word(name.lower()))]
        return all(any(self.in_goal(way) or any(quote.find(way) for quote in quotes) for way in ways) for ways in parts)

    def prove(self, value: Leaf, quotes: list[Place], about: str, *, prose: bool) -> list[Proof]:
        """The strongest proof of one value, or none. `prose` says whether the field may hold a sentence."""
        written = json.dumps(value) if isinstance(value, bool) else value
        for quote in quotes:
            if span := quote.find(written):
                return [Proof("quoted", quote, span)]
        is_verdict = yes_or_no(value) is not None
        if quotes and (is_verdict or (prose and is_sentence(str(value)) and self.follows(str(value), quotes))):
            return [Proof("inferred", quote) for quote in quotes]
        if is_verdict or not WORD.search(str(value)):
            return []  # that a yes, a no or a comma occurs somewhere in a file says nothing at all
        place = likeliest(find_value(self.path, written), about)
        return [Proof("located", place, place.spans[0])] if place else []

    def prove_all(self, wanted: Param, items: list[Leaf], quotes: list[str]) -> list[Proof]:
        """The proofs of every item, or none: a list with one item invented is not to be trusted for the rest."""
        places = list(self.place_quotes(quotes, [item for item in items if not isinstance(item, bool)]))
        about = " ".join([self.goal, wanted.name, *quotes])
        prose = wanted.type not in PLACE_TYPES and not wanted.choices
        proofs: list[Proof] = []
        for item in items:
            found = self.prove(item, places, about, prose=prose)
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

    def supports(self, summary: str, *, with_names: bool) -> bool:
        """Whether each number of a summary, and each name if so asked, occurs in the file or in the goal."""
        if len(summary) > MAX_PROSE:
            return False
        parts = list(numbers_of(summary))
        parts += [[name] for name, opens in names_of(summary) if with_names and not opens]
        return all(any(map(self.in_goal, ways)) or any(map(self.in_file, ways)) for ways in parts)


def respelled(value: object, proofs: list[Proof]) -> object:
    """A value in the letter case that the file has, which matters in a path or an id."""
    if isinstance(value, list):
        return [respelled(item, proofs) for item in value]
    if isinstance(value, dict):
        return {key: respelled(item, proofs) for key, item in value.items()}
    spellings = [proof.place.block[slice(*proof.span)] for proof in proofs if proof.span]
    if not isinstance(value, str) or value in spellings:
        return value
    return next((spelling for spelling in spellings if spelling.lower() == value.lower()), value)


@dataclass
class Findings:
    """The part of a digest that a model's last turn may fill."""

    summary: str = ""
    fields: Json = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)

    def add(self, name: str, value: object, proofs: list[Proof]) -> None:
        if not proofs:
            self.missing.append(name)
            if value is not None:
                self.dropped.append(name)
            return
        self.fields[name] = value
        if any(proof.check == "located" for proof in proofs):
            self.unverified.append(name)
        for proof in proofs:
            evidence = replace(proof.place.excerpt(proof.span), field=name, check=proof.check)
            if evidence not in self.evidence:
                self.evidence.append(evidence)


def check_all(checker: Checker, claims: list[tuple[Param, object]], summary: str) -> Findings:
    findings = Findings()
    for wanted, claim in claims:
        findings.add(wanted.name, *checker.check(wanted, claim))
    # A model that leaves a field empty often still guesses at it in its summary.
    if not findings.dropped and checker.supports(summary, with_names=bool(findings.missing)):
        findings.summary = summary
    return findings
