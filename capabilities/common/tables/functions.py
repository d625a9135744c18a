"""The functions and collations that are added to SQLite, or that replace those which know only ASCII."""

from __future__ import annotations

import functools
import re
import sqlite3
import statistics
from collections.abc import Callable
from typing import Any

from capabilities.common.tables.cell_formats import INTEGER, PLAIN_NUMBER, REAL
from capabilities.common.tables.names import excerpt
from capabilities.common.tables.statement import Statement

MAX_PATTERN_CHARACTERS = 60  # of a pattern that an error shows
CACHED_PATTERNS = 256
CACHED_KEYS = 1 << 16  # a sort asks for each key many times


class Median:
    """The aggregate `median`, which SQLite lacks."""

    def __init__(self) -> None:
        self.values: list[float] = []

    def step(self, value: object) -> None:
        if isinstance(value, (int, float)):
            self.values.append(value)
        elif isinstance(value, str) and PLAIN_NUMBER.fullmatch(value):
            self.values.append(float(value))

    def finalize(self) -> float | None:
        return statistics.median(self.values) if self.values else None


def as_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def lower(value: object) -> str | None:
    return None if value is None else as_text(value).lower()


def upper(value: object) -> str | None:
    return None if value is None else as_text(value).upper()


@functools.lru_cache(CACHED_PATTERNS)
def like_pieces(pattern: str, escape: str) -> list[re.Pattern[str]]:
    """What a LIKE pattern has between its per cent signs. Each piece has one length, so matching never goes back."""
    pieces = [r"\A"]
    letters = iter(pattern)
    for letter in letters:
        if letter == escape:
            pieces[-1] += re.escape(next(letters, "")) or "(?!)"
        elif letter == "%":
            pieces.append("")
        else:
            pieces[-1] += "." if letter == "_" else re.escape(letter)
    pieces[-1] += r"\Z"
    telling = [piece for piece in pieces if piece not in (r"\A", r"\Z", "")]
    return [re.compile(piece, re.IGNORECASE | re.DOTALL) for piece in telling]


def like(pattern: object, value: object, escape: object = "") -> bool | None:
    """SQLite calls this for `value LIKE pattern`."""
    if pattern is None or value is None or escape is None:
        return None
    text = as_text(value)
    position = 0
    for piece in like_pieces(as_text(pattern), as_text(escape)):
        found = piece.search(text, position)
        if not found:
            return False
        position = found.end()
    return True


def needs_unicode_like(statement: Statement) -> bool:
    """SQLite's own LIKE is several times as fast, and is right for a pattern in ASCII."""
    for place, token in enumerate(statement.tokens):
        if token.key == "like":
            pattern = statement.at(place + 1)
            if pattern.kind != "string" or not pattern.text.isascii() or statement.key(place + 2) == "||":
                return True
    return False


def number_key(text: str) -> tuple[float, str]:
    """Numbers in their order, and then other text. Two spellings of one number stay apart."""
    try:
        return float(text), text
    except ValueError:
        return float("inf"), text


@functools.lru_cache(CACHED_KEYS)
def version_key(text: str) -> tuple[list[tuple[int, str]], str]:
    digits = [part.lstrip("0") for part in re.findall(r"[0-9]+", text)]
    return [(len(part), part) for part in digits], text


def collation(key: Callable[[str], Any]) -> Callable[[str, str], int]:
    def compare(left: str, right: str) -> int:
        first = key(left)
        second = key(right)
        if first < second:
            return -1
        return 0 if first == second else 1

    return compare


def add_collations(connection: sqlite3.Connection) -> None:
    connection.create_collation("number", collation(number_key))
    connection.create_collation("version", collation(version_key))
    connection.create_collation("caseless", collation(str.casefold))


class Functions:
    """Adds them to a connection. SQLite passes on no more than that a function failed, so `complaint` says why."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.complaint = ""
        self.has_unicode_like = False
        connection.create_aggregate("median", 1, Median)  # type: ignore[arg-type]  # the stubs allow only int
        connection.create_function("regexp", 2, self.regexp)
        connection.create_function("regexp_extract", 2, self.regexp_extract)
        connection.create_function("lower", 1, lower, deterministic=True)
        connection.create_function("upper", 1, upper, deterministic=True)
        add_collations(connection)

    def prepare(self, statement: Statement) -> None:
        self.complaint = ""
        if not self.has_unicode_like and needs_unicode_like(statement):
            self.connection.create_function("like", 2, like, deterministic=True)
            self.connection.create_function("like", 3, like, deterministic=True)
            self.has_unicode_like = True

    def search(self, pattern: object, text: object) -> re.Match[str] | None:
        try:
            return re.search(str(pattern), str(text))
        except (re.error, OverflowError, RecursionError) as error:
            start = excerpt(str(pattern), MAX_PATTERN_CHARACTERS)
            self.complaint = f"bad pattern '{start}': {error}. Write it as a Python regular expression"
            raise

    def regexp(self, pattern: object, text: object) -> bool | None:
        """SQLite calls this for `text REGEXP pattern`."""
        return None if text is None else self.search(pattern, text) is not None

    def regexp_extract(self, text: object, pattern: object) -> str | float | None:
        """The first group of the first match, or the whole match if there is no group. A number if it is one."""
        match = None if text is None else self.search(pattern, text)
        found = match and match[min(match.re.groups, 1)]
        if found and INTEGER.pattern.fullmatch(found):
            return int(found)
        return float(found) if found and REAL.pattern.fullmatch(found) else found
