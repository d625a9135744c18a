"""A goal put to one output: whether it looks something up, surveys or computes."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property

from capabilities.common.terms import parse_terms
from capabilities.common.tokens import clip
from capabilities.engine.reading.intent import Intent, read_intent
from capabilities.engine.reading.keys import goal_words, key_words, stem, touched_keys
from capabilities.engine.reading.overviews.glance import first_keys
from capabilities.engine.reading.pages import closing_line
from capabilities.engine.reading.paging import more_pages
from capabilities.engine.reading.rawfile import RawFile
from capabilities.engine.reading.request import Found, Search
from capabilities.engine.reading.search import WordSearch
from capabilities.engine.reading.selection import Selection
from capabilities.engine.reading.shape import Shape

FEW_RECORDS = 2  # that a goal's words may single out, for it to be a lookup after all
FEW_SURVEYED = 5  # the same, where nothing is computed
MANY_RECORDS = 12  # that fit a goal equally well: a reply cannot show them all
FEW_LINES = 3
FEW_KINDS = 2
FEW_TERMS = 3  # that a survey of a document may have
SINGLING_SHARE = 0.45  # of the goal's telling words, which those must hold
BREAKDOWN = re.compile(r"\b(?:per|each|by|unique|distinct|different|files)\b", re.IGNORECASE)
ABSENT_TOKENS = 24
REMARKS_SHARE = 0.3  # of the room, for what a tool printed above its records


@dataclass
class Question:
    raw: RawFile
    shape: Shape
    search: Search

    @cached_property
    def intent(self) -> Intent:
        return read_intent(self.search.query)

    @property
    def shape_name(self) -> str:
        """The table reader's listing is about records, whatever it looks like."""
        origin = self.search.origin
        return "records" if origin.table and not origin.is_computed and self.shape.name != "log" else self.shape.name

    @cached_property
    def touched(self) -> list[str]:
        """The keys that the goal touches, going by the first record."""
        records = self.shape.records
        return touched_keys(self.search.query, first_keys(self.raw, records)) if records else []

    @property
    def are_hits(self) -> bool:
        """Whether the records are the lines that a search found, whose text says more than any figure."""
        return bool(self.shape.records and {"line", "text"} <= set(first_keys(self.raw, self.shape.records)))

    @cached_property
    def remarks(self) -> list[str]:
        """What a tool printed above its records, such as what it skipped. With `sql`, only its notes."""
        records = self.shape.records
        if not records or records.form == "json" or self.search.origin.table:
            return []
        lines = self.shape.sample[: records.body[0] - self.raw.start].decode("utf-8", "replace").splitlines()
        wanted = "Note: " if self.search.sql else ""
        kept = [line.removeprefix("Note: ") for line in lines if line.startswith(wanted) and line[:1] not in "`"]
        return [clip(" ".join(kept), int(self.search.tokens * REMARKS_SHARE))] if kept else []

    @cached_property
    def focus(self) -> str:
        """The goal's words that could single something out: not what it counts or ranks, nor the file's own name."""
        general = {stem(word) for word in key_words(f"{self.search.subject} {self.intent.subject}")}
        words = [word for word in self.intent.focus.split() if stem(word.lower().strip("?.,'\"")) not in general]
        return " ".join(words)

    @cached_property
    def focus_search(self) -> WordSearch | None:
        if not parse_terms(self.focus):
            return None
        return WordSearch(self.raw, self.shape, replace(self.search, query=self.focus, tail=False))

    def singled_units(self) -> list[int]:
        """The units that hold the goal's telling words, if any hold enough of them."""
        if not self.focus_search:
            return []
        units, share = self.focus_search.singled_out()
        return units if share >= SINGLING_SHARE else []

    def singled_records(self) -> list[int]:
        units = self.singled_units()
        numbers = [self.focus_search.outline.units[index].record for index in units] if self.focus_search else []
        return list(dict.fromkeys(number for number in numbers if number is not None))

    def fits_many_records(self) -> bool:
        """Such a goal asks for a list, as "airports in TX" does. A tool that took the goal has made that list."""
        origin = self.search.origin
        if self.shape_name != "records" or origin.took_goal or origin.is_computed:
            return False
        return len(self.singled_records()) > MANY_RECORDS

    def names_only_keys(self) -> bool:
        """A goal that names no value, such as "revenue by region", is about whole columns."""
        keys = {stem(word) for key in self.touched for word in key_words(key)}
        asked = set(map(stem, goal_words(self.focus)))
        return bool(asked) and asked <= keys and not re.search(r"\d", self.focus)

    def is_lookup_of_records(self) -> bool:
        """A count or a ranking is one only if it asks for a key of a record or two: "how many stars has gitfiti"."""
        intent = self.intent
        if (intent.ranks and intent.asks_which) or (intent.counts and BREAKDOWN.search(self.search.query)):
            return False
        is_about_a_value = self.touched or re.search(r"\d|how much|total", self.search.query.lower())
        if (intent.computes and not is_about_a_value) or (intent.counts and not self.touched):
            return False
        return 0 < len(self.singled_records()) <= (FEW_RECORDS if intent.computes_records else FEW_SURVEYED)

    def is_lookup_in_log(self) -> bool:
        units = self.singled_units()
        if not units or not self.focus_search or self.intent.asks_why:
            return False
        if self.intent.computes:
            return len(units) <= FEW_LINES
        return len(set(map(Selection(self.focus_search.outline, 0).kind_of, units))) <= FEW_KINDS

    @property
    def computes(self) -> bool:
        """Whether the goal asks for a count, a ranking or a complete list of something that SQL can read."""
        if self.search.origin.is_computed:
            return False
        if self.shape_name == "records":
            is_single = self.shape.records and self.shape.records.is_single
            return not is_single and (self.intent.computes_records or self.names_only_keys())
        return self.shape_name == "log" and self.intent.computes

    @property
    def is_open(self) -> bool:
        """Whether the goal surveys, or says nothing that could be searched for."""
        return self.intent.surveys or not parse_terms(self.intent.focus)

    def wants_log_overview(self) -> bool:
        is_general = (self.intent.troubled or self.is_open) and not self.intent.asks_latest
        return (is_general or self.computes or self.search.tail) and not self.is_lookup_in_log()

    def wants_records_overview(self) -> bool:
        is_open = self.is_open and not (self.intent.troubled and self.are_hits)
        return (is_open or self.computes) and not self.is_lookup_of_records()

    def wants_overview(self) -> bool:
        name = self.shape_name
        if name == "text" or self.search.origin.is_computed:
            return False
        if name == "records":
            return self.wants_records_overview()
        if name == "log":
            return self.wants_log_overview()
        if name == "run":
            return self.is_open or self.intent.troubled or self.intent.asks_outcome or self.search.tail
        if name == "document" and len(parse_terms(self.intent.focus)) > FEW_TERMS:
            return False  # "which sections can the clause override, and for how long" is a lookup
        return self.is_open

    def is_missed_by(self, words: WordSearch) -> bool:
        """A tool that was given the goal or a statement has chosen its output, whatever words that has."""
        origin = self.search.origin
        return not origin.is_computed and not origin.took_goal and words.has_missed()

    def is_plain_count(self) -> bool:
        """How many records or lines there are is the overview's first figure, as is how many a search found."""
        if not self.intent.counts or self.intent.ranks or BREAKDOWN.search(self.search.query):
            return False
        if self.search.origin.took_goal and self.are_hits:
            return True
        asked = {stem(word) for word in goal_words(self.intent.focus)}
        is_narrowed = self.intent.troubled or re.search(r"\d", self.search.query)
        return not is_narrowed and asked <= {stem(word) for word in key_words(self.search.subject)}

    def close(self, found: Found) -> Found:
        """Say what the passages leave out."""
        found.total_lines = self.raw.total_lines
        found.summary = closing_line(found, self.shape.records.count if self.shape.records else 0)
        return found

    def check_pages(self, found: Found) -> None:
        records = self.shape.records
        if records and (advice := more_pages(self.raw, records, self.search.origin.paging)):
            found.fall_short("more_pages", advice)


def absence(words: list[str]) -> str:
    if not words:
        return "No part of the output has the goal's words together."
    return f"Not in the output: {clip(', '.join(words), ABSENT_TOKENS)}."
