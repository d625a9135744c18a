"""A write that waits for a person, and the ways in which that wait can end."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import Literal

from capabilities.common.errors import Failure

Decision = Literal["approve", "deny", "decline", "no_terminal", "no_page", "expire", "cancel"]

DENIALS: dict[Decision, str] = {
    "deny": "A person said no",
    "decline": "The host declined without a person's answer",
    "no_terminal": "There was no terminal at which to ask a person",
    "no_page": "The host cannot ask a person, and --no-page leaves nowhere else to",
    "expire": "Nobody approved within an hour",
}


@dataclass(frozen=True)
class Approval:
    id: str  # the run's handle, and then what cannot be guessed
    handle: str
    tool: str
    command: str

    @property
    def question(self) -> str:
        return f"Waterline asks to run the write tool {self.tool}:\n\n{self.command}"


class Ballot:
    """The answer to one approval. The first decision stands."""

    def __init__(self, approval: Approval) -> None:
        self.approval = approval
        self.decision: Decision | None = None
        self.is_asked = False  # a door has put it before its own user
        self.is_left_to_page = False  # and got no answer
        self.lock = threading.Lock()

    def decide(self, decision: Decision) -> bool:
        """Answer it, and say whether it was still waiting."""
        with self.lock:
            was_waiting = self.decision is None
            self.decision = self.decision or decision
            return was_waiting

    @property
    def state(self) -> str:
        if self.decision is None:
            return "waiting"
        if self.decision in DENIALS:
            return "denied"
        return "approved" if self.decision == "approve" else "cancelled"

    def require_approval(self) -> None:
        tool = self.approval.tool
        if self.decision in DENIALS:
            raise Failure("denied", f"{DENIALS[self.decision]}, so {tool} did not run.")
        if self.decision != "approve":
            raise Failure("cancelled", f"The run was cancelled, so {tool} did not run.")
