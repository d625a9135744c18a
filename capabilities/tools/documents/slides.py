"""A PowerPoint file as lines: each slide under its number and title, with its tables and its speaker's notes."""

from __future__ import annotations

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from capabilities.common.archives import Archive, local_name, outermost
from documents.markup import OFF, paragraph_text, whole_number
from documents.rows import Grid, Span

TITLES = ("title", "ctrTitle")
FURNITURE = ("sldNum", "dt", "ftr", "hdr", "sldImg")  # placeholders that say the same on every slide


def slide_lines(archive: Archive, main: str) -> Iterator[str]:
    """In the order of the show, which need not be that of the parts' names."""
    links = archive.relations(main)
    for number, entry in enumerate(archive.elements(main, "sldId"), 1):
        link = links.get(next((value for key, value in entry.items() if key.endswith("}id")), ""))
        if link:
            yield from slide(archive, link.target, number)


def slide(archive: Archive, part: str, number: int) -> Iterator[str]:
    tree = archive.tree(part)
    shapes = shapes_of(tree)
    titles = [shape for shape in shapes if role(shape) in TITLES]
    title = " ".join(line for shape in titles for line in paragraphs(shape))
    yield f"# Slide {number}{' (hidden)' if tree.get('show') in OFF else ''}{': ' if title else ''}{title}"
    for shape in shapes:
        if local_name(shape.tag) == "tbl":
            yield from table(shape)
        elif role(shape) not in TITLES:
            yield from paragraphs(shape)
    for link in archive.relations(part).values():
        if link.kind == "diagramData":
            yield from paragraphs(archive.tree(link.target))
        elif link.kind == "chart":
            yield "[chart]"
    if notes := archive.related(part, "notesSlide"):
        said = " ".join(line for shape in shapes_of(archive.tree(notes)) for line in paragraphs(shape))
        yield said and f"Speaker's notes: {said}"


def shapes_of(tree: Element) -> list[Element]:
    """A fallback is a copy of the shape before it, for old programs."""
    shapes = outermost(tree, ["sp", "tbl", "Fallback"])
    return [shape for shape in shapes if local_name(shape.tag) != "Fallback" and role(shape) not in FURNITURE]


def role(shape: Element) -> str:
    placeholder = shape.find("{*}nvSpPr/{*}nvPr/{*}ph")
    return "" if placeholder is None else placeholder.get("type", "")


def paragraphs(holder: Element) -> list[str]:
    return list(filter(None, map(paragraph_text, outermost(holder, ["p"]))))


def table(element: Element) -> Iterator[str]:
    """The cells that a merged one covers are in the file too, and are passed over."""
    grid = Grid()
    for row in outermost(element, ["tr"]):
        spans = []
        for cell in outermost(row, ["tc"]):
            if cell.get("hMerge", "0") in OFF and cell.get("vMerge", "0") in OFF:
                columns, rows = (whole_number(cell.get(name), 1) for name in ("gridSpan", "rowSpan"))
                spans.append(Span(" ".join(paragraphs(cell)), columns, rows))
        yield grid.row(spans)
