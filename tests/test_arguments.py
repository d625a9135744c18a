"""Argument repair, and the guards on options, paths, addresses and the environment."""

import json
import random

import pytest

from capabilities.common.errors import Failure
from capabilities.common.guards import is_private
from capabilities.engine.brief import Brief
from capabilities.engine.calls.guard import allowed_url
from capabilities.engine.cards.model import Param
from capabilities.engine.cards.values import repair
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
    brief = Brief("read http://127.0.0.1:8080/a")
    assert allowed_url("http://127.0.0.1:8080/b", brief) == "http://127.0.0.1:8080/b"
    with pytest.raises(Failure) as refusal:
        allowed_url(url, brief)
    assert refusal.value.code == code


def test_a_tool_sees_few_variables_and_no_input(waterline):
    code = "import json, os, sys; print(json.dumps([sorted(os.environ), sys.stdin.read()]))"
    env = {"OPENAI_API_KEY": "k", "GRANTED": "g", "https_proxy": "p", "MY_CA_PASSWORD": "x"}
    names, given = echoed(run(waterline({"it": card(code, front=["env: GRANTED"])}, env=env)))
    assert (set(names) - {"LC_CTYPE"}, given) == ({"GRANTED", "HOME", "LANG", "PATH", "TZ", "https_proxy"}, "")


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
