"""The runs of this process that have not ended: starting them, answering their approvals, and waiting for them."""

from __future__ import annotations

import copy
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from capabilities.common.errors import Failure
from capabilities.engine import limits
from capabilities.engine.brief import Brief
from capabilities.engine.cards.model import Card
from capabilities.engine.digest import Digest
from capabilities.engine.programs import Clock, in_thread
from capabilities.engine.runs.approvals import Approval, Ballot, Decision
from capabilities.engine.runs.events import EventStream
from capabilities.engine.runs.run import Run
from capabilities.engine.runs.store import HANDLE_LENGTH, RunStore


@dataclass(frozen=True)
class Caller:
    """How a door takes part in a wait."""

    wait: float = math.inf  # seconds, when the brief gives none
    tick: Callable[[], None] | None = None  # reports progress, and raises to give up
    ask: Callable[[Approval], None] | None = None  # puts an approval before a person


def where_to_approve(url: str) -> str:
    return f"at {url}" if url else "in the host or terminal that started it"


class LiveRuns:
    def __init__(self, store: RunStore, events: EventStream) -> None:
        self.store = store
        self.events = events
        self.runs: dict[str, Run] = {}
        self.lock = threading.Lock()
        self.slots = threading.Semaphore(limits.MAX_RUNNING)
        self.url = ""  # of this process's page, once it is served

    def new(self, card: Card, brief: Brief) -> Run:
        return Run(card, brief, self.store, self.events, self.slots)

    def start(self, run: Run, work: Callable[[Run], None]) -> None:
        """Put the run on disk, and do its work in a thread."""
        with self.lock:
            if len(self.runs) >= limits.MAX_RUNNING + limits.MAX_WAITING:
                crowd = f"{limits.MAX_RUNNING} runs are working and {limits.MAX_WAITING} wait"
                raise Failure("busy", f"{crowd}. Try again soon.", retry=True)
            run.open()
            self.runs[run.handle] = run
        in_thread(self.see_through, run, work)

    def see_through(self, run: Run, work: Callable[[Run], None]) -> None:
        try:
            work(run)
        except Exception as error:
            run.abort(error)
        run.close()
        del self.runs[run.handle]
        run.done.set()

    def cancel(self, handle: str) -> bool:
        """Cancel a run, and say whether it was still going."""
        run = self.runs.get(handle)
        if run:
            run.clock.cancel()
        elif not self.store.load(handle).digest:
            raise Failure("not_ours", "Another Waterline process owns this run. Cancel it there.")
        return run is not None

    def cancel_all(self) -> None:
        for run in list(self.runs.values()):
            run.clock.cancel()

    def ballots(self) -> dict[str, Ballot]:
        """Those that wait, by the ids of their approvals."""
        waiting = [run.open_ballot for run in list(self.runs.values())]
        return {ballot.approval.id: ballot for ballot in waiting if ballot}

    def decide(self, approval_id: str, decision: Decision) -> bool:
        """Answer an approval, and say whether it was still waiting."""
        ballot = self.ballots().get(approval_id)
        return ballot is not None and ballot.decide(decision)

    def why_not_waiting(self, approval_id: str) -> Failure:
        handle = approval_id[:HANDLE_LENGTH]
        if handle.isalnum() and handle not in self.runs:
            change = self.store.waiting_approval(handle)
            if change and change.approval == approval_id and not self.store.load(handle).digest:
                return Failure(
                    "not_ours", f"Another Waterline process has it. Answer it {where_to_approve(change.url)}."
                )
        return Failure("not_found", "No such approval is waiting: it was answered, or it expired.")

    def pending(self, handle: str) -> Digest:
        """The reply for a run of any process that has not ended."""
        digest = Digest("pending", handle=handle, summary="Still running")
        run = self.runs.get(handle)
        if run and (ballot := run.open_ballot):
            digest.approval = ballot.approval.id
            digest.summary = f"A person must approve {ballot.approval.tool} {where_to_approve(self.url)}"
        elif not run and (change := self.store.waiting_approval(handle)):
            digest.approval = change.approval
            digest.summary = f"A person must approve {change.tool} {where_to_approve(change.url)}"
        digest.code = digest.approval and "approval"
        digest.summary += " - to wait, expand this handle."
        return digest

    def await_stored(self, handle: str, clock: Clock, caller: Caller) -> Digest:
        while not (digest := self.store.load(handle).digest):
            if clock.left() <= 0:
                return self.pending(handle)
            if caller.tick:
                caller.tick()
            time.sleep(limits.POLL_SECONDS)
        return digest

    def await_own(self, run: Run, clock: Clock, caller: Caller, *, stop_for_page: bool) -> Digest:
        while not run.done.is_set():
            ballot = run.open_ballot
            if ballot and caller.ask and not ballot.is_asked:
                ballot.is_asked = True
                caller.ask(ballot.approval)
                continue
            needs_page = ballot and (ballot.is_left_to_page or not caller.ask)
            if clock.left() <= 0 or (needs_page and stop_for_page):
                return self.pending(run.handle)
            if caller.tick:
                caller.tick()
            run.done.wait(limits.POLL_SECONDS)
        return copy.deepcopy(run.digest)

    def first_reply(self, run: Run, caller: Caller, wait: float | None = None) -> Digest:
        """A new run's digest, or `pending`: when the wait is over, or as soon as it needs a person at the page."""
        return self.await_own(run, Clock(caller.wait if wait is None else wait), caller, stop_for_page=True)

    def await_digest(self, handle: str, caller: Caller, wait: float | None = None) -> Digest:
        """The digest of any process's run, or `pending` when the wait is over."""
        clock = Clock(caller.wait if wait is None else wait)
        if run := self.runs.get(handle):
            return self.await_own(run, clock, caller, stop_for_page=False)
        return self.await_stored(handle, clock, caller)
