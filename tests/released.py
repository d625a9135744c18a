"""One call for every status and route. Run it in a release's checkout to store that release's replies.

usage: released.py FILE
"""

import json
import re
import sys
import tempfile
from pathlib import Path

from harness import REPO, Waterline
from scripted_cards import ORDERS, WEATHER, card, echo_card
from scripted_models import PRICE, PRICES, call, calls, finish, scripted_api, shop_card

CARDS = {
    "weather": card(examples=WEATHER),
    "orders": echo_card("{{number}}", ["number (integer, alias n): the order"], examples=ORDERS),
    "twin": echo_card("{{number}}", ["number (integer): the order"], examples=ORDERS),
    "shop": shop_card(),
    "quiet": card("pass"),
    "failing": card("import sys; print('so far'); sys.exit('FATAL')"),
    "slow": card("import time; time.sleep(60)"),
    "reader": echo_card("{{path}}", ["path (path)"]),
    "unready": card(front=["draft: true"]),
    "broken": "## Tool: x\n",
}
PRICE_BRIEF = {"goal": "read the prices of osaka-3", "capability": "shop"}
BRIEFS = {
    "whole": {"goal": "will it rain tomorrow"},
    "passages": PRICE_BRIEF,
    "repaired": {"goal": "track it", "capability": "orders", "args": {"n": "7", "colour": "red"}},
    "no_model": PRICE_BRIEF | {"fields": ["price"]},
    "not_found": {"goal": "do it", "capability": "quiet"},
    "needs_input": {"goal": "track it", "capability": "orders"},
    "no_such_card": {"goal": "will it rain", "capability": "nope"},
    "no_goal": {},
    "tool_failed": {"goal": "do it", "capability": "failing"},
    "outside_roots": {"goal": "read it", "capability": "reader", "args": {"path": "/etc/hostname"}},
    "draft": {"goal": "do it", "capability": "unready"},
    "broken_card": {"goal": "do it", "capability": "broken"},
    "abstain": {"goal": "compose a sonnet"},
    "ambiguous": {"goal": "track my parcel"},
}
EXPANSIONS = {
    "digest": {},
    "words": {"query": "yearly fee"},
    "phrase": {"query": '"zone-17 "'},
    "pattern": {"query": "/^osaka/"},
    "lines": {"lines": "2-3"},
    "page": {"lines": "1-300", "max_tokens": 100},
    "no_hit": {"query": '"osprey"'},
    "bad_range": {"lines": "soon"},
}
FOUND = {"ok": "will it rain tomorrow", "abstain": "compose a sonnet", "ambiguous": "track my parcel"}


def both_forms(server, operation, sent):
    return {"json": server.post(f"/api/{operation}", sent), "text": server.text(operation, **sent)}


def answer(server, *request, **options):
    response = server.request(*request, **options)
    return {"http": response.status, "json": response.json()}


def tool_replies(server):
    replies = {f"find {name}": both_forms(server, "find_capability", {"goal": goal}) for name, goal in FOUND.items()}
    replies |= {f"delegate {name}": both_forms(server, "delegate", brief) for name, brief in BRIEFS.items()}
    handle = replies["delegate passages"]["json"]["handle"]
    for name, sent in EXPANSIONS.items():
        replies[f"expand {name}"] = both_forms(server, "expand", {"handle": handle, **sent})
    replies["expand unknown_handle"] = both_forms(server, "expand", {"handle": "nosuchid"})
    return replies


def waiting_replies(server):
    slow = server.delegate("do it", capability="slow", wait=0)["handle"]
    replies = {"pending": both_forms(server, "expand", {"handle": slow, "wait": 0})}
    replies["runs, one pending"] = answer(server, "GET", "/api/runs?limit=1")
    replies["cancel"] = answer(server, "POST", f"/api/runs/{slow}/cancel")
    replies["cancelled"] = both_forms(server, "expand", {"handle": slow})
    write = server.delegate("note it", tool="add_note", args={"text": "hello"})
    replies["pending approval"] = {"json": write}
    replies["approvals"] = answer(server, "GET", "/api/approvals")
    path = f"/api/approvals/{write['approval']}"
    replies["approve without the key"] = answer(server, "POST", path, {"decision": "deny"})
    replies["deny"] = answer(server, "POST", path, {"decision": "deny"}, owner=True)
    replies["denied"] = both_forms(server, "expand", {"handle": write["handle"]})
    replies["denied run"] = answer(server, "GET", f"/api/runs/{write['handle']}")
    return replies


def route_replies(server):
    handle = server.delegate(**PRICE_BRIEF)["handle"]
    paths = ["info", "tools", "abstains", "capabilities", "runs?limit=1", "runs/H", "runs/H/lines?first=2&count=2"]
    paths += ["runs/nosuchid", "nothing", "delegate"]
    replies = {f"GET {path}": answer(server, "GET", "/api/" + path.replace("H", handle)) for path in paths}
    replies["find alias"] = answer(server, "POST", "/api/find", {"goal": "will it rain"})
    replies["bad body"] = answer(server, "POST", "/api/delegate", b"[")
    replies["long goal"] = answer(server, "POST", "/api/delegate", {"goal": "x" * 2001})
    replies["check"] = answer(server, "POST", "/api/check", {"name": "new", "text": card(), "goal": "will it rain"})
    replies["chat without a model"] = answer(server, "POST", "/api/chat", {"messages": [{"content": "hello"}]})
    replies["PUT card"] = answer(server, "PUT", "/api/capabilities/new", card().encode(), owner=True)
    replies["stale card"] = answer(server, "PUT", "/api/capabilities/new", b"", {"If-None-Match": "*"}, owner=True)
    replies["DELETE card"] = answer(server, "DELETE", "/api/capabilities/new", owner=True)
    replies["check verb"] = {"json": json.loads(server.shell("check", "--json").stdout)}
    for method, params in (("initialize", {}), ("tools/list", {}), ("tools/call", {"name": "expand"}), ("other", {})):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        replies[f"MCP {method}"] = answer(server, "POST", "/mcp", message)
    return replies


def model_replies(server, api):
    turns = {"checked": PRICE, "unverified": finish(price=("", 0.0873)), "missing": finish(price=("nowhere", 9.99))}
    replies = {}
    for name, turn in turns.items():
        api.play(turn)
        digest = server.delegate(**PRICE_BRIEF, fields=["price (number)"])
        replies[f"fields {name}"] = answer(server, "GET", f"/api/runs/{digest['handle']}")
    api.play(calls(call("find_capability", goal="will it rain")), {"summary": "It may."})
    chat = server.post("/api/chat", {"messages": [{"role": "user", "content": "Will it rain?"}]})
    replies["chat"] = answer(server, "GET", f"/api/runs/{chat['handle']}")
    return replies


def collect(folder):
    """Each call's reply, with what differs from run to run made the same."""
    with scripted_api() as api:
        plain = Waterline(folder, CARDS)
        modelled = Waterline(folder, flags=api.flags())
        (plain.root / "prices.txt").write_text(PRICES)
        try:
            plain.start()
            modelled.start()
            replies = tool_replies(plain) | waiting_replies(plain) | route_replies(plain) | model_replies(modelled, api)
            handles = [run["handle"] for run in plain.get("/api/runs")["runs"]]
        finally:
            plain.stop()
            modelled.stop()
    text = re.sub("|".join(handles), "aaaaaaaa", json.dumps(replies))
    for place, name in ((folder, "FOLDER"), (sys.executable, "python3"), (REPO, "CHECKOUT")):
        text = text.replace(str(place), name)
    return json.loads(text)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = [f"{json.dumps(name)}: {json.dumps(reply)}" for name, reply in collect(Path(scratch)).items()]
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(rows) + "\n}\n")
