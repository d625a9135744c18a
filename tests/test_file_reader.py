"""file-reader and read_file.py."""

import gzip
import re
import subprocess
import sys

import pytest

from documents.sources import file_source, text_of
from file_trees import write_files
from harness import SAMPLES, TOOLS, clean_env, evidence_text, run_script
from pdf_sample import make_pdf, needs_pdftotext


@pytest.fixture
def read(tmp_path):
    def run(name, data):
        (tmp_path / name).write_bytes(data)
        return run_script("read_file.py", name, cwd=tmp_path)

    return run


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("app.log", "one\r\n\r\n\x1b[31mthree\x1b[0m\x0c 10%\r100%\n\nno end"),
        ("data.csv", 'a;b\n"1\n2";3\n'),
        ("data.json", '{"a":  [1,\n2]}'),
        ("page.jinja", "<!doctype html>\n<p>{{ name }}</p>\n"),
        ("empty.txt", ""),
    ],
)
def test_text_comes_byte_for_byte(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    command = [sys.executable, TOOLS / "read_file.py", tmp_path / name]
    assert subprocess.check_output(command, env=clean_env(tmp_path)) == text.encode()


@pytest.mark.parametrize("name", ["page.html", "PAGE.HTM", "page.html.gz", "page"])
def test_a_saved_page_comes_as_its_visible_text(read, name):
    page = '<html><meta charset="koi8-r"><script>x</script><h1>Цены</h1>5'.encode("koi8-r")
    assert read(name, gzip.compress(page) if name.endswith(".gz") else page).stdout == "# Цены\n5\n"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"\x89PNG\r\n\x1a\n" + bytes(1226), "1,234 bytes of binary data (PNG image)"),
        (b"PK\x03\x04" + bytes(50), "damaged zip"),
        (bytes(range(256)), "256 bytes of binary data (unknown format)"),
        (gzip.compress(b"line\n" * 99)[:-12], "damaged gzip"),
    ],
    ids=["image", "zip", "unknown", "cut"],
)
def test_what_is_not_text_is_described_and_not_shown(read, data, words):
    done = read("file.log", data)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert words in done.stderr


def test_a_wrong_path_says_what_is_wrong(tmp_path):
    assert "does not exist" in run_script("read_file.py", "nowhere.txt", cwd=tmp_path).stderr


@needs_pdftotext
def test_a_pdf_gives_its_text_or_the_reason_why_not(read):
    assert read("a.pdf", make_pdf("Notice is 30 days")).stdout == "## Page 1\nNotice is 30 days\n"
    assert "perhaps a scan" in read("b.pdf", make_pdf("")).stderr
    assert "cannot read" in read("c.pdf", b"%PDF-1.4 and no more").stderr


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("cp1252", "\r")])
def test_evidence_has_the_line_numbers_of_the_file(waterline, encoding, end):
    server = waterline()
    lines = ["", "all is well"] * 2000
    lines[3210] = "the café's boiler burst"
    (server.root / "app.log.gz").write_bytes(gzip.compress(end.join(lines).encode(encoding)))
    reply = server.delegate("what happened to the boiler in app.log.gz?")
    assert reply["capability"] == "file-reader"
    assert lines[3210] in evidence_text(reply)
    assert evidence_text(server.expand(reply["handle"], lines="3211")).strip() == lines[3210]


def test_the_sample_log_gives_the_cause_of_its_failure(waterline):
    reply = waterline().text("delegate", goal=f'why did the deploy fail in "{SAMPLES / "deploy.log"}"?')
    assert "cannot create unique index customers_email_key" in reply


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("".join(f"\rmodel.bin {percent}%" for percent in range(101)), 1),
        ("\rworking" * 50_000 + "\ndone", 2),
        ("share\rAna,40%\rBen,10%\rCy,50%", 4),
    ],
    ids=["bar", "spinner", "old Mac"],
)
def test_only_the_carriage_returns_of_old_mac_files_end_lines(tmp_path, text, lines):
    (tmp_path / "a.log").write_bytes(text.encode())
    assert len("".join(text_of(file_source(tmp_path / "a.log"), "")).split("\n")) == lines


def test_the_note_on_windows_1252_follows_the_last_line(read, tmp_path):
    lines = read("a.txt", "one\nКофе".encode("cp1251")).stdout.splitlines()
    assert lines[:2] == ["one", "Êîôå"]
    assert re.fullmatch("Note: a.txt .*Windows-1252.*`encoding`.*", lines[2])
    assert run_script("read_file.py", "a.txt", "--encoding=cp1251", cwd=tmp_path).stdout == "one\nКофе"


def test_several_files_come_under_their_names_and_one_that_fails_is_named(tmp_path):
    write_files(tmp_path, {"a.log": "one", "b.log": "two\n"})
    done = run_script("read_file.py", "a.log", "gone.log", tmp_path / "b.log", cwd=tmp_path)
    cause = "gone.log does not exist. Check the name and the folder.\n"
    assert done.stdout == f"# File: a.log\none\n# File: gone.log\nNote: {cause}# File: b.log\ntwo\n"
    assert (done.returncode, done.stderr) == (1, cause)


def test_a_small_text_file_loads_no_other_reader(tmp_path):
    (tmp_path / "a.txt").write_text("text")
    loaded = run_script("read_file.py", "a.txt", cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert set(re.findall(r"documents\.\w+", loaded)) == {"documents.sources", "documents.formats"}


@pytest.mark.parametrize("count", [1, 400])
def test_a_reply_says_once_that_a_file_was_read_as_windows_1252(waterline, count):
    server = waterline()
    filler = "Der Vertrag läuft bis März, und dann noch ein ganzes Jahr.\n" * count
    (server.root / "plan.txt").write_bytes(f"{filler}The budget is 4200.\n{filler}".encode("cp1252"))
    assert server.text("delegate", goal="what is the budget in plan.txt").count("Windows-1252") == 1
