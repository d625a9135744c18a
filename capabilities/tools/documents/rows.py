"""A table's rows as `a | b | c`. A cell that covers several rows or columns is repeated, so each row stands alone."""

from __future__ import annotations

from typing import NamedTuple

MAX_SPAN = 100  # rows or columns that one cell may cover
MAX_COLUMNS = 1000  # beyond these a cell covers only itself
MAX_REPEATED_CHARACTERS = 200  # a longer text is a remark, and is given once in its row


class Span(NamedTuple):
    text: str
    columns: int = 1
    rows: int = 1


class Grid:
    def __init__(self) -> None:
        self.spanning: dict[int, tuple[str, int]] = {}  # column: its text, and rows still to cover

    def row(self, cells: list[Span]) -> str:
        """A lone cell across the table is a title, and is not repeated."""
        row = {column: text for column, (text, _) in self.spanning.items()}
        self.spanning = {column: (text, left - 1) for column, (text, left) in self.spanning.items() if left > 1}
        is_title = len(cells) == 1 and not row
        column = 0
        for cell in cells:
            text, columns, rows = cell if column < MAX_COLUMNS else Span(cell.text)
            is_repeated = not is_title and len(text) <= MAX_REPEATED_CHARACTERS
            for part in range(min(columns, MAX_SPAN) or 1):
                while column in row:
                    column += 1
                row[column] = text if is_repeated or not part else ""
                if rows > 1:
                    self.spanning[column] = (row[column], min(rows, MAX_SPAN) - 1)
        return " | ".join(row.get(column, "") for column in range(max(row, default=0) + 1)).rstrip(" |").strip()
