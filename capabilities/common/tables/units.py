"""Finds the unit of a column of amounts, and the time zone of a column of dates."""

from __future__ import annotations

import re

from capabilities.common.tables.cell_formats import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    GAPS,
    JOINT,
    MONTHS,
    NUMBERS,
    TEXT,
    UNIT,
    ZONE,
    Format,
)
from capabilities.common.tables.column import Column, is_bare
from capabilities.common.tables.conversions import NUMBER, Conversion
from capabilities.common.tables.names import spell

FIGURES = rf"[-+−]?[0-9.][0-9.,{GAPS}]{{0,30}}(?<=[0-9])"
WORD = r"(?:[^\W\d_]|[°‰])[^\d\s]{0,11}"
SUFFIXED = re.compile(rf"{FIGURES}(?P<gap>\s?)(?P<unit>{WORD}(?:(?<=m)[23])?)")
PREFIXED = re.compile(rf"(?P<unit>{WORD})\s?{FIGURES}")
GROUPED = re.compile(r"[0-9][,'’][0-9]{3}(?![0-9])|[0-9][. ][0-9]{3},[0-9]")  # as no code or version is written
NO_UNITS = {"st", "nd", "rd", "th", "am", "pm", *MONTHS}
MAX_SYMBOL_LETTERS = 3  # a longer unit is a word, which has a plural
ZONED = re.compile(rf":[0-9]{{2}}(?:\.[0-9]+)?(?:\s?[AaPp]\.?[Mm]\.?)? ?({ZONE})(?![^{JOINT}])")


def suffix_of(cell: str) -> str:
    """The unit after a number. One capital right after it, as in 12A or 5G, makes a name."""
    found = SUFFIXED.fullmatch(cell)
    if not found or found["unit"].lower() in NO_UNITS:
        return ""
    return "" if not found["gap"] and re.fullmatch("[A-Z]", found["unit"]) else found["unit"]


def prefix_of(column: Column, cell: str) -> str:
    """The unit before a number. Most such cells are names, like A1 or "Room 12", unless thousands are marked."""
    found = PREFIXED.fullmatch(cell)
    is_amount = found and any(GROUPED.search(batch) for batch in column.batches if "," in batch or "'" in batch)
    return found["unit"] if found and is_amount else ""


def take_off_unit(column: Column) -> None:
    """Read text as numbers if each has the same unit, whatever that is. With 900 beside 1.2k it stays text."""
    cell = next((cell for cell in column.sample if re.search("[1-9]", cell)), "")
    if unit := suffix_of(cell):
        word = re.escape(unit.removesuffix("s")) + "s?" if len(unit) >= MAX_SYMBOL_LETTERS else re.escape(unit)
        amount = rf"{FIGURES}\s?{word}"
        affix = rf"(?<=[0-9])\s?{word}(?![^{JOINT}])"
    elif unit := prefix_of(column, cell):
        amount = rf"{re.escape(unit)}\s?{FIGURES}"
        affix = rf"(?<![^{JOINT}]){re.escape(unit)}\s?(?=[-+−.0-9])"
    else:
        return
    if not column.fits(Format("text", re.compile(f"0|{amount}"))):
        return
    bare = Column(column.name, [re.sub(affix, "", batch) for batch in column.batches])
    bare.take_format(NUMBERS)
    if bare.format is not TEXT:
        column.batches = bare.batches
        column.sample = bare.sample
        column.format = bare.format
        column.strays = bare.strays
        column.unit = unit
        remark = f'{spell(column.name)} is read as numbers in {unit}, from cells such as "{cell}".'
        column.conversion = Conversion(NUMBER, remark, is_surprising=True)


def find_currency(column: Column) -> str:
    """Record a currency or per cent sign. Amounts in different units do not add up: they are text, with a note."""
    if column.format not in (DECIMAL_POINT, DECIMAL_COMMA):
        return ""
    units = {unit for batch in column.batches if not is_bare(batch) for unit in re.findall(UNIT, batch)}
    units -= {unit for stray in column.strays for unit in re.findall(UNIT, stray)}
    if len(units) > 1:
        column.format = TEXT
        return f"{column.name} is text, since it mixes {' and '.join(sorted(units))}."
    if units:
        column.unit = units.pop()
    return ""


def find_zone(column: Column) -> str:
    """Record the zone that times lose when they become ISO text. If there are several, give a note."""
    if column.format.type != "date" or not column.format.convert:
        return ""
    zones = sorted({zone for batch in column.batches if ":" in batch for zone in ZONED.findall(batch)})
    if len(zones) > 1:
        return f"{column.name} holds local times in several zones, such as {zones[0]} and {zones[1]}."
    if zones:
        column.unit = zones[0]
    return ""
