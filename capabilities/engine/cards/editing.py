"""Changes to a card's text that the page offers as buttons. Each leaves every other line as it is."""

from __future__ import annotations

import re
from dataclasses import dataclass

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json, encode, text_of
from capabilities.engine.cards.files import MAX_BYTES, SIZE_RULE
from capabilities.engine.cards.listing import CardOutline, card_outline
from capabilities.engine.cards.markdown import (
    BULLET,
    MarkdownError,
    Section,
    numbered,
    split_blocks,
    split_front_matter,
    split_sections,
    title_of,
)
from capabilities.engine.cards.model import Problem
from capabilities.engine.cards.parser import CardReader

DRAFT_LINE = "draft: true"
RULE = "---"


@dataclass(frozen=True)
class Edited:
    text: str
    card: CardOutline
    errors: list[Problem]  # that keep it from running


def lines_of(text: str) -> list[str]:
    return re.split(r"\r\n?|\n", text)


def with_draft(text: str, *, draft: bool) -> str:
    """The line is added last in the front matter and removed from there. Anywhere else it stays, and its value changes.

    So a round trip either way moves nothing, and leaves an unedited shipped card unedited.
    """
    lines = lines_of(text)
    settings, rest = split_front_matter(numbered(text))
    closing = len(lines) - len(rest) - 1  # the index of the closing rule
    written = [number - 1 for number, line in settings if line.partition(":")[0].strip().lower() == "draft"]
    if closing < 0:
        return f"{RULE}\n{DRAFT_LINE}\n{RULE}\n{text}" if draft else text
    if not draft and lines[: closing + 1] == [RULE, DRAFT_LINE, RULE]:
        del lines[: closing + 1]
    elif not draft and written == [closing - 1] and lines[closing - 1] == DRAFT_LINE:
        del lines[closing - 1]
    elif written:
        for index in written:
            lines[index] = f"{lines[index].partition(':')[0]}: {text_of(draft)}"
    elif draft:
        lines.insert(closing, DRAFT_LINE)
    return "\n".join(lines)


def end_of_first_list(section: Section) -> int:
    """The number of its last line, or of the heading if the section has no list."""
    bullets = split_blocks(section.lines).bullets
    end = bullets[0][0] if bullets else section.line
    for number, line in section.lines:
        if number > end and line:
            if not bullets or not (BULLET.match(line) or line[0].isspace()):
                break
            end = number
    return end


def with_examples(text: str, goals: list[str]) -> str:
    known = CardReader("").read(text).examples
    sentences = dict.fromkeys(" ".join(goal.split()) for goal in goals)
    bullets = [f"- {sentence}" for sentence in sentences if sentence and sentence not in known]
    if not bullets:
        return text
    _, rest = split_front_matter(numbered(text))
    for section in split_sections(rest):
        if title_of(section.heading) == "examples":
            lines = lines_of(text)
            end = end_of_first_list(section)
            return "\n".join([*lines[:end], *bullets, *lines[end:]])
    return "\n".join([text.removesuffix("\n"), "", "## Examples", *bullets, ""])


def edit_text(sent: Json) -> Edited:
    """Apply a request's `draft` and `examples` to its `text`, and read the result. Nothing is stored."""
    text = sent.get("text")
    goals = sent.get("examples", [])
    draft = sent.get("draft")
    if not isinstance(text, str) or not isinstance(goals, list) or not isinstance(draft, (bool, type(None))):
        raise Failure("bad_request", "Send a card's `text`, with `draft` as true or false, or `examples` as a list.")
    if len(encode(text)) > MAX_BYTES:
        raise Failure("too_large", SIZE_RULE)
    try:
        text = with_examples(text, [text_of(goal) for goal in goals])
        if draft is not None:
            text = with_draft(text, draft=draft)
    except MarkdownError as error:
        raise Failure("bad_request", f"Mend line {error.line} of the card first: {error}.") from None
    card = CardReader("").read(text)
    return Edited(text, card_outline(card), [problem for problem in card.problems if problem.level == "error"])
