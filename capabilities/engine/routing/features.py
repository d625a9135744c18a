"""A sentence as a vector of features. The weights were tuned on the routing benchmark."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from capabilities.engine.routing.mentions import URL

Vector = dict[str, float]

COMMON_WORDS = """a about all am an and any are as at be been but by can could did do does for from get give had has
have he her here him his how i id if im in into is it its just know let like may me my need no not of on or our out
please she should show so some tell than that the their them then there these they this those to up us want was we were
what whats when where which who why will with would you your"""
MASKS = {  # what stands in for words that say nothing by themselves; a path keeps its extension
    " xurl ": URL,
    " xaddress ": re.compile(r"(?<![\w.+-])[\w.+-]+@[\w.-]+"),
    r" xpath\1 ": re.compile(r"(?<![\w./~-])(?:[\w./~-]*[\w-]{2}\.([a-z]\w{0,5})\b|[~.]*/[\w./-]+)", re.A),
    r" xname \1 ": re.compile(r"\b(?:[A-Za-z]\w*_\w+|([A-Z]?[a-z]{2,}[A-Z][a-z]\w*))\b|\b\w+\(\)"),
    " xnumber ": re.compile(r"\b\d[\d.,:]*"),
}
SUFFIXES = {r"(?<=..)ies$": "y", r"(?<=..[^su])s$": "", r"(?<=...)(ing|ed|ly)$": "", r"(?<=...)e$": ""}

COMMON_WEIGHT = 0.8  # beside 1 for any other stem
PREFIX_WEIGHT = 0.8
PREFIX_LETTERS = 4
NEIGHBOURS_WEIGHT = 0.6
NEAR_PAIR_WEIGHT = 0.4
NEAR_PAIR_REACH = 3  # content words
REPEAT_POWER = 0.7  # a feature counts for less each time another example repeats it
USUAL_EXAMPLES = 11  # at unit length, more examples than this would mean a lower score for each
MAX_GAIN_RATIO = 3
GAIN_POWER = 0.4
SLIP_LENGTHS = range(5, 20)  # a shorter word less a letter is too often another word


def masked(text: str) -> str:
    for mask, pattern in MASKS.items():
        text = pattern.sub(mask, text)
    return text


def words_of(text: str) -> list[str]:
    """Lower-case words, with each CJK character alone."""
    joined = re.sub(r"['’]s\b|['’]", "", masked(text))
    return re.findall(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+", joined.lower())


@lru_cache(maxsize=1 << 14)
def stem(word: str) -> str:
    for suffix, ending in SUFFIXES.items():
        word = re.sub(suffix, ending, word)
    return re.sub(r"(?<=..)(.)\1$", r"\1", word)


COMMON = frozenset(map(stem, COMMON_WORDS.split()))


def features(words: Iterable[str]) -> Vector:
    """A sentence as weighted features: stems, their first letters, neighbours, and near pairs in any order."""
    stems = [stem(word) for word in words]
    content = [word for word in stems if word not in COMMON]
    found = {word: COMMON_WEIGHT if word in COMMON else 1.0 for word in stems}
    for word in content:
        found[word[:PREFIX_LETTERS] + "*"] = PREFIX_WEIGHT
    for first, second in zip(stems, stems[1:]):
        found[f"{first} {second}"] = NEIGHBOURS_WEIGHT
    for after, first in enumerate(content, 1):
        for second in content[after : after + NEAR_PAIR_REACH]:
            found[f"{min(first, second)}+{max(first, second)}"] = NEAR_PAIR_WEIGHT
    return found


def unit(vector: Vector, gain: float = 1) -> Vector:
    length = math.hypot(*vector.values())
    return {key: gain * value / length for key, value in vector.items()}


def blend(sentences: list[Vector]) -> Vector:
    """One vector for several sentences."""
    sums: Vector = defaultdict(float)
    for sentence in sentences:
        for key, weight in sentence.items():
            sums[key] += weight ** (1 / REPEAT_POWER) / math.sqrt(len(sentence))
    gain = min(max(len(sentences) / USUAL_EXAMPLES, 1), MAX_GAIN_RATIO) ** GAIN_POWER
    return unit({key: total**REPEAT_POWER for key, total in sums.items()}, gain)


def slips(word: str) -> list[str]:
    """A word, and that word less each letter. Two words one typo apart have one of these in common."""
    if len(word) not in SLIP_LENGTHS:
        return [word]
    return [word, *(word[:at] + word[at + 1 :] for at in range(len(word)))]
