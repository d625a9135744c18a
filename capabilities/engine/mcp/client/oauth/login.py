"""The steps of a login: the challenge, discovery, a client id, the browser, and the first tokens."""

from __future__ import annotations

import base64
import hashlib
import os
import secrets
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from urllib.parse import urlencode, urlsplit

from capabilities.common.jsondata import Json, dump, encode
from capabilities.engine.mcp.client.config import Target, is_plain_url, object_in, require
from capabilities.engine.mcp.client.credentials import LoggedIn, credentials_for
from capabilities.engine.mcp.client.errors import BadEntry, LoginNeeded, Unreachable
from capabilities.engine.mcp.client.oauth.callback import Callback, open_browser
from capabilities.engine.mcp.client.oauth.discovery import SCOPE, Issuer, Resource, ask, find_issuer, find_resource
from capabilities.engine.mcp.client.oauth.tokens import MAX_REASON, Client, Grant, Login, LoginFile, reason_in, redeem
from capabilities.engine.mcp.client.session import Session

SECRET_METHODS = ("client_secret_basic", "client_secret_post")
VERIFIER_BYTES = 48  # 64 characters; PKCE allows 43 to 128
OWN_CLIENT = (
    'Register a client with its provider, and put "oauth": {"clientId": ..., "callbackPort": ...} in its entry.'
)


@dataclass(frozen=True)
class Chosen:
    """What the user wrote under "oauth" in the entry."""

    client_id: str
    client_secret: str = field(repr=False)
    metadata_url: str
    redirect_uri: str
    scopes: list[str]


class LoggedOut(LoggedIn):
    """Sends no token, so that the server says what it wants."""

    def headers(self) -> dict[str, str]:
        return {}


def read_chosen(entry: Json) -> Chosen:
    given = object_in(entry, "oauth")

    def text(key: str) -> str:
        value = given.get(key) or ""
        return require(" ".join(map(str, value)) if isinstance(value, list) else value, key, os.environ)

    uri = text("redirectUri")
    if not uri and text("callbackPort"):
        uri = f"http://localhost:{text('callbackPort')}/callback"
    if uri and not is_loopback_port(uri):
        raise BadEntry('its "callbackPort" or "redirectUri" must give an address like http://localhost:8765/callback.')
    return Chosen(text("clientId"), text("clientSecret"), text("clientMetadataUrl"), uri, SCOPE.findall(text("scopes")))


def is_loopback_port(uri: str) -> bool:
    if not is_plain_url(uri):
        return False
    parts = urlsplit(uri)
    return parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1") and parts.port is not None


def is_challenged(target: Target, file: LoginFile) -> bool:
    """Whether the server turns a stranger away. What it asks for is then in the file."""
    try:
        with closing(Session(target, LoggedOut(file))) as session:
            session.open()
            session.list_tools()
    except LoginNeeded:
        return True
    return file.stored() is not None


def scopes_for(chosen: Chosen, login: Login, resource: Resource, issuer: Issuer) -> list[str]:
    """A second login adds to the first, so that nothing which worked stops working."""
    held = login.grant.scopes if login.grant and login.grant.issuer == issuer.name else []
    scopes = chosen.scopes or [*held, *login.wanted_scopes] or resource.scopes
    if scopes and "offline_access" in issuer.scopes:  # alone, it would replace the server's default scopes
        scopes = [*scopes, "offline_access"]
    return list(dict.fromkeys(scopes))


def secret_method(issuer: Issuer) -> str:
    return next((method for method in SECRET_METHODS if method in issuer.auth_methods), SECRET_METHODS[0])


def register(issuer: Issuer, redirect_uri: str, scopes: list[str]) -> Client:
    """Each login has its own port and scopes, and so its own registration."""
    is_public = not issuer.auth_methods or "none" in issuer.auth_methods
    method = "none" if is_public else secret_method(issuer)
    request = {
        "client_name": "Waterline",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
        "application_type": "native",
        **({"scope": " ".join(scopes)} if scopes else {}),
    }
    reply = ask(issuer.registration_endpoint, {"Content-Type": "application/json"}, encode(dump(request)))
    given = reply.document
    if not reply.is_ok or not given.get("client_id"):
        advice = f'{OWN_CLIENT} If it takes a key instead, put that in "headers".'
        raise BadEntry(f"its authorization server did not register Waterline: {reason_in(reply)}. {advice}")
    secret = str(given.get("client_secret") or "")
    method = str(given.get("token_endpoint_auth_method") or method) if secret else "none"
    return Client(str(given["client_id"]), secret, method)


def client_for(chosen: Chosen, issuer: Issuer, redirect_uri: str, scopes: list[str]) -> Client:
    if chosen.client_id:
        return Client(chosen.client_id, chosen.client_secret, secret_method(issuer) if chosen.client_secret else "none")
    if chosen.metadata_url and issuer.takes_metadata_url:
        return Client(chosen.metadata_url)
    if issuer.registration_endpoint:
        return register(issuer, redirect_uri, scopes)
    raise BadEntry(f"its authorization server takes no new clients. {OWN_CLIENT}")


def require_own_issuer(chosen: Chosen, login: Login, issuer: Issuer) -> None:
    """A client that the user registered with one authorization server is not shown to another."""
    grant = login.grant
    if grant and grant.client.id == chosen.client_id and grant.issuer != issuer.name:
        moved = f"its authorization server was {grant.issuer}, and is now {issuer.name}."
        raise BadEntry(f'{moved} If your "clientId" holds there too, log out first.')


def authorization_link(grant: Grant, issuer: Issuer, callback: Callback, verifier: str) -> str:
    query = {
        "response_type": "code",
        "client_id": grant.client.id,
        "redirect_uri": callback.uri,
        "state": callback.state,
        "code_challenge": base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("="),
        "code_challenge_method": "S256",
        "resource": grant.resource,
        **({"scope": " ".join(grant.scopes)} if grant.scopes else {}),
    }
    endpoint = issuer.authorization_endpoint
    return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"


def code_in(answer: dict[str, str], issuer: Issuer) -> str:
    """Nothing in an answer from another issuer is used or shown."""
    if ("iss" in answer or issuer.names_itself) and answer.get("iss") != issuer.name:
        raise BadEntry(f"the browser's answer does not show that it came from {issuer.name}.")
    if "code" not in answer:
        reason = ": ".join(filter(None, [answer.get("error"), answer.get("error_description")]))
        raise Unreachable(f"the login was not granted: {reason[:MAX_REASON] or 'no reason given'}.")
    return answer["code"]


def file_for(target: Target) -> LoginFile:
    credentials = credentials_for(target)
    if not target.url:
        raise BadEntry('it is a program on this machine, and takes any key from "env" in its entry.')
    if not isinstance(credentials, LoggedIn):
        raise BadEntry('its entry has an "Authorization" header or a "headersHelper". To log in, remove that first.')
    return credentials.file


def log_in(target: Target, entry: Json, show_link: Callable[[str], None]) -> None:
    """Get tokens for a server, and keep them. Those of an earlier login stay until this one has succeeded."""
    file = file_for(target)
    chosen = read_chosen(entry)
    was_challenged = is_challenged(target, file)
    login = file.read()
    resource = find_resource(target.url, login.metadata_url)
    if not was_challenged and not resource.is_described:
        raise BadEntry("it asks for no login.")
    issuer = find_issuer(resource, target.url)
    require_own_issuer(chosen, login, issuer)
    scopes = scopes_for(chosen, login, resource, issuer)
    verifier = secrets.token_urlsafe(VERIFIER_BYTES)
    with Callback(chosen.redirect_uri) as callback:
        client = client_for(chosen, issuer, callback.uri, scopes)
        grant = Grant(client, issuer.name, issuer.token_endpoint, issuer.revocation_endpoint, resource.address, scopes)
        link = authorization_link(grant, issuer, callback, verifier)
        show_link(link)
        open_browser(link)
        code = code_in(callback.await_answer(), issuer)
    form = {"grant_type": "authorization_code", "code": code, "redirect_uri": callback.uri, "code_verifier": verifier}
    file.keep(redeem(grant, form))
