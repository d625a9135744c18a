"""MCP against programs that we did not write: the official SDK, the conformance suite and six reference servers."""

import json
import re
import shlex
import socket
import subprocess
import sys

import pytest

from harness import REPO, Waterline, evidence_text, serving, wait_for
from peers import HAVE_PEERS, HOW_TO_GET_PEERS, PEERS, Page, Shop, make_project, peers_env, reference_config
from scripted_oauth import write_browser

pytestmark = pytest.mark.skipif(not HAVE_PEERS, reason=HOW_TO_GET_PEERS)
OUTSIDE = REPO / "tests" / "outside"
LEGACY, MODERN = "2025-11-25", "2026-07-28"
CARD = """
## Read tool: dawdle
    sh -c 'sleep 1; echo slow'
## Read tool: fail
    false
## Write tool: mark
    sh -c 'touch marked; echo done'
"""


def run_peer(folder, *command):
    options = {"cwd": folder, "env": peers_env(folder), "stdin": subprocess.DEVNULL, "timeout": 180}
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("door", ["stdio", "http"])
@pytest.mark.parametrize(("mode", "version"), [("legacy", LEGACY), ("auto", MODERN)])
def test_the_official_sdk_can_use_waterline(waterline, tmp_path, door, mode, version):
    app = waterline({"lab": CARD}, serve=door == "http")
    server = f"{app.url}/mcp" if door == "http" else app.command("mcp", "--port", 0)
    briefs = [{"goal": "do it", "tool": tool} for tool in ("dawdle", "fail", "mark")]
    host = [PEERS / "python/bin/python", OUTSIDE / "sdk_host.py", mode, json.dumps(server), json.dumps(briefs)]
    seen = json.loads(run_peer(tmp_path, *host))
    assert (seen["version"], seen["tools"]) == (version, ["find_capability", "delegate", "expand"])
    outcomes = [(text.split()[0], is_error) for text, is_error in seen["results"]]
    assert outcomes == [("ok", False), ("error", True), ("ok" if door == "stdio" else "pending", False)]
    assert "\nslow" in seen["results"][0][0] and seen["progress"]
    assert len(seen["questions"]) == (app.root / "marked").exists() == (door == "stdio")


@pytest.mark.parametrize(
    ("scenario", "version"),
    [
        ("server-initialize", LEGACY),
        ("ping", LEGACY),
        ("tools-list", LEGACY),
        ("dns-rebinding-protection", LEGACY),
        ("tools-list", MODERN),
        ("dns-rebinding-protection", MODERN),
        ("http-header-validation", MODERN),
        ("server-sse-multiple-streams", MODERN),
        ("server-stateless", MODERN),
        ("caching", MODERN),
    ],
)
def test_the_server_conforms(waterline, tmp_path, scenario, version):
    command = ["conformance", "server", "--url", f"{waterline({}).url}/mcp", "--scenario", scenario]
    baseline = OUTSIDE / "conformance-baseline.yml"
    assert "SUCCESS" in run_peer(tmp_path, *command, "--spec-version", version, "--expected-failures", baseline)


def run_client_scenarios(folder, *words):
    """What the suite prints, with its servers kept on loopback and a script for a browser."""
    client = shlex.join([sys.executable, str(OUTSIDE / "conformance_client.py")])
    suite = ["node", "--require", OUTSIDE / "loopback.cjs", PEERS / "bin/conformance", "client", "--command", client]
    env = peers_env(folder, BROWSER=write_browser(folder))
    options = {"cwd": folder, "env": env, "stdin": subprocess.DEVNULL, "timeout": 180}
    return subprocess.run([*suite, "--timeout", "120000", *words], capture_output=True, encoding="utf-8", **options)


@pytest.mark.parametrize(
    ("scenario", "version"),
    [("tools_call", LEGACY), ("tools_call", MODERN), ("request-metadata", MODERN), ("http-custom-headers", MODERN)],
)
def test_the_client_conforms(tmp_path, scenario, version):
    done = run_client_scenarios(tmp_path, "--scenario", scenario, "--spec-version", version)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("suite", "version", "count"),
    [("auth", LEGACY, 14), ("auth", MODERN, 14), ("draft", MODERN, 11), ("backcompat", "2025-03-26", 2)],
)
def test_logging_in_conforms(tmp_path, suite, version, count):
    done = run_client_scenarios(tmp_path, "--suite", suite, "--spec-version", version)
    outcomes = re.findall(r"^(\S) auth/\S+: [1-9]\d* passed, (.*)", done.stdout, re.MULTILINE)
    assert outcomes == [("✓", "0 failed")] * count, done.stdout + done.stderr


def test_the_filesystem_server_works_in_the_roots_or_else_in_its_own_folders(waterline, tmp_path):
    app = waterline({}, serve=False, env=peers_env(tmp_path))
    (tmp_path / "own").mkdir()
    servers = {"rooted": {"command": "mcp-server-filesystem"}}
    servers["own"] = {"command": "mcp-server-filesystem", "args": [str(tmp_path / "own")]}
    (tmp_path / "host.json").write_text(json.dumps({"mcpServers": servers}))
    assert app.shell("import", tmp_path / "host.json").returncode == 0
    for name, folder in (("rooted", app.root), ("own", tmp_path / "own")):
        listed = app.shell("delegate", "list them", "--capability", name, "--tool", "list_allowed_directories")
        assert f"Allowed directories:\n{folder}\n" in listed.stdout


def test_the_reference_servers_are_imported_and_do_real_work_without_a_model(tmp_path):
    app = Waterline(tmp_path, {})
    make_project(app.root)
    imported = app.shell("import", reference_config(tmp_path, app.root))
    assert imported.returncode == 0, imported.stdout
    assert app.shell("check").returncode == 0
    app.start()
    try:
        assert sum(len(card["tools"]) for card in app.get("/api/capabilities")["capabilities"]) == 67
        use_small_servers(app)
        with serving(Page) as page:
            refused = app.delegate(f"fetch {page}")  # this server has a guard of its own against loopback
            assert (refused["status"], refused["calls"]) == ("error", [f"fetch(url={page})"])
            assert "public address" in refused["summary"]
            use_browser(app, page)
    finally:
        app.stop()
    processes = ["ps", "-axww", "-o", "args="]
    wait_for(lambda: str(tmp_path) not in subprocess.run(processes, capture_output=True, text=True).stdout)


def use_small_servers(app):
    assert "The mooring fee is 18 euros" in evidence_text(app.delegate("read the text file notes.txt"))
    log = app.delegate("show the git log", args={"repo_path": str(app.root)})
    assert "Record the mooring fee" in evidence_text(log)
    zones = {"source_timezone": "UTC", "time": "09:30", "target_timezone": "Asia/Tokyo"}
    assert "T18:30:00+09:00" in evidence_text(app.delegate("convert a time to another timezone", args=zones))
    assert "is 42" in evidence_text(app.delegate("the sum of two numbers", args={"a": "17", "b": 25}))
    links = app.delegate("get links", tool="get-resource-links", args={"count": 2})
    assert "This is a plaintext resource" in evidence_text(links)
    assert "bytes of image/png]" in evidence_text(app.delegate("get a tiny image"))


def use_browser(app, page):
    opening = app.delegate("open the page", tool="browser_navigate", args={"url": page})
    assert page in app.decide("approve")["command"]
    assert app.expand(opening["handle"])["status"] == "ok"
    snapshot = app.delegate("in a snapshot of the current page, how long is berth 137")
    assert snapshot["calls"] == ["browser_snapshot()"] and "Berth 137 is 411 metres" in evidence_text(snapshot)
    assert snapshot["tokens"]["reply"] <= 500 < snapshot["tokens"]["raw"]


def test_a_log_in_and_a_list_from_a_long_table_take_one_call_for_each_step(waterline, tmp_path):
    app = waterline({}, serve=False)
    config = reference_config(tmp_path, app.root, only=["playwright"])
    assert app.shell("import", "--trust=playwright", config).returncode == 0
    app.start()
    with serving(Shop) as site:
        form = evidence_text(app.delegate("open the shop", tool="browser_navigate", args={"url": site}))
        refs = dict(re.findall(r'(?:textbox|button) "([\w ]+)" \[ref=(\w+)', form))
        values = {"User": "demo", "Password": "dummy-word"}
        fields = [{"name": name, "type": "textbox", "target": refs[name], "value": values[name]} for name in values]
        assert app.delegate("fill it in", tool="browser_fill_form", args={"fields": fields})["status"] == "ok"
        overdue = """SELECT "Order", "Action ref" FROM data WHERE Status = 'Overdue'"""
        listed = app.delegate("sign in", tool="browser_click", args={"target": refs["Sign in"]}, sql=overdue)
        assert (listed["status"], [row[0] for row in listed["rows"]]) == ("ok", Shop.OVERDUE)

        found = app.delegate("list all overdue orders", tool="browser_snapshot", query="Overdue", max_tokens=800)
        assert re.findall(r"^(A-\d+)\t.*\tOverdue\t", evidence_text(found), re.MULTILINE) == Shop.OVERDUE
        surveyed = app.text("delegate", goal="list all overdue orders", tool="browser_snapshot")
        assert "120 records" in surveyed and "Overdue x11" in surveyed
        clicked = app.delegate("remind them", tool="browser_click", args={"target": listed["rows"][0][1]})
        assert re.search(r"^A-1003\t.*\tReminded", app.raw(clicked["handle"]).decode(), re.MULTILINE)
    assert list(app.root.iterdir()) == []


def test_a_server_of_the_official_sdk_is_imported_and_called_over_http(waterline, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        command = [PEERS / "python/bin/python", OUTSIDE / "sdk_server.py", str(listener.fileno())]
        server = subprocess.Popen(command, env=peers_env(tmp_path), pass_fds=[listener.fileno()])
    try:
        app = waterline({}, serve=False)
        (tmp_path / "host.json").write_text(json.dumps({"mcpServers": {"port": {"type": "http", "url": url}}}))
        assert app.shell("import", tmp_path / "host.json").returncode == 0
        assert "- boats (json, required): Shape: [{name: text, metres?: number}]" in app.card_path("port").read_text()
        boats = json.dumps({"boats": [{"name": "Tern", "metres": 7.5}, {"name": "Gull"}]})
        assert "\n17.5\n" in app.shell("delegate", "add up the length of the boats", "--args", boats).stdout
    finally:
        server.kill()
        server.wait()
