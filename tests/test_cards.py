"""The card format, live reload and `check`."""

import json
import random
from dataclasses import replace

import pytest

from capabilities.common.jsondata import dump, to_json
from capabilities.engine.cards.commands import parse_command
from capabilities.engine.cards.editing import with_draft, with_examples
from capabilities.engine.cards.loading import card_of, read_card
from capabilities.engine.cards.model import Param
from capabilities.engine.cards.params import parse_param
from harness import REPO, wait_for
from scripted_cards import ORDERS, WEATHER, card, echo_card, echoed, run

WHOLE = """---
description: Reads the log. Not for files.
budget: 12000
takes: *.log, *.out
---
Answer briefly.

## Examples
- who changed it
- show the commits

## Not for
- push my branch

## Returns
- commits (list): the short ids

## Read tool: list_commits
Lists commits. Not for edits.

    git log -n {{limit}} [[ --author {{author}} ]] -- [[ {{path}} ]]

Exit: 0, 1

- path (path): only this file
- author: part of a name
- limit (integer, 1..200, default 20, alias n count): how many
"""


def meaning_of(tmp_path, data):
    (tmp_path / "it.md").write_bytes(data)
    return to_json(replace(read_card(tmp_path, "it"), etag=""))


def test_a_card_is_read_whole(tmp_path):
    read = card_of(tmp_path, "it", WHOLE.encode())
    (tool,) = read.tools
    assert (read.budget, read.takes, read.instructions) == (12000, ["*.log", "*.out"], "Answer briefly.")
    assert (read.examples, read.not_for) == ({"who changed it": 9, "show the commits": 10}, {"push my branch": 13})
    assert read.returns == [Param("commits", "list", "the short ids")]
    assert (tool.signature, tool.exits) == ("list_commits(path?, author?, limit?:integer)", [0, 1])
    assert tool.command[3:5] == [(False, ["{{limit}}"]), (True, ["--author", "{{author}}"])]
    assert (tool.params[2].bounds, tool.params[2].default, tool.params[2].aliases) == ((1, 200), 20, ["n", "count"])


AS_TYPED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "stars": lambda text: text.replace("\n- ", "\n* ").encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "headings": lambda text: text.replace("Examples", "EXAMPLES").replace("Read tool", "read Tool").encode(),
    "quoted": lambda text: text.replace("12000", '"12,000"').replace("*.log, *.out", "['*.log', \"*.out\"]").encode(),
    "tab": lambda text: text.replace("    git", "\tgit").encode(),
    "spaced slots": lambda text: text.replace("{{limit}}", "{{ limit }}").replace("[[ --", "[[--").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("form", AS_TYPED)
def test_a_card_as_people_type_it_means_the_same(tmp_path, form):
    assert meaning_of(tmp_path, AS_TYPED[form](WHOLE)) == meaning_of(tmp_path, WHOLE.encode())


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("-n {{limit}}", "| head", 21, "script"),
        ("-n {{limit}}", "> out.txt", 21, "script"),
        ("-n {{limit}}", "&& ls", 21, "script"),
        ("-n {{limit}}", "'open", 21, "never closed"),
        ("{{author}} ]]", "{{author}}", 21, "pair up"),
        ("Read tool", "Tool", 18, "no default"),
        ("12000", "plenty", 3, "whole number"),
        ("(integer,", "(intger,", 27, "unknown note"),
        ("default 20", "default 900", 27, "from 1 to 200"),
        ("Exit: 0, 1", "Exit: fine", 23, "exit statuses"),
        ("*.out\n---", "*.out", 1, "never closed"),
        ("    git", "git", 18, "no command"),
    ],
)
def test_an_error_names_its_file_line_and_cause(waterline, old, new, line, cause):
    done = waterline({"it": WHOLE.replace(old, new)}, serve=False).shell("check")
    (error,) = [text for text in done.stdout.splitlines() if ": error: " in text]
    assert done.returncode == 1
    assert f"it.md:{line}: " in error and cause in error


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("## Not for", "### Not for", 12, "part of `## Examples`: write `## Not for`"),
        ("## Not for", "**Not for:**", 12, "write `## Not for`"),
        ("## Not for", "Not for:", 12, "write `## Not for`"),
        ("## Examples", "# Examples", 8, "part of the instructions"),
        ("Exit: 0, 1", "### Write tool: push\n\n    git push", 23, "part of `## Read tool: list_commits`"),
        ("{{limit}} ", "{{limit}}|sort ", 21, "the | in '{{limit}}|sort' reaches the program as text"),
        ("{{limit}} ", "{{limit}}; echo ", 21, "the ; in"),
        ("{{limit}} ", "{{limit}} \\\n    a&&b ", 22, "the && in"),
        ("{{limit}} ", "{{limit}}>out ", 21, "the > in"),
        ("{{limit}} ", "{{limit}} $(date) ", 21, "the $( in"),
    ],
)
def test_a_slip_in_a_card_that_still_runs_is_a_warning_at_its_line(tmp_path, old, new, line, cause):
    read = card_of(tmp_path, "it", WHOLE.replace(old, new).encode())
    assert [(problem.line, problem.level) for problem in read.problems if cause in problem.message] == [
        (line, "warning")
    ]
    assert not read.refusal


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{{limit}} ", """{{limit}} '--format=%h|%s' "a;b" c\\|d https://example.com/?a=1&b=2 """),
        ("Answer briefly.", "Examples:\n### How to answer\n```\n### Not for\n```"),
        ("Lists commits.", "Returns:\nLists commits."),
    ],
)
def test_quoted_shell_syntax_and_ordinary_headings_get_no_warning(tmp_path, old, new):
    before, after = (card_of(tmp_path, "it", text.encode()).problems for text in (WHOLE, WHOLE.replace(old, new)))
    assert [problem.message for problem in after] == [problem.message for problem in before]


@pytest.mark.parametrize(
    "text",
    [
        WHOLE,
        WHOLE.replace("budget", "Draft: true\nbudget"),
        WHOLE.replace("budget", "draft: false\nbudget"),
        WHOLE.replace("*.out\n", "*.out\ndraft: true\n"),
        WHOLE.partition("*.out\n---\n")[2],
    ],
    ids=["no line", "true, in the middle", "false, in the middle", "true, last", "no front matter"],
)
def test_a_round_trip_between_draft_and_live_changes_nothing(tmp_path, text):
    was_draft = card_of(tmp_path, "it", text.encode()).draft
    flipped = with_draft(text, draft=not was_draft)
    assert card_of(tmp_path, "it", flipped.encode()).draft != was_draft
    assert with_draft(flipped, draft=was_draft) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "## EXAMPLES:\n* one\n  wrapped\n\n## Not for\n- x\n",
            "## EXAMPLES:\n* one\n  wrapped\n- a goal\n\n## Not for\n- x\n",
        ),
        ("## Examples\n1. one\n### Not for\n- x", "## Examples\n1. one\n- a goal\n### Not for\n- x"),
        ("```\n## Examples\n```\n", "```\n## Examples\n```\n\n## Examples\n- a goal\n"),
        ("## Examples\n- a goal\n", "## Examples\n- a goal\n"),
    ],
)
def test_an_example_is_added_once_to_the_list_that_the_parser_reads(text, expected):
    assert with_examples(text, ["a\n goal", "a goal"]) == expected


def test_accents_in_examples_are_composed(tmp_path):
    assert list(meaning_of(tmp_path, "## Examples\n- cafe\u0301\n".encode())["examples"]) == ["caf\u00e9"]


def test_a_quoted_shell_character_is_an_ordinary_word():
    assert parse_command("grep '|' [[:digit:]] \">\"") == [
        (False, [word]) for word in ("grep", "|", "[[:digit:]]", ">")
    ]


def test_a_broken_card_harms_no_other(waterline):
    server = waterline({"weather": card(examples=WEATHER), "it": "## Tool: x\n", "huge": "x" * 262145, "bin": "\0\1"})
    assert server.delegate("will it rain tomorrow")["status"] == "ok"
    refusal = run(server)
    assert (refusal["code"], refusal["summary"][:8]) == ("broken_card", "it.md:1:")
    assert "256 KB" in server.delegate("x", capability="huge")["summary"]


def test_an_edit_on_disk_takes_effect(waterline):
    server = waterline({"it": card("print('one')")})
    server.card_path("it").write_text(card("print('two')"))
    wait_for(lambda: run(server)["evidence"][0]["text"] == "two\n")
    server.card_path("it").write_text(card(front=["draft: true"]))
    wait_for(lambda: run(server).get("code") == "draft")
    assert server.find("it")["matches"] == []
    server.card_path("it").unlink()
    wait_for(lambda: run(server)["status"] == "needs_input")


def test_check_fails_on_an_example_that_goes_astray_and_a_not_for_line_that_comes_home(waterline):
    weather = card(examples=[*WEATHER, "track my parcel order"], not_for=["will it rain tomorrow"])
    done = waterline({"weather": weather, "orders": card(examples=ORDERS)}, serve=False).shell("check", "--json")
    errors = [problem["message"] for problem in json.loads(done.stdout)["problems"] if problem["level"] == "error"]
    assert done.returncode == 1
    assert errors == [
        "'track my parcel order' routes to orders",
        "'will it rain tomorrow' is under Not for, but routes to this card",
    ]


def test_check_warns_without_failing(waterline):
    tools = "".join(f"## Read tool: get_{n}\nNot for use.\n\n    true\n" for n in range(5))
    odd = (
        "## Read tool: thing\nDoes it.\n\n    no-such-program ${NO_SUCH} {{a}} {{b}}\n\n- a (boolean)\n- b (boolean)\n"
    )
    done = waterline({"it": f"---\ncolour: red\n---\n{tools}{odd}"}, serve=False).shell("check")
    warnings = ["no-such-program", "NO_SUCH", "'colour'", "eight", "6 hand-written", "no verb", "booleans", "not for"]
    assert done.returncode == 0
    assert [words for words in warnings if words not in done.stdout] == []


def test_the_shipped_cards_have_no_problems_and_enough_examples(waterline):
    server = waterline()
    assert (
        server.shell("check").stdout == f"cards: {len(list(REPO.glob('capabilities/*.md')))}, errors: 0, warnings: 0\n"
    )
    assert all(20 <= entry["examples"] <= 30 for entry in server.get("/api/capabilities")["capabilities"])


def test_groups_are_dropped_repeated_or_left_as_a_flag(waterline):
    words = "[[ --tag {{tags}} ]] [[ --loud {{loud}} ]] [[ --name={{name}} ]] {{here}}"
    server = waterline({"it": echo_card(words, ["tags (list)", "loud (boolean)", "name"])})
    here = str(server.home / "capabilities")
    assert echoed(run(server, args={"loud": False})) == [here]
    given = {"tags": ["a b", "c"], "loud": True, "name": "x"}
    assert echoed(run(server, args=given)) == ["--tag", "a b", "--tag", "c", "--loud", "--name=x", here]


def test_a_default_path_may_begin_at_the_users_folder_or_the_cards(waterline, tmp_path):
    params = ["a (path, default ~/a.ics)", "b (path, default {{here}}/b.ics)", "c (default ${C})"]
    server = waterline({"it": echo_card("{{a}} {{b}} {{c}}", params)})
    assert echoed(run(server)) == [f"{tmp_path}/a.ics", f"{server.home}/capabilities/b.ics", "${C}"]
    assert "${C} is not read there" in server.shell("check").stdout


def test_an_unsaved_card_can_be_tried_without_a_trace(waterline):
    server = waterline({"orders": card(examples=ORDERS)})
    unsaved = {"name": "weather", "text": card(examples=[*WEATHER, ORDERS[0]], front=["draft: true"])}
    tried = server.post("/api/check", unsaved | {"goal": "will it rain"})
    assert (tried["route"]["matches"][0]["capability"], len(tried["problems"])) == ("weather", 1)
    assert server.post("/api/check", unsaved | {"goal": ""})["route"] is None
    assert server.post("/api/check", {"goal": "will it rain"})["route"]["status"] == "abstain"
    assert server.get("/api/abstains")["abstains"] == []


def test_a_mangled_card_gives_a_card_or_problems_with_true_lines(tmp_path):
    rng, live = random.Random(5), set()
    bits = [*"\n\"'\\()|:-#\0 ", "[[", "]]", "{{", "}}", "```", "---", "## ", "..", "1e99", "default ", "é", "${"]
    for _ in range(1500):
        text = WHOLE
        for _ in range(rng.randrange(1, 5)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(bits) + text[at + rng.randrange(12) :]
        read = card_of(tmp_path, "it", text.encode(errors="replace"))
        live.add(not read.refusal)
        assert "A bug in Waterline" not in dump(read)
        assert all(1 <= problem.line <= text.count("\n") + 1 for problem in read.problems)
    assert live == {True, False}


def test_the_notes_of_a_parameter():
    param = parse_param('`mode` (fast|slow, default "slow", required, from goal): how')
    assert [getattr(param, key) for key in ("name", "choices", "default", "from_goal")] == [
        "mode",
        ["fast", "slow"],
        "slow",
        ["goal"],
    ]
    assert parse_param("where (path, url)").from_goal == ["path", "url"]
