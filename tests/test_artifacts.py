"""Stored runs, and expand."""

import json
import shutil
from pathlib import Path

import pytest

from capabilities.common.tokens import estimate_tokens
from harness import evidence_text, wait_for
from scripted_cards import card, echo_card, run

NUMBERED = "for n in range(1, 1001): print(f'line {n}', 'Blue Heron' * (n % 100 == 0))"


def test_expand_by_words_phrase_pattern_and_lines(waterline):
    server = waterline({"it": card(NUMBERED)})
    handle = run(server)["handle"]
    assert "Blue Heron" in evidence_text(server.expand(handle, query="herons"))
    assert server.expand(handle, query='"blue HERON"')["matches"] == 10
    assert server.expand(handle, query=r"/^line 99\d/")["matches"] == 10
    assert evidence_text(server.expand(handle, lines=120)) == "line 120 \n"
    end = server.expand(handle, lines="-2")
    assert (end["evidence"][0]["lines"], end["total_lines"]) == ("999-1000", 1000)
    assert server.expand(handle, query='"osprey"')["status"] == "not_found"
    for bad in ({"query": "/(/"}, {"lines": "soon"}, {"lines": "2000"}):
        assert server.expand(handle, **bad)["status"] == "error"


@pytest.mark.parametrize("limit", [100, 2000])
def test_pages_join_to_the_original(waterline, limit):
    text = "first\r\n" + "é长 word " * (1875 if limit > 100 else 60) + "\n\nlast"
    server = waterline({"it": card(f"import sys; sys.stdout.buffer.write({text!r}.encode())")})
    handle, pages, lines = run(server)["handle"], [], "1-4"
    while lines:
        page = server.expand(handle, lines=lines, max_tokens=limit)
        pages, lines = [*pages, evidence_text(page)], page.get("next")
        assert page["tokens"]["reply"] <= limit
    assert "".join(pages) == text and len(pages) > 2


def test_expand_sees_only_its_own_handle(waterline):
    server = waterline({"it": echo_card("{{text}}", ["text"])})
    first, _ = (run(server, args={"text": f"the code is {code}"})["handle"] for code in ("alpha", "beta"))
    assert evidence_text(server.expand(first, query="code beta")).strip("…") == '"the code is alpha"'


def test_a_pattern_that_never_ends_is_stopped(waterline):
    server = waterline({"it": card("print('a' * 60 + 'b')")}, limits={"SEARCH_SECONDS": 3})
    reply = server.expand(run(server)["handle"], query="/(a+)+$/")
    assert (reply["status"], reply["code"]) == ("error", "timeout")


def test_a_handle_survives_a_restart_and_a_wrong_one_is_a_final_error(waterline):
    server = waterline({"it": card(NUMBERED)})
    digest = run(server)
    server.stop(kill=True), server.start()
    assert server.expand(digest["handle"]) == digest
    for handle in ("abcdefgh", "../home", "owner.key", "é" * 8, "x\0"):
        reply = server.expand(handle, query="line")
        assert (reply["code"], reply["retry"], "Delegate again" in reply["summary"]) == ("unknown_handle", False, True)


def test_a_second_process_sees_a_run_live_and_then_cut_short(waterline):
    code = "import time\nfor n in range(999): print('so far', flush=True); time.sleep(0.1)"
    owner, other = waterline({"it": card(code)}), waterline()
    handle = run(owner, wait=0)["handle"]
    wait_for(lambda: other.raw(handle))
    assert other.expand(handle, wait=0)["status"] == other.get("/api/runs")["runs"][0]["status"] == "pending"
    assert other.request("POST", f"/api/runs/{handle}/cancel").status == 409
    owner.stop(kill=True)
    assert other.expand(handle)["code"] == other.get("/api/runs")["runs"][0]["code"] == "interrupted"
    assert evidence_text(other.expand(handle, lines="1")) == "so far\n"


def test_a_disk_that_fills_fails_the_run_and_nothing_passes_through(waterline):
    cards = {"it": card("print('confidential ' * 100000)"), "small": card()}
    server = waterline(cards, setup="import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (200000, 200000))")
    digest = run(server)
    assert (digest["status"], digest["code"], "confidential" in json.dumps(digest)) == ("error", "storage", False)
    assert server.delegate("x", capability="small")["status"] == "ok"


def test_a_home_that_cannot_be_written_is_an_error(waterline):
    server = waterline({"it": card("open('ran', 'w')")}, serve=False)
    (server.home / "artifacts").write_text("a file in the folder's place")
    done = server.shell("delegate", "x", "--capability", "it")
    assert (done.returncode, done.stdout[:13], done.stderr) == (1, "error storage", "")
    assert not (server.root / "ran").exists()


def test_output_is_cut_at_its_limit(waterline):
    cards = {"it": card("import sys; print(end='a' * int(sys.argv[1]))", "{{size}}", ["size (integer)"])}
    server = waterline(cards, limits={"MAX_OUTPUT": 1 << 20})
    under, over = (run(server, args={"size": (1 << 20) + extra}) for extra in (0, 1))
    assert (under["status"], over["status"], over["code"]) == ("ok", "partial", "too_large")
    assert len(server.raw(over["handle"])) == 1 << 20


def test_the_history_is_newest_first_and_old_runs_go_only_when_asked(waterline):
    server = waterline({"it": card()})
    old, new = (run(server, goal=goal)["handle"] for goal in ("old", "new"))
    reply = server.text("expand", handle=new, lines="1")
    record = server.home / "artifacts" / old / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"started": 1e9}))
    server.shell("find_capability", "x")
    listed = [(entry["handle"], entry["expands"]) for entry in server.get("/api/runs")["runs"]]
    assert listed == [(new, [estimate_tokens(reply.removesuffix("\n"))]), (old, [])]
    assert server.get("/api/runs?limit=1&offset=1")["runs"][0]["goal"] == "old"
    server.shell("find_capability", "x", "--keep-days", 30)
    assert [entry["handle"] for entry in server.get("/api/runs")["runs"]] == [new]


def test_a_run_stored_in_format_one_opens(waterline):
    server = waterline({})
    shutil.copytree(Path(__file__).parent / "stored" / "format-1", server.home / "artifacts", dirs_exist_ok=True)
    (entry,) = server.get("/api/runs")["runs"]
    assert evidence_text(server.expand(entry["handle"])) == "kept\n" == server.raw(entry["handle"]).decode()
    assert server.get(f"/api/runs/{entry['handle']}")["events"][0]["type"] == "routed"
