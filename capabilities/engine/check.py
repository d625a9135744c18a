"""The problems of cards by file and line, once each example and `Not for` line has been routed as a test."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from capabilities.engine.cards.listing import CardOutline, card_outline
from capabilities.engine.cards.loading import card_of
from capabilities.engine.cards.model import Card, Problem
from capabilities.engine.catalogue import Catalogue
from capabilities.engine.digest import Route
from capabilities.engine.routing.router import Router


@dataclass(frozen=True)
class Report:
    status: Literal["ok", "error"]
    problems: list[Problem]
    summary: str


@dataclass(frozen=True)
class Trial:
    """What an unsaved card would bring: its problems, where a goal would go, and what is read in it."""

    problems: list[Problem]
    route: Route | None
    card: CardOutline | None = None


def example_problem(router: Router, card: Card, text: str, line: int) -> Problem | None:
    route = router.route(text)
    if route.status == "abstain":
        return Problem(line, "warning", f"{text!r} routes to no card")
    winner = router.cards[route.matches[0].capability]
    if winner.name != card.name:
        is_imported = card.mcp or winner.mcp  # such cards overlap by nature, and their user did not write them
        return Problem(line, "warning" if is_imported else "error", f"{text!r} routes to {winner.name}")
    if route.status == "ambiguous":
        return Problem(line, "warning", f"{text!r} fits {route.matches[1].capability} as well as this card")
    return None


def routing_problems(router: Router, card: Card) -> Iterator[Problem]:
    """A card's examples must come home, and its `Not for` lines must not."""
    for text, line in card.not_for.items():
        route = router.route(text)
        if route.status != "abstain" and route.matches[0].capability == card.name:
            yield Problem(line, "error", f"{text!r} is under Not for, but routes to this card")
    for text, line in card.examples.items():
        if problem := example_problem(router, card, text, line):
            yield problem


def problems_of(folder: Path, router: Router, card: Card) -> list[Problem]:
    found = list(card.problems)
    if card.name in router.cards:
        found += routing_problems(router, card)
    path = folder / f"{card.name}.md"
    file = os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
    return [replace(problem, file=file) for problem in sorted(found, key=lambda problem: problem.line)]


def report(cards: Iterable[Card], problems: list[Problem]) -> Report:
    errors = sum(problem.level == "error" for problem in problems)
    lines = [f"{problem.file}:{problem.line}: {problem.level}: {problem.message}" for problem in problems]
    lines.append(f"cards: {len(list(cards))}, errors: {errors}, warnings: {len(problems) - errors}")
    return Report("error" if errors else "ok", problems, "\n".join(lines))


def check_cards(catalogue: Catalogue) -> Report:
    cards = catalogue.cards().values()
    router = catalogue.router()
    return report(cards, [problem for card in cards for problem in problems_of(catalogue.folder, router, card)])


def try_card(catalogue: Catalogue, name: str, data: bytes | None, goal: str) -> Trial:
    """Nothing is stored. Without a card's text, the goal is tried against the saved cards."""
    if data is None:
        return Trial([], catalogue.route(goal) if goal else None)
    card = card_of(catalogue.folder, name, data)
    router = catalogue.router_with(card)
    return Trial(problems_of(catalogue.folder, router, card), router.route(goal) if goal else None, card_outline(card))


@lru_cache(maxsize=1)
def problems_under(catalogue: Catalogue, router: Router) -> dict[str, list[Problem]]:
    """Routing every example is slow. Any change to a card makes a new router, so the result holds until then."""
    return {
        name: problems_of(catalogue.folder, catalogue.router_with(card) if card.draft else router, card)
        for name, card in catalogue.cards().items()
    }


def problems_by_card(catalogue: Catalogue) -> dict[str, list[Problem]]:
    """What `try_card` gives for each saved card. Unlike `check`, it routes a draft's examples too."""
    return problems_under(catalogue, catalogue.router())
