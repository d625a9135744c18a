"""Looks after the files of a folder of cards, for the server.

get, put and delete read {"name", "data", "match", "none_match"} on standard input: the last two are the If-Match and
If-None-Match headers, and bytes travel as Latin-1 text. git prints each card's state. install fills a new folder.
"""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from cardfile.files import MAX_BYTES, NAME, NAME_RULE, SIZE_RULE, etag
from script import run

Json = dict[str, Any]
SHIPPED = Path(__file__).resolve().parent.parent
GIT_SECONDS = 5
GIT_LISTS = (  # a later list overrules an earlier one
    ("untracked", ["ls-files", "--others"]),
    ("clean", ["ls-files"]),
    ("modified", ["diff", "--name-only", "--relative", "--cached"]),
    ("modified", ["ls-files", "--modified"]),
)


def refusal(code: str, summary: str) -> Json:
    return {"failure": {"code": code, "summary": summary}}


def is_stale(request: Json, data: bytes | None) -> bool:
    """Whether the file is not in the state that the request's conditions expect."""
    current = () if data is None else ("*", etag(data), etag(data).strip('"'))
    match = request.get("match")
    return (match is not None and match.removeprefix("W/") not in current) or request.get("none_match") in current


def save(path: Path, data: bytes) -> None:
    """Replace a file whole or not at all, keeping its permissions, and through a link if it is one."""
    path = path.resolve()
    draft = path.with_name(f".{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def edit(folder: Path, action: str, request: Json) -> Json:
    name, sent = request["name"], request.get("data", "").encode("latin-1")
    if not NAME.fullmatch(name):
        return refusal("bad_request", NAME_RULE)
    if len(sent) > MAX_BYTES:
        return refusal("too_large", SIZE_RULE)
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)  # held until we exit, so that two saves take turns
    path = folder / f"{name}.md"
    data = path.read_bytes() if path.is_file() else None
    if data is None and action != "put":
        return refusal("not_found", f"There is no card {name}. GET /api/capabilities lists them.")
    if data is not None and action == "get":
        return {"data": data.decode("latin-1"), "etag": etag(data)}
    if is_stale(request, data):
        return refusal("stale", f"{name}.md is not the version that you had. Read it again, and merge.")
    save(path, sent) if action == "put" else path.unlink()
    return {"etag": etag(sent)}


def git_states(folder: Path) -> Json:
    """Each file's state. Without git, or outside a repository, there are none."""
    states: Json = {}
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        for state, words in GIT_LISTS:
            argv = ["git", "--no-optional-locks", *words, "-z", "--", "*.md"]
            listed = subprocess.run(argv, cwd=folder, capture_output=True, check=True, timeout=GIT_SECONDS).stdout
            states |= dict.fromkeys(filter(None, os.fsdecode(listed).split("\0")), state)
    return states


def install(folder: Path) -> Json:
    """Copy the shipped cards into a folder that does not exist yet, all at once."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        (draft := Path(scratch, folder.name)).mkdir()
        for card in SHIPPED.glob("*.md"):
            shutil.copyfile(card, draft / card.name)
        with contextlib.suppress(OSError):  # another process was quicker
            draft.rename(folder)
    return {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("action", choices=["get", "put", "delete", "git", "install"])
    options = parser.parse_args()
    if options.action in ("git", "install"):
        print(json.dumps((git_states if options.action == "git" else install)(options.folder)))
    else:
        print(json.dumps(edit(options.folder, options.action, json.loads(sys.stdin.buffer.read()))))


if __name__ == "__main__":
    run(main)
