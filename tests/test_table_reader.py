"""table-reader and query_table.py."""

import csv
import gzip
import io
import json
import random
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from capabilities.common.errors import Failure, ToolError
from capabilities.common.tables import sql as table_sql
from capabilities.common.tables.table import BATCH_ROWS
from harness import SAMPLES, evidence_text, run_script
from table_files import load_text

CLEAN = "code,city,amount\n007,Köln,1234.5\n012,Évry,-20\n130,Oslo,0.25\n"
BODY = CLEAN.partition("\n")[2]


@pytest.fixture
def query(tmp_path):
    def run(data, sql="", name="table.csv"):
        if data is not None:
            (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return run_script("query_table.py", name, f"--sql={sql}", cwd=tmp_path)

    return run


@pytest.fixture
def load(tmp_path):
    return partial(load_text, tmp_path)


def results(done):
    assert done.returncode == 0, done.stderr
    return [line for line in done.stdout.splitlines() if not line.startswith("Note: ")]


def column_of(load, cells):
    table = load("n\tvalue\n" + "".join(f"{place}\t{cell}\n" for place, cell in enumerate(cells)))
    return table.columns[1].type, [row[1] for row in table.rows(for_sql=True)], " ".join(table.notes)


SAVED = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode("utf-8-sig")),
    "pipes": CLEAN.replace(",", " | "),
    "german": "code;city;amount\n007;Köln;1.234,50\n012;Évry;-20\n130;Oslo;0,25\n",
    "french": "sep=;\ncode;city;amount\n007;Köln;1\u202f234,50 €\n012;Évry;-20 €\n130;Oslo;0,25 €\n",
    "accounts": 'code, city, amount\n007, Köln, "$1,234.50"\n012, Évry, ($20.00)\n130, Oslo, $.25\n',
    "title": "Sales, by city\n\nExported:,2026-01-05\n" + CLEAN,
    "padded": "Sales,,,\n,,,\n" + CLEAN.replace("\n", ",\n,,,\n"),
    "total": CLEAN + "Total,,1214.75\nMade by the shop system\n",
    "units": "code,city,amount\n,,EUR\n" + BODY,
    "grouped": "Place,,Money\n" + CLEAN,
    "joined": CLEAN.replace("012", "code,city,amount\n012"),
    "pasted": "```csv\n" + CLEAN.replace("0.25", "０．２５") + "```\n",
}


@pytest.mark.parametrize("style", SAVED)
def test_a_table_gives_the_same_rows_however_it_was_saved(query, style):
    done = query(SAVED[style], "SELECT * FROM data ORDER BY amount")
    assert results(done) == ["code,city,amount", "012,Évry,-20", "130,Oslo,0.25", "007,Köln,1234.5"]


@pytest.mark.parametrize(("style", "words"), [("title", "Exported"), ("total", "Total"), ("joined", "header")])
def test_rows_that_are_left_out_are_named(load, style, words):
    assert words in " ".join(load(SAVED[style]).notes)


def test_without_sql_it_prints_the_hint_the_types_and_every_row(query):
    hint, types, *rows = results(query(CLEAN + '200,"Two\nlines, quoted",5\n' * 5000))
    assert hint.startswith("5,003 rows.")
    assert "sql over the table data" in hint
    assert types == "Columns: code (text), city (text), amount (real)"
    assert rows == CLEAN.splitlines() + ['200,"Two\\nlines, quoted",5'] * 5000


def test_in_a_wide_table_each_value_stands_beside_its_name(query):
    record = {f"c{place}": place for place in range(19)} | {"owner": {"login": "ann", "id": None}}
    row = json.loads(results(query(json.dumps([record]), name="wide.json"))[-1])
    assert (row["c17"], row["owner.login"]) == (17, "ann")


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", "-2", "", "N/A"], "integer", ["1", "-2", None, None]),
        (["1,234", "12,345,678", "1,23,456"], "real", ["1234", "12345678", "123456"]),
        (["1'234.5", "7-", "−3"], "real", ["1234.5", "-7", "-3"]),
        (["12%", "7.5 %"], "real in %", ["12", "7.5"]),
        (["31/01/2026", "1/2/2026 2:05 PM"], "date", ["2026-01-31", "2026-02-01 14:05"]),
        (["01/31/26", "2/1/99"], "date", ["2026-01-31", "1999-02-01"]),
        (["1.2.2026"], "date", ["2026-02-01"]),
        (["Jan 5, 2026", "September 30 2026"], "date", ["2026-01-05", "2026-09-30"]),
    ],
)
def test_numbers_and_dates_become_values_that_sql_can_order(load, cells, kind, values):
    assert column_of(load, cells)[:2] == (kind, values)


@pytest.mark.parametrize(
    "cells", [["01234", "98101"], ["+4930231250"], ["12345678901234567890"], ["1E8"], ["1.2.10"], ["NA", "DE"]]
)
def test_codes_stay_as_they_are_written(load, cells):
    assert column_of(load, cells)[:2] == ("text", cells)


@pytest.mark.parametrize(
    ("cells", "kind", "note"),
    [
        (["1,234", "5"], "real", '"1,234" is read as 1234'),
        (["01/02/2026", "03/04/2026"], "text", "day or the month first"),
        (["$5", "€5"], "text", "mixes $ and €"),
        (["1", "2", "3", "4", "pending", "#DIV/0!"], "integer", 'NULL for "#DIV/0!", "pending"'),
        (["1", "2", "3", "about 4"], "text", '"about 4"'),
    ],
)
def test_a_doubtful_reading_is_never_silent(load, cells, kind, note):
    found, _, notes = column_of(load, cells)
    assert found == kind
    assert note in notes


def test_one_column_settles_the_decimal_mark_and_date_order_of_another(load):
    table = load("a\tb\tc\td\n1.234\t2,5\t01/02/2026\t13/02/2026\n")
    assert (list(table.rows()), table.notes) == ([("1234", "2.5", "2026-02-01", "2026-02-13")], [])


def test_a_late_cell_still_decides_the_type(load):
    assert column_of(load, ["1"] * BATCH_ROWS * 3 + ["007"])[0] == "text"


@pytest.mark.parametrize(
    ("text", "names", "size"),
    [
        (",a,A\n0,x,y\n", ["column1", "a", "A_2"], 1),
        (",value\n0,x\n1,y\n", ["column1", "value"], 2),
        ("country,2025,2026\nPeru,1,2\n", ["country", "2025", "2026"], 1),
        ("Ann,5\nBo,6\n", ["column1", "column2"], 2),
        ("amount\n1,5\n2,5\n", ["amount"], 2),
        ("name\nAnn\nLee, Bo\nCy\n", ["name"], 3),
        ("name,city,note\nAnn\nBo,Oslo\nCy,Rome,late\n", ["name", "city", "note"], 3),
        ("name,amount\nAnn,\nBo,5\n", ["name", "amount"], 2),
        ("firm,staff\nShell,90\nBP,70\nTotal,100\n", ["firm", "staff"], 3),
        ("firm,staff\nShell,90\nBP,70\nTotal,160\n", ["firm", "staff"], 2),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_the_header_and_the_rows_are_told_apart(load, text, names, size):
    table = load(text)
    assert ([column.name for column in table.columns], len(table)) == (names, size)


RECORDS = [{"id": "a", "user": {"age": 30}, "ok": True}, {"id": "b", "user": {"age": 12}, "ok": False}]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS, indent=2),
        f"[ // both\n{json.dumps(RECORDS)[1:-1]},\n]",
        "\n\n".join(map(json.dumps, RECORDS)),
        "".join(json.dumps(record, indent=1) for record in RECORDS),
        json.dumps({"count": 2, "result": {"items": RECORDS, "errors": [{"code": 1}]}}),
        json.dumps({record["id"]: record for record in RECORDS}),
        '[["id", "user.age", "ok"], ["a", 30, true], ["b", "12", false]]',
        '{"id": ["a", "b"], "user.age": [30, 12], "ok": [true, false]}',
    ],
)
def test_json_of_any_usual_shape_is_the_table_data(query, text):
    done = query(text, 'SELECT count(*) n, sum(user.age) total, min("user.age") low, sum(ok) ok FROM data', "export")
    assert results(done) == ["n,total,low,ok", "2,42,12,1"]


def test_a_field_that_appears_late_is_a_column_and_lists_stay_json(query):
    text = '{"a": 1}\n' * (BATCH_ROWS + 1) + '{"tags": ["x", "é"]}\n'
    assert results(query(text, "SELECT value FROM data, json_each(tags)", "log.jsonl")) == ["value", "x", "é"]


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop #1.db")) as connection:
        connection.executescript("CREATE TABLE items (name TEXT, photo BLOB); INSERT INTO items VALUES ('a', x'0001')")
    return tmp_path / "shop #1.db"


def test_a_sqlite_file_is_listed_and_its_only_table_is_also_data(query, database):
    listing = results(query(None, name=database.name))
    assert listing[1:] == ["Columns: name (text), photo (blob)", "name,photo", "a,(2 bytes of binary data)"]
    assert results(query(None, "SELECT name FROM data JOIN items USING (name)", database.name)) == ["name", "a"]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM items",
        "CREATE TEMP TABLE t (a)",
        "ATTACH 'new.db' AS other",
        "VACUUM INTO 'new.db'",
        "PRAGMA query_only = OFF",
        "UPDATE sqlite_master SET sql = ''",
        "SELECT 1; DROP TABLE items",
        "WITH t AS (SELECT 1) INSERT INTO items (name) SELECT * FROM t",
    ],
)
def test_sql_can_only_read(query, database, sql):
    before = database.read_bytes()
    done = query(None, sql, database.name)
    assert (done.returncode, done.stderr) == (1, "The sql can only read. Give one SELECT statement.\n")
    assert database.read_bytes() == before
    assert not (database.parent / "new.db").exists()


@pytest.mark.parametrize("wrong", ["amont", '"amont"'])
def test_a_wrong_column_lists_the_right_ones(query, wrong):
    done = query("order,unit price,amount\n1,2,3\n", f"SELECT sum({wrong}) FROM data")
    assert done.returncode == 1
    assert 'no such column: amont. Did you mean amount? Use data("order", "unit price", amount).' in done.stderr


def test_results_have_no_binary_noise_and_median_exists(query):
    sql = 'SELECT sum(a) s, median(a) m FROM data WHERE b = "x";'
    assert results(query("a,b\n0.1,x\n0.2,x\n9,y\n", sql)) == ["s,m", "0.3,0.15"]


@pytest.mark.parametrize(("width", "size"), [(1, 999), (1, 1000), (3, 332), (3, 333), (7, 4001), (999, 3)])
def test_every_cell_reaches_sql_in_its_place(load, width, size):
    rows = [tuple(range(row * width, (row + 1) * width)) for row in range(size)]
    table = load(json.dumps([{f"c{place}": cell for place, cell in enumerate(row)} for row in rows]), "table.json")
    assert list(table_sql.Database.of_tables([table]).query("SELECT * FROM data"))[1:] == rows


def test_an_endless_query_is_stopped(load, monkeypatch):
    monkeypatch.setattr(table_sql, "MAX_SECONDS", 0)
    endless = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) SELECT max(n) FROM t"
    with pytest.raises(Failure, match="ran for more than"):
        list(table_sql.Database.of_tables([load(CLEAN)]).query(endless))


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.csv", "", "is empty"),
        ("a.json", "\n", "is empty"),
        ("a.csv", 'a,b\n1,"open\n2,x\n', "never closes"),
        ("a.csv", "a,b\n" + "x,y\n" * 300 + "Lee, Bo,y\n", '"Lee, Bo, y" has 3 cells'),
        ("a.json", "[\n" + '{"a": 1},\n' * 9000 + '{"a": \n{"a": 2}\n}}', "line 9004"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.xlsx", b"PK\x03\x04" + bytes(40), "damaged"),
        ("a.xls", b"\xd0\xcf\x11\xe0" + bytes(40), "Export"),
        ("a.xls", "<html><table>", "read_file"),
        ("a.db", b"SQLite format 3\0" + bytes(200), "Cannot read the database"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_file_that_cannot_be_read_gets_one_clear_line(query, name, data, words):
    done = query(data, name=name)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert words in done.stderr


def test_whatever_the_csv_module_writes_is_read_back(load):
    rng = random.Random(4)
    for _ in range(300):
        width, text = rng.randrange(2, 6), io.StringIO()
        rows = [
            tuple(f"x{''.join(rng.choices('aé ,;|' + chr(34) + chr(10), k=3))}y" for _ in range(width))
            for _ in range(8)
        ]
        csv.writer(text, delimiter=rng.choice(",;\t|")).writerows([[f"h{place}" for place in range(width)], *rows])
        assert list(load(text.getvalue()).rows()) == rows


def random_json(rng, depth):
    items = [random_json(rng, depth - 1) for _ in range(rng.randrange(4) if depth else 0)]
    keyed = dict(zip(rng.sample(["a", "A", "", "a.b", "key", "\0", "\ud800", "data"], 3), items))
    return rng.choice([items, keyed, items, keyed, None, True, 1.5, 10**30, "", "1,5", "\ud800\0"])


def test_any_file_loads_into_sql_or_gives_a_clear_error(load):
    rng = random.Random(5)
    pieces = [*',,;\t\n\n\r" .-$%(\0', "1", "0", "234", "a", "Total", "1/2/2026", "sep=", "é"]
    for _ in range(1200):
        for name, text in ("a.csv", "".join(rng.choices(pieces, k=25))), ("a.json", json.dumps(random_json(rng, 3))):
            try:
                table = load(text, name)
            except ToolError as error:
                assert name in str(error)
                continue
            database = table_sql.Database.of_tables([table])
            with closing(database.connection):
                _, (count,) = database.query("SELECT count(*) FROM data")
            assert count == len(table) or not table.columns, text


def test_a_host_gets_the_hint_and_then_a_computed_answer(waterline):
    server, goal = waterline(), f'what is the total revenue of the South in "{SAMPLES / "sales.csv"}"?'
    first = server.delegate(goal)
    assert first["capability"] == "table-reader"
    assert "sql over the table data" in first["summary"]
    assert "revenue" in first["overview"]["text"]
    with open(SAMPLES / "sales.csv", encoding="utf-8") as file:
        total = sum(float(row["revenue"]) for row in csv.DictReader(file) if row["region"] == "South")
    sql = "-- by hand\nSELECT sum(revenue) FROM data WHERE region = 'South'"
    assert float(evidence_text(server.delegate(goal, args={"sql": sql})).split()[-1]) == pytest.approx(total)
    assert server.delegate(goal, args={"sql": "SELECT * FROM data WHERE units > 99"})["status"] == "not_found"


def test_a_row_is_found_without_sql_and_no_file_means_needs_input(waterline):
    server = waterline()
    (server.root / "stock.csv").write_text("item;left\n" + "".join(f"part-{n};{n * 7}\n" for n in range(3000)))
    assert "part-2718,19026" in evidence_text(server.delegate("find the row for part-2718 in stock.csv"))
    assert server.delegate("what is the total revenue by region")["status"] == "needs_input"
