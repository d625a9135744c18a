"""Finds the rows that add up other rows. Left in, they would be counted and summed a second time."""

from __future__ import annotations

import itertools
import math
import re
import statistics
from collections import defaultdict
from dataclasses import dataclass

from capabilities.common.tables.cell_formats import JOINT, KEPT, NUMBERS
from capabilities.common.tables.column import BLANKS, Column
from capabilities.common.tables.conversions import WRITTEN
from capabilities.common.tables.grid import Row, filled
from capabilities.common.tables.settling import settle
from capabilities.common.tables.table import BATCH_ROWS, Table

LATIN_STEMS = ("tota", "sum", "gesamt", "razem")  # every word below holds one, and they are quick to search for
OTHER_WORDS = ("итог", "всего", "合计", "合計", "小计", "小計", "总计", "總計", "総計", "합계", "소계", "총계")
SURE_WORD = r"(?:grand|sub|sous)[- ]?tota(?:ls?|le|al)|total g[eé]n[eé]ral|(?:zwischen|gesamt|end)summe"
WORD = rf"(?:{SURE_WORD}|tota(?:ls?|les?|lt|al)|sum(?:me|ma|a)?|(?:ins)?gesamt|razem|итого|{'|'.join(OTHER_WORDS)})"
PLAIN_LABEL = re.compile(rf"\W*{WORD}(?:\s*[(\[:].*|\W*)")  # Total, Total (EUR), Total: Account
LABEL = re.compile(rf"^\W*{WORD}(?![a-z])|(?<![a-z]){WORD}\W*$")  # also Total costs, North total
EDGE_LABEL = re.compile(r"(?:all|overall)\b.*")  # too common to search for, but it may open or close a table
SUMMARY_LABEL = re.compile(r"(?:average|avg|mean|median|min|max|minimum|maximum|count)\W*")
MAX_LABEL_CHARACTERS = 80
MAX_FOOTER_ROWS = 5
MAX_LEVELS = 4  # of totals that add up subtotals
TOLERANCE = 1e-3  # for figures that were rounded


@dataclass
class Suspect:
    """A row whose label speaks of a total. It may yet be the firm Total, or the film Total Recall."""

    place: int
    row: Row
    column: int  # of its label
    is_sparse: bool  # it has fewer cells than most rows
    summed: int = 0  # how many rows it adds up, if any

    @property
    def label(self) -> str:
        return self.row[self.column].lower()

    @property
    def is_plain(self) -> bool:
        return bool(PLAIN_LABEL.fullmatch(self.label))

    @property
    def leads(self) -> bool:
        """Whether the label is the row's first cell."""
        return not any(self.row[: self.column])

    def could_sum(self, column: int, value: float) -> bool:
        """Whether a figure may be a sum. An id comes before the label, or counts the rows, where 1 and 2 make 3."""
        return column > self.column and value != 0 and (self.is_plain or value not in (self.place, self.place + 1))


@dataclass(frozen=True)
class Findings:
    footer: list[int]  # the places of the closing remarks, and of the closing totals if there are no others
    totals: list[int]  # otherwise, of all the totals
    doubtful: list[Row]  # rows that look like totals, but do not add up


def count_values(row: Row) -> int:
    return sum(cell not in BLANKS for cell in row)


def has_letters(batch: str, word: str) -> bool:
    """Whether a word could be in a batch. To look for single letters takes next to no time."""
    return all(letter in batch or letter.upper() in batch for letter in word)


def stems_in(batch: str) -> list[str]:
    possible = [stem for stem in LATIN_STEMS + OTHER_WORDS if has_letters(batch, stem)]
    text = batch.lower() if possible else ""
    return [stem for stem in possible if stem in text]


def labels_in(batch: str) -> list[int]:
    """The places of the cells in one batch of a column that speak of a total."""
    stems = stems_in(batch)
    if not stems:
        return []
    cells = batch.lower().split(JOINT)
    short = {cell for stem in stems for cell in set(cells) if stem in cell and len(cell) <= MAX_LABEL_CHARACTERS}
    labels = set(filter(LABEL.search, short))
    return [offset for offset, cell in enumerate(cells) if cell in labels] if labels else []


def find_labels(table: Table, edges: dict[int, Row]) -> dict[int, int]:
    """For each row that has a label, its column. An empty first cell in the last row is one too."""
    labels: dict[int, int] = {}
    starts = [0, *itertools.accumulate(table.sizes)]
    for number, column in enumerate(table.columns):
        for start, batch in zip(starts, column.batches):
            for offset in labels_in(batch):
                labels.setdefault(start + offset, number)
    for place, row in edges.items():
        is_unlabelled = place > 0 and not row[0] and not re.search(r"[^\W\d]{4}", "".join(row))
        if is_unlabelled or EDGE_LABEL.fullmatch(row[0].lower()):
            labels.setdefault(place, 0)
    return labels


def is_numeric(column: Column) -> bool:
    is_written = column.format is KEPT and column.conversion is not None and column.conversion.kind == WRITTEN
    return column.format in NUMBERS or is_written


def numeric_columns(table: Table, suspects: list[Suspect], *, decimal_comma: bool | None) -> dict[int, Column]:
    """Typed copies of the columns in which some suspect has a number after its label."""
    places = {
        place
        for suspect in suspects[:BATCH_ROWS]
        for place, cell in enumerate(suspect.row)
        if place > suspect.column and re.search("[1-9]", cell)
    }
    copies = {place: Column("", list(table.columns[place].batches)) for place in sorted(places)}
    settle(Table("", list(copies.values()), table.sizes), decimal_comma=decimal_comma)
    return {place: column for place, column in copies.items() if is_numeric(column)}


@dataclass(frozen=True)
class Sums:
    """One column's figures. Stretches of ordinary rows lie between borders: the start, each suspect, and the end."""

    own: list[float]  # of each suspect
    running: list[float]  # the sum of the ordinary rows up to each border

    @classmethod
    def of(cls, column: Column, suspects: list[Suspect]) -> Sums:
        cells = itertools.chain.from_iterable(column.values(batch, for_sql=True) for batch in column.batches)
        sums = cls([], [0])
        start = 0
        for suspect in suspects:
            stretch = filter(None, itertools.islice(cells, suspect.place - start))
            sums.running.append(sums.running[-1] + sum(map(float, stretch)))
            sums.own.append(float(next(cells) or 0))
            start = suspect.place + 1
        sums.running.append(sums.running[-1] + sum(map(float, filter(None, cells))))
        return sums

    def agrees(self, suspect: int, first: int, last: int) -> bool:
        return math.isclose(self.own[suspect], self.running[last] - self.running[first], rel_tol=TOLERANCE)


def is_sum(suspect: Suspect, agreeing: list[bool], rows: int) -> bool:
    """Rates and averages in a row of totals are no sums. But the less else speaks for a total, the more must agree."""
    if rows == 0 or not any(agreeing):
        return False
    if rows == 1:
        return all(agreeing)
    return suspect.is_plain or 2 * sum(agreeing) >= len(agreeing)


def check_sums(suspects: list[Suspect], columns: dict[int, Column], size: int) -> None:
    """Find out how many rows each suspect adds up: those next to it, those of a whole section, or all."""
    sums = {place: Sums.of(column, suspects) for place, column in columns.items()}
    rows = [0, *(suspect.place - number for number, suspect in enumerate(suspects)), size - len(suspects)]
    end = len(rows) - 1
    sections: list[int] = []  # the borders at which a total followed a subtotal
    for number, suspect in enumerate(suspects):
        border = number + 1
        stretches = [(border - 1, border), (border, border + 1), (0, border), (border, end), (0, end)]
        if rows[border - 1] == rows[border]:
            stretches += [(section, border) for section in sections[-MAX_LEVELS:]]
            sections.append(border)
        filled_in = [one for place, one in sums.items() if suspect.could_sum(place, one.own[number])]
        suspect.summed = 0
        for first, last in stretches:
            if is_sum(suspect, [one.agrees(number, first, last) for one in filled_in], rows[last] - rows[first]):
                suspect.summed = max(suspect.summed, rows[last] - rows[first])


def is_total_alone(suspect: Suspect, ordinary_rows: int) -> bool:
    """Whether a row is a total, whatever the others with its label are."""
    if suspect.summed:
        return suspect.is_sparse or (suspect.summed == ordinary_rows and (suspect.is_plain or suspect.summed > 1))
    is_sure = suspect.place == 0 or bool(re.search(SURE_WORD, suspect.label))
    return suspect.is_sparse and suspect.is_plain and suspect.leads and is_sure


def confirm(suspects: list[Suspect], size: int) -> set[int]:
    """The places of the totals. Among many rows with one label, a few that add up do so by chance."""
    families: dict[str, list[Suspect]] = defaultdict(list)
    for suspect in suspects:
        families[suspect.label if suspect.is_plain else ""].append(suspect)
    places = {suspect.place for suspect in suspects if is_total_alone(suspect, size - len(suspects))}
    for label, family in families.items():
        adding = [suspect for suspect in family if suspect.summed]
        if 2 * len(adding) > len(family) and max(suspect.summed for suspect in adding) > 1:
            places.update(suspect.place for suspect in (family if label else adding))
    return places


def find_totals(table: Table, suspects: list[Suspect], *, decimal_comma: bool | None) -> set[int]:
    columns = numeric_columns(table, suspects, decimal_comma=decimal_comma)
    check_sums(suspects, columns, len(table))
    places = confirm(suspects, len(table))
    others = [suspect for suspect in suspects if suspect.is_plain or suspect.place in places]
    if 0 < len(others) < len(suspects):  # the rest were ordinary rows, and belong in the sums
        check_sums(others, columns, len(table))
        places |= confirm(others, len(table))
    return places


def count_footer(rows: list[Row], totals: list[bool]) -> int:
    """How many of the last rows are totals, or lone remarks under rows that are otherwise well filled."""
    body = rows[: max(len(rows) - MAX_FOOTER_ROWS, len(rows) // 2)]
    counts = [len(filled(row)) for row, is_total in zip(body, totals) if not is_total] or [0]
    has_total = any(totals[len(body) :])

    def is_footer(place: int) -> bool:
        label, *others = filled(rows[place]) or [""]
        if totals[place] or (has_total and SUMMARY_LABEL.fullmatch(label.lower())):
            return True
        if PLAIN_LABEL.fullmatch(label.lower()):  # unless it is the name of a firm, in a row like any other
            return len(others) + 1 < max(counts)
        return min(counts) > 2 and not others and len(label.split()) > 2

    return len(list(itertools.takewhile(is_footer, reversed(range(len(body), len(rows))))))


def inspect(table: Table, *, decimal_comma: bool | None) -> Findings:
    """Look for totals and closing remarks in a table whose columns have no types yet."""
    size = len(table)
    if size < 2:
        return Findings([], [], [])
    last = range(max(size - BATCH_ROWS, 0), size)
    rows = table.rows_at(last)
    usual = statistics.median_high(map(count_values, rows))
    labels = find_labels(table, {0: table.rows_at([0])[0], size - 1: rows[-1]})
    suspects = [
        Suspect(place, row, labels[place], count_values(row) < usual)
        for place, row in zip(sorted(labels), table.rows_at(labels))
    ]
    plainly_closing = count_footer(rows, [False] * len(rows))  # these need no adding up
    is_open = any(suspect.place < size - plainly_closing for suspect in suspects)
    totals = find_totals(table, suspects, decimal_comma=decimal_comma) if is_open else set()
    footer = set(range(size - count_footer(rows, [place in totals for place in last]), size))
    doubtful = doubtful_rows([one for one in suspects if one.place not in footer and one.place not in totals], totals)
    if totals <= footer:
        return Findings(sorted(footer), [], doubtful)
    return Findings(sorted(footer - totals), sorted(totals), doubtful)


def doubtful_rows(kept: list[Suspect], totals: set[int]) -> list[Row]:
    """Those with figures whose label, or whose company of other totals, makes them worth a warning."""
    telling = [one for one in kept if one.is_plain or (LABEL.search(one.label) and (one.is_sparse or len(totals) > 1))]
    return [one.row for one in telling if re.search("[1-9]", "".join(one.row[one.column + 1 :]))]
