"""Each line of a file, with the commit that wrote it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timezone

from capabilities.common.errors import Failure, ToolError
from capabilities.common.guards import guard_path
from repos.git import readable
from repos.revisions import require, require_history
from repos.scope import Scope, Secrets

HASH_DIGITS = 8
RANGE = re.compile(r"(\d+)(?: *(?:-|–|\.\.|to|,|:) *(\d+))?")
WITHHELD = "[not shown: this line was written in a file that may hold secrets]"


def blame_lines(scope: Scope, lines: str) -> Iterator[str]:
    """Git's own form would name the files that lines came from, which may lie outside the root."""
    if scope.is_folder:
        raise ToolError(f"{scope.name} is a folder. Name one file in it.")
    secrets = Secrets.at(scope.git, require(scope, ""))
    if not any(scope.git.fields("ls-files", "-z", "--", *scope.pathspec)):
        require_history(scope)
    options = ["--porcelain", "--no-textconv", "--encoding=UTF-8", "-w", *ignored_revisions(scope), *line_range(lines)]
    output = iter(scope.git.text("blame", *options, "--", scope.path).split("\n"))
    commits: dict[str, dict[str, str]] = {}
    for header in filter(None, output):
        commit, _, number, *_ = header.split()
        facts = commits.setdefault(commit, {})
        while not (line := next(output)).startswith("\t"):
            key, _, value = line.partition(" ")
            facts[key] = value
        text = WITHHELD if unquoted(facts["filename"]) in secrets else readable(line[1:])
        yield f"{commit[:HASH_DIGITS]} ({readable(facts['author'])} {day(facts)} {number}) {text}"


def line_range(lines: str) -> list[str]:
    """A line or two numbers, however they are joined. Git reads the other forms, such as `40,+5`."""
    if numbers := RANGE.fullmatch(lines.strip()):
        return [f"-L{numbers[1]},{numbers[2] or numbers[1]}"]
    if lines and not re.fullmatch(r"\d*,[+-]?\d*|[/:^].+", lines):
        raise ToolError(f"Cannot read `lines` {lines!r}. Write a range such as 40,60.")
    return [f"-L{lines}"] if lines else []


def ignored_revisions(scope: Scope) -> list[str]:
    """Git quotes a line of this file that is no commit, so the setting counts only where the file may be read."""
    options = ["--no-ignore-revs-file"]
    with suppress(KeyError, Failure):
        top = scope.git.top
        file = guard_path(top / scope.git.config["blame.ignorerevsfile"], [top / scope.bound])
        if file.is_file():
            options.append(f"--ignore-revs-file={file}")
    return options


def unquoted(name: str) -> str:
    """Git puts an odd file name in quotes. What it escapes inside them plays no part in being a secret."""
    return name[1:-1] if name.startswith('"') else name


def day(facts: dict[str, str]) -> str:
    """In the author's time zone, as in the log."""
    zone = facts["author-tz"]
    hours, minutes = divmod(abs(int(zone)), 100)
    offset = (hours * 60 + minutes) * (-60 if zone.startswith("-") else 60)
    return f"{datetime.fromtimestamp(int(facts['author-time']) + offset, timezone.utc):%Y-%m-%d}"
