"""What the words of a card say of each of its tools. It is worked out once for each card."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

from capabilities.engine.cards.model import Card, Tool
from capabilities.engine.routing import wording
from capabilities.engine.routing.features import Vector, features, name_words, words_of
from capabilities.engine.routing.meanings import LIGHT, content_words, meanings, plain_word
from capabilities.engine.routing.mood import Mood, mood_of

DESCRIPTION_CHARS = 600  # what comes later is detail
NAME_WEIGHT = 2  # of a word in a tool's name, beside 1 for one in its description
DETAIL_WEIGHT = 0.4  # of one in the later sentences or the parameters of an imported tool


class ToolProfile(NamedTuple):
    tool: Tool
    vocabulary: Vector  # a feature that its siblings share weighs less
    name: list[str]  # the words that tell its name from the others


class CardProfile(NamedTuple):
    tools: list[ToolProfile]
    family: set[str]  # the words that all its tools' names have, as "mail" in `mail_send` and `mail_list`
    topics: set[str]  # the content words of its examples
    has_orders: bool  # among its examples
    deeds: set[str]  # the verbs of change that its examples ask about, as in "how do I cancel"


PROFILES: WeakKeyDictionary[Card, CardProfile] = WeakKeyDictionary()


def openings_of(tool: Tool) -> list[str]:
    """The first word of its name and that of its description."""
    return [*name_words(tool.name)[:1], *name_words(tool.description.partition(" ")[0])[:1]]


def verbs_of(tool: Tool) -> set[str]:
    """What a tool may be saying that it does. The first word of its name may be its server's."""
    return set(map(plain_word, [*openings_of(tool), *name_words(tool.name)[1:2]]))


def changes_things(tool: Tool) -> bool:
    """An imported tool is a write unless its server says otherwise, even if all that it does is to get or list."""
    if not tool.write or tool.command:
        return tool.write
    looks = any(word.removesuffix("s") in wording.READING_VERBS for word in openings_of(tool))
    return not looks or not wording.CHANGING_VERBS.isdisjoint(name_words(tool.name))


def obeys(tool: Tool, mood: Mood) -> bool:
    """Whether it may be the best fit: no write for a question, and no read for an order to change something."""
    if mood.kind == "change":
        return tool.write or mood.verb in map(plain_word, openings_of(tool))
    return mood.kind != "question" or not changes_things(tool)


def details_of(tool: Tool) -> list[str]:
    """An imported tool has no examples, so its other words must stand in for them."""
    params = [f"{param.name} {' '.join(param.choices)} {param.meaning}" for param in tool.params]
    return [word for text in (tool.description, *params) for word in name_words(text[:DESCRIPTION_CHARS])]


def weighed(words: list[str], weight: float) -> Vector:
    return dict.fromkeys(features(words) | meanings(words), weight)


def vocabulary(tool: Tool) -> Vector:
    name = weighed(words_of(tool.words), NAME_WEIGHT)
    if tool.command:
        return weighed(words_of(tool.description[:DESCRIPTION_CHARS].split("Not for")[0]), 1) | name
    return weighed(details_of(tool), DETAIL_WEIGHT) | weighed(words_of(tool.first_sentence), 1) | name


def family_of(card: Card) -> set[str]:
    names = [set(content_words(name_words(tool.name))) for tool in card.tools]
    return set.intersection(*names) if names else set()


def tool_profiles(card: Card) -> list[ToolProfile]:
    vocabularies = [vocabulary(tool) for tool in card.tools]
    spread: Vector = dict.fromkeys(itertools.chain(*vocabularies), 0.0)
    for key, weight in itertools.chain(*map(dict.items, vocabularies)):
        spread[key] += min(weight, 1)
    names = [content_words(name_words(tool.name)) for tool in card.tools]
    idle = LIGHT | family_of(card)
    profiles = []
    for tool, words, name in zip(card.tools, vocabularies, names):
        weights = {key: weight / math.sqrt(max(spread[key], 1)) for key, weight in words.items()}
        profiles.append(ToolProfile(tool, weights, [word for word in name if word not in idle]))
    return profiles


def profile_of(card: Card) -> CardProfile:
    if card not in PROFILES:
        sentences = [words_of(text) for text in card.examples]
        PROFILES[card] = CardProfile(
            tool_profiles(card),
            family_of(card),
            topics={word for words in sentences for word in content_words(words)} - LIGHT,
            has_orders=any(mood_of(text).kind == "change" for text in card.examples),
            deeds={plain_word(word) for words in sentences for word in words if word in wording.CHANGING_VERBS},
        )
    return PROFILES[card]


def cannot_obey(card: Card, mood: Mood) -> bool:
    """The veto that all reading cards share. An author who wants a read to answer orders gives one as an example."""
    if mood.kind != "change" or any(tool.write for tool in card.tools):
        return False
    if any(obeys(tool, mood) for tool in card.tools):
        return False
    profile = profile_of(card)
    is_its_subject = mood.verb in profile.deeds and not card.takes  # a file may be about anything
    return bool(card.withheld) or not (profile.has_orders or is_its_subject)
