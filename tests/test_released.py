"""What 0.1.0 replied and stored still holds: a program written against it keeps working."""

import json
import shutil
from pathlib import Path

import scripted_mcp
from harness import evidence_text
from released import collect
from scripted_mcp import entry

STORED = Path(__file__).parent / "stored"
EXACT_KEYS = ("http", "status", "code", "retry", "type", "check", "state")  # programs branch on their values
LIST_KEYS = ("type", "name")  # what tells the items of a list apart


def kind(value):
    return float if type(value) is int else type(value)


def counterpart(item, items):
    """The item of a new list that stands for an old one."""
    label = next((key for key in LIST_KEYS if isinstance(item, dict) and key in item), None)
    alike = [other for other in items if not label or other.get(label) == item[label]]
    return min(alike, key=lambda other: len(list(losses(item, other, ""))), default=None)


def losses(old, new, path):
    """Each key, type and code of an old reply that a new one lacks."""
    if kind(old) is not kind(new):
        yield f"{path} was {old!r}, and is {new!r}"
    elif isinstance(old, dict):
        for key, value in old.items():
            if key not in new or (key in EXACT_KEYS and isinstance(value, (str, int)) and new[key] != value):
                yield f"{path}.{key} was {value!r}, and is {new.get(key, 'gone')!r}"
            elif not path.endswith(".inputSchema") or key != "required":  # to require less breaks nobody
                yield from losses(value, new[key], f"{path}.{key}")
    elif isinstance(old, list):
        for item in old:
            yield from losses(item, counterpart(item, new), f"{path}[]")


def heads(replies):
    """The first line of each text form: the status, code, handle, card and tools."""
    return {name: reply["text"].partition("\n")[0] for name, reply in replies.items() if "text" in reply}


def test_every_key_code_and_text_form_of_the_released_replies_survives(tmp_path):
    old = json.loads((STORED / "replies-0.1.0.json").read_text())
    new = collect(tmp_path)
    assert "\n".join(losses(old, new, "")) == ""
    assert heads(new) == heads(old)
    for name in ("find ok", "delegate whole", "expand lines", "expand page", "pending"):
        assert new[name]["text"] == old[name]["text"]


def test_a_lost_key_or_a_changed_code_is_noticed():
    old = {"code": "draft", "rows": [{"n": 1}]}
    assert len(list(losses(old, {"code": "other", "rows": [{"m": 1}]}, ""))) == 2


def test_a_released_note_opens(waterline):
    server = waterline()
    shutil.copytree(STORED / "notes-1", server.root / ".waterline" / "notes")
    (server.root / "fees.txt").write_text("The mooring fee is 18 euros.\n")
    listed = evidence_text(server.delegate("list my notes"))
    assert "The fee is charged for each night." in listed
    assert "of which 0 stale" in listed


def test_a_released_imported_card_runs_and_is_known_to_a_later_import(waterline):
    server = waterline({}, serve=False)
    shutil.copytree(STORED / "imported", server.home / "capabilities", dirs_exist_ok=True)
    config = server.home / "capabilities" / "mcp.json"
    config.write_text(config.read_text().replace("SCRIPT", scripted_mcp.__file__).replace("PYTHON", entry()["command"]))
    assert '"text": "hello"' in server.shell("delegate", "x", "--tool", "echo", "--args", '{"text": "hello"}').stdout
    assert server.shell("import", config).returncode == 0
    assert sorted(path.name for path in config.parent.glob("*.md")) == ["harbour.md"]
