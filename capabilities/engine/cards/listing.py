"""Cards and tools in short, as the API lists them and the page shows them."""

from __future__ import annotations

from dataclasses import dataclass

from capabilities.common.jsondata import dump
from capabilities.common.tokens import estimate_tokens
from capabilities.engine.cards.model import Card, Param, Problem, Tool


@dataclass(frozen=True)
class ParamForm:
    name: str
    type: str
    required: bool
    default: object
    choices: list[str]
    meaning: str


@dataclass(frozen=True)
class ToolForm:
    """What the page needs to ask a person for a tool's arguments."""

    name: str
    write: bool
    signature: str
    words: str
    description: str
    params: list[ParamForm]


@dataclass(frozen=True)
class CardEntry:
    name: str
    description: str
    draft: bool
    examples: int
    tools: list[str]
    definition_tokens: int
    etag: str
    uses: list[str]
    problems: list[Problem]
    broken: bool  # an error keeps it from being routed or run
    git: str | None = None


@dataclass(frozen=True)
class CardOutline:
    """What was read in a card, for its author to check."""

    description: str
    draft: bool
    broken: bool
    instructions: str
    examples: list[str]
    not_for: list[str]
    returns: list[ParamForm]
    tools: list[ToolForm]


def param_form(param: Param) -> ParamForm:
    return ParamForm(param.name, param.type, param.required, param.default, param.choices, param.meaning)


def tool_form(tool: Tool) -> ToolForm:
    params = [param_form(param) for param in tool.params]
    return ToolForm(tool.name, tool.write, tool.signature, tool.words, tool.first_sentence, params)


def definition_tokens(tool: Tool) -> int:
    """What the tool would cost a host that was given its definition."""
    properties = {param.name: {"type": param.type, "description": param.meaning} for param in tool.params}
    required = [param.name for param in tool.params if param.required]
    schema = {"type": "object", "properties": properties, "required": required}
    return estimate_tokens(dump({"name": tool.name, "description": tool.description, "inputSchema": schema}))


def is_broken(card: Card) -> bool:
    return any(problem.level == "error" for problem in card.problems)


def card_outline(card: Card) -> CardOutline:
    return CardOutline(
        description=card.description,
        draft=card.draft,
        broken=is_broken(card),
        instructions=card.instructions,
        examples=list(card.examples),
        not_for=list(card.not_for),
        returns=[param_form(param) for param in card.returns],
        tools=[tool_form(tool) for tool in card.tools],
    )


def card_entry(card: Card, git: str | None = None) -> CardEntry:
    return CardEntry(
        name=card.name,
        description=card.description,
        draft=card.draft,
        examples=len(card.examples),
        tools=[tool.signature for tool in card.tools],
        definition_tokens=sum(map(definition_tokens, card.tools)),
        etag=card.etag,
        uses=sorted(card.uses),
        problems=card.problems,
        broken=is_broken(card),
        git=git,
    )
