"""A folder at a glance: its size, the lead of its README, and its entries as CSV."""

from __future__ import annotations

import csv
import io
import re
from collections import defaultdict

from capabilities.common.errors import ToolError
from capabilities.common.textio import text_codec
from documents.folders import Contents, folder_name, guarded_folder, walk
from documents.formats import as_note
from documents.sources import file_source, printable

README = re.compile(r"readme(\.(md|markdown|rst|txt|adoc|org))?", re.IGNORECASE)
LEAD_CHARACTERS = 400
NAMES_IN_ALL = 40  # of what the folders hold, shared among them: about 150 tokens
NO_PROSE = re.compile(r"<!--.*?(-->|\Z)|```.*?(```|\Z)|\A---\n.*?\n---\n|<[^<>]*>|^\.\. .*?(\n\n|\Z)", re.S | re.M)
PICTURE = re.compile(r"\[?!\[[^][]*\](\([^()]*\)|\[[^][]*\])(\](\([^()]*\)|\[[^][]*\]))?")  # a badge is one in a link


def readable_size(size: float) -> str:
    for unit in ("bytes", "KB", "MB", "GB"):
        if size < 1000 or unit == "GB":
            break
        size /= 1000
    return f"{size:,.0f} bytes" if unit == "bytes" else f"{size:,.1f} {unit}"


def lead(text: str) -> str:
    """A README's title and what stands before its next heading, without badges, markup or code."""
    text = PICTURE.sub("", NO_PROSE.sub(" ", text.replace("\r\n", "\n")))
    text = re.sub(r"\[([^][]*)\]\([^()]*\)", r"\1", text)
    kept: list[str] = []
    for line in map(str.strip, text.splitlines()):
        if line.startswith("#") and len(kept) > 1:
            break
        if re.search(r"\w", line):
            kept.append(line.strip("# ") + ":" if line.startswith("#") else line)
    words = " ".join(" ".join(kept).split()).removesuffix(":")
    return words if len(words) <= LEAD_CHARACTERS else words[:LEAD_CHARACTERS].rsplit(" ", 1)[0] + " …"


def readme_line(contents: Contents) -> str:
    name = next(filter(README.fullmatch, contents.files), None)
    if name is None:
        return ""
    try:
        source = file_source(contents.folder / name)
        text = source.sample.decode(*text_codec(name, source.size, source.sample, ""))
    except ToolError as error:
        return as_note(error.summary)
    return f"{name}: {printable(lead(text))}\n"


def entry_rows(contents: Contents) -> list[tuple[str, int, int, str]]:
    """Folders first, each with all that lies below it summed up, and the names of its own entries."""
    sizes: dict[str, list[int]] = {name: [] for name in contents.folders if name.count("/") == 1}
    children: dict[str, list[str]] = defaultdict(list)
    for name in (*contents.folders, *contents.files):
        top, slash, rest = name.partition("/")
        if rest and name in contents.files:
            sizes[top + slash].append(contents.files[name])
        if rest and "/" not in rest[:-1] and not top.startswith("."):
            children[top + slash].append(rest)
    shown = NAMES_IN_ALL // max(len(children), 1)
    rows = []
    for name, inside in sizes.items():
        names = children[name][:shown] + ["…"] * (0 < shown < len(children[name]))
        rows.append((name, sum(inside), len(inside), " ".join(names)))
    return rows + [(name, size, 1, "") for name, size in contents.files.items() if "/" not in name]


def layout_text(path: str) -> str:
    contents = walk(guarded_folder(path))
    size = readable_size(sum(contents.files.values()))
    counts = f"files: {len(contents.files):,}; folders: {len(contents.folders):,}"
    text = io.StringIO()
    text.write(f"{folder_name(contents.folder)} holds {'over ' if contents.is_cut else ''}{size} in all ({counts})\n")
    if omissions := contents.omissions():
        text.write(as_note(f"left out: {'; '.join(omissions)}."))
    text.write(readme_line(contents))
    rows = [(printable(name), size, count, printable(held)) for name, size, count, held in entry_rows(contents)]
    csv.writer(text, lineterminator="\n").writerows([("name", "bytes", "files", "holds"), *rows])
    return text.getvalue()
