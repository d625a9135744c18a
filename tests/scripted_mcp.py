"""A downstream MCP server for tests, with the habits of real ones. Run it for stdio, or use `http_handler`.

usage: scripted_mcp.py [HABIT...] [log=FILE] [tools=FILE] [says=INSTRUCTIONS] [gate=FILE]

    modern     speaks 2026-07-28 and refuses the handshake     banner    prints text on standard output
    silent     never answers server/discover                   brittle   exits on server/discover
    slow       takes four seconds to start                     paged     lists one tool a page
    looping    repeats one cursor for ever                     serial    reads nothing while a tool runs
    stubborn   ignores SIGTERM and the end of its input        stream    answers HTTP with events

With a gate, it reads nothing until that file exists.
"""

import http.server
import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

MODERN = "2026-07-28"
READ = {"readOnlyHint": True}


def tool(name, description="", reads=True, required=(), **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": description, "inputSchema": schema, **({"annotations": READ} if reads else {})}


TOOLS = [
    tool(
        "echo", "Repeats its arguments.", text={"type": "string"}, region={"type": "string", "x-mcp-header": "Region"}
    ),
    tool("count", "Counts the calls so far."),
    tool("save_note", "Saves a note.", reads=False, required=["text"], text={"type": "string"}),
]


def entry(*habits, **more):
    """This server as an entry of a config file."""
    return {"command": sys.executable, "args": [__file__, *map(str, habits)], **more}


def logged(log, method=None):
    """The messages that a server with `log=FILE` has received."""
    lines = Path(log).read_text().splitlines(keepends=True) if Path(log).exists() else []
    messages = [json.loads(line) for line in lines if line.endswith("\n")]
    return [message for message in messages if method in (None, message.get("method"))]


def text_result(text):
    return {"content": [{"type": "text", "text": str(text)}]}


class Refusal(Exception):
    pass


class Script:
    def __init__(self, *habits):
        self.habits = dict(habit.partition("=")[::2] for habit in habits)
        self.tools = json.loads(Path(self.habits["tools"]).read_text()) if "tools" in self.habits else TOOLS
        self.counter = itertools.count(1)
        self.answers = queue.Queue()

    def note(self, message):
        if "log" in self.habits:
            with open(self.habits["log"], "a") as log:
                log.write(json.dumps({**message, "pid": os.getpid()}) + "\n")

    def reply(self, request, send):
        try:
            outcome = {"result": self.result(request["method"], request.get("params", {}), send)}
        except Refusal as refusal:
            outcome = {"error": dict(zip(("code", "message"), refusal.args))}
        send({"jsonrpc": "2.0", "id": request["id"], **outcome})

    def result(self, method, params, send):
        modern = "modern" in self.habits
        if modern and params.get("_meta", {}).get("io.modelcontextprotocol/protocolVersion") != MODERN:
            raise Refusal(-32022, "Unsupported protocol version")
        about = {"capabilities": {"tools": {}, "resources": {}}, "instructions": self.habits.get("says", "")}
        if method == "server/discover" and modern:
            return {"supportedVersions": [MODERN], **about}
        if method == "initialize":
            return {"protocolVersion": "2025-06-18", "serverInfo": {"name": "scripted"}, **about}
        if method == "tools/list":
            return self.page(params.get("cursor"))
        if method == "tools/call":
            return self.call(params, send)
        if method == "resources/read" and not params["uri"].endswith("gone"):
            return {"contents": [{"uri": params["uri"], "text": f"All of {params['uri']}."}]}
        if method == "ping":
            return {}
        raise Refusal(-32601, "Method not found")

    def page(self, cursor):
        if "looping" in self.habits:
            return {"tools": self.tools, "nextCursor": "again"}
        if "paged" not in self.habits:
            return {"tools": self.tools}
        index = 0 if cursor is None else len(cursor) + 1  # so the first cursor is the empty string
        return {"tools": [self.tools[index]], "nextCursor": "x" * index if index + 1 < len(self.tools) else None}

    def call(self, params, send):
        name, arguments = params["name"], params["arguments"]
        if name == "die":
            print("FATAL: out of cheese", file=sys.stderr, flush=True)
            os.write(1, b'{"jsonrpc": "2.0", "result": {"cont')
            os._exit(7)
        if name == "sleep":
            time.sleep(float(arguments.get("seconds", 600)))
        if name == "shout":
            sys.stderr.write("noise " * 50_000)
        if name == "ask":
            send({"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": "asking"}})
            send({"jsonrpc": "2.0", "id": "question", "method": arguments["method"]})
            return text_result(json.dumps(self.answers.get(timeout=30)))
        if name == "twice" and "requestState" not in params:
            return {"resultType": "input_required", "requestState": "halfway"}
        if name == "roots" and "inputResponses" not in params:
            return {"resultType": "input_required", "inputRequests": {"where": {"method": "roots/list"}}}
        if name == "flood":
            for number in range(arguments["megabytes"]):
                send({"jsonrpc": "2.0", "id": f"unasked-{number}", "result": text_result("x" * 2**20)})
        if name == "change":
            send({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
        if name == "link":
            path = Path(arguments["path"].format(**os.environ))
            if "text" in arguments:
                path.write_text(arguments["text"])
            return text_result(f"Done.\n- [Snapshot]({path})\nThe end.")
        if name == "unknown":
            raise Refusal(-32602, "Unknown tool: unknown")
        simple = {
            "give": lambda: arguments["result"],
            "count": lambda: text_result(next(self.counter)),
            "pid": lambda: text_result(os.getpid()),
            "spawn": lambda: text_result(subprocess.Popen(["sleep", "600"]).pid),
            "environment": lambda: text_result(json.dumps({"cwd": os.getcwd(), "argv": sys.argv, **os.environ})),
            "roots": lambda: text_result(json.dumps(params["inputResponses"]["where"])),
            "twice": lambda: text_result(params["requestState"]),
        }
        return simple.get(name, lambda: text_result(json.dumps(arguments, ensure_ascii=False)))()


def http_handler(*habits):
    """A Streamable HTTP server. Its `sessions` can be cleared. `seen` has each request's verb, headers and body."""
    script = Script(*habits)

    class Handler(http.server.BaseHTTPRequestHandler):
        sessions, seen = set(), []

        def start(self, status, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()

        def do_DELETE(self):
            self.seen.append(("DELETE", self.headers, {}))
            self.start(200)

        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.seen.append(("POST", self.headers, message))
            session, extra = self.headers["Mcp-Session-Id"], {}
            if message.get("method") == "initialize":
                extra["Mcp_Session_Id"] = f"session-{len(self.seen)}"
                self.sessions.add(extra["Mcp_Session_Id"])
            elif "modern" not in habits and session not in self.sessions:
                return self.start(404 if session else 400)
            if "method" not in message:
                script.answers.put(message)
            if "method" not in message or "id" not in message:
                return self.start(202)
            return self.answer(message, extra)

        def answer(self, request, headers):
            name = request["params"].get("name")
            if name == "sleep":
                self.rfile.read(1)  # returns when the client hangs up
                self.seen.append(("hung up", self.headers, request))
            elif name != "die":
                streams = "stream" in habits
                self.start(200, Content_Type="text/event-stream" if streams else "application/json", **headers)
                script.reply(request, self.send_event if streams else self.send_body)

        def send_body(self, message):
            self.wfile.write(json.dumps(message).encode())

        def send_event(self, message):
            lines = "".join(f"data: {line}\r\n" for line in json.dumps(message, indent=1).splitlines())
            self.wfile.write(f": comment\r\n\r\ndata:\r\n\r\nevent: message\r\n{lines}\r\n".encode())

    return Handler


def serve_stdio(script):
    def send(message):
        os.write(1, json.dumps(message, ensure_ascii=False).encode("utf-8", "backslashreplace") + b"\n")

    habits = script.habits
    if "stubborn" in habits:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if "banner" in habits:
        os.write(1, b'Scripted server v1 \xff\n\n42\n["ready"]\n{"level": "info", "id": 1}\n')
    if "slow" in habits:
        time.sleep(4)
    while "gate" in habits and not os.path.exists(habits["gate"]):
        time.sleep(0.01)
    for message in map(json.loads, sys.stdin.buffer):
        script.note(message)
        discovering = message.get("method") == "server/discover"
        if discovering and "brittle" in habits:
            sys.exit("expected initialize")
        if "method" not in message:
            script.answers.put(message)
        elif "id" in message and not (discovering and "silent" in habits):
            thread = threading.Thread(target=script.reply, args=(message, send), daemon=True)
            thread.run() if "serial" in habits else thread.start()
    if "stubborn" in habits:
        time.sleep(600)


if __name__ == "__main__":
    serve_stdio(Script(*sys.argv[1:]))
