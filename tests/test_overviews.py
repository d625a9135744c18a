"""The shape of an output, its overview, and a status that says whether the goal was met."""

import json
import random

import pytest

from capabilities.engine.digest import as_text
from capabilities.engine.reading.logs import entry_of, time_of
from capabilities.engine.reading.request import Origin
from outputs import REAL, log, ports, pulls, reply_to

DISK = {f"at_{n}": f"ERROR disk sda{n} is full" for n in range(100, 140)}
PROSE = "The harbour opened its second basin after a long and costly dredging of the old channel."
ARTICLE = "# Harbours\n\n" + "".join(f"## Part {n}\n\n{PROSE}\n{PROSE}\n\n" for n in range(20))
PATCH = "".join(
    f"diff --git a/f{n}.py b/f{n}.py\n--- a/f{n}.py\n+++ b/f{n}.py\n@@ -1,1 +1,{n} @@\n--- old\n" + "+new line\n" * n
    for n in range(1, 25)
)
JSON_LINES = "\n".join(map(json.dumps, pulls()))


@pytest.mark.parametrize(
    ("output", "shape"),
    [
        (log(), "log"),
        (pulls(), "records"),
        (json.dumps(pulls(), indent=2), "records"),
        ({"total": 60, "data": {"items": pulls()}}, "records"),
        (f"Here are the pulls:\n```json\n{json.dumps(pulls())}\n```\n", "records"),
        (JSON_LINES, "records"),
        (ports(), "records"),
        ("\ufeff" + ports().replace(",", ";").replace("\n", "\r\n"), "records"),
        ("Ports, as exported\n\n" + ports().replace(",", "\t"), "records"),
        ("time,level,text\n" + "2026-03-12 10:00:00,INFO,served\n" * 200, "records"),
        ((REAL / "pytest.txt").read_text(), "run"),
        (ARTICLE, "document"),
        (PATCH, "diff"),
        ("x = f(1)\n" * 900, "text"),
    ],
    ids=range(14),
)
def test_each_shape_is_recognised(tmp_path, output, shape):
    assert reply_to(tmp_path, output, "summarise this").overview.shape == shape


@pytest.mark.parametrize(
    ("line", "level", "time", "message"),
    [
        ("2026-03-12 10:00:01,123 WARNING [main] a.b.Pool: too slow", "WARN", "2026-03-12 10:00:01,123", "too slow"),
        ("Mar 12 10:00:01 web sshd[41]: Failed password", None, "Mar 12 10:00:01", "sshd: Failed password"),
        ("03-12 10:00:01.123  17  23 E Camera: no lens", "ERROR", "03-12 10:00:01.123", "Camera: no lens"),
        ("[Thu Mar 12 10:00:01 2026] [core:error] no file", "ERROR", "Thu Mar 12 10:00:01", "no file"),
        ("2026/03/12 10:00:01 [crit] 7#7: no room", "FATAL", "2026/03/12 10:00:01", "7#7: no room"),
        ('time="2026-03-12T10:00:01Z" level=warn msg="late"', "WARN", "2026-03-12T10:00:01Z", 'msg="late"'),
        ("E0312 10:00:01.123456    7 pod.go:41] evicted", "ERROR", "10:00:01.123456", "evicted"),
        (
            '10.0.0.1 - - [12/Mar/2026:10:00:01 +0000] "GET /a HTTP/1.1" 502 9',
            "ERROR",
            "12/Mar/2026:10:00:01 +0000",
            "502 GET /a",
        ),
        (
            '{"level": 50, "time": 1772445670, "msg": "down", "err": {"code": "EPIPE"}}',
            "ERROR",
            "1772445670",
            "down error=EPIPE",
        ),
        ("10:00:01 the user said that this ERROR was known", None, "10:00:01", None),
    ],
)
def test_a_log_line_gives_its_level_time_and_message(line, level, time, message):
    entry = entry_of(line)
    assert (entry.level, time_of(line)) == (level, time)
    assert message is None or entry.message == message


def test_what_went_wrong_gives_each_kind_once_worst_first_with_true_counts(tmp_path):
    digest = reply_to(tmp_path, log(**DISK, at_300="FATAL giving up", at_400="WARN slow"), "what went wrong")
    assert (digest.status, digest.evidence) == ("ok", [])
    assert digest.overview.text.split("\n")[:5] == [
        "Log of 600 lines, 2026-03-12 10:00:00 to 10:09:59. 1 FATAL, 40 ERROR, 1 WARN, 558 INFO",
        "300: x1 FATAL giving up",
        "100: x40 ERROR disk sda100 is full",
        "400: x1 WARN slow",
        "1: x558 INFO request 1 served in 1 ms",
    ]


def test_a_word_that_varies_without_a_digit_makes_one_kind_but_hides_no_failure(tmp_path):
    logins = {f"at_{n}": f"INFO login of {name} was accepted" for n, name in enumerate(["ann", "bo", "cy", "ann"], 1)}
    text = reply_to(tmp_path, log(**logins, at_9="INFO login of ann was denied"), "summarise").overview.text
    assert "1: x4 INFO login of ann was accepted" in text
    assert "9: x1 INFO login of ann was denied" in text


def test_a_stack_trace_belongs_to_its_line_and_shows_its_last_cause(tmp_path):
    frames = "\tat a.b.C.run(C.java:1)\n" * 30
    trace = f"ERROR start failed\na.BeanException: no bean\n{frames}Caused by: a.PoolException\n"
    trace += f"{frames}Caused by: java.net.UnknownHostException: db\n\t... 4 more"
    text = reply_to(tmp_path, log(at_50=trace), "why did it fail to start").overview.text
    assert "50: x1 ERROR start failed\n  113: Caused by: java.net.UnknownHostException: db\n" in text


def test_the_one_error_of_a_json_log_comes_up_though_every_line_has_the_word(tmp_path):
    lines = [{"level": 30, "time": n, "msg": "done", "error": None} for n in range(300)]
    lines[200] = {"level": 50, "time": 200, "msg": "upstream refused", "error": {"code": "ECONNREFUSED"}}
    digest = reply_to(tmp_path, "\n".join(map(json.dumps, lines)), "what errors are there")
    assert "201: x1 ERROR upstream refused error=ECONNREFUSED" in digest.overview.text


@pytest.mark.parametrize(
    ("name", "failures", "words"),
    [
        ("pytest", 6, ["5 failed, 60 passed", "test_tax_is_rounded - assert 18 == 17.85", "x3 ", "port 5432"]),
        ("unittest", 2, ["FAILED (failures=1, errors=1)", "KeyError: 'port'", "AssertionError: 3 != 4"]),
        ("gcc", 3, ["zmain.c:1:17 - error: unknown type name 'size_type'", "14 warnings"]),
        ("npm-test", 2, ["fail 2", "applies the discount - AssertionError", "90 !== 80", "(reading 'port')"]),
        ("npm-install", 1, ["ERESOLVE unable to resolve dependency tree"]),
        ("cargo-test", 2, ["2 failed", "applies_tax - assertion `left == right` failed; left: 11; right: 12"]),
        ("cargo-build", 2, ["src/lib.rs:9:21 - error[E0308]: mismatched types", "8 warnings"]),
    ],
)
def test_real_runs_give_their_summary_and_each_failure_with_its_cause(tmp_path, name, failures, words):
    output = "fetching a dependency\n" * 150 + (REAL / f"{name}.txt").read_text()  # so that none fits whole
    overview = reply_to(tmp_path, output, "why did it fail").overview
    assert (overview.shape, overview.parts["total_failures"]) == ("run", failures)
    assert [word for word in words if word not in overview.text] == []


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("pytest", 'test_cart.py:8: return {"small": 1}[name]'),
        ("unittest", '/project/test_u.py:4: def test_b(self): {}["port"]'),
        ("npm-test", "/project/a.test.js:4"),
        ("cargo-test", "src/lib.rs:63"),
    ],
)
def test_a_failure_says_where_it_was_raised(tmp_path, name, place):
    output = "fetching a dependency\n" * 150 + (REAL / f"{name}.txt").read_text()
    assert f"\n  at {place}\n" in reply_to(tmp_path, output, "why did it fail").overview.text


def test_the_place_of_a_failure_is_in_the_project_and_not_in_a_library(tmp_path):
    frames = "shop/pay.py:10: in pay\n    return post(url)\n/env/site-packages/web.py:7: in post\n    send()\n"
    output = "test_ok PASSED\n" * 400 + f"____ test_pay ____\n{frames}E   OSError: refused\n1 failed in 0.1s\n"
    assert "\n  at shop/pay.py:10: return post(url)\n" in reply_to(tmp_path, output, "why did it fail").overview.text


def test_the_main_point_of_a_document_is_its_lead_and_a_long_question_is_a_lookup(tmp_path):
    assert reply_to(tmp_path, ARTICLE, "what is the main point").overview.parts["lead"]
    lookup = reply_to(tmp_path, ARTICLE, "which sections say when the second basin opened after dredging")
    assert lookup.evidence and not lookup.overview.parts


def test_a_fatal_error_of_go_comes_up_from_among_passing_packages(tmp_path):
    passing = "".join(f"ok  \texample.com/pkg{n}\t0.1s\n" for n in range(90))
    output = f"{passing}fatal error: concurrent map writes\n\ngoroutine 4 [running]:\n{passing}FAIL\n"
    assert (
        "91: fatal error: concurrent map writes" in reply_to(tmp_path, output, "why did the tests fail").overview.text
    )


def test_a_document_gives_its_title_lead_and_headings(tmp_path):
    overview = reply_to(tmp_path, ARTICLE + "```\n# a comment\n```\n", "which sections are there").overview
    assert overview.text.startswith(f"Title: Harbours\n5: {PROSE}")
    assert overview.parts["headings"][-1] == {"line": 98, "level": 2, "text": "Part 19"}


def test_a_diff_gives_its_files_with_lines_added_and_removed(tmp_path):
    text = reply_to(tmp_path, PATCH, "what changed").overview.text
    assert text.startswith("Diff of 24 files: +300 -24\n392: f24.py +24 -1\n")


def test_a_ranking_is_not_computed_but_shows_the_extremes_of_the_key_that_it_touches(tmp_path):
    digest = reply_to(tmp_path, ports(), "which port has the highest latitude", subject="ports.csv")
    assert (digest.status, digest.code, digest.evidence) == ("partial", "not_computed", [])
    assert "latitude: greatest 74.75 (P299 Quay 299); least 0 (P0 Quay 0)" in digest.overview.text
    assert "table data" in digest.summary and "SELECT" not in as_text(digest)


@pytest.mark.parametrize("goal", ["latitude by country", "ports in SE", "ports outside SE", "any duplicate names?"])
def test_a_goal_that_singles_out_no_few_records_is_not_computed(tmp_path, goal):
    assert reply_to(tmp_path, ports(), goal, subject="ports.csv").code == "not_computed"


def test_a_goal_that_names_a_key_and_a_value_stays_a_lookup(tmp_path):
    digest = reply_to(tmp_path, ports(), "latitude of P123", subject="ports.csv")
    assert (digest.status, "P123,Quay 123" in as_text(digest)) == ("ok", True)


def test_the_overview_of_records_names_useful_keys_and_counts_the_values_that_the_goal_names(tmp_path):
    text = reply_to(tmp_path, pulls(), "how many are open for each user").overview.text
    assert "Keys: number, title, state, comments, labels, user.login, and 4 more" in text
    assert "user.login: ann x40, bo x20" in text and "state: open x6, closed x54" in text


@pytest.mark.parametrize(
    ("goal", "status"), [("how many rows are there", "ok"), ("how many ports are in SE", "partial")]
)
def test_only_the_plain_number_of_records_is_settled_by_the_overview(tmp_path, goal, status):
    digest = reply_to(tmp_path, ports(), goal, subject="ports.csv")
    assert (digest.status, "300 records" in digest.overview.text) == (status, True)


@pytest.mark.parametrize("output", [pulls(), json.dumps(pulls(), indent=1), JSON_LINES, pulls(4000)], ids=range(4))
def test_a_count_that_singles_out_a_record_is_a_lookup_and_shows_it_without_noise(tmp_path, output):
    digest = reply_to(tmp_path, output, "how many comments has the heron parser fix")
    text = " ".join(as_text(digest).split())
    assert (digest.status, '"number": 17' in text, '"comments": 58' in text) == ("ok", True, True)
    assert "https://" not in text and "PR_" not in text and " records. More: expand" in text


def test_a_lookup_whose_words_are_absent_is_no_match_and_names_them(tmp_path):
    digest = reply_to(tmp_path, ARTICLE, "When did Osprey Airways go bankrupt?")
    assert (digest.code, digest.weak) == ("no_match", True)
    assert digest.summary == "Not in the output: Osprey, Airways, go, bankrupt."


@pytest.mark.parametrize(
    ("output", "paging", "advice"),
    [
        ({"items": pulls(), "next_cursor": "abc"}, {"cursor": None}, 'args {"cursor":"abc"}'),
        ({"total_count": 812, "items": pulls()}, {"page": 2}, '60 of 812 records. Get the rest with args {"page":3}'),
        (pulls(30), {"page": None, "perPage": None}, 'args {"page":2}'),
        (pulls(2), {"limit": 2}, "a larger `limit`"),
        (pulls(29), {"page": None, "perPage": None}, None),
        (pulls(30), {}, None),
        ({"items": pulls(30), "has_more": False, "next_cursor": "abc"}, {"cursor": None}, None),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("asked", [{"goal": "how many are open"}, {"sql": "SELECT count(*) FROM data"}])
def test_what_is_counted_over_one_page_says_so_with_the_way_to_the_rest(tmp_path, output, paging, advice, asked):
    digest = reply_to(tmp_path, output, origin=Origin(paging=paging), **asked)
    assert (digest.code == "more_pages") == bool(advice)
    assert (advice or "") in digest.summary


def test_a_field_comes_with_its_record_in_yaml_and_xml(tmp_path):
    yaml = "".join(f"---\nmetadata:\n  name: svc{n}\nspec:\n  limits:\n    memory: {100 + n}Mi\n" for n in range(99))
    hosts = "".join(
        f"  <host>\n    <name>svc{n}</name>\n    <memory>{100 + n}Mi</memory>\n  </host>\n" for n in range(99)
    )
    for output in (yaml, f"<hosts>\n{hosts}</hosts>\n"):
        passages = reply_to(tmp_path, output, "what is the memory limit of svc17").evidence
        assert any("svc17" in passage.text and "117Mi" in passage.text for passage in passages)


@pytest.mark.parametrize("asked", [{"goal": "limit of Müßig"}, {"goal": '"müßig"', "exact": True}])
def test_text_that_json_has_escaped_is_found(tmp_path, asked):
    firms = [{"name": "Müßig" if n == 70 else f"Firm {n}", "limit": n * 111} for n in range(200)]
    assert '"limit": 7770' in as_text(reply_to(tmp_path, firms, **asked))


def test_colour_codes_and_overwritten_frames_are_in_no_passage_but_lines_stays_exact(tmp_path):
    frames = "".join(f"\rmodel {n}%" for n in range(101))
    output = "built a part\n" * 500 + f"\x1b[31mcannot\x1b[0m load \x1b[1mleftpad\x1b[0m\n{frames}\n"
    assert "cannot load leftpad\nmodel 100%" in as_text(reply_to(tmp_path, output, "load leftpad model"))
    assert reply_to(tmp_path, output, lines="501").evidence[0].text.startswith("\x1b[31mcannot")


PIECES = [
    "{",
    "}",
    "[",
    "]",
    '"a":',
    '"',
    ",",
    "\n",
    "\n",
    "\t",
    " ",
    "10:00:01 ",
    "ERROR ",
    "x",
    "é",
    "7",
    "\x1b[",
    "\r",
]
PIECES += ["Caused by: ", "diff --git a b\n", "@@ -1 +1 @@\n", "+++ b\n", "# ", "FAIL\n", "___ t ___\n", "```", "\\u00"]
GOALS = ["", "what went wrong", "how many x", "which has the most a", "summarise", "x é", "list all"]


@pytest.mark.parametrize("seed", range(4))
def test_whatever_the_bytes_the_reply_is_within_its_cap(tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(60):
        data = bytearray(
            rng.choice([log(60), json.dumps(pulls(12)), ports(60), ARTICLE, PATCH, JSON_LINES, ""]).encode()
        )
        for _ in range(rng.choice([0, 1, 5, 400])):
            at = rng.randint(0, len(data))
            data[at : at + rng.randrange(3)] = rng.choice([*PIECES, "\udcff"]).encode(errors="surrogateescape")
        limit = rng.choice([100, 200, 500])
        asked = rng.choice([{"goal": rng.choice(GOALS)}, {"goal": "/x|7/", "exact": True}, {"fields": ["a", "name"]}])
        digest = reply_to(tmp_path, bytes(data), limit=limit, tail=rng.random() < 0.2, **asked)
        assert digest.tokens.reply <= limit


@pytest.mark.parametrize("seed", range(5))
def test_the_counts_of_a_logs_overview_add_up_to_the_whole(tmp_path, seed):
    rng = random.Random(seed)
    words = ["disk", "user", "ann", "bo", "cy", "41", "/var/x", "failed", "[id 7]", "k=v", "k=w", "*"]
    special = {}
    for n in rng.sample(range(1, 601), 400):
        message = f"{rng.choice(['ERROR', 'WARN', 'INFO'])} {' '.join(rng.choices(words, k=rng.randint(1, 5)))}"
        special[f"at_{n}"] = message + rng.choice(["", "", "\n\tat a.b", "\nKeyError: 7"])
    output = log(**special)
    parts = reply_to(tmp_path, output, "what went wrong").overview.parts
    assert sum(kind["count"] for kind in parts["kinds"]) + parts["other_lines"] == output.count("\n") == parts["lines"]
    assert parts["levels"] == {level: output.count(f" {level} ") for level in ("ERROR", "WARN", "INFO")}


def test_the_overview_of_several_logs_says_where_each_begins(tmp_path):
    output = f"# File: /a/web.log\n{log()}# File: /a/db.log\n{log(**DISK)}"
    assert "web.log from line 1, db.log from line 602" in reply_to(tmp_path, output, "what went wrong").overview.text


def test_what_went_wrong_spends_no_room_on_routine_lines(tmp_path):
    routine = {
        f"at_{200 + n}": f"INFO {word} went as planned today" for n, word in enumerate(["backup", "mail", "sync"])
    }
    output = log(**DISK, **routine, at_5="INFO first upload failed", at_500="INFO bye", at_501="INFO all stopped")
    wrong, summary = (reply_to(tmp_path, output, goal).overview.text for goal in ("what went wrong", "summarise"))
    assert "upload failed" in wrong and "request 1 served" not in wrong
    assert "request 1 served" in summary


def test_asking_for_the_columns_computes_nothing(tmp_path):
    assert reply_to(tmp_path, ports(), "what columns does it have").status == "ok"
