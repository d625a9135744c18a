"""A Word document as lines: headings as `#`, numbered paragraphs, table rows, then headers, footnotes and comments."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from capabilities.common.archives import Archive, attribute, local_name, outermost
from documents.markup import paragraph_text, setting, whole_number
from documents.numbering import Numbering
from documents.rows import MAX_SPAN, Grid, Span

MAX_ANCESTORS = 10  # of a style; they could go round in a loop
BODY_LEVEL = 9  # the outline level of what is no heading
MAX_HEADING_LEVEL = 6
NOTES = (("footnote", "", "Footnotes"), ("endnote", "e", "Endnotes"), ("comment", "c", "Comments"))


class Document:
    def __init__(self, archive: Archive, main: str) -> None:
        styles = archive.related(main, "styles")
        self.styles = {attribute(style, "styleId"): style for style in (archive.tree(styles) if styles else ())}
        self.numbering = Numbering(archive, archive.related(main, "numbering"))
        self.above: dict[int, str] = {}  # the last row's texts, by column

    def lineage(self, paragraph: Element) -> list[Element]:
        """The paragraph, its style, and the styles that this is based on."""
        found = [paragraph]
        name = setting(paragraph, "pPr/pStyle")
        while name and name in self.styles and len(found) <= MAX_ANCESTORS:
            found.append(self.styles[name])
            name = setting(found[-1], "basedOn")
        return found

    def numbered(self, paragraph: Element) -> str:
        """A paragraph's text after its bullet or number."""
        if paragraph.find("{*}pPr/{*}rPr/{*}del") is not None:  # deleted, so it takes no number
            return paragraph_text(paragraph)
        lineage = self.lineage(paragraph)
        level = whole_number(inherited(lineage, "pPr/numPr/ilvl"), 0)
        marker = self.numbering.advance(inherited(lineage, "pPr/numPr/numId"), level)
        text = paragraph_text(paragraph)
        return f"{marker} {text}" if marker and text else text

    def paragraph(self, paragraph: Element) -> str:
        text = self.numbered(paragraph)
        level = heading_level(self.lineage(paragraph))
        return f"{'#' * level} {text}" if level and text else text

    def row(self, row: Element) -> str:
        """A cell that is merged with the one above repeats its text."""
        if row.find("{*}trPr/{*}del") is not None:
            return ""
        spans = [Span("")] * min(whole_number(setting(row, "trPr/gridBefore"), 0), MAX_SPAN)
        column = len(spans)
        for cell in outermost(row, ["tc"]):
            if setting(cell, "tcPr/vMerge") not in ("", "continue"):
                self.above[column] = self.joined(cell)
            spans.append(Span(self.above.get(column, ""), whole_number(setting(cell, "tcPr/gridSpan"), 1)))
            column += spans[-1].columns
        return Grid().row(spans)

    def joined(self, holder: Element) -> str:
        """All the paragraphs of a cell or a note, on one line."""
        return " ".join(filter(None, map(self.numbered, outermost(holder, ["p"]))))

    def lines(self, blocks: Iterable[Element]) -> Iterator[str]:
        for block in blocks:
            yield self.row(block) if local_name(block.tag) == "tr" else self.paragraph(block)


def inherited(lineage: list[Element], path: str) -> str:
    return next(filter(None, (setting(element, path) for element in lineage)), "")


def heading_level(lineage: list[Element]) -> int:
    """0 for body text. Word's own styles have English names, whatever language it shows them in."""
    for element in lineage:
        name = (setting(element, "name") or "").lower()
        if outline := setting(element, "pPr/outlineLvl"):
            level = whole_number(outline, BODY_LEVEL)
            return min(level + 1, MAX_HEADING_LEVEL) if level < BODY_LEVEL else 0
        if named := re.fullmatch(r"title|heading ([1-9])", name):
            return min(int(named[1] or 1), MAX_HEADING_LEVEL)
        if name == "subtitle":
            break
    return 0


def notes(archive: Archive, part: str, kind: str, prefix: str, document: Document) -> Iterator[str]:
    for note in archive.elements(part, kind):
        author = attribute(note, "author")
        if (text := document.joined(note)) and attribute(note, "type") in ("", "normal"):
            yield f"[^{prefix}{attribute(note, 'id')}]: {f'{author}: ' if author else ''}{text}"


def titled(title: str, lines: Iterable[str]) -> list[str]:
    kept = list(filter(None, dict.fromkeys(lines)))
    return [f"# {title}", *kept] if kept else []


def word_lines(archive: Archive, main: str) -> Iterator[str]:
    """Some of the lines are empty."""
    document = Document(archive, main)
    yield from document.lines(archive.elements(main, "p", "tr"))
    margins = [link.target for link in archive.relations(main).values() if link.kind in ("header", "footer")]
    blocks = (block for part in margins if part in archive.sizes for block in archive.elements(part, "p", "tr"))
    yield from titled("Headers and footers", document.lines(blocks))
    for kind, prefix, title in NOTES:
        if part := archive.related(main, f"{kind}s"):
            yield from titled(title, notes(archive, part, kind, prefix, document))
