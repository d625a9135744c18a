"""Our end of the link to the holder, the child that keeps downstream MCP servers running between calls.

Each call has a connection of its own, and closing it cancels the call. We send a `Request` as one line of JSON. Just
before the holder writes to the server it says READY, and waits for a byte from us. So whether a call may have gone out
is settled here, by the thread that also notices a cancel or a timeout. UNSEEN undoes that, and the `Answer` ends it.
"""

from __future__ import annotations

import json
import shlex
import socket
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json, dump, encode, from_json
from capabilities.engine import limits, worker
from capabilities.engine.mcp.client.errors import LOGIN_NEEDED, Broken, Unreachable
from capabilities.engine.programs import CHUNK_BYTES, Clock, Exit, Programs, Sink
from capabilities.engine.runs.run import Call

READY = b"ready"
UNSEEN = b"unseen"
GO = b"\n"


@dataclass(frozen=True)
class Request:
    server: str
    tool: str
    arguments: Json
    roots: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Answer:
    """What a command would have given."""

    status: int
    stdout: str = ""
    stderr: str = ""
    code: str = ""  # these two are those of a call that was not made
    retry: bool = False


class Progress(Protocol):
    has_begun: bool


def lines_from(connection: socket.socket, clock: Clock) -> Iterator[bytes]:
    """Each whole line, for as long as the clock allows."""
    parts: list[bytes] = []
    connection.settimeout(limits.POLL_SECONDS)
    while True:
        clock.check()
        try:
            chunk = connection.recv(CHUNK_BYTES)
        except socket.timeout:
            continue
        if not chunk:
            return
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield b"".join([*parts, end])
            parts = []
        parts.append(rest)


def not_made(message: str) -> Answer:
    failure = Unreachable(message)
    return Answer(failure.status, stderr=message, code=failure.code, retry=failure.retry)


def await_answer(connection: socket.socket, clock: Clock, call: Progress) -> Answer:
    with suppress(OSError):
        for line in lines_from(connection, clock):
            if line == READY:
                clock.check()
                call.has_begun = True
                connection.sendall(GO)
            elif line == UNSEEN:
                call.has_begun = False
            else:
                return from_json(Answer, json.loads(line))
    if call.has_begun:
        return Answer(Broken.status, stderr="The MCP client stopped during the call.")
    return not_made("The MCP client stopped.")


def ask_holder(path: str, request: Request, clock: Clock, call: Progress) -> Answer:
    """Pass a call to the holder, and wait for its answer."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(path)
            connection.sendall(encode(dump(request)) + b"\n")
        except OSError as error:
            return not_made(f"No MCP client at {path}: {error}. Restart Waterline.")
        return await_answer(connection, clock, call)


def login_command(program: Sequence[str], server: str, cards_folder: Path) -> str:
    return shlex.join([*program, "login", server, f"--home={cards_folder.parent}"])


def hold(config: Path) -> None:
    """The holder's life. Its modules are slow to import, and only it needs them."""
    from capabilities.engine.mcp.client import holder

    holder.hold(config)


class McpLink:
    def __init__(
        self, programs: Programs, config: Path, roots: Sequence[Path], program: Sequence[str] = ("waterline",)
    ) -> None:
        self.programs = programs
        self.config = config
        self.roots = roots
        self.program = program  # what starts Waterline at a shell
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
        request = Request(server, call.tool.name, call.values, [str(root) for root in self.roots])
        answer = ask_holder(self.socket_path, request, clock, call)
        if answer.status == Unreachable.status:
            call.has_begun = False
            raise Failure(answer.code, f"{answer.stderr} {self.next_step(server, answer)}", retry=answer.retry)
        sink(encode(answer.stdout))
        if answer.status == Broken.status:
            raise Failure("crashed", f"It crashed, with exit status {answer.status}. {answer.stderr}", retry=True)
        return Exit(answer.status, answer.stderr)

    def next_step(self, server: str, answer: Answer) -> str:
        if answer.code == LOGIN_NEEDED:
            return f"Ask the user to run: {login_command(self.program, server, self.config.parent)}"
        return "The call was not made."

    def let_go(self) -> None:
        """Tell the holder to stop its servers and end."""
        if self.holder and self.holder.stdin:
            self.holder.stdin.close()
