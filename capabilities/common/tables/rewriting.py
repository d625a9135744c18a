"""Turns a statement as it was written into one that means the same to SQLite."""

from __future__ import annotations

import re

from capabilities.common.tables.conversions import BOOLEAN, TRUTHS, VERSION, WRITTEN, Source
from capabilities.common.tables.statement import BRANCHES, EQUALITY, ORDER, Statement, Token, Use

PADDED = re.compile(r"0[0-9]+")


def backticks(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def compares_as_number(use: Use) -> bool:
    """Whether numbers that were kept as text must be numbers here. Beside a cell as written they stay text."""
    if use.is_reworked:
        return False
    if use.operator in ORDER:
        return not any(PADDED.fullmatch(token.value) for token in use.strings)
    return use.operator in EQUALITY and any(token.is_number for token in use.others)


def meets_ascii(statement: Statement, nocase: int) -> bool:
    """Whether COLLATE NOCASE compares with text in ASCII, for which SQLite's own is right and much the faster."""
    sides = (statement.at(nocase - 2), statement.at(nocase + 2), statement.at(nocase + 3))
    return statement.sql.isascii() and any(token.kind == "string" for token in sides)


class Rewriting:
    """`sql` is what to run, and `header` undoes the changes in the name of a result's column."""

    def __init__(self, statement: Statement, sources: list[tuple[Use, Source]]) -> None:
        self.statement = statement
        self.texts = {token: self.strict(token) for token in statement.tokens}
        self.originals: dict[str, str] = {}
        for use, source in sources:
            self.adapt(use, source)
        for place, token in enumerate(statement.tokens):
            if token.key == "nocase" and statement.key(place - 1) == "collate" and not meets_ascii(statement, place):
                self.change(token, "caseless")  # a file's own indexes rely on NOCASE as it is

    def strict(self, token: Token) -> str:
        """A name in backticks. SQLite would take a misspelt "name" for a string, and `owner.login` for a table's."""
        is_dotted = token.kind == "word" and "." in token.text and token.key in self.statement.columns
        if is_dotted or (token.kind == "quoted" and token.text[0] == '"'):
            return backticks(token.value)
        return token.text

    def change(self, token: Token, text: str) -> None:
        self.originals[text] = self.texts[token]
        self.texts[token] = text

    def adapt(self, use: Use, source: Source) -> None:
        if source.kind == BOOLEAN:
            for token in use.strings:
                if token.value.lower() in TRUTHS:
                    self.change(token, f"'{TRUTHS[token.value.lower()]}'")
        elif source.kind == WRITTEN and compares_as_number(use):
            self.cast(use)
        elif source.kind == VERSION and not use.is_reworked:
            for token in use.others:
                if token.kind == "number":  # 3.10 would be 3.1
                    self.change(token, f"'{token.text}'")
        self.keep_order(use, source)

    def cast(self, use: Use) -> None:
        first = self.statement.at(use.first)
        last = self.statement.at(use.last)
        if not self.texts[first].startswith("CAST(+"):  # two columns may share their wrapper
            self.texts[first] = f"CAST(+{self.texts[first]}"
            self.texts[last] += " AS NUMERIC )"
            self.originals.update({"CAST(+": "", " AS NUMERIC )": ""})

    def keep_order(self, use: Use, source: Source) -> None:
        """A function or a CASE forgets a column's collation, unless it is spelt out."""
        collation = source.conversion.collation if source.conversion else ""
        is_inside = use.last > use.place or self.statement.key(use.first - 1) in BRANCHES
        if collation and is_inside and not use.is_reworked:
            self.texts[self.statement.at(use.place)] += f" COLLATE {collation}"
            self.originals[f" COLLATE {collation}"] = ""

    @property
    def sql(self) -> str:
        parts = []
        position = 0
        for token, text in self.texts.items():
            parts += [self.statement.sql[position : token.start], text]
            position = token.end
        return "".join(parts) + self.statement.sql[position:]

    def header(self, name: str) -> str:
        for text, original in self.originals.items():
            name = name.replace(text, original)
        return name.replace("`", "")
