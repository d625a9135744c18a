"""The Delegate view: a brief, its run, and the raw file."""

import json
import shlex

import pytest

from browser import DOWN, ENTER
from harbour import LOGS, MARKUP, delegate, hold_requests, open_run
from harness import SAMPLES, wait_for


def test_a_goal_gives_a_digest_whose_evidence_leads_to_its_line_in_the_raw_file(page, harbour):
    server = harbour()
    page.visit(server)
    page.find("#runs", "No runs yet")
    assert page.texts("#roots code") == [str(server.root)]
    delegate(page, "which ship docked in the harbour")
    page.find("#steps", "Routed to logs")
    page.find("#steps", "Call show_log")
    page.retype("#raw-line", "1200" + ENTER)
    page.find("#raw .marked", "entry 1200:")
    page.click("#digest .line", "Petrel")
    page.find('#raw .marked[data-line="2500"]', MARKUP)
    assert len(page.texts("#raw-rows div")) < 100
    assert page.texts("main img, main b") == []


def test_the_token_bars_are_to_scale(page, shared):
    handle = open_run(page, shared, "show the harbour log", max_tokens=4000, args={"path": "harbour.log"})
    page.find("#tokens", "Raw output")
    tokens = shared.get(f"/api/runs/{handle}")["tokens"]
    up, down = page.run("return [...document.querySelectorAll('#tokens .bar span')].map((bar) => bar.offsetWidth)")
    assert up == pytest.approx(down * tokens["reply"] / tokens["raw"], abs=2)
    assert f"{tokens['raw']:,} tokens" in page.texts("#tokens")[0]


def test_a_file_taller_than_a_browser_allows_scrolls_to_its_end_and_line_by_line(page, shared):
    (shared.root / "tall.log").write_text("".join(f"{number}\n" for number in range(1, 500_001)))
    open_run(page, shared, "show the harbour log", args={"path": "tall.log"}, lines="1")
    page.find("#digest .passage")
    page.retype("#raw-line", "234,567" + ENTER)
    page.find('#raw .marked[data-line="234567"]', "234567")
    first = int(page.texts("#raw-rows div")[0])
    page.type("#raw", DOWN)
    assert int(page.texts("#raw-rows div")[0]) == first + 1
    page.run("document.querySelector('#raw').scrollTop = 1e9")
    page.find("#raw-rows div", "500000")


def test_output_shows_while_a_tool_runs_and_ones_own_cancel_is_no_error(page, shared):
    open_run(page, shared, "wait", tool="wait_long")
    page.find("#steps .live", "warming\nup")
    page.find('#raw-rows [data-line="2"]', "up")
    page.enter_on("#cancel")
    page.find("#run-state", "cancelled")
    page.find("#runs [aria-current]", "cancelled")
    assert page.texts("#cancel, #answer .bad, #answer .red, #steps .bad, #runs [aria-current] .bad") == []
    page.wait_for_focus("#answer")


def test_live_output_is_whole_when_the_stream_overtakes_the_record(page, harbour):
    server = harbour({"logs": LOGS.replace("cat {{path}}", "tail -n 1 -f {{path}}")})
    handle = server.delegate("show the harbour log", wait=0)["handle"]
    wait_for(lambda: any(event["type"] == "tool_output" for event in server.get(f"/api/runs/{handle}")["events"]))
    page.visit(server)
    page.find("#runs", "harbour")
    hold_requests(page, "GET")
    release_on_output = """window.tabs = new BroadcastChannel("events");
        tabs.onmessage = ({ data }) => data.type === "tool_output" && release();
        location.hash = arguments[0];"""
    page.run(release_on_output, f"#delegate/{handle}")
    page.wait_until_gone("#welcome")
    with open(server.root / "harbour.log", "a") as log:
        log.write("night falls\n")
    page.find("#steps .live", "night falls")
    assert page.texts("#steps .live") == ["entry 3000: calm water and a light breeze\nnight falls\n"]


def test_a_failed_tool_shows_its_error(page, shared):
    open_run(page, shared, "list", tool="list_missing")
    page.find("#run-state .bad", "failed")
    page.find("#digest .advice", "no-such-thing")


def test_options_belong_to_one_goal_and_the_digest_names_what_was_read(page, shared):
    (shared.root / "tides.log").write_text("high tide at noon\n")
    page.visit(shared)
    page.click("#brief-options summary")
    page.retype("#brief [name=args]", '{"path": "tides.log"}')
    page.retype("#brief [name=fields]", "hour")
    delegate(page, "show the harbour log")
    page.find("#digest .calls", "tides.log")
    page.find("#digest .advice", "needs a model")
    assert page.texts("#brief-options summary") == ["Options (2)"]
    assert "no_model" not in page.run("return document.body.innerText")
    delegate(page, "which ship docked in the harbour.log")
    page.find("#digest .passage", "Petrel")
    assert (page.texts("#digest .calls code"), page.texts("#digest dt")) == (["path=harbour.log"], [])


def test_needs_input_becomes_a_form_whose_answers_do_not_steer_the_next_goal(page, shared):
    open_run(page, shared, "greet my neighbour", tool="greet_person")
    page.type("#needs [name=greeting]", "ahoy")
    page.type("#needs [name=person]", "Ada" + ENTER)
    page.find("#digest .passage", "ahoy Ada")
    delegate(page, "which ship docked in the harbour")
    page.find("#digest .passage", "Petrel")


def test_a_write_is_asked_for_in_words_and_a_slip_keeps_its_form(page, shared):
    open_run(page, shared, "create an empty marker")
    page.find("#digest .advice", "It changes something")
    assert "args" not in page.run("return document.querySelector('#answer').innerText")
    page.find("#needs label", "one item on each line")
    page.retype("#needs [name=others]", "buoy, red\nflag")
    page.retype("#needs [name=name]", "-slip" + ENTER)
    page.find("#digest .advice", "would be read as an option")
    assert page.texts("#needs :is(input, textarea)") == ["-slip", "buoy, red\nflag"]
    page.retype("#needs [name=name]", "slip" + ENTER)
    page.find(".approval pre", "touch slip 'buoy, red' flag")
    page.enter_on(".approval button", "Deny")
    page.find("#run-state", "denied")
    assert page.texts("#answer .bad, #answer .red, #steps .bad") == []
    page.wait_for_focus("#answer")


def test_a_double_click_or_a_second_enter_starts_one_run(page, shared):
    page.visit(shared)
    page.retype("#goal", "show the harbour log twice")
    page.click("#brief .primary", times=2)
    page.find("#digest details")
    page.retype("#goal", "show the harbour log again")
    page.type("#goal", ENTER + ENTER)
    page.find("#runs [aria-current]", "again")
    goals = [run["goal"] for run in shared.get("/api/runs")["runs"]]
    assert [goals.count(f"show the harbour log {word}") for word in ("twice", "again")] == [1, 1]


def test_an_ambiguous_goal_offers_its_cards_and_the_focus_follows_to_each_run(page, harbour):
    server = harbour({"twin": LOGS})
    server.delegate("greet Ada", tool="greet_person", args={"person": "Ada"})
    page.visit(server)
    delegate(page, "which ship docked in the harbour")
    page.find("#unrouted", "More than one card fits")
    page.enter_on("#unrouted button", "Use twin")
    page.find("#run-state", "twin")
    page.find("#digest .passage", "Petrel")
    page.wait_for_focus("#answer")
    page.enter_on("#runs a", "greet Ada")
    page.find("#digest .passage", "hello Ada")
    page.wait_for_focus("#answer")


def test_copy_as_curl_quotes_the_brief_for_a_shell(page, shared):
    goal = "which ship's docked in the harbour $(id)"
    open_run(page, shared, goal, capability="logs")
    page.click("#copy-curl")
    page.find("#toast", "Copied")
    words = shlex.split(page.clipboard())
    assert f"{shared.url}/api/delegate" in words
    assert "Petrel" in json.dumps(shared.post("/api/delegate", json.loads(words[-1]))["evidence"])
    assert json.loads(words[-1])["goal"] == goal


def test_a_tiny_agent_shows_its_turn_its_budget_and_which_fields_held(page, harbour):
    page.visit(harbour(model=True))
    page.click("#brief-options summary")
    page.retype("#brief [name=fields]", "ship, flag")
    delegate(page, "which ship docked in the harbour")
    page.find("#digest .passage", "ship: quoted")
    assert [text.strip() for text in page.texts("#digest dt, #digest dd")] == ["ship", "Petrel", "flag", "missing"]
    page.find("#steps", "Model turn 1")
    page.find("#budget", "of 24,000")


def test_every_example_button_gets_its_answer_from_the_samples(page, waterline):
    page.visit(waterline(root=SAMPLES.parent.parent))
    answers = {
        "Osaka": "$0.0873",
        "deploy": "unique index",
        "Revenue": "South",
        "meetings": "Standup",
        "contact": "7946 0958",
    }
    for label, answer in answers.items():
        page.click("#examples button", label)
        page.find("#digest .scroller", answer)
        assert page.texts("#run-state .good") == ["ok"]
