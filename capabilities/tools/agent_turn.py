"""Takes one turn for the server's agent loop: words the prompt, asks the model, and reads what it wrote.

Standard input: {"agent", "limits", "model", "url"}. Standard output has "usage", and one of "calls" (with the "agent"
to send next time), "digest" (the checked fields) or "ending" (a code, a summary and retry).
"""

from __future__ import annotations

import argparse
import json
import re
import sys
from pathlib import Path
from typing import Any

import ask_model
from agent.actions import read_action
from agent.prompts import FIRST_MARGIN, OWN_EXPAND, NoRoomError, Plan, fields_of, plan_turn, tools_of
from agent.quoting import cut
from backends.turn import parse_json
from claims.checker import Checker, check_all
from script import ToolError, run
from tokens import estimate_tokens

Json = dict[str, Any]

MAX_CALLS = 8  # in one turn
MAX_MARGIN = 2  # a program's own fixed prompt must not make every later one seem huge
MAX_SHOWN = 500  # tokens of the model's text, for the event stream
NO_USAGE = {"prompt": 0, "output": 0, "text": ""}


def ending(code: str, summary: str, retry: bool = False) -> Json:
    return {"ending": {"code": code, "summary": summary, "retry": retry}}


def spelled(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


def finish(agent: Json, action: Json) -> Json:
    """The digest of a model that has finished: the host's answer, or a tiny agent's fields as the raw file has them."""
    if "messages" in agent:
        return {"summary": action["summary"]}
    said = {spelled(name): claim for name, claim in action["fields"].items()}
    claims = [f | {"claim": action["fields"].get(f["name"], said.get(spelled(f["name"])))} for f in fields_of(agent)]
    return check_all(Checker(Path(agent["raw"]), agent["goal"]), claims, action["summary"])


def sort_calls(agent: Json, calls: list[tuple[str, Json]]) -> list[tuple[str, Json]]:
    """The calls for the server to make. The agent's own searches, and calls that cannot be, go straight to `seen`."""
    tools, kept = {tool["name"]: tool for tool in tools_of(agent)}, []
    for name, args in calls[:MAX_CALLS]:
        tool = tools.get(name) or next((tools[known] for known in tools if spelled(known) == spelled(name)), None)
        if tool is OWN_EXPAND:
            options = {key: str(args[key]) for key in ("query", "lines") if args.get(key)}
            agent["seen"].append({"label": f"expand({json.dumps(options, ensure_ascii=False)})", "expand": options})
        elif tool:
            kept.append((tool["name"], args))
        else:
            error = {"code": "unknown_tool", "summary": f"The only tools are {', '.join(tools)}.", "retry": False}
            agent["seen"].append({"label": cut(name, 12), "error": error})
    if len(calls) > MAX_CALLS:
        error = {"code": "too_many_calls", "summary": f"Only the first {MAX_CALLS} were made.", "retry": True}
        agent["seen"].append({"label": "The other calls", "error": error})
    return kept


def outcome(agent: Json, plan: Plan, answer: Json) -> Json:
    if "code" in answer:
        return ending(answer["code"], answer["summary"], answer["retry"])
    action = read_action(answer["text"])
    if action and "calls" not in action:
        return {"digest": finish(agent, action)}
    if not action and agent.get("repaired"):
        return ending("model_error", "Twice the model wrote no usable JSON. Try again, or use another model.", True)
    if plan.limit:
        return ending(plan.limit, f"The model did not finish within the card's {plan.limit}.")
    agent |= {"repair": not action, "repaired": not action or agent.get("repaired", False)}
    return {"calls": sort_calls(agent, action["calls"]) if action else [], "agent": agent}


def take_turn(agent: Json, limits: Json, model: str, url: str) -> Json:
    try:
        plan = plan_turn(agent, limits)
    except NoRoomError as error:
        return {"usage": NO_USAGE, **ending("budget", str(error))}
    request = {"model": model, "url": url, "system": plan.system, "prompt": plan.prompt, "schema": plan.schema}
    request |= {"max_output": limits["output"], "context": limits["window"], "timeout": limits["timeout"]}
    answer = ask_model.take_turn(request)
    text, estimate = answer.get("text", ""), estimate_tokens(plan.system + plan.prompt)
    prompt = answer["input"] or (estimate if "text" in answer else 0)
    agent["margin"] = max(agent.get("margin", FIRST_MARGIN), min(prompt / estimate, MAX_MARGIN))
    agent["schema_refused"] = agent.get("schema_refused") or answer.get("schema_refused")
    usage = {"prompt": prompt, "output": answer["output"] or estimate_tokens(text), "text": cut(text, MAX_SHOWN)}
    return {"usage": usage, **outcome(agent, plan, answer)}


def main() -> None:
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter).parse_args()
    request = parse_json(sys.stdin.buffer.read().decode("utf-8", "replace"))
    if not isinstance(request, dict) or request.keys() != {"agent", "limits", "model", "url"}:
        raise ToolError("Standard input must be a JSON object with agent, limits, model and url. See --help.")
    print(json.dumps(take_turn(**request)))


if __name__ == "__main__":
    run(main)
