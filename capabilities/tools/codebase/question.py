"""Reads a question about code: which words to search for, and which names to look up."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from capabilities.common.textio import fold
from codebase.terms import WORD, count_terms, stem, word_terms

FILLER = frozenset(
    WORD.findall("""
    a about after all also an and any are as at be been before by can could did do does done each for from get gets got
    has have here how i if in into is it its me my no not of on one or our out over please should so some tell than that
    the their them then there these they this those to too up us was way we were what when whether where which who
    why will with without would you your s""")
)
# Words that say what kind of answer is wanted. They count for little, but a project may be about files or modules.
ASKING = frozenset(
    count_terms("""
    call caller class code codebase define definition file find function handle happen implement implementation import
    live locate logic look method module project repo repository show source use used work""")
)
ASKING_WEIGHT = 0.2
ABBREVIATION_WEIGHT = 0.5  # "config" for "configuration"
SHORTEST_ABBREVIATION = 3
COMPOUND_WEIGHT = 0.5  # two words written as one, on top of what each is worth
MAX_WORDS = 40  # more than any question has; it bounds the work for a pasted page

NAME = r"[^\W\d][\w$]*(?:(?:\.|::|#)[^\W\d][\w$]*)*"
KIND = r"(?:function|method|class|constant|variable|struct|interface|type|trait|enum|macro|component|symbol)"
ARTICLE = rf"(?:the |our )?(?:{KIND} )?"
NAMED = re.compile(  # where the sentence shows that even a plain word is a name
    rf"[`'\"]({NAME})[`'\"]|({NAME})\(|^\W*({NAME})\W*$"
    rf"|\b(?:calls?|invokes?|uses|defines?|(?:callers?|definition|uses|usages?|sites|references) (?:of|for|to)) "
    rf"{ARTICLE}({NAME})(?=\W*$| (?:{KIND}|in|and|from|anywhere)\b)"
    rf"|\b(?:is|are|does) {ARTICLE}({NAME})(?: {KIND})?(?: get)? (?:defined|declared|called|used|invoked)\b"
    rf"|\b(?:is|find|show|me) (?:the )?(?:{KIND} ({NAME})|({NAME}) {KIND})\W*$"
    rf"|\b(?:what|how) does {ARTICLE}({NAME})(?: {KIND})? (?:do|work|return|take)\b"
    rf"|\b(?:value|body|source|code|signature|parameters|arguments|implementation) (?:of|for) "
    rf"{ARTICLE}({NAME})(?=\W*$| (?:{KIND}|in)\b)"
    rf"|\b(?:what is|show(?: me)?) ({NAME})(?: set to)?(?: in)?\W*$",
    re.IGNORECASE,
)
POINTER = re.compile(r"an?|any|each|every|it|that|the|this")  # as in "the body of a function"
IDENTIFIER = re.compile(r"[_.:#$]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")  # what no plain word has
ABOUT_USES = re.compile(
    r"\b(?:(?:who|what|which(?: \w+){1,2}|that) (?:calls?|invokes?|uses?)|call(?:ers?|ed|[ -]sites?)|calls (?:to|of)"
    r"|used|invoked|usages?|uses of|references?|referenced)\b",
    re.IGNORECASE,
)
FOLDER = re.compile(  # a plain word is a folder only where the sentence says so
    r"\b(?:in|inside|under|within) (?:the )?(?:([\w./-]+?)/? (?:folder|directory|package)\b|([\w.-]*/[\w./-]*))",
    re.IGNORECASE,
)
ABOUT_A_NAME = frozenset(
    count_terms("""
    anywhere argument body classes constant declared invoke invoked parameter reference return set signature site symbol
    take usage value variable""")
)


class Concept(NamedTuple):
    """One thing asked about, as the terms that may stand for it, each with how well it does."""

    weight: float
    terms: dict[str, float]


def concepts_in(question: str) -> list[Concept]:
    written = WORD.findall(question)[:MAX_WORDS]
    words = [word for word in written if fold(word) not in FILLER] or written
    concepts: dict[str, Concept] = {}
    for word in words:
        for term in word_terms(word):
            shorter = {term[:length]: ABBREVIATION_WEIGHT for length in range(SHORTEST_ABBREVIATION, len(term) - 1)}
            concepts[term] = Concept(ASKING_WEIGHT if term in ASKING else 1.0, {**shorter, term: 1.0})
    for first, second in zip(written, written[1:]):  # "thread pool" may be written ThreadPool
        joined = stem(fold(first + second))
        concepts.setdefault(joined, Concept(COMPOUND_WEIGHT, {joined: 1.0}))
    return list(concepts.values())


def names_in(question: str) -> list[str]:
    """What may be the names of symbols, written with dots."""
    question = " ".join(question.split()[:MAX_WORDS])
    named = [name for groups in NAMED.findall(question) for name in groups if name]
    named = [name for name in named if not POINTER.fullmatch(name) or f"`{name}`" in question or name == question]
    shaped = [name for name in re.findall(NAME, question) if IDENTIFIER.search(name)]
    return list(dict.fromkeys(re.sub(r"::|#", ".", name) for name in named + shaped))


def asks_for_uses(question: str) -> bool:
    return bool(ABOUT_USES.search(question))


def words_beside(question: str, names: list[str]) -> list[str]:
    """What a question is about, other than some names."""
    known = {*ASKING, *ABOUT_A_NAME, *count_terms(" ".join(names))}
    words = [word for word in WORD.findall(question) if fold(word) not in FILLER]
    return [word for word in words if not known.issuperset(word_terms(word))]


def folder_in(question: str, paths: Collection[str]) -> tuple[str, str]:
    """The one folder of the project that a question names, if only by the end of its path, and the question's rest."""
    for match in FOLDER.finditer(question):
        name = "/" + (match[1] or match[2]).removeprefix("./").rstrip("./") + "/"
        folders = {f"/{path}".partition(name)[0] + name for path in paths if name in f"/{path}"}
        if name in folders or len(folders) == 1:
            folder = name if name in folders else folders.pop()
            return folder.strip("/"), question.replace(match[0], " ")
    return "", question
