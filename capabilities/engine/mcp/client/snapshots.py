"""Rewrites the tables of an accessibility snapshot, where a row takes ten lines, as rows that can be read and counted.

Such a snapshot is a YAML tree of `- role "name" [attribute] [ref=e1]: value`. Text, links and states are kept, and so
are the refs of each row and of whatever can be acted on. A table that is not plainly one of data stays as it was.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

MIN_ROWS = 3  # fewer are short as they are
MIN_COLUMNS = 2
MAX_CELL_NODES = 12  # a larger cell lays out a page
STEADY_SHARE = 0.8  # of the rows, which must have a cell in every column
CELLS = ("cell", "gridcell", "columnheader", "rowheader")
FIELDS = ("checkbox", "radio", "switch", "textbox", "searchbox", "combobox", "listbox", "spinbutton", "slider")
CONTROLS = (*FIELDS, "link", "button", "gridcell")
NOT_TEXT = (*FIELDS, "option", "img")  # their role is shown beside their words
CLICKABLE = "cursor=pointer"
QUOTED = r'"(?:[^"\\]|\\.)*"'
TABLE = re.compile(r"^(?P<head>(?P<indent> *)- '?(?:table|grid) .*\[ref=.*:)(?P<body>(?:\n(?P=indent) .*)+)", re.M)
ITEM = re.compile(rf"( *)- (?:'((?:[^']|'')*)'|((?:{QUOTED}|[^:\"])*))(?::(?: (.*))?)?")
KEY = re.compile(rf"(/?\w+)(?: ({QUOTED}))?((?: \[[^\]]*\])*)")


@dataclass
class Node:
    role: str
    name: str = ""
    value: str = ""
    line: int = 0
    ref: str = ""
    is_clickable: bool = False
    states: list[str] = field(default_factory=list)
    children: list[Node] = field(default_factory=list)

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


def unquoted(text: str) -> str:
    if text.startswith('"'):
        with suppress(ValueError):
            return str(json.loads(text))
    return text


def read_node(key: str, value: str, line: int) -> Node:
    parts = KEY.fullmatch(key)
    if not parts:
        raise ValueError(key)
    node = Node(parts[1], unquoted(parts[2] or ""), unquoted(value), line)
    for attribute in re.findall(r"\[([^\]]*)\]", parts[3]):
        if attribute.startswith("ref="):
            node.ref = attribute.removeprefix("ref=")
        elif attribute == CLICKABLE:
            node.is_clickable = True
        else:
            node.states.append(f"[{attribute}]")
    return node


def read_tree(lines: list[str]) -> Node:
    """A ValueError if any line is not what a snapshot has."""
    root = Node("table")
    path = [(-1, root)]
    for number, line in enumerate(lines):
        item = ITEM.fullmatch(line)
        if not item:
            raise ValueError(line)
        node = read_node(item[3] or (item[2] or "").replace("''", "'"), item[4] or "", number)
        while path[-1][0] >= len(item[1]):
            path.pop()
        path[-1][1].children.append(node)
        path.append((len(item[1]), node))
    return root


def words_of(node: Node) -> str:
    """What a person sees of a node. Its name often only repeats what is in it."""
    if node.role == "/url":
        return ""
    inner = " ".join(filter(None, [node.value, *map(words_of, node.children)]))
    name = "" if set(node.name.split()) <= set(inner.split()) else node.name
    is_bare_control = node.role in ("link", "button") and not (name or inner)
    kind = f"({node.role})" if node.role in NOT_TEXT or is_bare_control else ""
    return " ".join(filter(None, [kind, name, *node.states, inner]))


def refs_of(cell: Node) -> str:
    controls = [node for node in cell.walk() if node.ref and (node.is_clickable or node.role in CONTROLS)]
    if len(controls) == 1:
        return controls[0].ref
    return ", ".join(f"{node.name or node.role}={node.ref}" for node in controls)


def urls_of(cell: Node) -> str:
    return " ".join(node.value for node in cell.walk() if node.role == "/url")


def is_data_row(row: Node) -> bool:
    for cell in row.children:
        roles = [node.role for node in cell.walk()]
        if cell.role not in CELLS or len(roles) > MAX_CELL_NODES or "row" in roles:
            return False
    return row.role == "row" and not row.value


def data_rows(table: Node) -> list[Node]:
    """From the first full row to the last, which leaves out a title and a total. None, unless they are plainly data."""
    rows = [row for part in table.children for row in (part.children if part.role == "rowgroup" else [part])]
    width = max((len(row.children) for row in rows if row.role == "row"), default=0)
    full = [index for index, row in enumerate(rows) if row.role == "row" and len(row.children) == width]
    if width < MIN_COLUMNS or len(full) < MIN_ROWS:
        return []
    rows = rows[full[0] : full[-1] + 1]
    return rows if len(full) >= STEADY_SHARE * len(rows) and all(map(is_data_row, rows)) else []


def cells_of(row: Node, width: int) -> list[Node]:
    """A snapshot does not say which columns a short row's cells span, so they all go in the first."""
    if len(row.children) == width:
        return row.children
    return [Node("cell", children=row.children), *(Node("cell") for _ in range(width - 1))]


def field_of(text: str) -> str:
    text = " ".join(text.split())
    return '"' + text.replace('"', '""') + '"' if '"' in text else text


def columns_of(names: list[str], rows: list[Node]) -> list[list[str]]:
    """Each with its heading: the page's own columns, then the refs and addresses that any row has."""
    own = []
    added = [["ref", *(" ".join([row.ref, *row.states]) for row in rows)]]
    for name, cells in zip(names, zip(*(cells_of(row, len(names)) for row in rows))):
        own.append([name, *map(words_of, cells)])
        added += [[f"{name} ref", *map(refs_of, cells)], [f"{name} url", *map(urls_of, cells)]]
    return own + [column for column in added if any(column[1:])]


def is_heading(row: Node) -> bool:
    return any(cell.role == "columnheader" for cell in row.children)


def as_lines(rows: list[Node]) -> list[str]:
    names = [f"column {number + 1}" for number in range(len(rows[0].children))]
    if is_heading(rows[0]):
        names = [cell.name or words_of(cell) or name for cell, name in zip(rows[0].children, names)]
        rows = rows[1:]
    return ["\t".join(map(field_of, fields)) for fields in zip(*columns_of(names, rows))]


def rewritten(table: re.Match[str]) -> str:
    lines = table["body"].split("\n")[1:]
    try:
        rows = data_rows(read_tree(lines))
    except (ValueError, RecursionError):
        return table[0]
    if not rows:
        return table["head"] + compact_tables(table["body"])  # one that lays out the page may hold one of data
    keeps_heading = is_heading(rows[0]) and any(map(refs_of, rows[0].children))  # it sorts, or ticks every row
    start = rows[1].line if keeps_heading else rows[0].line
    end = max(node.line for node in rows[-1].walk()) + 1
    return "\n".join([table["head"], *lines[:start], "```tsv", *as_lines(rows), "```", *lines[end:]])


def compact_tables(text: str) -> str:
    return TABLE.sub(rewritten, text) if "[ref=" in text else text
