"""table-reader on .xlsx workbooks."""

import random
import zipfile
from contextlib import closing

import pytest

from capabilities.common.errors import ToolError
from capabilities.common.tables import workbook
from capabilities.common.tables.loading import load_tables
from capabilities.common.tables.sql import Database
from harness import evidence_text

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
CODES = ["yyyy\\-mm\\-dd\\ hh:mm", "[h]:mm", "00000", '#,##0.00\\ "days";[Red]0', "General", "[$-409]mmm\\-yy"]
STYLES = (
    "<styleSheet><numFmts>"
    + "".join(f"<numFmt numFmtId='{164 + place}' formatCode='{code}'/>" for place, code in enumerate(CODES))
    + "</numFmts><cellStyleXfs><xf numFmtId='14'/></cellStyleXfs><cellXfs>"
    + "".join(f"<xf numFmtId='{number}'/>" for number in [0, 14, 20, *range(164, 170)])
    + "</cellXfs></styleSheet>"
)
STRINGS = "<sst><si><r><t>two_x000A_</t></r><r><t>runs</t></r><rPh><t>hint</t></rPh></si></sst>"


def links(*pairs):
    items = (f'<Relationship Id="r{n}" Type="{LINKS}/{kind}" Target="{to}"/>' for n, (kind, to) in enumerate(pairs))
    return f"<Relationships>{''.join(items)}</Relationships>"


def cell(value):
    if value is None:
        return "<c/>"
    if not isinstance(value, str):
        return f"<c><v>{value}</v></c>"
    return value if value.startswith("<c") else f'<c t="inlineStr"><is><t>{value}</t></is></c>'


def sheet(*rows, after=""):
    data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    return f'<worksheet xmlns="{MAIN}"><sheetData>{data}</sheetData>{after}</worksheet>'


def write_workbook(path, sheets, properties="", hidden=()):
    states = {name: "hidden" if name in hidden else "visible" for name in sheets}
    listed = "".join(f'<sheet name="{name}" state="{states[name]}" r:id="r{n}"/>' for n, name in enumerate(sheets))
    parts = [("worksheet", f"sheets/{n}.xml") for n in range(len(sheets))]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("_rels/.rels", links(("officeDocument", "xl/book.xml")))
        file.writestr("xl/book.xml", f'<workbook xmlns:r="{LINKS}">{properties}<sheets>{listed}</sheets></workbook>')
        file.writestr("xl/_rels/book.xml.rels", links(*parts, ("styles", "/xl/s.xml"), ("sharedStrings", "t.xml")))
        file.writestr("xl/s.xml", STYLES)
        file.writestr("xl/t.xml", STRINGS)
        for n, text in enumerate(sheets.values()):
            file.writestr(f"xl/sheets/{n}.xml", text)


@pytest.fixture
def load(tmp_path):
    def run(sheets, **options):
        write_workbook(tmp_path / "book.xlsx", sheets, **options)
        return load_tables(str(tmp_path / "book.xlsx"))

    return run


@pytest.mark.parametrize(
    ("xml", "value", "kind"),
    [
        ('<c s="1"><v>46086</v></c>', "2026-03-05", "date"),
        ('<c s="1"><v>1</v></c>', "1900-01-01", "date"),
        ('<c s="3"><v>46086.677083333328</v></c>', "2026-03-05 16:15:00", "date"),
        ('<c s="8"><v>46082</v></c>', "2026-03-01", "date"),
        ('<c t="d"><v>2026-03-05T00:00:00Z</v></c>', "2026-03-05", "date"),
        ('<c s="2"><v>0.375</v></c>', "09:00:00", "text"),
        ('<c s="4"><v>1.5625</v></c>', "37:30:00", "text"),
        ('<c s="5"><v>2139</v></c>', "02139", "text"),
        ('<c s="6"><v>1.234</v></c>', "1.234", "real"),
        ('<c s="7"><v>1.1000000000000001</v></c>', "1.1", "real"),
        ("<c><v>1E-3</v></c>", "0.001", "real"),
        ('<c s="1"><v>1E+30</v></c>', "1E+30", "real"),
        ("<c><f>A2*2</f><v>14</v></c>", "14", "integer"),
        ('<c t="str"><f>"a"</f><v>a</v></c>', "a", "text"),
        ('<c t="b"><v>1</v></c>', "TRUE", "boolean"),
        ('<c t="s"><v>0</v></c>', "two\nruns", "text"),
    ],
)
def test_a_cell_is_read_as_the_sheet_shows_it(load, xml, value, kind):
    (table,) = load({"One": sheet(["n", "x"], [7, xml])})
    assert (list(table.rows()), table.columns[1].type, table.notes) == ([("7", value)], kind, [])


def test_dates_may_count_from_1904(load):
    (table,) = load({"One": sheet(["x"], ['<c s="1"><v>44624</v></c>'])}, properties='<workbookPr date1904="1"/>')
    assert list(table.rows()) == [("2026-03-05",)]


def test_a_formula_with_no_stored_value_is_named(load):
    (table,) = load({"One": sheet(["n", "x"], [7, "<c><f>A2*2</f><v/></c>"])})
    assert "No value is stored for 1 of the formulas" in table.notes[0]


def test_a_report_loses_its_margin_title_and_total(load):
    rows = [
        ["Report"],
        ["Made:", "2026-01-05"],
        [],
        ["item", "kind", "x"],
        ["a", "k", 1],
        ["b", "k", 2],
        ["Total", None, 3],
    ]
    (table,) = load({"One": sheet(*([None, *row] for row in rows))})
    assert list(table.rows()) == [("a", "k", "1"), ("b", "k", "2")]


def test_cells_go_by_their_addresses_and_a_late_one_gets_a_column(load):
    (table,) = load(
        {"One": sheet(["a", "b"], *[["p", 1]] * 2500, ['<c r="B9"><v>2</v></c>', '<c r="AA9"><v>3</v></c>'])}
    )
    assert list(table.rows())[-1] == ("", "2", "3")


def test_a_label_that_is_merged_down_fills_its_rows_and_a_figure_does_not(load):
    merged = '<mergeCells><mergeCell ref="A2:A3"/><mergeCell ref="C2:C3"/></mergeCells>'
    text = sheet(["area", "item", "x"], ["N", "a", 5], [None, "b"], [None, "c", 6], after=merged)
    assert list(load({"One": text})[0].rows()) == [("N", "a", "5"), ("N", "b", ""), ("", "c", "6")]


SEVERAL = {
    "About": sheet(["Read me"], ["Some words"]),
    "Old": sheet(["id", "x"], [1, 9]),
    "Q1 orders": sheet(["id", "x"], ["01", 5], ["02", 6], ["Total", 11]),
    "Empty": sheet(),
    "Names": sheet(["id", "name"], [1, "Ann"], [2, "Bo"]),
}


def test_every_sheet_is_a_table_and_only_those_that_are_read_bring_their_notes(load):
    database = Database.of_tables(load(SEVERAL, hidden=["Old"]))
    with closing(database.connection):
        joined = 'SELECT name FROM "Q1 orders" o JOIN names n ON n.id = o.id WHERE o.id > 1'
        assert list(database.query(joined))[1:] == [("Bo",)]
        assert list(database.query("SELECT sum(x) FROM data"))[1:] == [(11,)]
        assert database.remarks("SELECT sum(x) FROM data") == [
            'data is the sheet "Q1 orders". Other tables: About, Old, Names.',
            '"Q1 orders": Left out below the rows: "Total, 11".',
        ]
        assert database.remarks("SELECT * FROM old") == ["Old: This sheet is hidden in the workbook."]
        assert database.notes + database.remarks("SELECT * FROM names") == []


def test_a_host_is_routed_to_a_workbook_and_sees_its_sheets(waterline):
    server = waterline()
    write_workbook(server.root / "shop.xlsx", SEVERAL)
    reply = server.delegate("what is in shop.xlsx")
    assert reply["capability"] == "table-reader"
    assert 'sql over the table "Q1 orders"' in evidence_text(reply)
    assert "sql over the table Names" in evidence_text(reply)


@pytest.mark.parametrize(
    ("sheets", "words"),
    [
        ({}, "no .xlsx workbook"),
        ({"One": sheet()}, "no values"),
        ({"One": sheet(['<c t="s"><v>5</v></c>'])}, "damaged"),
        ({"One": sheet(['<c r="XFD1"><v>5</v></c>'])}, "more than 999 columns"),
        ({"One": sheet(*[['<c t="s"><v>0</v></c>']] * 200)}, "over the limit"),
    ],
)
def test_a_workbook_that_cannot_be_read_names_the_cause(load, monkeypatch, sheets, words):
    monkeypatch.setattr(workbook, "MAX_CHARACTERS", 1000)
    with pytest.raises(ToolError, match=words):
        load(sheets)


def test_any_sheet_loads_into_sql_or_gives_a_clear_error(load):
    rng = random.Random(10)
    values = ["", "0", "-1", "1.5", "nan", "inf", "1e400", "²", "Total", "9" * 30]
    places = ["", "A1", "C9"] * 9 + ["$", "b2"]
    for _ in range(200):
        cells = [
            f'<c r="{rng.choice(places)}" t="{rng.choice("nnnsbde")}" s="{rng.randrange(11)}">'
            f"<v>{rng.choice(values)}</v></c>"
            for _ in range(6)
        ]
        names = rng.sample(["data", "a", "A", "a_totals", "sqlite_master", "", "_waterline_notes"], 2)
        try:
            tables = load(dict.fromkeys(names, sheet(cells[:2], cells[2:4], cells[4:])))
        except ToolError as error:
            assert "book.xlsx" in str(error)
            continue
        database = Database.of_tables(tables)
        with closing(database.connection):
            assert list(database.query("SELECT count(*) FROM data"))[1] == (len(tables[0]),)
