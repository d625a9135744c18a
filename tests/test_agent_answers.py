"""A `command:` model replays right answers of each form, and invented ones, through the real server."""

import json
import re

import pytest

from harness import REPO, Waterline
from scripted_models import ScriptedProgram, call, calls, each, finish

REPLAY = """
turns = json.load(open(sys.argv[0] + ".turns"))
print(json.dumps(turns.pop(0)))
json.dump(turns, open(sys.argv[0] + ".turns", "w"))
"""
CARD = """
## Read tool: show
Prints a file.

    cat {{path}}

- path (path): the file

## Read tool: echo_path
Prints its argument.

    echo given: [[ {{path}} ]]

- path (path, optional): a file
"""
LEVELS = ["INFO"] * 9 + ["ERROR"]
FILES = {
    "app.log": "".join(
        f"2026-03-01 19:{n // 60:02}:{n % 60:02} {LEVELS[n % 10]} "
        + (f"payment {n + 7000} was declined\n" if n % 10 == 9 else f"served request {n + 7000}\n")
        for n in range(2000)
    ),
    "cities.csv": "city,founded,people\nAUSTIN,1998-02-24,7043545\n"
    + "".join(f"TOWN{n},2001-01-01,{n * 3 + 1}\n" for n in range(900)),
    "staff.csv": "days,staff\n30,7\n",
    "facts.txt": "The bridge opened on 3 March 1921.\nThe call is at 2026-12-25T23:30:00+09:00.\nPaid on 03/04/2021.\n"
    "Ada leads the north team.\nSupport is free.\nBo leads the south team.\n",
    "colours.log": "build \x1b[1;31mfailed\x1b[0m in \x1b[1mparser.c\x1b[0m\n",
    "page.json": json.dumps({"total_count": 900, "items": [{"id": n, "title": f"bug {n}"} for n in range(200)]}),
}
ERRORS = "SELECT count(*) FROM lines WHERE level = 'ERROR'"


class Replay:
    def __init__(self, folder):
        self.model = ScriptedProgram(folder / "bin", "model", REPLAY)
        cards = {"files": CARD, "tables": (REPO / "capabilities/table-reader.md").read_text("utf-8")}
        self.server = Waterline(folder, cards, ["--model", f"command:{self.model.path}"])
        for name, text in FILES.items():
            (self.server.root / name).write_text(text)

    def ask(self, goal, path, fields, *turns, **brief):
        self.model.path.with_suffix(".turns").write_text(json.dumps(turns))
        brief = {"capability": "files", "tool": "show", "args": {"path": path}, "fields": fields, **brief}
        return self.server.delegate(goal, **brief)

    def text(self, digest):
        return self.server.text("expand", handle=digest["handle"])

    @property
    def prompt(self):
        return self.model.runs()[-1]["prompt"]


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    replay = Replay(tmp_path_factory.mktemp("replay"))
    replay.server.start()
    yield replay
    replay.server.stop()
    assert "Traceback" not in replay.server.stderr()


def expanding(*operations):
    return calls(*(call("expand", **operation) for operation in operations))


def evidence_of(digest):
    return {item["field"]: (item["check"], item["text"]) for item in digest["evidence"]}


def test_each_cell_of_a_row_is_a_value(replay):
    row = "AUSTIN,1998-02-24,7043545"
    turn = finish(founded=(row, "1998-02-24"), people=(row, 7043545))
    digest = replay.ask("when was Austin founded", "cities.csv", ["founded", "people (integer)"], turn)
    assert (digest["status"], digest["fields"]) == ("ok", {"founded": "1998-02-24", "people": 7043545})

    turn = finish(days=("30,7", 30), staff=("30,7", 7), mean=("30,7", 30.7))
    digest = replay.ask("read it", "staff.csv", ["days", "staff", "mean"], turn)
    assert (digest["fields"], digest["dropped"]) == ({"days": 30, "staff": 7}, ["mean"])


def test_dates_and_times_come_back_in_iso_form(replay):
    stamp = "2026-12-25T23:30:00+09:00"
    turn = finish(
        opened=("opened on 3 March 1921", "3 March 1921"),
        day=(stamp, "2026-12-25"),
        at=(stamp, "11:30 pm"),
        paid=("Paid on 03/04/2021", "2021-04-03"),
        closed=("opened on 3 March 1921", "1921-03-04"),
    )
    fields = ["opened (date)", "day", "at (time)", "paid (date)", "closed (date)"]
    digest = replay.ask("read the dates", "facts.txt", fields, turn)
    assert digest["fields"] == {"opened": "1921-03-03", "day": "2026-12-25", "at": "23:30", "paid": "2021-04-03"}
    assert (digest["unverified"], digest["dropped"]) == (["paid"], ["closed"])


def test_each_item_of_a_list_has_its_own_quote(replay):
    items = [("Ada leads the north", "Ada"), ("Bo leads the south", "Bo")]
    digest = replay.ask("who leads a team", "facts.txt", ["leads"], finish(leads=each(*items)))
    assert (digest["status"], digest["fields"]) == ("ok", {"leads": ["Ada", "Bo"]})
    assert [item["lines"] for item in digest["evidence"]] == ["4", "6"]
    assert "a quote for each item" in replay.prompt

    turn = finish(leads=each(*items, ("Cy leads the east", "Cy")))
    assert replay.ask("who leads a team", "facts.txt", ["leads (list)"], turn)["dropped"] == ["leads"]


def test_what_the_schema_cannot_name_or_type_comes_back_as_it_was_asked(replay):
    fields = ['days "off"', *(f"none {n}" for n in range(20)), "staff (integer)", "rooms (integer)"]
    turn = finish(days__off_=("30,7", 30), staff=("30,7", "7"), rooms=("", ""))
    digest = replay.ask("read it", "staff.csv", fields, turn)
    assert (digest["fields"], digest["dropped"]) == ({'days "off"': 30, "staff": 7}, [])


def test_a_yes_on_one_unrelated_word_is_not_checked(replay):
    turn = finish(free=("Support is free", True), toll=("north", True))
    digest = replay.ask("what does it cost", "facts.txt", ["free (boolean)", "toll (boolean)"], turn)
    assert (digest["code"], digest["unverified"]) == ("unverified", ["toll"])


def test_a_quote_is_checked_against_the_text_as_it_was_shown(replay):
    digest = replay.ask("what failed", "colours.log", ["file"], finish(file=("build failed in parser.c", "parser.c")))
    assert evidence_of(digest) == {"file": ("quoted", "build failed in parser.c")}


def test_the_text_form_tells_absent_from_refused_and_is_not_padded(replay):
    turn = finish(people=("AUSTIN,1998-02-24,7043545", 7043545), mayor=("", None), area=("area 790 km2", 790.5))
    text = replay.text(replay.ask("the people of Austin", "cities.csv", ["people", "mayor", "area"], turn))
    assert "Not in the output: mayor\nRefused, as the output does not bear it out: area\n" in text
    assert "TOWN" not in text


def test_a_first_prompt_has_the_overview_and_each_message_a_few_times_at_most(replay):
    turn = finish(errors=("200 ERROR", 200), declined=("x200 ERROR payment", 200), invented=("19:13:24", 13))
    digest = replay.ask("how many errors are there", "app.log", ["errors", "declined", "invented"], turn)
    assert "Log of 2,000 lines" in replay.prompt
    assert replay.prompt.count("was declined") <= 5
    assert digest["tokens"]["model"] < 2500
    assert (digest["fields"], digest["dropped"]) == ({"errors": 200, "declined": 200}, ["invented"])
    assert {(item["lines"], item["check"]) for item in digest["evidence"]} == {("overview", "computed")}


def test_a_count_of_the_agent_s_own_is_computed_and_shows_its_statement(replay):
    looking = expanding({"sql": ERRORS}, {"query": '"served request"'}, {"query": "/OutOfMemory/"})
    turn = finish("It has 200 errors.", errors=("200", 200), served=("1,800 matches", 1800), oom=("", False))
    digest = replay.ask("how many errors", "app.log", ["errors", "served", "oom (boolean)"], looking, turn)
    assert (digest["status"], digest["summary"]) == ("ok", "It has 200 errors.")
    assert evidence_of(digest) == {
        "errors": ("computed", f"{ERRORS} → 200"),
        "served": ("computed", '"served request" → 1,800 matches'),
        "oom": ("computed", "/OutOfMemory/ → 0 matches"),
    }


def test_the_agent_s_expand_replies_as_the_host_s(replay):
    operations = [{"query": '"declined"'}, {"query": '"7019"', "around": 1}, {"lines": "-2"}, {"sql": ERRORS}]
    digest = replay.ask("look", "app.log", ["a"], expanding(*operations, {"sql": "SELECT lvl FROM lines"}), finish())
    prompt = replay.prompt
    for operation in operations:
        reply = replay.server.text("expand", handle=digest["handle"], **operation)
        assert reply.partition("\n")[2].strip() in prompt
    assert re.search(r"bad_sql", prompt) and "no such column: lvl" in prompt


def test_rows_of_sql_bear_out_lists_rounded_numbers_and_sentences(replay):
    top = "SELECT city, people FROM data ORDER BY people DESC LIMIT 2"
    looking = expanding({"sql": top}, {"sql": "SELECT avg(people) FROM data"})
    cities = each(("AUSTIN,7043545", "AUSTIN"), ("TOWN899,2698", "TOWN899"))
    turn = finish(cities=cities, mean=("", 9165.5), why=("AUSTIN,7043545", "AUSTIN is the largest, with 7043545."))
    digest = replay.ask("the largest cities", "cities.csv", ["cities (list)", "mean", "why"], looking, turn)
    assert (digest["status"], digest["fields"]["cities"]) == ("ok", ["AUSTIN", "TOWN899"])
    assert evidence_of(digest)["cities"] == ("computed", f"{top} → AUSTIN,7043545; TOWN899,2698")


def test_the_table_reader_s_own_sql_is_computed_too_and_no_rows_bear_out_a_no(replay):
    small = "SELECT count(*) AS n, avg(people) AS mean FROM data WHERE people < 60"
    paris = "SELECT * FROM data WHERE city = 'PARIS'"
    looking = calls(*(call("query_table", path="cities.csv", sql=sql) for sql in (small, paris)))
    turn = finish(small=("20,29.5", 20), paris=("0 rows", False), near=("20,29.5", 21))
    fields = ["small (integer)", "paris (boolean)", "near"]
    digest = replay.ask("how many", "cities.csv", fields, looking, turn, capability="tables", tool="query_table")
    assert evidence_of(digest) == {
        "small": ("computed", f"{small} → 20,29.5"),
        "paris": ("computed", f"{paris} → 0 rows"),
    }
    assert digest["dropped"] == ["near"]
    assert "\n0 rows.\n" in replay.prompt


def test_a_no_may_rest_on_a_word_that_the_first_look_found_nowhere(replay):
    turn = finish(segfault=("Not in the output: segfault", False))
    digest = replay.ask("is there a segfault", "app.log", ["segfault (boolean)"], turn)
    assert (digest["status"], digest["fields"]) == ("ok", {"segfault": False})
    assert "quote that count" in replay.prompt


def test_what_no_result_gave_is_refused(replay):
    statements = [ERRORS, "SELECT 4242", "SELECT 4343 AS n, 'Zanzibar' AS place FROM lines LIMIT 1"]
    looking = expanding(*({"sql": sql} for sql in statements), {"query": '"declined"'})
    claims = {"near": ("201", 201), "free": ("4242", 4242), "given": ("4343", 4343), "place": ("Zanzibar", "Zanzibar")}
    claims |= {"rows": ("1 row", 1), "clean": ("", False)}
    digest = replay.ask("how many errors", "app.log", list(claims), looking, finish(**claims))
    assert (digest["fields"], digest["dropped"]) == ({}, list(claims))


def test_a_count_over_one_page_of_several_is_partial(replay):
    looking = expanding({"sql": "SELECT count(*) FROM data"})
    digest = replay.ask("how many bugs", "page.json", ["bugs"], looking, finish(bugs=("200", 200)))
    assert (digest["status"], digest["code"], digest["fields"]) == ("partial", "more_pages", {"bugs": 200})
    assert "900" in digest["summary"]


def test_expand_reads_the_latest_output_or_the_one_named_so_nothing_counts_twice(replay):
    again = calls(call("show", path="app.log"), call("show", path="cities.csv"))
    looking = expanding({"sql": "SELECT count(*) FROM data"}, {"query": '"declined"', "output": 2})
    turn = finish(cities=("901", 901), declined=("200 matches", 200))
    digest = replay.ask("count them", "app.log", ["cities", "declined"], again, looking, turn)
    assert "Output 3, show(path=cities.csv)" in replay.prompt
    assert [item["lines"] for item in digest["evidence"]] == ["sql", "search"]


def test_the_agent_s_calls_take_nothing_from_the_goal(replay):
    digest = replay.ask("look at facts.txt", "staff.csv", ["a"], calls(call("echo_path")), finish())
    assert digest["calls"][1] == "echo_path()"
