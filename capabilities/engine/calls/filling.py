"""What a goal gives to the open parameters of a read."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from capabilities.common.jsondata import Json
from capabilities.engine.cards.model import Card, Param, Tool
from capabilities.engine.routing.mentions import Mention, find_mentions, narrowness, without_places


def places_in(tool: Tool, values: Json) -> list[str]:
    """The paths and URLs among a call's values."""
    places: list[str] = []
    for param in tool.params:
        if param.is_place and param.name in values:
            value = values[param.name]
            places += map(str, value) if param.type == "list" else [str(value)]
    return places


def question(goal: str, tool: Tool, values: Json) -> str:
    """A goal without the URLs and paths that a call uses."""
    return without_places(goal, places_in(tool, values))


def takes(param: Param, mention: Mention) -> bool:
    """What only looks like a file or URL fills only a parameter that must have one."""
    return mention.type in param.from_goal and (mention.sure or param.required)


def fill_from_goal(card: Card, tool: Tool, goal: str, given: Json, roots: Sequence[Path]) -> Json:
    """Give each open parameter a URL or file that the goal names, a list all that are left, or else the goal itself."""
    values = dict(given)
    mentions = sorted(find_mentions(goal, roots), key=lambda mention: (not mention.sure, -narrowness(card, mention)))
    open_params = [param for param in tool.params if param.name not in given]
    for param in open_params:
        used = places_in(tool, values)
        texts = [mention.text for mention in mentions if takes(param, mention) and mention.text not in used]
        if texts:
            values[param.name] = list(dict.fromkeys(texts)) if param.type == "list" else texts[0]
    rest = question(goal, tool, values)
    for param in open_params:
        if "goal" in param.from_goal:
            values.setdefault(param.name, rest)
    return values
