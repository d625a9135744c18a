"""The cards in a home, and their router, kept in step with the disk."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.tokens import clip
from capabilities.engine.brief import Brief
from capabilities.engine.cards.files import git_states
from capabilities.engine.cards.listing import CardEntry, card_entry
from capabilities.engine.cards.loading import read_card
from capabilities.engine.cards.model import Card, read_only_refusal
from capabilities.engine.digest import Route
from capabilities.engine.routing.index import Index
from capabilities.engine.routing.router import Router, Thresholds

Stamp = tuple[int, int, int]


def read_stamps(folder: Path) -> dict[str, Stamp]:
    """For each card's file, what changes whenever it does."""
    stamps = {}
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".md") and not entry.name.startswith("."):
                with suppress(OSError):  # deleted this moment
                    status = entry.stat()
                    stamps[entry.name.removesuffix(".md")] = (status.st_ctime_ns, status.st_size, status.st_ino)
    return stamps


class Catalogue:
    """Nothing is read until it is needed, so that a process which needs no card does not wait for them."""

    def __init__(self, folder: Path, roots: Sequence[Path], thresholds: Thresholds, *, read_only: bool = False) -> None:
        self.folder = folder
        self.read_only = read_only
        self.lock = threading.RLock()
        self.stamps: dict[str, Stamp] | None = None  # None until the first reading
        self.known: dict[str, Card] = {}  # replaced, never changed, so that a reader needs no lock
        self.latest = Router(Index(), roots, thresholds)
        self.is_indexed = False  # whether that router has the known cards

    def read(self, name: str) -> Card:
        """A write that no card has can be neither routed nor run, by a host or by a tiny agent."""
        card = read_card(self.folder, name)
        return card.without_writes() if self.read_only else card

    def refresh(self) -> list[str]:
        """Read the cards that changed on disk, and name them. The first reading is no change."""
        with self.lock:
            before = self.stamps
            stamps = read_stamps(self.folder)
            changed = sorted({name for name, _ in stamps.items() ^ (before or {}).items()})
            if changed:
                cards = self.known | {name: self.read(name) for name in changed if name in stamps}
                self.known = {name: cards[name] for name in sorted(stamps)}
                self.is_indexed = False
            self.stamps = stamps
            return [] if before is None else changed

    def cards(self) -> dict[str, Card]:
        if self.stamps is None:
            self.refresh()
        return self.known

    def router(self) -> Router:
        """Goals that come during an update wait for that one, and make no other."""
        with self.lock:
            cards = self.cards()
            if not self.is_indexed:
                self.latest = self.latest.of(cards.values())
                self.is_indexed = True
            return self.latest

    def router_with(self, card: Card) -> Router:
        """The router as it would be with an unsaved card. A draft counts as live, so that its author can try it."""
        cards = self.cards() | {card.name: replace(card, draft=False)}
        return self.router().of(cards.values())

    def route(self, goal: str) -> Route:
        return self.router().route(goal)

    def route_brief(self, brief: Brief) -> Route:
        return self.router().route_brief(brief)

    def entries(self) -> dict[str, CardEntry]:
        states = git_states(self.folder)
        return {name: card_entry(card, states.get(f"{name}.md", "")) for name, card in self.cards().items()}

    def live_card(self, name: str) -> Card:
        """The card that a route led to, which may have changed since."""
        card = self.cards().get(name)
        if not card:
            raise Failure("needs_input", f"The card {name} was deleted just now. Delegate again.", retry=True)
        if card.refusal:
            raise card.refusal
        return card

    def named_card(self, brief: Brief) -> Card | None:
        """The card that a brief names, by its own name or by that of a tool which no other card has."""
        cards = self.cards()
        owners = [card for card in cards.values() if brief.tool and not card.refusal and card.tool_named(brief.tool)]
        if not owners and any(brief.tool in card.withheld for card in cards.values()):
            raise read_only_refusal(brief.tool)
        if brief.capability:
            for name in (brief.capability, re.sub("[_ ]", "-", brief.capability.lower())):
                if name in cards:
                    return self.live_card(name)
            nearest = ", ".join(match.capability for match in self.route_brief(brief).matches)
            wrong = clip(brief.capability, 20)
            raise Failure("needs_input", f"There is no capability {wrong!r}. Leave it out, or try: {nearest}.")
        return owners[0] if len(owners) == 1 else None
