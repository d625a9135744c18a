"""A run's raw file, read in blocks so that its size does not matter. Lines end at a line feed only."""

from __future__ import annotations

import copy
import io
import os
import re
import tempfile
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from capabilities.common.textio import binary_kind, marked_encoding
from capabilities.engine.reading.ranges import Range

BLOCK_BYTES = 128 * 1024  # small enough to stay in the processor's cache while it is searched several times
SNIFF_BYTES = 4096  # enough to tell binary data from text
ESCAPE = re.compile(
    rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?"
)  # colours, titles, moves
LONE_RETURN = re.compile(rb"\r[^\n]")
BREAKS = (b"\n", b"},", b" ", b",")  # where a block may end, best first: after a line, a record or a word


def decode(data: bytes) -> str:
    """Bytes as text that encodes back to the same bytes, so that offsets stay true even where it is not UTF-8."""
    return data.decode("utf-8", "surrogateescape")


def byte_length(text: str) -> int:
    """How many bytes of the file a decoded text stands for."""
    return len(text.encode("utf-8", "surrogateescape"))


def printable(text: str) -> str:
    """Decoded text with the replacement character for each byte that was not UTF-8."""
    return text if text.isascii() else re.sub("[\udc80-\udcff]", "\ufffd", text)


def has_terminal_codes(data: bytes) -> bool:
    return b"\x1b" in data or (b"\r" in data and LONE_RETURN.search(data) is not None)


def as_on_screen(line: bytes) -> bytes:
    """A line as a terminal would leave it: without colour codes, and with only the last frame of a progress bar."""
    if not has_terminal_codes(line):
        return line
    text = line.rstrip(b"\r\n")
    frames = ESCAPE.sub(b"", text).split(b"\r")
    last_frame = next((frame for frame in reversed(frames) if frame.strip()), b"")
    return last_frame + line[len(text) :][-2:]


class RawFile:
    """The file as it was when opened (it may be growing). `start` and `end` bound the bytes to search."""

    def __init__(self, file: IO[bytes], start: int = 0, end: int | None = None) -> None:
        self.file = file
        self.size = file.seek(0, os.SEEK_END)
        self.end = self.size if end is None else min(end, self.size)
        self.start = min(start, self.end)
        self.line_ends = [0]  # how many lie before each multiple of BLOCK_BYTES
        self.has_terminal_codes = False
        for offset in range(0, self.size, BLOCK_BYTES):
            block = self.read(offset, offset + BLOCK_BYTES)
            self.line_ends.append(self.line_ends[-1] + block.count(b"\n"))
            self.has_terminal_codes |= has_terminal_codes(block)
        self.total_lines = self.line_at(self.size - 1) if self.size else 0

    def read(self, start: int, end: int) -> bytes:
        """The bytes between two offsets."""
        self.file.seek(start)
        return self.file.read(max(min(end, self.size) - start, 0))

    def text(self, start: int, end: int) -> str:
        """The text between two offsets."""
        return decode(self.read(start, end))

    def line_at(self, offset: int) -> int:
        """The number of the line that holds this byte."""
        block = offset // BLOCK_BYTES
        return 1 + self.line_ends[block] + self.read(block * BLOCK_BYTES, offset).count(b"\n")

    def line_start(self, line: int) -> int:
        """The offset of a line's first byte, or the file's size for a line past the end."""
        if line <= 1:
            return 0
        if line > self.total_lines:
            return self.size
        block = bisect_left(self.line_ends, line - 1) - 1
        data = self.read(block * BLOCK_BYTES, (block + 1) * BLOCK_BYTES)
        rest = data.split(b"\n", line - 1 - self.line_ends[block])[-1]
        return block * BLOCK_BYTES + len(data) - len(rest)

    def range_from(self, offset: int, last: int) -> Range:
        """The range that begins at a byte, which may lie inside a line."""
        line = self.line_at(offset)
        return Range(line, last, offset - self.line_start(line))

    def within(self, start: int, end: int) -> RawFile:
        """The same file, with no more than these bytes to search."""
        part = copy.copy(self)
        part.start = min(max(start, self.start), self.end)
        part.end = max(min(end, self.end), part.start)
        return part

    @property
    def first_line(self) -> int:
        return self.line_at(self.start)

    @property
    def line_count(self) -> int:
        """Of the searched range."""
        return self.line_at(self.end - 1) - self.first_line + 1 if self.start < self.end else 0

    def line_blocks(self) -> Iterator[tuple[int, bytes]]:
        """The searched range as (offset, bytes) of whole lines, however long a line is."""
        offset = self.start
        while data := self.read(offset, min(offset + BLOCK_BYTES, self.end)):
            if not data.endswith(b"\n"):
                data += self.file.readline(self.end - offset - len(data))
            yield offset, data
            offset += len(data)

    def lines(self) -> Iterator[bytes]:
        """The lines of the searched range, without their ends."""
        for _, data in self.line_blocks():
            yield from data.replace(b"\r\n", b"\n").removesuffix(b"\n").split(b"\n")

    def character_start(self, offset: int) -> int:
        """The offset moved back to the first byte of its character, so that no cut breaks one."""
        for candidate in range(offset, max(offset - 4, -1), -1):
            if not b"\x80" <= self.read(candidate, candidate + 1) < b"\xc0":
                return candidate
        return offset

    def block_at(self, offset: int) -> bytes:
        """The bytes from an offset to the best break within a block's length."""
        data = self.read(offset, min(offset + BLOCK_BYTES, self.end))
        if offset + len(data) >= self.end:
            return data
        for mark in BREAKS:
            if (found := data.rfind(mark)) >= 0:
                return data[: found + len(mark)]
        return data[: self.character_start(offset + len(data)) - offset]

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """The searched range as (offset, bytes). Only a line longer than a block is split."""
        offset = self.start
        while data := self.block_at(offset):
            yield offset, data
            offset += len(data)

    def describe_binary(self) -> str | None:
        """The size and kind of the searched range, if it is not text that we can show."""
        sample = self.read(self.start, min(self.start + SNIFF_BYTES, self.end))
        encoding = marked_encoding(sample)
        kind = f"text in {encoding.upper()}" if encoding and encoding != "utf-8-sig" else binary_kind(sample)
        return f"{self.end - self.start:,} bytes of binary data ({kind})" if kind else None


@contextmanager
def open_raw(path: Path, span: tuple[int, int] | None = None) -> Iterator[RawFile]:
    """The file byte for byte."""
    with open(path, "rb") as file:
        yield RawFile(file, *span) if span else RawFile(file)


@contextmanager
def readable(raw: RawFile) -> Iterator[RawFile]:
    """The searched range as a terminal would leave it, under the same line numbers."""
    if not raw.has_terminal_codes:
        yield raw
        return
    with tempfile.TemporaryFile() as file:
        start = file.write(b"\n" * (raw.first_line - 1))
        for _, data in raw.line_blocks():
            file.writelines(map(as_on_screen, io.BytesIO(data)))
        yield RawFile(file, start)
