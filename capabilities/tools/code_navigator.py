"""Find the files for a concept or a name, or describe one file, in the project that is the working folder."""

from __future__ import annotations

import argparse
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from code_callers import Caller, Callers
from code_index import Index, index_one_file, open_index
from code_links import language_of
from code_outline import Symbol, symbol_at
from code_question import names_in
from code_rank import Hit, Search, is_test
from guards import is_secret
from notes import Notebook
from script import ToolError, run
from tokens import estimate_tokens

REPLY_TOKENS = 390  # a search that prints no more than this reaches the host whole, and in our order
SHOWN_FILES, NAMED_FILES = 5, 5  # with their evidence; then by name alone
SHOWN_DEFINITIONS = 5
SHOWN_SYMBOLS, SHOWN_IMPORTERS, SHOWN_PROBLEMS = 2, 2, 2  # on one line of a search
LINE_CHARACTERS, NOTE_CHARACTERS = 90, 300
CALLERS_ON_A_LINE = 4  # beside a symbol; the rest follow the outline
LEGEND = "? marks a call that matches by the method's name only."


def find_files(index: Index, question: str) -> Iterator[str]:
    """Definitions and callers of the names in the question, then the best files for its words."""
    search, notes = Search(index, question), NoteLines(index.root)
    lines = [line for name in names_in(question) for line in symbol_lines(index, search, notes, name)]
    defining = {line.partition(":")[0] for line in lines}
    named = named_files(index, question)
    hits = [*map(search.read, named), *(hit for hit in search.best() if hit.path not in {*defining, *named})]
    if not lines and not hits:
        lines = [f"None of the {len(index.lengths):,} files in {index.root} has these words. Try others."]
    closing = [*notes.problems, *problem_lines(index.problems, SHOWN_PROBLEMS)]
    for shown in range(SHOWN_FILES + 1):
        entry = [hit_line(index, hits[0]), *notes.about(hits[0].path)] if hits and shown < SHOWN_FILES else []
        also = ["Also: " + ", ".join(hit.path for hit in hits[:NAMED_FILES])] if hits else []
        if not entry or lines and estimate_tokens("\n".join(lines + entry + also + closing)) > REPLY_TOKENS:
            break
        lines, hits = lines + entry, hits[1:]
    yield from lines + also + closing


def named_files(index: Index, question: str) -> list[str]:
    """The files whose name, with its ending, is in the question."""
    words = {
        "/" + word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./-]+", question) if "." in word[:-1]
    }
    found = [path for path in index.lengths if f"/{path}".endswith(tuple(words))]
    return sorted(found, key=lambda path: (f"/{path}" not in words, path.count("/"), path))[:SHOWN_FILES]


def symbol_lines(index: Index, search: Search, notes: NoteLines, name: str) -> Iterator[str]:
    """Where a name is defined, and all its callers."""
    found = sorted(definitions_of(index, name), key=lambda pair: (is_test(pair[0]), -search.score(pair[0]), pair))
    shown = [(path, symbol, Callers(index, path).of(symbol)) for path, symbol in found[:SHOWN_DEFINITIONS]]
    for path, symbol, callers in shown:
        calls = f"calls to it: {len(callers)}" if callers else "no calls found"
        yield f"{path}:{span(symbol)} defines {symbol.kind} {symbol.name} | {calls} | {imported_by(index, path)}"
        yield from notes.about(path)
    if others := found[SHOWN_DEFINITIONS:]:
        yield f"{name} is also defined at " + some([f"{path}:{symbol.first}" for path, symbol in others], NAMED_FILES)
    if not all(caller.certain for _, _, callers in shown for caller in callers):
        yield LEGEND
    for path, symbol, callers in shown:
        yield from caller_lines(f"{symbol.name} of {path}" if len(shown) > 1 else symbol.name, callers)


def definitions_of(index: Index, name: str) -> list[tuple[str, Symbol]]:
    """`total`, `Cart.total` and `shop.Cart.total` all find the method. The exact spelling is preferred."""
    *owners, short_name = name.split(".")
    found = [
        (path, symbol)
        for path, symbol in index.definitions(short_name)
        if set(owners) <= {*symbol.name.split("."), *posixpath.splitext(path)[0].split("/")}
    ]
    exact = [(path, symbol) for path, symbol in found if symbol.short_name == short_name] or found
    whole = [(path, symbol) for path, symbol in exact if f".{name}".endswith(f".{symbol.name}")]
    return whole if owners and whole else exact


def hit_line(index: Index, hit: Hit) -> str:
    around = symbol_at(index.symbols(hit.path), hit.line)
    symbols = list(dict.fromkeys([*hit.symbols[:1], *filter(None, [around]), *hit.symbols]))[:SHOWN_SYMBOLS]
    parts = [
        hit.path,
        ", ".join(f"{symbol.name} {span(symbol)}" for symbol in symbols),
        f"{hit.line}: {cut(hit.text, LINE_CHARACTERS)}" if hit.line else "",
        imported_by(index, hit.path) if language_of(hit.path) else "",
    ]
    return " | ".join(filter(None, parts))


def describe_file(project: Index, file: Path) -> Iterator[str]:
    """The file's notes and relations, then its outline, then the callers that the outline had no room for."""
    path = os.path.relpath(file, project.root)
    index, key = (project, path) if path in project.lengths else (index_one_file(file), file.name)
    symbols, notes, lines = index.symbols(key), NoteLines(project.root), index.lines(key)
    size = f"{len(lines) - (lines[-1] == ''):,} lines" if any(lines) else f"{file.stat().st_size:,} bytes"
    outlined = f"{len(symbols)} symbols" if language_of(key) else "not in a language that is outlined"
    yield f"{path}: {size}, {outlined}"
    yield from problem_lines({path: index.problems[key]} if key in index.problems else {}, 1)
    yield from (*notes.about(path), *notes.problems)
    if imported := dict.fromkeys(link.target or link.module for link in index.links(key) if link.target != key):
        yield "imports " + ", ".join(sorted(imported, key=lambda name: name not in index.lengths))
    if index is not project:
        yield "It is ignored or outside the project, so importers and callers in other files are not known."
    elif language_of(key):
        yield imported_by(index, key, shown=None)
    yield from outline_lines(index, key)
    yield from problem_lines({other: why for other, why in project.problems.items() if other != path}, None)


def outline_lines(index: Index, path: str) -> Iterator[str]:
    finder = Callers(index, path)
    callers = {symbol: in_order(finder.of(symbol)) for symbol in index.symbols(path)}
    variables = [symbol for symbol in callers if symbol.kind == "variable" and not callers[symbol]]
    if not all(caller.certain for found in callers.values() for caller in found):
        yield LEGEND
    for symbol, found in callers.items():
        sites = [site(caller, "" if caller.path == path else f"{caller.path}:") for caller in found]
        if sites or symbol.kind != "variable":
            called = f" | called by {some(sites, CALLERS_ON_A_LINE)}" if sites else ""
            yield f"{symbol.kind} {symbol.name} {span(symbol)}{called}"
    if variables:
        yield "variables: " + ", ".join(f"{symbol.name} {span(symbol)}" for symbol in variables)
    for symbol, found in callers.items():
        yield from caller_lines(symbol.name, found[CALLERS_ON_A_LINE:])


def describe_folder(index: Index, folder: Path) -> Iterator[str]:
    """Each file in the folder, with its top-level symbols."""
    paths = sorted(path for path in index.lengths if (index.root / path).is_relative_to(folder))
    if not paths:
        raise ToolError(f"{folder} holds none of the project's files. Name a file, or a folder that is not ignored.")
    yield f"{os.path.relpath(folder, index.root)}: {len(paths):,} files"
    for path in paths:
        names = [symbol.name for symbol in index.symbols(path) if "." not in symbol.name and symbol.kind != "variable"]
        yield " | ".join(filter(None, [path, ", ".join(names)]))
    yield from problem_lines(index.problems, None)


class NoteLines:
    """The notebook's notes, each given once, with the first of its files that comes up."""

    def __init__(self, root: Path) -> None:
        self.notebook = Notebook(root)
        try:
            self.notes, self.problems = self.notebook.read_all()
        except (ToolError, OSError) as error:
            self.notes, self.problems = [], [f"Cannot read the notes: {error}"]

    def about(self, path: str) -> Iterator[str]:
        for note in [note for note in self.notes if path in note.files]:
            self.notes.remove(note)
            stale = self.notebook.staleness(note)
            yield f'Note "{note.name}" on {path}{stale and f" ({stale})"}: {cut(note.text, NOTE_CHARACTERS)}'


def caller_lines(name: str, callers: Iterable[Caller]) -> Iterator[str]:
    for path, group in groupby(in_order(callers), key=lambda caller: caller.path):
        yield f"{path} calls {name}: " + ", ".join(site(caller, "") for caller in group)


def in_order(callers: Iterable[Caller]) -> list[Caller]:
    return sorted(callers, key=lambda caller: (is_test(caller.path), not caller.certain, caller))


def site(caller: Caller, prefix: str) -> str:
    return f"{caller.symbol or 'top level'} ({prefix}{caller.line}){'' if caller.certain else '?'}"


def imported_by(index: Index, path: str, shown: int | None = SHOWN_IMPORTERS) -> str:
    importers = sorted(index.importers(path), key=lambda importer: (is_test(importer), importer))
    return f"imported by {some(importers, shown)}" if importers else "no importers"


def problem_lines(problems: dict[str, str], shown: int | None) -> list[str]:
    return ["Not fully read: " + some([f"{path} ({why})" for path, why in problems.items()], shown)] if problems else []


def span(symbol: Symbol) -> str:
    return f"{symbol.first}-{symbol.last}" if symbol.last > symbol.first else str(symbol.first)


def some(items: Sequence[str], shown: int | None) -> str:
    return ", ".join(items[:shown]) + (f" +{len(items) - shown} more" if shown and len(items) > shown else "")


def cut(text: str, characters: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= characters else text[:characters] + "…"


def describe(root: Path, written: str) -> Iterator[str]:
    path = Path(os.path.realpath(written))
    if not (path.is_file() or path.is_dir()):
        raise ToolError(f"{written} is not a file. Check the path, or search for it with find_files.")
    if any(map(is_secret, (path, *path.parents))):
        raise ToolError(f"{written} may hold secrets, so it is not read. Name a source file.")
    return (describe_folder if path.is_dir() else describe_file)(open_index(root), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("find", help="the files for a question, a concept or a name").add_argument("query")
    verbs.add_parser("describe", help="a file's symbols, imports, importers and callers").add_argument("path")
    options, root = parser.parse_args(), Path.cwd()
    if options.verb == "find" and not re.search(r"\w", options.query):
        raise ToolError('The query has no words. Ask for a concept or a name, such as "where are retries handled".')
    lines = find_files(open_index(root), options.query) if options.verb == "find" else describe(root, options.path)
    print(*lines, sep="\n")


if __name__ == "__main__":
    run(main)
