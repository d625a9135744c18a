"""Waterline as an MCP server, on stdio and at /mcp, in both eras of the protocol."""

import contextlib
import http.client
import json
import queue
import random
import subprocess
import threading

import pytest

from harness import is_alive, wait_for
from mcp_fuzz import damaged
from scripted_mcp import entry

META = "io.modelcontextprotocol/"
MODERN = "2026-07-28"
ERAS = pytest.mark.parametrize("era", ["legacy", "modern"])
DOORS = pytest.mark.parametrize("door", ["stdio", "http"])
CARDS = {
    "lab": """
## Read tool: say
    printf %s {{text}}

## Read tool: wait_for
Notes its process id in the file NAME.pid, and waits for the file NAME.

    sh -c 'echo $$ > "$0.tmp"; mv "$0.tmp" "$0.pid"; until [ -e "$0" ]; do sleep 0.05; done; echo "got $0"' {{name}}

## Read tool: fail
    sh -c 'echo broken >&2; exit 4'

## Write tool: mark
    sh -c 'echo x >> marks; echo marked'
""",
    "downstream": "---\nmcp: scripted\n---\n## Read tool: pid\n## Read tool: spawn\n",
}


class Host:
    """An MCP client. Whatever Waterline sends it, by either door, lands in `inbox`."""

    def __init__(self, app, era, capabilities):
        self.app, self.era, self.capabilities = app, era, capabilities
        self.inbox = queue.Queue()

    def open(self):
        if self.era == "modern":
            return self.ask("server/discover")["result"]
        hello = {"protocolVersion": "2025-11-25", "capabilities": self.capabilities, "clientInfo": {"name": "test"}}
        result = self.ask("initialize", **hello)["result"]
        self.send({"method": "notifications/initialized"})
        return result

    def request(self, number, method, **params):
        if self.era == "modern":
            meta = {META + "protocolVersion": MODERN, META + "clientCapabilities": self.capabilities}
            params["_meta"] = {**meta, **params.get("_meta", {})}
        self.send({"id": number, "method": method, "params": params})

    def receive(self):
        message = json.loads(self.inbox.get(timeout=60))
        assert message["jsonrpc"] == "2.0"
        return message

    def ask(self, method, **params):
        self.request("asked", method, **params)
        reply = self.receive()
        assert reply["id"] == "asked"
        return reply

    def begin(self, number, tool, args=None, wait=None, **params):
        """Delegate to one of the cards' tools, without waiting."""
        brief = {"goal": "do it", "tool": tool, "args": args or {}, "wait": wait}
        self.request(number, "tools/call", name="delegate", arguments=brief, **params)

    def pid_of(self, name):
        wait_for((self.app.root / f"{name}.pid").exists)
        return int((self.app.root / f"{name}.pid").read_text())

    def cancel(self, number):
        self.send({"method": "notifications/cancelled", "params": {"requestId": number}})


class StdioHost(Host):
    def start(self):
        with open(self.app.home / "stderr.log", "ab") as log:
            options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log, "env": self.app.env}
            self.process = subprocess.Popen(self.app.command("mcp", "--port", 0), cwd=self.app.root, **options)
        self.reader = threading.Thread(target=lambda: list(map(self.inbox.put, self.process.stdout)), daemon=True)
        self.reader.start()

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def send(self, message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def close(self):
        self.process.stdin.close()
        assert self.process.wait(30) == 0
        self.reader.join()
        self.process.stdout.close()


class HttpHost(Host):
    def start(self):
        if not self.app.process:
            self.app.start()
        self.session, self.sockets = {}, {}

    def send(self, message):
        headers = {"Accept": "application/json, text/event-stream", **self.session}
        if self.era == "modern":
            headers |= {"MCP-Protocol-Version": MODERN, "Mcp-Method": message["method"]}
            headers |= {"Mcp-Name": message["params"]["name"]} if "name" in message["params"] else {}
        connection = http.client.HTTPConnection("127.0.0.1", self.app.port, timeout=60)
        connection.request("POST", "/mcp", json.dumps({"jsonrpc": "2.0", **message}), headers)
        self.sockets[message.get("id")] = connection.sock
        threading.Thread(target=self.read, args=(connection,), daemon=True).start()

    def read(self, connection):
        with contextlib.suppress(OSError), contextlib.closing(connection):
            response = connection.getresponse()
            if session := response.headers["Mcp-Session-Id"]:
                self.session = {"Mcp-Session-Id": session}
            for line in response:
                if line.startswith((b"{", b"data:")):
                    self.inbox.put(line.removeprefix(b"data:"))

    def hang_up(self, number):
        self.sockets[number].shutdown(2)

    def cancel(self, number):
        self.hang_up(number) if self.era == "modern" else super().cancel(number)

    def close(self):
        self.app.stop()


@pytest.fixture
def connect(waterline):
    hosts = []

    def make(door="stdio", era="legacy", elicits=False, app=None, cards=CARDS, **options):
        kind = StdioHost if door == "stdio" else HttpHost
        host = kind(app or waterline(cards, serve=False, **options), era, {"elicitation": {}} if elicits else {})
        host.start()
        hosts.append(host)
        host.opening = host.open()
        return host

    yield make
    for host in hosts:
        host.close()


def text_of(reply):
    [block] = reply["result"]["content"]
    assert block["type"] == "text" and "structuredContent" not in reply["result"]
    return block["text"]


def compact(value):
    return json.dumps(value, separators=(",", ":"))


@DOORS
@ERAS
def test_a_host_sees_three_tools_and_gets_small_text_results(connect, door, era):
    host = connect(door, era)
    assert (
        host.opening["capabilities"] == {"tools": {}}
        and "downstream: pid, spawn\nlab: say, " in host.opening["instructions"]
    )
    listed = host.ask("tools/list")["result"]
    assert [tool["name"] for tool in listed["tools"]] == ["find_capability", "delegate", "expand"]
    assert ({"resultType", "ttlMs", "cacheScope"} <= listed.keys()) == (era == "modern")
    host.begin(1, "say", {"text": "pong"})
    said = host.receive()
    assert text_of(said).startswith("ok ") and "\npong" in text_of(said) and not said["result"]["isError"]
    assert len(compact({key: said["result"][key] for key in ("content", "isError")})) < 200
    host.begin(2, "fail")
    failed = host.receive()
    assert failed["result"]["isError"] and "broken" in text_of(failed)
    for arguments, status in (({"goal": "knit a scarf"}, "abstain"), ({}, "needs_input")):
        reply = host.ask("tools/call", name="delegate", arguments=arguments)
        assert text_of(reply).startswith(status) and not reply["result"]["isError"]
    assert host.ask("tools/call", name="say", arguments={})["error"]["code"] == -32602
    assert host.ask("resources/list")["error"]["code"] == -32601


def test_the_definitions_are_small_and_the_same_at_5_cards_and_at_500(connect):
    cards = [(f"capability-number-{n}", CARDS["downstream"]) for n in range(500)]
    tools = connect(cards=dict(cards[:5])).ask("tools/list")["result"]["tools"]
    many = connect(cards=dict(cards))
    assert tools == many.ask("tools/list")["result"]["tools"] and len(compact(tools)) <= 2200
    assert not any(
        word in compact(tools) for word in ('"additionalProperties":false', "minimum", "maximum", "outputSchema")
    )
    assert len(many.opening["instructions"]) <= 1500 and "500 cards" in many.opening["instructions"]


def test_a_known_revision_is_echoed_and_an_unknown_one_gets_the_latest(connect):
    host = connect()
    for asked, given in (("2024-11-05",) * 2, ("2025-03-26",) * 2, ("2025-06-18",) * 2, ("1999-01-01", "2025-11-25")):
        assert host.ask("initialize", protocolVersion=asked, capabilities={})["result"]["protocolVersion"] == given
    assert host.ask("ping")["result"] == {}


@DOORS
@ERAS
def test_calls_run_side_by_side_report_progress_and_can_be_cancelled(connect, door, era):
    host = connect(door, era)
    host.begin(1, "wait_for", {"name": "a"})
    host.begin("1", "wait_for", {"name": "b"}, _meta={"progressToken": 0})
    first, second = host.pid_of("a"), host.pid_of("b")
    progress = [host.receive()["params"] for _ in range(2)]
    assert [step["progressToken"] for step in progress] == [0, 0] and progress[0]["progress"] < progress[1]["progress"]
    host.cancel(1)
    wait_for(lambda: not is_alive(first))
    assert is_alive(second)
    (host.app.root / "b").touch()
    while "id" not in (reply := host.receive()):
        pass
    assert reply["id"] == "1" and "got b" in text_of(reply)
    host.close()
    assert host.inbox.empty()  # nothing for the cancelled call, and no progress after the end


def test_over_legacy_http_neither_a_disconnect_nor_another_clients_cancel_ends_a_call(connect):
    host = connect("http")
    other = connect("http", app=host.app)
    host.begin(1, "wait_for", {"name": "a"}, _meta={"progressToken": "p"})
    other.begin(1, "wait_for", {"name": "b"})
    theirs, _ = other.pid_of("b"), host.pid_of("a")
    host.hang_up(1)
    other.cancel(1)
    wait_for(lambda: not is_alive(theirs))
    (host.app.root / "a").touch()
    wait_for(lambda: sorted(run["status"] for run in host.app.get("/api/runs")["runs"]) == ["error", "ok"])


@DOORS
def test_a_slow_call_is_pending_and_expand_waits_for_its_digest(connect, door):
    host = connect(door)
    host.begin(1, "wait_for", {"name": "a"}, wait=0.1)
    pending = host.receive()
    status, handle = text_of(pending).split()[:2]
    assert status == "pending" and not pending["result"]["isError"]
    host.request(2, "tools/call", name="expand", arguments={"handle": handle})
    (host.app.root / "a").touch()
    assert text_of(host.receive()).startswith(f"ok {handle}")


def answer_question(host, answer):
    """Start a write, answer Waterline's question in the way of the host's era, and give the question and the reply."""
    host.begin(1, "mark")
    asked = host.receive()
    assert not (host.app.root / "marks").exists()
    if host.era == "legacy":
        host.send({"id": asked["id"], "result": answer})
        return asked, host.receive()
    [(key, question)] = asked["result"]["inputRequests"].items()
    assert asked["result"]["resultType"] == "input_required"
    host.begin(2, "mark", inputResponses={key: answer}, requestState=asked["result"]["requestState"])
    return question, host.receive()


@ERAS
@pytest.mark.parametrize(
    ("action", "content", "status", "words"),
    [
        ("accept", {"approve": True}, "ok", ""),
        ("accept", {"approve": False}, "error denied", "A person said no"),
        ("accept", {}, "error denied", "The host declined"),  # as a host does that accepts empty forms by itself
        ("accept", {"approve": "yes"}, "error denied", "The host declined"),
        ("decline", {}, "error denied", "The host declined"),
        ("cancel", {}, "pending approval", "http://127.0.0.1:"),
    ],
)
def test_a_write_runs_only_when_the_person_accepts_the_exact_command(connect, era, action, content, status, words):
    host = connect(era=era, elicits=True)
    question, reply = answer_question(host, {"action": action, "content": content})
    assert question["params"]["requestedSchema"]["required"] == ["approve"]
    assert question["method"] == "elicitation/create" and "echo x >> marks" in question["params"]["message"]
    assert text_of(reply).startswith(status) and words in text_of(reply)
    assert (host.app.root / "marks").exists() == (status == "ok")


def test_an_approval_counts_once_and_a_changed_state_approves_nothing(connect):
    host = connect(era="modern", elicits=True)
    host.begin(1, "mark")
    asked = host.receive()["result"]
    answers = dict.fromkeys(asked["inputRequests"], {"action": "accept", "content": {"approve": True}})
    host.begin(2, "mark", inputResponses=answers, requestState=asked["requestState"][:-1])
    assert host.receive()["result"]["resultType"] == "input_required" and not (host.app.root / "marks").exists()
    for number in (3, 4):
        host.begin(number, "mark", inputResponses=answers, requestState=asked["requestState"])
        assert text_of(host.receive()).startswith("ok")
    assert (host.app.root / "marks").read_text() == "x\n"


@ERAS
@pytest.mark.parametrize(("door", "elicits"), [("stdio", False), ("http", True)])
def test_where_the_client_cannot_be_asked_a_write_is_pending_with_the_pages_address(connect, era, door, elicits):
    host = connect(door, era, elicits)
    host.begin(1, "mark")
    text = text_of(host.receive())
    assert text.startswith("pending approval") and "http://127.0.0.1:" in text
    assert (host.app.home / "artifacts/owner.key").read_text() not in text
    assert not (host.app.root / "marks").exists()


@pytest.mark.parametrize("ending", ["end of input", "SIGTERM"])
def test_the_end_of_the_host_leaves_no_tool_and_no_downstream_server(connect, ending):
    host = connect()
    (host.app.home / "capabilities/mcp.json").write_text(json.dumps({"mcpServers": {"scripted": entry("stubborn")}}))
    pids = []
    for tool in ("pid", "spawn"):
        host.begin(tool, tool)
        pids.append(int(text_of(host.receive()).splitlines()[1]))
    host.begin(1, "wait_for", {"name": "a"})
    pids.append(host.pid_of("a"))
    if ending == "SIGTERM":
        host.process.terminate()
        host.process.wait(30)
    host.close()
    wait_for(lambda: not any(map(is_alive, pids)))


def test_text_is_utf8_whatever_the_locale(connect):
    host = connect(env={"PYTHONIOENCODING": "cp1252", "LANG": "C"})
    params = {"name": "delegate", "arguments": {"goal": "say it", "tool": "say", "args": {"text": "Zoë 🌊"}}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    host.write(json.dumps(request, ensure_ascii=False).encode() + b"\r")
    assert "\nZoë 🌊" in text_of(host.receive())


def test_a_bad_line_gets_an_error_and_the_next_one_an_answer(connect):
    host = connect()
    lines = {b"{": -32700, b"\xff\xfe\xfd": -32700, b"[" * 5000: -32700, b'"%s"' % (b"x" * 2_000_000): -32700}
    lines |= {b"7": -32600, b'{"jsonrpc": "2.0", "id": null, "method": "ping"}': -32600}
    for line, code in lines.items():
        host.write(b"\n" + line)
        assert host.receive()["error"]["code"] == code
    assert host.ask("ping")["result"] == {}


def test_http_statuses_follow_the_specification(waterline):
    app = waterline({})

    def post(method, version=MODERN, meta=True, **headers):
        params = {"_meta": {META + "protocolVersion": version, META + "clientCapabilities": {}}} if meta else {}
        headers = {"MCP-Protocol-Version": version, "Mcp-Method": method, **headers}
        response = app.request("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, headers)
        return response.status, response.json().get("error", {}).get("code")

    assert post("tools/list") == (200, None)
    assert post("tools/list", Origin="http://example.com")[0] == post("tools/list", Host="example.com")[0] == 403
    assert post("tools/list", meta=False) == (400, -32602)
    assert post("tools/list", **{"Mcp-Method": "ping"}) == (400, -32020)
    assert post("tools/list", "2099-01-01") == (400, -32022)
    assert post("ping") == (404, -32601)
    assert post("prompts/list", "2025-11-25", meta=False) == (200, -32601)
    assert [app.request(verb, "/mcp").status for verb in ("GET", "DELETE")] == [405, 405]
    notified = app.request("POST", "/mcp", {"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert (notified.status, notified.body) == (202, b"")


def random_messages(count):
    dice = random.Random(5)
    meta = {META + "protocolVersion": MODERN, META + "clientCapabilities": {"elicitation": {}}, "progressToken": 1}
    methods = ["initialize", "server/discover", "ping", "tools/list", "tools/call", "notifications/cancelled"]
    words = [*methods, *meta, "id", "result", "error", "action", "name", "goal", "2.0", "a.b.c"]
    for number in range(count):
        params = {"protocolVersion": "2025-06-18", "capabilities": {"elicitation": {}}, "requestId": "none"}
        params |= {"name": dice.choice(["find_capability", "delegate", "expand"]), "inputResponses": {"approve": {}}}
        params["arguments"] = {"goal": "knit", "handle": "abcdefgh", "fields": ["a"], "args": {}, "max_tokens": 200}
        params |= dice.choice([{}, {}, {"_meta": meta}, {"_meta": meta, "requestState": "a.b.c"}])
        method = dice.choice([*methods, "tools/call", "tools/call"])
        yield json.dumps(damaged(dice, {"jsonrpc": "2.0", "id": number, "method": method, "params": params}, words))


def test_random_messages_on_stdio_get_protocol_answers_and_no_internal_error(connect):
    host = connect(cards={})
    for message in random_messages(600):
        host.write(message.encode())
    host.request("last", "ping")
    replies = []
    while (reply := host.receive()).get("id") != "last":
        replies.append(reply)
    assert sum("result" in reply for reply in replies) > 100
    assert [reply for reply in replies if "-32603" in compact(reply) or "error internal" in compact(reply)] == []


def test_random_messages_over_http_get_protocol_answers_and_no_internal_error(waterline):
    app = waterline({})
    responses = [app.request("POST", "/mcp", message.encode()) for message in random_messages(300)]
    assert {response.status for response in responses} == {200, 202, 400}
    assert all(response.json()["jsonrpc"] == "2.0" for response in responses if response.status != 202)


def test_the_tools_say_which_only_read_and_are_never_deferred(connect):
    tools = connect().ask("tools/list")["result"]["tools"]
    assert [tool.get("annotations") for tool in tools] == [{"readOnlyHint": True}, None, {"readOnlyHint": True}]
    assert all(tool["_meta"] == {"anthropic/alwaysLoad": True} for tool in tools)
    assert tools[1]["inputSchema"]["properties"]["args"]["additionalProperties"] is True


@pytest.mark.parametrize("id_first", [True, False])
def test_a_request_over_the_limit_is_refused_under_its_own_id(connect, id_first):
    host = connect()
    rest = {"method": "tools/call", "params": {"id": 1, "name": "delegate", "arguments": {"goal": "x" * 3_000_000}}}
    host.send({"id": 41, **rest} if id_first else {**rest, "id": 41})
    refusal = host.receive()
    assert (refusal["id"], "at most 1 MB" in refusal["error"]["message"]) == (41, True)
    assert host.ask("ping")["result"] == {}


def test_a_missing_key_is_a_warning_and_the_tools_are_served_without_the_model(connect):
    host = connect(flags=["--model", "anthropic:some-model"])
    host.begin(1, "say", {"text": "pong"})
    assert "pong" in text_of(host.receive())
    assert "ANTHROPIC_API_KEY" in host.app.stderr()


def test_with_no_page_no_port_opens_and_a_write_that_nobody_can_see_is_refused(connect):
    host = connect(flags=["--no-page"], setup="server.Server = None")
    host.begin(1, "mark")
    assert text_of(host.receive()).startswith("error denied")
    assert "http://" not in host.app.stderr()


def test_the_hosts_own_folders_are_the_roots_unless_a_person_chose_some(waterline, connect, tmp_path):
    for name in ("project", "added"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.txt").write_text(f"in {name}")
    cards = {"it": "## Read tool: cat\n\n    cat {{path}}\n"}
    app = waterline(cards, serve=False, env={"CLAUDE_PROJECT_DIR": str(tmp_path / "project")})
    chosen = connect(app=app)
    chosen.begin(1, "cat", {"path": str(tmp_path / "project/project.txt")})
    assert "outside_roots" in text_of(chosen.receive())
    del app.flags[2:4]
    host = StdioHost(app, "legacy", {"roots": {}})
    host.start()
    host.open()
    roots = [{"uri": (tmp_path / "added").as_uri()}, {"uri": "file:///"}]
    host.send({"id": host.receive()["id"], "result": {"roots": roots}})
    for path, expected in (("project.txt", "in project"), ("added.txt", "in added"), ("/etc/hosts", "outside_roots")):
        host.begin(1, "cat", {"path": path})
        assert expected in text_of(host.receive())
    host.close()
