"""delegate without a model: the first look, the five states, failures and the cap."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from capabilities.common.tokens import estimate_tokens
from capabilities.engine.digest import Digest, Evidence, as_text, cap_digest
from harness import evidence_text, is_alive, wait_for
from scripted_cards import WEATHER, card, echo_card, echoed, run

DIGEST_KEYS = {
    "status",
    "capability",
    "handle",
    "summary",
    "fields",
    "missing",
    "unverified",
    "evidence",
    "calls",
    "tokens",
}
LONG = "for n in range(5000): print('the osprey costs 41 coins' if n == 3000 else f'row {n} is ordinary')"
HANGING = (
    "import os, subprocess, time; print(os.getpid(), subprocess.Popen(['sleep', '99']).pid, flush=True); time.sleep(99)"
)
SHOP = """## Read tool: list_prices
Lists the prices of products.

    echo prices

## Read tool: find_stock
Finds how much stock a warehouse has.

    echo stock {{warehouse}}

- warehouse

## Write tool: delete_product
Deletes a product.

    touch deleted
"""


@pytest.mark.parametrize(
    "text", ["".join(f"KEY{n}=value\r\n" for n in range(5)), '{"a": [%s]}' % ('"item",  ' * 88), "x"]
)
def test_output_that_fits_comes_up_whole_and_verbatim(waterline, text):
    server = waterline({"it": card(f"import sys; sys.stdout.write({text!r})")})
    digest = run(server, goal="something else entirely")
    assert (digest["status"], evidence_text(digest)) == ("ok", text) and set(digest) >= DIGEST_KEYS
    assert text.rstrip() in server.text("delegate", goal="do it", capability="it")


def test_long_output_gives_the_lines_that_answer_and_says_what_is_left(waterline):
    server = waterline({"it": card(LONG)})
    head, *lines = server.text("delegate", goal="what does the osprey cost", capability="it").splitlines()
    status, handle, *rest = head.split()
    assert (status, rest) == ("ok", ["it", "run_it"])
    assert "the osprey costs 41 coins" in "\n".join(lines) and "of 5,000 lines" in lines[-1]
    assert server.raw(handle).splitlines()[3000] == b"the osprey costs 41 coins"


def test_fields_without_a_model_are_partial_and_steer_the_passages(waterline):
    digest = run(waterline({"it": card(LONG)}), fields=["osprey_cost"])
    assert (digest["status"], digest["code"], digest["missing"]) == ("partial", "no_model", ["osprey_cost"])
    assert "41 coins" in evidence_text(digest)


def test_the_first_look_takes_the_tool_that_fits_and_never_stands_in_for_a_write(waterline):
    server = waterline({"it": SHOP, "weather": card(examples=WEATHER)})
    prices = run(server, goal="what are the prices")
    assert evidence_text(prices) == "prices\n" and "find_stock(warehouse)" in prices["tools"]
    assert evidence_text(run(server, args={"warehouse": "north"})) == "stock north\n"
    assert evidence_text(server.delegate("will it rain", tool="list_prices")) == "prices\n"
    for brief in ({"goal": "delete the product"}, {"goal": "stock of the warehouse"}, {"tool": "no_such"}):
        digest = run(server, **brief)
        assert (digest["status"], digest["calls"], len(digest["tools"])) == ("needs_input", [], 3)
    assert not (server.root / "deleted").exists()


def test_silence_is_not_found_and_failure_is_not(waterline):
    failing = card("import sys; print('ok'); sys.exit('FATAL')")
    cards = {"it": failing, "quiet": card("pass"), "gone": "## Read tool: x\n\n    no-such-program\n"}
    server = waterline(cards | {"grep": failing.replace("Runs it.", "Exit: 0, 1\n")})
    digest = run(server)
    assert (digest["status"], digest["retry"], evidence_text(digest)) == ("error", False, "ok\n")
    assert "status 1" in digest["summary"] and "FATAL" in digest["summary"] and set(digest) >= DIGEST_KEYS
    assert server.delegate("x", capability="quiet")["status"] == "not_found"
    assert server.delegate("x", capability="grep")["status"] == "ok"
    assert "no-such-program" in server.delegate("x", capability="gone")["summary"]


@pytest.mark.parametrize("printed", ["", "answer"])
def test_a_flood_of_errors_does_not_block_and_only_its_end_comes_up(waterline, printed):
    code = f"import sys; sys.stderr.write('e-1 ' * 65536 + 'THE END'); print(end={printed!r}); sys.exit(3)"
    server = waterline({"it": card(code)})
    for limit in (100, 500):
        text = server.text("delegate", goal="do it", capability="it", max_tokens=limit)
        assert "status 3" in text and "THE END" in text and printed in text and estimate_tokens(text) <= limit + 1


def test_a_hanging_tool_and_its_child_die_at_the_timeout(waterline):
    server = waterline({"it": card(HANGING, front=["timeout: 2"]), "next": card()})
    digest = run(server)
    assert (digest["status"], digest["code"]) == ("partial", "timeout")
    wait_for(lambda: not any(map(is_alive, evidence_text(digest).split())))
    assert server.delegate("x", capability="next")["status"] == "ok"


def test_a_timeout_with_no_output_is_an_error(waterline):
    digest = run(waterline({"it": card("import time; time.sleep(99)", front=["timeout: 0.2"])}))
    assert (digest["status"], digest["code"], digest["retry"]) == ("error", "timeout", True)


def test_a_child_left_behind_does_not_hold_the_run(waterline):
    digest = run(waterline({"it": card("import subprocess; print(subprocess.Popen(['sleep', '99']).pid)")}))
    wait_for(lambda: not is_alive(echoed(digest)))


@pytest.mark.parametrize("ending", ["cancel", "exit"])
def test_a_tool_dies_on_cancel_and_when_the_server_exits(waterline, ending):
    server = waterline({"it": card(HANGING)})
    pending = run(server, wait=0)
    pids = wait_for(lambda: server.raw(pending["handle"]).split())
    if ending == "cancel":
        server.post(f"/api/runs/{pending['handle']}/cancel")
    else:
        server.stop(), server.start()
    assert (pending["status"], server.expand(pending["handle"])["code"]) == ("pending", "cancelled")
    wait_for(lambda: not any(is_alive(int(pid)) for pid in pids))


def test_fifty_megabytes_under_a_short_timeout_end_with_a_digest(waterline):
    code = "import sys; sys.stdout.write('a line of no interest 0123456789 0123456789 01234\\n' * 1_000_000 + 'osprey')"
    digest = run(waterline({"it": card(code, front=["timeout: 2"])}), goal="osprey")
    assert "osprey" in evidence_text(digest) if digest["status"] == "ok" else digest["code"] == "timeout"


def test_one_line_of_json_gives_the_matching_record(waterline):
    code = "import json; print(json.dumps([{'id': f'ORD-{n}', 'total': n * 3, 'pad': 'x' * 60} for n in range(20000)]))"
    digest = run(waterline({"it": card(code)}), goal="total of ORD-17001")
    assert '"total": 51003' in evidence_text(digest) and digest["tokens"]["reply"] <= 500


def test_binary_output_is_described(waterline):
    server = waterline(
        {"it": card(r"import sys; sys.stdout.buffer.write(b'\x89PNG\r\n\x1a\n' + bytes(range(256)) * 9)")}
    )
    digest = run(server)
    assert (digest["evidence"], "2,312 bytes" in digest["summary"], "PNG" in digest["summary"]) == ([], True, True)
    assert server.raw(digest["handle"])[8:264] == bytes(range(256))


def test_a_hundred_delegates_at_once_each_get_their_own_output(waterline):
    server = waterline({"it": echo_card("{{n}}", ["n"])})
    with ThreadPoolExecutor(100) as pool:
        digests = list(pool.map(lambda n: run(server, args={"n": str(n)}), range(100)))
    assert [echoed(digest) for digest in digests] == [[str(n)] for n in range(100)]


def test_every_kind_of_reply_keeps_its_cap(waterline):
    wordy = echo_card("{{a}}", [f"{'name' * 9}{n} (required): {'meaning ' * 50}" for n in range(30)], examples=WEATHER)
    server = waterline({"it": card(LONG), "wordy": wordy, "twin": wordy})
    fields = [f"{'长' * 60}{n}" for n in range(32)]
    briefs = [{"capability": "it", "fields": fields}, {"capability": "wordy"}, {"capability": "长" * 900}, {}]
    briefs += [{"capability": "it", "args": {f"{'长' * 90}{n}": 1 for n in range(99)}}]
    for brief in briefs:
        for asked, limit in ((1, 100), (None, 500), (10**6, 8000)):
            text = server.text("delegate", goal="will it rain, row ordinary", max_tokens=asked, **brief)
            assert 0 < estimate_tokens(text.removesuffix("\n")) <= limit
    assert estimate_tokens(server.text("find_capability", goal="will it rain").removesuffix("\n")) <= 500


def test_the_cap_trims_fields_last_and_says_so():
    rng = random.Random(8)
    for _ in range(150):
        values = ["word " * rng.randrange(90), ["item"] * rng.randrange(90), 7, {"key": "长" * rng.randrange(90)}]
        fields = {f"field{n}": rng.choice(values) for n in range(rng.randrange(1, 12))}
        digest = Digest(handle="abcdefgh", capability="it", fields=fields, summary="so " * 50)
        digest.evidence = [Evidence("1", "proof " * 20)] * 3
        limit = rng.choice([100, 300, 900])
        cap_digest(digest, limit)
        assert digest.tokens.reply == estimate_tokens(as_text(digest)) <= limit
        if digest.fields != fields:
            assert (digest.code, digest.evidence, digest.summary) == ("too_large", [], "") and digest.cut
        assert set(digest.fields) | set(digest.missing) == set(fields)
