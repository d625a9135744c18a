"""What an agent has seen so far, as the host would see it, fitted to the room that each prompt has left."""

from __future__ import annotations

import signal
from dataclasses import replace

from capabilities.common.errors import Failure
from capabilities.common.jsondata import dump
from capabilities.common.tokens import clip, estimate_tokens
from capabilities.engine import limits
from capabilities.engine.agent.state import Agent, Seen
from capabilities.engine.digest import Digest, Refusal, as_text
from capabilities.engine.reading.answer import answer
from capabilities.engine.reading.find import find_passages, whole
from capabilities.engine.reading.question import Question
from capabilities.engine.reading.rawfile import open_raw, readable
from capabilities.engine.reading.request import MIN_ROOM, Found, Search
from capabilities.engine.reading.search import GENEROUS_TOKENS
from capabilities.engine.reading.shape import recognise

SURVEY_TOKENS = 1400  # of a first look at a log or at records
LOOKUP_TOKENS = GENEROUS_TOKENS - 1  # likewise; with any more, the passages that fit are padded to fill the room
OVERVIEW_SHARE = 0.6
PASSAGES_SHARE = 0.4
CLOSING_TOKENS = 30  # for the line that ends a page of lines
LEAST_PASSAGES = 120  # tokens, below which an overview gets none beside it
LABEL_TOKENS = 60
AFTER_WRITE = " That was a write. Do not repeat it; read back its effect before you finish."


def give_up(*_: object) -> None:
    raise Failure("timeout", "That took too long. Use words, a simpler pattern or a simpler statement.")


def text_of_found(found: Found) -> str:
    """The host's reply, less its line of status and handle."""
    digest = Digest()
    found.fill(digest)
    return as_text(digest).partition("\n")[2]


def with_passages(search: Search) -> Found:
    """The host may get an overview alone, and ask again. A turn costs more, so what fits the goal comes with it."""
    found = answer(replace(search, tokens=round(search.tokens * OVERVIEW_SHARE)))
    room = min(search.tokens - estimate_tokens(text_of_found(found)), round(search.tokens * PASSAGES_SHARE))
    if found.evidence or room < LEAST_PASSAGES:
        return found
    passages = find_passages(replace(search, tokens=room))
    return replace(found, evidence=passages.evidence, summary=passages.summary)


def first_look(search: Search) -> Found:
    """A document fills the room. More of a log or of records would be more of the same, and SQL reads it all."""
    with open_raw(search.raw, search.span) as exact_raw, readable(exact_raw) as raw:
        question = Question(raw, recognise(raw), search)
        is_repetitive = question.shape_name in ("log", "records") and not search.origin.is_computed
        tokens = min(search.tokens, SURVEY_TOKENS)
        if not is_repetitive or whole(raw, tokens) is not None:
            return answer(search)
        wants_overview = question.wants_overview()
    if wants_overview:
        return with_passages(replace(search, tokens=tokens))
    return answer(replace(search, tokens=min(tokens, LOOKUP_TOKENS)))


def look(search: Search, tokens: int) -> Found:
    """A model may write a pattern that never ends."""
    search = replace(search, tokens=max(min(search.tokens, tokens - CLOSING_TOKENS), MIN_ROOM))
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(limits.SEARCH_SECONDS if search.exact and not search.sql else limits.SQL_SECONDS)
    try:
        return answer(search) if search.exact or search.sql or search.lines else first_look(search)
    finally:
        signal.alarm(0)


def bring_up(item: Seen, tokens: int) -> None:
    """Read an item's output, unless what was read for an earlier prompt still fits."""
    if not item.search or (item.found and estimate_tokens(item.text) <= tokens):
        return
    try:
        item.found = look(item.search, tokens)
    except Failure as failure:
        item.search = None
        item.found = None
        item.text = ""
        item.failure = item.failure or failure
        return
    item.text = text_of_found(item.found)


def error_of(item: Seen) -> str:
    return dump(Refusal.of(item.failure)) if item.failure else ""


def heading_of(item: Seen, agent: Agent) -> str:
    outputs = agent.outputs
    number = f"Output {outputs.index(item) + 1}, " if item in outputs and len(outputs) > 1 else ""
    return f"{number}{clip(item.label, LABEL_TOKENS)} {'failed' if item.failure else 'gave'}:"


def quote_seen(agent: Agent, room: int, tag: str) -> str:
    """Each item under its heading, marked as data with a tag that no output can guess and close.

    The items share `room` tokens, the newest getting twice the share of another; what one leaves goes to the next.
    """
    parts = []
    for index, item in enumerate(agent.seen):
        share = room if item is agent.seen[-1] else room // (len(agent.seen) - index + 1)
        text = ""
        if share > 0:
            bring_up(item, share - estimate_tokens(error_of(item)))
            text = clip(
                f"{error_of(item)}\n{item.text}".strip() or ("0 rows." if item.statement else "(nothing)"), share
            )
        room -= estimate_tokens(text)
        closing = AFTER_WRITE if item.write else ""
        parts.append(f"{heading_of(item, agent)}\n<output {tag}>\n{text}\n</output {tag}>{closing}")
    return "\n".join(parts)
