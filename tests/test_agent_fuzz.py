"""Seeded random models against the real server: whatever they write, the promises of the boundary hold."""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

from capabilities.common.jsondata import dump
from capabilities.common.tokens import estimate_tokens
from capabilities.engine.agent.actions import Action, read_action
from scripted_models import (
    PRICE,
    PRICES,
    Raw,
    Say,
    assert_cut_from,
    call,
    calls,
    finish,
    open_shop,
    shop_card,
)

SCRIPTS = 200
BUDGETS = (300, 1500, 2500, 4000, 24000)
STEPS = 3
LINES = PRICES.splitlines()
INVENTED = "Zanzibar"


def random_claim(rng):
    line = rng.choice(LINES)
    word = rng.choice(line.split())
    quote = rng.choice([line, line, line[3:17], f"{line} {INVENTED}", "", PRICES[:900], None])
    return quote, rng.choice([word, word, word, line, [word, word[:-1]], INVENTED, f"It is in {INVENTED}.", True, None])


def random_call(rng, seed):
    wanted = [call("read_prices"), call("read_notes"), call("delegate", goal="x"), call("add_note"), {"tool": None}]
    wanted += [call("expand", query=rng.choice(["zone-7", "/(/", ""]), lines=rng.choice(["", "-3", "x"]))]
    return rng.choice([*wanted, call("add_note", text=f"note-{seed}-{rng.random()}")])


def random_turn(rng, seed, asked):
    """A model that finishes, calls, babbles or fails, and is billed for up to a third more than was estimated."""
    if rng.random() < 0.06:
        return Raw(rng.choice([400, 401, 429, 500]), {"error": {"message": "no " * 500}}, [("Retry-After", "0")])
    finishing = finish("words " * rng.choice([1, 300]), a=random_claim(rng), b=random_claim(rng))
    calling = calls(*(random_call(rng, seed) for _ in range(rng.randint(1, 3))))
    text = json.dumps(rng.choice([finishing, finishing, calling]))
    text = rng.choice([text] * 6 + [f"Here:\n```json\n{text}\n```", text[: len(text) // 2]])
    usage = round(asked.tokens * rng.uniform(0.8, 1.33)), rng.choice([20, asked.max_output])
    return Say(text, rng.choice(["end"] * 12 + ["cut", "refusal"]), usage=usage)


def test_no_random_model_passes_a_limit_invents_evidence_or_writes_unapproved(waterline, api):
    cards = {f"shop{budget}": shop_card(budget=budget, steps=STEPS) for budget in BUDGETS}
    shop = open_shop(waterline, api.flags(), cards)
    models = [random.Random(seed) for seed in range(SCRIPTS)]
    billed, approved = [[] for _ in models], []

    def model(asked):
        seed = int(re.search(r"case (\d+)", asked.prompt)[1])
        turn = random_turn(models[seed], seed, asked)
        billed[seed] += [sum(turn.usage)] if isinstance(turn, Say) else []
        return turn

    def run(seed):
        rng = random.Random(-seed)
        budget, cap = rng.choice(BUDGETS), rng.choice([100, 200, 500])
        brief = {"capability": f"shop{budget}", "fields": ["a", rng.choice(["b", "b (number)", "b (list)"])]}
        digest = shop.delegate(f"read the prices, case {seed}", max_tokens=cap, **brief)
        while digest["status"] == "pending":
            for approval in shop.get("/api/approvals")["approvals"]:
                if approval["handle"] == digest["handle"]:
                    decision = rng.choice(["approve", "deny"])
                    approved.extend(approval["command"].split()[-1:] if decision == "approve" else [])
                    shop.post(f"/api/approvals/{approval['id']}", {"decision": decision}, owner=True)
            digest = shop.expand(digest["handle"], wait=0.1)
        assert digest["tokens"]["model"] == sum(billed[seed]) <= budget and len(billed[seed]) <= STEPS, seed
        assert estimate_tokens(shop.text("expand", handle=digest["handle"]).removesuffix("\n")) <= cap, seed
        assert INVENTED not in json.dumps([digest["fields"], digest["evidence"]]), seed
        assert digest["status"] != "ok" or (digest["fields"].keys() == {"a", "b"} and not digest["unverified"]), seed
        for evidence in digest["evidence"]:
            assert_cut_from(shop.raw(digest["handle"]).decode(), evidence)
        return digest.get("code") or digest["status"]

    api.play(model)
    with ThreadPoolExecutor(4) as pool:
        endings = set(pool.map(run, range(SCRIPTS)))
    assert sorted((shop.root / "notes.txt").read_text().split()) == sorted(approved)
    assert endings >= {"ok", "not_found", "missing", "unverified", "budget", "denied", "model_refused"}
    assert not endings & {"internal", "script_failed"}


def test_the_reply_reader_gives_an_action_or_nothing_for_any_text():
    rng = random.Random(11)
    bits = [
        '{"',
        '"',
        "{",
        "}",
        "[",
        "]",
        ":",
        ",",
        "\\",
        "\n",
        "```json",
        "null",
        "NaN",
        "1e999",
        "9" * 5000,
        "\ud800",
    ]
    bits += ['{"calls":', '{"tool":', '"args":', '{"summary":', '"fields":', '"x"', "{}", "[]", "[" * 2000, "</think>"]
    kinds = set()
    for _ in range(5000):
        action = read_action("".join(rng.choices(bits, k=rng.randrange(9))) + '"x"' + "}" * rng.randrange(4))
        kinds.add(action and ("calls" if action.calls else "finish"))
        dump(action)
        assert not action or all(isinstance(call.tool, str) and isinstance(call.args, dict) for call in action.calls)
    assert kinds == {None, "calls", "finish"}


def test_the_reply_reader_finds_the_json_in_any_prose():
    rng = random.Random(12)
    bits = ["Sure! ", "{", "}", "{a}", '"', "```json\n", "\n```", '{"note": 1}', "[", "é"]
    action = Action([], PRICE["summary"], {"price": {"quote": "osaka-3 | $0.0873", "value": 0.0873}})
    for _ in range(1000):
        before, after = ("".join(rng.choices(bits, k=rng.randrange(6))) for _ in range(2))
        assert read_action(before + json.dumps(PRICE, indent=rng.choice([None, 2])) + after) == action
