"""A card as the engine uses it. docs/cards.md explains each setting."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from capabilities.common.errors import Failure
from capabilities.engine import limits

UNBOUNDED = (-1e300, 1e300)  # JSON has no infinity
PLACE_TYPES = ("url", "path")
MAX_SENTENCE = 200  # characters of a description that stand for the whole in a reply


def loose_name(name: str) -> str:
    """A name without what models vary: its letter case and its separators."""
    return re.sub("[-_ ]", "", name.lower())


@dataclass
class Param:
    name: str
    type: str = "text"  # or integer, number, boolean, list, json, url, path
    meaning: str = ""
    bounds: tuple[float, float] = UNBOUNDED
    default: object = None
    required: bool = False
    choices: list[str] = field(default_factory=list)
    aliases: list[str] = field(default_factory=list)
    from_goal: list[str] = field(default_factory=list)  # what a goal can give it: a "url", a "path", the "goal"

    @property
    def is_place(self) -> bool:
        """Whether its value, or each item of its list, is a path or a URL."""
        return any(kind in self.from_goal for kind in PLACE_TYPES)

    @property
    def signature(self) -> str:
        name = self.name if self.required else f"{self.name}?"
        if self.choices:
            return f"{name}:{'|'.join(self.choices)}"
        return name if self.type in ("text", *PLACE_TYPES) else f"{name}:{self.type}"


class Words(NamedTuple):
    """A `[[ group ]]` of a command, or one word outside any."""

    is_group: bool
    words: list[str]


@dataclass
class Tool:
    name: str
    description: str = ""
    params: list[Param] = field(default_factory=list)
    write: bool = False
    command: list[Words] = field(default_factory=list)  # empty for the tool of an MCP server
    exits: list[int] = field(default_factory=lambda: [0])
    line: int = 0  # of its heading

    @property
    def signature(self) -> str:
        """The tool on one line, such as `list_commits(path?, limit?:integer)`."""
        params = ", ".join(param.signature for param in self.params)
        return f"{self.name}({params}){' [write]' if self.write else ''}"

    @property
    def words(self) -> str:
        """Its name as separate words."""
        return re.sub(r"[-_.]|(?<=[a-z])(?=[A-Z])", " ", self.name)

    @property
    def first_sentence(self) -> str:
        return re.split(r"(?<=[.!?])\s", self.description, maxsplit=1)[0][:MAX_SENTENCE]


@dataclass(frozen=True)
class Problem:
    line: int
    level: Literal["error", "warning"]
    message: str
    file: str | None = None


def read_only_refusal(name: str) -> Failure:
    return Failure("read_only", f"{name} writes, and Waterline was started with --read-only. Its owner can drop that.")


@dataclass(eq=False)
class Card:
    name: str
    description: str = ""
    draft: bool = False
    budget: int = 24000
    steps: int = 6
    timeout: float = 120
    max_tokens: int = limits.REPLY_TOKENS
    mcp: str = ""
    takes: list[str] = field(default_factory=list)
    env: list[str] = field(default_factory=list)
    trusted: list[str] = field(default_factory=list)
    instructions: str = ""  # for its tiny agent
    returns: list[Param] = field(default_factory=list)
    examples: dict[str, int] = field(default_factory=dict)  # each with its line
    not_for: dict[str, int] = field(default_factory=dict)
    tools: list[Tool] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)  # the names of its writes, under --read-only
    problems: list[Problem] = field(default_factory=list)
    etag: str = ""

    @property
    def refusal(self) -> Failure | None:
        """Why the card is neither routed nor run, if that is so."""
        for problem in self.problems:
            if problem.level == "error":
                return Failure("broken_card", f"{self.name}.md:{problem.line}: {problem.message}")
        if self.draft:
            return Failure("draft", f"{self.name} is a draft. Its owner can remove `draft: true` from {self.name}.md.")
        if self.withheld and not self.tools:
            return read_only_refusal(self.name)
        return None

    def without_writes(self) -> Card:
        reads = [tool for tool in self.tools if not tool.write]
        return replace(self, tools=reads, withheld=[tool.name for tool in self.tools if tool.write])

    @property
    def uses(self) -> set[str]:
        """What a goal can give to any of its tools."""
        return {kind for tool in self.tools for param in tool.params for kind in param.from_goal}

    def tool_named(self, name: str) -> Tool | None:
        """The tool of that name, or the only one whose name is spelled much like it."""
        for tool in self.tools:
            if tool.name == name:
                return tool
        wanted = loose_name(name.partition("(")[0])
        alike = [tool for tool in self.tools if loose_name(tool.name) == wanted]
        return alike[0] if len(alike) == 1 else None
