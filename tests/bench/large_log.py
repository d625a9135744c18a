"""Time and memory of one question on a large file, from the shell command to its reply."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import Waterline

MB = 1_000_000
READER = ("--capability", "file-reader")
COUNT = ("--sql", "SELECT level, count(*) FROM lines GROUP BY 1")
COUNTING_LOOP = """import collections, re, sys, time
t = time.time()
collections.Counter(re.sub(r"\\d+", "", line) for line in open(sys.argv[1]))
print(time.time() - t)"""
SERVICES = ("gateway", "billing", "search", "mailer", "ledger")
STATES = ("queued", "served", "retried", "cached")
PYTHON_PASS = (
    "import sys, time; t = time.time(); open(sys.argv[1], 'rb').read().lower().count(b'x1'); print(time.time() - t)"
)


def log_line(rng):
    when = f"2026-03-{rng.randint(1, 28):02}T{rng.randrange(24):02}:{rng.randrange(60):02}:{rng.randrange(60):02}Z"
    what = f"{rng.choice(SERVICES)} request {rng.getrandbits(48):012x} {rng.choice(STATES)}"
    return f"{when} INFO {what} for user {rng.randrange(9999)} in {rng.randrange(900)} ms"


def record(rng):
    return {"id": rng.getrandbits(40), "service": rng.choice(SERVICES), "state": rng.choice(STATES), "note": "none"}


FAILURE = "2026-03-14T09:26:53Z ERROR ledger certificate expired for host vault-7"
MIXED = "2026-03-14T09:26:53Z INFO billing request 0 retried and queued for user 7 of gateway vault-7"
RECORD = {"id": 1, "service": "ledger", "note": "certificate expired", "host": "vault-7"}
QUESTION = "Which host had an expired certificate?"
# The megabytes, what the file is made of, what separates its parts, the one part that answers, and the question.
CASES = {
    "log, 5 MB": (5, log_line, "\n", FAILURE, QUESTION),
    "log, 50 MB": (50, log_line, "\n", FAILURE, QUESTION),
    "log, 250 MB": (250, log_line, "\n", FAILURE, QUESTION),
    "log, 50 MB, only common words": (
        50,
        log_line,
        "\n",
        MIXED,
        "Which gateway billing request was retried and queued?",
    ),
    "one line, 50 MB": (50, log_line, " ", FAILURE, QUESTION),
    "JSON on one line, 2 MB": (2, lambda rng: json.dumps(record(rng)), ",", json.dumps(RECORD), QUESTION),
    "indented JSON, 50 MB": (
        50,
        lambda rng: json.dumps(record(rng), indent=2),
        ",\n",
        json.dumps(RECORD, indent=2),
        "Where was a certificate expired?",
    ),
}


def write_file(path, megabytes, make, separator, needle):
    """One random megabyte again and again, with the needle two thirds of the way in."""
    rng, parts, size = random.Random(1), [], 0
    while size < MB:
        parts.append(make(rng) + separator)
        size += len(parts[-1])
    opening, closing = "[]" if needle.startswith("{") else ("", "\n")
    with open(path, "w") as file:
        file.write(opening)
        for written in range(megabytes):
            file.write(needle + separator if written == megabytes * 2 // 3 else "")
            file.writelines(parts)
        file.write(make(rng) + closing)


def ask(waterline, *words):
    """The reply, its seconds, and the peak megabytes of the largest process."""
    began = time.perf_counter()
    command = waterline.command(*words)
    with subprocess.Popen(command, cwd=waterline.root, env=waterline.env, stdout=subprocess.PIPE, text=True) as process:
        reply = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return reply, time.perf_counter() - began, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)


def measure(name, repeats):
    megabytes, make, separator, needle, question = CASES[name]
    with tempfile.TemporaryDirectory() as folder:
        waterline = Waterline(folder)
        path = waterline.root / "big.log"
        write_file(path, megabytes, make, separator, needle)
        replies, seconds, peaks = zip(
            *(ask(waterline, "delegate", f"{question} big.log", *READER) for _ in range(repeats))
        )
        one_pass = min(
            float(subprocess.check_output([sys.executable, "-c", PYTHON_PASS, path])) for _ in range(repeats)
        )
    found = "yes" if all("vault-7" in reply for reply in replies) else "NO"
    print(f"| {name} | {found} | {min(seconds):.2f} | {min(seconds) / one_pass:.1f} | {max(peaks):.0f} |", flush=True)


def measure_counting(megabytes, repeats):
    """An overview and SQL, each against a loop that counts the lines once their digits are gone."""
    with tempfile.TemporaryDirectory() as folder:
        waterline = Waterline(folder)
        write_file(waterline.root / "big.log", megabytes, log_line, "\n", FAILURE)
        loop_command = [sys.executable, "-c", COUNTING_LOOP, waterline.root / "big.log"]
        loop = min(float(subprocess.check_output(loop_command)) for _ in range(repeats))
        handle = ask(waterline, "delegate", "big.log", *READER, *COUNT)[0].split()[1]
        jobs = {
            "overview": ("delegate", "what went wrong in big.log", *READER),
            "count by sql": ("delegate", "big.log", *READER, *COUNT),
            "a second sql": ("expand", handle, *COUNT),
        }
        for name, words in jobs.items():
            replies, seconds, peaks = zip(*(ask(waterline, *words) for _ in range(repeats)))
            found = "yes" if all("1 ERROR" in reply or "ERROR,1\n" in reply for reply in replies) else "NO"
            best = min(seconds)
            print(f"| {name}, {megabytes} MB | {found} | {best:.2f} | {best / loop:.1f} | {max(peaks):.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the best time of so many counts")
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    options = parser.parse_args()
    print("| file | answer found | seconds | times one lower-case-and-count pass | peak MB |\n|---|---|---|---|---|")
    for name in CASES:
        if options.only in name:
            measure(name, options.repeats)
    if options.only in "counting":
        print("\n| work | answer found | seconds | times the counting loop | peak MB |\n|---|---|---|---|---|")
        for megabytes in (5, 50):
            measure_counting(megabytes, options.repeats)


if __name__ == "__main__":
    main()
