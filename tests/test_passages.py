"""What passages.py picks for a query, run as the server runs it."""

import json

import pytest

from harness import run_script

FILLER = [
    "The harbour was quiet that morning and the gulls kept their distance.",
    "Nobody in the village remembered a summer as dry as this one.",
    "A cart went by with crates of apples for the market in the square.",
]


@pytest.fixture
def ask(tmp_path):
    """Runs the script on a text. The reply gains "shown": the evidence as the server prints it."""

    def run(text, query="", *flags, tokens=450):
        (tmp_path / "raw").write_bytes(text if isinstance(text, bytes) else text.encode())
        done = run_script("passages.py", "raw", f"--tokens={tokens}", f"--query={query}", *flags, cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, "")
        reply = json.loads(done.stdout)
        return {**reply, "shown": "".join(f"{item['lines']}: {item['text']}\n" for item in reply["evidence"])}

    return run


def prose(*inserted, paragraphs=60):
    """Paragraphs that all differ, with the inserted ones in the middle."""
    around = [" ".join(line.replace(" the ", f" the {n}th ", 1) for line in FILLER) for n in range(paragraphs)]
    return "\n\n".join([*around[: paragraphs // 2], *inserted, *around[paragraphs // 2 :]]) + "\n"


def log(count, **special):
    """A log of like lines. `at_7="text"` puts that message on line 7."""
    messages = (special.get(f"at_{n}", f"INFO request {n} served in {n % 90} ms") for n in range(1, count + 1))
    return "".join(f"2026-03-12 10:{n // 60 % 60:02}:{n % 60:02} {message}\n" for n, message in enumerate(messages))


def orders(count):
    records = [{"id": f"ORD-{n}", "buyer": f"buyer{n}", "state": "shipped", "total": n * 3} for n in range(count)]
    return {"count": count, "orders": records}


def test_output_that_fits_comes_whole_and_verbatim(ask):
    text = "HOST=db\r\nPORT=5432\n\n  USER=é\n"
    reply = ask(text, "what is the weather")
    assert reply["evidence"] == [{"lines": "1-4", "text": text}]
    assert (reply["shown_lines"], reply["total_lines"]) == (4, 4)
    assert "weak" not in reply


def test_empty_output_has_no_evidence(ask):
    reply = ask("", "anything")
    assert (reply["evidence"], reply["shown_lines"], reply["total_lines"], reply["summary"]) == (
        [],
        0,
        0,
        "0 of 0 lines.",
    )


def test_a_sure_hit_comes_with_little_else(ask):
    reply = ask("hello\nworld\n" * 1000 + "the needle is here\n" + "hello\nworld\n" * 10, "find the needle")
    assert "the needle is here" in reply["shown"]
    assert reply["shown_lines"] <= 4


def test_a_sentence_that_goes_on_with_a_pronoun_is_shown(ask):
    text = prose("The lighthouse at Skerry Point is the oldest on this coast. It was finished in 1787 by two brothers.")
    assert "finished in 1787" in ask(text, "When was the Skerry Point lighthouse built?", tokens=120)["shown"]


@pytest.mark.parametrize(
    ("sentence", "query"),
    [
        ("The office in Zürich has forty desks for its staff.", "zurich"),
        ("İİİİİİİİİİİİ is how the sign in the ÉCOLE begins today.", "école"),
        ("Three deliveries were delayed by the weather last week.", "delivery delays"),
        ("The setting is called maxRetryCount in the newer versions.", "retry count"),
        ("这座灯塔由两兄弟在一七八七年建成。", "灯塔是谁建的？"),
        ("Сервер перезапустили вручную поздно вечером.", "СЕРВЕР"),
    ],
)
@pytest.mark.parametrize("paragraphs", [60, 3000])
def test_words_match_across_case_accents_endings_and_scripts(ask, sentence, query, paragraphs):
    assert sentence in ask(prose(sentence, paragraphs=paragraphs), query, tokens=100)["shown"]


@pytest.mark.parametrize("count", [2000, 30_000])
def test_a_number_must_stand_whole(ask, count):
    assert "request 142 served" in ask(log(count), "how long did request 142 take", tokens=60)["shown"]


@pytest.mark.parametrize("date", ["March 7, 2026", "7th of March 2026", "2026-03-07", "Mar 7"])
def test_a_row_is_found_by_a_written_date_and_keeps_its_header(ask, date):
    rows = "".join(f"2026-{month:02}-{day:02},{month * day},dry\n" for month in range(1, 13) for day in range(1, 29))
    shown = ask("date,visitors,weather\n" + rows, f"How many visitors came on {date}?", tokens=60)["shown"]
    assert "date,visitors,weather\n" in shown
    assert "2026-03-07,21,dry" in shown


def test_rows_that_label_their_values_have_no_header_but_keep_the_title(ask):
    rows = "".join(f"Person {n} | company: Firm{n} | phone: 555 {n:04}\n" for n in range(400))
    shown = ask(f"400 contacts\n{rows}12 more were left out\n", "phone of Firm217")["shown"]
    assert (
        shown == "1: 400 contacts\n219: Person 217 | company: Firm217 | phone: 555 0217\n402: 12 more were left out\n"
    )


def test_like_log_lines_are_folded_and_counted(ask):
    failures = {f"at_{n}": f"ERROR disk sda{n} is full" for n in range(100, 140)}
    reply = ask(log(2000, **failures, at_900="ERROR disk controller reset"), "disk errors")
    assert "controller reset" in reply["shown"]
    assert [(item["lines"], item["count"]) for item in reply["evidence"] if "count" in item] == [("100", 40)]
    assert reply["shown"].count("is full") <= 3


@pytest.mark.parametrize("count", [2000, 30_000])
def test_the_latest_of_like_lines_is_the_last(ask, count):
    backups = {f"at_{n}": f"INFO backup {n} finished" for n in range(100, count, 100)}
    assert f"backup {count - 100} " in ask(log(count, **backups), "latest backup", tokens=40)["shown"]


@pytest.mark.parametrize("goal", ["Why did the rollout fail?", "what went wrong"])
def test_a_question_about_trouble_gets_the_cause_as_well_as_the_verdict(ask, goal):
    text = log(2000, at_700="FATAL index is not unique", at_1990="ERROR rollout failed at step 3")
    assert "index is not unique" in ask(text, goal)["shown"]


@pytest.mark.parametrize("form", ['{{"name": "item{0}", "size": {0}}}', "item{0},{0},red"])
def test_records_after_a_preamble_keep_its_first_line(ask, form):
    columns = ", ".join(f"column{n} (text)" for n in range(200))
    records = "\n".join(form.format(n) for n in range(900))
    shown = ask(f"900 rows. Pass sql for totals.\nColumns: {columns}\n{records}\n", "item512")["shown"]
    assert shown.startswith("1: 900 rows. Pass sql for totals.\n")
    assert f"515: {form.format(512)}\n" in shown


def commits(count):
    return "".join(
        f"commit {n:040x}\nAuthor: Person{n} <p@example.com>\nDate:   Mon Mar 2 10:00:00 2026\n\n"
        f"    Change number {n}\n\n"
        f" src/{'billing' if n in (20, 70) else f'part{n}'}.py | 3 ++-\n 1 file changed\n\n"
        for n in range(count)
    )


def test_a_file_in_a_git_log_comes_with_its_commit_and_the_latest_is_the_first(ask):
    shown = ask(commits(100), "who last touched billing.py", tokens=90)["shown"]
    assert "Author: Person20 " in shown
    assert "Change number 20" in shown


def test_a_line_of_a_patch_comes_with_its_file_and_hunk(ask):
    hunk = "".join(f"+value_{n} = {n}\n" for n in range(30))
    patch = "".join(f"diff --git a/f{n}.py b/f{n}.py\n@@ -1 +{n},31 @@\n{hunk}+flag{n} = True\n" for n in range(20))
    shown = ask(patch, "flag7")["shown"]
    assert "diff --git a/f7.py b/f7.py\n@@ -1 +7,31 @@" in shown
    assert "+flag7 = True" in shown


def test_a_node_of_a_tree_comes_with_its_ancestors_and_children(ask):
    rows = "".join(f'    - link "Item{n}" [ref=e{n}]:\n      - /url: /p/{n * 7}\n' for n in range(300))
    shown = ask(f'- main:\n  - list "Results":\n{rows}', "open Item211")["shown"]
    assert '- list "Results":' in shown
    assert '    - link "Item211" [ref=e211]:\n      - /url: /p/1477' in shown


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("count", [300, 30_000])
def test_json_gives_the_whole_matching_record(ask, count, indent):
    shown = "".join(ask(json.dumps(orders(count), indent=indent), "What did ORD-217 cost?")["shown"].split())
    assert '{"id":"ORD-217","buyer":"buyer217","state":"shipped","total":651}' in shown
    assert f'"count":{count}' in shown


def test_a_long_record_keeps_the_fields_that_match_and_the_short_ones(ask):
    links = {f"link{n}_url": f"https://example.com/api/{n}/of/many" for n in range(80)}
    records = [
        {"name": name, **links, "stars": len(name), "licence": f"{name}-1.0"} for name in ("ant", "heron", "yak")
    ]
    shown = ask(json.dumps(records), "licence of heron", tokens=120)["shown"]
    assert all(field in shown for field in ('"name": "heron"', '"stars": 5', '"licence": "heron-1.0"', "…"))


def test_a_rare_combination_of_common_words_is_found_in_a_large_file(ask):
    lines = [f"10:00:{n % 60:02} {('alpha beta', 'beta gamma', 'gamma alpha')[n % 3]} job {n}" for n in range(60_000)]
    lines[41_234] = "10:00:00 alpha beta gamma job 0"
    assert f"41235: {lines[41_234]}\n" in ask("\n".join(lines), "alpha beta gamma", tokens=30)["shown"]


@pytest.mark.parametrize("filler", ["lorem ipsum ", "x", "字"])
def test_one_huge_line_is_cut_around_the_match(ask, filler):
    reply = ask(filler * 400_000 + " the vault code is 4471 " + filler * 300_000, "vault code")
    assert [item["lines"] for item in reply["evidence"]] == ["1"]
    assert "vault code is 4471" in reply["shown"]
    assert reply["shown"].startswith("1: …")
    assert reply["shown"].endswith("…\n")


@pytest.mark.parametrize(("query", "weak"), [("summarise this", False), ("quantum entanglement", True)])
@pytest.mark.parametrize("count", [2000, 30_000])
def test_without_a_hit_the_head_and_the_tail_are_shown(ask, count, query, weak):
    reply = ask(log(count), query)
    assert reply["evidence"][0]["lines"].startswith("1-")
    assert reply["evidence"][-1]["lines"].endswith(str(count))
    assert reply.get("weak", False) == weak


def test_a_failed_tool_shows_its_error_and_its_end(ask):
    text = "".join(f"compiling unit{n}.c\n" for n in range(3000)).replace(
        "compiling unit700.c", "a.c:7: error: no such type"
    )
    shown = ask(text + "make: stopped\n", "build it", "--tail")["shown"]
    assert "a.c:7: error: no such type" in shown
    assert shown.endswith("make: stopped\n")


def test_more_room_is_used(ask):
    assert len(ask(prose(paragraphs=400), "harbour gulls", tokens=4000)["shown"]) > 10_000


def test_a_byte_range_is_searched_alone_with_the_files_line_numbers(ask):
    first, second = log(500, at_9="ERROR quota reached"), log(500, at_20="ERROR quota lifted")
    reply = ask(first + second, "quota", f"--bytes={len(first)}-{len(first + second)}", tokens=30)
    assert reply["shown"] == "520: 2026-03-12 10:00:19 ERROR quota lifted\n"
    assert ask(first + "tiny\n", "", f"--bytes={len(first)}-{len(first) + 5}")["shown"] == "501: tiny\n\n"


@pytest.mark.parametrize(
    ("query", "matches"),
    [
        ('"DISK FULL"', 2),
        ("/disk full/", 1),
        ("/disk full/i", 2),
        ("/full$/i", 2),
        (r"/full\s+2026/i", 0),
        ('"d.sk"', 0),
    ],
)
@pytest.mark.parametrize("count", [5, 30_000])
def test_phrases_and_patterns_match_lines_exactly(ask, count, query, matches):
    text = log(count, at_2="disk full", at_3="full disk", at_4="Disk Full").replace("\n", "\r\n")
    reply = ask(text, query, "--exact")
    assert (reply["matches"], reply["shown_lines"]) == (matches, matches)


def test_of_many_exact_matches_the_first_and_the_last_are_shown(ask):
    reply = ask(log(30_000), '"served"', "--exact")
    assert reply["matches"] == 30_000
    assert (reply["evidence"][0]["lines"], reply["evidence"][0]["count"]) == ("1", 30_000)
    assert reply["evidence"][-1]["lines"] == "30000"


@pytest.mark.parametrize("offset", range(128 * 1024 - 12, 128 * 1024 + 1, 4))
def test_an_exact_match_is_found_where_a_long_line_is_cut(ask, offset):
    text = "x" * offset + "needle in hay" + "x" * 600_000 + "\n"
    reply = ask(text, '"needle in hay"', "--exact")
    assert (reply["matches"], "needle in hay" in reply["shown"]) == (1, True)
    assert ask(text, "/^in hay|needle (in )?$/", "--exact")["matches"] == 0


def test_a_search_by_the_host_without_a_hit_shows_nothing(ask):
    assert ask("one\ntwo\n", "three", "--exact")["evidence"] == []


def test_binary_output_is_described(ask):
    reply = ask(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 8, "what is this")
    assert (reply["binary"], reply["evidence"]) == ("2,056 bytes of binary data (PNG image)", [])


def test_bytes_that_are_not_utf8_do_not_spoil_the_rest(ask):
    assert "caf\ufffd is closed" in ask(log(900).encode() + b"the caf\xe9 is closed\n", "closed")["shown"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--query=/(open/", "pattern is not valid"),
        ("--lines=9", "the last line is 2"),
        ("--lines=2-1", "lower number comes first"),
        ("--lines=soon", "no range of lines"),
        ("--lines=1+99-2", "past the end of line 1"),
        ("--bytes=7", "START-END"),
    ],
)
def test_a_bad_pattern_or_range_is_one_clear_line(tmp_path, flag, message):
    (tmp_path / "raw").write_text("one\ntwo\n")
    done = run_script("passages.py", "raw", "--exact", flag, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize(
    ("spec", "text"), [("2", "b\r\n"), ("2-3", "b\r\nc\n"), ("-2", "c\nd"), ("3-99", "c\nd"), ("3-", "c\nd")]
)
def test_a_range_of_lines_keeps_its_line_ends(ask, spec, text):
    reply = ask("a\nb\r\nc\nd", "", f"--lines={spec}")
    assert ([item["text"] for item in reply["evidence"]], "next" in reply) == ([text], False)


def test_the_viewer_gets_lines_without_ends_and_long_ones_cut(tmp_path):
    (tmp_path / "raw").write_bytes(b"a\r\n" + "é".encode() * 300_000 + b"\nc\nd")
    reply = json.loads(run_script("passages.py", "raw", "--view=2,9", cwd=tmp_path).stdout)
    assert reply == {"first": 2, "lines": ["é" * 1999 + "…", "c", "d"], "total_lines": 4}
