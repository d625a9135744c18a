"""The one line of overview that comes with a lookup. It goes by the output's ends, and loads no table."""

from __future__ import annotations

import re
from collections.abc import Iterable

from capabilities.common.tokens import clip
from capabilities.engine.digest import Overview
from capabilities.engine.reading.evidence import counted, listing
from capabilities.engine.reading.fields import walk
from capabilities.engine.reading.keys import is_noise, usefulness
from capabilities.engine.reading.logs import LEVELS, MAX_LINE_BYTES, Counting, Tally, time_of
from capabilities.engine.reading.rawfile import RawFile
from capabilities.engine.reading.records import Records
from capabilities.engine.reading.shape import SAMPLE_BYTES, Shape

TITLE_TOKENS = 18
LINE_TOKENS = 24
EDGE_LINES = 200  # searched for the first time and the last
GLANCE_BYTES = 1 << 20  # a larger log is not counted for a lookup
MAX_RECORD_BYTES = 64 * 1024


def title_of(shape: Shape) -> str:
    lines = (line.strip("# \t\r") for line in shape.sample[:MAX_LINE_BYTES].decode("utf-8-sig", "replace").split("\n"))
    return clip(next((line for line in lines if re.search(r"\w", line)), ""), TITLE_TOKENS)


def first_time(lines: Iterable[bytes]) -> str | None:
    return next(filter(None, (time_of(line[:MAX_LINE_BYTES].decode("utf-8", "replace")) for line in lines)), None)


def time_span(raw: RawFile, shape: Shape) -> tuple[str | None, str | None]:
    tail = raw.read(max(raw.end - SAMPLE_BYTES, raw.start), raw.end).split(b"\n")
    return first_time(shape.sample.split(b"\n")[:EDGE_LINES]), first_time(tail[:-EDGE_LINES:-1])


def without_day(time: str, earlier: str) -> str:
    day, _, clock = time.rpartition(" ")
    return clock if day and ":" in clock and earlier.startswith(f"{day} ") else time


def log_heading(raw: RawFile, shape: Shape, levels: dict[str, int]) -> str:
    first, last = time_span(raw, shape)
    span = f", {first} to {without_day(last, first)}" if first and last else ""
    counts = ", ".join(f"{count:,} {level}" for level, count in levels.items())
    return f"Log of {counted(raw.line_count, 'line')}{span}. {counts}".strip()


def count_log(raw: RawFile, shape: Shape) -> Tally:
    return Counting(shape.sample).count(raw.lines(), raw.first_line)


def log_glance(raw: RawFile, shape: Shape) -> Overview:
    """One line. It has the counts of trouble only where they can be had at once."""
    if raw.end - raw.start > GLANCE_BYTES:
        return Overview("log", log_heading(raw, shape, {}))
    levels = count_log(raw, shape).levels
    trouble = ", ".join(f"{count:,} {level}" for level, count in levels.items() if level in LEVELS[:3])
    return Overview("log", f"Log with {trouble}." if trouble else log_heading(raw, shape, {}))


def first_keys(raw: RawFile, records: Records) -> list[str]:
    """The useful keys of the first record, without loading any table."""
    start, end = records.spans[0] if records.spans else records.body
    text = raw.text(start, min(end, start + MAX_RECORD_BYTES))
    if records.form != "json":
        text = text.partition("\n")[0]
    if records.form == "delimited":
        return [key.strip('"\r\ufeff ') for key in text.split(records.separator)]
    fields = [field for field in walk(text, (0, len(text))) if field.key and not is_noise(field.key, field.value)]
    return sorted(dict.fromkeys(field.key for field in fields), key=usefulness)


def records_line(raw: RawFile, records: Records) -> str:
    """A table's header, which comes with its rows, says enough."""
    keys = first_keys(raw, records) if records.form != "delimited" and records.count > 1 else []
    named = listing(keys, LINE_TOKENS)
    return f"Keys: {', '.join(named)}{', …' if named != keys else ''}" if named else ""


def glance(raw: RawFile, shape: Shape) -> Overview:
    if shape.name == "log":
        return log_glance(raw, shape)
    if shape.records:
        return Overview("records", records_line(raw, shape.records))
    if shape.name == "document":
        return Overview("document", f"Title: {title_of(shape)}")
    if shape.name == "diff":
        return Overview(
            "diff", clip(shape.sample[:MAX_LINE_BYTES].decode("utf-8", "replace").partition("\n")[0], LINE_TOKENS)
        )
    return Overview(shape.name, clip(shape.summary, LINE_TOKENS))
