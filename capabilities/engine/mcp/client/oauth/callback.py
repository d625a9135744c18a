"""Sends the user's browser to the authorization server, and waits on loopback for it to come back."""

from __future__ import annotations

import hmac
import os
import queue
import secrets
import socketserver
import sys
import webbrowser
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from capabilities.common.jsondata import encode
from capabilities.engine import limits
from capabilities.engine.mcp.client.errors import BadEntry, Unreachable
from capabilities.engine.programs import in_thread

WAIT_SECONDS = 300
SCREEN_VARIABLES = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")


def open_browser(link: str) -> None:
    """Without a screen, the standard library would start a text browser in the user's terminal."""
    if sys.platform == "darwin" or any(map(os.environ.get, SCREEN_VARIABLES)):
        in_thread(webbrowser.open, link)  # some browsers return only when they are closed


class Visit(BaseHTTPRequestHandler):
    server: Callback
    timeout = limits.STALL_SECONDS

    def handle(self) -> None:
        with suppress(OSError):  # browsers open spare connections, and drop them
            super().handle()

    def do_GET(self) -> None:
        answer = dict(parse_qsl(self.path.partition("?")[2]))
        if not hmac.compare_digest(encode(answer.get("state", "")), encode(self.server.state)):
            self.show(HTTPStatus.BAD_REQUEST, "This is not the answer that Waterline is waiting for.")
            return
        try:
            self.show(HTTPStatus.OK, "Waterline has the answer. Close this tab, and see the terminal.")
        finally:
            self.server.answers.put(answer)

    def show(self, status: int, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(encode(text))

    def log_message(self, format: str, *args: object) -> None:
        """The address holds the code."""


class Callback(socketserver.ThreadingTCPServer):
    """Only a visit that brings `state` back counts, so no other page can end or steer the login."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, fixed_uri: str) -> None:
        port = urlsplit(fixed_uri).port or 0
        try:
            super().__init__(("127.0.0.1", port), Visit)
        except OSError as error:
            raise BadEntry(f"port {port} cannot take the browser's answer: {error.strerror}. Free it.") from None
        self.uri = fixed_uri or f"http://127.0.0.1:{self.server_address[1]}/callback"
        self.state = secrets.token_urlsafe()
        self.answers: queue.SimpleQueue[dict[str, str]] = queue.SimpleQueue()

    def await_answer(self) -> dict[str, str]:
        in_thread(self.serve_forever, limits.POLL_SECONDS)
        try:
            return self.answers.get(timeout=WAIT_SECONDS)
        except queue.Empty:
            raise Unreachable(f"the browser did not come back within {WAIT_SECONDS // 60} minutes.") from None
        finally:
            self.shutdown()
