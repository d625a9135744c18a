"""Which files of a folder count as the project's."""

import os
import random
import shutil
import subprocess

import pytest

from capabilities.common.errors import ToolError
from codebase import project_files
from codebase.gitignore import is_ignored, parse_rules
from codebase.project_files import list_project
from file_trees import write_files
from harness import clean_env


def listed(root, files):
    write_files(root, files)
    return {path for path in list_project(root).files if not path.endswith(".gitignore")}


@pytest.mark.parametrize(
    ("pattern", "path", "ignored"),
    [
        ("*.log", "a/b/x.log", True),
        ("/x.log", "a/x.log", False),
        ("a/*.log", "a/b/x.log", False),
        ("a/**/x.log", "a/x.log", True),
        ("**/b/x.log", "a/b/x.log", True),
        ("a/**", "a", False),
        ("build/", "build", False),
        ("*.py[cod]", "x.pyc", True),
        ("[!a-c]x", "bx", False),
        ("[[:digit:]]x", "7x", True),
        ("\\#x", "#x", True),
        ("#x", "#x", False),
        ("x  ", "x", True),
        ("x\\ ", "x ", True),
        ("[x", "[x", False),
        ("*.log\n!keep.log", "keep.log", False),
        ("*a" * 40 + "b", "a" * 200, False),
    ],
)
def test_a_pattern_means_what_it_means_to_git(pattern, path, ignored):
    assert is_ignored(parse_rules(pattern), path, is_folder=False) == ignored


def test_nested_ignore_files_and_negation_work_without_git(tmp_path):
    files = dict.fromkeys(["a.gen", "src/b.gen", "src/keep.gen", "src/local.py", "local.py", "out/keep.gen"], "")
    rules = {".gitignore": "\ufeff*.gen\r\nout/\r\n!out/keep.gen\r\n", "src/.gitignore": "!keep.gen\n/local.py\n"}
    assert listed(tmp_path, {**files, **rules}) == {"src/keep.gen", "local.py"}


def test_a_root_inside_a_repository_takes_its_rules(tmp_path):
    write_files(tmp_path, {".git/info/exclude": "mine.py", ".gitignore": "/app/gen/\n/scratch/\n*.log"})
    files = dict.fromkeys(["a.py", "mine.py", "gen/b.py", "c.log"], "")
    assert listed(tmp_path / "app", files) == {"a.py"}
    assert listed(tmp_path / "scratch", files) == set(files)


def test_secrets_artifacts_and_installed_code_are_left_out(tmp_path):
    hidden = [".env", "deploy/Server.PEM", ".ssh/config", "runs/owner.key", "runs/x/raw", "node_modules/a/i.js"]
    hidden += ["env/pyvenv.cfg", "env/bin/tool.py", ".git/config"]
    assert listed(tmp_path, dict.fromkeys(["app.py", *hidden], "")) == {"app.py"}


def test_links_and_pipes_are_not_followed_and_links_that_lead_out_are_named(tmp_path):
    root = tmp_path / "root"
    write_files(tmp_path, {"outside/x.py": "", "root/app.py": "", "root/.env": ""})
    for name, target in {"out": "../outside", "x.py": "../outside/x.py", "loop": ".", "env.txt": ".env"}.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.py")
    listing = list_project(root)
    assert (set(listing.files), set(listing.problems)) == ({"app.py"}, {"out", "x.py"})


def test_a_folder_with_too_many_files_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(project_files, "MAX_FILES", 2)
    with pytest.raises(ToolError, match="smaller root"):
        listed(tmp_path, dict.fromkeys("abc", ""))


@pytest.mark.skipif(not shutil.which("git"), reason="needs git to compare with")
def test_random_rules_leave_the_same_files_as_git(tmp_path):
    chance = random.Random(1)
    folders = ["", "a/", "b/", "a/b/", "a/ab/", "b/a/b/"]
    write_files(tmp_path, {folder + name: "" for folder in folders for name in ("x.c", "ax", "ba.c", "-")})
    globs = ["a", "b", "*", "**", "*.c", "a*", "?", "[ab]", "[!a]*", "x.?", "*a*", "\\a", "[a-]", "[", "[]a]x", "[b-a]"]
    options = {"cwd": tmp_path, "env": clean_env(tmp_path), "check": True, "capture_output": True, "text": True}
    subprocess.run(["git", "init", "--template="], **options)

    def rule():
        pattern = "/".join(chance.choices(globs, k=chance.randint(1, 3)))
        return chance.choice(["", "", "/", "!", "!/"]) + pattern + chance.choice(["", "", "/", " "])

    for _ in range(150):
        rules = {folder + ".gitignore": "\n".join(rule() for _ in range(3)) for folder in ("", "a/")}
        write_files(tmp_path, rules)
        expected = subprocess.run(["git", "ls-files", "--others", "--exclude-standard"], **options).stdout.split()
        assert set(list_project(tmp_path).files) == set(expected), rules
