"""Measure query_table.py on a million rows: the time and peak memory of one whole command, loading included."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "capabilities" / "tools" / "query_table.py"
TARGET_SECONDS = 10
NAMES = ("id", "date", "region", "product", "units", "amount")
SQL = "SELECT count(*) AS n, sum(CAST(round(amount * 100) AS INTEGER)) AS cents FROM data"


def plain(number, day, region, product, units, cents):
    return f"{number},2026-03-{day:02},{region},{product},{units},{cents / 100:.2f}"


def european(number, day, region, product, units, cents):
    amount = f"{cents / 100:,.2f}".translate(str.maketrans(",.", ".,"))
    return f"{number};{day:02}.03.2026;{region};{product};{units};{amount}"


def json_line(number, day, region, product, units, cents):
    return json.dumps(dict(zip(NAMES, (number, f"2026-03-{day:02}", region, product, units, cents / 100))))


FILES = {  # name: header, row writer, encoding
    "plain.csv": (",".join(NAMES) + "\n", plain, "utf-8"),
    "european.csv": (";".join(NAMES) + "\n", european, "cp1252"),
    "records.jsonl": ("", json_line, "utf-8"),
}


def write_file(path, rows):
    """Write the same seeded orders in a file's own style, and return their total in cents."""
    header, write_row, encoding = FILES[path.name]
    rng, total = random.Random(1), 0
    with open(path, "w", encoding=encoding) as file:
        file.write(header)
        for number in range(rows):
            cents = rng.randrange(100, 500_000)
            total += cents
            region = rng.choice(("Nord", "Süd", "Ost", "West"))
            file.write(write_row(number, number % 28 + 1, region, f"item {cents % 5000}", cents % 12, cents) + "\n")
    return total


def measure(arguments, output):
    """Run the script into a file. Returns its wall time, processor time and peak megabytes."""
    started = time.perf_counter()
    with open(output, "wb") as file:
        process = subprocess.Popen([sys.executable, SCRIPT, *arguments], stdout=file)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, "the script failed"
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    print("| file | MB | call | seconds | CPU seconds | peak MB |\n|---|---|---|---|---|---|")
    slowest = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in FILES:
            path, output = Path(folder, name), Path(folder, "output")
            total = write_file(path, rows)
            for call, options in (("count and sum", ["--sql", SQL]), ("list all rows", [])):
                seconds, cpu, megabytes = measure([path, *options], output)
                with open(output, encoding="utf-8") as printed:
                    is_right = f"{rows},{total}\n" in printed if options else sum(1 for _ in printed) > rows
                assert is_right, f"wrong result for {name}"
                size = path.stat().st_size / 1e6
                print(f"| {name} | {size:.0f} | {call} | {seconds:.1f} | {cpu:.1f} | {megabytes:.0f} |", flush=True)
                slowest = max(slowest, seconds)
    print(f"Slowest: {slowest:.1f} s. The target is {TARGET_SECONDS} s for a million rows.")


if __name__ == "__main__":
    main()
