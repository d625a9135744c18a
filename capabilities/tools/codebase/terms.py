"""Turns source code and questions into the same search terms."""

from __future__ import annotations

import functools
import re
from collections import Counter

from capabilities.common.textio import fold

WORD = re.compile(r"\w+")
PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
UNSPACED = re.compile(r"[\u3040-\u9fff]")  # Chinese and Japanese, which are indexed as pairs of characters
MAX_WORD = 60  # longer runs are data, such as base64
PLURAL = re.compile(r"(?<=...)(?<![sui])s$")
ENDING = re.compile(r"(?<=....)(?:ation|ate|ating|ated|ator|ion|ment|ly|er|or)$|(?<=...)(?:ing|ied|ed)$")
TAIL = re.compile(r"(?<=...)(?:ie|e|y|(?<=(.))\1)$")


def stem(word: str) -> str:
    """Gives "copy", "copies" and "copied" one form."""
    return TAIL.sub("", ENDING.sub("", PLURAL.sub("", word))).replace("iz", "is")


@functools.lru_cache(maxsize=200_000)
def word_terms(word: str) -> tuple[str, ...]:
    """The parts of an identifier, and last the whole of it: `parseURL` gives pars, url and parseurl."""
    if UNSPACED.search(word):
        return tuple(word[at : at + 2] for at in range(max(len(word) - 1, 1)))
    if len(word) > MAX_WORD:
        return ()
    parts = [fold(part) for part in PART.findall(word)]
    whole = fold(word).replace("_", "")
    return tuple(dict.fromkeys(stem(term) for term in (*parts, whole) if len(term) > 1))


def count_terms(text: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for word, count in Counter(WORD.findall(text)).items():
        for term in word_terms(word):
            counts[term] += count
    return counts
