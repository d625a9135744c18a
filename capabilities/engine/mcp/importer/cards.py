"""Writes the card of an MCP server from its list of tools.

A server's text is data. Each piece of it becomes part of one line that we begin, so none can open a section, a command
or a parameter.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field

from capabilities.common.jsondata import Json
from capabilities.engine.mcp.client.config import table
from capabilities.engine.mcp.importer.schemas import Parameter, read_parameters, words_of

MAX_CARD_BYTES = 240 * 1024  # under the limit on a card, with room for the user's additions
TEXT_LIMITS = (700, 200, 60)  # characters of a tool's description, tried in turn until the card fits
MAX_INSTRUCTIONS = 2000  # characters of a server's own, which is as much as Claude Code keeps
MAX_READ = 7000  # characters of one text that are looked at; far more than a card shows
KEPT_SHARE = 0.9  # of the tools, each time that even the shortest card does not fit
MAX_DESCRIPTION = 180  # the card's description stands in replies
MAX_EXAMPLE_WORDS = 14  # longer than people ask
TOOL_NAME = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
PARAMETER_NAME = re.compile(r"[\w$][\w.$\[\]-]{0,127}", re.ASCII)
MARKUP = re.compile(r"^[ \t]*(?:(?:#+|[-*+>])[ \t]+)+|^[ \t]*(?:```|~~~).*|\*\*|`", re.MULTILINE)
SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?](?=\s|$)")


@dataclass
class Tool:
    name: str
    reads: bool
    description: str
    parameters: list[Parameter]


@dataclass
class Draft:
    text: str
    left_out: list[str]  # what the server offers and the card could not hold, each with the reason
    tools: list[str] = field(default_factory=list)


def one_line(text: object) -> str:
    """Text on one line, without markdown, invisible characters or what a card would take for a placeholder."""
    lines = "\n".join(MARKUP.sub("", line) for line in str(text or "").splitlines())
    sentences = re.sub(r"(?<=[\w)])[ \t]*\n\s*(?=[A-Z])", ". ", lines)
    visible = "".join(letter for letter in sentences if letter.isspace() or unicodedata.category(letter)[0] != "C")
    return re.sub(r"(?<=[{$])(?=\{)|(?<=<)(?=!--)", " ", " ".join(visible.split()))


def shorten(text: str, limit: int) -> str:
    """At most so many characters, cut after a sentence or else a word."""
    if len(text) <= limit:
        return text
    ends = [found.end() for found in SENTENCE_END.finditer(text, 0, limit + 1) if limit / 2 < found.end() <= limit]
    return text[: ends[-1]] if ends else text[: limit - 1].rsplit(" ", 1)[0] + "…"


def as_sentence(text: str) -> str:
    return text + "." if text[-1:].isalnum() or text.endswith(")") else text


def prose(text: str) -> str:
    """A line that a card can only take for a description: it begins with no mark, list number or keyword."""
    return re.sub(r"^(exit)\s*:", r"\1 -", re.sub(r"^(?:[\W_]|\d+[.)](?!\S))+", "", text), flags=re.IGNORECASE)


def read_tool(given: Json, clean: Callable[[object], str], left_out: list[str], *, local: bool) -> Tool | None:
    """One tool, unless a card cannot name it or something that it needs."""
    name = given["name"]
    if not TOOL_NAME.fullmatch(name):
        left_out.append(f"tool {name[:60]!r}: a card cannot hold that name")
        return None
    if table(given, "execution").get("taskSupport") == "required":
        left_out.append(f"tool {name}: it runs only as an MCP task, which Waterline does not start")
        return None
    parameters = []
    for parameter in read_parameters(given.get("inputSchema"), local=local):
        parameter.meaning = clean(parameter.meaning)
        parameter.facts = [clean(fact) for fact in parameter.facts]
        if PARAMETER_NAME.fullmatch(parameter.name):
            parameters.append(parameter)
        elif parameter.required:
            left_out.append(f"tool {name}: a card cannot hold the name of its parameter {parameter.name[:60]!r}")
            return None
        else:
            left_out.append(f"parameter {parameter.name[:60]!r} of {name}: a card cannot hold that name")
    hints = table(given, "annotations")
    title = prose(clean(given.get("title") or hints.get("title")))
    description = prose(clean(given.get("description"))) or title or " ".join(words_of(name)).capitalize()
    return Tool(name, hints.get("readOnlyHint") is True, as_sentence(description), parameters)


def parameter_line(parameter: Parameter, limit: int) -> str:
    notes = f" ({', '.join(parameter.notes)})" if parameter.notes else ""
    parts = [shorten(part, limit) for part in (parameter.meaning, *parameter.facts) if part]
    meaning = " ".join([*map(as_sentence, parts[:-1]), *parts[-1:]])
    return f"- {parameter.name}{notes}" + (f": {meaning}" if meaning else "")


def tool_section(tool: Tool, limit: int) -> str:
    heading = f"## {'Read' if tool.reads else 'Write'} tool: {tool.name}\n{shorten(tool.description, limit)}\n"
    lines = "".join(parameter_line(parameter, limit // 2) + "\n" for parameter in tool.parameters)
    return heading + ("\n" + lines if lines else "")


def as_order(sentence: str) -> str:
    """A description as a person would ask for it: "Shows the status" gives "show the status"."""
    verb, space, rest = sentence.partition(" ")
    if verb.istitle() and space:
        verb = re.sub(r"(?:(?<=ch|sh|ss|ho)es|(?<=x)es|(?<![sui])s)$", "", re.sub(r"(?<=..)ies$", "y", verb.lower()))
    return verb + space + rest


def examples_of(tool: Tool) -> list[str]:
    """The goals that a tool supports: its first sentence as an order, and its name with a URL or file it takes."""
    first = SENTENCE_END.split(tool.description)[0]
    clause = first if len(first.split()) <= MAX_EXAMPLE_WORDS else re.split(r"[,;:(]", first)[0]
    words = as_order(clause).split()
    name = words_of(tool.name)
    examples = [words if 1 < len(words) <= MAX_EXAMPLE_WORDS else name]
    needs = {note for parameter in tool.parameters if parameter.required for note in parameter.notes}
    if "url" in needs:
        examples.append([*name, "https://example.com"])
    elif "path" in needs and "file" in name:
        examples.append([*name, "example.txt"])
    return [shorten(" ".join(example), MAX_DESCRIPTION) for example in examples if example]


def shared_word(names: list[list[str]]) -> str:
    """The word that every tool's name begins with, such as "browser", or ""."""
    first = names[0][0]
    return first if len(names) > 1 and all(len(words) > 1 and words[0] == first for words in names) else ""


def describe(server: str, tools: list[Tool]) -> str:
    """What the server can do, in its tools' names, less a prefix that all of them share."""
    names = [words_of(tool.name) or [tool.name] for tool in tools]
    shared = shared_word(names)
    kind = "" if shared in ("", server) else f"{shared} "
    start = f"The {server} server's {kind}tools: "
    if len(tools) == 1:
        return shorten(start.replace("tools", "tool") + SENTENCE_END.split(tools[0].description)[0], MAX_DESCRIPTION)
    shown: list[str] = []
    for words in names:
        shown.append(" ".join(words[1:] if shared else words))
        if len(start + ", ".join(shown)) > MAX_DESCRIPTION:
            break
    return start + ", ".join(shown) + (f" and {len(names) - len(shown)} more." if len(shown) < len(names) else ".")


def card_text(server: str, instructions: str, tools: list[Tool], limit: int) -> str:
    examples = dict.fromkeys(example for tool in tools for example in examples_of(tool))
    head = f"---\ndescription: {describe(server, tools)}\nmcp: {server}\n---\nAnswer from what the tools return.\n"
    if instructions:
        head += f"The server says: {instructions}\n"
    listed = "## Examples\n" + "".join(f"- {example}\n" for example in examples)
    return "\n".join([head, listed, *(tool_section(tool, limit) for tool in tools)])


def fitting_text(server: str, instructions: str, tools: list[Tool]) -> str:
    """The fullest card for these tools that is small enough, or ""."""
    for limit in TEXT_LIMITS:
        text = card_text(server, instructions, tools, limit)
        if len(text.encode()) <= MAX_CARD_BYTES:
            return text
    return ""


def write_card(
    server: str, listed: list[Json], conceal: Callable[[str], str], *, local: bool, instructions: object = ""
) -> Draft:
    """The card for a server's tools. Its text is empty if none of them can be written down."""
    left_out: list[str] = []

    def clean(text: object) -> str:
        return one_line(conceal(str(text or ""))[:MAX_READ])

    tools = list(filter(None, (read_tool(given, clean, left_out, local=local) for given in listed)))
    kept = len(tools)
    while kept:
        if text := fitting_text(server, shorten(clean(instructions), MAX_INSTRUCTIONS), tools[:kept]):
            if kept < len(tools):
                left_out.append(f"{len(tools) - kept} tools from {tools[kept].name} on: the card is full")
            return Draft(text, left_out, [tool.name for tool in tools[:kept]])
        kept = int(kept * KEPT_SHARE)
    return Draft("", left_out)
