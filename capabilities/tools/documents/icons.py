"""What an icon in a table cell stands for, as far as its markup says."""

from __future__ import annotations

import re

ICON_CLASS = re.compile(r"(?:^|\s)(?:fa|bi|bx|ri|ti|ph|pi|mdi|icon|lucide|feather|glyphicon|octicon)[-_]+([\w-]+)")
STYLE_NAME = re.compile(r"solid|regular|light|thin|brands|duotone|fw|x?[sl]|sm|md|lg|small|large|\d+x?|wrap\w*|icon")
MARK_CLASS = re.compile(r"(?<![a-z])(?:check(?:mark)?|tick|cross|xmark|yes|no)(?=\s|$|[-_]icon)")
PICTURE_FILE = re.compile(r"(?:^|/)([\w-]{1,40})[\w.-]{0,40}\.(?:svg|png|gif|webp|jpe?g)(?:$|\?)", re.IGNORECASE)


def icon_label(tag: str, attributes: dict[str, str]) -> str:
    """What a screen reader or a tooltip calls an element."""
    if tag == "input" and attributes.get("type", "").lower() in ("checkbox", "radio"):
        return "[x]" if "checked" in attributes else "[ ]"
    return " ".join((attributes.get("aria-label") or attributes.get("title", "")).split())


def icon_name(tag: str, attributes: dict[str, str]) -> str | None:
    """The name in an icon's class, symbol or file. It is empty for a nameless drawing, and None for what is no icon."""
    classes = attributes.get("class", "").lower()
    names = [name for name in ICON_CLASS.findall(classes) if not STYLE_NAME.fullmatch(name)]
    names += MARK_CLASS.findall(classes)
    names.append(attributes.get("data-icon", ""))
    if tag == "use":
        names.append((attributes.get("href") or attributes.get("xlink:href", "")).rpartition("#")[2])
    if tag == "img" and "alt" not in attributes:  # an empty alt marks a decoration
        names += PICTURE_FILE.findall(attributes.get("src", ""))
    return next(filter(None, names), "" if tag == "svg" else None)
