"""Whether a goal asks, or orders a change. Only the opening of a clause tells."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from capabilities.engine.routing import wording
from capabilities.engine.routing.features import words_of
from capabilities.engine.routing.meanings import content_words

CLAUSE_END = r"[,;:.!?]\s|\s[-–—]\s|\n"
POLITENESS = (
    r"(?:(?:please|kindly|now|just|then|so|and|also|ok|okay|lets|go ahead and|try to|help me"
    r"|(?:can|could|would|will) you|(?:i|we) (?:want|need|would like)(?: you)? to|id like(?: you)? to) )*"
)
MAX_CLAUSES = 2  # an order that comes later is part of a story
ANSWER_REACH = 3  # words after the verb, as in "make me a list"
AFTER_A_VERB = ("up", "with", "to", "off", "over", "changes", "files")  # as in "set up" and "commit changes"
DESTINATIONS = ("to", "into")


Kind = Literal["question", "look", "change", "unclear"]  # a look is an order to show something


class Mood(NamedTuple):
    kind: Kind = "unclear"
    verb: str = ""  # what it opens with, as a plain word, if that may tell one tool from another


def asks_for_an_answer(verb: str, rest: list[str]) -> bool:
    """Sums and summaries are made, written and added without changing anything."""
    if [verb, *rest[:1]] in (["make", "sure"], ["update", "me"], ["send", "me"], ["fill", "me"]):
        return True
    if any(word in DESTINATIONS for word in rest):
        return False
    if verb == "add":
        return "up" in rest or "together" in rest or "numbers" in rest or rest.count("xnumber") > 1
    return verb in ("make", "write", "create") and not wording.ANSWERS.isdisjoint(rest[:ANSWER_REACH])


def order_kind(verb: str, rest: list[str]) -> Kind:
    following = "".join(rest[:1])
    if verb in wording.READING_VERBS:
        return "look"
    if verb in wording.CHANGING_NOUNS:
        has_object = following in wording.DETERMINERS or following.startswith("xpath") or following in AFTER_A_VERB
        return "change" if has_object else "unclear"
    if verb not in wording.CHANGING_VERBS:
        return "unclear"
    is_a_noun = following in wording.AFTER_A_NOUN and verb not in wording.NEVER_NOUNS
    return "look" if is_a_noun or asks_for_an_answer(verb, rest) else "change"


def clause_mood(clause: str) -> Mood:
    words = re.sub(POLITENESS, "", " ".join(words_of(clause)), count=1).split()
    if not words:
        return Mood()
    first, *rest = words
    if first in wording.QUESTION_WORDS or (first in wording.AUXILIARIES and wording.SUBJECTS.intersection(rest[:1])):
        return Mood("question")
    if first in ("open", "file") and rest[:1] in (["a"], ["an"], ["another"]):  # one that is not there yet
        first = "create"
    kind = order_kind(first, rest)
    is_telling = first not in wording.COMMON_WORDS and (kind != "look" or first in wording.READING_VERBS)
    return Mood(kind, "".join(content_words([first, *rest])[:1]) if is_telling else "")


def mood_of(goal: str) -> Mood:
    """That of the first clause which has one. But "I need to move money. How do I?" only asks."""
    moods = [clause_mood(clause) for clause in re.split(CLAUSE_END, goal)]
    if "?" in goal and Mood("question") in moods:
        return Mood("question")
    for mood in moods[:MAX_CLAUSES]:
        if mood.kind != "unclear":
            return mood
    is_request = re.match(r"(?i)\W*(can|could|would|will) you\b", goal)
    return Mood("question") if goal.rstrip().endswith(("?", "？")) and not is_request else moods[0]
