"""Answers a question about the project in one reply's worth of lines, most useful first."""

from __future__ import annotations

import re

from codebase.brevity import cut, tokens_in
from codebase.definitions import Definitions
from codebase.excerpts import Excerpts
from codebase.index import Index
from codebase.links import language_of
from codebase.outline import symbol_at
from codebase.project_files import is_within
from codebase.question import folder_in
from codebase.rank import Hit, Search
from codebase.report import NoteLines, imported_by, problem_lines, span

REPLY_TOKENS = 900  # under the card's cap, a search that prints no more reaches the host whole, and in our order
HIT_TOKENS = 300  # for the lines round the best hit
VALUE_TOKENS = 60  # for a constant whose name fits the question
LIST_TOKENS = 280  # for the lines that name the files
SHOWN_FILES, NAMED_FILES = 5, 5  # with their evidence; then by name alone
FILES_AFTER_A_DEFINITION = 2
SHOWN_SYMBOLS, SHOWN_PROBLEMS, LINE_CHARACTERS = 2, 2, 90  # on one line


def find_files(index: Index, question: str, within: str = "") -> list[str]:
    """Definitions and callers of the names in the question, then the best files for its other words.

    `within` is a file or folder of the index to keep to. Without it, the question may name a folder.
    """
    if not within:
        within, question = folder_in(question, index.lengths)
    search, notes = Search(index, question, within), NoteLines(index.root)
    unread = {path: why for path, why in index.problems.items() if is_within(path, within) or path not in index.lengths}
    closing = [*notes.problems, *problem_lines(unread, SHOWN_PROBLEMS)]
    room = REPLY_TOKENS - tokens_in(closing)
    defined = Definitions(search, question)
    lines = defined.lines(notes, room)
    named = [path for path in named_files(index, question) if is_within(path, within)]
    covered = {*named, *(path for path, _ in defined.shown)}
    hits = [*map(search.read, named)]
    if not defined.is_enough:
        hits += [hit for hit in search.best() if hit.path not in covered]
    if lines:
        lines += hit_lines(index, notes, hits, FILES_AFTER_A_DEFINITION, room - tokens_in(lines))
    elif hits:
        lines = [hit_line(index, hits[0]), *notes.about(hits[0].path)]
        others = hit_lines(index, notes, hits[1:], SHOWN_FILES - 1, LIST_TOKENS - tokens_in(lines))
        lines += hit_code(index, hits[0]) + others
    else:
        count = sum(is_within(path, within) for path in index.lengths)
        lines = [f"None of the {count:,} files in {within or index.root} has these words. Try others."]
    return lines + closing


def hit_lines(index: Index, notes: NoteLines, hits: list[Hit], shown: int, room: int) -> list[str]:
    """A line for each of the first files while there is room, and a few more by name."""
    lines: list[str] = []
    for hit in hits[:shown]:
        longer = [*lines, hit_line(index, hit), *notes.about(hit.path)]
        if tokens_in(longer + also_lines(hits[1:])) > room:
            break
        lines, hits = longer, hits[1:]
    return lines + also_lines(hits)


def hit_code(index: Index, hit: Hit) -> list[str]:
    """The lines round a hit, after the value of a constant if that is the name which fits best."""
    if not hit.line:
        return []
    symbols = index.symbols(hit.path)
    excerpts = Excerpts(index.lines(hit.path), symbols)
    holder = symbol_at(symbols, hit.line)
    fitting = [symbol for symbol in hit.symbols if symbol.kind != "variable"]
    if fitting and not holder:  # the hit is in the file's introduction or its imports
        code = excerpts.body(fitting[0], HIT_TOKENS)
    else:
        code = excerpts.around(hit.line, holder, HIT_TOKENS)
    constants = [symbol for symbol in hit.symbols[:1] if symbol.kind == "variable"]
    value = [line for symbol in constants for line in excerpts.whole(symbol, VALUE_TOKENS)]
    return code if set(map(str.strip, value)) <= set(map(str.strip, code)) else value + code


def named_files(index: Index, question: str) -> list[str]:
    """The files whose name, with its ending, is in the question."""
    words = {
        "/" + word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./-]+", question) if "." in word[:-1]
    }
    found = [path for path in index.lengths if f"/{path}".endswith(tuple(words))]
    return sorted(found, key=lambda path: (f"/{path}" not in words, path.count("/"), path))[:SHOWN_FILES]


def hit_line(index: Index, hit: Hit) -> str:
    around = symbol_at(index.symbols(hit.path), hit.line)
    by_name = {symbol.name: symbol for symbol in (*hit.symbols[:1], *filter(None, [around]), *hit.symbols)}
    symbols = list(by_name.values())[:SHOWN_SYMBOLS]
    parts = [
        hit.path,
        ", ".join(f"{symbol.name} {span(symbol)}" for symbol in symbols),
        f"{hit.line}: {cut(hit.text, LINE_CHARACTERS)}" if hit.line else "",
        imported_by(index, hit.path) if language_of(hit.path) else "",
    ]
    return " | ".join(filter(None, parts))


def also_lines(hits: list[Hit]) -> list[str]:
    return ["Also: " + ", ".join(hit.path for hit in hits[:NAMED_FILES])] if hits else []
