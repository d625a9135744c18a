"""Which tool of a card a brief gets."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json
from capabilities.common.tokens import clip
from capabilities.engine import limits
from capabilities.engine.brief import Brief
from capabilities.engine.cards.model import Card, Tool
from capabilities.engine.cards.values import repair
from capabilities.engine.routing.features import COMMON, features, words_of
from capabilities.engine.routing.mentions import Mention, find_mentions

DESCRIPTION_CHARS = 600  # what comes later is detail
NAME_WEIGHT = 2  # of a word in a tool's name, beside 1 for one in its description
PLACE_BONUS = 1.5  # for having a use for the goal's file or URL
LONE_PLACE_BONUS = 0.5  # the same, when no word fits
UNFILLED_PENALTY = 0.5  # for each required parameter of a read that nothing fills
ARGUMENT_BONUS = 3  # for each of the brief's arguments that it takes
NAMED_BONUS = 20
WRITE_PENALTY = 0.1  # a tie goes to the read


@dataclass(frozen=True)
class Choice:
    tools: list[Tool]  # best first
    named: Tool | None = None  # by the brief
    doubt: Failure | None = None  # why the best is not to be run without a model's or the host's say


def vocabulary(tool: Tool) -> dict[str, int]:
    description = tool.description[:DESCRIPTION_CHARS].split("Not for")[0]
    weights = dict.fromkeys(features(words_of(description)), 1)
    return weights | dict.fromkeys(features(words_of(tool.words)), NAME_WEIGHT)


def filling(tool: Tool, args: Json, places: set[str], *, words_fit: bool) -> float:
    """What a tool gains or loses by how well the brief fills its parameters."""
    given = repair(tool.params, args).values
    open_params = [param for param in tool.params if param.name not in given]
    score: float = ARGUMENT_BONUS * len(given)
    if any(places.intersection(param.from_goal) for param in open_params):
        score += PLACE_BONUS if words_fit else LONE_PLACE_BONUS
    if tool.write:
        return score - WRITE_PENALTY
    offered = {"goal", *places}
    unfilled = [param for param in open_params if param.required and offered.isdisjoint(param.from_goal)]
    return score - UNFILLED_PENALTY * len(unfilled)


def rank_tools(card: Card, goal: str, args: Json, mentions: list[Mention]) -> list[Tool]:
    """The five tools of a card that fit the goal and the arguments best. Ties keep the card's order."""
    if len(card.tools) == 1:
        return card.tools
    wanted = {key: weight for key, weight in features(words_of(goal)).items() if key not in COMMON}
    places = {mention.type for mention in mentions if mention.sure}
    vocabularies = {tool.name: vocabulary(tool) for tool in card.tools}
    spread = Counter(itertools.chain(*vocabularies.values()))
    spoken = re.findall(r"[\w-]+", goal)

    def fit(tool: Tool) -> float:
        words = vocabularies[tool.name].items()
        score = sum(wanted.get(key, 0) * weight / math.sqrt(spread[key]) for key, weight in words)
        score += filling(tool, args, places, words_fit=score > 0)
        if not tool.name.isalpha() and tool.name in spoken:
            score += NAMED_BONUS
        return score

    return sorted(card.tools, key=fit, reverse=True)[: limits.MAX_TOOLS]


def choose_tools(card: Card, brief: Brief, roots: Sequence[Path]) -> Choice:
    """The tools to offer, with the named one first. A write that the brief did not name is never run unasked."""
    tools = rank_tools(card, brief.goal, brief.args, find_mentions(brief.goal, roots))
    if named := card.tool_named(brief.tool):
        others = [tool for tool in tools if tool is not named]
        return Choice([named, *others][: limits.MAX_TOOLS], named)
    if tools and tools[0].write:
        advice = f"{tools[0].name} fits best, but it writes. To run it, give `tool` and `args`."
        return Choice(tools, doubt=Failure("needs_input", advice))
    return Choice(tools)


def require_a_tool(card: Card, brief: Brief, choice: Choice) -> None:
    """Nothing stands in for a tool that the brief names and the card lacks."""
    if not choice.tools or (brief.tool and not choice.named):
        raise Failure("needs_input", f"{card.name} has no tool {clip(brief.tool, 20)}".strip() + ".")
