"""Chooses the units to show, with their context, and folds those that are alike."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from capabilities.common.terms import Term
from capabilities.common.tokens import estimate_tokens
from capabilities.engine.reading.excerpt import Span
from capabilities.engine.reading.outline import SHORT_LINE_CHARS, Outline
from capabilities.engine.reading.pack import LABEL_TOKENS, MIN_CUT_TOKENS, Packer, cut_around, cut_record
from capabilities.engine.reading.rank import Hit
from capabilities.engine.reading.units import EVENT, PROSE, RECORD, is_sentence

LONG_UNIT_TOKENS = 100  # after the first unit, only a longer row or record is cut to fit
MIN_LATER_CUT_TOKENS = 50  # and only if this much of it would be left
BEST_SHARE = 0.7  # of the room, for one unit while others wait
CONTEXT_SHARE = 1 / 3  # of all the tokens, for one header or heading
FRAME_SHARE = 1 / 4  # of the room, for a listing's first and last lines
WEAK_FRAME_SHARE = 1 / 2
MAX_MISSES = 5  # after so many units that did not fit, the room is as good as full
FOLD_ABOVE = 3  # more units of one shape than this are shown by their first and last
NOTE_TOKENS = 30
NUMBERS = re.compile(r"(?:\b[A-Z][a-z]{2} +){0,2}(?<![\w.:-])[\w.:-]*\d[\w.:-]*")  # ids and times, with "Mon Jun"


class Selection:
    """The units of an outline that have been chosen so far."""

    def __init__(self, outline: Outline, tokens: int, terms: Sequence[Term] = ()) -> None:
        self.outline, self.terms = outline, terms
        self.excerpt, self.units = outline.excerpt, outline.units
        self.packer = Packer(outline.excerpt, tokens)
        self.shown: set[int] = set()

    def cut(self, index: int, hits: Sequence[Hit], tokens: int) -> list[Span]:
        """The parts of a unit to show in so many tokens."""
        unit, text = self.units[index], self.excerpt.text
        if unit.kind == RECORD and (fields := cut_record(text, unit.span, hits, self.terms, tokens)):
            return fields
        span = unit.span
        if hits and unit.kind != RECORD and not is_sentence(text, unit):  # perhaps an arbitrary piece of a long line
            span, tokens = self.excerpt.whole_lines(span), min(tokens, max(self.packer.cost(span), LONG_UNIT_TOKENS))
        return [cut_around(text, span, max(hits, key=lambda hit: hit.worth).at if hits else unit.start, tokens)]

    def attempts(self, index: int, hits: Sequence[Hit], tokens: int) -> Iterator[list[Span]]:
        """Ever smaller ways to show a unit. After the first, only long rows and records are cut."""
        unit = self.units[index]
        is_short = unit.kind == PROSE or self.packer.cost(unit.span) < LONG_UNIT_TOKENS
        if self.shown and (is_short or tokens < MIN_LATER_CUT_TOKENS):
            yield [unit.span]
            return
        while tokens >= (MIN_LATER_CUT_TOKENS if self.shown else 2):
            yield self.cut(index, hits, tokens)
            tokens = tokens * 4 // 5  # line numbers and gap marks cost more than was thought

    def show(self, index: int, hits: Sequence[Hit] = (), share: float = 1) -> bool:
        """Add a unit, cut to that share of the room that is left. False if it does not fit."""
        tokens = min(max(int(self.packer.room * share), MIN_CUT_TOKENS), self.packer.room - LABEL_TOKENS)
        if index not in self.shown and any(map(self.packer.add, self.attempts(index, hits, tokens))):
            self.shown.add(index)
        return index in self.shown

    def show_context(self, index: int) -> None:
        """Add as much of a unit's context as fits."""
        for span in self.outline.context(index):
            self.packer.add([cut_around(self.excerpt.text, span, span[0], int(self.packer.tokens * CONTEXT_SHARE))])

    def show_frame(self, weak: bool) -> None:
        """Add the lines that say what a listing covers. After a weak match they get more room, and are cut to it."""
        floor = self.packer.room * (1 - (WEAK_FRAME_SHARE if weak else FRAME_SHARE))
        for span in self.outline.frame():
            room = int(self.packer.room - floor)
            if self.packer.cost(span) <= room or (weak and room >= MIN_CUT_TOKENS):
                self.packer.add([cut_around(self.excerpt.text, span, span[0], room)])

    def show_run(self, indices: Iterable[int], share: float) -> None:
        """Add units in the given order until one does not fit, or that share of the room is used."""
        floor = self.packer.room * (1 - share)
        for index in indices:
            if self.packer.room <= floor or not self.show(index, share=max(share, 1 / 3)):
                return

    def show_head(self, share: float = 1) -> None:
        """Fill that share of the room from the start."""
        self.show_run(range(len(self.units)), share)

    def show_tail(self, share: float = 1) -> None:
        """Fill that share of the room from the end. A long last unit is cut to its end."""
        if self.units:
            self.show(len(self.units) - 1, [Hit(self.units[-1].end - 1, 0, 0)], max(share, 1 / 3))
        self.show_run(reversed(range(len(self.units))), share)

    def shape(self, index: int) -> str:
        """What like units have in common: an event's words without its numbers, any other's text, and the parent."""
        unit, text = self.units[index], self.outline.text(index)
        parent = self.outline.blocks[index]
        heading = "" if parent is None else self.outline.lines[parent][:SHORT_LINE_CHARS]
        return NUMBERS.sub("0", heading + text) if unit.kind == EVENT else NUMBERS.sub("0", heading) + text

    def crowds(self, order: Sequence[int]) -> list[list[int]]:
        """The groups of like units that are too many to show."""
        groups: dict[str, list[int]] = {}
        for index in order:
            groups.setdefault(self.shape(index), []).append(index)
        return [group for group in groups.values() if len(group) > FOLD_ABOVE]

    def show_best(self, order: Sequence[int], hits: dict[int, list[Hit]], crowds: list[list[int]]) -> None:
        """Add the units in order with their context; of each crowd the first, and the last if room is left."""
        later = {index for crowd in crowds for index in crowd[1:]}
        queue = [index for index in order if index not in later] + [crowd[-1] for crowd in crowds]
        misses = 0
        for index in queue:
            if self.show(index, hits.get(index, ()), BEST_SHARE if len(queue) > 1 else 1):
                self.show_context(index)
            elif (misses := misses + 1) > MAX_MISSES:
                return

    def crowd_note(self, crowds: list[list[int]]) -> str:
        """How many like lines stand behind those that are shown, in at most NOTE_TOKENS."""
        least = "" if self.excerpt.is_whole else "at least "
        remarks: list[str] = []
        for crowd in crowds:
            lines = {index: self.excerpt.line_number(self.units[index].start) for index in crowd}
            more = len(set(lines.values()) - {lines[index] for index in self.shown.intersection(crowd)})
            remark = f"{least}{more:,} more {'line' if more == 1 else 'lines'} like {lines[crowd[0]]}"
            if more and crowd[0] in self.shown and estimate_tokens("; ".join([*remarks, remark])) <= NOTE_TOKENS:
                remarks.append(remark)
        return "; ".join(remarks)
