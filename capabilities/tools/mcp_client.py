"""Calls the tools of other MCP servers, for cards with `mcp:` in their front matter.

`hold` keeps the servers of a config file running, and prints the path of a socket. `call` asks it for one call, with
the arguments as JSON on standard input, and prints the result. Its exit status is 1 if the tool failed, 69 if the call
never reached the server, and 75 if the link broke during the call.
"""

from __future__ import annotations

import argparse
import json
import socket
import sys
from pathlib import Path

from mcp_link.errors import Broken, Json, Unreachable
from script import ToolError, run


def read_arguments() -> Json:
    try:
        arguments = json.loads(sys.stdin.buffer.read().strip() or b"{}")
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise ToolError("Give the tool's arguments as one JSON object on standard input.")
    return arguments


def ask_holder(path: str, call: Json) -> Json:
    """Pass a call to the holder, and wait for what to print."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(path)
            connection.sendall(json.dumps(call).encode() + b"\n")
        except OSError as error:
            return {"status": Unreachable.status, "stderr": f"No MCP client at {path}: {error}. Restart Waterline."}
        try:
            answer: Json = json.loads(connection.makefile("rb").readline())
        except (OSError, ValueError):
            return {"status": Broken.status, "stderr": "The MCP client stopped during the call."}
        return answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("hold", help="serve until standard input closes").add_argument("config", type=Path)
    call = verbs.add_parser("call", help="call one tool")
    for name in ("socket", "server", "tool"):
        call.add_argument(name)
    options = parser.parse_args()
    if options.verb == "hold":
        from mcp_link.holder import hold

        hold(options.config)
        return
    answer = ask_holder(options.socket, {"server": options.server, "tool": options.tool, "arguments": read_arguments()})
    sys.stdout.write(answer.get("stdout", ""))
    if answer["status"]:
        print(answer["stderr"], file=sys.stderr)
        sys.exit(answer["status"])


if __name__ == "__main__":
    run(main)
