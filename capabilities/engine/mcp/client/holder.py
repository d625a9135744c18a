"""Keeps downstream MCP servers running between calls, and takes those calls on a private Unix socket.

link.py describes what is said on that socket.
"""

from __future__ import annotations

import contextlib
import json
import os
import queue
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
from capabilities.engine.mcp.client.config import Target, read_own_config
from capabilities.engine.mcp.client.errors import BadEntry, Broken, McpError
from capabilities.engine.mcp.client.held import HeldServer
from capabilities.engine.mcp.client.pending import Caller
from capabilities.engine.mcp.client.results import result_text
from capabilities.engine.mcp.client.workplace import target_of
from capabilities.engine.mcp.link import READY, UNSEEN, Answer, Request
from capabilities.engine.programs import in_thread

STOP_SECONDS = 1.0  # Waterline waits a little longer than this for us, and has two seconds to exit
MAX_SOCKET_FOLDER = 70  # the whole path of a Unix socket must fit in about 100 bytes
ERROR_SHOWN = 390  # a tool's error begins with its cause; the whole of a longer one is kept as output
BACKLOG = 512  # above the number of calls that can wait at once


def close_all(closers: Iterable[Callable[[], None]]) -> None:
    """Close several things at once, within one time limit."""
    deadline = time.monotonic() + STOP_SECONDS
    for thread in [in_thread(close) for close in closers]:
        thread.join(max(0, deadline - time.monotonic()))


class Client(Caller):
    """The process at the other end of one connection."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.permits: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self.is_gone = False

    def watch(self) -> None:
        with contextlib.suppress(OSError):
            while self.connection.recv(1):
                self.permits.put(item=True)
        self.is_gone = True
        self.permits.put(item=False)

    def say(self, line: bytes) -> None:
        with contextlib.suppress(OSError):  # `watch` sees it go
            self.connection.sendall(line + b"\n")

    def is_waiting(self) -> bool:
        return not self.is_gone

    def permit(self) -> bool:
        if self.is_gone:
            return False
        self.say(READY)
        return self.permits.get()

    def take_back(self) -> None:
        self.say(UNSEEN)


def answer_of(result: Json, target: Target) -> Answer:
    text = result_text(result)
    if not result.get("isError"):
        return Answer(0, text)
    message = target.conceal(text).strip() or "The tool reported an error without a message."
    return Answer(McpError.status, message if len(message) > ERROR_SHOWN else "", message[:ERROR_SHOWN])


class Holder:
    """All the servers of one config file."""

    def __init__(self, config: Path) -> None:
        self.config = config
        self.servers: dict[str, HeldServer] = {}
        self.lock = threading.Lock()

    def find(self, name: str, roots: list[Path]) -> tuple[HeldServer, Target]:
        """A server as the config has it now. Those that have left the config are stopped."""
        try:
            entries = read_own_config(self.config)["mcpServers"]
        except (ToolError, OSError) as error:
            raise BadEntry(str(error)) from None
        with self.lock:
            for gone in self.servers.keys() - entries.keys():
                in_thread(self.servers.pop(gone).retire)
            if name not in entries:
                raise BadEntry(f"{self.config} has no server of that name. Add it there, or run import.")
            server = self.servers.setdefault(name, HeldServer())
        return server, target_of(name, entries[name], self.config.parent, roots)

    def answer(self, request: Request, caller: Caller) -> Answer:
        target = Target()
        try:
            server, target = self.find(request.server, [Path(root) for root in request.roots])
            return answer_of(server.call(target, request.tool, request.arguments, caller), target)
        except McpError as error:
            again = " The next call connects again." if isinstance(error, Broken) else ""
            message = f"MCP server {request.server}: {target.explain(error)}{again}"
            return Answer(error.status, stderr=message, code=error.code, retry=error.retry)

    def serve(self, connection: socket.socket) -> None:
        """Take one call."""
        with contextlib.suppress(OSError), connection, connection.makefile("rb") as lines:
            if (line := lines.readline()).endswith(b"\n"):
                client = Client(connection)
                in_thread(client.watch)
                try:
                    client.say(encode(dump(self.answer(from_json(Request, json.loads(line)), client))))
                finally:
                    connection.shutdown(socket.SHUT_RDWR)  # closing alone would wait for `watch`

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
