"""Scores units by the rarity of the terms that they hold or that stand close by.

A score is roughly the log of the odds that the unit has the answer, so a fixed distance below the best score means the
same for every query. The weights are rounded from a logistic fit on questions about prose.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from capabilities.common.terms import Query, find_term, fold
from capabilities.engine.reading.outline import Outline
from capabilities.engine.reading.units import PROSE, ROW, is_sentence

# The share of a term that a sentence lends to the one so many places after it, where a pronoun may stand for it.
LENT = {-3: 0.2, -2: 0.2, -1: 0.4, 1: 0.65, 2: 0.4, 3: 0.4, 4: 0.2, 5: 0.2, 6: 0.2}
LENT_BY_HEADING = 0.5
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


def lend(strengths: dict[int, float], outline: Outline) -> dict[int, float]:
    """The strengths once units have borrowed from their heading, and sentences from their neighbours."""
    units, blocks, spread = outline.units, outline.blocks, dict(strengths)
    for index, strength in strengths.items():
        shares = [(under, LENT_BY_HEADING) for under in outline.under(index)]
        if units[index].kind == PROSE:
            near = ((index + distance, share) for distance, share in LENT.items() if 0 <= index + distance < len(units))
            shares += [
                (other, share) for other, share in near if units[other].kind == PROSE and blocks[other] == blocks[index]
            ]
        for other, share in shares:
            if spread.get(other, 0) < share * strength:
                spread[other] = share * strength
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


def priors(indices: Sequence[int], outline: Outline, query: Query) -> dict[int, float]:
    """The log odds of each unit that do not depend on the terms: its place, its form, and the kind of answer."""
    text, units = outline.excerpt.text, outline.units
    by_age = query.latest and outline.is_listing
    backwards = by_age and not is_newest_first(text)
    appendices = [under for heading, under in outline.sections.items() if APPENDIX.match(outline.text(heading))]
    in_appendix = {index for appendix in appendices for index in appendix}
    odds = {}
    for index in indices:
        start, end, kind, _ = units[index]
        distance = len(units) - 1 - index if backwards else index
        has_place = by_age or (kind == PROSE and not outline.is_listing)
        odds[index] = PLACE_ODDS * math.log(5 + (distance if has_place else len(units) / 2))
        if kind == PROSE and not outline.is_listing and not is_sentence(text, units[index]):
            odds[index] += FRAGMENT_ODDS
        if index in in_appendix:
            odds[index] += APPENDIX_ODDS
        if query.expected and query.expected.search(text, start, end):
            odds[index] += EXPECTED_ODDS
    return odds


def rank(outline: Outline, query: Query, rarities: dict[int, float]) -> Ranking:
    """Score the units. `rarities` has, by their index, the terms that were counted in more than the excerpt."""
    text, units = outline.excerpt.text, outline.units
    folded = fold(text)
    sums: dict[int, float] = defaultdict(float)
    hits: dict[int, list[Hit]] = defaultdict(list)
    possible = 0.0
    for number, term in enumerate(query.terms):
        found = dict(find_term(term, text, folded))  # the strongest form comes last, and stays
        finds = [(index, at, found[at]) for at in found if (index := outline.unit_at(at)) is not None]
        strengths = own_strengths(finds, outline)
        weight = term.weight * rarities.get(number, rarity(sum(strengths.values()), len(units)))
        possible += weight
        for index, at, strength in finds:
            hits[index].append(Hit(at, number, weight * strength))
        for index, strength in lend(strengths, outline).items():
            sums[index] += weight * strength
    for index, unit_hits in hits.items():
        unit_hits.sort()
        sums[index] += pair_bonus(unit_hits)
    # Neighbours in a listing are separate records, so one that only borrows is not about the query.
    holding = [index for index in sums if index in hits or not outline.is_listing or units[index].kind == ROW]
    odds = priors(sorted(holding), outline, query)
    scores = {index: TERM_ODDS * sums[index] / math.sqrt(possible) + prior for index, prior in odds.items()}
    order = sorted(scores, key=lambda index: -round(scores[index], 6))
    return Ranking(order, scores, dict(hits), max(sums.values()) / possible if sums else 0)
