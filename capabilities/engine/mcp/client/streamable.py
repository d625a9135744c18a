"""The Streamable HTTP transport: each message is a POST, answered by one JSON body or a stream of events."""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
import ssl
import time
import urllib.request
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import urljoin, urlsplit

from capabilities.common.jsondata import Json
from capabilities.engine.mcp.client.config import BRIDGE, OLD_TRANSPORT, Target
from capabilities.engine.mcp.client.errors import Broken, Expired, McpError, Rejected, Unreachable
from capabilities.engine.mcp.client.stdio import GRACE_SECONDS, MAX_MESSAGE_BYTES, Receiver, messages_in
from capabilities.engine.programs import in_thread

CONNECT_SECONDS = 20  # once connected there is no limit here: the runner's timeout ends a call
NOTIFY_SECONDS = 5  # a notification is waited for only to keep messages in order
MAX_REDIRECTS = 3  # servers redirect once, to add or drop a slash
RESUME_MILLISECONDS = 1000  # the pause before a cut stream is resumed, unless the server names one
ERROR_BYTES = 1 << 16  # read of a failed request's body
LOOPBACK = ("localhost", "127.0.0.1", "::1")
NEEDS_LOGIN = (
    'Waterline does not do OAuth. Put a valid token in its "headers" ("Authorization": "Bearer ..."), '
    f"or reach it through a bridge that signs in: {BRIDGE}"
)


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


class Exchange(urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
    """The connections of one message. Another thread can hang them up, even before the headers have come."""

    def __init__(self) -> None:
        super().__init__()
        self.link: socket.socket | None = None  # a copy of the latest connection's socket: urllib lets go of its own
        self.over = False

    def do_open(
        self, http_class: Callable[..., http.client.HTTPConnection], req: urllib.request.Request, **options: object
    ) -> http.client.HTTPResponse:
        def connect(host: str, *args: object, **settings: object) -> http.client.HTTPConnection:
            connection = http_class(host, *args, **settings)
            plain_connect = connection.connect

            def connect_and_adopt() -> None:  # it cannot be done here: urllib has yet to set a proxy's tunnel
                plain_connect()
                self.adopt(connection.sock)

            connection.connect = connect_and_adopt  # type: ignore[method-assign]
            return connection

        return super().do_open(connect, req, **options)

    def adopt(self, connected: socket.socket) -> None:
        self.drop_link()
        connected.settimeout(None)
        self.link = socket.fromfd(connected.fileno(), connected.family, connected.type)
        if self.over:
            raise ConnectionAbortedError("the call was cancelled")

    def fetch(self, method: str, url: str, headers: dict[str, str], body: bytes | None) -> http.client.HTTPResponse:
        """One request, whatever its status. The headers hold credentials, so a redirect may not leave the site."""
        opener = urllib.request.OpenerDirector()
        opener.add_handler(self)
        if urlsplit(url).hostname not in LOOPBACK:
            opener.add_handler(urllib.request.ProxyHandler())
        for _ in range(MAX_REDIRECTS):
            request = urllib.request.Request(url, body, headers, method=method)
            response: http.client.HTTPResponse = opener.open(request, timeout=CONNECT_SECONDS)
            if not 300 <= response.status < 400:
                return response
            response.close()
            before = url
            url = urljoin(url, response.headers.get("Location", ""))
            if urlsplit(url)[:2] != urlsplit(before)[:2]:
                break
        raise Unreachable(f'it redirects to {url.partition("?")[0]}. If you trust that address, make it the "url".')

    def hang_up(self) -> None:
        self.over = True
        self.drop_link()

    def drop_link(self) -> None:
        if link := self.link:
            with contextlib.suppress(OSError), contextlib.closing(link):
                link.shutdown(socket.SHUT_RDWR)


class HttpTransport:
    """Posts each message from a thread of its own, and keeps the session's id."""

    def __init__(self, target: Target, receive: Receiver) -> None:
        self.target = target
        self.receive = receive
        self.session: dict[str, str] = {}  # the header that names a legacy session
        self.current = Exchange()
        self.alive = True

    def send(self, message: Json, headers: dict[str, str]) -> None:
        if "method" in message and "id" in message:
            self.current = Exchange()
            in_thread(self.ask, self.current, message, headers)
        else:
            self.tell("POST", headers, json.dumps(message).encode(), NOTIFY_SECONDS)

    def hang_up(self) -> bool:
        """Close the stream of the request under way."""
        self.current.hang_up()
        return True

    def last_words(self) -> str:
        return ""

    def close(self) -> None:
        self.alive = False
        self.hang_up()
        if self.session:
            self.tell("DELETE", {}, None, 2 * GRACE_SECONDS)

    def fetch(
        self, exchange: Exchange, method: str, headers: dict[str, str], body: bytes | None = None
    ) -> http.client.HTTPResponse:
        usual = {
            "User-Agent": "waterline",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
        }
        return exchange.fetch(
            method, self.target.url, {**usual, **self.target.headers, **self.session, **headers}, body
        )

    def tell(self, method: str, headers: dict[str, str], body: bytes | None, seconds: float) -> None:
        """Send something that has no answer. If the link is down, the next request will say so."""
        exchange = Exchange()

        def deliver() -> None:
            with contextlib.suppress(OSError, ValueError, http.client.HTTPException, McpError):
                self.fetch(exchange, method, headers, body).close()

        in_thread(deliver).join(seconds)
        exchange.hang_up()

    def ask(self, exchange: Exchange, request: Json, headers: dict[str, str]) -> None:
        """Send a request, and pass on what comes back: its answer, or else the reason that there is none."""
        try:
            for message in self.answers(exchange, request, headers):
                self.receive(message)
                if "method" not in message and message.get("id") == request["id"]:
                    return
            raise Broken("its reply ended without an answer.")
        except (OSError, ValueError, http.client.HTTPException, McpError) as error:
            if not exchange.over:
                self.receive(error if isinstance(error, McpError) else self.link_failure(exchange, error))
        finally:
            exchange.hang_up()

    def link_failure(self, exchange: Exchange, error: Exception) -> McpError:
        cause = getattr(error, "reason", error)
        if exchange.link:
            return Broken(f"the connection broke: {cause}.")
        untrusted = isinstance(cause, ssl.SSLCertVerificationError)
        advice = "To trust its issuer, set SSL_CERT_FILE." if untrusted else "Check that it is running."
        return Unreachable(f"{urlsplit(self.target.url).netloc} cannot be reached: {cause}. {advice}")

    def answers(self, exchange: Exchange, request: Json, headers: dict[str, str]) -> Iterator[Json]:
        """The messages in the reply to a request."""
        with self.fetch(exchange, "POST", headers, json.dumps(request).encode()) as response:
            if request["method"] == "initialize" and (session := response.headers.get("Mcp-Session-Id")):
                self.session = {"Mcp-Session-Id": session}
            if response.status >= 400:
                yield {"id": request["id"], "error": self.error_in(response)}
            elif response.headers.get_content_type() == "text/event-stream":
                yield from self.follow(exchange, response, headers)
            else:
                yield from messages_in(response.read(MAX_MESSAGE_BYTES))

    def follow(self, exchange: Exchange, response: http.client.HTTPResponse, headers: dict[str, str]) -> Iterator[Json]:
        """The messages of an event stream. A server that numbers its events may cut it, and expects us back."""
        last_id = b""
        pause = RESUME_MILLISECONDS
        while response.status == 200 and response.headers.get_content_type() == "text/event-stream":
            with response:
                for event in events(response):
                    last_id = event.get(b"id", last_id)
                    pause = int(event[b"retry"]) if event.get(b"retry", b"").isdigit() else pause
                    yield from messages_in(event.get(b"data", b""))
            if not last_id:
                return
            time.sleep(min(pause / 1000, CONNECT_SECONDS))
            response = self.fetch(exchange, "GET", {**headers, "Last-Event-ID": last_id.decode("latin-1")})

    def error_in(self, response: http.client.HTTPResponse) -> Json:
        """The JSON-RPC error that a failed request carries. Any other failure is raised."""
        status = f"HTTP {response.status} {response.reason}".strip()
        body = response.read(ERROR_BYTES)
        if response.status in (401, 403):
            raise Unreachable(f"it answered {status}. {NEEDS_LOGIN}")
        if self.session and (response.status == 404 or (response.status == 400 and b"session" in body.lower())):
            raise Expired("it has forgotten the session. Try again.")
        for message in messages_in(body):
            if isinstance(error := message.get("error"), dict) and "code" in error:
                return error
        if response.status in (400, 404, 405) and not self.session:
            raise Rejected(f'it answered {status}. Either the "url" is wrong, or {OLD_TRANSPORT}')
        raise (Broken if response.status >= 500 else Rejected)(f"it answered {status}.")
