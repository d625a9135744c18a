"""git-history: a card that wraps a program with no script."""

import re
import shutil
import subprocess

import pytest

from harness import clean_env, evidence_text

pytestmark = pytest.mark.skipif(not shutil.which("git", path=clean_env("")["PATH"]), reason="git is not installed")


def git(server, *words, author="Ann", date="2026-01-05"):
    who = {"NAME": author, "EMAIL": "dev@example.com", "DATE": f"{date}T12:00:00Z"}
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
    subprocess.run(["git", *words], cwd=server.root, env={**server.env, **env}, check=True, capture_output=True)


def commit(server, name, text, message, **who):
    (server.root / name).write_text(text)
    git(server, "add", name)
    git(server, "commit", "-m", message, **who)


@pytest.fixture
def repo(waterline):
    server = waterline()
    git(server, "init")
    commit(server, "billing.py", "RATE = 19\nDAYS = 30\n", "Start invoicing")
    commit(
        server, "billing.py", "RATE = 21\nDAYS = 30\n", "Raise the tax\n\nA new law.", author="Bo", date="2026-02-01"
    )
    commit(server, "menü.txt", "soup\n", "Plan lunch", date="2026-03-01")
    return server


def ask(server, tool, **args):
    reply = server.delegate("look", capability="git-history", tool=tool, args=args)
    assert reply["status"] == "ok", reply
    return server.raw(reply["handle"]).decode()


def test_each_commit_is_one_line_with_its_id_date_author_and_subject(repo):
    lines = evidence_text(repo.delegate("show the recent commits")).splitlines()
    assert len(lines) == 3
    assert re.fullmatch(r"[0-9a-f]{7,} 2026-02-01 Bo: Raise the tax", lines[1])


@pytest.mark.parametrize(
    "filters",
    [{"author": "bo"}, {"since": "2026-01-20", "until": "2026-02-20"}, {"code": "21"}, {"path": "billing.py", "n": 1}],
)
def test_commits_can_be_filtered(repo, filters):
    assert ask(repo, "list_commits", **filters).split(" ", 1)[1] == "2026-02-01 Bo: Raise the tax\n"


@pytest.mark.parametrize(
    ("goal", "answer"),
    [
        ("who last changed the billing module", r"Bo: Raise the tax\nA new law.\s+M\tbilling.py"),
        ("who last changed billing.py", r"^## \w+ 2026-02-01 Bo"),
        ("who wrote line 1 of billing.py", r"Bo +2026-02-01 1\) RATE = 21"),
        ("what changed in the latest commit", r"(?s)menü.txt.*\+soup"),
    ],
)
def test_the_first_look_answers_a_plain_question(repo, goal, answer):
    assert re.search(answer, evidence_text(repo.delegate(goal)))


def test_the_history_of_a_file_goes_back_past_a_rename(repo):
    git(repo, "mv", "billing.py", "invoices.py")
    git(repo, "commit", "-m", "Rename")
    assert "Start invoicing" in ask(repo, "list_commits", path="invoices.py")


def test_no_pager_colour_or_outside_program_is_used_whatever_the_config_says(repo):
    for key in ("core.pager", "diff.external", "diff.any.textconv", "core.fsmonitor"):
        git(repo, "config", key, "touch ran; cat")
    git(repo, "config", "color.ui", "always")
    (repo.root / ".gitattributes").write_text("* diff=any\n")
    (repo.root / "billing.py").write_text("RATE = 21\nDAYS = 14\n")
    tools = ("list_commits", "list_touched_files", "show_diff", "blame_lines", "show_uncommitted")
    outputs = [ask(repo, tool, path="billing.py") for tool in tools]
    assert "-DAYS = 30\n+DAYS = 14" in outputs[-1]
    assert "\x1b" not in "".join(outputs)
    assert not (repo.root / "ran").exists()


def test_a_revision_cannot_be_an_option_or_name_a_secret_file(repo):
    commit(repo, ".env", "TOKEN=hunter2\n", "Add settings")
    (repo.root / ".env").write_text("TOKEN=hunter3\n")
    briefs = [("show_diff", {"commit": value}) for value in ("--output=written", "HEAD:.env", "HEAD")]
    for tool, args in [*briefs, ("show_uncommitted", {})]:
        assert "hunter" not in repo.text("delegate", goal="look", tool=tool, args=args)
    assert not (repo.root / "written").exists()


def test_a_folder_without_a_repository_is_an_error(waterline):
    reply = waterline().delegate("show the recent commits")
    assert reply["status"] == "error"
    assert "not a git repository" in reply["summary"]


def test_who_changed_a_document_is_a_question_for_git_and_what_it_says_is_not(waterline):
    server = waterline()
    (server.root / "guide.md").write_text("By Ana\n")
    goals = ["who last touched guide.md", "when was guide.md last modified", "who is named as the author in guide.md"]
    cards = [server.find(goal)["matches"][0]["capability"] for goal in goals]
    assert cards == ["git-history", "git-history", "file-reader"]
