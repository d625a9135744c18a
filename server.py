#!/usr/bin/env python3
"""Waterline: three tools for the host model, with everything else kept below the line.

    %(prog)s [--port 8420]         serve the page, the API and /mcp on 127.0.0.1
    %(prog)s mcp                   MCP on stdio, and the page too
    %(prog)s find_capability [GOAL]
    %(prog)s delegate GOAL [--fields a,b] [--tool T] [--args JSON] [--sql SELECT] [--query Q] [--lines 10-40]
    %(prog)s expand HANDLE [QUERY] [--sql SELECT] [--lines 10-40] [--around N]
    %(prog)s run [--goal GOAL] [-- COMMAND...]    the digest of a command's output, or of standard input
    %(prog)s hook claude|codex [--print-config]   the same for the output of a host's own tools
    %(prog)s check                 lint the cards and run them as routing tests
    %(prog)s import [FILE...] [--trust NAME]      turn MCP servers into cards
    %(prog)s login|logout NAME     OAuth for a remote MCP server

The host sends a brief. The router picks a card, the runner calls its tools and stores their output behind a handle,
and only a small, checked digest comes up. This file names those steps, and capabilities/engine/ does each of them:

    the app           all that one process owns
    the three tools   find_capability, delegate and expand
    HTTP              the one handler, with its routes and its event stream
    the command line  a function for each verb
"""

from __future__ import annotations

import os
import sys

if os.name != "posix":
    sys.exit("Waterline runs on Linux and macOS. On Windows, use WSL.")
if __package__:  # once installed, as in a checkout, the folder beside this file is the package `capabilities`
    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))

import hmac
import json
import re
import resource
import selectors
import signal
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from capabilities.common.errors import Failure, as_failure
from capabilities.common.jsondata import Json, dump, encode, parse_json, text_of, to_json
from capabilities.common.tokens import clip, estimate_tokens
from capabilities.engine import limits
from capabilities.engine.agent.host import chat
from capabilities.engine.agent.loop import NO_MODEL, Loop
from capabilities.engine.agent.tiny import consult
from capabilities.engine.brief import FIND, HOST_TOOLS, RUN, Brief, definitions, instructions, read_brief, reply_limit
from capabilities.engine.calls.execute import Executor
from capabilities.engine.calls.prepare import Preparer
from capabilities.engine.cards.editing import edit_text
from capabilities.engine.cards.files import Expected, etag, existing_path, rename_card, save_card
from capabilities.engine.cards.listing import card_outline
from capabilities.engine.cards.loading import read_card
from capabilities.engine.cards.shipped import follow_shipped
from capabilities.engine.cards.versions import Versions
from capabilities.engine.catalogue import Catalogue
from capabilities.engine.check import Trial, check_cards, problems_by_card, try_card
from capabilities.engine.conclude import Outcome, conclude, offer_tools
from capabilities.engine.digest import Digest, Match, Refusal, Reply, Route, as_text, cap_digest, cap_route
from capabilities.engine.directory import look_up
from capabilities.engine.hosts import hook
from capabilities.engine.mcp.link import McpLink
from capabilities.engine.mcp.upward import McpServer, Peer
from capabilities.engine.places import INSTALLATION, SAMPLES, VERSION
from capabilities.engine.programs import Clock, Programs, in_thread
from capabilities.engine.reading.pages import view_lines
from capabilities.engine.reading.ranges import lines_in_goal
from capabilities.engine.readout import (
    needs_reading,
    read_again,
    read_out,
    stored_origin,
    table_file,
    with_whole_output,
)
from capabilities.engine.routing.choice import Choice, choose_tools, require_a_tool
from capabilities.engine.runs.approvals import Approval
from capabilities.engine.runs.events import Abstained, CardsChanged, Event, EventStream, Routed
from capabilities.engine.runs.gaps import grouped_gaps, log_gap, mark_goals, open_gaps
from capabilities.engine.runs.live import Caller, LiveRuns
from capabilities.engine.runs.run import Run
from capabilities.engine.runs.store import RunStore
from capabilities.engine.runs.viewing import Schema, place_in_line, schema_of
from capabilities.engine.settings import CommandLine, Model, Settings, flag, is_project, parse_command_line

# ======================================================================================================================
# The app
# ======================================================================================================================

CLOSING_SECONDS = 1.4  # hosts kill a server that takes two to exit
CARD_POLL_SECONDS = 0.3
MAX_POLL_SHARE = 0.02  # of a core, for looking at the cards, however many there are
MAX_CARD_POLL_SECONDS = 0.9  # a saved card takes effect within a second
PRUNE_SECONDS = 3600


class App:
    """All that one process owns: its settings, cards, runs, events and child processes."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = RunStore(settings.home / "artifacts")
        self.events = EventStream()
        self.live = LiveRuns(self.store, self.events)
        self.catalogue = Catalogue(
            settings.cards_folder, settings.roots, settings.thresholds, read_only=settings.read_only
        )
        self.programs = Programs(settings.roots[0] if settings.roots else self.store.folder / "no-root")
        self.link = McpLink(self.programs, settings.cards_folder / "mcp.json", settings.roots, OWN_COMMAND)
        self.preparer = Preparer(settings.roots, settings.cards_folder)
        self.executor = Executor(self.programs, self.link, self.live, settings.roots)
        self.loop = Loop(settings.model, self.programs)
        self.mcp = McpServer(
            self.live,
            partial(call_host_tool, self),
            definitions(read_only=settings.read_only),
            self.instructions,
            None if settings.has_own_roots else self.add_roots,
        )

    def settle_in(self) -> None:
        """Make the home ready: its shipped cards, and a folder for tools to run in if there is no root."""
        follow_shipped(self.settings.cards_folder)
        if not self.settings.roots:
            self.store.secure()
            self.programs.folder.mkdir(exist_ok=True)

    def add_roots(self, folders: list[Path]) -> None:
        """The folders that an MCP host works in. Every part holds this one list, and so sees them."""
        roots = self.settings.roots
        roots += [folder for folder in map(Path.resolve, folders) if is_project(folder) and folder not in roots]
        if roots:
            self.programs.folder = roots[0]

    def instructions(self) -> str:
        return instructions(self.catalogue.cards().values())

    def refresh_cards(self) -> None:
        if changed := self.catalogue.refresh():
            self.events.emit(CardsChanged(changed))

    def follow_cards(self) -> None:
        """Keep the cards in step with the disk for as long as we serve."""
        while True:
            started = time.thread_time()
            self.refresh_cards()
            fair_pause = (time.thread_time() - started) / MAX_POLL_SHARE
            time.sleep(min(max(fair_pause, CARD_POLL_SECONDS), MAX_CARD_POLL_SECONDS))

    def keep_pruning(self, days: float) -> None:
        while True:
            self.store.prune(days)
            time.sleep(PRUNE_SECONDS)

    def close(self) -> None:
        """Cancel every run, give runs and MCP servers a moment to end well, and leave no process behind."""
        self.live.cancel_all()
        self.link.let_go()
        Clock(CLOSING_SECONDS).wait_while(lambda: self.live.runs or self.link.is_held())
        self.programs.kill_all()


# ======================================================================================================================
# The three tools
# ======================================================================================================================

REFUSED_CODES = ("too_large", "busy", "cancelled")  # failures of a request, which no reply stands for
RIVAL_SHARE = 0.7  # of the best score, from which on the runner-up is worth naming


def call_host_tool(app: App, name: str, sent: Json, caller: Caller) -> Reply:
    """The one way in to the three tools. It raises only for a request past a limit, or one that was given up."""
    try:
        brief = read_brief(HOST_TOOLS[name], sent)
        if name == "find_capability":
            return find_capability(app, brief)
        if name == "delegate":
            return delegate(app, brief, caller)
        return expand(app, brief, caller)
    except Exception as error:
        failure = as_failure(error)
        if failure.code in REFUSED_CODES:
            raise
        digest = Digest.of_failure(failure)
        cap_digest(digest, reply_limit(sent))
        return digest


def find_capability(app: App, brief: Brief) -> Route:
    """With no goal it lists the cards, and with a name it describes that card or tool."""
    limit = brief.max_tokens or limits.STATED_REPLY_TOKENS
    if listing := look_up(app.catalogue.cards().values(), brief.goal, limit):
        cap_route(listing, limit)
        return listing
    return route_goal(app, brief)


def route_goal(app: App, brief: Brief) -> Route:
    route = app.catalogue.route_brief(brief)
    if route.status != "ok":
        event = app.events.emit(Abstained(brief.goal or brief.tool, route.status, route.matches))
        if route.status == "abstain":
            log_gap(app.store, event)
        verdict = "No capability fits; these are the nearest" if route.status == "abstain" else "Several fit"
        route.summary = f"{verdict}. To use one, delegate again and name it as `capability`."
    cap_route(route, brief.max_tokens or limits.REPLY_TOKENS)
    return route


def delegate(app: App, brief: Brief, caller: Caller) -> Reply:
    """Route the brief, start its run, and wait for the digest."""
    matches: list[Match] = []
    card = app.catalogue.named_card(brief)
    if not card:
        route = route_goal(app, brief)
        if route.status != "ok":
            return route
        matches = route.matches
        card = app.catalogue.live_card(matches[0].capability)
    run = app.live.new(card, brief)
    run.digest.notes += brief.notes + rival_notes(app, matches)
    app.live.start(run, partial(carry_out, app, matches))
    try:
        return app.live.first_reply(run, caller, brief.wait)
    except Failure:  # the caller gave up
        run.clock.cancel()
        raise


def rival_notes(app: App, matches: list[Match]) -> list[str]:
    """Imported servers overlap with each other, and the host cannot know it."""
    if len(matches) < 2 or matches[1].score < max(app.settings.thresholds.min_score, RIVAL_SHARE * matches[0].score):
        return []
    rival = matches[1]
    card = app.catalogue.cards().get(rival.capability)
    return [f"{rival.capability} also fits: {''.join(rival.tools[:1])}"] if card and card.mcp else []


def carry_out(app: App, matches: list[Match], run: Run) -> None:
    """Take a first look, let a tiny agent go on if that is worth it, and sum up."""
    run.emit(Routed(run.brief.goal, run.card.name, matches))
    choice = choose_tools(run.card, run.brief, app.settings.roots)
    outcome = gather(app, run, choice)
    conclude(run, outcome)
    offer_tools(run, choice, outcome)
    if needs_reading(run):
        read_out(run, app.programs)


def gather(app: App, run: Run, choice: Choice) -> Outcome:
    try:
        run.take_slot(run.card.timeout)
        lacking = first_look(app, run, choice)
        if not needs_model(app, run, lacking):
            return Outcome(lacking)
        consult(run, choice.tools, app.loop, app.preparer, app.executor)
    except Failure as failure:
        return Outcome(failure)
    if run.calls:  # the agent made up for whatever the first look lacked
        return Outcome(checked=True)
    return Outcome(lacking, checked=True)


def first_look(app: App, run: Run, choice: Choice) -> Failure | None:
    """Make the one call that needs no model. What a model might make up for is returned, and the rest raised."""
    require_a_tool(run.card, run.brief, choice)
    if choice.doubt:
        return choice.doubt
    tool = choice.tools[0]
    try:
        call = app.preparer.prepare(run, tool, run.brief.args)
    except Failure as failure:
        if failure.code != "needs_input" or tool.write:
            raise
        return failure
    if run.brief.sql and table_file(call):  # the statement runs on the file itself, so no listing of it is needed
        run.take_as_made(call)
    else:
        app.executor.perform(run, [call])
    return None


def needs_model(app: App, run: Run, lacking: Failure | None) -> bool:
    if not app.settings.model.spec:
        return False
    if lacking or run.brief.fields:
        return True
    if run.brief.states_operation or lines_in_goal(run.brief.goal):
        return False
    if run.calls[0].failure:
        return True
    return not with_whole_output(run)  # output that fits comes up as it is


def expand(app: App, brief: Brief, caller: Caller) -> Digest:
    """More of one run's output, by SQL, words, phrase, pattern or lines. With the handle alone, its digest."""
    stored = app.live.await_digest(brief.handle, caller, brief.wait)
    if not brief.states_operation:
        if brief.max_tokens:
            cap_digest(stored, brief.max_tokens)
        return stored
    digest = stored if stored.status == "pending" else Digest(handle=brief.handle, capability=stored.capability)
    digest.notes = brief.notes[:1]
    raw = app.store.raw(brief.handle)
    origin = stored_origin(app.store.load(brief.handle), stored, raw, app.settings.roots)
    read_again(app.programs, digest, brief, raw, origin)
    cap_digest(digest, brief.cap())
    app.store.log_expansion(brief.handle, digest.tokens.reply)
    return digest


# ======================================================================================================================
# HTTP
# ======================================================================================================================

HTTP_STATUS = {  # any other failure is 503
    "bad_request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "unknown_handle": 404,
    "bad_method": 405,
    "not_ours": 409,
    "no_length": 411,
    "stale": 412,
    "too_large": 413,
}
POLICY = "default-src 'none'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
HEADERS = {
    "Cache-Control": "no-store",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": POLICY,
}
LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?P<port>:\d+)?", re.IGNORECASE)
API_TOOLS = {"/api/find": FIND.name} | {f"/api/{name}": name for name in HOST_TOOLS}
HEARTBEAT_SECONDS = 5  # a write is also how we learn that a reader has gone
RUN_LOG_POLL_SECONDS = 0.1
LINGER_SECONDS = 2  # after a refusal, for the rest of the request


@dataclass(frozen=True)
class Info:
    version: str
    model: str
    home: str
    roots: list[str]
    samples: str
    key_file: str
    thresholds: dict[str, float]
    definition_tokens: int


def describe_app(app: App) -> Info:
    roots = app.settings.roots
    samples = SAMPLES.relative_to(roots[0]) if roots and SAMPLES.is_relative_to(roots[0]) else SAMPLES
    return Info(
        version=VERSION,
        model=app.settings.model.spec,
        home=str(app.settings.home),
        roots=[str(root) for root in roots],
        samples=str(samples),
        key_file=str(app.store.key_file),
        thresholds={"min_score": app.settings.thresholds.min_score},
        definition_tokens=estimate_tokens(dump(app.mcp.definitions) + app.instructions()),
    )


def try_unsaved(app: App, sent: Json) -> Trial:
    name = text_of(sent.get("name", "new-card"))
    data = encode(text_of(sent["text"])) if "text" in sent else None
    goal = text_of(sent.get("goal") or "")[: limits.MAX_GOAL]
    return try_card(app.catalogue, name, data, goal)


def versions_of(app: App) -> Versions:
    return Versions(app.catalogue.folder, app.store.folder)


def tables_of(app: App, handle: str) -> Schema:
    record = app.store.load(handle)
    raw = app.store.raw(handle)
    return schema_of(app.programs, raw, stored_origin(record, record.digest or Digest(), raw, app.settings.roots))


def find_place(app: App, handle: str, line: int, sent: Json) -> Json:
    raw = app.store.raw(app.store.load(handle).handle)
    return {"place": place_in_line(raw, line, text_of(sent.get("before", "")), text_of(sent.get("after", "")))}


def whole_number(query: Mapping[str, str], name: str, *, default: int) -> int:
    text = query.get(name, str(default))
    if not re.fullmatch(r"-?[0-9]{1,15}", text):
        raise Failure("bad_request", f"{name} must be a whole number, not {clip(text, 12)!r}.")
    return max(int(text), 0)


def new_events(app: App, handle: str, last_seen: int) -> list[Event]:
    """Wait a moment for newer events: this process's, or one run's, from its log so that any process can follow."""
    if not handle:
        return app.events.after(last_seen, seconds=1)
    time.sleep(RUN_LOG_POLL_SECONDS)
    events = app.store.events(app.store.load(handle))
    return [event for event in events if event.id > last_seen or event.type == "digest"]


class Handler(BaseHTTPRequestHandler):
    """Decodes a request, calls one function, and encodes what it gives."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    # Routes

    def route(self, app: App, path: str, query: Mapping[str, str]) -> object:  # noqa: C901
        """The reply to a request, to be sent as JSON. None from a route that has sent another kind."""
        request = f"{self.command} {path}"
        if self.command != "POST" and (path in API_TOOLS or path == "/mcp"):
            raise Failure("bad_method", f"Use POST for {path}, with a JSON body.")
        if path in API_TOOLS:
            return call_host_tool(app, API_TOOLS[path], self.json(), Caller())
        if request == "POST /api/chat":
            return chat(self.json(), app.live, app.loop, app.instructions(), partial(call_host_tool, app))
        if request == "GET /api/info":
            return describe_app(app)
        if request == "GET /api/tools":
            return {"tools": app.mcp.definitions}
        if request == "GET /api/abstains":
            return {"abstains": open_gaps(app.store.folder, app.catalogue.route)}
        if request == "GET /api/gaps":
            return grouped_gaps(app.store.folder, app.catalogue)
        if request == "POST /api/gaps":
            self.require_key(app)
            mark_goals(app.store.folder, self.json())
            return {"status": "ok"}

        if request == "GET /api/runs":
            limit = whole_number(query, "limit", default=200)
            offset = whole_number(query, "offset", default=0)
            return app.store.page(limit=limit, offset=offset)
        if match := re.fullmatch(r"GET /api/runs/([^/]+)", request):
            return app.store.describe(match[1])
        if match := re.fullmatch(r"GET /api/runs/([^/]+)/lines", request):
            first = whole_number(query, "first", default=1)
            count = whole_number(query, "count", default=1)
            return view_lines(app.store.raw(app.store.load(match[1]).handle), first, count)
        if match := re.fullmatch(r"POST /api/runs/([^/]+)/lines/([0-9]{1,15})", request):
            return find_place(app, match[1], int(match[2]), self.json())
        if match := re.fullmatch(r"GET /api/runs/([^/]+)/tables", request):
            return tables_of(app, match[1])
        if match := re.fullmatch(r"POST /api/runs/([^/]+)/cancel", request):
            return {"status": "ok", "handle": match[1], "cancelled": app.live.cancel(match[1])}

        if request == "GET /api/approvals":
            return {"approvals": [ballot.approval for ballot in app.live.ballots().values()]}
        if match := re.fullmatch(r"POST /api/approvals/([^/]+)", request):
            return self.answer_approval(app, match[1])

        if request == "GET /api/capabilities":
            return {"capabilities": list(app.catalogue.entries().values())}
        if request == "POST /api/check":
            return try_unsaved(app, self.json())
        if request == "GET /api/problems":
            return {"problems": problems_by_card(app.catalogue)}
        if request == "POST /api/edit":
            return edit_text(self.json())
        if request == "GET /api/versions":
            return {"versions": versions_of(app).listing()}
        if match := re.fullmatch(r"GET /api/capabilities/([^/]+)/outline", request):
            return card_outline(read_card(app.catalogue.folder, existing_path(app.catalogue.folder, match[1]).stem))
        if match := re.fullmatch(r"POST /api/capabilities/([^/]+)/(rename|restore)", request):
            self.change_card(app, match[1], match[2])
        elif match := re.fullmatch(r"GET /api/capabilities/(.+)", request):
            self.send_card(app, match[1])
        elif match := re.fullmatch(r"(?:PUT|DELETE) /api/capabilities/(.+)", request):
            self.change_card(app, match[1], self.command)

        elif match := re.fullmatch(r"GET /api/runs/([^/]+)/raw", request):
            self.send_file(app.store.raw(app.store.load(match[1]).handle))
        elif request == "GET /api/events":
            self.send_events(app, query.get("handle", ""))
        elif request == "POST /mcp":
            self.answer_mcp(app)
        elif request in ("GET /", "GET /index.html"):
            self.send_page()
        else:
            raise Failure("not_found", f"There is no route {clip(request, 30)}. The routes are in docs/api.md.")
        return None

    def answer_approval(self, app: App, approval_id: str) -> Json:
        self.require_key(app)
        decision = self.json().get("decision")
        if decision not in ("approve", "deny"):
            raise Failure("bad_request", 'Send {"decision": "approve"} or {"decision": "deny"}.')
        if not app.live.decide(approval_id, decision):
            raise app.live.why_not_waiting(approval_id)
        return {"status": "ok"}

    def send_card(self, app: App, name: str) -> None:
        data = existing_path(app.catalogue.folder, name).read_bytes()
        app.refresh_cards()
        self.send(200, "text/markdown", data, {"ETag": etag(data)})

    def change_card(self, app: App, name: str, change: str) -> None:
        self.require_key(app)
        expected = Expected(self.headers["If-Match"], self.headers["If-None-Match"])
        if change == "PUT":
            save_card(app.catalogue.folder, name, self.body, expected)
        elif change == "DELETE":
            versions_of(app).delete(name, expected)
        elif change == "restore":
            versions_of(app).restore(name, text_of(self.json().get("version", "")), expected)
        else:
            new_name = text_of(self.json().get("to") or "")
            rename_card(app.catalogue.folder, name, new_name, expected)
            name = new_name
        app.refresh_cards()
        entry = app.catalogue.entries().get(name)
        version = entry.etag if entry and change != "PUT" else etag(self.body)
        self.send_json(200, {"status": "ok", **to_json(entry)}, {"ETag": version})

    def send_page(self) -> None:
        """The page's one script and one style are all that its policy allows."""
        nonce = os.urandom(18).hex()
        page = re.sub("<(script|style)>", rf'<\1 nonce="{nonce}">', (INSTALLATION / "index.html").read_text("utf-8"))
        policy = f"{POLICY}; connect-src 'self'; img-src data:; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'"
        self.send(200, "text/html", encode(page), {"Content-Security-Policy": policy})

    def send_file(self, path: Path) -> None:
        with open(path, "rb") as file:
            size = path.stat().st_size
            self.begin(200, "text/plain", {"Content-Length": str(size), "Connection": "close"})
            if size:
                self.connection.sendfile(file, 0, size)

    # Server-Sent Events

    def begin_events(self) -> None:
        """A stream has no length, and ends when the connection does."""
        self.begin(200, "text/event-stream", {"Connection": "close"})

    def send_event(self, kind: str, data: Json, event_id: int | None = None) -> None:
        id_line = "" if event_id is None else f"id: {event_id}\n"
        self.wfile.write(encode(f"{id_line}event: {kind}\ndata: {json.dumps(data)}\n\n"))

    def last_seen(self, app: App, handle: str) -> int:
        """A run is replayed from its start, and the process's stream begins now, unless the reader reconnects."""
        stated = self.headers.get("Last-Event-ID", "")
        if re.fullmatch(r"[0-9]{1,20}", stated):
            return int(stated)
        return 0 if handle else app.events.last_id

    def send_events(self, app: App, handle: str) -> None:
        if handle:
            app.store.load(handle)  # an unknown one is refused before the stream begins
        last_seen = self.last_seen(app, handle)
        heartbeat = Clock(0)
        self.begin_events()
        while True:
            if heartbeat.left() < 0:
                heartbeat.reset(HEARTBEAT_SECONDS)
                self.wfile.write(b": heartbeat\n\n")
            for event in new_events(app, handle, last_seen):
                last_seen = event.id
                self.send_event(event.type, event.flat(), event.id)
                if handle and event.type == "digest":
                    return

    # MCP

    def answer_mcp(self, app: App) -> None:
        app.mcp.receive(Peer(self.send_mcp, self.headers, self.is_gone), self.body)
        if not self.has_begun:
            self.send(202, "text/plain", b"")

    def send_mcp(self, message: Json, status: int) -> None:
        """Reply with one JSON body, or with an event stream once there is progress to report."""
        if "id" in message and not self.has_begun:
            opens_session = "protocolVersion" in message.get("result", {})  # which only keeps request ids apart
            self.send_json(status, message, {"Mcp-Session-Id": os.urandom(12).hex()} if opens_session else {})
        elif "text/event-stream" in self.headers.get("Accept", ""):
            if not self.has_begun:
                self.begin_events()
            self.send_event("message", message)

    def is_gone(self) -> bool:
        with selectors.DefaultSelector() as selector, suppress(OSError):
            selector.register(self.connection, selectors.EVENT_READ)
            return bool(selector.select(0)) and not self.connection.recv(1, socket.MSG_PEEK)
        return True

    # Requests

    def handle(self) -> None:
        self.connection.settimeout(limits.STALL_SECONDS)
        with suppress(OSError):  # a client that stalled or vanished is no news
            super().handle()

    def handle_any(self) -> None:
        self.has_begun = False
        path, _, query = self.path.partition("?")
        try:
            self.body = self.read_body()
            self.require_loopback()
            reply = self.route(self.server.app, unquote(path), dict(parse_qsl(query)))
            if reply is not None:
                self.send_reply(reply)
        except (ConnectionError, socket.timeout):
            self.close_connection = True
        except Exception as error:
            self.send_failure(as_failure(error))

    do_GET = do_POST = do_PUT = do_DELETE = handle_any

    def read_body(self) -> bytes:
        stated = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not re.fullmatch(r"[0-9]{1,15}", stated):
            raise Failure("no_length", "Send the body in one piece, with its Content-Length.")
        length = int(stated)
        if length > limits.MAX_BODY:
            advice = "Put large data in a file, and name it."
            raise Failure("too_large", f"A body is at most {limits.MAX_BODY >> 20} MB. {advice}")
        body = self.rfile.read(length)
        if len(body) < length:
            raise Failure("bad_request", "The body ended before its Content-Length. Send it again.")
        return body

    def json(self) -> Json:
        example = 'Send a JSON object, such as {"goal": "…"}'
        try:
            sent = parse_json(self.body.decode("utf-8-sig") or "{}")
        except ValueError as error:
            raise Failure("bad_request", f"{example}: {error}.") from None
        if not isinstance(sent, dict):
            raise Failure("bad_request", f"{example}: it is no object.")
        return sent

    def require_loopback(self) -> None:
        """A foreign Host is a rebound name, and a foreign Origin is another site's page."""
        host = LOOPBACK.fullmatch(self.headers.get("Host", ""))
        origin = self.headers.get("Origin")
        page = host if origin is None else LOOPBACK.fullmatch(origin.removeprefix("http://"))
        if not host or not page or page["port"] != host["port"]:
            raise Failure("forbidden", "Waterline answers only at 127.0.0.1, and only to its own page.")

    def require_key(self, app: App) -> None:
        given = encode(self.headers.get("Authorization", ""))
        if not hmac.compare_digest(given, encode(f"Bearer {app.store.owner_key()}")):
            raise Failure("unauthorized", "Send `Authorization: Bearer KEY`, with the key in artifacts/owner.key.")

    # Responses

    def begin(self, status: int, kind: str, headers: Mapping[str, str]) -> None:
        self.has_begun = True
        self.send_response(status)
        for name, value in {**HEADERS, "Content-Type": f"{kind}; charset=utf-8", **headers}.items():
            self.send_header(name, value)
        if status >= 400:
            self.send_header("Connection", "close")
        self.end_headers()

    def send(self, status: int, kind: str, body: bytes, headers: Mapping[str, str] | None = None) -> None:
        self.begin(status, kind, {"Content-Length": str(len(body)), **(headers or {})})
        self.wfile.write(body)

    def send_json(self, status: int, value: object, headers: Mapping[str, str] | None = None) -> None:
        self.send(status, "application/json", encode(dump(value) + "\n"), headers)

    def send_reply(self, reply: object) -> None:
        """A reply of the three tools has a text form too."""
        if isinstance(reply, (Digest, Route)) and self.headers.get("Accept", "").startswith("text/plain"):
            self.send(200, "text/plain", encode(as_text(reply) + "\n"))
        else:
            self.send_json(200, reply)

    def send_failure(self, failure: Failure) -> None:
        """Refuse, then read on for a moment: closing on an unread body would reset the link and lose the reply."""
        self.close_connection = True
        if not self.has_begun:
            self.send_json(HTTP_STATUS.get(failure.code, 503), Refusal.of(failure))
        self.connection.shutdown(socket.SHUT_WR)
        Clock(LINGER_SECONDS).wait_while(lambda: self.connection.recv(limits.MAX_BODY), pause=0)

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """What http.server itself refuses gets the same JSON as the rest."""
        self.request_version = self.protocol_version
        self.has_begun = False
        self.send_failure(Failure("bad_method" if code == 501 else "bad_request", f"{message or 'Too long'}."))

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not logged: the event stream is the log."""


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 512

    def __init__(self, app: App, port: int) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.app = app


# ======================================================================================================================
# The command line
# ======================================================================================================================

OWN_COMMAND = [os.path.abspath(sys.argv[0])] if __package__ else [sys.executable, os.path.abspath(__file__)]
DEFAULT_HOME = Path("~/.waterline") if __package__ else INSTALLATION
OPEN_FILES = 4096  # each run holds some, and macOS allows only 256
EXIT_STATUS = {"ok": 0, "partial": 3}  # any other reply is 1


def own_command(settings: Settings) -> list[str]:
    """What starts Waterline with the same home, from any folder."""
    is_default = settings.home == DEFAULT_HOME.expanduser().resolve()
    return OWN_COMMAND if is_default else [*OWN_COMMAND, f"--home={settings.home}"]


def open_page(app: App, *, any_port: bool) -> str:
    """Serve the page and the API, and give the link to them."""
    try:
        server = Server(app, app.settings.port)
    except OSError as error:
        if not any_port:
            raise Failure("port", f"Port {app.settings.port}: {error.strerror}. Choose another with --port.") from None
        server = Server(app, 0)
    app.live.url = f"http://127.0.0.1:{server.server_address[1]}"
    in_thread(server.serve_forever)
    return f"{app.live.url}/#key={app.store.owner_key()}"


def keep_house(app: App) -> None:
    """What a process that lasts does in the background."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
    in_thread(app.follow_cards)
    if app.settings.keep_days is not None:
        in_thread(app.keep_pruning, app.settings.keep_days)


def greeting(settings: Settings) -> str:
    model = f"Model: {settings.model.spec}" if settings.model.spec else f"{NO_MODEL} Until then, replies are passages."
    roots = ", ".join(map(str, settings.roots)) or "none. To read files, add one with --root DIR."
    return f"{model}\nRoots: {roots}"


def serve(app: App, command: CommandLine) -> int:
    keep_house(app)
    print(f"Waterline is at {open_page(app, any_port=False)}\n{greeting(app.settings)}", flush=True)
    threading.Event().wait()
    return 0


def serve_mcp(app: App, command: CommandLine) -> int:
    keep_house(app)
    if not app.settings.no_page:
        print(f"Waterline is at {open_page(app, any_port=True)}", file=sys.stderr)
    print(greeting(app.settings), file=sys.stderr, flush=True)
    app.mcp.serve_stdio()
    return 0


def check(app: App, command: CommandLine) -> int:
    report = check_cards(app.catalogue)
    print(dump(report) if command.json else report.summary)
    return 0 if report.status == "ok" else 1


def import_servers(app: App, command: CommandLine) -> int:
    from capabilities.engine.mcp.importer import importing  # slow to import, and no other verb needs it

    roots = [f"--root={root}" for root in app.settings.roots if command.names_roots]
    own_entry = [*OWN_COMMAND, "mcp", f"--home={app.settings.home}", *roots]
    files = [Path(word) for word in command.words]
    return importing.import_servers(
        files, app.catalogue.folder, own_entry, roots=app.settings.roots, trust=command.trust
    )


def login(app: App, command: CommandLine) -> int:
    from capabilities.engine.mcp.importer import logins

    logins.login(command.words[0], app.catalogue.folder)
    return 0


def logout(app: App, command: CommandLine) -> int:
    from capabilities.engine.mcp.importer import logins

    logins.logout(command.words[0], app.catalogue.folder)
    return 0


def ask_at_terminal(app: App, approval: Approval) -> None:
    """Only a terminal can approve: text that is piped in could come from a model."""
    print(f"{approval.question}\n", file=sys.stderr)
    if not os.isatty(0):
        print("No terminal to ask at. Use one, or a server's page.", file=sys.stderr)
        app.live.decide(approval.id, "no_terminal")
        return
    print("Run it? [y/N] ", end="", file=sys.stderr, flush=True)
    is_yes = sys.stdin.readline().strip().lower() in ("y", "yes")
    app.live.decide(approval.id, "approve" if is_yes else "deny")


def print_reply(reply: Reply, command: CommandLine) -> None:
    print(dump(reply) if command.json else as_text(reply), flush=True)


def use_tool(app: App, command: CommandLine) -> int:
    """One of the three tools, with its first parameters as words."""
    if app.settings.keep_days is not None:
        app.store.prune(app.settings.keep_days)
    names = [param.name for param in HOST_TOOLS[command.verb].params]
    sent = dict(zip(names, command.words)) | command.flags
    caller = Caller(ask=partial(ask_at_terminal, app))
    reply = call_host_tool(app, command.verb, sent, caller)
    print_reply(reply, command)
    for handle in list(app.live.runs):  # after `pending`: a run needs its process
        app.live.await_digest(handle, caller)
    return EXIT_STATUS.get(reply.status, 1)


def run_command(app: App, command: CommandLine) -> int:
    """Only the command line offers this: whoever calls it has a shell already."""
    from capabilities.engine.hosts.intake import Command, digest_of

    if not command.words and os.isatty(0):
        raise Failure("bad_request", "Give a command after --, or pipe its output in.")
    wrapped = Command(command.words)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, wrapped.interrupt)
    digest = digest_of(wrapped.source, read_brief(RUN, command.flags), app.live, app.programs)
    print_reply(digest, command)
    return wrapped.status or int(digest.status == "error")


def replace_output(command: CommandLine, use: hook.ToolUse) -> None:
    from capabilities.engine.hosts.intake import Source, digest_of

    host = command.words[0]
    source = Source(f"({host})", use.name, use.shown, lambda sink: sink(hook.output_of(use)))
    brief = Brief(use.goal, max_tokens=command.flags.get("max_tokens", limits.HOOK_REPLY_TOKENS))
    with closing(App(command.settings)) as app:
        digest = digest_of(source, brief, app.live, app.programs)
    if digest.status != "error" and (digest.evidence or digest.overview):
        advice = hook.how_to_expand(own_command(command.settings), digest.handle)
        print(dump(hook.replacement(host, use, f"{as_text(digest)}\n{advice}")))


def after_host_tool(command: CommandLine) -> int:
    """It runs after each of a host's tools, so small output costs no app. Whatever fails, the output stays."""
    if command.print_config:
        flags = [f"{flag(name)}={value}" for name, value in command.flags.items()]
        entry = hook.settings_entry(command.words[0], [*own_command(command.settings), "hook", *command.words, *flags])
        print(json.dumps(entry, indent=2))
        return 0
    try:
        use = hook.ToolUse.read(json.loads(sys.stdin.buffer.read()))
        if hook.is_replaced(use, command.flags.get("over", limits.HOOK_OVER_TOKENS)):
            replace_output(command, use)
    except Exception as error:
        print(f"Waterline left the output alone: {error}", file=sys.stderr)
    return 0


VERBS: dict[str, Callable[[App, CommandLine], int]] = {
    "serve": serve,
    "mcp": serve_mcp,
    "run": run_command,
    "check": check,
    "import": import_servers,
    "login": login,
    "logout": logout,
    **dict.fromkeys(HOST_TOOLS, use_tool),
}


def with_usable_model(command: CommandLine) -> Settings:
    """Hosts strip keys from a server's environment, and one that exits leaves them with no tools. So `mcp` goes on."""
    settings = command.settings
    if not settings.model.spec:
        return settings
    from capabilities.engine.agent.backends.asking import check_model  # slow to import

    try:
        check_model(settings.model.spec, settings.model.url)
    except Failure as failure:
        if command.verb != "mcp":
            raise
        print(f"The model cannot be used: {failure.summary} Serving without it.", file=sys.stderr)
        return replace(settings, model=Model())
    return settings


def exit_on_signals(verb: str) -> None:
    """A server that is told to stop has done nothing wrong. A command reports the signal."""

    def stop(number: int, frame: object) -> None:
        sys.exit(0 if verb in ("serve", "mcp") else 128 + number)

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup has set it aside
        signal.signal(signal.SIGHUP, stop)


def print_failure(failure: Failure, command: CommandLine) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # if our reader left, end as quietly as `cat`
    if command.verb in HOST_TOOLS:
        print_reply(Digest.of_failure(failure), command)
    else:
        print(failure.summary, file=sys.stderr)


def main() -> int:
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    usage = "\n" + (__doc__ or "\n\n").split("\n\n")[1]
    command = parse_command_line(sys.argv[1:], usage, DEFAULT_HOME)
    if command.verb == "hook":
        return after_host_tool(command)
    exit_on_signals(command.verb)
    try:
        with closing(App(with_usable_model(command))) as app:
            app.settle_in()
            return VERBS[command.verb](app, command)
    except (Failure, OSError) as error:
        failure = as_failure(error)
        print_failure(failure, command)
        return 2 if failure.code == "bad_request" else 1


if __name__ == "__main__":
    sys.exit(main())
