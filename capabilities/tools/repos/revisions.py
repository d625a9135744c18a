"""Turns what a caller wrote into the ids of commits, so that nothing else, such as `HEAD:.env`, reaches git."""

from __future__ import annotations

import re

from capabilities.common.errors import ToolError
from repos.git import Git, GitError
from repos.question import commit_in, range_in
from repos.scope import Scope

NAMED_REFS = 8
VERSION = re.compile(r"\bv\d+\.\d")


def resolve(git: Git, written: str) -> list[str] | None:
    """The commits of a revision or a range, with `^` before those that it leaves out. None if it names no commit."""
    if written.startswith("-"):
        return None
    try:
        lines = git.text("rev-parse", written, "--").split("\n")[:-1]
        return git.text("rev-parse", *(f"{line}^{{commit}}" for line in lines), "--").split("\n")[:-1]
    except GitError:
        return None


def require(scope: Scope, written: str) -> list[str]:
    git = scope.git
    if commits := resolve(git, written or "HEAD"):
        return commits
    newest = ("--sort=-creatordate", f"--count={NAMED_REFS}", "--format=%(refname:short)")
    refs = git.text("for-each-ref", *newest, "refs/heads", "refs/tags").split()
    known = f" The newest branches and tags: {', '.join(refs)}." if refs else ""
    if written in ("", "HEAD"):
        raise ToolError(f"The current branch of {git.top.name} has no commits yet.{known}")
    raise ToolError(f"{written!r} is no commit, branch, tag or range in {git.top.name}. Check its spelling.{known}")


def revisions_in(scope: Scope, question: str) -> str:
    """The range or the commit that a question names. "Between March and May" is no range, but "since v9.9" is one."""
    written = range_in(question)
    if written and (VERSION.search(written) or resolve(scope.git, written)):
        return written
    return commit_in(question)


def has_history(scope: Scope) -> bool:
    """Whether any commit on any branch touches the path."""
    return bool(scope.git.text("rev-list", "-1", "--all", "--full-history", "--", *scope.pathspec))


def require_history(scope: Scope) -> None:
    """For a call that found nothing: that must not be because the path is wrong."""
    if has_history(scope):
        return
    if (scope.git.top / scope.path).exists():
        raise ToolError(f"{scope.name} was never committed, so it has no history. It is new or ignored.")
    raise ToolError(f"{scope.name} does not exist, and no commit touches it. Check the path.")


def empty_tree(git: Git) -> str:
    """What a first commit is compared with."""
    return git.text("hash-object", "-t", "tree", "--stdin")
