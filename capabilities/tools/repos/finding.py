"""Finds the repository that a path means."""

from __future__ import annotations

import os
import re
from pathlib import Path

from capabilities.common.errors import ToolError
from capabilities.common.guards import is_secret, real_path
from given_paths import given_path
from repos.git import Git
from repos.scope import Scope

SEARCH_DEPTH = 2  # far enough for owner/name
NAMED_REPOSITORIES = 10


def find_scope(root: Path, written: str, question: str) -> Scope:
    """A path that is not in this root is in another, and is its own bound."""
    place = given_path(written or root)
    name = written.removeprefix(f"{root}/") or str(root)
    top = next((folder for folder in (place, *place.parents) if os.path.exists(folder / ".git")), None)
    git = open_repository(top) if top else None
    if not git and (place / "HEAD").is_file() and (place / "objects").is_dir():
        git = Git(place)  # a bare repository
    if not git or not tracks(git, place):
        if below := repositories_below(place):
            place = choose(below, root, name, question)
            name = relative(place, root) or str(place)
            git = open_repository(place)
        elif not os.path.exists(place) and not git:
            raise ToolError(f"{name} does not exist. Check the path.")
    if not git:
        raise ToolError(f"{name} is not a git repository, nor in one. Name a file or folder that is.")
    bound = root if place.is_relative_to(root) else place
    base = relative(root, git.top) if bound == root else ""
    return Scope(git, relative(place, git.top), relative(bound, git.top), base, name)


def relative(path: Path, folder: Path) -> str:
    """A path from a folder, or "" if it is not below that."""
    return path.relative_to(folder).as_posix() if folder in path.parents else ""


def open_repository(top: Path) -> Git:
    git = Git(top)
    if real_path(Path(git.text("rev-parse", "--show-toplevel"))) != top:
        raise ToolError(f"Git takes the files of {top} from another folder. Check its .git, and core.worktree.")
    return git


def tracks(git: Git, place: Path) -> bool:
    """A folder of projects may lie in a repository that has nothing to do with them, such as a home's dotfiles."""
    if place == git.top:
        return True
    return any(git.fields("ls-files", "-z", "--", f":(literal){relative(place, git.top)}"))


def repositories_below(folder: Path) -> list[Path]:
    found: list[Path] = []
    level = [folder]
    for _ in range(SEARCH_DEPTH):
        inside = [child for parent in level for child in subfolders(parent)]
        found += [child for child in inside if os.path.exists(child / ".git")]
        level = [child for child in inside if child not in found]
    return found


def subfolders(folder: Path) -> list[Path]:
    """Those that are not hidden, secret or links."""
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
    return [folder / name for name in sorted(names) if not name.startswith(".") and not is_secret(folder / name)]


def choose(repositories: list[Path], root: Path, name: str, question: str) -> Path:
    """The only repository, or the only one that the question names."""
    if len(repositories) == 1:
        return repositories[0]
    named = [top for top in repositories if re.search(rf"(?<![\w-]){re.escape(top.name)}(?![\w-])", question, re.I)]
    if len(named) == 1:
        return named[0]
    listed = ", ".join(f"{relative(top, root) or top}/" for top in repositories[:NAMED_REPOSITORIES])
    if len(repositories) > NAMED_REPOSITORIES:
        listed += f" and {len(repositories) - NAMED_REPOSITORIES} more"
    raise ToolError(f"{name} is not a git repository. Name one of those in it, in the goal or as `path`: {listed}")
