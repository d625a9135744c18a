"""What the XML of Word and of PowerPoint have in common: paragraphs of runs, and settings in child elements."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element

from capabilities.common.archives import attribute, local_name

# Deleted and moved text, a drawing's copy for old programs, tab stops, and the reading aids above Japanese words.
UNSEEN = frozenset(["del", "moveFrom", "Fallback", "pPr", "rt"])
MARKS = {"tab": " ", "ptab": " ", "br": " ", "cr": " ", "p": " ", "noBreakHyphen": "-", "chart": " [chart] "}
NOTE_MARKS = {"footnoteReference": "", "endnoteReference": "e", "commentReference": "c"}
OFF = ("0", "false", "off", "noStrike")


def setting(element: Element | None, path: str) -> str | None:
    """The value of a setting such as "pPr/pStyle": empty if it gives none, and None if it is absent."""
    found = None if element is None else element.find("{*}" + path.replace("/", "/{*}"))
    return None if found is None else attribute(found, "val")


def whole_number(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch(r"[0-9]{1,6}", text) else default


def paragraph_text(paragraph: Element) -> str:
    """A paragraph on one line, as it reads once its tracked changes are accepted."""
    pieces = []
    pending: list[tuple[Element, Element | None]] = [(paragraph, None)]  # each with the style of its run
    while pending:
        element, style = pending.pop()
        tag = local_name(element.tag)
        if tag == "t":
            pieces.append(styled(element.text or "", style))
        elif tag in NOTE_MARKS:
            pieces.append(f"[^{NOTE_MARKS[tag]}{attribute(element, 'id')}]")
        elif tag not in UNSEEN:
            pieces.append(MARKS.get(tag, ""))
            style = element.find("{*}rPr") if tag == "r" else None
            pending += [(child, style) for child in reversed(element)]
    return " ".join("".join(pieces).replace("~~~~", "").split())


def styled(text: str, style: Element | None) -> str:
    """Mark what would mislead as plain text: a power, and what is crossed out."""
    if style is None:
        return text
    is_raised = setting(style, "vertAlign") == "superscript" or whole_number(style.get("baseline"), 0) > 0
    if is_raised and re.match(r"[-−]?\d", text):
        text = "^" + text
    strike = style.get("strike", setting(style, "strike"))
    return f"~~{text}~~" if strike is not None and strike not in OFF else text
