"""Warnings: what makes a valid card route or run badly."""

from __future__ import annotations

import functools
import os
import re
import shutil
from collections.abc import Iterator

from cardfile.commands import PARAMETER, VARIABLE
from cardfile.params import Json
from cardfile.parser import CardReader

MIN_EXAMPLES = 8
MAX_TOOLS = 5  # a tiny agent sees no more
SAYS_WHAT_NOT = re.compile(r"\b(not|never|only|cannot)\b|n['’]t", re.IGNORECASE)
VERBS = """add analyse analyze answer append apply approve archive ask assign blame book browse build calculate call
cancel change check clean clear click close collect commit compare compute convert copy count create delete deploy
describe detect diff download draft dump echo edit expand explain export extract fetch fill filter find format generate
get grep greet import inspect install list load locate log look lookup make mark measure merge move navigate notify open
parse pay ping play post predict print publish pull push put query rank read record refund reject remove rename render
reply report request reset resolve restart restore review run save say scan schedule search select send set show sleep
sort split start stop store submit sum summarise summarize sync tail take test touch trace track translate update upload
validate verify view wait watch write"""

is_installed = functools.cache(shutil.which)


def tool_advice(tool: Json) -> Iterator[str]:
    name, program = tool["name"], tool["command"][0][1][0]
    is_fixed = not (PARAMETER.search(program) or VARIABLE.search(program) or os.sep in program.lstrip(os.sep)[:2])
    if is_fixed and not is_installed(program):
        yield f"the program {program} is not installed, or not on PATH"
    if not {word.lower() for word in re.findall(r"[A-Za-z][a-z]*", name)} & set(VERBS.split()):
        yield f"the tool name {name} is no verb: say what it does, as in list_orders"
    if sum(param["type"] == "boolean" for param in tool["params"]) > 1:
        yield f"{name} has several booleans: one parameter with choices is easier to call"
    for param in tool["params"]:
        if variable := VARIABLE.search(str(param["default"])):
            yield f"a default is a value, so {variable[0]} is not read there: put it in the command"
    if not SAYS_WHAT_NOT.search(tool["description"]):
        yield f"the description of {name} never says what it is not for"


def card_advice(card: CardReader, written: list[Json]) -> Iterator[str]:
    if not card.settings.get("description"):
        yield "there is no description: add `description:` between two `---` lines at the top"
    if len(card.body["examples"]) < MIN_EXAMPLES and not card.settings.get("mcp"):
        yield f"only {len(card.body['examples'])} examples: routing needs at least eight, and does best with 20 to 30"
    if not card.tools:
        yield "there is no tool: add a section `## Read tool: its_name`"
    if len(written) > MAX_TOOLS:
        yield f"{len(written)} hand-written tools: a tiny agent sees only five, so split the card"
    for name in sorted(set(card.settings.get("trusted", ())) - set(card.tools)):
        yield f"trusted names {name}, which is no tool of this card"
    words = " ".join(word for tool in written for _, group in tool["command"] for word in group)
    for name in sorted({*card.settings.get("env", ()), *VARIABLE.findall(words)} - set(os.environ)):
        yield f"the variable {name} is not set"


def advise(card: CardReader) -> None:
    """Add warnings to a card's problems. The tools of an MCP server are not their user's to mend."""
    written = [tool for tool in card.tools.values() if tool["command"]]
    for message in card_advice(card, written):
        card.report(1, message)
    for tool in written:
        for message in tool_advice(tool):
            card.report(card.tool_lines[tool["name"]], message)
