"""A home's mcp.json and the cards that go with it: which name a server gets, and what an import may overwrite.

Under "imported", mcp.json notes for each server where it came from, and a checksum of its entry and of its card as they
were written. Whatever no longer matches its checksum has been edited, and is left alone. `"trust": true`
there is an `import --trust` that waits for the card.
"""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import re
from contextlib import suppress
from pathlib import Path

from capabilities.common.files import PRIVATE, write_whole
from capabilities.common.jsondata import Json, encode
from capabilities.common.textio import decode, fold
from capabilities.engine.cards.files import replace_file
from capabilities.engine.cards.markdown import MarkdownError, numbered, split_front_matter
from capabilities.engine.cards.parser import CardReader
from capabilities.engine.mcp.client.config import FETCHERS, items_of, read_own_config, table

MAX_NAME = 48  # a card's name stands in every reply


def checksum(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def depends_on_folder(entry: Json) -> bool:
    """Whether the same command would be another server in another folder."""
    words = [str(word) for word in items_of(entry, "args")]
    relative = any(word and not os.path.isabs(word) and os.path.exists(f"{entry['cwd']}/{word}") for word in words)
    return relative or os.path.basename(str(entry.get("command"))) not in FETCHERS


def essence(entry: Json) -> Json:
    """An entry, less what two hosts may write differently for one server."""
    kept = {key: value for key, value in entry.items() if value and key not in ("type", "cwd")}
    if (program := os.path.basename(str(kept.get("command")))) in FETCHERS:
        kept["command"] = program
    return kept


def same_server(one: Json, other: object) -> bool:
    """Whether two entries, perhaps from two hosts, reach the same server."""
    if not isinstance(other, dict) or essence(one) != essence(other):
        return False
    in_two_folders = one.get("cwd") and other.get("cwd") and one["cwd"] != other["cwd"]
    return not (in_two_folders and (depends_on_folder(one) or depends_on_folder(other)))


def with_trusted(text: str, tools: list[str]) -> str:
    """A card whose front matter trusts these tools, and that is otherwise the same."""
    settings = []
    with suppress(MarkdownError):
        settings = split_front_matter(numbered(text))[0]
    if not settings or not tools:
        return text
    lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)
    last = settings[-1][0] - 1
    line_end = lines[last][len(lines[last].rstrip("\r\n")) :]
    lines.insert(last + 1, f"trusted: {', '.join(tools)}{line_end}")
    for number, setting in reversed(settings):
        if setting.partition(":")[0].strip().lower() == "trusted":
            del lines[number - 1]
    return "".join(lines)


def writes_in(text: str) -> list[str]:
    return [tool.name for tool in CardReader("").read(text).tools if tool.write]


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

    def entry_of(self, name: str) -> Json:
        return table(self.servers, name)

    def has_imported(self, origin: str, entry: Json) -> bool:
        """Whether this very entry came from there before."""
        names = [name for name in self.records if self.record(name, "from") == origin]
        return any(
            self.record(name, "entry") == checksum(entry) or same_server(entry, self.servers.get(name))
            for name in names
        )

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

    def put_entry(self, name: str, origin: str, entry: Json, *, trust: bool) -> None:
        record = self.records[name] = table(self.records, name)
        if self.servers.get(name) != entry:
            self.servers[name] = entry
            record.update({"from": origin, "entry": checksum(entry)})
        if trust:
            record["trust"] = True

    def put_card(self, name: str, text: str) -> tuple[str, str]:
        """Write a server's card, and give its name and what became of it. A refresh trusts no tool that is new."""
        record = self.records[name] = table(self.records, name)
        trusts_all = record.pop("trust", False)
        card = self.card_of(name)
        before = self.cards.get(card)
        trusted = CardReader(card).read(before or "").trusted
        text = with_trusted(text, [tool for tool in writes_in(text) if trusts_all or tool in trusted])
        if before is None or before == text or checksum(before) == record.get("card"):
            record["card"] = checksum(text)
            self.write_card(card, name, text)
            return card, {None: "written", text: "unchanged"}.get(before, "refreshed")
        if trusts_all:
            self.write_card(card, name, with_trusted(before, writes_in(before)))
        return card, "kept as you edited it"

    def write_card(self, card: str, server: str, text: str) -> None:
        if self.cards.get(card) != text:
            replace_file(self.folder / f"{card}.md", encode(text))
            self.cards[card] = text
            self.server_of[card] = server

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
