"""The Gaps, Costs and Chat views."""

import re

import pytest

from browser import ENTER, UP
from harbour import CHORES, LOGS, MARKUP, delegate, saved_as
from harness import wait_for
from scripted_cards import ORDERS, card


def test_a_gap_drops_out_once_added_to_the_card_with_that_exact_name(page, harbour):
    server = harbour({"cook-time": card(examples=ORDERS), "time": LOGS.replace("harbour", "clock")})
    page.visit(server)
    delegate(page, "book a cheap flight")
    page.click("#unrouted a", "Gaps")
    for goal in ["book a cheap flight", "book a flight tonight", MARKUP]:
        assert server.find(goal)["status"] == "abstain"
    page.find(".gap", MARKUP)
    assert page.texts(".gap .figure") == ["3×", "1×"]
    page.enter_on(".gap button", "Add to a card")
    page.find("#choices li", "logs")
    page.retype("#palette-query", "time" + ENTER)
    added = "the clock\n- book a cheap flight\n- book a flight tonight\n"
    assert saved_as(server, "time", LOGS.replace("harbour", "clock").replace("the clock\n", added))
    wait_for(lambda: page.texts(".gap h2") == [MARKUP])
    page.wait_for_focus("#gap-list")


def test_gaps_go_by_topic_can_be_taken_out_or_dismissed_and_show_their_draft(page, harbour):
    server = harbour()
    weather = ["what is the weather in Paris", "will it rain tomorrow", "weather forecast for the weekend"]
    for goal in ["book a dentist", "book a flight to Paris", *weather]:
        server.find(goal)
    page.visit(server, "#gaps")
    page.find(".gap")
    assert page.texts(".gap h2") == ["weather", "book a flight to Paris", "book a dentist"]
    page.click('[data-key="Take out will it rain tomorrow"]')
    page.find(".gap h2", "will it rain tomorrow")
    page.click('[data-key="Dismiss book a dentist"]')
    page.find("#dismissed", "1 dismissed goal")
    page.click(".gap button", "Start a draft")
    page.find("#card-text", "## Examples\n- weather forecast for the weekend\n- what is the weather in Paris\n\n")
    page.click("nav a", "Gaps")
    page.find(".gap a", "A draft exists: weather")
    assert page.texts(".gap h2") == ["weather", "will it rain tomorrow", "book a flight to Paris"]
    page.click("#dismissed summary")
    page.click("#dismissed button", "Bring back")
    page.find(".gap h2", "book a dentist")


def test_costs_count_savings_for_answers_only_and_charge_for_expands_and_failures(page, harbour):
    server = harbour({"unfinished": CHORES.replace("---\n", "---\ndraft: true\n", 1)})
    definitions = server.get("/api/info")["definition_tokens"]
    miss = server.delegate("where do the penguins nest", capability="logs")
    wasted = 2 * definitions + miss["tokens"]["reply"]
    page.visit(server, "#costs")
    page.find("#no-costs", f"1 run without an answer cost the host {wasted:,} tokens")
    assert page.texts("#verdict") == []
    digest = server.delegate("which ship docked in the harbour")
    expansion = server.expand(digest["handle"], lines="1-5")
    assert digest["tokens"]["raw"] > 25_000
    live = [card for card in server.get("/api/capabilities")["capabilities"] if not card["draft"]]
    definition = sum(card["definition_tokens"] for card in live) / 5
    page.send("/refresh")
    page.find("#verdict")
    assert page.texts("#tool-count-text") == ["5"]
    page.type("#tool-count", UP)
    page.find("#tool-count-text", "6")
    ours = 3 * definitions + 2 * digest["tokens"]["reply"] + expansion["tokens"]["reply"] + wasted
    shown = [int(re.sub(r"\D", "", text)) for text in page.texts("#chart strong")]
    assert shown == pytest.approx([2 * 6 * definition + 25_000, 2 * 5 * definition + 25_000, ours], abs=1)


def test_chat_without_a_model_says_how_to_set_one(page, shared):
    page.visit(shared, "#chat")
    page.find("#no-model", "--model")
    assert page.texts("#message") == []


def test_chat_shows_the_hosts_calls_and_context_and_survives_a_reload(page, harbour):
    page.visit(harbour(model=True), "#chat")
    page.retype("#message", "Who came in?" + ENTER)
    page.find(".reply", "The <b>Petrel</b> docked.")
    page.send("/refresh")
    page.click(".call summary", "delegate")
    page.find(".call pre", "pier 9")
    page.find("#context", "of 8,000")
    page.click("#chat-runs a")
    page.find("#digest .passage", "Petrel")


def test_a_write_that_chat_asked_for_is_pending_only_until_it_is_decided(page, harbour):
    page.visit(harbour(model=True), "#chat")
    page.retype("#message", "Leave a marker" + ENTER)
    page.find(".reply", "It waits for you.")
    page.find("#chat-runs .pill", "waiting")
    page.click(".approval button", "Approve")
    page.find("#chat-runs .good", "ok")
    page.find("#turns", "Since then: ok")
