"""The built-in host: the same loop as a tiny agent's, with exactly the three tools."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json, as_object, dump, text_of
from capabilities.common.tokens import clip
from capabilities.engine import limits
from capabilities.engine.agent.loop import NO_MODEL, Loop
from capabilities.engine.agent.state import Agent, Message, Seen, Wanted
from capabilities.engine.brief import HOST_TOOLS, WAIT, Brief
from capabilities.engine.cards.model import Card
from capabilities.engine.cards.values import repair
from capabilities.engine.digest import Digest, Reply, Tokens, as_text
from capabilities.engine.runs.events import ToolCalled, ToolEnded
from capabilities.engine.runs.live import Caller, LiveRuns
from capabilities.engine.runs.run import Run

CallTool = Callable[[str, Json, Caller], Reply]

CHAT = Card("(chat)", budget=200_000, steps=10, timeout=1800, max_tokens=limits.MOST_REPLY_TOKENS)
LABEL_TOKENS = 100


def read_messages(sent: object) -> list[Message]:
    if not (sent and isinstance(sent, list) and all("content" in as_object(message) for message in sent)):
        raise Failure("bad_request", 'Send {"messages": [{"role": "user", "content": "your question"}]}.')
    return [Message(text_of(message.get("role", "user")), text_of(message["content"])) for message in sent]


def call_as_host(run: Run, call_tool: CallTool, wanted: list[Wanted]) -> list[Seen]:
    seen = []
    for call in wanted:
        label = f"{call.tool}({clip(dump(call.args), LABEL_TOKENS)})"
        run.digest.calls.append(label)
        number = len(run.digest.calls)
        run.emit(ToolCalled(number, call.tool, label, command=label, write=False))
        try:
            reply = call_tool(call.tool, call.args, Caller(tick=run.clock.check))
        except Failure as failure:
            reply = Digest.of_failure(failure)
        text = as_text(reply)
        run.emit(ToolEnded(number, call.tool, "error" if reply.status == "error" else "ok", reply=reply, text=text))
        seen.append(Seen(label, text=text))
    return seen


def answer(loop: Loop, agent: Agent, call_tool: CallTool, run: Run) -> None:
    run.digest.summary = loop.converse(run, agent, partial(call_as_host, run, call_tool)).summary


def chat(sent: Json, live: LiveRuns, loop: Loop, instructions: str, call_tool: CallTool) -> Digest:
    """Answer a conversation's last message. It takes no slot: its delegations need them."""
    messages = read_messages(sent.get("messages"))
    if not loop.model.spec:
        return Digest.of_failure(Failure("no_model", NO_MODEL))
    run = live.new(CHAT, Brief(messages[-1].content[: limits.MAX_GOAL]))
    run.clock.reset(CHAT.timeout)
    run.digest.tokens = Tokens(host=0, context=0, limit=loop.model.context)
    agent = Agent(instructions, list(HOST_TOOLS.values()), run.raw, messages=messages)
    live.start(run, partial(answer, loop, agent, call_tool))
    return live.first_reply(run, Caller(), repair([WAIT], sent).values.get("wait"))
