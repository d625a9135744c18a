"""Lists the files that belong to a project: not ignored, not secret, not installed, and not outside it."""

from __future__ import annotations

import os
import stat
from pathlib import Path
from typing import NamedTuple

from capabilities.common.errors import ToolError
from capabilities.common.guards import is_secret, real_path
from capabilities.common.textio import read_text
from codebase.gitignore import Rule, is_ignored, parse_rules
from given_paths import given_path

MAX_FILES = 100_000  # listing more would take longer than anyone waits for a search
NEVER_SOURCE = frozenset([".git", ".hg", ".svn", ".waterline", "__pycache__", "node_modules", "site-packages"])
NEVER_SOURCE_MARKS = frozenset({"pyvenv.cfg", "CACHEDIR.TAG"})  # virtual environments and caches say what they are


class Listing(NamedTuple):
    """Paths are relative to the root, with forward slashes."""

    files: dict[str, os.stat_result]
    problems: dict[str, str]  # what could not be listed, and why


def list_project(root: Path) -> Listing:
    """Walk the root. Links are not followed: one that stays inside leads to files that are listed anyway."""
    root = given_path(root)
    listing = Listing({}, {})
    prefix, outer_rules = _rules_from_above(root, listing)
    pending = [("", outer_rules)]
    while pending:
        folder, rules = pending.pop()
        entries = _entries(root, folder, listing)
        if folder and not NEVER_SOURCE_MARKS.isdisjoint(entries):
            continue
        if ".gitignore" in entries:
            rules = rules + _read_rules(root / folder / ".gitignore", prefix + folder, listing)
        for name, status in entries.items():
            path, is_folder = folder + name, stat.S_ISDIR(status.st_mode)
            if name in NEVER_SOURCE or is_ignored(rules, prefix + path, is_folder) or is_secret(root / path):
                continue
            if not name.isprintable():
                listing.problems[ascii(path)] = "its name cannot be printed"
            elif is_folder:
                pending.append((path + "/", rules))
            elif stat.S_ISREG(status.st_mode):
                listing.files[path] = status
            elif stat.S_ISLNK(status.st_mode) and _leads_out(root / path, root):
                listing.problems[path] = "links outside the project"
        if len(listing.files) > MAX_FILES:
            raise ToolError(f"{root} has over {MAX_FILES:,} files. Use a smaller root, or list folders in .gitignore.")
    return listing


def is_within(path: str, place: str) -> bool:
    """Whether a relative path is a place or lies below it. Everything is within ""."""
    return not place or path == place or path.startswith(f"{place}/")


def _leads_out(link: Path, root: Path) -> bool:
    real = real_path(link)
    return real is None or not real.is_relative_to(root)


def _entries(root: Path, folder: str, listing: Listing) -> dict[str, os.stat_result]:
    try:
        names = sorted(os.listdir(root / folder))
    except OSError as error:
        listing.problems[folder or "."] = str(error.strerror)
        return {}
    entries = {}
    for name in names:
        try:
            entries[name] = os.lstat(f"{root}/{folder}{name}")
        except OSError as error:
            listing.problems[folder + name] = str(error.strerror)
    return entries


def _rules_from_above(root: Path, listing: Listing) -> tuple[str, list[Rule]]:
    """The root's path within its repository, and the rules that the repository sets for it."""
    top = next((folder for folder in (root, *root.parents) if os.path.exists(folder / ".git")), root)
    prefix, rules = "", _read_rules(top / ".git/info/exclude", "", listing)
    for name in root.relative_to(top).parts:
        rules += _read_rules(top / prefix / ".gitignore", prefix, listing)
        if is_ignored(rules, prefix + name, True):
            return "", []  # the repository disowns this folder, so it is a project of its own
        prefix += name + "/"
    return prefix, rules


def _read_rules(file: Path, base: str, listing: Listing) -> list[Rule]:
    try:
        return parse_rules(read_text(file), base) if file.is_file() and not file.is_symlink() else []
    except (ToolError, OSError):
        listing.problems[base + file.name] = "unreadable, so its rules were not applied"
        return []
