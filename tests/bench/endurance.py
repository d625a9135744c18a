"""kill -9 under load; then speed, as ratios to a baseline, in a new home and in one with 10,000 runs. Linux only."""

import argparse
import contextlib
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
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


def means(*works):
    """Milliseconds for each piece of work. They take turns in random order, so that a busy core slows all alike."""
    turns, total = list(works) * REPEATS, Counter()
    random.Random(1).shuffle(turns)
    for work in turns:
        total[work] += seconds(work)
    return [1000 * total[work] / REPEATS for work in works]


def report_kills(folder):
    server = Waterline(folder, CARDS)
    given = {}
    for _ in range(5):
        given |= kill_under_load(server, clients=32, handles_each=10)
    server.start()
    states = Counter(state_of(server, *item) for item in given.items())
    server.stop()
    print(f"32 clients, kill -9 five times: {len(given)} handles given out; afterwards {dict(states)}\n")


def open_home(folder, stack):
    server = Waterline(folder).start()
    stack.callback(server.stop)
    server.request("PUT", "/api/capabilities/quick", CARDS["quick"].encode(), owner=True)
    (server.root / "small.txt").write_text("port = 8080\n")
    return server


def report_speed(fresh, used):
    def python(*command):
        return lambda: subprocess.run([sys.executable, *command], env=fresh.env, capture_output=True, check=True)

    hosts = contextlib.ExitStack()
    works = {
        "start to tools/list": (lambda server: hosts.enter_context(StdioHost(server)), python("-c", IMPORTS)),
        "a small delegate": (
            lambda server: server.delegate("what is the port in small.txt"),
            python(TOOLS / "read_file.py", fresh.root / "small.txt"),
        ),
        "40 runs of the history": (lambda server: server.get("/api/runs?limit=40"), python("-c", "pass")),
    }
    print("| work | baseline | a new home | the used home |\n|---|---|---|---|")
    for name, (work, baseline) in works.items():
        with hosts:  # closes them once they have been timed
            base, *times = means(baseline, partial(work, fresh), partial(work, used))
        print(f"| {name} | {base:.0f} ms | {' | '.join(f'{ms:.0f} ms, {ms / base:.2f} x' for ms in times)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10000)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        report_kills(Path(folder, "kills"))
        fresh, used = (open_home(Path(folder, name), stack) for name in ("fresh", "used"))
        footprints = {"idle": footprint(used)}
        for tenth in range(1, 11):
            delegate_many(used, runs // 10)
            footprints |= {f"{runs * tenth // 10:,} runs": footprint(used)} if tenth in (1, 5, 10) else {}
        report_speed(fresh, used)
    print(f"\n| after | {' | '.join(footprints['idle'])} |\n|---|---|---|---|---|")
    for name, counts in footprints.items():
        print(f"| {name} | {' | '.join(map(str, counts.values()))} |")


if __name__ == "__main__":
    main()
