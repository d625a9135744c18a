"""Describes one file of the project, or one folder."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from capabilities.common.errors import ToolError
from codebase.brevity import some
from codebase.callers import Callers
from codebase.index import Index, index_one_file, open_index
from codebase.links import language_of
from codebase.outline import Symbol
from codebase.report import (
    LEGEND,
    NoteLines,
    imported_by,
    importers_of,
    in_order,
    problem_lines,
    site,
    sites_by_file,
    span,
)
from given_paths import given_path

SHORT_OUTLINE = 10  # about as many symbols, with their callers, as fit in a reply
CALLERS_ON_A_LINE, IMPORTERS_ON_A_LINE = 3, 8  # the rest follow the outline, which must not be pushed out of the reply


def describe(root: Path, written: str) -> Iterator[str]:
    path = given_path(written)
    if not (path.is_file() or path.is_dir()):
        raise ToolError(f"{written} is not a file. Check the path, or search for it with find_files.")
    return (describe_folder if path.is_dir() else describe_file)(open_index(root), path)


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
        yield imported_by(index, key, IMPORTERS_ON_A_LINE)
    yield from contents_lines(symbols)
    yield from outline_lines(index, key)
    if rest := importers_of(index, key)[IMPORTERS_ON_A_LINE:]:
        yield "also imported by " + ", ".join(rest)
    yield from problem_lines({other: why for other, why in project.problems.items() if other != path}, None)


def contents_lines(symbols: list[Symbol]) -> Iterator[str]:
    """The top level at a glance, for an outline that is too long to come up whole."""
    listed = [symbol for symbol in symbols if symbol.kind != "variable"]
    top = [symbol for symbol in listed if "." not in symbol.name] if len(listed) > SHORT_OUTLINE else []
    if kinds := " and ".join(sorted({symbol.kind for symbol in top})):
        yield f"each top-level {kinds}: " + ", ".join(f"{symbol.name} {span(symbol)}" for symbol in top)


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
        for caller_path, rest in sites_by_file(found[CALLERS_ON_A_LINE:]):
            yield f"{caller_path} calls {symbol.name}: {rest}"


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
