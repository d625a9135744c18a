"""A conversation with one MCP server, in either era of the protocol, over either transport."""

from __future__ import annotations

import base64
import contextlib
import itertools
import json
import re
import time
from collections.abc import Iterator

from capabilities.common.jsondata import Json, as_object
from capabilities.engine import limits
from capabilities.engine.mcp.client.config import Target, items_of, table
from capabilities.engine.mcp.client.credentials import Credentials, credentials_for
from capabilities.engine.mcp.client.errors import Abandoned, Broken, McpError, Refused, Rejected, Unreachable
from capabilities.engine.mcp.client.pending import Bystander, Caller, Pending
from capabilities.engine.mcp.client.stdio import StdioTransport
from capabilities.engine.mcp.client.streamable import HttpTransport
from capabilities.engine.places import VERSION
from capabilities.engine.programs import Clock

MODERN = "2026-07-28"
LEGACY = "2025-11-25"
CLIENT = {"name": "waterline", "version": VERSION}
METHOD_NOT_FOUND = -32601
UNSUPPORTED_VERSION = -32022
START_SECONDS = 90  # npx and uvx download a server the first time; a run's default timeout is 120
DISCOVER_SECONDS = 3  # a modern server that is slower than this still turns the handshake down, and is found so
PROBE_SECONDS = 5  # a server that cannot answer a ping in this time is stuck
ROOTS_SECONDS = 0.1  # for a server to look at the roots that it was given; it never says when it has
MAX_PAGES = 1000  # ends a list whose cursors never repeat and never stop
MAX_ROUNDS = 10  # how often a server may ask for a request to be repeated with its state
NOBODY = Caller()


def header_value(value: object) -> str:
    """A value in a form that survives as an HTTP header."""
    text = value if isinstance(value, str) else json.dumps(value)
    if re.fullmatch(r"[ -~]*", text) and text == text.strip() and not text.startswith("=?base64?"):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="


def parameter_headers(schema: object, value: object) -> Iterator[tuple[str, str]]:
    """The arguments that a tool's schema wants repeated as headers."""
    if not isinstance(schema, dict) or value is None:
        return
    if isinstance(value, dict):
        for key, inner in table(schema, "properties").items():
            yield from parameter_headers(inner, value.get(key))
    elif name := schema.get("x-mcp-header"):
        yield f"Mcp-Param-{name}", header_value(value)


def wants_modern(error: McpError) -> bool:
    """Whether a server turned down a protocol version, and does not rule out the modern one."""
    if not isinstance(error, Refused) or error.number != UNSUPPORTED_VERSION:
        return False
    supported = as_object(error.data).get("supported")
    return not isinstance(supported, list) or MODERN in supported


def result_in(outcome: Json | McpError) -> Json:
    if isinstance(outcome, McpError):
        raise outcome
    result = outcome.get("result")
    if not isinstance(result, dict):
        raise Refused(outcome.get("error") or "its answer has no result")
    return result


class Session:
    """Once it is open, any number of threads may make requests. Answers find them by id."""

    def __init__(self, target: Target, credentials: Credentials | None = None) -> None:
        self.target = target
        self.credentials = credentials or credentials_for(target)
        self.version = ""
        self.greeting: Json = {}  # what the server said of itself
        self.ids = itertools.count(1)
        self.waiting: dict[str, Pending] = {}
        self.schemas: Json | None = None
        self.closed = False
        self.in_doubt = False  # the server may still be busy with a call that we gave up
        self.took_roots = False
        self.tools_changed = False
        self.connect()

    def connect(self) -> None:
        self.transport: HttpTransport | StdioTransport
        if self.target.url:
            self.transport = HttpTransport(self.target, self.credentials, self.receive)
        else:
            self.transport = StdioTransport(self.target, self.receive)
        self.transport.listen()

    def close(self) -> None:
        self.closed = True
        self.transport.close()

    # What the server sends

    def receive(self, message: Json) -> None:
        """Hand an answer to whoever waits for it, and answer the server's own requests. All else is dropped."""
        if "method" not in message:
            if pending := self.waiting.get(str(message.get("id"))):
                pending.settle(message)
        elif message["method"] == "notifications/tools/list_changed":
            self.schemas = None
            self.tools_changed = True
        elif "id" in message:
            result = self.result_for(message["method"])
            refusal = {"code": METHOD_NOT_FOUND, "message": "Waterline does not offer that"}
            self.tell({"id": message["id"], **({"error": refusal} if result is None else {"result": result})})

    def result_for(self, method: object) -> Json | None:
        """Our answer to a server's request, if we have one."""
        if method == "roots/list" and self.target.roots:
            self.took_roots = True
            return {"roots": [{"uri": root.as_uri(), "name": root.name} for root in self.target.roots]}
        return {} if method == "ping" else None

    # Requests

    def capabilities(self) -> Json:
        return {"roots": {}} if self.target.roots else {}

    def headers_for(self, message: Json) -> dict[str, str]:
        headers = {"MCP-Protocol-Version": self.version} if self.version else {}
        if self.version == MODERN and "method" in message:
            headers["Mcp-Method"] = message["method"]
        return headers

    def tell(self, message: Json) -> None:
        self.transport.tell({"jsonrpc": "2.0", **message}, self.headers_for(message))

    def message_for(self, method: str, params: Json) -> Json:
        if self.version == MODERN:
            meta = {"protocolVersion": MODERN, "clientCapabilities": self.capabilities(), "clientInfo": CLIENT}
            params = {**params, "_meta": {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}}
        return {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}

    def why_stop(self, method: str, clock: Clock, caller: Caller) -> McpError | None:
        """The reason to wait no longer, if there is one."""
        if self.transport.failure:
            return self.transport.failure
        if self.closed:
            return Broken("it was stopped.")
        if clock.left() < 0 or not caller.is_waiting():
            return Abandoned(f"it did not answer {method} in time.{self.transport.last_words()}")
        return None

    def send_and_wait(self, message: Json, clock: Clock, caller: Caller, headers: dict[str, str]) -> Pending:
        pending = Pending(caller)
        self.waiting[str(message["id"])] = pending
        self.transport.ask(message, self.headers_for(message) | headers, pending)
        while not pending.settled.wait(limits.POLL_SECONDS):
            if reason := self.why_stop(message["method"], clock, caller):
                pending.settle(reason)
        del self.waiting[str(message["id"])]
        if pending.hang_up:
            pending.hang_up()
        return pending

    def request(self, method: str, params: Json, seconds: float, caller: Caller = NOBODY) -> Json:
        """A request that changes nothing, while there is time and somebody wants it."""
        headers = {"Mcp-Name": header_value(params["uri"])} if self.version == MODERN and "uri" in params else {}
        pending = self.send_and_wait(self.message_for(method, params), Clock(seconds), Bystander(caller), headers)
        return result_in(pending.outcome)

    # Opening

    def open(self, seconds: float = START_SECONDS) -> None:
        """Find out which era the server speaks. Whatever fails here, no tool has been called."""
        try:
            try:
                self.negotiate(seconds)
            except Broken:
                if self.transport.alive or self.closed:
                    raise
                self.connect()  # some legacy servers exit when the first message is not the handshake
                self.shake_hands(seconds)
        except McpError as error:
            self.close()
            raise (error if isinstance(error, Unreachable) else Unreachable(str(error))) from None

    def negotiate(self, seconds: float) -> None:
        self.version = MODERN
        try:
            self.greeting = self.request("server/discover", {}, min(seconds, DISCOVER_SECONDS))
            if MODERN in items_of(self.greeting, "supportedVersions"):
                return
        except (Refused, Rejected, Broken) as error:
            if wants_modern(error):
                return
            if not self.transport.alive:
                raise
        self.shake_hands(seconds)

    def shake_hands(self, seconds: float) -> None:
        self.version = ""
        hello = {"protocolVersion": LEGACY, "capabilities": self.capabilities(), "clientInfo": CLIENT}
        try:
            self.greeting = self.request("initialize", hello, seconds)
        except Refused as refusal:
            if not wants_modern(refusal) and refusal.number != METHOD_NOT_FOUND:
                raise
            self.version = MODERN
            with contextlib.suppress(Refused, Abandoned):  # it was too slow the first time
                self.greeting = self.request("server/discover", {}, DISCOVER_SECONDS)
            return
        self.version = str(self.greeting.get("protocolVersion") or LEGACY)
        self.tell({"method": "notifications/initialized"})
        if self.target.roots:
            self.hand_over_roots()

    def hand_over_roots(self) -> None:
        """A server may ask for its roots right after the handshake, and deny every path until it has read them."""
        with contextlib.suppress(McpError):
            self.request("tools/list", {}, PROBE_SECONDS)  # its own request comes before this answer
            if self.took_roots:
                time.sleep(ROOTS_SECONDS)
                self.request("ping", {}, PROBE_SECONDS)

    def is_listening(self, caller: Caller) -> bool:
        try:
            self.request("server/discover" if self.version == MODERN else "ping", {}, PROBE_SECONDS, caller)
        except McpError as error:
            return not isinstance(error, Broken)
        return True

    # Tools

    def list_tools(self, seconds: float = START_SECONDS, caller: Caller = NOBODY) -> list[Json]:
        """Every tool once, from every page."""
        tools: dict[str, Json] = {}
        cursors: list[object] = []
        while len(cursors) < MAX_PAGES:
            page = self.request("tools/list", {"cursor": cursors[-1]} if cursors else {}, seconds, caller)
            for tool in items_of(page, "tools"):
                if isinstance(tool, dict) and isinstance(tool.get("name"), str):
                    tools.setdefault(tool["name"], tool)
            if page.get("nextCursor") in (None, *cursors):
                break
            cursors.append(page["nextCursor"])
        return list(tools.values())

    def tool_schemas(self, caller: Caller) -> Json:
        """Each tool's schema by its name, as of the server's last change."""
        schemas = self.schemas
        if schemas is None:
            try:
                schemas = {tool["name"]: tool.get("inputSchema") for tool in self.list_tools(caller=caller)}
            except McpError as error:
                raise (error if isinstance(error, Unreachable) else Unreachable(str(error))) from None
            self.schemas = schemas
        return schemas

    def call_headers(self, name: str, arguments: Json, caller: Caller) -> dict[str, str]:
        """What a modern server wants to see of a call without reading its body."""
        if self.version != MODERN or not self.target.url:
            return {}
        return {
            "Mcp-Name": header_value(name),
            **dict(parameter_headers(self.tool_schemas(caller).get(name), arguments)),
        }

    def call_once(self, params: Json, caller: Caller, headers: dict[str, str]) -> Json:
        message = self.message_for("tools/call", params)
        pending = self.send_and_wait(message, Clock(), caller, headers)
        if isinstance(pending.outcome, Broken) and not pending.is_sent:
            raise Unreachable(str(pending.outcome))
        if isinstance(pending.outcome, Abandoned):
            self.in_doubt = True
            if not (pending.hang_up and self.version == MODERN):  # there, closing the stream is what cancels
                self.tell({"method": "notifications/cancelled", "params": {"requestId": message["id"]}})
        return result_in(pending.outcome)

    def inputs_for(self, result: Json) -> Json:
        """What a server wants added to a call before it goes on: its own state, and our answers."""
        questions = table(result, "inputRequests")
        answers = {key: self.result_for(as_object(question).get("method")) for key, question in questions.items()}
        inputs: Json = {"inputResponses": answers} if answers else {}
        if "requestState" in result:
            inputs["requestState"] = result["requestState"]
        if not inputs or None in answers.values():
            raise McpError("it wants to ask you or a model something, which Waterline cannot relay. Use it directly.")
        return inputs

    def call_tool(self, name: str, arguments: Json, caller: Caller = NOBODY) -> Json:
        """Call a tool, and cancel the call once nobody wants it."""
        params = {"name": name, "arguments": arguments}
        headers = self.call_headers(name, arguments, caller)
        result = self.call_once(params, caller, headers)
        for _ in range(MAX_ROUNDS):
            if result.get("resultType") != "input_required":
                return result
            try:
                result = self.call_once(params | self.inputs_for(result), Bystander(caller), headers)
            except Unreachable as error:  # the tool has seen an earlier round
                raise Broken(str(error)) from None
        raise McpError(f"it wanted the call repeated more than {MAX_ROUNDS} times. Use it directly.")
