"""A conversation with one MCP server, in either era of the protocol, over either transport."""

from __future__ import annotations

import base64
import itertools
import json
import math
import queue
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

from capabilities.common.jsondata import Json
from capabilities.engine.mcp.client.config import Target, items_of, table
from capabilities.engine.mcp.client.errors import Abandoned, Broken, McpError, Refused, Rejected, Unreachable
from capabilities.engine.mcp.client.stdio import StdioTransport
from capabilities.engine.mcp.client.streamable import HttpTransport

MODERN = "2026-07-28"
LEGACY = "2025-11-25"
CLIENT = {"name": "waterline", "version": "1"}
MODERN_META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": CLIENT,
}
METHOD_NOT_FOUND = -32601
UNSUPPORTED_VERSION = -32022
START_SECONDS = 90  # npx and uvx download a server the first time; a run's default timeout is 120
DISCOVER_SECONDS = 3  # a modern server that is slower than this still turns the handshake down, and is found so
PROBE_SECONDS = 5  # a server that cannot answer a ping in this time is stuck in a cancelled call
POLL_SECONDS = 0.05  # how soon a caller's leaving is noticed
MAX_PAGES = 1000  # ends a list whose cursors never repeat and never stop
MAX_ROUNDS = 10  # how often a server may ask for a call to be repeated with its state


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
    supported = error.data.get("supported") if isinstance(error.data, dict) else None
    return not isinstance(supported, list) or MODERN in supported


class Session:
    """One request at a time. `close` alone may be called from another thread."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.version = ""
        self.ids = itertools.count(1)
        self.schemas: dict[str, Any] | None = None
        self.closed = False
        self.in_doubt = False  # the server may still be busy with a call that we gave up
        self.connect()

    def connect(self) -> None:
        inbox: queue.SimpleQueue[Json | McpError] = queue.SimpleQueue()
        self.inbox = inbox
        kind = HttpTransport if self.target.url else StdioTransport
        self.transport: HttpTransport | StdioTransport = kind(self.target, lambda item: self.receive(item, inbox))

    def receive(self, item: Json | McpError, inbox: queue.SimpleQueue[Json | McpError]) -> None:
        """Queue answers and failures, drop notifications, and answer the server's own requests, even when idle."""
        if isinstance(item, McpError) or "method" not in item:
            inbox.put(item)
        elif "id" in item and hasattr(self, "transport"):  # it may speak before `connect` has returned
            refusal = {"error": {"code": METHOD_NOT_FOUND, "message": "Waterline offers servers no features"}}
            self.send({"id": item["id"], **({"result": {}} if item["method"] == "ping" else refusal)})

    def send(self, message: Json, headers: dict[str, str] | None = None) -> None:
        usual = {"MCP-Protocol-Version": self.version} if self.version else {}
        if self.version == MODERN and "method" in message:
            usual["Mcp-Method"] = message["method"]
        self.transport.send({"jsonrpc": "2.0", **message}, {**usual, **(headers or {})})

    def request(
        self,
        method: str,
        params: Json,
        seconds: float = math.inf,
        wanted: Callable[[], bool] = lambda: True,
        headers: dict[str, str] | None = None,
    ) -> Json:
        """Send a request and wait for its result, while there is time and somebody wants it."""
        number = next(self.ids)
        deadline = time.monotonic() + seconds
        meta = {"_meta": MODERN_META} if self.version == MODERN else {}
        self.send({"id": number, "method": method, "params": {**params, **meta}}, headers)
        while not self.closed and wanted() and time.monotonic() < deadline:
            try:
                answer = self.inbox.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if isinstance(answer, McpError):
                raise answer
            if answer.get("id") in (number, str(number)):
                if not isinstance(result := answer.get("result"), dict):
                    raise Refused(answer.get("error") or "its answer has no result")
                return result
        hung_up = self.transport.hang_up()
        if method == "tools/call" and not (hung_up and self.version == MODERN):
            self.send({"method": "notifications/cancelled", "params": {"requestId": number}})
        raise Abandoned(f"it did not answer {method} in time.{self.transport.last_words()}")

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
            raise Unreachable(str(error)) from None

    def negotiate(self, seconds: float) -> None:
        self.version = MODERN
        try:
            versions = self.request("server/discover", {}, min(seconds, DISCOVER_SECONDS)).get("supportedVersions")
            if isinstance(versions, list) and MODERN in versions:
                return
        except (Refused, Rejected, Broken) as error:
            if wants_modern(error):
                return
            if not self.transport.alive:
                raise
        self.shake_hands(seconds)

    def shake_hands(self, seconds: float) -> None:
        self.version = ""
        hello = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": CLIENT}
        try:
            self.version = str(self.request("initialize", hello, seconds).get("protocolVersion") or LEGACY)
        except Refused as refusal:
            if not wants_modern(refusal) and refusal.number != METHOD_NOT_FOUND:
                raise
            self.version = MODERN
        else:
            self.send({"method": "notifications/initialized"})

    def usable(self) -> bool:
        """Whether the server is still there, and free for another call."""
        if self.in_doubt and self.transport.alive:
            self.in_doubt = False
            try:
                self.request("server/discover" if self.version == MODERN else "ping", {}, PROBE_SECONDS)
            except McpError as error:
                return isinstance(error, Refused)
        return self.transport.alive

    def list_tools(self, seconds: float = START_SECONDS) -> list[Json]:
        """Every tool once, from every page."""
        tools: dict[str, Json] = {}
        cursors: list[object] = []
        while len(cursors) < MAX_PAGES:
            page = self.request("tools/list", {"cursor": cursors[-1]} if cursors else {}, seconds)
            for tool in items_of(page, "tools"):
                if isinstance(tool, dict) and isinstance(tool.get("name"), str):
                    tools.setdefault(tool["name"], tool)
            if page.get("nextCursor") in (None, *cursors):
                break
            cursors.append(page["nextCursor"])
        return list(tools.values())

    def call_headers(self, name: str, arguments: Json) -> dict[str, str]:
        """What a modern server wants to see of a call without reading its body."""
        if self.version != MODERN or not self.target.url:
            return {}
        if self.schemas is None:
            try:
                self.schemas = {tool["name"]: tool.get("inputSchema") for tool in self.list_tools()}
            except McpError as error:
                raise Unreachable(str(error)) from None
        return {"Mcp-Name": header_value(name), **dict(parameter_headers(self.schemas.get(name), arguments))}

    def call_tool(self, name: str, arguments: Json, wanted: Callable[[], bool] = lambda: True) -> Json:
        """Call a tool, and cancel the call once nobody wants it."""
        params: Json = {"name": name, "arguments": arguments}
        headers = self.call_headers(name, arguments)
        for _ in range(MAX_ROUNDS):
            if not wanted():
                raise Unreachable("the call was cancelled.")
            try:
                result = self.request("tools/call", params, wanted=wanted, headers=headers)
            except Abandoned:
                self.in_doubt = True
                raise
            if result.get("resultType") != "input_required":
                return result
            if result.get("inputRequests") or "requestState" not in result:
                break
            params["requestState"] = result["requestState"]
        raise McpError("it wants to ask you or a model something, which Waterline cannot relay. Use it directly.")

    def close(self) -> None:
        self.closed = True
        self.transport.close()
