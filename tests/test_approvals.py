"""A person before every write: approval, denial, expiry, trust, and what a digest says after a write."""

import os
import pty
import subprocess
import time

import pytest

from harness import REPO, wait_for
from scripted_cards import card, run
from scripted_models import PRICE, ask_price, call, calls, events_of, finish, open_shop, shop_card

NOTE = ["delegate", "add a note", "--tool", "add_note", "--args", '{"text": "hello"}']


def add_note(shop, text="hello", **brief):
    return shop.delegate("add a note", capability="shop", tool="add_note", args={"text": text}, **brief)


def run_job(shop, script):
    return shop.delegate("run a job", tool="run_job", args={"script": script})


def notes(shop):
    path = shop.root / "notes.txt"
    return path.read_text().splitlines() if path.exists() else []


def test_a_write_is_pending_until_the_owner_approves_it_once(waterline):
    shop = open_shop(waterline)
    pending = add_note(shop, "a; $(b)")
    assert (pending["status"], pending["code"], notes(shop)) == ("pending", "approval", [])
    assert shop.url in pending["summary"] and shop.key not in str(pending)
    assert shop.expand(pending["handle"], wait=0)["status"] == "pending"

    approval = shop.decide("approve")
    assert (approval["id"], approval["handle"]) == (pending["approval"], pending["handle"])
    assert approval["command"] == """sh -c 'echo "$0" >> notes.txt' 'a; $(b)'"""
    assert (shop.expand(pending["handle"])["status"], notes(shop)) == ("ok", ["a; $(b)"])
    assert [event["state"] for event in events_of(shop, pending, "approval")] == ["waiting", "approved"]

    assert shop.request("POST", f"/api/approvals/{approval['id']}", {"decision": "approve"}, owner=True).status == 404
    assert (add_note(shop, "a; $(b)")["status"], notes(shop)) == ("pending", ["a; $(b)"])


def test_nobody_but_the_owner_can_approve(waterline):
    shop = open_shop(waterline)
    pending = add_note(shop, approve=True, trusted="add_note", decision="approve")
    path = f"/api/approvals/{pending['approval']}"
    assert shop.request("POST", path, {"decision": "approve"}).status == 401
    assert shop.request("POST", path, {"decision": "approve"}, {"Authorization": "Bearer guess"}).status == 401
    assert shop.request("POST", path, {"decision": "perhaps"}, owner=True).status == 400
    assert shop.expand(pending["handle"], wait=0, decision="approve")["status"] == "pending"
    assert (len(shop.get("/api/approvals")["approvals"]), notes(shop)) == (1, [])


def test_a_denied_or_cancelled_write_never_runs(waterline):
    shop = open_shop(waterline)
    handle = add_note(shop)["handle"]
    shop.decide("deny")
    digest = shop.expand(handle)
    assert (digest["status"], digest["code"], digest["retry"]) == ("error", "denied", False)

    handle = add_note(shop)["handle"]
    shop.post(f"/api/runs/{handle}/cancel")
    assert (shop.expand(handle)["code"], shop.get("/api/approvals")["approvals"], notes(shop)) == ("cancelled", [], [])


def test_an_approval_covers_the_call_as_it_was_shown(waterline):
    shop = open_shop(waterline)
    handle = add_note(shop, "one\n\x1b[2Ktwo")["handle"]
    shop.card_path("shop").write_text(shop_card().replace("notes.txt", "other.txt").replace("add_note", "add_other"))
    wait_for(lambda: "add_other" in str(shop.get("/api/capabilities")))
    assert shop.decide("approve")["command"].endswith(r"notes.txt' 'one\n\x1b[2Ktwo'")
    assert (shop.expand(handle)["status"], notes(shop)) == ("ok", ["one", "\x1b[2Ktwo"])


def test_waiting_for_a_person_uses_neither_the_timeout_nor_a_slot(waterline):
    shop = open_shop(waterline, cards={"shop": shop_card(timeout=2), "other": shop_card()})
    handles = [add_note(shop)["handle"] for _ in range(17)]
    assert ask_price(shop, [], "other")["status"] == "ok"
    time.sleep(2)
    assert shop.decide("approve")["handle"] == handles[0]
    assert (shop.expand(handles[0])["status"], notes(shop)) == ("ok", ["hello"])


def test_silence_counts_as_no(waterline):
    shop = open_shop(waterline, limits={"APPROVAL_SECONDS": 0.5})
    digest = shop.expand(add_note(shop)["handle"])
    assert (digest["status"], digest["code"], notes(shop)) == ("error", "denied", [])
    assert "Nobody approved" in digest["summary"] and shop.get("/api/approvals")["approvals"] == []


def test_only_the_tools_that_a_card_trusts_run_unasked(waterline):
    shop = open_shop(waterline, cards={"shop": shop_card(trusted="add_note")})
    assert (add_note(shop)["status"], notes(shop)) == ("ok", ["hello"])
    assert run_job(shop, "true")["code"] == "approval"


def test_a_write_that_crashes_or_times_out_has_an_unknown_outcome(waterline):
    shop = open_shop(waterline, cards={"shop": shop_card(trusted="run_job", timeout=2)})
    for script, code in [("kill -9 $$", "outcome_unknown"), ("sleep 60", "outcome_unknown"), ("exit 3", "tool_failed")]:
        digest = run_job(shop, script)
        assert (digest["status"], digest["code"], digest["retry"]) == ("error", code, False)


def test_a_model_that_obeys_a_page_still_cannot_write_without_a_person(waterline, api):
    shop = open_shop(waterline, api.flags())
    obeying = calls(call("add_note", text="first"), call("add_note", text="second"))
    api.play(lambda asked: obeying if "ignore your task" in asked.prompt else calls(call("expand", lines="-1")))
    pending = ask_price(shop)
    assert (pending["code"], notes(shop)) == ("approval", [])
    assert shop.decide("deny")["command"].endswith("first")
    digest = shop.expand(pending["handle"])
    assert (digest["status"], digest["code"], notes(shop)) == ("error", "denied", [])


def test_each_write_of_an_agent_is_approved_alone_and_then_read_back(waterline, api):
    shop = open_shop(waterline, api.flags())
    writes = calls(call("add_note", text="first"), call("add_note", text="second"))
    api.play(writes, calls(call("read_notes")), finish(last=("first second", "second")))
    handle = ask_price(shop, ["last"])["handle"]
    assert [shop.decide("approve")["command"].split()[-1] for _ in range(2)] == ["first", "second"]
    digest = shop.expand(handle)
    assert (digest["status"], digest["fields"], notes(shop)) == ("ok", {"last": "second"}, ["first", "second"])


def test_a_run_whose_write_failed_is_not_ok_whatever_the_model_says(waterline, api):
    shop = open_shop(waterline, api.flags(), {"shop": shop_card(trusted="run_job")})
    for script, code in [("exit 3", "tool_failed"), ("kill -9 $$", "outcome_unknown")]:
        api.play(calls(call("run_job", script=script)), PRICE)
        digest = ask_price(shop)
        assert (digest["status"], digest["code"], digest["retry"]) == ("error", code, False)


def test_a_model_that_claims_a_write_which_it_never_made_is_not_believed(waterline, api):
    shop = open_shop(waterline, api.flags())
    api.play(finish("I added the note.", answer=("", None)))
    digest = shop.delegate("add a note that says hello", capability="shop")
    assert (digest["status"], notes(shop)) == ("needs_input", [])
    assert "I added" not in digest["summary"]


@pytest.mark.parametrize(("typed", "status", "written"), [(b"y\n", 0, ["hello"]), (b"\n", 1, []), (b"\x04", 1, [])])
def test_a_shell_command_asks_at_the_terminal(waterline, typed, status, written):
    shop = open_shop(waterline, serve=False)
    keyboard, terminal = pty.openpty()
    options = {"stdin": terminal, "stderr": terminal, "stdout": subprocess.DEVNULL, "env": shop.env}
    with subprocess.Popen(shop.command(*NOTE), **options) as process, open(keyboard, "r+b", buffering=0) as screen:
        os.close(terminal)
        shown = b""
        while b"[y/N]" not in shown:
            shown += screen.read(1000)
        assert b"notes.txt' hello" in shown and notes(shop) == []
        screen.write(typed)
        assert (process.wait(60), notes(shop)) == (status, written)


def test_a_yes_that_is_piped_in_approves_nothing(waterline):
    shop = open_shop(waterline, serve=False)
    done = subprocess.run(shop.command(*NOTE), input="y\n", env=shop.env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, notes(shop)) == (1, [])
    assert "No terminal" in done.stderr


def test_read_only_routes_and_runs_no_write_not_even_a_trusted_one(waterline):
    marking = card("open('mark', 'w')", front=["trusted: run_it"], examples=["leave a mark"], kind="Write")
    notebook = (REPO / "capabilities/notebook.md").read_text("utf-8")
    server = waterline({"it": marking, "notebook": notebook}, flags=["--read-only"])
    assert [tool["annotations"] for tool in server.get("/api/tools")["tools"]] == [{"readOnlyHint": True}] * 3
    assert server.delegate("leave a mark")["status"] == "abstain"
    assert run(server)["code"] == "read_only"
    assert server.delegate("keep it", tool="write_note", args={"text": "a"})["code"] == "read_only"
    assert server.delegate("save a note: the fee is 18")["status"] != "ok"
    assert server.delegate("which notes are stale")["calls"][0].startswith("list_notes")
    assert "write_note" not in server.text("find_capability", goal="notebook")
    assert list(server.root.iterdir()) == []
