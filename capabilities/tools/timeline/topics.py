"""Tells how well short records, such as messages or events, fit what a question is about."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence

from capabilities.common.terms import Term, find_term, fold, parse_terms

FILE_NAME = re.compile(r"\S*\w\.(?:ics|ical|txt|jsonl?|ndjson|zip)\b\S*|https?://\S+", re.IGNORECASE)


def without_files(sentence: str) -> str:
    """A file's name is neither a topic nor a date, even if it is 2026-01-11.json."""
    return FILE_NAME.sub(" ", sentence)


def topic_terms(sentence: str, filler: Collection[str]) -> list[Term]:
    """The question's terms, less the words that any question of its kind has."""
    plain = re.sub(r"['’](?:s|m|d|ve|ll|re)\b", "", sentence)
    return parse_terms(re.sub(r"\w+", lambda word: "" if word[0].lower() in filler else word[0], plain))


def rarity(count: int, total: int) -> float:
    return math.log(1 + total / count)


def fit_scores(terms: Sequence[Term], texts: Sequence[str]) -> list[float]:
    """For each text, the sum over the terms that it holds; the fewer texts hold a term, the more it counts."""
    scores = [0.0] * len(texts)
    folded = [fold(text) for text in texts] if terms else []
    for term in terms:
        finds = {
            index: strength
            for index, text in enumerate(folded)
            if (strength := max((found for _, found in find_term(term, texts[index], text)), default=0))
        }
        for index, strength in finds.items():
            scores[index] += strength * term.weight * rarity(len(finds), len(texts))
    return scores
