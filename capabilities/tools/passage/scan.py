"""One streaming pass over a file too large to rank in memory, to find the places that deserve a closer look."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from operator import contains
from typing import NamedTuple

from passage.rawfile import RawFile, byte_length, decode
from passage.terms import OTHER_ENDING, Term, fold

PIECE_CHARS = 1000  # a longer line is scanned in pieces, so that terms count together only when they are near
PIECE_BREAKS = (",{", ", {", ". ", "。", ',"', " ", ",", ";")  # best first
MAX_SCANNED_TERMS = 12  # each costs a pass over every block
MAX_SHAPES = 40  # kinds of line that are kept for one combination of terms
MAX_COMBINATIONS = 1000  # bounds memory whatever the file holds
NUMERALS = b"0123456789abcdef"  # lines that differ only in these have one shape

Combination = tuple[bool, ...]  # for each term, whether a piece holds it


class Place(NamedTuple):
    """A piece of the file: the offset of its block, and its index there."""

    block: int
    piece: int


class Survey(NamedTuple):
    """How many pieces there are, how many hold each term, and the first and last of each kind of matching piece."""

    pieces: int
    counts: list[int]
    places: dict[Combination, dict[int, list[Place]]]


def split_pieces(text: str) -> list[str]:
    """The lines of a block, the long ones in pieces. One separating character follows each piece."""
    lines = text.split("\n")
    if max(map(len, lines)) <= PIECE_CHARS:
        return lines
    pieces = []
    for line in lines:
        start = 0
        while len(line) - start > PIECE_CHARS:
            limit = start + PIECE_CHARS
            cuts = (line.rfind(mark, start + PIECE_CHARS // 4, limit) for mark in PIECE_BREAKS)
            end = next((cut for cut in cuts if cut >= 0), limit)
            pieces.append(line[start:end])
            start = end + 1
        pieces.append(line[start:])
    return pieces


def needles(term: Term) -> list[str]:
    """The forms of a term that the scan looks for: the strong ones that no shorter one covers."""
    strong = [form for form, strength in term.forms.items() if strength >= OTHER_ENDING]
    return [form for form in strong if not any(len(other) > 3 and other != form and other in form for other in strong)]


def holds(form: str, pieces: list[str]) -> Iterator[bool]:
    """For each piece, whether it holds the form. Short forms must stand alone, or they would be everywhere."""
    if len(form) > 3 and not form.isdigit() or not form.isascii():
        return map(contains, pieces, repeat(form))
    other = r"\d" if form.isdigit() else "[a-z]"
    # With the form first in the pattern, the regular expression engine can skip ahead to it.
    return map(bool, map(re.compile(rf"{re.escape(form)}(?<!{other}.{{{len(form)}}})s?(?!{other})").search, pieces))


def flag_pieces(forms: list[str], pieces: list[str]) -> list[bool]:
    """For each piece, whether it holds one of the forms."""
    if len(forms) <= 1:
        return list(holds(forms[0], pieces)) if forms else [False] * len(pieces)
    return list(map(any, zip(*(holds(form, pieces) for form in forms))))


def survey(raw: RawFile, terms: Sequence[Term]) -> Survey:
    """Count the terms, and note where each combination of them occurs. The loops over lines all run in C."""
    total, counts = 0, [0] * len(terms)
    places: dict[Combination, dict[int, list[Place]]] = {}
    for offset, data in raw.blocks():
        text = fold(decode(data))
        present = [[form for form in needles(term) if form in text] for term in terms]
        pieces = split_pieces(text)
        total += len(pieces)
        if not any(present):
            continue
        flags = [flag_pieces(forms, pieces) for forms in present]
        counts = [count + column.count(True) for count, column in zip(counts, flags)]
        combinations = list(zip(*flags))
        hit = list(map(any, combinations))
        shapes = map(
            hash, "\n".join(compress(pieces, hit)).encode(errors="ignore").translate(None, NUMERALS).split(b"\n")
        )
        kinds, indices = list(zip(compress(combinations, hit), shapes)), list(compress(range(len(hit)), hit))
        firsts = dict(zip(reversed(kinds), reversed(indices)))
        for kind, last in dict(zip(kinds, indices)).items():
            remember(places, kind, Place(offset, firsts[kind]), Place(offset, last))
    return Survey(total, counts, places)


def remember(
    places: dict[Combination, dict[int, list[Place]]], kind: tuple[Combination, int], first: Place, last: Place
) -> None:
    """Keep a kind's first place and its last. When there are too many shapes, the newest takes the last slot."""
    combination, shape = kind
    if combination not in places and len(places) >= MAX_COMBINATIONS:
        return
    shapes = places.setdefault(combination, {})
    if shape not in shapes and len(shapes) >= MAX_SHAPES:
        shapes.popitem()
    shapes.setdefault(shape, [first, last])[1] = last


def best_offsets(raw: RawFile, found: Survey, weights: Sequence[float], count: int) -> list[int]:
    """The byte offsets of the most promising pieces."""
    ranked = sorted(found.places, key=lambda combination: -sum(compress(weights, combination)))
    places = [place for combination in ranked for pair in found.places[combination].values() for place in pair]
    by_block: dict[int, list[int]] = {}
    for place in list(dict.fromkeys(places))[:count]:
        by_block.setdefault(place.block, []).append(place.piece)
    offsets = []
    for block, indices in by_block.items():
        text = decode(raw.block_at(block))
        lengths = list(map(len, split_pieces(text)))
        offsets += [block + byte_length(text[: sum(lengths[:index]) + index]) for index in indices]
    return offsets
