"""A log: its lines, time span and levels, and then each kind of line once, worst first."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from capabilities.common.jsondata import to_json
from capabilities.common.terms import Term, find_term, fold, parse_terms
from capabilities.common.tokens import MAX_TOKEN_CHARS, clip, estimate_tokens
from capabilities.engine.digest import Overview
from capabilities.engine.reading.evidence import GAP, counted
from capabilities.engine.reading.intent import Intent
from capabilities.engine.reading.logs import LEVELS, MAX_LINE_BYTES, Cause, Kind, Tally
from capabilities.engine.reading.overviews.glance import count_log, log_heading, time_span
from capabilities.engine.reading.rank import rarity
from capabilities.engine.reading.rawfile import RawFile, decode, printable
from capabilities.engine.reading.request import LINES
from capabilities.engine.reading.shape import Shape

COMMONEST = 10  # kinds of trouble, which are shown even if each must be cut short for it
WORST = 2
RAREST = 2  # a rare line that looks harmless is often the answer
ASKED = 4  # kinds that hold the goal's words
ASKED_SHARE = 0.6  # of what the best of those holds
MAX_CAUSES = 2  # shown for one kind
WIDTHS = (70, 50, 40, 32, 26, 21, 17, 14)  # tokens for one message, tried in turn
FILE_HEADING = b"# File: "
FILES_TOKENS = 80
CLOSING_TOKENS = 48
LONG_ID = re.compile(r"(?<![\w./-])([A-Za-z]*[_/-]?)[\w./-]*\d[\w./-]*")
LONG_ID_CHARS = 22


@dataclass(frozen=True)
class KindPart:
    line: int
    count: int
    level: str | None
    kind: str  # as the table `lines` has it
    message: str
    causes: list[Cause]


@dataclass(frozen=True)
class LogParts:
    lines: int
    first_time: str | None
    last_time: str | None
    levels: dict[str, int]
    kinds: list[KindPart]
    total_kinds: int
    other_lines: int  # of the kinds that are not shown, and of stack traces


def shortened(message: str, tokens: int) -> str:
    """A message within so many tokens: it loses its long ids first, and then its middle."""
    message = " ".join(message[:MAX_LINE_BYTES].split())
    if estimate_tokens(message) > tokens:
        message = LONG_ID.sub(lambda word: word[1] + GAP if len(word[0]) >= LONG_ID_CHARS else word[0], message)
    if estimate_tokens(message) <= tokens:
        return message
    head = clip(message, tokens * 2 // 3)[:-1]
    tail = clip(message[-tokens * MAX_TOKEN_CHARS :][::-1], tokens - tokens * 2 // 3)[-2::-1]
    return f"{head.rpartition(' ')[0] or head} {GAP} {tail.partition(' ')[2] or tail}"


def causes_of(kind: Kind) -> list[Cause]:
    return sorted(kind.causes.values(), key=lambda cause: -cause.count)[:MAX_CAUSES]


def kind_lines(kind: Kind, width: int) -> str:
    lines = [" ".join(filter(None, [f"{kind.line}: x{kind.count:,}", kind.level, shortened(kind.message, width)]))]
    for cause in causes_of(kind):
        times = f"x{cause.count:,} " if kind.count > 1 else ""
        lines.append(f"  {cause.line}: {times}{shortened(cause.text, width)}")
    return "\n".join(lines)


def asked_kinds(kinds: list[Kind], terms: Sequence[Term]) -> list[Kind]:
    """The kinds whose messages hold most of the goal's words."""
    scores = dict.fromkeys(kinds, 0.0)
    texts = (
        {kind: (kind.message[:MAX_LINE_BYTES], fold(kind.message[:MAX_LINE_BYTES])) for kind in kinds} if terms else {}
    )
    for term in terms:
        holders = {kind: max((s for _, s in find_term(term, *text)), default=0) for kind, text in texts.items()}
        weight = rarity(sum(holders.values()), len(kinds))
        for kind, strength in holders.items():
            scores[kind] += weight * strength
    least = ASKED_SHARE * max(scores.values(), default=0)
    fitting = [kind for kind in kinds if scores[kind] and scores[kind] >= least]
    return sorted(fitting, key=lambda kind: (-round(scores[kind], 1), kind.severity, -kind.count))[:ASKED]


def ordinary_in_turn(kinds: list[Kind], *, only_trouble: bool) -> list[Kind]:
    """The commonest and the rarest by turns. Of the rarest, the latest first, as a log's end says how it ended."""
    ordinary = [kind for kind in kinds if not kind.is_trouble]
    if only_trouble:
        return [*ordinary[: -RAREST - 1 : -1], *(kind for kind in ordinary if kind.says_trouble)]
    return [*ordinary[: -RAREST - 1 : -1], *(kind for pair in zip(ordinary, ordinary[::-1]) for kind in pair)]


def by_merit(kinds: list[Kind], asked: list[Kind], *, only_trouble: bool) -> tuple[list[Kind], list[Kind]]:
    """The kinds that must be shown, and the rest in the order in which they deserve room."""
    commonest = sorted(kinds, key=lambda kind: -kind.count)
    trouble = [kind for kind in commonest if kind.is_trouble]
    ordinary = ordinary_in_turn(commonest, only_trouble=only_trouble)
    worst = sorted(trouble, key=lambda kind: (kind.severity, not kind.causes))
    needed = list(dict.fromkeys([*asked, *worst[:WORST], *trouble[:COMMONEST]]))
    rest = dict.fromkeys([*worst[: 2 * COMMONEST], *ordinary[:RAREST], *worst, *ordinary])
    return needed, [kind for kind in rest if kind not in needed]


def choose(kinds: list[Kind], asked: list[Kind], tokens: int, *, only_trouble: bool) -> dict[Kind, str]:
    """The lines of as many kinds as fit, as wide as they can be with all the needed ones among them."""
    needed, rest = by_merit(kinds, asked, only_trouble=only_trouble)
    texts: dict[Kind, str] = {}
    for width in WIDTHS:
        texts = {kind: kind_lines(kind, max(width, WIDTHS[1]) if kind in needed[:1] else width) for kind in needed}
        if sum(estimate_tokens(text) + 1 for text in texts.values()) <= tokens:
            break
    chosen = {}
    for kind in [*needed, *rest[:tokens]]:
        text = texts.get(kind) or kind_lines(kind, min(width, WIDTHS[3]))
        if estimate_tokens(text) < tokens:
            chosen[kind] = text
            tokens -= estimate_tokens(text) + 1
    return chosen


def closing_line(tally: Tally, shown: dict[Kind, str], shape: Shape) -> str:
    alike = "xN counts lines that differ only in ids and numbers"
    if len(shown) == len(tally.kinds):
        return f"All {counted(len(shown), 'kind')} shown; {alike}."
    hidden = sum(kind.is_trouble and kind not in shown for kind in tally.kinds)
    trouble = f"{hidden:,} more are errors or warnings" if hidden else "with every error and warning"
    tables = f"data or {LINES}" if shape.records else LINES
    return f"{len(shown)} of {len(tally.kinds):,} kinds, {trouble}; {alike}. The rest: sql over {tables}"


def where_files_begin(raw: RawFile, shape: Shape) -> str:
    """Several files stand each under a heading."""
    if not shape.sample.startswith(FILE_HEADING):
        return ""
    headings = {
        number: line for number, line in enumerate(raw.lines(), raw.first_line) if line.startswith(FILE_HEADING)
    }
    starts = [f"{printable(decode(line)).rpartition('/')[2]} from line {number}" for number, line in headings.items()]
    return "\n" + clip(", ".join(starts), FILES_TOKENS)


def log_overview(raw: RawFile, shape: Shape, intent: Intent, tokens: int) -> Overview:
    tally = count_log(raw, shape)
    first_line = log_heading(raw, shape, tally.levels) + where_files_begin(raw, shape)
    only_trouble = intent.troubled and any(level in tally.levels for level in LEVELS[:3])  # else any line may be it
    telling = [kind for kind in tally.kinds if kind.is_trouble or kind.says_trouble or not only_trouble]
    asked = asked_kinds(telling, parse_terms(intent.focus))
    room = tokens - estimate_tokens(first_line) - CLOSING_TOKENS
    shown = choose(tally.kinds, asked, room, only_trouble=only_trouble)
    order = sorted(shown, key=lambda kind: (kind.severity, -kind.count, kind.line))
    kinds = [KindPart(k.line, k.count, k.level, k.text, shortened(k.message, WIDTHS[0]), causes_of(k)) for k in order]
    other_lines = tally.details + sum(kind.count for kind in tally.kinds if kind not in shown)
    parts = LogParts(raw.line_count, *time_span(raw, shape), tally.levels, kinds, len(tally.kinds), other_lines)
    lines = [first_line, *(shown[kind] for kind in order), closing_line(tally, shown, shape)]
    return Overview("log", "\n".join(lines), to_json(parts))
