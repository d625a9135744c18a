"""Sums a run up: one of the five states, what else the host might call, and the passages that fill the reply."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import partial

from capabilities.common.errors import Failure
from capabilities.common.jsondata import to_json
from capabilities.common.tokens import clip, estimate_file, estimate_tokens
from capabilities.engine import limits, worker
from capabilities.engine.cards.listing import tool_form
from capabilities.engine.digest import Digest, Evidence, size_of
from capabilities.engine.programs import Clock, Programs
from capabilities.engine.reading.evidence import Search
from capabilities.engine.reading.find import find_passages
from capabilities.engine.routing.choice import Choice
from capabilities.engine.runs.run import Run

NOTE_TOKENS = 40  # of a failure that was not fatal
MAX_SIGNATURE_CHARS = 120  # a tool with a longer one is offered by its name
BYTES_PER_TOKEN = 12  # more than any text has
CLOSING_TOKENS = 24  # for the line that says what was left out
PAGE_CLOSING_TOKENS = 34  # which also says where the next page begins
MIN_ROOM = 20


@dataclass(frozen=True)
class Outcome:
    failure: Failure | None = None  # what ended the work early
    checked: bool = False  # a tiny agent finished, and its fields were checked


def fatal_failure(run: Run, outcome: Outcome) -> Failure | None:
    """A failed write is never `ok`. A failed read matters unless checked fields answer the brief without it."""
    failed = [call for call in run.calls if call.failure]
    writes = [call.failure for call in failed if call.tool.write]
    reads = [
        call.failure for call in failed if call.failure and (not run.digest.fields or call.failure.code == "too_large")
    ]
    return next(filter(None, [*writes, outcome.failure, *reads]), None)


def settle_silence(run: Run) -> None:
    run.digest.status = "not_found"
    if run.size:
        run.digest.summary = "None of the fields was found."
    else:
        run.digest.summary = " ".join(["No output.", *(call.errors for call in run.calls)]).strip()


def conclude(run: Run, outcome: Outcome) -> None:
    """Give the digest its state. A failure never looks like empty data."""
    digest = run.digest
    failures = [call.failure for call in run.calls if call.failure]
    fatal = fatal_failure(run, outcome)
    if digest.fields:
        digest.notes += [clip(failure.summary, NOTE_TOKENS) for failure in failures if failure is not fatal]
    digest.tokens.raw = estimate_file(run.raw)
    if not outcome.checked or (run.has_written and not run.brief.fields):  # a deed was asked for, not values
        digest.missing = [field.name for field in run.brief.fields]
    if fatal:
        digest.fail(fatal, useful=bool(run.size or not failures))
        digest.retry = fatal.retry and not run.has_written
    elif not run.has_written and not (digest.fields if outcome.checked else run.size):
        settle_silence(run)
    elif digest.missing:
        digest.fall_short("missing" if outcome.checked else "no_model")
    elif digest.unverified:
        digest.fall_short("unverified")


def offer_tools(run: Run, choice: Choice, outcome: Outcome) -> None:
    """Say what else the host might call, unless it knows."""
    digest = run.digest
    if digest.status == "needs_input":
        digest.tools = [tool.signature for tool in choice.tools]
        digest.needs = [to_json(tool_form(tool)) for tool in choice.tools]
        return
    if outcome.checked:
        return
    for tool in choice.tools:
        if tool is not choice.named and (len(choice.tools) > 1 or len(tool.params) > 1):
            is_brief = choice.named or len(tool.signature) > MAX_SIGNATURE_CHARS
            digest.tools.append(tool.name if is_brief else tool.signature)


def short_text(run: Run) -> str | None:
    """The run's output, or None if it is long, binary or not UTF-8."""
    if run.size >= BYTES_PER_TOKEN * run.limit:
        return None
    data = run.raw.read_bytes()
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def with_whole_output(run: Run) -> Digest | None:
    """The digest with the raw output as its only evidence, if that is text and fits."""
    text = short_text(run)
    if text is None:
        return None
    count = text.removesuffix("\n").count("\n") + 1
    evidence = [Evidence(f"1-{count}" if count > 1 else "1", text)]
    digest = replace(run.digest, evidence=evidence, whole=True, total_lines=count)
    return digest if size_of(replace(digest, tools=[])) <= run.limit else None


def needs_passages(run: Run) -> bool:
    if not run.size or run.digest.code == "storage":
        return False
    return run.digest.status != "ok" or not run.digest.evidence


def search_terms(run: Run) -> str:
    """What the brief asks about, less the places where it says to look."""
    fields = [f"{field.name} {field.meaning}" for field in run.brief.fields]
    asked = run.calls[0].question if run.calls else run.brief.goal
    return " ".join([asked, *(re.sub(r"\(.*?\)|[_:]", " ", text) for text in fields)])


def add_passages(run: Run, programs: Programs) -> None:
    """Fill what is left of the reply with the whole output if that fits, else with its best passages."""
    digest = run.digest
    digest.summary = clip(digest.summary, run.limit // 2, keep_end=True)
    if not digest.evidence and (whole := with_whole_output(run)):
        run.digest = whole
        return
    while estimate_tokens(" ".join(digest.tools)) > run.limit // 5:
        digest.tools.pop()
    search = Search(run.raw, query=search_terms(run), tail=any(call.failure or call.tool.write for call in run.calls))
    try:
        show_passages(programs, Clock(max(run.clock.left(), limits.GRACE_SECONDS)), digest, run.limit, search)
    except Failure as failure:
        if not digest.code:
            digest.fail(failure, useful=True)
        digest.more = "The output is stored, but was not searched. Use expand."


def show_passages(programs: Programs, clock: Clock, digest: Digest, limit: int, search: Search) -> None:
    """Search a raw file for as much as the digest has room for, and say what was left out."""
    closing = PAGE_CLOSING_TOKENS if search.lines else CLOSING_TOKENS
    search = replace(search, tokens=max(limit - size_of(digest) - closing, MIN_ROOM))
    found = find_passages(search) if search.lines else worker.call(programs, partial(find_passages, search), clock)
    shown = {passage.text for passage in digest.evidence}
    digest.evidence += [passage for passage in found.evidence if passage.text not in shown]
    digest.total_lines = found.total_lines
    digest.shown_lines = found.shown_lines
    digest.matches = found.matches
    digest.next = found.next
    digest.weak = found.weak
    if found.note:
        digest.notes.append(found.note)
    if found.binary and not digest.summary:
        digest.summary = found.binary
    else:
        digest.more = found.summary if search.exact or found.binary else f"{found.summary} More: expand"
