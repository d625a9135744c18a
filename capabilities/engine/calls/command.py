"""A tool's command with its values in place, as it is run and as it is shown."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json, text_of
from capabilities.common.tokens import clip
from capabilities.engine.cards.model import Tool, Words
from capabilities.engine.cards.values import NUMBER

SLOT = re.compile(r"\{\{(?P<parameter>[\w-]+)\}\}|\$\{(?P<variable>\w+)\}")


@dataclass
class Command:
    argv: list[str] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)  # with variables unexpanded
    has_dashes: bool = False  # after `--`, no word is an option

    def add(self, word: str, values: Json) -> None:
        def as_shown(slot: re.Match[str]) -> str:
            return text_of(values[slot["parameter"]]) if slot["parameter"] else slot[0]

        def as_run(slot: re.Match[str]) -> str:
            return as_shown(slot) if slot["parameter"] else variable(slot["variable"])

        shown = SLOT.sub(as_shown, word)
        if shown.startswith("-") and not (word.startswith("-") or self.has_dashes or NUMBER.fullmatch(shown)):
            raise Failure("bad_argument", f"{clip(shown, 20)!r} would be read as an option. Leave out the dash.")
        self.argv.append(SLOT.sub(as_run, word))
        self.shown.append(shown)
        self.has_dashes |= shown == "--"


def variable(name: str) -> str:
    if name not in os.environ:
        raise Failure("missing_variable", f"The card needs the variable {name}. Set it, and restart Waterline.")
    return os.environ[name]


def kept_words(part: Words, values: Json) -> list[str]:
    """In a group, a true boolean leaves just its flag."""
    if len(part.words) == 1:
        return part.words
    return [word for word in part.words if not (word.startswith("{{") and values.get(word[2:-2]) is True)]


def repetitions(tool: Tool, part: Words, values: Json) -> Iterator[Json]:
    """The values for each copy of a part: none for a group with an absent or false value, and several for a list."""
    used = {name: values.get(name) for word in part.words for name, _ in SLOT.findall(word) if name}
    if part.is_group and any(value is None or value is False for value in used.values()):
        return
    listed = next((param.name for param in tool.params if param.type == "list" and param.name in used), None)
    if listed is None:
        yield used
        return
    for item in values[listed]:
        yield used | {listed: item}


def fill_command(tool: Tool, values: Json) -> Command:
    command = Command()
    for part in tool.command:
        words = kept_words(part, values)
        for used in repetitions(tool, part, values):
            for word in words:
                command.add(word, used)
    return command
