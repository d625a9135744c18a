"""Running one approved command, with no shell."""

import contextlib
import os
import random
import shlex
import sys

import pytest

from capabilities.common.errors import ToolError
from file_trees import write_files
from harness import REPO, evidence_text, is_alive, run_script, wait_for
from run_command import split_command

PYTHON = shlex.quote(sys.executable)


def run(folder, command, *options):
    return run_script("run_command.py", *options, "--", command, cwd=folder)


@pytest.fixture
def server(waterline):
    card = (REPO / "capabilities/command-runner.md").read_text().replace("draft: true\n", "")
    return waterline({"command-runner": card})


def start(server, program):
    """Ask to run a Python program, approve that, and return the run's handle."""
    write_files(server.root, {"build.py": program})
    reply = server.delegate("run the build", tool="run_command", args={"command": f"{PYTHON} build.py"})
    assert reply["status"] == "pending"
    assert f"{PYTHON} build.py" in shlex.split(server.decide("approve")["command"])
    return reply["handle"]


def test_errors_join_the_log_in_order_and_the_exit_status_is_passed_on(tmp_path):
    write_files(tmp_path, {"b.py": "import sys\nprint(1)\nprint(2, file=sys.stderr)\nprint(3)\nsys.exit(7)"})
    done = run(tmp_path, f"{PYTHON} b.py")
    assert (done.returncode, done.stdout, done.stderr) == (7, f"$ {PYTHON} b.py\n1\n2\n3\n", "")


def test_nothing_is_expanded_and_quoted_operators_are_text(tmp_path):
    done = run(tmp_path, r"""printf '[%s]' $HOME * ~ '|' "a && b" \; $(id) # 'C:\A B'""")
    assert done.stdout.splitlines()[1] == r"[$HOME][*][~][|][a && b][;][$(id)][#][C:\A B]"


def test_the_command_gets_its_variables_and_folder_and_stays_in_our_process_group(tmp_path):
    write_files(tmp_path, {"app/b.py": "import os\nprint(os.environ['MODE'], os.getpgrp())"})
    assert run(tmp_path, f"MODE='a b' {PYTHON} b.py", "--folder=app").stdout.endswith(f"\na b {os.getpgrp()}\n")


def test_a_command_is_not_run_in_a_folder_of_secrets(tmp_path):
    (tmp_path / ".ssh").mkdir()
    assert "holds secrets" in run(tmp_path, "touch made", "--folder=.ssh").stderr
    assert not (tmp_path / ".ssh/made").exists()


def test_a_pipeline_inside_a_script_ends_quietly_as_in_a_terminal(tmp_path):
    write_files(tmp_path, {"b.sh": "yes | head -n 1"})
    assert run(tmp_path, "sh b.sh").stdout == "$ sh b.sh\ny\n"


@pytest.mark.parametrize("rest", ["| cat", "&& ls", "> out", ">out", "2>&1", "; ls", "&", "< in", "|| ls", "\nls"])
def test_shell_syntax_is_refused_before_anything_runs(tmp_path, rest):
    done = run(tmp_path, f"touch made {rest}")
    assert (done.returncode, list(tmp_path.iterdir())) == (1, []) and "No shell is used" in done.stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "no program"),
        ("A=1", "no program"),
        ("echo 'open", "quotes"),
        ("cd app", "`folder`"),
        ("no-such-program x", "Cannot start no-such-program"),
        ("./no-first-line", "Cannot start"),
        ("echo \x1b[2Kx", "cannot see"),
        ("echo \u202ex", "cannot see"),
    ],
)
def test_a_command_that_cannot_run_gets_one_clear_line(tmp_path, command, message):
    write_files(tmp_path, {"no-first-line": "echo a shell ran this"})
    (tmp_path / "no-first-line").chmod(0o755)
    done = run(tmp_path, command)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and message in done.stderr


def test_quoted_words_come_through_unchanged_and_other_text_never_crashes():
    chance = random.Random(1)
    for _ in range(2000):
        words = ["".join(chance.choices("a '\"\\|&;<>$#\n", k=chance.randrange(6))) for _ in range(3)]
        assert split_command(shlex.join(words)) == words
        with contextlib.suppress(ToolError):
            split_command(" ".join(words))


def test_the_shipped_card_is_a_draft_that_runs_nothing(waterline):
    shipped = waterline()
    reply = shipped.delegate(
        "run the tests", capability="command-runner", tool="run_command", args={"command": "touch x"}
    )
    assert reply["status"] not in ("ok", "pending") and not (shipped.root / "x").exists()


def test_a_failure_comes_up_from_a_long_log(server):
    noise = "for n in range(3000): print('compiled unit', n)\n"
    reply = server.expand(start(server, f"{noise}print('tax.c:12: error: rate undeclared')\n{noise}exit(2)"))
    assert (reply["status"], reply["retry"]) == ("error", False)
    assert "tax.c:12: error: rate undeclared" in evidence_text(reply)


def test_the_log_streams_while_the_command_runs_and_cancelling_ends_its_children(server):
    handle = start(
        server, "import subprocess\nchild = subprocess.Popen(['sleep', '99'])\nprint(child.pid)\nchild.wait()"
    )
    child = wait_for(lambda: [int(line) for line in server.raw(handle).splitlines() if line.isdigit()])[0]
    assert is_alive(child)
    server.post(f"/api/runs/{handle}/cancel")
    wait_for(lambda: not is_alive(child))
