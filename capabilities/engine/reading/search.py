"""Finds the passages of a raw file that answer a query: excerpt, outline, ranking, selection."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from capabilities.common.terms import Term, parse_query
from capabilities.engine.reading.evidence import Found
from capabilities.engine.reading.exact import Exact, find_matches, parse_exact
from capabilities.engine.reading.excerpt import Excerpt, is_small
from capabilities.engine.reading.outline import Outline
from capabilities.engine.reading.rank import Hit, Ranking, rank, rarity
from capabilities.engine.reading.rawfile import RawFile
from capabilities.engine.reading.scan import MAX_SCANNED_TERMS, best_offsets, survey
from capabilities.engine.reading.selection import NOTE_TOKENS, Selection
from capabilities.engine.reading.units import EVENT, PROSE

WEAK_COVERAGE = 0.25  # most queries on another topic stay under this, and few good ones do
SURE_COVERAGE = 0.5  # above this, spare room is left unspent
SPREAD = 6.0  # a unit that scores this far below the best is unlikely to help
LISTING_SPREAD = 5.0  # records share their words with the query more reliably than sentences do
FEW_HOLDERS = 3
GENEROUS_SPREAD = 12.0
GENEROUS_TOKENS = 900  # whoever offers this much room wants it used
SHORT_LISTING = 40  # characters for each token of room
MIN_WINDOWS = 60  # on a large file; more when there is room to show more
TOKENS_PER_WINDOW = 50
TOKENS_PER_MATCH = 8  # the least that a matching line costs
EXACT_SHARE = 0.4  # of the room, for one of several matching records
EXACT_WORTH = 10  # that of a very rare term
FAILURE_TAIL_SHARE = 0.35
OVERVIEW_TAIL_SHARE = 0.15
ERROR_WORDS = "error fail fatal exception traceback panic assert denied cannot"


def gather(raw: RawFile, terms: Sequence[Term], tokens: int) -> tuple[Excerpt, dict[int, float]]:
    """The text to rank and, if that is only part of the file, the rarities of the terms found in all of it."""
    if is_small(raw) or not terms:
        return Excerpt(raw, [], tokens), {}
    found = survey(raw, terms[:MAX_SCANNED_TERMS])
    rarities = [rarity(count, found.pieces) for count in found.counts]
    offsets = best_offsets(raw, found, terms, rarities, MIN_WINDOWS + tokens // TOKENS_PER_WINDOW)
    return Excerpt(raw, offsets, tokens), {term: rarities[term] for term, count in enumerate(found.counts) if count}


def is_short_listing(outline: Outline, tokens: int) -> bool:
    """Whether the output is a list so short that the tool has probably chosen every line for this goal."""
    return outline.is_listing and outline.excerpt.is_whole and len(outline.excerpt.text) < SHORT_LISTING * tokens


def clues(ranking: Ranking, rest: Sequence[int]) -> list[int]:
    """Those of the units that hold a term which hardly any other does. In a log such a line often names the cause."""
    holders = Counter(term for hits in ranking.hits.values() for term in {hit.term for hit in hits})
    return [index for index in rest if any(holders[hit.term] <= FEW_HOLDERS for hit in ranking.hits.get(index, ()))]


def shortlist(ranking: Ranking, outline: Outline, spread: float) -> list[int]:
    """The units that score near enough to the best. The best sentence or event brings its neighbours."""
    if not ranking.order:
        return []
    best, units = ranking.order[0], outline.units
    order = [index for index in ranking.order if ranking.scores[index] >= ranking.scores[best] - spread]
    if units[best].kind == EVENT:
        order += clues(ranking, ranking.order[len(order) :])
    if units[best].kind == (EVENT if outline.is_listing else PROSE):
        order += [index for index in (best + 1, best - 1) if index not in order and outline.are_neighbours(best, index)]
    return order


def search_words(raw: RawFile, words: str, tokens: int, only_hits: bool, failed: bool) -> Found:
    """The units that rank best. What else is shown depends on who asks, and on how much the words found."""
    query = parse_query(f"{words} {ERROR_WORDS}" if failed else words)
    excerpt, rarities = gather(raw, query.terms, tokens)
    outline = Outline(excerpt)
    ranking = rank(outline, query, rarities)
    weak = bool(query.terms) and not failed and ranking.coverage < WEAK_COVERAGE
    generous = only_hits or tokens >= GENEROUS_TOKENS
    spread = GENEROUS_SPREAD if generous else LISTING_SPREAD if outline.is_listing else SPREAD
    order = shortlist(ranking, outline, spread)
    selection = Selection(outline, tokens, query.terms)
    crowds = selection.crowds(order)
    has_note = bool(crowds) and tokens > 3 * NOTE_TOKENS
    selection.packer.tokens -= NOTE_TOKENS if has_note else 0
    if failed:
        selection.show_tail(FAILURE_TAIL_SHARE)
    elif order and not only_hits:
        selection.show_frame(weak)
    selection.show_best(order, ranking.hits, crowds)
    if failed:
        selection.show_tail()
    elif not order and not (only_hits and query.terms):
        selection.show_tail(OVERVIEW_TAIL_SHARE)
        selection.show_head()
    elif generous or is_short_listing(outline, tokens):
        selection.show_run(order, 1)  # the rest of the crowds
        if not only_hits and (generous or ranking.coverage < SURE_COVERAGE):
            selection.show_head()
    note = selection.crowd_note(crowds) if has_note else ""
    return replace(Found.of(selection.packer.passages()), weak=weak or None, note=note or None)


def search_exact(raw: RawFile, exact: Exact, tokens: int) -> Found:
    """The first match, the last, and as many after the first as fit."""
    found = find_matches(raw, exact, limit=max(tokens // TOKENS_PER_MATCH, 1))
    offsets = list(dict.fromkeys([*found.offsets[:1], *found.offsets[-1:], *found.offsets]))
    excerpt = Excerpt(raw, offsets, tokens)
    selection = Selection(Outline(excerpt), tokens)
    hits: dict[int, list[Hit]] = {}
    for at in excerpt.positions(offsets):
        if (index := selection.outline.unit_at(at)) is not None:
            hits.setdefault(index, []).append(Hit(at, 0, EXACT_WORTH))
    for index, unit_hits in hits.items():
        if not selection.show(index, sorted(unit_hits), max(EXACT_SHARE, 1 / len(hits))):
            break
        line_end = excerpt.line_span(excerpt.line_index(unit_hits[0].at))[1]
        if match := exact.pattern.match(excerpt.text, unit_hits[0].at, line_end):
            selection.packer.add([match.span()])  # it may run on into the next unit
        if selection.units[index].header is not None:
            selection.show_context(index)
    return replace(Found.of(selection.packer.passages()), matches=found.lines)


def search(raw: RawFile, query: str, tokens: int, exact: bool, failed: bool) -> Found:
    """The passages for a query. `exact` is for a search by the host, `failed` for the output of a failed tool."""
    pattern = parse_exact(query) if exact else None
    return search_exact(raw, pattern, tokens) if pattern else search_words(raw, query, tokens, exact, failed)
