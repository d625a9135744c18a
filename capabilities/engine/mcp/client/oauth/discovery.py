"""Finds a server's authorization server, and guards every address that either of them names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import urljoin, urlsplit

from capabilities.common.guards import leads_inside
from capabilities.common.jsondata import Json, as_object, parse_json
from capabilities.engine.mcp.client.config import is_plain_url, items_of
from capabilities.engine.mcp.client.errors import BadEntry
from capabilities.engine.mcp.client.web import (
    LINK_ERRORS,
    MAX_REDIRECTS,
    Exchange,
    cannot_reach,
    is_redirect,
    origin_of,
)

SILENCE_SECONDS = 20
MAX_DOCUMENT_BYTES = 1 << 20
PARAMETER = re.compile(r'\b(\w+) *= *(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))')
SCOPE = re.compile(r"[!#-\[\]-~]+")
OAUTH = "/.well-known/oauth-authorization-server"
OPENID = "/.well-known/openid-configuration"
RESOURCE = "/.well-known/oauth-protected-resource"


@dataclass(frozen=True)
class Challenge:
    """What a server said when it turned a request away."""

    metadata_url: str = ""
    scopes: list[str] = field(default_factory=list)
    wants_scope: bool = False  # the token is good, and allows too little


@dataclass(frozen=True)
class Resource:
    """The server, as it describes itself to OAuth."""

    address: str
    issuer: str
    scopes: list[str]
    is_described: bool


@dataclass(frozen=True)
class Issuer:
    """An authorization server. An endpoint that it lacks is empty."""

    name: str
    authorization_endpoint: str
    token_endpoint: str
    registration_endpoint: str = ""
    revocation_endpoint: str = ""
    scopes: list[str] = field(default_factory=list)
    auth_methods: list[str] = field(default_factory=list)
    takes_metadata_url: bool = False  # as a client's id
    names_itself: bool = False  # in its answer to the browser


def read_challenge(header: str) -> Challenge:
    bearer = re.search(r"(?:^|,)\s*Bearer\s(.*)", header, re.IGNORECASE | re.DOTALL)
    given: dict[str, str] = {}
    for name, quoted, bare in PARAMETER.findall(bearer[1] if bearer else ""):
        given.setdefault(name.lower(), re.sub(r"\\(.)", r"\1", quoted) or bare)
    scopes = SCOPE.findall(given.get("scope", ""))
    return Challenge(given.get("resource_metadata", ""), scopes, given.get("error") == "insufficient_scope")


def words_in(document: Json, key: str) -> list[str]:
    return [word for word in items_of(document, key) if isinstance(word, str)]


def guard_address(url: str, server_url: str, is_inside: Callable[[str], bool] = leads_inside) -> str:
    """An address that a server named. It may be plain http, or private, only if the server's own is such."""
    if not is_plain_url(url):
        raise BadEntry(f"its login names {url[:100]!r}, which is no plain web address.")
    named = urlsplit(url)
    own = urlsplit(server_url)
    if named.scheme == "http" and own.scheme != "http":
        raise BadEntry(f"its login would go to http://{named.netloc}, without encryption.")
    if is_inside(named.hostname or "") and not is_inside(own.hostname or ""):
        raise BadEntry(f"its login would go to {named.netloc}, a private address.")
    return url


@dataclass(frozen=True)
class Reply:
    status: int
    document: Json
    location: str = ""  # where it redirects to

    @property
    def is_ok(self) -> bool:
        return HTTPStatus.OK <= self.status < HTTPStatus.MULTIPLE_CHOICES


def ask(url: str, headers: dict[str, str] | None = None, body: bytes | None = None) -> Reply:
    """A GET, or with a body a POST. A reply that is no JSON object is an empty one."""
    exchange = Exchange(silence=SILENCE_SECONDS)
    method = "GET" if body is None else "POST"
    try:
        with exchange.fetch(method, url, {"Accept": "application/json", **(headers or {})}, body) as response:
            data = response.read(MAX_DOCUMENT_BYTES)
        location = urljoin(url, response.headers.get("Location", "")) if is_redirect(response) else ""
    except LINK_ERRORS as error:
        raise cannot_reach(url, error) from None
    finally:
        exchange.hang_up()
    with suppress(ValueError):
        return Reply(response.status, as_object(parse_json(data.decode("utf-8-sig"))), location)
    return Reply(response.status, {}, location)


def first_document(urls: Iterable[str], key: str, server_url: str) -> Json:
    """The first of these that exists and has the key, or an empty one."""
    for url in dict.fromkeys(urls):
        reply = ask(guard_address(url, server_url))
        for _ in range(MAX_REDIRECTS):
            if reply.location:
                reply = ask(guard_address(reply.location, server_url))
        if reply.is_ok and key in reply.document:
            return reply.document
    return {}


def site_and_path(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")


def covers(resource: str, server_url: str) -> bool:
    """Whether a token for this resource is one for the server."""
    if not is_plain_url(resource) or origin_of(resource) != origin_of(server_url):
        return False
    return f"{site_and_path(server_url)[1]}/".startswith(f"{site_and_path(resource)[1]}/")


def find_resource(server_url: str, metadata_url: str) -> Resource:
    """A server of 2025-03-26 has no description, and is its own issuer."""
    site, path = site_and_path(server_url)
    urls = filter(None, [metadata_url, f"{site}{RESOURCE}{path}", f"{site}{RESOURCE}"])
    document = first_document(urls, "resource", server_url)
    if not document:
        return Resource(site + path, site, [], is_described=False)
    address = str(document["resource"])
    if not covers(address, server_url):
        raise BadEntry(f"it wants a token for {address[:100]!r}, which is another server.")
    issuers = words_in(document, "authorization_servers") or [site]
    return Resource(address, issuers[0], words_in(document, "scopes_supported"), is_described=True)


def require_same_issuer(named: str, resource: Resource) -> None:
    """Else one authorization server could pose as another, and be sent that one's code."""
    if named == resource.issuer:
        return
    if resource.is_described or not covers(resource.issuer, named if is_plain_url(named) else ""):
        raise BadEntry(f"its authorization server {resource.issuer[:100]!r} calls itself {named[:100]!r}.")


def find_issuer(resource: Resource, server_url: str) -> Issuer:
    site, path = site_and_path(guard_address(resource.issuer, server_url))
    urls = [f"{site}{OAUTH}{path}", f"{site}{OPENID}{path}", f"{site}{path}{OPENID}"]
    document = first_document(urls, "issuer", server_url)
    if not document and resource.is_described:
        raise BadEntry(f"its authorization server {site}{path} does not describe itself.")
    if not document:
        return Issuer(site, f"{site}/authorize", f"{site}/token", f"{site}/register")
    require_same_issuer(str(document["issuer"]), resource)
    if "S256" not in words_in(document, "code_challenge_methods_supported"):
        raise BadEntry(f"its authorization server {site} does not offer PKCE with S256, which keeps a login safe.")

    def endpoint(kind: str, *, optional: bool = False) -> str:
        url = str(document.get(f"{kind}_endpoint") or "")
        return "" if optional and not url else guard_address(url, server_url)

    return Issuer(
        name=str(document["issuer"]),
        authorization_endpoint=endpoint("authorization"),
        token_endpoint=endpoint("token"),
        registration_endpoint=endpoint("registration", optional=True),
        revocation_endpoint=endpoint("revocation", optional=True),
        scopes=words_in(document, "scopes_supported"),
        auth_methods=words_in(document, "token_endpoint_auth_methods_supported"),
        takes_metadata_url=document.get("client_id_metadata_document_supported") is True,
        names_itself=document.get("authorization_response_iss_parameter_supported") is True,
    )
