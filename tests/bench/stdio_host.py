"""The least MCP client that a benchmark needs: one request at a time, on stdio."""

import json
import subprocess


class StdioHost:
    def __init__(self, waterline):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(waterline.command("mcp", "--port", 0), env=waterline.env, **pipes)
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        self.instructions = self.ask("initialize", hello)["instructions"]
        self.tools = self.ask("tools/list", {})["tools"]

    def ask(self, method, params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())["result"]

    def call(self, name, arguments):
        return self.ask("tools/call", {"name": name, "arguments": arguments})["content"][0]["text"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=20)
