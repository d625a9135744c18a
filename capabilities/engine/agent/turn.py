"""One turn, in a child of its own: words the prompt, asks the model, and reads what it wrote."""

from __future__ import annotations

import time

from capabilities.common.errors import Failure
from capabilities.common.tokens import clip, estimate_tokens
from capabilities.engine.agent.actions import Action, plain, read_action
from capabilities.engine.agent.backends.asking import Question, Response, ask_model
from capabilities.engine.agent.claims.checker import Checker
from capabilities.engine.agent.claims.findings import check_all
from capabilities.engine.agent.claims.results import Result, of_printed, result_of
from capabilities.engine.agent.expanding import expansion
from capabilities.engine.agent.prompts import Plan, plan_turn, tools_of
from capabilities.engine.agent.state import Agent, Allowance, Findings, Seen, TurnResult, Usage, Wanted
from capabilities.engine.cards.model import Card, loose_name
from capabilities.engine.reading.rawfile import open_raw, readable
from capabilities.engine.settings import Model

MAX_CALLS = 8  # in one turn
MAX_MARGIN = 2  # a program's own fixed prompt must not make every later one seem huge
MAX_SHOWN = 500  # tokens of the model's text, for the event stream


def computed_in(item: Seen) -> Result | None:
    if item.statement and not item.failure and (not item.search or (item.found and item.found.whole)):
        return of_printed(item.statement, "".join(part.text for part in item.found.evidence) if item.found else "")
    return result_of(item.search, item.found) if item.search and item.found else None


def results_of(agent: Agent) -> list[Result]:
    return list(filter(None, map(computed_in, reversed(agent.seen))))


def finish(agent: Agent, action: Action) -> Findings:
    """The host's answer, or a tiny agent's fields as the output has them."""
    if agent.messages:
        return Findings(action.summary)
    said = {loose_name(name): claim for name, claim in action.fields.items()}
    claims = [(field, action.fields.get(field.name, said.get(loose_name(plain(field.name))))) for field in agent.fields]
    with open_raw(agent.raw) as exact_raw, readable(exact_raw) as raw:
        return check_all(Checker(raw, agent.goal, results_of(agent)), claims, action.summary)


def sort_calls(agent: Agent, calls: list[Wanted]) -> list[Wanted]:
    """The calls for the loop to make. The agent's own searches, and calls that cannot be, go straight to `seen`."""
    offered = Card("", tools=tools_of(agent))
    kept = []
    for call in calls[:MAX_CALLS]:
        tool = offered.tool_named(call.tool)
        if tool and call.is_garbled:
            agent.seen.append(Seen(tool.name, failure=Failure("bad_request", "args must be one JSON object.")))
        elif tool and tool in agent.tools:
            kept.append(Wanted(tool.name, call.args))
        elif tool:
            agent.seen.append(expansion(agent, call.args))
        else:
            names = ", ".join(tool.name for tool in offered.tools)
            agent.seen.append(
                Seen(clip(call.tool, 12), failure=Failure("unknown_tool", f"The only tools are {names}."))
            )
    if len(calls) > MAX_CALLS:
        failure = Failure("too_many_calls", f"Only the first {MAX_CALLS} were made.", retry=True)
        agent.seen.append(Seen("The other calls", failure=failure))
    return kept


def follow(result: TurnResult, plan: Plan, text: str) -> None:
    """Fill in how the turn ends, given what the model wrote."""
    agent = result.agent
    action = read_action(text)
    if action and not action.calls:
        result.findings = finish(agent, action)
    elif not action and agent.has_repaired:
        advice = "Twice the model wrote no usable JSON. Try again, or use another model."
        result.failure = Failure("model_error", advice, retry=True)
    elif plan.limit:
        result.failure = Failure(plan.limit, f"The model did not finish within the card's {plan.limit}.")
    else:
        agent.must_repair = not action
        agent.has_repaired |= not action
        result.calls = sort_calls(agent, action.calls) if action else []


def account(agent: Agent, plan: Plan, response: Response) -> Usage:
    """What the turn cost, as reported or else estimated. The agent learns how far off the estimate was."""
    estimate = estimate_tokens(plan.system + plan.prompt)
    prompt = response.input or (0 if response.failure else estimate)
    agent.margin = max(agent.margin, min(prompt / estimate, MAX_MARGIN))
    agent.refused |= response.refused
    return Usage(prompt, response.output or estimate_tokens(response.text), clip(response.text, MAX_SHOWN))


def take_turn(agent: Agent, allowance: Allowance, model: Model) -> TurnResult:
    deadline = time.monotonic() + allowance.seconds
    plan = plan_turn(agent, allowance, model.context)
    question = Question(
        model=model.spec,
        url=model.url,
        system=plan.system,
        prompt=plan.prompt,
        schema=plan.schema,
        effort="" if "effort" in agent.refused else model.effort,
        max_output=allowance.output,
        context=allowance.window,
        timeout=deadline - time.monotonic(),
    )
    response = ask_model(question)
    result = TurnResult(agent, account(agent, plan, response), failure=response.failure)
    if not response.failure:
        follow(result, plan, response.text)
    return result
