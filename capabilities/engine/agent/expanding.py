"""A tiny agent's own `expand`: the host's, without a handle."""

from __future__ import annotations

from dataclasses import replace

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json, dump
from capabilities.engine import limits
from capabilities.engine.agent.state import Agent, Seen
from capabilities.engine.brief import ABOUT_SQL, EXPAND, read_brief
from capabilities.engine.cards.model import Param, Tool
from capabilities.engine.cards.values import repair
from capabilities.engine.reading.request import Search

OUTPUT = Param("output", "integer", "The number of an earlier output, in place of the latest")
OWN_EXPAND = Tool(
    "expand",
    "Reads more of the output. To count, rank or list, use sql: never do it by eye.",
    [
        Param("sql", meaning=ABOUT_SQL),
        Param("query", meaning='Words, or a "phrase" or /regex/, whose matches are counted'),
        Param("lines", meaning="10-40, 90- or -50"),
        Param("around", "integer"),
    ],
)


def own_expand(agent: Agent) -> Tool:
    return replace(OWN_EXPAND, params=[*OWN_EXPAND.params, OUTPUT]) if len(agent.outputs) > 1 else OWN_EXPAND


def meant_output(agent: Agent, args: Json) -> Search:
    outputs = [item.search for item in agent.outputs if item.search]
    if not outputs:
        raise Failure("bad_request", "There is no output yet. Call a tool first.")
    number: int = repair([OUTPUT], args).values.get(OUTPUT.name, len(outputs))
    if not 1 <= number <= len(outputs):
        raise Failure("bad_request", f"The outputs are numbered from 1 to {len(outputs)}.")
    return outputs[number - 1]


def search_for(agent: Agent, args: Json) -> Search:
    """One output is searched, so that nothing counts twice. Line numbers run through all of them."""
    brief = read_brief(EXPAND, args | {"handle": "own"})
    if not brief.states_operation:
        raise Failure("bad_request", "expand needs sql, query or lines.")
    output = meant_output(agent, args)
    return Search(
        output.raw,
        tokens=brief.cap(limits.STATED_REPLY_TOKENS),
        query="" if brief.sql else brief.query,
        exact=True,
        lines=brief.lines,
        around=brief.around,
        sql=brief.sql,
        span=None if brief.lines else output.span,
        origin=output.origin,
    )


def expansion(agent: Agent, args: Json) -> Seen:
    """It is read when the next prompt is worded, since only then is its room known."""
    label = f"expand({dump(args)})"
    try:
        return Seen(label, search_for(agent, args))
    except Failure as failure:
        return Seen(label, failure=failure)
