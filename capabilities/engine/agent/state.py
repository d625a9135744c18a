"""What travels between the loop and the child that takes one turn."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json
from capabilities.engine.cards.model import Param, Tool
from capabilities.engine.digest import Evidence
from capabilities.engine.reading.request import Found, Search

FIRST_MARGIN = 1.15  # real tokens for each estimated one, until the backend reports more


@dataclass(frozen=True)
class Wanted:
    """A call as a model wrote it."""

    tool: str
    args: Json
    is_garbled: bool = False  # its arguments were no JSON object


@dataclass(eq=False)
class Seen:
    """What came of one call."""

    label: str
    search: Search | None = None  # how to read it from the raw file
    found: Found | None = None  # what that gave, for the latest prompt
    text: str = ""  # the same as text, or a reply to the built-in host
    failure: Failure | None = None
    is_output: bool = False  # of a tool, and not of the agent's own expand
    write: bool = False
    statement: str = ""  # the SQL that the table reader ran, if this is its result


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
    args: Json = field(default_factory=dict)
    fields: list[Param] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    seen: list[Seen] = field(default_factory=list)
    margin: float = FIRST_MARGIN
    refused: frozenset[str] = frozenset()  # the extras that its backend lacks
    must_repair: bool = False  # its last reply was no JSON
    has_repaired: bool = False

    @property
    def outputs(self) -> list[Seen]:
        return [item for item in self.seen if item.is_output and item.search]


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
class Findings:
    """The part of a digest that a model's last turn may fill."""

    summary: str = ""
    fields: Json = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    code: str | None = None  # why a computed field is not the whole answer, if it is not
    advice: str | None = None


@dataclass
class TurnResult:
    """One turn ends in `findings`, in a `failure`, or in `calls` to make before the next."""

    agent: Agent
    usage: Usage
    calls: list[Wanted] = field(default_factory=list)
    findings: Findings | None = None
    failure: Failure | None = None
