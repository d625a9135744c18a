"""What the code navigator knows about one source file, in terms that every language shares."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

EVERYTHING = "*"  # the local name of an import that brings in all of a module's names
EXPRESSION = "?"  # the receiver of a call such as `make().run()`
CALLABLE_KINDS = frozenset({"function", "method", "class", "struct", "record", "macro"})


class Symbol(NamedTuple):
    """A definition. Members are named with their owner: `Cart.total`."""

    name: str
    kind: str
    first: int
    last: int

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


class Import(NamedTuple):
    """`name` from `module`, known in this file as `local`. With no name it is the module itself."""

    line: int
    module: str
    name: str
    local: str


class Call(NamedTuple):
    """`receiver.name(...)`, where the receiver is dotted names, EXPRESSION or nothing."""

    line: int
    receiver: str
    name: str


class Outline(NamedTuple):
    symbols: list[Symbol]
    imports: list[Import]
    calls: list[Call]


def symbol_at(symbols: Iterable[Symbol], line: int) -> Symbol | None:
    """The innermost symbol that holds a line."""
    around = [symbol for symbol in symbols if symbol.first <= line <= symbol.last]
    return min(around, key=lambda symbol: (symbol.last - symbol.first, -len(symbol.name)), default=None)
