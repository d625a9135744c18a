"""Reads text as people save it: UTF-8, UTF-16, UTF-32 or Windows-1252, with or without a BOM, plain or gzipped."""

from __future__ import annotations

import codecs
import io
import os
import re
import stat
import unicodedata
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING, TextIO

from capabilities.common.errors import ToolError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_UNPACKED = 512 << 20  # bytes that a reader takes from one gzip file or zip
MAX_DEFLATE_RATIO = 1032  # no deflate stream packs more tightly, so a small file needs no measuring
CHUNK_BYTES = 256 * 1024
SAMPLE_BYTES = 64 * 1024  # enough to tell an encoding, and little enough to cost nothing
MAX_CONTROL_SHARE = 0.04  # a tenth of random bytes are control codes; text has next to none
MIN_ZERO_SHARE = 1 / 16  # of the bytes of UTF-16 in any script: spaces, digits and line ends each have a zero
ZERO_BIAS = 10  # UTF-16 has so many times more zeros in one half of its pairs than in the other
LENIENT = "windows-1252-fallback"  # the name of our handler for bytes that do not decode
GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")  # the second begins an empty one
CONTROL_BYTES = bytes([*range(0, 7), *range(14, 26), 28, 29])  # less those of terminals and record separators
BOMS = (  # UTF-32 comes first, because its mark begins with that of UTF-16
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
WIDE = ("utf-16", "utf-32")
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


def bom_encoding(sample: bytes) -> str | None:
    return next((encoding for mark, encoding in BOMS if sample.startswith(mark)), None)


def marked_encoding(sample: bytes) -> str | None:
    """The encoding that a byte order mark gives away, or the zero in every other byte of UTF-16."""
    if encoding := bom_encoding(sample):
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
    if known and known != "cp1252" and not known.startswith(WIDE):
        return known
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(sample)
    invalid = text.count("\ufffd") - sample.count("\ufffd".encode())
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    return "cp1252" if invalid > valid else "utf-8"


def check_encoding(encoding: str) -> None:
    """Refuse a reader's `encoding` argument, unless it is empty or names a character set."""
    if encoding and not known_encoding(encoding):
        raise ToolError(f"{encoding!r} is not a known encoding. Give one such as utf-8, cp1251, cp932 or gb18030.")


def named_encoding(sample: bytes, encoding: str) -> str:
    """The codec for a reader's `encoding` argument. Only a BOM outranks it."""
    check_encoding(encoding)
    known = known_encoding(encoding) or encoding
    if known in WIDE:  # these codecs need a BOM, and Windows writes the low byte first
        return marked_encoding(sample) or f"{known}-le"
    return bom_encoding(sample) or known


def choose_codec(sample: bytes, declared: str | None, encoding: str) -> tuple[str, str]:
    """The codec for text that begins so, and the handler for bytes that do not fit it."""
    if encoding:
        return named_encoding(sample, encoding), "replace"
    return detect_encoding(sample, declared), LENIENT


def has_many_controls(sample: bytes) -> bool:
    """Whether more bytes are control codes than text would have."""
    return len(sample) - len(sample.translate(None, CONTROL_BYTES)) > MAX_CONTROL_SHARE * len(sample)


def binary_kind(sample: bytes) -> str | None:
    """What kind of binary data begins so, or None for text."""
    for magic, kind in BINARY_KINDS:
        if re.match(magic, sample, re.DOTALL):
            return kind
    return "unknown format" if has_many_controls(sample) and not marked_encoding(sample) else None


def decode(data: bytes, declared: str | None = None, encoding: str = "") -> str:
    """Bytes as text, without the BOM. The user's `encoding` outranks what the data `declared`."""
    return data.decode(*choose_codec(data[:SAMPLE_BYTES], declared, encoding))


def is_utf8(chunks: Iterable[bytes]) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for chunk in chunks:
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def windows_note(name: str, sample: bytes, chunks: Iterable[bytes], declared: str | None = None) -> str:
    """What to tell the user if any of the chunks are read as Windows-1252, and nothing declared that."""
    if known_encoding(declared) == "cp1252":
        return ""
    if detect_encoding(sample, declared) not in ("cp1252", "utf-8", "utf-8-sig") or is_utf8(chunks):
        return ""
    return f"{name} is not UTF-8 and was read as Windows-1252. If letters look wrong, give `encoding`, such as cp1251."


def decoding_note(name: str, data: bytes, declared: str | None = None, encoding: str = "") -> str:
    """Empty, unless `decode` reads some of the data as Windows-1252."""
    return "" if encoding else windows_note(name, data[:SAMPLE_BYTES], [data], declared)


class Decoder:
    """Decodes the parts of one file, each of which may declare a charset, and keeps the note that any of them needs."""

    def __init__(self, name: str, encoding: str) -> None:
        self.name = name
        self.encoding = encoding
        self.note = ""

    def decode(self, data: bytes, declared: str | None = None) -> str:
        self.note = self.note or decoding_note(self.name, data, declared, self.encoding)
        return decode(data, declared, self.encoding)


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


def check_unpacked_size(name: str | os.PathLike[str], size: int) -> None:
    if size > MAX_UNPACKED:
        raise ToolError(f"{name} unpacks to more than the limit of {MAX_UNPACKED >> 20} MB. Unpack it and name a part.")


def measure_gzip(path: str | os.PathLike[str]) -> None:
    """Refuse a file that unpacks to too much, before any of it is held. The size that gzip records proves nothing."""
    if os.path.getsize(path) * MAX_DEFLATE_RATIO <= MAX_UNPACKED:
        return
    size = 0
    with Gunzipped(path) as file:
        while chunk := file.read(CHUNK_BYTES):
            size += len(chunk)
            check_unpacked_size(path, size)


def unreadable(path: str | os.PathLike[str], error: OSError) -> ToolError:
    """Why a file or folder did not open, and what to do."""
    if isinstance(error, (FileNotFoundError, NotADirectoryError)):
        return ToolError(f"{path} does not exist. Check the name and the folder.")
    advice = "Check that place."
    if isinstance(error, PermissionError):
        advice = "Give Waterline access to it (on macOS, under Privacy & Security)."
    return ToolError(f"{path} cannot be read: {error.strerror}. {advice}")


def is_gzipped(path: str | os.PathLike[str]) -> bool:
    """It refuses all but a regular file that can be read."""
    try:
        mode = os.stat(path).st_mode
        if stat.S_ISDIR(mode):
            raise ToolError(f"{path} is a folder. Name one file in it.")
        if not stat.S_ISREG(mode):
            raise ToolError(f"{path} is a device, pipe or socket. Name a regular file.")
        with open(path, "rb") as file:
            return file.read(len(GZIP_MAGIC)) == GZIP_MAGIC
    except OSError as error:
        raise unreadable(path, error) from None


def open_bytes(path: str | os.PathLike[str], *, streamed: bool = False) -> IO[bytes]:
    """Open a regular file, unpacking it if it is gzipped. A `streamed` one may be any size: its reader keeps none."""
    if not is_gzipped(path):
        return open(path, "rb")
    if not streamed:
        measure_gzip(path)
    return io.BufferedReader(Gunzipped(path))


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """The whole of a file, unpacked."""
    with open_bytes(path) as file:
        return file.read()


def read_chunks(path: str | os.PathLike[str]) -> Iterator[bytes]:
    """A file of any size, unpacked, a little at a time."""
    with open_bytes(path, streamed=True) as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def read_sample(path: str | os.PathLike[str]) -> bytes:
    """The first bytes of a file, enough to tell its kind and encoding."""
    with open_bytes(path, streamed=True) as file:
        return file.read(SAMPLE_BYTES)


def text_codec(name: str | os.PathLike[str], size: int, sample: bytes, encoding: str) -> tuple[str, str]:
    """The codec and the error handler for a file that begins so. One that is not text is refused."""
    codec, errors = choose_codec(sample, None, encoding)
    is_named_wide = bool(encoding) and codec.startswith(WIDE)  # its bytes can look like anything
    if not is_named_wide and (kind := binary_kind(sample)):
        raise ToolError(f"{name} is not text: {size:,} bytes of binary data ({kind}). Export or unpack it as text.")
    return codec, errors


def open_text(path: str | os.PathLike[str], encoding: str = "") -> TextIO:
    """Open a text file. Its line ends come as they are."""
    sample = read_sample(path)
    codec, errors = text_codec(path, os.path.getsize(path), sample, encoding)
    return io.TextIOWrapper(open_bytes(path), codec, errors, newline="")


def read_text(path: str | os.PathLike[str], encoding: str = "") -> str:
    """The whole of a text file."""
    with open_text(path, encoding) as file:
        return file.read()


def encoding_note(path: str | os.PathLike[str], encoding: str = "") -> str:
    """Empty, unless `open_text` reads some of the file as Windows-1252. It goes through the whole file."""
    check_encoding(encoding)
    return "" if encoding else windows_note(os.path.basename(path), read_sample(path), read_chunks(path))


def fold(text: str) -> str:
    """Text without case or accents, for comparing: "Zoë Groß" gives "zoe gross"."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text).casefold().translate(PLAIN_LETTERS)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
