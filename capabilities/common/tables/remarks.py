"""Warns where a statement runs, but would not give what its author expects."""

from __future__ import annotations

import re
from collections.abc import Iterator

from capabilities.common.tables.cell_formats import PLAIN_NUMBER
from capabilities.common.tables.conversions import BOOLEAN, DATE, NUMBER, TRUTHS, VERSION, WRITTEN, Source
from capabilities.common.tables.names import excerpt, spell
from capabilities.common.tables.statement import EQUALITY, PATTERNS, Token, Use

MAX_EXAMPLE_CHARACTERS = 40
NOT_ISO = re.compile(r"[^-+0-9:.%_*TZ ]|[-.][0-9]{4}|^[0-9]{1,2}[-.]")  # neither an ISO date nor a pattern for one
TRAILING_ZERO = re.compile(r"[0-9]+\.[1-9][0-9]*0")


def remarks_on(use: Use, source: Source, cells: list[object], numbers: list[Token]) -> Iterator[str]:
    """The warnings for one use. `cells` are some of the column's, and `numbers` are those that it is compared with."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    is_text = 2 * len(texts) > len(cells) if cells else source.type == "text"
    if source.conversion and meets_old_form(use, source):
        yield source.conversion.remark
    elif cells and not texts:
        yield from numbers_against_text(use, source, cells[0])
    if is_text and (source.kind != WRITTEN or use.is_reworked):
        yield from text_as_number(use, source, texts, numbers)


def meets_old_form(use: Use, source: Source) -> bool:
    """Whether a converted column is compared with text that only its cells as written could match."""
    values = [token.value for token in use.strings if token.value]
    if source.kind == DATE:
        return "strftime" not in use.wrappers and any(map(NOT_ISO.search, values))
    if source.kind == NUMBER:
        return not all(map(PLAIN_NUMBER.fullmatch, values))
    return source.kind == BOOLEAN and any(value.lower() not in TRUTHS for value in values)


def numbers_against_text(use: Use, source: Source, example: object) -> Iterator[str]:
    if use.operator in PATTERNS or use.is_reworked or source.kind == BOOLEAN:
        return
    for token in use.strings:
        value = excerpt(token.value, MAX_EXAMPLE_CHARACTERS)
        if value and not PLAIN_NUMBER.fullmatch(value):
            yield f"{spell(source.name)} holds numbers, such as {example}, which do not compare with '{value}'."
            return
        if use.operator in EQUALITY and TRAILING_ZERO.fullmatch(value):
            yield f"{spell(source.name)} holds numbers, so '{value}' is the same as {float(value)}."
            return


def text_as_number(use: Use, source: Source, texts: list[str], numbers: list[Token]) -> Iterator[str]:
    name = spell(source.name)
    odd = [text for text in texts if text and not PLAIN_NUMBER.fullmatch(text)]
    example = f', such as "{excerpt((odd or texts)[0], MAX_EXAMPLE_CHARACTERS)}"' if texts else ""
    if use.is_reworked:
        if numbers:
            yield f"{use.wrappers[-1]}() gives text, which does not compare with a number. CAST it, or use 'quotes'."
    elif use.is_computed or (use.is_cast and odd):
        yield f"{name} is text{example}. In arithmetic, text counts as the number that it begins with, or as 0."
    elif numbers and source.kind != VERSION:
        other = excerpt(numbers[0].text, MAX_EXAMPLE_CHARACTERS)
        yield f"{name} is text{example}, so it is not compared with {other} as a number. CAST it, or use 'quotes'."
