"""The outside programs that `.ci/install-peers FOLDER` installs, and the six reference servers as a host's config."""

import http.server
import json
import os
import shutil
import subprocess
from pathlib import Path

from harness import clean_env

PEERS = Path(os.environ.get("WATERLINE_TEST_PEERS") or "WATERLINE_TEST_PEERS is not set").absolute()
HAVE_PEERS = bool(os.environ.get("WATERLINE_TEST_PEERS") or os.environ.get("CI") == "true")  # CI may never skip
HOW_TO_GET_PEERS = "run .ci/install-peers FOLDER, and set WATERLINE_TEST_PEERS to that folder"
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        rows = "".join(f"<p>Berth {number} is {number * 3} metres long.</p>" for number in range(200))
        self.wfile.write(f"<html><title>Harbour</title><h1>High tide is at 06:42</h1>{rows}</html>".encode())


class Shop(http.server.BaseHTTPRequestHandler):
    """A log-in form, and behind it a table of 120 orders."""

    OVERDUE = [f"A-{1000 + number}" for number in range(120) if number % 11 == 3]
    FORM = """<h1>Sign in</h1><form method="post"><label>User <input name="user"></label>
        <label>Password <input name="password" type="password"></label><button>Sign in</button></form>"""

    def page(self, title, body):
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(f"<!doctype html><title>{title}</title>{body}".encode())

    def row(self, number):
        order = f"A-{1000 + number}"
        status = "Overdue" if order in self.OVERDUE else ("Paid", "Shipped", "Open")[number % 3]
        cells = [
            f'<a href="/orders/{order}">{order}</a>',
            f"Customer {number * 7 % 45}",
            f"2026-{number % 12 + 1:02}-{number % 28 + 1:02}",
            f"{number * 37 % 900 + 20}.50",
            f"<span>{status}</span>",
            """<button onclick="textContent = 'Reminded'">Remind</button>""",
        ]
        return "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"

    def do_GET(self):
        if self.path != "/":
            return self.send_error(404)
        return self.page("Sign in", self.FORM)

    def do_POST(self):
        if self.rfile.read(int(self.headers["Content-Length"])) != b"user=demo&password=dummy-word":
            return self.page("Sign in", f"<p>Wrong password.</p>{self.FORM}")
        head = "".join(f"<th>{name}</th>" for name in ("Order", "Customer", "Due", "Total", "Status", "Action"))
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(map(self.row, range(120)))}</tbody></table>"
        menu = "".join(f'<a href="/help/{number}">Help {number}</a> ' for number in range(60))
        return self.page("Orders", f"<nav>{menu}</nav><h1>Orders</h1>{table}<footer>{menu}</footer>")


def peers_env(home, **more):
    return clean_env(home, PATH=f"{PEERS / 'bin'}:/usr/bin:/bin", **more)


def make_project(root):
    """A few files in a repository with one commit."""
    (root / "docs").mkdir()
    for name in ("notes.txt", "todo.txt", "draft.txt", "docs/guide.md"):
        (root / name).write_text(f"This is {name}. The mooring fee is 18 euros.\n")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Record the mooring fee"]):
        subprocess.run([*git, *words], cwd=root, env=clean_env(root), check=True)


def reference_config(folder, root, only=()):
    """Write a host's config file that names the six servers, or only some, and give its path."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    flags = [*QUIET_BROWSER, f"--disk-cache-dir={folder / 'cache'}"]  # the folder also marks this browser's process
    launch = {"executablePath": chromium, "headless": True, "args": flags, "chromiumSandbox": os.geteuid() != 0}
    browser = {"browser": {"browserName": "chromium", "isolated": True, "launchOptions": launch}}
    (folder / "playwright.json").write_text(json.dumps(browser))
    commands = {
        "everything": ["mcp-server-everything"],
        "filesystem": ["mcp-server-filesystem", str(root)],
        "playwright": ["playwright-mcp", "--config", str(folder / "playwright.json")],
        "git": ["mcp-server-git"],
        "time": ["mcp-server-time"],
        "fetch": ["mcp-server-fetch"],
    }
    env = {"PATH": peers_env(folder)["PATH"]}
    servers = {name: {"command": program, "args": args, "env": env} for name, (program, *args) in commands.items()}
    (folder / "reference.json").write_text(
        json.dumps({"mcpServers": {name: servers[name] for name in only or servers}})
    )
    return folder / "reference.json"
