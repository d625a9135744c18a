"""What a card gains or loses, beyond its words, by what a brief gives it."""

from __future__ import annotations

from collections.abc import Mapping

from capabilities.engine.cards.model import Card, Tool
from capabilities.engine.reading.ranges import lines_in_goal
from capabilities.engine.routing.choice import Fit, is_firm, is_spoken_of, ranked_fits
from capabilities.engine.routing.clues import Clues
from capabilities.engine.routing.meanings import LIGHT, content_words, hinted_meanings, plain_word
from capabilities.engine.routing.mentions import Mention, narrowness
from capabilities.engine.routing.profiles import ToolProfile, changes_things, profile_of

LIFT_PER_LETTER = 0.02  # of a `takes` pattern that fits
MAX_LIFT_LETTERS = 10
HELD_SHARE = 1 / 3  # of a folder's files: a project has documents and data beside its code
JUDGED_CARDS = 5  # of the leaders; it is costly to rank a card's tools
FACTS_LIFT = 2  # times the usual, since no reader of a file's text can tell its size or age
NEAR_MISS = 0.95  # of the least score that routes: the card is shown, and not run
COVERED_GAIN = 1.6
UNCOVERED_GAIN = 0.6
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


def speaks_of(profile: ToolProfile, word: str) -> bool:
    return any(key in profile.vocabulary for key in (f"~{plain_word(word)}", *hinted_meanings([word])))


def coverage(card: Card, best: Fit, words: list[str]) -> float:
    """The share of some words that a tool speaks of. One that only its siblings speak of counts for half."""
    by_the_tool = sum(speaks_of(best.profile, word) for word in words)
    by_the_card = sum(any(speaks_of(tool, word) for tool in profile_of(card).tools) for word in words)
    return (by_the_tool + by_the_card) / (2 * len(words)) if words else 1 / 2


def shares_only_a_verb(card: Card, best: Fit, clues: Clues) -> bool:
    """Whether an order is about things that a card never speaks of: "close the garage door"."""
    things = [word for word in clues.subject if plain_word(word) not in {clues.mood.verb, *LIGHT}]
    return bool(clues.mood.verb and things) and not (best.given or clues.named or coverage(card, best, things))


def is_meant_for_the_place(card: Card, best: Fit, clues: Clues) -> bool:
    return is_spoken_of(best.profile, clues) or not profile_of(card).family.isdisjoint(content_words(clues.words))


def uses_a_place(best: Fit, clues: Clues) -> bool:
    return any(place in clues.places for place in best.places) and not (clues.mood.asks and changes_things(best.tool))


def is_no_rival_to_a_reader(best: Fit, clues: Clues) -> bool:
    return clues.mood.asks and any(file.sure for file in clues.files) and not (best.is_ready or best.given)


def imported_score(card: Card, score: float, clues: Clues, minimum: float) -> float:
    """A server's tools have too little in common for one to speak for another, so the best one decides."""
    best = ranked_fits(card, clues)[0]
    score *= UNCOVERED_GAIN + (COVERED_GAIN - UNCOVERED_GAIN) * coverage(card, best, clues.subject)
    uses_place = uses_a_place(best, clues)
    if uses_place and clues.asks_for_facts and is_spoken_of(best.profile, clues):
        return score + FACTS_LIFT * minimum
    if uses_place and score >= minimum and is_meant_for_the_place(card, best, clues):
        return score + minimum
    if is_no_rival_to_a_reader(best, clues) or shares_only_a_verb(card, best, clues):
        return min(score, NEAR_MISS * minimum)
    is_misfit = not is_firm(card, best, clues) or (clues.mood.asks and clues.places and not uses_place)
    return MISFIT_GAIN * score if is_misfit else score


def is_reader_of(card: Card, place: Mention) -> bool:
    """A card that finds code or lists commits has a use for a file too, but its first read does not need one."""
    reads = [tool for tool in card.tools if not tool.write]
    needs = [param for tool in reads[:1] for param in tool.params if param.required]
    return narrowness(card, place) > 0 and any(place.type in param.from_goal for param in needs)


def takes_sql(card: Card) -> bool:
    return any(param.name == "sql" for tool in card.tools for param in tool.params)


def wants_a_reader(clues: Clues) -> bool:
    """SQL about a folder is no sign of it, since that may be over commits as well as over lines."""
    if not clues.places:
        return False
    is_open = bool(clues.brief.sql) and clues.places[0].is_folder
    return clues.is_bare or (clues.brief.states_operation and not is_open)


def reader_for(scores: dict[str, float], cards: Mapping[str, Card], clues: Clues) -> Card | None:
    """The card that reads a brief's place, when that is plainly wanted. Lines are those of the file as it is."""
    brief = clues.brief
    if not wants_a_reader(clues):
        return None
    wants_text = bool(brief.lines or lines_in_goal(brief.goal) or (brief.sought and clues.is_bare))

    def preference(card: Card) -> tuple[bool, bool, float]:
        return bool(brief.sql) and takes_sql(card), wants_text and "*" in card.takes, scores[card.name]

    return max((card for card in cards.values() if is_reader_of(card, clues.places[0])), key=preference, default=None)


def searches_a_path(card: Card) -> bool:
    """Whether its first read needs the goal's words, and takes a path to look for them in."""
    params = [param for tool in card.tools[:1] if not tool.write for param in tool.params]
    needs_the_goal = any(param.required and "goal" in param.from_goal for param in params)
    return needs_the_goal and any("path" in param.from_goal for param in params)


def is_made_for(card: Card, names: list[str]) -> bool:
    return sum(narrowness(card, Mention("path", name)) > 1 for name in names) >= HELD_SHARE * len(names)


def lift_by_contents(scores: dict[str, float], cards: Mapping[str, Card], clues: Clues, minimum: float) -> None:
    """A question about a folder of code is for the card that knows code, ahead of those that read other files."""
    names = clues.files_asked_about
    if not names:
        return
    readers = [card for card in cards.values() if card.takes]
    fitting = [card for card in readers if "*" not in card.takes and is_made_for(card, names)]
    best_other = max([minimum, *(scores[card.name] for card in readers if card not in fitting)])
    for card in filter(searches_a_path, fitting):
        scores[card.name] = max(scores[card.name], best_other + LIFT_PER_LETTER)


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
    lift_by_contents(scores, cards, clues, minimum)
    if reader := reader_for(scores, cards, clues):
        scores[reader.name] = minimum + (max(scores.values()) if clues.is_bare else scores[reader.name])
