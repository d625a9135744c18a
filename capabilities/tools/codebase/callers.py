"""Finds the direct callers of a file's symbols, by following imports from each call of the right name."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from codebase.index import Index
from codebase.links import Link, language_of
from codebase.outline import CALLABLE_KINDS, EVERYTHING, Call, Symbol, symbol_at
from codebase.terms import word_terms

SELF = frozenset({"self", "cls", "this", "Self"})
MAX_FILES_READ = 200  # for the mentions of one name, nearest files first
MAX_DOTS = 6  # imports that go in a circle can lengthen a name for ever


class Caller(NamedTuple):
    path: str
    line: int
    symbol: str  # the one that makes the call, or "" at the top of a file
    certain: bool  # false when only its name ties the call to it


class Callers:
    """The callers of symbols in one file."""

    def __init__(self, index: Index, path: str) -> None:
        self.index, self.path = index, path
        self.importers = set(index.importers(path))
        self._names: dict[str, dict[str, Symbol]] = {}
        self._meanings: dict[tuple[str, str], tuple[str, str] | None] = {}
        self._calls: dict[str, list[tuple[str, Call]]] = {}
        self._aliases: dict[str, set[str]] = {}  # a symbol's name, to the other names that importers give it
        for importer in self.importers:
            for link in index.links(importer):
                if link.target == path and link.local.isidentifier() and (meant := self._meaning(importer, link.local)):
                    self._aliases.setdefault(meant[1], set()).add(link.local)

    def of(self, symbol: Symbol) -> list[Caller]:
        if symbol.kind not in CALLABLE_KINDS and "." in symbol.name:
            return []
        names = {symbol.short_name, *self._aliases.get(symbol.name, ())}
        namesakes = self.index.defining_files(symbol.short_name)
        unique = not any(self._can_be_called(path, symbol.short_name) for path in namesakes if path != self.path)
        found = set()
        for path, call in (entry for name in names for entry in self._calls_named(name)):
            meant = self._callee(path, call)
            if meant == (self.path, symbol.name):
                found.add(self._caller(path, call.line, certain=True))
            elif not meant and self._may_mean(path, call, symbol, unique):
                found.add(self._caller(path, call.line, certain=False))
        return sorted(found)

    def mentions(self, symbol: Symbol) -> list[Caller]:
        """The other lines that hold the symbol's name: the only trace of a constant, a type or a callback in use."""
        name = re.compile(rf"(?<![\w$]){re.escape(symbol.short_name)}(?![\w$])")
        holders = [posting.path for term in word_terms(symbol.short_name)[-1:] for posting in self.index.postings(term)]
        return [
            self._caller(path, number, certain=True)
            for path in sorted(holders, key=lambda path: not self._is_near(path))[:MAX_FILES_READ]
            for number, line in enumerate(self.index.lines(path), 1)
            if symbol.short_name in line and name.search(line) and (path, number) != (self.path, symbol.first)
        ]

    def _caller(self, path: str, line: int, certain: bool) -> Caller:
        symbol = symbol_at(self.index.symbols(path), line)
        return Caller(path, line, symbol.name if symbol else "", certain)

    def _calls_named(self, name: str) -> list[tuple[str, Call]]:
        if name not in self._calls:
            language = language_of(self.path)
            self._calls[name] = [(path, call) for path, call in self.index.calls(name) if language_of(path) == language]
        return self._calls[name]

    def _callee(self, path: str, call: Call) -> tuple[str, str] | None:
        """The file and symbol that a call means, where names and imports settle that."""
        dotted = f"{call.receiver}.{call.name}".lstrip(".")
        if call.receiver in SELF or not call.receiver and language_of(path) != "python":
            names, methods_count = self._symbols_of(path), bool(call.receiver) or language_of(path) == "java"
            for owner in _owners(symbol_at(self.index.symbols(path), call.line)):
                member = names.get(f"{owner}.{call.name}")
                if member and (methods_count or member.kind != "method"):
                    return path, member.name
        return self._meaning(path, dotted)

    def _meaning(self, path: str, dotted: str) -> tuple[str, str] | None:
        """What a dotted name means at the top of a file, through any re-exports."""
        if (path, dotted) not in self._meanings:
            self._meanings[path, dotted] = None  # which is also the answer when imports go in a circle
            self._meanings[path, dotted] = self._look_up(path, dotted)
        return self._meanings[path, dotted]

    def _look_up(self, path: str, dotted: str) -> tuple[str, str] | None:
        if dotted in self._symbols_of(path):
            return path, dotted
        for link in self.index.links(path):
            if link.target and (meant := self._follow(link, dotted)):
                return meant
        return (self.path, dotted) if self._same_package(path) and dotted in self._symbols_of(self.path) else None

    def _follow(self, link: Link, dotted: str) -> tuple[str, str] | None:
        if link.local != EVERYTHING and not _starts_with(dotted, link.local):
            return None
        rest = dotted if link.local == EVERYTHING else dotted[len(link.local) + 1 :]
        wanted = ".".join(filter(None, [link.name, rest]))
        if wanted.count(".") > MAX_DOTS:
            return None
        if language_of(link.target) != "javascript":
            return self._meaning(link.target, wanted)
        return self._meaning(link.target, wanted) or self._meaning(link.target, f"default.{wanted}".rstrip("."))

    def _may_mean(self, path: str, call: Call, symbol: Symbol, unique: bool) -> bool:
        """Whether a call that could not be followed is worth showing for its name alone."""
        language, dotted = language_of(path), f"{call.receiver}.{call.name}".lstrip(".")
        imports = [link for link in self.index.links(path) if _starts_with(dotted, link.local)]
        from_project = any(link.target for link in imports)
        if symbol.kind != "method":  # behind a lazy re-export, or a package alias that only the build knows
            return unique and (from_project or not call.receiver and language != "python")
        if symbol.short_name.startswith("__") or imports and not from_project:  # such as `os.path.join()`
            return False
        return (bool(call.receiver) or language == "java") and (unique or self._is_near(path))

    def _can_be_called(self, path: str, name: str) -> bool:
        return any(symbol.short_name == name and symbol.kind in CALLABLE_KINDS for symbol in self.index.symbols(path))

    def _is_near(self, path: str) -> bool:
        return path == self.path or path in self.importers or self._same_package(path)

    def _same_package(self, path: str) -> bool:
        """In Go and Java the files of a package see each other without imports."""
        return language_of(path) in ("go", "java") and _package(path) == _package(self.path)

    def _symbols_of(self, path: str) -> dict[str, Symbol]:
        if path not in self._names:
            self._names[path] = {symbol.name: symbol for symbol in self.index.symbols(path)}
        return self._names[path]


def _package(path: str) -> str:
    return posixpath.dirname(path).replace("src/test/java", "src/main/java")


def _starts_with(dotted: str, prefix: str) -> bool:
    return dotted == prefix or dotted.startswith(prefix + ".")


def _owners(symbol: Symbol | None) -> Iterator[str]:
    """`A.B.c`, `A.B`, `A`."""
    name = symbol.name if symbol else ""
    while name:
        yield name
        name = name.rpartition(".")[0]
