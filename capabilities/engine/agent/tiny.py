"""The tiny agent: a fresh context, a few tools of one card, and the fields to find."""

from __future__ import annotations

import sys
from dataclasses import replace
from functools import partial

from capabilities.common.errors import Failure
from capabilities.engine.agent.loop import Loop
from capabilities.engine.agent.state import Agent, Findings, Seen, Wanted
from capabilities.engine.calls.execute import Executor
from capabilities.engine.calls.prepare import Preparer
from capabilities.engine.cards.model import Param, Tool
from capabilities.engine.digest import Digest
from capabilities.engine.reading.request import Origin, Search
from capabilities.engine.readout import search_for, search_terms, subject_of, table_file
from capabilities.engine.runs.run import Call, Run

ANSWER = Param("answer", meaning="a short answer")  # the field, when neither the brief nor the card names any


def search_of(run: Run, call: Call) -> Search:
    """What the brief states applies to the first output. A later one is read by the goal's words."""
    if len(run.calls) == 1:
        return search_for(run)
    origin = Origin(is_computed="sql" in call.values, code=call.failure.code if call.failure else "")
    tail = bool(call.failure or call.tool.write)
    return Search(run.raw, query=search_terms(run), subject=subject_of(call), tail=tail, origin=origin)


def observed(run: Run, call: Call) -> Seen:
    seen = Seen(call.label, failure=call.failure, is_output=True, write=call.tool.write)
    if call.span[0] < call.span[1]:
        seen.search = replace(search_of(run, call), tokens=sys.maxsize, span=call.span)
    if table_file(call) and not call.failure:
        seen.statement = str(call.values.get("sql", ""))
    return seen


def adopt(digest: Digest, findings: Findings) -> None:
    digest.summary = f"{findings.summary} {findings.advice or ''}".strip()
    digest.fields = findings.fields
    digest.missing = findings.missing
    digest.unverified = findings.unverified
    digest.dropped = findings.dropped
    digest.evidence = findings.evidence
    if findings.code and not findings.missing and not findings.unverified:
        digest.fall_short(findings.code)


def call_tools(run: Run, preparer: Preparer, executor: Executor, wanted: list[Wanted]) -> list[Seen]:
    """Make the agent's calls as it wrote them. One that cannot be made goes back to it as data."""
    tools = {tool.name: tool for tool in run.card.tools}
    calls = []
    refused = []
    for call in wanted:
        try:
            calls.append(preparer.prepare(run, tools[call.tool], call.args, use_goal=False))
        except Failure as failure:
            refused.append(Seen(call.tool, failure=failure))
    executor.perform(run, calls)
    return refused + [observed(run, call) for call in calls]


def consult(run: Run, tools: list[Tool], loop: Loop, preparer: Preparer, executor: Executor) -> None:
    """Let a tiny agent go on from the run's first look, and put its checked fields in the digest."""
    agent = Agent(
        instructions=run.card.instructions,
        tools=tools,
        raw=run.raw,
        goal=run.brief.goal,
        args=run.brief.args,
        fields=run.brief.fields or run.card.returns or [ANSWER],
        seen=[observed(run, call) for call in run.calls],
    )
    findings = loop.converse(run, agent, partial(call_tools, run, preparer, executor))
    adopt(run.digest, findings)
