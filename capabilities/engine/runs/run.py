"""One delegation while it lasts, and its folder: `raw`, `run.json` and `events.jsonl`."""

from __future__ import annotations

import base64
import fcntl
import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from capabilities.common.errors import Failure, as_failure
from capabilities.common.jsondata import Json
from capabilities.engine import limits
from capabilities.engine.brief import Brief
from capabilities.engine.cards.model import Card, Tool
from capabilities.engine.digest import Digest, cap_digest
from capabilities.engine.programs import Clock
from capabilities.engine.runs.approvals import Approval, Ballot
from capabilities.engine.runs.events import ApprovalChanged, EventStream, Happening, ToolCalled, ToolEnded
from capabilities.engine.runs.store import PRIVATE_FOLDER, RECORD_FORMAT, RunRecord, RunStore


@dataclass
class Call:
    """One call of a tool, frozen before it is approved or run."""

    tool: Tool
    label: str
    command: str  # as a person sees it, with variables unexpanded
    argv: list[str]  # empty for the tool of an MCP server
    values: Json
    question: str  # the goal, less the places that these values name
    has_unknown: bool = False  # the brief gave it an argument that it does not have
    given: tuple[str, ...] = ()  # the names of the values that are no defaults
    has_begun: bool = False  # the tool has it, so a write may have taken effect
    errors: str = ""  # the ends of its standard error
    failure: Failure | None = None
    span: tuple[int, int] = (0, 0)  # its bytes in the raw file


class Run:
    def __init__(
        self, card: Card, brief: Brief, store: RunStore, events: EventStream, slots: threading.Semaphore
    ) -> None:
        self.card = card
        self.brief = brief
        self.store = store
        self.events = events
        self.slots = slots
        self.limit = brief.cap(card.max_tokens)  # of its reply
        self.handle = base64.b32encode(os.urandom(5)).decode().lower()
        self.raw = store.raw(self.handle)
        self.digest = Digest(handle=self.handle, capability=card.name)
        self.record = RunRecord(RECORD_FORMAT, self.handle, time.time(), brief.goal, card.name, brief.sent, None)
        self.clock = Clock()
        self.done = threading.Event()
        self.calls: list[Call] = []
        self.ballot: Ballot | None = None  # the latest
        self.size = 0  # bytes of tool output
        self.has_slot = False

    @property
    def has_written(self) -> bool:
        return any(call.tool.write and call.has_begun for call in self.calls)

    @property
    def open_ballot(self) -> Ballot | None:
        ballot = self.ballot
        return ballot if ballot and not ballot.decision else None

    def emit(self, happening: Happening) -> None:
        with self.events.lock:  # so that the log is in the order of the ids
            self.store.log_event(self.handle, self.events.emit(happening, self.handle))

    def open(self) -> None:
        """Put the run on disk, so that its handle opens whatever happens next."""
        self.store.secure()
        self.raw.parent.mkdir(PRIVATE_FOLDER)
        self.hold = self.raw.open("xb")  # locked while the run lives; the system lets go if we die
        fcntl.flock(self.hold, fcntl.LOCK_EX)
        self.store.save(self.record)
        self.store.enlist(self.handle)

    def take_as_made(self, call: Call) -> None:
        """Record a call whose work the engine does itself."""
        self.calls.append(call)
        self.digest.calls.append(call.label)
        self.emit(ToolCalled(len(self.calls), call.tool.name, call.label, call.command, write=False))
        self.emit(ToolEnded.of(len(self.calls), call.tool.name, None, size=0, seconds=0))

    def abort(self, error: Exception) -> None:
        """After a failure that nothing foresaw, no output comes up."""
        failure = as_failure(error)
        self.digest = Digest(handle=self.handle, capability=self.card.name, calls=self.digest.calls)
        self.digest.fail(failure, useful=True)
        self.digest.retry = failure.retry and not self.has_written
        cap_digest(self.digest, self.limit)

    def close(self) -> None:
        """Store the digest, and let go of the run."""
        cap_digest(self.digest, self.limit)
        self.record.seconds = round(time.time() - self.record.started, 3)
        self.record.digest = self.digest
        try:
            self.store.save(self.record)
        except OSError as error:
            self.abort(error)
        self.leave_slot()
        self.hold.close()
        self.events.publish("digest", self.digest)

    def take_slot(self, seconds: float) -> None:
        """Wait for a turn to work, with the clock stopped, and then allow so many seconds."""
        self.clock.reset(math.inf)
        while not self.slots.acquire(timeout=limits.POLL_SECONDS):
            self.clock.check()
        self.has_slot = True
        self.clock.reset(seconds)

    def leave_slot(self) -> None:
        if self.has_slot:
            self.slots.release()
        self.has_slot = False

    @contextmanager
    def without_slot(self) -> Iterator[None]:
        """Let other runs work while this one only waits."""
        self.leave_slot()
        yield
        self.take_slot(self.clock.left())

    def await_approval(self, call: Call, url: str) -> None:
        """Return only if a person approves this call. Meanwhile the run has no slot, and its clock stands still."""
        approval = Approval(self.handle + os.urandom(12).hex(), self.handle, call.tool.name, call.command)
        ballot = Ballot(approval)
        left = self.clock.left()
        self.leave_slot()
        self.ballot = ballot
        self.emit(ApprovalChanged(approval.id, "waiting", approval.tool, approval.command, url))
        Clock(limits.APPROVAL_SECONDS).wait_while(lambda: not ballot.decision and not self.clock.cancelled)
        ballot.decide("cancel" if self.clock.cancelled else "expire")
        self.emit(ApprovalChanged(approval.id, ballot.state, approval.tool, approval.command, url))
        self.take_slot(left)
        ballot.require_approval()
        self.clock.check()
