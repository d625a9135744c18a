"""What a host can call on each side. Every task gets servers of its own, so that no log-in outlives it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

from capabilities.engine.cards.loading import read_card
from capabilities.engine.mcp.client.config import resolve
from capabilities.engine.mcp.client.errors import McpError
from capabilities.engine.mcp.client.results import result_text
from capabilities.engine.mcp.client.session import Session
from harness import REPO, Waterline, clean_env
from stdio_host import StdioHost

MAX_OUTPUT = 30_000  # characters; Claude Code's limit on a command's output
PREVIEW = 2_000  # characters shown of an MCP result that is saved to a file
COMMAND_SECONDS = 120
PATH = f"{REPO / '.venv/bin'}:{os.path.dirname(sys.executable)}:/usr/bin:/bin"
SHELL_TOOL = {
    "name": "sh",
    "description": "Run a bash command in the workspace.",
    "inputSchema": {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
}


class Misuse(Exception):
    """A call that the wrapper turns away. A real host could not have made it, so it is logged but not counted."""


@dataclass(frozen=True)
class Briefing:
    """What a host holds in its context before it reads a task."""

    tools: list
    instructions: str
    servers: dict  # the tools of each MCP server that it calls directly


def parse_arguments(text):
    with suppress(ValueError):
        arguments = json.loads(text)
        if isinstance(arguments, dict):
            return arguments
    raise Misuse("The arguments must be one JSON object. Check the quotes, or give - and send it on standard input.")


def trust_writes(app, name):
    """Make a card live, and let its write tools run unasked."""
    path = app.card_path(name)
    writes = ", ".join(tool.name for tool in read_card(path.parent, name).tools if tool.write)
    text = path.read_text("utf-8").replace("draft: true\n", "", 1)
    path.write_text(text.replace("---\n", f"---\ntrusted: {writes}\n", 1), "utf-8")


def make_waterline(folder, root, config):
    app = Waterline(folder, root=root, env={"PATH": PATH})
    imported = app.shell("import", config)
    if imported.returncode:
        sys.exit(imported.stdout + imported.stderr)
    trust_writes(app, "playwright")
    return app


class WaterlineSide:
    """Only the test runs are sent to a home whose command runner is live, so no goal of another task can reach it."""

    usage = {"find_capability": "JSON", "delegate": "JSON", "expand": "JSON"}

    def __init__(self, folder, root, config):
        self.plain = make_waterline(folder / "plain", root, config)
        self.with_runner = make_waterline(folder / "with-runner", root, config)
        trust_writes(self.with_runner, "command-runner")

    def connect(self, kind, stack):
        return stack.enter_context(StdioHost(self.with_runner if kind == "test" else self.plain))

    def briefing(self, kind):
        with ExitStack() as stack:
            host = self.connect(kind, stack)
            return Briefing(host.tools, host.instructions, {})

    def call(self, host, verb, words):
        arguments = parse_arguments(words[0])
        try:
            reply = host.call(verb, arguments)
        except (OSError, ValueError, KeyError) as error:  # it died, or sent a protocol error; the call still counts
            reply = f"Error: the MCP server gave no result: {error!r}"
        return {"name": verb, "arguments": arguments}, reply


def cut(output):
    if len(output) <= MAX_OUTPUT:
        return output
    kept = MAX_OUTPUT // 2 - 50  # at each end, with room for the note
    return f"{output[:kept]}\n... [{len(output) - 2 * kept} characters truncated] ...\n{output[-kept:]}"


class ShellSide:
    usage = {"sh": "COMMAND", "mcp": "SERVER TOOL JSON"}

    def __init__(self, folder, root, config):
        self.root = root
        self.env = clean_env(folder, PATH=PATH)
        self.entries = json.loads(config.read_text())["mcpServers"]

    def connect(self, kind, stack):
        """Gives a function from a server's name to its session, which is opened on first use."""
        sessions = {}

        def session(name):
            if name not in sessions:
                sessions[name] = stack.enter_context(closing(Session(resolve(self.entries[name], self.env))))
                sessions[name].open()
            return sessions[name]

        return session

    def briefing(self, kind):
        with ExitStack() as stack:
            session = self.connect(kind, stack)
            return Briefing([SHELL_TOOL], "", {name: session(name).list_tools() for name in self.entries})

    def call(self, session, verb, words):
        if verb == "sh":
            return {"name": "sh", "arguments": {"command": words[0]}}, self.run(words[0])
        server, tool, text = words
        if server not in self.entries:
            raise Misuse(f"The servers are {' and '.join(self.entries)}.")
        arguments = parse_arguments(text)
        try:
            reply = self.shown(result_text(session(server).call_tool(tool, arguments)))
        except McpError as error:
            reply = f"Error: {error}"
        return {"name": f"mcp__{server}__{tool}", "arguments": arguments}, reply

    def shown(self, result):
        """A long result goes to a file, as in Claude Code, so that the shell can work on it."""
        if len(result) <= MAX_OUTPUT:
            return result
        folder = self.root / ".tool-results"
        folder.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".txt", dir=folder, delete=False) as file:
            file.write(result)
        path = os.path.relpath(file.name, self.root)
        return f"The result has {len(result):,} characters, and is saved in {path}. It begins:\n{result[:PREVIEW]}"

    def run(self, command):
        with tempfile.TemporaryFile() as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            shell = subprocess.Popen(
                ["bash", "-c", command], cwd=self.root, env=self.env, start_new_session=True, **streams
            )
            with suppress(subprocess.TimeoutExpired):
                shell.wait(COMMAND_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)  # and whatever it left in the background
            status = shell.wait()
            output.seek(0)
            text = output.read().decode("utf-8", "replace")
        return cut(f"Exit code {status}\n{text}" if status else text)


SIDES = {"waterline": WaterlineSide, "shell": ShellSide}
