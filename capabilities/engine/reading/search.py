"""Finds the passages of a raw file that answer some words: excerpt, outline, ranking, selection."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from capabilities.common.terms import RELATED, Term, fold, parse_query
from capabilities.engine.reading.excerpt import Excerpt, is_small
from capabilities.engine.reading.outline import Outline
from capabilities.engine.reading.rank import rank, rarity
from capabilities.engine.reading.rawfile import RawFile
from capabilities.engine.reading.request import Found, Search
from capabilities.engine.reading.scan import MAX_SCANNED_TERMS, best_offsets, survey
from capabilities.engine.reading.selection import Selection
from capabilities.engine.reading.shape import Shape
from capabilities.engine.reading.units import EVENT, PROSE

WEAK_COVERAGE = 0.25  # most queries on another topic stay under this, and few good ones do
SURE_COVERAGE = 0.5  # above this, spare room is left unspent
SPREAD = 6.0  # a unit that scores this far below the best is unlikely to help
LISTING_SPREAD = 5.0  # records share their words with the query more reliably than sentences do
FEW_HOLDERS = 3
GENEROUS_SPREAD = 12.0
GENEROUS_TOKENS = 900  # whoever offers this much room wants it used
SHORT_LISTING = 40  # characters for each token of room
MIN_WINDOWS = 60  # on a large file; more when there is room to show more
TOKENS_PER_WINDOW = 50
FAILURE_TAIL_SHARE = 0.35
UNASKED_TAIL_SHARE = 0.15
EQUAL_SHARE = 0.85  # of what the best unit holds of the query, from which on another is as good
ABSENT_SHARE = 0.3  # of its weight, that a plain word counts against singling out if the output never has it
ENGLISH = re.compile(r"(?i)\b(?:the|of|what|which|who|how|when|where|why|did|does|is|for|find)\b")
ERROR_WORDS = "error fail fatal exception traceback panic assert denied cannot"


def gather(raw: RawFile, shape: Shape, terms: Sequence[Term], search: Search) -> tuple[Excerpt, dict[int, float]]:
    """The text to rank and, if that is only part of the file, the rarities of the terms found in all of it."""
    if is_small(raw) or not terms:
        return Excerpt(raw, shape, [], search.tokens), {}
    found = survey(raw, terms[:MAX_SCANNED_TERMS])
    rarities = [rarity(count, found.pieces) for count in found.counts]
    offsets = best_offsets(raw, found, terms, rarities, MIN_WINDOWS + search.tokens // TOKENS_PER_WINDOW)
    known = {term: rarities[term] for term, count in enumerate(found.counts) if count}
    return Excerpt(raw, shape, offsets, search.tokens, search.around), known


class WordSearch:
    """A ranking of an output's units for some words, and what can be said or shown from it."""

    def __init__(self, raw: RawFile, shape: Shape, search: Search) -> None:
        self.search = search
        self.query = parse_query(f"{search.query} {ERROR_WORDS}" if search.tail else search.query)
        excerpt, rarities = gather(raw, shape, self.query.terms, search)
        self.outline = Outline(excerpt)
        self.ranking = rank(self.outline, self.query, rarities)

    @property
    def is_weak(self) -> bool:
        return bool(self.query.terms) and not self.search.tail and self.ranking.coverage < WEAK_COVERAGE

    @cached_property
    def holders(self) -> Counter[int]:
        """How many units hold each term, and not just a word that begins like it."""
        weights = self.ranking.weights
        held = (
            {hit.term for hit in hits if hit.worth > RELATED * weights[hit.term]} for hits in self.ranking.hits.values()
        )
        return Counter(term for terms in held for term in terms)

    def as_written(self, term: Term) -> str:
        start = fold(self.search.query).find(term.word)
        return self.search.query[start : start + len(term.word)] if start >= 0 else term.word

    @cached_property
    def names(self) -> set[int]:
        """The terms that are a name, a number or an id. A capital tells only in English, and not at the start."""
        query = self.search.query
        later_words = query.partition(" ")[2] if ENGLISH.search(query) else ""
        written = {number: self.as_written(term) for number, term in enumerate(self.query.terms) if term.word.isalnum()}
        capitalised = {number for number, word in written.items() if word != word.lower() and word in later_words}
        return capitalised | {number for number, word in written.items() if re.search(r"\d", word)}

    def has_missed(self) -> bool:
        """Whether the match is weak, or a name is absent and the match not sure. A name may pick its record alone."""
        is_picked = any(0 < self.holders[name] <= FEW_HOLDERS for name in self.names)
        if self.search.tail or (is_picked and self.outline.excerpt.shape.name == "records"):
            return False
        lacks_a_name = any(not self.holders[name] for name in self.names)
        return self.is_weak or (lacks_a_name and self.ranking.coverage < SURE_COVERAGE)

    def absent_words(self) -> list[str]:
        """The query's words that the output lacks, as they were written. Of a compound, its parts are not named too."""
        absent = [term for number, term in enumerate(self.query.terms) if term.word and not self.holders[number]]
        parts = {part for term in absent if not term.word.isalnum() for part in re.split(r"[\W_]", term.word)}
        return [self.as_written(term) for term in absent if term.word not in parts]

    def singled_out(self) -> tuple[list[int], float]:
        """The units that themselves hold most of the query, and what share of it that is."""
        held = {}
        for index, hits in self.ranking.hits.items():
            best = {hit.term: hit.worth for hit in sorted(hits, key=lambda hit: hit.worth)}
            held[index] = sum(best.values())
        most = max(held.values(), default=0)
        units = [index for index in sorted(held) if held[index] >= EQUAL_SHARE * most]
        is_telling = [self.holders[number] or number in self.names for number in range(len(self.query.terms))]
        possible = sum(
            weight * (1 if telling else ABSENT_SHARE) for weight, telling in zip(self.ranking.weights, is_telling)
        )
        return units, most / (possible or 1)

    def clues(self, rest: Sequence[int]) -> list[int]:
        """The units that hold a term which hardly any other does. In a log such a line often names the cause."""
        rare = {term for term, count in self.holders.items() if count <= FEW_HOLDERS}
        return [index for index in rest if any(hit.term in rare for hit in self.ranking.hits.get(index, ()))]

    def shortlist(self, spread: float) -> list[int]:
        """The units that score near enough to the best. The best sentence or event brings its neighbours."""
        ranking = self.ranking
        if not ranking.order:
            return []
        best = ranking.order[0]
        kind = self.outline.units[best].kind
        order = [index for index in ranking.order if ranking.scores[index] >= ranking.scores[best] - spread]
        if kind == EVENT:
            order += self.clues(ranking.order[len(order) :])
        if kind == (EVENT if self.outline.is_listing else PROSE) and not self.search.around:
            neighbours = [index for index in (best + 1, best - 1) if self.outline.are_neighbours(best, index)]
            order += [index for index in neighbours if index not in order]
        return order

    def spread(self, tokens: int) -> float:
        if (self.search.exact or tokens >= GENEROUS_TOKENS) and not self.search.around:
            return GENEROUS_SPREAD
        return LISTING_SPREAD if self.outline.is_listing else SPREAD

    def fill_spare_room(self, selection: Selection, order: list[int], tokens: int) -> None:
        """A list this short was probably chosen for the goal, line by line, and a large cap is meant to be used."""
        outline = self.outline
        is_short = (
            outline.is_listing and outline.excerpt.is_whole and len(outline.excerpt.text) < SHORT_LISTING * tokens
        )
        is_generous = self.spread(tokens) == GENEROUS_SPREAD
        if (is_generous or is_short) and not self.search.around:
            selection.show_run(order, 1)  # the rest of the crowds
            if not self.search.exact and (is_generous or self.ranking.coverage < SURE_COVERAGE):
                selection.show_head()

    def select(self, selection: Selection, order: list[int], crowds: list[list[int]], tokens: int) -> None:
        """What is shown beside the best units depends on who asks, and on how much the words found."""
        if self.search.tail:
            selection.show_tail(FAILURE_TAIL_SHARE)
            selection.show_best(order, self.ranking.hits, crowds)
            selection.show_tail()
        elif order:
            if not self.search.exact:
                selection.show_frame(weak=self.is_weak)
            selection.show_best(order, self.ranking.hits, crowds)
            self.fill_spare_room(selection, order, tokens)
        elif not (self.search.exact and self.query.terms):
            selection.show_tail(UNASKED_TAIL_SHARE)
            selection.show_head()

    def passages(self, tokens: int) -> Found:
        selection = Selection(self.outline, tokens, self.query.terms, self.search.around)
        order = self.shortlist(self.spread(tokens))
        crowds = selection.crowds(order)
        selection.fold(crowds)
        self.select(selection, order, crowds, tokens)
        found = selection.found()
        found.weak = self.is_weak or None
        return found
