"""The verbs, options and exit statuses."""

import json
import subprocess
import sys

import pytest

from harness import SERVER, clean_env
from scripted_cards import WEATHER, card, echo_card


def test_exit_statuses_follow_the_reply(waterline):
    server = waterline(
        {"weather": card("print('sunny 😀')", examples=WEATHER)}, serve=False, env={"PYTHONIOENCODING": "ascii"}
    )
    done = server.shell("delegate", "will it rain", "--args", "{}", "--max-tokens", 200)
    assert (done.returncode, done.stdout.splitlines()[1:]) == (0, ["sunny 😀"])
    assert server.shell("expand", done.stdout.split()[1], "--lines", "-1").stdout.splitlines()[1] == "1: sunny 😀"
    partial = server.shell("--json", "delegate", "will it rain", "--fields", "a,b")
    assert (partial.returncode, json.loads(partial.stdout)["missing"]) == (3, ["a", "b"])
    assert server.shell("find_capability", "compose a sonnet").returncode == 1


@pytest.mark.parametrize(
    "words",
    ["dance", "delegate", "delegate a b", "check --fields a", "--port 99999", "--veto high", "check --root nowhere"],
)
def test_a_wrong_command_line_exits_with_two(waterline, words):
    done = waterline({}, serve=False).shell(*words.split())
    assert (done.returncode, done.stdout, "error: " in done.stderr) == (2, "", True)


def test_options_have_variables_and_flags_win(waterline):
    server = waterline(
        {"weather": card(examples=WEATHER)}, False, env={"WATERLINE_MIN_SCORE": "9", "WATERLINE_JSON": "1"}
    )
    statuses = [
        json.loads(server.shell("find_capability", "will it rain", *flag).stdout)["status"]
        for flag in ([], ["--min-score=0.1"])
    ]
    assert statuses == ["abstain", "ok"]


def test_a_port_in_use_gets_one_line(waterline):
    server = waterline({})
    done = server.shell("--port", server.port)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1) and "--port" in done.stderr


def test_the_users_home_folder_is_no_root_by_default(tmp_path):
    (cards := tmp_path / "waterline" / "capabilities").mkdir(parents=True)
    (cards / "it.md").write_text(echo_card("{{path}}", ["path (path)"]))
    (tmp_path / "diary.txt").write_text("x")
    words = ["--home", cards.parent, "delegate", "x", "--capability", "it", "--args", '{"path": "~/diary.txt"}']
    done = subprocess.run([sys.executable, SERVER, *words], cwd=tmp_path, env=clean_env(tmp_path), capture_output=True)
    assert done.stdout.startswith(b"error outside_roots") and b"--root" in done.stdout
