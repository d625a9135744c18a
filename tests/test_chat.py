"""POST /api/chat: the built-in host, on the same loop, with exactly the three tools."""

import json
import re

import pytest

from harness import wait_for
from scripted_models import PRICE, Raw, Say, call, calls, open_shop

ANSWER = {"summary": "About nine cents."}


@pytest.fixture
def shop(waterline, api):
    return open_shop(waterline, api.flags())


def chat(instance, *said, **options):
    roles = ["user", "assistant"] * len(said)
    messages = [{"role": role, "content": content} for role, content in zip(roles, said)]
    return instance.post("/api/chat", {"messages": messages, **options})


def tools_of(asked):
    return asked.schema["properties"]["calls"]["items"]["properties"]["tool"]["enum"]


def test_the_host_sees_three_tools_and_digests_and_counts_only_its_own_tokens(shop, api):
    delegating = calls(call("delegate", goal="read the prices of osaka-3", capability="shop", fields=["price"]))
    turns = [(delegating, (300, 30)), (PRICE, (2000, 40)), (ANSWER, (400, 10))]
    api.play(*(Say(json.dumps(action), usage=usage) for action, usage in turns))
    reply = chat(shop, "What does osaka-3 cost?")
    assert (reply["status"], reply["summary"]) == ("ok", ANSWER["summary"])
    assert (reply["tokens"]["host"], reply["tokens"]["context"]) == (740, 400)
    first, _, last = api.asked
    assert tools_of(first) == ["find_capability", "delegate", "expand"] and "Prints the price list" not in first.system
    assert "price: 0.0873" in last.prompt and "zone-" not in last.prompt


def test_the_host_can_expand_a_handle_but_cannot_call_a_tool_of_a_card(shop, api):
    def expanding(asked):
        return calls(call("expand", handle=re.search(r"ok (\w{8}) shop", asked.prompt)[1], lines="1"))

    api.play(calls(call("read_prices"), call("delegate", goal="x", tool="run_query", args='{"code": "print(6*7)"}')))
    api.steps += [expanding, ANSWER]
    assert chat(shop, "Compute.")["status"] == "ok"
    assert "The only tools are" in api.asked[1].prompt and "1: 42" in api.asked[2].prompt


def test_a_long_conversation_is_cut_to_the_context_and_keeps_the_question(waterline, api):
    api.play(ANSWER)
    shop = open_shop(waterline, [*api.flags(), "--context", 1000])
    assert chat(shop, "Hello. " * 3000, "It was lima-1.", "And what does that cost?")["status"] == "ok"
    [asked] = api.asked
    assert asked.tokens <= 1000 and "assistant: It was lima-1.\nuser: And what does that cost?" in asked.prompt


def test_a_write_from_the_chat_waits_for_a_person(shop, api):
    api.play(calls(call("delegate", goal="note it", tool="add_note", args={"text": "hello"})), ANSWER)
    handle = chat(shop, "Note hello.", wait=0)["handle"]
    wait_for(lambda: shop.get("/api/approvals")["approvals"])
    assert not (shop.root / "notes.txt").exists()
    written = shop.decide("approve")["handle"]
    assert [shop.expand(run)["status"] for run in (written, handle)] == ["ok", "ok"]
    assert (shop.root / "notes.txt").read_text() == "hello\n"


@pytest.mark.parametrize(("decision", "told"), [("approve", "ok"), ("deny", "error denied")])
def test_a_chat_goes_on_after_a_write_in_its_middle_is_decided(shop, api, decision, told):
    def awaiting(asked):
        return calls(call("expand", handle=re.search(r"pending approval (\w{8})", asked.prompt)[1]))

    reading = calls(call("delegate", tool="run_query", args={"code": "print(6 * 7)"}))
    writing = calls(call("delegate", tool="add_note", args={"text": "42"}))
    api.play(reading, writing, awaiting, ANSWER)
    handle = chat(shop, "Compute it, and note it.", wait=0)["handle"]
    wait_for(lambda: len(api.asked) == 3)
    assert shop.expand(handle, wait=0.2)["status"] == "pending"
    assert not (shop.root / "notes.txt").exists()
    written = shop.decide(decision)["handle"]
    assert shop.expand(handle)["summary"] == ANSWER["summary"]
    assert f"{told} {written} shop" in api.asked[3].prompt
    assert (shop.root / "notes.txt").exists() == (decision == "approve")


def test_a_host_that_loops_or_fails_is_reported(shop, api):
    api.play(calls(call("find_capability", goal="prices")))
    reply = chat(shop, "Go on for ever.")
    assert (reply["status"], reply["code"]) == ("partial", "steps")
    api.play(Raw(401, {"error": {"message": "no key"}}))
    assert chat(shop, "Hello.")["code"] == "model_auth"


def test_a_chat_needs_messages_and_a_model(waterline):
    instance = waterline({})
    reply = chat(instance, "Hello.")
    assert (reply["status"], reply["code"]) == ("error", "no_model") and "--model" in reply["summary"]
    for body in ({}, {"messages": []}, {"messages": "hi"}, {"messages": [{"role": "user"}]}):
        assert instance.request("POST", "/api/chat", body).status == 400
