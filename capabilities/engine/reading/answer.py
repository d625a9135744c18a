"""From a request to what is found: the host's own operation if it gave one, else a guess from the goal's words."""

from __future__ import annotations

import re
from dataclasses import replace

from capabilities.common.errors import Failure
from capabilities.common.tokens import clip, estimate_tokens
from capabilities.engine.reading.evidence import found_in
from capabilities.engine.reading.find import search_passages, whole
from capabilities.engine.reading.overviews.glance import glance
from capabilities.engine.reading.pages import CLOSING_TOKENS, page_of
from capabilities.engine.reading.paging import is_last_page
from capabilities.engine.reading.question import Question, absence
from capabilities.engine.reading.rawfile import RawFile, open_raw, readable
from capabilities.engine.reading.request import LINES, MIN_ROOM, Found, Search, is_exact
from capabilities.engine.reading.search import WordSearch
from capabilities.engine.reading.shape import recognise

ADVICE_TOKENS = 16  # kept for the words that are absent, or the way to the next matches
NOTE_TOKENS = 30
CLOSING_NOTE = re.compile(rb"\nNote: (.*)\n\Z")
LAST_LINE_BYTES = 400
LAST_PAGE = "There is no further page."


def own_query(question: Question) -> Found:
    """The host's words, phrase or pattern."""
    search = replace(question.search, tokens=max(question.search.tokens - CLOSING_TOKENS - ADVICE_TOKENS, MIN_ROOM))
    found = question.close(search_passages(question.raw, question.shape, search))
    if not found.evidence and not found.matches:
        found.fall_short("no_match", "" if is_exact(search.query) else absence(found.absent or []))
    elif found.weak and not search.lines:
        found.fall_short("no_match", absence(found.absent or []))
    return found


def entire(question: Question) -> Found | None:
    passages = whole(question.raw, question.search.tokens)
    if passages is None:
        return None
    found = replace(found_in(passages), whole=True, total_lines=question.raw.total_lines)
    if question.computes:
        question.check_pages(found)
    return found


def lookup(question: Question) -> Found:
    words = WordSearch(question.raw, question.shape, question.search)
    verdict = Found()
    if question.is_missed_by(words):
        verdict.fall_short("no_match", absence(words.absent_words()))
    elif question.fits_many_records():
        verdict.fall_short("not_computed", "More records fit than are shown. Expand with sql over the table data.")
    overview = glance(question.raw, question.shape)
    room = question.search.tokens - CLOSING_TOKENS - estimate_tokens(f"{overview.text}\n{verdict.advice or ''}")
    found = question.close(words.passages(max(room, MIN_ROOM)))
    found.summary += " More: expand"
    return replace(found, overview=overview, code=verdict.code, advice=verdict.advice)


def without_a_table(question: Question, failure: Failure) -> Found:
    """For records that make no table, such as those with a thousand keys."""
    found = entire(question) or lookup(question)
    found.notes = [clip(f"No table: {failure.summary}", NOTE_TOKENS)]
    if question.computes and not found.whole:
        found.fall_short("not_computed", f"Not computed. Expand with sql over {LINES}.")
    return found


def with_tables(question: Question) -> Found:
    from capabilities.engine.reading import survey  # the table reader is slow to import, and a lookup needs none of it

    if question.search.sql:
        return survey.compute(question)
    try:
        picked = survey.pick(question) if question.search.fields else None
        if found := picked or entire(question):
            return found
        return survey.survey(question) if question.wants_overview() else lookup(question)
    except Failure as failure:
        if failure.code not in ("tool_failed", "bad_sql"):
            raise
        return without_a_table(question, failure)


def reply_to(question: Question) -> Found:
    search = question.search
    if search.sql or search.fields:
        return with_tables(question)
    if search.exact:
        return own_query(question)
    return entire(question) or (with_tables(question) if question.wants_overview() else lookup(question))


def closing_note(raw: RawFile) -> str:
    """A reader that keeps a file's line numbers must put its note last, where few passages come from."""
    note = CLOSING_NOTE.search(raw.read(max(raw.end - LAST_LINE_BYTES, raw.start), raw.end))
    return note[1].decode("utf-8", "replace") if note else ""


def answer(search: Search) -> Found:
    if search.is_paging:
        return page_of(search)
    with open_raw(search.raw, search.span) as exact_raw:
        if binary := exact_raw.describe_binary():
            return Found(binary=binary, summary=binary, total_lines=exact_raw.total_lines)
        with readable(exact_raw) as raw:
            shape = recognise(raw)
            is_all = shape.records and is_last_page(raw, shape.records, search.origin)
            note = closing_note(raw) or (LAST_PAGE if is_all else "")
            search = replace(search, tokens=search.tokens - estimate_tokens(note))
            found = reply_to(Question(raw, shape, search))
    if note and not any(note in text for text in [*(found.notes or []), *(one.text for one in found.evidence)]):
        found.notes = [*(found.notes or []), note]
    return found
