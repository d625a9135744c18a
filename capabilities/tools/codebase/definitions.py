"""Answers for a name: where it is defined, its body or value, and who uses it."""

from __future__ import annotations

import posixpath
from typing import NamedTuple

from codebase.brevity import some, tokens_in
from codebase.callers import Caller, Callers
from codebase.excerpts import Excerpts
from codebase.index import Index
from codebase.outline import Symbol, symbol_at
from codebase.project_files import is_within
from codebase.question import asks_for_uses, names_in, words_beside
from codebase.rank import Search, is_test
from codebase.report import LEGEND, NoteLines, imported_by, sites_by_file, span

BODY_TOKENS = 600  # about sixty lines
GLANCE_TOKENS = 100  # of a body, when the question is who uses it
USE_TOKENS = 120  # for the callers, when the question is not
SHOWN_DEFINITIONS, NAMED_DEFINITIONS = 5, 5


class Definition(NamedTuple):
    path: str
    symbol: Symbol


class Uses(NamedTuple):
    relation: str  # such as "calls add_tax"
    sites: list[Caller]


class Definitions:
    """Those of the names in a question, best first."""

    def __init__(self, search: Search, question: str) -> None:
        self.index, self.within = search.index, search.within
        named = {name: found for name in names_in(question) if (found := definitions_of(self.index, name))}
        self.topic = words_beside(question, list(named))
        is_a_word = any(name.isalpha() and name.islower() for name in named)  # which may be meant as a concept too
        self.is_enough = bool(named) and not self.topic and not is_a_word
        self.wants_uses = asks_for_uses(question)
        found = sorted(
            {each for group in named.values() for each in group},
            key=lambda each: (is_test(each.path), each.symbol.kind == "variable", -search.score(each.path), each),
        )
        # The place that is searched may only use what is defined elsewhere.
        self.found = [each for each in found if is_within(each.path, self.within)] or found
        main = [each for each in self.found if self.wants_uses or not is_test(each.path)]
        self.shown = (main or self.found)[:SHOWN_DEFINITIONS]

    def lines(self, notes: NoteLines, room: int) -> list[str]:
        """Each definition with its body, then the callers. If the best has none, the lines that name it."""
        lines: list[str] = []
        uses = []
        body_room = GLANCE_TOKENS if self.wants_uses else BODY_TOKENS
        for definition in self.shown:
            path, symbol = definition
            callers = Callers(self.index, path).of(symbol)
            uses.append(self._uses(definition, callers))
            count = f"calls to it: {len(callers)}" if callers else "no calls found"
            if len(uses[-1].sites) < len(callers):
                count += f", {len(uses[-1].sites)} of them in {self.within}"
            body = self._body(definition, body_room)
            body_room -= tokens_in(body)
            heading = f"{path}:{span(symbol)} defines {symbol.kind} {symbol.name}"
            lines += [f"{heading} | {count} | {imported_by(self.index, path)}", *notes.about(path), *body]
        if others := [f"{path}:{symbol.first}" for path, symbol in self.found[len(self.shown) :]]:
            lines.append(f"Also defined at {some(others, NAMED_DEFINITIONS)}")
        return lines + self._use_lines(uses, room - tokens_in([*lines, LEGEND]))

    def _body(self, definition: Definition, room: int) -> list[str]:
        """The best is cut to fit, and shows where it treats the topic. The others come whole or not at all."""
        path, symbol = definition
        symbols = self.index.symbols(path)
        excerpts = Excerpts(self.index.lines(path), symbols)
        whole = excerpts.whole(symbol, room)
        if whole or definition != self.shown[0]:
            return whole
        if self.topic and not self.wants_uses:
            line = Search(self.index, " ".join(self.topic)).read(path, excerpts.code_of(symbol)).line
            if line and not excerpts.shows(symbol, line, room):
                return excerpts.body(symbol, room // 3) + excerpts.around(line, symbol_at(symbols, line), room // 2)
        return excerpts.body(symbol, room)

    def _uses(self, definition: Definition, callers: list[Caller]) -> Uses:
        path, symbol = definition
        sites = callers
        if not callers and definition == self.shown[0] and len(self.found) <= SHOWN_DEFINITIONS:
            sites = Callers(self.index, path).mentions(symbol)
        if self.within != path:  # naming its own file only says which definition is meant
            sites = [site for site in sites if is_within(site.path, self.within)]
        which = symbol.name
        if len(self.found) > 1:  # lines that fit several namesakes are then the same, and are given once
            which = f"{which} of {path}" if any(caller.certain for caller in callers) else symbol.short_name
        return Uses(f"calls {which}" if callers else f"names {which}", sites)

    def _use_lines(self, uses: list[Uses], room: int) -> list[str]:
        """A line for each file while there is room. The rest share one, so that they cannot crowd out the first."""
        room = room if self.wants_uses else min(room, USE_TOKENS)
        lines: list[str] = []
        rest: dict[str, None] = {}
        for relation, found in uses:
            for path, sites in sites_by_file(found):
                line = f"{path} {relation}: {sites}"
                if line in lines:
                    continue
                room -= tokens_in([line])
                if room >= 0:
                    lines.append(line)
                else:
                    rest[f"{path}: {sites}" if len(uses) == 1 else line] = None
        if rest and self.wants_uses:
            lines.append(f"And {len(rest)} more: " + "; ".join(rest))
        elif rest:
            lines.append(f"Uses in {len(rest)} more files: ask who uses {self.shown[0].symbol.name}")
        return [LEGEND, *lines] if any(")?" in line for line in lines) else lines


def definitions_of(index: Index, name: str) -> list[Definition]:
    """`total`, `Cart.total` and `shop.Cart.total` all find the method. The exact spelling is preferred."""
    *owners, short_name = name.split(".")
    found = [
        Definition(path, symbol)
        for path in index.defining_files(short_name)
        for symbol in index.symbols(path)
        if symbol.short_name.lower() == short_name.lower()
        and set(owners) <= {*symbol.name.split("."), *posixpath.splitext(path)[0].split("/")}
    ]
    exact = [each for each in found if each.symbol.short_name == short_name] or found
    whole = [each for each in exact if f".{name}".endswith(f".{each.symbol.name}")]
    return whole if owners and whole else exact
