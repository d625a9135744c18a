"""How every tool script starts and ends: UTF-8 output, and one clear line for an expected failure."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable

from capabilities.common.errors import Failure, ToolError

__all__ = ["ToolError", "run", "warn"]  # all that a script of one's own needs

INTERRUPTED = 130  # what a shell reports for Ctrl-C
BAD_REQUEST = 2  # as for a wrong command line


def run(main: Callable[[], None]) -> None:
    """Run a script's main function, and exit with 1 and a message if its input is bad."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        main()
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has what it wanted. Python flushes once more at exit, so give that somewhere to go.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Failure as failure:
        print(failure.summary, file=sys.stderr)
        sys.exit(BAD_REQUEST if failure.code == "bad_request" else 1)
    except MemoryError:
        sys.exit("The input is too large for the memory that is free. Name a part of it.")
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}." if error.filename else str(error))


def warn(message: str) -> None:
    """Print a remark about the input among the results, where the host will see it."""
    print(f"Note: {message}")
