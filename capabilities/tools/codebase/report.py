"""How symbols, callers, importers and notes are written in the navigator's output."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from capabilities.common.errors import ToolError
from codebase.brevity import cut, some
from codebase.callers import Caller
from codebase.index import Index
from codebase.notes import Notebook
from codebase.outline import Symbol
from codebase.rank import is_test

LEGEND = "? marks a call that matches by name only."
SHOWN_IMPORTERS = 2  # of a file among search results
NOTE_CHARACTERS = 300  # the notebook gives the whole note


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


def sites_by_file(callers: Iterable[Caller]) -> Iterator[tuple[str, str]]:
    for path, group in groupby(in_order(callers), key=lambda caller: caller.path):
        yield path, ", ".join(site(caller, "") for caller in group)


def in_order(callers: Iterable[Caller]) -> list[Caller]:
    return sorted(callers, key=lambda caller: (is_test(caller.path), not caller.certain, caller))


def site(caller: Caller, prefix: str) -> str:
    return f"{caller.symbol or 'top level'} ({prefix}{caller.line}){'' if caller.certain else '?'}"


def importers_of(index: Index, path: str) -> list[str]:
    return sorted(index.importers(path), key=lambda importer: (is_test(importer), importer))


def imported_by(index: Index, path: str, shown: int = SHOWN_IMPORTERS) -> str:
    importers = importers_of(index, path)
    return f"imported by {some(importers, shown)}" if importers else "no importers"


def problem_lines(problems: dict[str, str], shown: int | None) -> list[str]:
    return ["Not fully read: " + some([f"{path} ({why})" for path, why in problems.items()], shown)] if problems else []


def span(symbol: Symbol) -> str:
    return f"{symbol.first}-{symbol.last}" if symbol.last > symbol.first else str(symbol.first)
