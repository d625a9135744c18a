"""Cards with `mcp:`, through the whole boundary: what a host is told when a downstream server works, fails or dies."""

import base64
import json
import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest

from capabilities.common.errors import Failure
from capabilities.engine.mcp.link import McpLink
from capabilities.engine.programs import Clock, Programs
from harness import evidence_text, is_alive, serving, wait_for
from scripted_mcp import entry, http_handler, logged, text_result

CARD = """---
mcp: {server}
timeout: {timeout}
trusted: die, count_up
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
## Read tool: roots
## Read tool: ask
- method

## Read tool: link
- path
- text

## Write tool: count_up
## Write tool: die
## Write tool: save_note
- text (required)
"""


@pytest.fixture
def app(waterline, tmp_path):
    cards = {name: CARD.format(server=name, timeout=120) for name in ("notes", "broken")}
    app = waterline({**cards, "hasty": CARD.format(server="notes", timeout=3)})
    configure(app, entry("banner", f"log={tmp_path}/log"))
    return app


def configure(app, notes):
    servers = {"notes": notes, "broken": {"command": "no-such-program"}}
    (app.home / "capabilities/mcp.json").write_text(json.dumps({"mcpServers": servers}))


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


def test_a_write_that_times_out_before_it_is_sent_did_not_run_and_never_will(waterline, tmp_path):
    app = waterline(
        {"notes": CARD.format(server="notes", timeout=120), "hasty": CARD.format(server="notes", timeout=0.4)}
    )
    configure(app, entry(f"gate={tmp_path}/gate", f"log={tmp_path}/log"))
    late = call(app, "count_up", "hasty")
    assert (late["status"], late["code"], late["retry"]) == ("error", "timeout", True)
    assert "did not run" in late["summary"]
    (tmp_path / "gate").touch()
    assert evidence_text(call(app, "count")) == "1"
    assert [sent["params"]["name"] for sent in logged(tmp_path / "log", "tools/call")] == ["count"]


def test_a_write_to_a_server_that_has_gone_down_may_be_retried(app):
    with serving(http_handler()) as url:
        configure(app, {"url": url})
        assert call(app, "count_up")["status"] == "ok"
    down = call(app, "count_up")
    assert (down["status"], down["code"], down["retry"]) == ("error", "tool_failed", True)


def test_whenever_time_runs_out_a_call_that_has_not_begun_never_arrives(tmp_path):
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"s": entry(f"log={tmp_path}/log")}}))
    link = McpLink(Programs(tmp_path), tmp_path / "mcp.json", [])

    def attempt(number, seconds):
        made = SimpleNamespace(tool=SimpleNamespace(name="echo"), values={"n": number}, has_begun=False)
        with suppress(Failure):
            link.call("s", made, Clock(seconds), len)
        return made.has_begun

    dice = random.Random(2)
    try:
        assert attempt(-1, 60)
        with ThreadPoolExecutor(4) as pool:
            begun = list(pool.map(attempt, range(200), [10 ** dice.uniform(-5, 0) for _ in range(200)]))
        assert attempt(-1, 60)
    finally:
        link.let_go()
        link.holder.wait()
    arrived = {sent["params"]["arguments"]["n"] for sent in logged(tmp_path / "log", "tools/call")} - {-1}
    assert 0 < len(arrived) < 200
    assert [number for number in arrived if not begun[number]] == []


def test_a_server_is_told_of_its_folder_and_the_roots_in_either_era(app, tmp_path):
    roots = [{"uri": app.root.as_uri(), "name": "root"}]
    assert json.loads(evidence_text(call(app, "ask", method="roots/list")))["result"] == {"roots": roots}
    configure(app, entry("modern", cwd=str(app.home)))
    assert json.loads(evidence_text(call(app, "roots"))) == {
        "roots": [{"uri": app.home.as_uri(), "name": "home"}, *roots]
    }


def test_a_server_whose_arguments_name_a_folder_keeps_to_that(app, tmp_path):
    configure(app, entry(app.home))
    assert "error" in json.loads(evidence_text(call(app, "ask", method="roots/list")))


def linked(app, *uris):
    links = [{"type": "resource_link", "uri": uri} for uri in uris]
    return app.raw(call(app, "give", result={"content": links})["handle"]).decode()


def test_resource_links_are_followed_up_to_a_limit_and_one_that_fails_says_why(app):
    assert linked(app, "repo://big") == "[link: repo://big]\n[resource repo://big]\nAll of repo://big."
    assert "[not read: it refused" in linked(app, "repo://gone")
    many = linked(app, *(f"repo://{number}" for number in range(12)))
    assert (many.count("[link: "), many.count("All of"), many.count("[not read: over 10 links]")) == (12, 10, 2)


def test_a_linked_file_is_read_only_through_the_guard(app, tmp_path):
    for path in (app.root / "a b.txt", app.root / ".env", tmp_path / "outside.txt"):
        path.write_text("dummy words")
    (app.root / "alias.txt").symlink_to(tmp_path / "outside.txt")
    assert linked(app, (app.root / "a b.txt").as_uri()).endswith("\ndummy words")
    for name, cause in ((".env", "holds secrets"), ("alias.txt", "outside the roots")):
        by_uri = linked(app, (app.root / name).as_uri())
        by_text = evidence_text(call(app, "link", path=name, text="dummy words"))
        assert cause in by_uri and cause in by_text
        assert "dummy words" not in by_uri + by_text


def test_a_file_written_for_this_call_is_brought_in_and_an_older_one_is_not(app):
    fresh = call(app, "link", path="page.yml", text="Berth 7 is free.")
    assert evidence_text(fresh) == "Done.\n- [Snapshot](page.yml)\nBerth 7 is free.\nThe end."
    os.utime(app.root / "page.yml", (0, 0))
    assert "Berth" not in evidence_text(call(app, "link", path="page.yml"))


def test_playwright_writes_into_the_home_unless_the_user_chose_a_folder(app, tmp_path):
    configure(app, entry("@playwright/mcp@latest"))
    moved = call(app, "link", path="{PLAYWRIGHT_MCP_OUTPUT_DIR}/page.yml", text="Berth 7")
    assert evidence_text(moved) == "Done.\nBerth 7\nThe end."
    assert os.listdir(app.home / "capabilities/mcp-files") == [".gitignore"]
    (tmp_path / "mine").mkdir()
    (tmp_path / "browser.json").write_text(json.dumps({"outputDir": str(tmp_path / "mine")}))
    configure(app, entry("@playwright/mcp@latest", f"--config={tmp_path}/browser.json"))
    assert "Berth 8" in evidence_text(call(app, "link", path="../mine/page.yml", text="Berth 8"))
    assert (tmp_path / "mine/page.yml").exists()


def test_a_timeout_cancels_the_call_and_the_server_keeps_its_state(app, tmp_path):
    assert evidence_text(call(app, "count")) == "1"
    assert call(app, "sleep", "hasty")["code"] == "timeout"
    wait_for(lambda: logged(tmp_path / "log", "notifications/cancelled"))
    assert evidence_text(call(app, "count")) == "2"


def test_downstream_servers_stop_even_when_waterline_is_killed(app):
    pid = int(evidence_text(call(app, "pid")))
    app.stop(kill=True)
    wait_for(lambda: not is_alive(pid))
