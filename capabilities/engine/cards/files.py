"""The files of cards: their names, sizes and versions, and changes that never clash."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.files import ORDINARY, drafting, locked

MAX_BYTES = 256 << 10
NAME = re.compile(r"\w[\w.-]{0,99}")
NAME_RULE = "A card's name is made of letters, digits, - and _."
SIZE_RULE = f"A card is at most {MAX_BYTES >> 10} KB. Split it."
GIT_SECONDS = 5
GIT_LISTS = (  # a later list overrules an earlier one
    ("untracked", ["ls-files", "--others"]),
    ("clean", ["ls-files"]),
    ("modified", ["diff", "--name-only", "--relative", "--cached"]),
    ("modified", ["ls-files", "--modified"]),
)


def etag(data: bytes) -> str:
    """It only has to show an edit made elsewhere, not to withstand a forger."""
    return f'"{len(data):x}-{zlib.crc32(data):08x}"'


@dataclass(frozen=True)
class Expected:
    """The state in which a change expects the file: a request's If-Match and If-None-Match."""

    match: str | None = None
    none_match: str | None = None

    def require(self, path: Path) -> None:
        current: tuple[str, ...] = ()
        if path.is_file():
            version = etag(path.read_bytes())
            current = ("*", version, version.strip('"'))
        differs = self.match is not None and self.match.removeprefix("W/") not in current
        if differs or self.none_match in current:
            raise Failure("stale", f"{path.name} is not the version that you had. Read it again, and merge.")


def card_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("[!.]*.md"))


def card_path(folder: Path, name: str) -> Path:
    if not NAME.fullmatch(name):
        raise Failure("bad_request", NAME_RULE)
    return folder / f"{name}.md"


def existing_path(folder: Path, name: str) -> Path:
    path = card_path(folder, name)
    if not path.is_file():
        raise Failure("not_found", f"There is no card {name}. GET /api/capabilities lists them.")
    return path


def replace_file(path: Path, data: bytes) -> None:
    """Write a card whole, keeping its permissions, and through a link if it is one."""
    path = path.resolve()
    with drafting(path, mode=ORDINARY) as draft:
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)


def save_card(folder: Path, name: str, data: bytes, expected: Expected) -> None:
    path = card_path(folder, name)
    if len(data) > MAX_BYTES:
        raise Failure("too_large", SIZE_RULE)
    with locked(folder):
        expected.require(path)
        replace_file(path, data)


def delete_card(folder: Path, name: str, expected: Expected, keep: Callable[[Path], object] | None = None) -> None:
    """`keep` gets the file just before it goes."""
    with locked(folder):
        path = existing_path(folder, name)
        expected.require(path)
        if keep:
            keep(path)
        path.unlink()


def rename_card(folder: Path, name: str, new_name: str, expected: Expected) -> None:
    with locked(folder):
        path = existing_path(folder, name)
        expected.require(path)
        new_path = card_path(folder, new_name)
        is_recased = new_name.lower() == name.lower() and new_name not in card_names(folder)  # one file on macOS
        if os.path.lexists(new_path) and not is_recased:
            raise Failure("stale", f"There is a card named {new_name} already. Choose another name.")
        path.rename(new_path)


def git_output(folder: Path, *words: str) -> bytes:
    argv = ["git", "--no-optional-locks", *words]
    return subprocess.run(
        argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=GIT_SECONDS
    ).stdout


def git_files(folder: Path, *words: str) -> list[str]:
    """The markdown files that a git command lists. Without git, or outside a repository, there are none."""
    try:
        listing = git_output(folder, *words, "-z", "--", "*.md")
    except (OSError, subprocess.SubprocessError):
        return []
    return list(filter(None, os.fsdecode(listing).split("\0")))


def git_states(folder: Path) -> dict[str, str]:
    return {file: state for state, words in GIT_LISTS for file in git_files(folder, *words)}
