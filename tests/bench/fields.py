"""Asks a real model reading questions through delegate, and counts what the field checks made of its answers.

DATA holds questions.jsonl ({"doc", "kind", "goal", "answers"}) and docs/. One question in four is put to a document
that lacks its answer. The server gets this environment, so a provider's key works as usual, and is spent as usual.
"""

import argparse
import json
import os
import random
import re
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import REPO, Waterline  # noqa: E402

OUTCOMES = ("checked, right", "checked, wrong", "unverified, right", "unverified, wrong", "dropped", "absent", "failed")


def plain(value):
    return " ".join(re.findall(r"\w+", str(value).casefold()))


def is_right(value, answers):
    """The value holds a reference answer, is at least half of one, or is the only number in a short one."""
    short = (answer for answer in answers if len(answer.split()) <= 3)
    if any(re.findall(r"\d+(?:\.\d+)?", answer.replace(",", "")) == [str(value)] for answer in short):
        return True
    said = plain(value)
    return any(known in said or (said in known and 2 * len(said) >= len(known)) for known in map(plain, answers))


def draw(data, count, kinds, seed):
    """Questions from each kind of document in turn. Every fourth moves to another kind and loses its answers."""
    rng = random.Random(seed)
    questions = [json.loads(line) for line in (data / "questions.jsonl").read_text("utf-8").splitlines()]
    questions = [question for question in questions if question["kind"] in kinds]
    pools = [rng.sample(pool, len(pool)) for kind in kinds if (pool := [q for q in questions if q["kind"] == kind])]
    drawn = [question for group in zip(*pools) for question in group][:count]
    for question in drawn[3::4]:
        others = sorted({other["doc"] for other in questions if other["kind"] != question["kind"] or len(pools) == 1})
        rng.shuffle(others)
        texts = ((doc, plain((data / "docs" / doc).read_text("utf-8"))) for doc in others)
        lacking = (doc for doc, text in texts if not any(plain(answer) in text for answer in question["answers"]))
        if doc := next(lacking, None):
            question.update(doc=doc, answers=[])
    return drawn


def outcome(digest, answers):
    if "answer" in digest["fields"]:
        level = "unverified" if digest["unverified"] else "checked"
        return f"{level}, {'right' if is_right(digest['fields']['answer'], answers) else 'wrong'}"
    if digest["status"] != "not_found":
        return "failed"
    return "dropped" if digest["dropped"] else "absent"


def ask(waterline, question):
    brief = {"capability": "file-reader", "args": {"path": question["doc"]}, "fields": ["answer"], "wait": 60}
    digest = waterline.delegate(question["goal"], **brief)
    while digest["status"] == "pending":
        digest = waterline.expand(digest["handle"], wait=60)
    run = waterline.get(f"/api/runs/{digest['handle']}")
    return {
        **question,
        "outcome": outcome(digest, question["answers"]),
        "turns": [event["text"] for event in run["events"] if event["type"] == "model_call"],
        "seconds": run["seconds"],
        "digest": digest,
    }


def report(results):
    print("| questions | n |", " | ".join(OUTCOMES), "|\n" + "|---" * (len(OUTCOMES) + 2) + "|")
    for label, answerable in (("answerable", True), ("unanswerable", False)):
        counts = Counter(result["outcome"] for result in results if bool(result["answers"]) == answerable)
        print(f"| {label} | {sum(counts.values())} |", " | ".join(str(counts[name]) for name in OUTCOMES), "|")
    print("\nRuns by model turns:", dict(sorted(Counter(len(result["turns"]) for result in results).items())))
    print("Failures:", dict(Counter(r["digest"].get("code") for r in results if r["outcome"] == "failed")))
    for name in ("raw", "model", "reply"):
        tokens = [result["digest"]["tokens"][name] for result in results]
        print(f"Tokens, {name}: median {statistics.median(tokens):,.0f}, most {max(tokens):,}")
    print(f"Seconds: median {statistics.median(result['seconds'] for result in results):.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--model", required=True)
    parser.add_argument("--model-url", default="")
    parser.add_argument("--context", default=8000)
    parser.add_argument("--timeout", default=900, help="seconds for one question")
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--kinds", default="prose,log,json,csv,html")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--log", type=Path, default=os.devnull, help="write each question's turns and digest here")
    options = parser.parse_args()
    card = (REPO / "capabilities" / "file-reader.md").read_text("utf-8")
    cards = {"file-reader": card.replace("---\n", f"---\ntimeout: {options.timeout}\n", 1)}
    flags = ["--model", options.model, "--model-url", options.model_url, "--context", options.context]
    results = []
    with tempfile.TemporaryDirectory() as folder, open(options.log, "w", encoding="utf-8") as log:
        waterline = Waterline(folder, cards, flags, dict(os.environ), (options.data / "docs").resolve()).start()
        try:
            for question in draw(options.data, options.count, options.kinds.split(","), options.seed):
                results.append(ask(waterline, question))
                print(json.dumps(results[-1], ensure_ascii=False), file=log, flush=True)
                print(f"{results[-1]['outcome']}: {question['goal']}", file=sys.stderr)
        finally:
            waterline.stop()
    report(results)


if __name__ == "__main__":
    main()
