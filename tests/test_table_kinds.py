"""Tables as people really save them: totals among the rows, loose quotes, comments, zeros, units, JSON and logs."""

import csv
import io
import json
import random
from contextlib import closing
from functools import partial

import pytest

from capabilities.common.errors import ToolError
from capabilities.common.tables.sql import Database, save_tables
from capabilities.common.tables.table import BATCH_ROWS, NotATable
from harness import evidence_text, run_script
from table_files import load_text


@pytest.fixture
def load(tmp_path):
    return partial(load_text, tmp_path)


@pytest.fixture
def ask(load, tmp_path):
    """A statement's header and rows, and the notes that go with them. Saved tables must give the same."""

    def run(text, sql, name="table.csv"):
        table = load(text, name)
        (tmp_path / "saved.db").unlink(missing_ok=True)
        save_tables([table], tmp_path / "saved.db")
        answers = []
        for database in Database.of_tables([table]), Database.of_file(str(tmp_path / "saved.db")):
            with closing(database.connection):
                answers.append((list(database.query(sql)), " ".join(database.notes + database.remarks(sql))))
        assert answers[0] == answers[1]
        return answers[0]

    return run


@pytest.fixture
def select(ask):
    """The first value of each row of a statement over one column `x`, and the notes."""

    def run(cells, sql, name="x"):
        rows, notes = ask(f"n\t{name}\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells)), sql)
        return [row[0] for row in rows[1:]], notes

    return run


def lines(text):
    return text.replace(" / ", "\n") + "\n"


TOTALLED = {  # in each the rows are 10, 20, 40 and 80
    "subtotals": "area,item,x / N,a,10 / N,b,20 / Subtotal,,30 / S,a,40 / S,b,80 / Subtotal,,120 / Grand Total,,150",
    "as Excel names them": "area,x / N,10 / N,20 / N Total,30 / S,40 / S Total,40 / W,80 / W Total,80 / Total,150",
    "in the second column": "area,item,x / N,a,10 / N,b,20 / N,Total,30 / S,a,40 / S,b,80 / S,Total,120",
    "above the rows": "name,x,rate / Total,150,3.5 / a,10,3 / b,20,4 / c,40,3 / d,80,4",
    "above each group": "name,x / Total N,30 / a,10 / b,20 / Total S,120 / c,40 / d,80",
    "three levels": "a,x / p,10 / q,20 / Sum pq,30 / r,40 / Sum r,40 / Total pqr,70 / s,80 / Sum s,80 / Total all,150",
    "with a unit": "name,x / a,10 / b,20 / c,40 / d,80 / Total (EUR),150",
    "with more words": "name,x / a,10 / b,20 / c,40 / d,80 / TOTAL 2026,150",
    "with no label": "name,x / a,10 / b,20 / c,40 / d,80 / ,150",
    "called all": "name,x / All campaigns,150 / a,10 / b,20 / c,40 / d,80",
    "of more than the rows": "name,kind,x / Total: Account,--,999 / a,k,10 / b,k,20 / c,k,40 / d,k,80",
    "with an average": "name,x / a,10 / b,20 / c,40 / d,80 / Total,150 / Average,37.5",
    "beside a firm": "name,x / Total Wine,10 / b,20 / c,40 / d,80 / Total,150",
    "under ids": "id,x / 1,10 / 2,20 / Sub-total,30 / 3,40 / 4,80 / Sub-total,120",
    "in German": "Name;x / a;10,00 € / b;20,00 € / Zwischensumme;30,00 € / c;40,00 € / d;80,00 € / Summe;150,00 €",
    "in Japanese": "品名,x / 机,10円 / 棚,20円 / 小計,30円 / 本,40円 / 箱,80円 / 小計,120円 / 合計,150円",
    "in Russian": "товар,x / а,10 / б,20 / в,40 / г,80 / Итого:,150",
}


@pytest.mark.parametrize("kind", TOTALLED)
def test_totals_are_left_out_and_named(ask, kind):
    rows, notes = ask(lines(TOTALLED[kind]), "SELECT count(*), sum(x) FROM data")
    assert rows[1] == (4, 150)
    assert "Left out" in notes


def test_totals_that_were_left_out_can_still_be_asked_for(ask):
    rows, notes = ask(lines(TOTALLED["subtotals"]), "SELECT area, x FROM totals")
    assert rows[1:] == [("Subtotal", 30), ("Subtotal", 120), ("Grand Total", 150)]
    assert "the table totals" in notes


def test_totals_are_found_across_batches(ask):
    group = "a,1\n" * (BATCH_ROWS - 1) + "b,2\n" * 2 + f"Subtotal,{BATCH_ROWS + 3}\n"
    rows, _ = ask("name,x\n" + group * 3, "SELECT sum(x) FROM data")
    assert rows[1] == (3 * (BATCH_ROWS + 3),)


@pytest.mark.parametrize(
    "text",
    [
        "film,x / Alien,10 / Total Recall,10 / Heat,40 / The Sum,7",
        "metric,x / Total users,10 / Total orders,25 / Total visits,70",
        "rank,firm,x / 1,Shell,90 / 2,BP,70 / 3,Total,100",
        "shop,x / a,1 / b,2 / Total,3 / c,9 / Total,4 / d,5 / e,1 / Total,2 / Total,8 / f,1",
        "id,name,x / 1,a,1 / 2,b,2 / 3,c,",
        "name,id,x / Bo,1,5 / Cy,2,6 / All Saints,3,7",
    ],
)
def test_rows_that_only_sound_like_totals_stay(load, text):
    assert len(load(lines(text))) == text.count(" / ")


def test_a_total_that_does_not_add_up_is_kept_with_a_warning(load):
    assert '"Total, 99"' in load(lines("name,x / a,10 / Total,99 / b,20")).notes[0]


@pytest.mark.parametrize(
    "titles",
    [
        ['"Night shift', "Harbour", 'The 12" mix'],
        ['"Night shift', "Harbour", 'The 12"'],
        ['"Night shift', "Lee, Bo", "Cy, Di"],
        ['"Odd" Al', '"', "Harbour"],
        ["Harbour"] * 9000 + ['"Night shift'] + ["Harbour"] * 9000 + ['12"'],
    ],
    ids=lambda titles: str(len(titles)),
)
@pytest.mark.parametrize("layout", ["{n}\t{title}\t5", "{n}\t5\t{title}", "{title}\t{n}\t5"])
def test_a_quote_in_plain_tsv_is_an_ordinary_character(load, titles, layout):
    rows = [layout.format(n=n, title=title) for n, title in enumerate(titles)]
    assert list(map("\t".join, load("a\tb\tc\n" + "\n".join(rows), "a.tsv").rows())) == rows


def test_tsv_that_a_spreadsheet_quoted_is_unquoted(load):
    text = 'a\tb\n1\t"two\nlines"\n2\t"say ""hi"""\n3\t"one\ttab"\n4\t"if x:\n\treturn"\n'
    assert [row[1] for row in load(text).rows()] == ["two\nlines", 'say "hi"', "one\ttab", "if x:\n\treturn"]


def test_a_stray_quote_in_csv_is_an_error_even_if_another_closes_it(load):
    with pytest.raises(ToolError, match="never closes"):
        load(lines('id,title,x / 1,"Night shift,1 / 2,Harbour,2 / 3,The 12" mix,3'))


@pytest.mark.parametrize("cell", ['Pipe 3" steel', 'Pipe 3"', '"a", b', 'a 3", b', 'two\n"lines" here', 'C:\\x "y"'])
def test_a_quote_may_be_escaped_with_a_backslash(load, cell):
    escaped = cell.replace('"', '\\"')
    text = f'"id","part","x"\n"1","{escaped}","5"\n"2","Bolt","6"\n'
    assert list(load(text).rows()) == [("1", cell, "5"), ("2", "Bolt", "6")]


def test_backslashes_and_long_cells_that_the_csv_module_writes_are_read_back(load):
    rng = random.Random(8)
    for size in [8] * 200 + [5000]:
        text = io.StringIO()
        rows = [
            tuple("x" + "".join(rng.choices('a\\\\,"\n', k=4)) + rng.choice("y\\") for _ in "abc") for _ in range(size)
        ]
        csv.writer(text, quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])).writerows([list("abc"), *rows])
        assert list(load(text.getvalue()).rows()) == rows


@pytest.mark.parametrize(
    ("text", "names", "size"),
    [
        ("# made by a tool, v2 / # sensors: a, b / time,temp / 1,20 / 2,21", ["time", "temp"], 2),
        ("#made,today / time,temp / 1,20", ["time", "temp"], 1),
        ("# a list, by hand / name,city / Ann,Oslo", ["name", "city"], 1),
        ('# it says, "open /  / time;temp / 1;20 / # paused / 2;21 / # the; end', ["time", "temp"], 2),
        ("# a comment / " * 500 + "time\ttemp / 1\t20", ["time", "temp"], 1),
        ("# one column / temp / 20 / 21", ["temp"], 2),
        ("time,temp / 1,20 / # moved, cleaned, reset / 2,21", ["time", "temp"], 2),
        ("##format 4 / #CHROM\tPOS / chr1\t5", ["#CHROM", "POS"], 1),
        ("# units SI / # x,y / 1,2 / 3,4", ["# x", "y"], 2),
        ("#,name / 1,Ann / 2,Bo", ["#", "name"], 2),
        ("#name,city / Ann,Oslo", ["#name", "city"], 1),
        ("# of staff,city / 5,Oslo", ["# of staff", "city"], 1),
        ("colour,name / #ff0000,red / #00ff00,green", ["colour", "name"], 2),
        ("metric,x / # of users,5 / # of orders,6", ["metric", "x"], 2),
    ],
    ids=lambda value: str(value)[:20],
)
def test_comments_are_told_from_a_header_or_a_row_with_a_hash(load, text, names, size):
    table = load(lines(text))
    assert ([column.name for column in table.columns], len(table)) == (names, size)


HOURS = ["08", "09", "10", "14"]
CODES = ["007", "7", "12", "0100"]
VERSIONS = ["3.9", "3.10", "3.1", "3.12"]
TYPED = ["9.5", "12.50", "12.5", "2"]


@pytest.mark.parametrize(
    ("cells", "sql", "expected"),
    [
        (HOURS, "SELECT x FROM data WHERE x > 9", ["10", "14"]),
        (HOURS, "SELECT x FROM data WHERE x = 8 OR x IN (14) OR x = '09'", ["08", "09", "14"]),
        (HOURS, "SELECT x FROM data d WHERE d.x BETWEEN 8 AND 9 AND 8 <= x", ["08", "09"]),
        (HOURS, "SELECT x FROM data WHERE x > (SELECT avg(x) FROM data)", ["14"]),
        (HOURS, "SELECT h FROM (SELECT x AS h FROM data) WHERE h < 9", ["08"]),
        (HOURS, "SELECT min(x) AS m FROM data GROUP BY n HAVING m < 9 AND max(x) < 9", ["08"]),
        (HOURS, "SELECT sum(CASE x WHEN 8 THEN 1 END) + sum(x) + median(x) FROM data", [51.5]),
        (HOURS, "SELECT x FROM data WHERE x LIKE '0%' AND substr(x, 2) = '9' AND length(x) = 2", ["09"]),
        (["02139", "03001", "98101"], "SELECT x FROM data WHERE x >= '02' AND x < '03'", ["02139"]),
        (CODES, "SELECT x FROM data ORDER BY x", ["007", "7", "12", "0100"]),
        (CODES, "SELECT x FROM data WHERE x = '007'", ["007"]),
        (CODES, "SELECT count(DISTINCT x) FROM data", [4]),
        (CODES, "SELECT max(x) AS m FROM data GROUP BY n ORDER BY m DESC LIMIT 1", ["0100"]),
        (VERSIONS, "SELECT x FROM data WHERE x = '3.10'", ["3.10"]),
        (VERSIONS, "SELECT x FROM data WHERE x >= 3.10", ["3.10", "3.12"]),
        (VERSIONS, "SELECT x FROM data ORDER BY x", ["3.1", "3.9", "3.10", "3.12"]),
        (["3.10", "3.11", "3.12"], "SELECT x FROM data WHERE x < 3.11", ["3.10"]),
        (TYPED, "SELECT x FROM data WHERE x = 12.5", ["12.50", "12.5"]),
        (TYPED, "SELECT max(CASE WHEN n < 2 THEN x END) FROM data", ["12.50"]),
        (TYPED, "SELECT sum(x) FROM data", [36.5]),
        (["3.10", "12.50", "9.99"], "SELECT x FROM data ORDER BY x", [3.1, 9.99, 12.5]),
    ],
)
def test_a_number_keeps_the_zeros_that_mean_something_and_compares_as_a_number(select, cells, sql, expected):
    found, notes = select(cells, sql)
    assert found == expected
    assert "is text" not in notes


@pytest.mark.parametrize("name", ["version", "appVersion", "OS version"])
def test_a_column_that_is_called_a_version_is_ordered_as_one(select, name):
    cells = ["1.2.9", "1.2.10", "1.50", "10.11.12"]
    assert select(cells[::-1], f'SELECT "{name}" FROM data ORDER BY 1', name)[0] == cells


def test_a_version_in_a_json_string_stays_as_it_is(ask):
    assert ask('[{"python": "3.10"}]', "SELECT python FROM data", "a.json")[0][1] == ("3.10",)


def test_a_result_is_headed_as_the_statement_was_written(ask):
    rows, _ = ask("h,ok\n08,TRUE\n100,FALSE\n", "SELECT h, max(h), sum(h > 9), sum(ok = 'TRUE') FROM data")
    assert rows[0] == ("h", "max(h)", "sum(h > 9)", "sum(ok = 'TRUE')")


@pytest.mark.parametrize(
    ("cells", "unit", "total"),
    [
        (["1,200円", "900円"], "円", 2100),
        (["₪1,200", "₪900"], "₪", 2100),
        (["1 200,50 руб.", "899,50 руб."], "руб.", 2100),
        (["RM 1,200.50", "RM 899.50"], "RM", 2100),
        (["1,200 kg", "0", "900kg", "unknown"], "kg", 2100),
        (["-5 °C", "12.5 °C"], "°C", 7.5),
        (["14 days", "1 day"], "days", 15),
        (["40 m2", "1,100 m2"], "m2", 1140),
    ],
)
def test_amounts_with_any_one_unit_are_numbers(load, select, cells, unit, total):
    assert select(cells, "SELECT sum(x) FROM data")[0] == [total]
    assert load("n\tx\n" + "".join(f"1\t{cell}\n" for cell in cells)).columns[1].unit == unit


@pytest.mark.parametrize(
    "cells",
    [["1.2k", "900"], ["5 kg", "300 g"], ["5 m", "9 ms"], ["12A", "14A"], ["4th", "5th"], ["A1", "A2"], ["07x", "08x"]],
)
def test_mixed_units_and_names_stay_text_and_a_sum_of_them_is_warned_of(select, cells):
    assert select(cells, "SELECT x FROM data")[0] == cells
    assert "In arithmetic" in select(cells, "SELECT sum(x) FROM data")[1]


@pytest.mark.parametrize(
    ("cell", "iso", "kind"),
    [
        ("05/Mar/26 4:15 PM", "2026-03-05 16:15", "date"),
        ("2026/03/05 12:15:02 AM GMT+5:30", "2026-03-05 00:15:02", "date in GMT+5:30"),
        ("2026/03/05 4:15:02 p.m. EST", "2026-03-05 16:15:02", "date in EST"),
        ("05/Mar/2026:16:15:02 +0100", "2026-03-05 16:15:02", "date in +0100"),
        ("Thu, 5 Mar 2026 16:15:02 GMT", "2026-03-05 16:15:02", "date in GMT"),
        ("Thursday, March 5th, 2026 at 4:15 PM", "2026-03-05 16:15", "date"),
    ],
)
def test_dates_as_programs_export_them_become_iso(load, cell, iso, kind):
    table = load(f"n\tx\n1\t{cell}\n")
    assert (next(table.rows())[1], table.columns[1].type) == (iso, kind)


def test_times_in_several_zones_get_a_note(select):
    assert "several zones" in select(["2026/03/05 9:15:02 AM EST", "2026/07/05 9:15:02 AM EDT"], "SELECT 1")[1]


@pytest.mark.parametrize(
    "condition", ["x", "x = true", "x IS TRUE", "x = 'TRUE'", 'x = "True"', "x IN ('true')", "lower(x) != 'false'"]
)
def test_true_and_false_match_however_they_are_asked_for(select, condition):
    found, notes = select(["TRUE", "FALSE", "", "True"], f"SELECT n FROM data WHERE {condition}")
    assert found == [0, 3]
    assert "1 for TRUE" in notes


@pytest.mark.parametrize(
    ("cells", "condition", "words"),
    [
        (["05/Mar/26 9:15 AM"], "x LIKE '%Mar/26%'", "'2026-03-05 09:15'"),
        (["31.01.2026"], "x = '31.01.2026'", "'2026-01-31'"),
        (["$1,200.50"], "x = '$1,200.50'", "the number 1200.50"),
        (["12 kg"], "x = '12 kg'", "numbers in kg"),
        (["3.10", "7.05"], "x = '3.10'", "the same as 3.1"),
    ],
)
def test_a_comparison_with_a_cell_as_written_says_how_the_column_was_converted(select, cells, condition, words):
    assert words in select(cells, f"SELECT * FROM data WHERE {condition}")[1]


def test_a_converted_column_needs_no_note_when_it_is_asked_for_as_it_now_is(select):
    assert select(["31.01.2026"], "SELECT n FROM data WHERE x LIKE '2026-01%' AND x < '2026-02-01'") == ([0], "")


NAMES = ["desk", "lamp", "rug"]
ORIENTED = {
    "columns": {"name": dict(zip("012", NAMES)), "qty": {"0": 1, "1": 2, "2": 4}},
    "columns, filtered": {"qty": {"3": 1, "8": 2, "15": 4}, "cost": {"3": 5, "8": 6, "15": 7}},
    "columns, by name": {"qty": dict(zip(NAMES, [1, 2, 4])), "colour": dict.fromkeys(NAMES, "red")},
    "columns, by time": {
        "qty": {f"177{n}000000000": n for n in (1, 2, 4)},
        "b": {f"177{n}000000000": 0 for n in "124"},
    },
    "columns of numbers": {"qty": dict(zip(NAMES, [1, 2, 4])), "cost": dict.fromkeys(NAMES, 2.0)},
    "one column": {"qty": {"0": 1, "1": 2, "2": 4}},
    "index": {"0": {"name": "a", "qty": 1}, "1": {"name": "b", "qty": 2}, "2": {"name": "c", "qty": 4}},
    "index, by name": {name: {"qty": 2**place, "cost": 5} for place, name in enumerate(NAMES)},
    "split": {"columns": ["name", "qty"], "index": [0, 1, 2], "data": [["a", 1], ["b", 2], ["c", 4]]},
    "table": {"schema": {"fields": [{"name": c} for c in "abcd"]}, "data": [{"qty": n} for n in (1, 2, 4)]},
}


@pytest.mark.parametrize("orientation", ORIENTED)
def test_each_orientation_of_pandas_gives_its_rows(ask, orientation):
    rows, _ = ask(json.dumps(ORIENTED[orientation]), "SELECT count(*), sum(qty) FROM data", "a.json")
    assert rows[1] == (3, 7)


def test_objects_that_could_be_rows_or_columns_get_a_note(load):
    assert "pandas" in load(json.dumps(dict.fromkeys(["qty", "cost"], dict.fromkeys(NAMES, 1))), "a.json").notes[0]


def test_years_under_names_stay_columns(load):
    table = load('{"Peru": {"2025": 1, "2026": 2}, "Chile": {"2025": 3, "2026": 4}}', "a.json")
    assert [column.name for column in table.columns] == ["key", "2025", "2026"]


@pytest.mark.parametrize(
    "bad", ["npm WARN old", '{"a": 1, "b": "cut', '{"a":', '{"a": 1,', "12 files", "// a remark", "[INFO] up", "}"]
)
@pytest.mark.parametrize(("before", "after"), [(0, 3), (1, 2), (3, 0), (9000, 9000)])
def test_a_bad_line_in_json_lines_is_left_out_and_named(load, bad, before, after):
    table = load('{"a": 1}\n' * before + bad + "\n" + '{"a": 1}\n' * after, "a.jsonl")
    assert (len(table), len(table.columns)) == (before + after, 1)
    assert f"one line that is not JSON: line {before + 1}," in table.notes[0]


def test_every_whole_record_survives_any_damage_to_other_lines(load):
    rng = random.Random(9)
    for size in [6] * 300 + [9000]:
        whole = [json.dumps({"n": n, "tags": ["a", {"b": "}"}]}) for n in range(size)]
        cut = set(rng.sample(range(size), size // 3))
        text = "".join(line[: rng.randrange(1, len(line)) if n in cut else None] + "\n" for n, line in enumerate(whole))
        assert [int(row[0]) for row in load(text, "a.jsonl").rows()] == sorted(set(range(size)) - cut), text


@pytest.mark.parametrize(
    "text", ['[\n{"a": 1},\n{"a": 2}\n', '{"items": [\n{"a": 1},\n{"a": 2}\n', '[{"a": 1},\n{"a": 2}']
)
def test_a_document_that_was_cut_short_is_not_taken_for_json_lines(load, text):
    with pytest.raises(ToolError, match="not valid JSON"):
        load(text, "a.json")


SETTINGS = {f"setting_number_{n}": "a value" for n in range(30)}
READ_AS_TEXT = {
    "plain.json": '{\n  "name": "shop",\n  "scripts": {"test": "jest"}\n}\n',
    "comments.json": '// top\n{\n  /* a, b */\n  "url": "http://a//b", // why\n  "list": [{"a": 1},],\n}\n',
    "package.json": json.dumps({**SETTINGS, "authors": [{"name": "Ann"}]}, indent=2),
    "many.json": json.dumps({f"key{n}": n for n in range(2000)}),
    "python.txt": "".join(f"2026-03-05 10:00:0{n},123 INFO started, slowly\n" for n in range(5)),
    "syslog": "".join(f"Mar  5 10:00:0{n} host cron[1]: ran\n" for n in range(5)),
    "access": '192.0.2.1 - - [05/Mar/2026:10:00:00 +0000] "GET / HTTP/1.1" 200 5 "a (b; c, d)"\n' * 3,
    "levels.txt": "Starting the build\n[INFO] compiling\n[WARN] old, slow\nERROR: failed\n",
    "build.log": "make all\ncc -o a a.c\ndone, with warnings\n",
}


@pytest.mark.parametrize("name", READ_AS_TEXT)
def test_settings_and_logs_are_printed_as_they_are(tmp_path, name):
    (tmp_path / name).write_text(READ_AS_TEXT[name])
    assert run_script("query_table.py", name, cwd=tmp_path).stdout == READ_AS_TEXT[name]


def test_sql_still_reads_settings_and_refuses_a_log(ask):
    assert ask(READ_AS_TEXT["plain.json"], "SELECT scripts.test FROM data", "a.json")[0][1] == ("jest",)
    with pytest.raises(NotATable, match="is a log"):
        ask(READ_AS_TEXT["python.txt"], "SELECT count(*) FROM data")


@pytest.mark.parametrize(
    "text",
    [
        "time,text / 2026-03-05 10:00:00,5 apples / 2026-03-05 10:00:01,ERROR in it",
        "2026-03-05T10:00:00.5Z,INFO,up / 2026-03-05T10:00:01.5Z,WARN,slow",
        "2026-03-05 10:00:00 UTC,5 / 2026-03-05 10:00:01 UTC,6",
        "2026-03-05 10:00:00,123 | INFO | up / 2026-03-05 10:00:01,123 | WARN | slow",
    ],
)
def test_a_log_that_has_columns_is_a_table_and_loses_no_line(load, text):
    assert len(load(lines(text), "a.log")) == 2


def test_a_file_in_another_encoding_names_the_argument_that_reads_it(waterline):
    server = waterline()
    (server.root / "stock.csv").write_bytes("товар;число\nчай;5\n".encode("cp1251"))
    args = {"path": "stock.csv", "sql": "SELECT * FROM data"}
    guessed = evidence_text(server.delegate("count the rows", capability="table-reader", args=args))
    assert "Windows-1252" in guessed and "`encoding`" in guessed
    named = server.delegate("count the rows", capability="table-reader", args={**args, "encoding": "cp1251"})
    assert evidence_text(named).strip() == "товар,число\nчай,5"


def test_a_long_list_of_columns_comes_after_the_way_to_all_of_them(tmp_path):
    names = [f"answer_{n}" for n in range(300)]
    (tmp_path / "a.csv").write_text(",".join(names) + "\n" + ",".join("1" * 300))
    hint = run_script("query_table.py", "a.csv", cwd=tmp_path).stdout.partition("\n")[0]
    sql = hint.partition("all 300 columns: ")[2]
    assert run_script("query_table.py", "a.csv", "--sql", sql, cwd=tmp_path).stdout.split() == ["name", *names]
