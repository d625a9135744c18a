"""A card's markdown to its record. Whatever is wrong becomes a problem with its line."""

from __future__ import annotations

import contextlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from capabilities.engine import limits
from capabilities.engine.cards.commands import glued_shell, parameters_in, parse_command
from capabilities.engine.cards.markdown import (
    Lines,
    MarkdownError,
    Section,
    numbered,
    split_blocks,
    split_front_matter,
    split_sections,
    title_of,
)
from capabilities.engine.cards.model import PLACE_TYPES, Card, Param, Problem, Tool
from capabilities.engine.cards.params import parse_param, unquoted
from capabilities.engine.cards.values import literal

MAX_MESSAGE = 300  # characters; a message may quote the card
MAX_PROBLEMS = 100  # of each level
TOOL_HEADING = re.compile(r"(read|write)\s+tool\s*:\s*`?([\w.-]{1,128})`?", re.IGNORECASE)
ANY_HEADING = r"(?:examples|not for|returns|(?:read|write) tool ?: ?\S+)"
SENTENCE_SECTIONS = ("examples", "not for")
SETTING_LINES = (  # each names a field of Card
    "description",
    "budget (integer, 1..1e9)",
    "steps (integer, 1..1000)",
    "timeout (number, 0.01..1e6)",
    "max_tokens (integer)",
    "draft (boolean)",
    "mcp",
)
SETTINGS = {param.name: param for param in map(parse_param, SETTING_LINES)}
LIST_SETTINGS = {"takes": r"[^,]+", "env": r"[^,\s]+", "trusted": r"[^,\s]+"}  # each with the pattern of one item


def sentences_in(bullets: Lines) -> dict[str, int]:
    """Examples or vetoes, in the Unicode form that goals have, each with its line."""
    return {unicodedata.normalize("NFC", unquoted(text)): number for number, text in bullets}


def undeclared(name: str) -> Param:
    if name in PLACE_TYPES:
        return Param(name, name, from_goal=[name])
    return Param(name)


class CardReader:
    """Reads one card. An error spoils its own line or section only, so that one check shows them all."""

    def __init__(self, name: str) -> None:
        self.card = Card(name)
        self.tool_names: set[str] = set()
        self.reported: Counter[str] = Counter()

    def read(self, text: str) -> Card:
        card = self.card
        with self.at(1):
            front_matter, rest = split_front_matter(numbered(text))
            for number, line in front_matter:
                with self.at(number):
                    self.read_setting(number, line)
            opening, *sections = split_sections(rest)
            card.instructions = "\n".join(line for _, line in opening.lines).strip()
            self.report_false_headings(opening)
            for section in sections:
                self.report_false_headings(section)
                with self.at(section.line):
                    self.read_section(section)
        card.max_tokens = min(max(card.max_tokens, limits.LEAST_REPLY_TOKENS), limits.MOST_REPLY_TOKENS)
        return card

    def report(self, line: int, message: str, level: Literal["error", "warning"] = "warning") -> None:
        self.reported[level] += 1
        if self.reported[level] <= MAX_PROBLEMS:
            self.card.problems.append(Problem(line, level, message[:MAX_MESSAGE]))

    @contextlib.contextmanager
    def at(self, line: int) -> Iterator[None]:
        """A ValueError in this block becomes an error on that line, and reading goes on."""
        try:
            yield
        except ValueError as error:
            self.report(error.line if isinstance(error, MarkdownError) else line, str(error), "error")

    def read_setting(self, number: int, line: str) -> None:
        written_key, colon, written_value = line.partition(":")
        if not colon:
            raise ValueError("front matter is flat `key: value`, one to a line")
        key = written_key.strip().lower().replace("-", "_")
        value = unquoted(written_value)
        if key in LIST_SETTINGS:
            items = re.findall(LIST_SETTINGS[key], re.sub(r"^\[(.*)\]$", r"\1", value))
            setattr(self.card, key, [unquoted(item) for item in items])
        elif key not in SETTINGS:
            self.report(number, f"unknown key {key!r}: the keys are {', '.join([*SETTINGS, *LIST_SETTINGS])}")
        elif value:
            setattr(self.card, key, literal(SETTINGS[key], value))

    def report_false_headings(self, section: Section) -> None:
        """`### Not for` or `**Not for**` opens no section. Among examples, a bare `Not for:` is such a slip too."""
        above = f"`## {section.heading}`" if section.heading else "the instructions"
        for number, text in split_blocks(section.lines).prose:
            words = text.strip("#*_: \t")
            is_marked = text.lstrip().startswith(("#", "*", "_")) or title_of(section.heading) in SENTENCE_SECTIONS
            if is_marked and re.fullmatch(ANY_HEADING, title_of(words)):
                self.report(number, f"this opens no section, so what follows is part of {above}: write `## {words}`")

    def report_glued_shell(self, code: Lines) -> None:
        for number, text in code:
            if found := glued_shell(text):
                word, syntax = found
                advice = "a command never meets a shell, so use a script, or quote it if it is meant as text"
                self.report(number, f"the {syntax} in {word!r} reaches the program as text: {advice}")

    def read_section(self, section: Section) -> None:
        title = title_of(section.heading)
        bullets = split_blocks(section.lines).bullets
        if heading := TOOL_HEADING.fullmatch(section.heading):
            self.read_tool(Tool(heading[2], write=heading[1].lower() == "write", line=section.line), section.lines)
        elif re.match(r"(\w+ )?tool\b", title):
            raise ValueError("head a tool `## Read tool: its_name` or `## Write tool: its_name`; there is no default")
        elif title == "examples":
            self.card.examples |= sentences_in(bullets)
        elif title == "not for":
            self.card.not_for |= sentences_in(bullets)
        elif title == "returns":
            for number, text in bullets:
                with self.at(number):
                    self.card.returns.append(parse_param(text))
        else:
            self.report(section.line, f"the section {title!r} is not read: use Examples, Not for, Returns or a tool")

    def read_tool(self, tool: Tool, lines: Lines) -> None:
        if tool.name in self.tool_names:
            raise ValueError(f"there are two tools named {tool.name}: rename one")
        prose, bullets, code = split_blocks(lines)
        command_line = code[0][0] if code else tool.line
        self.read_prose(tool, prose)
        with self.at(command_line):
            tool.command = parse_command("\n".join(text for _, text in code))
            if not tool.command and not self.card.mcp:
                raise ValueError(f"{tool.name} has no command: add one, indented by four spaces or fenced")
            self.report_glued_shell(code)
        self.read_params(tool, bullets, command_line)
        self.tool_names.add(tool.name)
        self.card.tools.append(tool)

    def read_prose(self, tool: Tool, prose: Lines) -> None:
        """A tool's description, less its `Exit:` line."""
        sentences = []
        for number, text in prose:
            exits = re.fullmatch(r"exit:(.*)", text.lstrip(), re.IGNORECASE)
            if not exits:
                sentences.append(text.strip())
            elif re.fullmatch(r"([, ]+\d{1,3})+", " " + exits[1]):
                tool.exits = [int(status) for status in re.findall(r"\d+", exits[1])]
            else:
                self.report(number, "list the exit statuses that mean success, as in `Exit: 0, 1`", "error")
        tool.description = " ".join(sentences)

    def declared_params(self, bullets: Lines, used: set[str] | None) -> dict[str, Param]:
        """The parameters that a tool's bullets describe. `used` has those of its command, if it has one."""
        params: dict[str, Param] = {}
        for number, text in bullets:
            with self.at(number):
                param = parse_param(text)
                if not re.fullmatch(r"\S+", param.name) or param.name in params:
                    raise ValueError(f"{param.name!r} is not a new one-word name: write `- name (notes): meaning`")
                params[param.name] = param
                if used is not None and param.name not in used:
                    self.report(number, f"the command never uses {{{{{param.name}}}}}")
        return params

    def read_params(self, tool: Tool, bullets: Lines, command_line: int) -> None:
        used = {name for part in tool.command for name in parameters_in(part.words)}
        ungrouped = {name for part in tool.command if not part.is_group for name in parameters_in(part.words)}
        params = self.declared_params(bullets, used if tool.command else None)
        for name in sorted(used - set(params)):
            params[name] = undeclared(name)
            self.report(command_line, f"{{{{{name}}}}} is not described: add a line `- {name}: its meaning`")
        for name, param in params.items():
            param.required = (param.required or name in ungrouped) and param.default is None
        tool.params = list(params.values())
