"""A host made of the official Python SDK. Run it with the Python that `.ci/install-peers` installs.

usage: sdk_host.py MODE SERVER BRIEFS

MODE is `legacy` or `auto`. SERVER is JSON: a URL, or a command as a list. BRIEFS is a JSON list, delegated all at once.
It accepts every elicitation, and prints what it saw as JSON.
"""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult


async def visit(mode, server, briefs):
    seen = {"progress": [], "questions": []}

    async def note_progress(progress, total, message):
        seen["progress"].append(message)

    async def accept(context, question):
        seen["questions"].append(question.message)
        return ElicitResult(action="accept", content={"approve": True})

    target = server if isinstance(server, str) else StdioServerParameters(command=server[0], args=server[1:])
    async with Client(target, mode=mode, elicitation_callback=accept) as client:
        seen["version"] = client.protocol_version
        seen["tools"] = [tool.name for tool in (await client.list_tools()).tools]
        calls = [client.call_tool("delegate", brief, progress_callback=note_progress) for brief in briefs]
        seen["results"] = [[result.content[0].text, result.is_error] for result in await asyncio.gather(*calls)]
    return seen


if __name__ == "__main__":
    print(json.dumps(asyncio.run(visit(sys.argv[1], *map(json.loads, sys.argv[2:])))))
