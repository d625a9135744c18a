"""The little of markdown that cards use: front matter, `##` sections, bullets and code blocks."""

from __future__ import annotations

import re
from typing import NamedTuple

Lines = list[tuple[int, str]]  # numbered from 1

BULLET = re.compile(r" {0,3}(?:[-*+•]|\d{1,9}[.)])\s+(.+)")
HEADING = re.compile(r" {0,3}##(?!#)(.*)")
FENCES = ("```", "~~~")


class MarkdownError(ValueError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Section(NamedTuple):
    line: int
    heading: str  # empty for the text before the first heading
    lines: Lines


class Blocks(NamedTuple):
    prose: Lines
    bullets: Lines  # a wrapped one is joined
    code: Lines


def title_of(heading: str) -> str:
    return " ".join(heading.lower().rstrip(":").split())


def numbered(text: str) -> Lines:
    lines = re.split(r"\r\n?|\n", text.replace("\xa0", " "))
    return [(number, line.rstrip()) for number, line in enumerate(lines, 1)]


def split_front_matter(lines: Lines) -> tuple[Lines, Lines]:
    marks = [number for number, line in lines if line == "---"]
    if not marks or any(line for _, line in lines[: marks[0] - 1]):
        return [], lines
    if len(marks) < 2:
        raise MarkdownError(marks[0], "the front matter is never closed: add a line `---`")
    settings = [(number, line) for number, line in lines[marks[0] : marks[1] - 1] if line.lstrip()[:1] not in "#"]
    return settings, lines[marks[1] :]


def split_sections(lines: Lines) -> list[Section]:
    sections = [Section(1, "", [])]
    fence = 0  # the line of the fence that is open
    for number, text in lines:
        if text.lstrip().startswith(FENCES):
            fence = 0 if fence else number
        if not fence and (heading := HEADING.match(text)):
            sections.append(Section(number, heading[1].strip("# \t"), []))
        else:
            sections[-1].lines.append((number, text))
    if fence:
        raise MarkdownError(fence, "this code fence is never closed")
    return sections


def split_blocks(lines: Lines) -> Blocks:
    blocks = Blocks([], [], [])
    fenced = in_bullet = False
    for number, text in lines:
        bullet = None if fenced else BULLET.match(text.lstrip() if in_bullet else text)
        if text.lstrip().startswith(FENCES):
            fenced = not fenced
        elif bullet:
            blocks.bullets.append((number, bullet[1]))
        elif in_bullet and text[:1].isspace():
            start, so_far = blocks.bullets.pop()
            blocks.bullets.append((start, f"{so_far} {text.strip()}"))
            continue
        elif text:
            (blocks.code if fenced or text.startswith(("    ", "\t")) else blocks.prose).append((number, text))
        in_bullet = bool(bullet)
    return blocks
