"""Finds the passages of a raw file that answer a query: excerpt, units, ranking, packing."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence

from passage_context import Outline
from passage_evidence import report
from passage_exact import Exact, find_matches, parse_exact
from passage_excerpt import Excerpt, Span
from passage_file import RawFile
from passage_pack import LABEL_TOKENS, MIN_CUT_TOKENS, Packer, cut_around, cut_record
from passage_rank import Hit, Ranking, rank, rarity
from passage_scan import MAX_SCANNED_TERMS, PIECE_CHARS, best_offsets, survey
from passage_terms import Term, parse_query
from passage_units import EVENT, MAX_RECORD_CHARS, PROSE, RECORD, is_json
from tokens import MAX_TOKEN_CHARS, estimate_tokens

WHOLE_BYTES = 512 * 1024  # up to this size a file is ranked in memory; a larger one is scanned first
WEAK_COVERAGE = 0.25  # most queries on another topic stay under this, and few good ones do
SPREAD = 6.5  # a unit that scores this far below the best is unlikely to help
GENEROUS_SPREAD = 12.0
GENEROUS_TOKENS = 900  # whoever offers this much room wants it used
FOLD_ABOVE = 3  # more events of one shape than this are shown by their first and last
NOTE_TOKENS = 30
ERROR_WORDS = "error fail fatal exception traceback panic assert denied cannot"


def windows(raw: RawFile, offsets: Iterable[int], tokens: int) -> list[Span]:
    """The head, the tail and the surroundings of each offset, without broken lines where lines are short."""
    reach = MAX_RECORD_CHARS // 2 if is_json(raw.text(raw.start, raw.start + MAX_RECORD_CHARS)) else PIECE_CHARS
    edge = max(tokens * MAX_TOKEN_CHARS // 2, MAX_RECORD_CHARS)
    spans = []
    for at, before, after in [(raw.start, 0, edge), (raw.end, edge, 0), *((at, reach, reach * 2) for at in offsets)]:
        start, end = max(at - before, raw.start), min(at + after, raw.end)
        line_start = raw.read(start, at - 1).find(b"\n") + 1 if start > raw.start else 0
        line_end = raw.read(at + after // 2, end).rfind(b"\n") + 1 if end < raw.end else 0
        spans.append((start + line_start, at + after // 2 + line_end if line_end else end))
    return spans


def gather(raw: RawFile, terms: Sequence[Term], tokens: int) -> tuple[Excerpt, list[float]]:
    """The text to rank, and the rarity in the whole file of the terms that were counted there."""
    if raw.end - raw.start <= WHOLE_BYTES:
        return Excerpt(raw, [(raw.start, raw.end)]), []
    if not terms:
        return Excerpt(raw, windows(raw, [], tokens)), []
    found = survey(raw, terms[:MAX_SCANNED_TERMS])
    rarities = [rarity(count, found.pieces) for count in found.counts]
    offsets = best_offsets(raw, found, rarities, 60 + tokens // 50)
    return Excerpt(raw, windows(raw, offsets, tokens)), rarities


class Selection:
    """The units of an excerpt, and those chosen so far."""

    def __init__(self, excerpt: Excerpt, tokens: int, terms: Sequence[Term] = ()) -> None:
        self.excerpt, self.terms = excerpt, terms
        self.outline = Outline(excerpt)
        self.units = self.outline.units
        self.packer = Packer(excerpt, tokens)
        self.shown: set[int] = set()

    def show(self, index: int, hits: Sequence[Hit] = (), share: float = 1, context: bool = True) -> bool:
        """Add a unit, cut to that share of the room that is left, and then its context. False if it does not fit."""
        unit, packer, text = self.units[index], self.packer, self.excerpt.text
        if index in self.shown:
            return True
        span, tokens = (unit.start, unit.end), int(packer.room * share) - 2 * LABEL_TOKENS
        if tokens < MIN_CUT_TOKENS * (3 if self.shown else 0) or (unit.kind == PROSE and self.shown):
            spans = [span]
        elif unit.kind == RECORD and (fields := cut_record(text, span, hits, self.terms, tokens)):
            spans = fields
        else:
            best = max(hits, key=lambda hit: hit.worth).at if hits else unit.start
            spans = [cut_around(text, span, best, tokens)]
        if not packer.add(spans):
            return False
        self.shown.add(index)
        for extra in self.outline.context(index) if context else ():
            packer.add([cut_around(text, extra, extra[0], max(packer.tokens // 3, MIN_CUT_TOKENS))])
        return True

    def show_run(self, indices: Iterable[int], share: float) -> None:
        """Add units in the given order until one does not fit, or that share of the room is used."""
        floor = self.packer.room * (1 - share)
        for index in indices:
            if self.packer.room <= floor or not self.show(index, share=max(share, 0.5), context=False):
                return

    def show_head(self, share: float) -> None:
        """Fill that share of the room from the start."""
        self.show_run(range(len(self.units)), share)

    def show_tail(self, share: float) -> None:
        """Fill that share of the room from the end."""
        self.show_run(reversed(range(len(self.units))), share)

    def show_frame(self) -> None:
        """Add the lines that say what a listing covers, if they take little of the room."""
        for span in self.outline.frame():
            if self.packer.cost(span) < self.packer.room / 6:
                self.packer.add([span])

    def line(self, index: int) -> int:
        """The file's number for a unit's first line."""
        return self.excerpt.line_number(self.units[index].start)

    def shape(self, index: int) -> str:
        """What like units have in common: an event's words without its numbers, any other unit's whole text."""
        unit = self.units[index]
        text = self.excerpt.text[unit.start : unit.end]
        return re.sub(r"(?:\b[A-Z][a-z]{2} +){0,2}[\w.:-]*\d[\w.:-]*", "0", text) if unit.kind == EVENT else text


def show_best(selection: Selection, ranking: Ranking, order: list[int], share: float = 1) -> str:
    """Add the units in order, one or two of each shape. Returns a note on those that were folded away."""
    groups: dict[str, list[int]] = {}
    for index in order:
        groups.setdefault(selection.shape(index), []).append(index)
    folded = [group for group in groups.values() if len(group) > FOLD_ABOVE]
    hidden = {index for group in folded for index in group[1:]}
    reserve = NOTE_TOKENS if folded and selection.packer.room > 3 * NOTE_TOKENS else 0
    selection.packer.tokens -= reserve
    floor, misses = selection.packer.room * (1 - share), 0
    for index in order:
        if misses > 5 or selection.packer.room <= floor:
            break
        if index not in hidden:
            misses += not selection.show(index, ranking.hits.get(index, ()), 0.7)
    for group in folded:
        if group[0] in selection.shown:
            selection.show(group[-1], ranking.hits.get(group[-1], ()), 0.7)
    return fold_note(selection, folded) if reserve else ""


def fold_note(selection: Selection, folded: list[list[int]]) -> str:
    """How many like lines stand behind those that are shown."""
    least = "" if selection.excerpt.is_whole else "at least "
    remarks: list[str] = []
    for group in folded:
        if group[0] in selection.shown and (more := len(set(group) - selection.shown)):
            remark = f"{least}{more:,} more lines like {selection.line(group[0])}"
            if estimate_tokens("; ".join([*remarks, remark])) <= NOTE_TOKENS:
                remarks.append(remark)
    return "; ".join(remarks)


def search_exact(raw: RawFile, exact: Exact, tokens: int) -> dict[str, object]:
    """The first matches, as many as fit, and the last."""
    found = find_matches(raw, exact, limit=max(tokens // 8, 1))
    if not found.lines:
        return report([], matches=0)
    small = raw.end - raw.start <= WHOLE_BYTES
    excerpt = Excerpt(raw, [(raw.start, raw.end)] if small else windows(raw, found.offsets, tokens))
    selection = Selection(excerpt, tokens)
    starts = [unit.start for unit in selection.units]
    hits: dict[int, list[Hit]] = {}
    for at in map(excerpt.position, found.offsets):
        hits.setdefault(max(bisect_right(starts, at) - 1, 0), []).append(Hit(at, 0, 10))
    order = list(hits)
    for index in [*order[:1], *order[-1:], *order[1:]] if starts else ():
        if not selection.show(
            index, hits[index], max(0.4, 1 / len(order)), context=selection.units[index].header is not None
        ):
            break
    return report(selection.packer.passages(), matches=found.lines)


def search(raw: RawFile, query: str, tokens: int, exact: bool, failed: bool) -> dict[str, object]:
    """The passages for a query. `exact` is for a search by the host, `failed` for the output of a failed tool."""
    if exact and (pattern := parse_exact(query)):
        return search_exact(raw, pattern, tokens)
    parsed = parse_query(f"{query} {ERROR_WORDS}" if failed else query)
    terms = parsed.terms
    excerpt, rarities = gather(raw, terms, tokens)
    selection = Selection(excerpt, tokens, terms)
    ranking = rank(selection.outline, parsed, rarities)
    weak = bool(terms) and not failed and ranking.coverage < WEAK_COVERAGE
    if exact and terms and not ranking.scores:
        return report([], weak=True)
    generous = exact or tokens >= GENEROUS_TOKENS
    floor = max(ranking.scores.values(), default=0) - (GENEROUS_SPREAD if generous else SPREAD)
    order = [index for index in ranking.order if ranking.scores[index] >= floor]
    if failed:
        selection.show_tail(0.35)
    elif order and not exact:
        selection.show_frame()
    note = show_best(selection, ranking, order)
    if failed:
        selection.show_tail(1)
    elif not order:
        selection.show_tail(0.15)
        selection.show_head(1)
    elif not exact and (generous or (selection.outline.is_listing and len(excerpt.text) < 40 * tokens)):
        selection.show_head(1)
    return report(selection.packer.passages(), weak=weak, note=note)
