"""Cards with `mcp:`, through the whole boundary: what a host is told when a downstream server works, fails or dies."""

import base64
import json

import pytest

from harness import evidence_text, is_alive, wait_for
from scripted_mcp import entry, logged, text_result

CARD = """---
mcp: {server}
timeout: {timeout}
trusted: die
---
## Read tool: echo
- count (integer)
- tags (list)
- filter (json)
- path (path)
- level (low|high, default low)

## Read tool: give
- result (json, required)

## Read tool: count
## Read tool: pid
## Read tool: sleep
## Write tool: die
## Write tool: save_note
- text (required)
"""


@pytest.fixture
def app(waterline, tmp_path):
    cards = {name: CARD.format(server=name, timeout=120) for name in ("notes", "broken")}
    app = waterline({**cards, "hasty": CARD.format(server="notes", timeout=3)})
    servers = {"notes": entry("banner", f"log={tmp_path}/log"), "broken": {"command": "no-such-program"}}
    (app.home / "capabilities/mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return app


def call(app, tool, capability="notes", **args):
    return app.delegate("do it", capability=capability, tool=tool, args=args)


def test_arguments_arrive_in_their_types_and_roots_do_not_apply(app):
    reply = call(app, "echo", count="3", tags="a, b", filter='{"open": true}', path="../elsewhere")
    sent = {"count": 3, "tags": ["a", "b"], "filter": {"open": True}, "path": "../elsewhere", "level": "low"}
    assert json.loads(evidence_text(reply)) == sent


def test_text_structured_content_and_an_image_are_all_in_the_raw_file(app):
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(bytes(3000)).decode()}
    result = {"content": [{"type": "text", "text": "Warm."}, image], "structuredContent": {"celsius": 24}}
    reply = call(app, "give", result=result)
    assert app.raw(reply["handle"]) == b'Warm.\n[image: 3,000 bytes of image/png]\n{"celsius": 24}'


def test_a_large_result_stays_below_the_line(app):
    rows = "".join(f"row {number} is fine\n" for number in range(20_000)) + "the anchor is missing\n"
    reply = app.delegate("what about the anchor", capability="notes", tool="give", args={"result": text_result(rows)})
    assert "the anchor is missing" in evidence_text(reply) and reply["tokens"]["reply"] <= 500
    assert app.raw(reply["handle"]).decode() == rows


def test_a_tools_error_is_an_error_and_an_empty_result_is_not(app):
    failed = call(app, "give", result={**text_result("No such ticket"), "isError": True})
    assert failed["status"] == "error" and "No such ticket" in failed["summary"]
    assert call(app, "give", result={"content": []})["status"] == "not_found"


def test_a_write_reaches_the_server_only_after_approval(app, tmp_path):
    pending = call(app, "save_note", text="hello")
    assert pending["code"] == "approval" and logged(tmp_path / "log") == []
    assert '"hello"' in app.decide("approve")["command"]
    assert json.loads(evidence_text(app.expand(pending["handle"]))) == {"text": "hello"}


def test_a_write_whose_server_dies_is_an_unknown_outcome_and_the_next_call_restarts_it(app, tmp_path):
    assert evidence_text(call(app, "count")) == "1"
    died = call(app, "die")
    assert (died["status"], died["code"], died["retry"]) == ("error", "outcome_unknown", False)
    assert "out of cheese" in died["summary"]
    assert evidence_text(call(app, "count")) == "1"
    assert [sent["params"]["name"] for sent in logged(tmp_path / "log", "tools/call")] == ["count", "die", "count"]


def test_a_server_that_cannot_start_harms_no_other_and_its_write_did_not_happen(app):
    failed = call(app, "die", "broken")
    assert failed["status"] == "error" and failed["code"] != "outcome_unknown"
    assert "no-such-program was not found" in failed["summary"]
    assert call(app, "count")["status"] == "ok"


def test_a_timeout_cancels_the_call_and_the_server_keeps_its_state(app, tmp_path):
    assert evidence_text(call(app, "count")) == "1"
    assert call(app, "sleep", "hasty")["code"] == "timeout"
    wait_for(lambda: logged(tmp_path / "log", "notifications/cancelled"))
    assert evidence_text(call(app, "count")) == "2"


def test_downstream_servers_stop_even_when_waterline_is_killed(app):
    pid = int(evidence_text(call(app, "pid")))
    app.stop(kill=True)
    wait_for(lambda: not is_alive(pid))
