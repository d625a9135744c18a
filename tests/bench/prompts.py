"""Measures a tiny agent's first prompt on the reading questions: its size, and whether it holds the answer.

DATA holds questions.jsonl ({"doc", "kind", "goal", "answers"}) and docs/. The model is a script on loopback that
records its prompt. If an answer is there it quotes it, with a few words on either side, so the last column counts
right claims that the checks let pass. With --server it measures another checkout.
"""

import argparse
import json
import re
import statistics
import sys
import tempfile
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1]), str(Path(__file__).resolve().parents[2])]
from harness import SERVER, Waterline
from scripted_models import scripted_api

OUTPUT = re.compile(r"<output (\w+)>\n(.*)\n</output \1>", re.DOTALL)


def claim_for(prompt, answers):
    """The first reference answer that the output in a prompt has, with its quote."""
    output = OUTPUT.search(prompt)[2]
    for answer in answers:
        written = r"\s+".join(map(re.escape, answer.split()))
        if found := re.search(rf"(?<![a-z0-9]){written}(?![a-z0-9])", output, re.IGNORECASE):
            before = re.search(r"(?:\S{1,40} ){0,3}\S{0,40}\Z", output[max(0, found.start() - 200) : found.start()])
            after = re.match(r"\S{0,40}(?: \S{1,40}){0,3}", output[found.end() :])
            return {"quote": before[0] + found[0] + after[0], "value": found[0]}
    return None


def ask(waterline, api, question):
    api.play(lambda asked: {"fields": {"answer": claim_for(asked.prompt, question["answers"])}, "summary": ""})
    digest = waterline.delegate(
        question["goal"], capability="file-reader", args={"path": question["doc"]}, fields=["answer"]
    )
    first = api.asked[0]
    claim = claim_for(first.prompt, question["answers"])
    return {**question, "tokens": first.tokens, "claim": claim, "status": digest["status"]}


def report(results):
    print("| kind | questions | median tokens | most tokens | answer in the prompt | its claim is `ok` |")
    print("|---" * 6 + "|")
    for kind in [*sorted({result["kind"] for result in results}), "all"]:
        group = [result for result in results if kind in (result["kind"], "all")]
        tokens = [result["tokens"] for result in group]
        answered = sum(bool(result["claim"]) for result in group)
        passed = sum(result["status"] == "ok" for result in group)
        print(f"| {kind} | {len(group)} | {statistics.median(tokens):,.0f} | {max(tokens):,} | {answered} | {passed} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--server", type=Path, default=SERVER, help="the server.py to measure")
    parser.add_argument("--kinds", help="such as log,csv,json; by default all")
    parser.add_argument("--log", type=Path, help="write each question's result here")
    options = parser.parse_args()
    questions = [json.loads(line) for line in (options.data / "questions.jsonl").read_text("utf-8").splitlines()]
    questions = [question for question in questions if question["answers"]]
    if options.kinds:
        questions = [question for question in questions if question["kind"] in options.kinds.split(",")]
    with tempfile.TemporaryDirectory() as folder, scripted_api() as api:
        waterline = Waterline(folder, flags=api.flags(), root=(options.data / "docs").resolve())
        waterline.program = [str(options.server.resolve())]
        waterline.start()
        try:
            results = [ask(waterline, api, question) for question in questions]
        finally:
            waterline.stop()
    if options.log:
        options.log.write_text("".join(json.dumps(result, ensure_ascii=False) + "\n" for result in results), "utf-8")
    report(results)


if __name__ == "__main__":
    main()
