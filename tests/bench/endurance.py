"""kill -9 under load; then speed, as ratios to a baseline, in an empty home and after 10,000 runs. Linux only."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import TOOLS, Waterline
from stdio_host import StdioHost
from stress import CARDS, delegate_many, footprint, kill_under_load, state_of

REPEATS = 41
IMPORTS = "import http.server, json, subprocess, urllib.request"


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def medians(*works):
    """Milliseconds for each piece of work. They take turns, so that a busy moment slows all alike."""
    return [1000 * statistics.median(times) for times in zip(*(map(seconds, works) for _ in range(REPEATS)))]


def report_kills(folder):
    server = Waterline(folder, CARDS)
    given = {}
    for _ in range(5):
        given |= kill_under_load(server, clients=32, handles_each=10)
    server.start()
    states = Counter(state_of(server, *item) for item in given.items())
    server.stop()
    print(f"32 clients, kill -9 five times: {len(given)} handles given out; afterwards {dict(states)}\n")


def report_speed(server, stored):
    def run(*command):
        return lambda: subprocess.run([sys.executable, *command], env=server.env, capture_output=True, check=True)

    hosts = []
    start, imports = medians(lambda: hosts.append(StdioHost(server)), run("-c", IMPORTS))
    for host in hosts:
        host.__exit__()
    alone = run(TOOLS / "read_file.py", server.root / "small.txt")
    delegate, tool = medians(lambda: server.delegate("what is the port in small.txt"), alone)
    (history,) = medians(lambda: server.get("/api/runs?limit=40"))
    cells = [
        f"{start:.0f} ms, {start / imports:.2f} x",
        f"{delegate:.1f} ms, {delegate / tool:.2f} x",
        f"{history:.0f} ms",
    ]
    print(f"| {stored:,} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10000)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        report_kills(Path(folder, "kills"))
        server = Waterline(Path(folder, "speed")).start()
        try:
            server.request("PUT", "/api/capabilities/quick", CARDS["quick"].encode(), owner=True)
            (server.root / "small.txt").write_text("port = 8080\n")
            footprints = {"idle": footprint(server)}
            print("| stored runs | start to tools/list | a small delegate | the history |\n|---|---|---|---|")
            report_speed(server, 0)
            for tenth in range(1, 11):
                delegate_many(server, runs // 10)
                footprints |= {f"{runs * tenth // 10:,} runs": footprint(server)} if tenth in (1, 5, 10) else {}
            report_speed(server, runs)
        finally:
            server.stop()
    print(f"\n| after | {' | '.join(footprints['idle'])} |\n|---|---|---|---|---|")
    for name, counts in footprints.items():
        print(f"| {name} | {' | '.join(map(str, counts.values()))} |")


if __name__ == "__main__":
    main()
