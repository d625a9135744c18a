"""What `import` and `login` print and ask. Part of it may come from a server, so it gets no control of the terminal."""

from __future__ import annotations

import os
import shlex
import sys
import textwrap

from capabilities.common.jsondata import Json
from capabilities.engine.mcp.client.config import items_of, table

WIDTH = 110


def visible(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def say(text: str) -> None:
    print(visible(text), flush=True)


def say_list(label: str, items: list[str]) -> None:
    if items:
        text = visible(f"{label}: {', '.join(items)}")
        print("  " + "\n    ".join(textwrap.wrap(text, WIDTH, break_long_words=False, break_on_hyphens=False)))


def deeds_of(entry: Json) -> dict[str, list[str]]:
    """All that starting a server would run or reach. Values of variables and headers are left out, as secrets."""
    words = [str(word) for word in [entry.get("command"), *items_of(entry, "args")] if word is not None]
    return {
        "Runs": list(filter(None, [shlex.join(words), str(entry.get("headersHelper", ""))])),
        "Connects to": [str(entry["url"])] if "url" in entry else [],
        "With": [*table(entry, "env"), *table(entry, "headers"), *filter(None, [str(entry.get("envFile", ""))])],
    }


def may_start(place: str, entry: Json) -> bool | None:
    """Ask the user, or give None if there is no terminal: text that is piped in could come from a model."""
    if not os.isatty(0):
        return None
    say(f"{place} came with this project.")
    for label, items in deeds_of(entry).items():
        say_list(label, items)
    print("Start it? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
