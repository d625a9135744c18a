"""A request on its way to a server, and the caller who decides whether it may still go out."""

from __future__ import annotations

import threading
from collections.abc import Callable

from capabilities.common.jsondata import Json
from capabilities.engine.mcp.client.errors import McpError


class Caller:
    """Whoever waits for an answer. This one never gives up."""

    def is_waiting(self) -> bool:
        return True

    def permit(self) -> bool:
        """Asked just before the request's first byte is written. Without a yes it never is."""
        return True

    def take_back(self) -> None:
        """Told when the request proves not to have reached any tool after all."""


class Bystander(Caller):
    """The same caller during a request that is not the call itself, and so needs no permit."""

    def __init__(self, caller: Caller) -> None:
        self.caller = caller

    def is_waiting(self) -> bool:
        return self.caller.is_waiting()


class Pending:
    """One request. Its first outcome stands, and once it has one it is not sent."""

    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self.lock = threading.Lock()
        self.settled = threading.Event()
        self.outcome: Json | McpError = {}
        self.is_sent = False
        self.hang_up: Callable[[], None] | None = None  # closes its stream, if its transport gives it one

    def permit(self) -> bool:
        with self.lock:
            if self.settled.is_set():
                return False
            self.is_sent = self.is_sent or self.caller.permit()
            return self.is_sent

    def take_back(self) -> None:
        with self.lock:
            if self.is_sent and not self.settled.is_set():
                self.is_sent = False
                self.caller.take_back()

    def settle(self, outcome: Json | McpError) -> None:
        with self.lock:
            if not self.settled.is_set():
                self.outcome = outcome
                self.settled.set()
