"""Answers a question about the project in one reply's worth of lines, most useful first."""

from __future__ import annotations

import posixpath
import re

from capabilities.common.tokens import estimate_tokens
from codebase.brevity import cut, some
from codebase.callers import Caller, Callers
from codebase.index import Index
from codebase.links import language_of
from codebase.outline import Symbol, symbol_at
from codebase.question import names_in
from codebase.rank import Hit, Search, is_test
from codebase.report import (
    LEGEND,
    NoteLines,
    imported_by,
    problem_lines,
    sites_by_file,
    span,
)

REPLY_TOKENS = 390  # a search that prints no more than this reaches the host whole, and in our order
LINE_TOKENS = 4  # for the number that a line gets when it comes up as a passage
SHOWN_FILES, NAMED_FILES = 5, 5  # with their evidence; then by name alone
SHOWN_DEFINITIONS, FILES_AFTER_A_DEFINITION = 5, 2
SHOWN_SYMBOLS, SHOWN_PROBLEMS, LINE_CHARACTERS = 2, 2, 90  # on one line


def find_files(index: Index, question: str) -> list[str]:
    """Definitions and callers of the names in the question, then the best files for its words."""
    search, notes = Search(index, question), NoteLines(index.root)
    defined = list(dict.fromkeys(found for name in names_in(question) for found in definitions_of(index, name)))
    defined.sort(key=lambda found: (is_test(found[0]), found[1].kind == "variable", -search.score(found[0]), found))
    lines, named = definition_lines(index, notes, defined), named_files(index, question)
    covered = {*named, *(path for path, _ in defined[:SHOWN_DEFINITIONS])}
    hits = [*map(search.read, named), *(hit for hit in search.best() if hit.path not in covered)]
    if not lines and not hits:
        lines = [f"None of the {len(index.lengths):,} files in {index.root} has these words. Try others."]
    closing = [*notes.problems, *problem_lines(index.problems, SHOWN_PROBLEMS)]
    for hit in hits[: FILES_AFTER_A_DEFINITION if defined else SHOWN_FILES]:
        longer = [*lines, hit_line(index, hit), *notes.about(hit.path)]
        if lines and estimate_tokens("\n".join(longer + also_lines(hits[1:]) + closing)) > REPLY_TOKENS:
            break
        lines, hits = longer, hits[1:]
    return lines + also_lines(hits) + closing


def definitions_of(index: Index, name: str) -> list[tuple[str, Symbol]]:
    """`total`, `Cart.total` and `shop.Cart.total` all find the method. The exact spelling is preferred."""
    *owners, short_name = name.split(".")
    found = [
        (path, symbol)
        for path in index.defining_files(short_name)
        for symbol in index.symbols(path)
        if symbol.short_name.lower() == short_name.lower()
        and set(owners) <= {*symbol.name.split("."), *posixpath.splitext(path)[0].split("/")}
    ]
    exact = [(path, symbol) for path, symbol in found if symbol.short_name == short_name] or found
    whole = [(path, symbol) for path, symbol in exact if f".{name}".endswith(f".{symbol.name}")]
    return whole if owners and whole else exact


def definition_lines(index: Index, notes: NoteLines, defined: list[tuple[str, Symbol]]) -> list[str]:
    """Each definition, then all the callers. If the best has none and its name is rare, the lines that name it."""
    lines: list[str] = []
    uses: list[tuple[str, list[Caller]]] = []
    for path, symbol in defined[:SHOWN_DEFINITIONS]:
        finder = Callers(index, path)
        callers = finder.of(symbol)
        found = callers or (finder.mentions(symbol) if not uses and len(defined) <= SHOWN_DEFINITIONS else [])
        count = f"calls to it: {len(callers)}" if callers else "no calls found"
        lines.append(
            f"{path}:{span(symbol)} defines {symbol.kind} {symbol.name} | {count} | {imported_by(index, path)}"
        )
        lines += notes.about(path)
        which = symbol.name
        if len(defined) > 1:  # lines that fit several namesakes are then the same, and are given once
            which = f"{which} of {path}" if any(caller.certain for caller in callers) else symbol.short_name
        uses.append((f"calls {which}" if callers else f"names {which}", found))
    if others := defined[SHOWN_DEFINITIONS:]:
        lines.append("Also defined at " + some([f"{path}:{symbol.first}" for path, symbol in others], NAMED_FILES))
    if not all(caller.certain for _, found in uses for caller in found):
        lines.append(LEGEND)
    return lines + use_lines(uses, REPLY_TOKENS - estimate_tokens("\n".join(lines)))


def use_lines(uses: list[tuple[str, list[Caller]]], room: int) -> list[str]:
    """A line for each file while there is room. The rest share one line, so that they cannot crowd out the first."""
    lines: list[str] = []
    rest: dict[str, None] = {}
    for relation, found in uses:
        for path, sites in sites_by_file(found):
            line = f"{path} {relation}: {sites}"
            if line in lines:
                continue
            room -= estimate_tokens(line) + LINE_TOKENS
            if room >= 0 or not lines:
                lines.append(line)
            else:
                rest[f"{path}: {sites}" if len(uses) == 1 else line] = None
    return lines + [f"And {len(rest)} more: " + "; ".join(rest)] * bool(rest)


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
