"""Commits, and the files that they touch, as records."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from capabilities.common.jsondata import Json
from capabilities.common.textio import fold
from codebase.brevity import some
from repos.dates import git_dates
from repos.log import Change, Commit, read_log
from repos.question import Sought, newest_in, sought_in
from repos.revisions import require, revisions_in
from repos.scope import Scope, Secrets

SHOWN_FILES = 5  # of a commit that a search of the changes found
NO_WORD = "[^[:alnum:]_]"
SPECIAL = re.compile(r"[][\\.*+?(){}|^$]")  # in a POSIX extended pattern
MERGES = ("--merges", "--first-parent", "-m")


@dataclass(frozen=True)
class Filters:
    question: str = ""
    author: str = ""
    since: str = ""
    until: str = ""
    code: str = ""
    revisions: str = ""
    only_last: bool = False
    count_lines: bool = False  # which makes git compare every file, and is far slower


def commit_records(scope: Scope, filters: Filters) -> Iterator[Json]:
    if filters.code:
        commits = changing(scope, filters, ["--regexp-ignore-case", f"-S{filters.code}"])
        return (found_record(scope, commit) for commit in commits)
    if sought := sought_in(filters.question):
        return origin_records(scope, filters, sought)
    if filters.count_lines:
        commits = select(scope, filters, ["--numstat"], with_files=True)
        return (plain_record(commit) | line_counts(commit.changes) for commit in commits)
    return map(plain_record, select(scope, filters, [], with_files=False))


def file_records(scope: Scope, filters: Filters) -> Iterator[Json]:
    """A record for each file of each commit. A commit's first has the rest of its message."""
    if sought := sought_in(filters.question):
        yield from origin_records(scope, filters, sought)
        return
    for commit in select(scope, filters, ["--numstat"] if filters.count_lines else [], with_files=True):
        body = commit.body
        for change in commit.changes:
            file = {"file": scope.shown(change.path), "status": change.status, "old_file": scope.shown(change.old_path)}
            counts = line_counts([change]) if filters.count_lines else {}
            yield record(commit, **file, body=body) | counts
            body = ""


def select(scope: Scope, filters: Filters, options: list[str], *, with_files: bool) -> Iterator[Commit]:
    revisions = require(scope, filters.revisions) if filters.revisions else asked_revisions(scope, filters.question)
    newest = newest_in(filters.question)
    options = [*options, *git_dates(filters.since, filters.until), *revisions]
    if newest and newest.merges:
        options += MERGES
    author = fold(filters.author)
    commits = read_log(scope, options, with_files=with_files)
    fitting = (commit for commit in commits if author in fold(f"{commit.author} <{commit.email}>"))
    if filters.only_last:
        return itertools.islice(fitting, 1)
    return itertools.islice(fitting, newest.commits if newest else None)


def asked_revisions(scope: Scope, question: str) -> list[str]:
    written = revisions_in(scope, question)
    return require(scope, f"{written}^!" if written and ".." not in written else written)


def changing(scope: Scope, filters: Filters, search: list[str]) -> Iterator[Commit]:
    """The commits that a search of the changes finds. That a secret holds a text is itself a secret."""
    secrets = Secrets.ever(scope.git)
    for commit in select(scope, filters, search, with_files=True):
        commit.changes = [
            change for change in commit.changes if change.path not in secrets and change.old_path not in secrets
        ]
        if commit.changes:
            yield commit


def origin_records(scope: Scope, filters: Filters, sought: Sought) -> Iterator[Json]:
    """First the commit that answers, with its whole message. Then the others that add or remove the name."""
    commits = of_file(scope, filters, sought) or list(changing(scope, filters, whole_word(sought.text)))
    if not commits and (short_name := re.split(r"\.|::", sought.text)[-1]) not in ("", sought.text):
        commits = list(changing(scope, filters, whole_word(short_name)))  # Cart.total is written `def total`
    if sought.was_added:
        commits.reverse()
    for commit in commits[:1]:
        yield found_record(scope, commit) | {"introduced" if sought.was_added else "last_added_or_removed": sought.text}
    yield from (found_record(scope, replace(commit, body="")) for commit in commits[1:])


def of_file(scope: Scope, filters: Filters, sought: Sought) -> list[Commit]:
    """The commits that add or delete a file of that name, which may be long gone."""
    if not scope.is_folder or not re.fullmatch(r"[\w./-]+\.\w+", sought.text):
        return []
    options = ["--no-renames", "--diff-filter=A" if sought.was_added else "--diff-filter=D"]
    commits = []
    for commit in select(scope, filters, options, with_files=True):
        commit.changes = [change for change in commit.changes if f"/{change.path}".endswith(f"/{sought.text}")]
        if commit.changes:
            commits.append(commit)
    return commits


def whole_word(text: str) -> list[str]:
    """Git's options to find a text, but not as part of a longer name. A plain lower-case word fits in any case."""
    pattern = SPECIAL.sub(r"\\\g<0>", text)
    if re.match(r"\w", text):
        pattern = f"(^|{NO_WORD}){pattern}"
    if re.search(r"\w$", text):
        pattern = f"{pattern}({NO_WORD}|$)"
    options = ["--pickaxe-regex", f"-S{pattern}"]
    return [*options, "--regexp-ignore-case"] if re.fullmatch("[a-z]+", text) else options


def record(commit: Commit, **more: str) -> Json:
    """What is empty is left out."""
    always = {"hash": commit.hash, "date": commit.date, "author": commit.author, "message": commit.subject}
    return always | {key: value for key, value in more.items() if value}


def plain_record(commit: Commit) -> Json:
    return record(commit, refs=commit.refs)


def line_counts(changes: list[Change]) -> Json:
    return {"added": sum(change.added for change in changes), "removed": sum(change.removed for change in changes)}


def found_record(scope: Scope, commit: Commit) -> Json:
    files = [scope.shown(change.path) for change in commit.changes]
    return record(commit, body=commit.body, file=some(files, SHOWN_FILES))
