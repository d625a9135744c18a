"""What a question in plain words asks of the history. Whatever is not plain is left to the search of the output."""

from __future__ import annotations

import re
from typing import NamedTuple

from codebase.question import IDENTIFIER, KIND
from timeline.date_phrases import NUMBER_WORDS

ADDING = r"introduced?|add(?:ed)?|created?|defined?"
REMOVING = r"removed?|deleted?|drop(?:ped)?"
DEED = rf"(?:first |originally )?(?P<deed>{ADDING}|{REMOVING})"
WHICH = r"(?:(?:which|what|the) (?:commit|revision|change)s?(?: that)?|who|when did \w+)"
DEEDS = (
    re.compile(rf"\b{WHICH} {DEED} (?P<thing>.+)", re.IGNORECASE),
    re.compile(rf"\b(?:when|why|commit|revision) (?:was|were|did) (?P<thing>.+?) (?:get )?{DEED}\b", re.IGNORECASE),
    re.compile(r"\b(?:when|commit) did (?P<thing>.+?) (?:first )?(?P<deed>appear)\b", re.IGNORECASE),
)
QUOTED = re.compile(r"""(?<!\w)(?:`([^`]+)`|"([^"]+)"|“([^”]+)”|'([^']+)')(?!\w)""")
NEXT_CLAUSE = re.compile(r"[,;?]|\.(?:\s|$)| (?:and|to|in|into|from|for|on)\b")
WORD = r"[^\W\d][\w$-]*"
PLAIN_NAME = re.compile(rf"(?:the )?(?:{KIND} ({WORD})|({WORD}) {KIND})|({WORD})", re.IGNORECASE)
NO_NAME = re.compile(r"(?i)it|this|that|these|those|them|the|an?|to|in|and|from|first|most|what|file|files|code")
NEWEST = re.compile(
    r"\b(?:last|latest|newest|most recent) "
    rf"(?:(?P<count>[1-9]\d{{0,5}}|{'|'.join(NUMBER_WORDS)}) (?:commits|changes)|commit|(?P<merge>merge)(?: commit)?)"
    r"(?: (?:that|which))?(?: (?:in|of|to|on|for|touch(?:ed|ing)?|chang(?:ed?|ing)|modified))?"
    r"(?: (?:the|this|my|our))?(?: (?:[\w-]+ )?(?:repo|repository|project)| folder)?(?: about)?\W*$",
    re.IGNORECASE,
)
LAST_CHANGE = re.compile(  # with nothing after it but the path, which the server has taken out
    r"(?:who|which commit|when (?:was|were)) (?:last|most recently) (?:changed|modified|touched|edited|updated)"
    r"(?:\W+(?:and|when|why|by whom|in which commit))*\W*",
    re.IGNORECASE,
)
SIZE = re.compile(r"(?i)\b(?:lines|insertions|additions|deletions|churn|biggest|largest|smallest)\b")
REVISION = r"(?!\d{1,6}\b(?!\.\d))[\w/-]+(?:[.~^][\w/-]*)*?"  # a year could pass for the start of an id
RANGE = re.compile(
    rf"\b(?:between|from) (?P<old>{REVISION}) (?:and|to) (?P<new>{REVISION})\.?(?![\w.~^/-])"
    rf"|\bsince (?:the )?(?:tag |commit )?(?P<since>{REVISION})\.?(?![\w.~^/-])"
    rf"|(?<![\w./])(?P<dotted>{REVISION}\.\.\.?\w{REVISION})\.?(?![\w.~^/-])"
)
COMMIT_ID = re.compile(r"\b(?:(?=[a-f]*\d)(?=\d*[a-f])|(?<=commit ))[0-9a-f]{7,64}\b(?:[~^]\d*)*|\bHEAD(?:[~^]\d*)+")


class Sought(NamedTuple):
    """A name or a text whose coming or going is asked about."""

    text: str
    was_added: bool


class Newest(NamedTuple):
    commits: int
    merges: bool


def sought_in(question: str) -> Sought | None:
    """From "which commit introduced add_tax" or "when was the total method removed"."""
    for pattern in DEEDS:
        if (match := pattern.search(question)) and (text := name_in(match["thing"])):
            return Sought(text, not re.fullmatch(REMOVING, match["deed"], re.IGNORECASE))
    return None


def name_in(thing: str) -> str:
    """What is quoted, or is shaped like a name, or stands alone. "The retry logic" is no name."""
    if quoted := QUOTED.search(thing):
        return quoted[quoted.lastindex or 0]
    thing = NEXT_CLAUSE.split(f" {thing}")[0].strip()
    words = [word.removesuffix("()") for word in thing.split()]
    if shaped := [word for word in words if IDENTIFIER.search(word) or word.startswith("--")]:
        return shaped[0]
    plain = PLAIN_NAME.fullmatch(" ".join(words))
    name = plain[plain.lastindex or 0] if plain else ""
    return "" if NO_NAME.fullmatch(name) else name


def newest_in(question: str) -> Newest | None:
    """From "the last 5 commits", but not from "the last commit by Ann", which may lie further back."""
    match = NEWEST.search(question)
    if not match:
        return None
    count = (match["count"] or "1").lower()
    return Newest(int(count) if count.isdigit() else NUMBER_WORDS.index(count) + 1, bool(match["merge"]))


def asks_for_last_change(question: str) -> bool:
    return bool(LAST_CHANGE.fullmatch(question))


def asks_for_size(question: str) -> bool:
    return bool(SIZE.search(question))


def range_in(question: str) -> str:
    """What may be a range of revisions."""
    match = RANGE.search(question)
    if not match:
        return ""
    if match["since"]:
        return f"{match['since']}..HEAD"
    return match["dotted"] or f"{match['old']}..{match['new']}"


def commit_in(question: str) -> str:
    """The one commit that a question is about, and not one that only marks a time."""
    match = COMMIT_ID.search(question)
    return match[0] if match and not re.search(r"\b(?:after|before|until|up to)\b", question) else ""
