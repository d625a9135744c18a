"""Reads a card from its file or from unsaved text. Whatever goes wrong spoils that card alone."""

from __future__ import annotations

import os
from pathlib import Path

from capabilities.common.errors import as_failure
from capabilities.common.textio import decode
from capabilities.engine.cards.advice import advise
from capabilities.engine.cards.files import MAX_BYTES, NAME, NAME_RULE, SIZE_RULE, etag
from capabilities.engine.cards.model import Card, Problem
from capabilities.engine.cards.parser import CardReader
from capabilities.engine.cards.shipped import newer_version


def unreadable(name: str, message: str) -> Card:
    return Card(name, problems=[Problem(1, "error", message)], etag=etag(b""))


def settle_default_paths(card: Card, folder: Path) -> None:
    for tool in card.tools:
        for param in tool.params:
            if param.type == "path" and isinstance(param.default, str):
                param.default = os.path.expanduser(param.default.replace("{{here}}", str(folder)))


def parse(folder: Path, name: str, data: bytes) -> Card:
    if len(data) > MAX_BYTES:
        return unreadable(name, SIZE_RULE)
    if not NAME.fullmatch(name):
        return unreadable(name, NAME_RULE)
    card = CardReader(name).read(decode(data))
    if all(problem.level != "error" for problem in card.problems):
        card.problems += advise(card)
    if newer := newer_version(folder, name):
        card.problems.append(newer)
    card.problems.sort(key=lambda problem: problem.line)
    settle_default_paths(card, folder)
    return card


def card_of(folder: Path, name: str, data: bytes) -> Card:
    """The card that these bytes would be in that folder."""
    try:
        card = parse(folder, name, data)
    except Exception as error:
        card = unreadable(name, f"the card cannot be read: {as_failure(error).summary}")
    card.etag = etag(data)
    return card


def read_card(folder: Path, name: str) -> Card:
    path = folder / f"{name}.md"
    try:
        if not path.is_file():
            return unreadable(name, "the card cannot be read: it is no plain file")
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        return unreadable(name, f"the card cannot be read: {error.strerror}")
    return card_of(folder, name, data)
