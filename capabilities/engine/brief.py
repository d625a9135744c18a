"""What the host is told of the three tools, and what it asks with them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json, as_object, text_of
from capabilities.common.terms import with_slashes
from capabilities.engine import limits
from capabilities.engine.cards.model import Card, Param, Tool
from capabilities.engine.cards.params import parse_field
from capabilities.engine.cards.values import repair
from capabilities.engine.reading.ranges import lines_in_goal
from capabilities.engine.reading.request import is_exact

MAX_FIELD_NAME = 64  # characters
MAX_FIELD_LINE = 300
MAX_TOOL_NAME = 200
MAX_INSTRUCTIONS = 1500  # characters
SHORT_LIST_CHARACTERS = 300  # a list that cannot be whole is of little use, and is kept short

# Some hosts drop the instructions, so these say what Waterline can do at all. They may take 2,200 characters.
ABOUT_DELEGATE = (
    "Reads or searches files, folders, logs, tables, documents, web pages, code and git, or calls an MCP tool. Gives "
    "the lines that answer, or an overview, and a handle. To count, rank or list, send sql in this same call."
)
ABOUT_SQL = (
    "One SQLite SELECT over the output. Tables: data (its JSON or CSV records; a nested key is user.login), "
    "lines(n, text, level, time, kind), keys(name, type). Has REGEXP, regexp_extract(text, pattern), median"
)
MAX_TOKENS = Param("max_tokens", "integer", bounds=(limits.LEAST_REPLY_TOKENS, limits.MOST_REPLY_TOKENS))
WAIT = Param("wait", "number", bounds=(0, 1e6))
AROUND = Param("around", "integer", bounds=(0, limits.MAX_AROUND), aliases=["context"])
LINES = Param("lines", aliases=["line", "range", "next"])

FIND = Tool(
    "find_capability",
    "Finds the tools for a goal. Given a card's or tool's name: its arguments. Given nothing: the cards.",
    [Param("goal", aliases=["query", "task", "name", "capability", "tool"]), MAX_TOKENS],
)
DELEGATE = Tool(
    "delegate",
    ABOUT_DELEGATE,
    [
        Param("goal", meaning="One short sentence, with any path or URL", aliases=["task"]),
        Param("fields", "list", "Values or record keys wanted"),
        Param("capability", aliases=["card"]),
        Param("tool", meaning="A tool's name, to skip routing"),
        Param("args", "json", "That tool's arguments", aliases=["arguments"]),
        Param("sql", meaning=ABOUT_SQL),
        Param("query", meaning='Search the output: words, "phrase" or /regex/', aliases=["q", "search", "pattern"]),
        replace(LINES, meaning="10-40, 90- or -50"),
        replace(AROUND, meaning="Lines around each hit"),
        replace(MAX_TOKENS, meaning="Reply cap: 500, or 1500 with sql; up to 8000"),
        WAIT,
    ],
)
EXPAND = Tool(
    "expand",
    "More of a handle's stored output, by sql, query or lines as in delegate. With none, waits for its digest.",
    [
        Param("handle", required=True, aliases=["id"]),
        Param("query", aliases=["q", "search", "pattern"]),
        Param("sql"),
        LINES,
        AROUND,
        MAX_TOKENS,
        WAIT,
    ],
)
RUN = Tool(
    "run", params=[param for param in DELEGATE.params if param.name not in ("capability", "tool", "args", "wait")]
)
HOST_TOOLS = {tool.name: tool for tool in (FIND, DELEGATE, EXPAND)}
SCHEMAS: dict[str, Json] = {
    "text": {"type": "string"},
    "json": {"type": "object", "additionalProperties": True},  # or a strict validator takes it for an empty one
    "list": {"type": "array", "items": {"type": "string"}},
}


def schema_of(param: Param) -> Json:
    """It carries no bounds, or a validator upstream would refuse a call that we can repair."""
    schema = SCHEMAS.get(param.type, {"type": param.type})
    return schema | {"description": param.meaning} if param.meaning else schema


def definition(tool: Tool, *, reads_only: bool) -> Json:
    properties = {param.name: schema_of(param) for param in tool.params}
    schema = {"type": "object", "properties": properties, "required": [p.name for p in tool.params if p.required]}
    described = {"name": tool.name, "description": tool.description, "inputSchema": schema}
    if reads_only:
        described["annotations"] = {"readOnlyHint": True}
    return described | {"_meta": {"anthropic/alwaysLoad": True}}  # or Claude Code spends a turn to find the tool


def definitions(*, read_only: bool = False) -> list[Json]:
    """The three tools. `delegate` can write, unless Waterline was started read-only."""
    return [definition(tool, reads_only=read_only or tool is not DELEGATE) for tool in HOST_TOOLS.values()]


def instructions(cards: Iterable[Card]) -> str:
    """What lets a host know to ask: each live card with its tools or, past the limit, less of them."""
    opening = (
        "Use delegate for large outputs; name the tool if you know it. "
        "Guess arguments and columns: a miss replies with the right ones. Cards and their tools:"
    )
    live = [card for card in cards if not card.refusal]
    with_tools = [f"{card.name}: {', '.join(tool.name for tool in card.tools)}" for card in live]
    names = [card.name for card in live]
    for text in ("\n".join([opening, *with_tools]), f"Use delegate for: {', '.join(names)}."):
        if len(text) <= MAX_INSTRUCTIONS:
            return text
    opening = f"Use delegate, or find_capability, for {len(names):,} cards, such as: "
    return opening + ", ".join(names)[:SHORT_LIST_CHARACTERS].rpartition(",")[0] + "."


@dataclass
class Brief:
    """A call of one of the three tools, repaired. Each tool reads the parts that are its own."""

    goal: str = ""
    fields: list[Param] = field(default_factory=list)
    capability: str = ""
    tool: str = ""
    args: Json = field(default_factory=dict)
    handle: str = ""
    query: str = ""
    lines: str = ""
    sql: str = ""
    around: int = 0
    max_tokens: int | None = None
    wait: float | None = None
    notes: list[str] = field(default_factory=list)  # on its repairs
    sent: Json = field(default_factory=dict)  # as its run's record keeps it

    @property
    def sought(self) -> str:
        """What to search the output for. A query that stands in for the goal is that only if it is exact."""
        return "" if self.query == self.goal and not is_exact(self.query) else self.query

    @property
    def states_operation(self) -> bool:
        return bool(self.sql or self.sought or self.lines)

    def cap(self, usual: int = limits.REPLY_TOKENS) -> int:
        """The most tokens of its reply. A host that has said exactly what it wants gets more room."""
        is_stated = self.sql or self.around or (not self.handle and (self.lines or lines_in_goal(self.goal)))
        return self.max_tokens or max(usual, limits.STATED_REPLY_TOKENS if is_stated else 0)


def field_lines(item: object) -> list[str]:
    """A field is a line as in a card. An object with a name, or of names and meanings, is read as such lines."""
    described = as_object(item)
    if "name" in described:
        return [f"{described['name']} ({described.get('type', '')}): {described.get('description', '')}"]
    return [f"{name} : {meaning}" for name, meaning in described.items()] or [text_of(item)]


def read_fields(items: list[object]) -> list[Param]:
    lines = [line for item in items for line in field_lines(item)]
    if len(lines) > limits.MAX_FIELDS:
        raise Failure("too_large", f"A brief may ask for {limits.MAX_FIELDS} fields, not {len(lines)}. Split it.")
    fields = {}
    for line in lines:
        if name := re.split("[(:]", line)[0].strip("-*` \t\n")[:MAX_FIELD_NAME]:
            fields[name] = parse_field(name, line[:MAX_FIELD_LINE])
    return list(fields.values())


def check_values(tool: Tool, values: Json) -> None:
    if any(len(values.get(key, "")) > limits.MAX_GOAL for key in ("goal", "query", "lines")):
        raise Failure("too_large", f"A goal or query is at most {limits.MAX_GOAL:,} characters. Put data in args.")
    if len(values.get("sql", "")) > limits.MAX_SQL:
        raise Failure("too_large", f"A statement is at most {limits.MAX_SQL:,} characters. Shorten it.")
    if tool is DELEGATE and not any(values.get(key, "").strip() for key in ("goal", "tool", "query")):
        raise Failure("needs_input", "delegate needs a `goal`, or a `tool`.")
    for param in tool.params:
        if param.required and not values.get(param.name, "").strip():
            raise Failure("needs_input", f"{tool.name} needs a `{param.name}`.")
    if not isinstance(values.get("args", {}), dict):
        raise Failure("needs_input", 'args must be a JSON object, such as {"path": "notes.txt"}.')


def leave_only_sql(brief: Brief) -> None:
    """A statement says all that is wanted of the output."""
    others = {"query": brief.handle and brief.query, "lines": brief.lines, "fields": brief.fields}
    if dropped := [name for name, value in others.items() if value]:
        brief.notes.append(f"dropped: {', '.join(dropped)}, since sql is given")
    brief.lines = ""
    brief.fields = []


def read_brief(tool: Tool, sent: Json) -> Brief:
    repaired = repair(tool.params, sent)
    values = repaired.values
    check_values(tool, values)
    brief = Brief(
        goal=values.get("goal", ""),
        fields=read_fields(values.get("fields", [])),
        capability=values.get("capability", "").strip(),
        tool=values.get("tool", "")[:MAX_TOOL_NAME],
        args=values.get("args", {}),
        handle=values.get("handle", "").strip("\"'` \n").lower(),
        query=with_slashes(values.get("query", "").strip()),
        lines=values.get("lines", "").strip(),
        sql=values.get("sql", "").strip(),
        around=values.get("around", 0),
        max_tokens=values.get("max_tokens"),
        wait=values.get("wait"),
        notes=repaired.notes,
        sent=values,
    )
    if tool is DELEGATE and not brief.goal.strip():
        brief.goal = brief.query
    if brief.sql:
        leave_only_sql(brief)
    return brief


def reply_limit(sent: Json) -> int:
    """The cap that a call asks for, whatever else is wrong with it."""
    limit: int = repair([MAX_TOKENS], sent).values.get("max_tokens", limits.REPLY_TOKENS)
    return limit
