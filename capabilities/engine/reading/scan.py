"""One streaming pass over a file too large to rank in memory, to find the places that deserve a closer look."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import compress, groupby, repeat
from operator import contains
from typing import NamedTuple

from capabilities.common.terms import OTHER_ENDING, Term, fold
from capabilities.engine.reading.logs import NUMERALS
from capabilities.engine.reading.rawfile import RawFile, byte_length, decode

PIECE_CHARS = 1000  # a longer line is scanned in pieces, so that terms count together only when they are near
PIECE_BREAKS = (",{", ", {", ". ", "。", ',"', " ", ",", ";")  # best first
MAX_SCANNED_TERMS = 20  # each costs a pass over every block
MAX_SHAPES = 40  # kinds of line that are kept for one combination of terms
MAX_COMBINATIONS = 1000  # bounds memory whatever the file holds
INDENTED_JSON = re.compile(r',\r?\n[ \t]+"[^"\n]+" ?:')

Combination = tuple[int, ...]  # for each term, whether a piece holds it
Kind = tuple[int, ...]  # a piece's combination, followed by the hash of its shape
Place = tuple[int, int]  # the offset of a piece's block, and its index there


class Survey(NamedTuple):
    """About how many pieces there are, how many hold each term, and the first and last of each kind that does."""

    pieces: int
    counts: list[int]
    places: dict[Combination, dict[int, list[Place]]]


def split_pieces(text: str) -> list[str]:
    """The lines of a block, the long ones in pieces. One separating character follows each piece."""
    if INDENTED_JSON.search(text, 0, PIECE_CHARS):  # a piece for each object, since its fields belong together
        text = text.replace("\n", " ").replace("}, ", "},\n").replace("},\r ", "},\r\n")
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
    if (len(form) > 3 and not form.isdigit()) or not form.isascii():
        return map(contains, pieces, repeat(form))
    other = r"\d" if form.isdigit() else "[a-z]"
    # With the form first in the pattern, the regular expression engine can skip ahead to it.
    return map(bool, map(re.compile(rf"{re.escape(form)}(?<!{other}.{{{len(form)}}})s?(?!{other})").search, pieces))


def flag_pieces(forms: list[str], pieces: list[str]) -> list[bool]:
    """For each piece, whether it holds one of the forms."""
    if len(forms) <= 1:
        return list(holds(forms[0], pieces)) if forms else [False] * len(pieces)
    return list(map(any, zip(*(holds(form, pieces) for form in forms))))


def matching_kinds(pieces: list[str], flags: list[list[bool]]) -> Iterator[tuple[Kind, int, int]]:
    """Each kind of piece that holds a term, with the index of its first and of its last."""
    either = 0
    for column in flags:
        either |= int.from_bytes(bytes(column), "big")
    hit = either.to_bytes(len(pieces), "big")
    shapes = "\n".join(compress(pieces, hit)).encode(errors="ignore").translate(None, NUMERALS).split(b"\n")
    kinds = list(zip(*(compress(column, hit) for column in flags), map(hash, shapes)))
    indices = list(compress(range(len(pieces)), hit))
    firsts = dict(zip(reversed(kinds), reversed(indices)))
    return ((kind, firsts[kind], last) for kind, last in dict(zip(kinds, indices)).items())


def survey(raw: RawFile, terms: Sequence[Term]) -> Survey:
    """Count the terms, and note where each combination of them occurs. The loops over lines all run in C."""
    wanted = [needles(term) for term in terms]
    counts = [0] * len(terms)
    places: dict[Combination, dict[int, list[Place]]] = {}
    split_bytes = piece_count = 0
    for offset, data in raw.blocks():
        text = fold(decode(data))
        present = [[form for form in forms if form in text] for forms in wanted]
        if any(present):
            pieces = split_pieces(text)
            split_bytes += len(data)
            piece_count += len(pieces)
            flags = [flag_pieces(forms, pieces) for forms in present]
            counts = [count + sum(column) for count, column in zip(counts, flags)]
            for kind, first, last in matching_kinds(pieces, flags):
                remember(places, kind, (offset, first), (offset, last))
    return Survey(piece_count * (raw.end - raw.start) // max(split_bytes, 1), counts, places)


def remember(places: dict[Combination, dict[int, list[Place]]], kind: Kind, first: Place, last: Place) -> None:
    """Keep a kind's first place and its last. When there are too many shapes, the newest takes the last slot."""
    combination = kind[:-1]
    shape = kind[-1]
    if combination not in places and len(places) >= MAX_COMBINATIONS:
        return
    shapes = places.setdefault(combination, {})
    if shape not in shapes and len(shapes) >= MAX_SHAPES:
        shapes.popitem()
    shapes.setdefault(shape, [first, last])[1] = last


def best_places(found: Survey, weights: Sequence[float]) -> list[Place]:
    ranked = sorted(found.places, key=lambda combination: -sum(compress(weights, combination)))
    places = [place for combination in ranked for pair in found.places[combination].values() for place in pair]
    return list(dict.fromkeys(places))


def best_offsets(raw: RawFile, found: Survey, terms: Sequence[Term], weights: Sequence[float], count: int) -> list[int]:
    """The byte offset of the rarest term in each of the most promising pieces, best first."""
    chosen = best_places(found, weights)[:count]
    forms = [form for _, term in sorted(zip(weights, terms), key=lambda pair: -pair[0]) for form in needles(term)]
    offsets = {}
    for block, in_block in groupby(sorted(chosen), key=lambda place: place[0]):
        text = decode(raw.block_at(block))
        pieces = split_pieces(fold(text))
        for _, index in in_block:
            inside = next((at for at in map(pieces[index].find, forms) if at >= 0), 0)
            offsets[block, index] = block + byte_length(text[: sum(map(len, pieces[:index])) + index + inside])
    return [offsets[place] for place in chosen]
