"""The text of one file, on disk or in a zip, whatever its kind. A format's reader is imported only when it is met."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from capabilities.common.errors import ToolError
from capabilities.common.textio import (
    ZIP_MAGIC,
    binary_kind,
    is_gzipped,
    marked_encoding,
    read_bytes,
    read_chunks,
    read_sample,
    text_codec,
    windows_note,
)
from documents.formats import PDF_MAGIC, as_note, looks_like_html, page_text, pdf_text, with_note

HTML_SUFFIXES = (".html", ".htm", ".xhtml")
OFFICE_SUFFIXES = (".docx", ".docm", ".dotx", ".pptx", ".pptm", ".ppsx")
MAIL_SUFFIXES = (".eml", ".mbox", ".mbx")
MAIL_START = rb"(\xef\xbb\xbf)?\s*(From .*\n)?[!-9;-~]+:"
MAILBOX_START = rb"From \S+ .*\d\d:\d\d.*\n[!-9;-~]+:"
PROGRESS_SHARE = 0.9  # of the pieces between carriage returns that give a percentage, in a progress bar


class Source(NamedTuple):
    name: str  # as it is shown
    size: int
    sample: bytes
    chunks: Callable[[], Iterator[bytes]]  # for a reader that keeps none of them
    whole: Callable[[], bytes]  # within the limit on unpacked size
    path: str = ""  # if it lies on disk as it is


def shown_name(path: str | os.PathLike[str]) -> str:
    """A path as a goal would give it: from the folder in which tools run, if it lies there."""
    return os.fspath(path).removeprefix(os.path.join(os.getcwd(), ""))


def printable(name: str) -> str:
    """A line break in a file's name could fake a line of the output."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", "?", name)


def file_source(path: str | os.PathLike[str]) -> Source:
    sample = read_sample(path)
    on_disk = "" if is_gzipped(path) else shown_name(path)
    chunks, whole = partial(read_chunks, path), partial(read_bytes, path)
    return Source(shown_name(path), os.path.getsize(path), sample, chunks, whole, on_disk)


def kind_of(source: Source) -> str:
    """One of pdf, zip, binary, page, mail and text. Templates and other code that merely hold HTML are text."""
    sample = source.sample
    suffix = os.path.splitext(source.name.lower().removesuffix(".gz"))[1]
    if binary_kind(sample) or sample.startswith(ZIP_MAGIC):
        if sample.startswith(PDF_MAGIC):
            return "pdf"
        return "zip" if sample.startswith(ZIP_MAGIC) else "binary"
    if suffix in HTML_SUFFIXES or (not suffix and looks_like_html(sample)):
        return "page"
    if suffix in MAIL_SUFFIXES and marked_encoding(sample) in (None, "utf-8-sig") and re.match(MAIL_START, sample):
        return "mail"
    return "mail" if not suffix and re.match(MAILBOX_START, sample) else "text"


def text_of(source: Source, encoding: str) -> Iterable[str]:
    """All that read_file prints for it, in pieces."""
    kind = kind_of(source)
    if kind == "pdf":
        return [pdf_text(source.whole(), source.name)]
    if kind == "page":
        return [page_text(source.whole(), source.name, encoding=encoding)]
    if kind == "zip":
        from documents.zips import zip_text

        return zip_text(source.name, None if source.path else source.whole(), encoding)
    if kind == "mail":
        from documents.mail import mail_text

        return mail_text(source, encoding)
    return with_note(plain_text(source, encoding), partial(encoding_remark, source, encoding))


def is_plain(source: Source) -> bool:
    """Whether it is no document. Where files are searched or compared, a page is its source, like other code."""
    return kind_of(source) in ("text", "page", "binary")


def own_text(source: Source, encoding: str) -> Iterable[str]:
    """A file's own lines, with no note, or a document's text."""
    return plain_text(source, encoding) if is_plain(source) else text_of(source, encoding)


def section(name: str, read: Callable[[], Iterable[str]], failures: list[str]) -> Iterator[str]:
    """One file among several, under its name. If it cannot be read that is noted, and added to `failures`."""
    yield f"# File: {printable(name)}\n"
    last, cause = "\n", ""
    try:
        for piece in filter(None, read()):
            last = piece[-1]
            yield piece
    except ToolError as error:
        cause = printable(error.summary)
        failures.append(cause)
    yield ("" if last == "\n" else "\n") + as_note(cause)


def encoding_remark(source: Source, encoding: str) -> str:
    return "" if encoding else windows_note(source.name, source.sample, source.chunks())


def plain_text(source: Source, encoding: str) -> Iterator[str]:
    """A text file line for line. Its line ends stay, unless they are the lone carriage returns of old Mac programs."""
    codec, errors = text_codec(source.name, source.size, source.sample, encoding)
    pieces = codecs.iterdecode(source.chunks(), codec, errors)
    first = next(pieces, "")
    is_old_mac = "\r" in first[:-1] and "\n" not in first and not is_progress_bar(first)
    if is_old_mac and not any("\n" in piece for piece in codecs.iterdecode(source.chunks(), codec, errors)):
        return (piece.replace("\r", "\n") for piece in chain([first], pieces))
    return chain([first], pieces)


def is_progress_bar(text: str) -> bool:
    """Whether carriage returns part the frames of a bar: nearly all have a percentage, and it seldom falls."""
    frames = [frame for frame in text.split("\r") if frame.strip()]
    percents = [int(found[1]) for frame in frames if (found := re.search(r"(?<![\d.])(\d{1,3})(?:\.\d+)? ?%", frame))]
    rising = sum(before <= after for before, after in zip([0, *percents], percents))
    return rising >= PROGRESS_SHARE * len(frames) > 0
