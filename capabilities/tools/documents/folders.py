"""Walks a folder. No link is followed and no secret is listed, so nothing in it leads anywhere that it may not."""

from __future__ import annotations

import os
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from capabilities.common.errors import ToolError
from capabilities.common.guards import is_secret
from capabilities.common.textio import unreadable
from documents.sources import printable, shown_name
from given_paths import given_path

MAX_ENTRIES = 200_000  # a few seconds' walk
NAMED = 3  # of those that were left out for one reason
LINKS, SECRETS, IGNORED, SPECIAL = "links", "secrets", "ignored", "no regular files"


@dataclass
class Contents:
    """Names are relative to the folder, and a folder's ends in a slash."""

    folder: Path
    files: dict[str, int] = field(default_factory=dict)  # with their sizes
    folders: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # with the reason
    is_cut: bool = False

    def omissions(self) -> list[str]:
        """What was left out, counted by its reason. Secrets go unnamed."""
        remarks = []
        for reason, count in Counter(self.left_out.values()).items():
            names = [printable(name) for name, its in self.left_out.items() if its == reason != SECRETS]
            names.sort(key=lambda name: name.startswith((".", "_")) or "/_" in name)  # caches interest nobody
            examples = ", ".join(names[:NAMED] + ["…"] * (len(names) > NAMED))
            remarks.append(f"{reason}: {count:,}" + (f" ({examples})" if examples else ""))
        return remarks + [f"all beyond {MAX_ENTRIES:,} entries"] * self.is_cut


def guarded_folder(path: str) -> Path:
    """The server has held the path to its roots. From here on the folder is its own bound."""
    if os.path.isfile(path):
        raise ToolError(f"{shown_name(path)} is a file. Read it with read_file.")
    return given_path(path)


def folder_name(folder: Path) -> str:
    return printable(shown_name(os.path.join(folder, ""))) or "./"


def walk(folder: Path, is_kept: Callable[[str], bool] = bool) -> Contents:
    """Level by level, so that a walk which is cut has seen the top."""
    contents = Contents(folder)
    pending = deque([""])
    while pending:
        if len(contents.files) + len(contents.folders) > MAX_ENTRIES:
            contents.is_cut = True
            break
        inner = pending.popleft()
        known = len(contents.folders)
        try:
            with os.scandir(folder / inner) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name):
                    add_entry(contents, inner, entry, is_kept)
        except OSError as error:
            if not inner:
                raise unreadable(folder_name(folder), error) from None
            contents.left_out[inner] = str(error.strerror)
        pending += contents.folders[known:]
    return contents


def add_entry(contents: Contents, inner: str, entry: os.DirEntry[str], is_kept: Callable[[str], bool]) -> None:
    is_folder = entry.is_dir(follow_symlinks=False)
    name = inner + entry.name + ("/" if is_folder else "")
    if is_secret(Path(entry.path)):
        contents.left_out[name] = SECRETS
    elif entry.is_symlink():
        contents.left_out[name] = LINKS
    elif not is_folder and not entry.is_file():
        contents.left_out[name] = SPECIAL
    elif not is_kept(name):
        contents.left_out[name] = IGNORED
    elif is_folder:
        contents.folders.append(name)
    else:
        try:
            contents.files[name] = entry.stat().st_size
        except OSError as error:
            contents.left_out[name] = str(error.strerror)
