"""Which keys of a record name it, which are noise, and which a goal touches. A nested key is a dotted path."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from capabilities.common.terms import STOP_WORDS, SUFFIX

ID_KEYS = ("number", "key", "id", "sha", "commit", "code", "iata", "sku")  # best first
TITLE_KEYS = ("title", "full_name", "name", "filename", "subject", "summary", "login", "path", "file")
MAX_NAME_DEPTH = 1  # GeoJSON keeps its title under `properties`
PREFIX_LETTERS = 4
NOISE = re.compile(
    r"(?:^|[._])(?:url|node_?id|avatar\w*|gravatar\w*|etag|_links|href|self|__typename)(?:$|\.)", re.IGNORECASE
)
ADDRESS = re.compile(r'"?(?:\w+://|git@)')
ADDRESS_WORDS = {"url", "link", "address", "href", "website", "homepag", "homepage"}


def depth(key: str) -> int:
    return key.count(".")


def is_noise(key: str, value: str) -> bool:
    return NOISE.search(key) is not None or ADDRESS.match(value) is not None


def key_words(key: str) -> list[str]:
    """`owner.createdAt` has the words owner, created and at."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).lower())


def first_of(names: Sequence[str], keys: Iterable[str]) -> str | None:
    """The shallowest key that has one of the names, or else one that ends in such a name, as `Candidate_Name` does."""
    shallow = sorted((key for key in keys if depth(key) <= MAX_NAME_DEPTH), key=depth)
    for level in range(MAX_NAME_DEPTH + 1):
        own = {key.lower().rpartition(".")[2]: key for key in reversed(shallow) if depth(key) == level}
        endings = {(key_words(key) or [""])[-1]: key for key in reversed(shallow) if depth(key) == 0}
        for found in (own, endings):
            if name := next((name for name in names if name in found), None):
                return found[name]
    return None


def name_keys(keys: Sequence[str]) -> list[str]:
    """A record's name is its number or id with its title. Without either, it is its first value."""
    named = [first_of(ID_KEYS, [key for key in keys if not depth(key)]), first_of(TITLE_KEYS, keys)]
    return [key for key in named if key] or list(keys[:1])


def stem(word: str) -> str:
    return SUFFIX.sub("", word, count=1)


def goal_words(goal: str) -> list[str]:
    return [word for word in dict.fromkeys(key_words(goal)) if word not in STOP_WORDS and not word.isdigit()]


def closeness(word: str, key: str) -> int:
    """2 if a key has a word's stem, 1 if they begin alike or the key abbreviates it, else 0."""
    parts = key_words(key.rpartition(".")[2])
    if stem(word) in map(stem, parts):
        return 2
    begins_alike = any(
        len(word) >= PREFIX_LETTERS and part[:PREFIX_LETTERS] == stem(word)[:PREFIX_LETTERS] for part in parts
    )
    return int(begins_alike or any(len(part) >= PREFIX_LETTERS - 1 and word.startswith(part) for part in parts))


def touched_by(word: str, keys: Sequence[str]) -> list[str]:
    """The shallowest keys that a word touches. One that names an object, such as `user`, touches that object's name."""
    scores = {key: (closeness(word, key) > 0, -depth(key), closeness(word, key)) for key in keys}
    inside = [key for key in keys if depth(key) == 1 and stem(key.lower().partition(".")[0]) == stem(word)]
    if name := first_of(TITLE_KEYS, inside):
        scores[name] = (True, 0, 2)
    best = max(scores.values(), default=(False, 0, 0))
    return [key for key, score in scores.items() if score == best and best[0]]


def touched_keys(goal: str, keys: list[str]) -> list[str]:
    return list(dict.fromkeys(key for word in goal_words(goal) for key in touched_by(word, keys)))


def usefulness(key: str) -> float:
    """Lower is better: a record's own keys, then the names of the objects in it, then the rest by depth."""
    return depth(key) - (0.5 if depth(key) and key.rpartition(".")[2] in TITLE_KEYS else 0)
