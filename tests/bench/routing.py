"""Routing on the public sets, clean and with noise; on the shipped cards; its speed, and the cost of an edit."""

import argparse
import json
import random
import statistics
import string
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[n]) for n in (1, 2)]

from capabilities.engine.cards.loading import card_of
from capabilities.engine.cards.shipped import follow_shipped
from capabilities.engine.catalogue import Catalogue
from capabilities.engine.routing.router import Thresholds
from harness import Waterline

SETS = ("clinc150", "banking77", "toole", "clinc12")
# Model-labelled clauses of about twelve words, which say nothing about what is wanted.
CLAUSES = (
    "because my manager asked about it again during our meeting this morning",
    "since I promised a colleague an answer before the end of today",
    "and keep the reply short as I am reading on a train",
    "so that we can finally settle a long argument in the office",
    "I have been putting this off for weeks and feel rather guilty",
    "my sister keeps reminding me and I would rather not disappoint her",
    "it is not urgent but it has been bothering me all week",
    "sorry to bother you with this so late on a Friday evening",
)


def with_typo(goal, rng):
    """One letter of one longer word is dropped, doubled, replaced or swapped with the next."""
    words = goal.split()
    if longer := [i for i, word in enumerate(words) if len(word) >= 4 and word.isalpha()]:
        word = words[i := rng.choice(longer)]
        at = rng.randrange(len(word) - 1)
        a, b = word[at : at + 2]
        words[i] = (
            word[:at] + rng.choice([b, a + a + b, rng.choice(string.ascii_lowercase) + b, b + a]) + word[at + 2 :]
        )
    return " ".join(words)


def with_clause(goal, rng):
    """A clause goes after the goal, or a third of the time before it, with a comma, a full stop or nothing between."""
    parts = [goal.rstrip(".?! "), rng.choice(CLAUSES)]
    return rng.choice([", ", ". ", " "]).join(parts[::-1] if rng.random() < 1 / 3 else parts)


def card_text(examples):
    lines = "\n".join(f"- {' '.join(example.split())}" for example in examples)
    return f"## Examples\n{lines}\n\n## Read tool: run\n\n    true\n"


def open_catalogue(folder, cards):
    """The cards of a scratch home, read as the server reads them."""
    waterline = Waterline(folder, cards and {name: card_text(examples) for name, examples in cards.items()})
    follow_shipped(waterline.home / "capabilities")
    return Catalogue(waterline.home / "capabilities", [waterline.root], Thresholds())


def share(flags):
    return 100 * statistics.mean(flags)


def is_routed(reply, card):
    return reply.status == "ok" and reply.matches[0].capability == card


def score_set(data):
    with tempfile.TemporaryDirectory() as folder:
        route, rng = open_catalogue(folder, data["cards"]).router().route, random.Random(1)
        real = [(query["goal"], query["card"]) for query in data["queries"] if query["card"]]
        replies = [(route(goal), card) for goal, card in real]
        return {
            "top-1": share(reply.matches[0].capability == card for reply, card in replies),
            "top-3": share(card in [match.capability for match in reply.matches] for reply, card in replies),
            "null refused": share(route(q["goal"]).status == "abstain" for q in data["queries"] if not q["card"]),
            "routed rightly": share(is_routed(reply, card) for reply, card in replies),
            "with a typo": share(is_routed(route(with_typo(goal, rng)), card) for goal, card in real),
            "with a clause": share(is_routed(route(with_clause(goal, rng)), card) for goal, card in real),
        }


def report_sets(sets):
    rows = {name: score_set(data) for name, data in sets.items()}
    rows["mean"] = {key: statistics.mean(row[key] for row in rows.values()) for key in rows[SETS[0]]}
    print(f"| set | {' | '.join(rows['mean'])} |\n|---|{'---|' * len(rows['mean'])}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in row.values())} |")


def report_shipped(data, verbose):
    with tempfile.TemporaryDirectory() as folder:
        route = open_catalogue(folder, None).router().route
        for name in data["files"]:
            (path := Path(folder, "root", name)).parent.mkdir(exist_ok=True)
            path.write_text("text\n")
        results = [(query, route(query["goal"])) for query in data["queries"]]
    right = [
        is_routed(reply, query["card"]) if query["card"] else reply.status == "abstain" for query, reply in results
    ]
    for kind, wanted in (("routed rightly", True), ("null goals refused", False)):
        flags = [flag for flag, (query, _) in zip(right, results) if bool(query["card"]) == wanted]
        print(f"Shipped cards, {kind}: {sum(flags)} of {len(flags)} ({share(flags):.1f}%)")
    for query, reply in (result for flag, result in zip(right, results) if verbose and not flag):
        print(" ", query, reply.status, [(match.capability, match.score) for match in reply.matches])


def report_speed(sets):
    pool = [examples for data in sets.values() for examples in data["cards"].values()]
    goals = [query["goal"] for data in sets.values() for query in data["queries"][:500]]
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        route = open_catalogue(folder, {f"card{n}": pool[n % len(pool)] for n in range(500)}).router().route
        built, times = time.perf_counter() - started, []
        for goal in goals:
            started = time.perf_counter()
            route(goal)
            times.append(1000 * (time.perf_counter() - started))
    p50, p99 = (statistics.quantiles(times, n=100)[n] for n in (49, 98))
    print(f"500 cards: written, read and indexed in {built:.2f} s; a route takes {p50:.2f} ms (p99 {p99:.2f} ms)")


def milliseconds(work):
    """Of processor time, in all threads."""
    started = time.process_time()
    work()
    return 1000 * (time.process_time() - started)


def edit_costs(catalogue, goals, rng):
    """What it takes from an edit of one card to the replies: for one goal, for eight at once, and in the editor."""
    name = rng.choice(sorted(catalogue.cards()))

    def edit_and_route(count):
        (catalogue.folder / f"{name}.md").write_text(card_text(rng.sample(goals, 10)))
        assert catalogue.refresh() == [name]
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(catalogue.route, rng.sample(goals, count)))

    def try_unsaved():
        card = card_of(catalogue.folder, name, card_text(rng.sample(goals, 10)).encode())
        catalogue.router_with(card).route(rng.choice(goals))

    return milliseconds(lambda: edit_and_route(1)), milliseconds(lambda: edit_and_route(8)), milliseconds(try_unsaved)


def report_edits(sets):
    pool = [examples for data in sets.values() for examples in data["cards"].values()]
    goals = [query["goal"] for data in sets.values() for query in data["queries"][:500]]
    rng = random.Random(1)
    print("| cards | first index | an edit, then one goal | then eight at once | ratio | an unsaved card |")
    print("|---|---|---|---|---|---|")
    for count in (500, 2000):
        with tempfile.TemporaryDirectory() as folder:
            catalogue = open_catalogue(folder, {f"card{n}": pool[n % len(pool)] for n in range(count)})
            catalogue.refresh()
            first = milliseconds(catalogue.router)
            one, eight, unsaved = map(statistics.median, zip(*(edit_costs(catalogue, goals, rng) for _ in range(21))))
        print(f"| {count:,} | {first:,.0f} ms | {one:.0f} ms | {eight:.0f} ms | {eight / one:.1f} | {unsaved:.0f} ms |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds routing/")
    parser.add_argument("--only", choices=["sets", "shipped", "speed", "edits"])
    parser.add_argument("--misses", action="store_true", help="list the goals that the shipped cards get wrong")
    options = parser.parse_args()
    sets = {name: json.loads((options.data / f"routing/{name}-dev.json").read_bytes()) for name in (*SETS, "shipped")}
    shipped = sets.pop("shipped")
    if options.only in (None, "sets"):
        report_sets(sets)
    if options.only in (None, "shipped"):
        report_shipped(shipped, options.misses)
    if options.only in (None, "speed"):
        report_speed(sets)
    if options.only in (None, "edits"):
        report_edits(sets)


if __name__ == "__main__":
    main()
