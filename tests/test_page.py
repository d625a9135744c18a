"""Drives index.html in headless Chromium against a real server. Any console error fails a test."""

import json
import os
import random
import re
import shlex
import sys

import pytest

from browser import CONTROL, DOWN, ENTER, ESCAPE, TAB, find_programs, launch
from harness import SAMPLES, wait_for

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
VIEWS = ["#delegate", "#capabilities", "#capabilities/logs", "#gaps", "#costs", "#chat"]

LOGS = """---
description: Shows the harbour log. Not for tides.
---
## Examples
- show the harbour log
- which ship docked in the harbour

## Read tool: show_log
Prints the harbour log.

    cat {{path}}

- path (path, default harbour.log): the log
"""
CHORES = """---
description: Does chores. Not for ships.
---
## Examples
- greet my neighbour
- create an empty marker

## Read tool: greet_person
Greets a neighbour.

    echo {{greeting}} {{person}}

- greeting (hello|ahoy, default hello): how to greet
- person: who to greet

## Read tool: wait_long
Prints two lines, then waits.

    {{python}} -u -c "import time; print('warming'); time.sleep(0.5); print('up'); time.sleep(100)"

## Read tool: list_missing
Lists what is not there.

    ls no-such-thing

## Write tool: create_marker
Creates an empty marker.

    touch {{name}}

- name: what to call it
"""
# As the host it delegates once and then answers; as a tiny agent it quotes one field and invents another.
MODEL = """
import json, sys
prompt = sys.stdin.read()
if "find_capability" not in prompt:
    ship = {"quote": "Petrel docked at pier 9", "value": "Petrel"}
    turn = {"summary": "", "fields": {"ship": ship, "flag": {"quote": "flag: Narnia", "value": "Narnia"}}}
elif "pier 9" in prompt:
    turn = {"summary": "The <b>Petrel</b> docked."}
else:
    turn = {"calls": [{"tool": "delegate", "args": {"goal": "which ship docked in the harbour"}}]}
print(json.dumps(turn))
"""


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not find_programs():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the page's tests need chromium and chromedriver on PATH")
    with launch(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def page(chromium, waterline):
    """A fresh tab. It closes before the server stops, which is why it asks for `waterline`."""
    chromium.errors()
    chromium.emulate()
    yield chromium
    errors = chromium.errors()
    chromium.reset()
    assert errors == []


@pytest.fixture
def harbour(waterline, tmp_path):
    """Makes a server with two cards and a log in which a ship docks on line 2,500 of 3,000."""

    def make(cards=(), model=False):
        (tmp_path / "model.py").write_text(MODEL)
        flags = ["--model", "command:" + shlex.join([sys.executable, str(tmp_path / "model.py")])] if model else []
        server = waterline({"logs": LOGS, "chores": CHORES, **dict(cards)}, flags=flags)
        lines = [f"entry {number}: calm water and a light breeze" for number in range(1, 3001)]
        lines[2499] = f"ship Petrel docked at pier 9 {MARKUP}"
        (server.root / "harbour.log").write_text("\n".join(lines) + "\n")
        return server

    return make


def delegate(page, goal):
    page.type("#goal", goal + ENTER)


def open_run(page, server, goal, **brief):
    handle = server.delegate(goal, wait=0, **brief)["handle"]
    page.visit(server, f"#delegate/{handle}")
    return handle


def open_editor(page, server, name="logs"):
    page.visit(server, f"#capabilities/{name}")
    page.find("#card-text", "description")


def type_after(page, anchor, keys):
    script = """const box = document.querySelector("#card-text");
        box.focus();
        box.selectionStart = box.selectionEnd = box.value.indexOf(arguments[0]) + arguments[0].length;"""
    page.run(script, anchor)
    page.devtools("Input.insertText", text=keys)


def saved_as(server, name, expected, encoding="utf-8"):
    wait_for(lambda: server.card_path(name).read_bytes() == expected.encode(encoding))
    return True


def only_failed_requests(page):
    """Chromium logs each refused or dropped request. Take those out of the console, where a test causes them."""
    return all("Failed to load resource" in error for error in page.errors())


# Delegate


def test_a_goal_gives_a_digest_whose_evidence_leads_to_its_line_in_the_raw_file(page, harbour):
    server = harbour()
    page.visit(server)
    page.find("#runs", "No runs yet")
    delegate(page, "which ship docked in the harbour")
    page.find("#steps", "Routed to logs")
    page.find("#steps", "Call show_log")
    page.type("#raw-line", "1200" + ENTER)
    page.find("#raw .marked", "entry 1200:")
    page.click("#digest .passage", "Petrel")
    page.find('#raw .marked[data-line="2500"]', MARKUP)
    assert len(page.texts("#raw-rows div")) < 100
    assert page.texts("main img, main b") == []


def test_the_token_bars_are_to_scale(page, harbour):
    server = harbour()
    handle = open_run(page, server, "show the harbour log", max_tokens=4000, args={"path": "harbour.log"})
    page.find("#tokens", "Raw output")
    tokens = server.get(f"/api/runs/{handle}")["tokens"]
    up, down = page.run("return [...document.querySelectorAll('#tokens .bar span')].map((bar) => bar.offsetWidth)")
    assert up == pytest.approx(down * tokens["reply"] / tokens["raw"], abs=2)
    assert f"{tokens['raw']:,} tokens" in page.texts("#tokens")[0]


def test_expand_takes_a_phrase_or_lines_and_pages_on(page, harbour):
    open_run(page, harbour(), "which ship docked in the harbour")
    page.type("#expand-query", '"entry 77:"' + ENTER)
    page.find("#expansion .passage", "entry 77:")
    page.act("clear", "#expand-query")
    page.type("#expand-query", "lines 100-900" + ENTER)
    page.find("#expansion .passage", "entry 100:")
    last = int(re.findall(r"entry (\d+):", page.texts("#expansion .passage")[0])[-1])
    page.click("#expansion button", "Next page")
    page.find("#expansion .passage", f"entry {last + 2}:")


def test_a_file_taller_than_a_browser_allows_scrolls_to_its_end_and_line_by_line(page, harbour):
    server = harbour()
    (server.root / "harbour.log").write_text("".join(f"{number}\n" for number in range(1, 2_000_001)))
    open_run(page, server, "show the harbour log")
    page.find("#digest .passage")
    page.type("#raw-line", "1,234,567" + ENTER)
    page.find('#raw .marked[data-line="1234567"]', "1234567")
    first = int(page.texts("#raw-rows div")[0])
    page.type("#raw", DOWN)
    assert int(page.texts("#raw-rows div")[0]) == first + 1
    page.run("document.querySelector('#raw').scrollTop = 1e9")
    page.find("#raw-rows div", "2000000")


def test_output_shows_while_a_tool_runs_and_cancel_ends_the_run(page, harbour):
    open_run(page, harbour(), "wait", tool="wait_long")
    page.find("#steps .live", "warming\nup")
    page.find('#raw-rows [data-line="2"]', "up")
    page.click("#cancel")
    page.find("#run-state", "error")
    page.wait_until_gone("#cancel")


def test_live_output_is_whole_when_the_stream_overtakes_the_record(page, harbour):
    server = harbour({"logs": LOGS.replace("cat {{path}}", "tail -n 1 -f {{path}}")})
    handle = server.delegate("show the harbour log", wait=0)["handle"]
    wait_for(lambda: any(event["type"] == "tool_output" for event in server.get(f"/api/runs/{handle}")["events"]))
    page.visit(server)
    page.find("#runs", "harbour")
    hold_requests = """
        const [send, held] = [fetch, new Promise((resolve) => (window.release = resolve))];
        window.fetch = (...request) => held.then(() => send(...request));
        window.tabs = new BroadcastChannel("events");
        tabs.onmessage = ({ data }) => data.type === "tool_output" && release();
        location.hash = arguments[0];
    """
    page.run(hold_requests, f"#delegate/{handle}")
    page.wait_until_gone("#welcome")
    with open(server.root / "harbour.log", "a") as log:
        log.write("night falls\n")
    page.find("#steps .live", "night falls")
    assert page.texts("#steps .live") == ["entry 3000: calm water and a light breeze\nnight falls\n"]


def test_a_failed_tool_shows_its_error(page, harbour):
    open_run(page, harbour(), "list", tool="list_missing")
    page.find("#run-state .bad", "error")
    page.find("#digest .summary", "no-such-thing")


def test_needs_input_becomes_a_form_whose_answers_do_not_steer_the_next_goal(page, harbour):
    open_run(page, harbour(), "greet my neighbour", tool="greet_person")
    page.type("#needs [name=greeting]", "ahoy")
    page.type("#needs [name=person]", "Ada" + ENTER)
    page.find("#digest .passage", "ahoy Ada")
    page.act("clear", "#goal")
    delegate(page, "which ship docked in the harbour")
    page.find("#digest .passage", "Petrel")


def test_an_ambiguous_goal_offers_its_cards(page, harbour):
    page.visit(harbour({"twin": LOGS}))
    delegate(page, "which ship docked in the harbour")
    page.find("#unrouted", "More than one card fits")
    page.click("#unrouted button", "Use twin")
    page.find("#run-state", "twin")
    page.find("#digest .passage", "Petrel")


def test_copy_as_curl_quotes_the_brief_for_a_shell(page, harbour):
    server = harbour()
    goal = "which ship's docked in the harbour $(id)"
    open_run(page, server, goal, capability="logs")
    page.devtools("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
    page.click("#copy-curl")
    page.find("#toast", "Copied")
    words = shlex.split(page.run("return navigator.clipboard.readText()"))
    assert f"{server.url}/api/delegate" in words
    assert "Petrel" in json.dumps(server.post("/api/delegate", json.loads(words[-1]))["evidence"])
    assert json.loads(words[-1])["goal"] == goal


def test_a_tiny_agent_shows_its_turn_its_budget_and_which_fields_held(page, harbour):
    page.visit(harbour(model=True))
    page.click("#brief-options summary")
    page.type("#brief [name=fields]", "ship, flag")
    delegate(page, "which ship docked in the harbour")
    page.find("#digest .passage", "ship: quoted")
    assert [text.strip() for text in page.texts("#digest dt, #digest dd")] == ["ship", "Petrel", "flag", "missing"]
    page.find("#steps", "Model turn 1")
    page.find("#budget", "of 24,000")


def test_every_example_button_gets_its_answer_from_the_samples(page, waterline):
    page.visit(waterline(root=SAMPLES.parent.parent))
    answers = {"Osaka": "$0.0873", "deploy": "unique index", "meetings": "Standup", "contact": "7946 0958"}
    for label, answer in answers.items():
        before = page.address()
        page.click("#examples button", label)
        wait_for(lambda before=before: page.address() != before)
        page.find("#run-state .good", "ok")
        page.find("#digest .passage", answer)


# Approvals


def test_a_write_from_elsewhere_asks_in_every_view_and_runs_only_when_approved(page, harbour):
    server = harbour()
    page.visit(server, "#costs")
    page.find("#no-costs", "Nothing to count")
    server.delegate("mark", tool="create_marker", args={"name": MARKUP})
    page.find(".approval pre", MARKUP)
    page.click(".approval button", "Deny")
    page.wait_until_gone(".approval")
    server.delegate("mark", tool="create_marker", args={"name": "yes"})
    for address in VIEWS:
        page.visit(server, address, owner=False)
        page.find(".approval pre", "touch yes")
    page.click(".approval button", "Approve")
    wait_for((server.root / "yes").exists)
    assert sorted(path.name for path in server.root.iterdir()) == ["harbour.log", "yes"]


def test_without_the_key_the_page_says_where_it_is_and_asks_until_it_is_right(page, harbour):
    server = harbour()
    server.delegate("mark", tool="create_marker", args={"name": "yes"})
    page.visit(server, owner=False)
    page.find(".approval", "owner.key")
    page.click(".approval button", "Approve")
    page.type("dialog [name=key]", "wrong" + ENTER)
    page.find("dialog", "not accepted")
    assert not (server.root / "yes").exists()
    page.type("dialog [name=key]", server.key + ENTER)
    wait_for((server.root / "yes").exists)
    assert only_failed_requests(page)


# Capabilities


def test_a_key_and_a_drag_flip_draft_and_no_other_byte(page, harbour):
    live = "\ufeff" + LOGS.replace("\n", "\r\n", 6).replace("tides.", "tides, é.  ") + "draft: true"
    server = harbour({"logs": live})
    page.visit(server, "#capabilities")
    page.type('#live-lane [data-name="logs"] a', "d")
    page.find("#draft-lane .card", "logs")
    assert saved_as(server, "logs", live.replace("é.  \r\n", "é.  \r\ndraft: true\r\n"))
    page.drag('#draft-lane [data-name="logs"]', "#live-lane")
    page.find("#live-lane .card", "logs")
    assert saved_as(server, "logs", live)


def test_flipping_draft_keeps_a_files_encoding(page, harbour):
    server = harbour()
    texts = {"cp1252": LOGS.replace("tides", "“marées”"), "utf-16-le": "\ufeff" + LOGS, "utf-16-be": f"\ufeff{LOGS}🌊"}
    for encoding, text in texts.items():
        server.card_path(encoding).write_bytes(text.encode(encoding))
    page.visit(server, "#capabilities")
    for encoding, text in texts.items():
        page.click(f'[data-name="{encoding}"] button', "To draft")
        page.find("#draft-lane .card", encoding)
        assert saved_as(server, encoding, text.replace("\n---\n", "\ndraft: true\n---\n"), encoding)


def test_any_mix_of_line_ends_survives_an_edit_and_any_text_gets_a_preview(page, harbour):
    page.visit(harbour())
    chance = random.Random(5)
    pieces = ["", "---", "```", "## a", "- b", "    c", "`d`", "draft: no", "\t", "\u2028", "$&"]
    cases = []
    for _ in range(200):
        lines = [chance.choice(pieces) + chance.choice(["\n", "\r\n"]) for _ in range(chance.randrange(1, 12))]
        at = chance.randrange(len(lines))
        first_end = re.search(r"\r?\n", lines[0])[0]
        cases.append(["".join(lines), "".join([*lines[:at], "new" + first_end, *lines[at:]])])
    script = "return arguments[0].map(([before, after]) => preview(plain(before)) && inStyleOf(before, plain(after)))"
    assert page.run(script, cases) == [after for _, after in cases]


def test_the_board_follows_the_disk_and_shows_problems_and_markup_as_text(page, harbour):
    server = harbour()
    page.visit(server, "#capabilities")
    page.find(".card", "chores")
    server.card_path("broken").write_text(LOGS.replace("cat {{path}}", "cat {{path}} | wc").replace("Shows", MARKUP))
    page.find('[data-name="broken"] p.bad', "Line ")
    page.type("#card-filter", "broken")
    assert page.texts(".card a") == ["broken"]
    page.click(".card a")
    page.find("#preview", MARKUP)
    page.find("#source-lines .error")
    assert page.texts("main img, main b") == []


def test_the_editor_tries_unsaved_text_and_saves_it_in_the_files_own_style(page, harbour):
    original = "\ufeff" + LOGS.replace("\n", "\r\n", 7)
    server = harbour({"logs": original})
    open_editor(page, server)
    type_after(page, "- show the harbour log\n", "- count the seagulls\n")
    page.find("#card-state", "unsaved")
    page.find("#preview .bullet", "count the seagulls")
    page.type("#try-goal", "count the seagulls")
    page.find("#try-result", "Routes to logs")
    assert saved_as(server, "logs", original)
    page.press(CONTROL, "s")
    page.wait_until_gone("#card-state .pill")
    assert saved_as(server, "logs", original.replace("harbour log\r\n", "harbour log\r\n- count the seagulls\r\n"))


def test_an_edit_on_disk_shows_in_the_editor_and_a_clash_loses_neither_version(page, harbour):
    server = harbour()
    open_editor(page, server)
    server.card_path("logs").write_text(LOGS + "First from disk.\n")
    page.find("#card-text", "First from disk.")
    type_after(page, "tides.", " Mine.")
    server.card_path("logs").write_text(LOGS + "Second from disk.\n")
    page.find("#clash pre", "Second from disk.")
    page.send("/refresh")
    page.find("#card-text", "Mine.")
    page.click("#clash button", "Go on with mine")
    page.click("#save-card")
    assert saved_as(server, "logs", LOGS.replace("tides.", "tides. Mine.") + "First from disk.\n")
    page.find("#clash pre", "Second from disk.")


def test_a_new_card_is_a_sound_draft_and_deleting_it_needs_a_confirmation(page, harbour):
    server = harbour()
    page.visit(server, "#capabilities")
    page.click("#new-card")
    page.type("dialog [name=name]", "tides" + ENTER)
    page.find("#card-text", "draft: true")
    card = next(card for card in server.get("/api/capabilities")["capabilities"] if card["name"] == "tides")
    assert card["draft"] and "error" not in [problem["level"] for problem in card["problems"]]
    page.click("#delete-card")
    page.click("dialog button", "Cancel")
    assert server.card_path("tides").exists()
    page.click("#delete-card")
    page.click("dialog button", "Delete")
    page.find("#draft-lane", "No cards")
    assert not server.card_path("tides").exists()


# Gaps, costs and chat


def test_like_goals_are_one_gap_that_drops_out_once_added_to_a_card(page, harbour):
    server = harbour()
    page.visit(server)
    delegate(page, "book a cheap flight")
    page.click("#unrouted a", "Gaps")
    for goal in ["book a cheap flight", "book a flight tonight", MARKUP]:
        assert server.find(goal)["status"] == "abstain"
    page.find(".gap", MARKUP)
    assert page.texts(".gap .figure") == ["3×", "1×"]
    page.click(".gap button", "Add to a card")
    page.find("#choices li", "logs")
    page.type("#palette-query", "logs" + ENTER)
    added = "the harbour\n- book a cheap flight\n- book a flight tonight\n"
    assert saved_as(server, "logs", LOGS.replace("the harbour\n", added))
    wait_for(lambda: page.texts(".gap h2") == [MARKUP])


def test_one_click_starts_a_draft_from_a_gap(page, harbour):
    server = harbour()
    server.find("translate the recipe")
    page.visit(server, "#gaps")
    page.click(".gap button", "Start a draft")
    page.find("#card-text", "- translate the recipe")
    assert "draft: true" in server.card_path("translate-recipe").read_text()


def test_costs_count_no_more_than_a_host_would_accept_and_charge_for_expands(page, harbour):
    server = harbour()
    digest = server.delegate("which ship docked in the harbour")
    expansion = server.expand(digest["handle"], lines="1-5")
    assert digest["tokens"]["raw"] > 25_000
    cards = server.get("/api/capabilities")["capabilities"]
    definition = sum(card["definition_tokens"] for card in cards) / sum(len(card["tools"]) for card in cards)
    ours = 3 * server.get("/api/info")["definition_tokens"] + 2 * digest["tokens"]["reply"]
    page.visit(server, "#costs")
    page.type("#tool-count", DOWN)
    page.find("#tool-count-text", "49")
    shown = [int(re.sub(r"\D", "", text)) for text in page.texts("#chart strong")]
    expected = [2 * 49 * definition + 25_000, 2 * 5 * definition + 25_000, ours + expansion["tokens"]["reply"]]
    assert shown == pytest.approx(expected, abs=1)


def test_chat_without_a_model_says_how_to_set_one(page, harbour):
    page.visit(harbour(), "#chat")
    page.find("#no-model", "--model")
    assert page.texts("#message") == []


def test_chat_shows_the_hosts_calls_and_context_and_survives_a_reload(page, harbour):
    page.visit(harbour(model=True), "#chat")
    page.type("#message", "Who came in?" + ENTER)
    page.find(".reply", "The <b>Petrel</b> docked.")
    page.send("/refresh")
    page.click(".call summary", "delegate")
    page.find(".call pre", "pier 9")
    page.find("#context", "of 8,000")
    page.click("#chat-runs a")
    page.find("#digest .passage", "Petrel")


# The frame


def test_the_key_leaves_the_address_and_back_and_reload_work(page, harbour):
    server = harbour()
    page.send("/url", url=f"{server.url}/#key={server.key}")
    assert page.address() == "#delegate"
    delegate(page, "which ship docked in the harbour")
    page.find("#digest .passage", "Petrel")
    page.click("nav a", "Gaps")
    page.find("#gap-list", "No gaps")
    page.send("/back")
    page.find("#digest .passage", "Petrel")
    page.send("/refresh")
    page.find("#digest .passage", "Petrel")
    page.visit(server, "#delegate/nosuchrun")
    page.find("#unrouted", "There is no run")
    assert only_failed_requests(page)


def test_the_palette_reaches_views_cards_and_runs_by_keyboard(page, harbour):
    server = harbour()
    handle = server.delegate("which ship docked in the harbour")["handle"]
    page.visit(server)
    for query, address in [("costs", "#costs"), ("chor", "#capabilities/chores"), ("docked", f"#delegate/{handle}")]:
        page.press(CONTROL, "k")
        page.type("#palette-query", query)
        page.find("#choices [aria-selected=true]")
        page.press(ENTER)
        assert page.address() == address
    page.press(CONTROL, "k")
    page.press(ESCAPE)
    page.press(TAB)
    assert page.run("return document.activeElement.id") == "goal"


def test_more_tabs_than_a_browser_has_connections_all_stay_live(page, harbour):
    server = harbour()
    tabs = []
    for _ in range(7):
        page.visit(server, "#costs", owner=False)
        page.find("#no-costs", "Nothing to count")
        tabs.append(page.new_tab())
    page.switch_to(tabs[0])
    page.send("/window", "DELETE")
    server.delegate("mark", tool="create_marker", args={"name": "yes"})
    for tab in tabs[1:]:
        page.switch_to(tab)
        page.find(".approval", "touch yes")


def test_the_page_reconnects_after_a_restart_and_sees_that_its_run_died(page, harbour):
    server = harbour()
    open_run(page, server, "mark", tool="create_marker", args={"name": "yes"})
    page.find(".approval")
    server.stop(kill=True)
    page.find("#offline")
    server.start(server.port)
    page.wait_until_gone("#offline, .approval")
    page.find("#run-state", "error")
    server.delegate(f"which ship docked in the harbour {MARKUP}", capability="logs")
    page.find("#runs .run", MARKUP)
    assert only_failed_requests(page)


def test_no_view_scrolls_sideways_at_400_px(page, harbour):
    server = harbour({"long" * 20: CHORES.replace("Does", "wide" * 40).replace("## ", "## x")})
    server.find("zzz" * 60)
    handle = server.delegate("which ship docked in the harbour")["handle"]
    server.delegate("mark", tool="create_marker", args={"name": "long" * 40})
    page.emulate(width=400, theme="dark")
    loaded = ["#runs .run", ".card", "#preview h3", ".gap", "#chart", "#no-model", "#raw .marked"]
    for address, content in zip([*VIEWS, f"#delegate/{handle}"], loaded):
        page.visit(server, address, owner=False)
        page.find(content)
        assert page.run("return document.documentElement.scrollWidth") <= 400, address


def test_the_content_security_policy_stops_markup_that_did_get_in(page, harbour):
    page.visit(harbour())
    page.run("document.body.insertAdjacentHTML('beforeend', '<img src=data:, onerror=\"window.ran = true\">')")
    wait_for(lambda: any("Content Security Policy" in error for error in page.errors()))
    assert page.run("return window.ran") is None
