"""Keeps a home's copies of the shipped cards in step with upgrades, and never touches one that was edited."""

from __future__ import annotations

import hashlib
import json
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.files import ORDINARY, write_whole
from capabilities.common.jsondata import as_object
from capabilities.engine.cards.files import card_names, git_files, git_output, replace_file
from capabilities.engine.cards.model import Problem
from capabilities.engine.places import SHIPPED

RECORD = ".shipped.json"  # for each shipped card, the checksum of the version that the home last got
FIRST_RELEASE = {  # whose homes have no record
    "calendar-reader": "4c03ae67cedd2c4c",
    "chat-log": "ec6069603e7b9ebd",
    "code-navigator": "136700571ad14ff3",
    "command-runner": "9ac834fa979e1537",
    "crm-lookup": "d66d00d1272f0785",
    "file-reader": "3758a5073a085966",
    "git-history": "39c0cfe974f03d9a",
    "notebook": "e98f80b9491b6f80",
    "table-reader": "f8998ac867a27501",
    "web-reader": "3dc431b046672b21",
}


def checksum(data: bytes) -> str:
    """Git on some systems changes line ends, which is no edit."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:16]


def held_version(folder: Path, name: str) -> str | None:
    try:
        return checksum((folder / f"{name}.md").read_bytes())
    except OSError:
        return None


def versions_given(folder: Path) -> dict[str, str]:
    """The shipped cards that a home has got. One whose owner made the folder, and copied none there, has got none."""
    with suppress(OSError, ValueError):
        return as_object(json.loads((folder / RECORD).read_bytes()))
    has_any = any((folder / f"{name}.md").exists() for name in FIRST_RELEASE)
    return dict(FIRST_RELEASE) if has_any else {}


def update_copies(folder: Path, given: dict[str, str]) -> None:
    """Copy what is new or unedited, and record it. A card that was given and is gone was deleted."""
    now = dict(given)
    for name in card_names(SHIPPED):
        newest = (SHIPPED / f"{name}.md").read_bytes()
        copy = folder / f"{name}.md"
        held = checksum(copy.read_bytes()) if copy.is_file() else None
        if held != checksum(newest):
            if held != given.get(name):
                continue
            replace_file(copy, newest)
        now[name] = checksum(newest)
    if now != given:
        write_whole(folder / RECORD, json.dumps(now, indent=2).encode(), mode=ORDINARY)


def install(folder: Path) -> None:
    """Fill a folder that does not exist yet, all at once."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        update_copies(draft, {})
        with suppress(OSError):  # another process was quicker
            draft.rename(folder)


def follow_shipped(folder: Path) -> None:
    """Give a new home the shipped cards, and bring those of an older one up to date."""
    if not folder.exists():
        install(folder)
    elif folder.resolve() != SHIPPED and (given := versions_given(folder)):
        with suppress(OSError):  # a home that cannot be written keeps the cards that it has
            update_copies(folder, given)


def departed_from(folder: Path) -> list[str]:
    """The shipped cards that a home has edited or deleted. In the checkout, what is shipped is git's last commit."""
    if folder.resolve() == SHIPPED:
        files = git_files(folder, "diff", "--name-only", "--relative", "--no-renames", "--diff-filter=MD", "HEAD")
        return [file.removesuffix(".md") for file in files if "/" not in file]
    given = versions_given(folder)
    names = [name for name in card_names(SHIPPED) if name in given]
    return [name for name in names if held_version(folder, name) != held_version(SHIPPED, name)]


def shipped_text(folder: Path, name: str) -> bytes:
    try:
        if folder.resolve() == SHIPPED:
            return git_output(folder, "cat-file", "--filters", f"HEAD:./{name}.md")
        return (SHIPPED / f"{name}.md").read_bytes()
    except (OSError, subprocess.SubprocessError):
        raise Failure("not_found", f"No card named {name} is shipped.") from None


def newer_version(folder: Path, name: str) -> Problem | None:
    """A warning, if a card is a copy of a shipped one that has changed since."""
    original = SHIPPED / f"{name}.md"
    if not original.is_file() or folder.resolve() == SHIPPED:
        return None
    newest = checksum(original.read_bytes())
    if newest in (versions_given(folder).get(name, newest), held_version(folder, name)):
        return None
    return Problem(1, "warning", f"a newer version is shipped, and your edits keep it out: compare with {original}")
