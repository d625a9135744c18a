"""Runs frozen calls, with their output going to the run's raw file."""

from __future__ import annotations

import os
import shutil
import time
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import IO

from capabilities.common.environment import inherited
from capabilities.common.errors import Failure, as_failure
from capabilities.common.guards import ROOTS_VARIABLE
from capabilities.common.jsondata import encode
from capabilities.engine import limits
from capabilities.engine.mcp.link import McpLink
from capabilities.engine.places import SAMPLES
from capabilities.engine.programs import Clock, Exit, Programs, in_thread
from capabilities.engine.runs.events import ToolCalled, ToolEnded, ToolPrinted
from capabilities.engine.runs.live import LiveRuns
from capabilities.engine.runs.run import Call, Run

SHOWN_BYTES = 2000  # of the newest output, in one event
SHOW_PAUSE_SECONDS = 0.2


class Output:
    """Where a call's output goes: all of it to a file, and a little to the event stream."""

    def __init__(self, run: Run, number: int, file: IO[bytes]) -> None:
        self.run = run
        self.number = number
        self.file = file
        self.unshown = b""
        self.pause = Clock(0)

    def write(self, chunk: bytes) -> None:
        kept = chunk[: max(limits.MAX_OUTPUT - self.run.size, 0)]
        self.run.size += self.file.write(kept)
        self.file.flush()
        self.unshown = (self.unshown + kept[-SHOWN_BYTES:])[-SHOWN_BYTES:]
        if self.pause.left() < 0:
            self.show()
        if len(kept) < len(chunk):
            raise Failure("too_large", f"The output was cut at {limits.MAX_OUTPUT >> 20} MB. Ask for less.")

    def show(self) -> None:
        if self.unshown:
            self.run.emit(ToolPrinted(self.number, self.unshown.decode("utf-8", "replace"), self.file.tell()))
            self.unshown = b""
            self.pause.reset(SHOW_PAUSE_SECONDS)


def check_exit(call: Call, ended: Exit) -> None:
    if ended.status < 0:
        raise Failure("crashed", f"It crashed, with exit status {ended.status}. {ended.errors}".strip(), retry=True)
    if ended.status not in call.tool.exits:
        raise Failure("tool_failed", f"Exit status {ended.status}. {ended.errors}".strip())


def failure_of(call: Call, error: Exception) -> Failure:
    """A write that began and gave no clear answer may or may not have happened."""
    failure = as_failure(error)
    if failure.code == "cannot_start":
        call.has_begun = False
        return Failure(failure.code, f"{call.command.split()[0]}: {failure.summary}")
    if call.tool.write and call.has_begun and failure.code != "tool_failed":
        return Failure("outcome_unknown", f"Check whether the write took effect. {failure.summary}")
    if call.tool.write and not call.has_begun and failure.code in ("timeout", "cancelled"):
        return Failure(failure.code, f"The write did not run. {failure.summary}", retry=failure.retry)
    return failure


def append_part(raw_path: Path, call: Call, part_path: Path) -> None:
    with open(raw_path, "ab") as raw, open(part_path, "rb") as part:
        raw.write(encode(f"\n## {call.tool.name}\n"))
        start = raw.tell()
        shutil.copyfileobj(part, raw)
        call.span = (start, raw.tell())
    part_path.unlink()


@dataclass(frozen=True)
class Executor:
    programs: Programs
    link: McpLink
    live: LiveRuns
    roots: list[Path]

    def perform(self, run: Run, calls: list[Call]) -> None:
        """Reads run at once, then writes one at a time, each after its approval."""
        self.execute_together(run, [call for call in calls if not call.tool.write])
        for call in [call for call in calls if call.tool.write]:
            if call.tool.name not in run.card.trusted:
                run.clock.check()
                run.await_approval(call, self.live.url)
            self.execute_together(run, [call])
            if call.failure and call.failure.code == "outcome_unknown":  # nobody may build on it, or try it again
                raise call.failure

    def execute_together(self, run: Run, calls: list[Call]) -> None:
        """The run's first call streams into the raw file. Later ones are appended to it whole."""
        run.clock.check()
        numbers = range(len(run.calls) + 1, len(run.calls) + 1 + len(calls))
        paths = [run.raw if number == 1 else run.raw.with_name(f"part-{number}") for number in numbers]
        run.calls += calls
        run.digest.calls += [call.label for call in calls]
        threads = [in_thread(self.execute, run, *job) for job in zip(calls, numbers, paths)]
        self.await_calls(run, calls, threads)
        for call, path in zip(calls, paths):
            if call.failure and call.failure.code == "storage":
                raise call.failure
            if path == run.raw:
                call.span = (0, path.stat().st_size)
            else:
                append_part(run.raw, call, path)

    def await_calls(self, run: Run, calls: list[Call], threads: list[Thread]) -> None:
        """A run that only waits for an MCP server holds no slot."""
        only_waits = bool(calls) and not any(call.argv for call in calls)
        with run.without_slot() if only_waits else nullcontext():
            for thread in threads:
                thread.join()

    def execute(self, run: Run, call: Call, number: int, path: Path) -> None:
        """Make one call, and keep its failure as data."""
        started = time.monotonic()
        run.emit(ToolCalled(number, call.tool.name, call.label, call.command, call.tool.write))
        try:
            with open(path, "ab") as file:
                self.stream(run, call, Output(run, number, file))
        except Exception as error:
            call.failure = failure_of(call, error)
        size = path.stat().st_size if path.exists() else 0
        run.emit(ToolEnded.of(number, call.tool.name, call.failure, size, time.monotonic() - started))

    def stream(self, run: Run, call: Call, output: Output) -> None:
        if call.argv:
            env = inherited(os.environ, also=run.card.env)
            env[ROOTS_VARIABLE] = os.pathsep.join(map(str, [*self.roots, SAMPLES]))
            call.has_begun = True
            ended = self.programs.run(call.argv, run.clock, output.write, env=env)
        else:
            ended = self.link.call(run.card.mcp, call, run.clock, output.write)
        output.show()
        call.errors = ended.errors
        check_exit(call, ended)
