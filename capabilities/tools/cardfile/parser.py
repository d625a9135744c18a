"""A card's markdown to the record that the server loads. Whatever is wrong becomes a problem with its line."""

from __future__ import annotations

import contextlib
import re
import unicodedata
from collections.abc import Iterator

from cardfile.commands import parameters_in, parse_command
from cardfile.markdown import Lines, MarkdownError, Section, numbered, split_blocks, split_front_matter, split_sections
from cardfile.params import Json, literal, new_param, parse_param, signature, unquoted

MAX_MESSAGE = 300  # characters; a message may quote the card
TOOL_HEADING = re.compile(r"(read|write)\s+tool\s*:\s*`?([\w.-]{1,128})`?", re.IGNORECASE)
SETTING_LINES = (
    "description",
    "budget (integer, 1..1e9)",
    "steps (integer, 1..1000)",
    "timeout (number, 0.01..1e6)",
    "max_tokens (integer)",
    "draft (boolean)",
    "mcp",
)
SETTINGS = {param["name"]: param for param in map(parse_param, SETTING_LINES)}
LIST_SETTINGS = {"takes": r"[^,]+", "env": r"[^,\s]+", "trusted": r"[^,\s]+"}  # each with the pattern of one item
REPLY_TOKENS = (100, 8000)


class CardReader:
    """Reads one card. An error spoils its own line or section only, so that one check shows them all."""

    def __init__(self, text: str) -> None:
        self.settings: Json = {}
        self.body: Json = {"instructions": "", "examples": {}, "not_for": {}, "returns": []}
        self.tools: dict[str, Json] = {}
        self.tool_lines: dict[str, int] = {}
        self.problems: list[Json] = []
        with self.at(1):
            front_matter, rest = split_front_matter(numbered(text))
            for number, line in front_matter:
                with self.at(number):
                    self.read_setting(number, line)
            opening, *sections = split_sections(rest)
            self.body["instructions"] = "\n".join(line for _, line in opening.lines).strip()
            for section in sections:
                with self.at(section.line):
                    self.read_section(section)

    @property
    def broken(self) -> bool:
        return any(problem["level"] == "error" for problem in self.problems)

    def report(self, line: int, message: str, level: str = "warning") -> None:
        self.problems.append({"line": line, "level": level, "message": message[:MAX_MESSAGE]})

    @contextlib.contextmanager
    def at(self, line: int) -> Iterator[None]:
        """A ValueError in this block becomes an error on that line, and reading goes on."""
        try:
            yield
        except ValueError as error:
            self.report(error.line if isinstance(error, MarkdownError) else line, str(error), "error")

    def read_setting(self, number: int, line: str) -> None:
        key, colon, value = line.partition(":")
        key, value = key.strip().lower().replace("-", "_"), unquoted(value)
        if not colon:
            raise ValueError("front matter is flat `key: value`, one to a line")
        if key in LIST_SETTINGS:
            items = re.findall(LIST_SETTINGS[key], re.sub(r"^\[(.*)\]$", r"\1", value))
            self.settings[key] = [unquoted(item) for item in items]
        elif key not in SETTINGS:
            self.report(number, f"unknown key {key!r}: the keys are {', '.join([*SETTINGS, *LIST_SETTINGS])}")
        elif value:
            self.settings[key] = literal(SETTINGS[key], value)
            if key == "max_tokens":
                self.settings[key] = min(max(self.settings[key], REPLY_TOKENS[0]), REPLY_TOKENS[1])

    def read_section(self, section: Section) -> None:
        title = " ".join(section.heading.lower().rstrip(":").split())
        bullets = split_blocks(section.lines).bullets
        if tool := TOOL_HEADING.fullmatch(section.heading):
            self.read_tool(tool[2], tool[1].lower() == "write", section)
        elif re.match(r"(\w+ )?tool\b", title):
            raise ValueError("head a tool `## Read tool: its_name` or `## Write tool: its_name`; there is no default")
        elif title in ("examples", "not for"):
            composed = {unicodedata.normalize("NFC", unquoted(text)): number for number, text in bullets}  # as in goals
            self.body[title.replace(" ", "_")] |= composed
        elif title == "returns":
            for number, text in bullets:
                with self.at(number):
                    self.body["returns"].append((parse_param(text)["name"], text))
        else:
            self.report(section.line, f"the section {title!r} is not read: use Examples, Not for, Returns or a tool")

    def read_tool(self, name: str, write: bool, section: Section) -> None:
        if name in self.tools:
            raise ValueError(f"there are two tools named {name}: rename one")
        prose, bullets, code = split_blocks(section.lines)
        tool: Json = {"name": name, "write": write, "command": [], "exits": [0]}
        tool["description"] = " ".join(self.read_prose(tool, prose))
        with self.at(code[0][0] if code else section.line):
            tool["command"] = parse_command("\n".join(text for _, text in code))
            if not tool["command"] and not self.settings.get("mcp"):
                raise ValueError(f"{name} has no command: add one, indented by four spaces or fenced")
        tool["params"] = self.read_params(tool, bullets, code)
        tool["signature"] = signature(name, tool["params"], write)
        self.tools[name], self.tool_lines[name] = tool, section.line

    def read_prose(self, tool: Json, prose: Lines) -> Iterator[str]:
        """The lines that describe a tool. Its `Exit:` line is taken out."""
        for number, text in prose:
            if not (exits := re.fullmatch(r"\s*exit:(.*)", text, re.IGNORECASE)):
                yield text.strip()
            elif re.fullmatch(r"([, ]+\d{1,3})+", " " + exits[1]):
                tool["exits"] = [int(status) for status in re.findall(r"\d+", exits[1])]
            else:
                self.report(number, "list the exit statuses that mean success, as in `Exit: 0, 1`", "error")

    def read_params(self, tool: Json, bullets: Lines, code: Lines) -> list[Json]:
        used = {name for _, words in tool["command"] for name in parameters_in(words)}
        bare = {name for is_group, words in tool["command"] if not is_group for name in parameters_in(words)}
        params: dict[str, Json] = {}
        for number, text in bullets:
            with self.at(number):
                param = parse_param(text)
                if not re.fullmatch(r"\S+", name := param["name"]) or name in params:
                    raise ValueError(f"{name!r} is not a new one-word name: write `- name (notes): meaning`")
                params[name] = param
                if tool["command"] and name not in used:
                    self.report(number, f"the command never uses {{{{{name}}}}}")
        for name in sorted(used - set(params)):
            params[name] = new_param(name, name if name in ("path", "url") else "text")
            self.report(code[0][0], f"{{{{{name}}}}} is not described: add a line `- {name}: its meaning`")
        for name, param in params.items():
            param["required"] = (param["required"] or name in bare) and param["default"] is None
        return list(params.values())
