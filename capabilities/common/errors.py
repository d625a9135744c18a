"""The one exception type that carries an expected failure to the edge."""

from __future__ import annotations

import errno
import sys


class Failure(Exception):
    """An expected failure: a code, its cause with the next step, and whether trying again may help."""

    def __init__(self, code: str, summary: str, *, retry: bool = False) -> None:
        super().__init__(summary)
        self.code = code
        self.summary = summary
        self.retry = retry

    def __reduce__(self) -> tuple[object, ...]:
        """A worker sends its failure home in a pickle."""
        return Failure, (self.code, self.summary), {"retry": self.retry}


class ToolError(Failure):
    """A failure of a tool script, which ends it with one line and exit status 1."""

    def __init__(self, summary: str) -> None:
        super().__init__("tool_failed", summary)


def disk_advice(error: OSError) -> str:
    if error.errno in (errno.EACCES, errno.EPERM):
        return "Give Waterline access to it (on macOS, under Privacy & Security), or choose another --home."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "Free some space, or choose another --home."
    if error.errno == errno.ENOENT:
        return "It was moved or deleted meanwhile. Try again."
    return "Check that place, or choose another --home."


def as_failure(error: Exception) -> Failure:
    """Any exception as data. One that we did not expect is a bug, so its trace goes to standard error."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, OSError):
        return Failure("storage", f"Cannot use the disk: {error}. {disk_advice(error)}", retry=True)
    sys.excepthook(type(error), error, error.__traceback__)
    return Failure("internal", f"A bug in Waterline ({type(error).__name__}). Please report the trace in its log.")
