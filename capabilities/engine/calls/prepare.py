"""Repairs, fills and guards the arguments of a call, and freezes it."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json, dump, text_of
from capabilities.common.tokens import clip
from capabilities.engine.calls.command import fill_command
from capabilities.engine.calls.guard import allowed_path, allowed_url, named_sites
from capabilities.engine.calls.unused import refuse_stand_in, unused_note, unused_paths
from capabilities.engine.cards.model import Param, Tool
from capabilities.engine.cards.values import Repaired, repair
from capabilities.engine.places import TOOLS
from capabilities.engine.routing.clues import Clues, read_clues
from capabilities.engine.routing.filling import fill_from_brief, misnamed_place, question
from capabilities.engine.routing.mentions import locate, respelled
from capabilities.engine.runs.run import Call, Run

MEANING_TOKENS = 30  # of a parameter that is asked for
NAME_TOKENS = 12
LABEL_TOKENS = 120
LABEL_VALUE_CHARS = 300


def is_absent(param: Param, values: Json) -> bool:
    """With an empty list of paths, a program would look wherever it does by default, past the guard."""
    return param.name not in values or (param.is_place and values[param.name] == [])


def require_arguments(tool: Tool, values: Json) -> None:
    lacking = [param for param in tool.params if param.required and is_absent(param, values)]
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


def repaired_args(tool: Tool, args: Json, clues: Clues | None) -> Repaired:
    """A read keeps a place that came under a wrong name, or its default would stand in for it."""
    misnamed = misnamed_place(tool, clues) if clues and not tool.write else None
    if not misnamed:
        return repair(tool.params, args, write=tool.write)
    wrong, param = misnamed
    others = {name: value for name, value in args.items() if name not in (wrong, param.name)}
    repaired = repair(tool.params, others | {param.name: args[wrong]})
    return replace(repaired, notes=[f"{clip(wrong, NAME_TOKENS)} read as {param.name}", *repaired.notes])


@dataclass(frozen=True)
class Preparer:
    roots: Sequence[Path]
    cards_folder: Path

    def guard_place(self, text: str, param: Param, tool: Tool, sites: set[str], *, is_from_goal: bool) -> str:
        if "url" in param.from_goal and ("path" not in param.from_goal or "://" in text):
            return allowed_url(text, sites)
        if tool.command:
            return allowed_path(text, self.roots)
        return locate(text, self.roots) if is_from_goal else respelled(text, self.roots)  # its server has the guard

    def guard(self, run: Run, tool: Tool, given: Json, sent: Json) -> Json:
        """The guarded form of each path and URL that a host or a model gave. A default is the card's own."""
        params = [param for param in tool.params if param.is_place and param.name in given]
        sites = named_sites(run.brief) if any("url" in param.from_goal for param in params) else set()
        guarded: Json = {}
        for param in params:
            items = given[param.name] if param.type == "list" else [given[param.name]]
            places = []
            for item in items:
                run.clock.check()  # a list may be long
                places.append(self.guard_place(text_of(item), param, tool, sites, is_from_goal=param.name not in sent))
            guarded[param.name] = places if param.type == "list" else places[0]
        return guarded

    def prepare(self, run: Run, tool: Tool, args: Json, *, use_goal: bool = True) -> Call:
        """Without `use_goal`, the call takes nothing from the brief. Nor does a write, ever."""
        clues = read_clues(replace(run.brief, args=args), self.roots) if use_goal else None
        repaired = repaired_args(tool, args, clues)
        run.digest.notes += repaired.notes
        given = repaired.values
        if clues and not tool.write:
            given = fill_from_brief(run.card, tool, clues, given)
        values = {param.name: param.default for param in tool.params if param.default is not None} | given
        require_arguments(tool, values)
        values |= self.guard(run, tool, given, repaired.values)
        if clues and (unused := unused_paths(tool, clues, given, self.roots)):
            refuse_stand_in(tool, given, unused)
            run.digest.notes.append(unused_note(tool, unused))
        shown, argv = self.command_of(run, tool, values)
        asked = question(clues.brief.goal if clues else run.brief.goal, tool, given)
        label = label_of(tool, given)
        return Call(tool, label, visible(shown), argv, values, asked, repaired.has_unknown, tuple(given))

    def command_of(self, run: Run, tool: Tool, values: Json) -> tuple[str, list[str]]:
        """A call as a person sees it, and its words if it runs a program."""
        if not tool.command:
            return f"{run.card.mcp}: {tool.name} {dump(values)}", []
        built_in = {"python": sys.executable, "tools": str(TOOLS), "here": str(self.cards_folder)}
        command = fill_command(tool, values | built_in)
        return shlex.join(command.shown), command.argv
