"""The shape of an output. It is recognised once, and the overview, SQL, fields and the search all go by it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from capabilities.engine.reading import failures
from capabilities.engine.reading.logs import CAUSE, DETAIL, entry_of
from capabilities.engine.reading.rawfile import RawFile
from capabilities.engine.reading.records import Records, find_json, find_table

SAMPLE_BYTES = 128 * 1024
SAMPLE_LINES = 300
CLOSING_LINES = 12  # among which a run's summary stands
LOG_SHARE = 0.6  # of the unindented lines, which must have a time or a level
PROSE_SHARE = 0.25  # of the text, which must be in long lines of words
PROSE_WORDS = 9
PROSE_CHARS = 40  # in a script without spaces
MAX_SYMBOL_SHARE = 0.04  # of a line of prose; code has more
DIFF_SHARE = 0.8
DIFF_START = re.compile(r"^diff --git |^--- \S.*\n\+\+\+ \S.*\n@@ ", re.MULTILINE)
DIFF_LINE = re.compile(r"[-+ @\\]|\Z|diff |index |(?:new|deleted) file|Binary |similarity |rename |Only in ")
SYMBOL = re.compile(r"[(){}\[\]=_<>]")


@dataclass
class Shape:
    name: Literal["records", "log", "run", "document", "diff", "text"]
    sample: bytes  # the output's start
    records: Records | None = None  # a log in JSON Lines has them too
    summary: str = ""  # the line that closes a run


def is_log(lines: list[str]) -> bool:
    heads = [line for line in lines if not DETAIL.match(line) and not CAUSE.match(line)]
    sampled = heads[:: len(heads) // SAMPLE_LINES + 1]
    entries = sum(entry_of(line) is not None for line in sampled)
    return entries > 0 and entries >= LOG_SHARE * len(sampled)


def is_prose(line: str) -> bool:
    is_long = len(line.split()) >= PROSE_WORDS or (len(line) >= PROSE_CHARS and len(line.encode()) > 2 * len(line))
    return is_long and len(SYMBOL.findall(line)) <= MAX_SYMBOL_SHARE * len(line) + 2


def is_document(lines: list[str]) -> bool:
    return sum(map(len, filter(is_prose, lines))) > PROSE_SHARE * sum(map(len, lines))


def is_diff(text: str) -> bool:
    start = DIFF_START.search(text)
    lines = text[start.start() :].split("\n") if start else []
    return bool(start) and sum(DIFF_LINE.match(line) is not None for line in lines) >= DIFF_SHARE * len(lines)


def closing_summary(closing: list[str]) -> str:
    return next(filter(failures.SUMMARY.match, reversed(closing[-CLOSING_LINES:])), "").strip("= \t")


def text_shape(raw: RawFile, sample: bytes) -> Shape:
    """The shape of what is not JSON. The order matters: a table may have times, and a test run tabs."""
    text = sample.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    lines = text.split("\n")
    tail = raw.read(max(raw.end - SAMPLE_BYTES, raw.start), raw.end).rstrip().split(b"\n")
    closing = [line for _, line in failures.plain_lines(tail[-SAMPLE_LINES:], 0)]
    if is_diff(text):
        return Shape("diff", sample)
    if summary := closing_summary(closing):
        return Shape("run", sample, summary=summary)
    if table := find_table(raw, sample, needs_header=True):
        return Shape("records", sample, table)
    if is_log(lines):
        return Shape("log", sample)
    marks = sum(failures.is_marked(line[: failures.MAX_LINE_CHARS]) for line in [*lines[:SAMPLE_LINES], *closing])
    if not marks and (table := find_table(raw, sample, needs_header=False)):
        return Shape("records", sample, table)
    if marks < CLOSING_LINES and is_document(lines):
        return Shape("document", sample)
    return Shape("run" if marks else "text", sample)


def recognise(raw: RawFile) -> Shape:
    sample = raw.read(raw.start, min(raw.start + SAMPLE_BYTES, raw.end))
    records = find_json(raw, sample)
    if not records:
        return text_shape(raw, sample)
    lines = sample[records.body[0] - raw.start :].decode("utf-8", "replace").split("\n")
    return Shape("log" if records.form == "lines" and is_log(lines) else "records", sample, records)
