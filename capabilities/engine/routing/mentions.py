"""The URLs, files and folders that a goal names. Its patterns are compiled when first used: they are slow to."""

from __future__ import annotations

import glob
import os
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from capabilities.engine.cards.model import Card
from capabilities.engine.places import SAMPLES
from capabilities.engine.routing import wording

URL = r"(?i:https?)://(?:\([^\s()]*\)|\[[\w:]*\]|[^][\s<>\"`“”()\u3000-\u303f\uff00-\uffef])+(?<![.,;:!?'’*])"
PATH_WORD = r"[\u3040-\u9fff]+|[^\s\"'`“”‘’«»()<>\[\]*,;?!=\u3000-\u9fff\uff00-\uffef]+"
AFTER_NAME = r"(:\d+(-\d+)?)*[.:]*$"  # a line number, or the end of a sentence
LIKE_A_PLACE = r"[^@]*(\w\w|/|^)\.[A-Za-z]\w{0,6}(/.*)?|[\w.-]+(/[\w.-]+)+"
MARKED_AS_A_PATH = r"(~|\.\.?)/.+|/[\w.].*[^/]|/.+/.+/|\w[\w./-]*/"  # but /this/ is a pattern
LIKE_A_SITE = r"^www\.|\.(com|org|net)\b"
MAX_NAME_WORDS = 8  # before the last, in a file name with spaces
MAX_PATH_CHARS = 4096  # no system opens a longer one
INSIDE = ("in", "inside", "under", "within")
LEADING_TO_A_FOLDER = rf"(?i:{'|'.join(INSIDE)}|of|from) (?:the )?(?:folder |directory |repo |repository )?\W?"
FOLDER_DEPTHS = ("*", "*/*")  # where to look for a folder that is called by its last name alone
SAMPLED_FOLDERS = 40  # to tell what a folder holds
SAMPLED_ENTRIES = 50  # of each


@dataclass(frozen=True)
class Mention:
    type: str  # url or path
    text: str
    sure: bool = True  # not if it only looks like one
    is_meant: bool = True  # it exists, or the goal plainly means a place by it all the same
    is_folder: bool = False

    @property
    def extension(self) -> str:
        return extension_of(self.text)


class Neighbours(NamedTuple):
    """The words round one word of a goal, in lower case."""

    before: list[str]  # the nearest first, and padded with empty ones
    after: str


def extension_of(name: str) -> str:
    return os.path.splitext(name)[1][1:].lower()


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def spelled_as_on_disk(folder: Path, path: str) -> str:
    """A path with each name in the Unicode form in which it exists: `é` may be one character or two."""
    if path.isascii() or len(path) > MAX_PATH_CHARS:
        return path
    names: list[str] = []
    for name in path.split("/"):
        forms = (name, composed(name), unicodedata.normalize("NFD", name))
        found = (form for form in forms if os.path.lexists(os.path.join(folder, "/".join([*names, form]))))
        names.append(next(found, name))
    return "/".join(names)


def whereabouts(text: str, roots: Sequence[Path]) -> tuple[Path, str]:
    """The first root that has a path, else the first root; and the path as it is spelled there."""
    path = os.path.expanduser(text.replace("\0", "?"))
    places = [(root, spelled_as_on_disk(root, path)) for root in roots or [SAMPLES]]
    return next((place for place in places if os.path.exists(os.path.join(*place))), places[0])


def locate(text: str, roots: Sequence[Path]) -> str:
    """Where a path leads."""
    return os.path.join(*whereabouts(text, roots))


def respelled(text: str, roots: Sequence[Path]) -> str:
    """A path as it was given, but in the disk's Unicode form."""
    _, path = whereabouts(text, roots)
    return path if composed(path) == composed(text) else text


def names_a_place(text: str, roots: Sequence[Path]) -> bool:
    """A plain word that happens to be a folder's name is no mention of it."""
    if text.isascii() and text.isalpha():  # most words are, and this is the quickest way
        return any(os.path.isfile(f"{root}/{text}") for root in roots or [SAMPLES])
    if not re.search(r"\w", text):
        return False
    place = locate(text, roots)
    return os.path.isfile(place) or (os.path.isdir(place) and not composed(text).isalpha())


def existing_name(goal: str, words: list[re.Match[str]], name: str, roots: Sequence[Path]) -> str | None:
    """The longest run of words that ends in the last one's `name`, and names a file or folder."""
    end = words[-1].start() + len(name)
    may_have_spaces = re.search(r"[./]", name) or re.match(r"[\"'`]|$| (folder|directory)", goal[end:])
    firsts = words[-1 - MAX_NAME_WORDS :] if may_have_spaces else words[-1:]
    texts = (goal[first.start() : end] for first in firsts)
    return next((text for text in texts if names_a_place(text, roots)), None)


def folder_named(name: str, roots: Sequence[Path]) -> str | None:
    """The folder of that name in a root, or the only one a little way down."""
    for text in (name, name.lower()):
        if os.path.isdir(locate(text, roots)):
            return text
    for depth in FOLDER_DEPTHS:
        found = [path for root in roots for path in glob.glob(f"{glob.escape(str(root))}/{depth}/{glob.escape(name)}/")]
        if found:
            return os.path.normpath(found[0]) if len(found) == 1 else None
    return None


def sample_of(folder: str) -> list[str]:
    """The names of some files in a folder, the nearest first. Hidden ones and links are passed over."""
    names = []
    folders = [folder]
    for path in islice(folders, SAMPLED_FOLDERS):
        with suppress(OSError), os.scandir(path) as listing:
            entries = [entry for entry in islice(listing, SAMPLED_ENTRIES) if not entry.name.startswith((".", "__"))]
            folders += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
            names += [entry.name for entry in entries if entry.is_file(follow_symlinks=False)]
    return names


def called_folder(name: str, near: Neighbours, roots: Sequence[Path]) -> Mention | None:
    """A word that the goal calls a folder, as in "the chats folder" and "a directory named x"."""
    is_introduced = near.before[0] in ("called", "named")
    label = near.before[1] if is_introduced else near.before[0]
    if wording.FOLDER_WORDS.isdisjoint((label, near.after)) or name.lower() in wording.COMMON_WORDS:
        return None
    is_a_name = is_introduced or not (name.lower() in wording.NO_FOLDER_NAMES or re.search(r"[^t]est$", name))
    has_article = near.before[0] in ("the", "my", "our")
    is_placed = has_article if near.after in wording.FOLDER_WORDS else is_introduced or not near.after
    if not (is_a_name and is_placed):
        return Mention("path", name, is_folder=True) if os.path.isdir(locate(name, roots)) else None
    if text := folder_named(name, roots):
        return Mention("path", text, is_folder=True)
    is_meant = is_introduced or not {*INSIDE, "of"}.isdisjoint(near.before[:3])
    return Mention("path", name, sure=False, is_meant=is_meant, is_folder=True)


def implied_folder(name: str, near: Neighbours, roots: Sequence[Path]) -> Mention | None:
    """A folder that exists, where nothing else can be meant: "the till repo", "what is in docs", "list docs"."""
    is_repository = not wording.REPOSITORY_WORDS.isdisjoint((near.before[0], near.after))
    is_object = near.before[0] in INSIDE or (near.before[0] in ("", "list", "ls") and not near.before[1])
    if name and (is_repository or (is_object and not near.after)) and os.path.isdir(locate(name, roots)):
        return Mention("path", name, is_folder=True)
    return None


def is_a_topic(name: str, near: Neighbours) -> bool:
    """Whether a name is what the goal looks for, and not where to look."""
    is_sought = near.before[0] == "for" and near.before[1] in ("search", "look", "grep")
    return is_sought or near.before[0] in wording.TOPIC_WORDS or bool(re.fullmatch(r"[A-Z]\w*\.js|\.\w+", name))


def missing_place(name: str, near: Neighbours) -> Mention | None:
    """What looks like a place, though there is none. `Node.js`, `os.path` and `km/h` look so too."""
    has_extension = extension_of(name) in wording.EXTENSIONS and "@" not in name
    is_plain = has_extension or bool(re.fullmatch(MARKED_AS_A_PATH, composed(name)))
    if not (is_plain or re.fullmatch(LIKE_A_PLACE, composed(name))):
        return None
    if all(part.isdigit() or part in wording.COMMON_WORDS for part in name.split("/")):  # 1/2, and/or
        return None
    if re.search(LIKE_A_SITE, name) and not name.startswith(("/", "~", "./")):
        return Mention("url", name, sure=False, is_meant=False)
    is_meant = is_plain and not is_a_topic(name, near)
    return Mention("path", name, sure=False, is_meant=is_meant, is_folder=name.endswith("/"))


def find_mentions(goal: str, roots: Sequence[Path]) -> list[Mention]:
    """The URLs and files in a goal: bare, quoted, in brackets or in a link, with spaces in their names or not."""
    mentions = [Mention("url", url) for url in re.findall(URL, goal)]
    goal = re.sub(URL, " ", goal)
    words = list(re.finditer(PATH_WORD, goal))
    names = [re.sub(AFTER_NAME, "", word[0]) for word in words]
    padded = ["", "", "", *map(str.lower, names), ""]
    for at, name in enumerate(names):
        near = Neighbours(padded[at : at + 3][::-1], padded[at + 4])
        if text := existing_name(goal, words[: at + 1], name, roots):
            mentions = [mention for mention in mentions if not text.startswith(mention.text + " ")]
            mentions.append(Mention("path", text, is_folder=os.path.isdir(locate(text, roots))))
        elif name and (mention := other_mention(name, near, roots)):
            mentions.append(mention)
    return list(dict.fromkeys(mentions))


def other_mention(name: str, near: Neighbours, roots: Sequence[Path]) -> Mention | None:
    folder = None if "." in name else called_folder(name, near, roots) or implied_folder(name, near, roots)
    return folder if folder or name.isalnum() else missing_place(name, near)


def path_inside(folder: Mention, file: Mention, goal: str, roots: Sequence[Path]) -> str | None:
    """The folder's own file, if the goal names one that is nowhere else, or says that it is in there."""
    path = os.path.join(folder.text, file.text)
    is_placed = re.search(rf"{re.escape(file.text)}\W? {LEADING_TO_A_FOLDER}{re.escape(folder.text)}", goal)
    is_meant = file.is_meant and path != file.text and (is_placed or not file.sure)
    return path if is_meant and os.path.isfile(locate(path, roots)) else None


def with_joined_paths(goal: str, mentions: list[Mention], roots: Sequence[Path]) -> str:
    """A goal in which "README.md in docs/" is `docs/README.md`."""
    folders = [mention for mention in mentions if mention.is_folder and mention.sure]
    files = [mention for mention in mentions if mention.type == "path" and not mention.is_folder]
    if len(folders) != 1:
        return goal
    paths = {file.text: path for file in files if (path := path_inside(folders[0], file, goal, roots))}
    if paths:
        label = "|".join(wording.FOLDER_WORDS | wording.REPOSITORY_WORDS)
        folder = rf"(?<![\w/.-])(?:{LEADING_TO_A_FOLDER})?{re.escape(folders[0].text)}(?![\w/-]|\.\w)"
        goal = re.sub(rf"{folder}[\"'`]?(?: (?:{label})\b)?,?", "", goal)
    for name, path in paths.items():
        goal = with_place_as(goal, name, path.replace("\\", "\\\\"))
    return " ".join(goal.split()) if paths else goal


def narrowness(card: Card, mention: Mention) -> int:
    """0 if the card does not take this URL or file, 1 for `*`, and more for a narrower pattern."""
    if not card.takes:
        return 0
    whole = composed(mention.text).lower()
    names = (whole, os.path.basename(whole.split("?")[0]))
    narrowest = 0
    for pattern in map(str.lower, map(composed, card.takes)):
        applies = mention.type == "path" or "://" in pattern or mention.type in card.uses
        if applies and any(fnmatch(name, pattern) for name in names):
            narrowest = max(narrowest, 1 + len(re.sub(r"^\w+:/|[*?]", "", pattern)))
    return narrowest


def with_place_as(goal: str, place: str, stand_in: str) -> str:
    """A goal with other words where it names a place, and without the quotes or brackets round that."""
    if place not in goal:  # a long list of places would cost a pattern each
        return goal
    return re.sub(rf"""[("'`<\[]*(?<![\w/]){re.escape(place)}(?![a-z\d/])[)"'`>\]]*""", stand_in, goal)


def without_places(goal: str, places: Sequence[str]) -> str:
    """A goal without the URLs and paths that only say where to look."""
    for place in places:
        goal = with_place_as(goal, place, " ")
    return " ".join(goal.split())
