"""The stdio transport: an MCP server as a child process, with one JSON message a line."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from typing import IO

from capabilities.common.jsondata import Json
from capabilities.engine.mcp.client.config import Target
from capabilities.engine.mcp.client.errors import BadEntry, Broken, McpError
from capabilities.engine.mcp.client.pending import Pending
from capabilities.engine.programs import CHUNK_BYTES, in_thread

MAX_MESSAGE_BYTES = 256 * 1024 * 1024  # the most that any tool may print
STDERR_TAIL_BYTES = 4096  # kept whole enough to find secrets in; less is shown
STDERR_SHOWN = 240  # a failure's cause is at the end, and the reply is small
EXIT_POLL_SECONDS = 0.01
GRACE_SECONDS = 0.4  # twice this must fit in the two seconds that Waterline has to exit

Receiver = Callable[[Json], None]


def messages_in(data: bytes) -> list[Json]:
    """The JSON-RPC messages in a line or an event: one, a batch, or none if it is a banner or a log line."""
    try:
        parsed = json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return []
    items = parsed if isinstance(parsed, list) else [parsed]
    return [item for item in items if isinstance(item, dict) and item.keys() & {"method", "result", "error"}]


def launch(target: Target) -> subprocess.Popen[bytes]:
    """Start the server in a process group of its own."""
    if target.cwd and not os.path.isdir(target.cwd):
        raise BadEntry(f'its folder {target.cwd} does not exist. Correct "cwd" in its entry.')
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            target.command, env=target.env, cwd=target.cwd, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
    except FileNotFoundError:
        program = target.command[0].split(" ")[0]  # where a whole command line was given, the rest may be secret
        advice = 'Install it, or give its full path as "command" and each argument in "args".'
        raise BadEntry(f"its program {program} was not found. {advice}") from None
    except (OSError, ValueError) as error:
        raise BadEntry(f"its program cannot be started: {error}. Correct its entry.") from None


class StdioTransport:
    """Every pipe has a thread, so that neither a deaf server nor a noisy one can block a call."""

    def __init__(self, target: Target, receive: Receiver) -> None:
        self.target = target
        self.receive = receive
        self.process = launch(target)
        self.outbox: queue.SimpleQueue[tuple[Json, Pending | None] | None] = queue.SimpleQueue()
        self.stderr = b""
        self.closing = threading.Lock()
        self.closed = False
        self.failure: McpError | None = None  # why no answer will come any more

    def listen(self) -> None:
        in_thread(self.write, self.process.stdin)
        self.drainer = in_thread(self.drain, self.process.stderr)
        self.reader = in_thread(self.read, self.process.stdout)
        in_thread(self.watch)

    @property
    def alive(self) -> bool:
        return not self.closed and self.reader.is_alive() and self.process.poll() is None

    def ask(self, request: Json, headers: dict[str, str], pending: Pending) -> None:
        self.outbox.put((request, pending))

    def tell(self, message: Json, headers: dict[str, str]) -> None:
        self.outbox.put((message, None))

    def write(self, pipe: IO[bytes]) -> None:
        pending = None
        try:
            with pipe:
                while item := self.outbox.get():
                    message, pending = item
                    if not pending or pending.permit():
                        pipe.write(json.dumps(message).encode() + b"\n")
                        pipe.flush()
        except OSError:  # it had stopped reading before the line was whole
            if pending:
                pending.take_back()
            self.close()

    def drain(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), CHUNK_BYTES):
                self.stderr = (self.stderr + chunk)[-STDERR_TAIL_BYTES:]

    def read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while line := pipe.readline(MAX_MESSAGE_BYTES):
                if len(line) == MAX_MESSAGE_BYTES:
                    self.failure = Broken(f"its answer is over {MAX_MESSAGE_BYTES >> 20} MB. Ask for less.")
                    break
                for message in messages_in(line):
                    self.receive(message)
        self.close()
        self.drainer.join(GRACE_SECONDS)
        self.failure = self.failure or Broken(f"it exited with status {self.process.wait()}.{self.last_words()}")

    def watch(self) -> None:
        """End what a dead server left behind: its children may hold the pipe open."""
        self.process.wait()
        self.close()

    def last_words(self) -> str:
        """The end of the server's standard error, as a sentence to append."""
        text = " ".join(self.target.conceal(self.stderr.decode(errors="replace")).split())
        return f" Its last words: {text[-STDERR_SHOWN:]}" if text else ""

    def close(self) -> None:
        """Close its input, then terminate its group, then kill it."""
        with self.closing:
            if self.closed:
                return
            self.closed = True
            self.outbox.put(None)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(GRACE_SECONDS)
            with contextlib.suppress(ProcessLookupError, PermissionError):  # the group is empty
                os.killpg(self.process.pid, signal.SIGTERM)
                deadline = time.monotonic() + GRACE_SECONDS
                while time.monotonic() < deadline:  # a launcher such as npx goes at once; the server may need longer
                    time.sleep(EXIT_POLL_SECONDS)
                    os.killpg(self.process.pid, 0)
                os.killpg(self.process.pid, signal.SIGKILL)
