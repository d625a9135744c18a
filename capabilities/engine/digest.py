"""What the three tools reply: a route or a digest, its text form, and its hard cap."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar, Union

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json, dump, from_json, text_of
from capabilities.common.tokens import clip, estimate_tokens

Status = Literal["ok", "partial", "not_found", "needs_input", "error", "pending"]
Verdict = Literal["ok", "ambiguous", "abstain"]
Item = TypeVar("Item")

LIMIT_CODES = ("budget", "steps", "timeout", "too_large")  # work that meets one of these may still be of use
CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n|\Z)")
CONTROL_PICTURES = 0x2400  # where Unicode has a symbol for each
SUMMARY_TOKENS = 400  # of a failure
HEAD_TOKENS = 36
MISSING_TOKENS = 20
TRIM_SHARE = 20  # a long list loses one item in this many at each step


@dataclass(frozen=True)
class Refusal:
    """A failure as it is sent."""

    status: Status
    summary: str
    retry: bool
    code: str | None = None

    @classmethod
    def of(cls, failure: Failure, *, useful: bool = False) -> Refusal:
        """Work that was `useful` until it met a limit is partial, not an error."""
        summary = clip(failure.summary, SUMMARY_TOKENS, keep_end=True)
        if failure.code == "needs_input":
            return cls("needs_input", summary, failure.retry)
        status: Status = "partial" if useful and failure.code in LIMIT_CODES else "error"
        return cls(status, summary, failure.retry, failure.code)


@dataclass(frozen=True)
class Evidence:
    """Text cut from the raw file. That of a tiny agent names the field that it bears out, and how."""

    lines: str
    text: str
    field: str | None = None
    check: str | None = None
    count: int | None = None  # of the lines of its kind that it stands for

    @property
    def label(self) -> str:
        return f"{self.lines}: x{self.count:,} " if self.count else f"{self.lines}: "


@dataclass
class Overview:
    """An output in a few lines, computed by code. docs/api.md lists the parts of each shape."""

    shape: str  # records, log, run, document, diff or text
    text: str
    parts: Json = field(default_factory=dict)  # the same as data, for the page


@dataclass
class Tokens:
    raw: int = 0
    reply: int = 0
    model: int = 0
    host: int | None = None  # these three are the built-in host's
    context: int | None = None
    limit: int | None = None


@dataclass
class Digest:
    """docs/api.md explains each key."""

    status: Status = "ok"
    code: str | None = None
    capability: str = ""
    handle: str = ""
    summary: str = ""
    fields: Json = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)
    dropped: list[str] | None = None
    evidence: list[Evidence] = field(default_factory=list)
    overview: Overview | None = None
    columns: list[str] | None = None
    rows: list[list[object]] | None = None
    total_rows: int | None = None
    calls: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    needs: list[Json] | None = None
    notes: list[str] = field(default_factory=list)
    tokens: Tokens = field(default_factory=Tokens)
    retry: bool | None = None
    approval: str | None = None
    whole: bool | None = None
    weak: bool | None = None
    total_lines: int | None = None
    shown_lines: int | None = None
    matches: int | None = None
    next: str | None = None
    more: str | None = None
    cut: int | None = None

    @classmethod
    def load(cls, data: Json) -> Digest:
        digest = from_json(cls, data)
        digest.evidence = [from_json(Evidence, passage) for passage in data["evidence"]]
        digest.tokens = from_json(Tokens, data["tokens"])
        if "overview" in data:
            digest.overview = from_json(Overview, data["overview"])
        return digest

    @classmethod
    def of_failure(cls, failure: Failure, handle: str = "", capability: str = "") -> Digest:
        digest = cls(handle=handle, capability=capability)
        digest.fail(failure)
        return digest

    def fail(self, failure: Failure, *, useful: bool = False) -> None:
        refusal = Refusal.of(failure, useful=useful)
        self.status = refusal.status
        self.code = refusal.code
        self.summary = refusal.summary
        self.retry = refusal.retry

    def fall_short(self, code: str) -> None:
        """Make an `ok` partial. Any other state says more, and stays."""
        if self.status == "ok":
            self.status = "partial"
            self.code = code


@dataclass
class Match:
    capability: str
    score: float
    description: str
    tools: list[str]  # signatures


@dataclass
class Route:
    status: Verdict
    matches: list[Match]
    summary: str | None = None
    cut: int | None = None
    listing: bool | None = None  # it lists or describes cards, and its scores mean nothing


Reply = Union[Digest, Route]


# The text form


def head_line(digest: Digest) -> str:
    called = dict.fromkeys(call.partition("(")[0] for call in digest.calls)
    words = [digest.status, digest.code, digest.handle, digest.capability, *called]
    return clip(" ".join(filter(None, words)), HEAD_TOKENS)


def field_lines(digest: Digest) -> list[str]:
    lines = []
    for name, value in digest.fields.items():
        mark = " (unverified)" if name in digest.unverified else ""
        lines.append(f"{name}{mark}: {text_of(value)}")
    return lines


def missing_lines(digest: Digest) -> list[str]:
    """A tiny agent's field is missing because it found none, or because the checks refused what it gave."""
    refused = digest.dropped or []
    absent = [name for name in digest.missing if name not in refused]
    was_sought = digest.dropped is not None and not digest.cut
    groups = {
        "Not in the output" if was_sought else "Missing": absent,
        "Refused, as the output does not bear it out": refused,
    }
    return [f"{label}: {clip(', '.join(names), MISSING_TOKENS)}" for label, names in groups.items() if names]


def cell_text(value: object) -> str:
    text = "" if value is None else str(value).replace("\r", "").replace("\n", "\\n")
    return '"' + text.replace('"', '""') + '"' if "," in text or text.startswith('"') else text


def row_text(cells: Sequence[object]) -> str:
    """A row as one line of CSV. A lone cell needs no quotes, and a lone null is spelled out."""
    if len(cells) == 1:
        return "NULL" if cells[0] is None else str(cells[0]).replace("\r", "").replace("\n", "\\n") or '""'
    return ",".join(map(cell_text, cells))


def digest_lines(digest: Digest) -> list[str]:
    lines = [head_line(digest), digest.summary, *field_lines(digest), *missing_lines(digest)]
    if digest.overview:
        lines.append(digest.overview.text)
    if digest.columns:
        lines += [row_text(digest.columns), *map(row_text, digest.rows or [])]
    for passage in digest.evidence:
        label = "" if digest.whole else passage.label
        lines.append(label + passage.text.removesuffix("\n"))
    lines.append(digest.more or "")
    lines += [f"Note: {note}" for note in digest.notes]
    if digest.tools:
        lines.append("Tools: " + "; ".join(digest.tools))
    return lines


def route_lines(route: Route) -> list[str]:
    lines = [route.status, route.summary or ""]
    for match in route.matches:
        score = "" if route.listing else f" {match.score:.2f}"
        lines.append(f"{match.capability}{score}: {match.description}".removesuffix(": "))
        lines.append(("\n" if route.listing else "; ").join(match.tools))
    return lines


def pictured(control: re.Match[str]) -> str:
    """A terminal would obey a control code, so it is shown by its symbol."""
    code = ord(control[0])
    return chr(CONTROL_PICTURES + code) if code < ord(" ") else "\ufffd"


def as_text(reply: Reply) -> str:
    """A reply in the compact form that a model reads."""
    lines = digest_lines(reply) if isinstance(reply, Digest) else route_lines(reply)
    if reply.cut:
        lines.append(f"About {reply.cut:,} tokens cut: raise max_tokens")
    return CONTROL.sub(pictured, "\n".join(filter(None, lines)))


def size_of(reply: Reply) -> int:
    return estimate_tokens(as_text(reply))


# The cap


def drop_last(items: list[Item]) -> bool:
    """Shorten a list, and say whether there was anything to lose."""
    had_items = bool(items)
    del items[-1 - len(items) // TRIM_SHARE :]
    return had_items


def shorter_text(text: str, excess: int) -> str:
    return clip(text, estimate_tokens(text) - excess, keep_end=True)


def shorter_object(values: Json, excess: int) -> Json:
    """An object whose largest entry is shortened or, if that leaves nothing of it, gone."""
    largest = max(reversed(values), key=lambda name: len(dump(values[name])))
    less = shorter_value(values[largest], excess)
    if less:
        return values | {largest: less}
    return {name: value for name, value in values.items() if name != largest}


def shorter_value(value: object, excess: int) -> object:
    if isinstance(value, dict) and value:
        return shorter_object(value, excess)
    if isinstance(value, str):
        return shorter_text(value, excess)
    if isinstance(value, list):
        return value[: -1 - len(value) // TRIM_SHARE]
    return None


def trim_fields(digest: Digest, excess: int) -> None:
    kept = shorter_object(digest.fields, excess)
    digest.missing += [name for name in digest.fields if name not in kept and name not in digest.missing]
    digest.fields = kept
    digest.fall_short("too_large")


def trim_rows(digest: Digest) -> None:
    if not drop_last(digest.rows or []):
        digest.columns = []
    digest.more = f"{len(digest.rows or []):,} of {digest.total_rows:,} rows."
    digest.fall_short("too_large")


def trim_digest(digest: Digest, excess: int) -> bool:
    """Take a little from the part that matters least, and say whether any was left to take."""
    if drop_last(digest.evidence):
        return True
    if digest.columns:
        trim_rows(digest)
        return True
    if digest.overview and digest.overview.text:
        digest.overview.text = digest.overview.text.rpartition("\n")[0]
        return True
    if digest.summary:
        digest.summary = shorter_text(digest.summary, excess)
        return True
    if digest.fields:
        trim_fields(digest, excess)
        return True
    return False


def trim_route(route: Route, excess: int) -> bool:
    """A match loses its tools before it goes."""
    if route.matches:
        return drop_last(route.matches[-1].tools) or drop_last(route.matches)
    if route.summary:
        route.summary = shorter_text(route.summary, excess)
        return True
    return False


def trim_until_it_fits(reply: Reply, limit: int, trim: Callable[[int], bool]) -> None:
    excess = size_of(reply) - limit
    while excess > 0 and trim(excess):
        excess = size_of(reply) - limit


def cap_route(route: Route, limit: int) -> None:
    excess = size_of(route) - limit
    if excess > 0:
        route.cut = excess
        trim_until_it_fits(route, limit, lambda excess: trim_route(route, excess))


def cap_digest(digest: Digest, limit: int) -> None:
    """Trim a digest until its text form fits, fields last. Tools and notes are asides, and go without a word."""
    size = size_of(digest)
    if size > limit:
        trim_until_it_fits(digest, limit, lambda _: drop_last(digest.tools) or drop_last(digest.notes))
        if size_of(digest) > limit:
            digest.cut = size - limit
            trim_until_it_fits(digest, limit, lambda excess: trim_digest(digest, excess))
        size = size_of(digest)
    digest.tokens.reply = size
