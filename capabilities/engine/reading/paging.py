"""Signs that some records are one page of more, and the argument that gets the rest."""

from __future__ import annotations

import re

from capabilities.common.jsondata import Json, dump
from capabilities.engine.cards.model import loose_name
from capabilities.engine.reading.fields import Field, walk
from capabilities.engine.reading.rawfile import RawFile
from capabilities.engine.reading.records import Records
from capabilities.engine.reading.request import PAGE_SIZE, PAGE_START, Origin

ENVELOPE_BYTES = 8000  # on each side of the list
USUAL_SIZES = (10, 20, 25, 30, 50, 100, 200, 250, 500, 1000)  # of a page, where the tool does not say
CURSOR = re.compile(r"next(?:page)?(?:cursor|token|link|url|offset|marker)?|endcursor|continuation(?:token)?")
HAS_MORE = re.compile(r"has(?:more|next)(?:page|results)?|moreavailable|is?truncated")
TOTAL = re.compile(r"total(?:count|results|items|size|hits|records|entries)?|count")
NOTHING = ("null", '""', "false", "0")
MAX_CURSOR_CHARS = 120


def envelope(raw: RawFile, records: Records) -> list[Field]:
    """The fields that stand around an object's main list."""
    start, end = records.body
    before = raw.text(max(records.document[0], start - ENVELOPE_BYTES), start)
    text = before + "null" + raw.text(end, min(records.document[1], end + ENVELOPE_BYTES))
    return list(walk(text, (0, len(text)))) if records.form == "json" else []


def values_of(fields: list[Field], pattern: re.Pattern[str]) -> list[str]:
    return [field.value for field in fields if pattern.fullmatch(loose_name(field.key.rpartition(".")[2]))]


def totals_in(fields: list[Field]) -> list[int]:
    return [int(value) for value in values_of(fields, TOTAL) if re.fullmatch("[0-9]{1,15}", value)]


def parameter(paging: Json, pattern: re.Pattern[str]) -> str:
    return next((name for name in paging if pattern.fullmatch(loose_name(name))), "")


def next_argument(paging: Json, count: int, cursor: str) -> str:
    start = parameter(paging, PAGE_START)
    size = parameter(paging, PAGE_SIZE)
    so_far = paging.get(start)
    if start and "page" in start.lower() and "token" not in start.lower():
        return f"args {dump({start: (so_far if isinstance(so_far, int) else 1) + 1})}"
    if start and re.search("offset|skip|at$|index", start.lower()):
        return f"args {dump({start: (so_far if isinstance(so_far, int) else 0) + count})}"
    if cursor and len(cursor) <= MAX_CURSOR_CHARS:
        return f'args {{"{start}":{cursor}}}' if start else f"its next cursor, {cursor}"
    if size:
        return f"a larger `{size}`"
    return f"`{start}`" if start else "the source's next page"


def way_to_the_rest(paging: Json, count: int, cursor: str) -> str:
    advice = f"Get the rest with {next_argument(paging, count, cursor)}."
    size = parameter(paging, PAGE_SIZE)
    return f"{advice} A larger `{size}` gets more at once." if size and size not in advice else advice


def is_full_page(paging: Json, count: int) -> bool:
    size = paging.get(parameter(paging, PAGE_SIZE))
    if isinstance(size, int):
        return count == size
    return bool(paging) and count in USUAL_SIZES


def is_last_page(raw: RawFile, records: Records, origin: Origin) -> bool:
    """Whether the tool had room for more records, and the output shows no sign of any."""
    is_short = not records.is_single and records.count < origin.page_size
    return is_short and not origin.code and not more_pages(raw, records, origin.paging)


def more_pages(raw: RawFile, records: Records, paging: Json) -> str | None:
    """What to tell a host that computed over these records, if they are plainly not all. The output knows best."""
    fields = envelope(raw, records)
    cursors = values_of(fields, CURSOR)
    flags = values_of(fields, HAS_MORE)
    totals = totals_in(fields)
    signs = flags or cursors
    total = max(totals, default=0)
    is_sure = total > records.count or any(sign not in NOTHING for sign in signs)
    if not is_sure and (signs or totals or not is_full_page(paging, records.count)):
        return None
    share = f"{records.count:,} of {total:,} records" if total > records.count else f"{records.count:,} records"
    cursor = next((value for value in cursors if value not in NOTHING), "")
    return f"This {'is' if is_sure else 'may be'} one page: {share}. {way_to_the_rest(paging, records.count, cursor)}"
