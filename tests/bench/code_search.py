"""Measures code-navigator on a Python standard library: how often the right file comes first, and how fast.

The questions in code_questions.jsonl are model-labelled. The ranking was tuned on one set and not on the other.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[n]) for n in (1, 2)]

from capabilities.common.tokens import estimate_tokens
from harness import TOOLS, clean_env

QUESTIONS = Path(__file__).with_name("code_questions.jsonl")
SETS = ("tuning", "held-out")


def children_cpu():
    return os.times().children_user + os.times().children_system


def ask(question, library, home):
    """The script's output, and the seconds that its whole process took on the clock and on the CPU."""
    command = [sys.executable, str(TOOLS / "code_navigator.py"), "find", question]
    started, cpu = time.perf_counter(), children_cpu()
    done = subprocess.run(command, cwd=library, env=clean_env(home), capture_output=True, encoding="utf-8", check=True)
    return done.stdout, time.perf_counter() - started, children_cpu() - cpu


def ranked_files(output):
    """The files that the output offers, in its order."""
    files = []
    for line in output.splitlines():
        if line.startswith("Also: "):
            files += line.removeprefix("Also: ").split(", ")
        elif match := re.match(r"([^\s:]+)(?: \||:[\d-]+ defines |$)", line):
            files.append(match[1])
    return list(dict.fromkeys(files))


def measure(name, library, home, verbose):
    rows = [row for row in map(json.loads, QUESTIONS.read_text().splitlines()) if row["set"] == name]
    ranks, times, cpus, sizes = [], [], [], []
    for row in rows:
        output, seconds, cpu = ask(row["question"], library, home)
        files = ranked_files(output)
        ranks.append(next((rank for rank, file in enumerate(files, 1) if file in row["files"]), float("inf")))
        times.append(seconds)
        cpus.append(cpu)
        sizes.append(estimate_tokens(output))
        if verbose and ranks[-1] > 1:
            print(f"  rank {ranks[-1]}: {row['question']} -> {', '.join(files[:3])}")
    found = ", ".join(f"top {top}: {sum(rank <= top for rank in ranks)}/{len(rows)}" for top in (1, 3, 5))
    print(f"{name}: {found}")
    print(f"  output: mean {statistics.mean(sizes):.0f} tokens, largest {max(sizes)}")
    for label, values in (("clock", times), ("CPU", cpus)):
        print(f"  warm query, {label}: median {statistics.median(values):.2f} s, slowest {max(values):.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", nargs="?", default=sysconfig.get_path("stdlib"), help="default: this Python's own")
    parser.add_argument("--set", choices=SETS, help="default: both")
    parser.add_argument("--verbose", action="store_true", help="show each question whose file is not first")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        _, seconds, cpu = ask("warm up", options.library, home)
        size = sum(file.stat().st_size for file in Path(home).rglob("*.index"))
        print(f"first query: {seconds:.1f} s ({cpu:.1f} s of CPU); index: {size / 1e6:.0f} MB")
        for name in [options.set] if options.set else SETS:
            measure(name, options.library, home, options.verbose)


if __name__ == "__main__":
    main()
