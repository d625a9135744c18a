"""Scores every live card against a goal. docs/architecture.md explains the method."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.tokens import clip
from capabilities.engine.cards.model import Card
from capabilities.engine.digest import Match, Route, Verdict
from capabilities.engine.routing.choice import rank_tools
from capabilities.engine.routing.features import COMMON, Vector, features, slips, stem, unit, words_of
from capabilities.engine.routing.index import Document, Index
from capabilities.engine.routing.mentions import Mention, find_mentions, narrowness

MAX_MATCHES = 3
DESCRIPTION_TOKENS = 50  # of a card, in a match
UNKNOWN_RARITY = 1.5  # above that of any known feature
UNKNOWN_COMMON_RARITY = 0.5
MAX_SQUARED_LENGTH = 15  # of a goal, so that an added clause costs little
LENGTH_POWER = 0.4
NO_TOPIC_DIVISOR = 2  # when no content word of the goal is known
NAMED_BONUS = 1  # for a goal that holds the name of the card, or of one of its tools
LIFT_PER_LETTER = 0.02  # of a `takes` pattern that fits
MAX_LIFT_LETTERS = 10
MIN_RESPELLED_LETTERS = 4
OPENING_WORDS = 3
SAME_OPENING_GAIN = 1.5
OTHER_OPENING_GAIN = 0.5
NAME = r"(?<=[\w,] )[A-Z][a-z]+\b(?![./_]\w)"


@dataclass(frozen=True)
class Thresholds:
    min_score: float = 0.18  # the least score that routes
    margin: float = 0.05  # the least lead over the runner-up, as a share of the top score
    veto: float = 0.25  # the likeness to a `Not for` line that vetoes a card


def best_first(scores: dict[str, float]) -> list[str]:
    """Ties stay in the order in which they were scored."""
    return sorted(scores, key=scores.__getitem__, reverse=True)


def join_mentions(goal: str, mentions: list[Mention]) -> str:
    """Make each file name one word, so that it is masked as one."""
    for mention in mentions:
        goal = goal.replace(mention.text, re.sub(r"[ ()']", "_", mention.text))
    return goal


def identifiers_in(goal: str) -> set[str]:
    """The words that are no plain words, and so may be meant as the name of a card or tool."""
    return {word for word in re.findall(r"\w[\w./:-]*\w", goal) if re.search(r"[-_.\d]|[a-z][A-Z]", word)}


class Router:
    """Never changed once made. When a card changes, `of` makes the next router from this one."""

    def __init__(self, index: Index, roots: Sequence[Path], thresholds: Thresholds) -> None:
        self.index = index
        self.cards = {name: entry.card for name, entry in index.entries.items()}
        self.roots = roots
        self.thresholds = thresholds

    def of(self, cards: Iterable[Card]) -> Router:
        return Router(self.index.of(cards), self.roots, self.thresholds)

    def knows(self, key: str) -> bool:
        return key in self.index.in_sentences

    def route(self, goal: str) -> Route:
        mentions = [mention for mention in find_mentions(goal, self.roots) if mention.sure]
        goal = join_mentions(goal, mentions)
        weights = self.weigh(goal)
        scores = self.score(goal, weights, mentions)
        self.apply_vetoes(scores, goal, weights)
        leaders = best_first(scores)[:MAX_MATCHES]
        matches = [self.match(name, scores[name], goal, mentions) for name in leaders]
        return Route(self.verdict([scores[name] for name in leaders]), matches)

    def respell(self, word: str) -> str:
        """An unknown word's likeliest known neighbour, if it has one."""
        uses = self.index.uses
        is_mask = word[0] == "x"
        if len(word) < MIN_RESPELLED_LETTERS or is_mask or word in uses or self.knows(stem(word)):
            return word
        near = [known for slip in slips(word) for known in sorted(self.index.spellings.get(slip, ()))]
        return max(near, key=uses.__getitem__, default=word)

    def telling_words(self, text: str) -> list[str]:
        """Unknown capitalised words inside a sentence are names, and are dropped unless they are all that it says."""
        nameless = words_of(re.sub(NAME, lambda name: name[0] if self.knows(stem(name[0].lower())) else "", text))
        return words_of(text) if COMMON.issuperset(map(stem, nameless)) else nameless

    def weigh(self, text: str) -> Vector:
        """An unknown feature weighs most and matches nothing, which is what makes the router abstain."""
        weights = {}
        for key, weight in features(map(self.respell, self.telling_words(text))).items():
            unknown = UNKNOWN_COMMON_RARITY if key in COMMON else UNKNOWN_RARITY
            weights[key] = weight * (self.index.rarity(key) or unknown)
        return weights

    def length(self, weights: Vector) -> float:
        """What a goal's products are divided by."""
        length: float = min(sum(value * value for value in weights.values()), MAX_SQUARED_LENGTH) ** LENGTH_POWER or 1
        topics = [key for key in weights if "*" in key]
        if topics and not any(map(self.knows, topics)):
            return length * NO_TOPIC_DIVISOR
        return length

    def score(self, goal: str, weights: Vector, mentions: list[Mention]) -> dict[str, float]:
        sums: dict[Document, float] = defaultdict(float)
        for key, weight in weights.items():
            for document, value in self.index.postings.get(key, {}).items():
                sums[document] += weight * value
        length = self.length(weights)
        scores = dict.fromkeys(self.cards, 0.0)
        for document, total in sums.items():
            scores[document.card] = max(scores[document.card], total / length)
        if mentions:
            for card in self.cards.values():
                scores[card.name] += self.lift(card, scores[card.name], mentions)
        for name in {name for word in identifiers_in(goal) for name in self.index.named.get(word, ())}:
            scores[name] += NAMED_BONUS
        return scores

    def lift(self, card: Card, score: float, mentions: list[Mention]) -> float:
        """What a card gains if it takes a URL or file of the goal, or if it fits unaided and has a use for one."""
        minimum = self.thresholds.min_score
        if narrow := max(narrowness(card, mention) for mention in mentions):
            return minimum + LIFT_PER_LETTER * min(narrow, MAX_LIFT_LETTERS)
        if not card.takes and score >= minimum and any(mention.type in card.uses for mention in mentions):
            return minimum
        return 0

    def apply_vetoes(self, scores: dict[str, float], goal: str, weights: Vector) -> None:
        """Zero each vetoed card. A veto is costly, so stop once the reply is full."""
        kept = 0
        for name in best_first(scores):
            if kept == MAX_MATCHES or scores[name] < self.thresholds.min_score:
                return
            if self.vetoes(self.cards[name], goal, weights):
                scores[name] = 0
            else:
                kept += 1

    def vetoes(self, card: Card, goal: str, weights: Vector) -> bool:
        """Is the goal close to a `Not for` line, and closer than to any example?

        That both name a file or a URL is no likeness. And since those can be about anything, a goal that names one
        is judged by how it opens as well: "what was the fix in a.log" is not like "fix a.py".
        """
        wanted = unit(weights)
        opening = words_of(goal)[:OPENING_WORDS]
        places = {key for key in wanted if "xpat" in key or "xurl" in key}

        def likeness(text: str) -> float:
            other = unit(self.weigh(text))
            cosine = sum(wanted.get(key, 0) * value for key, value in other.items() if key not in places)
            if not places:
                return cosine
            opens_alike = "".join(words_of(text)[:1]) in opening
            return cosine * (SAME_OPENING_GAIN if opens_alike else OTHER_OPENING_GAIN)

        against = max(map(likeness, card.not_for), default=-1)
        return against >= self.thresholds.veto and against > max(map(likeness, card.examples), default=0)

    def verdict(self, leading: list[float]) -> Verdict:
        best = leading[0] if leading else 0
        second = leading[1] if len(leading) > 1 else 0
        if best <= 0 or best < self.thresholds.min_score:
            return "abstain"
        if best - second < self.thresholds.margin * best:
            return "ambiguous"
        return "ok"

    def match(self, name: str, score: float, goal: str, mentions: list[Mention]) -> Match:
        card = self.cards[name]
        signatures = [tool.signature for tool in rank_tools(card, goal, {}, mentions)]
        return Match(name, round(score, 4), clip(card.description, DESCRIPTION_TOKENS), signatures)
