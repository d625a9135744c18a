"""Reads and tidies the logs in an artifacts folder, for the server.

runs prints a page of the history, newest first. abstains counts the goals that found no card. prune deletes old runs.
"""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import json
import re
import shutil
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from script import run

Json = dict[str, Any]

MAX_RUNS = 2000  # in one page
RECENT_ABSTAINS = 5000  # entries read; older ones stay in the log
MAX_GOALS = 1000  # the server routes each again
OUTLINE_KEYS = ("handle", "goal", "capability", "started", "seconds")


def log_lines(path: Path) -> list[bytes]:
    return path.read_bytes().split(b"\n")[1:] if path.exists() else []


def values(lines: list[bytes]) -> list[Any]:
    """The lines of a log as values, less any that a crash or a full disk tore."""
    found = []
    for line in lines:
        with contextlib.suppress(ValueError):
            found.append(json.loads(line))
    return found


def is_live(folder: Path) -> bool:
    """The process that owns a run holds a lock on its raw file until the run ends, or the process does."""
    with open(folder / "raw", "rb") as raw, contextlib.suppress(BlockingIOError):
        fcntl.flock(raw, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return False
    return True


def outline(folder: Path) -> Json:
    live = is_live(folder)  # asked first: a run stores its digest before it lets go
    record = json.loads((folder / "run.json").read_bytes())
    unfinished = {"status": "pending"} if live else {"status": "error", "code": "interrupted"}
    digest = record["digest"] or unfinished | {"tokens": {"raw": 0, "reply": 0, "model": 0}}
    outline = {key: record.get(key) for key in OUTLINE_KEYS} | {key: digest.get(key) for key in ("status", "code")}
    return outline | {"tokens": digest["tokens"], "expands": values(log_lines(folder / "expands.jsonl"))}


def list_runs(artifacts: Path, limit: int, offset: int) -> Json:
    """The log of handles spares us from listing every folder."""
    handles, runs = log_lines(artifacts / "runs.jsonl")[::-1], []
    for handle in values(handles[offset : offset + min(limit, MAX_RUNS)]):
        with contextlib.suppress(OSError, ValueError):  # deleted since
            runs.append(outline(artifacts / handle))
    return {"runs": runs, "total": len(handles)}


def count_abstains(artifacts: Path) -> Json:
    """The latest goals, most frequent first. Those that differ only in letter case or punctuation are one."""
    groups: dict[str, list[Json]] = defaultdict(list)
    for entry in reversed(values(log_lines(artifacts / "abstains.jsonl")[-RECENT_ABSTAINS:])):
        groups[" ".join(re.findall(r"\w+", entry["goal"].casefold()))].append(entry)
    abstains = []
    for entries in sorted(groups.values(), key=len, reverse=True)[:MAX_GOALS]:
        goals = [goal for goal, _ in Counter(entry["goal"] for entry in entries).most_common()]
        abstains.append({"goal": goals[0], "count": len(entries), "last": entries[0]["time"], "goals": goals})
    return {"abstains": abstains}


def prune(artifacts: Path, days: float) -> Json:
    oldest, deleted = time.time() - days * 86400, 0
    for record in artifacts.glob("*/run.json"):
        with contextlib.suppress(OSError, ValueError):  # another process may be pruning too
            about = outline(record.parent)
            if about["started"] < oldest and about["status"] != "pending":
                shutil.rmtree(record.parent)
                deleted += 1
    return {"deleted": deleted}


def count(text: str) -> int:
    return max(int(text), 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("artifacts", type=Path)
    actions = parser.add_subparsers(required=True, dest="action")
    runs = actions.add_parser("runs")
    runs.add_argument("--limit", type=count, default=200)
    runs.add_argument("--offset", type=count, default=0)
    runs.set_defaults(work=list_runs)
    actions.add_parser("abstains").set_defaults(work=count_abstains)
    pruning = actions.add_parser("prune")
    pruning.add_argument("days", type=float)
    pruning.set_defaults(work=prune)
    options = vars(parser.parse_args())
    del options["action"]
    print(json.dumps(options.pop("work")(**options)))


if __name__ == "__main__":
    run(main)
