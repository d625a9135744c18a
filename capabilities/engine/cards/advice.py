"""Warnings: what makes a valid card route or run badly."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator

from capabilities.engine import limits
from capabilities.engine.cards.commands import PARAMETER, VARIABLE
from capabilities.engine.cards.model import Card, Problem, Tool

MIN_EXAMPLES = 8
SAYS_WHAT_NOT = re.compile(r"\b(not|never|only|cannot)\b|n['’]t", re.IGNORECASE)
VERBS = """add analyse analyze answer append apply approve archive ask assign blame book browse build calculate call
cancel change check clean clear click close collect commit compare compute convert copy count create delete deploy
describe detect diff download draft dump echo edit expand explain export extract fetch fill filter find format generate
get grep greet import inspect install list load locate log look lookup make mark measure merge move navigate notify open
parse pay ping play post predict print publish pull push put query rank read record refund reject remove rename render
reply report request reset resolve restart restore review run save say scan schedule search select send set show sleep
sort split start stop store submit sum summarise summarize sync tail take test touch trace track translate update upload
validate verify view wait watch write"""


def lacks_its_program(tool: Tool) -> bool:
    """A program that is named by a parameter, a variable or a relative path cannot be looked for yet."""
    program = tool.command[0].words[0]
    is_relative = os.sep in program.lstrip(os.sep)[:2]
    if PARAMETER.search(program) or VARIABLE.search(program) or is_relative:
        return False
    return not shutil.which(program)


def tool_advice(tool: Tool) -> Iterator[str]:
    if lacks_its_program(tool):
        yield f"the program {tool.command[0].words[0]} is not installed, or not on PATH"
    if not {word.lower() for word in re.findall(r"[A-Za-z][a-z]*", tool.name)} & set(VERBS.split()):
        yield f"the tool name {tool.name} is no verb: say what it does, as in list_orders"
    if sum(param.type == "boolean" for param in tool.params) > 1:
        yield f"{tool.name} has several booleans: one parameter with choices is easier to call"
    for param in tool.params:
        if variable := VARIABLE.search(str(param.default)):
            yield f"a default is a value, so {variable[0]} is not read there: put it in the command"
    if not SAYS_WHAT_NOT.search(tool.description):
        yield f"the description of {tool.name} never says what it is not for"


def unset_variables(card: Card) -> list[str]:
    words = " ".join(word for tool in card.tools for part in tool.command for word in part.words)
    return sorted({*card.env, *VARIABLE.findall(words)} - set(os.environ))


def card_advice(card: Card, written: list[Tool]) -> Iterator[str]:
    if not card.description:
        yield "there is no description: add `description:` between two `---` lines at the top"
    if len(card.examples) < MIN_EXAMPLES and not card.mcp:
        yield f"only {len(card.examples)} examples: routing needs at least eight, and does best with 20 to 30"
    if not card.tools:
        yield "there is no tool: add a section `## Read tool: its_name`"
    if len(written) > limits.MAX_TOOLS:
        yield f"{len(written)} hand-written tools: a tiny agent sees only five, so split the card"
    for name in sorted(set(card.trusted) - {tool.name for tool in card.tools}):
        yield f"trusted names {name}, which is no tool of this card"
    for name in unset_variables(card):
        yield f"the variable {name} is not set"


def advise(card: Card) -> list[Problem]:
    """The warnings for a card. The tools of an MCP server are not their user's to mend."""
    written = [tool for tool in card.tools if tool.command]
    warnings = [Problem(1, "warning", message) for message in card_advice(card, written)]
    for tool in written:
        warnings += [Problem(tool.line, "warning", message) for message in tool_advice(tool)]
    return warnings
