"""Print what differs between two files, or two folders, as a unified diff. Documents are compared by their text."""

from __future__ import annotations

import argparse
import difflib
import filecmp
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from capabilities.common.errors import ToolError
from capabilities.common.textio import check_encoding
from documents.folders import folder_name
from documents.formats import as_note
from documents.search import searched_contents
from documents.sources import Source, encoding_remark, file_source, is_plain, own_text, printable
from script import run

MAX_CHARACTERS = 64 << 20  # of one file: both are held in memory, line by line


def lines_of(source: Source, encoding: str) -> list[str]:
    pieces, size = [], 0
    for piece in own_text(source, encoding):
        pieces.append(piece)
        size += len(piece)
        if size > MAX_CHARACTERS:
            raise ToolError(f"{source.name} has over {MAX_CHARACTERS >> 20} MB of text to compare. Name a part of it.")
    text = "".join(pieces)
    return re.split(r"\r?\n", re.sub(r"\r?\n\Z", "", text)) if text else []


def file_diff(old: str | Path, new: str | Path, encoding: str) -> Iterator[str]:
    """Nothing, if the files have the same bytes."""
    sources = file_source(old), file_source(new)
    if filecmp.cmp(old, new, shallow=False):
        return
    first, second = (printable(source.name) for source in sources)
    before, after = (lines_of(source, encoding) for source in sources)
    yield from (as_note(encoding_remark(source, encoding)) for source in sources if is_plain(source))
    if before == after:
        yield f"{first} and {second} have the same text. They differ in line ends, encoding or formatting.\n"
        return
    yield f"diff --git a/{first} b/{second}\n"
    yield from (f"{line}\n" for line in difflib.unified_diff(before, after, f"a/{first}", f"b/{second}", lineterm=""))


def folder_diff(old: str, new: str, encoding: str) -> Iterator[str]:
    before, after = (searched_contents(path, ignored=False) for path in (old, new))
    for one, other in ((before, after), (after, before)):
        if omissions := one.omissions():
            yield as_note(f"not compared in {folder_name(one.folder)}: {'; '.join(omissions)}.")
        alone = sorted(one.files.keys() - other.files.keys())
        yield from (f"Only in {folder_name(one.folder)}: {printable(name)}\n" for name in alone)
    for name in sorted(before.files.keys() & after.files.keys()):
        try:
            yield from file_diff(before.folder / name, after.folder / name, encoding)
        except ToolError as error:
            yield as_note(printable(f"the two {name} may differ: {error.summary}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the older file or folder")
    parser.add_argument("other", help="the newer one")
    parser.add_argument("--encoding", default="", help="such as cp1251, for text that is not UTF-8 or UTF-16")
    options = parser.parse_args()
    check_encoding(options.encoding)
    compare = folder_diff if os.path.isdir(options.path) and os.path.isdir(options.other) else file_diff
    lines = list(compare(options.path, options.other, options.encoding))
    sys.stdout.write("".join(lines) or "The two are the same.\n")


if __name__ == "__main__":
    run(main)
