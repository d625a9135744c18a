"""Where a server works: the roots that it is told of, the files that we read for it, and a folder for its output."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from capabilities.common.errors import ToolError
from capabilities.engine.mcp.client.config import Target, read_json, resolve
from capabilities.engine.mcp.client.errors import Unreachable
from capabilities.engine.mcp.client.folders import OUTPUT_FOLDER, private_folder

PLAYWRIGHT = re.compile(r"@playwright/mcp|(^|/)(playwright-mcp|mcp-server-playwright)$")
PLAYWRIGHT_OUTPUT = "PLAYWRIGHT_MCP_OUTPUT_DIR"


def option(words: Sequence[str], flag: str) -> str:
    """The value of `--flag VALUE` or `--flag=VALUE`, or ""."""
    for word, following in zip(words, [*words[1:], ""]):
        if word == flag:
            return following
        if word.startswith(f"{flag}="):
            return word.partition("=")[2]
    return ""


def named_folders(target: Target, start: Path) -> list[Path]:
    """The folders among a server's arguments. A bare word is more likely a verb, such as `run` or `mcp`."""
    words = [os.path.expanduser(word.rpartition("=")[2]) for word in target.command[1:]]
    return [start / word for word in words if word.startswith(("/", ".")) and os.path.isdir(start / word)]


def playwright_output(target: Target, start: Path) -> Path:
    """Playwright writes a file for every action, into the project unless it is told of another folder."""
    chosen = option(target.command, "--output-dir") or target.env.get(PLAYWRIGHT_OUTPUT)
    config = option(target.command, "--config") or target.env.get("PLAYWRIGHT_MCP_CONFIG")
    if config and not chosen:
        with suppress(ToolError, OSError):  # the server will report it
            chosen = read_json(start / config).get("outputDir")
    if chosen:
        return start / str(chosen)
    try:
        folder = private_folder(target.folder / OUTPUT_FOLDER)
    except OSError as error:
        raise Unreachable(f"the folder for its files cannot be made: {error}.") from None
    target.env[PLAYWRIGHT_OUTPUT] = str(folder)
    return folder


def target_of(name: str, entry: object, folder: Path, roots: Sequence[Path]) -> Target:
    """A server of the mcp.json in `folder`, placed among Waterline's roots.

    Only a server that we start is told of them, and not one whose arguments name folders: it would drop those for ours.
    """
    target = resolve(entry, os.environ)
    target.name = name
    target.folder = folder.resolve()
    places = list(roots)
    if target.cwd:
        places.insert(0, Path(os.path.realpath(target.cwd)))
    target.workspace = places[0] if places else Path(os.path.realpath("."))
    named = named_folders(target, target.workspace)
    if target.command and not named:
        target.roots = list(dict.fromkeys(places))
    if any(map(PLAYWRIGHT.search, target.command)):
        places.append(playwright_output(target, target.workspace))
    target.readable = [Path(os.path.realpath(place)) for place in (*places, *named)]
    return target
