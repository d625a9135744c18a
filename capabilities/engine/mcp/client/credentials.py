"""What tells an HTTP server who we are: headers in its entry, a helper's headers, or a login."""

from __future__ import annotations

import json
import threading
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.engine.mcp.client.config import MIN_SECRET_LENGTH, Target, checked_headers, scalar, secrets_among
from capabilities.engine.mcp.client.errors import BadEntry, LoginNeeded, Unreachable
from capabilities.engine.mcp.client.oauth.discovery import Challenge
from capabilities.engine.mcp.client.oauth.tokens import LoginFile
from capabilities.engine.programs import Clock, Programs

HELPER_SECONDS = 10  # as in Claude Code


class Credentials:
    """Those written in the entry, which nobody can renew."""

    def __init__(self) -> None:
        self.secrets: frozenset[str] = frozenset()  # replaced whole, since other threads read it

    def headers(self) -> dict[str, str]:
        """What to add to the next request."""
        return {}

    def renew(self, refused: dict[str, str]) -> bool:
        """Whether there are other headers to try, now that these were refused."""
        return False

    def refusal(self, status: str, challenge: Challenge) -> Unreachable:
        return BadEntry(f'it answered {status}. Correct the "Authorization" in its "headers", or remove it and log in.')

    def scrub(self, data: bytes) -> bytes:
        """Whatever the server says, less the credentials that we fetched for it."""
        for secret in self.secrets:
            if len(secret) >= MIN_SECRET_LENGTH:
                data = data.replace(secret.encode(), b"***").replace(secret.replace("/", "\\/").encode(), b"***")
        return data


class Helped(Credentials):
    """Those that the entry's `headersHelper` prints. It runs on connecting, and again after a refusal."""

    def __init__(self, target: Target) -> None:
        super().__init__()
        self.target = target
        self.lock = threading.Lock()
        self.printed: dict[str, str] | None = None

    def run_helper(self) -> dict[str, str]:
        chunks: list[bytes] = []
        programs = Programs(Path(self.target.cwd or "."))
        env = {**self.target.env, "CLAUDE_CODE_MCP_SERVER_NAME": self.target.name}
        env["CLAUDE_CODE_MCP_SERVER_URL"] = self.target.url
        try:
            ended = programs.run(["/bin/sh", "-c", self.target.helper], Clock(HELPER_SECONDS), chunks.append, env=env)
        except Failure as failure:
            cause = f"It took over {HELPER_SECONDS} seconds." if failure.code == "timeout" else failure.summary
            raise Unreachable(f'its "headersHelper" failed. {cause}') from None
        if ended.status:
            raise Unreachable(f'its "headersHelper" ended with status {ended.status}. {ended.errors}'.strip())
        try:
            printed = json.loads(b"".join(chunks))
            headers = {name: scalar(value, "headersHelper") for name, value in printed.items()}
        except (ValueError, AttributeError, RecursionError):
            raise BadEntry('its "headersHelper" must print one JSON object of headers.') from None
        self.secrets |= set(secrets_among(headers))
        return checked_headers(headers)

    def headers(self) -> dict[str, str]:
        with self.lock:
            if self.printed is None:
                self.printed = self.run_helper()
            return self.printed

    def renew(self, refused: dict[str, str]) -> bool:
        with self.lock:
            if self.printed == refused:
                self.printed = self.run_helper()
            return self.printed != refused

    def refusal(self, status: str, challenge: Challenge) -> Unreachable:
        return BadEntry(f'it answered {status}. Check what its "headersHelper" prints.')


class LoggedIn(Credentials):
    """Those of `login`. The file is read for each request, so that a login or a logout takes effect at once."""

    def __init__(self, file: LoginFile) -> None:
        super().__init__()
        self.file = file

    def headers(self) -> dict[str, str]:
        token = self.file.token()
        if not token:
            return {}
        self.secrets |= {token}
        return {"Authorization": f"Bearer {token}"}

    def renew(self, refused: dict[str, str]) -> bool:
        stale = refused.get("Authorization", "").removeprefix("Bearer ")
        return bool(stale) and self.file.renew(stale) not in ("", stale)

    def refusal(self, status: str, challenge: Challenge) -> Unreachable:
        self.file.note(challenge)
        return LoginNeeded("it needs a login that allows more." if challenge.wants_scope else "it needs a login.")


def credentials_for(target: Target) -> Credentials:
    if target.helper:
        return Helped(target)
    if any(name.lower() == "authorization" for name in target.headers):
        return Credentials()
    return LoggedIn(LoginFile(target.folder, target.name, target.url))
