"""A diff: its files, with the lines added and removed."""

from __future__ import annotations

import re
from dataclasses import dataclass

from capabilities.common.jsondata import to_json
from capabilities.common.tokens import clip, estimate_tokens
from capabilities.engine.digest import Overview
from capabilities.engine.reading.evidence import counted, listing
from capabilities.engine.reading.rawfile import RawFile, printable

HUNK = re.compile(rb"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
STAT = re.compile(r" \S.* \| +(?:\d+ ?[-+]*|Bin .*)| \d+ files? changed.*|---")
PREAMBLE_SHARE = 0.5  # of the room
MAX_PREAMBLE_CHARS = 200  # that are read for each token of it
NAME_TOKENS = 30
CLOSING_TOKENS = 36


@dataclass
class Changed:
    line: int
    name: str
    added: int = 0
    removed: int = 0


@dataclass(frozen=True)
class DiffParts:
    files: list[Changed]
    total_files: int
    added: int
    removed: int


def file_name(header: bytes) -> str:
    return re.sub(r'^"?[ab]/|"?(?:\t.*)?$', "", header.decode("utf-8", "replace"))


def changed_files(raw: RawFile) -> list[Changed]:
    """A hunk says how many lines it has, so a removed line that begins with dashes is never taken for a header."""
    files: list[Changed] = []
    left = 0  # of the hunk's lines, counting each side
    is_named = False
    for number, line in enumerate(raw.lines(), raw.first_line):
        if left > 0 and line[:1] in b"+- ":
            files[-1].added += line.startswith(b"+")
            files[-1].removed += line.startswith(b"-")
            left -= 1 if line[:1] in (b"+", b"-") else 2
        elif files and (hunk := HUNK.match(line)):
            left = int(hunk[1] or 1) + int(hunk[2] or 1)
            is_named = False
        elif line.startswith(b"diff --git "):
            files.append(Changed(number, file_name(re.split(rb' (?="?b/)', line)[-1])))
            is_named = True
        elif line.startswith(b"+++ ") and not is_named:
            files.append(Changed(number - 1, file_name(line[4:])))
    return files


def preamble(raw: RawFile, files: list[Changed], tokens: int) -> str:
    """What stands before the first file, such as a commit's message, less a table of the files."""
    end = min(raw.line_start(files[0].line), raw.start + tokens * MAX_PREAMBLE_CHARS) if files else raw.start
    lines = printable(raw.text(raw.start, end)).splitlines()
    return clip("\n".join(line for line in lines if line.strip() and not STAT.fullmatch(line)), tokens)


def totals(files: list[Changed]) -> str:
    added = sum(file.added for file in files)
    removed = sum(file.removed for file in files)
    return f"Diff of {counted(len(files), 'file')}: +{added:,} -{removed:,}"


def diff_overview(raw: RawFile, tokens: int) -> Overview:
    files = changed_files(raw)
    largest = sorted(files, key=lambda file: -file.added - file.removed)
    texts = [f"{file.line}: {clip(file.name, NAME_TOKENS)} +{file.added:,} -{file.removed:,}" for file in largest]
    opening = preamble(raw, files, int(tokens * PREAMBLE_SHARE))
    lines = listing(texts, tokens - CLOSING_TOKENS - estimate_tokens(opening))
    closing = [f"{len(lines):,} of the files shown. The rest: raise max_tokens"] if len(lines) < len(files) else []
    parts = DiffParts(largest[: len(lines)], len(files), sum(f.added for f in files), sum(f.removed for f in files))
    return Overview("diff", "\n".join(filter(None, [opening, totals(files), *lines, *closing])), to_json(parts))
