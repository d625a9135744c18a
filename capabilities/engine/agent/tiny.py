"""The tiny agent: a fresh context, a few tools of one card, and the fields to find."""

from __future__ import annotations

from functools import partial

from capabilities.common.errors import Failure
from capabilities.engine.agent.loop import Loop
from capabilities.engine.agent.state import Agent, Seen, Wanted
from capabilities.engine.calls.execute import Executor
from capabilities.engine.calls.prepare import Preparer
from capabilities.engine.cards.model import Param, Tool
from capabilities.engine.readout import search_terms
from capabilities.engine.runs.run import Call, Run

ANSWER = Param("answer", meaning="a short answer")  # the field, when neither the brief nor the card names any


def observed(call: Call) -> Seen:
    return Seen(call.label, call.span, failure=call.failure, write=call.tool.write)


def call_tools(run: Run, preparer: Preparer, executor: Executor, wanted: list[Wanted]) -> list[Seen]:
    """Make the agent's calls. One that cannot be made goes back to it as data."""
    tools = {tool.name: tool for tool in run.card.tools}
    calls = []
    refused = []
    for call in wanted:
        try:
            calls.append(preparer.prepare(run, tools[call.tool], call.args))
        except Failure as failure:
            refused.append(Seen(call.tool, failure=failure))
    executor.perform(run, calls)
    return refused + [observed(call) for call in calls]


def consult(run: Run, tools: list[Tool], loop: Loop, preparer: Preparer, executor: Executor) -> None:
    """Let a tiny agent go on from the run's first look, and put its checked fields in the digest."""
    agent = Agent(
        instructions=run.card.instructions,
        tools=tools,
        raw=run.raw,
        goal=run.brief.goal,
        query=search_terms(run),
        args=run.brief.args,
        fields=run.brief.fields or run.card.returns or [ANSWER],
        seen=[observed(call) for call in run.calls],
    )
    loop.converse(run, agent, partial(call_tools, run, preparer, executor))
