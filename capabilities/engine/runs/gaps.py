"""The goals that found no card."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from capabilities.common.files import append_line, log_lines, log_values
from capabilities.common.jsondata import Json
from capabilities.engine.digest import Route
from capabilities.engine.routing.features import COMMON, stem, words_of
from capabilities.engine.runs.events import Event
from capabilities.engine.runs.store import RunStore

LOG = "abstains.jsonl"
RECENT_ENTRIES = 5000  # that are read; older ones stay in the log
MAX_GOALS = 1000  # each is routed again


@dataclass(frozen=True)
class Gap:
    goal: str  # its commonest wording
    count: int
    last: float
    goals: list[str]
    words: list[str] | None = None  # that it turns on


def log_gap(store: RunStore, event: Event) -> None:
    with suppress(OSError):  # a full disk must not stop routing
        store.secure()
        append_line(store.folder / LOG, event.flat())


def logged_gaps(artifacts: Path) -> list[Gap]:
    """The latest goals, most frequent first. Those that differ only in letter case or punctuation are one."""
    groups: dict[str, list[Json]] = defaultdict(list)
    for entry in reversed(log_values(log_lines(artifacts / LOG)[-RECENT_ENTRIES:])):
        groups[" ".join(re.findall(r"\w+", entry["goal"].casefold()))].append(entry)
    gaps = []
    for entries in sorted(groups.values(), key=len, reverse=True)[:MAX_GOALS]:
        goals = [goal for goal, _ in Counter(entry["goal"] for entry in entries).most_common()]
        gaps.append(Gap(goals[0], len(entries), entries[0]["time"], goals))
    return gaps


def open_gaps(artifacts: Path, route: Callable[[str], Route]) -> list[Gap]:
    """Those that still find no card."""
    gaps = [gap for gap in logged_gaps(artifacts) if route(gap.goal).status != "ok"]
    return [replace(gap, words=sorted(set(map(stem, words_of(gap.goal))) - COMMON)) for gap in gaps]
