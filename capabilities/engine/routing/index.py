"""The live cards as an inverted index. An index never changes, so any number of routes may read it at once."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from capabilities.common.tokens import clip
from capabilities.engine.cards.model import Card, Tool
from capabilities.engine.routing.features import Vector, blend, features, name_words, slips, unit, words_of
from capabilities.engine.routing.meanings import meanings, single_meanings, verb_key
from capabilities.engine.routing.profiles import details_of, verbs_of

TOOL_SENTENCE_TOKENS = 40  # of a tool's description
WRITTEN_TOOL_GAIN = 0.7  # a card that a person wrote has examples, which say more than its tools' sentences
MIN_COLLECTION = 400  # sentences; among fewer, every word would seem common
RARITY_POWER = 1.5

# An imported tool has no examples in people's own words, so it is also known by meanings. The weight of each:
NAME_WEIGHT = 0.5
SENTENCE_WEIGHT = 0.25
DETAIL_WEIGHT = 0.16
VERB_WEIGHT = 0.2  # for an order that opens with the tool's own verb
THEME_WEIGHT = 0.06  # for each tool of the same card that has the word: "page" speaks for all of a browser's tools
MAX_THEME_TOOLS = 3
SPELLING_GAIN = 0.7  # of its name and first sentence as they are spelled


@dataclass(frozen=True, eq=False)
class Document:
    """A card's examples or, undiluted, one of its tools."""

    card: str
    vector: Vector
    tool: Tool | None = None
    theme: Vector | None = None  # which an imported tool shares with its siblings, and which adds to its score


class Entry(NamedTuple):
    """All that one card adds to an index."""

    card: Card
    documents: list[Document]
    words: Counter[str]
    features: Counter[str]  # how many of its sentences have each

    @property
    def names(self) -> set[str]:
        return {self.card.name, *(tool.name for tool in self.card.tools)}


def meanings_of(tool: Tool, sentence: list[str]) -> Vector:
    found = dict.fromkeys(single_meanings(details_of(tool)), DETAIL_WEIGHT)
    found |= dict.fromkeys(map(verb_key, verbs_of(tool)), VERB_WEIGHT)
    for words, weight in ((sentence, SENTENCE_WEIGHT), (name_words(tool.name), NAME_WEIGHT)):
        found |= {key: weight * math.sqrt(value) for key, value in meanings(words).items()}
    return found


def tool_vector(card: Card, tool: Tool, sentence: list[str]) -> Vector:
    if not card.mcp:
        return unit(features(sentence), WRITTEN_TOOL_GAIN)
    return unit(features(sentence), SPELLING_GAIN) | meanings_of(tool, sentence)


def entry_of(card: Card) -> Entry:
    tool_texts = [words_of(f"{tool.words} {clip(tool.first_sentence, TOOL_SENTENCE_TOKENS)}") for tool in card.tools]
    example_texts = [words_of(text) for text in (card.name, *card.examples)]
    examples = [features(words) for words in example_texts]
    tools = [tool_vector(card, tool, words) for tool, words in zip(card.tools, tool_texts)]
    themes = Counter(key for words in tool_texts if card.mcp for key in single_meanings(words))
    theme = {key: THEME_WEIGHT * min(count, MAX_THEME_TOOLS) for key, count in themes.items()}
    documents = [Document(card.name, vector, tool, theme) for tool, vector in zip(card.tools, tools)]
    return Entry(
        card,
        documents=[Document(card.name, blend(examples)), *documents],
        words=Counter(itertools.chain(*tool_texts, *example_texts, *map(words_of, card.not_for))),
        features=Counter(itertools.chain(*tools, *examples)),
    )


def take_away(counts: Counter[str], less: Counter[str]) -> None:
    """Unlike `-=`, this does not look at the other keys."""
    for key, count in less.items():
        counts[key] -= count
        if not counts[key]:
            del counts[key]


def join_groups(groups: dict[str, frozenset[str]], keys: Iterable[str], member: str) -> None:
    for key in keys:
        groups[key] = groups.get(key, frozenset()) | {member}


def leave_groups(groups: dict[str, frozenset[str]], keys: Iterable[str], member: str) -> None:
    for key in set(keys):
        groups[key] -= {member}
        if not groups[key]:
            del groups[key]


@dataclass
class Index:
    entries: dict[str, Entry] = field(default_factory=dict)  # in the order of their names
    postings: dict[str, dict[Document, float]] = field(default_factory=dict)
    named: dict[str, frozenset[str]] = field(default_factory=dict)  # the cards that have this name, or a tool of it
    spellings: dict[str, frozenset[str]] = field(default_factory=dict)  # the words that have this slip
    uses: Counter[str] = field(default_factory=Counter)  # of each word
    in_sentences: Counter[str] = field(default_factory=Counter)  # how many have each feature
    in_cards: Counter[str] = field(default_factory=Counter)
    examples: int = 0

    def rarity(self, key: str) -> float | None:
        """From 0 for a feature that everything has to 1 for one that a single sentence has. None if it is unknown."""
        if key not in self.in_sentences:
            return None
        size = max(MIN_COLLECTION, self.examples)
        spread = math.sqrt(self.in_sentences[key] * self.in_cards[key])
        return math.pow(math.log(1 + size / spread, 1 + size), RARITY_POWER)

    def products(self, weights: Vector) -> dict[Document, float]:
        """The dot product with each document that shares a feature."""
        sums: dict[Document, float] = defaultdict(float)
        for key, weight in weights.items():
            for document, value in self.postings.get(key, {}).items():
                sums[document] += weight * value
        return sums

    def of(self, cards: Iterable[Card]) -> Index:
        """The index of those cards. Only the ones that this index lacks are read, and the rest is shared with it."""
        live = {card.name: card for card in cards if not card.refusal}
        gone = [entry for name, entry in self.entries.items() if live.get(name) is not entry.card]
        known = {entry.card for entry in self.entries.values()}
        new = [entry_of(card) for card in live.values() if card not in known]
        index = self.copy_for([*gone, *new])
        for entry in gone:
            index.remove(entry)
        for entry in new:
            index.add(entry)
        index.entries = {name: index.entries[name] for name in sorted(live)}
        return index

    def copy_for(self, changing: list[Entry]) -> Index:
        """A copy in which those entries may be added or removed without touching this index."""
        postings = self.postings.copy()
        for key in {key for entry in changing for key in entry.features}:
            postings[key] = postings.get(key, {}).copy()
        return Index(
            self.entries.copy(),
            postings,
            self.named.copy(),
            self.spellings.copy(),
            self.uses.copy(),
            self.in_sentences.copy(),
            self.in_cards.copy(),
            self.examples,
        )

    def add(self, entry: Entry) -> None:
        self.entries[entry.card.name] = entry
        for document in entry.documents:
            for key, value in document.vector.items():
                self.postings.setdefault(key, {})[document] = value
        join_groups(self.named, entry.names, entry.card.name)
        for word in entry.words:
            if word not in self.uses:
                join_groups(self.spellings, slips(word), word)
        self.uses.update(entry.words)
        self.in_sentences.update(entry.features)
        self.in_cards.update(entry.features.keys())
        self.examples += len(entry.card.examples)

    def remove(self, entry: Entry) -> None:
        del self.entries[entry.card.name]
        for document in entry.documents:
            for key in document.vector:
                del self.postings[key][document]
                if not self.postings[key]:
                    del self.postings[key]
        leave_groups(self.named, entry.names, entry.card.name)
        take_away(self.uses, entry.words)
        for word in entry.words:
            if word not in self.uses:
                leave_groups(self.spellings, slips(word), word)
        take_away(self.in_sentences, entry.features)
        take_away(self.in_cards, Counter(entry.features.keys()))
        self.examples -= len(entry.card.examples)
