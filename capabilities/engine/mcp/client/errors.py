"""The ways in which a call to a downstream MCP server fails, each with the exit status that tells the runner."""

from __future__ import annotations

from capabilities.common.errors import ToolError

LOGIN_NEEDED = "login_needed"


class McpError(ToolError):
    """The server answered, and the answer is no."""

    status = 1


class Refused(McpError):
    """A JSON-RPC error."""

    def __init__(self, error: object) -> None:
        details = error if isinstance(error, dict) else {"message": error}
        self.number = details.get("code")
        self.data = details.get("data")
        super().__init__(f"it refused the request: {details.get('message') or 'no reason given'} ({self.number})")


class Unreachable(McpError):
    """The call was not made, so it is safe to make again."""

    status = 69  # EX_UNAVAILABLE

    def __init__(self, summary: str) -> None:
        super().__init__(summary)
        self.retry = True


class BadEntry(Unreachable):
    """It will fail in the same way until somebody changes the entry or the server."""

    def __init__(self, summary: str) -> None:
        super().__init__(summary)
        self.retry = False


class LoginNeeded(BadEntry):
    """The server wants a token that only `login` can get."""

    def __init__(self, summary: str) -> None:
        super().__init__(summary)
        self.code = LOGIN_NEEDED


class Rejected(Unreachable):
    """An HTTP status turned the request away before any tool saw it."""


class Expired(Unreachable):
    """The server has forgotten our session."""


class Broken(McpError):
    """The request went out and no answer came, so nobody knows what it did."""

    status = 75  # EX_TEMPFAIL


class Abandoned(Broken):
    """We stopped waiting."""
