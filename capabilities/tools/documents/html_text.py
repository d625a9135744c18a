"""Turns HTML into its visible text: one line for each paragraph, heading, list item and table row, then the links."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urljoin

from capabilities.common.errors import ToolError
from documents.icons import icon_label, icon_name
from documents.rows import Grid, Span


def tags(names: str) -> frozenset[str]:
    return frozenset(names.split())


HEADINGS = tags("h1 h2 h3 h4 h5 h6")
BLOCKS = HEADINGS | tags(
    "address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption figure "
    "footer form header hr legend li main menu nav ol option p pre section summary table td textarea th title tr ul"
)
VOID = tags("area base br col embed hr img input link meta param source track wbr")
UNSEEN = tags("annotation annotation-xml datalist desc iframe metadata rp script style template")
SPACED = tags("button label select text")  # inline, but never part of the next word
STRUCK = tags("del s strike")
# End tags that HTML lets authors omit: a start tag closes these open elements, looking no further out than those.
IMPLIED_ENDS = {
    **dict.fromkeys(BLOCKS - {"option", "textarea", "title"}, (tags("p"), BLOCKS)),
    **dict.fromkeys(("td", "th"), (tags("td th caption"), tags("table tr"))),
    **dict.fromkeys(("dd", "dt"), (tags("dd dt"), tags("dl table"))),
    "tr": (tags("tr td th caption"), tags("table")),
    "li": (tags("li"), tags("ul ol menu table")),
    "option": (tags("option"), tags("select")),
    "a": (tags("a"), BLOCKS),
}
HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\0\u00ad\u200b\ufeff"))
MAX_DEPTH = 512  # browsers stop nesting here too; it bounds the search for an element to close
MAX_PASSES = 10  # over the rest of a page; each tag or comment that never ends costs one
SHORT_CHARACTERS = 1000  # a shorter rest may take more passes
LINKS_HEADING = "## Links"
MAX_CELL_CHARACTERS = 600  # a cell with several lines and more text than this lays out a page; it holds no datum


@dataclass
class Element:
    tag: str
    attributes: dict[str, str]
    hidden: bool
    items: int = 0  # how many list items it has had
    words: list[str] = field(default_factory=list)  # the text of a link

    def number(self, name: str) -> int:
        """A numeric attribute, or 1."""
        value = self.attributes.get(name, "").strip()
        return int(value) if re.fullmatch(r"[0-9]{1,9}", value) else 1


@dataclass
class Cell:
    element: Element
    lines: list[str] = field(default_factory=list)
    is_layout: bool = False
    labels: list[str] = field(default_factory=list)  # what tooltips and screen readers call the things in it
    icons: list[str] = field(default_factory=list)  # what the markup calls them; "" for a picture with no name

    @property
    def text(self) -> str:
        """A cell with no words may still say yes or no, by an icon."""
        if self.lines or self.labels or not self.icons:
            return " ".join(self.lines or dict.fromkeys(self.labels))
        return f"[{' '.join(dict.fromkeys(filter(None, self.icons))) or 'icon'}]"

    def notice(self, element: Element) -> None:
        if label := icon_label(element.tag, element.attributes):
            self.labels.append(label)
        elif (name := icon_name(element.tag, element.attributes)) is not None:
            self.icons.append(name)


@dataclass
class Table:
    cells: list[Cell] = field(default_factory=list)  # of the row being read
    grid: Grid = field(default_factory=Grid)

    def end_row(self) -> list[str]:
        cells, self.cells = self.cells, []
        if not cells or any(cell.is_layout for cell in cells):
            return [line for cell in cells for line in cell.lines]
        spans = [Span(cell.text, cell.element.number("colspan"), cell.element.number("rowspan")) for cell in cells]
        text = self.grid.row(spans)
        return [text] if text else []


def is_hidden(tag: str, attributes: dict[str, str]) -> bool:
    """Whether a page hides an element. A closed tab is one click away, and a hidden body awaits a script."""
    if tag in ("html", "body") or attributes.get("role") == "tabpanel":
        return False
    marked = attributes.get("hidden", "until-found") != "until-found"
    return marked or bool(HIDING_STYLE.search(attributes.get("style", "")))


class Renderer(HTMLParser):
    """Collects the lines and links of a page, however badly it nests."""

    def __init__(self, url: str, reveal: bool) -> None:
        super().__init__()
        self.reveal = reveal
        self.base = url
        self.lines: list[str] = []
        self.links: dict[str, str] = {}  # address: its first text
        self.stack = [Element("", {}, hidden=False)]
        self.inside: Counter[str] = Counter()  # how many of each tag are open
        self.tables = [Table()]  # the first takes cells that stand outside any table
        self.cells: list[Cell] = []
        self.anchors: list[Element] = []
        self.pieces: list[str] = []  # of the line being read
        self.marker = ""  # what that line begins with, such as "## " or "- "
        self.link_just_ended = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in IMPLIED_ENDS:
            self.close_nearest(*IMPLIED_ENDS[tag])
        if len(self.stack) > MAX_DEPTH:
            self.pop()
        attributes = {name: value or "" for name, value in attrs}
        is_tooltip = tag == "title" and self.inside["svg"] > 0
        is_unseen = tag in UNSEEN or is_tooltip or (is_hidden(tag, attributes) and not self.reveal)
        element = Element(tag, attributes, self.stack[-1].hidden or is_unseen)
        if not element.hidden:
            self.begin(element)
        if tag not in VOID:
            self.stack.append(element)
            self.inside[tag] += 1

    def handle_endtag(self, tag: str) -> None:
        if tag in HEADINGS:
            self.close_nearest(HEADINGS, tags("table"))
        elif self.inside[tag]:
            self.close_nearest(tags(tag), tags("" if tag in ("table", "template") else "table"))
        elif tag in ("br", "p"):
            self.end_line()

    def handle_data(self, data: str) -> None:
        if self.stack[-1].hidden:
            if self.cells and self.stack[-1].tag == "title" and not self.stack[-2].hidden and data.strip():
                self.cells[-1].labels.append(" ".join(data.split()))
            return
        if self.stack[-1].tag == "sup" and re.match(r"[-−]?\d", data):
            data = "^" + data  # or a million would read as 106
        self.pieces.append(data)
        self.link_just_ended = False
        if self.anchors:
            self.anchors[-1].words.append(data)

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        """Skip `<![...>` as browsers do. Most versions of the base class raise on keywords they do not know."""
        end = self.rawdata.find(">", i)
        return end + 1 if end >= 0 else len(self.rawdata)

    def close_nearest(self, closed: frozenset[str], bounds: frozenset[str]) -> None:
        """Close the open elements of some kinds, and all inside them, up to the nearest bounding element."""
        if not any(self.inside[tag] for tag in closed):
            return
        for depth in range(len(self.stack) - 1, 0, -1):
            tag = self.stack[depth].tag
            if tag in closed:
                while len(self.stack) > depth:
                    self.pop()
            if tag in bounds or closed == {tag}:
                return

    def pop(self) -> None:
        """Close the innermost element."""
        if not self.stack[-1].hidden:
            self.end(self.stack[-1])
        self.inside[self.stack.pop().tag] -= 1

    def begin(self, element: Element) -> None:
        """What the start of a visible element adds."""
        tag, attributes = element.tag, element.attributes
        if tag in BLOCKS or tag == "br":
            self.end_line()
        if tag in HEADINGS and not self.cells:
            self.marker = "#" * int(tag[1]) + " "
        elif tag == "li":
            parent = self.stack[-1]
            self.marker = f"{parent.number('start') + parent.items}. " if parent.tag == "ol" else "- "
            parent.items += 1
        elif tag == "table":
            self.tables.append(Table())
        elif tag in ("td", "th"):
            self.cells.append(Cell(element))
        elif tag == "a":
            self.pieces.append(" " if self.link_just_ended else "")
            self.anchors.append(element)
        elif tag == "img" and attributes.get("alt"):
            self.handle_data(f" {attributes['alt']} ")
        elif tag == "input" and attributes.get("type", "").lower() not in ("hidden", "password", "checkbox", "radio"):
            self.handle_data(f" {attributes.get('value', '')} ")
        elif tag == "base":
            self.base = self.resolve(attributes.get("href", "")) or self.base
        if self.cells:
            self.cells[-1].notice(element)
        self.add_edge(tag)

    def end(self, element: Element) -> None:
        """What the end of a visible element adds."""
        tag = element.tag
        self.add_edge(tag)
        if tag in BLOCKS:
            self.end_line()
        if tag in HEADINGS or tag == "li":
            self.marker = ""
        elif tag in ("td", "th"):
            cell = self.cells.pop()
            cell.is_layout |= len(cell.lines) > 1 and sum(map(len, cell.lines)) > MAX_CELL_CHARACTERS
            self.tables[-1].cells.append(cell)
        elif tag == "tr":
            self.add_lines(self.tables[-1].end_row())
        elif tag == "table":
            self.add_lines(self.tables.pop().end_row())
            if self.cells:
                self.cells[-1].is_layout |= len(self.cells[-1].lines) > 1
        elif tag == "a":
            self.add_link(self.anchors.pop())

    def add_edge(self, tag: str) -> None:
        """Set off inline elements that would mislead without it, such as a price that is crossed out."""
        if tag in SPACED or tag in STRUCK:
            self.pieces.append(" " if tag in SPACED else "~~")

    def add_link(self, anchor: Element) -> None:
        """Remember a link that leads off the page."""
        self.link_just_ended = True
        href = anchor.attributes.get("href", "").strip()
        text = " ".join("".join(anchor.words).split()) or " ".join(anchor.attributes.get("aria-label", "").split())
        address = self.resolve(href)
        leaves_page = address.partition("#")[0] not in ("", self.base.partition("#")[0])
        if text and leaves_page and not address.lower().startswith(("javascript:", "data:")):
            self.links.setdefault(address, text)

    def resolve(self, href: str) -> str:
        """A link's whole address, or nothing if it is malformed."""
        with contextlib.suppress(ValueError):
            return re.sub(r"\s+", "%20", urljoin(self.base, href))
        return ""

    def end_line(self) -> None:
        """Finish the line being read. Preformatted text keeps its own lines and indents."""
        if self.anchors:
            self.anchors[-1].words.append(" ")
        if not self.pieces:
            return
        text = "".join(self.pieces).translate(INVISIBLE_CHARACTERS)
        self.pieces = []
        lines = text.splitlines() if self.inside["pre"] else [" ".join(text.split())]
        if lines := [line.rstrip() for line in lines if line.strip()]:
            self.add_lines([self.marker + lines[0], *lines[1:]])
            self.marker = ""

    def add_lines(self, lines: list[str]) -> None:
        """Add to the open table cell, else to the page."""
        (self.cells[-1].lines if self.cells else self.lines).extend(lines)

    def pass_unfinished(self) -> None:
        """The parser waits at a tag or comment that never ends. Take its `<` for text, and go on."""
        allowance = MAX_PASSES * max(len(self.rawdata), SHORT_CHARACTERS)
        while self.rawdata.startswith("<") and self.stack[-1].tag not in self.CDATA_CONTENT_ELEMENTS:
            rest, self.rawdata = self.rawdata[1:], ""
            allowance -= len(rest)
            if allowance < 0:
                raise ToolError("The HTML has many tags that never end. Save it as .txt to read its source.")
            self.feed("&lt;" + rest)

    def close(self) -> None:
        self.pass_unfinished()
        super().close()
        while len(self.stack) > 1:
            self.pop()
        self.end_line()
        self.add_lines(self.tables[0].end_row())


def html_to_text(html: str, url: str = "", reveal: bool = False) -> str:
    """The text of a page, and with `reveal` what it hides. Link addresses come last, so as to break no sentence."""
    renderer = Renderer(url, reveal)
    # A number this long names no character, and newer Pythons refuse to convert the longest.
    renderer.feed(re.sub(r"&#[0-9]{20,};?", "\ufffd", html))
    renderer.close()
    links = [f"[{text}]({address})" for address, text in renderer.links.items()]
    return "".join(line + "\n" for line in renderer.lines + ([LINKS_HEADING, *links] if links else []))
