"""An .eml file or an mbox as text: each message under its subject, decoded, with its attachments named."""

from __future__ import annotations

import email
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.policy import Compat32
from itertools import chain

from capabilities.common.errors import ToolError
from capabilities.common.textio import Decoder, check_unpacked_size, decode, is_utf8
from documents.formats import as_note, declared_charset
from documents.html_text import html_to_text
from documents.sources import Source

SHOWN_HEADERS = ("From", "To", "Cc", "Bcc", "Date")
ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]+\?[bq]\?[^?]*\?=\s*)*=\?[^?\s]+\?[bq]\?[^?]*\?=", re.IGNORECASE)
# A line of a message that begins with "From " should be escaped. Not every program does so, so look for the date.
SEPARATOR = re.compile(rb"\nFrom \S{1,256} [^\n]{0,80}\d\d:\d\d[^\n]{0,80}\n(?=[!-9;-~]{1,80}:)")
SEPARATOR_BYTES = 1024  # more than one can have
MIN_VERSION_SHARE = 0.5  # of the longest version of a message; a shorter one leaves things out


class AsWritten(Compat32):
    """Gives a header with the bytes that it has. The modern policy raises on many headers that real mail has."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value.strip()


def split_mailbox(name: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """One message at a time, so that a mailbox may be of any size."""
    held = bytearray()
    for chunk in chunks:
        searched = max(len(held) - SEPARATOR_BYTES, 0)
        held += chunk
        while separator := SEPARATOR.search(held, searched):
            end = separator.start() + 1
            yield bytes(held[:end])
            del held[:end]
            searched = 0
        check_unpacked_size(name, len(held))
    yield bytes(held)


def mail_text(source: Source, encoding: str) -> Iterator[str]:
    if not source.sample.removeprefix(BOM_UTF8).lstrip().startswith(b"From "):
        yield Reader(source.name, encoding).text(source.whole())
        return
    for message in split_mailbox(source.name, source.chunks()):
        if message.removeprefix(BOM_UTF8).strip():
            yield Reader(source.name, encoding).text(re.sub(rb"\n>(>*From )", rb"\n\1", message))


class Reader(Decoder):
    """Reads one message."""

    def text(self, data: bytes) -> str:
        try:
            message = email.message_from_bytes(data.removeprefix(BOM_UTF8).lstrip(), policy=AsWritten())
            lines = list(self.message(message, "#"))
        except RecursionError:
            return as_note(f"a message of {self.name} nests too deeply, and is left out.")
        return as_note(self.note) + "".join(f"{line}\n" for line in lines)

    def header(self, value: str, charset: str | None) -> str:
        """A header on one line. Bytes that should have been encoded are taken to be like those of the body."""
        data = value.encode("utf-8", "surrogateescape")
        text = data.decode() if is_utf8([data]) else self.decode(data, charset)
        return " ".join(ENCODED_WORDS.sub(decode_words, " ".join(text.split())).split())

    def message(self, message: Message, marker: str) -> Iterator[str]:
        charset = message.get_content_charset()
        yield f"{marker} {self.header(message.get('Subject', ''), charset) or '(no subject)'}"
        for name in SHOWN_HEADERS:
            yield from (f"{name}: {self.header(value, charset)}" for value in message.get_all(name, []))
        yield from self.content(message)

    def content(self, part: Message) -> Iterator[str]:
        kind, inner = part.get_content_type(), inner_parts(part)
        if kind == "message/rfc822" and inner:
            yield from self.message(inner[0], "## Attached message:")
        elif kind == "multipart/alternative" and inner:
            yield from self.best_version(inner)
        elif kind.startswith("message/"):  # a report of delivery, which is all headers
            yield from (f"{name}: {self.header(value, None)}" for block in inner for name, value in block.items())
        elif inner:
            yield from chain.from_iterable(map(self.content, inner))
        elif is_body(part):
            yield from self.body(part)
        else:
            name = self.header(part.get_filename() or "(no name)", None)
            yield f"Attachment: {name} ({kind}, {len(payload(part)):,} bytes)"

    def best_version(self, versions: list[Message]) -> Iterator[str]:
        """The plain version, unless it only says to look at another. Attachments may hang on any of them."""
        texts = [list(self.content(version)) for version in versions]
        longest = max(sum(map(len, lines)) for lines in texts)
        best = next(lines for lines in texts if sum(map(len, lines)) >= longest * MIN_VERSION_SHARE)
        yield from best
        for lines in texts:
            yield from (line for line in lines if line.startswith("Attachment: ") and line not in best)

    def body(self, part: Message) -> Iterator[str]:
        data, charset = payload(part), part.get_content_charset()
        if part.get_content_subtype() == "html":
            try:
                text = html_to_text(self.decode(data, charset or declared_charset(data)))
            except ToolError as error:
                text = as_note(error.summary)
            text = re.sub(r"(?m)^(?=#+ )", "##", text)  # its headings lie under the subject
        else:
            text = self.decode(data, charset)
        return (line.rstrip() for line in text.splitlines() if line.strip())


def inner_parts(part: Message) -> list[Message]:
    inside = part.get_payload() if part.is_multipart() else []
    return [item for item in inside if isinstance(item, Message)] if isinstance(inside, list) else []


def payload(part: Message) -> bytes:
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def is_body(part: Message) -> bool:
    """A multipart that has no parts has lost its boundary, and is shown as it is."""
    is_text = part.get_content_type() in ("text/plain", "text/html") or part.get_content_maintype() == "multipart"
    return is_text and part.get_content_disposition() != "attachment" and not part.get_filename()


def decode_words(words: re.Match[str]) -> str:
    """Encoded words that follow one another are decoded together, since one may end inside a letter."""
    try:
        return "".join(decode(data, charset and charset.partition("*")[0]) for data, charset in decode_header(words[0]))
    except HeaderParseError:
        return words[0]
