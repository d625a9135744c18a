"""Turns a query into terms, and finds a term in a text without cutting the text into words."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

MAX_TERMS = 32  # each costs a pass over the text
INSIDE_WORD = 0.5  # the strength of a term found inside a longer word
OTHER_ENDING = 0.85  # the strength of a word with the same stem: "foundation" for "founded"
RELATED = 0.6  # the strength of a word that only begins like the term: "infected" for "infectious"
RELATED_LETTERS = 5
SHORT_LETTERS = 3  # a word this short is inside too many others
CJK_CHARACTER = 0.3  # the weight of one character, beside that of a pair
ASCII_BYTES = bytes(range(128))
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about after all also am an and any anyone anything are as at be because been being but by can could did
        didn do does doesn doing don for from had has have he her here his how i if in into is isn it its many me much
        my no not of on or our per s she should so some such t than that the their them then there these they this those
        to us was wasn we were what when where which who whom whose why will with would you your
        describe explain find give list look please read say says see show summarise summarize summary tell
        aber als am an auf aus bei das dass dem den der des die ein eine einem einen einer eines er es fur gab gibt hat
        hatte haben im ist kann mit nach oder sich sie sind um und viel viele vom von wann war waren warum welche
        welchem welchen welcher welches wem wen wer werden wie wird wo wurde wurden zu zum zur
        au aux ce combien comment dans de du en est et il la le les ou pour qu quand que quel quelle qui sont sur un une
        como con cual cuando cuantos del donde el las los para por quien una y""",
    )
)
# The patterns that most queries never need are left as text, because they are slow to compile.
CJK_STOPS = "为什么|什么|多少|哪[个些里一位种]?|[谁的了是吗呢]"
CJK_RUN = "[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+"
WORD = re.compile(r"[^\W_]+")
COMPOUND = re.compile(r"\b[^\W_]+(?:[-_./:@,'][^\W_]+)+")  # ORD-88213, 10.0.0.7, 40,000, o'hare
SUFFIX = re.compile(r"(?<=\w{4})(?:ations?|ings?|ions?|ie[sd]|e[sdnr]|ly|[ey])$|(?<=\w{3})(?:ing|ed|(?<!s)s)$")
PATTERN_SIGNS = r"\.[*+]|\\[sdwSDW][*+?{]|^\\b|\\b$|\\[(\[]|\][*+{]|\(\?[:=!<i]"  # which words and paths lack
MAX_PATTERN_WORDS = 4  # more are a sentence that has such a sign in it
MONTHS = re.findall(r"\w+", "january february march april may june july august september october november december")
MONTH = "(?P<month>sept|" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + ")"
DAY = r"(?P<{}>[0-3]?\d)(?:st|nd|rd|th)?\b"
DATE = rf"\b(?:{DAY.format('before')}\.? (?:of )?)?{MONTH}\b\.?(?: {DAY.format('after')})?(?:,? (?P<year>\d{{4}})\b)?"
TROUBLE = re.compile(r"\b(?:fail|error|crash|wrong|broke)")  # a question about it, and the words that logs use for it
TROUBLE_TERM_FORMS = dict.fromkeys(("error", "fail", "fatal", "exception", "panic", "traceback"), 1.0)
TROUBLE_WEIGHT = 0.5
LATEST = re.compile(r"\b(?:latest|last|newest|most recent(?:ly)?|final)\b")
EXPECTED = (  # question words, and what their answer looks like
    (r"^when\b|\b(?:what|which) (?:year|date)|^wann\b|welchem jahr|时候|何时|哪一?年", r"(?<!\d)(?:1\d|20)\d\d(?!\d)"),
    (r"\bhow (?:many|much|long|old|large|big)|\bwie (?:viel|lang)|多少", r"(?<![\[\w])\d|\b(?:two|three|four|five)\b"),
)


class Term(NamedTuple):
    """One thing to look for: its spellings, each with the strength of a find, and its weight in the query."""

    forms: dict[str, float]
    weight: float = 1.0
    word: str = ""  # as the query has it, if it is one word or compound


class Query(NamedTuple):
    """A goal's terms, what its answer should look like if that is known, and whether it asks for the newest."""

    terms: list[Term]
    expected: re.Pattern[str] | None = None
    latest: bool = False


def fold(text: str) -> str:
    """Text without case or accents. Unlike textio.fold it keeps the length, so that offsets carry over."""
    if text.isascii():
        return text.lower()
    data = text.encode("utf-8", "surrogateescape").lower()  # many times quicker than a pass over Unicode text
    folded = data.decode("utf-8", "surrogateescape")
    for letter in set(data.translate(None, ASCII_BYTES).decode("utf-8", "surrogateescape")):
        plain = (unicodedata.normalize("NFD", letter) if "À" <= letter <= "ž" else letter).lower()[0]
        if plain != letter:
            folded = folded.replace(letter, plain)
    return folded


def word_term(word: str) -> Term:
    """A word is looked for by its stem, and more weakly by its first letters."""
    if not word.isalpha():
        return Term({word: 1.0})
    stem = SUFFIX.sub("", word, count=1)
    if stem != word and len(stem) > 3 and stem[-1] == stem[-2]:
        stem = stem[:-1]
    return Term({stem[:RELATED_LETTERS]: RELATED, stem: OTHER_ENDING, word: 1.0})


def date_term(date: re.Match[str]) -> Term | None:
    name = date["month"][:3]
    year = date["year"]
    day = int(date["before"] or date["after"] or 0)
    month = 1 + [full[:3] for full in MONTHS].index(name)
    if day:
        numeric = [f"{year or ''}{mark}{month:02}{mark}{day:02}" for mark in "-/."]
        return Term(dict.fromkeys([*numeric, f"{name} {day}", f"{name} {day:2}", f"{day} {name}"], 1.0))
    return Term({f"{year}{mark}{month:02}": 1.0 for mark in "-/."}) if year else None


def date_terms(query: str) -> dict[str, Term]:
    """Each written date, spelled as tools print it."""
    dates = re.finditer(DATE, query) if re.search(r"\d", query) else ()
    return {date[0]: term for date in dates if (term := date_term(date))}


def as_part_of_date(term: Term, dates: dict[str, Term]) -> Term:
    """The "August" of 11 August 2014 is in 2014-08-11."""
    for written, date in dates.items():
        if term.word in WORD.findall(written) and not term.word.isdigit():
            return term._replace(forms=term.forms | date.forms)
    return term


def with_escapes(term: Term, query: str) -> Term:
    """A term that is also found where JSON has written its letters as \\uXXXX."""
    forms = dict(term.forms)
    for form, strength in term.forms.items():
        at = fold(query).find(form)
        written = query[at : at + len(form)] if at >= 0 else ""
        if not written.isascii():
            spellings = (written, written.lower(), written.title(), written.upper())
            forms |= {json.dumps(spelling)[1:-1].lower(): strength for spelling in spellings}
    return term._replace(forms=forms)


def cjk_terms(query: str) -> Iterator[Term]:
    """Scripts without spaces are searched by pairs of characters, then by single ones."""
    runs = [] if query.isascii() else re.findall(CJK_RUN, re.sub(CJK_STOPS, " ", query))
    yield from (Term({run[at : at + 2]: 1.0}) for run in runs for at in range(len(run) - 1))
    yield from (Term({character: 1.0}, CJK_CHARACTER) for character in "".join(runs))


def word_terms(query: str, spaced: str) -> list[Term]:
    """`spaced` is the query folded, and without the scripts that have no spaces."""
    codes = set() if query.isupper() else {code.lower() for code in re.findall(r"\b[A-Z]{2,}\b", query)}  # US, IT
    words = [word for word in WORD.findall(spaced) if word not in STOP_WORDS or word in codes]
    return [word_term(word)._replace(word=word) for word in words]


def parse_terms(query: str) -> list[Term]:
    """The query's terms: its words in their order, then phrases, compounds and dates as wholes."""
    folded = fold(query)
    spaced = folded if folded.isascii() else re.sub(CJK_RUN, " ", folded)
    dates = date_terms(folded)
    words = [as_part_of_date(term, dates) for term in word_terms(query, spaced)]
    wholes = [*re.findall(r'["“]([^"“”\n]{2,80})["”]', folded), *COMPOUND.findall(spaced)]
    phrases = [Term({whole: 1.0}, word=whole) for whole in wholes if not whole.endswith(("'s", "'t"))]
    if TROUBLE.search(folded):
        phrases.append(Term(TROUBLE_TERM_FORMS, TROUBLE_WEIGHT))
    terms = [*words[: MAX_TERMS // 2], *phrases, *dates.values(), *words[MAX_TERMS // 2 :], *cjk_terms(folded)]
    distinct = list({tuple(term.forms): term for term in terms}.values())[:MAX_TERMS]
    return distinct if query.isascii() else [with_escapes(term, query) for term in distinct]


def parse_query(query: str) -> Query:
    """All that the ranking wants to know of a query."""
    expected = next((re.compile(answer) for asks, answer in EXPECTED if re.search(asks, query.lower())), None)
    return Query(parse_terms(query), expected, bool(LATEST.search(query.lower())))


def is_boundary(text: str, at: int) -> bool:
    """Whether a word, a number or a part of a camelCase name begins or ends at this offset."""
    if not 0 < at < len(text):
        return True
    before = text[at - 1]
    after = text[at]
    if before.islower():
        return not after.islower()
    if before.isupper():
        return not after.isalpha() or (after.isupper() and text[at + 1 : at + 2].islower())
    return not (before.isdigit() and after.isdigit())


def share_of_find(form: str, *, begins: bool, ends: bool) -> float:
    """How much of its strength a form keeps, by where it meets a word's ends. A number must stand whole."""
    if (form[0].isdigit() and not begins) or (form[-1].isdigit() and not ends):
        return 0
    if len(form) > SHORT_LETTERS:
        return 1 if begins else INSIDE_WORD
    if begins and ends:
        return 1
    return INSIDE_WORD if begins and len(form) == SHORT_LETTERS else 0


def find_term(term: Term, text: str, folded: str) -> Iterator[tuple[int, float]]:
    """Each offset of the term, with the strength of the find."""
    for form, strength in term.forms.items():
        is_escaped = "\\u" in form  # its digits are no number
        at = folded.find(form)
        while at >= 0:
            end = at + len(form)
            ends = is_boundary(text, end) or (folded[end] == "s" and is_boundary(text, end + 1))
            share = 1 if is_escaped else share_of_find(form, begins=is_boundary(text, at), ends=ends)
            if share == 1:
                yield at, strength if ends or is_escaped else min(strength, OTHER_ENDING)
            elif share:
                yield at, strength * share
            at = folded.find(form, end)


def with_slashes(query: str) -> str:
    """A regular expression that came bare, as `/pattern/`. Like words, it fits any case, unless it has a capital."""
    is_marked = re.fullmatch(r'/.+/i?|["“].+["”]', query)
    if is_marked or len(query.split()) > MAX_PATTERN_WORDS or not re.search(PATTERN_SIGNS, query):
        return query
    try:
        re.compile(query)
    except (re.error, RecursionError, OverflowError):
        return query
    return f"/{query}/i" if query.islower() else f"/{query}/"
