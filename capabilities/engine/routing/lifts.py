"""What a card gains or loses, beyond its words, by what a brief gives it."""

from __future__ import annotations

from collections.abc import Mapping

from capabilities.engine.cards.model import Card, Tool
from capabilities.engine.reading.ranges import lines_in_goal
from capabilities.engine.routing.choice import is_firm, is_spoken_of, ranked_fits
from capabilities.engine.routing.clues import Clues
from capabilities.engine.routing.mentions import Mention, narrowness
from capabilities.engine.routing.profiles import changes_things

LIFT_PER_LETTER = 0.02  # of a `takes` pattern that fits
MAX_LIFT_LETTERS = 10
JUDGED_CARDS = 5  # of the leaders; it is costly to rank a card's tools
MISFIT_GAIN = 0.75  # for an imported card whose best tool fits weakly, or has no use for the file that is asked about


def best_first(scores: dict[str, float]) -> list[str]:
    """Ties stay in the order in which they were scored."""
    return sorted(scores, key=scores.__getitem__, reverse=True)


def opens_several(tool: Tool) -> bool:
    params = [param for param in tool.params if "path" in param.from_goal]
    return len(params) > 1 or any(param.type == "list" for param in params)


def lift_by_pattern(card: Card, clues: Clues, minimum: float) -> float:
    """A narrower pattern lifts more, unless the card would leave a second file unread."""
    narrow = max((narrowness(card, place) for place in clues.places), default=0)
    if not narrow:
        return 0
    if len(clues.files) > 1 and not any(map(opens_several, card.tools)):
        return minimum
    return minimum + LIFT_PER_LETTER * min(narrow, MAX_LIFT_LETTERS)


def has_a_use(card: Card, clues: Clues) -> bool:
    """A card that has patterns wants no other files. They say nothing of folders."""
    return any(place.type in card.uses for place in clues.places if place.is_folder or not card.takes)


def imported_score(card: Card, score: float, clues: Clues, minimum: float) -> float:
    """A server's tools have too little in common for one to speak for another, so the best one decides."""
    best = ranked_fits(card, clues)[0]
    is_asked = clues.mood.kind in ("question", "look")
    uses_place = any(place in clues.places for place in best.places) and not (is_asked and changes_things(best.tool))
    if uses_place and score >= minimum and is_spoken_of(best.profile, clues):
        return score + minimum
    is_misfit = not is_firm(card, best, clues) or (is_asked and clues.places and not uses_place)
    return MISFIT_GAIN * score if is_misfit else score


def is_reader_of(card: Card, place: Mention) -> bool:
    """A card that finds code or lists commits has a use for a file too, but its first read does not need one."""
    reads = [tool for tool in card.tools if not tool.write]
    needs = [param for tool in reads[:1] for param in tool.params if param.required]
    return narrowness(card, place) > 0 and any(place.type in param.from_goal for param in needs)


def takes_sql(card: Card) -> bool:
    return any(param.name == "sql" for tool in card.tools for param in tool.params)


def reader_for(scores: dict[str, float], cards: Mapping[str, Card], clues: Clues) -> Card | None:
    """The card that reads a brief's place, when that is plainly wanted. Lines are those of the file as it is."""
    brief = clues.brief
    if not (clues.places and (clues.is_bare or brief.states_operation)):
        return None
    wants_text = bool(brief.lines or lines_in_goal(brief.goal) or (brief.sought and clues.is_bare))

    def preference(card: Card) -> tuple[bool, bool, float]:
        return bool(brief.sql) and takes_sql(card), wants_text and "*" in card.takes, scores[card.name]

    return max((card for card in cards.values() if is_reader_of(card, clues.places[0])), key=preference, default=None)


def adjust(scores: dict[str, float], cards: Mapping[str, Card], clues: Clues, minimum: float) -> None:
    """Lift each card that takes the brief's file or URL, or that fits unaided and has a use for it."""
    judged = best_first(scores)[:JUDGED_CARDS]
    concerned = list(cards) if clues.places else judged
    for name in concerned:
        card = cards[name]
        if lift := lift_by_pattern(card, clues, minimum):
            scores[name] += lift
        elif card.mcp and card.tools and name in judged:
            scores[name] = imported_score(card, scores[name], clues, minimum)
        elif not card.mcp and scores[name] >= minimum and has_a_use(card, clues):
            scores[name] += minimum
    if reader := reader_for(scores, cards, clues):
        scores[reader.name] = minimum + (max(scores.values()) if clues.is_bare else scores[reader.name])
