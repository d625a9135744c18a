"""What an agent has seen so far, quoted afresh for each prompt so that it fits the room that is left."""

from __future__ import annotations

import signal
from dataclasses import replace

from capabilities.common.errors import Failure
from capabilities.common.jsondata import dump
from capabilities.common.tokens import clip, estimate_tokens
from capabilities.engine import limits
from capabilities.engine.agent.state import Agent, Seen
from capabilities.engine.digest import Refusal
from capabilities.engine.reading.find import find_passages
from capabilities.engine.reading.request import Search

MIN_PASSAGES = 20  # tokens; the search needs this much to make progress
FOOTER_TOKENS = 16
LABEL_TOKENS = 60
AFTER_WRITE = " That was a write. Do not repeat it; read back its effect before you finish."


def give_up(*_: object) -> None:
    raise Failure("bad_request", "The search took too long. Use words or a simpler pattern.")


def passages(search: Search, tokens: int) -> str:
    """A model may write a pattern that never ends."""
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(limits.SEARCH_SECONDS)
    try:
        found = find_passages(replace(search, tokens=max(tokens - FOOTER_TOKENS, MIN_PASSAGES)))
    except Failure as failure:
        return failure.summary
    finally:
        signal.alarm(0)
    lines = [f"{passage.lines}: {passage.text.rstrip()}" for passage in found.evidence]
    return "\n".join([*lines, found.binary or f"({found.shown_lines} of {found.total_lines} lines)"])


def output_of(agent: Agent, item: Seen, tokens: int) -> str:
    error = dump(Refusal.of(item.failure)) if item.failure else ""
    if item.expansion is not None:
        return passages(Search(agent.raw, exact=True, **item.expansion), tokens)
    if item.span[0] == item.span[1]:
        return error or item.text or "(nothing)"
    search = Search(agent.raw, query=agent.query, span=item.span, tail=bool(error))
    return f"{error}\n{passages(search, tokens - estimate_tokens(error))}".strip()


def quote_seen(agent: Agent, room: int, tag: str) -> str:
    """Each item under its heading, marked as data with a tag that no output can guess and close.

    The outputs share `room` tokens, the newest getting twice the share of another; what one leaves goes to the next.
    """
    parts = []
    for index, item in enumerate(agent.seen):
        share = room if item is agent.seen[-1] else room // (len(agent.seen) - index + 1)
        text = clip(output_of(agent, item, share), share) if share > 0 else ""
        room -= estimate_tokens(text)
        heading = f"{clip(item.label, LABEL_TOKENS)} {'failed' if item.failure else 'gave'}:"
        parts.append(f"{heading}\n<output {tag}>\n{text}\n</output {tag}>{AFTER_WRITE if item.write else ''}")
    return "\n".join(parts)
