"""The part of a repository that a call asks about, and the part that it may see."""

from __future__ import annotations

import itertools
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.guards import OWNER_KEY, SECRET_NAME, SECRETS, is_secret
from repos.git import Git, readable

ANY_OWNER_KEY = f":(glob)**/{OWNER_KEY}"
WITHOUT_SECRETS = [f":(exclude,icase,glob)**/{name}{inside}" for name in SECRETS for inside in ("", "/**")]


@dataclass(frozen=True)
class Scope:
    """Paths go from the repository's top, which is itself ""."""

    git: Git
    path: str  # the file or folder asked about
    bound: str  # nothing outside it is shown or named
    base: str  # the folder from which names are shown
    name: str  # for messages

    @property
    def pathspec(self) -> list[str]:
        return [f":(literal){self.path}"] if self.path else []

    @property
    def is_folder(self) -> bool:
        return (self.git.top / self.path).is_dir()

    def shown(self, path: str) -> str:
        return readable(path.removeprefix(f"{self.base}/"))


class Secrets:
    """Tells which of a repository's files are secrets. `keys` are the owner's keys that were committed."""

    def __init__(self, git: Git, keys: Iterable[str]) -> None:
        self.top = git.top
        self._folders = {"": False} | {posixpath.dirname(key): True for key in keys}

    @classmethod
    def at(cls, git: Git, commits: Iterable[str]) -> Secrets:
        listings = (git.fields("ls-files", "-z", f"--with-tree={commit}", "--", ANY_OWNER_KEY) for commit in commits)
        return cls(git, itertools.chain.from_iterable(listings))

    @classmethod
    def ever(cls, git: Git) -> Secrets:
        """This walks the whole history."""
        options = ("--all", "--full-history", "--root", "--no-renames", "--format=", "--name-only", "-z")
        return cls(git, git.fields("log", *options, "--", ANY_OWNER_KEY))

    def __contains__(self, path: str) -> bool:
        folder, name = posixpath.split(path)
        return bool(SECRET_NAME.match(name)) or self._is_secret_folder(folder)

    def _is_secret_folder(self, folder: str) -> bool:
        if folder not in self._folders:
            self._folders[folder] = is_secret(self.top / folder) or self._is_secret_folder(posixpath.dirname(folder))
        return self._folders[folder]


def has_secret_name(path: str) -> bool:
    """Whether WITHOUT_SECRETS leaves a file out."""
    return any(map(SECRET_NAME.match, Path(path).parts))
