"""Our downstream client in the form that `conformance client` runs: it gets a URL, and calls the server's tools.

Where a call needs a login it logs in and tries again, as a user would.
"""

import json
import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from capabilities.engine.mcp.client.errors import LoginNeeded
from capabilities.engine.mcp.client.oauth.login import log_in
from capabilities.engine.mcp.client.session import Session
from capabilities.engine.mcp.client.workplace import target_of

CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
OAUTH = {
    "clientId": CONTEXT.get("client_id"),
    "clientSecret": CONTEXT.get("client_secret"),
    "clientMetadataUrl": "https://conformance-test.local/client-metadata.json",  # an id, which nobody fetches
}
ENTRY = {"url": sys.argv[1], "oauth": OAUTH}
MAX_LOGINS = 3


def use_tools(target):
    with closing(Session(target)) as session:
        session.open()
        every_tool = [{"name": tool["name"], "arguments": {"a": 2, "b": 3}} for tool in session.list_tools()]
        for call in CONTEXT.get("toolCalls", every_tool):
            session.call_tool(call["name"], call["arguments"])


def main(folder):
    target = target_of("peer", ENTRY, Path(folder), [])
    for _ in range(MAX_LOGINS):
        try:
            return use_tools(target)
        except LoginNeeded:
            log_in(target, ENTRY, print)
    return use_tools(target)


with tempfile.TemporaryDirectory() as folder:
    main(folder)
