"""A server's tokens: how they are got and renewed, and the private file that keeps them."""

from __future__ import annotations

import base64
import json
import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote, urlencode

from capabilities.common.files import locked, write_whole
from capabilities.common.jsondata import dump, encode, from_json
from capabilities.engine.mcp.client.errors import LoginNeeded, Unreachable
from capabilities.engine.mcp.client.folders import LOGINS_FOLDER, private_folder
from capabilities.engine.mcp.client.oauth.discovery import SCOPE, Challenge, Reply, ask

EARLY_SECONDS = 60  # a token is renewed this long before its end, or halfway through a short life
MAX_REASON = 200  # characters of an authorization server's own words
TOKEN = re.compile(r"[!-~]+")
BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


@dataclass(frozen=True)
class Client:
    """Who Waterline is to one authorization server."""

    id: str
    secret: str = field(default="", repr=False)
    method: str = "none"  # or client_secret_basic, client_secret_post


@dataclass(frozen=True)
class Grant:
    client: Client
    issuer: str
    token_endpoint: str
    revocation_endpoint: str
    resource: str
    scopes: list[str]
    access_token: str = field(default="", repr=False)
    refresh_token: str = field(default="", repr=False)
    renew_at: float | None = None
    expires_at: float | None = None

    @property
    def is_due(self) -> bool:
        return self.renew_at is not None and time.time() >= self.renew_at

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and time.time() >= self.expires_at


@dataclass(frozen=True)
class Login:
    """One server's file."""

    url: str  # tokens go to this address and no other
    metadata_url: str = ""
    wanted_scopes: list[str] = field(default_factory=list)  # all that the server has asked for
    grant: Grant | None = None


def post_form(url: str, client: Client, form: dict[str, str]) -> Reply:
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    if client.method == "client_secret_basic":
        pair = f"{quote(client.id, safe='')}:{quote(client.secret, safe='')}"
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    elif client.method == "client_secret_post":
        form = {**form, "client_id": client.id, "client_secret": client.secret}
    else:
        form = {**form, "client_id": client.id}
    return ask(url, headers, urlencode(form).encode())


def reason_in(reply: Reply, *secrets: str) -> str:
    """Why an authorization server said no, less any secret of ours that it repeats."""
    words = [str(reply.document[key]) for key in ("error", "error_description") if reply.document.get(key)]
    reason = ": ".join(words) or f"HTTP {reply.status}"
    for secret in filter(None, secrets):
        reason = reason.replace(secret, "***")
    return reason[:MAX_REASON]


def lifetime(expires_in: object) -> float | None:
    with suppress(ValueError):
        if 0 < (seconds := float(str(expires_in))) < math.inf:
            return seconds
    return None


def redeem(grant: Grant, form: dict[str, str]) -> Grant:
    """The grant with new tokens. A firm no is LoginNeeded, and any other failure may pass."""
    reply = post_form(grant.token_endpoint, grant.client, {**form, "resource": grant.resource})
    given = reply.document
    token = given.get("access_token")
    if not reply.is_ok or not isinstance(token, str) or not TOKEN.fullmatch(token):
        reason = reason_in(reply, grant.client.secret, grant.refresh_token, grant.access_token, form.get("code", ""))
        is_firm = "error" in given and reply.status < HTTPStatus.INTERNAL_SERVER_ERROR and reply.status not in BUSY
        raise (LoginNeeded if is_firm else Unreachable)(f"its authorization server gave no token: {reason}.")
    seconds = lifetime(given.get("expires_in"))
    now = time.time()
    return replace(
        grant,
        scopes=SCOPE.findall(str(given.get("scope") or "")) or grant.scopes,
        access_token=token,
        refresh_token=str(given.get("refresh_token") or grant.refresh_token),
        renew_at=seconds and now + max(seconds - EARLY_SECONDS, seconds / 2),
        expires_at=seconds and now + seconds,
    )


def revoke(grant: Grant) -> bool:
    """Whether the authorization server has taken the tokens back."""
    if grant.revocation_endpoint:
        with suppress(Unreachable):
            form = {"token": grant.refresh_token or grant.access_token}
            return post_form(grant.revocation_endpoint, grant.client, form).is_ok
    return False


class LoginFile:
    """Several processes share a home, and a refresh token works once. So every change is made under a lock."""

    def __init__(self, cards_folder: Path, name: str, url: str) -> None:
        self.path = cards_folder / LOGINS_FOLDER / f"{quote(name, safe='', errors='replace')}.json"
        self.url = url

    def stored(self) -> Login | None:
        """A file that is damaged counts as none: a login mends it."""
        with suppress(FileNotFoundError, ValueError, TypeError, KeyError, AttributeError):
            data = json.loads(self.path.read_bytes())
            if grant := data.get("grant"):
                data["grant"] = from_json(Grant, {**grant, "client": from_json(Client, grant["client"])})
            return from_json(Login, data)
        return None

    def read(self) -> Login:
        login = self.stored()
        return login if login and login.url == self.url else Login(self.url)

    def write(self, login: Login) -> None:
        write_whole(self.path, encode(dump(login)))

    @contextmanager
    def changing(self) -> Iterator[Login]:
        try:
            with locked(private_folder(self.path.parent)):
                yield self.read()
        except OSError as error:
            raise Unreachable(f"its login cannot be kept: {error}.") from None

    def token(self) -> str:
        """The access token to send now, or ""."""
        try:
            grant = self.read().grant
        except OSError as error:
            raise Unreachable(f"its login cannot be read: {error}.") from None
        if not grant:
            return ""
        if not grant.is_due or not grant.refresh_token:
            return grant.access_token
        try:
            return self.renew(grant.access_token)
        except Unreachable:
            if grant.has_expired:
                raise
            return grant.access_token

    def renew(self, stale: str) -> str:
        """A token in place of this one, which another process may have got meanwhile. Empty if that takes a login."""
        with self.changing() as login:
            grant = login.grant
            if not grant or grant.access_token != stale:
                return grant.access_token if grant else ""
            if not grant.refresh_token:
                return ""
            try:
                grant = redeem(grant, {"grant_type": "refresh_token", "refresh_token": grant.refresh_token})
            except LoginNeeded:
                self.write(replace(login, grant=replace(grant, access_token="", refresh_token="")))
                return ""
            self.write(replace(login, grant=grant))
            return grant.access_token

    def note(self, challenge: Challenge) -> None:
        """Keep what the server asked for, which may be only for one tool, until the next login."""
        with self.changing() as login:
            scopes = list(dict.fromkeys([*login.wanted_scopes, *challenge.scopes]))
            self.write(replace(login, metadata_url=challenge.metadata_url or login.metadata_url, wanted_scopes=scopes))

    def keep(self, grant: Grant) -> None:
        with self.changing() as login:
            self.write(replace(login, grant=grant))

    def forget(self) -> Grant | None:
        """Delete the file, and give the grant that it held for whichever address."""
        with self.changing():
            login = self.stored()
            self.path.unlink(missing_ok=True)
        return login.grant if login else None
