"""The patterns of .gitignore files, matched as git matches them, with no need for git."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "digit": "0-9",
    "lower": "a-z",
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}
GLOB_PIECE = re.compile(r"\\.|\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]\[\\]|\[(?!:\w+:\]))*\]|\*+|.")
SET_PIECE = re.compile(r"\[:(\w+):\]|\\?(.)(?:-\\?(.))?")


class Rule(NamedTuple):
    """One line of an ignore file."""

    base: str  # the ignore file's folder: "" or "a/b/"
    parts: tuple[re.Pattern[str] | None, ...]  # one for each part of a path; None is `**`
    anchored: bool
    folders_only: bool
    negated: bool


def parse_rules(text: str, base: str = "") -> list[Rule]:
    """The rules of one ignore file. As in git, a malformed pattern matches nothing."""
    rules = []
    for line in text.splitlines():
        pattern = line.rstrip(" ")
        if pattern.endswith("\\") and pattern != line:
            pattern += " "
        if not pattern or pattern.startswith("#"):
            continue
        negated, folders_only = pattern.startswith("!"), pattern.endswith("/")
        pattern = pattern.removeprefix("!").removesuffix("/")
        anchored = "/" in pattern
        globs = _split(pattern.removeprefix("/"))
        try:
            parts = tuple(None if anchored and glob == ["**"] else _compile(glob) for glob in globs)
        except (re.error, KeyError):
            continue
        rules.append(Rule(base, parts, anchored, folders_only, negated))
    return rules


def is_ignored(rules: Sequence[Rule], path: str, is_folder: bool) -> bool:
    """Whether the last rule that matches the path ignores it. Its parent folders are taken as not ignored."""
    name = [path.rpartition("/")[2]]
    for rule in reversed(rules):
        if rule.folders_only and not is_folder:
            continue
        if _matches(rule, path[len(rule.base) :].split("/") if rule.anchored else name):
            return not rule.negated
    return False


def _matches(rule: Rule, names: list[str]) -> bool:
    reached = {0}  # how many names the parts so far can have used up
    for number, part in enumerate(rule.parts, 1):
        if part:
            reached = {used + 1 for used in reached if used < len(names) and part.fullmatch(names[used])}
        else:  # `a/**` matches what is inside a, but not a
            reached = set(range(min(reached) + (number == len(rule.parts)), len(names) + 1))
        if not reached:
            return False
    return len(names) in reached


def _split(pattern: str) -> list[list[str]]:
    """The pieces of each name's glob. A slash inside brackets divides nothing."""
    globs: list[list[str]] = [[]]
    for piece in GLOB_PIECE.findall(pattern):
        if piece == "/":
            globs.append([])
        else:
            globs[-1].append(piece)
    return globs


def _compile(glob: list[str]) -> re.Pattern[str]:
    """A glob for one name. The runs between stars are matched atomically, so no pattern can backtrack for long."""
    runs = [""]
    for piece in glob:
        if piece.startswith("*"):
            runs.append("")
        else:
            runs[-1] += _translate(piece)
    middle = "".join(f"(?=(?P<run{number}>.*?{run}))(?P=run{number})" for number, run in enumerate(runs[1:-1]))
    return re.compile(runs[0] + middle + (f".*{runs[-1]}" if len(runs) > 1 else ""), re.DOTALL)


def _translate(piece: str) -> str:
    if piece in ("[", "\\"):
        raise re.error("unfinished pattern")
    if piece == "?":
        return "."
    if not piece.startswith("["):
        return re.escape(piece[-1])
    negated = piece[1] in "!^"
    members = "".join(
        POSIX_CLASSES[name] if name else re.escape(low) + (f"-{re.escape(high)}" if high > low else "")
        for name, low, high in SET_PIECE.findall(piece[1 + negated : -1])
    )
    return f"[{'^' * negated}{members}]"
