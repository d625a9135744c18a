"""The patch of a commit, of a range or of the uncommitted work, without the secrets."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import cached_property

from capabilities.common.errors import ToolError
from codebase.brevity import some
from codebase.project_files import is_within
from repos.commits import MERGES
from repos.git import PLAIN_DIFF
from repos.log import Commit, read_log
from repos.question import newest_in
from repos.revisions import empty_tree, require, require_history, resolve, revisions_in
from repos.scope import WITHOUT_SECRETS, Scope, Secrets, has_secret_name

RENAMES = ("-M", "-l5000")  # whatever the settings say, since a renamed secret must be noticed
PATCH = ("--stat=200", "--stat-graph-width=1", "--patch", "--unified=1")
NAMES_ON_TOP = 20  # more would push the patch out of the reply, so they follow it


@dataclass(frozen=True)
class Comparison:
    """Two commits or trees, or one and the working tree."""

    scope: Scope
    old: str
    new: str = ""

    def command(self, *options: str) -> list[str]:
        verb = ["diff-tree", "-r", self.old, self.new] if self.new else ["diff-index", self.old]
        return [*verb, *PLAIN_DIFF, *RENAMES, *options]

    @cached_property
    def changes(self) -> list[list[str]]:
        """Each changed file of the whole repository: its name, or both if it was renamed."""
        fields = self.scope.git.fields(*self.command("-z", "--numstat"), "--")
        changes = []
        for counts in fields:
            path = counts.split("\t", 2)[2]
            changes.append([path] if path else [next(fields), next(fields)])
        return changes

    def touches(self, path: str) -> bool:
        return any(is_within(name, path) for names in self.changes for name in names)

    def write(self) -> bool:
        """Print the patch, and say whether anything differs. A file renamed to or from a secret is one too."""
        scope = self.scope
        if not self.touches(scope.path):
            return False
        secrets = Secrets.at(scope.git, filter(None, [self.old, self.new]))
        touched = [names for names in self.changes if any(name in secrets for name in names)]
        withheld = [name for names in touched for name in names if is_within(name, scope.path)]
        if withheld:
            print(
                "Changed, but not shown, as they may hold secrets:", some([*map(scope.shown, withheld)], NAMES_ON_TOP)
            )
        excluded = [f":(exclude,literal){path}" for path in withheld if not has_secret_name(path)]
        relative = [f"--relative={scope.base}/"] if scope.base else []
        words = [*self.command(*PATCH, *relative), "--", *scope.pathspec, *WITHOUT_SECRETS, *excluded]
        sys.stdout.flush()
        sys.stdout.buffer.writelines(scope.git.chunks(*words))
        return True


def show_diff(scope: Scope, written: str, question: str) -> None:
    """With no revision given or asked for, the latest commit that touches the scope."""
    written = written or revisions_in(scope, question)
    revisions = require(scope, written)
    left_out = [revision[1:] for revision in revisions if revision.startswith("^")]
    if ".." in written and left_out:
        print(f"Changes in {written}")
        if not Comparison(scope, left_out[0], revisions[0]).write():
            require_history(scope)
            print(f"None in {scope.name}.")
    elif written:
        show_commit(scope, revisions[0], written)
    else:
        show_newest(scope, revisions[0], question)


def show_newest(scope: Scope, head: str, question: str) -> None:
    newest = newest_in(question)
    merges = MERGES if newest and newest.merges else ()
    count = f"-{newest.commits if newest else 1}"
    commits = scope.git.text("log", count, "--format=%H", *merges, "-s", head, "--", *scope.pathspec).split()
    if not commits:
        require_history(scope)
        raise ToolError(f"No {'merge' if merges else 'commit'} on this branch touches {scope.name}.")
    for commit in commits:
        show_commit(scope, commit, commit)


def show_commit(scope: Scope, commit: str, written: str) -> None:
    """A merge is compared with its first parent."""
    git = scope.git
    parents = git.text("rev-parse", f"{commit}^@").split()
    comparison = Comparison(scope, parents[0] if parents else empty_tree(git), commit)
    if scope.bound and not comparison.touches(scope.bound):
        raise ToolError(f"{written} changes nothing inside the root. Leave `commit` out for the latest one that does.")
    whole = Scope(git, "", "", "", scope.name)
    print(heading(next(read_log(whole, ["-1", commit], with_files=False))))
    if not comparison.write():
        require_history(scope)
        print(f"It changes nothing in {scope.name}.")


def heading(commit: Commit) -> str:
    refs = f" ({commit.refs})" if commit.refs else ""
    return f"{commit.hash} {commit.date} {commit.author}: {commit.subject}{refs}\n{commit.body}".strip()


def show_uncommitted(scope: Scope) -> None:
    git = scope.git
    comparison = Comparison(scope, (resolve(git, "HEAD") or [empty_tree(git)])[0])
    untracked = [
        *map(scope.shown, git.fields("ls-files", "-z", "--others", "--exclude-standard", "--", *scope.pathspec))
    ]
    staged = [
        *map(scope.shown, git.fields(*comparison.command("-z", "--cached", "--name-only"), "--", *scope.pathspec))
    ]
    lists = {"Uncommitted files, untracked": untracked, "Uncommitted changes, staged": staged}
    for label, names in lists.items():
        if names:
            print(f"{label}: {some(names, NAMES_ON_TOP)}")
    if not (comparison.write() or untracked or staged):
        if not (git.top / scope.path).exists():
            require_history(scope)
        print(f"Nothing is uncommitted in {scope.name}.")
    for label, names in lists.items():
        for name in names[NAMES_ON_TOP:]:
            print(f"{label}: {name}")
