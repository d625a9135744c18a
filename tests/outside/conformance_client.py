"""Our downstream client in the form that `conformance client` runs: it gets a URL, and calls the server's tools."""

import json
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from capabilities.engine.mcp.client.config import resolve
from capabilities.engine.mcp.client.session import Session

session = Session(resolve({"url": sys.argv[1]}, {}))
session.open()
every_tool = [{"name": tool["name"], "arguments": {"a": 2, "b": 3}} for tool in session.list_tools()]
for call in json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")).get("toolCalls", every_tool):
    session.call_tool(call["name"], call["arguments"])
session.close()
