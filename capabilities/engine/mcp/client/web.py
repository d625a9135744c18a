"""Single HTTP requests that another thread can hang up, and the rules on where a server may send us."""

from __future__ import annotations

import contextlib
import http.client
import socket
import ssl
import urllib.request
from collections.abc import Callable
from urllib.parse import urlsplit

from capabilities.engine.mcp.client.errors import Unreachable

CONNECT_SECONDS = 20
MAX_REDIRECTS = 3  # servers redirect once, to add or drop a slash
LOOPBACK = ("localhost", "127.0.0.1", "::1")
LINK_ERRORS = (OSError, ValueError, http.client.HTTPException)
PORTS = {"http": 80, "https": 443}


def origin_of(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or PORTS.get(parts.scheme)


def is_redirect(response: http.client.HTTPResponse) -> bool:
    return 300 <= response.status < 400


def cannot_reach(url: str, error: Exception) -> Unreachable:
    cause = getattr(error, "reason", error)
    untrusted = isinstance(cause, ssl.SSLCertVerificationError)
    advice = "To trust its issuer, set SSL_CERT_FILE." if untrusted else "Check that it is running."
    return Unreachable(f"{urlsplit(url).netloc} cannot be reached: {cause}. {advice}")


class Exchange(urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
    """The connections of one message. Another thread can hang them up, even before the headers have come."""

    def __init__(self, permit: Callable[[], bool] = lambda: True, *, silence: float | None = None) -> None:
        super().__init__()
        self.permit = permit  # asked between connecting and sending
        self.silence = silence  # the most seconds without a byte, once connected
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
        self.link = socket.fromfd(connected.fileno(), connected.family, connected.type)
        connected.settimeout(self.silence)
        if self.over or not self.permit():
            raise ConnectionAbortedError("the call was cancelled")

    def fetch(self, method: str, url: str, headers: dict[str, str], body: bytes | None) -> http.client.HTTPResponse:
        """One request, whatever its status. A redirect is the caller's to judge."""
        opener = urllib.request.OpenerDirector()
        opener.add_handler(self)
        if urlsplit(url).hostname not in LOOPBACK:
            opener.add_handler(urllib.request.ProxyHandler())
        request = urllib.request.Request(url, body, {"User-Agent": "waterline", **headers}, method=method)
        response: http.client.HTTPResponse = opener.open(request, timeout=CONNECT_SECONDS)
        return response

    def hang_up(self) -> None:
        self.over = True
        self.drop_link()

    def drop_link(self) -> None:
        if link := self.link:
            with contextlib.suppress(OSError), contextlib.closing(link):
                link.shutdown(socket.SHUT_RDWR)
