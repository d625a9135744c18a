"""Loads an .xlsx workbook, each of its sheets as a table."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from capabilities.common.archives import Archive, attribute, local_name
from capabilities.common.errors import ToolError
from capabilities.common.tables.cell_formats import PLAIN_NUMBER
from capabilities.common.tables.grid import Grid, Row
from capabilities.common.tables.grid_tables import load_grid
from capabilities.common.tables.names import MAIN, spell, unique_names
from capabilities.common.tables.sheet_cells import EPOCH_1900, EPOCH_1904, CellReader, read_styles, rich_text
from capabilities.common.tables.table import MAX_COLUMNS, Table, check_width

MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})([0-9]{1,7}):[A-Z]{1,3}([0-9]{1,7})["']""")
MERGED_BYTES = 64  # more than one such range takes
MAX_CELLS = 100_000_000  # of one sheet, with the empty ones; a million rows of a hundred columns
MAX_CHARACTERS = 1 << 30  # of one workbook's cells, which may all repeat one long string


@dataclass(frozen=True)
class Sheet:
    name: str
    part: str  # its member of the archive
    is_hidden: bool


@functools.lru_cache(MAX_COLUMNS)
def column_place(letters: str) -> int:
    """0 for the column A, and 26 for AA."""
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError(letters)
    place = 0
    for letter in letters:
        place = 26 * place + ord(letter) - ord("A") + 1
    return place - 1


def merged_down(archive: Archive, part: str) -> dict[int, dict[int, int]]:
    """The cells that are merged with those below: by row and column, the last row. A sheet names them at its end."""
    merged: dict[int, dict[int, int]] = {}
    tail = b""
    for chunk in archive.chunks(part):
        for letters, first, last in MERGED.findall(tail + chunk):
            if last != first:
                merged.setdefault(int(first), {})[column_place(letters.decode())] = int(last)
        tail = chunk[-MERGED_BYTES:]
    return merged


class Labels:
    """A label that is merged down over several rows belongs to each. A figure does not, or it would count twice."""

    def __init__(self, merged: dict[int, dict[int, int]]) -> None:
        self.merged = merged
        self.open: dict[int, tuple[str, int]] = {}  # by column: the label and its last row
        self.is_below_header = False

    def fill(self, cells: dict[int, str], number: int) -> None:
        for place, (label, last) in list(self.open.items()):
            if number <= last:
                cells.setdefault(place, label)
            else:
                del self.open[place]
        for place, last in self.merged.get(number, {}).items():
            if self.is_below_header and place in cells and not PLAIN_NUMBER.fullmatch(cells[place]):
                self.open[place] = (cells[place], last)
        self.is_below_header |= len(cells) > 1


class Workbook:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.part = archive.related("", "officeDocument")
        self.sheets: list[Sheet] = []
        self.cells = CellReader([], {}, EPOCH_1900)
        self.characters = 0
        if self.part.endswith(".xml"):
            self.read_contents()
        if not self.sheets:
            raise ToolError(f"{archive.path} is a zip file, but no .xlsx workbook. Export the table as .xlsx or CSV.")
        archive.reserve(sheet.part for sheet in self.sheets)
        if strings := archive.related(self.part, "sharedStrings"):
            self.cells.strings = list(map(rich_text, archive.elements(strings, "si")))
        if styles := archive.related(self.part, "styles"):
            self.cells.styles = read_styles(archive.elements(styles, "numFmts", "cellXfs"))

    def read_contents(self) -> None:
        links = self.archive.relations(self.part)
        for element in self.archive.elements(self.part, "workbookPr", "sheet"):
            link = links.get(attribute(element, "id"))
            if element.get("date1904") in ("1", "true"):
                self.cells.epoch = EPOCH_1904
            elif link and link.kind == "worksheet":
                is_hidden = element.get("state", "visible") != "visible"
                self.sheets.append(Sheet(element.get("name", ""), link.target, is_hidden))

    def row_cells(self, row: Element) -> dict[int, str]:
        """The cells that hold something, by their place. A cell with no address follows the one before."""
        cells = {}
        place = -1
        for cell in row:
            if local_name(cell.tag) == "c":
                letters = cell.get("r", "").rstrip("0123456789")
                place = column_place(letters) if letters else place + 1
                if text := self.cells.text(cell).strip():
                    cells[place] = text
        return cells

    def rows(self, sheet: Sheet) -> Iterator[Row]:
        labels = Labels(merged_down(self.archive, sheet.part))
        number = 0
        width = 0
        for count, row in enumerate(self.archive.elements(sheet.part, "row"), 1):
            number = int(row.get("r") or number + 1)
            if cells := self.row_cells(row):
                labels.fill(cells, number)
                width = max(width, max(cells) + 1)
                self.characters += sum(map(len, cells.values()))
                self.check_size(width, count)
                yield [cells.get(place, "") for place in range(width)]

    def check_size(self, width: int, rows: int) -> None:
        check_width(width)
        if width * rows > MAX_CELLS or self.characters > MAX_CHARACTERS:
            raise ToolError(
                f"{self.archive.path} is over the limit of {MAX_CELLS:,} cells a sheet or "
                f"{MAX_CHARACTERS >> 20:,} MB of text. Save the part that you need as a file of its own."
            )

    def load(self, sheet: Sheet, name: str, totals_name: str) -> Table:
        self.cells.unstored = 0
        try:
            table = load_grid(Grid(self.rows(sheet), []), name, totals_name, decimal_comma=None)
        except (ValueError, IndexError):
            raise ToolError(f"The sheet {sheet.name} of {self.archive.path} is damaged. Save the file anew.") from None
        if self.cells.unstored:
            table.notes.append(
                f"No value is stored for {self.cells.unstored:,} of the formulas, so those cells are empty. "
                "Open the file in a spreadsheet program, and save it."
            )
        if sheet.is_hidden:
            table.notes.append("This sheet is hidden in the workbook.")
        return table


def table_names(sheets: list[Sheet]) -> list[tuple[str, str]]:
    """For each sheet, the name of its table and that of its totals."""
    names = [re.sub("(?i)^(?=sqlite_|_waterline)", "sheet_", sheet.name.strip()) for sheet in sheets]
    totals = [f"{name}_totals" for name in names] if len(names) > 1 else ["totals"]
    unique = unique_names(names + totals, "sheet")
    return list(zip(unique, unique[len(names) :]))


def name_the_sheets(tables: list[Table]) -> None:
    for table in tables:
        table.is_sheet = True
        table.notes = [f"{spell(table.name)}: {note}" for note in table.notes]


def load_workbook(path: str) -> list[Table]:
    """The sheets that hold anything. First comes the one called `data`, or else the first that shows a real table."""
    with Archive(path) as archive:
        book = Workbook(archive)
        loaded = [(sheet, book.load(sheet, *names)) for sheet, names in zip(book.sheets, table_names(book.sheets))]

    def rank(pair: tuple[Sheet, Table]) -> tuple[bool, bool, bool]:
        sheet, table = pair
        return table.name.lower() != MAIN, sheet.is_hidden, len(table.columns) < 2 or not len(table)

    tables = [table for _, table in loaded if table.columns]
    if not tables:
        raise ToolError(f"{path} has no values in any sheet. Name a workbook that has a header and rows.")
    _, main = min((pair for pair in loaded if pair[1].columns), key=rank)
    tables = [main, *(table for table in tables if table is not main)]
    if len(tables) > 1:
        name_the_sheets(tables)
    return tables
