"""Starts real Waterline processes in scratch folders, for tests and benchmarks."""

import contextlib
import http.client
import http.server
import json
import re
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

REPO = Path(__file__).resolve().parent.parent
SERVER = REPO / "server.py"
TOOLS = REPO / "capabilities" / "tools"
SAMPLES = REPO / "capabilities" / "samples"


def clean_env(home, **extra):
    """An environment with no keys, proxies, settings or model programs of this machine's user."""
    return {"PATH": "/usr/bin:/bin", "HOME": str(home), "LANG": "C.UTF-8", "TZ": "UTC", **extra}


def run_script(name, *args, cwd, stdin="", env=None):
    """Run one of the shipped scripts alone, as a person would."""
    command = [sys.executable, str(TOOLS / name), *map(str, args)]
    env = clean_env(cwd, **(env or {}))
    return subprocess.run(command, cwd=cwd, env=env, input=stdin, capture_output=True, encoding="utf-8", timeout=120)


def wait_for(condition, seconds=20):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


@contextlib.contextmanager
def serving(handler, host="127.0.0.1"):
    """Serve a request handler class on loopback, and yield its base address."""
    quiet = type("Quiet", (handler,), {"log_message": lambda *args: None})
    httpd = http.server.ThreadingHTTPServer((host, 0), quiet)
    threading.Thread(target=httpd.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"http://{host}:{httpd.server_port}"
    finally:
        httpd.shutdown()
        httpd.server_close()


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


class Waterline:
    """One home and one root. With `cards` (name to markdown) it has those alone, else the shipped ones.

    `limits` lowers those of engine/limits.py that a test cannot afford to reach, and `setup` is code to run first.
    Each is read before it is set, so that a wrong name fails and does not patch nothing.
    """

    def __init__(self, folder, cards=None, flags=(), env=None, root=None, limits=None, setup=""):
        self.home, self.root = Path(folder) / "home", Path(root or Path(folder) / "root")
        self.home.mkdir(parents=True, exist_ok=True)
        self.root.mkdir(parents=True, exist_ok=True)
        self.flags = ["--home", str(self.home), "--root", str(self.root), *map(str, flags)]
        self.env = clean_env(folder, **(env or {}))
        self.process, self.program = None, [str(SERVER)]
        if limits or setup:
            changes = [f"server.limits.{name}; server.limits.{name} = {new!r}" for name, new in (limits or {}).items()]
            lines = ["import sys", f"sys.path[0] = {str(REPO)!r}", "import server", *changes, setup]
            self.program = ["-c", "\n".join([*lines, "sys.exit(server.main())"])]
        if cards is not None:
            (self.home / "capabilities").mkdir(exist_ok=True)
            for name, text in cards.items():
                self.card_path(name).write_bytes(text.encode())

    def card_path(self, name):
        return self.home / "capabilities" / f"{name}.md"

    def command(self, *words):
        return [sys.executable, *self.program, *self.flags, *map(str, words)]

    def shell(self, *words):
        """Run a verb of the command line to its end."""
        options = {"env": self.env, "cwd": self.root, "stdin": subprocess.DEVNULL, "timeout": 120}
        return subprocess.run(self.command(*words), capture_output=True, encoding="utf-8", **options)

    def start(self, port=0):
        """Start the HTTP server. Its standard error collects in `stderr.log` in the home."""
        with open(self.home / "stderr.log", "ab") as log:
            options = {"env": self.env, "cwd": self.root, "stdin": subprocess.DEVNULL, "stderr": log}
            self.process = subprocess.Popen(self.command("--port", port), stdout=subprocess.PIPE, **options)
        first = self.process.stdout.readline().decode()
        link = re.search(r"(http://127\.0\.0\.1:(\d+))/#key=(\S+)", first)
        assert link, f"the server did not start: {first}{self.stderr()}"
        self.url, self.port, self.key = link[1], int(link[2]), link[3]
        return self

    def stop(self, kill=False):
        if self.process:
            self.process.kill() if kill else self.process.terminate()
            self.process.wait(20)
            self.process.stdout.close()
            self.process = None

    def stderr(self):
        log = self.home / "stderr.log"
        return log.read_text(errors="replace") if log.exists() else ""

    def request(self, method, path, body=None, headers=None, owner=False, timeout=120):
        """One HTTP request. A body that is not bytes goes as JSON; `owner` adds the owner's key."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {**({"Authorization": f"Bearer {self.key}"} if owner else {}), **(headers or {})}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)) as connection:
            connection.request(method, path, data, headers)
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    def get(self, path):
        return self.request("GET", path).json()

    def post(self, path, body=None, **options):
        return self.request("POST", path, {} if body is None else body, **options).json()

    def find(self, goal):
        return self.post("/api/find_capability", {"goal": goal})

    def delegate(self, goal, **brief):
        return self.post("/api/delegate", {"goal": goal, **brief})

    def expand(self, handle, **args):
        return self.post("/api/expand", {"handle": handle, **args})

    def text(self, operation, **args):
        """One of the three tools, in the text form that a host reads."""
        return self.request("POST", f"/api/{operation}", args, {"Accept": "text/plain"}).body.decode()

    def raw(self, handle):
        return self.request("GET", f"/api/runs/{handle}/raw").body

    def decide(self, decision):
        """Answer the first waiting approval as the owner, and return it."""
        approval = wait_for(lambda: self.get("/api/approvals")["approvals"])[0]
        assert (
            self.request("POST", f"/api/approvals/{approval['id']}", {"decision": decision}, owner=True).status == 200
        )
        return approval


def shown_text(reply):
    """All that a reply shows of the output: its evidence, overview and rows."""
    passages = [passage["text"] for passage in reply.get("evidence", [])]
    return "\n".join([*passages, reply.get("overview", {}).get("text", ""), json.dumps(reply.get("rows", ""))])


def evidence_text(reply):
    return "\n".join(passage["text"] for passage in reply["evidence"])
