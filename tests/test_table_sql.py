"""SQL over tables: its warnings, its functions, its errors, its limit on memory, and SQLite files in WAL mode."""

import os
import random
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from capabilities.common.errors import Failure
from capabilities.common.tables import functions
from capabilities.common.tables.loading import load_tables
from capabilities.common.tables.sql import Database, save_tables
from harness import REPO, run_script

MIXED = "item,weight,qty,day\nÖl,about 4,1,2026-01-05\nsoap,10 to 12,2,2026-02-05\nTEA,9,3,2026-03-05\n"


@pytest.fixture(params=["loaded", "saved"])
def open_table(request, tmp_path):
    """A table as a Database, in both of the ways that must behave alike."""
    opened = []

    def run(text):
        (tmp_path / "table.csv").write_text(text, "utf-8")
        tables = load_tables(str(tmp_path / "table.csv"))
        if request.param == "loaded":
            opened.append(Database.of_tables(tables))
        else:
            save_tables(tables, tmp_path / f"{len(opened)}.db")
            opened.append(Database.of_file(str(tmp_path / f"{len(opened)}.db")))
        return opened[-1]

    yield run
    for database in opened:
        database.connection.close()


def values(database, sql):
    return [row[0] for row in list(database.query(sql))[1:]]


def error_of(database, sql):
    with pytest.raises(Failure) as caught:
        list(database.query(sql))
    assert caught.value.code == "bad_sql"
    return caught.value.summary


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SELECT sum(weight) AS weight FROM data", 'weight is text, such as "about 4". In arithmetic'),
        ('SELECT qty * d."Weight" FROM data d', "In arithmetic"),
        ("SELECT avg(DISTINCT coalesce(data.weight, 0)) FROM data", "In arithmetic"),
        ("SELECT sum(CAST(weight AS REAL)) FROM data", "In arithmetic"),
        ("WITH t AS (SELECT weight AS w FROM data) SELECT sum(w) FROM t", "In arithmetic"),
        ("SELECT date('now') - day FROM data", "day is text"),
        ("SELECT * FROM data WHERE weight > 9", "not compared with 9 as a number"),
        ("SELECT * FROM data WHERE 9 <= (weight)", "not compared with 9"),
        ("SELECT * FROM data WHERE weight NOT BETWEEN 1 AND 5", "not compared with 1"),
        ("SELECT * FROM data WHERE weight IN ('a', -3)", "not compared with 3"),
        ("SELECT * FROM data WHERE weight > qty", "not compared with qty"),
        ("SELECT * FROM data WHERE item = true", "not compared with true"),
        ("SELECT item FROM data GROUP BY 1 HAVING max(weight) > 9", "not compared with 9"),
        ("SELECT * FROM data WHERE day > 2026-02-01", "day is text"),
        ("SELECT * FROM data WHERE strftime('%Y', day) = 2026", "strftime() gives text"),
        ("SELECT * FROM data WHERE qty = 'two'", "qty holds numbers"),
    ],
)
def test_text_that_is_used_as_a_number_gets_one_warning(open_table, sql, words):
    (remark,) = open_table(MIXED).remarks(sql)
    assert words in remark


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT *, count(*) FROM data WHERE qty > 1 AND weight = '9' ORDER BY weight",
        "SELECT sum(qty), count(weight) * 2, length(weight) > 3, max(weight) FROM data",
        "SELECT 'sum(weight)' FROM data -- weight > 9",
        "SELECT sum(qty) AS item FROM data WHERE day >= '2026-02' AND item LIKE '%a%' AND qty != ''",
        "SELECT sum(regexp_extract(weight, '[0-9]+')), sum(replace(weight, 'about', '')) FROM data",
        "SELECT sum(item = 'TEA'), sum(CASE WHEN item = 'TEA' THEN 1 END) FROM data",
        "SELECT julianday(day) - 1, CAST(strftime('%Y', day) AS INTEGER) = 2026 FROM data",
    ],
)
def test_a_sound_statement_gets_no_warning(open_table, sql):
    assert open_table(MIXED).remarks(sql) == []


def test_the_script_prints_a_warning_above_the_result_also_for_a_sqlite_file(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.executescript("CREATE TABLE parts (price VARCHAR(9)); INSERT INTO parts VALUES ('10'), ('9')")
    done = run_script("query_table.py", "a.db", "--sql", "SELECT count(*) n FROM data WHERE price > 9", cwd=tmp_path)
    assert done.stdout.startswith('Note: price is text, such as "10", so it is not compared with 9')
    assert done.stdout.endswith("\nn\n0\n")


@pytest.mark.parametrize(
    "condition",
    [
        "lower(item) = 'öl'",
        "upper(item) = upper('öl')",
        "item LIKE 'ö_'",
        "item LIKE '%' || char(246) || '%'",
        "item || '%' LIKE 'öl!%' ESCAPE '!'",
        "item = 'öL' COLLATE NOCASE",
    ],
)
def test_case_is_ignored_in_any_alphabet(open_table, condition):
    assert values(open_table(MIXED), f"SELECT item FROM data WHERE {condition}") == ["Öl"]


def test_our_like_agrees_with_sqlites_on_ascii():
    rng = random.Random(6)
    with closing(sqlite3.connect(":memory:")) as connection:
        for _ in range(5000):
            pattern, text = ("".join(rng.choices("aAb%%_!.\n\\", k=rng.randrange(6))) for _ in range(2))
            (expected,) = connection.execute("SELECT ? LIKE ? ESCAPE '!'", (text, pattern)).fetchone()
            assert functions.like(pattern, text, "!") == expected, (pattern, text)


@pytest.mark.parametrize("call", ["item REGEXP '(a'", "regexp_extract(item, '(a')"])
def test_a_bad_pattern_is_named(open_table, call):
    assert "bad pattern '(a': missing )" in error_of(open_table(MIXED), f"SELECT {call} FROM data")


def test_an_error_over_a_wide_table_is_short_and_leads_to_every_column(open_table):
    names = [f"answer_to_question_{number}" for number in range(400)] + ["revenue"]
    database = open_table(",".join(names) + "\n" + ",".join(["1"] * len(names)))
    error = error_of(database, "SELECT revenu FROM data")
    assert error.startswith("SQL error: no such column: revenu. Did you mean revenue?")
    assert len(error) < 500
    assert values(database, error[error.index("SELECT") : -2]) == names


def test_an_error_that_quotes_a_long_statement_keeps_its_start(open_table):
    error = error_of(open_table(MIXED), "SELECT 'open " + "x" * 5000)
    assert error.startswith("SQL error: unrecognized token")
    assert len(error) < 300


def test_any_statement_gives_rows_or_a_clear_error(open_table):
    database = open_table("a,b,end,v\n08,TRUE,1 kg,3.9\n100,FALSE,2 kg,3.10\n")
    rng = random.Random(7)
    words = "a b end v data.a \"a\" ( ( ) ) , . * + = > IN NOT BETWEEN AND CASE WHEN AS max CAST 9 'true' ' \" /*"
    for _ in range(1500):
        sql = f"SELECT {' '.join(rng.choices(words.split(), k=rng.randrange(1, 8)))} FROM data"
        try:
            expected = len(database.connection.execute(sql).description)
        except sqlite3.Error:
            expected = None
        database.remarks(sql)
        try:
            assert len(next(database.query(sql))) == expected, sql
        except Failure:
            assert expected is None or '"' in sql, sql  # SQLite alone takes a misspelt "name" for a string


ROWS = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t LIMIT 100) "


@pytest.mark.parametrize(
    "sql",
    [
        ROWS + "SELECT printf('%.*c', 5000000, 'x') FROM t",
        ROWS + "SELECT length(group_concat(hex(zeroblob(4000000)))) FROM t",
        "SELECT length(hex(zeroblob(400000000)))",
    ],
)
def test_a_query_that_needs_too_much_memory_is_refused(tmp_path, sql):
    (tmp_path / "a.csv").write_text(MIXED, "utf-8")
    command = [sys.executable, REPO / "capabilities/tools/query_table.py", tmp_path / "a.csv", "--sql", sql]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "MB" in done.stderr and "limit" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to a limit on its address space")
def test_the_limit_covers_the_memory_of_our_own_functions_and_ends_with_the_query(open_table, monkeypatch):
    database = open_table(MIXED)
    before = resource.getrlimit(resource.RLIMIT_AS)
    database.remarks("")  # SQLite's own limit is set by now, and stays as it is
    monkeypatch.setattr("capabilities.common.tables.memory.MAX_MEGABYTES", 16)
    endless = "WITH RECURSIVE t(n) AS (SELECT 0.5 UNION ALL SELECT n + 1 FROM t) SELECT median(n) FROM t"
    assert "more than 16 MB of memory" in error_of(database, endless)
    assert resource.getrlimit(resource.RLIMIT_AS) == before


@pytest.fixture
def writer(tmp_path):
    """A program that has a database open, with one commit still in its log."""
    (tmp_path / "live").mkdir()
    with closing(sqlite3.connect(tmp_path / "live/shop.db")) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE items (n); INSERT INTO items VALUES (7)")
        yield connection


@pytest.mark.parametrize("state", ["open", "closed", "copied with its log", "copied whole"])
def test_a_file_in_wal_mode_shows_its_commits_and_is_left_as_it_was(writer, tmp_path, state):
    folder = tmp_path / "live"
    if state == "closed":
        writer.close()
    elif state != "open":
        left_out = shutil.ignore_patterns("*-shm") if state == "copied with its log" else None
        folder = shutil.copytree(folder, tmp_path / "copy", ignore=left_out)
    before = sorted(os.listdir(folder))
    done = run_script("query_table.py", "shop.db", "--sql", "SELECT n FROM items", cwd=folder)
    assert done.stdout == "n\n7\n"
    assert sorted(os.listdir(folder)) == before


def test_a_file_in_wal_mode_that_is_rewritten_during_a_read_says_so(writer, tmp_path):
    writer.close()
    database = Database.of_file(str(tmp_path / "live/shop.db"))
    with closing(sqlite3.connect(tmp_path / "live/shop.db")) as connection:
        connection.executescript("INSERT INTO items VALUES (zeroblob(9000))")
    with closing(database.connection), pytest.raises(Failure, match="changed while it was read"):
        list(database.query("SELECT n FROM items"))
