"""The bullets and numbers that Word works out when it shows a document. People cite a clause by its number."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element

from capabilities.common.archives import Archive, attribute
from documents.markup import setting, whole_number

ROMAN = (("m", 1000), ("cm", 900), ("d", 500), ("cd", 400), ("c", 100), ("xc", 90), ("l", 50), ("xl", 40), ("x", 10),
         ("ix", 9), ("v", 5), ("iv", 4), ("i", 1))  # fmt: skip
MAX_SPELLED = 4000  # a greater number stays in digits


def spell(number: int, form: str) -> str:
    if not form.endswith(("Letter", "Roman")) or not 0 < number < MAX_SPELLED:
        return f"{number:02}" if form == "decimalZero" else str(number)
    if form.endswith("Letter"):
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    else:
        text = ""
        for letters, value in ROMAN:
            count, number = divmod(number, value)
            text += letters * count
    return text.upper() if form.startswith("upper") else text


def by_level(parent: Element, tag: str) -> dict[int, Element]:
    return {whole_number(attribute(child, "ilvl"), 0): child for child in parent.findall("{*}" + tag)}


class Numbering:
    """Counts the paragraphs of each list. Lists with one definition count on together, unless one says to restart."""

    def __init__(self, archive: Archive, part: str) -> None:
        self.definitions: dict[str, dict[int, Element]] = {}
        self.lists: dict[str, Element] = {}
        self.counts: dict[str, dict[int, int]] = {}  # for each definition, by level
        self.begun: set[tuple[str, int]] = set()
        for element in archive.tree(part) if part else ():
            if name := attribute(element, "abstractNumId"):
                self.definitions[name] = by_level(element, "lvl")
            elif name := attribute(element, "numId"):
                self.lists[name] = element

    def advance(self, list_id: str, level: int) -> str:
        """Count one more paragraph, and give its marker, such as "4.2" or "-"."""
        if list_id not in self.lists:
            return ""
        definition = setting(self.lists[list_id], "abstractNumId") or ""
        overrides = by_level(self.lists[list_id], "lvlOverride")
        levels = dict(self.definitions.get(definition, {}))
        for override in overrides.values():
            levels.update(by_level(override, "lvl"))

        def start(place: int) -> int:
            return whole_number(setting(levels.get(place), "start"), 1)

        def number(slot: re.Match[str]) -> str:
            place = int(slot[1]) - 1
            is_legal = setting(levels.get(level), "isLgl") is not None  # which turns "IV.2" into "4.2"
            form = "" if is_legal else setting(levels.get(place), "numFmt") or ""
            return spell(counts.setdefault(place, start(place)), form)

        counts = {place: count for place, count in self.counts.get(definition, {}).items() if place <= level}
        counts[level] = counts[level] + 1 if level in counts else start(level)
        if (list_id, level) not in self.begun:
            counts[level] = whole_number(setting(overrides.get(level), "startOverride"), counts[level])
        self.begun.add((list_id, level))
        self.counts[definition] = counts
        if setting(levels.get(level), "numFmt") == "bullet":
            return "-"
        return re.sub(r"%([1-9])", number, setting(levels.get(level), "lvlText") or "").strip()
