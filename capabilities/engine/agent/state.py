"""What travels between the loop and the child that takes one turn."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json
from capabilities.engine.cards.model import Param, Tool

if TYPE_CHECKING:
    from capabilities.engine.agent.claims.checker import Findings

FIRST_MARGIN = 1.15  # real tokens for each estimated one, until the backend reports more


@dataclass(frozen=True)
class Wanted:
    """A call as a model wrote it."""

    tool: str
    args: Json
    is_garbled: bool = False  # its arguments were no JSON object


@dataclass(frozen=True)
class Seen:
    """What came of one call."""

    label: str
    span: tuple[int, int] = (0, 0)  # its output in the raw file
    expansion: Json | None = None  # or the agent's own search of that file
    text: str = ""  # or a reply to the built-in host
    failure: Failure | None = None
    write: bool = False


@dataclass(frozen=True)
class Message:
    role: str
    content: str


@dataclass
class Agent:
    """A tiny agent or, if it has `messages`, the built-in host."""

    instructions: str
    tools: list[Tool]
    raw: Path
    goal: str = ""
    query: str = ""  # what its passages are picked by
    args: Json = field(default_factory=dict)
    fields: list[Param] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    seen: list[Seen] = field(default_factory=list)
    margin: float = FIRST_MARGIN
    refused: frozenset[str] = frozenset()  # the extras that its backend lacks
    must_repair: bool = False  # its last reply was no JSON
    has_repaired: bool = False


@dataclass(frozen=True)
class Allowance:
    """What one turn may spend."""

    left: int  # tokens of the budget
    prompt: int
    output: int
    steps: int  # turns, with this one
    window: int  # the context that a local model needs
    seconds: float


@dataclass(frozen=True)
class Usage:
    prompt: int = 0
    output: int = 0
    text: str = ""  # what the model wrote, for the event stream


@dataclass
class TurnResult:
    """One turn ends in `findings`, in a `failure`, or in `calls` to make before the next."""

    agent: Agent
    usage: Usage
    calls: list[Wanted] = field(default_factory=list)
    findings: Findings | None = None
    failure: Failure | None = None
