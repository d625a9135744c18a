"""Reads a question about code: which words to search for, and which names to look up."""

from __future__ import annotations

import re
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
    rf"|\b(?:is|find|show|me) (?:the )?(?:{KIND} ({NAME})|({NAME}) {KIND})\W*$",
    re.IGNORECASE,
)
IDENTIFIER = re.compile(r"[_.:#$]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")  # what no plain word has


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
    shaped = [name for name in re.findall(NAME, question) if IDENTIFIER.search(name)]
    return list(dict.fromkeys(re.sub(r"::|#", ".", name) for name in named + shaped))
