"""What loading did to a column, as far as a statement over it must know."""

from __future__ import annotations

from dataclasses import dataclass

BOOLEAN = "boolean"  # TRUE and FALSE became 1 and 0
DATE = "date"  # dates became ISO text
NUMBER = "number"  # amounts lost their marks and their unit
WRITTEN = "written"  # numbers stayed text, to keep their zeros
VERSION = "version"  # text that is ordered part by part
TRUTHS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Conversion:
    kind: str
    remark: str  # says what was done, with an example
    is_surprising: bool = False  # then the remark goes with every statement that names the column
    collation: str = ""  # which orders the column, if plain text order would not


@dataclass(frozen=True)
class Source:
    """The column that a name in a statement stands for."""

    table: str
    name: str
    type: str
    conversion: Conversion | None

    @property
    def kind(self) -> str:
        return self.conversion.kind if self.conversion else ""
