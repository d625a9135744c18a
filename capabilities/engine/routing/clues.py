"""What a brief plainly says, read once for routing, for choosing a tool and for filling it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from capabilities.common.jsondata import text_of
from capabilities.engine.brief import Brief
from capabilities.engine.reading.ranges import lines_in_goal
from capabilities.engine.routing import wording
from capabilities.engine.routing.features import Vector, stem, words_of
from capabilities.engine.routing.meanings import hinted_meanings, single_meanings
from capabilities.engine.routing.mentions import (
    Mention,
    composed,
    find_mentions,
    locate,
    sample_of,
    with_joined_paths,
    without_places,
)
from capabilities.engine.routing.mood import MAKING_VERBS, Mood, mood_of

MAX_ITEMS = 20  # of the arguments and their lists, among which to look for places
MAX_ITEM_CHARS = 500
IDLE_WORDS = wording.ONLY_READING | wording.FOLDER_WORDS | (wording.COMMON_WORDS - wording.QUESTION_WORDS) | {"is"}
RANGE_WORDS = wording.word_set("line lines first last top final through xnumber")
THE_ROOT = r"(?i)\b((this|the|my|our) (whole )?(project|repo|repository)|(this|current|root) (folder|directory))\b"
QUOTATION = r"""(?<!\w)["“'‘](?!file\.|https?:)[^"“”'‘’]+["”'’](?!\w)"""
CLOCK_TIME = r"(?i)(?<![\w:.])(\d\d?)(?=:\d\d|\s?[ap]m)(?::(\d\d))?\s?([ap]m)?(?![\w:])"
NAME = r"(?<=[\w,] )[A-Z][a-z]+\b(?![./_]\w)"
SOUGHT = rf"{QUOTATION}|{NAME}|\w_\w|[a-z][A-Z]|\w\.\w|\w\(|\d|(?<!\S)/"  # a phrase, a name, a number or a pattern
STAND_INS = ("xpath", "xurl", "xnumber", "xname", "xaddress")
SHAPES = {  # what a value says by its form alone
    "time": rf"{CLOCK_TIME}|\b(noon|midday|midnight|o.?clock)\b",
    "convert timezone": r"(\d:\d\d|\d ?[ap]\.?m\b|noon|midnight)(.*? [A-Z]\w+){2}",  # a time, and two names after it
    "width height resize": r"\b\d{3,4} ?(x|×|by) ?\d{3,4}\b",
    "sum number": r"(?i)\d ?(\+|plus) ?\d|\b(add|sum|total)( \w+)? [\d.]+ (and|to) \d",
    "search pattern": r"(?<!\S)\*?\.[a-z]{1,5}\b",
}
GREP = r"(?i)\b(^search|how many (times|lines|files)|how often|(which|what|all) (files|lines)|find (all|every))\b"
RECORDING = (  # an order up to the word that opens what is to be recorded
    r"(?i)(.*?\b(?:(?:note|remember|record|down)|(?:a|an)(?: \w+){1,2}) (?:that|saying)) (?:\S+ ){2}"
)
COINED_NAME = r"(?<![\w/.-])[a-z][a-z\d]*(?:-[a-z\d]+){2,}(?![\w/-]|\.\w)"  # whose words say nothing of what is wanted


class Clues(NamedTuple):
    brief: Brief
    mentions: list[Mention]  # the goal's
    places: list[Mention]  # those that exist, of the goal and of the arguments
    text: str  # the goal, with a stand-in for each file's name
    words: list[str]  # of that text, less quotations and folders: `logs/` says nothing of what is wanted
    mood: Mood
    is_bare: bool  # it names a place, and asks no more than to read it
    roots: Sequence[Path]

    @property
    def names_the_root(self) -> bool:
        return bool(re.search(THE_ROOT, self.brief.goal))

    @property
    def named(self) -> list[Mention]:
        """The places that the brief plainly names, whether or not they exist."""
        return [mention for mention in dict.fromkeys([*self.mentions, *self.places]) if mention.is_meant]

    @property
    def files(self) -> list[Mention]:
        return [mention for mention in self.named if mention.type == "path" and not mention.is_folder]

    @property
    def verbs(self) -> set[str]:
        """What the goal's opening verb means, or may mean."""
        return {self.mood.verb, *(key[1:] for key in hinted_meanings([self.mood.verb]))}

    @property
    def subject(self) -> list[str]:
        """The words that say what it is about, without its values."""
        names = set(words_of(" ".join(re.findall(NAME, self.text))))
        idle = wording.COMMON_WORDS | wording.DETERMINERS | wording.PARTICLES | names
        return [word for word in self.words if word not in idle and not word.startswith(STAND_INS)]

    @property
    def asks_for_facts(self) -> bool:
        """Of a file itself, and of nothing that it says: "how big is a.txt", but not "how big is the boat in a.txt"."""
        if not self.files or self.mood.kind == "change":
            return False
        idle = IDLE_WORDS | wording.COMMON_WORDS | wording.ASKING_FOR_FACTS
        asked = {stem(word) for word in self.words if word not in idle and not word.startswith("xpath")}
        is_inside = re.search(r"\b(in|to) file\.", self.text)
        return bool(asked) and not is_inside and asked <= set(map(stem, wording.FILE_FACTS))

    @property
    def asks_for_a_listing(self) -> bool:
        """Of a folder, and nothing of what its files say: "how many files are in docs/"."""
        if self.brief.sought or re.search(SOUGHT, self.text) or not any(place.is_folder for place in self.places):
            return False
        known = set(map(stem, IDLE_WORDS | wording.REPOSITORY_WORDS | wording.ASKING_FOR_FACTS | wording.FOLDER_FACTS))
        return known.issuperset(map(stem, self.subject))

    @property
    def asks_for_a_text(self) -> bool:
        """To find or count it as it is spelled."""
        has_the_word = not set(map(stem, wording.SEARCHING)).isdisjoint(map(stem, self.words))
        return has_the_word or bool(self.brief.states_operation or re.search(GREP, self.text))

    @property
    def files_asked_about(self) -> list[str]:
        """Some names from the one folder that a question is about, if neither a listing nor a grep answers it."""
        if len(self.places) != 1 or not self.places[0].is_folder or self.mood.kind == "change":
            return []
        if self.asks_for_a_listing or self.asks_for_a_text:
            return []
        return sample_of(locate(self.places[0].text, self.roots))

    @property
    def implied(self) -> Vector:
        """The meanings that a goal has without saying them: one that names `docs/` is about a folder."""
        words = [word for mention in self.named for word in words_for(mention)]
        if len(self.files) > 1:
            words.append("multiple")
        words += [word for said, shape in SHAPES.items() if re.search(shape, self.text) for word in said.split()]
        if self.asks_for_facts:
            words.append("metadata")
        if self.mood.kind == "change":
            return single_meanings(words) | {f"~{self.mood.verb}": 1.0}
        return single_meanings(words)


def words_for(mention: Mention) -> list[str]:
    if mention.type == "url":
        return ["url"]
    if mention.is_folder:
        return ["folder"]
    is_media = mention.extension in wording.IMAGE_EXTENSIONS | wording.SOUND_EXTENSIONS
    return ["media", "file"] if is_media else ["file"]


def mentions_in_args(brief: Brief, roots: Sequence[Path]) -> list[Mention]:
    items = [item for value in brief.args.values() for item in (value if isinstance(value, list) else [value])]
    texts = [text_of(item)[:MAX_ITEM_CHARS] for item in items[:MAX_ITEMS]]
    return [mention for text in texts for mention in find_mentions(text, roots)]


def with_stand_ins(goal: str, mentions: list[Mention]) -> str:
    """Whatever letters and spaces a file's name has, only its extension is a clue."""
    for mention in sorted(mentions, key=lambda mention: -len(mention.text)):
        if mention.type == "path" and mention.is_meant and re.fullmatch(r"[a-z][a-z\d]{0,5}", mention.extension):
            goal = goal.replace(mention.text, f"file.{mention.extension}")
    return re.sub(COINED_NAME, " ", composed(goal))


def without_quotations(text: str) -> str:
    """Quoted words are a value, such as a message to send. They tell what is wanted only if little else does."""
    rest = re.sub(QUOTATION, " ", text)
    return text if wording.COMMON_WORDS.issuperset(words_of(rest)) else rest


def says_only_to_read(goal: str, places: list[Mention]) -> bool:
    if not places:
        return False
    words = set(words_of(without_places(goal, [place.text for place in places])))
    return words <= (IDLE_WORDS | RANGE_WORDS if lines_in_goal(goal) else IDLE_WORDS)


def without_payload(goal: str, mentions: list[Mention]) -> str:
    """In "save a note: a.csv has 12 rows", what follows the colon is what to write. So it is after "a note that"."""
    recording = re.match(RECORDING, goal)
    order = (recording[1] if recording else goal).partition(": ")[0]
    return order if order != goal and mood_of(with_stand_ins(order, mentions)).kind == "change" else goal


def read_clues(brief: Brief, roots: Sequence[Path]) -> Clues:
    mentions = [] if brief.sought == brief.goal else find_mentions(brief.goal, roots)  # a /pattern/ is no path
    if (joined := with_joined_paths(brief.goal, mentions, roots)) != brief.goal:
        brief = replace(brief, goal=joined)
        mentions = find_mentions(joined, roots)
    goal = without_payload(brief.goal, mentions)
    in_goal = mentions if goal == brief.goal else find_mentions(goal, roots)
    places = [mention for mention in dict.fromkeys([*in_goal, *mentions_in_args(brief, roots)]) if mention.sure]
    text = with_stand_ins(goal, mentions)
    unquoted = without_quotations(text)
    mood = mood_of(unquoted)
    if mood.kind == "change" and places and brief.states_operation:
        mood = Mood("look")  # the change is the host's own next step
    words = words_of(without_places(unquoted, [mention.text for mention in mentions if mention.is_folder]))
    if mood.kind == "change":
        text = unquoted
    elif mood.kind == "look":  # "write a summary" asks for the summary
        text = re.sub(rf"(?i)\b({'|'.join(MAKING_VERBS)}) (?=(me |us |up )?an? )", "", text, count=1)
    return Clues(brief, mentions, places, text, words, mood, says_only_to_read(goal, places), roots)
