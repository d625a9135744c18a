"""`run` and `hook`: the boundary in front of a host's own tools. The hosts' shapes are those of their manuals."""

import json
import shlex
import signal
import subprocess
import sys

import pytest

from harness import is_alive, wait_for
from outputs import REAL, log, pulls

LOG = log(900, at_500="ERROR disk is full")
FAILING = f"import sys; print(open({str(REAL / 'pytest.txt')!r}).read(), flush=True)\n"
FAILING += "print('late', file=sys.stderr); sys.exit(7)"


@pytest.fixture
def app(waterline):
    return waterline({}, serve=False)


def piped(app, text, *words):
    return subprocess.run(app.command(*words), input=text, env=app.env, cwd=app.root, capture_output=True, text=True)


def test_run_gives_the_failures_the_commands_own_status_and_a_handle(app):
    done = app.shell("run", "--", sys.executable, "-c", FAILING)
    status, code, handle, *_ = done.stdout.split()
    assert (done.returncode, status, code) == (7, "error", "tool_failed")
    assert "test_tax_is_rounded - assert 18 == 17.85" in done.stdout
    assert "late" in app.shell("expand", handle, "--lines", "-1").stdout


def test_run_takes_its_words_as_given_in_the_callers_folder_and_environment(waterline):
    app = waterline({}, serve=False, env={"MINE": "kept"})
    code = "import os, sys; print(os.getcwd(), os.environ['MINE'], sys.argv[1:])"
    done = app.shell("run", "--", sys.executable, "-c", code, "--json", "--", "$HOME; *")
    assert (done.returncode, done.stdout.split("\n")[1]) == (0, f"{app.root} kept ['--json', '--', '$HOME; *']")


def test_run_reads_standard_input_and_takes_a_goal_or_an_operation(app):
    assert "500: x1 ERROR disk is full" in piped(app, LOG, "run").stdout
    assert "request 77 served" in piped(app, LOG, "run", "--goal", "how long did request 77 take").stdout
    assert "\n899\n" in piped(app, LOG, "run", "--sql", "SELECT count(*) FROM lines WHERE level = 'INFO'").stdout


def test_run_names_a_program_that_is_not_there(app):
    done = app.shell("run", "--", "no-such-program")
    assert (done.returncode, "cannot_start" in done.stdout, "no-such-program" in done.stdout) == (127, True, True)


@pytest.mark.parametrize("deaf", [False, True])
def test_ctrl_c_ends_the_command_and_keeps_what_it_printed(app, deaf):
    code = f"import os, signal, time; {'signal.signal(2, signal.SIG_IGN);' * deaf} print('so far', flush=True)\n"
    code += "open('pid', 'w').write(str(os.getpid())); time.sleep(99)"
    command = app.command("run", "--", sys.executable, "-c", code)
    with subprocess.Popen(command, cwd=app.root, env=app.env, stdout=subprocess.PIPE, text=True) as process:
        pid = wait_for(lambda: (app.root / "pid").exists() and (app.root / "pid").read_text())
        process.send_signal(signal.SIGINT)
        printed = process.stdout.read()
    assert (process.returncode, "so far" in printed, is_alive(pid)) == (130, True, False)


def hook(app, host, name, given, response, *flags):
    sent = {"hook_event_name": "PostToolUse", "tool_name": name, "tool_input": given, "tool_response": response}
    done = piped(app, json.dumps(sent), "hook", host, *flags)
    assert done.returncode == 0
    return json.loads(done.stdout) if done.stdout else None


def bash(text, errors=""):
    return {"stdout": text, "stderr": errors, "interrupted": False, "isImage": False}


def test_a_large_output_of_claude_codes_shell_is_replaced_in_its_own_shape_and_can_be_expanded(waterline):
    app = waterline({})
    printed = hook(app, "claude", "Bash", {"command": "kubectl logs web"}, bash(LOG, "a warning"))["hookSpecificOutput"]
    digest = printed["updatedToolOutput"]["stdout"]
    assert printed == {"hookEventName": "PostToolUse", "updatedToolOutput": bash(digest, "a warning")}
    assert "500: x1 ERROR disk is full" in digest
    expand = shlex.split(digest.rpartition("For more of it: ")[2].partition(" with ")[0])
    again = subprocess.run([*expand, "--lines", "77"], env=app.env, cwd=app.root, capture_output=True, text=True)
    assert "request 77 served" in again.stdout
    assert [(run["goal"], run["capability"]) for run in app.get("/api/runs")["runs"]] == [
        ("kubectl logs web", "(claude)")
    ]


IMAGE = {"type": "image", "data": "AA==", "mimeType": "image/png"}


@pytest.mark.parametrize(
    ("name", "given", "shape"),
    [
        (
            "WebFetch",
            {"url": "https://example.com", "prompt": "is the disk full"},
            lambda text: {"result": text, "code": 200},
        ),
        ("Grep", {"pattern": "."}, lambda text: {"mode": "content", "content": text, "numFiles": 1}),
        (
            "Read",
            {"file_path": "/srv/app.log"},
            lambda text: {"type": "text", "file": {"filePath": "a", "content": text}},
        ),
        ("Bash", {"command": "cat app.log"}, bash),
        ("mcp__logs__tail", {}, lambda text: [{"type": "text", "text": text}, IMAGE]),
        ("mcp__logs__tail", {}, lambda text: {"content": [{"type": "text", "text": text}], "isError": False}),
        ("mcp__logs__tail", {}, str),
    ],
)
def test_each_of_claude_codes_shapes_is_kept(app, name, given, shape):
    updated = hook(app, "claude", name, given, shape(LOG))["hookSpecificOutput"]["updatedToolOutput"]
    before, _, after = json.dumps(shape("@")).partition("@")
    text = json.dumps(updated)
    assert text.startswith(before) and text.endswith(after)
    assert "disk is full" in text and len(text) < 3000


def test_the_whole_of_an_output_that_claude_code_cut_is_stored_and_so_are_long_errors(app):
    (app.root / "whole.txt").write_text(LOG + log(9, at_9="FATAL the very end"))
    cut = bash(LOG) | {"persistedOutputPath": str(app.root / "whole.txt")}
    assert "the very end" in json.dumps(hook(app, "claude", "Bash", {"command": "make"}, cut))
    updated = hook(app, "claude", "Bash", {"command": "make"}, bash("", LOG))["hookSpecificOutput"]["updatedToolOutput"]
    assert (updated["stderr"], "disk is full" in updated["stdout"]) == ("", True)


def test_codex_gets_the_digest_as_feedback(app):
    printed = hook(app, "codex", "Bash", {"command": "gh api pulls"}, json.dumps(pulls(200)))
    assert (list(printed), printed["continue"]) == (["continue", "stopReason"], False)
    assert "200 records" in printed["stopReason"]


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("Read", {"file_path": "/src/app.py"}),
        ("mcp__files__read_text_file", {"path": "package.json"}),
        ("Bash", {"command": "cat src/app.py"}),
        ("Bash", {"command": "cd src && sed -n '1,900p' 'my app.ts' | head -800"}),
        ("Bash", {"command": "head -n 900 Makefile"}),
        ("Bash", {"command": "waterline expand abcdefgh --lines 1-900 --max-tokens 8000"}),
        ("mcp__waterline__expand", {"handle": "abcdefgh"}),
    ],
)
def test_source_files_and_waterlines_own_replies_are_left_alone(app, name, given):
    assert hook(app, "claude", name, given, bash(LOG)) is None


def test_small_output_is_left_alone_with_no_card_read_and_no_child_started(waterline):
    setup = "import subprocess; subprocess.Popen = server.Catalogue = None"
    app = waterline(serve=False, setup=setup)
    done = piped(app, json.dumps({"tool_name": "Bash", "tool_response": bash(log(20))}), "hook", "claude")
    assert (done.returncode, done.stdout, done.stderr, list(app.home.iterdir())) == (0, "", "", [])


def test_the_threshold_can_be_set(app):
    assert hook(app, "claude", "Bash", {"command": "ls"}, bash(log(90)), "--over", "500")
    assert hook(app, "claude", "Bash", {"command": "ls"}, bash(LOG), "--over", "90000") is None


def test_on_any_failure_the_hook_leaves_the_output_alone(app):
    for sent in ("", "[1]", "{"):
        assert (piped(app, sent, "hook", "claude").returncode, piped(app, sent, "hook", "codex").stdout) == (0, "")
    assert hook(app, "claude", "Bash", {"command": "ls"}, bash(LOG), "--root", "/no/such/folder") is None
    (app.home / "artifacts").write_text("a file in the folder's place")
    assert hook(app, "claude", "Bash", {"command": "ls"}, bash(LOG)) is None


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_the_printed_entry_runs_the_hook(app, host):
    (entry,) = json.loads(app.shell("hook", host, "--print-config").stdout)["hooks"]["PostToolUse"]
    sent = json.dumps({"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_response": bash(LOG)})
    done = subprocess.run(
        entry["hooks"][0]["command"], shell=True, input=sent, env=app.env, capture_output=True, text=True
    )
    assert (entry["matcher"].startswith("Bash|"), "disk is full" in done.stdout) == (True, True)
