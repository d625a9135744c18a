"""The one seam to our own children: searches, SQL, model turns and the holder of MCP servers.

Both ends are our own code, as in `multiprocessing`, so the work travels as a pickle and keeps its types. This file is
the child too. It is started by its path and with -I, never with -m, because its folder may be the user's project.
"""

from __future__ import annotations

import math
import os
import pickle
import resource
import sys

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Callable, TypeVar

from capabilities.common.errors import Failure, as_failure

if TYPE_CHECKING:  # the child has no use for them, and starts sooner without
    from subprocess import Popen

    from capabilities.engine.programs import Clock, Programs

Result = TypeVar("Result")

COMMAND = [sys.executable, "-I", "-S", os.path.abspath(__file__)]
SPARE_SECONDS = 2  # of processor time past its clock, so that its parent is the first to end a child
ANYWHERE = Path("/")  # a folder that outlasts any root


def call(programs: Programs, work: Callable[[], Result], clock: Clock, folder: Path = ANYWHERE) -> Result:
    """Do `work` in a child that can be killed, and give what it returns or raises."""
    chunks: list[bytes] = []
    ended = programs.run(COMMAND, clock, chunks.append, given=pickle.dumps((work, clock.left())), folder=folder)
    if ended.status != 0:
        raise Failure("script_failed", ended.errors or f"Exit status {ended.status}.")
    outcome: Result | Failure = pickle.loads(b"".join(chunks))
    if isinstance(outcome, Failure):
        raise outcome
    return outcome


def start(programs: Programs, work: Callable[[], None]) -> Popen[bytes]:
    """Start `work` in a child that lasts. It may print, and should end when its standard input closes."""
    from subprocess import PIPE

    process = programs.start(COMMAND, stdin=PIPE)
    assert process.stdin
    process.stdin.write(pickle.dumps((work, math.inf)))
    process.stdin.flush()
    return process


def limit_processor_time(seconds: float) -> None:
    """A runaway pattern ends even if the process that waits for it was killed."""
    _, most = resource.getrlimit(resource.RLIMIT_CPU)
    if math.isfinite(seconds) and most == resource.RLIM_INFINITY:
        allowed = max(math.ceil(seconds), 0) + SPARE_SECONDS
        resource.setrlimit(resource.RLIMIT_CPU, (allowed, allowed))


def main() -> None:
    work, seconds = pickle.load(sys.stdin.buffer)
    limit_processor_time(seconds)
    try:
        outcome = work()
    except (Failure, OSError) as error:
        outcome = as_failure(error)
    with suppress(BrokenPipeError), open(1, "wb", closefd=False) as parent:  # which may have gone
        pickle.dump(outcome, parent)


if __name__ == "__main__":
    main()
