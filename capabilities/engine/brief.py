"""What the host is told of the three tools, and what it asks with them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json, as_object, text_of
from capabilities.engine import limits
from capabilities.engine.cards.model import Card, Param, Tool
from capabilities.engine.cards.params import parse_field
from capabilities.engine.cards.values import repair

MAX_FIELD_NAME = 64  # characters
MAX_FIELD_LINE = 300
MAX_TOOL_NAME = 200
MAX_LISTED_CHARACTERS = 570
SHORT_LIST_CHARACTERS = 120

GOAL = Param("goal", "text", "One short sentence, with any URL or path", required=True, aliases=["query", "task"])
MAX_TOKENS = Param("max_tokens", "integer", bounds=(limits.LEAST_REPLY_TOKENS, limits.MOST_REPLY_TOKENS))
WAIT = Param("wait", "number", bounds=(0, 1e6))

FIND = Tool("find_capability", "Lists tools that fit a goal.", [GOAL])
DELEGATE = Tool(
    "delegate",
    "Does a task, gives a digest. goal: one short sentence, with any URL or path. fields: values wanted.",
    [
        GOAL,
        Param("fields", "list", "Names of the values wanted, kept out of goal"),
        Param("capability", aliases=["card"]),
        Param("tool"),
        Param("args", "json", "The tool's arguments", aliases=["arguments"]),
        MAX_TOKENS,
        WAIT,
    ],
)
EXPAND = Tool(
    "expand",
    'More of a handle\'s output. query: words, "phrase" or /regex/. lines: 10-40 or -50. Neither: waits.',
    [
        Param("handle", required=True, aliases=["id"]),
        Param("query", "text", 'Words, a "phrase" or a /regex/', aliases=["q", "search", "pattern"]),
        Param("lines", "text", "120, 120-180 or -50", aliases=["line", "range", "next"]),
        MAX_TOKENS,
        WAIT,
    ],
)
HOST_TOOLS = {tool.name: tool for tool in (FIND, DELEGATE, EXPAND)}
SCHEMAS: dict[str, Json] = {
    "text": {"type": "string"},
    "json": {"type": "object"},
    "list": {"type": "array", "items": {"type": "string"}},
}


def definition(tool: Tool) -> Json:
    """It carries no bounds, or a validator upstream would refuse a call that we can repair."""
    properties = {param.name: SCHEMAS.get(param.type, {"type": param.type}) for param in tool.params}
    required = [param.name for param in tool.params if param.required]
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": tool.name, "description": tool.description, "inputSchema": schema}


def definitions() -> list[Json]:
    return [definition(tool) for tool in HOST_TOOLS.values()]


def instructions(cards: Iterable[Card]) -> str:
    """What lets a host know to ask. A list that cannot be whole is kept short."""
    names = ", ".join(card.name for card in cards if not card.refusal)
    if len(names) > MAX_LISTED_CHARACTERS:
        first_names = names[:SHORT_LIST_CHARACTERS].rpartition(",")[0]
        names = f"{first_names} and many more (see find_capability)"
    return f"Use delegate for: {names}."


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
    max_tokens: int | None = None
    wait: float | None = None
    notes: list[str] = field(default_factory=list)  # on its repairs
    sent: Json = field(default_factory=dict)  # as its run's record keeps it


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
    for param in tool.params:
        if param.required and not values.get(param.name, "").strip():
            raise Failure("needs_input", f"{tool.name} needs a `{param.name}`.")
    if not isinstance(values.get("args", {}), dict):
        raise Failure("needs_input", 'args must be a JSON object, such as {"path": "notes.txt"}.')


def read_brief(tool: Tool, sent: Json) -> Brief:
    repaired = repair(tool.params, sent)
    values = repaired.values
    check_values(tool, values)
    return Brief(
        goal=values.get("goal", ""),
        fields=read_fields(values.get("fields", [])),
        capability=values.get("capability", "").strip(),
        tool=values.get("tool", "")[:MAX_TOOL_NAME],
        args=values.get("args", {}),
        handle=values.get("handle", "").strip("\"'` \n").lower(),
        query=values.get("query", "").strip(),
        lines=values.get("lines", "").strip(),
        max_tokens=values.get("max_tokens"),
        wait=values.get("wait"),
        notes=repaired.notes,
        sent=values,
    )


def reply_limit(sent: Json) -> int:
    """The cap that a call asks for, whatever else is wrong with it."""
    limit: int = repair([MAX_TOKENS], sent).values.get("max_tokens", limits.REPLY_TOKENS)
    return limit
