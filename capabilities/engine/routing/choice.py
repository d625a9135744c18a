"""Which tool of a card a brief gets, and whether it fits well enough to be run."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json, text_of
from capabilities.common.tokens import clip
from capabilities.engine import limits
from capabilities.engine.brief import Brief
from capabilities.engine.cards.model import Card, Param, Tool
from capabilities.engine.cards.values import repair
from capabilities.engine.routing import wording
from capabilities.engine.routing.clues import IDLE_WORDS, Clues, read_clues
from capabilities.engine.routing.features import COMMON, Vector, features, scaled, stem, words_of
from capabilities.engine.routing.filling import (
    fill_from_brief,
    open_params,
    place_types,
    places_in,
    stated_values,
    suits,
)
from capabilities.engine.routing.meanings import BROAD, LIGHT, content_words, hinted_meanings, meanings
from capabilities.engine.routing.mentions import Mention, narrowness
from capabilities.engine.routing.profiles import (
    ToolProfile,
    cannot_obey,
    changes_things,
    obeys,
    profile_of,
    verbs_of,
)

PLACE_BONUS = 1.5  # for having a use for a file or folder of the brief, of the first two
URL_BONUS = 5  # fewer tools take a URL, and it is seldom named in passing
LONE_PLACE_SHARE = 1 / 3  # of those, when no word fits
STATED_BONUS = 1.5  # for each other value that it takes from the brief
ARGUMENT_BONUS = 3  # for each of the brief's arguments that it takes
NAMED_BONUS = 100
UNFILLED_PENALTY = 0.5  # for each required parameter of a read that nothing fills
MISFIT_PENALTY = 4  # for a tool that would get a file in place of a folder, or the reverse
WRITE_PENALTY = 0.1  # a tie goes to the read
LOOK_PENALTY = 2  # for a write, when the goal says to show or find something
WRITTEN_MEANING_WEIGHT = 0.4  # of a word's meaning, beside 1 for its spelling

# For imported tools, whose authors did not write for a router:
SPELLING_WEIGHT = 0.4
MEANING_WEIGHT = 1.5
UNORDERED_PENALTY = 1
HINTED_VERB_BONUS = 2
ORDER_WEIGHT = 3  # of the verb of an order, wherever the tool says it
VERB_BONUS = 2.5  # when the goal opens with the tool's own verb
OPPOSITE_PENALTY = 6  # when the tool undoes that verb
UNSAID_PENALTY = 0.7  # for each word of its name that the goal lacks

PLAIN_PLACES = frozenset(map(stem, ["file", "directory"]))  # to name one is not yet to ask for any tool
LIGHT_PREFIXES = frozenset(f"{verb}*" for verb in LIGHT)  # "listen" and "ready" ask for no list and no read
FIRM_WORDS = 2  # one that a goal shares with a tool may be chance


@dataclass(frozen=True)
class Choice:
    tools: list[Tool]  # best first
    named: Tool | None = None  # by the brief
    doubt: Failure | None = None  # why the best is not to be run without a model's or the host's say


class Fit(NamedTuple):
    """How one tool fits a brief."""

    profile: ToolProfile
    obeys: bool  # it is of the kind that a question or an order allows
    words: float  # by the goal's words alone
    given: float  # by the values that the brief has for it
    cost: float
    places: list[Mention]  # that it would use, and is made for
    is_ready: bool  # it is a read, and has all that it requires

    @property
    def tool(self) -> Tool:
        return self.profile.tool

    @property
    def score(self) -> float:
        return self.words + self.given - self.cost


def wanted_features(card: Card, clues: Clues) -> Vector:
    """A person who writes a card uses the words that people ask with. For imported tools, synonyms count for more."""
    words = clues.words
    spelled = {key: weight for key, weight in features(words).items() if key not in COMMON | LIGHT_PREFIXES}
    if not card.mcp:
        return spelled | scaled(meanings(words), WRITTEN_MEANING_WEIGHT)
    spelled = {key: weight for key, weight in spelled.items() if COMMON.isdisjoint(key.split())}
    unspoken = hinted_meanings(words) | clues.implied
    wanted = scaled(spelled, SPELLING_WEIGHT) | scaled(unspoken | meanings(words), MEANING_WEIGHT)
    if clues.mood.kind == "change" and clues.mood.verb:
        wanted[f"~{clues.mood.verb}"] = ORDER_WEIGHT
    return wanted


def is_called_by_name(tool: Tool, clues: Clues) -> bool:
    return not tool.name.isalpha() and tool.name in re.findall(r"[\w-]+", clues.brief.goal)


def word_fit(profile: ToolProfile, clues: Clues, wanted: Vector) -> float:
    tool = profile.tool
    fit = sum(weight * profile.vocabulary.get(key, 0) for key, weight in wanted.items())
    if not tool.command:
        unsaid = [word for word in profile.name if f"~{word}" not in wanted]
        fit -= UNSAID_PENALTY * (len(unsaid) if profile.name else 1)  # a name that says nothing is never said
        if clues.mood.verb in verbs_of(tool):
            fit += VERB_BONUS
        elif clues.verbs & verbs_of(tool):
            fit += HINTED_VERB_BONUS
        elif f"un{clues.mood.verb}" in verbs_of(tool):
            fit -= OPPOSITE_PENALTY
    if is_called_by_name(tool, clues):
        fit += NAMED_BONUS
    return fit


def suited_places(tool: Tool, clues: Clues, values: Json) -> list[Mention]:
    found = []
    for param in tool.params:
        if param.name in values and place_types(tool, param):
            texts = set(places_in(tool, {param.name: values[param.name]}))
            found += [place for place in clues.named if place.text in texts and suits(tool, param, place)]
    return found


def is_lacking(param: Param, values: Json, clues: Clues) -> bool:
    """What is left of "what does a.py do" or "how many files are in docs/" is nothing to search for."""
    if param.name not in values:
        return True
    if "goal" not in param.from_goal:
        return False
    words = words_of(text_of(values[param.name]))
    return IDLE_WORDS.union(wording.QUESTION_WORDS).issuperset(words) or clues.asks_for_a_listing


def is_unordered(tool: Tool, clues: Clues) -> bool:
    """Whether it writes, though the goal neither orders a change nor opens with its verb: "last ten commits"."""
    if clues.mood.kind == "change" or not changes_things(tool):
        return False
    return clues.mood.kind == "look" or clues.verbs.isdisjoint(verbs_of(tool))


def cost_of(profile: ToolProfile, clues: Clues, unfilled: int) -> float:
    if not changes_things(profile.tool):
        return UNFILLED_PENALTY * unfilled
    if clues.mood.kind == "look":
        return LOOK_PENALTY
    return UNORDERED_PENALTY if is_unordered(profile.tool, clues) and not profile.tool.command else WRITE_PENALTY


def place_bonus(tool: Tool, clues: Clues, values: Json, suited: list[Mention]) -> float:
    if clues.names_the_root and "." in places_in(tool, values):
        return PLACE_BONUS
    return sum(URL_BONUS if place.type == "url" else PLACE_BONUS for place in suited[:2])


def fit_of(card: Card, profile: ToolProfile, clues: Clues, wanted: Vector) -> Fit:
    """A write takes nothing from the goal, but what it could take tells that it is meant."""
    tool = profile.tool
    sent = repair(tool.params, clues.brief.args).values
    values = fill_from_brief(card, tool, clues, sent)
    unfilled = sum(is_lacking(param, values, clues) for param in open_params(tool, sent) if param.required)
    words = word_fit(profile, clues, wanted)
    places = suited_places(tool, clues, values)
    given = ARGUMENT_BONUS * len(sent) + STATED_BONUS * len(stated_values(tool, clues).keys() - sent.keys())
    for_places = place_bonus(tool, clues, values, places)
    given += for_places if words > 0 else LONE_PLACE_SHARE * for_places
    cost = cost_of(profile, clues, unfilled)
    if not places and any(place.text in places_in(tool, values) for place in clues.named):
        cost += MISFIT_PENALTY
    is_allowed = obeys(tool, clues.mood) or is_called_by_name(tool, clues)
    return Fit(profile, is_allowed, words, given, cost, places, is_ready=not (unfilled or tool.write))


def ranked_fits(card: Card, clues: Clues) -> list[Fit]:
    """Best first, and ties in the card's order."""
    wanted = wanted_features(card, clues)
    fits = [fit_of(card, profile, clues, wanted) for profile in profile_of(card).tools]
    fits.sort(key=lambda fit: (fit.obeys, fit.score), reverse=True)
    if not fits or fits[0].tool.write or is_called_by_name(fits[0].tool, clues):
        return fits
    if any(narrowness(card, place) for place in clues.named):  # it is to be read, whatever the goal's other words
        fits.sort(key=lambda fit: not (fit.is_ready and fit.places))
    return fits


def rank_tools(card: Card, clues: Clues) -> list[Tool]:
    """The five tools of a card that fit a brief best."""
    if len(card.tools) == 1:
        return card.tools
    return [fit.tool for fit in ranked_fits(card, clues)[: limits.MAX_TOOLS]]


def is_spoken_of(profile: ToolProfile, clues: Clues) -> bool:
    """Whether the goal says the first thing that a tool's name is about, or more than one of the tool's words."""
    tool = profile.tool
    said = set(content_words(clues.words)) - LIGHT
    about = [word for word in profile.name if word not in BROAD]
    implied = {word for word in about if f"~{word}" in clues.implied}
    if said.intersection(about[:1]) or implied - PLAIN_PLACES:
        return True
    if said.intersection(about):
        return sum(f"~{word}" in profile.vocabulary for word in said | implied) >= FIRM_WORDS
    shared = said.intersection(content_words(words_of(f"{tool.words} {tool.first_sentence}")))
    return len(shared - BROAD.difference(profile.name)) >= FIRM_WORDS


def is_firm(card: Card, best: Fit, clues: Clues) -> bool:
    """Whether the brief points at this tool. A person's examples speak for the tools of their card too."""
    has_its_verb = clues.mood.kind != "change" or f"~{clues.mood.verb}" in best.profile.vocabulary
    if (best.given > 0 and has_its_verb) or is_called_by_name(best.tool, clues):
        return True
    if card.mcp:
        return is_spoken_of(best.profile, clues)
    return best.words >= 1 or not profile_of(card).topics.isdisjoint(content_words(clues.words))


def refusal(advice: str) -> Failure:
    return Failure("needs_input", f"{advice} To run a tool, give `tool` and `args`.")


def doubt_of(card: Card, fits: list[Fit], clues: Clues) -> Failure | None:
    best = fits[0]
    if cannot_obey(card, clues.mood):
        return refusal(f"The goal orders a change, and {card.name} only reads.")
    if best.tool.write and not best.obeys:
        return refusal(f"The goal is a question, and {card.name} only writes.")
    alike = [fit for fit in fits if fit.tool.write == best.tool.write]
    if len(alike) > 1 and not is_firm(card, best, clues):
        return refusal(f"No tool of {card.name} clearly fits, so none was run.")
    if best.tool.write:
        return Failure("needs_input", f"{best.tool.name} fits best, but it writes. To run it, give `tool` and `args`.")
    return None


def choose_unnamed(card: Card, clues: Clues) -> Choice:
    """Where no tool clearly fits, a host that names the card means the only read that can be filled."""
    fits = ranked_fits(card, clues)
    doubt = doubt_of(card, fits, clues)
    ready = [fit for fit in fits if fit.is_ready and fit.obeys]
    if clues.brief.capability and len(ready) == 1 and not is_firm(card, fits[0], clues):
        fits.sort(key=lambda fit: fit is not ready[0])
        doubt = None
    return Choice([fit.tool for fit in fits[: limits.MAX_TOOLS]], doubt=doubt)


def choose_tools(card: Card, brief: Brief, roots: Sequence[Path]) -> Choice:
    """The tools to offer, with the named one first. A write that the brief did not name is never run unasked."""
    clues = read_clues(brief, roots)
    if named := card.tool_named(brief.tool):
        others = [tool for tool in rank_tools(card, clues) if tool is not named]
        return Choice([named, *others][: limits.MAX_TOOLS], named)
    return choose_unnamed(card, clues) if card.tools else Choice([])


def require_a_tool(card: Card, brief: Brief, choice: Choice) -> None:
    """Nothing stands in for a tool that the brief names and the card lacks."""
    if not choice.tools or (brief.tool and not choice.named):
        raise Failure("needs_input", f"{card.name} has no tool {clip(brief.tool, 20)}".strip() + ".")
