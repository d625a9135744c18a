"""Posts JSON to a model's API: retries as the server asks, never follows a redirect, and skips proxies for loopback."""

from __future__ import annotations

import email.utils
import http.client
import ipaddress
import json
import re
import socket
import ssl
import time
import urllib.request
from email.message import Message
from urllib.parse import urlsplit

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json
from capabilities.engine.agent.backends.turn import (
    ABOUT_SCHEMAS,
    MAX_REPLY_BYTES,
    Turn,
    dig,
    excerpt,
    json_or_none,
    timed_out,
)

BACKOFF_SECONDS = (0.5, 1.0, 2.0)  # one retry each; a wait that the server names replaces the figure
ABOUT_SIZE = re.compile(r"context|too long|too large|token count", re.IGNORECASE)


class HttpError(Exception):
    """An error that the API itself reported."""

    def __init__(self, status: int, headers: Message, error: object) -> None:
        super().__init__(status)
        self.status = status
        self.headers = headers
        self.error = error
        self.message = message_of(error)
        self.wait = asked_wait(headers)

    def is_about_schema(self) -> bool:
        return bool(ABOUT_SCHEMAS.search(self.message))

    def is_about_size(self) -> bool:
        return bool(ABOUT_SIZE.search(self.message))

    def is_about_credit(self) -> bool:
        return self.status == 402 or "insufficient_quota" in (dig(self.error, "code"), dig(self.error, "type"))

    def is_passing(self) -> bool:
        """Whether the same request may succeed later."""
        told = self.headers.get("x-should-retry")
        if told in ("true", "false"):
            return told == "true"
        busy = self.status in (408, 409, 429) or self.status >= 500
        return busy and not self.is_about_credit() and not self.is_about_schema()


def message_of(error: object) -> str:
    """OpenRouter says only "Provider returned error", and passes that provider's own error on beside it."""
    message = str(dig(error, "message") or error or "nothing more")
    upstream = dig(error, "metadata", "raw")
    if not upstream:
        return message
    parsed = json_or_none(upstream) if isinstance(upstream, str) else upstream
    return f"{message}: {dig(parsed, 'error', 'message') or upstream}"


def asked_wait(headers: Message) -> float | None:
    """The seconds that a reply asks us to wait, whether given as milliseconds, seconds or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("Retry-After", 1.0)):
        value = headers.get(name, "").strip()
        if re.fullmatch(r"\d{1,9}(\.\d+)?", value):
            return float(value) * unit
    try:
        return max(0.0, email.utils.parsedate_to_datetime(headers.get("Retry-After", "")).timestamp() - time.time())
    except (TypeError, ValueError, OverflowError):
        return None


def is_loopback(host: str) -> bool:
    """Whether a host is this machine, which a proxy would take to mean itself."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def opener_for(url: str) -> urllib.request.OpenerDirector:
    """An opener with no handler for redirects, since urllib's would carry the key to the new host."""
    opener = urllib.request.OpenerDirector()
    parts = urlsplit(url)
    opener.add_handler(urllib.request.HTTPHandler())
    if not is_loopback(parts.hostname or ""):
        opener.add_handler(urllib.request.ProxyHandler())
    if parts.scheme == "https" or not is_loopback(parts.hostname or ""):
        opener.add_handler(urllib.request.HTTPSHandler())  # only where it can be needed: it loads every certificate
    return opener


def unreachable(turn: Turn, error: Exception) -> Failure:
    cause = getattr(error, "reason", error)
    if isinstance(cause, socket.timeout) and turn.seconds_left() < 1:
        return timed_out()
    place = urlsplit(turn.url).netloc
    if isinstance(cause, ssl.SSLCertVerificationError):
        said = f"The certificate of the model at {place} is not trusted: {excerpt(cause.verify_message)}"
        return Failure("model_unreachable", f"{said}. To trust its issuer, set SSL_CERT_FILE.")
    said = f"Cannot reach the model at {place}: {excerpt(getattr(cause, 'strerror', None) or cause)}"
    if isinstance(cause, ssl.SSLError):
        return Failure("model_unreachable", f"{said}. If it serves plain HTTP, begin --model-url with http://.")
    return Failure("model_unreachable", f"{said}. Is it running? Start it, or check --model-url.", retry=True)


def read_reply(status: int, headers: Message, text: str) -> object:
    """The JSON of a successful reply, or None if it is no JSON."""
    reply = json_or_none(text)
    # Gemini may wrap its error in a list, and OpenRouter may report one under HTTP 200.
    error = dig(reply, "error") or dig(reply, 0, "error") or dig(reply, "choices", 0, "error")
    if status >= 300:
        raise HttpError(status, headers, error or reply or text)
    if error:
        code = dig(error, "code")
        raise HttpError(code if isinstance(code, int) else status, headers, error)
    return reply


def post_once(turn: Turn, headers: dict[str, str], body: Json) -> object:
    headers = {"Content-Type": "application/json", "User-Agent": "waterline", **headers}
    request = urllib.request.Request(turn.url, json.dumps(body).encode(), headers)
    seconds = turn.seconds_left()
    if seconds <= 0:
        raise timed_out()
    try:
        with opener_for(turn.url).open(request, timeout=seconds) as response:
            text = response.read(MAX_REPLY_BYTES).decode("utf-8-sig", "replace")
            if response.length and len(text) < MAX_REPLY_BYTES:
                raise ConnectionError("the reply broke off")
    except (OSError, UnicodeError, http.client.HTTPException) as error:
        raise unreachable(turn, error) from None
    return read_reply(response.status, response.headers, text)


def post(turn: Turn, headers: dict[str, str], body: Json) -> object:
    """Post to the turn's address, and try a passing failure again while there is time."""
    for backoff in BACKOFF_SECONDS:
        try:
            return post_once(turn, headers, body)
        except HttpError as error:
            wait = backoff if error.wait is None else error.wait
            if not error.is_passing() or wait >= turn.seconds_left():
                raise
        time.sleep(wait)
    return post_once(turn, headers, body)
