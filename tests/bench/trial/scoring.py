"""Turns a trial's log into figures."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from prompt import compact, definitions

from capabilities.common.tokens import estimate_tokens


@dataclass(frozen=True)
class Score:
    task: dict
    answer: str
    right: bool
    calls: int
    characters: int
    first_ok: bool  # the first delegate's reply said `ok`
    first_holds: bool  # and whether that reply matched `must`
    tokens: int
    tokens_on_demand: int  # with an MCP server's definitions only if the task called it

    @property
    def is_absent(self):
        return self.task["style"] == "absent"

    @property
    def empty_ok(self):
        return self.first_ok and not self.first_holds and not self.is_absent


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def read_tasks(name):
    return read_lines(Path(__file__).with_name(f"{name}.jsonl"))


def holds(task, text):
    return all(re.search(pattern, text, re.IGNORECASE) for pattern in task["must"])


def summed_tokens(opening, calls):
    """A task of n calls has n + 1 turns. Each sends the opening, and every earlier call and reply."""
    context = estimate_tokens(opening)
    total = context
    for entry in calls:
        context += estimate_tokens(compact(entry["call"])) + estimate_tokens(entry["reply"])
        total += context
    return total


def opening(briefing, servers, text):
    tools = briefing["tools"] + [tool for name in servers for tool in briefing["servers"][name]]
    return "\n".join([definitions(tools), briefing["instructions"], text])


def score(task, text, briefing, entries):
    calls = [entry for entry in entries if "call" in entry]
    answer = next((entry["answer"] for entry in reversed(entries) if "answer" in entry), "")
    first = next((entry["reply"] for entry in calls if entry["call"]["name"] == "delegate"), "")
    names = [entry["call"]["name"] for entry in calls]
    used = [server for server in briefing["servers"] if any(name.startswith(f"mcp__{server}__") for name in names)]
    return Score(
        task,
        answer,
        right=holds(task, answer),
        calls=len(calls),
        characters=sum(len(entry["reply"]) for entry in calls),
        first_ok=first.startswith("ok "),
        first_holds=holds(task, first),
        tokens=summed_tokens(opening(briefing, briefing["servers"], text), calls),
        tokens_on_demand=summed_tokens(opening(briefing, used, text), calls),
    )


def read_scores(about, log):
    told = {task["id"]: task["task"] for task in about["tasks"]}
    scores = []
    for task in read_tasks(about["set"]):
        entries = [entry for entry in log if entry.get("id") == task["id"]]
        scores.append(score(task, told[task["id"]], about["briefings"][task["kind"]], entries))
    return scores


def figures(scores, side):
    """The columns of the table, summed over some tasks."""
    columns = {
        "tasks": len(scores),
        "right": sum(score.right for score in scores),
        "calls": sum(score.calls for score in scores),
        "in one call": sum(score.right and score.calls == 1 for score in scores),
        "characters": sum(score.characters for score in scores),
        "host tokens": sum(score.tokens for score in scores),
    }
    if side == "shell":
        return columns | {"MCP on demand": sum(score.tokens_on_demand for score in scores)}
    return columns | {"ok, no answer": sum(score.empty_ok for score in scores)}


def print_table(scores, side):
    groups = {f"{score.task['id']} {score.task['kind']} {score.task['style']}": [score] for score in scores}
    for score in scores:
        groups.setdefault(score.task["kind"], []).append(score)
    groups["all"] = scores
    print(" " * 24 + "  ".join(figures(scores, side)))
    for label, group in groups.items():
        print(f"{label:24}" + "  ".join(f"{value:{len(name)},}" for name, value in figures(group, side).items()))
    print(f"\n{sum(score.calls for score in scores) / len(scores):.2f} calls a task")


def print_for_reader(scores):
    """What patterns cannot settle."""
    print("\nNot answered:", " ".join(score.task["id"] for score in scores if not score.answer) or "none")
    for score in scores:
        if score.answer and (score.is_absent or not score.right):
            reason = "the answer is absent" if score.is_absent else "wrong by its patterns"
            if score.is_absent and score.first_ok:
                reason += ", and the first reply said ok"
            print(f"\nTo judge, {score.task['id']}: {reason}")
            print(f"  true:  {score.task['answer']}\n  given: {score.answer.strip()}")


def print_calls(scores, log):
    for score in scores:
        print(f"\n=== {score.task['id']}: {score.task['task']}")
        for entry in log:
            if entry.get("id") == score.task["id"] and "call" in entry:
                print(f"\n>>> {entry['call']['name']} {compact(entry['call']['arguments'])}\n{entry['reply']}")
        print(f"\ngiven ({'right' if score.right else 'wrong'}): {score.answer.strip()}\ntrue: {score.task['answer']}")
    for entry in log:
        if "refused" in entry:
            print(f"\n=== refused: {compact(entry['refused'])}\n{entry['reply']}")


def report(folder, *, calls):
    about = json.loads((folder / "trial.json").read_text())
    log = read_lines(folder / "log.jsonl")
    scores = read_scores(about, log)
    print(f"The {about['set']} set on the {about['side']} side, at {about['commit']}\n")
    if calls:
        print_calls(scores, log)
        return
    print_table(scores, about["side"])
    print(f"{sum('refused' in entry for entry in log)} commands refused by the wrapper, and not counted")
    print_for_reader(scores)
