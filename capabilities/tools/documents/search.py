"""Searches the files of a folder, and prints a JSON record for each line that matches."""

from __future__ import annotations

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from capabilities.common.errors import ToolError
from capabilities.common.textio import check_encoding
from codebase.gitignore import is_ignored, parse_rules
from codebase.project_files import list_project
from documents.folders import IGNORED, Contents, folder_name, guarded_folder, walk
from documents.formats import as_note
from documents.queries import Query
from documents.sources import (
    OFFICE_SUFFIXES,
    Source,
    encoding_remark,
    file_source,
    is_plain,
    kind_of,
    own_text,
    printable,
)

MAX_HITS = 200_000  # they are held until the note above them is known
FEW_HITS = 10  # which can be counted by eye
LEADERS = 3  # files with the most hits, named in the note
LINE_CHARACTERS = 400  # of a longer line, the part round the match
MAX_BLOCK = 4 << 20  # characters of one line that are searched at once
OVERLAP = 2000  # so that a match is found across the cut in such a line
NOT_TEXT = "not text"


def blocks(pieces: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Runs of whole lines, each with the number of its first."""
    number, held = 1, ""
    for piece in pieces:
        held += piece
        if "\n" in piece:
            block, _, held = held.rpartition("\n")
            yield number, block + "\n"
            number += block.count("\n") + 1
        elif len(held) > MAX_BLOCK:
            yield number, held
            held = held[-OVERLAP:]
    if held:
        yield number, held


def around(line: str, at: int) -> str:
    if len(line) <= LINE_CHARACTERS:
        return line.strip()
    start = max(min(at - LINE_CHARACTERS // 4, len(line) - LINE_CHARACTERS), 0)
    end = start + LINE_CHARACTERS
    return "…" * (start > 0) + line[start:end].strip() + "…" * (end < len(line))


@dataclass
class Search:
    """Keeps the lines that have the most of the query's words."""

    query: Query
    encoding: str
    records: list[str] = field(default_factory=list)
    lacking: int = sys.maxsize  # how many of the words they lack
    weaker: int = 0  # lines that have fewer
    searched: int = 0
    files_hit: Counter[str] = field(default_factory=Counter)
    is_cut: bool = False
    remarks: list[str] = field(default_factory=list)
    in_windows: list[str] = field(default_factory=list)

    def add(self, name: str, number: int, text: str, lacking: int) -> None:
        if lacking < self.lacking:
            self.weaker += len(self.records)
            self.records, self.files_hit, self.lacking, self.is_cut = [], Counter(), lacking, False
        if lacking > self.lacking:
            self.weaker += 1
        elif len(self.records) == MAX_HITS:
            self.is_cut = True
        else:
            record = {"file": name, "line": number, "text": text}
            self.records.append(json.dumps(record, ensure_ascii=False, separators=(",", ":")))
            self.files_hit[name] += 1

    @property
    def is_full(self) -> bool:
        return self.is_cut and not self.lacking

    def read(self, source: Source) -> None:
        last = 0
        for first, block in blocks(own_text(source, self.encoding)):
            for index, line, at, lacking in self.query.hits(block):
                if first + index > last:
                    last = first + index
                    self.add(source.name, last, around(line, at), lacking)
            if self.is_full:
                break
        self.searched += 1
        if is_plain(source) and encoding_remark(source, self.encoding):
            self.in_windows.append(source.name)

    def read_folder(self, contents: Contents, is_chosen: Callable[[str], bool]) -> None:
        left_out = contents.left_out.items()
        contents.left_out = {name: why for name, why in left_out if name.endswith("/") or is_chosen(name)}
        for name in sorted(filter(is_chosen, contents.files)):
            if self.is_full:
                break
            try:
                source = file_source(contents.folder / name)
                kind = kind_of(source)
                if kind == "binary" or (kind == "zip" and not name.lower().endswith(OFFICE_SUFFIXES)):
                    contents.left_out[name] = NOT_TEXT
                else:
                    self.read(source)
            except ToolError as error:
                contents.left_out[name] = cause_of(error, name)
        if omissions := contents.omissions():
            way = " Give ignored=true for the ignored." if IGNORED in contents.left_out.values() else ""
            self.remarks.append(f"Not searched: {'; '.join(omissions)}.{way}")

    def caveats(self) -> list[str]:
        remarks = []
        if self.weaker:
            remarks.append(f"Left out, with fewer of the words: {self.weaker:,}. Put `or` between words to get them.")
        if self.is_cut:
            remarks.append(f"The search stopped at {MAX_HITS:,} lines, so counts are too low. Narrow it.")
        if self.in_windows:
            count, first = len(self.in_windows), printable(self.in_windows[0])
            remarks.append(f"Not UTF-8, so read as Windows-1252: {count:,} ({first}). `encoding` names another.")
        return remarks + self.remarks

    def note(self) -> str:
        """One line, so that the records are all the rest."""
        found = f"{len(self.records):,}, in {len(self.files_hit):,} of {self.searched:,} files."
        if len(self.files_hit) > 1 and len(self.records) > FEW_HITS:
            found += f" Most: {', '.join(f'{name} {count:,}' for name, count in self.files_hit.most_common(LEADERS))}."
        summary = f"lines with {self.query}: {found}"
        if self.lacking:
            summary = f"no line has {self.query}. Lines with {len(self.query.needles) - self.lacking} of those: {found}"
        return printable(" ".join([summary, *self.caveats()]))


def cause_of(error: ToolError, name: str) -> str:
    """An error's first sentence without the file's name, so that files which fail alike are counted together."""
    return error.summary.rpartition(name)[2].strip(" :").partition(". ")[0]


def glob_filter(glob: str, folder: Path) -> Callable[[str], bool]:
    """Patterns as in .gitignore, parted by commas, with `{a,b}` for either. `!` leaves files out."""
    patterns = []
    for written in re.findall(r"(?:\{[^{}]*\}|[^,])+", glob):
        pattern = written.strip().removeprefix("./").removeprefix(folder_name(folder))
        pattern = "*" + pattern if re.fullmatch(r"\.\w+", pattern) else re.sub(r"/$", "/**", pattern)
        braces = re.fullmatch(r"(.*?)\{([^{}]*)\}(.*)", pattern)
        patterns += [braces[1] + one + braces[3] for one in braces[2].split(",")] if braces else [pattern]
    if all(pattern.startswith("!") for pattern in patterns):
        patterns.insert(0, "*")
    rules = parse_rules("\n".join(patterns))
    return lambda name: is_ignored(rules, name, False)


def searched_contents(path: str, ignored: bool) -> Contents:
    """What .gitignore leaves, less installed packages. A folder that it empties was named for what it ignores."""
    folder = guarded_folder(path)
    listing = None if ignored else list_project(folder)
    if listing is None or all(PurePosixPath(name).name.startswith(".") for name in listing.files):
        contents = walk(folder, lambda name: PurePosixPath(name).name != ".git")
    else:
        kept = {*listing.files, *listing.problems}
        kept.update([f"{parent}/" for name in kept for parent in PurePosixPath(name).parents])
        contents = walk(folder, kept.__contains__)
    for name in (".git/", ".git"):  # which nobody expects to be searched
        contents.left_out.pop(name, None)
    return contents


def print_search(paths: list[str], query: Query, glob: str, encoding: str, ignored: bool) -> None:
    check_encoding(encoding)
    search = Search(query, encoding)
    for path in paths:
        if os.path.isdir(path):
            contents = searched_contents(path, ignored)
            search.read_folder(contents, glob_filter(glob, contents.folder))
        else:
            search.read(file_source(path))
    if search.records:
        sys.stdout.writelines([as_note(search.note()), *(f"{record}\n" for record in search.records)])
    else:  # with nothing on standard output, the server says `not_found`
        print(f"No line has {query}. Files searched: {search.searched:,}.", *search.caveats(), file=sys.stderr)
