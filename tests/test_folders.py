"""Listing, searching and comparing folders."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from capabilities.common.errors import Failure, ToolError
from compare_files import file_diff, folder_diff
from documents import folders, search
from documents.layout import layout_text, lead
from documents.queries import parse_query
from documents.search import print_search
from file_trees import write_files
from harness import evidence_text
from zip_samples import make_docx

TILL = {
    "README.md": "# Till\n[![CI](a.svg)](b)\n\nA cash [register](c) for stalls.\n\n## Install\npip\n",
    ".gitignore": "build/\n*.tmp\n",
    ".env": "TODO=dummy-secret\n",
    "src/cart.py": "# TODO tax\nx = toDouble(mastodon)\n\n# todo: tips\n",
    "src/web/app.ts": "raise KeyError\r\n// TODO(ana) terror\r\n",
    "src/logo.png": b"\x89PNG\r\n TODO",
    "build/out.js": "// TODO\n",
    "notes.tmp": "TODO\n",
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    write_files(tmp_path / "root/till", TILL)
    monkeypatch.chdir(tmp_path / "root")
    return tmp_path / "root"


@pytest.fixture
def find(root, capsys):
    """Gives the note, and each record as "file:line"."""

    def run(query, path="till", glob="", encoding="", ignored=False):
        print_search([path], parse_query(query), glob or parse_query(query).glob, encoding, ignored)
        printed = capsys.readouterr()
        note, *lines = (printed.out or printed.err).splitlines()
        run.records = [json.loads(line) for line in lines]
        return note, [f"{Path(record['file']).name}:{record['line']}" for record in run.records]

    return run


def test_a_folder_gives_its_size_the_lead_of_its_readme_and_its_entries(root):
    sizes = {name: len(content) for name, content in TILL.items() if name != ".env"}
    assert layout_text("till").splitlines() == [
        f"till/ holds {sum(sizes.values())} bytes in all (files: 7; folders: 3)",
        "Note: left out: secrets: 1.",
        "README.md: Till: A cash register for stalls.",
        "name,bytes,files,holds",
        "build/,8,1,out.js",
        f"src/,{sum(size for name, size in sizes.items() if name.startswith('src/'))},3,web/ cart.py logo.png",
        ".gitignore,13,1,",
        f"README.md,{sizes['README.md']},1,",
        "notes.tmp,5,1,",
    ]


@pytest.mark.parametrize(
    "readme",
    [
        "Till\n====\n\n.. image:: a.svg\n   :target: b\n\nA register.\n",
        '---\nid: 1\n---\n<h1 align="center">Till</h1>\r\n<!-- a\nb -->\r\n```\ncode\n```\nA register.\n# More\nNo',
    ],
)
def test_a_lead_has_no_markup(readme):
    assert lead(readme) == "Till A register."


@pytest.mark.parametrize(
    ("query", "hits"),
    [
        ("todo", "cart.py:1 cart.py:4 app.ts:2"),
        ("how many TODOs in", "cart.py:1 cart.py:4 app.ts:2"),
        ("how many TODOs, and in which file most", "cart.py:1 cart.py:4 app.ts:2"),
        ("count the TODOs in the *.ts files under", "app.ts:2"),
        ("find the errors in", "app.ts:1"),
        ("what went wrong in", "app.ts:1"),
        ("tax todo", "cart.py:1"),
        ("tax or tips", "cart.py:1 cart.py:4"),
        ("tax|tips", "cart.py:1 cart.py:4"),
        ('"o: TIP"', "cart.py:4"),
        ("which files mention 'cash [' in", "README.md:4"),
        (r"/TODO\(\w+\) \w+$/", "app.ts:2"),
        ("/^# todo/i", "cart.py:1 cart.py:4"),
        ("search for /^$/ in", "README.md:3 README.md:5 cart.py:3"),
        ("toDouble()", "cart.py:2"),
        (r"todo\((nobody|\w+)\)|\btodo.*tips", "cart.py:4 app.ts:2"),
        (r"\bTODO\b.*TIP", ""),
    ],
)
def test_a_search_finds_words_a_phrase_a_pattern_or_what_a_goal_asks_for(find, query, hits):
    assert find(query)[1] == hits.split()


def test_a_goal_about_the_folder_itself_is_no_search():
    assert parse_query("what is the repo and how is it laid out?") is None


def test_records_follow_one_note_that_says_what_was_skipped(find):
    note, _ = find("tax")
    assert find.records == [{"file": "till/src/cart.py", "line": 1, "text": "# TODO tax"}]
    assert note.startswith("Note: lines with tax: 1, in 1 of 4 files.")
    assert "secrets: 1; ignored: 2 (build/, notes.tmp); not text: 1 (src/logo.png)" in note


def test_lines_that_have_only_some_of_the_words_are_owned_up_to(find):
    assert "with fewer of the words: 2" in find("todo tax")[0]
    assert find("tax refund")[0].startswith("Note: no line has tax and refund.")
    assert find("refund")[0].startswith("No line has refund. Files searched: 4.")


@pytest.mark.parametrize(
    ("glob", "files"),
    [("*.py", "cart.py"), (".ts", "app.ts"), ("**/*.{py,ts}", "cart.py app.ts"), ("till/src/*.py", "cart.py"),
     ("src/web/", "app.ts"), ("!*.py", "app.ts"), ("*.md, *.ts", "app.ts")],
)  # fmt: skip
def test_a_glob_narrows_the_search(find, glob, files):
    assert {hit.partition(":")[0] for hit in find("todo", glob=glob)[1]} == set(files.split())


def test_ignored_files_are_searched_on_request_or_where_there_is_nothing_else(find, root):
    assert {"out.js:1", "notes.tmp:1"} < set(find("todo", ignored=True)[1])
    write_files(root, {".git/HEAD": "", ".gitignore": "*.log", "logs/.gitkeep": "", "logs/a.log": "ERROR\n"})
    assert find("error", "logs")[1] == ["a.log:1"]


def test_documents_and_other_encodings_are_searched(find, root):
    write_files(root, {"docs/a.txt": "one\nКофе".encode("cp1251"), "docs/b.txt": "Café".encode("utf-16")})
    make_docx(root / "docs/c.docx", "<w:p><w:t>a</w:t></w:p><w:p><w:t>CAFE</w:t></w:p>")
    note, hits = find("cafe", "docs")
    assert hits == ["b.txt:1", "c.docx:2"]
    assert "Windows-1252: 1 (docs/a.txt)" in note
    assert find("кофе", "docs", encoding="cp1251")[1] == ["a.txt:2"]


def test_a_cut_search_says_so_and_a_long_line_shows_its_match(find, root, monkeypatch):
    monkeypatch.setattr(search, "MAX_HITS", 2)
    monkeypatch.setattr(search, "MAX_BLOCK", 100_000)
    assert "stopped at 2 lines" in find("todo")[0]
    write_files(root, {"min/a.js": "x " * 300_000 + "needle " + "y " * 300_000 + "needle\nneedle"})
    assert find("needle", "min")[1] == ["a.js:1", "a.js:2"]
    assert re.fullmatch("…(x ){50}needle [y ]+…", find.records[0]["text"])


def test_a_bad_pattern_is_a_clear_error():
    with pytest.raises(ToolError, match="pattern is not valid"):
        parse_query("/(/")


def test_no_tree_of_links_and_secrets_brings_a_secret_out(tmp_path, root, capsys):
    rng = random.Random(5)
    write_files(tmp_path, {"outside/README.md": "dummy-secret"})
    names = ["README.md", "a", "b", "loop"]
    targets = [*names, "../../outside", "../../outside/README.md", ".env", ".ssh/id", "loop/../a", ".", "runs/raw"]
    for number in range(40):
        folder = root / f"tree{number}"
        secrets = dict.fromkeys([".env", ".ssh/id", "runs/owner.key", "runs/raw", "deep/x.pem"], "dummy-secret")
        write_files(folder, {**secrets, "plain.txt": "dummy-public"})
        os.mkfifo(folder / "pipe")
        for name in names:
            (folder / name).symlink_to(rng.choice(targets))
        print_search([str(folder)], parse_query("/dummy/"), "", "", ignored=rng.random() < 0.5)
        shown = [capsys.readouterr().out, layout_text(str(folder)), *folder_diff(str(folder), "till", "")]
        assert "dummy-public" in shown[0]
        assert "dummy-secret" not in "".join(shown)
    with pytest.raises(Failure, match="holds secrets"):
        layout_text(str(folder / ".ssh"))


def test_a_folder_that_cannot_be_read_names_its_cause(root, monkeypatch):
    def scandir(path, real=os.scandir):
        if Path(path).name == "src":
            raise PermissionError(1, "Operation not permitted")
        return real(path)

    monkeypatch.setattr(folders.os, "scandir", scandir)
    assert "Operation not permitted: 1 (src/)" in layout_text("till")
    with pytest.raises(ToolError, match="till/src/ cannot be read: Operation not permitted. Give Waterline access"):
        layout_text("till/src")


def test_a_walk_that_is_cut_says_so(root, monkeypatch):
    monkeypatch.setattr(folders, "MAX_ENTRIES", 3)
    assert "all beyond 3 entries" in layout_text("till")


def test_a_diff_turns_one_file_into_the_other(root):
    rng = random.Random(6)
    for _ in range(5):
        before, after = ("".join(rng.choices(["a\n", "b\n", "c\fd\n", "\n", "é\n"], k=30)) for _ in range(2))
        write_files(root, {"old.txt": before, "new.txt": after})
        patch = "".join(file_diff("old.txt", "new.txt", "")).partition("\n")[2]
        subprocess.run(["patch", "-s", "old.txt"], input=patch.encode(), check=True)
        assert (root / "old.txt").read_bytes() == after.encode()


def test_files_that_differ_only_in_how_they_were_saved_say_so(root):
    write_files(root, {"a.txt": "é\nb\n", "b.txt": "é\r\nb".encode("utf-16")})
    assert "have the same text" in "".join(file_diff("a.txt", "b.txt", ""))


def test_two_folders_differ_by_their_files(root):
    write_files(root, {"a/same": "1", "b/same": "1", "a/x/gone": "", "a/port": "80\n", "b/port": "81\n"})
    assert "".join(folder_diff("a", "b", "")).splitlines() == [
        "Only in a/: x/gone",
        "diff --git a/a/port b/b/port",
        "--- a/a/port",
        "+++ b/b/port",
        "@@ -1 +1 @@",
        "-80",
        "+81",
    ]


def test_the_note_names_the_files_with_the_most_hits(find, root):
    write_files(root, {"till/b.py": "# TODO\n" * 20})
    assert "Most: till/b.py 20, till/src/cart.py 2, till/src/web/app.ts 1." in find("todo")[0]


def test_a_goal_alone_reaches_the_right_tool(waterline, root):
    write_files(root, {"logs/api.log": "INFO ok\n", "logs/db.log": "ERROR disk full\n"})
    server = waterline()
    expected = {
        "what is the till/ repo and how is it laid out?": ("list_folder", "A cash register"),
        "find the errors in logs/": ("search_files", '{"file":"logs/db.log","line":1,"text":"ERROR disk full"}'),
        "how many TODOs in till/src/": ("search_files", "TODOs: 3, in 2 of 2 files"),
        "find the error in logs/api.log and logs/db.log": ("read_file", "# File: logs/db.log\nERROR disk full"),
        "what differs between logs/api.log and logs/db.log": ("compare_files", "-INFO ok\n+ERROR disk full"),
        "search logs/db.log for errors and list the differences": ("read_file", "ERROR disk full"),
    }
    for goal, (tool, answer) in expected.items():
        reply = server.delegate(goal)
        assert reply["calls"][0].startswith(tool), goal
        assert answer in evidence_text(reply)


@pytest.mark.parametrize(
    ("goal", "text"),
    [
        ("read a.txt in logs/", "inner"),
        ("read `a.txt` from the logs folder", "inner"),
        ("in logs/, read b.txt", "only inside"),
        ("read a.txt", "outer"),
    ],
)
def test_a_file_that_is_said_to_be_in_a_folder_is_read_there(waterline, root, goal, text):
    write_files(root, {"a.txt": "outer", "logs/a.txt": "inner", "logs/b.txt": "only inside"})
    reply = waterline().delegate(goal)
    assert (evidence_text(reply).strip(), reply["notes"]) == (text, [])


def test_hits_that_do_not_fit_are_counted_by_file_and_their_line_numbers_are_not_summed(waterline, root):
    write_files(root, {f"many/{name}.py": "import zebra\n" * 40 for name in "abcdefgh"})
    reply = waterline().delegate("", tool="search_files", args={"path": "many", "query": "zebra"})
    assert reply["overview"]["text"].count(".py x40") == 8
    assert "sum" not in reply["overview"]["text"]


def test_one_call_counts_the_hits_by_file(waterline, root):
    sql = "SELECT file, count(*) FROM data GROUP BY 1 ORDER BY 2 DESC"
    reply = waterline().delegate("count them in till/", tool="search_files", query="/(?i)todo\\b/", sql=sql)
    assert reply["rows"] == [["till/src/cart.py", 2], ["till/src/web/app.ts", 1]]


def test_a_large_reply_keeps_the_note_the_lead_and_the_errors(waterline, root):
    write_files(root, {f"till/{number}.log": f"ERROR disk {number} is full\n" for number in range(300)})
    server = waterline()
    counted = server.text("delegate", goal="how many errors in till/", sql="SELECT count(*) FROM data")
    assert "Not searched: secrets: 1" in counted
    assert "A cash register" in server.text("delegate", goal="what is the till/ repo and how is it laid out?")
    assert "is full" in server.text("delegate", goal="find the errors in till/")
