"""Reports the problems of cards by file and line, for `server.py check` and the page's editor.

Standard input: {"cards", "routes"}, where routes holds the router's reply to each example and `Not for` line.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from read_cards import read_card
from script import run

Json = dict[str, Any]


def routing_problems(folder: Path, card: Json, routes: Json) -> Iterator[Json]:
    """A card's examples must come home, and its `Not for` lines must not."""
    for text, line in card["not_for"].items():
        if routes[text]["status"] != "abstain" and routes[text]["matches"][0]["capability"] == card["name"]:
            yield {"line": line, "level": "error", "message": f"{text!r} is under Not for, but routes to this card"}
    for text, line in card["examples"].items():
        status, names = routes[text]["status"], [match["capability"] for match in routes[text]["matches"]]
        if status == "abstain":
            yield {"line": line, "level": "warning", "message": f"{text!r} routes to no card"}
        elif names[0] != card["name"]:
            # The cards of MCP servers overlap by nature, and their user did not write the examples.
            imported = any(read_card(folder, name, None).get("mcp") for name in (card["name"], names[0]))
            yield {
                "line": line,
                "level": "warning" if imported else "error",
                "message": f"{text!r} routes to {names[0]}",
            }
        elif status == "ambiguous":
            yield {"line": line, "level": "warning", "message": f"{text!r} fits {names[1]} as well as this card"}


def report(folder: Path, cards: list[Json], routes: Json) -> Json:
    problems = []
    for card in cards:
        found = [*card["problems"], *(routing_problems(folder, card, routes) if not card["off"] else ())]
        path = folder / f"{card['name']}.md"
        file = os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
        problems += [{"file": file, **problem} for problem in sorted(found, key=lambda problem: problem["line"])]
    errors = sum(problem["level"] == "error" for problem in problems)
    lines = ["{file}:{line}: {level}: {message}".format(**problem) for problem in problems]
    lines.append(f"cards: {len(cards)}, errors: {errors}, warnings: {len(problems) - errors}")
    return {"status": "error" if errors else "ok", "problems": problems, "summary": "\n".join(lines)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    print(json.dumps(report(parser.parse_args().folder, **json.loads(sys.stdin.buffer.read()))))


if __name__ == "__main__":
    run(main)
