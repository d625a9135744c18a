"""The Streamable HTTP transport: each message is a POST, answered by one JSON body or a stream of events."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPResponse
from urllib.parse import urljoin

from capabilities.common.errors import as_failure
from capabilities.common.jsondata import Json
from capabilities.engine.mcp.client.config import OLD_TRANSPORT, Target
from capabilities.engine.mcp.client.credentials import Credentials
from capabilities.engine.mcp.client.errors import BadEntry, Broken, Expired, McpError, Rejected
from capabilities.engine.mcp.client.oauth.discovery import read_challenge
from capabilities.engine.mcp.client.pending import Caller, Pending
from capabilities.engine.mcp.client.stdio import GRACE_SECONDS, MAX_MESSAGE_BYTES, Receiver, messages_in
from capabilities.engine.mcp.client.web import (
    LINK_ERRORS,
    MAX_REDIRECTS,
    Exchange,
    cannot_reach,
    is_redirect,
    origin_of,
)
from capabilities.engine.programs import in_thread

NOTIFY_SECONDS = 5  # a notification is waited for only to keep messages in order
RESUME_SECONDS = 1.0  # the pause before a cut stream is resumed, unless the server names one
MAX_RESUME_SECONDS = 20
ERROR_BYTES = 1 << 16  # read of a failed request's body
NOT_THIS_TRANSPORT = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
USUAL_HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


def events(lines: Iterable[bytes]) -> Iterator[dict[bytes, bytes]]:
    """The fields of each Server-Sent Event, with its data lines joined."""
    fields: dict[bytes, list[bytes]] = {}
    for line in lines:
        name, colon, value = line.rstrip(b"\r\n").partition(b":")
        if name:
            fields.setdefault(name, []).append(value.removeprefix(b" "))
        elif not colon and fields:
            yield {name: b"\n".join(values) for name, values in fields.items()}
            fields = {}


def is_stream(response: HTTPResponse) -> bool:
    return response.status == HTTPStatus.OK and response.headers.get_content_type() == "text/event-stream"


@dataclass(frozen=True)
class Trip:
    """One message's way to the server."""

    pending: Pending
    exchange: Exchange
    headers: dict[str, str]

    @classmethod
    def of(cls, pending: Pending, headers: dict[str, str]) -> Trip:
        return cls(pending, Exchange(pending.permit), headers)


class HttpTransport:
    """Posts each message from a thread of its own, and keeps the session's id."""

    def __init__(self, target: Target, credentials: Credentials, receive: Receiver) -> None:
        self.target = target
        self.credentials = credentials
        self.receive = receive
        self.session: dict[str, str] = {}  # the header that names a legacy session
        self.offered: dict[str, str] = {}  # the latest credentials
        self.alive = True
        self.failure: McpError | None = None  # here each request fails by itself

    def listen(self) -> None:
        """A server speaks only in its reply to a request."""

    def ask(self, request: Json, headers: dict[str, str], pending: Pending) -> None:
        trip = Trip.of(pending, headers)
        pending.hang_up = trip.exchange.hang_up
        in_thread(self.carry, trip, request)

    def tell(self, message: Json, headers: dict[str, str]) -> None:
        self.deliver("POST", headers, json.dumps(message).encode(), NOTIFY_SECONDS)

    def last_words(self) -> str:
        return ""

    def close(self) -> None:
        if self.alive and self.session:
            self.deliver("DELETE", {}, None, 2 * GRACE_SECONDS)
        self.alive = False

    def reach(self, trip: Trip, method: str, headers: dict[str, str], body: bytes | None) -> HTTPResponse:
        """The headers hold credentials, so a redirect may not leave the site."""
        url = self.target.url
        for _ in range(MAX_REDIRECTS):
            response = trip.exchange.fetch(method, url, headers, body)
            if not is_redirect(response):
                return response
            response.close()
            url = urljoin(url, response.headers.get("Location", ""))
            if origin_of(url) != origin_of(self.target.url):
                break
        raise BadEntry(f'it redirects to {url.partition("?")[0]}. If you trust that address, make it the "url".')

    def fetch(self, trip: Trip, method: str, body: bytes | None = None) -> HTTPResponse:
        """One request. If its credentials are refused and can be renewed, it is made once more."""
        headers = {**USUAL_HEADERS, **self.target.headers, **self.session, **trip.headers}
        if method == "DELETE":  # we may be about to exit, which would lose a new token and spend the old one
            return self.reach(trip, method, headers | self.offered, body)
        offered = self.offered = self.credentials.headers()
        response = self.reach(trip, method, headers | offered, body)
        if response.status != HTTPStatus.UNAUTHORIZED:
            return response
        if method == "POST":
            trip.pending.take_back()
        if not self.credentials.renew(offered):
            return response
        response.close()
        offered = self.offered = self.credentials.headers()
        return self.reach(trip, method, headers | offered, body)

    def deliver(self, method: str, headers: dict[str, str], body: bytes | None, seconds: float) -> None:
        """Send something that has no answer. If the link is down, the next request will say so."""
        trip = Trip.of(Pending(Caller()), headers)

        def send() -> None:
            with contextlib.suppress(*LINK_ERRORS, McpError):
                self.fetch(trip, method, body).close()

        in_thread(send).join(seconds)
        trip.exchange.hang_up()

    def carry(self, trip: Trip, request: Json) -> None:
        """Send a request, and pass on what comes back: its answer, or else the reason that there is none."""
        try:
            for message in self.answers(trip, request):
                self.receive(message)
                if trip.pending.settled.is_set():
                    return
            raise Broken("its reply ended without an answer.")
        except Exception as error:
            trip.pending.settle(self.failure_of(trip, error))
        finally:
            trip.exchange.hang_up()

    def failure_of(self, trip: Trip, error: Exception) -> McpError:
        if isinstance(error, McpError):
            return error
        if not isinstance(error, LINK_ERRORS):
            return Broken(as_failure(error).summary)
        if not trip.pending.is_sent:
            return cannot_reach(self.target.url, error)
        return Broken(f"the connection broke: {self.scrubbed(getattr(error, 'reason', error))}.")

    def scrubbed(self, words: object) -> str:
        return self.credentials.scrub(str(words).encode(errors="replace")).decode()

    def messages(self, data: bytes) -> list[Json]:
        return messages_in(self.credentials.scrub(data))

    def answers(self, trip: Trip, request: Json) -> Iterator[Json]:
        """The messages in the reply to a request."""
        with self.fetch(trip, "POST", json.dumps(request).encode()) as response:
            if request["method"] == "initialize" and (session := response.headers.get("Mcp-Session-Id")):
                self.session = {"Mcp-Session-Id": session}
            if response.status >= HTTPStatus.BAD_REQUEST:
                yield {"id": request["id"], "error": self.error_in(response)}
            elif is_stream(response):
                yield from self.follow(trip, response)
            else:
                yield from self.messages(response.read(MAX_MESSAGE_BYTES))

    def follow(self, trip: Trip, response: HTTPResponse) -> Iterator[Json]:
        """The messages of an event stream. A server that numbers its events may cut it, and expects us back."""
        last_id = b""
        pause = RESUME_SECONDS
        while is_stream(response):
            with response:
                for event in events(response):
                    last_id = event.get(b"id", last_id)
                    if event.get(b"retry", b"").isdigit():
                        pause = float(event[b"retry"]) / 1000
                    yield from self.messages(event.get(b"data", b""))
            if not last_id:
                return
            time.sleep(min(pause, MAX_RESUME_SECONDS))
            trip.headers["Last-Event-ID"] = last_id.decode("latin-1")
            try:
                response = self.fetch(trip, "GET")
            except McpError as error:  # the call itself has gone out
                raise Broken(str(error)) from None

    def has_forgotten(self, status: int, body: bytes) -> bool:
        names_session = status == HTTPStatus.BAD_REQUEST and b"session" in body.lower()
        return bool(self.session) and (status == HTTPStatus.NOT_FOUND or names_session)

    def error_in(self, response: HTTPResponse) -> Json:
        """The JSON-RPC error that a failed request carries. Any other failure is raised."""
        status = self.scrubbed(f"HTTP {response.status} {response.reason}".strip())
        body = response.read(ERROR_BYTES)
        challenge = read_challenge(", ".join(response.headers.get_all("WWW-Authenticate", [])))
        if response.status == HTTPStatus.UNAUTHORIZED or challenge.wants_scope:
            raise self.credentials.refusal(status, challenge)
        if response.status == HTTPStatus.FORBIDDEN:
            raise BadEntry(f'it answered {status}. Check that your login, or the token in its "headers", allows this.')
        if self.has_forgotten(response.status, body):
            self.alive = False
            raise Expired("it has forgotten the session. Try again.")
        for message in self.messages(body):
            if isinstance(error := message.get("error"), dict) and "code" in error:
                return error
        raise self.bare_failure(response.status, status)

    def bare_failure(self, number: int, status: str) -> McpError:
        if number in NOT_THIS_TRANSPORT and not self.session:
            return Rejected(f'it answered {status}. Either the "url" is wrong, or {OLD_TRANSPORT}')
        if number >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return Broken(f"it answered {status}.")
        return Rejected(f"it answered {status}.")
