"""Repairs, fills and guards the arguments of a call, and freezes it."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json, dump, text_of
from capabilities.common.tokens import clip
from capabilities.engine.brief import Brief
from capabilities.engine.calls.command import fill_command
from capabilities.engine.calls.filling import fill_from_goal, question
from capabilities.engine.calls.guard import allowed_path, allowed_url
from capabilities.engine.cards.model import Param, Tool
from capabilities.engine.cards.values import repair
from capabilities.engine.places import TOOLS
from capabilities.engine.routing.mentions import locate
from capabilities.engine.runs.run import Call, Run

MEANING_TOKENS = 30  # of a parameter that is asked for
LABEL_TOKENS = 120
LABEL_VALUE_CHARS = 300


def require_arguments(tool: Tool, values: Json) -> None:
    lacking = [param for param in tool.params if param.required and param.name not in values]
    if not lacking:
        return
    wanted = [f"{p.name} ({clip(p.meaning, MEANING_TOKENS)})" if p.meaning else p.name for p in lacking]
    summary = f"{tool.name} needs args: {', '.join(wanted)}."
    if lacking[0].type == "path" and not tool.write:
        summary += " Name the file in the goal, or give it a default in the card."
    raise Failure("needs_input", summary)


def visible(command: str) -> str:
    """A command in which nothing can hide from the person who approves it."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in command)


def label_of(tool: Tool, given: Json) -> str:
    arguments = ", ".join(f"{name}={text_of(value)[:LABEL_VALUE_CHARS]}" for name, value in given.items())
    return f"{tool.name}({clip(arguments, LABEL_TOKENS)})"


@dataclass(frozen=True)
class Preparer:
    roots: Sequence[Path]
    cards_folder: Path

    def guard_place(self, text: str, param: Param, tool: Tool, brief: Brief, *, is_from_goal: bool) -> str:
        if "url" in param.from_goal and ("path" not in param.from_goal or "://" in text):
            return allowed_url(text, brief)
        if tool.command:
            return allowed_path(text, self.roots)
        return locate(text, self.roots) if is_from_goal else text  # an MCP server guards its own paths

    def guard(self, tool: Tool, brief: Brief, given: Json, sent: Json) -> Json:
        """The guarded form of each path and URL that a host or a model gave. A default is the card's own."""
        guarded: Json = {}
        for param in tool.params:
            if param.is_place and param.name in given:
                value = given[param.name]
                places = [
                    self.guard_place(text_of(item), param, tool, brief, is_from_goal=param.name not in sent)
                    for item in (value if param.type == "list" else [value])
                ]
                guarded[param.name] = places if param.type == "list" else places[0]
        return guarded

    def prepare(self, run: Run, tool: Tool, args: Json, *, use_goal: bool = True) -> Call:
        """A write takes nothing from the goal."""
        repaired = repair(tool.params, args, write=tool.write)
        run.digest.notes += repaired.notes
        given = repaired.values
        if use_goal and not tool.write:
            given = fill_from_goal(run.card, tool, run.brief.goal, given, self.roots)
        values = {param.name: param.default for param in tool.params if param.default is not None} | given
        require_arguments(tool, values)
        values |= self.guard(tool, run.brief, given, repaired.values)
        label = label_of(tool, given)
        asked = question(run.brief.goal, tool, given)
        if not tool.command:
            return Call(
                tool,
                label,
                visible(f"{run.card.mcp}: {tool.name} {dump(values)}"),
                [],
                values,
                asked,
                repaired.has_unknown,
            )
        built_in = {"python": sys.executable, "tools": str(TOOLS), "here": str(self.cards_folder)}
        command = fill_command(tool, values | built_in)
        return Call(tool, label, visible(shlex.join(command.shown)), command.argv, values, asked, repaired.has_unknown)
