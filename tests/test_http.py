"""The HTTP door: its checks, its limits, the event stream and the editing of cards."""

import contextlib
import http.client
import json
import shutil
import socket
import subprocess

import pytest

from harness import REPO, SERVER, wait_for
from scripted_cards import card, run

WAITING = (
    "import os, time\nprint('begun', flush=True)\nwhile not os.path.exists('go'): time.sleep(0.02)\nprint('ended')"
)


@contextlib.contextmanager
def listening(server, query="", headers=None):
    """The events of a stream, one at a time."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection:
        connection.request("GET", f"/api/events{query}", headers=headers or {})
        response = connection.getresponse()
        assert response.readline() == b": heartbeat\n"
        yield (json.loads(line[6:]) for line in response if line.startswith(b"data: "))


def send_raw(server, data):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


def refusal(response):
    assert set(response.json()) == {"status", "code", "summary", "retry"}
    return response.status


def test_a_foreign_host_or_origin_is_refused(waterline):
    server = waterline({})
    foreign = [{"Host": "example.com"}, {"Host": f"127.0.0.1.example.com:{server.port}"}, {"Origin": "null"}]
    for headers in [*foreign, {"Origin": "http://example.com"}, {"Origin": "http://127.0.0.1:1"}]:
        assert refusal(server.request("POST", "/api/find", {"goal": "x"}, headers)) == 403
    page = server.request("GET", "/", headers={"Origin": f"http://localhost:{server.port}"})
    assert page.status == 200 and "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert server.key.encode() not in page.body + server.request("GET", "/api/info").body
    assert (server.home / "artifacts" / "owner.key").stat().st_mode & 0o777 == 0o600


def test_a_malformed_request_gets_a_reason(waterline):
    server = waterline({})
    for body in (b"{", b"[]", b"\xff", b'{"goal": NaN}', b'{"goal": 1e999}', b"[" * 100000):
        assert refusal(server.request("POST", "/api/delegate", body)) == 400
    routes = ["GET /api/delegate", "PATCH /", "GET /nowhere", "GET /api/runs/nothing", "GET /api/runs?limit=x"]
    assert [refusal(server.request(*route.split())) for route in routes] == [405, 405, 404, 404, 400]
    start = b"POST /api/find HTTP/1.1\r\nHost: localhost\r\n"
    for data in (b"nonsense\r\n\r\n", start + b"Content-Length: -1\r\n\r\n", start + b"Content-Length: 9\r\n\r\n{}"):
        assert send_raw(server, data).startswith(b"HTTP/1.1 4")
    assert server.post("/api/find", b'\xef\xbb\xbf{"goal": "\\ud800 \\u0000"}')["status"] == "abstain"


LIMITS = {
    "body": lambda over: b'{"goal": "x"}'.ljust((1 << 20) + over),
    "goal": lambda over: {"goal": "x" * (2000 + over)},
    "fields": lambda over: {"goal": "x", "fields": [f"f{n}" for n in range(32 + over)]},
    "depth": lambda over: b'{"goal": "x", "y": %b}' % (b"[" * (63 + over) + b"]" * (63 + over)),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_each_limit_holds_just_under_and_just_over(waterline, limit):
    server = waterline({})
    assert server.request("POST", "/api/delegate", LIMITS[limit](0)).status == 200
    assert refusal(server.request("POST", "/api/delegate", LIMITS[limit](1))) in (400, 413)


def test_sixteen_runs_work_and_256_wait_while_other_requests_go_on(waterline):
    server = waterline({"it": "## Read tool: wait\n\n    sleep 99\n"})
    handles = [run(server, wait=0)["handle"] for _ in range(16 + 256)]
    assert refusal(server.request("POST", "/api/delegate", {"goal": "x", "capability": "it"})) == 503

    def working():
        return sum(b"tool_call" in path.read_bytes() for path in server.home.glob("artifacts/*/events.jsonl"))

    wait_for(lambda: working() == 16)
    assert (server.find("x")["status"], working()) == ("abstain", 16)
    server.post(f"/api/runs/{handles[-1]}/cancel")
    assert (server.expand(handles[-1])["code"], run(server, wait=0)["status"]) == ("cancelled", "pending")


def test_events_arrive_live_and_can_be_replayed(waterline):
    server = waterline({"it": card(WAITING)})
    with listening(server) as events:
        handle = run(server, wait=0)["handle"]
        routed, call, output = (next(events) for _ in range(3))
        assert (routed["type"], call["type"], output["text"].strip()) == ("routed", "tool_call", "begun")
        (server.root / "go").touch()
        assert next(event for event in events if event["type"] == "digest")["handle"] == handle
        server.find("compose a sonnet")
        server.card_path("new").write_text(card())
        assert [next(events)["type"] for _ in range(2)] == ["abstain", "cards"]
    with listening(server, headers={"Last-Event-ID": str(routed["id"])}) as events:
        assert next(events) == call
    server.stop(), server.start()
    with listening(server, f"?handle={handle}") as events:
        replayed = list(events)
    assert replayed[:3] == [routed, call, output] and [e["type"] for e in replayed[-2:]] == ["tool_result", "digest"]


def test_stalled_requests_and_readers_hold_nobody_up(waterline):
    server = waterline({"it": card("print('x' * 1900)")}, limits={"STALL_SECONDS": 1})
    with contextlib.ExitStack() as stack:
        stalled, deaf = (stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 30)) for _ in "ab")
        stalled.sendall(b"POST /api/find HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
        deaf.sendall(b"GET /api/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with listening(server):
            pass  # this reader vanishes
        assert {run(server)["status"] for _ in range(10)} == {"ok"}
        assert stalled.recv(99) == b""


def test_raw_output_is_served_as_plain_text(waterline):
    server = waterline({"it": card("print('<script>')"), "quiet": card("pass")})
    raw = server.request("GET", f"/api/runs/{run(server)['handle']}/raw")
    assert (raw.body, raw.headers.get_content_type(), raw.headers["X-Content-Type-Options"]) == (
        b"<script>\n",
        "text/plain",
        "nosniff",
    )
    assert server.raw(server.delegate("x", capability="quiet")["handle"]) == b""


def test_cards_are_edited_with_the_key_and_never_over_a_newer_version(waterline):
    server, path = waterline({}), "/api/capabilities/it"
    text = card().replace("\n", "\r\n").encode("utf-8-sig")
    assert refusal(server.request("PUT", path, text)) == refusal(server.request("DELETE", path)) == 401
    first = server.request("PUT", path, text, {"If-None-Match": "*"}, owner=True).headers["ETag"]
    read = server.request("GET", path)
    assert (read.body, read.headers["ETag"], run(server)["status"]) == (text, first, "ok")
    broken = server.request("PUT", path, b"## Tool: x", {"If-Match": first}, owner=True)
    assert broken.json()["problems"][0]["level"] == "error"
    for method, headers in (
        ("PUT", {"If-Match": first}),
        ("DELETE", {"If-Match": first}),
        ("PUT", {"If-None-Match": "*"}),
    ):
        assert refusal(server.request(method, path, b"", headers, owner=True)) == 412
    sizes = [server.request("PUT", path, b"x" * (256 * 1024 + over), owner=True).status for over in (0, 1)]
    assert sizes == [200, 413]
    for name in ("..%2Fx", ".hidden", "a%00"):
        assert refusal(server.request("PUT", f"/api/capabilities/{name}", b"x", owner=True)) == 400
    assert server.request("DELETE", path, owner=True).status == 200
    assert refusal(server.request("GET", path)) == 404


def commit_cards(server):
    for words in ("init -q", "add capabilities/*.md", "-c user.name=A -c user.email=a@example.com commit -qm cards"):
        subprocess.run(["git", *words.split()], cwd=server.home, env=server.env, check=True)


def test_cards_are_listed_with_their_git_state(waterline):
    server = waterline(dict.fromkeys(("edited", "kept"), card()))
    commit_cards(server)
    for name in ("edited", "new"):
        server.request("PUT", f"/api/capabilities/{name}", card("pass").encode(), owner=True)
    states = {entry["name"]: entry["git"] for entry in server.get("/api/capabilities")["capabilities"]}
    assert states == {"edited": "modified", "kept": "clean", "new": "untracked"}


def change(server, name, verb, headers=None, **body):
    return server.request("POST", f"/api/capabilities/{name}/{verb}", body, headers, owner=True)


def versions(server):
    return [(one["name"], one["version"] == "shipped") for one in server.get("/api/versions")["versions"]]


def test_renaming_and_restoring_need_the_key_and_lose_no_version(waterline):
    server = waterline({"a": "first", "b": "other"})
    for path in ("capabilities/a/rename", "capabilities/a/restore", "gaps"):
        assert refusal(server.request("POST", f"/api/{path}", {})) == 401
    assert [refusal(change(server, "a", "rename", to=name)) for name in ("b", "../b", "", None)] == [412, 400, 400, 400]
    assert change(server, "a", "rename", to="c.1").json()["name"] == "c.1"
    server.card_path("c.1").chmod(0o600)
    server.request("DELETE", "/api/capabilities/c.1", owner=True)
    server.stop()
    server.start().card_path("c.1").write_text("second")
    assert refusal(change(server, "c.1", "restore", {"If-None-Match": "*"})) == 412
    assert {refusal(change(server, "c.1", "restore", version=bad)) for bad in ("1", "../owner.key", "shipped")} == {404}
    for text in ("first", "second", "first"):
        assert change(server, "c.1", "restore").status == 200
        assert (server.card_path("c.1").read_text(), versions(server)) == (text, [("c.1", False)])
    assert server.card_path("c.1").stat().st_mode & 0o777 == 0o600


def test_a_restored_shipped_card_follows_upgrades_again(waterline):
    server = waterline()
    record = server.home / "capabilities" / ".shipped.json"
    up_to_date = json.loads(record.read_text())
    record.write_text(json.dumps(up_to_date | {"notebook": "older"}))
    server.card_path("notebook").unlink()
    assert versions(server) == [("notebook", True)]
    assert change(server, "notebook", "restore", version="shipped").json()["problems"] == []
    assert (json.loads(record.read_text()), versions(server)) == (up_to_date, [])


def test_in_the_checkout_a_shipped_card_comes_back_from_git(waterline):
    server = waterline(serve=False)
    shutil.copytree(REPO / "capabilities", server.home / "capabilities", ignore=shutil.ignore_patterns("mcp.json"))
    server.program = [shutil.copy(SERVER, server.home)]
    commit_cards(server)
    server.card_path("notebook").unlink()
    server.card_path("web-reader").write_text("edited")
    server.card_path("mine").write_text("never committed")
    assert versions(server.start()) == [("notebook", True), ("web-reader", True)]
    for name in ("notebook", "web-reader"):
        assert change(server, name, "restore", version="shipped").json()["git"] == "clean"
    assert versions(server) == [("web-reader", False)]
    assert refusal(change(server, "mine", "restore", version="shipped")) == 404


def test_the_pages_own_routes_refuse_bad_input_with_a_reason(waterline):
    server = waterline({"it": card("print('é' * 3000 + 'heron' + 'é' * 3000)")})
    edits = [{}, {"text": "", "draft": "no"}, {"text": "", "examples": "x"}, {"text": "---\n", "draft": True}]
    assert {refusal(server.request("POST", "/api/edit", sent)) for sent in edits} == {400}
    assert refusal(server.request("POST", "/api/gaps", {"goals": ["x"], "mark": "gone"}, owner=True)) == 400
    routes = ["GET /api/runs/../tables", "POST /api/runs/nothing/lines/1", "GET /api/capabilities/other/outline"]
    assert {refusal(server.request(*route.split())) for route in routes} == {404}
    lines = f"/api/runs/{run(server)['handle']}/lines"
    assert server.post(f"{lines}/1", {"before": "…her", "after": "on…"})["place"] == {
        "before": "…" + "é" * 500,
        "lead": "her",
        "rest": "on",
        "after": "é" * 500 + "…",
    }
    absent = [(1, {"after": "gull"}), (1, {}), (2, {"after": "heron"})]
    assert [server.post(f"{lines}/{line}", sent)["place"] for line, sent in absent] == [None] * 3
