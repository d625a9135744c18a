"""Do calls that wait on one slow MCP server hold up anything else?

It times a shipped card and a quick call to that same server, in rounds that take turns: with the server idle, and with
18 calls waiting on it. The figures are medians, over HTTP.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from harness import Waterline, wait_for
from scripted_mcp import entry, logged

CARD = "---\nmcp: slow\n---\n## Read tool: sleep\n## Read tool: echo\n- text\n"
BRIEFS = {
    "another card": {"capability": "file-reader", "args": {"path": "note.txt"}},
    "a quick call to that server": {"capability": "slow", "tool": "echo", "args": {"text": "hello"}},
}


def time_briefs(waterline, times, repeats):
    for label, brief in BRIEFS.items():
        for _ in range(repeats):
            started = time.perf_counter()
            reply = waterline.delegate("read it", **brief)
            times.setdefault(label, []).append(1000 * (time.perf_counter() - started))
            assert reply["status"] == "ok", reply


def start_waiting(waterline, log, count):
    """The handles of so many calls, once the server has them all."""
    before = len(logged(log, "tools/call"))
    handles = [waterline.delegate("wait", capability="slow", tool="sleep", wait=0)["handle"] for _ in range(count)]
    wait_for(lambda: len(logged(log, "tools/call")) == before + count)
    return handles


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--waiting", type=int, default=18)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=10, help="of each call in each round")
    options = parser.parse_args()
    idle, busy = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        waterline, log = Waterline(folder), Path(folder) / "log"
        waterline.shell("find_capability", "anything")  # which gives the home its shipped cards
        waterline.card_path("slow").write_text(CARD)
        (waterline.home / "capabilities/mcp.json").write_text(json.dumps({"mcpServers": {"slow": entry(f"log={log}")}}))
        (waterline.root / "note.txt").write_text("The mooring fee is 18 euros.\n")
        waterline.start()
        try:
            time_briefs(waterline, {}, 2)
            for _ in range(options.rounds):
                time_briefs(waterline, idle, options.repeats)
                handles = start_waiting(waterline, log, options.waiting)
                time_briefs(waterline, busy, options.repeats)
                assert all(waterline.post(f"/api/runs/{handle}/cancel")["cancelled"] for handle in handles)
                for handle in handles:
                    waterline.expand(handle)
        finally:
            waterline.stop()
    print(f"| call | idle | {options.waiting} waiting | ratio |\n|---|---|---|---|")
    for label in BRIEFS:
        alone, beside = statistics.median(idle[label]), statistics.median(busy[label])
        print(f"| {label} | {alone:.1f} ms | {beside:.1f} ms | {beside / alone:.2f} |")


if __name__ == "__main__":
    main()
