"""Our end of the link to the holder, the child that keeps downstream MCP servers running between calls."""

from __future__ import annotations

import json
import socket
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json, dump, encode, from_json
from capabilities.engine import limits, worker
from capabilities.engine.mcp.client.errors import Broken, Unreachable
from capabilities.engine.programs import CHUNK_BYTES, Clock, Exit, Programs, Sink
from capabilities.engine.runs.run import Call


@dataclass(frozen=True)
class Request:
    server: str
    tool: str
    arguments: Json


@dataclass(frozen=True)
class Answer:
    """What a command would have given."""

    status: int
    stdout: str = ""
    stderr: str = ""


def read_line(connection: socket.socket, clock: Clock) -> bytes:
    chunks = [b""]
    connection.settimeout(limits.POLL_SECONDS)
    while not chunks[-1].endswith(b"\n"):
        clock.check()
        with suppress(socket.timeout):
            chunks.append(connection.recv(CHUNK_BYTES))
            if not chunks[-1]:
                break
    return b"".join(chunks)


def ask_holder(path: str, request: Request, clock: Clock) -> Answer:
    """Pass a call to the holder, and wait for its answer. Closing the socket cancels the call."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(path)
            connection.sendall(encode(dump(request)) + b"\n")
        except OSError as error:
            return Answer(Unreachable.status, stderr=f"No MCP client at {path}: {error}. Restart Waterline.")
        try:
            return from_json(Answer, json.loads(read_line(connection, clock)))
        except (OSError, ValueError):
            return Answer(Broken.status, stderr="The MCP client stopped during the call.")


def hold(config: Path) -> None:
    """The holder's life. Its modules are slow to import, and only it needs them."""
    from capabilities.engine.mcp.client import holder

    holder.hold(config)


class McpLink:
    def __init__(self, programs: Programs, config: Path, roots: Sequence[Path]) -> None:
        self.programs = programs
        self.config = config
        self.roots = roots
        self.lock = threading.Lock()
        self.holder: subprocess.Popen[bytes] | None = None
        self.socket_path = ""

    def is_held(self) -> bool:
        return self.holder is not None and self.holder.poll() is None

    def start_holder(self) -> None:
        """On first use, and again if it has died."""
        with self.lock:
            if not self.is_held():
                self.holder = worker.start(self.programs, partial(hold, self.config))
                assert self.holder.stdout
                self.socket_path = self.holder.stdout.readline().decode().strip()

    def call(self, server: str, call: Call, clock: Clock, sink: Sink) -> Exit:
        self.start_holder()
        call.has_begun = True
        answer = ask_holder(self.socket_path, Request(server, call.tool.name, call.values), clock)
        sink(encode(answer.stdout))
        if answer.status == Broken.status:
            raise Failure("crashed", f"It crashed, with exit status {answer.status}. {answer.stderr}", retry=True)
        return Exit(answer.status, answer.stderr)

    def let_go(self) -> None:
        """Tell the holder to stop its servers and end."""
        if self.holder and self.holder.stdin:
            self.holder.stdin.close()
