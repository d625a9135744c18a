"""A sentence as a vector of features. The weights were tuned on the routing benchmark."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from capabilities.engine.routing import wording
from capabilities.engine.routing.mentions import URL, composed

Vector = dict[str, float]

MASKS = {  # what stands in for words that say nothing by themselves; a path keeps its extension
    " xurl ": URL,
    " xaddress ": r"(?<![\w.+-])[\w.+-]+@[\w.-]+",
    r" xpath\1 ": r"(?a)(?<![\w./~-])(?:[\w./~-]*[\w-]{2}\.([a-z]\w{0,5})\b|[~.]*/[\w./-]+)",
    r" xname \1 ": r"\b(?:[A-Za-z]\w*_\w+|([A-Z]?[a-z]{2,}[A-Z][a-z]\w*))\b|\b\w+\(\)",
    " xnumber ": r"\b\d[\d.,:]*",
}
WORD = r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+"  # slow to compile, so only for text that needs it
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


@lru_cache(maxsize=1 << 10)
def masked(text: str) -> str:
    for mask, pattern in MASKS.items():
        text = re.sub(pattern, mask, text)
    return text


def words_of(text: str) -> list[str]:
    """Lower-case words, with each CJK character alone."""
    joined = re.sub(r"['’]s\b|['’]", "", masked(composed(text)))
    return re.findall(r"[a-z\d]+" if joined.isascii() else WORD, joined.lower())


def name_words(text: str) -> list[str]:
    """The lower-case words of a name in snake, kebab or camel case."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", text).lower())


@lru_cache(maxsize=1 << 14)
def stem(word: str) -> str:
    for suffix, ending in SUFFIXES.items():
        word = re.sub(suffix, ending, word)
    return re.sub(r"(?<=..)(.)\1$", r"\1", word)


COMMON = frozenset(map(stem, wording.COMMON_WORDS))


def near_pairs(content: list[str]) -> Vector:
    found = {}
    for after, first in enumerate(content, 1):
        for second in content[after : after + NEAR_PAIR_REACH]:
            found[f"{min(first, second)}+{max(first, second)}"] = NEAR_PAIR_WEIGHT
    return found


def features(words: Iterable[str]) -> Vector:
    """A sentence as weighted features: stems, their first letters, neighbours, and near pairs in any order."""
    stems = [stem(word) for word in words]
    content = [word for word in stems if word not in COMMON]
    found = {word: COMMON_WEIGHT if word in COMMON else 1.0 for word in stems}
    for word in content:
        found[word[:PREFIX_LETTERS] + "*"] = PREFIX_WEIGHT
    for first, second in zip(stems, stems[1:]):
        found[f"{first} {second}"] = NEIGHBOURS_WEIGHT
    return found | near_pairs(content)


def scaled(vector: Vector, gain: float) -> Vector:
    return {key: gain * value for key, value in vector.items()}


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
