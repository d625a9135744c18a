"""Names of tables and columns, as SQL needs them."""

from __future__ import annotations

import itertools
import re

MAIN = "data"  # the name of a file's table
# Reserved words that people also give to columns. Such a name needs quotes.
RESERVED = re.compile(
    r"add|all|and|as|case|check|commit|create|default|delete|drop|exists|from|group|in|index|is|join|limit|not|on|or"
    r"|order|primary|references|select|set|table|to|transaction|union|unique|update|values|when|where",
    re.IGNORECASE,
)


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def spell(name: str) -> str:
    """A name as one would write it in a query here."""
    return name if re.fullmatch(r"(?!\d)\w+(\.\w+)*", name) and not RESERVED.fullmatch(name) else quote(name)


def unique_names(names: list[str], stem: str) -> list[str]:
    """Names that SQL can tell apart: the nameless are numbered, and a second `total` is `total_2`."""
    taken: dict[str, str] = {}
    for place, name in enumerate(names, 1):
        base = re.sub(r"[\0\ud800-\udfff]", "", name) or f"{stem}{place}"
        numbered = itertools.chain([base], (f"{base}_{number}" for number in itertools.count(2)))
        free = next(option for option in numbered if option.lower() not in taken)
        taken[free.lower()] = free
    return list(taken.values())


def excerpt(text: str, most: int) -> str:
    """The start of a text on one line, for a message."""
    line = " ".join(text[: 4 * most].split())
    return line[:most] + "…" if len(line) > most else line
