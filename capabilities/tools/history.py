"""Reads and tidies the logs in an artifacts folder.

runs prints a page of the history, newest first. abstains counts the goals that found no card. prune deletes old runs.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from capabilities.common.jsondata import dump
from capabilities.engine.runs.gaps import logged_gaps
from capabilities.engine.runs.store import RunStore
from script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("artifacts", type=Path)
    actions = parser.add_subparsers(required=True, dest="action")
    runs = actions.add_parser("runs")
    runs.add_argument("--limit", type=int, default=200)
    runs.add_argument("--offset", type=int, default=0)
    actions.add_parser("abstains")
    actions.add_parser("prune").add_argument("days", type=float)
    options = parser.parse_args()
    store = RunStore(options.artifacts)
    if options.action == "runs":
        print(dump(store.page(limit=max(options.limit, 0), offset=max(options.offset, 0))))
    elif options.action == "abstains":
        print(dump({"abstains": logged_gaps(store.folder)}))
    else:
        print(dump({"deleted": store.prune(options.days)}))


if __name__ == "__main__":
    run(main)
