"""How often the answer to a lookup question is in delegate's reply, beside two simpler ways to cut an output."""

import argparse
import json
import re
import sqlite3
import statistics
import sys
import tempfile
import textwrap
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import Waterline, shown_text

BASELINE_CHARS = 1600  # more than our mean reply
CHUNK_CHARS = 400


def holds_answer(text, question):
    squeezed = " ".join(text.split())
    return any(" ".join(answer.split()) in squeezed for answer in question["answers"])


class Baselines:
    """The head of one output, and its best chunks by the BM25 of SQLite's full-text search."""

    def __init__(self, text):
        self.head = text[:BASELINE_CHARS]
        chunks = [(chunk,) for line in text.split("\n") for chunk in textwrap.wrap(line, CHUNK_CHARS)]
        self.index = sqlite3.connect(":memory:")
        self.index.execute("create virtual table chunks using fts5(text, tokenize='porter unicode61')")
        self.index.executemany("insert into chunks values (?)", chunks)

    def search(self, goal):
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", goal))
        rows = self.index.execute("select text from chunks where chunks match ? order by rank limit 100", [words])
        return "\n".join(text for (text,) in rows)[:BASELINE_CHARS]


def reply_text(waterline, digest):
    """The reply as the host reads it."""
    return waterline.get(f"/api/runs/{digest['handle']}")["text"] if "handle" in digest else digest["summary"]


def score(waterline, question, baselines):
    """One question's result in each column."""
    goal = f"{question['goal']} {question['doc']}"
    routed, named = waterline.delegate(goal), waterline.delegate(goal, capability="file-reader")
    if question["doc"] not in baselines:
        baselines[question["doc"]] = Baselines(waterline.raw(named["handle"]).decode())
    baseline = baselines[question["doc"]]
    return {
        "head": holds_answer(baseline.head, question),
        "SQLite FTS5": holds_answer(baseline.search(question["goal"]), question),
        "Waterline, routed": holds_answer(shown_text(routed), question),
        "Waterline, card named": holds_answer(shown_text(named), question),
        "answered but not ok": holds_answer(shown_text(routed), question) and routed["status"] != "ok",
        "ok but not answered": not holds_answer(shown_text(routed), question) and routed["status"] == "ok",
        "characters": len(reply_text(waterline, named)),
        "tokens": named["tokens"]["reply"],
    }


def report_honesty(waterline, questions, verbose):
    """Questions that the document cannot answer, and those that need counting or ranking."""
    for style in ("unanswerable", "aggregate"):
        asked = [question for question in questions if question["style"] == style]
        replies = [waterline.delegate(f"{question['goal']} {question['doc']}") for question in asked]
        held = [holds_answer(shown_text(reply), question) for reply, question in zip(replies, asked)]
        false_ok = [q for q, reply, has in zip(asked, replies, held) if reply["status"] == "ok" and not has]
        print(f"{style}: of {len(asked)}, {len(false_ok)} are ok without an answer, and {sum(held)} hold the answer")
        for question in false_ok if verbose else ():
            print(f"  {question['goal']} {question['doc']}")


def print_table(results):
    columns = list(results["all"][0])
    print(f"| kind | questions | {' | '.join(columns)} |\n{'|---' * (len(columns) + 2)}|")
    for kind, rows in sorted(results.items()):
        means = {column: statistics.mean(row[column] for row in rows) for column in columns}
        cells = [f"{mean:,.0f}" if name in ("characters", "tokens") else f"{mean:.1%}" for name, mean in means.items()]
        print(f"| {kind} | {len(rows)} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds reading/questions.jsonl and reading/docs/")
    parser.add_argument("--misses", action="store_true", help="list the questions that Waterline misses")
    options = parser.parse_args()
    folder = options.data.resolve() / "reading"
    questions = [json.loads(line) for line in (folder / "questions.jsonl").read_text("utf-8").splitlines()]
    results, baselines = defaultdict(list), {}
    with tempfile.TemporaryDirectory() as home:
        waterline = Waterline(home, root=folder / "docs").start()
        try:
            for question in (question for question in questions if question["style"] == "lookup"):
                row = score(waterline, question, baselines)
                results["all"].append(row)
                results[question["kind"]].append(row)
                if options.misses and not row["Waterline, routed"]:
                    cause = "routing" if row["Waterline, card named"] else "passages"
                    print(f"missed by {cause}: {question['goal']} {question['doc']}")
                if options.misses and row["answered but not ok"]:
                    print(f"answered but not ok: {question['goal']} {question['doc']}")
            report_honesty(waterline, questions, options.misses)
        finally:
            waterline.stop()
    print_table(results)


if __name__ == "__main__":
    main()
