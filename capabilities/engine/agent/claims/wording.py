"""The numbers and names of a sentence, and whether a text bears on what was asked."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from capabilities.common.jsondata import encode
from capabilities.common.terms import Term, find_term, fold, parse_terms
from capabilities.engine.agent.claims.numerals import numbers_in
from capabilities.engine.agent.claims.search import WORD, Value, is_whole, words_of

MAX_PROSE = 2_000  # characters of a sentence or a summary, in which each number and name costs a search
MIN_SENTENCE = 3  # words
# Such as app.py, ann@example.com, osaka-3 and 9f8e7d.
IDENTIFIER = re.compile(r"\b\w+(?:[_@.][^\W\d]\w+)+|\b[0-9]*[a-zA-Z][\w-]*[0-9][\w-]*")
# Words that mark a sentence, and that are no names even with a capital.
COMMON = words_of(
    """a about according after all also although an and any are as at be because been before between both but by can
    did do does during each every for from had has have he her here his however i if in is it its many more most
    neither no none not nothing of on once one only or our she since so some than that the their then there these they
    this those to under until was we were what when where which while who will with without yes you your"""
)


def numbers_of(sentence: str) -> Iterator[list[Value]]:
    """Each number of a text, as the ways in which a source might have it."""
    for number in numbers_in(sentence):
        written = sentence[number.start : number.end]
        if " " not in written and (number.readings or is_whole(sentence, number.start, number.end)):
            yield [*number.readings, written]


def names_of(sentence: str) -> Iterator[tuple[str, bool]]:
    """Each identifier and word with a capital, and whether the start of a sentence might explain that capital."""
    yield from ((name, False) for name in IDENTIFIER.findall(sentence))
    for found in WORD.finditer(sentence):
        word = found[0]
        if not word[0].isdigit() and word != word.lower() and not (word.istitle() and word.lower() in COMMON):
            yield word, word.istitle() and sentence[: found.start()].rstrip()[-1:] in ("", ".", "!", "?")


def is_sentence(text: str) -> bool:
    """Whether a text reads as a sentence. A bare name or phrase is a value, and must be found as it is."""
    has_grammar = text.endswith((".", "!", "?")) or bool(words_of(text) & COMMON)
    return has_grammar and len(text.split()) >= MIN_SENTENCE and len(text) <= MAX_PROSE


@lru_cache
def terms_of(asked: str) -> list[Term]:
    return parse_terms(encode(asked).decode())  # a model may write half a character


def bears_on(text: str, asked: str) -> bool:
    """Whether a text has one of the telling words of what was asked, in any of its forms."""
    folded = fold(text)
    return any(next(find_term(term, text, folded), None) for term in terms_of(asked))


def states_something(text: str) -> bool:
    """Whether a text has words enough to answer a question in other words than the question's."""
    words = {word for word in words_of(text) if word.isalpha()}
    return len(words) >= MIN_SENTENCE and len(words - COMMON) > 1
