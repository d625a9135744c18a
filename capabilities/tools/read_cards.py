"""Prints the cards of a folder as JSON, each with its problems by line."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from capabilities.common.jsondata import Json, dump, encode, to_json
from capabilities.engine.cards.files import card_names
from capabilities.engine.cards.listing import card_entry, tool_form
from capabilities.engine.cards.loading import card_of, read_card
from capabilities.engine.cards.model import Card, Tool
from script import run


def describe_tool(tool: Tool) -> Json:
    params = [{"default": None} | to_json(param) for param in tool.params]
    return to_json(tool) | {"params": params, "signature": tool.signature, "form": tool_form(tool)}


def describe(card: Card) -> Json:
    refusal = card.refusal
    return to_json(card) | {
        "tools": [describe_tool(tool) for tool in card.tools],
        "agent": {"instructions": card.instructions, "fields": [(field.name, field.meaning) for field in card.returns]},
        "refusal": refusal and {"code": refusal.code, "summary": refusal.summary},
        "about": card_entry(card),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--stdin", action="store_true", help="read only these: {name: null, or its unsaved text}")
    options = parser.parse_args()
    folder = options.folder
    wanted = json.loads(sys.stdin.buffer.read()) if options.stdin else dict.fromkeys(card_names(folder))
    cards = [
        read_card(folder, name) if text is None else card_of(folder, name, encode(text))
        for name, text in wanted.items()
    ]
    print(dump({"cards": [describe(card) for card in cards]}))


if __name__ == "__main__":
    run(main)
