"""The manual stays true, and the project keeps its shape."""

import re
import shutil
import subprocess
import sys

import pytest

from harness import REPO, SERVER, TOOLS, clean_env, evidence_text, run_script

README = (REPO / "README.md").read_text("utf-8")
HANDLE = re.compile(r"(?<=^ok )\w{8}")


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_commands_of_the_readme_print_what_it_shows(tmp_path):
    checkout, env = tmp_path / "checkout", clean_env(tmp_path, PATH=f"{tmp_path}:/usr/bin:/bin", WATERLINE_PORT="0")
    shutil.copytree(REPO / "capabilities", checkout / "capabilities", ignore=shutil.ignore_patterns("mcp.json"))
    shutil.copy(SERVER, checkout)
    (tmp_path / "python3").symlink_to(sys.executable)
    options = {"cwd": checkout, "env": env, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    examples = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)+)", README, re.MULTILINE)
    assert len(examples) == 3 and "    python3 server.py " in README
    with subprocess.Popen(["python3", "server.py"], **options) as server:
        try:
            real = {"8420": re.search(r":(\d+)/#key=", server.stdout.readline())[1]}
            for command, shown in examples:
                for sample, actual in real.items():
                    command = command.replace(sample, actual)
                printed = subprocess.run(["sh", "-c", command], check=True, **options).stdout
                assert HANDLE.sub("", printed) == HANDLE.sub("", shown)
                real[HANDLE.search(shown)[0]] = HANDLE.search(printed)[0]
        finally:
            server.terminate()


def test_the_card_in_the_manual_works(waterline):
    text = re.search(r"```markdown\n(.*?)```", (REPO / "docs/cards.md").read_text("utf-8"), re.DOTALL)[1]
    server = waterline({"grep": text})
    (server.root / "a.txt").write_text("one\ntodo: two\n")
    digest = server.delegate("find every TODO", args={"text": "TODO", "any_case": True})
    assert evidence_text(digest) == "./a.txt:2:todo: two\n"


def test_every_link_in_the_manual_leads_somewhere():
    for page in (REPO / "README.md", *REPO.glob("docs/*.md")):
        for link in re.findall(r"\]\((?!http)([\w./-]+)[)#]", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_every_command_among_the_scripts_has_help(tmp_path):
    commands = [path.name for path in TOOLS.glob("*.py") if '"__main__"' in path.read_text("utf-8")]
    assert (
        commands
        and [name for name in commands if "usage:" not in run_script(name, "--help", cwd=tmp_path).stdout] == []
    )


BENCHMARKS = [path for path in (REPO / "tests/bench").rglob("*.py") if '"__main__"' in path.read_text("utf-8")]


@pytest.mark.parametrize("script", BENCHMARKS, ids=lambda path: path.name)
def test_every_benchmark_finds_what_it_imports(script, tmp_path):
    command = [sys.executable, "-c", f"import {script.stem}"]
    done = subprocess.run(command, cwd=script.parent, env=clean_env(tmp_path), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
