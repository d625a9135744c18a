"""What a brief gives to the open parameters of a read. An imported parameter is known by its name and meaning."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal

from capabilities.common.jsondata import Json
from capabilities.engine.cards.model import Card, Param, Tool
from capabilities.engine.cards.values import param_named, repair
from capabilities.engine.routing import wording
from capabilities.engine.routing.clues import CLOCK_TIME, Clues
from capabilities.engine.routing.features import name_words
from capabilities.engine.routing.meanings import plain_word
from capabilities.engine.routing.mentions import URL, Mention, narrowness, without_places

PATH_NAMES = wording.FILE_WORDS | wording.FOLDER_WORDS | {"path", "paths", "files"}
URL_NAMES = wording.word_set("url urls link")
OWNER_NAMES = wording.word_set("owner org organization organisation")
REPOSITORY_NAMES = wording.word_set("repo repository")
NUMBER_NAMES = wording.word_set("number id iid index")
REVISION_NAMES = wording.word_set("commit revision sha hash")
REPOSITORY = r"(?<![\w/.~@-])([A-Za-z\d][\w-]*)/([\w.-]*\w)(?![\w/-])"
REPOSITORY_IN_URL = r"://[^/]+/([\w-]+)/([\w.-]+?)(?:\.git|/|/(?:-/)?(?:issues|pulls?|merge_requests)(?:/.*)?)?$"
LABELLED_NUMBER = r"([A-Za-z]+)(?: request)?(?: number| no\.)?(?: #?|#|/)(\d{1,15})(?![\w/:-]|[.,]\d)"
REVISION = r"(?<![\w./-])(?=[a-f]*\d)(?=\d*[a-f])[\da-f]{7,40}(?![\w/-]|\.\S)"


def places_in(tool: Tool, values: Json) -> list[str]:
    """The paths and URLs among a call's values."""
    places: list[str] = []
    for param in tool.params:
        if place_types(tool, param) and param.name in values:
            value = values[param.name]
            places += map(str, value) if isinstance(value, list) else [str(value)]
    return places


def question(goal: str, tool: Tool, values: Json) -> str:
    """A goal without the URLs and paths that a call uses."""
    return without_places(goal, places_in(tool, values))


def takes_the_goal(tool: Tool) -> bool:
    return any("goal" in param.from_goal for param in tool.params)


# Files, folders and URLs


def place_types(tool: Tool, param: Param) -> list[str]:
    """Which of "path" and "url" a parameter takes. One of a command must be noted so, or it would have no guard."""
    if param.is_place or tool.command or param.choices or param.type not in ("text", "list"):
        return [kind for kind in param.from_goal if kind != "goal"]
    last_word = "".join(name_words(param.name)[-1:])
    if param.name == "path" or (param.required and last_word in PATH_NAMES):  # an optional file may be for output
        return ["path"]
    return ["url"] if param.required and last_word in URL_NAMES else []


def wants_a_repository(param: Param) -> bool:
    return param.type == "path" and not wording.REPOSITORY_WORDS.isdisjoint(name_words(param.name))


def wanted_kind(tool: Tool, param: Param) -> Literal["file", "folder", "any"]:
    """What a path should be, by the first of these that says: its name and meaning, the tool's name, its sentence."""
    for text in (f"{param.name} {param.meaning}", tool.name, tool.first_sentence):
        words = set(name_words(text))
        is_folder = bool(words & (wording.FOLDER_WORDS | REPOSITORY_NAMES))
        is_file = bool(words & wording.FILE_WORDS)
        if is_folder and is_file:
            break
        if is_folder or is_file:
            return "folder" if is_folder else "file"
    return "any"


def suits(tool: Tool, param: Param, mention: Mention) -> bool:
    if mention.type == "url" or not (mention.sure or mention.is_folder or mention.extension):
        return True
    return wanted_kind(tool, param) != ("file" if mention.is_folder else "folder")


def is_needed(param: Param) -> bool:
    """Whether the tool gets some value for it in any case."""
    return param.required or param.default is not None


def takes(tool: Tool, param: Param, mention: Mention) -> bool:
    """What only looks like a place fills a parameter that must have one, or whose default would stand in for it."""
    if mention.type not in place_types(tool, param):
        return False
    return mention.is_meant or param.required or (is_needed(param) and not takes_the_goal(tool))


def places_left(tool: Tool, param: Param, mentions: list[Mention], values: Json) -> list[Mention]:
    used = set(places_in(tool, values))
    left = [mention for mention in mentions if takes(tool, param, mention) and mention.text not in used]
    if used:  # a second place that is not there would fail the whole call
        return [mention for mention in left if mention.sure or (mention.is_meant and is_needed(param))]
    return left


def fill_place(tool: Tool, param: Param, mentions: list[Mention], values: Json) -> None:
    """Give a parameter the first place that is left or, if it is a list, all of them."""
    left = places_left(tool, param, mentions, values)
    if left and param.type == "list":
        values[param.name] = [mention.text for mention in left if mention.is_meant] or [left[0].text]
    elif left:
        values[param.name] = left[0].text


def fill_places(card: Card, tool: Tool, clues: Clues, values: Json) -> None:
    """A file goes where a file is wanted and a folder where a folder is; failing that, where something must go."""
    repository = "/".join(repository_in(clues)) if repository_params(tool) else ""
    mentions = [mention for mention in clues.mentions if mention.text != repository]
    mentions.sort(key=lambda mention: (not mention.sure, not mention.is_meant))
    if sum(bool(place_types(tool, param)) for param in tool.params) == 1:  # else their order may matter
        mentions.sort(key=lambda mention: (not mention.sure, -narrowness(card, mention)))
    for param in open_params(tool, values):
        fill_place(tool, param, [mention for mention in mentions if suits(tool, param, mention)], values)
    for param in filter(is_needed, open_params(tool, values)):
        if not wants_a_repository(param):
            fill_place(tool, param, mentions, values)
        if param.required and means_the_root(tool, param, clues):
            values.setdefault(param.name, ".")


def means_the_root(tool: Tool, param: Param, clues: Clues) -> bool:
    if param.type != "path":
        return False
    return (clues.names_the_root and wanted_kind(tool, param) != "file") or wants_a_repository(param)


def misnamed_place(tool: Tool, clues: Clues) -> tuple[str, Param] | None:
    """An argument that the tool does not have but that names a place, and the open parameter that it was meant for."""
    args = clues.brief.args
    given = repair(tool.params, args).values
    param = next((param for param in open_params(tool, given) if "path" in param.from_goal), None)
    existing = [place.text for place in clues.places if place.type == "path"]
    for name, value in args.items():
        is_a_place = value in existing or not (PATH_NAMES | REPOSITORY_NAMES).isdisjoint(name_words(name))
        if param and value and is_a_place and isinstance(value, (str, list)) and not param_named(tool.params, name):
            return name, param
    return None


# Repositories, numbers, revisions and times


def repository_params(tool: Tool) -> dict[str, Param]:
    """The text parameters that are an `owner` or a `repo`, if there is the latter."""
    found = {}
    for param in tool.params:
        words = set(name_words(param.name)) - {"name", "full", "slug"}
        if param.type == "text" and not param.choices and words:
            if words <= REPOSITORY_NAMES:
                found["repo"] = param
            elif words - REPOSITORY_NAMES <= OWNER_NAMES:
                found["owner"] = param
    return found if "repo" in found else {}


def repository_in(clues: Clues) -> tuple[str, ...]:
    """The owner and name of a repository, as `owner/repo` or in a URL. What may be a file comes last."""
    goal = clues.brief.goal
    in_urls = [found for url in re.findall(URL, goal) for found in re.findall(REPOSITORY_IN_URL, url)]
    places = {mention.text: mention for mention in clues.mentions}

    def unlikeliness(names: tuple[str, ...]) -> tuple[bool, bool]:
        text = "/".join(names)
        is_introduced = re.search(rf"\b(in|of|on|for|from|repo|repository) \W?{re.escape(text)}", goal)
        return places[text].is_meant, not is_introduced

    written = [names for names in re.findall(REPOSITORY, re.sub(URL, " ", goal)) if "/".join(names) in places]
    return tuple(next(iter([*in_urls, *sorted(written, key=unlikeliness)]), ()))


def repository_values(tool: Tool, clues: Clues) -> Json:
    params = repository_params(tool)
    names = repository_in(clues) if params else ()
    if not names:
        return {}
    if "owner" in params:
        return {params["owner"].name: names[0], params["repo"].name: names[1]}
    return {params["repo"].name: "/".join(names)}


def numbers_for(tool: Tool, param: Param, goal: str) -> Iterator[str]:
    """The numbers that follow the word for what a parameter counts: "issue 12" for `issue_number`."""
    *things, last = name_words(param.name) or [""]
    if last not in NUMBER_NAMES:
        return
    labels = set(map(plain_word, things or name_words(f"{param.meaning} {tool.name}")))
    for label, number in re.findall(LABELLED_NUMBER, goal):
        if plain_word(label.lower()) in labels and label.lower() not in wording.COMMON_WORDS:
            yield number
    if param.required and last == "number":
        yield from re.findall(r"(?<![\w&])#(\d{1,15})\b", goal)


def identifier_values(tool: Tool, goal: str) -> Json:
    """A number or a revision, where the goal gives just one. A tool that takes the goal finds them itself."""
    values = {}
    for param in tool.params:
        found = set(numbers_for(tool, param, goal))
        if REVISION_NAMES.issuperset(name_words(param.name)):
            found.update(re.findall(REVISION, goal))
        is_free = param.type in ("text", "integer", "number") and not param.from_goal
        if len(found) == 1 and is_free and (param.required or not takes_the_goal(tool)):
            values[param.name] = found.pop()
    return values


def clock_time(goal: str) -> str:
    """The one time of day that a goal gives, as HH:MM."""
    found = re.findall(CLOCK_TIME, goal)
    if len(found) != 1:
        return ""
    hour, minutes, half = found[0]
    hours = int(hour) % 12 + {"am": 0, "pm": 12}[half.lower()] if half else int(hour)
    return f"{hours:02}:{minutes or '00'}"


def stated_values(tool: Tool, clues: Clues) -> Json:
    """The values that the brief states in so many words, other than places, each in its parameter's type."""
    brief = clues.brief
    values = repository_values(tool, clues) | identifier_values(tool, brief.goal)
    offered = {"query": brief.query, "sql": brief.sql, "time": clock_time(brief.goal)}
    for param in tool.params:
        if param.name == "query" and "goal" in param.from_goal:
            values["query"] = brief.sought
        elif param.name in offered and param.required:
            values[param.name] = offered[param.name]
    return repair(tool.params, values).values


def open_params(tool: Tool, values: Json) -> list[Param]:
    return [param for param in tool.params if param.name not in values]


def fill_from_brief(card: Card, tool: Tool, clues: Clues, given: Json) -> Json:
    """The given values, and for each open parameter what the brief states, a place that it names, or else its goal."""
    values = given | {name: value for name, value in stated_values(tool, clues).items() if name not in given}
    fill_places(card, tool, clues, values)
    rest = question(clues.brief.goal, tool, values)
    for param in open_params(tool, values):
        if "goal" in param.from_goal and clues.brief.goal:
            values[param.name] = rest
    return values
