"""Argument repair, and the guards on options, paths, addresses and the environment."""

import json
import os
import random
import unicodedata

import pytest

from capabilities.common.errors import Failure
from capabilities.common.guards import guard_path, is_private
from capabilities.engine.brief import EXPAND, Brief, read_brief
from capabilities.engine.calls.guard import allowed_url, named_sites
from capabilities.engine.cards.model import Param
from capabilities.engine.cards.values import repair
from file_trees import write_files
from scripted_cards import card, echo_card, echoed, run

COUNTING = {
    "words": "{{limit}} [[ {{order}} ]]",
    "params": ["limit (integer, 1..200, default 20, alias n)", "order (up|down)"],
}


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ('{"limit": 5}', ["5"]),
        ({"n": "7"}, ["7"]),
        ({"LIMIT": 1000}, ["200"]),
        ({"limit": 2.6, "Order": "UP"}, ["3", "up"]),
        ({"colour": "red"}, ["20"]),
        ({"limit": "many", "order": "sideways"}, ["20"]),
        ({"n": 1, "limit": 2}, ["2"]),
    ],
)
def test_a_read_absorbs_its_arguments_and_notes_each_repair(waterline, args, words):
    digest = run(waterline({"it": echo_card(**COUNTING)}), args=args)
    assert echoed(digest) == words and digest["notes"]


def test_a_write_gets_only_aliases_and_lossless_conversions(waterline):
    server = waterline({"it": echo_card(**COUNTING, kind="Write", front=["trusted: run_it"])})
    assert echoed(run(server, tool="run_it", args={"N": "7"})) == ["7"]
    for args in ({"limit": 1000}, {"limit": 2.5}, {"colour": "red"}, {"order": "sideways"}, "{broken"):
        digest = run(server, tool="run_it", args=args)
        assert (digest["status"], digest["calls"]) == ("needs_input", [])


def test_a_read_knows_a_required_parameter_by_its_last_word_if_no_other_has_it():
    pull, issue = (Param(name, "integer", required=True) for name in ("pullNumber", "issue_number"))
    assert repair([pull], {"number": 7}).values == {"pullNumber": 7}
    assert repair([pull, issue], {"number": 7, "pullNumber": 1}).values == {"issue_number": 7, "pullNumber": 1}
    assert repair([pull, issue], {"number": 7}).values == {}
    with pytest.raises(Failure, match="no argument 'number'"):
        repair([pull], {"number": 7}, write=True)


@pytest.mark.parametrize(
    ("query", "read"),
    [
        (r"\bERROR\b", r"/\bERROR\b/"),
        (r"took \d+ ms|time.*out", r"/took \d+ ms|time.*out/i"),
        (r"C:\data\build\.git", None),
        ('"a.*b"', None),
        ("what does import java.util.* do here", None),
        ("(.*", None),
        ("^1.2.3 or C++", None),
    ],
)
def test_a_pattern_is_known_without_its_slashes(query, read):
    assert read_brief(EXPAND, {"handle": "h", "query": query}).query == (read or query)


def test_the_host_tools_absorb_their_arguments_too(waterline):
    server = waterline({"it": card()})
    sent = {"Query": "do it", "capability": "IT", "fields": "a, b (x|y, required)", "maxTokens": "9", "extra": 1}
    digest = server.post("/api/delegate", sent)
    assert (digest["code"], digest["missing"]) == ("no_model", ["a", "b"])
    assert run(server, fields=[{"name": "a", "type": "number"}, {"b": "its meaning"}])["missing"] == ["a", "b"]
    assert server.post("/api/delegate", {})["status"] == "needs_input"
    schemas = json.dumps(server.get("/api/tools"))
    assert not any(word in schemas for word in ("minimum", "maximum", '"additionalProperties": false'))


def test_a_value_is_one_word_unchanged(waterline):
    server = waterline({"it": echo_card("{{text}}", ["text"])}, env={"SECRET": "hidden"})
    for text in (r"C:\Users\A B\x", "$(id)", "; ls", "${SECRET}", "{{python}}", "a\nb 'c\" *", "-5", "é😀"):
        assert echoed(run(server, args={"text": text})) == [text]


def test_a_value_may_not_become_an_option(waterline):
    server = waterline({"it": echo_card("[[ {{a}} ]] [[ --b={{b}} ]] -- [[ {{c}} ]]", ["a", "b", "c"])})
    assert run(server, args={"a": "--force"})["code"] == "bad_argument"
    assert run(server, args={"a": "a\0b"})["status"] == "error"
    assert echoed(run(server, args={"b": "-x", "c": "-y"})) == ["--b=-x", "--", "-y"]


def test_a_lacking_argument_is_named_with_the_signature(waterline):
    server = waterline({"it": echo_card("{{city}} {{about}}", ["city: its name", "about (from goal)"])})
    text = server.text("delegate", goal="how warm", capability="it")
    assert text.startswith("needs_input ") and "city (its name)" in text and "run_it(city, about)" in text
    assert echoed(run(server, goal="how warm", args={"city": "Oslo"})) == ["Oslo", "how warm"]


def test_a_path_stays_inside_the_roots_and_away_from_secrets(waterline, tmp_path):
    (second := tmp_path / "second").mkdir()
    flags = ["--root", second, "--root", tmp_path / "home"]
    server = waterline({"it": echo_card("{{path}}", ["path (path, default /etc/hostname)"])}, flags=flags)
    (tmp_path / "root-twin").mkdir()
    for path in (tmp_path / "outside.txt", second / "here.txt", server.root / ".env"):
        path.write_text("x")
    (server.root / "out").symlink_to(tmp_path / "outside.txt")
    (server.root / "innocent").symlink_to(server.root / ".env")
    assert echoed(first := run(server)) == ["/etc/hostname"]
    assert echoed(run(server, args={"path": "here.txt"})) == [str(second / "here.txt")]
    for path in ("../outside.txt", "out", "/etc/hostname", "../root-twin/x", "~/x"):
        assert run(server, args={"path": path})["code"] == "outside_roots"
    raw = server.home / "artifacts" / first["handle"] / "raw"
    for path in (
        ".env",
        ".ENV.local",
        "innocent",
        ".ssh/config",
        "a/b.pem",
        raw,
        server.home / "capabilities/mcp.json",
    ):
        assert run(server, args={"path": str(path)})["code"] == "secret_path"
    assert run(server, goal="read .env")["code"] == "secret_path"


@pytest.mark.parametrize(
    "address", ["127.0.0.2", "10.1.2.3", "169.254.1.1", "0.0.0.0", "::1", "::ffff:10.0.0.1", "fe80::1%lo"]
)
def test_private_addresses_are_known(address):
    assert is_private(address) and not is_private("93.184.216.34")


@pytest.mark.parametrize("address", ["64:ff9b::a00:1", "::10.0.0.1", "fec0::1", "2002:7f00:1::"])
def test_a_private_address_inside_an_ipv6_one_is_refused(address):
    with pytest.raises(Failure) as refusal:
        allowed_url(f"http://[{address}]/", set())
    assert refusal.value.code == "private_address"


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("file:///etc/hostname", "bad_url"),
        ("http://127.0.0.1\\@example.com/", "bad_url"),
        ("http://%31%32%37.0.0.1/", "bad_url"),
        ("http://127.0.0.1/", "private_address"),
        ("http://127.0.0.1:80/", "private_address"),
        ("http://127.0.0.1:8080@127.0.0.2/", "private_address"),
        ("http://2130706433:8080/", "private_address"),
        ("http://[::1]:8080/", "private_address"),
    ],
)
def test_a_url_is_private_only_where_the_brief_names_it(url, code):
    sites = named_sites(Brief("read http://127.0.0.1:8080/a"))
    assert allowed_url("http://127.0.0.1:8080/b", sites) == "http://127.0.0.1:8080/b"
    with pytest.raises(Failure) as refusal:
        allowed_url(url, sites)
    assert refusal.value.code == code


def test_a_tool_sees_few_variables_and_no_input(waterline):
    code = "import json, os, sys; print(json.dumps([sorted(os.environ), sys.stdin.read()]))"
    env = {"OPENAI_API_KEY": "k", "GRANTED": "g", "https_proxy": "p", "MY_CA_PASSWORD": "x"}
    names, given = echoed(run(waterline({"it": card(code, front=["env: GRANTED"])}, env=env)))
    seen = {"GRANTED", "HOME", "LANG", "PATH", "TZ", "WATERLINE_ROOTS", "https_proxy"}
    assert (set(names) - {"LC_CTYPE"}, given) == (seen, "")


def test_a_variable_in_a_command_is_never_shown_or_stored(waterline):
    cards = {"it": card("import sys; print(len(sys.argv[1]))", "${TOKEN}"), "other": card(words="${ABSENT}")}
    server = waterline(cards, env={"TOKEN": "s3cr3t-value"})
    assert echoed(digest := run(server)) == 12
    stored = "".join(path.read_text() for path in (server.home / "artifacts" / digest["handle"]).iterdir())
    assert "${TOKEN}" in stored and "s3cr3t" not in stored
    assert "ABSENT" in server.delegate("x", capability="other")["summary"]


def test_any_arguments_are_repaired_or_clearly_refused():
    rng, kinds = random.Random(3), {"text": str, "integer": int, "number": (int, float), "boolean": bool, "list": list}
    params = [Param(kind, kind, bounds=(-5, 5)) for kind in (*kinds, "json")]
    values = [
        None,
        True,
        0,
        -9,
        2.5,
        10**40,
        1e300,
        "",
        " 3 ",
        "1e99",
        "٣",
        "nan",
        "yes",
        "[1",
        "[[1]]",
        "[" * 999,
        [],
        [[]],
        {},
    ]
    for _ in range(4000):
        args = {rng.choice([*kinds, "json", "TEXT", "other"]): rng.choice(values) for _ in range(3)}
        try:
            repaired = repair(params, args, write=rng.random() < 0.3).values
        except Failure as failure:
            assert failure.code == "needs_input"
            continue
        assert all(isinstance(value, kinds.get(name, object)) for name, value in repaired.items())
        assert all(-5 <= repaired.get(name, 0) <= 5 for name in ("integer", "number"))


def test_a_loop_of_links_hides_no_way_out_of_the_root(waterline, tmp_path):
    server = waterline()
    write_files(tmp_path, {"outside/id_rsa": "dummy key"})
    for name, target in {"loop": "loop", "k": "../outside/id_rsa", "NOTES.md": "loop/../k"}.items():
        (server.root / name).symlink_to(target)
    for brief in ({"capability": "file-reader"}, {"tool": "read_file", "args": {"path": "loop/../k"}}):
        assert server.delegate("read the file NOTES.md", **brief)["code"] == "outside_roots"


def random_path(rng):
    steps = ["a", "b", "c", "d", "e", "sub", "sub", "..", "..", ".", "root", "outside", "note", "note", ".env", ".ssh"]
    return "/".join(rng.choices(steps, k=rng.choice([1, 1, 2, 2, 3, 4])))


def test_whatever_the_guard_allows_opens_a_file_inside_a_root_and_no_secret(tmp_path):
    rng = random.Random(5)
    allowed = refused = 0
    for tree in range(60):
        top = tmp_path / str(tree)
        write_files(top, dict.fromkeys(["root/note", "root/sub/note"], "harmless"))
        write_files(top, dict.fromkeys(["note", "outside/note", "root/.env", "root/sub/.ssh/note"], "forbidden"))
        for link in [top / folder / name for folder in ("root", "root/sub", "outside") for name in "abcde"]:
            start = rng.choice(["", "", "../", f"{top}/", f"{link.name}/../", f"{rng.choice('abcde')}/../"])
            link.symlink_to(start + rng.choice([random_path(rng), rng.choice("abcde"), "note"]))
        for _ in range(100):
            path = top / "root" / random_path(rng)
            try:
                real = guard_path(path, [top / "root"])
            except Failure:
                refused += os.path.isfile(path)
                continue
            for opened in filter(os.path.isfile, (real, path)):
                assert opened.read_text() == "harmless", path
                allowed += 1
    assert min(allowed, refused) > 100


@pytest.mark.parametrize("notes", ["path, list", "list, path", "path, url, list"])
def test_each_item_of_a_list_of_paths_is_guarded(waterline, notes):
    server = waterline({"it": echo_card("{{items}}", [f"items ({notes})"])})
    assert echoed(run(server, args={"items": ["a,b", "c"]})) == [str(server.root / "a,b"), str(server.root / "c")]
    assert run(server, args={"items": ["a", "../x"]})["code"] == "outside_roots"
    assert run(server, args={"items": '["a", ".env"]'})["code"] == "secret_path"
    assert run(server, args={"items": "../x"})["code"] == "outside_roots"
    assert run(server, args={"items": []})["status"] == "needs_input"


@pytest.mark.parametrize("notes", ["url, list", "list, url"])
def test_each_item_of_a_list_of_urls_is_guarded(waterline, notes):
    server = waterline({"it": echo_card("{{items}}", [f"items ({notes})"])})
    urls = ["http://127.0.0.1:1/a", "http://127.0.0.1:1/b"]
    assert echoed(run(server, args={"items": urls})) == urls
    assert run(server, args={"items": [urls[0], "file:///etc/hostname"]})["code"] == "bad_url"


def test_no_other_note_lets_a_path_past_its_guard(waterline):
    notes = ["json", "text", "integer", "boolean", "1..5", "../x|b", "from goal", "url", "default a", "alias to"]
    both_ways = [f"{first}, {second}" for note in notes for first, second in (("path", note), (note, "path"))]
    server = waterline({f"c{n}": echo_card("{{it}}", [f"it ({notes})"]) for n, notes in enumerate(both_ways)})
    codes = {server.delegate("x", capability=f"c{n}", args={"It": "../x"})["code"] for n in range(len(both_ways))}
    assert codes == {"outside_roots"}


@pytest.mark.parametrize(("notes", "item"), [("list", "{}"), ("url, list", "127.0.0.1:1/{}")])
def test_a_list_of_sixteen_thousand_items_arrives_whole(waterline, notes, item):
    counter = card("import sys; print(len(set(sys.argv[1:])))", "[[ {{items}} ]]", [f"items ({notes})"])
    items = [item.format(number) for number in range(16000)]
    server = waterline({"it": counter})
    assert echoed(run(server, args={"items": items})) == 16000


def test_a_cancel_stops_the_guarding_of_a_long_list(waterline):
    server = waterline({"it": echo_card("[[ {{items}} ]]", ["items (path, list)"])})
    handle = run(server, args={"items": ["a/b/c/d"] * 60000 + ["../x"]}, wait=0)["handle"]
    server.post(f"/api/runs/{handle}/cancel")
    assert server.expand(handle)["code"] == "cancelled"


def test_a_name_typed_in_another_unicode_form_than_the_disks_is_found(waterline):
    server = waterline({"it": echo_card("{{path}}", ["path (path)"])})
    name = unicodedata.normalize("NFD", "Büro/") + unicodedata.normalize("NFC", "Übersicht é.txt")
    write_files(server.root, {name: "x"})
    for typed in (unicodedata.normalize(form, name) for form in ("NFC", "NFD")):
        assert echoed(run(server, goal=f"what is in {typed}?")) == [str(server.root / name)]
        assert echoed(run(server, args={"path": typed})) == [str(server.root / name)]


def test_a_default_never_stands_in_for_a_named_path(waterline):
    server = waterline({"it": echo_card("{{path}}", ["path (path, default .)"])})
    write_files(server.root, {"chats/a.txt": "x", "src/billing/b.txt": "x"})
    goals = {
        "how big is the chats folder": "chats",
        "how big is the billing directory": "src/billing",
        "how big is the nowhere folder": "nowhere",
        "how big is gone.txt": "gone.txt",
        "how big is no/such": "no/such",
    }
    assert {goal: echoed(run(server, goal=goal)) for goal in goals} == {
        goal: [str(server.root / path)] for goal, path in goals.items()
    }
    assert echoed(run(server, args={"folder": "chats"})) == [str(server.root / "chats")]
    for goal in ("how big is the whole folder", "which is the biggest folder", "show the folder structure"):
        assert echoed(run(server, goal=goal)) == ["."]


def test_what_is_searched_for_is_not_taken_for_a_path(waterline):
    server = waterline({"it": echo_card("{{path}} {{query}}", ["path (path, default .)", "query (from goal)"])})
    for goal in ("who uses os.path", "events about Node.js", "the time in Europe/Berlin", "search for setup.py"):
        assert echoed(run(server, goal=goal)) == [".", goal]


def test_a_write_does_not_fall_back_on_its_default_when_the_goal_names_a_path(waterline):
    server = waterline(
        {"it": echo_card("{{path}}", ["path (path, default .)"], kind="Write", front=["trusted: run_it"])}
    )
    refused = run(server, goal="empty old/", tool="run_it")
    assert (refused["status"], refused["calls"]) == ("needs_input", [])
    assert run(server, goal="empty old/", tool="run_it", args={"path": "old"})["notes"] == []


def test_a_named_file_that_is_not_used_is_named_in_a_note(waterline):
    server = waterline(
        {"it": echo_card("{{path}} [[ {{about}} ]]", ["path (path)", "about (from goal)"]), "none": card()}
    )
    write_files(server.root, dict.fromkeys(["a.log", "b.log", "logs/c.log"], "x"))
    assert run(server, goal="the error in a.log and b.log")["notes"] == ["run_it did not open b.log"]
    assert run(server, goal="the error in gone.log", args={"path": "a.log"})["notes"] == [
        "run_it did not open gone.log"
    ]
    assert server.delegate("the error in logs/", capability="none")["notes"] == ["run_it did not open logs/"]
    assert run(server, goal="the error in c.log under ./logs/", args={"path": "logs/c.log"})["notes"] == []


def test_a_read_takes_the_briefs_query_and_sql_where_it_requires_them(waterline):
    cards = {
        "required": echo_card("{{query}}", ["query"]),
        "from-goal": echo_card("{{query}}", ["query (from goal)"]),
        "optional": echo_card("[[ {{query}} ]] [[ {{sql}} ]]", ["query", "sql"]),
        "database": echo_card("{{sql}}", ["sql"]),
    }
    server = waterline(cards)

    def calls(name, **brief):
        return server.delegate("look", capability=name, **brief)["calls"]

    assert calls("required", query="tide") == calls("from-goal", query="tide") == ["run_it(query=tide)"]
    assert calls("required", query="tide", args={"query": "moon"}) == ["run_it(query=moon)"]
    assert calls("database", sql="select 1") == ["run_it(sql=select 1)"]
    assert calls("optional", query="tide", sql="select 1") == ["run_it()"]
