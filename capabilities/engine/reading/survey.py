"""The replies that may need an output's tables: its overview, its fields, and SQL."""

from __future__ import annotations

from dataclasses import replace

from capabilities.common.errors import Failure
from capabilities.common.tokens import estimate_tokens
from capabilities.engine.digest import Overview
from capabilities.engine.reading.database import Tables, reads, run_sql
from capabilities.engine.reading.overviews.diff import diff_overview
from capabilities.engine.reading.overviews.document import document_overview
from capabilities.engine.reading.overviews.log import log_overview
from capabilities.engine.reading.overviews.records import records_overview
from capabilities.engine.reading.overviews.run import run_overview
from capabilities.engine.reading.pages import CLOSING_TOKENS
from capabilities.engine.reading.picking import pick_fields
from capabilities.engine.reading.question import Question, absence
from capabilities.engine.reading.request import LINES, MIN_ROOM, Found
from capabilities.engine.reading.search import WordSearch

FEW_PICKED = 20  # records that a goal singles out, whose fields are picked in place of those of all
OVERVIEW_SHARE = 0.7  # of the room, where passages come too


def tables_of(question: Question) -> Tables:
    """A file that the table reader printed as text, or that has gone since, is read from the output."""
    search = question.search
    tables = Tables(question.raw, question.shape, search)
    if search.origin.table and question.raw.size:
        try:
            tables.open_data()
        except Failure:
            tables.search = replace(search, origin=replace(search.origin, table=""))
    return tables


def overview_of(question: Question, tables: Tables, tokens: int) -> Overview:
    if question.shape_name == "records":
        return records_overview(tables.open_data(), question.search.query, tokens)
    if question.shape_name == "log":
        return log_overview(question.raw, question.shape, question.intent, tokens)
    if question.shape_name == "run":
        return run_overview(question.raw, tokens)
    if question.shape_name == "diff":
        return diff_overview(question.raw, tokens)
    return document_overview(question.raw, question.shape, tokens)


def how_to_compute(question: Question) -> str:
    if question.shape_name == "log":
        return f"Not computed. If the counts below do not settle it, expand with sql over {LINES}."
    return "Not computed. If the figures below do not settle it, expand with sql over the table data."


def verdict_on(question: Question) -> Found:
    found = Found(total_lines=question.raw.total_lines)
    words = question.focus_search if question.shape_name == "log" and not question.intent.asks_why else None
    if question.computes:
        question.check_pages(found)
        if not question.is_plain_count():
            found.fall_short("not_computed", how_to_compute(question))
    elif words and words.has_missed():
        found.fall_short("no_match", absence(words.absent_words()))
    return found


def survey(question: Question) -> Found:
    """The overview. A diff, or a document where the goal's other words find something, gets passages too."""
    name = question.shape_name
    tables = tables_of(question)
    found = verdict_on(question)
    found.notes = [*question.remarks, *(tables.open_data().notes if name == "records" else [])]
    tokens = question.search.tokens - estimate_tokens("\nNote: ".join([found.advice or "", *found.notes]))
    has_passages = name == "diff" or (name == "document" and bool(question.singled_units()))
    found.overview = overview_of(question, tables, int(tokens * OVERVIEW_SHARE) if has_passages else tokens)
    room = tokens - estimate_tokens(found.overview.text) - CLOSING_TOKENS
    lacks_the_cause = question.search.tail and not found.overview.parts.get("failures")
    if (has_passages or lacks_the_cause) and room > MIN_ROOM:
        words = WordSearch(question.raw, question.shape, replace(question.search, query=question.focus))
        passages = words.passages(room)
        return question.close(replace(found, evidence=passages.evidence, shown_lines=passages.shown_lines))
    return found


def pick(question: Question) -> Found | None:
    tables = tables_of(question)
    if not tables.has_records:
        return None
    numbers = [] if question.computes and not question.is_lookup_of_records() else question.singled_records()
    found = pick_fields(tables, numbers if len(numbers) <= FEW_PICKED else [])
    if found and question.computes:
        question.check_pages(found)
    return found


def compute(question: Question) -> Found:
    tables = tables_of(question)
    verdict = Found()
    if reads(tables.search.sql, "data") and not tables.search.origin.table:
        question.check_pages(verdict)
    taken = estimate_tokens("\nNote: ".join([verdict.advice or "", *question.remarks]))
    tables.search = replace(tables.search, tokens=tables.search.tokens - taken)
    found = run_sql(tables)
    found.notes = [*question.remarks, *(found.notes or [])]
    if verdict.code:
        found.fall_short(verdict.code, verdict.advice or "")
    found.total_lines = question.raw.total_lines
    return found
