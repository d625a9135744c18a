"""Finds the contacts that a name, a number or a whole question points at."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

from capabilities.common.textio import fold
from contacts.vcard import Contact

# The words of a question that say what is wanted, not who.
ASKING = frozenset(re.findall(r"\w+", """
    a about address addresses all also am an and any anybody anyone are as at based be belong belongs birthday book
    both by call called calling can card cards cell cellphone check client clients company contact contacts could count
    crm csv customer customers details did do does dr e email emails employer entry everybody everyone export fax file
    find for from get give got has have he her here him his home how i if in info information is it its job know list
    live lives located look lookup mail mailing many me mobile mr mrs ms my name named names need no number numbers of
    office on or our out people person phone phones please postal pull reach record saved search see send she show
    somebody someone street tel telephone tell that the their them there these they this title to up us vcard vcf want
    was we what whats when where which who whom whose will with work working works would you
"""))  # fmt: skip
EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]*@[\w-]+(?:\.[\w-]+)*")
PHONE = re.compile(r"(?<!\w)\+?\(?\d[\d ()./\u00a0-]{2,}\d(?!\w)")
UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")  # scripts that set no spaces around a name
UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
MIN_PREFIX = 3  # letters that may stand for a longer word, as "Alex" does
MIN_LOCAL_DIGITS = 7  # a shorter ending is no proof that two phone numbers are the same
# How strongly a term points at a contact, by where it stands. A mere beginning of a word counts one less.
IN_NAME, IN_DETAIL, IN_NOTE = 6, 4, 2


class Term(NamedTuple):
    kind: str  # word, phone or text
    value: str


def words(text: str) -> list[str]:
    """The folded words of a text. O'Brien is one word."""
    return re.findall(r"[^\W_]+", re.sub(r"['’]", "", fold(text)))


def digits(number: str) -> str:
    """A phone number without its punctuation, and without the zeros that depend on where one calls from."""
    return re.sub(r"\D", "", number.replace("(0)", "")).lstrip("0")


def parse_query(query: str) -> list[Term]:
    """What a question says about the person. A word like "Will" counts if it has a capital inside the sentence."""
    terms = [Term("text", fold(address)) for address in EMAIL.findall(query)]
    query = EMAIL.sub(" ", query)
    terms += [Term("phone", number) for number in PHONE.findall(query)]
    terms += [Term("text", fold(run)) for run in UNSPACED.findall(query)]
    query = re.sub(r"['’]s\b", "", UNSPACED.sub(" ", PHONE.sub(" ", query)), flags=re.IGNORECASE)
    written = re.findall(r"[\w'’]+", unicodedata.normalize("NFC", query))
    for place, word in enumerate(written):
        is_name = place > 0 and word.istitle() and len(word) > 1
        terms += [Term("word", part) for part in words(word) if is_name or part not in ASKING]
    return list(dict.fromkeys(terms))


class Field:
    """Some of a contact's text, ready to be searched."""

    def __init__(self, values: list[str], weight: int) -> None:
        text = "\n".join(values)
        self.weight, self.text = weight, fold(text)
        self.words = set(words(text))
        if not text.isascii():
            self.words.update(words(unicodedata.normalize("NFC", text).lower().translate(UMLAUTS)))
        self.words.update(words(re.sub(r"['’]", " ", text)) if "'" in text or "’" in text else ())

    def strength(self, term: Term) -> int:
        """How well a term matches here; 0 if it does not."""
        if term.kind == "phone":
            return self.weight * (term.value in self.words or self.has_number(digits(term.value)))
        if term.kind == "text":
            is_there = re.search(rf"(?<![a-z0-9.]){re.escape(term.value)}|(?=@){re.escape(term.value)}", self.text)
            return self.weight * bool(is_there or any(len(run) > 1 and run in term.value for run in self.names()))
        if term.value in self.words:
            return self.weight
        may_go_on = len(term.value) >= MIN_PREFIX and term.value.isalpha()
        return (self.weight - 1) * (may_go_on and any(word.startswith(term.value) for word in self.words))

    def names(self) -> list[str]:
        """The words that could hide inside a question that is written without spaces."""
        return [fold(run) for run in UNSPACED.findall(unicodedata.normalize("NFC", self.text))]

    def has_number(self, wanted: str) -> bool:
        """Whether a phone number here ends as the wanted one does, with or without the country code."""
        for number in map(digits, PHONE.findall(self.text)):
            if len(wanted) > 3 and wanted in number or len(number) >= MIN_LOCAL_DIGITS and wanted.endswith(number):
                return True
        return False


def match(contact: Contact, terms: list[Term]) -> dict[Term, int]:
    """The terms that a contact has, each with its strength."""
    notes = [value for label, value in contact.details if label.startswith("note")]
    details = [value for label, value in contact.details if not label.startswith("note")]
    fields = (Field([contact.name, contact.other_names], IN_NAME), Field(details, IN_DETAIL), Field(notes, IN_NOTE))
    strengths = {term: max(field.strength(term) for field in fields) for term in terms}
    return {term: strength for term, strength in strengths.items() if strength}


def search(contacts: list[Contact], terms: list[Term]) -> list[tuple[Contact, dict[Term, int]]]:
    """The matches, best first. One is left out only if another has all of its terms and more, or beats a mere note."""
    found = [(contact, hits) for contact in contacts if (hits := match(contact, terms))]
    sets = {frozenset(hits) for _, hits in found}
    found = [(contact, hits) for contact, hits in found if not any(hits.keys() < other for other in sets)]
    found.sort(key=lambda pair: -sum(pair[1].values()))
    if found and max(found[0][1].values()) > IN_NOTE:
        best = found[0][1].keys()
        return [(contact, hits) for contact, hits in found if max(hits.values()) > IN_NOTE or hits.keys() == best]
    return found
