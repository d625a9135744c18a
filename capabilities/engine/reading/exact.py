"""Matches a "quoted phrase" or a /regular expression/ against each line of a raw file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import compress, repeat
from operator import contains
from typing import NamedTuple

from capabilities.common.errors import Failure
from capabilities.engine.reading.rawfile import RawFile, byte_length, decode

OVERLAP_CHARS = 2000  # in a line longer than a block, a match of up to this length is found across the cut


class Exact(NamedTuple):
    """A pattern. For a phrase, `phrase` is its text in lower case, which is far quicker to look for."""

    pattern: re.Pattern[str]
    phrase: str = ""


class Matches(NamedTuple):
    """How many lines match, and the byte offsets of the first few matches and of the last."""

    lines: int
    offsets: list[int]


def parse_exact(query: str) -> Exact | None:
    """The phrase or pattern that the whole query is, if it is one."""
    if phrase := re.fullmatch(r'["“](.+)["”]', query.strip()):
        return Exact(re.compile(re.escape(phrase[1]), re.IGNORECASE), phrase[1].lower() if phrase[1].isascii() else "")
    if slashed := re.fullmatch(r"/(.+)/(i?)", query.strip()):
        try:
            return Exact(re.compile(slashed[1], re.IGNORECASE if slashed[2] else 0))
        except (re.error, RecursionError, OverflowError) as error:
            raise Failure(
                "bad_request", f'The pattern is not valid: {error}. Mend it, or search for a "quoted phrase".'
            ) from None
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


def overlapping_blocks(raw: RawFile) -> Iterator[tuple[int, str, bool, bool]]:
    """Each block's offset and text, and whether it begins and ends inside a line. Such cuts overlap."""
    carried = ""
    for offset, data in raw.blocks():
        text = carried + decode(data)
        unfinished = not data.endswith(b"\n") and offset + len(data) < raw.end
        yield offset - byte_length(carried), text, bool(carried), unfinished
        carried = text[-OVERLAP_CHARS:] if unfinished else ""


def match_offsets(exact: Exact, line: str, begun: bool, unfinished: bool, limit: int) -> list[int]:
    """Byte offsets of matches in a line or a part of one. A cut is neither the start nor the end of a line."""
    offsets: list[int] = []
    for match in exact.pattern.finditer(line.removesuffix("\r"), 1 if begun else 0):
        if len(offsets) == limit or (unfinished and match.end() == len(line) and match.start() > len(line) // 2):
            break
        offsets.append(byte_length(line[: match.start()]))
    return offsets


def find_matches(raw: RawFile, exact: Exact, limit: int) -> Matches:
    """Count the matching lines in one pass, and note where up to `limit` matches and the last line's first are."""
    offsets: list[int] = []
    count, last, counted = 0, [], False
    for offset, text, begun, unfinished in overlapping_blocks(raw):
        counted = counted and begun  # the line that the last block left unfinished has matched already
        if begun or unfinished:
            part, _, text = text.partition("\n")
            found = [offset + at for at in match_offsets(exact, part, begun, unfinished, max(limit - len(offsets), 1))]
            offsets += found[: limit - len(offsets)]
            if found and not counted:
                count, last, counted = count + 1, found[:1], True
            offset += byte_length(part) + 1
        if text and (indices := matching_indices(exact, text)):
            count += len(indices)
            lines = text.split("\n")
            for index in [*indices[: max(limit - len(offsets), 0)], indices[-1]]:
                start = offset + byte_length("\n".join([*lines[:index], ""]))
                found = [start + at for at in match_offsets(exact, lines[index], False, False, limit)] or [start]
                offsets += found[: limit - len(offsets)]
                last = found[:1]
    return Matches(count, sorted({*offsets, *last}))
