"""What a host can state on `delegate` and `expand`: sql, query, lines, around and fields."""

import json
import random
import sqlite3
from contextlib import closing

import pytest

from capabilities.common.errors import Failure
from capabilities.engine.digest import as_text
from capabilities.engine.reading.ranges import lines_in_goal, parse_ranges
from harness import evidence_text
from outputs import CAT, log, ports, pulls, reply_to
from scripted_cards import card, run
from scripted_mcp import entry, text_result

DISK = {f"at_{n}": f"ERROR disk sda{n} is full after {n} s" for n in range(100, 140)}


@pytest.fixture
def cat(waterline):
    """A server whose one card prints a file, with a log, a table and some JSON to print."""
    server = waterline({"it": CAT})
    (server.root / "a.log").write_text(log(**DISK))
    (server.root / "ports.csv").write_text(ports())
    (server.root / "pulls.json").write_text(json.dumps(pulls()))
    return server


def on(server, path, **brief):
    return server.post("/api/delegate", {"tool": "cat", "args": {"path": path}, **brief})


def test_sql_on_delegate_is_one_call_and_needs_no_goal(cat):
    sql = "SELECT user.login, count(*) AS n FROM data GROUP BY 1"
    digest = on(cat, "pulls.json", sql=sql)
    assert (digest["columns"], digest["rows"], digest["total_rows"]) == (
        ["user.login", "n"],
        [["ann", 40], ["bo", 20]],
        2,
    )
    text = cat.text("expand", handle=digest["handle"], sql=sql)
    assert text.split("\n")[1:] == ["user.login,n", "ann,40", "bo,20", "2 rows, from 60 records.", ""]


def test_a_second_statement_on_a_handle_loads_nothing_again(cat):
    handle = on(cat, "a.log", sql="SELECT count(*) FROM lines")["handle"]
    (stored,) = (cat.home / "artifacts" / handle).glob("*.db")
    before = stored.stat()
    assert cat.expand(handle, sql="SELECT count(*) FROM lines WHERE level = 'ERROR'")["rows"] == [[40]]
    assert (stored.stat().st_ino, stored.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_bad_statement_keeps_the_handle_and_names_the_nearest_column(cat):
    digest = on(cat, "ports.csv", sql="SELECT lattitude FROM data")
    assert (digest["status"], digest["code"], "Did you mean latitude?" in digest["summary"]) == (
        "error",
        "bad_sql",
        True,
    )
    again = cat.expand(digest["handle"], sql="SELECT max(latitude) FROM data")
    assert (again["status"], again["rows"]) == ("ok", [[74.75]])


@pytest.mark.parametrize(
    "sql", ["DELETE FROM data", "ATTACH 'made.db' AS x", "VACUUM INTO 'made.db'", "DROP VIEW lines"]
)
def test_sql_can_only_read(tmp_path, monkeypatch, sql):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Failure) as refusal:
        reply_to(tmp_path, ports(), sql=sql)
    assert (refusal.value.code, (tmp_path / "made.db").exists()) == ("bad_sql", False)


def test_a_statement_that_never_ends_is_stopped(waterline):
    server = waterline({"it": card()}, limits={"SQL_SECONDS": 1})
    endless = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT count(*) FROM n"
    assert server.expand(run(server)["handle"], sql=endless)["code"] == "timeout"


@pytest.mark.parametrize(
    ("output", "sql", "rows"),
    [
        (
            log(**DISK),
            "SELECT n, level, time, kind FROM lines WHERE n = 100",
            [[100, "ERROR", "2026-03-12 10:01:39", "disk * is full after * s"]],
        ),
        (
            log(**DISK),
            r"SELECT median(regexp_extract(text, 'after (\d+)')) FROM lines WHERE text REGEXP 'sda\d'",
            [[119.5]],
        ),
        ("one\r\ntwo", "SELECT * FROM lines", [[1, "one", None, None, None], [2, "two", None, None, None]]),
        (pulls(), "SELECT count(*) FROM data, json_each(labels)", [[30]]),
        (pulls(), "SELECT type FROM keys WHERE name = 'number'", [["integer"]]),
        ({"name": "one", "labels": [{"a": 1}, {"a": 2}], "body": "x" * 90}, "SELECT name FROM data", [["one"]]),
        ({"a": {"n": 1}, "b": {"n": 2}, "c": {"n": 4}}, "SELECT sum(n) FROM data", [[7]]),
        ('{\n "n": 1\n}\n{\n "n": 2\n}\n', "SELECT sum(n) FROM data", [[3]]),
        (f"Found these:\n```csv\n{ports()}```\n", "SELECT count(*) FROM data", [[300]]),
        ('a,b\n1,"two\nlines"\n2,x\n3,y\n', "SELECT count(*) FROM data", [[3]]),
        ("[]", "SELECT title FROM data", []),
        ("no records here", "SELECT count(*) FROM data", [[0]]),
    ],
    ids=range(12),
)
def test_the_tables_of_an_output(tmp_path, output, sql, rows):
    digest = reply_to(tmp_path, output, sql=sql)
    assert (digest.status, digest.rows) == ("ok", rows)


def test_rows_that_do_not_fit_are_counted_and_partial(tmp_path):
    digest = reply_to(tmp_path, ports(), sql="SELECT * FROM data")
    assert (digest.code, digest.total_rows, digest.cut) == ("too_large", 300, None)
    assert f"{len(digest.rows)} of 300 rows, from 300 records. The rest: " in as_text(digest)


@pytest.mark.parametrize("seed", range(6))
def test_a_count_by_sql_agrees_with_one_made_in_python(tmp_path, seed):
    rng = random.Random(seed)
    texts = ["plain", "a, b", 'say "hi"', "é长", "{", "}]", "two\nlines"]
    records = [{"text": rng.choice(texts), "size": rng.randrange(99)} for _ in range(rng.randrange(3, 300))]
    rows = ['"{}",{}'.format(record["text"].replace('"', '""'), record["size"]) for record in records]
    forms = [json.dumps(records), json.dumps({"items": records}, indent=2, ensure_ascii=False)]
    forms += ["\n".join(map(json.dumps, records)), "\n".join(["text,size", *rows])]
    wanted = rng.choice(texts)
    expected = [[sum(r["text"] == wanted and r["size"] > 40 for r in records), sum(r["size"] for r in records)]]
    for form in forms:
        sql = f"SELECT sum(text = '{wanted}' AND size > 40), sum(size) FROM data"
        assert reply_to(tmp_path, form, sql=sql).rows == expected


def test_the_table_reader_runs_sql_on_the_file_itself_once(waterline):
    server = waterline()
    (server.root / "ports.csv").write_text(ports())
    with closing(sqlite3.connect(server.root / "shop.db")) as shop:
        shop.executescript(
            "CREATE TABLE a (id); CREATE TABLE b (id); INSERT INTO a VALUES (7); INSERT INTO b VALUES (7)"
        )
    digest = server.delegate("how many rows are in ports.csv", sql="SELECT count(*) AS n FROM data")
    assert (digest["capability"], digest["rows"], server.raw(digest["handle"])) == (
        "table-reader",
        [[300]],
        b"n\n300\n",
    )
    (server.root / "ports.csv").unlink()
    assert server.expand(digest["handle"], sql="SELECT max(latitude) FROM data")["rows"] == [[74.75]]
    assert server.delegate("query shop.db", sql="SELECT id FROM a JOIN b USING (id)")["rows"] == [[7]]


def test_the_output_of_an_mcp_server_is_read_like_any_other(waterline):
    text = "---\nmcp: s\n---\n## Read tool: give\nGives.\n\n- result (json)\n- page (integer)\n"
    server = waterline({"it": text})
    (server.home / "capabilities/mcp.json").write_text(json.dumps({"mcpServers": {"s": entry()}}))
    args = {"result": text_result(json.dumps(pulls(30)))}
    digest = run(server, args=args, sql="SELECT count(*) FROM data WHERE state = 'open'")
    assert (digest["rows"], digest["code"], 'args {"page":2}' in digest["summary"]) == ([[3]], "more_pages", True)
    assert server.expand(digest["handle"], sql="SELECT max(number) FROM data")["code"] == "more_pages"


@pytest.fixture
def tracker(waterline):
    params = "- result (json)\n- state (open|closed|all)\n- perPage (integer, 1..100)\n- limit (integer)\n"
    server = waterline({"it": f"---\nmcp: s\n---\n## Read tool: give\nGives.\n\n{params}"})
    (server.home / "capabilities/mcp.json").write_text(json.dumps({"mcpServers": {"s": entry()}}))

    def count(records, **args):
        args["result"] = text_result(json.dumps(records))
        return run(server, args=args, sql="SELECT count(*) FROM data")

    return count


def test_a_filter_that_was_left_to_its_default_is_named(tracker):
    empty = tracker([])
    assert (empty["code"], empty["notes"]) == ("no_match", ["The output is an empty list."])
    assert 'args {"state":"all"}' in empty["summary"]
    some = tracker(pulls(7))
    assert (some["status"], 'args {"state":"all"}' in some["notes"][0]) == ("ok", True)
    assert tracker([], state="open")["status"] == "ok"


def test_a_short_page_is_the_last_only_if_the_tool_declares_that_it_gives_more(tracker):
    assert tracker(pulls(30), state="all", perPage=100)["notes"] == ["There is no further page."]
    assert tracker(pulls(30), state="all", limit=100)["notes"] == []
    assert tracker({"items": pulls(30), "has_more": True}, state="all", perPage=100)["notes"] == []


def test_a_count_by_a_key_is_never_taken_for_a_lookup(tmp_path):
    records = [{"author": f"a{n % 7}", "message": f"Mend part {n} of the whole"} for n in range(300)]
    records[5]["message"] = "List the commits"
    assert reply_to(tmp_path, records, goal="tally: number of commits per author").code == "not_computed"


def test_a_pattern_counts_records_and_pages_through_all_of_them(cat):
    page = on(cat, "pulls.json", query='/"login": "bo"/')
    seen = []
    assert (page["matches"], " of 20 matches. Next: " in page["more"]) == (20, True)
    while True:
        seen += [n for n in range(1, 61) if f'"number": {n},' in evidence_text(page)]
        if "next" not in page:
            break
        page = cat.expand(page["handle"], query='/"login": "bo"/', lines=page["next"])
    assert sorted(set(seen)) == list(range(2, 61, 3))


def test_matches_in_a_log_are_folded_by_kind_and_can_be_had_one_by_one(cat):
    folded = on(cat, "a.log", query='"full"')
    assert (folded["evidence"][0]["count"], folded["more"].startswith("40 matches, every kind shown.")) == (40, True)
    listed = cat.expand(folded["handle"], query='"full"', lines=folded["next"], max_tokens=2000)
    assert (listed["shown_lines"], listed["more"]) == (40, "40 matches, all shown.")


def test_around_gives_the_lines_beside_each_hit_and_lines_bounds_the_search(cat):
    assert [passage["lines"] for passage in on(cat, "a.log", query='"sda100 "', around=2)["evidence"]] == ["98-102"]
    assert on(cat, "a.log", query="sda100", context=1)["evidence"][0]["lines"] == "99-101"
    assert on(cat, "a.log", query='"full"', lines="1-104")["matches"] == 5
    assert on(cat, "a.log", query='"full"', lines="90-101,138-")["matches"] == 4


@pytest.mark.parametrize(
    ("spec", "ranges"),
    [("90-", "90-99"), ("10-20,40-50", "10-20 40-50"), ("10 to 40", "10-40"), ("10 – 40", "10-40"), ("10,40", "10-40")]
    + [("L10-L12", "10-12"), ("10..12", "10-12"), ("3,5,7", "3-3 5-5 7-7"), ("−5", "95-99"), ("90-end", "90-99")],
)
def test_ranges_as_people_write_them(spec, ranges):
    assert " ".join(map(str, parse_ranges(spec, 99))) == ranges


def test_a_goal_that_names_lines_gets_those_lines(cat):
    assert cat.delegate("show the last 20 lines of a.log", capability="it")["evidence"][0]["lines"] == "581-600"
    assert cat.delegate("print lines 53-95 of a.log", capability="it")["evidence"][0]["lines"] == "53-95"
    assert lines_in_goal("which commit changed lines 3-9") == ""


def test_a_query_without_a_goal_is_the_goal(cat):
    digest = cat.post("/api/delegate", {"query": "what went wrong in a.log", "capability": "it"})
    assert "100: x40 ERROR" in digest["overview"]["text"]


def test_fields_that_name_keys_are_picked_without_a_model(cat):
    one = on(cat, "pulls.json", goal="the heron fix", fields=["number", "user"])
    assert (one["status"], one["fields"]) == ("ok", {"number": 17, "user": "bo"})
    many = on(cat, "pulls.json", fields=["number", "user_login"])
    assert (many["status"], many["columns"], len(many["rows"])) == ("ok", ["number", "user_login"], 60)
    some = on(cat, "ports.csv", goal="Port Heron", fields=["latitude", "depth"])
    assert (some["code"], some["fields"], some["missing"]) == ("no_model", {"latitude": 1.25}, ["depth"])


def test_expand_on_a_run_that_failed_or_was_cut_says_so_whatever_it_finds(waterline):
    cards = {"it": card("print('line\\n' * 400_000)"), "failing": card("print('so far'); exit('no disk')")}
    server = waterline(cards, limits={"MAX_OUTPUT": 1 << 20})
    cut = run(server)["handle"]
    for asked in ({"lines": "-1"}, {"query": '"absent"'}, {"sql": "SELECT count(*) FROM lines"}):
        reply = server.expand(cut, **asked)
        assert (reply["status"], reply["code"], "cut at 1 MB" in reply["summary"]) == ("partial", "too_large", True)
    failed = server.expand(server.delegate("x", capability="failing")["handle"], query='"absent"')
    assert (failed["code"], "no disk" in failed["summary"]) == ("tool_failed", True)


def test_an_unknown_argument_brings_the_signature(cat):
    assert on(cat, "a.log", args={"path": "a.log", "colour": "red"})["tools"] == ["cat(path)"]


def test_find_capability_lists_the_cards_and_describes_one_by_name(waterline):
    server = waterline({"it": CAT.replace("(path)", "(path): the file to print"), "off": card(front=["draft: true"])})
    assert [match["capability"] for match in server.post("/api/find_capability")["matches"]] == ["it"]
    for name in ("it", "cat"):
        assert "cat(path): \n  path: the file to print" in server.text("find_capability", goal=name)


@pytest.mark.parametrize(
    ("sql", "value"),
    [
        ('SELECT regexp_extract(text, "disk (\\w+)") FROM lines WHERE text REGEXP "sda100"', "sda100"),
        ('SELECT count(*) FROM lines WHERE level IN ("ERROR", "FATAL")', 40),
    ],
)
def test_text_in_double_quotes_is_text_where_only_text_makes_sense(tmp_path, sql, value):
    assert reply_to(tmp_path, log(**DISK), sql=sql).rows == [[value]]


def test_a_key_under_one_that_is_always_null_is_null_and_any_other_is_an_error(tmp_path):
    issues = [{"id": n, "assignee": None, "title": "a"} for n in range(9)]
    digest = reply_to(tmp_path, issues, sql='SELECT "assignee.login", count(*) FROM data WHERE assignee.id IS NULL')
    assert (digest.columns[0], digest.rows) == ("assignee.login", [[None, 9]])
    with pytest.raises(Failure, match="no such column: title.text"):
        reply_to(tmp_path, issues, sql='SELECT "title.text" FROM data')


def test_a_pattern_over_code_gives_its_lines_and_not_their_blocks(tmp_path):
    code = "".join(f"# about {n}\nclass Error{n}(Exception):\n    code = f({n})\n    pass\n\n" for n in range(30))
    digest = reply_to(tmp_path, code, "/^class /", exact=True)
    assert [passage.text for passage in digest.evidence] == [f"class Error{n}(Exception):" for n in range(30)]


def test_no_hit_says_how_much_was_searched_and_a_pattern_names_no_path(cat):
    (cat.root / "out").mkdir()
    digest = on(cat, "pulls.json", query="/revert|back out/")
    assert (digest["more"], digest["notes"], digest["tools"]) == ("0 matches in 60 records.", [], [])


def test_a_pattern_finds_the_text_around_a_table_in_a_page_as_well_as_its_rows(tmp_path):
    rows = "".join(f"{number}\t{'refunded' if number == 7 else 'paid'}\n" for number in range(1, 200))
    page = f"- heading Orders\n```tsv\norder\tstatus\n{rows}```\n- link All refunded orders\n"
    digest = reply_to(tmp_path, page, "/refunded/", exact=True)
    assert digest.matches == 2
    assert "7\trefunded" in as_text(digest)
    assert "All refunded orders" in as_text(digest)
