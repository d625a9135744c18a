"""Turns the MCP servers that your editors use into cards.

Each server is started once, to list its tools. Its entry, secrets included, goes into capabilities/mcp.json. The exit
status is 0 if all were imported, 3 if some were, and 1 if none was.
"""

from __future__ import annotations

import argparse
import json
import signal
import sys
from pathlib import Path

from capabilities.engine.mcp.client.session import START_SECONDS
from capabilities.engine.mcp.importer.importing import import_servers
from script import run


def words(text: str) -> list[str]:
    command = json.loads(text)
    if not isinstance(command, list) or not command:
        raise ValueError(text)
    return [str(word) for word in command]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="default: each host's usual files")
    parser.add_argument("--home", type=Path, required=True, help="the folder that holds capabilities/")
    parser.add_argument("--command", type=words, default=["waterline", "mcp"], help="a JSON list that starts Waterline")
    parser.add_argument("--timeout", type=float, default=START_SECONDS, help="seconds for a server to answer")
    parser.add_argument("--root", type=Path, action="append", default=[], help="a folder to tell servers of")
    parser.add_argument("--trust", action="append", default=[], metavar="NAME", help="let its writes run unasked")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = options.home.absolute() / "capabilities"
    roots = [root.resolve() for root in options.root]
    status = import_servers(
        options.files, folder, options.command, roots=roots, trust=options.trust, seconds=options.timeout
    )
    sys.stdout.flush()
    sys.exit(status)


if __name__ == "__main__":
    run(main)
