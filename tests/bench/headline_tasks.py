"""The tasks and the catalogues of the headline benchmark."""

import json
import random
from typing import NamedTuple

from harness import REPO

REAL_CARDS = ("file-reader", "web-reader", "table-reader", "crm-lookup", "chat-log")  # one tool each
FILLER_SETS = ("clinc150", "banking77", "toole")
FILLER_TOOL = """
## Read tool: {verb}_{name}
Handles requests about {topic}, such as "{example}".

    echo {{{{query}}}} [[ {{{{account}}}} ]] {{{{limit}}}}

- query (from goal): what the user wants, in their own words
- account: the account to act for, if it is not the user's own
- limit (integer, 1..100, default 10): the most results to give
"""


class Task(NamedTuple):
    goal: str
    answers: list
    tool: str  # what a host that has the tool calls
    args: dict


def heavy_tasks(data):
    questions = map(json.loads, (data / "reading/questions.jsonl").read_text("utf-8").splitlines())
    lookups = [question for question in questions if question["style"] == "lookup"]
    return [Task(f"{q['goal']} {q['doc']}", q["answers"], "read_file", {"path": q["doc"]}) for q in lookups]


def light_tasks(root):
    """Thirty questions whose tool prints a few lines, with the files that they are about."""
    rng, tasks, people = random.Random(2), [], []
    for n, name in enumerate(("Ahl", "Berg", "Cruz", "Diaz", "Eze", "Fox", "Gill", "Holm", "Ito", "Juhl")):
        port, stock, phone = (str(rng.randrange(10000, 60000)) for _ in range(3))
        (root / f"service{n}.ini").write_text(f"[server]\nhost = localhost\nport = {port}\nworkers = 4\n")
        (root / f"stock{n}.csv").write_text(f"item,units\nbolts,{stock}\nnuts,12\nwashers,7\n")
        people.append(f"BEGIN:VCARD\nVERSION:3.0\nFN:Kim {name}\nTEL:+1 555 {phone}\nEND:VCARD\n")
        contact = {"path": "people.vcf", "query": name}
        tasks += [
            Task(f"Which port is set in service{n}.ini?", [port], "read_file", {"path": f"service{n}.ini"}),
            Task(f"How many bolts are in stock{n}.csv?", [stock], "query_table", {"path": f"stock{n}.csv"}),
            Task(f"What is the phone number of {name} in people.vcf?", [phone], "find_contact", contact),
        ]
    (root / "people.vcf").write_text("".join(people))
    return tasks


def catalogue(data, tools):
    """Five shipped cards, and rivals for the router made from the public routing sets, up to so many tools."""
    cards = {name: (REPO / f"capabilities/{name}.md").read_text("utf-8") for name in REAL_CARDS}
    intents = {}
    for name in FILLER_SETS:
        intents |= json.loads((data / f"routing/{name}-dev.json").read_bytes())["cards"]
    names = random.Random(1).sample(sorted(intents), len(intents))
    for n in range(tools - len(REAL_CARDS)):
        name = names[n % len(names)]  # once every intent has a card, cards get a second tool
        examples = [" ".join(example.split()) for example in intents[name]]
        cards.setdefault(name, "## Examples\n" + "".join(f"- {example}\n" for example in examples))
        words = {"name": name.replace("-", "_"), "topic": name.replace("-", " "), "example": examples[n % 10][:120]}
        cards[name] += FILLER_TOOL.format(verb="get" if n < len(names) else "list", **words)
    return cards
