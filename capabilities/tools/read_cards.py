"""Prints the cards of a folder as JSON, each with its problems by line. This is how the server reads them."""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
from pathlib import Path

from cardfile.advice import advise
from cardfile.files import MAX_BYTES, NAME, NAME_RULE, SIZE_RULE, etag
from cardfile.params import Json
from cardfile.parser import CardReader
from script import ToolError, run
from textio import decode
from tokens import estimate_tokens

MAX_SENTENCE = 200  # characters of a description that stand for the whole in a reply
FORM_KEYS = ("name", "type", "required", "default", "choices", "meaning")


def form(tool: Json) -> Json:
    """A tool in short: as the router indexes it, and as the page asks a person for its arguments."""
    first_sentence = re.split(r"(?<=[.!?])\s", tool["description"])[0][:MAX_SENTENCE]
    params = [{key: param[key] for key in FORM_KEYS} for param in tool["params"]]
    words = re.sub(r"[-_.]|(?<=[a-z])(?=[A-Z])", " ", tool["name"])
    about = {key: tool[key] for key in ("name", "write", "signature")}
    return about | {"words": words, "description": first_sentence, "params": params}


def definition_tokens(tool: Json) -> int:
    """What the tool would cost a host that was given its definition."""
    properties = {param["name"]: {"type": param["type"], "description": param["meaning"]} for param in tool["params"]}
    required = [param["name"] for param in tool["params"] if param["required"]]
    schema = {"type": "object", "properties": properties, "required": required}
    definition = {"name": tool["name"], "description": tool["description"], "inputSchema": schema}
    return estimate_tokens(json.dumps(definition, ensure_ascii=False, separators=(",", ":")))


def unreadable(message: str) -> CardReader:
    card = CardReader("")
    card.report(1, message, "error")
    return card


def parse(name: str, data: bytes) -> CardReader:
    if len(data) > MAX_BYTES or not NAME.fullmatch(name):
        return unreadable(SIZE_RULE if len(data) > MAX_BYTES else NAME_RULE)
    card = CardReader(decode(data))
    if not card.broken:
        advise(card)
    return card


def refusal(name: str, problems: list[Json], draft: bool) -> Json | None:
    """Why a card is neither routed nor run, if that is so."""
    if error := next((problem for problem in problems if problem["level"] == "error"), None):
        return {"code": "broken_card", "summary": f"{name}.md:{error['line']}: {error['message']}"}
    advice = f"{name} is a draft. Its owner can remove `draft: true` from {name}.md."
    return {"code": "draft", "summary": advice} if draft else None


def read_card(folder: Path, name: str, unsaved: str | None) -> Json:
    """One card as the server loads it. An unsaved text is live even as a draft, so that its author can try it."""
    data = (unsaved or "").encode("utf-8", "replace")
    try:
        if unsaved is None:
            if not (path := folder / f"{name}.md").is_file():
                raise ToolError("it is no plain file")
            with open(path, "rb") as file:
                data = file.read(MAX_BYTES + 1)
        card = parse(name, data)
    except (OSError, ToolError) as error:
        card = unreadable(f"the card cannot be read: {getattr(error, 'strerror', error)}")
    settings, tools = dict(card.settings), list(card.tools.values())
    for param in (param for tool in tools for param in tool["params"] if param["type"] == "path" and param["default"]):
        param["default"] = os.path.expanduser(param["default"].replace("{{here}}", str(folder)))
    about = {"name": name, "description": settings.pop("description", ""), "draft": settings.pop("draft", False)}
    about |= {"examples": len(card.body["examples"]), "tools": [tool["signature"] for tool in tools]}
    about |= {"definition_tokens": sum(map(definition_tokens, tools)), "etag": etag(data)}
    about["uses"] = sorted({kind for tool in tools for param in tool["params"] for kind in param["from_goal"]})
    about["problems"] = sorted(card.problems, key=lambda problem: problem["line"])
    refused = refusal(name, about["problems"], about["draft"] and unsaved is None)
    tools = [tool | {"form": form(tool)} for tool in tools]
    settings["agent"] = {"instructions": card.body.pop("instructions"), "fields": card.body.pop("returns")}
    return {"name": name, **settings, **card.body, "tools": tools, "refusal": refused, "about": about}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--stdin", action="store_true", help="read only these: {name: null, or its unsaved text}")
    options = parser.parse_args()
    names = sorted(path.stem for path in options.folder.glob("[!.]*.md"))
    wanted = json.loads(sys.stdin.buffer.read()) if options.stdin else dict.fromkeys(names)
    print(json.dumps({"cards": [read_card(options.folder, name, text) for name, text in wanted.items()]}))


if __name__ == "__main__":
    run(main)
