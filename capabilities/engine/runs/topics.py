"""Groups goals by what they are about: their things, and not their verbs, times or places."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import combinations

from capabilities.engine.routing.features import COMMON, stem, words_of

GENERAL_VERBS = """add arrange ask begin book buy call cancel change check choose come create delete draft edit explain
feel fetch find fix go going hear help keep learn list load locate look lookup make mean move open order pick plan put
read remove request reserve run said say schedule search see send set start stop suggest take think try turn update use
view work write"""
GENERAL_WORDS = """able after again ago also always another anything around available away back bad because before being
best better between big cant cheap cheapest current currently didnt doesnt done dont down during each else enough ever
every everything far few first free good got great hello hey hi high info information isnt ive kind large last late
latest left less long lot low many more most much myself name near nearby nearest new next now number off ok okay old
one only other outside over own possible quick really right same small someone something soon still such sure thanks
thing through too top two type under until very way well were while whole whose without wont yes yet youre"""
TIME_WORDS = """afternoon date day evening hour minute month morning night noon pm time today tomorrow tonight week
weekend year yesterday monday tuesday wednesday thursday friday saturday sunday january february march april june july
august september october november december"""
# Everyday topics that people ask about in words with nothing in common. The first word of a line names it.
FAMILIES = """weather forecast rain raining rainy snow snowing sunny cloudy windy storm umbrella humidity temperature
flight fly flying airline airfare plane airport
hotel hostel motel accommodation
restaurant diner cafe takeaway
recipe cook cooking bake baking ingredient
music song playlist album
email inbox mail gmail
reminder remind
translation translate
currency dollar euro yen
stock nasdaq ticker dividend
news headline
traffic commute congestion
taxi cab uber
parcel shipment delivery courier
image picture photo
doctor dentist physician"""
DETERMINERS = frozenset({"a", "an", "the", "my", "our", "this", "that", "your", "good", "new"})
FEW_THINGS = 3  # in a goal with more, one shared word may be chance
MAX_THINGS = 20
PLACE = r"\b(?:in|to|from|at|near|for|into)(?: [A-Z][a-z]+\b)+"


@cache
def stems_of(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


@cache
def family_names() -> dict[str, str]:
    families = [line.split() for line in FAMILIES.splitlines()]
    return {stem(word): family[0] for family in families for word in family}


def is_telling(word: str, before: str) -> bool:
    """After a determiner, a word such as "book" is a thing."""
    root = stem(word)
    is_mask = re.match("x(?:url|address|path|name|number)", word)
    if is_mask or root in COMMON or root in stems_of(GENERAL_WORDS) or root in stems_of(TIME_WORDS):
        return False
    return before in DETERMINERS or root not in stems_of(GENERAL_VERBS)


def things_in(text: str) -> dict[str, str]:
    words = words_of(text)
    telling = [word for before, word in zip(["", *words], words) if is_telling(word, before)]
    names = [family_names().get(stem(word), word) for word in telling]
    return {stem(name): name for name in names[:MAX_THINGS]}


def topics_of(goal: str) -> dict[str, str]:
    """What a goal may be about, as stems with their words. "In Paris" is no topic, unless the goal has no other."""
    return things_in(re.sub(PLACE, " ", goal)) or things_in(goal)


def sure_topics(goals: Sequence[str], families: set[str]) -> dict[str, dict[str, str]]:
    """For each goal, the topics by which it may join others. A long one needs two words in common with another."""
    topics = {goal: topics_of(goal) for goal in goals}
    pairs = Counter(pair for own in topics.values() for pair in combinations(sorted(own), 2))
    for goal, own in topics.items():
        if len(own) > FEW_THINGS:
            sure = families.union(*(pair for pair in combinations(sorted(own), 2) if pairs[pair] > 1))
            topics[goal] = {topic: word for topic, word in own.items() if topic in sure}
    return topics


def group_by_topic(goals: Sequence[str]) -> list[tuple[str, list[str]]]:
    """The topic that most goals share takes them, then the next, and so on. A goal without one stands alone."""
    families = set(map(stem, family_names().values()))
    topics = sure_topics(goals, families)
    holders: dict[str, list[str]] = defaultdict(list)
    for goal, own in topics.items():
        for topic in own:
            holders[topic].append(goal)
    groups = [(next(iter(topics_of(goal).values()), ""), [goal]) for goal, own in topics.items() if not own]
    waiting = Counter({topic: len(members) for topic, members in holders.items()})
    while waiting:
        topic = max(waiting, key=lambda topic: (waiting[topic], topic in families))
        members = [goal for goal in holders[topic] if goal in topics]
        groups.append((topics[members[0]][topic], members))
        for goal in members:
            waiting.subtract(topics.pop(goal).keys())
        waiting = +waiting  # without the topics that have no goal left
    return groups
