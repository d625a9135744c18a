"""Matches a "quoted phrase" or a /regular expression/ against each line of a raw file."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import accumulate, compress, islice, repeat
from operator import contains
from typing import NamedTuple

from capabilities.common.errors import Failure
from capabilities.engine.reading.rawfile import RawFile, byte_length, decode
from capabilities.engine.reading.records import Span
from capabilities.engine.reading.request import PHRASE, SLASHED

OUTSIDE_ASCII = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|(?P<letter>[^\x00-\x7f])")  # but not in a class


class Exact(NamedTuple):
    """A pattern. For a phrase, `phrase` is its text in lower case, which is far quicker to look for."""

    pattern: re.Pattern[str]
    phrase: str = ""


class Matched(NamedTuple):
    """A line or a JSON record that matches."""

    start: int  # in bytes
    text: str

    def offsets(self, exact: Exact, limit: int) -> list[int]:
        """Where its first few matches begin."""
        found: list[int] = []
        start = self.start
        for line in self.text.split("\n"):
            matches = islice(exact.pattern.finditer(line.removesuffix("\r")), limit - len(found))
            found += [start + byte_length(line[: match.start()]) for match in matches]
            start += byte_length(line) + 1
        return found or [self.start]


def with_escapes(pattern: str) -> str:
    """A pattern that also fits its letters where JSON has written them as \\uXXXX."""

    def either(part: re.Match[str]) -> str:
        if not part["letter"]:
            return part[0]
        escapes = {re.escape(json.dumps(form)[1:-1]) for form in (part[0], part[0].lower(), part[0].upper())}
        return f"(?:{part[0]}|(?i:{'|'.join(sorted(escapes))}))"

    return OUTSIDE_ASCII.sub(either, pattern)


def parse_exact(query: str) -> Exact | None:
    """The phrase or pattern that the whole query is, if it is one."""
    if phrase := PHRASE.fullmatch(query.strip()):
        pattern = re.compile(with_escapes(re.escape(phrase[1])), re.IGNORECASE)
        return Exact(pattern, phrase[1].lower() if phrase[1].isascii() else "")
    if slashed := SLASHED.fullmatch(query.strip()):
        try:
            return Exact(re.compile(with_escapes(slashed[1]), re.IGNORECASE if slashed[2] else 0))
        except (re.error, RecursionError, OverflowError) as error:
            advice = 'Mend it, or search for a "quoted phrase".'
            raise Failure("bad_request", f"The pattern is not valid: {error}. {advice}") from None
    return None


def matching_indices(exact: Exact, text: str) -> list[int]:
    """Which lines of the text match, from 0. A carriage return at a line's end is no part of it."""
    if exact.phrase:
        text = text.lower()
        if exact.phrase not in text:
            return []
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    flags = map(contains, lines, repeat(exact.phrase)) if exact.phrase else map(exact.pattern.search, lines)
    return list(compress(range(len(lines)), flags))


def matching_lines(raw: RawFile, exact: Exact) -> Iterator[Matched]:
    for offset, data in raw.line_blocks():
        if indices := matching_indices(exact, decode(data)):
            lines = data.split(b"\n")
            lengths = list(accumulate(map(len, lines), initial=0))
            for index in indices:
                yield Matched(offset + lengths[index] + index, decode(lines[index]))


def matching_records(raw: RawFile, exact: Exact, spans: list[Span]) -> Iterator[Matched]:
    for start, end in spans:
        if raw.start <= start < raw.end and matching_indices(exact, text := raw.text(start, end)):
            yield Matched(start, text)
