"""Seeded random files and queries: evidence is a true cut that fits, counts are right, and pages join."""

import json
import random
import re

import pytest

from capabilities.common.errors import Failure
from capabilities.common.jsondata import to_json
from capabilities.common.tokens import estimate_tokens
from capabilities.engine.reading import excerpt, rawfile
from capabilities.engine.reading.find import find_passages
from capabilities.engine.reading.request import Search

WORDS = ["alpha", "Beta", "gamma7", "ERROR", "42", "Zürich", "İ", "灯塔", "😀", "x" * 70, "2026-03-01", "last", "e.g."]
MARKS = [" "] * 9 + [
    ". ",
    ", ",
    ",",
    " | ",
    "\t",
    "{",
    "}",
    "},{",
    '":',
    '"',
    "[",
    "\\",
    "\x0c",
    "\u2028",
    " " * 60,
]
STARTS = ["", "", "", "  ", "    ", "# ", "## ", "@@ ", "10:00:01 ", "- ", '{"a":']


def answer(*args, **options):
    return to_json(find_passages(Search(*args, **options)))


def random_line(rng):
    length = rng.choice([0, 1, 3, 8, 20, 20, rng.randrange(900)])
    return rng.choice(STARTS) + "".join(rng.choice(WORDS) + rng.choice(MARKS) for _ in range(length))


def random_value(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice([None, 42, rng.choice(WORDS), random_line(rng)[:300], "https://example.com/{alpha}"])
    values = [random_value(rng, depth - 1) for _ in range(rng.randrange(7))]
    return values if rng.random() < 0.4 else {rng.choice(WORDS): value for value in values}


def random_text(rng):
    """Lines of anything, JSON or a table, with either line end, and with or without a final one."""
    kind = rng.randrange(4)
    if kind == 0:
        records = [{"id": random_value(rng, 3)} for _ in range(rng.randrange(1, 12))]
        text = json.dumps(records, indent=rng.choice([None, 2]), ensure_ascii=False)
    elif kind == 1:
        text = "\n".join(",".join(rng.choices(WORDS, k=4)) for _ in range(rng.randrange(1, 200)))
    else:
        text = "\n".join(random_line(rng) for _ in range(rng.choice([1, 4, 60])))
    return (text + rng.choice(["", "\n"])).replace("\n", rng.choice(["\n", "\r\n"]))


@pytest.fixture(params=["small", "large"])
def sizes(request, monkeypatch):
    """With "large", files of a few kilobytes take the path of large ones: blocks, a scan and windows."""
    if request.param == "large":
        monkeypatch.setattr(rawfile, "BLOCK_BYTES", 4096)
        monkeypatch.setattr(excerpt, "SMALL_BYTES", 1000)
        monkeypatch.setattr(excerpt, "LINE_REACH", 100)
        monkeypatch.setattr(excerpt, "RECORD_REACH", 200)


def cases(folder, seed, count=40):
    """Random files: the generator, the path and the text."""
    for number in range(count):
        rng = random.Random(f"{seed}-{number}")
        text = random_text(rng) or "empty"
        (folder / "raw").write_bytes(text.encode())
        yield rng, folder / "raw", text


def lines_of(text):
    return text.removesuffix("\n").split("\n")


def is_cut_of(shown, line):
    """Whether the text is the line with a mark for each gap."""
    first, *rest = shown.rstrip("\r").split("…")
    line = line.rstrip("\r")
    if not rest:
        return first == line
    at = len(first)
    for part in rest[:-1]:
        if (at := line.find(part, at)) < 0:
            return False
        at += len(part)
    return line.startswith(first) and line[at:].endswith(rest[-1])


def check_evidence(reply, text, tokens):
    """The evidence fits, is in order, and is cut from the lines that it names."""
    lines, numbers = lines_of(text), []
    for item in reply["evidence"]:
        first, _, last = item["lines"].partition("-")
        named = range(int(first), int(last or first) + 1)
        shown = item["text"].split("\n")
        assert shown[len(named) :] in ([], [""])
        assert len(shown) >= len(named)
        assert all(is_cut_of(part, lines[number - 1]) for number, part in zip(named, shown)), item
        numbers += named
    assert numbers == sorted(numbers)
    assert (reply["shown_lines"], reply["total_lines"]) == (len(set(numbers)), len(lines))
    cost = sum(estimate_tokens(f"{item['lines']}: {item['text']}\n") for item in reply["evidence"])
    assert cost <= tokens


@pytest.mark.parametrize("seed", range(3))
def test_ranked_evidence_is_a_true_cut_that_fits(tmp_path, sizes, seed):
    for rng, path, text in cases(tmp_path, seed):
        tokens, exact = rng.choice([20, 40, 100, 450, 2000]), rng.random() < 0.3
        query = " ".join(rng.choices([*WORDS, "absent", "the", "March 1", "when"], k=rng.randrange(5)))
        reply = answer(path, tokens, query, exact=exact, tail=rng.random() < 0.2)
        check_evidence(reply, text, tokens)
        assert reply["evidence"] or exact or not re.search(r"\w", text)


@pytest.mark.parametrize("seed", range(3))
def test_exact_matches_are_counted_as_a_plain_loop_counts_them(tmp_path, sizes, seed):
    for rng, path, text in cases(tmp_path, seed):
        pattern = rng.choice(["alpha", "^  ", "42.?$", "a, [BE]", "灯塔.😀", "^$", r"\},\{", "Zür", "^.", r"\s"])
        tokens = rng.choice([40, 450, 2000])
        reply = answer(path, tokens, f"/{pattern}/", exact=True)
        matching = [line for line in lines_of(text) if re.search(pattern, line.removesuffix("\r"))]
        if "record" not in answer(path, 20, "alpha", exact=True)["summary"] and not text.startswith("["):
            assert reply["matches"] == len(matching), pattern
        check_evidence(reply, text, tokens)
        if matching and pattern in ("alpha", "Zür"):
            assert pattern in "".join(item["text"] for item in reply["evidence"])


@pytest.mark.parametrize("seed", range(3))
def test_pages_join_to_the_original(tmp_path, sizes, seed):
    for rng, path, text in cases(tmp_path, seed, count=12):
        lines = re.findall(r"[^\n]*\n|[^\n]+", text)
        first = rng.randint(1, len(lines))
        last, tokens = rng.randint(first, len(lines) + 2), rng.choice([40, 100, 450])
        spec, joined = f"{first}-{last}", ""
        while spec:
            reply = answer(path, tokens, lines=spec)
            [page] = reply["evidence"]
            assert page["text"]
            assert int(page["lines"].split("-")[0]) == first + joined.count("\n")
            assert estimate_tokens(f"{page['lines']}: {page['text']}\n") <= tokens
            spec, joined = reply.get("next"), joined + page["text"]
        assert joined == "".join(lines[first - 1 : last])


def test_damaged_bytes_and_any_query_give_a_reply_or_a_clear_error(tmp_path, sizes):
    for rng, path, text in cases(tmp_path, "damaged", count=80):
        data = bytearray(text.encode())
        for _ in range(rng.randrange(30)):
            data[rng.randrange(len(data))] = rng.randrange(256)
        path.write_bytes(data)
        query = rng.choice(["{}", "/{}/", '"{}"']).format(random_line(rng)[:40])
        spec = "".join(rng.choices("0123-+, x", k=rng.choice([0, 0, 0, 3])))
        try:
            reply = answer(path, rng.choice([1, 20, 450]), query, exact=rng.random() < 0.5, lines=spec)
        except Failure as error:
            assert str(error).endswith(".")
        else:
            assert json.dumps(reply, ensure_ascii=False).encode()
