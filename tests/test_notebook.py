"""Notes: writing them, their staleness, and the files that they may touch."""

import contextlib
import hashlib
import random

import pytest

from capabilities.common.errors import ToolError
from codebase.notes import parse_note
from file_trees import write_files
from harness import evidence_text, run_script

FINDING = "Tax is rounded for each line."


@pytest.fixture
def root(tmp_path):
    write_files(tmp_path, {"root/tax.py": "def add_tax(): ...\n", "root/.env": "KEY=1", "outside.md": "private"})
    succeed(tmp_path / "root", "write", "--name=Tax rounding", f"--text={FINDING}", "--file=tax.py")
    return tmp_path / "root"


def succeed(root, *words, script="notebook.py"):
    done = run_script(script, *words, cwd=root)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def fail(root, *words):
    done = run_script("notebook.py", *words, cwd=root)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    return done.stderr


def stored(root):
    return {file.name: file.read_text() for file in (root / ".waterline/notes").iterdir()}


def test_a_note_is_plain_markdown_with_a_format_and_hashes(root):
    front = "---\nformat: 1\nfiles:\n- tax.py sha256:HASH\n---\n"
    digest = hashlib.sha256((root / "tax.py").read_bytes()).hexdigest()[:16]
    assert stored(root) == {"tax-rounding.md": front.replace("HASH", digest) + FINDING + "\n"}
    assert succeed(root, "list")[1:] == [f"tax-rounding (tax.py): {FINDING}"]


def test_a_note_goes_stale_when_its_file_changes_until_it_is_edited(root):
    write_files(root, {"tax.py": "def add_tax(): ...\r\n"})
    assert succeed(root, "list")[0].endswith("0 stale")
    write_files(root, {"tax.py": "def add_vat(): ...\n"})
    assert succeed(root, "list")[1] == f"tax-rounding (tax.py; stale: tax.py changed): {FINDING}"
    succeed(root, "edit", "--name=tax rounding")
    assert succeed(root, "list")[1] == f"tax-rounding (tax.py): {FINDING}"


def test_a_note_whose_files_are_gone_points_nowhere_and_can_be_tied_again(root):
    (root / "tax.py").rename(root / "vat.py")
    assert "stale, points nowhere: tax.py is gone" in succeed(root, "list")[1]
    assert "`files` sets" in fail(root, "edit", "--name=tax-rounding")
    assert succeed(root, "edit", "--name=tax-rounding", f"--file={root}/vat.py")[1].startswith("tax-rounding (vat.py)")


def test_the_list_puts_fitting_notes_first_and_then_stale_ones(root):
    succeed(root, "write", "--text=Retries back off.")
    write_files(root, {"tax.py": ""})
    assert succeed(root, "list")[1].startswith("tax-rounding")
    assert succeed(root, "list", "--query=what did we note on retrying")[1].startswith("retries-back-off")


def test_an_edit_replaces_a_passage_and_shows_what_was_there(root):
    lines = succeed(root, "edit", "--name=tax-rounding.md", "--old=each line", "--text=the total")
    assert lines[1:] == ["tax-rounding (tax.py): Tax is rounded for the total.", f"Before: {FINDING}"]


def test_notes_without_names_never_clash(root):
    for _ in range(2):
        succeed(root, "write", "--text=--- Größe\n---")
    assert set(stored(root)) == {"tax-rounding.md", "größe.md", "größe-2.md"}


def test_a_note_can_be_deleted(root):
    succeed(root, "delete", "--name=tax-rounding")
    assert stored(root) == {}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["write", "--name=tax-rounding", "--text=x"], "already"),
        (["write", "--text= "], "needs text"),
        (["write", "--text=" + "x " * 60_000], "at most"),
        (["write", "--name=../../../escaped", "--text=x"], "cannot name"),
        (["write", "--text=x", "--file=../outside.md"], "outside the project"),
        (["write", "--text=x", "--file=link-out"], "outside the project"),
        (["write", "--text=x", "--file=.env"], "secrets"),
        (["write", "--text=x", "--file=link-to-secret"], "secrets"),
        (["write", "--text=x", "--file=runs/raw"], "secrets"),
        (["write", "--text=x", "--file=nope.py"], "not a file"),
        (["edit", "--name=tax-rounding", "--text="], "needs text"),
        (["edit", "--name=tax-rounding", "--old=absent", "--text=x"], "not 0 times"),
        (["edit", "--name=nope", "--text=x"], "The notes are: tax-rounding"),
        (["edit", "--name=../../../outside", "--text=x"], "cannot name"),
        (["delete", "--name=../../../outside.md"], "cannot name"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_refused_call_says_why_and_changes_nothing(root, words, message):
    write_files(root, {"runs/owner.key": "", "runs/raw": ""})
    (root / "link-out").symlink_to("../outside.md")
    (root / "link-to-secret").symlink_to(".env")
    before = stored(root)
    assert message in fail(root, *words)
    assert stored(root) == before and sorted(file.name for file in root.parent.iterdir()) == ["outside.md", "root"]


def test_a_root_that_cannot_hold_notes_says_so(tmp_path):
    write_files(tmp_path, {".waterline": "a file"})
    assert "Cannot write in .waterline/notes" in fail(tmp_path, "write", "--text=x")


def test_links_cannot_lead_the_notebook_out_of_the_root(root):
    (root / ".waterline/notes/link.md").symlink_to(root.parent / "outside.md")
    assert "link.md: it is a link" in succeed(root, "list")[1]
    assert "it is a link" in fail(root, "edit", "--name=link", "--text=x")
    (root / ".waterline").rename(root.parent / "moved")
    (root / ".waterline").symlink_to("../moved")
    assert "through a link" in fail(root, "write", "--text=x")
    assert "through a link" in fail(root, "delete", "--name=tax-rounding")


def test_notes_that_a_person_wrote_are_read_and_their_additions_kept(root):
    by_hand = "---\r\ntags:\r\n  - money\r\nfiles:\r\n  - ./tax.py\r\n---\r\nCafé\r\n".encode("utf-16")
    write_files(root / ".waterline/notes", {"My Note.md": by_hand, "bare.md": "Just text"})
    write_files(root / ".waterline/notes", {"peek.md": "---\nfiles:\n- ../outside.md sha256:0\n---\nx"})
    assert succeed(root, "list")[1:4] == [
        "My Note (tax.py; stale: tax.py has no hash): Café",
        "peek (../outside.md; stale, points nowhere: ../outside.md is off limits): x",
        "bare (tied to no file): Just text",
    ]
    succeed(root, "edit", "--name=My Note")
    assert stored(root)["My Note.md"].startswith("---\nformat: 1\ntags:\n  - money\nfiles:\n- tax.py sha256:")


def test_a_note_in_a_later_format_is_named_and_left_alone(root):
    write_files(root / ".waterline/notes", {"later.md": "---\nformat: 2\n---\nx"})
    assert "later.md: it has format 2" in succeed(root, "list")[1]
    assert "format 2" in fail(root, "edit", "--name=later", "--text=y")


@pytest.mark.parametrize("words", [("describe", "tax.py"), ("find", "who calls add_tax"), ("find", "adding taxes")])
def test_the_navigator_prints_a_files_notes_unasked(root, words):
    assert f'Note "tax-rounding" on tax.py: {FINDING}' in succeed(root, *words, script="code_navigator.py")
    write_files(root, {"tax.py": "def add_tax(rate): ...\n"})
    stale = f'Note "tax-rounding" on tax.py (stale: tax.py changed): {FINDING}'
    assert stale in succeed(root, *words, script="code_navigator.py")


def test_whatever_is_read_as_a_note_is_saved_without_loss():
    chance = random.Random(1)
    lines = [
        "---",
        "---",
        "format: 1",
        "files:",
        "- a b.py sha256:0f",
        "  - x",
        "tags: y",
        "",
        "text: é",
        "# c",
        "-",
        ":",
    ]
    for _ in range(2000):
        with contextlib.suppress(ToolError):
            note = parse_note("n", "---\n" + "\n".join(chance.choices(lines, k=chance.randrange(9))))
            assert parse_note("n", note.markdown()) == note


def test_writing_asks_nobody_and_deleting_asks(root, waterline):
    server = waterline(root=root)
    written = server.delegate("save a note", tool="write_note", args={"text": "- Retries back off.", "files": "tax.py"})
    assert written["status"] == "ok"
    assert "Retries back off" in evidence_text(server.delegate("what notes do we have on retries"))
    deleting = server.delegate("delete the note", tool="delete_note", args={"name": "retries-back-off"})
    assert deleting["status"] == "pending" and "retries-back-off.md" in stored(root)
    server.decide("approve")
    assert server.expand(deleting["handle"])["status"] == "ok" and list(stored(root)) == ["tax-rounding.md"]


def test_a_goal_that_names_a_file_reaches_the_notebook_and_its_notes_come_first(root, waterline):
    server = waterline(root=root)
    (root / "fee.py").write_text("FEE = 2\n")
    goals = ["save a note: the fee is set in fee.py", "make a note that fee.py is generated"]
    assert [server.delegate(goal)["tools"][0].split("(")[0] for goal in goals] == ["write_note"] * 2
    note = {"name": "zero", "text": "Never zero.", "files": "fee.py"}
    assert server.delegate(goals[0], tool="write_note", args=note)["status"] == "ok"
    for file, first in (("fee.py", "zero"), ("tax.py", "tax-rounding")):
        assert evidence_text(server.delegate(f"what notes do we have on {file}")).splitlines()[1].startswith(first)
