"""A file or folder that the brief names is used, or the reply says that it was not."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json, text_of
from capabilities.common.tokens import clip
from capabilities.engine.cards.model import Tool
from capabilities.engine.routing.clues import Clues
from capabilities.engine.routing.filling import places_in
from capabilities.engine.routing.mentions import composed, locate

NAMES_TOKENS = 40


def said_in(tool: Tool, clues: Clues, values: Json) -> str:
    """A call's values as text. To pass on the goal is not to open what it names."""
    passed_on = {param.name for param in tool.params if "goal" in param.from_goal} - clues.brief.args.keys()
    lists = [value if isinstance(value, list) else [value] for name, value in values.items() if name not in passed_on]
    return composed("\n".join(text_of(item) for items in lists for item in items))


def unused_paths(tool: Tool, clues: Clues, values: Json, roots: Sequence[Path]) -> list[str]:
    """The goal's paths that no value holds or lies inside."""
    named = [mention.text for mention in clues.mentions if mention.type == "path" and mention.is_meant]
    if not named:
        return []
    said = said_in(tool, clues, values)
    opened = [os.path.normpath(locate(place, roots)) + os.sep for place in places_in(tool, values)]

    def is_used(text: str) -> bool:
        place = os.path.normpath(locate(text, roots)) + os.sep
        is_said = re.search(rf"(?<![\w.-]){re.escape(composed(text))}(?![\w-]|\.\w)", said)
        return bool(is_said) or any(path.startswith(place) for path in opened)

    return [text for text in named if not is_used(text)]


def unused_note(tool: Tool, paths: list[str]) -> str:
    return f"{tool.name} did not open {clip(', '.join(paths), NAMES_TOKENS)}"


def refuse_stand_in(tool: Tool, given: Json, paths: list[str]) -> None:
    """A default never stands in for a named path. Only a write comes to this, since it takes none from the goal."""
    defaults = [param for param in tool.params if "path" in param.from_goal and param.default is not None]
    if paths and defaults and not places_in(tool, given):
        advice = f"Nothing was run: the goal names {clip(paths[0], NAMES_TOKENS)}, and args has no {defaults[0].name}."
        raise Failure("needs_input", f"{advice} Give it there.")
