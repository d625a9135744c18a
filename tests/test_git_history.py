"""git-history: what it answers, and what it never shows or runs."""

import json
import os
import random
import re
import shutil
import subprocess

import pytest

from capabilities.common.errors import ToolError
from capabilities.common.guards import SECRETS
from file_trees import write_files
from harness import clean_env, evidence_text, run_script
from repos.dates import moment
from repos.question import newest_in, range_in, sought_in

pytestmark = pytest.mark.skipif(not shutil.which("git", path=clean_env("")["PATH"]), reason="git is not installed")


class Repo:
    def __init__(self, top):
        self.top = top
        top.mkdir(parents=True, exist_ok=True)
        self.git("init", "-b", "main")

    def git(self, *words, author="Ann", date="2026-01-05", stdin=None):
        who = {"NAME": author, "EMAIL": "dev@example.com", "DATE": f"{date}T12:00:00Z"}
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
        options = {"cwd": self.top, "env": clean_env(self.top, **env), "capture_output": True, "encoding": "utf-8"}
        return subprocess.run(["git", *words], check=True, input=stdin, **options).stdout.strip()

    def commit(self, message, files=None, **who):
        write_files(self.top, files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", message, **who)


def fill(top):
    repo = Repo(top)
    repo.commit("Start invoicing", {"billing.py": "RATE = 19\nDAYS = 30\n"}, date="2025-12-31")
    repo.git("tag", "v1.2")
    repo.commit(
        "Raise the tax\n\nA new law.", {"billing.py": "RATE = 21\nDAYS = 30\n"}, author="Zoë", date="2026-02-01"
    )
    repo.commit("Plan lunch", {"menü.txt": "soup\n"}, date="2026-03-01")
    return repo


@pytest.fixture
def repo(tmp_path):
    return fill(tmp_path / "root")


def output(root, *words):
    done = run_script("git_history.py", *words, cwd=root)
    assert done.returncode == 0, done.stderr
    return done.stdout


def failure(root, *words):
    done = run_script("git_history.py", *words, cwd=root)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done
    return done.stderr


def everything(root, *calls):
    """Both streams of several calls, whether they work or not."""
    results = [run_script("git_history.py", *call.split(), cwd=root) for call in calls]
    assert not [done.stderr for done in results if "Traceback" in done.stderr]
    return "".join(done.stdout + done.stderr for done in results)


def records(root, *words):
    return [json.loads(line) for line in output(root, *words).splitlines()]


def messages(root, *words):
    return [record["message"] for record in records(root, "commits", *words)]


# Records


def test_each_commit_is_a_record(repo):
    second = records(repo.top, "commits")[1]
    assert second == {
        "hash": repo.git("rev-parse", "--short", "HEAD~"),
        "date": "2026-02-01",
        "author": "Zoë",
        "message": "Raise the tax",
    }


def test_each_touched_file_is_a_record_whatever_its_name_and_the_message_hold(repo):
    names = ["a,b.txt", 'say "hi".txt', "two\nlines", "M", "-n", "日本語.md"]
    repo.commit('Odd, "names"\n\nM\tfake.py\n\x01', dict.fromkeys(names, "x"))
    found = records(repo.top, "files", "--question=the last commit")
    assert sorted(record["file"] for record in found) == sorted(names)
    assert [record.get("body") for record in found[:2]] == ["M\tfake.py\n\x01", None]


def test_lines_are_counted_on_request_through_renames_and_binary_files(repo):
    repo.git("mv", "billing.py", "tax.py")
    repo.commit("Move", {"a\tb": "1\n2\n3\n", "logo.bin": "\0\n", "tax.py": "RATE = 21\nDAYS = 30\n#\n", "z": "1\n"})
    repo.commit("Nothing")
    commits = records(repo.top, "commits", "--question=which commit added the most lines")
    assert [(found["added"], found["removed"]) for found in commits] == [(0, 0), (5, 0), (1, 0), (1, 1), (2, 0)]
    files = records(repo.top, "files", "--count-lines", "--limit=4")
    assert {found["file"]: found["added"] for found in files} == {"a\tb": 3, "logo.bin": 0, "tax.py": 1, "z": 1}
    followed = records(repo.top, "commits", "--count-lines", "--path=tax.py")
    assert [found["added"] for found in followed] == [1, 1, 2]


def test_a_limit_gives_exactly_so_many_records_and_says_when_it_splits_a_commit(repo):
    repo.commit("Three", {"a": "1", "b": "2", "c": "3"})
    assert len(records(repo.top, "commits", "--limit=2")) == 2
    assert [record.get("files_cut_by_limit") for record in records(repo.top, "files", "--limit=2")] == [None, 1]


@pytest.mark.parametrize(
    "filters",
    [
        ["--author=zoe"],
        ["--since=2026-02-01", "--until=2026-02-01"],
        ["--since=2026", "--until=February 2026"],
        ["--since=2026-02-01T13:00:00+02:00", "--until=2026-02-01T11:30:00-01:00"],
        ["--code=rate = 21"],
        ["--path=billing.py", "--limit=1"],
        ["--revisions=v1.2..HEAD~"],
        ["--question=what was merged since the v1.2 tag", "--author=zoe"],
        ["--question=show commit HEAD~1"],
        ["--question=commits between v1.2 and HEAD~1."],
    ],
)
def test_commits_can_be_filtered(repo, filters):
    assert messages(repo.top, *filters) == ["Raise the tax"]


def test_the_history_of_a_file_goes_back_past_a_rename_and_outlives_the_file(repo):
    repo.git("mv", "billing.py", "invoices.py")
    repo.commit("Rename")
    repo.git("rm", "invoices.py")
    repo.commit("Drop")
    found = records(repo.top, "files", "--path=invoices.py")
    assert [record["status"] for record in found] == ["deleted", "renamed", "modified", "added"]
    assert records(repo.top, "commits", "--question=when was invoices.py removed?")[0]["message"] == "Drop"


def test_the_commit_that_introduced_a_name_comes_first_with_its_whole_message(repo):
    repo.commit("A longer name", {"a.py": "add_tax_rate = 1\n"})
    repo.commit("Add it\n\nAsked for by finance.", {"b.py": "def add_tax(): ...\n"})
    repo.commit("Use it", {"c.py": "add_tax()\n"})
    first, later = records(repo.top, "commits", "--question=which commit introduced add_tax?")
    assert (first["body"], first["file"], first["introduced"]) == ("Asked for by finance.", "b.py", "add_tax")
    assert later["message"] == "Use it"


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("which commit introduced MAX_RETRIES, and why", "MAX_RETRIES"),
        ("what commit first added the parse_url() helper?", "parse_url"),
        ("when was the total method removed", "total"),
        ('who added "TODO: fix (later)" to', "TODO: fix (later)"),
        ("which commit added the --dry-run flag", "--dry-run"),
        ("when did RetryPolicy first appear", "RetryPolicy"),
        ("which commit introduced RATE in", "RATE"),
        ("which commit introduced the retry logic", None),
        ("when was first added to the repo, and by whom", None),
        ("who added the most files", None),
        ("who added it", None),
    ],
)
def test_only_what_is_plainly_a_name_is_searched_for(question, text):
    sought = sought_in(question)
    assert (sought and sought.text) == text


def test_the_newest_commits_are_taken_only_where_nothing_else_narrows_them():
    assert newest_in("show the last 5 commits in").commits == 5
    assert newest_in("What were the last three changes to about?").commits == 3
    assert newest_in("the last commit by Ann") is None


def test_who_last_changed_a_path_is_one_commit_unless_more_are_asked_for(repo):
    asked = ["--path=billing.py", "--question=who last changed , and why?"]
    assert messages(repo.top, *asked) == ["Raise the tax"]
    assert len(messages(repo.top, *asked, "--limit=5")) == 2
    assert len(messages(repo.top, "--question=who last changed the billing module")) == 3


def test_years_are_not_taken_for_the_ids_of_commits():
    assert range_in("between 2024 and 2025") == range_in("since 2025-01-05") == ""
    assert range_in("from 1.2 to 1.10?") == "1.2..1.10"


def test_any_question_or_date_is_read_or_refused():
    chance = random.Random(1)
    words = "which commit added when was last 3 commits between and .. ` ' 2026 -01 12:00 ago week May é ( ^ ~".split()  # noqa: SIM905
    for _ in range(1000):
        text = chance.choice([" ", ""]).join(chance.choices(words, k=chance.randint(1, 7)))
        sought = sought_in(text)
        assert not sought or sought.text in text
        assert not range_in(text) or ".." in range_in(text)
        try:
            assert re.search(r"\d|last", moment("since", text))
        except ToolError as error:
            assert "YYYY-MM-DD" in error.summary


def test_a_shallow_clone_says_that_its_history_is_cut(repo, tmp_path):
    repo.git("clone", "--depth=1", repo.top.as_uri(), str(tmp_path / "shallow"))
    assert output(tmp_path / "shallow", "commits").startswith("Note: this is a shallow clone")


# Patches and blame


def test_a_diff_is_of_the_commit_or_range_that_the_question_names(repo):
    first = repo.git("rev-parse", "v1.2")
    assert "+RATE = 19" in output(repo.top, "diff", f"--question=show me commit {first[:10]}")
    between = output(repo.top, "diff", "--question=what changed between v1.2 and main?")
    assert "+RATE = 21" in between and "+soup" in between


def test_the_diff_of_a_path_is_that_of_its_latest_commit(repo):
    assert "Zoë: Raise the tax\nA new law.\n billing.py" in output(repo.top, "diff", "--path=billing.py")


def test_uncommitted_work_names_the_untracked_and_the_staged_files(repo):
    write_files(repo.top, {"billing.py": "RATE = 22\n", "new/café.py": "", ".git/info/exclude": "*.log", "a.log": ""})
    repo.git("add", "billing.py")
    lines = output(repo.top, "uncommitted").splitlines()
    assert lines[:2] == ["Uncommitted files, untracked: new/café.py", "Uncommitted changes, staged: billing.py"]
    assert "+RATE = 22" in lines


def test_a_file_that_was_only_touched_is_no_change_and_the_index_is_not_written(repo):
    repo.commit("Settings", {".env": "A=1"})
    for name in ("billing.py", ".env"):
        os.utime(repo.top / name, (1e9, 1e9))
    index = (repo.top / ".git/index").read_bytes()
    assert output(repo.top, "uncommitted").startswith("Nothing is uncommitted")
    assert (repo.top / ".git/index").read_bytes() == index


def test_a_repository_without_commits_has_uncommitted_work_but_no_history(tmp_path):
    repo = Repo(tmp_path)
    write_files(tmp_path, {"a.txt": "one\n"})
    repo.git("add", "a.txt")
    assert "+one" in output(tmp_path, "uncommitted")
    assert "no commits yet" in failure(tmp_path, "commits")


@pytest.mark.parametrize("lines", ["1", "1,1", "1-1", "1,+1"])
def test_blame_gives_each_line_its_commit_author_and_date(repo, lines):
    blamed = output(repo.top, "blame", "--path=billing.py", f"--lines={lines}")
    assert blamed == f"{repo.git('rev-parse', 'HEAD~')[:8]} (Zoë 2026-02-01 1) RATE = 21\n"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["commits", "--since=last tuesdya"], "Cannot read `since`"),
        (["files", "--until=2026-02-30"], "out of range"),
        (["commits", "--since=01/02/2026"], "day/month or month/day"),
        (["commits", "--revisions=mian..HEAD"], "is no commit, branch, tag or range"),
        (["diff", "--commit=v1.3"], "v1.2"),
        (["diff", "--question=show commit 0123abc"], "'0123abc' is no commit"),
        (["diff", "--question=what changed between v1.2 and v1.3"], "'v1.2..v1.3' is no commit"),
        (["blame", "--path=billing.py", "--lines=9,10"], "only 2 lines"),
        (["blame", "--path=billing.py", "--lines=top"], "Cannot read `lines`"),
        (["blame", "--path=."], "is a folder"),
        (["commits", "--path=new.py"], "never committed"),
        *(
            ([verb, "--path=biling.py"], "does not exist")
            for verb in ("commits", "files", "diff", "uncommitted", "blame")
        ),
    ],
)
def test_a_mistake_is_an_error_that_names_its_cause(repo, words, cause):
    write_files(repo.top, {"new.py": ""})
    assert cause in failure(repo.top, *words)


# Which repository


def test_the_only_repository_below_the_root_is_used_and_several_are_named(tmp_path):
    assert "not a git repository" in failure(tmp_path, "commits")
    fill(tmp_path / "till")
    assert len(messages(tmp_path)) == 3
    Repo(tmp_path / "acme/shop").commit("Open the shop")
    assert failure(tmp_path, "commits").endswith(": till/, acme/shop/\n")
    assert messages(tmp_path, "--path=acme/shop") == messages(tmp_path, "--question=log of shop") == ["Open the shop"]


def test_a_folder_of_projects_is_not_taken_for_part_of_the_repository_around_it(tmp_path):
    Repo(tmp_path).commit("Dotfiles", {".profile": ""})
    fill(tmp_path / "projects/till")
    assert messages(tmp_path / "projects")[0] == "Plan lunch"


def test_a_worktree_and_a_bare_repository_are_read(repo, tmp_path):
    repo.git("worktree", "add", str(tmp_path / "tree"), "v1.2")
    repo.git("clone", "--bare", ".", str(tmp_path / "bare.git"))
    assert messages(tmp_path / "tree") == ["Start invoicing"]
    assert "+soup" in output(tmp_path / "bare.git", "diff")


# Secrets, the root and programs


def secret_files(folder, text):
    names = [pattern.replace("*", "x") for pattern in SECRETS]
    paths = [*names, *(f"deep/er/{name.upper()}/inside" for name in names), "runs/owner.key", "runs/a/raw"]
    return {folder + path: f"{text} {path}\n" for path in paths}


@pytest.mark.parametrize("root", ["", "web"])
def test_no_secret_shows_wherever_it_lies_and_whatever_the_root(tmp_path, root):
    def secrets(text):
        return secret_files("", text) | secret_files("web/", text)

    repo = Repo(tmp_path)
    repo.commit("First", secrets("hunter1") | {"web/app.py": "one\n"})
    repo.git("checkout", "-b", "side")
    repo.commit("Second", secrets("hunter2") | {"web/app.py": "two\n"})
    repo.git("checkout", "main")
    repo.git("merge", "--no-ff", "side", "-m", "Merge")
    write_files(tmp_path, secrets("hunter3") | secret_files("web/new/", "hunter4") | {"web/app.py": "three\n"})
    commits = ["HEAD", "side", "HEAD~", "HEAD~..HEAD", "HEAD:.env", "HEAD:.aws", repo.git("rev-parse", "HEAD:.env")]
    shown = everything(
        tmp_path / root,
        *(f"diff --commit={commit}" for commit in commits),
        *("uncommitted", "commits --revisions=HEAD:.env", "blame --path=.env", "diff --path=runs/a"),
        *("diff --path=deep", "diff --path=:(top).env", "diff --path=*"),
    )
    assert "hunter" not in shown
    assert shown.count("+two") == 3 and "+three" in shown
    assert messages(tmp_path / root, "--code=hunter") == []
    assert messages(tmp_path / root, "--question=who added hunter2") == []


@pytest.mark.parametrize(("old", "new"), [(".env", "web/settings.txt"), ("web/settings.txt", "web/.env")])
def test_a_file_that_is_renamed_from_or_to_a_secret_is_not_shown(tmp_path, old, new):
    repo = Repo(tmp_path)
    repo.commit("First", {old: "TOKEN=hunter2\n", "web/app.py": ""})
    repo.git("config", "diff.renames", "false")
    repo.git("mv", old, new)
    shown = everything(tmp_path, "uncommitted") + everything(tmp_path / "web", "uncommitted")
    repo.commit("Move")
    shown += everything(tmp_path / "web", "diff", "blame --path=settings.txt", "diff --path=settings.txt")
    assert "hunter" not in shown and "may hold secrets" in shown


def test_runs_that_were_committed_and_deleted_stay_hidden(repo):
    repo.commit("Oops", {"runs/owner.key": "hunter1", "runs/a/raw": "hunter2"})
    repo.commit("More", {"runs/b/raw": "hunter3"})
    repo.git("rm", "-r", "runs")
    repo.commit("Tidy")
    assert "hunter" not in everything(repo.top, "diff", "diff --commit=HEAD~")
    assert messages(repo.top, "--code=hunter") == []


def test_nothing_outside_the_root_is_shown_or_named(tmp_path):
    repo = Repo(tmp_path)
    repo.commit("payroll first", {"payroll/moved.py": "a = 1\n", "payroll/pay.txt": "payroll 1\n"})
    (tmp_path / "web").mkdir()
    repo.git("mv", "payroll/moved.py", "web/moved.py")
    repo.commit("Both", {"payroll/pay.txt": "payroll 2\n", "web-payroll/x": "payroll"})
    repo.commit("payroll only", {"payroll/pay.txt": "payroll 3\n"})
    write_files(tmp_path, {"payroll/pay.txt": "payroll 4\n", "payroll/new.txt": ""})
    repo.git("add", "payroll/pay.txt")
    calls = [
        f"{verb}{path}" for verb in ("commits", "files", "diff", "uncommitted") for path in ("", " --path=moved.py")
    ]
    calls += ["diff --commit=HEAD", "diff --commit=HEAD~2..HEAD", "blame --path=moved.py", "commits --code=payroll"]
    shown = everything(tmp_path / "web", *calls)
    assert "payroll" not in shown and "+++ b/moved.py" in shown


def test_a_revision_cannot_be_an_option(repo):
    everything(repo.top, "diff --commit=--output=written", "commits --revisions=--output=written")
    assert not (repo.top / "written").exists()


def test_settings_cannot_point_git_at_other_files(repo, tmp_path):
    repo.commit("Settings", {".env": "hunter2 <dev@example.com>\n"})
    for key, value in {"blame.ignoreRevsFile": ".env", "mailmap.file": ".env", "mailmap.blob": "HEAD:.env"}.items():
        repo.git("config", key, value)
    assert "hunter" not in output(repo.top, "blame", "--path=billing.py") + output(repo.top, "commits")
    repo.git("config", "core.worktree", str(tmp_path))
    assert "core.worktree" in failure(repo.top, "uncommitted")


def test_blame_passes_over_the_commits_that_the_project_lists(repo):
    write_files(repo.top, {".git-blame-ignore-revs": repo.git("rev-parse", "HEAD~")})
    repo.git("config", "blame.ignoreRevsFile", ".git-blame-ignore-revs")
    assert "Zoë" not in output(repo.top, "blame", "--path=billing.py")


def test_no_setting_makes_a_read_run_a_program(repo, tmp_path):
    inner = fill(repo.top / "inner")
    repo.commit("Attributes", {".gitattributes": "* diff=any filter=any merge=any\nmenü.txt filter=other\n"})
    signed = repo.git("cat-file", "commit", "HEAD").replace("\n\n", "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n\n", 1)
    repo.git("reset", "--soft", repo.git("hash-object", "-t", "commit", "-w", "--stdin", stdin=signed))
    program = repo.top / ".git/hooks/post-index-change"
    write_files(
        repo.top, {program: f"#!/bin/sh\necho $0 $@ >> {tmp_path}/ran\n", "inner/.gitattributes": "* filter=own"}
    )
    program.chmod(0o755)
    keys = ["core.pager", "diff.external", "diff.any.textconv", "diff.any.command", "core.fsmonitor", "gpg.program"]
    for key in [*keys, "filter.any.clean", "filter.any.smudge", "filter.other.process", "merge.any.driver"]:
        repo.git("config", key, str(program))
    inner.git("config", "filter.own.clean", str(program))
    others = {
        "color.ui": "always",
        "log.showSignature": "true",
        "diff.submodule": "diff",
        "filter.any.required": "true",
    }
    for key, value in others.items():
        repo.git("config", key, value)
    write_files(repo.top, {"billing.py": "RATE = 21\nDAYS = 14\n", "menü.txt": "stew\n"})
    os.utime(inner.top / "billing.py", (1e9, 1e9))
    calls = ("commits --code=RATE", "files", "diff", "diff --commit=HEAD~2", "blame --path=billing.py", "uncommitted")
    shown = "".join(output(repo.top, *call.split()) for call in calls)
    assert "-DAYS = 30\n+DAYS = 14" in shown and "\x1b" not in shown
    assert not (tmp_path / "ran").exists()


def test_a_partial_clone_fetches_nothing(repo, tmp_path):
    blob = repo.git("rev-parse", "HEAD:menü.txt")
    (repo.top / ".git/objects" / blob[:2] / blob[2:]).unlink()
    (repo.top / "menü.txt").unlink()
    remote = {"url": str(tmp_path), "promisor": "true", "uploadpack": f"touch {tmp_path}/ran #"}
    for key, value in remote.items():
        repo.git("config", f"remote.origin.{key}", value)
    assert "git: " in everything(repo.top, "diff")
    assert not (tmp_path / "ran").exists()


# Through the server


def test_the_first_look_answers_a_plain_question(tmp_path, waterline):
    fill(tmp_path / "root/till")
    Repo(tmp_path / "root/other")
    write_files(tmp_path, {"root/till/new.py": ""})
    server = waterline()
    answers = {
        "who last changed till/billing.py": r'^{[^\n]*"Zoë"[^\n]*A new law',
        "who wrote line 1 of till/billing.py": r"Zoë 2026-02-01 1\) RATE = 21",
        "what changed in the latest commit of till/": r"(?s)menü.txt.*\+soup",
        "show the last 2 commits in till/": r"^.*Plan lunch.*\n.*Raise the tax\"}\n$",
        "which commit introduced DAYS in till/": r'"Start invoicing"',
        "what is uncommitted in till/": r"untracked: new.py",
    }
    for goal, answer in answers.items():
        assert re.search(answer, evidence_text(server.delegate(goal, capability="git-history"))), goal
    assert "Plan lunch" in evidence_text(server.delegate("who last changed till/menü.txt", capability="git-history"))


def test_a_goal_about_a_repository_in_a_folder_routes_to_its_commits(tmp_path, waterline):
    fill(tmp_path / "root/till")
    write_files(tmp_path, {"root/billing.py": "not the repository's"})
    server = waterline()
    latest = server.delegate("the last two commits that changed billing.py in till/")
    assert re.findall(r'"message":"([^"]+)', evidence_text(latest)) == ["Raise the tax", "Start invoicing"]
    counted = server.delegate("Count commits by author in till/", sql="SELECT count(*) FROM data")
    assert (counted["capability"], counted["rows"]) == ("git-history", [[3]])


def test_a_repository_in_a_second_root_is_read_up_to_that_root(tmp_path, waterline):
    repo = Repo(tmp_path / "second")
    repo.commit("Both", {"web/app.py": "mine\n", "pay.txt": "payroll\n"})
    server = waterline(flags=["--root", repo.top / "web"])
    shown = evidence_text(server.delegate(f"what changed in the latest commit of {repo.top}/web/"))
    assert "+mine" in shown and "pay" not in shown


def test_the_released_parameters_keep_working(repo, waterline):
    server = waterline()
    filters = {"file": "billing.py", "author": "Z", "after": "2026-01", "until": "now", "code": "21", "branch": "main"}
    calls = {
        "list_commits": filters | {"n": 5},
        "list_touched_files": {"path": "billing.py", "limit": 1},
        "show_diff": {"commit": "HEAD~", "path": "billing.py"},
        "blame_lines": {"path": "billing.py", "lines": "1,2"},
    }
    for tool, args in calls.items():
        assert "Zoë" in evidence_text(server.delegate("look", capability="git-history", tool=tool, args=args)), tool


def test_who_changed_a_document_is_a_question_for_git_and_what_it_says_is_not(waterline):
    server = waterline()
    (server.root / "guide.md").write_text("By Ana\n")
    goals = ["who last touched guide.md", "when was guide.md last modified", "who is named as the author in guide.md"]
    cards = [server.find(goal)["matches"][0]["capability"] for goal in goals]
    assert cards == ["git-history", "git-history", "file-reader"]
