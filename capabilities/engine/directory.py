"""What `find_capability` gives when it has nothing to route: the list of cards, or a card or tool in full."""

from __future__ import annotations

import re
from collections.abc import Iterable

from capabilities.common.jsondata import text_of
from capabilities.common.tokens import clip
from capabilities.engine.cards.model import Card, Param, Tool, loose_name
from capabilities.engine.digest import Match, Route, size_of

DESCRIPTION_TOKENS = (60, 20, 0)  # tried in turn, until the reply fits
MEANING_TOKENS = 40


def param_line(param: Param, tokens: int) -> str:
    default = "" if param.default is None else f" (default {clip(text_of(param.default), MEANING_TOKENS)})"
    return f"  {param.name}: {clip(param.meaning, tokens)}{default}"


def in_full(tool: Tool, tokens: int) -> str:
    """A tool's signature, what it does, and what its parameters mean. With no tokens, the signature alone."""
    if not tokens:
        return tool.signature
    meant = [param for param in tool.params if param.meaning or param.default is not None]
    lines = [f"{tool.signature}: {clip(tool.description, 2 * tokens)}", *(param_line(param, tokens) for param in meant)]
    return "\n".join(lines)


def first_that_fits(routes: Iterable[Route], limit: int) -> Route:
    """Or else the last, for the cap to trim."""
    tried = []
    for route in routes:
        tried.append(route)
        if size_of(route) <= limit:
            break
    return tried[-1]


def list_cards(cards: list[Card], limit: int) -> Route:
    def listed(tokens: int) -> Route:
        matches = []
        for card in cards:
            names = [", ".join(tool.name for tool in card.tools)] if tokens else []
            matches.append(Match(card.name, 0, clip(re.split(r"\.\s", card.description)[0], tokens), names))
        return Route(
            "ok", matches, f"{len(cards):,} cards. Give a card's or a tool's name for its arguments.", listing=True
        )

    return first_that_fits(map(listed, DESCRIPTION_TOKENS), limit)


def describe_named(cards: list[Card], name: str, limit: int) -> Route | None:
    """The card of that name, or else each tool of that name, if there is any."""
    wanted = loose_name(name.strip("`'\" "))
    if " " in name.strip():
        return None
    chosen = {card: card.tools for card in cards if loose_name(card.name) == wanted}
    chosen = chosen or {card: [tool] for card in cards if (tool := card.tool_named(wanted))}

    def described(tokens: int) -> Route:
        matches = [
            Match(card.name, 1, card.description, [in_full(tool, tokens) for tool in tools])
            for card, tools in chosen.items()
        ]
        return Route("ok", matches, listing=True)

    return first_that_fits(map(described, DESCRIPTION_TOKENS), limit) if chosen else None


def look_up(cards: Iterable[Card], goal: str, limit: int) -> Route | None:
    """None for a goal that is a goal."""
    live = [card for card in cards if not card.refusal]
    return describe_named(live, goal, limit) if goal.strip() else list_cards(live, limit)
