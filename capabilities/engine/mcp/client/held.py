"""One server that is kept running, with any number of calls under way."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from capabilities.common.jsondata import Json
from capabilities.engine.mcp.client.config import Target
from capabilities.engine.mcp.client.errors import Expired, McpError, Refused, Unreachable
from capabilities.engine.mcp.client.linked import Follower
from capabilities.engine.mcp.client.pending import Caller
from capabilities.engine.mcp.client.session import Session
from capabilities.engine.programs import in_thread


def require_offered(session: Session, tool: str, caller: Caller) -> None:
    """After a failure, name its cause if that is a card which the server has left behind."""
    is_offered = True
    with suppress(Unreachable):
        is_offered = not session.tools_changed or tool in session.tool_schemas(caller)
    if not is_offered:
        config = session.target.folder / "mcp.json"
        raise McpError(f"it no longer has the tool {tool}. To refresh its card, import {config}.")


class HeldServer:
    """One name in the config. Its session is opened on first use, and again when it has died or its entry changed."""

    def __init__(self) -> None:
        self.opening = threading.Lock()
        self.counting = threading.Lock()
        self.session: Session | None = None
        self.calls: Counter[Session] = Counter()  # a session that was replaced lasts until its last call ends
        self.retired = False

    def call(self, target: Target, tool: str, arguments: Json, caller: Caller) -> Json:
        """A tool's result, with what it links to."""
        try:
            return self.attempt(target, tool, arguments, caller)
        except Expired:  # the call was turned away unseen, so this is no replay
            caller.take_back()
            return self.attempt(target, tool, arguments, caller)

    def attempt(self, target: Target, tool: str, arguments: Json, caller: Caller) -> Json:
        with self.using(target, caller) as session:
            follower = Follower(session, caller)
            try:
                result = session.call_tool(tool, arguments, caller)
            except Refused:
                require_offered(session, tool, caller)
                raise
            if result.get("isError"):
                require_offered(session, tool, caller)
            return follower.follow(result)

    @contextmanager
    def using(self, target: Target, caller: Caller) -> Iterator[Session]:
        with self.opening:
            session = self.ready(target, caller)
            with self.counting:
                self.calls[session] += 1
        try:
            yield session
        finally:
            with self.counting:
                self.calls -= Counter([session])
                is_done_with = session not in self.calls and session is not self.session
            if is_done_with:
                in_thread(session.close)

    def ready(self, target: Target, caller: Caller) -> Session:
        session = self.session
        if session and session.target == target and self.is_sound(session, caller):
            return session
        self.let_go()
        if self.retired or not caller.is_waiting():
            raise Unreachable("it has been stopped.")
        session = self.session = Session(target)
        session.open()
        return session

    def is_sound(self, session: Session, caller: Caller) -> bool:
        """A server that ignores us after a cancelled call is stuck, unless another call may be what keeps it busy."""
        while session.in_doubt and session.transport.alive:
            is_idle = session not in self.calls
            session.in_doubt = False
            if session.is_listening(caller):
                break
            session.in_doubt = True
            if not caller.is_waiting():
                raise Unreachable("the call was cancelled.")
            if is_idle:
                return False
        return session.transport.alive and not session.closed

    def let_go(self) -> None:
        with self.counting:
            session = self.session
            self.session = None
            is_idle = session not in self.calls
        if session and is_idle:
            session.close()

    def sessions(self) -> set[Session]:
        with self.counting:
            return {*self.calls, *filter(None, [self.session])}

    def retire(self) -> None:
        self.retired = True
        for closing in [in_thread(session.close) for session in self.sessions()]:
            closing.join()
