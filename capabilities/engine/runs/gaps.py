"""The goals that found no card: their log, their groups, and what the owner has set aside."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.files import append_line, log_lines, log_values
from capabilities.common.jsondata import Json, text_of
from capabilities.engine.cards.model import Card
from capabilities.engine.catalogue import Catalogue
from capabilities.engine.digest import Route
from capabilities.engine.routing.features import COMMON, stem, words_of
from capabilities.engine.runs.events import Event
from capabilities.engine.runs.store import RunStore
from capabilities.engine.runs.topics import group_by_topic, topics_of

LOG = "abstains.jsonl"
MARKS_LOG = "gap-marks.jsonl"
MARKS = ("apart", "dismissed", "none")
RECENT_ENTRIES = 5000  # that are read; older ones stay in the log
MAX_GOALS = 1000  # each is routed again


@dataclass(frozen=True)
class Gap:
    goal: str  # its commonest wording
    count: int
    last: float
    goals: list[str]
    words: list[str] | None = None  # that it turns on


@dataclass(frozen=True)
class Group:
    topic: str
    count: int
    last: float
    gaps: list[Gap]
    is_apart: bool  # the owner took its one goal out of a group
    drafts: list[str]  # the cards that are begun for it


@dataclass(frozen=True)
class Wishes:
    groups: list[Group]
    dismissed: list[Gap]


def key_of(goal: str) -> str:
    """Goals that differ only in letter case or punctuation are one."""
    return " ".join(re.findall(r"\w+", goal.casefold()))


def log_gap(store: RunStore, event: Event) -> None:
    with suppress(OSError):  # a full disk must not stop routing
        store.secure()
        append_line(store.folder / LOG, event.flat())


def logged_gaps(artifacts: Path) -> list[Gap]:
    """The latest goals, most frequent first."""
    groups: dict[str, list[Json]] = defaultdict(list)
    for entry in reversed(log_values(log_lines(artifacts / LOG)[-RECENT_ENTRIES:])):
        groups[key_of(entry["goal"])].append(entry)
    gaps = []
    for entries in sorted(groups.values(), key=len, reverse=True)[:MAX_GOALS]:
        goals = [goal for goal, _ in Counter(entry["goal"] for entry in entries).most_common()]
        gaps.append(Gap(goals[0], len(entries), entries[0]["time"], goals))
    return gaps


def open_gaps(artifacts: Path, route: Callable[[str], Route]) -> list[Gap]:
    """Those that still find no card."""
    gaps = [gap for gap in logged_gaps(artifacts) if route(gap.goal).status != "ok"]
    return [replace(gap, words=sorted(set(map(stem, words_of(gap.goal))) - COMMON)) for gap in gaps]


def mark_goals(artifacts: Path, sent: Json) -> None:
    """Take goals out of their groups, dismiss them, or undo either. A goal's latest mark stands."""
    goals = sent.get("goals")
    if not isinstance(goals, list) or sent.get("mark") not in MARKS:
        raise Failure("bad_request", f"Send a list of `goals`, and a `mark`: {', '.join(MARKS)}.")
    append_line(artifacts / MARKS_LOG, {key_of(text_of(goal)): sent["mark"] for goal in goals})


def group_of(topic: str, gaps: list[Gap], drafts: Iterable[Card], *, is_apart: bool) -> Group:
    """A draft is begun for a group if it has one of its goals as an example, or is named after its topic."""
    keys = {key_of(gap.goal) for gap in gaps}
    begun = [
        card.name
        for card in drafts
        if not keys.isdisjoint(map(key_of, card.examples)) or stem(topic) in topics_of(card.name)
    ]
    return Group(topic, sum(gap.count for gap in gaps), max(gap.last for gap in gaps), gaps, is_apart, begun)


def grouped_gaps(artifacts: Path, catalogue: Catalogue) -> Wishes:
    """The open gaps by topic, most wanted first."""
    marks = {key: mark for entry in log_values(log_lines(artifacts / MARKS_LOG)) for key, mark in entry.items()}
    marked: dict[str, dict[str, Gap]] = defaultdict(dict)
    for gap in open_gaps(artifacts, catalogue.route):
        marked[marks.get(key_of(gap.goal), "none")][gap.goal] = gap
    drafts = [card for card in catalogue.cards().values() if card.draft]
    groups = [
        group_of(topic, [marked["none"][goal] for goal in goals], drafts, is_apart=False)
        for topic, goals in group_by_topic(list(marked["none"]))
    ]
    groups += [group_of("", [gap], drafts, is_apart=True) for gap in marked["apart"].values()]
    groups.sort(key=lambda group: (-group.count, -group.last))
    return Wishes(groups, list(marked["dismissed"].values()))
