"""What happens, as it happens: each kind of event, and this process's stream of them. docs/api.md lists their keys."""

from __future__ import annotations

import itertools
import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import ClassVar, Protocol

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json, to_json
from capabilities.engine.digest import Match, Refusal, Reply

RECENT_EVENTS = 2048  # that a reader who reconnects can still get


class Happening(Protocol):
    TYPE: ClassVar[str]


@dataclass(frozen=True)
class Routed:
    TYPE: ClassVar[str] = "routed"
    goal: str
    capability: str
    matches: list[Match]


@dataclass(frozen=True)
class Abstained:
    TYPE: ClassVar[str] = "abstain"
    goal: str
    status: str
    matches: list[Match]


@dataclass(frozen=True)
class ToolCalled:
    TYPE: ClassVar[str] = "tool_call"
    call: int
    tool: str
    label: str
    command: str
    write: bool


@dataclass(frozen=True)
class ToolPrinted:
    TYPE: ClassVar[str] = "tool_output"
    call: int
    text: str  # the newest of it
    bytes: int


@dataclass
class ToolEnded:
    TYPE: ClassVar[str] = "tool_result"
    call: int
    tool: str
    status: str = "ok"
    bytes: int | None = None
    seconds: float | None = None
    code: str | None = None
    summary: str | None = None
    retry: bool | None = None
    reply: Reply | None = None  # these two are for the built-in host's calls
    text: str | None = None

    @classmethod
    def of(cls, call: int, tool: str, failure: Failure | None, size: int, seconds: float) -> ToolEnded:
        ended = cls(call, tool, bytes=size, seconds=round(seconds, 3))
        if failure:
            refusal = Refusal.of(failure)
            ended.status = refusal.status
            ended.code = refusal.code
            ended.summary = refusal.summary
            ended.retry = refusal.retry
        return ended


@dataclass(frozen=True)
class ModelCalled:
    TYPE: ClassVar[str] = "model_call"
    step: int
    seconds: float
    spent: int
    budget: int
    prompt: int
    output: int
    text: str


@dataclass(frozen=True)
class ApprovalChanged:
    TYPE: ClassVar[str] = "approval"
    approval: str
    state: str  # waiting, approved, denied or cancelled
    tool: str
    command: str
    url: str  # of the page where it can be answered, if its process serves one


@dataclass(frozen=True)
class CardsChanged:
    TYPE: ClassVar[str] = "cards"
    changed: list[str]


@dataclass(frozen=True)
class Event:
    id: int
    type: str
    time: float
    details: Json

    @classmethod
    def load(cls, data: Json) -> Event:
        details = {key: value for key, value in data.items() if key not in ("id", "type", "time")}
        return cls(data["id"], data["type"], data["time"], details)

    def flat(self) -> Json:
        """As it is sent and stored."""
        return {**self.details, "id": self.id, "type": self.type, "time": self.time}


class EventStream:
    def __init__(self) -> None:
        self.lock = threading.Condition()  # also wakes the readers
        self.recent: deque[Event] = deque(maxlen=RECENT_EVENTS)
        self.last_id = time.time_ns() // 1000  # so that ids rise across restarts

    def publish(self, kind: str, record: object, handle: str = "") -> Event:
        details = to_json(record)
        if handle:
            details["handle"] = handle
        with self.lock:
            self.last_id += 1
            event = Event(self.last_id, kind, round(time.time(), 3), details)
            self.recent.append(event)
            self.lock.notify_all()
        return event

    def emit(self, happening: Happening, handle: str = "") -> Event:
        return self.publish(happening.TYPE, happening, handle)

    def after(self, last_seen: int, seconds: float) -> list[Event]:
        """The newer events, once there are any or the wait is over."""
        with self.lock:
            self.lock.wait_for(lambda: self.last_id > last_seen, seconds)
            newest_first = list(itertools.takewhile(lambda event: event.id > last_seen, reversed(self.recent)))
        return newest_first[::-1]
