"""A sentence by what its words mean, with synonyms made one. A `~` sets these features apart from the spelled ones."""

from __future__ import annotations

from functools import lru_cache

from capabilities.engine.routing import wording
from capabilities.engine.routing.features import COMMON, Vector, near_pairs, stem

LIGHT_WEIGHT = 0.5
HINT_WEIGHT = 0.7
BROAD = frozenset(map(stem, wording.BROAD_VERBS))
LIGHT = frozenset(map(stem, wording.LIGHT_VERBS))


@lru_cache(maxsize=1)
def synonyms() -> dict[str, str]:
    lines = [line.split() for line in wording.SYNONYMS.strip().splitlines()]
    return {stem(word): line[0] for line in lines for word in line}


@lru_cache(maxsize=1)
def hints() -> list[tuple[str, frozenset[str]]]:
    lines = [line.split(":") for line in wording.HINTS.strip().splitlines()]
    return [(plain_word(meaning), frozenset(map(stem, words.split()))) for meaning, words in lines]


def plain_word(word: str) -> str:
    """The stem of the word that stands for this one and its synonyms."""
    return stem(synonyms().get(stem(word), word))


def content_words(words: list[str]) -> list[str]:
    """Plain words, with "check out" read as "checkout", and "not staged" as "unstaged"."""
    content = []
    for before, word, after in zip(["", *words], words, [*words[1:], ""]):
        whole = word + after if word + after in synonyms() else word
        is_joined_to_last = before and before + word in synonyms()
        if stem(whole) not in COMMON and not is_joined_to_last:
            content.append(plain_word(f"un{whole}" if before in wording.NEGATIONS else whole))
    return content


def single_meanings(words: list[str]) -> Vector:
    return {f"~{word}": LIGHT_WEIGHT if word in LIGHT else 1.0 for word in content_words(words)}


def meanings(words: list[str]) -> Vector:
    pairs = near_pairs(content_words(words))
    return single_meanings(words) | {f"~{pair}": weight for pair, weight in pairs.items()}


def hinted_meanings(words: list[str]) -> Vector:
    stems = set(map(stem, words))
    return {f"~{meaning}": HINT_WEIGHT for meaning, hinting in hints() if stems & hinting}


def verb_key(verb: str) -> str:
    return f"~to {verb}"
