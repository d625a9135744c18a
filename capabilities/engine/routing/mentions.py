"""The URLs and files that a goal names."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from capabilities.engine.cards.model import Card
from capabilities.engine.places import SAMPLES

URL = re.compile(
    r"(?i)https?://(?:\([^\s()]*\)|\[[\w:]*\]|[^][\s<>\"`“”()\u3000-\u303f\uff00-\uffef])+(?<![.,;:!?'’*])"
)
PATH_WORD = re.compile(r"[\u3040-\u9fff]+|[^\s\"'`“”‘’«»()<>\[\]*,;?!=\u3000-\u9fff\uff00-\uffef]+")
AFTER_NAME = re.compile(r"(:\d+)*[.:]*$")  # a line number, or the end of a sentence
LIKE_A_PLACE = re.compile(r"[^@]*(\w\w|/|^)\.[A-Za-z]\w{0,6}(/.*)?|[~.]*/\w.*")
LIKE_A_SITE = re.compile(r"^www\.|\.(com|org|net)\b")
MAX_NAME_WORDS = 8  # before the last, in a file name with spaces


@dataclass(frozen=True)
class Mention:
    type: str  # url or path
    text: str
    sure: bool = True  # not if it only looks like one


def locate(text: str, roots: Sequence[Path]) -> str:
    """Where a path leads: into the first root that has it, else into the first root."""
    path = os.path.expanduser(text.replace("\0", "?"))
    places = [os.path.join(root, path) for root in roots or [SAMPLES]]
    return next(filter(os.path.exists, places), places[0])


def names_a_place(text: str, roots: Sequence[Path]) -> bool:
    """A plain word that happens to be a folder's name is no mention of it."""
    if not re.search(r"\w", text):
        return False
    place = locate(text, roots)
    return os.path.isfile(place) or (os.path.isdir(place) and not text.isalpha())


def existing_name(goal: str, words: list[re.Match[str]], name: str, roots: Sequence[Path]) -> str | None:
    """The longest run of words that ends in the last one's `name`, and names a file or folder."""
    end = words[-1].start() + len(name)
    may_have_spaces = re.search(r"[./]", name) or goal[end : end + 1] in "\"'`"
    firsts = words[-1 - MAX_NAME_WORDS :] if may_have_spaces else words[-1:]
    texts = (goal[first.start() : end] for first in firsts)
    return next((text for text in texts if names_a_place(text, roots)), None)


def find_mentions(goal: str, roots: Sequence[Path]) -> list[Mention]:
    """The URLs and files in a goal: bare, quoted, in brackets or in a link, with spaces in their names or not."""
    mentions = [Mention("url", url) for url in URL.findall(goal)]
    goal = URL.sub(" ", goal)
    words: list[re.Match[str]] = []
    for word in PATH_WORD.finditer(goal):
        words.append(word)
        name = AFTER_NAME.sub("", word[0])
        if text := existing_name(goal, words, name, roots):
            mentions = [mention for mention in mentions if not text.startswith(mention.text + " ")]
            mentions.append(Mention("path", text))
        elif LIKE_A_PLACE.fullmatch(name):
            mentions.append(Mention("url" if LIKE_A_SITE.search(name) else "path", name, sure=False))
    return mentions


def narrowness(card: Card, mention: Mention) -> int:
    """0 if the card does not take this URL or file, 1 for `*`, and more for a narrower pattern."""
    whole = mention.text.lower()
    names = (whole, os.path.basename(whole.split("?")[0]))
    narrowest = 0
    for pattern in map(str.lower, card.takes):
        applies = mention.type == "path" or "://" in pattern or mention.type in card.uses
        if applies and any(fnmatch(name, pattern) for name in names):
            narrowest = max(narrowest, 1 + len(re.sub(r"^\w+:/|[*?]", "", pattern)))
    return narrowest


def without_places(goal: str, places: Sequence[str]) -> str:
    """A goal without the URLs and paths that only say where to look."""
    for place in places:
        goal = re.sub(rf"""[("'`<\[]*(?<![\w/]){re.escape(place)}(?![a-z\d/])[)"'`>\]]*""", " ", goal)
    return " ".join(goal.split())
