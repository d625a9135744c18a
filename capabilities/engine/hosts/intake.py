"""Takes in output that no card made: a command's, standard input, or a text. It becomes a run like any other."""

from __future__ import annotations

import os
import selectors
import shlex
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.tokens import clip
from capabilities.engine import limits
from capabilities.engine.brief import Brief
from capabilities.engine.calls.execute import Output
from capabilities.engine.cards.model import Card, Tool
from capabilities.engine.conclude import Outcome, conclude
from capabilities.engine.digest import Digest
from capabilities.engine.programs import CHUNK_BYTES, Clock, Programs, Sink, cannot_start
from capabilities.engine.readout import needs_reading, read_out
from capabilities.engine.runs.events import Routed, ToolCalled, ToolEnded
from capabilities.engine.runs.live import Caller, LiveRuns
from capabilities.engine.runs.run import Call, Run

LABEL_TOKENS = 60
LAST_WORDS_SECONDS = 3  # that a command has after Ctrl-C, to print its summary
NOT_FOUND = 127  # as a shell reports it
SIGNALLED = 128


@dataclass(frozen=True)
class Source:
    card: str  # what the history calls it
    tool: str
    command: str  # as a person sees it
    read: Callable[[Sink], object]  # raises if the command failed


def drain(descriptor: int, sink: Sink, is_over: Callable[[], bool]) -> None:
    """Pass on a stream until it ends, or is silent once its writer is over."""
    with selectors.SelectSelector() as selector:  # the one kind that also takes a plain file
        selector.register(descriptor, selectors.EVENT_READ)
        while True:
            was_over = is_over()
            if selector.select(limits.POLL_SECONDS):
                chunk = os.read(descriptor, CHUNK_BYTES)
                if not chunk:
                    return
                sink(chunk)
            elif was_over:
                return


class Command:
    """The words as given, with no shell, in the caller's folder and environment. With none, standard input."""

    def __init__(self, argv: list[str]) -> None:
        self.argv = argv
        self.status = 0
        self.process: subprocess.Popen[bytes] | None = None
        self.interruption = 0  # the signal, once there has been one
        self.grace = Clock()

    @property
    def source(self) -> Source:
        if not self.argv:
            return Source("(run)", "stdin", "standard input", self.read_input)
        return Source("(run)", os.path.basename(self.argv[0]), shlex.join(self.argv), self.read_output)

    def interrupt(self, number: int, frame: object) -> None:
        """Pass a signal on, and give the command a moment. A second one is not waited for."""
        self.grace.reset(0 if self.interruption else LAST_WORDS_SECONDS)
        self.interruption = number
        self.send(number)

    def send(self, number: int) -> None:
        if self.process:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, number)

    def require_no_interruption(self) -> None:
        if self.interruption:
            self.status = SIGNALLED + self.interruption
            raise Failure("cancelled", "It was interrupted. What it had printed is kept.")

    def read_input(self, sink: Sink) -> None:
        drain(0, sink, lambda: self.grace.left() < 0)
        self.require_no_interruption()

    def is_over(self) -> bool:
        assert self.process
        if self.grace.left() < 0:
            self.send(signal.SIGKILL)
        return self.process.poll() is not None

    def read_output(self, sink: Sink) -> None:
        """Both streams go down one pipe, which keeps their order."""
        try:
            process = subprocess.Popen(
                self.argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
            )
        except OSError as error:
            self.status = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_FOUND - 1
            raise Failure("cannot_start", f"{self.argv[0]}: {cannot_start(error, Path.cwd()).summary}") from None
        self.process = process
        with process:
            assert process.stdout
            drain(process.stdout.fileno(), sink, self.is_over)
            Clock().wait_while(lambda: not self.is_over(), pause=limits.POLL_SECONDS / 10)
        self.status = process.returncode if process.returncode >= 0 else SIGNALLED - process.returncode
        self.require_no_interruption()
        if self.status:
            raise Failure("tool_failed" if process.returncode > 0 else "crashed", f"Exit status {self.status}.")


def store_output(run: Run, call: Call, source: Source) -> None:
    """Output past the limit is dropped, and the command goes on, so that its exit status is its own."""
    with open(run.raw, "ab") as file:
        output = Output(run, 1, file)

        def keep(chunk: bytes) -> None:
            try:
                output.write(chunk)
            except Failure as failure:
                call.failure = failure

        try:
            source.read(keep)
        except Failure as failure:
            cut = f" {call.failure.summary}" if call.failure else ""
            call.failure = Failure(failure.code, failure.summary + cut)
        output.show()


def take_in(run: Run, source: Source, programs: Programs) -> None:
    started = time.monotonic()
    label = f"{source.tool}({clip(source.command, LABEL_TOKENS)})"
    call = Call(Tool(source.tool), label, source.command, [], {}, question=run.brief.goal)
    run.calls.append(call)
    run.digest.calls.append(label)
    run.emit(Routed(run.record.goal, run.card.name, []))
    run.emit(ToolCalled(1, source.tool, label, source.command, write=False))
    store_output(run, call, source)
    run.emit(ToolEnded.of(1, source.tool, call.failure, run.size, time.monotonic() - started))
    conclude(run, Outcome())
    run.clock.reset(run.card.timeout)
    if needs_reading(run):
        read_out(run, programs)


def digest_of(source: Source, brief: Brief, live: LiveRuns, programs: Programs) -> Digest:
    """Store a source's output as a run, and give its digest. With no goal, that is its overview."""
    run = live.new(Card(source.card), brief)
    run.record.goal = brief.goal or source.command[: limits.MAX_GOAL]
    live.start(run, lambda run: take_in(run, source, programs))
    return live.first_reply(run, Caller())
