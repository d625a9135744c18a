"""The time to read one card of the largest size that was written to be slow. Cards are read inside the server."""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from capabilities.engine.cards.files import MAX_BYTES
from capabilities.engine.cards.loading import card_of

TOOL = "## Read tool: x\n\n    echo\n\n"
PLACES = ["", "---\ndescription: ", "---\ntakes: ", "## ", "## Read tool: ", "## Examples\n- ", "## Returns\n- a ("]
PLACES += [
    "## Read tool: x\n",
    "## Read tool: x\nExit: ",
    "## Read tool: x\n\n    ",
    TOOL + "- ",
    TOOL + "- a (default ",
]
RUNS = [
    *" \t\"'\\([{*`-,:|1a#\n",
    "{{a}}",
    "{{ ",
    "[[ ",
    "${",
    "a ",
    "1,",
    '\\"',
    "\n- a",
    "\n  a",
    "\n## a",
    "\n```",
    "1..",
]


def main():
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for place in PLACES:
            for run in RUNS:
                text = place + run * ((MAX_BYTES - 100) // len(run)) + "!\n" + "---\n" * place.startswith("---")
                started = time.process_time()
                card_of(Path(folder), "it", text.encode())
                times.append((time.process_time() - started, place, run))
    for seconds, place, run in sorted(times, reverse=True)[:3]:
        print(f"{seconds:.2f} s for {run!r} again and again after {place!r}")
    print(f"{len(times)} cards in all")


if __name__ == "__main__":
    main()
