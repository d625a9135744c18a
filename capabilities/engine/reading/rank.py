"""Scores units by the rarity of the terms that they hold or that stand close by.

A score is roughly the log of the odds that the unit has the answer, so a fixed distance below the best score means the
same for every query. The weights are rounded from a logistic fit on questions about prose.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from capabilities.common.terms import Query, Term, find_term, fold
from capabilities.engine.reading.outline import Outline
from capabilities.engine.reading.units import PROSE, ROW, is_sentence

# The share of a term that a sentence lends to the one so many places after it, where a pronoun may stand for it.
LENT = {-3: 0.2, -2: 0.2, -1: 0.4, 1: 0.65, 2: 0.4, 3: 0.4, 4: 0.2, 5: 0.2, 6: 0.2}
LENT_BY_HEADING = 0.5
LENT_IN_GROUP = 0.8  # among the lines of one record of YAML or XML
LEAD_UNITS = 5  # the first few are all about as likely
PAIR_BONUS = 0.15  # the share that two terms gain when they are neighbours in the query and in the text
PAIR_CHARS = 20  # how far apart their starts may be
TERM_ODDS = 3.2  # turns the sum of rarities, over the root of the query's sum, into log odds
EXPECTED_ODDS = 1.2  # for holding the kind of answer that the question word asks for
FRAGMENT_ODDS = -1.0  # for headings, menus and captions, which name a topic and say little
APPENDIX_ODDS = -2.5  # for lists of sources and links, which repeat a page's words
PLACE_ODDS = -0.35  # times the log of the distance from the lead of a text, or from the newest line of a listing
APPENDIX = re.compile(
    r"#+ (?:references|footnotes|bibliography|see also|(?:external )?links|contents)\b", re.IGNORECASE
)
COMMIT = re.compile(r"commit [0-9a-f]{7}|(?!\d{10})[0-9a-f]{7,40} ")
DATE = re.compile(r"\d{4}-\d\d-\d\d(?:.\d\d:\d\d)?")


class Hit(NamedTuple):
    """Where a term stands in the excerpt, which term it is, and what it is worth there."""

    at: int
    term: int
    worth: float


class Ranking(NamedTuple):
    """The units with a score, best first; their scores and hits; and the share of the query that one unit covers."""

    order: list[int]
    scores: dict[int, float]
    hits: dict[int, list[Hit]]
    coverage: float
    weights: list[float]  # of each term


def rarity(count: float, total: int) -> float:
    """The inverse document frequency of a term that `count` of `total` units hold."""
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))


def own_strengths(finds: list[tuple[int, int, float]], outline: Outline) -> dict[int, float]:
    """The strength of a term in each unit that holds it. The name of a column counts for all rows of its table."""
    strengths: dict[int, float] = {}
    for index, _, strength in finds:
        strengths[index] = max(strength, strengths.get(index, 0))
    for header, rows in outline.rows.items():
        if header in strengths and all(strengths.get(row, 0) < strengths[header] for row in rows):
            strengths.update(dict.fromkeys(rows, strengths[header]))
    return strengths


def borrowers(index: int, outline: Outline) -> Iterator[tuple[int, float]]:
    """The units that share in a unit's terms, and how far: those under it, in its record, or in sentences nearby."""
    units = outline.units
    yield from ((under, LENT_BY_HEADING) for under in outline.under(index))
    if group := outline.group_span(index):
        yield from ((member, LENT_IN_GROUP) for member in outline.units_in(group))
    if units[index].kind != PROSE:
        return
    for distance, share in LENT.items():
        other = index + distance
        if 0 <= other < len(units) and units[other].kind == PROSE and outline.blocks[other] == outline.blocks[index]:
            yield other, share


def lend(strengths: dict[int, float], outline: Outline) -> dict[int, float]:
    """The strengths once units have borrowed."""
    spread = dict(strengths)
    for index, strength in strengths.items():
        for other, share in borrowers(index, outline):
            spread[other] = max(spread.get(other, 0), share * strength)
    return spread


def pair_bonus(hits: list[Hit]) -> float:
    """What a unit gains from terms that stand together as they do in the query. The hits are in order."""
    pairs = {
        first.term: min(first.worth, second.worth)
        for first, second in zip(hits, hits[1:])
        if second.term == first.term + 1 and second.at - first.at <= PAIR_CHARS
    }
    return PAIR_BONUS * sum(pairs.values())


def is_newest_first(text: str) -> bool:
    """Whether the text runs backwards in time, as a git log does."""
    dates = DATE.findall(text, 0, 8000)
    backwards = sum((earlier > later) - (earlier < later) for earlier, later in zip(dates, dates[1:]))
    return backwards > 0 or bool(COMMIT.match(text))


def form_odds(index: int, outline: Outline, query: Query) -> float:
    """The log odds that a unit has from its form, and from holding the kind of answer that is asked for."""
    text = outline.excerpt.text
    unit = outline.units[index]
    odds = 0.0
    if unit.kind == PROSE and not outline.is_listing and not is_sentence(text, unit):
        odds += FRAGMENT_ODDS
    if query.expected and query.expected.search(text, unit.start, unit.end):
        odds += EXPECTED_ODDS
    return odds


def place_odds(indices: Sequence[int], outline: Outline, query: Query) -> dict[int, float]:
    """The log odds that each unit has from where it stands."""
    units = outline.units
    by_age = query.latest and outline.is_listing
    backwards = by_age and not is_newest_first(outline.excerpt.text)
    odds = {}
    for index in indices:
        distance = len(units) - 1 - index if backwards else index
        has_place = by_age or (units[index].kind == PROSE and not outline.is_listing)
        odds[index] = PLACE_ODDS * math.log(LEAD_UNITS + (distance if has_place else len(units) / 2))
    return odds


def appendix_units(outline: Outline) -> set[int]:
    appendices = [under for heading, under in outline.sections.items() if APPENDIX.match(outline.text(heading))]
    return {index for appendix in appendices for index in appendix}


class Ranker:
    """Adds up what each term of a query gives to each unit."""

    def __init__(self, outline: Outline, query: Query) -> None:
        self.outline = outline
        self.query = query
        self.folded = fold(outline.excerpt.text)
        self.sums: dict[int, float] = defaultdict(float)
        self.hits: dict[int, list[Hit]] = defaultdict(list)
        self.weights: list[float] = []

    def add(self, number: int, term: Term, known_rarity: float | None) -> None:
        outline = self.outline
        found = dict(find_term(term, outline.excerpt.text, self.folded))  # the strongest form comes last, and stays
        finds = [(index, at, found[at]) for at in found if (index := outline.unit_at(at)) is not None]
        strengths = own_strengths(finds, outline)
        weight = term.weight * (known_rarity or rarity(sum(strengths.values()), len(outline.units)))
        self.weights.append(weight)
        for index, at, strength in finds:
            self.hits[index].append(Hit(at, number, weight * strength))
        for index, strength in lend(strengths, outline).items():
            self.sums[index] += weight * strength

    def is_about_the_query(self, index: int) -> bool:
        """Neighbours in a listing are separate records, so one that only borrows is not."""
        return index in self.hits or not self.outline.is_listing or self.outline.units[index].kind == ROW

    def scores(self) -> dict[int, float]:
        holding = sorted(filter(self.is_about_the_query, self.sums))
        in_appendix = appendix_units(self.outline)
        scale = TERM_ODDS / math.sqrt(sum(self.weights) or 1)
        scores = place_odds(holding, self.outline, self.query)
        for index in holding:
            scores[index] += scale * self.sums[index] + form_odds(index, self.outline, self.query)
            scores[index] += APPENDIX_ODDS if index in in_appendix else 0
        return scores


def rank(outline: Outline, query: Query, rarities: dict[int, float]) -> Ranking:
    """Score the units. `rarities` has, by their index, the terms that were counted in more than the excerpt."""
    ranker = Ranker(outline, query)
    for number, term in enumerate(query.terms):
        ranker.add(number, term, rarities.get(number))
    for index, hits in ranker.hits.items():
        hits.sort()
        ranker.sums[index] += pair_bonus(hits)
    scores = ranker.scores()
    order = sorted(scores, key=lambda index: -round(scores[index], 6))
    coverage = max(ranker.sums.values()) / sum(ranker.weights) if ranker.sums else 0
    return Ranking(order, scores, dict(ranker.hits), coverage, ranker.weights)
