"""Reads text as people save it: UTF-8, UTF-16, UTF-32 or Windows-1252, with or without a BOM, plain or gzipped."""

from __future__ import annotations

import codecs
import io
import os
import re
import unicodedata
from typing import IO, TYPE_CHECKING, TextIO

from capabilities.common.errors import ToolError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

SAMPLE_BYTES = 64 * 1024  # enough to tell an encoding, and little enough to cost nothing
MAX_CONTROL_SHARE = 0.04  # a tenth of random bytes are control codes; text has next to none
MIN_ZERO_SHARE = 1 / 16  # of the bytes of UTF-16 in any script: spaces, digits and line ends each have a zero
ZERO_BIAS = 10  # UTF-16 has so many times more zeros in one half of its pairs than in the other
LENIENT = "windows-1252-fallback"  # the name of our handler for bytes that do not decode
GZIP_MAGIC = b"\x1f\x8b"
CONTROL_BYTES = bytes([*range(0, 7), *range(14, 26), 28, 29])  # less those of terminals and record separators
BOMS = (  # UTF-32 comes first, because its mark begins with that of UTF-16
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
BINARY_KINDS = (
    (rb"%PDF-\d", "PDF document"),
    (rb"SQLite format 3\0", "SQLite database"),
    (rb"\x89PNG", "PNG image"),
    (rb"\xff\xd8\xff", "JPEG image"),
    (rb"GIF8[79]a", "GIF image"),
    (rb"RIFF....WEBP", "WebP image"),
    (rb"PK\x03\x04", "ZIP archive, or an Office file such as .xlsx or .docx"),
    (rb"\xd0\xcf\x11\xe0", "old Office file such as .xls or .doc"),
    (rb"\x1f\x8b", "gzip archive"),
    (rb"BZh\d1AY", "bzip2 archive"),
    (rb"\xfd7zXZ", "xz archive"),
    (rb"\x28\xb5\x2f\xfd", "Zstandard archive"),
    (rb".{257}ustar(\0| {2}\0)", "tar archive"),
    (rb"\x7fELF|\xcf\xfa\xed\xfe", "compiled program"),
)
# Labels that the web uses for a larger character set than the one they name.
SUPERSETS = {"ascii": "cp1252", "iso8859-1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932"}
# Letters that Unicode does not split into a base and an accent.
PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "ı": "i"})


def read_as_windows(error: UnicodeError) -> tuple[str, int]:
    """Take stray bytes in UTF-8 for Windows-1252, as in a log that two programs wrote to."""
    assert isinstance(error, UnicodeDecodeError)
    stray = error.object[error.start : error.end]
    return (stray.decode("cp1252", "replace") if error.encoding == "utf-8" else "\ufffd"), error.end


codecs.register_error(LENIENT, read_as_windows)


def marked_encoding(sample: bytes) -> str | None:
    """The encoding that a byte order mark gives away, or the zero in every other byte of UTF-16."""
    for mark, encoding in BOMS:
        if sample.startswith(mark):
            return encoding
    even = sample[0::2].count(0)
    odd = sample[1::2].count(0)
    if max(even, odd) > max(len(sample) * MIN_ZERO_SHARE, ZERO_BIAS * min(even, odd), 1):
        encoding = "utf-16-le" if odd > even else "utf-16-be"
        if not has_many_controls(sample.decode(encoding, "replace").encode()):
            return encoding
    return None


def known_encoding(label: str | None) -> str | None:
    """Python's name for a declared character set, if it is one."""
    try:
        name = codecs.lookup((label or "").strip("\"' ")).name
        b"text".decode(name, LENIENT)  # fails for codecs that are no character sets, such as base64
    except (LookupError, ValueError):
        return None
    return None if name.endswith("-escape") else SUPERSETS.get(name, name)  # which would rewrite backslashes


def detect_encoding(sample: bytes, declared: str | None = None) -> str:
    """The encoding of text that begins so. A BOM outranks the declaration, and sound UTF-8 outranks "Latin-1"."""
    if marked := marked_encoding(sample):
        return marked
    known = known_encoding(declared)
    if known and known != "cp1252" and not known.startswith(("utf-16", "utf-32")):
        return known
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(sample)
    invalid = text.count("\ufffd") - sample.count("\ufffd".encode())
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    return "cp1252" if invalid > valid else "utf-8"


def has_many_controls(sample: bytes) -> bool:
    """Whether more bytes are control codes than text would have."""
    return len(sample) - len(sample.translate(None, CONTROL_BYTES)) > MAX_CONTROL_SHARE * len(sample)


def binary_kind(sample: bytes) -> str | None:
    """What kind of binary data begins so, or None for text."""
    for magic, kind in BINARY_KINDS:
        if re.match(magic, sample, re.DOTALL):
            return kind
    return "unknown format" if has_many_controls(sample) and not marked_encoding(sample) else None


def decode(data: bytes, declared: str | None = None) -> str:
    """Bytes as text, without the BOM. It never fails."""
    return data.decode(detect_encoding(data[:SAMPLE_BYTES], declared), LENIENT)


class Gunzipped(io.RawIOBase):
    """The contents of a gzip file, where damage is a ToolError."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        import gzip

        self.path = path
        self.file = gzip.GzipFile(path)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        import zlib

        try:
            return self.file.readinto1(buffer)
        except (EOFError, OSError, zlib.error) as error:
            raise ToolError(f"{self.path} is a damaged gzip file ({error}). Get a whole copy.") from None

    def close(self) -> None:
        self.file.close()
        super().close()


def open_bytes(path: str | os.PathLike[str]) -> IO[bytes]:
    """Open a regular file, unpacking it if it is gzipped."""
    if os.path.isdir(path):
        raise ToolError(f"{path} is a folder. Name one file in it.")
    if not os.path.exists(path):
        raise ToolError(f"{path} does not exist. Check the name and the folder.")
    if not os.path.isfile(path):
        raise ToolError(f"{path} is a device, pipe or socket. Name a regular file.")
    with open(path, "rb") as file:
        packed = file.read(len(GZIP_MAGIC)) == GZIP_MAGIC
    if packed:
        return io.BufferedReader(Gunzipped(path))
    return open(path, "rb")


def read_sample(path: str | os.PathLike[str]) -> bytes:
    """The first bytes of a file, enough to tell its kind and encoding."""
    with open_bytes(path) as file:
        return file.read(SAMPLE_BYTES)


def open_text(path: str | os.PathLike[str]) -> TextIO:
    """Open a text file for streaming. Its line ends come as they are."""
    sample = read_sample(path)
    if kind := binary_kind(sample):
        size = os.path.getsize(path)
        raise ToolError(f"{path} is not text: {size:,} bytes of binary data ({kind}). Export or unpack it as text.")
    return io.TextIOWrapper(open_bytes(path), detect_encoding(sample), LENIENT, newline="")


def read_text(path: str | os.PathLike[str]) -> str:
    """The whole of a text file."""
    with open_text(path) as file:
        return file.read()


def fold(text: str) -> str:
    """Text without case or accents, for comparing: "Zoë Groß" gives "zoe gross"."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text).casefold().translate(PLAIN_LETTERS)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
