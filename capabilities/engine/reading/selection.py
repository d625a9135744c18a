"""Chooses the units to show, with their context, and folds those that are alike."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from capabilities.common.terms import Term
from capabilities.engine.reading.evidence import found_in
from capabilities.engine.reading.fields import RecordCutter
from capabilities.engine.reading.logs import entry_of, kind_text, masked
from capabilities.engine.reading.outline import SHORT_LINE_CHARS, Outline
from capabilities.engine.reading.pack import LABEL_TOKENS, MIN_CUT_TOKENS, Packer, cut_around
from capabilities.engine.reading.rank import Hit
from capabilities.engine.reading.records import Span
from capabilities.engine.reading.request import Found
from capabilities.engine.reading.units import EVENT, PROSE, RECORD, is_sentence

LONG_UNIT_TOKENS = 100  # after the first unit, only a longer row or record is cut to fit
MIN_LATER_CUT_TOKENS = 36  # and only if this much of it would be left
BEST_SHARE = 0.7  # of the room, for one unit while others wait
RECORD_SHARE = 0.45  # the same for a later JSON record, whose less telling fields would fill any room
CONTEXT_SHARE = 1 / 3  # of all the tokens, for one header or heading
FRAME_SHARE = 1 / 4  # of the room, for a listing's first and last lines
WEAK_FRAME_SHARE = 1 / 2
MAX_MISSES = 5  # after so many units that did not fit, the room is as good as full
FOLD_ABOVE = 3  # more units of one kind than this are shown by their first and last
FULL_GROUPS = 2  # so many of the best units bring all of their indented record


class Selection:
    """The units of an outline that have been chosen so far."""

    def __init__(self, outline: Outline, tokens: int, terms: Sequence[Term] = (), around: int = 0) -> None:
        self.outline = outline
        self.terms = terms
        self.around = around  # lines that are wanted before and after each hit
        self.excerpt = outline.excerpt
        self.units = outline.units
        self.packer = Packer(outline.excerpt, tokens)
        self.packer.starts = [unit.start for unit in self.units if unit.kind == RECORD]
        self.shown: set[int] = set()

    def cut(self, index: int, hits: Sequence[Hit], tokens: int) -> list[Span]:
        """The parts of a unit to show in so many tokens."""
        unit = self.units[index]
        text = self.excerpt.text
        if unit.kind == RECORD and (fields := RecordCutter(text, unit.span, hits, self.terms).cut(tokens)):
            return fields
        span = unit.span
        if hits and unit.kind != RECORD and not is_sentence(text, unit):  # perhaps an arbitrary piece of a long line
            tokens = min(tokens, max(self.packer.cost(span), LONG_UNIT_TOKENS))
            span = self.excerpt.whole_lines(span)
        return [cut_around(text, span, max(hits, key=lambda hit: hit.worth).at if hits else unit.start, tokens)]

    def attempts(self, index: int, hits: Sequence[Hit], tokens: int) -> Iterator[list[Span]]:
        """Ever smaller ways to show a unit. After the first, only records and long rows are cut."""
        unit = self.units[index]
        is_short = unit.kind == PROSE or (unit.kind != RECORD and self.packer.cost(unit.span) < LONG_UNIT_TOKENS)
        if self.shown and (is_short or tokens < MIN_LATER_CUT_TOKENS):
            yield [unit.span]
            return
        while tokens >= (MIN_LATER_CUT_TOKENS if self.shown else 2):
            yield self.cut(index, hits, tokens)
            tokens = tokens * 4 // 5  # line numbers and gap marks cost more than was thought

    def show(self, index: int, hits: Sequence[Hit] = (), share: float = 1) -> bool:
        """Add a unit, cut to that share of the room that is left. False if it does not fit."""
        least = MIN_LATER_CUT_TOKENS if self.units[index].kind == RECORD else MIN_CUT_TOKENS
        tokens = min(max(int(self.packer.room * share), least), self.packer.room - LABEL_TOKENS)
        if index not in self.shown and any(map(self.packer.add, self.attempts(index, hits, tokens))):
            self.shown.add(index)
        return index in self.shown

    def show_part(self, span: Span) -> bool:
        """Add a line or a header, cut if it would take much of the room."""
        return self.packer.add([cut_around(self.excerpt.text, span, span[0], int(self.packer.tokens * CONTEXT_SHARE))])

    def show_around(self, at: int) -> bool:
        """Add the lines that are wanted around an offset, nearest first. False if they did not all fit."""
        excerpt = self.excerpt
        line = excerpt.line_index(at)
        for distance in range(1, self.around + 1):
            for other in (line + distance, line - distance):
                is_there = (
                    0 <= other < len(excerpt.numbers) and excerpt.numbers[other] - other == excerpt.numbers[line] - line
                )
                if is_there and not self.show_part(excerpt.line_span(other)):
                    return False
        return True

    def show_group(self, index: int) -> None:
        """Add all of the indented record that a unit is in, if it fits."""
        if group := self.outline.group_span(index):
            self.packer.add([group])

    def show_context(self, index: int, hits: Sequence[Hit]) -> None:
        """Add as much of a unit's context as fits."""
        if self.around:
            self.show_around(hits[0].at if hits else self.units[index].start)
            return
        if len(self.shown) <= FULL_GROUPS:
            self.show_group(index)
        for span in self.outline.context(index):
            self.show_part(span)

    def show_frame(self, *, weak: bool) -> None:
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

    def kind_of(self, index: int) -> str:
        """What like units have in common: an event's kind, any other's text, and the line that they stand under."""
        text = self.outline.text(index)
        is_event = self.units[index].kind == EVENT or self.excerpt.shape.name == "log"
        if is_event and (entry := entry_of(text)):
            return f"{entry.level} {kind_text(entry)}"
        parent = self.outline.blocks[index]
        heading = "" if parent is None else masked(self.outline.lines[parent][:SHORT_LINE_CHARS])
        return heading + (masked(text) if self.units[index].kind == EVENT else text)

    def crowds(self, order: Sequence[int]) -> list[list[int]]:
        """The groups of like units that are too many to show."""
        groups: dict[str, list[int]] = {}
        for index in order:
            groups.setdefault(self.kind_of(index), []).append(index)
        return [group for group in groups.values() if len(group) > FOLD_ABOVE]

    def fold(self, crowds: list[list[int]]) -> None:
        """Let the first of each crowd stand for all of it. Windows on a large file cannot count them."""
        for crowd in crowds:
            lines = [self.excerpt.line_number(self.units[index].start) for index in crowd]
            if self.excerpt.is_whole and len(set(lines)) > 1:
                self.packer.times[lines[0]] = len(set(lines))

    def show_best(self, order: Sequence[int], hits: dict[int, list[Hit]], crowds: list[list[int]]) -> None:
        """Add the units in order with their context; of each crowd the first, and the last if room is left."""
        later = {index for crowd in crowds for index in crowd[1:]}
        queue = [index for index in order if index not in later] + [crowd[-1] for crowd in crowds]
        misses = 0
        for index in queue:
            share = RECORD_SHARE if self.outline.is_json and self.shown else BEST_SHARE
            if self.show(index, hits.get(index, ()), share if len(queue) > 1 else 1):
                self.show_context(index, hits.get(index, ()))
            elif (misses := misses + 1) > MAX_MISSES:
                return

    def found(self) -> Found:
        found = found_in(self.packer.passages())
        if self.excerpt.shape.name == "records":
            found.shown_records = len({self.units[index].record for index in self.shown} - {None})
        return found
