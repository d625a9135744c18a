"""Scores every live card against a goal. docs/architecture.md explains the method."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.tokens import clip
from capabilities.engine.brief import Brief
from capabilities.engine.cards.model import Card
from capabilities.engine.digest import Match, Route, Verdict
from capabilities.engine.routing import wording
from capabilities.engine.routing.choice import is_unordered, rank_tools
from capabilities.engine.routing.clues import NAME, Clues, read_clues, with_stand_ins
from capabilities.engine.routing.features import COMMON, Vector, features, slips, stem, unit, words_of
from capabilities.engine.routing.index import Index
from capabilities.engine.routing.lifts import adjust, best_first
from capabilities.engine.routing.meanings import hinted_meanings, meanings, single_meanings, verb_key
from capabilities.engine.routing.profiles import cannot_obey, obeys

MAX_MATCHES = 3
DESCRIPTION_TOKENS = 50  # of a card, in a match
UNKNOWN_RARITY = 1.5  # above that of any known feature
UNKNOWN_COMMON_RARITY = 0.5
MAX_SQUARED_LENGTH = 15  # of a goal, so that an added clause costs little
LENGTH_POWER = 0.4
NO_TOPIC_DIVISOR = 2  # when no content word of the goal is known
UNORDERED_GAIN = 0.7  # for an imported write that the goal does not order
NAMED_BONUS = 1  # for a goal that holds the name of the card, or of one of its tools
MIN_RESPELLED_LETTERS = 4
OPENING_WORDS = 3
SAME_OPENING_GAIN = 1.5
OTHER_OPENING_GAIN = 0.5


@dataclass(frozen=True)
class Thresholds:
    min_score: float = 0.18  # the least score that routes
    margin: float = 0.05  # the least lead over the runner-up, as a share of the top score
    veto: float = 0.25  # the likeness to a `Not for` line that vetoes a card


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
        return self.route_brief(Brief(goal))

    def route_brief(self, brief: Brief) -> Route:
        """Besides its goal, a brief's tool, the places in its arguments and its operation tell cards apart."""
        clues = read_clues(brief, self.roots)
        in_args = [place.text for place in clues.places if place not in clues.mentions]
        text = " ".join([clues.text, brief.tool, with_stand_ins(" ".join(in_args), clues.places)])
        weights = self.weigh(text)
        scores = self.score(weights, clues)
        adjust(scores, self.cards, clues, self.thresholds.min_score)
        named = self.cards_named_by(clues)
        for name in named:
            scores[name] += NAMED_BONUS
        self.apply_vetoes(scores, text, weights, clues, named)
        leaders = best_first(scores)[:MAX_MATCHES]
        matches = [self.match(name, scores[name], clues) for name in leaders]
        return Route(self.verdict([scores[name] for name in leaders], clues), matches)

    def cards_named_by(self, clues: Clues) -> set[str]:
        """By their own names or their tools', unless these are plain words. An order may spell one: "delete note"."""
        spoken = re.findall(r"\w[\w./:-]*\w", f"{clues.brief.goal} {clues.brief.tool}")
        words = [word for word in spoken if re.search(r"[-_.\d]|[a-z][A-Z]", word)]
        opening = [word for word in clues.words if word not in wording.COMMON_WORDS][:2]
        if clues.mood.kind == "change" and len(opening) == 2:
            words.append("_".join(opening))
        return {name for word in words for name in self.index.named.get(word, ())}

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

    def meanings(self, clues: Clues) -> Vector:
        """What imported tools are also known by. It adds nothing to the goal's length."""
        found = hinted_meanings(clues.words) | clues.implied
        if clues.mood.kind != "change":  # a question that names a file is about what the file says
            found = {key: weight for key, weight in found.items() if key not in single_meanings(["file"])}
        if clues.mood.kind != "look":
            found[verb_key(clues.mood.verb)] = 1
        found |= meanings(clues.words)
        return {key: weight * rarity for key, weight in found.items() if (rarity := self.index.rarity(key))}

    def score(self, weights: Vector, clues: Clues) -> dict[str, float]:
        """A card scores as the best of its documents, but not by a tool that the goal's mood rules out."""
        meant = self.meanings(clues)
        length = self.length(weights)
        scores = dict.fromkeys(self.cards, 0.0)
        for document, product in self.index.products(weights | meant).items():
            if document.tool and not obeys(document.tool, clues.mood):
                continue
            if document.theme:
                product += sum(weight * document.theme.get(key, 0) for key, weight in meant.items())
            if document.theme and document.tool and is_unordered(document.tool, clues):
                product *= UNORDERED_GAIN
            if product / length > scores[document.card]:
                scores[document.card] = product / length
        return scores

    def apply_vetoes(self, scores: dict[str, float], text: str, weights: Vector, clues: Clues, named: set[str]) -> None:
        """Zero each vetoed card. A name outweighs a likeness. A veto is costly, so stop once the reply is full."""
        kept = 0
        for name in best_first(scores):
            if kept == MAX_MATCHES or scores[name] < self.thresholds.min_score:
                return
            card = self.cards[name]
            is_unable = self.thresholds.veto <= 1 and cannot_obey(card, clues.mood)  # which is as sure as can be
            if is_unable or (not clues.is_bare and name not in named and self.vetoes(card, text, weights)):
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

    def verdict(self, leading: list[float], clues: Clues) -> Verdict:
        """Between two ways to read the file or URL that a goal names, asking would cost more than choosing."""
        best = leading[0] if leading else 0
        second = leading[1] if len(leading) > 1 else 0
        if best <= 0 or best < self.thresholds.min_score:
            return "abstain"
        if best - second < self.thresholds.margin * best and (not clues.places or clues.mood.kind == "change"):
            return "ambiguous"
        return "ok"

    def match(self, name: str, score: float, clues: Clues) -> Match:
        card = self.cards[name]
        signatures = [tool.signature for tool in rank_tools(card, clues)]
        return Match(name, round(score, 4), clip(card.description, DESCRIPTION_TOKENS), signatures)
