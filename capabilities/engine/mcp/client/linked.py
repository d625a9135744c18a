"""Brings in what a result only points at: resource links, and files that the server wrote for this call."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from capabilities.common.errors import Failure
from capabilities.common.guards import guard_path
from capabilities.common.jsondata import Json
from capabilities.common.textio import SAMPLE_BYTES, binary_kind, decode
from capabilities.engine.mcp.client.config import items_of, table
from capabilities.engine.mcp.client.errors import McpError
from capabilities.engine.mcp.client.folders import OUTPUT_FOLDER
from capabilities.engine.mcp.client.pending import Caller
from capabilities.engine.mcp.client.session import Session
from capabilities.engine.mcp.client.web import LOOPBACK
from capabilities.engine.programs import Clock

MAX_LINKS = 10  # followed in one result; a longer list of links is an answer in itself
LINK_SECONDS = 20  # for all of them
MAX_FILE_BYTES = 64 << 20
CLOCK_SECONDS = 0.05  # a file's time comes from a coarser clock than ours
MEDIA = ("image/", "audio/", "video/")
FILE_LINK = re.compile(r"^(?:[-*] )?\[(?P<title>[^\]\n]{1,80})\]\((?P<path>.{1,1000})\)$", re.MULTILINE)


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


class Follower:
    """Made just before a call. A link that cannot be followed stays, with the reason, and never fails the call."""

    def __init__(self, session: Session, caller: Caller) -> None:
        self.session = session
        self.target = session.target
        self.caller = caller
        self.started = time.time() - CLOCK_SECONDS
        self.is_local = not self.target.url or urlsplit(self.target.url).hostname in LOOPBACK
        self.links_left = MAX_LINKS
        self.clock = Clock()

    def follow(self, result: Json) -> Json:
        if not isinstance(result.get("content"), list) or result.get("isError"):
            return result
        self.clock.reset(LINK_SECONDS)
        return {**result, "content": [new for block in result["content"] for new in self.blocks_for(block)]}

    def blocks_for(self, block: object) -> list[object]:
        if not isinstance(block, dict):
            return [block]
        if block.get("type") == "text" and self.is_local and isinstance(block.get("text"), str):
            return [{**block, "text": FILE_LINK.sub(self.with_file, block["text"])}]
        if block.get("type") != "resource_link" or str(block.get("mimeType")).startswith(MEDIA):
            return [block]
        try:
            return [block, *self.resource(str(block.get("uri")))]
        except (Failure, OSError, ValueError) as error:
            return [block, text_block(f"[not read: {self.target.conceal(str(error))}]")]

    def count_link(self) -> None:
        self.links_left -= 1
        if self.links_left < 0:
            raise McpError(f"over {MAX_LINKS} links")

    def resource(self, uri: str) -> list[Json]:
        """A file of this machine goes through the guard. Anything else is asked of the server."""
        address = urlsplit(uri)
        path = Path(unquote(address.path))
        if address.scheme == "file" and self.is_local and os.path.lexists(path):
            text = self.read_file(path)
            return [] if text is None else [text_block(text)]
        if "resources" not in table(self.session.greeting, "capabilities"):
            return []
        self.count_link()
        answer = self.session.request("resources/read", {"uri": uri}, self.clock.left(), self.caller)
        return [{"type": "resource", "resource": content} for content in items_of(answer, "contents")]

    def read_file(self, path: Path) -> str | None:
        """Its text, or None for a folder or binary data."""
        real = guard_path(path, self.target.readable)
        if not real.is_file():
            return None
        self.count_link()
        with open(real, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise McpError(f"it is over {MAX_FILE_BYTES >> 20} MB")
        return None if binary_kind(data[:SAMPLE_BYTES]) else decode(data)

    def is_new(self, path: Path) -> bool:
        with suppress(OSError, ValueError):
            return path.stat().st_mtime >= self.started
        return False

    def with_file(self, link: re.Match[str]) -> str:
        """A link to an older file is only part of some document, and a web page could have put it there."""
        path = self.target.workspace / link["path"]
        if not self.is_new(path):
            return link[0]
        try:
            text = self.read_file(path)
        except (Failure, OSError) as error:
            return f"{link[0]}\n[not read: {error}]"
        if text is None:
            return link[0]
        if not path.resolve().is_relative_to(self.target.folder / OUTPUT_FOLDER):
            return f"{link[0]}\n{text}"
        with suppress(OSError):  # the folder is ours, and the run now holds the text
            path.unlink()
        return text
