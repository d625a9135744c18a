"""The field checks alone: which claims are quoted, inferred, located or dropped, and the evidence for them."""

import json
import random
import re
from datetime import datetime, timedelta
from io import BytesIO

import pytest

from capabilities.common.jsondata import to_json
from capabilities.engine.agent.claims import search
from capabilities.engine.agent.claims.checker import Checker
from capabilities.engine.agent.claims.findings import check_all
from capabilities.engine.agent.claims.results import constants_of
from capabilities.engine.cards.model import Param
from capabilities.engine.cards.params import parse_field, parse_param
from capabilities.engine.cards.values import repair
from capabilities.engine.reading.rawfile import RawFile
from scripted_models import assert_cut_from

PAGE = """Prices for 2012
osaka-3 | $0.0873 per GB
lima-1   |   $0.12 per GB
Total: $1,234.50 (tax included)
Support is free for paying customers.
The deploy of billing failed at 14:05 because of a full disk.
"""


def checked(claims, raw=PAGE, goal="", summary=""):
    """Checks claims, each with its field, against a raw text, and gives the whole result."""
    file = RawFile(BytesIO(raw if isinstance(raw, bytes) else raw.encode()))
    return to_json(check_all(Checker(file, goal), claims, summary))


def check(claim, raw=PAGE, kind="text", goal="", summary="", choices=()):
    return checked([(Param("x", kind, choices=list(choices)), claim)], raw, goal, summary)


def claim(quote, value):
    return {"quote": quote, "value": value}


def verdict(result):
    if result["missing"]:
        assert not result["fields"] and not result["evidence"]
        return "dropped" if result["dropped"] else "absent"
    checks = {item["check"] for item in result["evidence"]}
    assert bool(result["unverified"]) == ("located" in checks)
    return next(level for level in ("located", "inferred", "quoted") if level in checks)


def test_typed_values_come_back_with_their_lines():
    fields = [
        (Param("total", "number"), claim("Total: $1,234.50", "1,234.50")),
        (Param("region"), "lima-1"),
        (Param("owner"), None),
    ]
    assert checked(fields, goal="the total", summary="It is 1234.5 dollars.") == {
        "fields": {"total": 1234.5, "region": "lima-1"},
        "missing": ["owner"],
        "unverified": ["region"],
        "dropped": [],
        "evidence": [
            {"lines": "4", "text": "Total: $1,234.50 (tax included)", "field": "total", "check": "quoted"},
            {"lines": "3", "text": "lima-1   |   $0.12 per GB", "field": "region", "check": "located"},
        ],
        "summary": "It is 1234.5 dollars.",
    }


@pytest.mark.parametrize(
    ("quote", "value", "expected"),
    [
        ("osaka-3 | $0.0873", 0.0873, "quoted"),
        ("lima-1|$0.12", "$0.12", "quoted"),
        ("per GB lima-1", "lima-1", "quoted"),
        ("2: osaka-3 | $0.0873", 0.0873, "quoted"),
        ('"osaka-3 | $0.0873"', 0.0873, "quoted"),
        ("6: …deploy of billing … a full disk", "a full disk", "quoted"),
        ("The deploy...full disk", "full disk", "quoted"),
        ("2: osaka-3\n4: Total: $1,234.50", 1234.5, "quoted"),
        ("Total: $1,234.50", "1234.50", "quoted"),
        ("Support is free", True, "inferred"),
        ("Support is free", "No.", "inferred"),
        ("billing failed at 14:05", "The disk was full at 14:05.", "inferred"),
        ("osaka-3 costs $0.0873", 0.0873, "located"),
        ("osaka-3 | $0.0873 per GB", 0.12, "located"),
        ("osaka-3 … $0.12 per GB", 0.12, "located"),
        ("osaka-3\n$0.12 per GB", 0.12, "located"),
        ("Support is free", 0.12, "dropped"),
        ("Total", True, "located"),
        ("for paying", "No", "located"),
        ("The deploy … full disk", "billing", "located"),
        ("", "billing", "located"),
        ("0.08", 0.08, "dropped"),
        ("0.08", "0.08", "dropped"),
        ("0873", "0873", "dropped"),
        ("12", 12, "dropped"),
        ("234.50", 234.5, "dropped"),
        ("bill", "bill", "dropped"),
        ("2: osaka-3", 2, "dropped"),
        ("osaka-3 | $0.0873", "cheap", "dropped"),
        ("osaka-3 | $0.0873", "disk quota exceeded", "dropped"),
        ("Support costs extra", True, "dropped"),
        ("uppor", True, "dropped"),
        ("|", True, "dropped"),
        ("…", True, "dropped"),
        (None, "no", "dropped"),
        ("Total", "|", "dropped"),
    ],
)
def test_a_claim_gets_the_level_that_the_file_supports(quote, value, expected):
    result = check(claim(quote, value))
    assert verdict(result) == expected
    for evidence in result["evidence"]:
        assert_cut_from(PAGE, evidence)


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("It failed at 14:05 in Tokyo.", "inferred"),
        ("Disk space ran out.", "inferred"),
        ("It failed at 14:50.", "dropped"),
        ("It failed three times.", "dropped"),
        ("It failed in 2012.", "dropped"),
        ("It failed because of Anna.", "dropped"),
        ("Anna broke the deploy.", "dropped"),
        ("It failed. Anna broke it.", "dropped"),
        ("It failed on macOS.", "dropped"),
        ("It failed in app.py again.", "dropped"),
        ("It failed on node-14.", "dropped"),
        ("It failed in commit 9f8e7d.", "dropped"),
    ],
)
def test_a_sentence_may_use_only_the_numbers_and_names_of_its_quote_and_the_goal(sentence, expected):
    assert verdict(check(claim("billing failed at 14:05", sentence), goal="why did Tokyo fail")) == expected


@pytest.mark.parametrize(
    ("written", "kind", "value"),
    [
        ("1,234.50", "number", 1234.5),
        ("1.234,50 €", "number", 1234.5),
        ("1 234,50", "number", 1234.5),
        ("1\u202f234", "number", 1234),
        ("1'234.50", "number", 1234.5),
        ("₹1,23,456", "integer", 123456),
        ("0,125", "number", 0.125),
        ("1,234", "number", 1234),
        ("2.500", "integer", 2500),
        ("12.0", "integer", 12),
        ("12.5%", "number", 12.5),
        ("-$5", "number", -5),
        ("$-5", "number", -5),
        ("−0.5", "number", -0.5),
        ("+7", "integer", 7),
        ("(1,200.00)", "number", -1200.0),
        (".5", "number", 0.5),
        ("1.5e-3", "number", 0.0015),
        ("250ms", "integer", 250),
        ("EUR12", "number", 12),
        ("$1.2 million", "integer", 1200000),
        ("seven", "integer", 7),
        ("9007199254740993", "integer", 9007199254740993),
    ],
)
def test_a_number_is_read_as_people_write_it(written, kind, value):
    raw = f"amount: {written} in all\n"
    for given in (written, value):
        result = check(claim(written, given), raw, kind)
        assert (verdict(result), repr(result["fields"]["x"])) == ("quoted", repr(value))


@pytest.mark.parametrize(
    ("raw", "held", "not_held"),
    [
        ("low of -5 today", [-5], [5]),
        ("pages 10-20 on 2024-03-05", [10, 20, 2024], [-20, -3, 24, 3, 5]),
        ("at 19:13:24, 7 jobs", [7], [19, 13, 24]),
        ("2026-12-25T23:30:00+09:00", [2026], [12, 25, 30, 9]),
        ("they won 23:16", [23, 16], []),
        ("AUSTIN,1998-02-24,7043545", [7043545, 1998], [24.7043545, 24]),
        ("7043545,1998-02-24", [7043545, 1998], [7043545.1998]),
        ("days,staff\n30,7", [30, 7], [30.7, 307]),
        ("days,staff\r\n" + "1,2\r\n" * 900 + "12,300\r\n", [12, 300], [12300, 12.3]),
        ('sku,price\n"a,b",1\nA-12,300', [300], [12300]),
        ("temperature\n12,5\n30,7", [30.7], [30, 7]),
        ("city;mean\nBonn;30,7", [30.7], [30, 7]),
        ("Well, yes\nit costs 1,234", [1234], [234]),
        ("widget,3,4.50,-90.8", [3, 4.5, -90.8], [3.4, 50, 90.8]),
        ("widget,12,300", [12, 300], [12300]),
        ('widget,"12,300",7', [12300, 7], [12, 300]),
        ("[1,2]", [1, 2], [12]),
        ("kernel 2.6.5 at 10.0.0.1", [], [2.6, 6.5, 10, 1]),
        ("commit 12ab34f of v7", [], [12, 34, 7]),
        ("价格是120元", [120], [12]),
        ("40.000 Menschen", [40000], [4000]),
        ("cost $1,234.50", [1234.5], [1, 234.5, 1234]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_number_is_held_only_where_it_stands_whole(raw, held, not_held):
    quote = raw.strip().split("\n")[-1]
    assert [verdict(check(claim(quote, value), raw, "number")) for value in held] == ["quoted"] * len(held)
    assert [verdict(check(claim(quote, value), raw, "number")) for value in not_held] == ["dropped"] * len(not_held)


LOG = "19:13:24 ERROR disk full\n19:14:02 INFO worker 13 is idle\n19:15:00 INFO retries: 4\n"


@pytest.mark.parametrize(
    ("given", "goal", "expected"),
    [
        (13, "count the errors", "dropped"),
        ("13", "count the errors", "dropped"),
        (claim("13", 13), "count the errors", "dropped"),
        (claim("19:13:24 ERROR disk full", 13), "count the errors", "dropped"),
        (claim("19:13:24 ERROR disk full", "13"), "count the errors", "dropped"),
        (claim("19:13:24 ERROR", 19), "in which hour was the error", "quoted"),
        (4, "the number of retries", "located"),
        (claim("4", 4), "the number of retries", "quoted"),
    ],
)
def test_a_number_that_merely_occurs_is_no_evidence(given, goal, expected):
    assert verdict(check(given, LOG, goal=goal)) == expected


def test_a_number_that_is_all_that_a_tool_printed_needs_no_other_word():
    assert verdict(check(claim("42", 42), "42\n")) == "quoted"


@pytest.mark.parametrize(
    ("quote", "goal", "expected"),
    [
        ("Support", "is support free", "inferred"),
        ("paying customers", "do customers pay", "inferred"),
        ("Support is free for paying customers", "does help cost nothing", "inferred"),
        ("Prices", "is support free", "located"),
        ("the", "is support free", "dropped"),
        ("true", "is it archived", "quoted"),
    ],
)
def test_a_yes_needs_a_quote_that_bears_on_the_goal_or_states_something(quote, goal, expected):
    assert verdict(check(claim(quote, True), PAGE + '"archived": true', "boolean", goal)) == expected


@pytest.mark.parametrize(
    ("written", "kind", "iso"),
    [
        *(
            (written, "date", "1921-03-03")
            for written in (
                "3 March 1921",
                "March 3rd, 1921",
                "the 3rd of March, 1921",
                "Mar. 3 1921",
                "3. März 1921",
                "3 de marzo de 1921",
                "1921年3月3日",
                "1921/03/03",
                "03/03/1921",
                "03/Mar/1921:10:00:00 +0000",
                "Thu Mar 03 04:47:44 1921",
                "19210303T101500Z",
                "AUSTIN,1921-03-03,7043545",
            )
        ),
        ("2026-12-25T23:30:00+09:00", "date", "2026-12-25"),
        ("25/12/2026", "date", "2026-12-25"),
        ("12/25/2026", "date", "2026-12-25"),
        ("04.03.2021", "date", "2021-03-04"),
        ("March 1921", "date", "1921-03"),
        ("1921", "date", "1921"),
        ("Dec 10 06:55:46", "date", "--12-10"),
        ("2026-12-25T23:30:00+09:00", "time", "23:30:00"),
        ("2026-12-25T23:30:00.123-05:00", "time", "23:30:00"),
        ("2015-10-18 18:01:47,978", "time", "18:01:47"),
        ("20261225T233000Z", "time", "23:30:00"),
        ("9:05", "time", "09:05"),
        ("11:30 p.m.", "time", "23:30"),
        ("12am", "time", "00:00"),
        ("14h30", "time", "14:30"),
    ],
)
def test_a_date_or_a_time_is_checked_as_one_and_comes_back_in_iso_form(written, kind, iso):
    raw = f"It began on {written} or so.\n"
    for given in (written, iso):
        result = check(claim(f"began on {written}", given), raw, kind)
        assert (verdict(result), result["fields"]) == ("quoted", {"x": iso})


@pytest.mark.parametrize(
    ("written", "kind", "value", "expected"),
    [
        ("03/04/2021", "date", "2021-03-04", "located"),
        ("03/04/2021", "date", "2021-04-03", "located"),
        ("03/04/2021", "date", "03/04/2021", "located"),
        ("17/06/09", "date", "2017-06-09", "located"),
        ("Dec 10 06:55:46", "date", "2024-12-10", "located"),
        ("03/04/2021", "text", "03/04/2021", "quoted"),
        ("03/04/2021", "text", "2021-04-03", "located"),
        ("3 March 1921", "text", "1921-03-03", "quoted"),
        ("3 March 1921", "date", "1921-03-04", "dropped"),
        ("13 March 1921", "date", "1921-03-03", "dropped"),
        ("March 1921", "date", "1921-03-01", "dropped"),
        ("30 February 1921", "date", "1921-02-30", "dropped"),
        ("3 March 1921", "date", "soon", "dropped"),
        ("09:00-17:00", "time", "17:00", "quoted"),
        ("11:30 pm", "time", "11:30", "dropped"),
        *(
            ("2026-12-25T23:30:00+09:00", kind, value, expected)
            for kind, value, expected in (
                ("text", "23:30", "quoted"),
                ("text", "2026-12-25", "quoted"),
                ("text", "2026-12-25 23:30", "quoted"),
                ("text", "11:30 PM", "quoted"),
                ("time", "23:30", "quoted"),
                ("text", "09:00", "dropped"),
                ("text", "30:00", "dropped"),
                ("text", "23:30:00+02:00", "dropped"),
                ("time", "09:00", "dropped"),
                ("time", "23:30:01", "dropped"),
            )
        ),
        ("AUSTIN,1998-02-24,7043545", "text", "1998-02-24", "quoted"),
        ("AUSTIN,1998-02-24,7043545", "text", "7043545", "quoted"),
    ],
)
def test_a_date_or_a_time_is_only_as_sure_as_what_is_written(written, kind, value, expected):
    assert verdict(check(claim(written, value), f"{written}\n", kind)) == expected


def test_any_day_and_time_is_read_back_from_its_usual_forms():
    rng = random.Random(7)
    forms = ["%Y-%m-%dT%H:%M:%S+02:00", "%d %B %Y, %H:%M:%S", "%b %d, %Y at %I:%M:%S %p", "%d.%m.%Y %H:%M:%S", "%c"]
    for _ in range(100):
        moment = datetime(1950, 1, 1) + timedelta(seconds=rng.randrange(3 * 10**9))
        raw = f"7,{moment.strftime(rng.choice(forms))},12"
        for kind, right, wrong in (
            ("date", moment.date(), (moment + timedelta(days=1)).date()),
            ("time", moment.time(), (moment + timedelta(hours=12)).time()),
        ):
            assert [verdict(check(claim(raw, str(value)), raw, kind)) for value in (right, wrong)] == [
                "quoted",
                "dropped",
            ], raw


def test_date_and_time_are_types_of_a_field_and_of_an_argument():
    assert [parse_field("x", f"x ({notes})").type for notes in ("date", "time", "list, date")] == [
        "date",
        "time",
        "list",
    ]
    params = [parse_param("day (date)"), parse_param("at (time)")]
    repaired = repair(params, {"day": "2026-12-25", "at": "late"})
    assert repaired.values == {"day": "2026-12-25"}
    assert repaired.notes == ["dropped: at must be a time such as 23:30, not 'late'"]


def test_fields_that_rest_on_one_line_share_its_text():
    fields = [
        (Param("both", "list"), claim("osaka-3 | $0.0873 per GB lima-1", ["osaka-3", "lima-1"])),
        (Param("price"), claim("lima-1 | $0.12", 0.12)),
    ]
    evidence = checked(fields)["evidence"]
    assert [(item["field"], item["lines"]) for item in evidence] == [("both", "2-3"), ("price", "2-3")]


@pytest.mark.parametrize(
    ("sql", "constants"),
    [
        ("SELECT 42 AS n, 'a, b' name, count(*) FROM data", ["42", "'a, b'"]),
        ("select n from (select 7 as n from data) union select -1.5", ["-1.5", "7"]),
        ("SELECT round(avg(x), 2), x * 100 FROM data WHERE y IN (1, 2, 3) LIMIT 1", []),
    ],
)
def test_the_literals_that_a_statement_only_repeats_are_known(sql, constants):
    assert list(constants_of(sql)) == constants


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("integer", 0.12),
        ("number", "free"),
        ("number", "0.12 or 0.0873"),
        ("number", True),
        ("number", float("nan")),
        ("boolean", "perhaps"),
        ("url", "It is on the page."),
        ("json", "[" * 5000 + "1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_value_of_the_wrong_type_is_dropped(kind, value):
    assert verdict(check(claim(PAGE, value), kind=kind)) == "dropped"


@pytest.mark.parametrize(
    "value",
    [None, "", " ", "null", "N/A", "None", "Not found.", "(unknown)", "-", [], ["n/a"], "The output does not say who."],
)
def test_a_word_for_nothing_is_absent_and_costs_no_summary(value):
    for given in (value, claim("owner: N/A", value)):
        result = check(given, "owner: N/A, null, not found\n", summary="No owner is given.")
        assert (verdict(result), result["summary"]) == ("absent", "No owner is given.")


def test_a_choice_comes_back_as_the_card_spells_it():
    raw, choices = "level: HIGH\nauth: none\n", ["high", "low", "none"]
    assert check(claim("level: HIGH", "High"), raw, choices=choices)["fields"] == {"x": "high"}
    assert check(claim("auth: none", "none"), raw, choices=choices)["fields"] == {"x": "none"}
    assert verdict(check(claim("level: HIGH", "level"), raw, choices=choices)) == "dropped"
    assert check(claim("level: HIGH", True), raw, choices=["yes", "no"])["fields"] == {"x": "yes"}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (claim("osaka-3 | $0.0873\nlima-1 | $0.12", ["osaka-3", "lima-1"]), "quoted"),
        (claim(["osaka-3", "lima-1"], "osaka-3, lima-1"), "quoted"),
        ([claim("osaka-3 |", "osaka-3"), claim("lima-1 |", "lima-1")], "quoted"),
        (claim("osaka-3 | $0.0873", '["osaka-3", "lima-1", null]'), "located"),
        (claim("osaka-3 | $0.0873", ["osaka-3", "oslo-9"]), "dropped"),
    ],
)
def test_a_list_is_as_good_as_its_weakest_item(given, expected):
    result = check(given, kind="list")
    assert verdict(result) == expected
    if expected != "dropped":
        assert result["fields"] == {"x": ["osaka-3", "lima-1"]}
        assert [item["lines"] for item in result["evidence"]] == ["2", "3"]


def test_every_value_inside_json_is_checked():
    value = {"region": "lima-1", "prices": [0.12], "note": None}
    assert check(claim("lima-1 | $0.12", json.dumps(value)), kind="json")["fields"] == {"x": value}
    assert verdict(check(claim("lima-1 | $0.12", {**value, "prices": [0.12, 0.13]}), kind="json")) == "dropped"


@pytest.mark.parametrize(
    ("raw", "quote", "value", "returned"),
    [
        (r'{"by":"Jos\u00E9 \ud83d\ude00"}', '"by": "José 😀"', "José", "José"),
        (r'{"log":"first\nSecond \"try\""}', 'first\nSecond "try"', "Second", "Second"),
        (r'{"url":"https:\/\/example.com\/a"}', "https://example.com/a", "https://example.com/a", None),
        ("by O’Brien", "by O'Brien", "O'Brien", None),
        ("file: README.md", "file: README.md", "readme.md", "README.md"),
        ("他通常带着人类旅行。", "带着人类旅行", "人类", None),
        ("price in €", "price in €", "€", None),
        (b"\xef\xbb\xbfname: caf\xe9\r\nsize: 4\r\n", "size: 4", 4, None),
    ],
)
def test_a_quote_is_found_however_the_file_spells_its_characters(raw, quote, value, returned):
    result = check(claim(quote, value), raw)
    assert (verdict(result), result["fields"]) == ("quoted", {"x": returned or value})
    assert "\r" not in result["evidence"][0]["text"]


def test_of_several_places_the_named_or_the_most_fitting_line_is_shown():
    raw = "retries: 30\nworkers: 30\ntimeout: 30\n"
    assert check(claim("2: 30", 30), raw)["evidence"][0]["lines"] == "2"
    assert check(30, raw, goal="what is the timeout")["evidence"][0]["lines"] == "3"


def test_a_long_line_is_cut_to_the_quote_and_its_value():
    raw = "head\n" + "x " * 900 + '{"name":"osaka-3","about":"' + "y " * 900 + '","price":0.0873}' + " z" * 900
    [evidence] = check(claim('2: …"name":"osaka-3"…"price":0.0873…', 0.0873), raw)["evidence"]
    assert re.fullmatch(r'…"name":"osaka-3".*….*"price":0.0873.*…', evidence["text"])
    assert_cut_from(raw, evidence)


def test_a_summary_is_dropped_when_it_may_rest_on_something_invented():
    good = claim("osaka-3 | $0.0873", 0.0873)
    assert check(good, summary="For 50 GB: $0.0873 each.", goal="price of 50 GB")["summary"]
    assert not check(good, summary="It costs $0.09.")["summary"]
    assert not check(None, summary="The owner is Ann.")["summary"]
    assert not check(claim("oslo-9 | $0.09", 0.09), summary="Oslo is cheap.")["summary"]


def test_a_quote_across_two_blocks_is_found_with_its_true_line(monkeypatch):
    monkeypatch.setattr(search, "BLOCK", 700)
    monkeypatch.setattr(search, "MARGIN", 300)
    raw = "".join(f"café {n} costs {n}.25\n" for n in range(1, 200))
    for n in range(1, 200):
        for given in (claim(f"café {n} costs {n}.25", n + 0.25), n + 0.25):
            [evidence] = check(given, raw, goal="the cost")["evidence"]
            assert (evidence["lines"], evidence["text"]) == (str(n), f"café {n} costs {n}.25")


def test_random_claims_never_crash_and_never_yield_evidence_that_the_file_lacks():
    rng = random.Random(3)
    bits = [
        "12",
        "0",
        ",",
        ".",
        "-",
        " ",
        " ",
        "\n",
        "\r\n",
        "e",
        "5k",
        "(",
        ")",
        "[",
        "$",
        "\\n",
        '"',
        "é",
        "人",
        "Ab",
    ]
    bits += [
        "x" * 150,
        "9" * 70,
        ": ",
        "\x00",
        "'",
        "two",
        "yes",
        "ß",
        "İ",
        "٣",
        "²",
        "12:05",
        "3 May ",
        "2021",
        "/",
        "T",
        "pm",
    ]
    kinds, levels = ["text", "integer", "number", "boolean", "list", "json", "url", "date", "time"], set()
    for _ in range(1500):
        raw = "".join(rng.choices(bits, k=rng.randrange(30)))
        quote = raw[rng.randrange(len(raw) + 1) :][: rng.randrange(300)] + rng.choice(["", "", "…", "\ud800"])
        text = quote[rng.randrange(len(quote) + 1) :][: rng.randrange(12)]
        value = rng.choice([text, text, 12, -0.0, 1e300, 10**80, True, [text, 5000], {text: [{}]}, {"quote": {}}])
        result = check(rng.choice([claim(quote, value), value]), raw, rng.choice(kinds), summary=quote)
        json.dumps(result, allow_nan=False)
        levels.add(verdict(result))
        for evidence in result["evidence"]:
            assert_cut_from(raw, evidence)
            assert len(evidence["text"]) <= search.EVIDENCE + 3
    assert levels == {"quoted", "inferred", "located", "dropped", "absent"}
