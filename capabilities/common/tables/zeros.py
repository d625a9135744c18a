"""Numbers whose zeros mean something, such as the hour 08 and the version 3.10. They stay as they are written."""

from __future__ import annotations

import re

from capabilities.common.tables.cell_formats import KEPT, REAL, TEXT
from capabilities.common.tables.column import Column
from capabilities.common.tables.conversions import VERSION, WRITTEN, Conversion
from capabilities.common.tables.names import spell

VERSION_NAME = re.compile(r"(?:(?<![A-Za-z])(?i:ver|version|firmware)|(?<=[a-z])Version)(?i:s|[ _]?(?:no|number))?\W*$")
DOTTED = re.compile(r"[vV]?[0-9]+(?:\.[0-9]+)+")
COUNTED = re.compile(r"[0-9]+(?:\.(?:0|[1-9][0-9]{0,2}))?")  # after its point comes a count, never 05 or 12345
MAX_SMALL_PART = 39  # few products count further in either part of a version, and most lists of prices do
MAX_MAJORS = 2


def is_named_version(column: Column) -> bool:
    return bool(VERSION_NAME.search(column.name)) and any(map(DOTTED.fullmatch, column.sample))


def keep_as_versions(column: Column, *, is_guess: bool) -> None:
    column.format = KEPT
    remark = f"{spell(column.name)} is read as versions: 3.10 is not 3.1, and comes after 3.9."
    column.conversion = Conversion(VERSION, remark, is_guess, "version")


def has_one_shape(column: Column) -> bool:
    """Whether plain text order, which is much the faster, is the order of the numbers."""
    shapes = {(len(cell), cell.find("."), cell[0] == "-") for cell in column.distinct()}
    return len(shapes) == 1 and not shapes.pop()[-1]


def keep_as_written(column: Column, remark: str = "") -> None:
    column.format = KEPT
    column.conversion = Conversion(WRITTEN, remark, bool(remark), "" if has_one_shape(column) else "number")


def dotted_cells(column: Column) -> set[tuple[str, str]]:
    """The two parts of each cell with a point, or nothing if some cell can only be a decimal fraction."""
    parts = set()
    for cell in column.distinct():
        if not COUNTED.fullmatch(cell):
            return set()
        major, point, minor = cell.partition(".")
        if point:
            parts.add((major, minor))
    return parts


def keep_trailing_zeros(column: Column) -> None:
    """Prices have a fixed number of decimals, and programs write no trailing zero. Any other 3.10 is no 3.1."""
    parts = dotted_cells(column)
    zeroed = sorted((major, minor) for major, minor in parts if minor != "0" and minor.endswith("0"))
    if not zeroed:
        return
    majors, minors = map(set, zip(*parts))
    if any(minor == "10" and (major, "9") in parts for major, minor in zeroed):
        keep_as_versions(column, is_guess=True)
    elif len(set(map(len, minors))) > 1:
        name = spell(column.name)
        keep_as_written(
            column,
            f'{name} keeps cells such as "{".".join(zeroed[0])}" as written, and orders them as decimals. '
            f"If they are versions, write {name} COLLATE version.",
        )
    elif len(majors) <= MAX_MAJORS and max(map(int, majors | minors)) <= MAX_SMALL_PART:
        keep_as_written(column)


def keep_zeros(column: Column) -> None:
    if column.format is REAL:
        keep_trailing_zeros(column)
    elif column.format is TEXT and column.is_wholly(KEPT):
        keep_as_written(column)
