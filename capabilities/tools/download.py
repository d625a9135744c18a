"""Fetches one http(s) address, within limits of size and time. Nothing is cached."""

from __future__ import annotations

import base64
import http.client
import socket
import ssl
import string
import time
import urllib.error
import urllib.request
import zlib
from typing import NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit, urlunsplit

from capabilities.common.errors import ToolError
from capabilities.common.guards import is_private

MAX_BYTES = 64 * 1024 * 1024  # before and after unpacking: the body is held in memory
MAX_SECONDS = 60  # for the whole download: half of a run's default timeout
MAX_SILENCE = 20  # seconds without a byte
MAX_REDIRECTS = 10
CHUNK_BYTES = 256 * 1024
PORTS = {"http": 80, "https": 443}
REDIRECTS = (301, 302, 303, 307, 308)
HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Waterline)",
    "Accept": "text/html, */*;q=0.8",
    "Accept-Encoding": "gzip",
    "Cache-Control": "no-cache",
}
ADVICE = {
    401: "It needs a login.",
    403: "It needs a login, or refuses programs. Save it from a browser and read the file.",
    429: "Try again later.",
}


class Download(NamedTuple):
    url: str  # after redirects
    content_type: str  # such as "text/html"; empty when the server names none
    charset: str | None
    body: bytes


def download(url: str) -> Download:
    """Fetch an address and follow its redirects. Every failure is a ToolError."""
    try:
        return follow(url.strip(), time.monotonic() + MAX_SECONDS)
    except (OSError, http.client.HTTPException, zlib.error) as error:
        raise ToolError(f"Cannot fetch {without_login(url)}: {explain(error)}") from None
    except ValueError as error:
        raise ToolError(f"{url} is not a valid address, or redirects to one that is not ({error}).") from None


def follow(first: str, deadline: float) -> Download:
    """Request one address after another until one answers with a body."""
    opener = urllib.request.OpenerDirector()  # a bare one, so that redirects and errors are left to us
    for handler in ("ProxyHandler", "HTTPHandler", "HTTPSHandler", "HTTPCookieProcessor", "UnknownHandler"):
        opener.add_handler(getattr(urllib.request, handler)())
    url = first
    for _ in range(MAX_REDIRECTS + 1):
        with opener.open(build_request(url), timeout=MAX_SILENCE) as response:
            headers, status = response.headers, response.status
            if status in REDIRECTS and headers["Location"]:
                url = urljoin(url, quote(headers["Location"], string.punctuation, "latin-1"))
                check_redirect(first, url)
                continue
            if status >= 300:
                advice = ADVICE.get(status, "Try again later." if status >= 500 else "Check the address.")
                raise ToolError(f"{without_login(url)} answered HTTP {status} {response.reason}. {advice}")
            body = unpack(read_body(response, deadline), headers.get("Content-Encoding", "").strip().lower())
            content_type = headers.get_content_type() if headers["Content-Type"] else ""
            return Download(without_login(url), content_type, headers.get_content_charset(), body)
    raise ToolError(f"{without_login(first)} redirects more than {MAX_REDIRECTS} times. It may need a login.")


def without_login(url: str) -> str:
    """An address without its `user:password@`."""
    parts = urlsplit(url)
    return urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2]))


def endpoint(url: str) -> tuple[str, int]:
    """The host and port that an address leads to."""
    parts = urlsplit(url)
    if parts.scheme not in PORTS or not parts.hostname:
        raise ToolError(f"{url} is not a web address. Give one that begins with http:// or https://.")
    return unquote(parts.hostname).encode("idna").decode(), parts.port or PORTS[parts.scheme]


def build_request(url: str) -> urllib.request.Request:
    """The request for an address as people paste it: with spaces, accents, a fragment or a login."""
    parts, (host, _) = urlsplit(url), endpoint(url)
    netloc = (f"[{host}]" if ":" in host else host) + (f":{parts.port}" if parts.port else "")
    path, query = (quote(part, string.punctuation) for part in (parts.path, parts.query))
    request = urllib.request.Request(urlunsplit((parts.scheme, netloc, path, query, "")), headers=HEADERS)
    if parts.username:
        login = unquote(f"{parts.username}:{parts.password or ''}")
        request.add_header("Authorization", "Basic " + base64.b64encode(login.encode()).decode())
    return request


def stays_on_site(first: str, target: str) -> bool:
    """Whether a redirect keeps the first address's host and port, or only moves from http to https."""
    (host, port), reached = endpoint(first), endpoint(target)
    return reached == (host, port) or (port == PORTS["http"] and reached == (host, PORTS["https"]))


def check_redirect(first: str, target: str) -> None:
    """Refuse a redirect into the user's own machine or network. The caller has vouched only for the first address."""
    if stays_on_site(first, target):
        return
    try:
        addresses = [str(found[4][0]) for found in socket.getaddrinfo(*endpoint(target))]
    except socket.gaierror:
        if urlsplit(target).scheme in urllib.request.getproxies():
            return  # behind a proxy, only the proxy knows public names
        raise
    if any(map(is_private, addresses)):
        raise ToolError(f"Refused a redirect to the private address {target}. Ask for it by name if you trust it.")


def check_size(size: int) -> None:
    """Stop a download that would not fit in memory."""
    if size > MAX_BYTES:
        raise ToolError(f"The download is larger than {MAX_BYTES >> 20} MB. Save it as a file and read that.")


def read_body(response: http.client.HTTPResponse, deadline: float) -> bytes:
    """All of a response's bytes, unless they are too many, too slow or cut short."""
    check_size(response.length or 0)
    body = bytearray()
    while chunk := response.read1(CHUNK_BYTES):
        body += chunk
        check_size(len(body))
        if time.monotonic() > deadline:
            raise ToolError(f"The download took more than {MAX_SECONDS} s. Save it as a file and read that.")
    if response.length:
        raise http.client.IncompleteRead(b"", response.length)
    return bytes(body)


def unpack(body: bytes, encoding: str) -> bytes:
    """Undo a content encoding, and then the gzip of a .gz file."""
    if body and encoding == "deflate":
        has_header = body[0] & 0x0F == zlib.DEFLATED and int.from_bytes(body[:2], "big") % 31 == 0
        body = inflate(body, zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    elif encoding in ("br", "zstd", "compress"):
        raise ToolError(f"The server sent {encoding} compression unasked. Save the page from a browser and read that.")
    for _layer in ("of the transfer", "of the file"):
        if body.startswith(b"\x1f\x8b"):
            body = inflate(body, zlib.MAX_WBITS + 16)
    return body


def inflate(packed: bytes, window_bits: int) -> bytes:
    """Unpack one or more compressed streams, never past the size limit."""
    body = bytearray()
    while packed:
        stream = zlib.decompressobj(window_bits)
        body += stream.decompress(packed, MAX_BYTES + 1 - len(body))
        check_size(len(body))
        if not stream.eof:
            raise http.client.IncompleteRead(b"")
        packed = stream.unused_data if stream.unused_data.startswith(b"\x1f\x8b") else b""
    return bytes(body)


def explain(error: BaseException) -> str:
    """A network failure's cause and next step."""
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    if isinstance(cause, socket.gaierror):
        return "the host name is unknown. Check the address and the network."
    if isinstance(cause, socket.timeout):
        return f"no answer for {MAX_SILENCE} s. Try again later."
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({cause.verify_message}). SSL_CERT_FILE names the ones to trust."
    if isinstance(cause, ssl.SSLError):
        return f"no secure connection came about ({cause.reason or cause}). Check that the address is meant for https."
    if isinstance(cause, (http.client.IncompleteRead, zlib.error)):
        return "the reply was cut short or damaged. Try again."
    return f"{str(getattr(cause, 'strerror', None) or cause).strip()}. Check the address, and that its server is up."
