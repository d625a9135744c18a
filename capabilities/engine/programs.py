"""Child processes: how they are started, how long they may take, and how they end."""

from __future__ import annotations

import errno
import math
import os
import selectors
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from capabilities.common.errors import Failure
from capabilities.engine import limits

Sink = Callable[[bytes], object]

CHUNK_BYTES = 1 << 16
FIRST_ERROR_BYTES = 300  # a message begins with its cause
LAST_ERROR_BYTES = 600  # and a trace or a log ends with it
EXIT_POLL_SECONDS = 0.001  # once a program has closed its pipes, its exit is near


def in_thread(work: Callable[..., object], *args: object) -> threading.Thread:
    """Start a thread that does not keep the process alive."""
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread


class Clock:
    """The time that some work has left, and whether anyone still wants it."""

    def __init__(self, seconds: float = math.inf) -> None:
        self.deadline = time.monotonic() + seconds
        self.cancelled = False

    def left(self) -> float:
        return self.deadline - time.monotonic()

    def reset(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds

    def cancel(self) -> None:
        self.cancelled = True

    def wait_while(self, busy: Callable[[], object], pause: float = limits.POLL_SECONDS) -> None:
        while self.left() > 0 and busy():
            time.sleep(pause)

    def check(self) -> None:
        if self.cancelled:
            raise Failure("cancelled", "The run was cancelled.")
        if self.left() < 0:
            raise Failure("timeout", "Time ran out. Ask for less, or raise the card's timeout.", retry=True)


@dataclass(frozen=True)
class Exit:
    status: int
    errors: str  # the start and the end of its standard error


class Ends:
    """Keeps the start and the end of a stream of any length."""

    def __init__(self) -> None:
        self.data = b""
        self.has_gap = False

    def add(self, chunk: bytes) -> None:
        self.data += chunk
        if len(self.data) > FIRST_ERROR_BYTES + LAST_ERROR_BYTES:
            self.data = self.data[:FIRST_ERROR_BYTES] + self.data[-LAST_ERROR_BYTES:]
            self.has_gap = True

    def text(self) -> str:
        gap = " … ".encode() if self.has_gap else b""
        data = self.data[:FIRST_ERROR_BYTES] + gap + self.data[FIRST_ERROR_BYTES:]
        return data.decode("utf-8", "replace").strip()


def cannot_start(error: OSError | ValueError, folder: Path) -> Failure:
    if not isinstance(error, OSError):
        cause = "an argument holds a NUL character. Leave it out."
    elif not os.path.isdir(folder):
        cause = f"the root {folder} is gone. Put it back, or start Waterline with another --root."
    elif error.errno == errno.E2BIG:
        cause = "an argument is too long for the system. Put the text in a file, and name that."
    elif str(error.filename) == str(folder):
        cause = f"the root {folder} cannot be entered ({error.strerror}). Give Waterline access to it."
    elif error.errno == errno.ENOENT:
        cause = f"{error.strerror}. Is it installed, and on PATH?"
    else:
        cause = f"{error.strerror}. Check that it is a program which you may run."
    return Failure("cannot_start", f"The program cannot start: {cause}")


def pump(process: subprocess.Popen[bytes], clock: Clock, sink: Sink, error_sink: Sink) -> None:
    """Pass on both streams of a process until it ends. The sink also gets an empty chunk as time passes."""
    assert process.stdout and process.stderr
    with selectors.DefaultSelector() as pipes:
        pipes.register(process.stdout, selectors.EVENT_READ, sink)
        pipes.register(process.stderr, selectors.EVENT_READ, error_sink)
        while (running := process.poll() is None) or pipes.get_map():
            clock.check()
            ready = pipes.select(limits.POLL_SECONDS if pipes.get_map() else EXIT_POLL_SECONDS)
            if not ready and not running:
                return  # a child that it left behind holds the pipes open
            sink(b"")
            for pipe, _ in ready:
                if chunk := os.read(pipe.fd, CHUNK_BYTES):
                    pipe.data(chunk)
                else:
                    pipes.unregister(pipe.fileobj)


class Programs:
    """Starts every child, each in a process group of its own, so that nothing it starts outlives it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder  # where they run, unless another is given
        self.alive: set[int] = set()

    def start(
        self,
        argv: list[str],
        *,
        stdin: int | IO[bytes],
        stderr: int | None = None,
        env: Mapping[str, str] | None = None,
        folder: Path | None = None,
    ) -> subprocess.Popen[bytes]:
        folder = folder or self.folder
        try:
            process = subprocess.Popen(
                argv, cwd=folder, env=env, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise cannot_start(error, folder) from None
        self.alive.add(process.pid)
        return process

    def run(
        self,
        argv: list[str],
        clock: Clock,
        sink: Sink,
        *,
        given: bytes = b"",
        env: Mapping[str, str] | None = None,
        folder: Path | None = None,
    ) -> Exit:
        """Stream a program's output to `sink`. It reads `given` on its standard input."""
        with tempfile.TemporaryFile() if given else open(os.devnull, "r+b") as source:
            source.write(given)
            source.seek(0)
            process = self.start(argv, stdin=source, stderr=subprocess.PIPE, env=env, folder=folder)
        errors = Ends()
        with process:
            try:
                pump(process, clock, sink, errors.add)
            finally:
                self.kill(process.pid)
        return Exit(process.returncode, errors.text())

    def kill(self, pid: int) -> None:
        self.alive.discard(pid)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)

    def kill_all(self) -> None:
        for pid in list(self.alive):
            self.kill(pid)
