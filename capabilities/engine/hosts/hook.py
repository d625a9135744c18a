"""A hook that runs after a host's tool: which outputs it replaces, and the shapes that each host sends and takes."""

from __future__ import annotations

import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass

from capabilities.common.jsondata import Json, as_object, encode, text_of
from capabilities.common.tokens import MAX_TOKEN_CHARS, estimate_tokens
from capabilities.engine import limits
from capabilities.engine.brief import HOST_TOOLS

MATCHERS = {"claude": "Bash|Grep|WebFetch|mcp__.*", "codex": "Bash|mcp__.*"}  # the tools after which it runs
TEXT_KEYS = ("stdout", "result", "content", "output")  # where the built-in tools keep their text
SMALL_ERRORS = 600  # characters of standard error that stay as they are
OWN_COMMAND = re.compile(r"(?:\bwaterline|\bserver\.py)['\"]? .*?\b(?:delegate|expand|find_capability|run)\b")
PRINTERS = ("cat", "sed", "head", "tail", "nl", "bat")
DATA_FILE = re.compile(r"\.(?:log|out|csv|tsv|jsonl|ndjson)(?:\.\d+)?$", re.IGNORECASE)  # nobody edits one by its text
FILE_WORD = re.compile(r"[^-\s].*\.[A-Za-z]\w*|(?:.*/)?[A-Z][A-Za-z]*file")


@dataclass(frozen=True)
class ToolUse:
    name: str
    input: Json
    response: object

    @classmethod
    def read(cls, sent: Json) -> ToolUse:
        return cls(text_of(sent.get("tool_name", "")), as_object(sent.get("tool_input")), sent.get("tool_response"))

    @property
    def shell_command(self) -> str:
        command = self.input.get("command", "")
        return str(command[-1]) if isinstance(command, list) and command else text_of(command)

    @property
    def shown(self) -> str:
        return self.shell_command or f"{self.name} {text_of(self.input)}"

    @property
    def goal(self) -> str:
        """Only a fetch says what it is for."""
        return text_of(self.input.get("prompt", ""))[: limits.MAX_GOAL]


def is_text_block(block: object) -> bool:
    return as_object(block).get("type") == "text"


def text_key(response: Json) -> str | None:
    return next((key for key in (*TEXT_KEYS, "file") if isinstance(response.get(key), (str, list, dict))), None)


def text_in(response: object) -> str:
    """What a response holds as text: itself, its text blocks, or the one field that has it."""
    if isinstance(response, list):
        return "\n".join(text_of(block.get("text", "")) for block in response if is_text_block(block))
    if isinstance(response, dict):
        key = text_key(response)
        return text_in(response[key]) if key else ""
    return response if isinstance(response, str) else ""


def with_text(response: object, text: str) -> object:
    """A response of the same shape with this in place of its text."""
    if isinstance(response, list):
        return [{"type": "text", "text": text}, *(block for block in response if not is_text_block(block))]
    if not isinstance(response, dict):
        return text
    key = text_key(response) or "content"
    changed = {name: value for name, value in response.items() if name != "structuredContent"}  # a host would show that
    if long_errors(response):
        changed["stderr"] = ""
    return changed | {key: with_text(response.get(key), text)}


def long_errors(response: object) -> str:
    errors = text_of(as_object(response).get("stderr", ""))
    return errors if len(errors) > SMALL_ERRORS else ""


def output_of(use: ToolUse) -> bytes:
    """All of the output. Claude Code cuts a long one, and names a file that has it whole."""
    whole = as_object(use.response).get("persistedOutputPath")
    if isinstance(whole, str) and os.path.isfile(whole):
        with suppress(OSError), open(whole, "rb") as file:
            return file.read(limits.MAX_OUTPUT + 1)
    return encode("\n".join(filter(None, [text_in(use.response), long_errors(use.response)])))


def is_source(path: object) -> bool:
    return isinstance(path, str) and bool(path) and not DATA_FILE.search(path)


def prints_source(command: str) -> bool:
    """Whether a command only prints files, at least one of which may be edited next."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = list(lexer) or [""]
    steps = [step.split("\0") for step in re.split(r"\0(?:&&|\|\||[|;])\0", "\0".join(words))]
    printing = [step for step in steps if step[0] not in ("cd", "echo")]
    if not all(os.path.basename(step[0]) in PRINTERS for step in printing):
        return False
    files = [word for step in printing for word in step[1:] if FILE_WORD.fullmatch(word) or os.path.isfile(word)]
    return any(map(is_source, files))


def must_stay(use: ToolUse) -> bool:
    """Waterline's own replies, and what an edit needs letter for letter."""
    if use.name.rpartition("__")[2] in HOST_TOOLS or use.name == "apply_patch" or OWN_COMMAND.search(use.shell_command):
        return True
    if "read" in use.name.lower():
        return is_source(use.input.get("file_path") or use.input.get("path"))
    with suppress(ValueError):  # a command that cannot be split is no plain one
        return bool(use.shell_command) and prints_source(use.shell_command)
    return False


def is_replaced(use: ToolUse, over: int) -> bool:
    text = text_in(use.response) + long_errors(use.response)
    is_large = len(text) > over and (len(text) > over * MAX_TOKEN_CHARS or estimate_tokens(text) > over)
    return is_large and not must_stay(use)


def replacement(host: str, use: ToolUse, text: str) -> Json:
    """What the hook prints. Claude Code ignores a replacement that has not the tool's own shape."""
    if host == "codex":
        return {"continue": False, "stopReason": text}
    updated = with_text(use.response, text)
    return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": updated}}


def how_to_expand(own_command: list[str], handle: str) -> str:
    expand = shlex.join([*own_command, "expand", handle])
    options = "--query '/regex/' --around 3, --lines 10-40, or --sql 'SELECT … FROM lines' (or data, for records)"
    return f"Waterline stored this output. For more of it: {expand} with {options}"


def settings_entry(host: str, command: list[str]) -> Json:
    hook = {"type": "command", "command": shlex.join(command)}
    return {"hooks": {"PostToolUse": [{"matcher": MATCHERS[host], "hooks": [hook]}]}}
