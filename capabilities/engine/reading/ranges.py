"""Ranges of lines, as people and models write them."""

from __future__ import annotations

import re
from typing import NamedTuple

from capabilities.common.errors import Failure

DASHES = r"\s*(?:[-‐‑‒–—−:~]|\.\.+|to|through)\s*"
NUMBER = r"\d{1,15}"
# "120", "120-180", "120-" or "-50". A page that ends inside line 120 goes on at "120+BYTES-180".
RANGE = re.compile(rf"-(?P<tail>{NUMBER})|(?P<first>{NUMBER})(?:\+(?P<skip>{NUMBER}))?(?P<to>-(?P<last>{NUMBER})?)?")
MAX_RANGES = 50


class Range(NamedTuple):
    first: int
    last: int
    skip: int = 0  # bytes of the first line

    def __str__(self) -> str:
        return f"{self.first}+{self.skip}-{self.last}" if self.skip else f"{self.first}-{self.last}"


def bounds(match: re.Match[str], total: int) -> tuple[int, int]:
    if match["tail"]:
        return total - int(match["tail"]) + 1, total
    first = int(match["first"])
    return first, int(match["last"] or total) if match["to"] else first


def parse_range(part: str, spec: str, total: int) -> Range:
    match = RANGE.fullmatch(part)
    if not match:
        advice = "Use 120, 120-180, 10-20,40-50, -50 for the end, or an earlier next."
        raise Failure("bad_request", f"{spec[:40]!r} is no range of lines. {advice}")
    if not total:
        raise Failure("bad_request", "The output is empty: it has no lines to show.")
    first, last = bounds(match, total)
    first = max(first, 1)
    if first > total:
        raise Failure("bad_request", f"Line {first} is past the end: the last line is {total}. Use -50 for the end.")
    if last < first:
        raise Failure("bad_request", f"{spec!r} holds no lines. They count from 1, and the lower number comes first.")
    return Range(first, min(last, total), int(match["skip"] or 0))


def parse_ranges(spec: str, total: int) -> list[Range]:
    """Two bare numbers with a comma between them are one range, as sed has it."""
    plain = re.sub(r"lines?|l(?=\d)|\s", "", re.sub(DASHES, "-", spec.lower()).replace("end", ""))
    if re.fullmatch(rf"{NUMBER},\d*", plain):
        plain = plain.replace(",", "-")
    parts = plain.split(",")
    if len(parts) > MAX_RANGES:
        raise Failure("bad_request", f"Give at most {MAX_RANGES} ranges of lines, or use sql over the table lines.")
    return [parse_range(part, spec, total) for part in parts]


def lines_in_goal(goal: str) -> str:
    """The range that a goal asks to see, if any. One that asks who changed some lines wants something else."""
    goal = goal.lower()
    if re.search(r"\b(?:who|when|which|blame|commit)\b", goal):
        return ""
    if found := re.search(rf"\b(last|final|first|top) ({NUMBER}) lines\b", goal):
        return f"-{found[2]}" if found[1] in ("last", "final") else f"1-{found[2]}"
    if found := re.search(rf"\blines? ({NUMBER}){DASHES}({NUMBER})\b", goal):
        return f"{found[1]}-{found[2]}"
    return ""
