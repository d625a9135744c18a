"""Reads commits from git's log."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from codebase.project_files import is_within
from repos.git import PLAIN_DIFF, readable
from repos.scope import Scope

# No message or file name holds a NUL, so an empty field where a file's status would be begins the next commit.
PLACEHOLDERS = ("%h", "%as", "%aN", "%aE", "%D", "%s", "%b")
FORMAT = "".join(f"%x00{placeholder}" for placeholder in PLACEHOLDERS)
STATUSES = {"A": "added", "C": "added", "D": "deleted", "R": "renamed"}


class Change(NamedTuple):
    path: str
    status: str
    old_path: str = ""  # before a rename
    added: int = 0  # lines, if they were counted; a binary file has none
    removed: int = 0


@dataclass
class Commit:
    changes: list[Change]
    hash: str
    date: str
    author: str
    email: str
    refs: str
    subject: str
    body: str


def read_log(scope: Scope, options: Sequence[str], *, with_files: bool) -> Iterator[Commit]:
    """The commits that touch the scope, newest first. A file is followed through renames, up to the scope's bound."""
    follows = not scope.is_folder
    words = ["log", "-z", f"--format={FORMAT}", "--encoding=UTF-8", "--root", "--no-notes", *PLAIN_DIFF]
    if with_files or follows:
        words += ["--raw", "-M"]
    if follows:
        words.append("--follow")
    for commit in parse_log(scope.git.fields(*words, *options, "--", *scope.pathspec)):
        inside = [bounded(change, scope.bound) for change in commit.changes if is_within(change.path, scope.bound)]
        if inside or not commit.changes:
            commit.changes = inside
            yield commit


def bounded(change: Change, bound: str) -> Change:
    """A file that was moved in from outside is new here."""
    if change.old_path and not is_within(change.old_path, bound):
        return change._replace(status="added", old_path="")
    return change


def parse_log(fields: Iterator[str]) -> Iterator[Commit]:
    """A commit's changes come as `:modes ids status`. With `--numstat` their counts follow, in the same order."""
    commit = None
    counted = 0
    for first in fields:
        entry = first.lstrip("\n")
        if commit and entry.startswith(":"):
            commit.changes.append(parse_change(entry.split()[-1][0], fields))
        elif commit and entry:
            commit.changes[counted] = with_counts(commit.changes[counted], entry, fields)
            counted += 1
        else:
            if commit:
                yield commit
            commit = Commit([], *[readable(next(fields)).strip() for _ in PLACEHOLDERS])
            counted = 0
    if commit:
        yield commit


def parse_change(status: str, fields: Iterator[str]) -> Change:
    """A rename or a copy names its source first."""
    source = next(fields) if status in "RC" else ""
    return Change(next(fields), STATUSES.get(status, "modified"), source if status == "R" else "")


def with_counts(change: Change, entry: str, fields: Iterator[str]) -> Change:
    """A rename has no path in its entry, but two after it. A binary file has dashes for counts."""
    added, removed, path = entry.split("\t", 2)
    if not path:
        next(fields)
        next(fields)
    return change if added == "-" else change._replace(added=int(added), removed=int(removed))
