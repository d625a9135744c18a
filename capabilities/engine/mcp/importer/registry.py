"""A home's mcp.json and the cards that go with it: which name a server gets, and what an import may overwrite.

Under "imported", mcp.json notes for each server where it came from, and a checksum of its entry and of its card as they
were written. Whatever no longer matches its checksum has been edited, and is left alone.
"""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import re
from pathlib import Path

from capabilities.common.files import PRIVATE, write_whole
from capabilities.common.jsondata import Json, encode
from capabilities.common.textio import decode, fold
from capabilities.engine.cards.files import replace_file
from capabilities.engine.cards.parser import CardReader
from capabilities.engine.mcp.client.config import items_of, read_own_config, table

MAX_NAME = 48  # a card's name stands in every reply
FETCHERS = ("npx", "uvx", "bunx", "pipx", "docker")  # they run the same package in any folder


def checksum(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def depends_on_folder(entry: Json) -> bool:
    """Whether the same command would be another server in another folder."""
    words = [str(word) for word in items_of(entry, "args")]
    relative = any(word and not os.path.isabs(word) and os.path.exists(f"{entry['cwd']}/{word}") for word in words)
    return relative or os.path.basename(str(entry.get("command"))) not in FETCHERS


def same_server(one: Json, other: object) -> bool:
    """Whether two entries, perhaps from two hosts, reach the same server."""
    if not isinstance(other, dict):
        return False
    if any((one.get(key) or None) != (other.get(key) or None) for key in {*one, *other} - {"type", "cwd"}):
        return False
    in_two_folders = one.get("cwd") and other.get("cwd") and one["cwd"] != other["cwd"]
    return not (in_two_folders and (depends_on_folder(one) or depends_on_folder(other)))


class Registry:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.file = folder / "mcp.json"
        self.config = read_own_config(self.file)
        self.servers: Json = self.config["mcpServers"]
        self.records = table(self.config, "imported")
        self.cards = {path.stem: decode(path.read_bytes()) if path.is_file() else "" for path in folder.glob("*.md")}
        self.server_of = {name: CardReader(name).read(text).mcp for name, text in self.cards.items()}

    def is_own(self, file: Path) -> bool:
        """Whether a file to import is this mcp.json, as when its cards are refreshed."""
        return file.resolve() == self.file.resolve()

    def record(self, name: str, key: str) -> object:
        return table(self.records, name).get(key)

    def known_as(self, origin: str, entry: Json) -> str:
        """The name that a server already has here, or ""."""
        by_origin = (name for name in self.records if self.record(name, "from") == origin)
        by_entry = (
            name
            for name, held in self.servers.items()
            if same_server(entry, held) or self.record(name, "entry") == checksum(entry)
        )
        return next(itertools.chain(by_origin, by_entry), "")

    def free_name(self, wanted: str, server: str = "", reserved: frozenset[str] = frozenset()) -> str:
        """A name for a card and its server that nothing else has, in any letter case."""
        stem = re.sub(r"[^a-z0-9_]+", "-", fold(wanted))[:MAX_NAME].strip("-") or "server"
        servers = {*self.servers, *self.records, *reserved} - {server}
        cards = {name for name in self.cards if self.server_of[name] != name}  # else its server was lost
        taken = {name.lower() for name in servers | cards}
        candidates = itertools.chain([stem, f"{stem}-mcp"], (f"{stem}-{number}" for number in itertools.count(2)))
        return next(name for name in candidates if name not in taken)

    def entry_for(self, name: str, origin: str, entry: Json) -> Json:
        """The host's entry for a server that came from it, unless ours has been edited since."""
        held = self.servers.get(name)
        refresh = self.record(name, "from") == origin and self.record(name, "entry") == checksum(held)
        return entry if refresh or not isinstance(held, dict) else held

    def card_of(self, name: str) -> str:
        """The name of a server's card: the one that it has, even if renamed or broken, or else a free one."""
        own = [card for card in sorted(self.cards) if self.server_of[card] == name]
        if name in own or (not own and name in self.cards and self.record(name, "card")):
            return name
        return own[0] if own else self.free_name(name, server=name)

    def add(self, name: str, origin: str, entry: Json, text: str) -> tuple[str, str]:
        """Note a server and write its card. Gives the card's name, and what became of it."""
        record = self.records[name] = table(self.records, name)
        if self.servers.get(name) != entry:
            self.servers[name] = entry
            record.update({"from": origin, "entry": checksum(entry)})
        card = self.card_of(name)
        before = self.cards.get(card)
        if before not in (None, text) and checksum(before) != record.get("card"):
            return card, "kept as you edited it"
        record["card"] = checksum(text)
        if before == text:
            return card, "unchanged"
        replace_file(self.folder / f"{card}.md", encode(text))
        self.cards[card] = text
        self.server_of[card] = name
        return card, "written" if before is None else "refreshed"

    def save(self) -> None:
        """Write mcp.json if it has changed: for its owner's eyes only, and out of git's sight."""
        self.config["imported"] = self.records
        ignores = [path for path in (self.folder / ".gitignore", self.folder.parent / ".gitignore") if path.is_file()]
        if not any(b"mcp.json" in path.read_bytes() for path in ignores):
            with open(self.folder / ".gitignore", "a") as file:
                file.write("\n/mcp.json\n" if file.tell() else "/mcp.json\n")
        if self.config != read_own_config(self.file):
            text = json.dumps(self.config, indent=2, ensure_ascii=False, default=str) + "\n"
            write_whole(self.file.resolve(), encode(text))
        self.file.chmod(PRIVATE)
