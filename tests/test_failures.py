"""A failure names its own cause, and never looks like something else."""

import errno
import shutil
import stat
import subprocess

from capabilities.common.errors import as_failure
from harness import evidence_text, is_alive, wait_for
from outputs import CAT
from scripted_cards import card, echo_card, run

WRITE = card("open('marks', 'a').write('x')", kind="Write", name="mark")


def test_a_deleted_artifacts_folder_comes_back_private_guarded_and_with_a_key_that_works(waterline):
    server = waterline({"it": CAT, "other": card()}, serve=False)
    server = waterline(root=server.home)
    artifacts = server.home / "artifacts"
    shutil.rmtree(artifacts)
    handle = server.delegate("x", capability="other")["handle"]
    assert stat.S_IMODE(artifacts.stat().st_mode) == 0o700
    assert run(server, args={"path": str(artifacts / handle / "raw")})["code"] == "secret_path"
    (artifacts / "owner.key").write_text("another-key")
    assert server.request("PUT", "/api/capabilities/new", b"", owner=True).status == 401
    assert server.request("PUT", "/api/capabilities/new", b"", {"Authorization": "Bearer another-key"}).status == 200


def test_an_artifacts_folder_that_git_made_becomes_private(waterline):
    server = waterline({"it": card()}, serve=False)
    (server.home / "artifacts").mkdir(0o755)
    server.shell("delegate", "x", "--capability", "it")
    assert stat.S_IMODE((server.home / "artifacts").stat().st_mode) == 0o700


def test_terminal_escapes_are_never_sent_to_a_terminal(waterline):
    code = r"import sys; print('a\x1b[2J\x1b]52;c;aGk=\x07b\x08\x9b'); sys.exit('\x1b[2J')"
    server = waterline({"it": card(code)}, serve=False)
    first = server.shell("delegate", "x", "--capability", "it").stdout
    exact = server.shell("expand", first.split()[2], "--lines", "1").stdout
    assert not set(first + exact) & set("\x1b\x07\x08\x9b")
    assert "a␛[2J␛]52;c;aGk=␇b" in exact


def test_a_write_that_waits_in_another_process_says_where_to_approve_it(waterline):
    owner, other = waterline({"it": WRITE}), waterline()
    waiting = run(owner, tool="mark")
    seen = other.expand(waiting["handle"], wait=0)
    assert (seen["code"], seen["approval"], owner.url in seen["summary"]) == ("approval", waiting["approval"], True)
    refused = other.request("POST", f"/api/approvals/{waiting['approval']}", {"decision": "approve"}, owner=True)
    assert (refused.status, owner.url in refused.json()["summary"]) == (409, True)


def test_a_waiting_write_that_is_cancelled_or_whose_server_stops_was_not_denied(waterline):
    server = waterline({"it": WRITE})
    first, second = (run(server, tool="mark")["handle"] for _ in range(2))
    server.post(f"/api/runs/{first}/cancel")
    server.expand(first)
    server.stop(), server.start()
    for handle in (first, second):
        record = server.get(f"/api/runs/{handle}")
        states = [event["state"] for event in record["events"] if event["type"] == "approval"]
        assert (record["code"], states) == ("cancelled", ["waiting", "cancelled"])


def test_a_run_cut_off_during_a_write_is_the_same_opened_and_listed(waterline):
    slow = card("print(1, flush=True); import time; time.sleep(3)", front=["trusted: mark"], kind="Write", name="mark")
    server = waterline({"it": slow})
    handle = run(server, tool="mark", wait=0)["handle"]
    wait_for(lambda: server.raw(handle))
    server.stop(kill=True), server.start()
    assert server.expand(handle)["code"] == server.get("/api/runs")["runs"][0]["code"] == "outcome_unknown"


def test_the_instructions_list_live_cards_whatever_their_text_says(waterline):
    cards = {"live": "Draft the reply.\n" + CAT, "broken": "## Tool: x\n", "off": card(front=["draft: on"])}
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize"}
    assert waterline(cards).post("/mcp", hello)["result"]["instructions"].split("\n")[1:] == ["live: cat"]


def test_a_deleted_root_is_named_and_stored_runs_still_open(waterline):
    server = waterline({"it": card("print('kept')")})
    handle = run(server)["handle"]
    server.root.rmdir()
    assert f"the root {server.root} is gone" in run(server)["summary"]
    assert evidence_text(server.expand(handle, query="kept")) == "kept"


def test_an_argument_that_is_too_long_is_named(waterline):
    digest = run(waterline({"it": echo_card("{{text}}", ["text"])}), args={"text": "x" * 900_000})
    assert "an argument is too long" in digest["summary"]


def test_a_folder_that_may_not_be_read_is_not_a_full_disk():
    summary = as_failure(PermissionError(errno.EPERM, "Operation not permitted", "/Users/a/Documents")).summary
    assert "Give Waterline access" in summary and "space" not in summary


def test_a_number_in_a_query_string_that_is_none_is_a_clear_refusal(waterline):
    response = waterline({}).request("GET", "/api/runs?limit=abc")
    assert (response.status, response.json()["summary"]) == (400, "limit must be a whole number, not 'abc'.")


def test_a_long_error_keeps_its_start_and_its_end(waterline):
    summary = run(waterline({"it": card("exit('THE CAUSE ' + 'detail ' * 9000 + 'THE END')")}))["summary"]
    assert "THE CAUSE" in summary and "THE END" in summary


def test_a_runaway_search_ends_by_itself_when_its_server_is_killed(waterline):
    server = waterline({"it": card("print('a' * 60 + '!')")}, serve=False, limits={"SEARCH_SECONDS": 1})
    handle = server.shell("delegate", "x", "--capability", "it").stdout.split()[1]
    with subprocess.Popen(server.command("expand", handle, r"/^(\w+\s?)*$/"), env=server.env) as process:
        children = ["pgrep", "-P", str(process.pid)]
        child = wait_for(lambda: subprocess.run(children, capture_output=True, text=True).stdout.strip())
        process.kill()
    wait_for(lambda: not is_alive(child), seconds=60)


def test_no_selector_is_needed_that_some_pythons_lack(waterline):
    server = waterline({"it": card()}, setup="import selectors; del selectors.PollSelector")
    assert run(server)["status"] == "ok"


def test_native_windows_gets_one_line(waterline):
    server = waterline(serve=False)
    server.program = ["-c", f"import os; code = open({server.program[0]!r}).read(); os.name = 'nt'; exec(code)"]
    assert server.shell().stderr == "Waterline runs on Linux and macOS. On Windows, use WSL.\n"
