"""Keeps downstream MCP servers running between calls, and takes those calls on a private Unix socket.

A call is a `Request` on one line of JSON, and its `Answer` is another. A caller that closes its socket has cancelled.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from capabilities.common.errors import ToolError
from capabilities.common.jsondata import Json, dump, encode, from_json
from capabilities.engine.mcp.client.config import Target, read_own_config, resolve
from capabilities.engine.mcp.client.errors import Broken, Expired, McpError, Unreachable
from capabilities.engine.mcp.client.results import result_text
from capabilities.engine.mcp.client.session import Session
from capabilities.engine.mcp.link import Answer, Request
from capabilities.engine.programs import in_thread

STOP_SECONDS = 1.0  # Waterline waits a little longer than this for us, and has two seconds to exit
MAX_SOCKET_FOLDER = 70  # the whole path of a Unix socket must fit in about 100 bytes
ERROR_SHOWN = 390  # a tool's error begins with its cause; the whole of a longer one is kept as output
BACKLOG = 128  # above the number of calls that can run at once


def close_all(closers: Iterable[Callable[[], None]]) -> None:
    """Close several things at once, within one time limit."""
    deadline = time.monotonic() + STOP_SECONDS
    for thread in [in_thread(close) for close in closers]:
        thread.join(max(0, deadline - time.monotonic()))


class Server:
    """One name in the config. Its session is opened on first use, and again when it has died or its entry changed."""

    def __init__(self) -> None:
        self.turn = threading.Lock()
        self.session: Session | None = None
        self.retired = False

    def call(self, target: Target, tool: str, arguments: Json, wanted: Callable[[], bool]) -> Json:
        with self.turn:
            try:
                return self.ready(target).call_tool(tool, arguments, wanted)
            except Expired:  # the call was turned away unseen, so this is no replay
                self.close()
                return self.ready(target).call_tool(tool, arguments, wanted)

    def ready(self, target: Target) -> Session:
        session = self.session
        if session and not session.closed and session.target == target and session.usable():
            return session
        self.close()
        if self.retired:
            raise Unreachable("it has been stopped.")
        self.session = Session(target)
        self.session.open()
        return self.session

    def close(self) -> None:
        if self.session:
            self.session.close()

    def retire(self) -> None:
        self.retired = True
        self.close()


class Holder:
    """All the servers of one config file."""

    def __init__(self, config: Path) -> None:
        self.config = config
        self.servers: dict[str, Server] = {}
        self.lock = threading.Lock()

    def find(self, name: str) -> tuple[Server, Target]:
        """A server as the config has it now. Those that have left the config are stopped."""
        try:
            entries = read_own_config(self.config)["mcpServers"]
        except (ToolError, OSError) as error:
            raise Unreachable(str(error)) from None
        with self.lock:
            for gone in self.servers.keys() - entries.keys():
                in_thread(self.servers.pop(gone).retire)
            if name not in entries:
                raise Unreachable(f"{self.config} has no server of that name. Add it there, or run import.")
            return self.servers.setdefault(name, Server()), resolve(entries[name], os.environ)

    def answer(self, request: Request, wanted: Callable[[], bool]) -> Answer:
        target = Target()
        try:
            server, target = self.find(request.server)
            result = server.call(target, request.tool, request.arguments, wanted)
        except McpError as error:
            again = " The next call connects again." if isinstance(error, Broken) else ""
            return Answer(error.status, stderr=f"MCP server {request.server}: {target.explain(error)}{again}")
        text = result_text(result)
        if not result.get("isError"):
            return Answer(0, text)
        message = target.conceal(text).strip() or "The tool reported an error without a message."
        return Answer(1, message if len(message) > ERROR_SHOWN else "", message[:ERROR_SHOWN])

    def serve(self, connection: socket.socket) -> None:
        """Take one call."""
        gone = threading.Event()

        def watch() -> None:
            with contextlib.suppress(OSError):
                connection.recv(1)
            gone.set()

        with contextlib.suppress(OSError), connection, connection.makefile("rb") as lines:
            if (line := lines.readline()).endswith(b"\n"):
                in_thread(watch)
                answer = self.answer(from_json(Request, json.loads(line)), lambda: not gone.is_set())
                connection.sendall(encode(dump(answer)) + b"\n")

    def accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):  # the listener is closed when we stop
            while True:
                in_thread(self.serve, listener.accept()[0])


def hold(config: Path) -> None:
    """Print the socket's path, and serve until standard input closes or a signal comes."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit())
    holder = Holder(config)
    fits = len(os.fsencode(tempfile.gettempdir())) <= MAX_SOCKET_FOLDER
    folder = tempfile.mkdtemp(prefix="waterline-", dir=None if fits else "/tmp")
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(os.path.join(folder, "mcp"))
            listener.listen(BACKLOG)
            print(listener.getsockname(), flush=True)
            in_thread(holder.accept, listener)
            sys.stdin.buffer.read()
    finally:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_IGN)
        shutil.rmtree(folder, ignore_errors=True)
        with holder.lock:
            close_all(server.retire for server in holder.servers.values())
