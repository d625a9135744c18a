"""Looks after the files of a folder of cards.

get, put and delete read {"name", "data", "match", "none_match"} on standard input: the last two are the If-Match and
If-None-Match headers, and bytes travel as Latin-1 text. git prints each card's state. install fills a new folder.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json
from capabilities.engine.cards.files import Expected, delete_card, etag, existing_path, git_states, save_card
from capabilities.engine.cards.shipped import install
from script import run


def edit(folder: Path, action: str, request: Json) -> Json:
    name = request["name"]
    if action == "get":
        data = existing_path(folder, name).read_bytes()
        return {"data": data.decode("latin-1"), "etag": etag(data)}
    data = request.get("data", "").encode("latin-1")
    expected = Expected(request.get("match"), request.get("none_match"))
    if action == "put":
        save_card(folder, name, data, expected)
    else:
        delete_card(folder, name, expected)
    return {"etag": etag(data)}


def act(folder: Path, action: str) -> Json:
    if action == "git":
        return git_states(folder)
    if action == "install":
        install(folder)
        return {}
    try:
        return edit(folder, action, json.loads(sys.stdin.buffer.read()))
    except Failure as failure:
        return {"failure": {"code": failure.code, "summary": failure.summary}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("action", choices=["get", "put", "delete", "git", "install"])
    options = parser.parse_args()
    print(json.dumps(act(options.folder, options.action)))


if __name__ == "__main__":
    run(main)
