"""Reads the JSON values of a file: one document, several in a row, or JSON Lines with other lines among them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TextIO

from capabilities.common.errors import ToolError
from capabilities.common.tables.names import excerpt
from capabilities.common.textio import open_text

CHUNK_CHARACTERS = 64 * 1024
MAX_QUOTED_CHARACTERS = 60
DECODER = json.JSONDecoder(strict=False)  # which lets tabs and line breaks stand in strings
NEXT_VALUE = re.compile(r"\S")
VALUE_END = re.compile(r'[ \t]*(?:[\r\n]|\Z|(?=[\[{"]))')  # "12 files" is no number
LINE_END = re.compile(r"\r\n?|\n")
LINES_NAME = re.compile(r"\.(ndjson|jsonl)(\.gz)?$", re.IGNORECASE)
RECORD_LINE = re.compile(r"(?<![^\r\n])\{[^\r\n]*\}[ \t]*(?![^\r\n])")
# A record that is an item of a list: the last, or one with a comma.
LISTED_LINE = re.compile(r"[\[,][ \t]*[\r\n]+\{[^\r\n]*\},?[ \t]*(?![^\r\n])(?![\r\n]+\{)|\},[ \t]*[\r\n]+\{")
INDENTED_VALUE = re.compile(r'[\[{][ \t]*[\r\n]+[ \t"]')
STRING = r'"[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?\Z)'
COMMENT = re.compile(rf"({STRING})|(?://|```)[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
LAST_COMMA = re.compile(rf"({STRING})|,(?=\s*[\]}}])", re.DOTALL)


def without_comments(text: str) -> str:
    """JSON as editors and compilers take it, less its comments, trailing commas and any markdown fence."""
    return LAST_COMMA.sub(r"\1", COMMENT.sub(r"\1", text))


def is_cut_short(error: ValueError, text: str) -> bool:
    """Whether more text might mend an error."""
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.msg.startswith("Unterminated") or not NEXT_VALUE.search(text, error.pos)


class JsonValues:
    """Iterate once for the values. They are streamed while each is one line."""

    def __init__(self, path: str, encoding: str) -> None:
        self.path = path
        self.encoding = encoding
        self.is_named_lines = bool(LINES_NAME.search(path))
        self.has_values = False
        self.has_comments = False
        self.lines_before = 0  # the text that is being read
        self.bad_lines = 0
        self.first_bad_line = ""

    @property
    def notes(self) -> list[str]:
        if not self.bad_lines:
            return []
        if self.bad_lines == 1:
            return [f"Left out one line that is not JSON: {self.first_bad_line}."]
        return [f"Left out {self.bad_lines:,} lines that are not JSON. The first is {self.first_bad_line}."]

    def __iter__(self) -> Iterator[object]:
        with open_text(self.path, self.encoding) as file:
            while lines := file.readlines(CHUNK_CHARACTERS):
                texts = list(filter(str.strip, lines))
                try:
                    values = DECODER.decode(f"[{','.join(texts)}]")  # twice as fast as line by line
                except ValueError:
                    values = []
                if len(values) == len(texts):
                    self.has_values |= bool(values)
                    self.lines_before += len(lines)
                    yield from values
                else:
                    yield from self.scan("".join(lines), file)

    def scan(self, text: str, file: TextIO) -> Iterator[object]:
        """The values that begin in a text, one by one. The last may go on in the file."""
        position = 0
        while start := NEXT_VALUE.search(text, position):
            try:
                value, position = read_value(text, start.start())
            except ValueError as error:
                if is_cut_short(error, text) and (more := self.read_on(file, len(text) - position)):
                    self.lines_before += count_lines(text[:position])
                    text = text[position:] + more  # each error takes time for all the text before it
                    position = 0
                    continue
                if not self.is_among_records(text, start.start()):
                    yield self.read_loosely(text + file.read(), error)
                    return
                position = self.skip_line(text, start.start())
                continue
            self.has_values = True
            yield value
        self.lines_before += count_lines(text)

    def read_on(self, file: TextIO, size: int) -> str:
        """As much again. But a first value that is so long is a document, and is read in one go."""
        return "".join(file.readlines(max(size, CHUNK_CHARACTERS))) if self.has_values else file.read()

    def is_among_records(self, text: str, position: int) -> bool:
        """Whether a bad line is one of JSON Lines, rather than the start of a broken document."""
        if INDENTED_VALUE.match(text, position):
            return False
        if self.has_values or self.bad_lines:
            return True
        is_document = text.startswith(("/", "`"), position) or LISTED_LINE.search(text)
        return bool(RECORD_LINE.search(text)) and (self.is_named_lines or not is_document)

    def skip_line(self, text: str, position: int) -> int:
        line = line_at(text, position)
        if not self.bad_lines:
            number = self.lines_before + count_lines(text[:position]) + 1
            self.first_bad_line = f'line {number}, "{excerpt(line, MAX_QUOTED_CHARACTERS)}"'
        self.bad_lines += 1
        return position + len(line)

    def read_loosely(self, text: str, error: ValueError) -> object:
        """A whole file that is JSON but for its comments. Otherwise the error stands."""
        if not self.has_values:
            with suppress(ValueError):
                document = DECODER.decode(without_comments(text))
                self.has_comments = True
                return document
        cause = str(error)
        if isinstance(error, json.JSONDecodeError):
            cause = f"line {self.lines_before + error.lineno}, column {error.colno}: {error.msg}"
        raise ToolError(f"{self.path} is not valid JSON ({cause}). Mend it, or read it with read_file.")


def read_value(text: str, start: int) -> tuple[object, int]:
    value, end = DECODER.raw_decode(text, start)
    if not VALUE_END.match(text, end):
        raise json.JSONDecodeError("Extra data", text, end)
    return value, end


def line_at(text: str, position: int) -> str:
    """The rest of a line."""
    end = LINE_END.search(text, position)
    return text[position : end.start() if end else None]


def count_lines(text: str) -> int:
    return text.count("\n") or text.count("\r")
