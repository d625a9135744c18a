"""Fills a digest from a run's raw file: the whole output, the host's own operation, an overview, or passages."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.guards import guard_path
from capabilities.common.tokens import clip, estimate_file, estimate_tokens
from capabilities.engine import limits, worker
from capabilities.engine.brief import Brief
from capabilities.engine.cards.model import UNBOUNDED, loose_name
from capabilities.engine.digest import LIMIT_CODES, Digest, Evidence, size_of
from capabilities.engine.places import SAMPLES, TOOLS
from capabilities.engine.programs import Clock, Programs
from capabilities.engine.reading.child import answer_in_child
from capabilities.engine.reading.intent import read_intent
from capabilities.engine.reading.pages import page_of
from capabilities.engine.reading.ranges import lines_in_goal
from capabilities.engine.reading.rawfile import as_on_screen, open_raw
from capabilities.engine.reading.request import (
    MIN_ROOM,
    PAGE_SIZE,
    PAGE_START,
    TABLE_COPY,
    Found,
    Origin,
    Search,
    is_exact,
)
from capabilities.engine.runs.run import Call, Run
from capabilities.engine.runs.store import RunRecord

TABLE_READER = str(TOOLS / "query_table.py")
BYTES_PER_TOKEN = 12  # more than any text has
STATE_TOKENS = 6  # that a digest's first line may gain, as `ok` becomes `partial not_computed`
PAGE_CLOSING_TOKENS = 28  # for the line that says where the next page begins
TOOLS_SHARE = 0.2  # of a reply, for what else the host might call
FAILURE_TOKENS = 40  # of a run's failure, in a later `expand`


def find(programs: Programs, clock: Clock, digest: Digest, limit: int, search: Search) -> Found:
    """As much as the digest has room for."""
    closing = PAGE_CLOSING_TOKENS if search.is_paging else 0
    search = replace(search, tokens=max(limit - size_of(digest) - STATE_TOKENS - closing, MIN_ROOM))
    return page_of(search) if search.is_paging else worker.call(programs, partial(answer_in_child, search), clock)


# What a call says about its output


def table_file(call: Call) -> str:
    """The file that a call hands to the table reader. The engine has the same reader, and runs `sql` on the file."""
    if TABLE_READER not in call.argv:
        return ""
    arguments = call.argv[call.argv.index(TABLE_READER) + 1 :]
    return next((word for word in arguments if not word.startswith("-")), "")


def promised_page_size(call: Call) -> int:
    """A tool that declares no limit may have one all the same, and give fewer records than it has."""
    for param in call.tool.params:
        size = call.values.get(param.name)
        is_limited = param.bounds[1] < UNBOUNDED[1] and param.name in call.given
        if PAGE_SIZE.fullmatch(loose_name(param.name)) and is_limited and isinstance(size, int):
            return size
    return 0


def origin_of(run: Run) -> Origin:
    origin = Origin()
    if failure := next((call.failure for call in run.calls if call.failure), None):
        origin.code = failure.code
        origin.failure = clip(failure.summary, FAILURE_TOKENS)
    if len(run.calls) == 1:
        call = run.calls[0]
        origin.table = "" if call.failure else table_file(call)
        origin.encoding = str(call.values.get("encoding", ""))
        origin.is_computed = "sql" in call.values
        origin.took_goal = any("goal" in param.from_goal for param in call.tool.params)
        origin.page_size = promised_page_size(call)
        for param in call.tool.params:
            if PAGE_SIZE.fullmatch(loose_name(param.name)) or PAGE_START.fullmatch(loose_name(param.name)):
                origin.paging[param.name] = call.values.get(param.name, param.default)
    return origin


# After `delegate`


def short_text(run: Run) -> str | None:
    """The run's output as a terminal would leave it, or None if it is long, binary or not UTF-8."""
    if run.size >= BYTES_PER_TOKEN * run.limit:
        return None
    data = b"".join(map(as_on_screen, BytesIO(run.raw.read_bytes())))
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


def search_terms(run: Run) -> str:
    """What the brief asks about, less the places where it says to look."""
    fields = [f"{field.name} {field.meaning}" for field in run.brief.fields]
    asked = run.calls[0].question if run.calls else run.brief.goal
    return " ".join([asked, *(re.sub(r"\(.*?\)|[_:]", " ", text) for text in fields)])


def subject_of(call: Call) -> str:
    """The names of what a call read."""
    places = [call.values.get(param.name) for param in call.tool.params if param.is_place]
    return " ".join(os.path.basename(place) for place in places if isinstance(place, str))


def stated(run: Run, name: str, value: str) -> str:
    """An operation that the tool took as its own argument is not applied again."""
    return "" if run.calls[0].values.get(name) == value else value


def search_for(run: Run) -> Search:
    brief = run.brief
    query = stated(run, "query", brief.sought)
    search = Search(run.raw, around=brief.around, subject=subject_of(run.calls[0]), origin=origin_of(run))
    if sql := stated(run, "sql", brief.sql):
        run.digest.notes += ["dropped: query, since sql is given"] if query else []
        return replace(search, sql=sql)
    if query:
        return replace(search, query=query, exact=True, lines=brief.lines)
    if lines := brief.lines or lines_in_goal(brief.goal):
        return replace(search, lines=lines)
    if run.digest.code == "no_model":
        search.fields = [field.name for field in brief.fields]
    ends_matter = any(call.failure or (call.tool.write and call.argv) for call in run.calls)
    return replace(search, query=search_terms(run), tail=ends_matter)


def may_come_whole(search: Search) -> bool:
    """Whether output that fits needs no child. What is counted may be one page of more, and only a child can tell."""
    is_stated = (
        search.sql or search.lines or search.fields or search.around or (search.exact and is_exact(search.query))
    )
    return not is_stated and (search.exact or not read_intent(search.query).computes_records)


def settle_fields(digest: Digest, found: Found) -> None:
    """Fields that named keys of the records are missing no longer."""
    picked = found.fields or found.columns or ()
    digest.missing = [name for name in digest.missing if name not in picked]
    if digest.code == "no_model" and not digest.missing:
        digest.status = "ok"
        digest.code = None


def make_room(run: Run) -> None:
    digest = run.digest
    digest.summary = clip(digest.summary, run.limit // 2, keep_end=True)
    least_tools = int(run.calls[0].has_unknown)  # the signature that the host got wrong stays
    while len(digest.tools) > least_tools and estimate_tokens(" ".join(digest.tools)) > run.limit * TOOLS_SHARE:
        digest.tools.pop()


def needs_reading(run: Run) -> bool:
    if not run.calls or run.digest.code == "storage" or (run.digest.evidence and run.digest.status == "ok"):
        return False
    return bool(run.size or (run.brief.sql and run.digest.status == "ok"))


def count_evidence(run: Run) -> None:
    """A tiny agent's evidence is not padded, but one that fell short says how little of the output it is."""
    digest = run.digest
    with open_raw(run.raw) as raw:
        digest.total_lines = raw.total_lines
    digest.shown_lines = sum(passage.text.count("\n") + 1 for passage in digest.evidence)
    digest.more = f"{digest.shown_lines:,} of {digest.total_lines:,} lines. More: expand"


def read_out(run: Run, programs: Programs) -> None:
    """Fill what is left of a new run's reply. If a tiny agent gave no evidence, it is as if there were no model."""
    if run.digest.evidence:
        count_evidence(run)
        return
    make_room(run)
    search = search_for(run)
    whole = with_whole_output(run)
    if whole and may_come_whole(search):
        run.digest = whole
        return
    digest = run.digest
    clock = Clock(max(run.clock.left(), limits.GRACE_SECONDS))
    run.clock = clock  # so that cancelling the run ends this too
    try:
        found = find(programs, clock, replace(digest, tools=[]) if whole else digest, run.limit, search)
    except Failure as failure:
        explain(digest, failure)
        return
    settle_fields(digest, found)
    found.fill(digest)
    digest.tokens.raw = estimate_file(run.raw)


def explain(digest: Digest, failure: Failure) -> None:
    if not digest.code or digest.code == "no_model":
        digest.fail(failure, useful=True)
    else:
        digest.notes.append(clip(failure.summary, FAILURE_TOKENS))
    is_mistake = failure.code in ("bad_sql", "bad_request")
    digest.more = (
        "To try again, expand this handle." if is_mistake else "The output is stored, but was not read. Use expand."
    )


# After `expand`


def stored_origin(record: RunRecord, stored: Digest, raw: Path, roots: Sequence[Path]) -> Origin:
    """A table's file is read again only if it is still allowed. A run that died, or an old one, has only its digest."""
    if not record.origin:
        has_failed = stored.status == "error" or stored.code in ("timeout", "too_large")
        return Origin(code=stored.code or "", failure=clip(stored.summary, FAILURE_TOKENS)) if has_failed else Origin()
    origin = record.origin
    if origin.table and not raw.with_name(TABLE_COPY).exists():
        try:
            origin.table = str(guard_path(Path(origin.table), [*roots, SAMPLES]))
        except Failure:
            origin.table = ""
    return origin


def name_the_failure(digest: Digest, origin: Origin) -> None:
    """Whatever is found in the output of a run that failed or was cut, it is not the whole story."""
    if origin.code:
        digest.status = "partial"
        digest.code = origin.code
        digest.summary = f"The run {'was cut' if origin.code in LIMIT_CODES else 'failed'}: {origin.failure}"


def too_slow(search: Search, seconds: float) -> Failure:
    if search.sql:
        return Failure("timeout", f"The statement took over {seconds} seconds. Simplify it.")
    return Failure("timeout", f"The search took over {seconds} seconds. Use words or a simpler pattern.")


def read_again(programs: Programs, digest: Digest, brief: Brief, raw: Path, origin: Origin) -> None:
    """Fill the reply of an `expand`."""
    name_the_failure(digest, origin)
    digest.tokens.raw = estimate_file(raw)
    search = Search(
        raw, query=brief.query, exact=True, lines=brief.lines, around=brief.around, sql=brief.sql, origin=origin
    )
    seconds = limits.SQL_SECONDS if brief.sql else limits.SEARCH_SECONDS
    try:
        found = find(programs, Clock(seconds), digest, brief.cap(), search)
    except Failure as failure:
        cause = digest.summary
        digest.fail(too_slow(search, seconds) if failure.code == "timeout" else failure)
        digest.summary = f"{cause} {digest.summary}".strip()
        return
    is_empty = found.code == "no_match" and not found.evidence
    found.fill(digest)
    if is_empty and digest.code == "no_match":
        digest.status = "not_found"
        digest.code = None
