"""An MCP server on stdio that serves a file of pull requests in the manner of GitHub's: tracker.py FILE"""

import json
import sys
from pathlib import Path

PAGE_SIZE = 30
MAX_PAGE_SIZE = 100
TOOLS = [
    {
        "name": "list_pull_requests",
        "description": "List pull requests in the repository.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "state": {"type": "string", "enum": ["open", "closed", "all"], "description": "Filter by state"},
                "page": {"type": "number", "minimum": 1, "description": "Page number, from 1"},
                "perPage": {"type": "number", "minimum": 1, "maximum": MAX_PAGE_SIZE, "description": "Results a page"},
            },
        },
        "annotations": {"readOnlyHint": True},
    },
    {
        "name": "get_pull_request",
        "description": "Get the details of one pull request.",
        "inputSchema": {
            "type": "object",
            "properties": {"pullNumber": {"type": "number", "description": "Pull request number"}},
            "required": ["pullNumber"],
        },
        "annotations": {"readOnlyHint": True},
    },
]


def list_pull_requests(pulls, arguments):
    state = arguments.get("state", "open")  # GitHub's default
    if state not in ("open", "closed", "all"):
        raise ValueError("state must be open, closed or all")
    size = min(int(arguments.get("perPage", PAGE_SIZE)), MAX_PAGE_SIZE)
    start = (int(arguments.get("page", 1)) - 1) * size
    return [pull for pull in pulls if state in ("all", pull["state"])][start : start + size]


def get_pull_request(pulls, arguments):
    if "pullNumber" not in arguments:
        raise ValueError("missing required parameter: pullNumber")
    for pull in pulls:
        if pull["number"] == int(arguments["pullNumber"]):
            return pull
    raise ValueError("404 Not Found")


def call_tool(pulls, params):
    tools = {"list_pull_requests": list_pull_requests, "get_pull_request": get_pull_request}
    try:
        if params["name"] not in tools:
            raise ValueError(f"unknown tool: {params['name']}")
        found = tools[params["name"]](pulls, params.get("arguments") or {})
    except (TypeError, ValueError) as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}
    return {"content": [{"type": "text", "text": json.dumps(found, separators=(",", ":"))}]}


def respond(pulls, request):
    if request["method"] == "initialize":
        about = {"name": "tracker", "version": "1"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
    if request["method"] == "tools/list":
        return {"result": {"tools": TOOLS}}
    if request["method"] == "tools/call":
        return {"result": call_tool(pulls, request["params"])}
    if request["method"] == "ping":
        return {"result": {}}
    return {"error": {"code": -32601, "message": "Method not found"}}


def main():
    pulls = json.loads(Path(sys.argv[1]).read_bytes())
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **respond(pulls, request)}), flush=True)


if __name__ == "__main__":
    main()
