"""Scores units: the sum of the rarity of the terms that each holds, or that stand close by."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from passage_terms import Term, find_term, fold
from passage_units import PROSE, Unit

# The share of a term that a sentence lends to the one so many places after it (a pronoun there may stand for it).
LENT = {-3: 0.3, -2: 0.3, -1: 0.6, 1: 0.6, 2: 0.3, 3: 0.3}
PAIR_BONUS = 0.3  # for two terms that are neighbours in the query and in the text
PAIR_CHARS = 20  # how far apart their starts may be


class Hit(NamedTuple):
    """Where a term stands in the excerpt, which term it is, and what it is worth there."""

    at: int
    term: int
    worth: float


class Ranking(NamedTuple):
    """The score and hits of each unit that has any, and the best score as a share of what the query could reach."""

    scores: dict[int, float]
    hits: dict[int, list[Hit]]
    coverage: float


def rarity(count: float, total: int) -> float:
    """The inverse document frequency of a term that `count` of `total` units hold."""
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))


def lend(strengths: dict[int, float], units: Sequence[Unit]) -> dict[int, float]:
    """The strength of one term in each unit, once sentences have borrowed it from their neighbours."""
    spread = dict(strengths)
    for index, strength in strengths.items():
        if units[index].kind == PROSE:
            for distance, share in LENT.items():
                other = index + distance
                if 0 <= other < len(units) and units[other].kind == PROSE and spread.get(other, 0) < share * strength:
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


def rank(text: str, units: Sequence[Unit], terms: Sequence[Term], rarities: dict[int, float]) -> Ranking:
    """Score the units. `rarities` has those of terms, by index, that were counted in more than this text."""
    folded, starts = fold(text), [unit.start for unit in units]
    scores: dict[int, float] = defaultdict(float)
    hits: dict[int, list[Hit]] = defaultdict(list)
    possible = 0.0
    for number, term in enumerate(terms):
        finds = [(bisect_right(starts, at) - 1, at, strength) for at, strength in find_term(term, text, folded)]
        strengths: dict[int, float] = {}
        finds = [(index, at, strength) for index, at, strength in finds if index >= 0 and at < units[index].end]
        for index, _, strength in finds:
            strengths[index] = max(strength, strengths.get(index, 0))
        weight = term.weight * rarities.get(number, rarity(sum(strengths.values()), len(units)))
        possible += weight
        for index, at, strength in finds:
            hits[index].append(Hit(at, number, weight * strength))
        for index, strength in lend(strengths, units).items():
            scores[index] += weight * strength
    for index, unit_hits in hits.items():
        unit_hits.sort()
        scores[index] += pair_bonus(unit_hits)
    return Ranking(dict(scores), dict(hits), max(scores.values()) / possible if scores else 0)
