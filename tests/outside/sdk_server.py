"""A Streamable HTTP server made of the official Python SDK. Its argument is a listening socket's descriptor."""

import socket
import sys

import uvicorn
from mcp.server import MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("port", log_level="WARNING")


class Boat(BaseModel):
    name: str
    metres: float = 10


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def total_length(boats: list[Boat]) -> float:
    """Adds up the length of some boats."""
    return sum(boat.metres for boat in boats)


if __name__ == "__main__":
    config = uvicorn.Config(server.streamable_http_app(), log_level="warning")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
