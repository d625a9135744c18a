"""Small cards whose tools are lines of Python, for tests of the server itself."""

import json
import shlex

ECHO_ARGUMENTS = "import json, sys; print(json.dumps(sys.argv[1:]))"


def card(code="print('done')", words="", params=(), front=(), examples=(), not_for=(), kind="Read", name="run_it"):
    """A card with one tool, which runs `code` with `words` after it."""
    lines = ["---", "description: A card for tests. Not for use.", *front, "---"]
    lines += ["## Examples", *(f"- {line}" for line in examples), "## Not for", *(f"- {line}" for line in not_for)]
    lines += [f"## {kind} tool: {name}", "Runs it. Not for use.", "", "```"]
    lines += [f"{{{{python}}}} -c {shlex.quote(code)} {words}", "```", *(f"- {line}" for line in params)]
    return "\n".join(lines) + "\n"


def echo_card(words, params=(), **options):
    return card(ECHO_ARGUMENTS, words, params, **options)


def echoed(digest):
    """The words that the tool of an `echo_card` was given."""
    assert digest["status"] == "ok", digest
    return json.loads(digest["evidence"][0]["text"])


def run(server, **brief):
    """Delegate to the card named `it`."""
    return server.delegate(brief.pop("goal", "do it"), capability="it", **brief)


WEATHER = [
    "what is the weather today",
    "will it rain tomorrow",
    "how hot is it outside",
    "weather forecast for the weekend",
    "do I need an umbrella",
    "is it going to snow tonight",
    "how windy is it at the coast",
    "temperature and humidity right now",
]
ORDERS = [
    "where is my order",
    "track my parcel",
    "has the package shipped",
    "when will the delivery arrive",
    "status of order 1234",
    "list my recent orders",
    "which courier has my shipment",
    "my parcel is late",
]
