"""Whether a goal asks, or orders a change. The opening of a clause tells, or else the form of a wish."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from capabilities.engine.routing import wording
from capabilities.engine.routing.features import stem, words_of
from capabilities.engine.routing.meanings import content_words, plain_word

CLAUSE_END = r"[,;:.!?]\s|\s[-–—]\s|\n"
POLITENESS = (
    r"(?:(?:please|kindly|now|just|then|so|and|also|ok|okay|hey|oops|lets|let me|time to|go ahead and|try to|help me"
    r"|(?:can|could|would|will) you|(?:i|we) (?:want|need|would like)(?: you)? to|id like(?: you)? to) )*"
)
MAX_CLAUSES = 2  # an order that comes later is part of a story
ANSWER_REACH = 3  # words after the verb, as in "make a short list"
AFTER_A_VERB = ("up", "with", "to", "off", "over", "changes", "files")  # as in "set up" and "commit changes"
DESTINATIONS = ("to", "into")
MAKING_VERBS = ("make", "write", "create")
WISH = r"(?:(?:i|we) (?:need|want|would like)|id like|(?:can|could|may) (?:i|we) (?:get|have)|there should be)"
WISHED_THING = rf"{WISH} (?:a|an|another) (.+?)(?: (?:of|for|in|on|to|with|about|from|under|inside|that|here)\b|$)"
WISHED_DEEDS = (  # each finds a participle
    r"\b(?:should|must|(?:needs?|has|have|ought) to) be (\w+ed)\b",  # "it should be renamed"
    rf"^(?:{WISH}|get|have) xpath\w* (\w+ed)\b",  # "get a.txt staged"
    rf"(?:^{WISH}|\bneeds) (?:the|this|these|my|its) (?:\w+ ){{1,2}}(\w+ed)(?: (?:to|into|as) .+| in| out)?$",
)


Kind = Literal["question", "look", "change", "unclear"]  # a look is an order to show something


class Mood(NamedTuple):
    kind: Kind = "unclear"
    verb: str = ""  # what it opens with, as a plain word, if that may tell one tool from another

    @property
    def asks(self) -> bool:
        return self.kind in ("question", "look")


def asks_for_an_answer(verb: str, rest: list[str]) -> bool:
    """Sums and summaries are made, written and added without changing anything."""
    if [verb, *rest[:1]] in (["make", "sure"], ["update", "me"], ["send", "me"], ["fill", "me"]):
        return True
    if any(word in DESTINATIONS for word in rest):
        return False
    if verb == "add":
        return "up" in rest or "together" in rest or "numbers" in rest or rest.count("xnumber") > 1
    thing = [word for word in rest if word not in ("me", "us", "up")]
    return verb in MAKING_VERBS and not wording.ANSWERS.isdisjoint(thing[:ANSWER_REACH])


def order_kind(verb: str, rest: list[str]) -> Kind:
    following = "".join(rest[:1])
    if verb in wording.READING_VERBS:
        is_saved = verb in wording.PRINTING_VERBS and re.search(r"\b(in)?to xpath", " ".join(rest))
        return "change" if is_saved else "look"
    if verb in wording.CHANGING_NOUNS:
        has_object = following in wording.DETERMINERS or following.startswith("xpath") or following in AFTER_A_VERB
        return "change" if has_object else "unclear"
    if verb not in wording.CHANGING_VERBS:
        return "unclear"
    is_a_noun = following in wording.AFTER_A_NOUN and verb not in wording.NEVER_NOUNS
    return "look" if is_a_noun or asks_for_an_answer(verb, rest) else "change"


def wished_deed(sentence: str) -> str:
    """The verb of change that a sentence wants done to something."""
    verbs = {stem(verb) for verb in wording.CHANGING_VERBS | wording.CHANGING_NOUNS}
    participles = [word for pattern in WISHED_DEEDS for word in re.findall(pattern, sentence)]
    for participle in participles:
        if participle in ("called", "named"):
            return plain_word("rename")
        if stem(participle) in verbs:
            return plain_word(participle)
    return ""


def wish_mood(sentence: str) -> Mood | None:
    """A wish for a deed orders it. So does one for a thing that is plainly not there yet: "I need a new branch"."""
    if deed := wished_deed(sentence):
        return Mood("change", deed)
    thing = re.match(WISHED_THING, sentence)
    words = thing[1].split() if thing else []
    if wording.ANSWERS.isdisjoint(words) and words:
        is_new = words[-1] in wording.FOLDER_WORDS or not wording.NEWNESS.isdisjoint(words)
        return Mood("change", plain_word("create")) if is_new else None
    return None


def meant_verb(first: str, rest: list[str]) -> str:
    if first in ("open", "file") and rest[:1] in (["a"], ["an"], ["another"]):  # one that is not there yet
        return "create"
    return "remove" if [first, *rest[:1]] == ["get", "rid"] else first


def opening_mood(words: list[str]) -> Mood:
    first, *rest = words
    if first in wording.QUESTION_WORDS or (first in wording.AUXILIARIES and wording.SUBJECTS.intersection(rest[:1])):
        return Mood("question")
    first = meant_verb(first, rest)
    kind = order_kind(first, rest)
    if first == "make" and rest[:1] in (["the"], ["it"], ["my"]):  # one that is there already: "make it bigger"
        return Mood(kind)
    if kind == "change" and first in wording.PRINTING_VERBS:
        first = "write"
    is_idle = first in wording.COMMON_WORDS or first == "take" or first.startswith("xpath")
    is_telling = not is_idle and (kind != "look" or first in wording.READING_VERBS)
    return Mood(kind, "".join(content_words([first, *rest])[:1]) if is_telling else "")


def clause_mood(clause: str) -> Mood:
    spelled_out = re.sub(r"(?i)\bwe['’]re\b", "we are", clause)  # which is not "were"
    sentence = re.sub(POLITENESS, "", " ".join(words_of(spelled_out)) + " ", count=1).strip()
    if not sentence:
        return Mood()
    mood = opening_mood(sentence.split())
    may_wish = mood.kind == "unclear" or re.match(rf"{WISH}|(get|have) xpath", sentence)
    return (wish_mood(sentence) if may_wish else None) or mood


def first_with_a_verb(moods: list[Mood]) -> Mood:
    return next((mood for mood in moods[:MAX_CLAUSES] if mood.verb), Mood())


def mood_of(goal: str) -> Mood:
    """That of the first clause which has one. But "I need to move money. How do I?" only asks."""
    moods = [clause_mood(clause) for clause in re.split(CLAUSE_END, goal)]
    if "?" in goal and Mood("question") in moods:
        return Mood("question")
    for mood in moods[:MAX_CLAUSES]:
        if mood.kind != "unclear":
            return mood
    is_request = re.match(r"(?i)\W*(can|could|would|will) you\b", goal)
    return Mood("question") if goal.rstrip().endswith(("?", "？")) and not is_request else first_with_a_verb(moods)
