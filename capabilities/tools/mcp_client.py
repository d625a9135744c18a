"""Calls the tools of other MCP servers, for cards with `mcp:` in their front matter.

`hold` keeps the servers of a config file running, and prints the path of a socket. `call` asks it for one call, with
the arguments as JSON on standard input, and prints the result. Its exit status is 1 if the tool failed, 69 if the call
never reached the server, and 75 if the link broke during the call.
"""

from __future__ import annotations

import argparse
import json
import sys
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.errors import ToolError
from capabilities.common.jsondata import Json
from capabilities.engine.mcp.link import Request, ask_holder, hold
from capabilities.engine.programs import Clock
from script import run


@dataclass
class Call:
    has_begun: bool = False


def read_arguments() -> Json:
    try:
        arguments = json.loads(sys.stdin.buffer.read().strip() or b"{}")
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise ToolError("Give the tool's arguments as one JSON object on standard input.")
    return arguments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("hold", help="serve until standard input closes").add_argument("config", type=Path)
    call = verbs.add_parser("call", help="call one tool")
    for name in ("socket", "server", "tool"):
        call.add_argument(name)
    call.add_argument("--root", type=Path, action="append", default=[], help="a folder to tell the server of")
    options = parser.parse_args()
    if options.verb == "hold":
        hold(options.config)
        return
    roots = [str(root.resolve()) for root in options.root]
    request = Request(options.server, options.tool, read_arguments(), roots)
    answer = ask_holder(options.socket, request, Clock(), Call())
    sys.stdout.write(answer.stdout)
    if answer.status:
        print(answer.stderr, file=sys.stderr)
        sys.exit(answer.status)


if __name__ == "__main__":
    run(main)
