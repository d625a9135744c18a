"""Waterline as an MCP server, in both eras of the protocol. The transport is its caller's, but for stdio."""

from __future__ import annotations

import base64
import itertools
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from pathlib import Path
from urllib.parse import unquote, urlsplit

from capabilities.common.errors import Failure, as_failure
from capabilities.common.jsondata import Json, as_object, dump, encode, parse_json, text_of
from capabilities.common.tokens import clip
from capabilities.engine import limits
from capabilities.engine.brief import HOST_TOOLS
from capabilities.engine.cards.values import as_json
from capabilities.engine.digest import Digest, Reply, as_text
from capabilities.engine.places import VERSION
from capabilities.engine.programs import Clock, in_thread
from capabilities.engine.runs.approvals import Approval, Decision
from capabilities.engine.runs.live import Caller, LiveRuns
from capabilities.engine.runs.store import HANDLE_LENGTH

LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")  # the revisions that open with a handshake
MODERN = "2026-07-28"  # the stateless one
META = "io.modelcontextprotocol/"
SERVER_INFO = {"name": "waterline", "version": VERSION}
CACHING = {"ttlMs": 60000, "cacheScope": "private", "_meta": {META + "serverInfo": SERVER_INFO}}
APPROVAL_FORM = {  # a form with no required answer is one that some hosts accept by themselves
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Run it"}},
    "required": ["approve"],
}
ROOTS_REQUEST = "roots"  # the id of ours
PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
UNSUPPORTED_VERSION = -32022
FIRST_PROGRESS_SECONDS = 0.2
PROGRESS_SECONDS = 1
LAST_REPLY_SECONDS = 0.4  # once input has closed, for replies that are all but ready
END_BYTES = 4096  # of an overlong line, searched for its id
ID = rb'"id"\s*:\s*(-?\d{1,18}|"[^"\\]{0,200}")'
LEADING_ID = re.compile(rb'\s*\{(?:\s*"\w+"\s*:\s*"[^"\\]*"\s*,)*\s*' + ID)
TRAILING_ID = re.compile(ID + rb'(?:\s*,\s*"\w+"\s*:\s*"[^"\\]*")*\s*\}\s*\Z')


class RpcError(Exception):
    def __init__(self, code: int, message: str, http_status: int = 400, data: Json | None = None) -> None:
        self.error: Json = {"code": code, "message": message}
        if data:
            self.error["data"] = data
        self.http_status = http_status


@dataclass
class Peer:
    """An MCP client: on stdio for as long as we run, over HTTP for one request."""

    deliver: Callable[[Json, int], None]  # a message, and the HTTP status that goes with it
    headers: Message | None = None  # None on stdio
    is_gone: Callable[[], bool] | None = None
    can_elicit: bool = False
    has_roots: bool = False

    def send(self, message: Json, http_status: int = 200) -> None:
        with suppress(OSError):  # in the legacy revisions, going away is not cancelling
            self.deliver({"jsonrpc": "2.0", **message}, http_status)

    def refuse(self, request_id: object, refusal: RpcError) -> None:
        self.send({"id": request_id, "error": refusal.error}, refusal.http_status)

    def header(self, name: str, default: str = "") -> str:
        return default if self.headers is None else self.headers.get(name, default)

    def key(self, request_id: object) -> str:
        """What tells a request from those of all other clients."""
        return dump([self.headers is None, self.header("Mcp-Session-Id"), request_id])


@dataclass
class Request:
    id: str | int
    method: str
    params: Json
    peer: Peer
    clock: Clock = field(default_factory=Clock)

    @property
    def meta(self) -> Json:
        return as_object(self.params.get("_meta"))

    @property
    def is_modern(self) -> bool:
        stated = self.peer.header("MCP-Protocol-Version", LEGACY[0])
        return META + "protocolVersion" in self.meta or stated not in LEGACY or self.method == "server/discover"

    @property
    def takes_forms(self) -> bool:
        """Whether a modern client on stdio can be sent back with a question."""
        offers = as_object(self.meta.get(META + "clientCapabilities"))
        return self.is_modern and self.peer.headers is None and "elicitation" in offers


def check_headers(request: Request, version: str) -> None:
    expected = {"MCP-Protocol-Version": version, "Mcp-Method": request.method}
    if request.method == "tools/call":
        expected["Mcp-Name"] = text_of(request.params.get("name", ""))
    for name, value in expected.items():
        encoded = f"=?base64?{base64.b64encode(encode(value)).decode()}?="
        if request.peer.header(name).strip() not in (value, encoded):
            raise RpcError(HEADER_MISMATCH, f"The header {name} is missing, or differs from the body")


def check_modern(request: Request) -> None:
    version = request.meta.get(META + "protocolVersion")
    if not isinstance(version, str) or META + "clientCapabilities" not in request.meta:
        raise RpcError(INVALID_PARAMS, f"_meta needs {META}protocolVersion and {META}clientCapabilities")
    if request.peer.headers is not None:
        check_headers(request, version)
    if version != MODERN:
        versions = {"supported": [MODERN], "requested": version}
        raise RpcError(UNSUPPORTED_VERSION, "Unsupported protocol version", data=versions)


def elicitation(approval: Approval) -> Json:
    return {"method": "elicitation/create", "params": {"message": approval.question, "requestedSchema": APPROVAL_FORM}}


def decision_in(result: Json) -> Decision | None:
    """What a form's result says. None if it was closed, or the client could not ask."""
    if result.get("action") not in ("accept", "decline"):
        return None
    answer = as_object(result.get("content")).get("approve")
    if result["action"] == "decline" or not isinstance(answer, bool):
        return "decline"
    return "approve" if answer else "deny"


def caller_for(request: Request, live: LiveRuns) -> Caller:
    """While a call lasts it reports progress, notices a client that has gone, and on stdio asks about a write."""
    peer = request.peer
    token = request.meta.get("progressToken")
    pause = Clock(FIRST_PROGRESS_SECONDS)
    count = itertools.count(1)

    def tick() -> None:
        if request.is_modern and peer.is_gone and peer.is_gone():
            request.clock.cancel()
        request.clock.check()
        if token is not None and pause.left() < 0:
            pause.reset(PROGRESS_SECONDS)
            peer.send({"method": "notifications/progress", "params": {"progressToken": token, "progress": next(count)}})

    def ask(approval: Approval) -> None:
        peer.send({"id": approval.id, **elicitation(approval)})

    def give_up(approval: Approval) -> None:
        live.decide(approval.id, "no_page")

    if peer.can_elicit and not request.is_modern:
        return Caller(limits.MCP_WAIT_SECONDS, tick, ask)
    return Caller(limits.MCP_WAIT_SECONDS, tick, None if live.url or request.takes_forms else give_up)


def folders_in(result: Json) -> list[Path]:
    roots = result.get("roots")
    uris = [text_of(as_object(root).get("uri", "")) for root in roots] if isinstance(roots, list) else []
    return [Path(unquote(urlsplit(uri).path)) for uri in uris if uri.startswith("file://")]


def is_well_formed(message: Json) -> bool:
    has_sound_id = "id" not in message or type(message["id"]) in (str, int)
    has_sound_params = isinstance(message.get("params") or {}, dict)
    return (
        message.get("jsonrpc") == "2.0" and isinstance(message.get("method"), str) and has_sound_id and has_sound_params
    )


def id_at_either_end(start: bytes, end: bytes) -> object:
    """The id of a request that is too long to parse, if it stands before or after its params."""
    found = LEADING_ID.match(start) or TRAILING_ID.search(end)
    with suppress(ValueError):
        return parse_json(found[1].decode()) if found else None
    return None


def input_lines() -> Iterator[tuple[bytes, bytes | None]]:
    """Each line of standard input. Of an overlong one, only its start and its end."""
    while line := sys.stdin.buffer.readline(limits.MAX_BODY + 1):
        if len(line) <= limits.MAX_BODY or line.endswith(b"\n"):
            yield line, None
            continue
        end = line
        while not end.endswith(b"\n") and (more := sys.stdin.buffer.readline(limits.MAX_BODY)):
            end = end[-END_BYTES:] + more
        yield line[:END_BYTES], end[-END_BYTES:]


class McpServer:
    def __init__(
        self,
        live: LiveRuns,
        call_tool: Callable[[str, Json, Caller], Reply],
        definitions: list[Json],
        instructions: Callable[[], str],
        take_roots: Callable[[list[Path]], None] | None = None,  # if the host's folders are wanted
    ) -> None:
        self.live = live
        self.call_tool = call_tool
        self.definitions = definitions
        self.instructions = instructions
        self.take_roots = take_roots
        self.under_way: dict[str, Request] = {}

    def serve_stdio(self) -> None:
        """Speak MCP until standard input closes."""
        lock = threading.Lock()

        def deliver(message: Json, http_status: int) -> None:
            with lock, open(1, "wb", closefd=False) as stdout:
                stdout.write(encode(dump(message) + "\n"))

        peer = Peer(deliver)
        for line, end in input_lines():
            if end is not None:
                advice = f"Send JSON of at most {limits.MAX_BODY >> 20} MB. Put large data in a file, and name it."
                peer.refuse(id_at_either_end(line, end), RpcError(PARSE_ERROR, advice))
            elif line.strip():
                self.receive(peer, line)
        Clock(LAST_REPLY_SECONDS).wait_while(lambda: self.under_way)

    def receive(self, peer: Peer, data: bytes) -> None:
        """Take in one message."""
        try:
            message = as_object(parse_json(data.decode("utf-8-sig")))
        except ValueError as error:
            peer.refuse(None, RpcError(PARSE_ERROR, f"Send JSON: {error}"))
            return
        request_id = message["id"] if type(message.get("id")) in (str, int) else None
        params = as_object(message.get("params"))
        if message.get("method") is None and message.keys() & {"result", "error"}:
            self.take_result(peer, request_id, as_object(message.get("result")))
        elif not is_well_formed(message):
            peer.refuse(request_id, RpcError(INVALID_REQUEST, "Send one JSON-RPC 2.0 request"))
        elif request_id is not None:
            self.begin(Request(request_id, message["method"], params, peer))
        else:
            self.take_notification(peer, message["method"], params)

    def take_result(self, peer: Peer, request_id: object, result: Json) -> None:
        if request_id == ROOTS_REQUEST and peer.has_roots and self.take_roots:
            self.take_roots(folders_in(result))
        elif peer.can_elicit:
            self.answer_form(str(request_id), result)

    def take_notification(self, peer: Peer, method: str, params: Json) -> None:
        if method == "notifications/cancelled" and (request := self.under_way.get(peer.key(params.get("requestId")))):
            request.clock.cancel()
        elif method in ("notifications/initialized", "notifications/roots/list_changed") and peer.has_roots:
            peer.send({"id": ROOTS_REQUEST, "method": "roots/list"})

    def begin(self, request: Request) -> None:
        """On stdio a call gets a thread, so that reading goes on while it lasts."""
        self.under_way[request.peer.key(request.id)] = request
        if request.method == "tools/call" and request.peer.headers is None:
            in_thread(self.respond, request)
        else:
            self.respond(request)

    def respond(self, request: Request) -> None:
        try:
            result = self.modern_result(request) if request.is_modern else self.legacy_result(request)
            if not request.clock.cancelled:
                request.peer.send({"id": request.id, "result": result})
        except RpcError as refusal:
            request.peer.refuse(request.id, refusal)
        except Exception as error:
            request.peer.refuse(request.id, RpcError(INTERNAL_ERROR, as_failure(error).summary, 500))
        self.under_way.pop(request.peer.key(request.id), None)

    def introduction(self) -> Json:
        return {"capabilities": {"tools": {}}, "instructions": self.instructions()}

    def legacy_result(self, request: Request) -> Json:
        if request.method == "tools/call":
            return self.call(request)
        if request.method == "tools/list":
            return {"tools": self.definitions}
        if request.method == "ping":
            return {}
        if request.method != "initialize":
            raise RpcError(METHOD_NOT_FOUND, f"Method not found: {clip(request.method, 20)}", 200)
        offers = as_object(request.params.get("capabilities"))
        request.peer.can_elicit = request.peer.headers is None and "elicitation" in offers
        request.peer.has_roots = request.peer.headers is None and "roots" in offers and self.take_roots is not None
        asked = request.params.get("protocolVersion")
        version = asked if asked in LEGACY else LEGACY[-1]
        return {"protocolVersion": version, "serverInfo": SERVER_INFO, **self.introduction()}

    def modern_result(self, request: Request) -> Json:
        check_modern(request)
        if request.method == "tools/call":
            return {"resultType": "complete", **self.call(request)}
        if request.method == "tools/list":
            return {"resultType": "complete", "tools": self.definitions, **CACHING}
        if request.method == "server/discover":
            return {"resultType": "complete", "supportedVersions": [MODERN], **CACHING, **self.introduction()}
        raise RpcError(METHOD_NOT_FOUND, f"Method not found: {clip(request.method, 20)}", 404)

    def answer_form(self, approval_id: str, result: Json) -> None:
        if ballot := self.live.ballots().get(approval_id):
            if decision := decision_in(result):
                ballot.decide(decision)
            elif self.live.url:
                ballot.is_left_to_page = True
            else:
                ballot.decide("decline")

    def resume(self, request: Request, approval_id: str) -> Digest:
        """Go on with a call that came back with its form. Its state is the approval's id, which cannot be guessed."""
        self.answer_form(approval_id, as_object(as_object(request.params.get("inputResponses")).get("approve")))
        handle = approval_id[:HANDLE_LENGTH]
        if run := self.live.runs.get(handle):
            return self.live.first_reply(run, caller_for(request, self.live))
        return self.live.await_digest(handle, caller_for(request, self.live))

    def reply_to(self, request: Request, name: str) -> Reply:
        state = text_of(request.params.get("requestState") or "")
        try:
            if state and request.takes_forms:
                return self.resume(request, state)
            return self.call_tool(
                name, as_object(as_json(request.params.get("arguments"))), caller_for(request, self.live)
            )
        except Failure as failure:
            return Digest.of_failure(failure)

    def call(self, request: Request) -> Json:
        name = text_of(request.params.get("name"))
        if name not in HOST_TOOLS:
            raise RpcError(INVALID_PARAMS, f"Unknown tool: the tools are {', '.join(HOST_TOOLS)}", 200)
        reply = self.reply_to(request, name)
        ballot = self.live.ballots().get(reply.approval or "") if isinstance(reply, Digest) else None
        if ballot and request.takes_forms and not ballot.is_left_to_page:
            forms = {"approve": elicitation(ballot.approval)}
            return {"resultType": "input_required", "inputRequests": forms, "requestState": ballot.approval.id}
        return {"content": [{"type": "text", "text": as_text(reply)}], "isError": reply.status == "error"}
