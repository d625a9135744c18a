"""Shows the matches of a phrase or a pattern: counted in the output's own unit, with the way to the rest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from capabilities.engine.reading.exact import Exact, Matched, matching_lines, matching_records
from capabilities.engine.reading.excerpt import Excerpt
from capabilities.engine.reading.logs import Kind, Kinds, entry_of
from capabilities.engine.reading.outline import Outline
from capabilities.engine.reading.pack import cut_around
from capabilities.engine.reading.rank import Hit
from capabilities.engine.reading.rawfile import RawFile
from capabilities.engine.reading.request import Found, Search
from capabilities.engine.reading.selection import Selection
from capabilities.engine.reading.shape import Shape

TOKENS_PER_MATCH = 6  # the least that a matching line costs
OFFSETS_PER_MATCH = 8  # in one long line or record
MESSAGE_TOKENS = 45  # of a line that stands for its kind
EXACT_WORTH = 10  # that of a very rare term
MAX_GROUP_TOKENS = 200  # of an indented record, which comes whole with a hit in it


@dataclass
class Matches:
    count: int = 0
    first: list[Matched] = field(default_factory=list)  # as many as could ever be shown, and one more
    last: Matched | None = None
    kinds: dict[Kind, Matched] = field(default_factory=dict)  # in a log, the first of each; a kind has the count


def candidates(raw: RawFile, shape: Shape, exact: Exact) -> Iterator[Iterable[Matched]]:
    """The matching records or, if none does, whatever lines match: a header, or what stands around the records."""
    records = shape.records
    if records and records.form == "json" and not records.is_single:
        yield matching_records(raw, exact, records.spans)
    elif records and records.form != "json" and not records.is_embedded:
        yield matching_lines(raw.within(records.rows_start, records.body[1]), exact)
    yield matching_lines(raw, exact)


def count_matches(found: Iterable[Matched], shape: Shape, limit: int) -> Matches:
    matches = Matches()
    kinds = Kinds(shape.sample)
    firsts: dict[Kind, Matched] = {}
    for matched in found:
        matches.count += 1
        matches.last = matched
        if len(matches.first) <= limit:
            matches.first.append(matched)
        if shape.name == "log":
            kind = kinds.of_any_line(matched.text)
            kind.count += 1
            firsts.setdefault(kind, matched)
    matches.kinds = {kind: firsts[kind] for kind in kinds.merge()}
    return matches


class Display:
    """Some matches, in the order in which they deserve room."""

    def __init__(self, raw: RawFile, shape: Shape, exact: Exact, search: Search, wanted: list[Matched]) -> None:
        self.exact = exact
        self.offsets = {matched: matched.offsets(exact, OFFSETS_PER_MATCH) for matched in wanted}
        every = [offset for offsets in self.offsets.values() for offset in offsets]
        self.excerpt = Excerpt(raw, shape, every, search.tokens, search.around)
        self.places = self.excerpt.positions(every)
        self.selection = Selection(Outline(self.excerpt), search.tokens, around=search.around)

    def hits(self, matched: Matched) -> dict[int, list[Hit]]:
        """By the units that they are in."""
        hits: dict[int, list[Hit]] = {}
        for offset in self.offsets[matched]:
            index = self.selection.outline.unit_at(self.places[offset]) if offset in self.places else None
            if index is not None:
                hits.setdefault(index, []).append(Hit(self.places[offset], 0, EXACT_WORTH))
        return hits

    def show_unit(self, index: int, hits: list[Hit], share: float) -> bool:
        selection = self.selection
        group = selection.outline.record_span(index)
        if group and not selection.around and selection.shown and selection.packer.cost(group) <= MAX_GROUP_TOKENS:
            return selection.packer.add([group]) and selection.show(index, hits)
        if not selection.show(index, hits, share):
            return False
        line_end = self.excerpt.line_span(self.excerpt.line_index(hits[0].at))[1]
        if match := self.exact.pattern.match(self.excerpt.text, hits[0].at, line_end):
            selection.packer.add([match.span()])  # it may run on into the next unit
        if selection.around:
            return selection.show_around(hits[0].at) or len(selection.shown) == 1
        if group or selection.units[index].header is not None:
            selection.show_context(index, hits)
        return True

    def show_message(self, matched: Matched, tokens: int) -> bool:
        """Add a log line's message, and the match if that stands before it."""
        text = self.excerpt.text
        at = self.places.get(self.offsets[matched][0])
        if at is None:
            return False
        start, end = self.excerpt.whole_lines((at, at))
        entry = entry_of(text[start:end])
        message = (max(text.find(entry.message, start, end), start) if entry else start, end)
        match = self.exact.pattern.match(text, at, end)
        before = [match.span()] if match and match.end() < message[0] else []
        return self.selection.packer.add([*before, cut_around(text, message, at, tokens)])

    def show(self, wanted: list[Matched]) -> list[Matched]:
        """Add the matches until one does not fit, and give those that did. A blank line is as good as shown."""
        shown: list[Matched] = []
        for matched in wanted:
            share = 1 / (len(wanted) - len(shown))
            fitted = [self.show_unit(index, hits, share) for index, hits in self.hits(matched).items()]
            if matched.text.strip() and not any(fitted):
                break
            shown.append(matched)
        return shown


def listed(raw: RawFile, shape: Shape, exact: Exact, search: Search, matches: Matches) -> Found:
    """The first match, the last, and as many after the first as fit. The next page begins at the one after those."""
    last = [matches.last] if matches.last and not search.lines else []
    wanted = list(dict.fromkeys([*matches.first[:1], *last, *matches.first[:-1], *matches.first[-1:]]))
    display = Display(raw, shape, exact, search, wanted)
    shown = set(display.show(wanted))
    found = display.selection.found()
    found.shown_matches = len(shown)
    if following := [matched for matched in matches.first[1:] if matched not in shown]:
        found.next = str(raw.range_from(following[0].start, raw.line_at(raw.end - 1)))
    return found


def folded(raw: RawFile, shape: Shape, exact: Exact, search: Search, matches: Matches) -> Found:
    """The first match of each kind, worst first, with its count and less its time and logger; then the last match."""
    kinds = sorted(matches.kinds, key=lambda kind: (kind.severity, -kind.count))[: len(matches.first)]
    wanted = list(dict.fromkeys([*(matches.kinds[kind] for kind in kinds), *filter(None, [matches.last])]))
    display = Display(raw, shape, exact, search, wanted)
    for kind in kinds:
        if kind.count > 1:
            display.selection.packer.times[raw.line_at(matches.kinds[kind].start)] = kind.count
    shown = [matched for matched in wanted if display.show_message(matched, MESSAGE_TOKENS)]
    found = display.selection.found()
    found.shown_matches = sum(kind.count for kind in kinds if matches.kinds[kind] in shown)
    found.next = str(raw.range_from(matches.first[0].start, raw.line_at(raw.end - 1)))
    return found


def search_exact(raw: RawFile, shape: Shape, exact: Exact, search: Search) -> Found:
    """Matches in a log that do not all fit are folded by kind, unless the host is paging through them."""
    matches = Matches()
    for found_so_far in candidates(raw, shape, exact):
        matches = count_matches(found_so_far, shape, max(search.tokens // TOKENS_PER_MATCH, 1))
        if matches.count:
            break
    found = listed(raw, shape, exact, search, matches)
    if found.next and 0 < len(matches.kinds) < matches.count and not search.lines and not search.around:
        found = folded(raw, shape, exact, search, matches)
    found.matches = matches.count
    return found
