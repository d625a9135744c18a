"""Sums a run up: one of the five states, and what else the host might call."""

from __future__ import annotations

from dataclasses import dataclass

from capabilities.common.errors import Failure
from capabilities.common.jsondata import dump, to_json
from capabilities.common.tokens import clip, estimate_file
from capabilities.engine.cards.listing import tool_form
from capabilities.engine.cards.model import Param
from capabilities.engine.readout import origin_of, short_text
from capabilities.engine.routing.choice import Choice
from capabilities.engine.runs.run import Call, Run

NOTE_TOKENS = 40  # of a failure that was not fatal
EVERYTHING = "all"  # as the choice of a filter
MAX_SIGNATURE_CHARS = 120  # a tool with a longer one is offered by its name


@dataclass(frozen=True)
class Outcome:
    failure: Failure | None = None  # what ended the work early
    checked: bool = False  # a tiny agent finished, and its fields were checked


def fatal_failure(run: Run, outcome: Outcome) -> Failure | None:
    """A failed write is never `ok`. A failed read matters unless checked fields answer the brief without it."""
    writes = [call.failure for call in run.calls if call.tool.write]
    reads = [failure for failure in failures_of(run) if not run.digest.fields or failure.code == "too_large"]
    return next(filter(None, [*writes, outcome.failure, *reads]), None)


def failures_of(run: Run) -> list[Failure]:
    return [call.failure for call in run.calls if call.failure]


def is_silent(run: Run, outcome: Outcome) -> bool:
    """Whether there is nothing to show for the work. SQL over no output is an empty result."""
    if run.has_written or run.brief.sql:
        return False
    return not (run.digest.fields if outcome.checked else run.size)


def settle_state(run: Run, outcome: Outcome, fatal: Failure | None) -> None:
    digest = run.digest
    if fatal:
        digest.fail(fatal, useful=bool(run.size or not failures_of(run)))
        digest.retry = fatal.retry and not run.has_written
    elif is_silent(run, outcome):
        silence = " ".join(["No output.", *(call.errors for call in run.calls)]).strip()
        digest.status = "not_found"
        digest.summary = "None of the fields was found." if run.size else silence
    elif digest.missing:
        digest.fall_short("missing" if outcome.checked else "no_model")
    elif digest.unverified:
        digest.fall_short("unverified")


def unset_filters(call: Call) -> list[Param]:
    """Where `all` is one of the choices, a read that is given none seldom gives all."""
    filters = [param for param in call.tool.params if EVERYTHING in param.choices and param.default != EVERYTHING]
    return [] if call.tool.write else [param for param in filters if param.name not in call.given]


def warn_of_filters(run: Run) -> None:
    """An empty list is no answer while a default may have hidden the records."""
    filters = unset_filters(run.calls[0]) if len(run.calls) == 1 else []
    if not filters or run.digest.status != "ok":
        return
    advice = f"To leave none out, give args {dump({param.name: EVERYTHING for param in filters})}."
    if (short_text(run) or "").strip() == "[]":
        run.digest.fall_short("no_match")
        run.digest.summary = f"The list is empty, but the tool's default may filter it. {advice}"
    else:
        run.digest.notes.append(f"The tool's default may filter this. {advice}")


def conclude(run: Run, outcome: Outcome) -> None:
    """Give the digest its state. A failure never looks like empty data."""
    digest = run.digest
    fatal = fatal_failure(run, outcome)
    if digest.fields:
        digest.notes += [clip(failure.summary, NOTE_TOKENS) for failure in failures_of(run) if failure is not fatal]
    digest.tokens.raw = estimate_file(run.raw)
    if not outcome.checked or (run.has_written and not run.brief.fields):  # a deed was asked for, not values
        digest.missing = [field.name for field in run.brief.fields]
    settle_state(run, outcome, fatal)
    warn_of_filters(run)
    run.record.origin = origin_of(run)


def knows_its_tool(run: Run) -> bool:
    """A host that named its tool, or a file to read, or that stated an operation, needs no word of other tools."""
    has_a_place = any(param.is_place and param.name in call.values for call in run.calls for param in call.tool.params)
    is_whole_file = has_a_place and not run.card.mcp and run.calls[0].tool is run.card.tools[0]
    return run.digest.status != "error" and bool(run.brief.tool or is_whole_file or run.brief.states_operation)


def other_tools(choice: Choice) -> list[str]:
    offered = [tool for tool in choice.tools if tool is not choice.named]
    if len(choice.tools) == 1:
        offered = [tool for tool in offered if len(tool.params) > 1]
    is_brief = {tool.name: choice.named or len(tool.signature) > MAX_SIGNATURE_CHARS for tool in offered}
    return [tool.name if is_brief[tool.name] else tool.signature for tool in offered]


def offer_tools(run: Run, choice: Choice, outcome: Outcome) -> None:
    """Say what else the host might call, unless it knows. An argument that a tool lacks brings its signature."""
    digest = run.digest
    if digest.status == "needs_input":
        digest.tools = [tool.signature for tool in choice.tools]
        digest.needs = [to_json(tool_form(tool)) for tool in choice.tools]
    elif not outcome.checked:
        misused = [call.tool.signature for call in run.calls[:1] if call.has_unknown]
        others = [] if knows_its_tool(run) else other_tools(choice)
        digest.tools = list(dict.fromkeys([*misused, *others]))
