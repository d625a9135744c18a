"""Do plain goals reach the right tool of the six reference MCP servers, with no model and no editing of the cards?

A goal is a hit when the first reply has run a right tool or shows its signature. It is "first" when that tool was run
or leads the reply. Needs WATERLINE_TEST_PEERS (see .ci/install-peers). No write is approved, so none runs.
"""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from harness import Waterline, serving
from peers import HAVE_PEERS, HOW_TO_GET_PEERS, Page, make_project, reference_config

GOALS = json.loads(Path(__file__).with_name("mcp_goals.json").read_text())
SETS = ("first", "second", "third", "fourth")


def judge(reply, right):
    """Whether a reply in text form is a hit, and whether a right tool comes first in it."""
    head = reply.partition("\n")[0].split()  # the status, perhaps a code, the handle, the card, and the tools that ran
    ran = head[4:] if head[0] in ("error", "partial") else head[3:]
    lines = sorted(reply.splitlines(), key=lambda line: line.startswith("Note:"))  # a runner-up is named in a note
    shown = [name for line in lines for name in re.findall(r"(?:^ *|[:;] )([\w-]+)\(", line)]
    tools = ran + shown
    return bool(right & set(tools)), bool(right & set(tools[:1]))


def score(waterline, goals, page, verbose):
    """The counts of goals, hits, hits without an abstention, and firsts."""
    hits = routed = firsts = 0
    for goal, right in goals.items():
        reply = waterline.text("delegate", goal=goal.format(page=page))
        hit, first = judge(reply, set(right.split()))
        hits, routed, firsts = hits + hit, routed + (hit and not reply.startswith("abstain")), firsts + first
        if verbose and not first:
            print(f"  {'later' if hit else 'MISS '}  {goal}  ->  {reply.splitlines()[0]}", file=sys.stderr)
    return len(goals), hits, routed, firsts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--verbose", action="store_true", help="list the goals whose tool did not come first")
    parser.add_argument("--set", choices=SETS, help="only this set of goals")
    options = parser.parse_args()
    if not HAVE_PEERS:
        parser.error(HOW_TO_GET_PEERS)
    print("| cards | goals | hits | hits without abstaining | first |\n|---|---|---|---|---|")
    for label, cards in (("the six imported", {}), ("with the shipped cards", None)):
        with tempfile.TemporaryDirectory() as folder, serving(Page) as page:
            waterline = Waterline(folder, cards)
            make_project(waterline.root)
            imported = waterline.shell("import", reference_config(Path(folder), waterline.root))
            assert imported.returncode == 0, imported.stdout + imported.stderr
            waterline.start()
            try:
                for name in [options.set] if options.set else SETS:
                    total, *counts = score(waterline, GOALS[name], page, options.verbose)
                    shares = " | ".join(f"{count} ({count / total:.0%})" for count in counts)
                    print(f"| {label} | {total}, {name} set | {shares} |", flush=True)
            finally:
                waterline.stop()


if __name__ == "__main__":
    main()
