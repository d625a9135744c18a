"""From a request to what is found: the host's own operation if it gave one, else a guess from the goal's words."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property

from capabilities.common.errors import Failure
from capabilities.common.terms import parse_terms
from capabilities.common.tokens import clip, estimate_tokens
from capabilities.engine.digest import Overview
from capabilities.engine.reading.database import LINES, Tables, reads, run_sql
from capabilities.engine.reading.evidence import found_in
from capabilities.engine.reading.find import search_passages, whole
from capabilities.engine.reading.intent import Intent, read_intent
from capabilities.engine.reading.keys import goal_words, key_words, stem
from capabilities.engine.reading.overviews.diff import diff_glance, diff_overview
from capabilities.engine.reading.overviews.document import document_glance, document_overview
from capabilities.engine.reading.overviews.log import log_glance, log_overview
from capabilities.engine.reading.overviews.records import (
    GLANCE_TOKENS,
    first_keys,
    listing,
    records_overview,
    touched_keys,
)
from capabilities.engine.reading.overviews.run import run_glance, run_overview
from capabilities.engine.reading.pages import CLOSING_TOKENS, closing_line, page_of
from capabilities.engine.reading.paging import more_pages
from capabilities.engine.reading.picking import pick_fields
from capabilities.engine.reading.rawfile import RawFile, open_raw, readable
from capabilities.engine.reading.request import Found, Search, is_exact
from capabilities.engine.reading.search import WordSearch
from capabilities.engine.reading.selection import Selection
from capabilities.engine.reading.shape import Shape, recognise

FEW_RECORDS = 2  # that a goal's words may single out, for it to be a lookup after all
FEW_SURVEYED = 5  # the same, where nothing is computed
FEW_LINES = 3
FEW_KINDS = 2
FEW_PICKED = 20  # records, whose fields are picked in place of those of all
SINGLING_SHARE = 0.45  # of the goal's telling words, which those must hold
OVERVIEW_SHARE = 0.7  # of the room, where passages come too
ABSENT_TOKENS = 24
ADVICE_TOKENS = 30
MIN_ROOM = 20


@dataclass
class Reader:
    raw: RawFile
    shape: Shape
    search: Search

    @cached_property
    def intent(self) -> Intent:
        return read_intent(self.search.query)

    @cached_property
    def tables(self) -> Tables:
        return Tables(self.raw, self.shape, self.search)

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

    def is_lookup_of_records(self) -> bool:
        """A count or a ranking is one only if it asks for a key of a record or two: "how many stars has gitfiti"."""
        intent = self.intent
        if intent.ranks and intent.asks_which:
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
            return self.intent.computes_records and not (self.shape.records and self.shape.records.is_single)
        return self.shape_name == "log" and self.intent.computes

    @property
    def is_open(self) -> bool:
        """Whether the goal surveys, or says nothing that could be searched for."""
        return self.intent.surveys or not parse_terms(self.intent.focus)

    def wants_log_overview(self) -> bool:
        is_general = (self.intent.troubled or self.is_open) and not self.intent.asks_latest
        return (is_general or self.computes or self.search.tail) and not self.is_lookup_in_log()

    def wants_overview(self) -> bool:
        name = self.shape_name
        if name == "text" or self.search.origin.is_computed:
            return False
        if name == "records":
            return (self.is_open or self.computes) and not self.is_lookup_of_records()
        if name == "log":
            return self.wants_log_overview()
        if name == "run":
            return self.is_open or self.intent.troubled or self.intent.asks_outcome or self.search.tail
        return self.is_open

    def overview(self, tokens: int) -> Overview:
        if self.shape_name == "records":
            return records_overview(self.tables.open_data(), self.search.query, tokens)
        if self.shape_name == "log":
            return log_overview(self.raw, self.shape, parse_terms(self.intent.focus), tokens)
        if self.shape_name == "run":
            return run_overview(self.raw, tokens)
        if self.shape_name == "diff":
            return diff_overview(self.raw, tokens)
        return document_overview(self.raw, self.shape, tokens)

    def glance(self) -> Overview:
        """One line of overview, for a lookup. A table's header, which comes with its rows, says enough."""
        records = self.shape.records
        if self.shape.name == "log":
            return log_glance(self.raw, self.shape)
        if records and records.form != "delimited" and records.count > 1:
            keys = first_keys(self.raw, records)
            named = listing(keys, GLANCE_TOKENS)
            return Overview("records", f"Keys: {', '.join(named)}{', …' if named != keys else ''}" if named else "")
        if self.shape.name == "run":
            return run_glance(self.raw)
        if self.shape.name == "diff":
            return diff_glance(self.raw)
        return document_glance(self.shape) if self.shape.name == "document" else Overview(self.shape.name, "")

    def close(self, found: Found) -> Found:
        """Say what the passages leave out."""
        found.total_lines = self.raw.total_lines
        found.summary = closing_line(found, self.shape.records.count if self.shape.records else 0)
        return found

    def check_pages(self, found: Found) -> None:
        records = self.shape.records
        if records and (advice := more_pages(self.raw, records, self.search.origin.paging)):
            found.fall_short("more_pages", advice)

    def how_to_compute(self) -> str:
        if self.shape_name == "log":
            return f"Not computed. If the counts below do not settle it, expand with sql over {LINES}."
        return "Not computed. If the figures below do not settle it, expand with sql over the table data."

    def is_plain_count(self) -> bool:
        """How many records or lines there are is the overview's first figure."""
        words = goal_words(self.intent.focus)
        is_all = not self.intent.ranks and not self.intent.troubled and "distinct" not in self.search.query
        names_them = {stem(word) for word in words} <= {stem(word) for word in key_words(self.search.subject)}
        return (
            self.intent.counts
            and is_all
            and names_them
            and not re.search(r"\d|\b(?:per|each|by|unique)\b", self.search.query)
        )

    def verdict_on_survey(self) -> Found:
        found = Found(total_lines=self.raw.total_lines)
        if self.computes:
            self.check_pages(found)
            if not self.is_plain_count():
                found.fall_short("not_computed", self.how_to_compute())
        elif (
            self.shape_name == "log"
            and not self.intent.asks_why
            and self.focus_search
            and self.focus_search.has_missed()
        ):
            found.fall_short("no_match", absence(self.focus_search.absent_words()))
        if self.shape_name == "records":
            found.notes = self.tables.open_data().notes
        return found

    def survey(self) -> Found:
        """The overview. A diff, or a document where the goal's other words find something, gets passages too."""
        found = self.verdict_on_survey()
        tokens = self.search.tokens - estimate_tokens("\nNote: ".join([found.advice or "", *(found.notes or [])]))
        has_passages = self.shape_name == "diff" or (self.shape_name == "document" and bool(self.singled_units()))
        found.overview = self.overview(int(tokens * OVERVIEW_SHARE) if has_passages else tokens)
        room = tokens - estimate_tokens(found.overview.text) - CLOSING_TOKENS
        lacks_the_cause = self.search.tail and not found.overview.parts.get("failures")
        if (has_passages or lacks_the_cause) and room > MIN_ROOM:
            passages = WordSearch(self.raw, self.shape, replace(self.search, query=self.focus)).passages(room)
            return self.close(replace(found, evidence=passages.evidence, shown_lines=passages.shown_lines))
        return found

    def lookup(self) -> Found:
        words = WordSearch(self.raw, self.shape, self.search)
        verdict = Found()
        if not self.search.origin.is_computed and words.has_missed():
            verdict.fall_short("no_match", absence(words.absent_words()))
        overview = self.glance()
        room = self.search.tokens - CLOSING_TOKENS - estimate_tokens(f"{overview.text}\n{verdict.advice or ''}")
        found = self.close(words.passages(max(room, MIN_ROOM)))
        found.summary += " More: expand"
        return replace(found, overview=overview, code=verdict.code, advice=verdict.advice)

    def pick(self) -> Found | None:
        if not self.search.fields or not self.tables.has_records:
            return None
        numbers = [] if self.computes and not self.is_lookup_of_records() else self.singled_records()
        found = pick_fields(self.tables, numbers if len(numbers) <= FEW_PICKED else [])
        if found and self.computes:
            self.check_pages(found)
        return found

    def own_query(self) -> Found:
        """The host's words, phrase or pattern."""
        search = replace(self.search, tokens=max(self.search.tokens - CLOSING_TOKENS - ADVICE_TOKENS // 2, MIN_ROOM))
        found = self.close(search_passages(self.raw, self.shape, search))
        if not found.evidence and not found.matches:
            found.fall_short("no_match", "" if is_exact(search.query) else absence(found.absent or []))
        elif found.weak and not search.lines:
            found.fall_short("no_match", absence(found.absent or []))
        return found

    def compute(self) -> Found:
        is_about_records = reads(self.search.sql, "data") and not self.search.origin.table
        verdict = Found()
        if is_about_records:
            self.check_pages(verdict)
        search = replace(self.search, tokens=self.search.tokens - estimate_tokens(verdict.advice or ""))
        found = run_sql(Tables(self.raw, self.shape, search))
        if verdict.code:
            found.fall_short(verdict.code, verdict.advice or "")
        found.total_lines = self.raw.total_lines
        return found

    def entire(self) -> Found | None:
        passages = whole(self.raw, self.search.tokens)
        if passages is None:
            return None
        found = replace(found_in(passages), whole=True, total_lines=self.raw.total_lines)
        if self.computes:
            self.check_pages(found)
        return found

    def guess(self) -> Found:
        """What the goal seems to want."""
        try:
            return self.pick() or self.entire() or (self.survey() if self.wants_overview() else self.lookup())
        except Failure as failure:  # records that make no table, such as those with a thousand keys
            if failure.code not in ("tool_failed", "bad_sql"):
                raise
            found = self.entire() or self.lookup()
            found.notes = [clip(f"No table: {failure.summary}", ADVICE_TOKENS)]
            if self.computes and not found.whole:
                found.fall_short("not_computed", f"Not computed. Expand with sql over {LINES}.")
            return found

    def read(self) -> Found:
        if self.search.sql:
            return self.compute()
        if self.search.exact:
            return self.own_query()
        return self.guess()


def absence(words: list[str]) -> str:
    if not words:
        return "No part of the output has the goal's words together."
    return f"Not in the output: {clip(', '.join(words), ABSENT_TOKENS)}."


def read(reader: Reader) -> Found:
    """A file that the table reader printed as text, or that has gone since, is read from the output."""
    search = reader.search
    if search.origin.table and reader.raw.size and (search.sql or reader.wants_overview()):
        try:
            reader.tables.open_data()
        except Failure:
            reader = Reader(reader.raw, reader.shape, replace(search, origin=replace(search.origin, table="")))
    return reader.read()


def answer(search: Search) -> Found:
    if search.is_paging:
        return page_of(search)
    with open_raw(search.raw, search.span) as exact_raw:
        if binary := exact_raw.describe_binary():
            return Found(binary=binary, summary=binary, total_lines=exact_raw.total_lines)
        with readable(exact_raw) as raw:
            return read(Reader(raw, recognise(raw), search))
