"""A run's raw file, read in blocks so that its size does not matter. Lines end at a line feed only."""

from __future__ import annotations

import os
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import IO

from capabilities.common.textio import binary_kind, marked_encoding

BLOCK_BYTES = 128 * 1024  # small enough to stay in the processor's cache while it is searched several times
SNIFF_BYTES = 4096  # enough to tell binary data from text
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


class RawFile:
    """The file as it was when opened (it may be growing). `start` and `end` bound the bytes to search."""

    def __init__(self, file: IO[bytes], start: int = 0, end: int | None = None) -> None:
        self.file = file
        self.size = file.seek(0, os.SEEK_END)
        self.end = self.size if end is None else min(end, self.size)
        self.start = min(start, self.end)
        self.line_ends = [0]  # how many lie before each multiple of BLOCK_BYTES
        for offset in range(0, self.size, BLOCK_BYTES):
            self.line_ends.append(self.line_ends[-1] + self.read(offset, offset + BLOCK_BYTES).count(b"\n"))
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
