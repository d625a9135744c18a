"""The cards, the log and the steps that the page's tests share."""

import shlex
import sys

from browser import ENTER
from harness import wait_for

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

    touch {{name}} [[ {{others}} ]]

- name: what to call it
- others (list): more markers
"""
# As the host it delegates once and then answers; as a tiny agent it quotes one field and invents another.
MODEL = """
import json, sys
prompt = sys.stdin.read()
if "find_capability" not in prompt:
    ship = {"quote": "Petrel docked at pier 9", "value": "Petrel"}
    turn = {"summary": "", "fields": {"ship": ship, "flag": {"quote": "flag: Narnia", "value": "Narnia"}}}
elif "must approve" in prompt:
    turn = {"summary": "It waits for you."}
elif "Leave a marker" in prompt:
    turn = {"calls": [{"tool": "delegate", "args": {"goal": "mark", "tool": "create_marker", "args": {"name": "m"}}}]}
elif "pier 9" in prompt:
    turn = {"summary": "The <b>Petrel</b> docked."}
else:
    turn = {"calls": [{"tool": "delegate", "args": {"goal": "which ship docked in the harbour"}}]}
print(json.dumps(turn))
"""


def model_flags(folder):
    (folder / "model.py").write_text(MODEL)
    return ["--model", "command:" + shlex.join([sys.executable, str(folder / "model.py")])]


def write_log(server):
    """A ship docks on line 2,500 of 3,000."""
    lines = [f"entry {number}: calm water and a light breeze" for number in range(1, 3001)]
    lines[2499] = f"ship Petrel docked at pier 9 {MARKUP}"
    (server.root / "harbour.log").write_text("\n".join(lines) + "\n")


def delegate(page, goal):
    page.retype("#goal", goal + ENTER)


def open_run(page, server, goal, **brief):
    handle = server.delegate(goal, wait=0, **brief)["handle"]
    page.visit(server, f"#delegate/{handle}")
    return handle


def saved_as(server, name, expected, encoding="utf-8"):
    wait_for(lambda: server.card_path(name).read_bytes() == expected.encode(encoding))
    return True


def only_failed_requests(page):
    """Chromium logs each refused or dropped request. Take those out of the console, where a test causes them."""
    return all("Failed to load resource" in error for error in page.errors())


def hold_requests(page, method):
    """Keep the page's requests of one method from leaving until `release()` is run in it."""
    script = """const [send, held] = [fetch, new Promise((resolve) => (window.release = resolve))];
        window.fetch = async (path, options) => {
            if ((options.method ?? "GET") === arguments[0]) await ((window.isHolding = true), held);
            return send(path, options);
        };"""
    page.run(script, method)
