#!/usr/bin/env python3
"""Waterline: three tools for the host model, with everything else kept below the line.

    %(prog)s [--port 8420]         serve the page, the API and /mcp on 127.0.0.1
    %(prog)s mcp                   MCP on stdio, and the page too
    %(prog)s find_capability GOAL
    %(prog)s delegate GOAL [--fields a,b] [--capability C] [--tool T] [--args JSON]
    %(prog)s expand HANDLE [QUERY] [--lines 10-40]
    %(prog)s check                 lint the cards and run them as routing tests
    %(prog)s import [FILE...]      turn MCP servers into cards

The host sends a brief. The router picks a card, the runner calls its tools and stores their output behind a handle,
and only a small, checked digest comes up. Each section of this file uses only those above it:

    text        limits, the one exception type, token counts, JSON and files
    processes   starting programs, and ending them
    cards       `Card`, `Tool` and `Param`; argument repair
    router      a goal to a card, and to a tool of that card
    replies     the digest's shape, its text form and its hard cap
    artifacts   what a process owns; runs, their records and their events
    tools       guards, approvals and calls
    models      the loop of a tiny agent and of the built-in host
    runner      find_capability, delegate, expand and chat
    MCP, HTTP and the command line: the three doors

Whatever knows a format (markdown cards, passages, prompts, a provider's API) is a script in capabilities/tools/.
"""

from __future__ import annotations

import argparse
import base64
import fcntl
import hmac
import ipaddress
import itertools
import json
import math
import os
import re
import resource
import selectors
import shlex
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cache, cached_property, lru_cache, partial
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Callable, NamedTuple
from urllib.parse import parse_qsl, unquote

# ======================================================================================================================
# Text
# ======================================================================================================================

VERSION = "0.1.0"
RECORD_FORMAT = 1  # of run.json; a change needs a migration
HERE = Path(__file__).resolve().parent
SCRIPTS, SAMPLES = HERE / "capabilities/tools", HERE / "capabilities/samples"

MAX_BODY, MAX_OUTPUT = 1 << 20, 256 << 20  # bytes in one request, and of tool output in one run
MAX_GOAL, MAX_FIELDS = 2000, 32  # a brief is a sentence, not a document
MAX_DEPTH = 64  # of JSON, far below Python's recursion limit
MAX_RUNNING, MAX_WAITING = 16, 256
MAX_TOOLS = 5  # shown at once; more confuse a small model
REPLY_TOKENS = 500
APPROVAL_SECONDS = 3600  # then silence counts as no
MCP_WAIT_SECONDS = 50  # hosts give up at 60
SCRIPT_SECONDS = 10  # for one search, whatever the pattern, or one reading of cards
GRACE_SECONDS = 1.5  # to pick passages once a run's time is up
POLL_SECONDS = 0.05  # how soon a waiting thread notices a cancel

Json = dict[str, Any]
TOKEN = re.compile(  # the same estimate as in tools/tokens.py
    r"[ _./-](?:[a-z]{1,10}|[A-Z][a-z]{1,6})|[A-Z]?[a-z]{2,4}| ?[A-Z]{1,2}"
    r"|[0-9]{1,3}| ?[!-/:-@\[-`{-~]{1,3}| ?[\u0370-\u06ff]{1,3}|\s{1,8}|."
)


class Failure(Exception):
    """An expected failure: a code, its cause with the next step, and whether trying again may help."""

    def __init__(self, code: str, summary: str, retry: bool = False) -> None:
        self.code, self.summary, self.retry = code, summary, retry

    def reply(self, useful: bool = False) -> Json:
        """The failure as a reply's keys. Work that was `useful` until it met a limit is partial, not an error."""
        status = "partial" if useful and self.code in ("budget", "steps", "timeout", "too_large") else "error"
        state = {"status": self.code} if self.code == "needs_input" else {"status": status, "code": self.code}
        return {**state, "summary": clip(self.summary, 400, keep_end=True), "retry": self.retry}


def as_failure(error: Exception) -> Failure:
    """Any exception as data. One that we did not expect is a bug, so its trace goes to standard error."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, OSError):
        return Failure("storage", f"Cannot use the disk: {error}. Free some space, or choose another --home.", True)
    sys.excepthook(type(error), error, error.__traceback__)
    return Failure("internal", f"A bug in Waterline ({type(error).__name__}). Please report the trace in its log.")


def count_tokens(text: str) -> int:
    return len(TOKEN.findall(text))


def clip(text: str, tokens: int, keep_end: bool = False) -> str:
    """The start of a text, or a little of its start and then its end, within so many tokens."""
    if len(parts := TOKEN.findall(text)) <= tokens:
        return text
    end = tokens * 2 // 3 if keep_end else 0
    return "".join([*parts[: tokens - end - 1], "…", *parts[len(parts) - end :]]) if tokens > 1 else ""


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=vars)


def plain(value: Any) -> str:
    return value if isinstance(value, str) else dump(value)


def encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def parse_json(text: str) -> Any:
    """JSON that is safe to walk and to write again, or a ValueError."""
    brackets = re.sub(r'"(?:\\.|[^"\\])*"?|[^][{}"]+', "", text)
    if max(itertools.accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0) > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    return json.loads(encode(dump(json.loads(text))))  # the round trip refuses NaN and mends half characters


def table(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def write_file(path: Path, text: str, place: Callable[[Path, Path], None] = os.replace) -> None:
    """Write a private file whole or not at all. With `os.link` as `place`, never over an existing one."""
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        draft.touch(0o600)
        draft.write_bytes(encode(text))
        place(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def append_line(path: Path, value: Any) -> None:
    """Add to a JSON Lines log. The line break goes first, so that a torn line cannot spoil the next."""
    with open(path, "ab", buffering=0) as file:
        file.write(encode("\n" + dump(value)))


def read_lines(path: Path) -> Iterator[Any]:
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValueError):  # torn by a crash or a full disk
            yield json.loads(line)


def in_thread(work: Callable[..., object], *args: Any) -> threading.Thread:
    (thread := threading.Thread(target=work, args=args, daemon=True)).start()
    return thread


# ======================================================================================================================
# Processes
# ======================================================================================================================


class Clock:
    """The time that some work has left."""

    def __init__(self, seconds: float = math.inf) -> None:
        self.deadline, self.cancelled = time.monotonic() + seconds, False

    def left(self) -> float:
        return self.deadline - time.monotonic()

    def wait_while(self, busy: Callable[[], object], pause: float = POLL_SECONDS) -> None:
        while self.left() > 0 and busy():
            time.sleep(pause)

    def check(self) -> None:
        if self.cancelled:
            raise Failure("cancelled", "The run was cancelled.")
        if self.left() < 0:
            raise Failure("timeout", "Time ran out. Ask for less, or raise the card's timeout.", True)


def script(name: str, *args: object) -> list[str]:
    """The command for one of our own scripts. They need nothing from site-packages, and start sooner without."""
    return [sys.executable, "-S", str(SCRIPTS / f"{name}.py"), *map(str, args)]


class Programs:
    """Starts every child, each in a process group of its own, so that nothing it starts outlives it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.alive = folder, set[int]()

    def start(self, argv: list[str], **options: Any) -> subprocess.Popen[bytes]:
        try:
            process = subprocess.Popen(argv, cwd=self.folder, stdout=subprocess.PIPE, start_new_session=True, **options)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", "an argument holds a NUL character")
            raise Failure("cannot_start", f"The program cannot start: {cause}. Is it installed, and on PATH?") from None
        self.alive.add(process.pid)
        return process

    def kill(self, pid: int) -> None:
        self.alive.discard(pid)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)

    def run(self, argv: list[str], clock: Clock, sink: Any, request: Any = None, env: Any = None) -> tuple[int, str]:
        """Stream a program's output to `sink`, and give its exit status and the end of its errors."""
        with open(os.devnull, "r+b") if request is None else tempfile.TemporaryFile() as source:
            source.write(encode(dump(request)))
            source.seek(0)
            process, errors = self.start(argv, stdin=source, stderr=subprocess.PIPE, env=env), deque[int](maxlen=600)
        with process, selectors.PollSelector() as pipes:
            try:
                pipes.register(process.stdout or 0, selectors.EVENT_READ, sink)
                pipes.register(process.stderr or 0, selectors.EVENT_READ, lambda chunk: errors.extend(chunk[-600:]))
                while (running := process.poll() is None) or pipes.get_map():
                    clock.check()
                    if not (ready := pipes.select(POLL_SECONDS if pipes.get_map() else 0.001)) and not running:
                        break  # a child that it left behind holds the pipes open
                    sink(b"")  # lets the sink see time pass
                    for pipe, _ in ready:
                        chunk = os.read(pipe.fd, 1 << 16)
                        pipe.data(chunk) if chunk else pipes.unregister(pipe.fileobj)
            finally:
                self.kill(process.pid)
        return process.returncode, bytes(errors).decode("utf-8", "replace").strip()

    def ask(self, argv: list[str], request: Any = None, clock: Clock | None = None) -> Json:
        """The JSON that one of our scripts prints. It refuses with `failure`, or with an exit status."""
        chunks: list[bytes] = []
        status, errors = self.run(argv, clock or Clock(SCRIPT_SECONDS), chunks.append, request)
        if status:
            raise Failure("bad_request" if status == 2 else "script_failed", errors or f"Exit status {status}.")
        if "failure" in (reply := table(json.loads(b"".join(chunks) or "{}"))):
            raise Failure(**reply["failure"])
        return reply


# ======================================================================================================================
# Cards
# ======================================================================================================================

BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
NUMBER = re.compile(r"[-+]?(\d{1,30}(\.\d{0,30})?|\.\d{1,30})([eE][-+]?\d\d?)?")


@dataclass
class Param:
    name: str
    type: str = "text"  # or integer, number, boolean, list, json, url, path
    meaning: str = ""
    bounds: tuple[float, float] = (-1e300, 1e300)
    default: Any = None
    required: bool = False
    choices: Iterable[str] = ()
    aliases: Iterable[str] = ()
    from_goal: list[str] = field(default_factory=list)  # what a goal can give it: a "url", a "path", the "goal"


@dataclass
class Tool:
    name: str
    description: str
    params: list[Param]
    signature: str = ""
    write: bool = False
    command: Iterable[tuple[bool, list[str]]] = ()  # (is a group, its words); none for the tool of an MCP server
    exits: Iterable[int] = (0,)
    form: Any = None  # what the page needs to ask for its arguments


@dataclass
class Card:
    """A card as tools/read_cards.py reads it from its markdown. docs/cards.md explains each setting."""

    name: str
    budget: int = 24000
    steps: int = 6
    timeout: float = 120
    max_tokens: int = REPLY_TOKENS
    refusal: Any = None  # the code and summary of a draft or a broken card
    mcp: str = ""
    takes: Iterable[str] = ()
    env: Iterable[str] = ()
    trusted: Iterable[str] = ()
    agent: Any = None  # what its tiny agent is told: instructions, and the fields under Returns
    examples: dict[str, int] = field(default_factory=dict)  # each with its line
    not_for: dict[str, int] = field(default_factory=dict)
    tools: list[Tool] = field(default_factory=list)
    about: Json = field(default_factory=dict)  # its entry in a listing: description, draft, problems and so on
    index: Any = None  # the router's, kept so that one edit does not cost a reading of every card


def load_card(data: Json) -> Card:
    data["tools"] = [Tool(**tool | {"params": [Param(**p) for p in tool["params"]]}) for tool in data["tools"]]
    return Card(**data)


def convert(param: Param, value: Any, guess: bool) -> Any:
    """The value in the parameter's type, or a ValueError. Only with `guess` may it be rounded, clamped or split."""
    text, (low, high) = plain(value).strip(), param.bounds
    if param.choices:
        if fitting := [choice for choice in param.choices if choice.lower() == text.lower()]:
            return text if text in fitting else fitting[0]
    elif param.type == "boolean" and text.lower() in BOOLEANS:
        return BOOLEANS[text.lower()]
    elif param.type in ("integer", "number") and NUMBER.fullmatch(text):
        number = int(text) if text.lstrip("+-").isdigit() else float(text)
        nearest = min(max(round(number) if param.type == "integer" else number, low), high)
        if guess or nearest == number:
            return int(nearest) if nearest == int(nearest) else nearest
    elif param.type in ("json", "list"):
        with suppress(ValueError):
            value = parse_json(text) if param.type == "json" or text.startswith("[") else value
        if param.type == "list" and guess and isinstance(value, str):
            return [item.strip() for item in re.findall(r"(?:\([^()]*\)|[^,\n])+", value) if item.strip()]
        return value if param.type == "json" or isinstance(value, list) else [value]
    elif param.type in ("text", "url", "path"):
        return plain(value[0] if guess and isinstance(value, list) and len(value) == 1 else value)
    wanted = " or ".join(param.choices) or param.type + f" from {low:g} to {high:g}" * (high < 1e300)
    raise ValueError(f"{param.name} must be {wanted}, not {clip(text, 12)!r}")


def bare(name: str) -> str:
    return re.sub("[-_ ]", "", name.lower())


def repair(params: list[Param], args: Json, write: bool = False) -> tuple[Json, list[str]]:
    """Fit arguments to parameters, with a note for each repair. A write gets only aliases and lossless conversions."""
    known = {bare(name): param for param in params for name in (*param.aliases, param.name)}
    known |= {param.name: param for param in params}
    values, notes = dict[str, Any](), []
    for name, given in ((name, given) for name, given in args.items() if given is not None and (write or given != "")):
        try:
            param = known.get(name) or known.get(bare(name))
            if not param or (name != param.name and param.name in {*args, *values}):
                raise ValueError(f"{param.name} is given twice" if param else f"no argument {clip(name, 12)!r}")
            values[param.name] = convert(param, given, guess=not write)
            if (name, given) != (param.name, values[param.name]) and param.name != "fields":
                notes.append(f"{name} read as {param.name}={clip(dump(values[param.name]), 16)}")
        except ValueError as error:
            if write:
                raise Failure("needs_input", f"Nothing was run: {error}.") from None
            notes.append(f"dropped: {error}")
    return values, notes[:8]


# ======================================================================================================================
# Router
# ======================================================================================================================

COMMON_WORDS = """a about all am an and any are as at be been but by can could did do does for from get give had has
have he her here him his how i id if im in into is it its just know let like may me my need no not of on or our out
please she should show so some tell than that the their them then there these they this those to up us want was we were
what whats when where which who why will with would you your"""
URL = re.compile(
    r"(?i)https?://(?:\([^\s()]*\)|\[[\w:]*\]|[^][\s<>\"`“”()\u3000-\u303f\uff00-\uffef])+(?<![.,;:!?'’*])"
)
PATH_WORD = re.compile(r"[\u3040-\u9fff]+|[^\s\"'`“”‘’«»()<>\[\]*,;?!=\u3000-\u9fff\uff00-\uffef]+")
MASKS = {  # what stands in for words that say nothing by themselves; a path keeps its extension
    " xurl ": URL,
    " xaddress ": re.compile(r"(?<![\w.+-])[\w.+-]+@[\w.-]+"),
    r" xpath\1 ": re.compile(r"(?<![\w./~-])(?:[\w./~-]*[\w-]{2}\.([a-z]\w{0,5})\b|[~.]*/[\w./-]+)", re.A),
    r" xname \1 ": re.compile(r"\b(?:[A-Za-z]\w*_\w+|([A-Z]?[a-z]{2,}[A-Z][a-z]\w*))\b|\b\w+\(\)"),
    " xnumber ": re.compile(r"\b\d[\d.,:]*"),
}
NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]+\b(?![./_]\w)")
SUFFIXES = {r"(?<=..)ies$": "y", r"(?<=..[^su])s$": "", r"(?<=...)(ing|ed|ly)$": "", r"(?<=...)e$": ""}
Vector = dict[str, float]


class Mention(NamedTuple):
    """A URL or a file that a goal names."""

    type: str
    text: str
    sure: bool = True  # not if it only looks like one


def locate(text: str, roots: list[Path]) -> str:
    """Where a path leads: into the first root that has it, else into the first root."""
    places = [os.path.join(root, os.path.expanduser(text.replace("\0", "?"))) for root in roots or [SAMPLES]]
    return next(filter(os.path.exists, places), places[0])


def find_mentions(goal: str, roots: list[Path]) -> list[Mention]:
    """The URLs and files in a goal: bare, quoted, in brackets or in a link, with spaces in their names or not."""
    mentions, goal = [Mention("url", url) for url in URL.findall(goal)], URL.sub(" ", goal)
    words = list(PATH_WORD.finditer(goal))
    for last, word in enumerate(words):
        end = word.start() + len(name := re.sub(r"(:\d+)*[.:]*$", "", word[0]))
        reach = 8 if re.search(r"[./]", name) or goal[end : end + 1] in "\"'`" else 0  # words before it to try too
        for text in (goal[first.start() : end] for first in words[max(0, last - reach) : last + 1]):
            place = locate(text, roots)
            if re.search(r"\w", text) and (os.path.isfile(place) or (os.path.isdir(place) and not text.isalpha())):
                mentions = [*(m for m in mentions if not text.startswith(m.text + " ")), Mention("path", text)]
                break
        else:
            if re.fullmatch(r"[^@]*(\w\w|/|^)\.[A-Za-z]\w{0,6}(/.*)?|[~.]*/\w.*", name):
                mentions.append(Mention("url" if re.search(r"^www\.|\.(com|org|net)\b", name) else "path", name, False))
    return mentions


def narrowness(card: Card, mention: Mention) -> int:
    """0 if the card does not take this URL or file, 1 for `*`, and more for a narrower pattern."""
    names = (mention.text.lower(), os.path.basename(mention.text.lower().split("?")[0]))
    patterns = [p.lower() for p in card.takes if mention.type in ("path", *card.about["uses"]) or "://" in p]
    fitting = [pattern for pattern in patterns if any(fnmatch(name, pattern) for name in names)]
    return max((1 + len(re.sub(r"^\w+:/|[*?]", "", pattern)) for pattern in fitting), default=0)


def masked(text: str) -> str:
    for mask, pattern in MASKS.items():
        text = pattern.sub(mask, text)
    return text


def words_of(text: str) -> list[str]:
    """Lower-case words, with each CJK character alone."""
    return re.findall(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+", re.sub(r"['’]s\b|['’]", "", masked(text)).lower())


@lru_cache(maxsize=1 << 14)
def stem(word: str) -> str:
    for suffix, ending in SUFFIXES.items():
        word = re.sub(suffix, ending, word)
    return re.sub(r"(?<=..)(.)\1$", r"\1", word)


COMMON = frozenset(map(stem, COMMON_WORDS.split()))


def features(words: Iterable[str]) -> Vector:
    """A sentence as weighted features: stems, their first letters, neighbours, and near pairs in any order."""
    stems = list(map(stem, words))
    content = [word for word in stems if word not in COMMON]
    found = {word: 0.8 if word in COMMON else 1.0 for word in stems} | {word[:4] + "*": 0.8 for word in content}
    found |= {f"{a} {b}": 0.6 for a, b in zip(stems, stems[1:])}
    return found | {f"{min(a, b)}+{max(a, b)}": 0.4 for i, a in enumerate(content) for b in content[i + 1 : i + 4]}


def unit(vector: Vector, gain: float = 1) -> Vector:
    length = math.hypot(*vector.values())
    return {key: gain * value / length for key, value in vector.items()}


def blend(sentences: list[Vector]) -> Vector:
    """One vector for several sentences, in which a feature counts for less each time it is repeated."""
    sums: Vector = defaultdict(float)
    for sentence in sentences:
        for key, weight in sentence.items():
            sums[key] += weight ** (1 / 0.7) / math.sqrt(len(sentence))
    gain = min(max(len(sentences) / 11, 1), 3) ** 0.4  # at unit length, more examples would mean a lower score each
    return unit({key: total**0.7 for key, total in sums.items()}, gain)


def slips(word: str) -> list[str]:
    """A word, and that word less each letter. Two words one typo apart have one of these in common."""
    return [word, *(word[:i] + word[i + 1 :] for i in range(len(word)) if 4 < len(word) < 20)]


def index_card(card: Card) -> tuple[list[Vector], list[str], list[str]]:
    """A card's documents (one for its examples and, undiluted, one for each tool), and all its words and features."""
    about_tools = [f"{tool.form['words']} {clip(tool.form['description'], 40)}" for tool in card.tools]
    texts = [words_of(text) for text in (*about_tools, card.name, *card.examples)]
    sentences, count = list(map(features, texts)), len(card.tools)
    documents = [blend(sentences[count:]), *(unit(tool, 1 if card.mcp else 0.7) for tool in sentences[:count])]
    return documents, [*itertools.chain(*texts, *map(words_of, card.not_for))], [*itertools.chain(*sentences)]


class Router:
    """An index of the live cards, replaced whenever one changes. docs/architecture.md explains its numbers."""

    def __init__(self, cards: Iterable[Card], options: argparse.Namespace) -> None:
        self.cards, self.options = {card.name: card for card in cards if not card.refusal}, options
        self.owners: list[str] = []  # the card of each document
        self.postings: dict[str, dict[int, float]] = defaultdict(dict)
        self.names = {name: {name, *(tool.name for tool in card.tools)} for name, card in self.cards.items()}
        in_sentences, in_cards, self.uses = Counter[str](), Counter[str](), Counter[str]()
        for card in self.cards.values():
            documents, words, found = card.index = card.index or index_card(card)
            for number, document in enumerate(documents, len(self.owners)):
                for key, value in document.items():
                    self.postings[key][number] = value
            self.owners += [card.name] * len(documents)
            self.uses.update(words)
            in_sentences.update(found)
            in_cards.update(set(found))
        size = max(400, sum(len(card.examples) for card in self.cards.values()))
        spread = {key: math.sqrt(count * in_cards[key]) for key, count in in_sentences.items()}
        self.rarity = {key: math.log(1 + size / count, 1 + size) ** 1.5 for key, count in spread.items()}
        self.spellings = {slip: word for word, _ in reversed(self.uses.most_common()) for slip in slips(word)}

    def respell(self, word: str) -> str:
        """An unknown word's likeliest known neighbour, if it has one."""
        sound = len(word) < 4 or word[0] == "x" or word in self.uses or stem(word) in self.rarity  # x begins a mask
        near = [self.spellings[slip] for slip in slips(word) if slip in self.spellings]
        return word if sound or not near else max(near, key=self.uses.__getitem__)

    def weigh(self, text: str) -> Vector:
        """An unknown feature weighs most and matches nothing, which is what makes the router abstain.

        Unknown capitalised words inside a sentence are names, and are dropped unless they are all that it says.
        """
        nameless = words_of(NAME.sub(lambda name: name[0] * (stem(name[0].lower()) in self.rarity), text))
        found = features(map(self.respell, words_of(text) if COMMON.issuperset(map(stem, nameless)) else nameless))
        return {key: weight * self.rarity.get(key, 0.5 if key in COMMON else 1.5) for key, weight in found.items()}

    def score(self, goal: str, wanted: Vector, mentions: list[Mention]) -> Vector:
        sums = [0.0] * len(self.owners)
        for key, weight in wanted.items():
            for document, value in self.postings.get(key, {}).items():
                sums[document] += weight * value
        length = min(sum(value * value for value in wanted.values()), 15) ** 0.4 or 1  # an added clause costs little
        length *= 1 + ({key in self.rarity for key in wanted if "*" in key} == {False})  # no topic of it is known
        scores = {name: total / length for name, total in sorted(zip(self.owners, sums))}  # each card's best
        named = {word for word in re.findall(r"\w[\w./:-]*\w", goal) if re.search(r"[-_.\d]|[a-z][A-Z]", word)}
        for card in self.cards.values() if mentions else ():
            scores[card.name] += self.lift(card, scores[card.name], mentions)
        return scores | {card: scores[card] + 1 for card, names in self.names.items() if not named.isdisjoint(names)}

    def lift(self, card: Card, score: float, mentions: list[Mention]) -> float:
        """What a card gains if it takes a URL or file of the goal, or if it fits unaided and has a use for one."""
        narrow, minimum = max((narrowness(card, m) for m in mentions), default=0), float(self.options.min_score)
        able = not card.takes and any(mention.type in card.about["uses"] for mention in mentions)
        return minimum + 0.02 * min(narrow, 10) if narrow or (able and score >= minimum) else 0

    def vetoes(self, card: Card, goal: str, weights: Vector) -> bool:
        """Is the goal close to a `Not for` line, and closer than to any example?

        That both name a file or a URL is no likeness. And since those can be about anything, a goal that names one
        is judged by how it opens as well: "what was the fix in a.log" is not like "fix a.py".
        """
        wanted, opening = unit(weights), words_of(goal)[:3]
        places = {key for key in wanted if "xpat" in key or "xurl" in key}

        def likeness(text: str) -> float:
            cosine = sum(wanted.get(key, 0) * n for key, n in unit(self.weigh(text)).items() if key not in places)
            return cosine * (1 if not places else 1.5 if "".join(words_of(text)[:1]) in opening else 0.5)

        against = max(map(likeness, card.not_for), default=-1)
        return against >= self.options.veto and against > max(map(likeness, card.examples), default=0)

    def route(self, goal: str) -> Json:
        mentions = [mention for mention in find_mentions(goal, self.options.root) if mention.sure]
        for mention in mentions:
            goal = goal.replace(mention.text, re.sub(r"[ ()']", "_", mention.text))  # one word, to be masked as one
        scores, minimum, kept = self.score(goal, weights := self.weigh(goal), mentions), self.options.min_score, 0
        ranked = partial(sorted, scores, key=scores.__getitem__, reverse=True)  # ties stay in the order of names
        for name in ranked():
            vetoed = kept < 3 and scores[name] >= minimum and self.vetoes(self.cards[name], goal, weights)
            scores[name], kept = 0 if vetoed else scores[name], kept + (not vetoed)
        matches = [{"capability": name, "score": round(scores[name], 4)} for name in ranked()[:3]]
        for match in matches:
            match["description"] = clip((card := self.cards[str(match["capability"])]).about["description"], 50)
            match["tools"] = [tool.signature for tool in rank_tools(card, goal, {}, mentions)]
        best, second, *_ = (*(scores[match["capability"]] for match in matches), 0, 0)
        status = "ambiguous" if best - second < self.options.margin * best else "ok"
        return {"status": status if best >= max(minimum, 1e-9) else "abstain", "matches": matches}


def rank_tools(card: Card, goal: str, args: Json, mentions: list[Mention]) -> list[Tool]:
    """The five tools of a card that fit the goal and the arguments best. Ties keep the card's order."""
    if len(card.tools) == 1:
        return card.tools
    wanted = {key: weight for key, weight in features(words_of(goal)).items() if key not in COMMON}
    offered, shared = {"goal", *(mention.type for mention in mentions if mention.sure)}, {}
    for tool in card.tools:  # a word of the name counts twice
        shared[tool.name] = dict.fromkeys(features(words_of(tool.description[:600].split("Not for")[0])), 1)
        shared[tool.name] |= dict.fromkeys(features(words_of(tool.form["words"])), 2)
    spread = Counter(itertools.chain(*shared.values()))

    def fit(tool: Tool) -> float:
        given, _ = repair(tool.params, args)
        score = sum(wanted.get(key, 0) * weight / math.sqrt(spread[key]) for key, weight in shared[tool.name].items())
        wants = [param for param in tool.params if param.name not in given]
        score += (1.5 if score else 0.5) * any(offered & set(param.from_goal) - {"goal"} for param in wants)
        score -= 0.5 * sum(param.required and not offered & set(param.from_goal) for param in wants if not tool.write)
        named = not tool.name.isalpha() and tool.name in re.findall(r"[\w-]+", goal)
        return score + 3 * len(given) + 20 * named - 0.1 * tool.write

    return sorted(card.tools, key=fit, reverse=True)[:MAX_TOOLS]


class Catalogue:
    """The cards in a home, and their router, kept in step with the disk."""

    def __init__(self, options: argparse.Namespace, programs: Programs) -> None:
        self.folder, self.options, self.programs = options.home / "capabilities", options, programs
        self.cards, self.stamps, self.lock = dict[str, Card](), dict[str, object](), threading.Lock()
        self.router = cache(partial(Router, [], options))
        self.refresh()

    def refresh(self) -> list[str]:
        """Read the cards that changed on disk, and name them."""
        stamps: dict[str, object] = {}
        with self.lock:
            for path in self.folder.glob("[!.]*.md"):
                with suppress(OSError):  # deleted this moment
                    stamps[path.stem] = ((stat := path.stat()).st_ctime_ns, stat.st_size, stat.st_ino)
            if changed := sorted({name for name, _ in stamps.items() ^ self.stamps.items()}):
                read = self.programs.ask(script("read_cards", self.folder, "--stdin"), dict.fromkeys(changed))
                cards = self.cards | {card["name"]: load_card(card) for card in read["cards"]}
                self.cards, self.stamps = {name: cards[name] for name in sorted(cards.keys() & stamps)}, stamps
                self.router = cache(partial(Router, self.cards.values(), self.options))  # built when first called
            return changed

    def check(self, router: Router, cards: list[Card]) -> Json:
        """The cards' problems, once each example and `Not for` line has been routed as a test."""
        tests = [
            card.about | {"examples": card.examples, "not_for": card.not_for, "off": card.refusal} for card in cards
        ]
        routes = {text: router.route(text) for card in cards for text in card.examples | card.not_for}
        return self.programs.ask(script("check_cards", self.folder), {"cards": tests, "routes": routes})


# ======================================================================================================================
# Replies
# ======================================================================================================================

TRIM_ORDER = ("tools", "notes", "matches", "evidence", "summary", "fields")


def new_digest(handle: str = "", capability: str = "") -> Json:
    digest: Json = {"status": "ok", "capability": capability, "handle": handle, "summary": "", "fields": {}}
    digest |= {key: [] for key in ("missing", "unverified", "evidence", "calls", "tools", "notes")}
    return digest | {"tokens": {"raw": 0, "reply": 0, "model": 0}}


def as_text(reply: Json) -> str:
    """A reply in the compact form that a model reads."""
    reply = new_digest() | reply
    called = dict.fromkeys(call.partition("(")[0] for call in reply["calls"])
    head = [reply["status"], reply.get("code"), reply["handle"], reply["capability"], *called]
    lines = [clip(" ".join(filter(None, head)), 36), reply["summary"]]
    lines += [f"{k}{' (unverified)' * (k in reply['unverified'])}: {plain(v)}" for k, v in reply["fields"].items()]
    lines += [reply["missing"] and clip("Missing: " + ", ".join(reply["missing"]), 20)]
    for match in reply["matches"] if isinstance(reply.get("matches"), list) else ():
        lines += [f"{match['capability']} {match['score']:.2f}: {match['description']}", "; ".join(match["tools"])]
    for passage in reply["evidence"]:
        lines += [("" if "whole" in reply else f"{passage['lines']}: ") + passage["text"].removesuffix("\n")]
    lines += [reply.get("more"), *(f"Note: {note}" for note in reply["notes"])]
    lines += [reply["tools"] and "Tools: " + "; ".join(reply["tools"])]
    lines += [reply.get("cut") and f"About {reply['cut']:,} tokens cut: raise max_tokens"]
    return "\n".join(filter(None, lines))


def shorten(value: Any, excess: int) -> Any:
    """A value with less in it: a clipped text, a shorter list, or a table whose largest entry is shortened."""
    if isinstance(value, dict) and value:
        key = max(reversed(value), key=lambda name: len(dump(value[name])))
        less = shorten(value[key], excess)
        return value | {key: less} if less else {name: item for name, item in value.items() if name != key}
    if isinstance(value, str):
        return clip(value, count_tokens(value) - excess, keep_end=True)
    if isinstance(value, list) and value and table(value[-1]).get("tools"):  # a match loses its tools first
        return [*value[:-1], value[-1] | {"tools": value[-1]["tools"][:-1]}]
    return value[: -1 - len(value) // 20] if isinstance(value, list) else None


def cap_reply(reply: Json, limit: int) -> Json:
    """Trim a reply until its text form fits, fields last, and say how much went."""
    size, fields = count_tokens(as_text(reply)), reply.get("fields", {})
    for key in TRIM_ORDER if size > limit else ():
        while reply.get(key) and (excess := count_tokens(as_text(reply)) - limit) > 0:
            reply |= {key: shorten(reply[key], excess)} | ({} if key in ("tools", "notes") else {"cut": size - limit})
            if key == "fields":
                reply["missing"] += [name for name in fields if name not in [*reply["fields"], *reply["missing"]]]
                reply |= {"status": "partial", "code": "too_large"} if reply["status"] == "ok" else {}
    reply.get("tokens", {})["reply"] = count_tokens(as_text(reply)) if size > limit else size
    return reply


# ======================================================================================================================
# Artifacts
# ======================================================================================================================


class App:
    """All that one process owns: its settings, cards, runs, events and child processes."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.roots, self.artifacts = options, options.root, options.home / "artifacts"
        self.programs = Programs(self.roots[0] if self.roots else self.artifacts / "no-root")
        self.programs.folder.mkdir(parents=True, exist_ok=True)
        if not (options.home / "capabilities").exists():
            self.programs.ask(script("edit_cards", options.home / "capabilities", "install"))
        self.lock = threading.Condition()  # guards what follows, and wakes the readers of events
        self.runs: dict[str, Run] = {}  # those not yet finished
        self.events, self.last_event = deque[Json](maxlen=2048), time.time_ns() // 1000  # ids rise across restarts
        self.slots, self.url = threading.Semaphore(MAX_RUNNING), ""  # url: of the page, once it is served
        self.mcp_holder: subprocess.Popen[bytes] | None = None  # the process that keeps our MCP servers
        self.mcp_socket, self.mcp_calls = "", dict[str, Clock]()

    @cached_property
    def catalogue(self) -> Catalogue:
        """Read on first use, so that an MCP host gets its list of tools without waiting for it."""
        return Catalogue(self.options, self.programs)

    @cached_property
    def key(self) -> str:
        """The owner's key. Its file also marks the folder as one that no tool may open."""
        self.artifacts.mkdir(0o700, exist_ok=True)
        if not (path := self.artifacts / "owner.key").exists():
            with suppress(FileExistsError):
                write_file(path, os.urandom(24).hex(), os.link)
        return path.read_text().strip() or os.urandom(24).hex()

    def emit(self, kind: str, data: Json, log: Path | None = None) -> None:
        with self.lock, suppress(OSError):  # a full disk must not stop routing, and a run reports it itself
            self.last_event += 1
            self.events.append({**data, "id": self.last_event, "type": kind, "time": round(time.time(), 3)})
            self.lock.notify_all()
            if log and self.key:  # which makes the folder on first use
                append_line(log, self.events[-1])

    def history(self, action: str, *args: object) -> Json:
        return self.programs.ask(script("history", self.artifacts, action, *args), clock=Clock(600))

    def refresh_cards(self) -> None:
        if changed := self.catalogue.refresh():
            self.emit("cards", {"changed": changed})

    def close(self) -> None:
        """Cancel every run, give runs and MCP servers a moment to end well, and leave no process behind."""
        for run in list(self.runs.values()):
            run.clock.cancelled = True
        if (holder := self.mcp_holder) and holder.stdin:
            holder.stdin.close()
        Clock(1.4).wait_while(lambda: self.runs or (holder and holder.poll() is None))
        for pid in list(self.programs.alive):
            self.programs.kill(pid)


@dataclass
class Brief:
    goal: str
    fields: dict[str, str] = field(default_factory=dict)  # each name, with its whole line
    args: Json = field(default_factory=dict)
    tool: str = ""
    limit: int = REPLY_TOKENS  # of its reply


@dataclass
class Call:
    """One call of a tool, frozen before it is approved or run."""

    tool: Tool
    label: str
    command: str  # as a person sees it, with variables unexpanded
    argv: list[str]  # empty for the tool of an MCP server
    values: Json
    errors: str = ""  # the end of its standard error
    failure: Failure | None = None
    span: tuple[int, int] = (0, 0)  # its bytes in the raw file


class Run:
    """One delegation while it lasts, and its folder: `raw`, `run.json` and `events.jsonl`."""

    def __init__(self, app: App, card: Card, brief: Brief, sent: Json) -> None:
        self.app, self.card, self.brief = app, card, brief
        self.handle = base64.b32encode(os.urandom(5)).decode().lower()
        self.folder, self.raw = app.artifacts / self.handle, app.artifacts / self.handle / "raw"
        self.digest, self.clock, self.done = new_digest(self.handle, card.name), Clock(), threading.Event()
        self.record: Json = {"format": RECORD_FORMAT, "handle": self.handle, "started": time.time()}
        self.record |= {"goal": brief.goal, "capability": card.name, "brief": sent, "digest": None}
        self.calls: list[Call] = []
        self.approval: Json = {}  # the one that waits: id, handle, tool, command and, in the end, decision
        self.size, self.has_slot, self.has_written = 0, False, False  # size: bytes of tool output

    def start(self, work: Callable[[Run], None]) -> None:
        """Put the run on disk, so that its handle opens whatever happens next, and do the work in a thread."""
        with self.app.lock:
            if len(self.app.runs) >= MAX_RUNNING + MAX_WAITING:
                raise Failure("busy", f"{MAX_RUNNING} runs are working and {MAX_WAITING} wait. Try again soon.", True)
            _ = self.app.key  # made on first use, with the folder
            self.folder.mkdir(0o700, parents=True)
            self.hold = self.raw.open("xb")  # locked while the run lives; the system lets go if we die
            fcntl.flock(self.hold, fcntl.LOCK_EX)
            write_file(self.folder / "run.json", dump(self.record))
            append_line(self.app.artifacts / "runs.jsonl", self.handle)
            self.app.runs[self.handle] = self
        in_thread(self.live, work)

    def live(self, work: Callable[[Run], None]) -> None:
        """Do the work and store its digest. If either fails, no output comes up."""
        for step in (work, Run.store):
            try:
                step(self)
            except Exception as error:
                self.digest |= as_failure(error).reply(useful=True) | {"evidence": [], "fields": {}}
                self.digest["retry"] &= not self.has_written
        self.leave_slot()
        self.hold.close()
        self.app.emit("digest", cap_reply(self.digest, self.brief.limit))
        del self.app.runs[self.handle]
        self.done.set()

    def store(self) -> None:
        self.record["seconds"] = round(time.time() - self.record["started"], 3)
        write_file(self.folder / "run.json", dump(self.record | {"digest": cap_reply(self.digest, self.brief.limit)}))

    def take_slot(self, seconds: float) -> None:
        """Wait for a turn to work, with the clock stopped, and then allow so many seconds."""
        self.clock.deadline = math.inf
        while not self.app.slots.acquire(timeout=POLL_SECONDS):
            self.clock.check()
        self.has_slot, self.clock.deadline = True, time.monotonic() + seconds

    def leave_slot(self) -> None:
        if self.has_slot:
            self.app.slots.release()
        self.has_slot = False

    def emit(self, kind: str, **data: Any) -> None:
        self.app.emit(kind, {**data, "handle": self.handle}, self.folder / "events.jsonl")


def load_run(app: App, handle: str) -> Json:
    """The record of any process's run. One whose process is gone gets an error for its digest."""
    folder, ended = app.artifacts / (handle if re.fullmatch(r"\w{8}", handle) else "no such run"), False
    try:
        with open(folder / "raw", "rb") as raw, suppress(BlockingIOError):
            fcntl.flock(raw, fcntl.LOCK_SH | fcntl.LOCK_NB)
            ended = True
        record: Json = json.loads((folder / "run.json").read_bytes())
    except (FileNotFoundError, ValueError):
        raise Failure("unknown_handle", f"No run has the handle {clip(handle, 12)!r}. Delegate again.") from None
    if record["format"] > RECORD_FORMAT:
        raise Failure("newer_format", f"A newer Waterline stored the run {handle}. Upgrade to open it.")
    if ended and not record["digest"]:
        failure = Failure("interrupted", "The run was cut short. Delegate again.", True)
        if any(event.get("write") for event in read_lines(folder / "events.jsonl")):
            failure = Failure("outcome_unknown", "The run was cut short. Check whether its write took effect.")
        record["digest"] = new_digest(handle, record["capability"]) | failure.reply()
    return record | {key: (record["digest"] or {"status": "pending"}).get(key) for key in ("status", "code", "tokens")}


def events_of(app: App, record: Json) -> list[Json]:
    """A run's events so far. Its digest is the last, even if its process died."""
    events = list(read_lines(app.artifacts / record["handle"] / "events.jsonl"))
    last = {"type": "digest", "id": events[-1]["id"] + 1 if events else 1}
    last["time"] = record["started"] + record.get("seconds", 0)
    return [*events, record["digest"] | last] if record["digest"] else events


def estimate_file(path: Path) -> int:
    """The tokens in a file, from eight samples if it is large."""
    with open(path, "rb") as file:
        size = file.seek(0, os.SEEK_END)
        data = b"".join(os.pread(file.fileno(), 2048, offset) for offset in range(0, size, max(2048, size // 8)))
    return round(count_tokens(data.decode("utf-8", "replace")) * size / len(data)) if data else 0


# ======================================================================================================================
# Tools
# ======================================================================================================================

SECRETS = """.env .env.* .ssh .gnupg .aws .netrc .npmrc .pypirc .git-credentials id_rsa* id_ed25519* id_ecdsa* *.pem
*.key *.p12 *.pfx mcp.json .mcp.json .claude.json"""  # the same list as in tools/guards.py
TOOL_VARIABLES = r"PATH|HOME|USER|LANG(UAGE)?|LC_\w+|TZ|TMPDIR|TE?MP|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)"
TOOL_VARIABLES += r"|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
SLOT = re.compile(r"\{\{([\w-]+)\}\}|\$\{(\w+)\}")  # {{parameter}} or ${VARIABLE}
MCP_DIED = 75  # the exit status of mcp_client.py when a server dies during a call


def guard_path(app: App, text: str) -> str:
    """The real path, if it lies inside a root and is no secret."""
    path = Path(os.path.realpath(named := locate(text, app.roots)))
    if not any(path.is_relative_to(root) for root in (*app.roots, SAMPLES)):
        raise Failure("outside_roots", f"{clip(text, 40)} is outside the roots. Its owner can add one with --root.")
    secret = any(fnmatch(part.lower(), name) for part in (*path.parts, Path(named).name) for name in SECRETS.split())
    if secret or any(os.path.exists(folder / "owner.key") for folder in (path, *path.parents)):
        raise Failure("secret_path", f"{clip(text, 40)} holds secrets or Waterline's own runs, so no tool may open it.")
    return str(path)


def is_private(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    return not (getattr(ip, "ipv4_mapped", None) or ip).is_global or ip.is_multicast


def guard_url(url: str, brief: Brief) -> str:
    """The URL, if it is http or https and either public or at a host and port that the brief names."""
    url = url.strip() if re.match(r"\s*[a-z][\w+-]*:(?!\d)", url, re.I) else f"https://{url.strip()}"
    if not (match := re.match(r"https?://(?:[^/?#\\\s]*@)?(([\w.-]+|\[[\da-f:.]+\])(:\d+)?)([/?#]|\Z)", url, re.I)):
        raise Failure("bad_url", f"{clip(url, 40)!r} is not an http or https address.")
    if not re.search(rf"(?<![\w.-]){re.escape(match[1])}(?![\w-]|[.:]\w)", f"{brief.goal} {dump(brief.args)}", re.I):
        with suppress(OSError, UnicodeError):  # the tool reports a name that does not resolve
            if any(is_private(str(found[4][0])) for found in socket.getaddrinfo(match[2].strip("[]"), None)):
                raise Failure("private_address", f"{match[1]} is a private address that the brief does not name.")
    return url


def question(goal: str, tool: Tool, values: Json) -> str:
    """A goal without the URLs and paths that only say where to look."""
    for place in (values[p.name] for p in tool.params if p.type in ("path", "url") and p.name in values):
        goal = re.sub(rf"""[("'`<\[]*(?<![\w/]){re.escape(place)}(?![a-z\d/])[)"'`>\]]*""", " ", goal)
    return " ".join(goal.split())


def fill_from_goal(run: Run, tool: Tool, values: Json) -> Json:
    """Give a read's open parameters the URLs and files that the goal names, or the goal itself."""
    mentions = find_mentions(run.brief.goal, run.app.roots)
    for mention in sorted(mentions, key=lambda mention: (not mention.sure, -narrowness(run.card, mention))):
        for param in (param for param in tool.params if mention.type in param.from_goal and param.name not in values):
            if (mention.sure or param.required) and mention.text not in values.values():
                values[param.name] = mention.text
    rest = question(run.brief.goal, tool, values)
    return values | {p.name: rest for p in tool.params if "goal" in p.from_goal and p.name not in values}


def fill_word(word: str, values: Json, after_dashes: bool) -> tuple[str, str]:
    """One word of a command as it is run, and as it is shown, with variables unexpanded."""
    shown = SLOT.sub(lambda slot: plain(values[slot[1]]) if slot[1] else slot[0], word)
    if shown.startswith("-") and not word.startswith("-") and not after_dashes and not NUMBER.fullmatch(shown):
        raise Failure("bad_argument", f"{clip(shown, 20)!r} would be read as an option. Leave out the dash.")
    if unset := [name for _, name in SLOT.findall(word) if name and name not in os.environ]:
        raise Failure("missing_variable", f"The card needs the variable {unset[0]}. Set it, and restart Waterline.")
    return SLOT.sub(lambda slot: plain(values[slot[1]]) if slot[1] else os.environ[slot[2]], word), shown


def fill_command(tool: Tool, values: Json) -> list[tuple[str, str]]:
    """A group is dropped for an absent or false value, and repeated for a list. A true one leaves just its flag."""
    words: list[tuple[str, str]] = []
    for is_group, group in tool.command:
        used = {name: values.get(name) for word in group for name, _ in SLOT.findall(word) if name}
        if is_group and any(value is None or value is False for value in used.values()):
            continue
        listed = next((param.name for param in tool.params if param.type == "list" and param.name in used), "")
        kept = [word for word in group if not (len(group) > 1 and word[:2] == "{{" and used.get(word[2:-2]) is True)]
        for item, word in itertools.product(values.get(listed, [None]), kept):
            words.append(fill_word(word, values | {listed: item}, ("--", "--") in words))
    return words


def prepare(run: Run, tool: Tool, args: Json) -> Call:
    """Repair, fill and guard the arguments, and freeze the call."""
    repaired, notes = repair(tool.params, args, tool.write)
    run.digest["notes"] += notes
    given = repaired if tool.write else fill_from_goal(run, tool, dict(repaired))
    values = {param.name: param.default for param in tool.params if param.default is not None} | given
    if lacking := [param for param in tool.params if param.required and param.name not in values]:
        wanted = ", ".join(param.name + (param.meaning and f" ({clip(param.meaning, 30)})") for param in lacking)
        hint = " Name the file in the goal, or give it a default in the card." * (lacking[0].type == "path")
        raise Failure("needs_input", f"{tool.name} needs args: {wanted}.{'' if tool.write else hint}")
    for param, value in ((param, given[param.name]) for param in tool.params if param.name in given):
        if param.type == "url" or ("url" in param.from_goal and "://" in value):
            values[param.name] = guard_url(value, run.brief)
        elif param.type == "path" and tool.command:
            values[param.name] = guard_path(run.app, value)
        elif param.type == "path" and param.name not in repaired:  # an MCP server guards its own paths
            values[param.name] = locate(value, run.app.roots)
    built_in = {"python": sys.executable, "tools": str(SCRIPTS), "here": str(run.app.catalogue.folder)}
    words = fill_command(tool, values | built_in)
    command = shlex.join(shown for _, shown in words) or f"{run.card.mcp}: {tool.name} {dump(values)}"
    command = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in command)  # hides nothing
    label = clip(", ".join(f"{name}={plain(value)[:300]}" for name, value in given.items()), 120)
    return Call(tool, f"{tool.name}({label})", command, [word for word, _ in words], given if tool.command else values)


def await_approval(run: Run, call: Call) -> None:
    """Return only if a person approves this call. Meanwhile the run has no slot, and its clock stands still."""
    about = {"tool": call.tool.name, "command": call.command}
    run.approval = approval = {"id": run.handle + os.urandom(12).hex(), "handle": run.handle, **about}
    left = run.clock.left()
    run.leave_slot()
    run.emit("approval", approval=approval["id"], state="waiting", **about)
    Clock(APPROVAL_SECONDS).wait_while(lambda: "decision" not in approval and not run.clock.cancelled)
    decision = approval.setdefault("decision", "expire")  # the first decision stands
    run.emit("approval", approval=approval["id"], state="approved" if decision == "approve" else "denied", **about)
    run.take_slot(left)
    run.clock.check()
    if decision != "approve":
        cause = "A person said no" if decision == "deny" else "Nobody approved within an hour"
        raise Failure("denied", f"{cause}, so {call.tool.name} did not run.")


def waiting_approvals(app: App) -> dict[str, Json]:
    approvals = [run.approval for run in list(app.runs.values())]
    return {approval["id"]: approval for approval in approvals if approval and "decision" not in approval}


def decide(app: App, approval_id: str, approved: bool) -> bool:
    """Answer an approval, and say whether it was still waiting."""
    approval, decision = waiting_approvals(app).get(approval_id), "approve" if approved else "deny"
    return approval is not None and approval.setdefault("decision", decision) == decision


def mcp_client(app: App, server: str, tool: str) -> list[str]:
    """The command that calls an MCP server's tool. The process that keeps those servers starts on first use."""
    with app.lock:
        if not app.mcp_holder or app.mcp_holder.poll() is not None:
            argv = script("mcp_client", "hold", app.catalogue.folder / "mcp.json")
            app.mcp_holder = holder = app.programs.start(argv, stdin=subprocess.PIPE)
            app.mcp_socket = holder.stdout.readline().decode().strip() if holder.stdout else ""
    return script("mcp_client", "call", app.mcp_socket, server, tool)


def stream_call(run: Run, call: Call, number: int, path: Path) -> None:
    """Run a call's program, with its output going to a file and a little of it to the event stream."""
    unsent, pause = b"", Clock(0)

    def sink(chunk: bytes, last: bool = False) -> None:
        nonlocal unsent, pause
        kept = chunk[: max(MAX_OUTPUT - run.size, 0)]
        run.size += file.write(kept)
        file.flush()
        if (unsent := (unsent + kept[-2000:])[-2000:]) and (last or pause.left() < 0):
            run.emit("tool_output", call=number, text=unsent.decode("utf-8", "replace"), bytes=file.tell())
            unsent, pause = b"", Clock(0.2)
        if len(kept) < len(chunk):
            raise Failure("too_large", f"The output was cut at {MAX_OUTPUT >> 20} MB. Ask for less.")

    env = {k: v for k, v in os.environ.items() if re.fullmatch(TOOL_VARIABLES, k) or k in run.card.env}
    argv = call.argv or mcp_client(run.app, run.card.mcp, call.tool.name)
    with open(path, "ab") as file:
        status, errors = run.app.programs.run(argv, run.clock, sink, None if call.argv else call.values, env)
        sink(b"", last=True)
    call.errors = errors
    if status < 0 or (status == MCP_DIED and not call.argv):
        raise Failure("crashed", f"It crashed, with exit status {status}. {errors}", True)
    if status not in call.tool.exits:
        raise Failure("tool_failed", f"Exit status {status}. {errors}")


def execute(run: Run, call: Call, number: int, path: Path) -> None:
    """Make one call, and keep its failure as data."""
    about, started = {"call": number, "tool": call.tool.name}, time.monotonic()
    run.emit("tool_call", label=call.label, command=call.command, write=call.tool.write, **about)
    run.has_written |= call.tool.write
    try:
        stream_call(run, call, number, path)
    except Exception as error:
        call.failure = failure = as_failure(error)
        failure.summary = f"{call.command.split()[0]}: " * (failure.code == "cannot_start") + failure.summary.strip()
        if call.tool.write and failure.code not in ("tool_failed", "cannot_start"):
            call.failure = Failure("outcome_unknown", f"Check whether the write took effect. {failure.summary}")
    about |= {"bytes": path.stat().st_size if path.exists() else 0, "seconds": round(time.monotonic() - started, 3)}
    run.emit("tool_result", **about, **call.failure.reply() if call.failure else {"status": "ok"})


def execute_together(run: Run, calls: list[Call]) -> None:
    """Make calls at once. The run's first call streams into the raw file; later ones are appended to it whole."""
    run.clock.check()
    numbered = enumerate(calls, len(run.calls) + 1)
    jobs = [(call, number, run.raw if number == 1 else run.folder / f"part-{number}") for number, call in numbered]
    run.calls += calls
    run.digest["calls"] += [call.label for call in calls]
    for thread in [in_thread(execute, run, *job) for job in jobs]:
        thread.join()
    for call, _, path in jobs:
        if call.failure and call.failure.code == "storage":
            raise call.failure
        if path != run.raw and path.exists():
            with open(run.raw, "ab") as raw, open(path, "rb") as part:
                raw.write(encode(f"\n## {call.tool.name}\n"))
                call.span = (raw.tell(), 0)
                raw.writelines(iter(partial(part.read, 1 << 20), b""))
            path.unlink()
        call.span = (call.span[0], run.raw.stat().st_size)


def perform(run: Run, calls: list[Call]) -> None:
    """Reads run at once, then writes one at a time, each after its approval."""
    execute_together(run, [call for call in calls if not call.tool.write])
    for call in (call for call in calls if call.tool.write):
        if call.tool.name not in run.card.trusted:
            run.clock.check()
            await_approval(run, call)
        execute_together(run, [call])
        if call.failure and call.failure.code == "outcome_unknown":  # nobody may build on it, or try it again
            raise call.failure


# ======================================================================================================================
# Models
# ======================================================================================================================

NO_MODEL = "No model is set. Start Waterline with one, such as --model ollama:NAME or --model anthropic:NAME."


def converse(run: Run, agent: Json, act: Callable[[Run, list[tuple[str, Json]]], list[Json]]) -> Json:
    """Ask, `act` on the calls and ask again until the model finishes. A limit or a dead model raises a Failure.

    This is where the budget is kept: a prompt gets at most half of what is left, and the answer a quarter. The rest
    is slack for the estimate. tools/agent_turn.py words a prompt of that size, asks the model and reads its answer.
    """
    options, tokens = run.app.options, run.digest["tokens"]
    window = options.context + (most_output := max(options.context // 2, 512))
    for steps in range(run.card.steps, 0, -1):
        left, started = run.card.budget - tokens["model"], time.monotonic()
        limits = {"left": left, "prompt": min(options.context, left // 2), "output": min(most_output, left // 4)}
        limits |= {"steps": steps, "context": options.context, "window": window, "timeout": run.clock.left()}
        request = {"agent": agent, "limits": limits, "model": options.model, "url": options.model_url}
        turn = run.app.programs.ask(script("agent_turn"), request, run.clock)
        tokens["model"] += turn["usage"]["prompt"] + turn["usage"]["output"]
        tokens |= {"host": tokens["model"], "context": turn["usage"]["prompt"]} if "host" in tokens else {}
        progress = {"step": run.card.steps - steps + 1, "spent": tokens["model"], "budget": run.card.budget}
        if turn["usage"]["prompt"]:
            run.emit("model_call", seconds=round(time.monotonic() - started, 3), **progress, **turn["usage"])
        if "ending" in turn:
            raise Failure(**turn["ending"])
        if "digest" in turn:
            return table(turn["digest"])
        agent = turn["agent"] | {"seen": turn["agent"]["seen"] + act(run, turn["calls"])}
    raise Failure("steps", "The model did not finish within the card's steps.")


def observed(call: Call) -> Json:
    failure = call.failure and call.failure.reply()
    return {"label": call.label, "write": call.tool.write, "bytes": call.span, "error": failure}


def act_below(run: Run, wanted: list[tuple[str, Json]]) -> list[Json]:
    """Make a tiny agent's calls. One that cannot be made goes back to it as data."""
    tools, calls, refused = {tool.name: tool for tool in run.card.tools}, [], []
    for name, args in wanted:
        try:
            calls.append(prepare(run, tools[name], args))
        except Failure as failure:
            refused.append({"label": name, "error": failure.reply()})
    perform(run, calls)
    return refused + [observed(call) for call in calls]


# ======================================================================================================================
# Runner
# ======================================================================================================================


LIMITS = [Param("max_tokens", "integer", bounds=(100, 8000)), Param("wait", "number", bounds=(0, 1e6))]
BRIEF = [
    Param("goal", "text", "One short sentence, with any URL or path", required=True, aliases=("query", "task")),
    Param("fields", "list", "Names of the values wanted, kept out of goal"),
    Param("capability", aliases=("card",)),
    Param("tool"),
    Param("args", "json", "The tool's arguments", aliases=("arguments",)),
]
EXPANSION = [
    Param("handle", required=True, aliases=("id",)),
    Param("query", "text", 'Words, a "phrase" or a /regex/', aliases=("q", "search", "pattern")),
    Param("lines", "text", "120, 120-180 or -50", aliases=("line", "range", "next")),
]
ABOUT_DELEGATE = "Does a task, gives a digest. goal: one short sentence, with any URL or path. fields: values wanted."
ABOUT_EXPAND = 'More of a handle\'s output. query: words, "phrase" or /regex/. lines: 10-40 or -50. Neither: waits.'
FIND = Tool("find_capability", "Lists tools that fit a goal.", BRIEF[:1])
DELEGATE, EXPAND = Tool("delegate", ABOUT_DELEGATE, BRIEF + LIMITS), Tool("expand", ABOUT_EXPAND, EXPANSION + LIMITS)
HOST_TOOLS = {tool.name: tool for tool in (FIND, DELEGATE, EXPAND)}
JSON_TYPES: Json = {"text": {"type": "string"}, "json": {"type": "object"}}
JSON_TYPES["list"] = {"type": "array", "items": {"type": "string"}}


def definitions() -> Iterator[Json]:
    """The three tools. They carry no bounds, or a validator upstream would refuse a call that we can repair."""
    for tool in HOST_TOOLS.values():
        properties = {param.name: JSON_TYPES.get(param.type, {"type": param.type}) for param in tool.params}
        schema = {"type": "object", "properties": properties, "required": [tool.params[0].name]}
        yield {"name": tool.name, "description": tool.description, "inputSchema": schema}


def instructions(app: App) -> str:
    """What lets a host know to ask, in at most 600 characters. A list that cannot be whole is kept short."""
    paths = [p for p in app.options.home.glob("capabilities/[!.]*.md") if p.is_file() and os.access(p, os.R_OK)]
    names = ", ".join(path.stem for path in sorted(paths) if not re.search(rb"(?im)^draft\W+[ty]", path.read_bytes()))
    listed = names if len(names) <= 570 else f"{names[:120].rpartition(',')[0]} and many more (see find_capability)"
    return f"Use delegate for: {listed}."


class Caller(NamedTuple):
    """How a door takes part in a wait."""

    wait: float = math.inf  # seconds, when the brief gives none
    tick: Callable[[], None] = lambda: None  # reports progress, and raises to give up
    ask: Callable[[Json], None] | None = None  # puts an approval before a person


def await_digest(app: App, handle: str, args: Json, caller: Caller, started: Run | None = None) -> Json:
    """A run's digest, or `pending`: when the wait is over, or when a run just `started` needs a person at the page."""
    clock, run = Clock(args.get("wait", caller.wait)), started or app.runs.get(handle)
    while not (digest := (run.done.is_set() and run.digest) if run else load_run(app, handle)["digest"]):
        approval = run.approval if run and "decision" not in run.approval else {}
        if approval and caller.ask and "asked" not in approval:
            approval["asked"] = True
            caller.ask(approval)
        elif clock.left() <= 0 or (approval and started and not caller.ask):
            cause = f"A person must approve {approval['tool']} at {app.url}" if approval else "Still running"
            reply = {"status": "pending", "handle": handle, "summary": f"{cause} - to wait, expand this handle."}
            return reply | ({"code": "approval", "approval": approval["id"]} if approval else {})
        caller.tick()
        (run.done if run else threading.Event()).wait(POLL_SECONDS)
    return table(json.loads(dump(digest)))


def find_capability(app: App, args: Json, caller: Caller) -> Json:
    reply = app.catalogue.router().route(args["goal"])
    if reply["status"] != "ok":
        log = app.artifacts / "abstains.jsonl" if reply["status"] == "abstain" else None
        app.emit("abstain", {"goal": args["goal"], "status": reply["status"], "matches": reply["matches"]}, log)
        verdict = "No capability fits; these are the nearest" if reply["status"] == "abstain" else "Several fit"
        reply["summary"] = f"{verdict}. To use one, delegate again and name it as `capability`."
    return cap_reply(reply, args.get("max_tokens", REPLY_TOKENS))


def named_tool(card: Card, name: str) -> Tool | None:
    alike = [tool for tool in card.tools if bare(tool.name) == bare(name.partition("(")[0])]
    return next((tool for tool in card.tools if tool.name == name), alike[0] if len(alike) == 1 else None)


def named_card(app: App, args: Json) -> Card | None:
    """The card that a brief names, by its own name or by that of a tool which no other card has."""
    cards = app.catalogue.cards
    if not (name := args.get("capability", "").strip()):
        owners = [c for c in cards.values() if "tool" in args and not c.refusal and named_tool(c, args["tool"])]
        return owners[0] if len(owners) == 1 else None
    if not (card := cards.get(name) or cards.get(re.sub("[_ ]", "-", name.lower()))):
        nearest = ", ".join(match["capability"] for match in app.catalogue.router().route(args["goal"])["matches"])
        raise Failure("needs_input", f"There is no capability {clip(name, 20)!r}. Leave it out, or try: {nearest}.")
    if card.refusal:
        raise Failure(**card.refusal)
    return card


def read_brief(args: Json) -> Brief:
    """A field is a line as in a card. An object with a name, or of names and meanings, is read as such lines."""
    lines = []
    for item in args.get("fields", []):
        meaning = f"({item.get('type', '')}): {item.get('description', '')}" if "name" in table(item) else ""
        named = {item["name"]: meaning} if meaning else {name: f": {text}" for name, text in table(item).items()}
        lines += [f"{name} {rest}" for name, rest in named.items()] or [plain(item)]
    if len(lines) > MAX_FIELDS:
        raise Failure("too_large", f"A brief may ask for {MAX_FIELDS} fields, not {len(lines)}. Split it.")
    if not isinstance(args.get("args", {}), dict):
        raise Failure("needs_input", 'args must be a JSON object, such as {"path": "notes.txt"}.')
    fields = {name: line[:300] for line in lines if (name := re.split("[(:]", line)[0].strip("-*` \t\n")[:64])}
    return Brief(args["goal"], fields, args.get("args", {}), args.get("tool", "")[:200])


def delegate(app: App, args: Json, caller: Caller) -> Json:
    """Route the brief, start its run, and wait for the digest."""
    brief, route = read_brief(args), dict[str, Any](matches=[])
    if not (card := named_card(app, args)):
        places = [m.text for m in find_mentions(dump(brief.args)[:MAX_GOAL], app.roots) if m.sure]
        route = find_capability(app, args | {"goal": " ".join(filter(None, [brief.goal, brief.tool, *places]))}, caller)
        if route["status"] != "ok":
            return route
        card = app.catalogue.cards[route["matches"][0]["capability"]]
    brief.limit = args.get("max_tokens", card.max_tokens)
    run = Run(app, card, brief, args)
    run.digest["notes"] += args.pop("notes")
    for rival in route["matches"][1:2]:  # imported servers overlap with each other, and the host cannot know it
        if rival["score"] >= app.options.min_score and app.catalogue.cards[rival["capability"]].mcp:
            run.digest["notes"].append(f"{rival['capability']} also fits: {''.join(rival['tools'][:1])}")
    run.start(partial(work, matches=route["matches"]))
    try:
        return await_digest(app, run.handle, args, caller, run)
    except Failure:  # the caller gave up
        run.clock.cancelled = True
        raise


def work(run: Run, matches: list[Json]) -> None:
    """Take a first look, let a tiny agent go on if that is worth it, and sum up."""
    run.emit("routed", goal=run.brief.goal, capability=run.card.name, matches=matches)
    tools = rank_tools(run.card, run.brief.goal, run.brief.args, find_mentions(run.brief.goal, run.app.roots))
    if named := named_tool(run.card, run.brief.tool):
        tools = [named, *(tool for tool in tools if tool is not named)][:MAX_TOOLS]
    checked = False
    try:
        run.take_slot(run.card.timeout)
        ending = first_look(run, tools, named)
        if run.app.options.model and (ending or run.calls[0].failure or run.brief.fields or not read_whole(run)):
            run.digest |= converse(run, tiny_agent(run, tools), act_below)
            checked, ending = True, None if run.calls else ending
    except Failure as failure:
        ending = failure
    conclude(run, ending, checked)
    if run.digest["status"] == "needs_input":
        run.digest |= {"tools": [tool.signature for tool in tools], "needs": [tool.form for tool in tools]}
    elif not checked:  # what else the host might call, unless it knows
        offered = [tool for tool in tools if tool is not named and (len(tools) > 1 or len(tool.params) > 1)]
        run.digest["tools"] = [tool.name if named or len(tool.signature) > 120 else tool.signature for tool in offered]
    state = run.digest.get("code", run.digest["status"])
    if run.size and state != "storage" and not (state == "ok" and run.digest["evidence"]):
        add_passages(run)


def first_look(run: Run, tools: list[Tool], named: Tool | None) -> Failure | None:
    """Make the one call that needs no model. What a model might make up for is returned, and the rest raised."""
    if not tools or (run.brief.tool and not named):
        raise Failure("needs_input", f"{run.card.name} has no tool {clip(run.brief.tool, 20)}".strip() + ".")
    if tools[0].write and not named:
        return Failure("needs_input", f"{tools[0].name} fits best, but it writes. To run it, give `tool` and `args`.")
    try:
        perform(run, [prepare(run, tools[0], run.brief.args)])
    except Failure as failure:
        if failure.code != "needs_input" or tools[0].write:
            raise
        return failure
    return None


def search_terms(run: Run) -> str:
    asked = question(run.brief.goal, run.calls[0].tool, run.calls[0].values) if run.calls else run.brief.goal
    return " ".join([asked, *(re.sub(r"\(.*?\)|[_:]", " ", line) for line in run.brief.fields.values())])


def tiny_agent(run: Run, tools: list[Tool]) -> Json:
    agent: Json = {"goal": run.brief.goal, "args": run.brief.args, "query": search_terms(run), "raw": str(run.raw)}
    agent |= run.card.agent | ({"fields": list(run.brief.fields.items())} if run.brief.fields else {})
    return agent | {"tools": tools, "seen": list(map(observed, run.calls))}


def conclude(run: Run, ending: Failure | None, checked: bool) -> None:
    """Give the digest its state. A failure never looks like empty data, and a failed write is never `ok`."""
    digest, failed = run.digest, [call.failure for call in run.calls if call.failure]
    fatal = [call.failure for call in run.calls if call.tool.write] + [ending]
    fatal += [failure for failure in failed if not digest["fields"] or failure.code == "too_large"]
    digest["notes"] += [clip(failure.summary, 40) for failure in failed if failure not in fatal]
    digest["tokens"]["raw"] = estimate_file(run.raw)
    if not checked or (run.has_written and not run.brief.fields):  # a deed was asked for, not values
        digest["missing"] = list(run.brief.fields)
    if failure := next(filter(None, fatal), None):
        digest |= failure.reply(useful=bool(run.size or not failed))
        digest["retry"] &= not run.has_written
    elif not run.has_written and not (digest["fields"] if checked else run.size):
        silence = " ".join(["No output.", *(call.errors for call in run.calls)]).strip()
        digest |= {"status": "not_found", "summary": "None of the fields was found." if run.size else silence}
    elif short := [key for key in ("missing", "unverified") if digest[key]]:
        digest |= {"status": "partial", "code": short[0] if checked else "no_model"}


def read_whole(run: Run) -> Json:
    """The raw output as the digest's only evidence, if it is text and fits."""
    with suppress(UnicodeDecodeError):
        text = run.raw.read_bytes().decode() if run.size < 12 * run.brief.limit else "\0"
        count = text.removesuffix("\n").count("\n") + 1
        whole = {"evidence": [{"lines": f"1-{count}" if count > 1 else "1", "text": text}], "whole": True}
        if "\0" not in text and count_tokens(as_text(run.digest | whole | {"tools": []})) <= run.brief.limit:
            return whole | {"total_lines": count}
    return {}


def add_passages(run: Run) -> None:
    """Fill what is left of the reply with the whole output if that fits, else with its best passages."""
    digest, limit = run.digest, run.brief.limit
    digest["summary"] = clip(digest["summary"], limit // 2, keep_end=True)
    if not digest["evidence"] and (whole := read_whole(run)):
        digest |= whole
        return
    while count_tokens(" ".join(digest["tools"])) > limit // 5:
        digest["tools"].pop()
    options = {"query": search_terms(run), "tail": any(call.failure or call.tool.write for call in run.calls)}
    try:
        show_passages(run.app, Clock(max(run.clock.left(), GRACE_SECONDS)), digest, limit, options)
    except Failure as failure:
        digest |= {} if "code" in digest else failure.reply(useful=True)
        digest["more"] = "The output is stored, but was not searched. Use expand."


def show_passages(app: App, clock: Clock, digest: Json, limit: int, options: Json) -> None:
    """Search a handle's raw file for as much as the digest has room for, and say what was left out."""
    room = max(limit - count_tokens(as_text(digest)) - (34 if "lines" in options else 24), 20)  # for the closing line
    flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items() if value]
    argv = script("passages", app.artifacts / digest["handle"] / "raw", f"--tokens={room}", *flags)
    found = app.programs.ask([word.replace("\0", " ") for word in argv], clock=clock)
    digest["evidence"] += [p for p in found["evidence"] if p["text"] not in [e["text"] for e in digest["evidence"]]]
    digest |= {key: found[key] for key in ("total_lines", "shown_lines", "matches", "next", "weak") if key in found}
    digest["notes"] += filter(None, [found.get("note")])
    more = found["summary"] + " More: expand" * ("exact" not in options and "binary" not in found)
    digest["summary" if "binary" in found and not digest["summary"] else "more"] = more


def expand(app: App, args: Json, caller: Caller) -> Json:
    """More of one run's output, by lines or else by words, phrase or pattern. With the handle alone, its digest."""
    handle, limit = args["handle"].strip("\"'` \n").lower(), args.get("max_tokens", REPLY_TOKENS)
    reply = await_digest(app, handle, args, caller)
    if not (key := next((key for key in ("lines", "query") if args.get(key, "").strip()), None)):
        return cap_reply(reply, limit) if "max_tokens" in args else reply
    digest = new_digest(handle, reply.get("capability", "")) | (reply if reply["status"] == "pending" else {})
    digest["notes"] = (["dropped: query, since lines is given"] * ({"lines", "query"} <= set(args)) + args["notes"])[:1]
    digest["tokens"]["raw"] = estimate_file(app.artifacts / handle / "raw")
    try:
        show_passages(app, Clock(SCRIPT_SECONDS), digest, limit, {key: args[key].strip(), "exact": True})
    except Failure as failure:
        slow = Failure("timeout", f"The search took over {SCRIPT_SECONDS} seconds. Use words or a simpler pattern.")
        digest |= (slow if failure.code == "timeout" else failure).reply()
    digest["status"] = digest["status"] if digest["evidence"] or digest["summary"] else "not_found"
    with suppress(OSError):  # only the page's sums miss it
        append_line(app.artifacts / handle / "expands.jsonl", cap_reply(digest, limit)["tokens"]["reply"])
    return digest


def call_host_tool(app: App, name: str, sent: Json, caller: Caller) -> Json:
    """The one way in to the three tools. It raises only for a request past a limit, or one that was given up."""
    args, notes = repair(HOST_TOOLS[name].params, sent)
    try:
        if any(len(args.get(key, "")) > MAX_GOAL for key in ("goal", "query", "lines")):
            raise Failure("too_large", f"A goal or query is at most {MAX_GOAL:,} characters. Put data in args.")
        if not args.get(first := HOST_TOOLS[name].params[0].name, "").strip():
            raise Failure("needs_input", f"{name} needs a `{first}`.")
        operation = {"find_capability": find_capability, "delegate": delegate, "expand": expand}[name]
        return operation(app, args | {"notes": notes}, caller)
    except Exception as error:
        if (failure := as_failure(error)).code in ("too_large", "busy", "cancelled"):
            raise
        return cap_reply(new_digest() | failure.reply(), args.get("max_tokens", REPLY_TOKENS))


def act_above(run: Run, wanted: list[tuple[str, Json]]) -> list[Json]:
    """Make the built-in host's calls."""
    seen = []
    for name, args in wanted:
        run.digest["calls"].append(label := f"{name}({clip(dump(args), 100)})")
        about = {"call": len(run.digest["calls"]), "tool": name}
        run.emit("tool_call", label=label, command=label, write=False, **about)
        try:
            reply = call_host_tool(run.app, name, args, Caller(tick=run.clock.check))
        except Failure as failure:
            reply = failure.reply()
        status = "error" if reply["status"] == "error" else "ok"
        run.emit("tool_result", status=status, reply=reply, text=as_text(reply), **about)
        seen.append({"label": label, "text": as_text(reply)})
    return seen


def chat(app: App, sent: Json) -> Json:
    """The built-in host: the same loop, with exactly the three tools. It takes no slot: its delegations need them."""
    messages = sent.get("messages")
    if not (messages and isinstance(messages, list) and all("content" in table(message) for message in messages)):
        raise Failure("bad_request", 'Send {"messages": [{"role": "user", "content": "your question"}]}.')
    if not app.options.model:
        return new_digest() | Failure("no_model", NO_MODEL).reply()
    agent = {"messages": messages, "instructions": instructions(app), "tools": list(HOST_TOOLS.values()), "seen": []}
    brief = Brief(plain(messages[-1]["content"])[:MAX_GOAL], limit=8000)
    run = Run(app, Card("(chat)", budget=200_000, steps=10), brief, {})
    run.clock = Clock(1800)
    run.digest["tokens"] |= {"host": 0, "context": 0, "limit": app.options.context}
    run.start(lambda run: run.digest.update(converse(run, agent, act_above)))
    return await_digest(app, run.handle, repair(LIMITS, sent)[0], Caller(), run)


def list_abstains(app: App) -> Json:
    """The recent goals that found no card and still find none, counted, each with the words that it turns on."""
    route, logged = app.catalogue.router().route, app.history("abstains")["abstains"]
    gaps = [gap for gap in logged if route(gap["goal"])["status"] != "ok"]
    return {"abstains": [gap | {"words": sorted(set(map(stem, words_of(gap["goal"]))) - COMMON)} for gap in gaps]}


# ======================================================================================================================
# MCP
# ======================================================================================================================

LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")  # the revisions that open with a handshake
MODERN = "2026-07-28"  # the stateless one
META, SERVER_INFO = "io.modelcontextprotocol/", {"name": "waterline", "version": VERSION}


class RpcError(Exception):
    def __init__(self, code: int, message: str, http_status: int = 400, **extra: Any) -> None:
        self.error, self.http_status = {"code": code, "message": message, **extra}, http_status


@dataclass
class Peer:
    """An MCP client: on stdio for as long as we run, over HTTP for one request."""

    deliver: Callable[[Json, int], None]  # a message, and the HTTP status that goes with it
    headers: Any = None  # None on stdio
    is_gone: Callable[[], bool] = lambda: False
    can_elicit: bool = False

    def send(self, http_status: int = 200, **message: Any) -> None:
        with suppress(OSError):  # in the legacy revisions, going away is not cancelling
            self.deliver({"jsonrpc": "2.0", **message}, http_status)

    def key(self, request_id: Any) -> str:
        return dump([self.headers and self.headers.get("Mcp-Session-Id", ""), request_id])


def check_modern(peer: Peer, method: str, params: Json) -> None:
    meta = table(params.get("_meta"))
    if not isinstance(version := meta.get(META + "protocolVersion"), str) or META + "clientCapabilities" not in meta:
        raise RpcError(-32602, f"_meta needs {META}protocolVersion and {META}clientCapabilities")
    expected = {"MCP-Protocol-Version": version, "Mcp-Method": method}
    expected |= {"Mcp-Name": plain(params.get("name", ""))} if method == "tools/call" else {}
    for name, value in expected.items() if peer.headers else ():
        if peer.headers.get(name, "").strip() not in (value, f"=?base64?{base64.b64encode(encode(value)).decode()}?="):
            raise RpcError(-32020, f"The header {name} is missing, or differs from the body")
    if version != MODERN:
        raise RpcError(-32022, "Unsupported protocol version", data={"supported": [MODERN], "requested": version})


def elicitation(approval: Json) -> Json:
    message = f"Waterline asks to run the write tool {approval['tool']}:\n\n{approval['command']}"
    schema = {"type": "object", "properties": {}}
    return {"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}}


def answer_elicitation(app: App, approval_id: str, result: Json) -> None:
    if "action" in result:  # a client that could not ask leaves it to the page
        decide(app, approval_id, result["action"] == "accept" and False not in table(result.get("content")).values())


def mcp_call(app: App, peer: Peer, params: Json, clock: Clock, modern: bool) -> Json:
    """Answer tools/call, with progress while it lasts and, on stdio, elicitation for a write."""
    if (name := plain(params.get("name"))) not in HOST_TOOLS:
        raise RpcError(-32602, f"Unknown tool: the tools are {', '.join(HOST_TOOLS)}", 200)
    meta, pause, count = table(params.get("_meta")), Clock(0.2), itertools.count(1)

    def tick() -> None:
        clock.cancelled |= modern and peer.is_gone()
        clock.check()
        if meta.get("progressToken") is not None and pause.left() < 0:
            pause.deadline += 1
            progress = {"progressToken": meta["progressToken"], "progress": next(count)}
            peer.send(method="notifications/progress", params=progress)

    ask = (lambda approval: peer.send(id=approval["id"], **elicitation(approval))) if peer.can_elicit else None
    caller = Caller(MCP_WAIT_SECONDS, tick, None if modern else ask)
    elicits = modern and not peer.headers and "elicitation" in table(meta[META + "clientCapabilities"])
    try:
        if elicits and (state := plain(params.get("requestState") or "")):
            answer_elicitation(app, state, table(table(params.get("inputResponses")).get("approve")))
            reply = await_digest(app, state[:8], {}, caller, app.runs.get(state[:8]))
        else:
            reply = call_host_tool(app, name, table(convert(Param("", "json"), params.get("arguments"), True)), caller)
    except Failure as failure:
        reply = failure.reply()
    if elicits and (approval := waiting_approvals(app).get(reply.get("approval", ""))):
        requests = {"approve": elicitation(approval)}  # the state is the approval's id, which cannot be guessed
        return {"resultType": "input_required", "inputRequests": requests, "requestState": approval["id"]}
    return {"content": [{"type": "text", "text": as_text(reply)}], "isError": reply["status"] == "error"}


def mcp_result(app: App, peer: Peer, method: str, params: Json, clock: Clock) -> Json:
    stated = (peer.headers or {}).get("MCP-Protocol-Version", LEGACY[0])
    stateless = META + "protocolVersion" in table(params.get("_meta"))
    if modern := stateless or stated not in LEGACY or method == "server/discover":
        check_modern(peer, method, params)
    caching = {"ttlMs": 60000, "cacheScope": "private", "_meta": {META + "serverInfo": SERVER_INFO}} if modern else {}
    if method == "tools/call":
        result = mcp_call(app, peer, params, clock, modern)
    elif method == "tools/list":
        result = {"tools": list(definitions()), **caching}
    elif method == "server/discover":
        result = {"supportedVersions": [MODERN], **caching}
    elif method == "initialize" and not modern:
        peer.can_elicit = not peer.headers and "elicitation" in table(params.get("capabilities"))
        asked = params.get("protocolVersion")
        result = {"protocolVersion": asked if asked in LEGACY else LEGACY[-1], "serverInfo": SERVER_INFO}
    elif method == "ping" and not modern:
        result = {}
    else:
        raise RpcError(-32601, f"Method not found: {clip(method, 20)}", 404 if modern else 200)
    if method in ("initialize", "server/discover"):
        result |= {"capabilities": {"tools": {}}, "instructions": instructions(app)}
    return {"resultType": "complete", **result} if modern else result


def mcp_respond(app: App, peer: Peer, request: Json, clock: Clock) -> None:
    try:
        result = mcp_result(app, peer, request["method"], table(request.get("params")), clock)
        if not clock.cancelled:
            peer.send(id=request["id"], result=result)
    except Exception as error:
        refusal = error if isinstance(error, RpcError) else RpcError(-32603, as_failure(error).summary, 500)
        peer.send(refusal.http_status, id=request["id"], error=refusal.error)
    app.mcp_calls.pop(peer.key(request["id"]), None)


def mcp_receive(app: App, peer: Peer, data: bytes) -> None:
    """Take in one message. On stdio a call gets a thread, so that reading goes on while it lasts."""
    try:
        message = table(parse_json(data.decode("utf-8-sig")))
    except ValueError as error:
        peer.send(400, id=None, error={"code": -32700, "message": f"Send JSON of at most 1 MB: {error}"})
        return
    method, request_id = message.get("method"), message.get("id") if type(message.get("id")) in (str, int) else None
    well_formed = message.get("jsonrpc") == "2.0" and isinstance(method, str)
    well_formed &= isinstance(message.get("params") or {}, dict) and (request_id is not None) == ("id" in message)
    if method is None and ("result" in message or "error" in message):
        answer_elicitation(app, str(request_id), table(peer.can_elicit and message.get("result")))
    elif not well_formed:
        peer.send(400, id=request_id, error={"code": -32600, "message": "Send one JSON-RPC 2.0 request"})
    elif request_id is not None:
        clock = app.mcp_calls[peer.key(request_id)] = Clock()
        respond = partial(mcp_respond, app, peer, message, clock)
        in_thread(respond) if method == "tools/call" and not peer.headers else respond()
    elif method == "notifications/cancelled":
        app.mcp_calls.get(peer.key(table(message.get("params")).get("requestId")), Clock()).cancelled = True


def serve_stdio(app: App) -> None:
    """Speak MCP until standard input closes."""

    def deliver(message: Json, http_status: int) -> None:
        with lock, open(1, "wb", closefd=False) as stdout:
            stdout.write(encode(dump(message) + "\n"))

    lock, peer = threading.Lock(), Peer(deliver)
    while rest := (line := sys.stdin.buffer.readline(MAX_BODY + 1)):
        while rest and not rest.endswith(b"\n"):  # the rest of an overlong line is read and dropped
            rest = sys.stdin.buffer.readline(MAX_BODY)
        if line.strip():
            mcp_receive(app, peer, line[:MAX_BODY])
    Clock(0.4).wait_while(lambda: app.mcp_calls)  # for replies that are all but ready


# ======================================================================================================================
# HTTP
# ======================================================================================================================

HTTP_STATUS = {"bad_request": 400, "unauthorized": 401, "forbidden": 403, "not_found": 404, "unknown_handle": 404}
HTTP_STATUS |= {"bad_method": 405, "not_ours": 409, "no_length": 411, "stale": 412, "too_large": 413}  # else 503
HEADERS = {"Cache-Control": "no-store", "X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff"}
POLICY = "default-src 'none'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.I)
API_TOOLS = {"/api/find": FIND.name} | {f"/api/{name}": name for name in HOST_TOOLS}


def describe_app(app: App) -> Json:
    samples = SAMPLES.relative_to(app.roots[0]) if app.roots and SAMPLES.is_relative_to(app.roots[0]) else SAMPLES
    about = {"version": VERSION, "model": app.options.model, "home": str(app.options.home), "samples": str(samples)}
    about |= {"key_file": str(app.artifacts / "owner.key"), "thresholds": {"min_score": app.options.min_score}}
    return about | {"definition_tokens": count_tokens(dump(list(definitions())) + instructions(app))}


def describe_cards(app: App) -> dict[str, Json]:
    git = app.programs.ask(script("edit_cards", app.catalogue.folder, "git"))
    return {name: card.about | {"git": git.get(f"{name}.md", "")} for name, card in app.catalogue.cards.items()}


def try_card(app: App, sent: Json) -> Json:
    """The problems of an unsaved card, and where a goal would go with it in place. Nothing is stored."""
    router, problems = app.catalogue.router(), []
    if "text" in sent:
        unsaved = {plain(sent.get("name", "new-card")): plain(sent["text"])}
        card = load_card(app.programs.ask(script("read_cards", app.catalogue.folder, "--stdin"), unsaved)["cards"][0])
        router = Router((app.catalogue.cards | {card.name: card}).values(), app.options)
        problems = app.catalogue.check(router, [card])["problems"]
    return {"problems": problems, "route": router.route(plain(sent["goal"])[:MAX_GOAL]) if sent.get("goal") else None}


def cancel_run(app: App, handle: str) -> Json:
    if run := app.runs.get(handle):
        run.clock.cancelled = True
    elif not load_run(app, handle)["digest"]:
        raise Failure("not_ours", "Another Waterline process owns this run. Cancel it there.")
    return {"status": "ok", "handle": handle, "cancelled": bool(run)}


def events_after(app: App, handle: str, after: int) -> list[Json]:
    """Wait a moment for newer events: this process's, or one run's, from its log so that any process can follow."""
    with app.lock:
        app.lock.wait_for(lambda: app.last_event > after and not handle, 0.1 if handle else 1)
        recent = list(itertools.takewhile(lambda event: event["id"] > after, reversed(app.events)))
    events = events_of(app, load_run(app, handle)) if handle else recent[::-1]
    return [event for event in events if event["id"] > after or event["type"] == "digest"]


class Handler(BaseHTTPRequestHandler):
    """Decodes a request, calls one function, and encodes what it gives."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    timeout = 20  # seconds, after which a stalled request or event reader is dropped
    server: Server

    def route(self, app: App, path: str, query: Json) -> Json | None:
        """The JSON reply to a request, or None from a route that has sent another kind."""
        request = f"{self.command} {path}"
        if self.command != "POST" and (path in API_TOOLS or path == "/mcp"):
            raise Failure("bad_method", f"Use POST for {path}, with a JSON body.")
        if path in API_TOOLS:
            return call_host_tool(app, API_TOOLS[path], self.json(), Caller())
        if request == "POST /api/chat":
            return chat(app, self.json())
        if request == "GET /api/info":
            return describe_app(app)
        if request == "GET /api/tools":
            return {"tools": list(definitions())}
        if request == "GET /api/abstains":
            return list_abstains(app)
        if request == "GET /api/runs":
            return app.history("runs", f"--limit={query.get('limit', 200)}", f"--offset={query.get('offset', 0)}")
        if match := re.fullmatch(r"GET /api/runs/([^/]+)", request):
            record = load_run(app, match[1])
            return record | {"events": events_of(app, record), "text": record["digest"] and as_text(record["digest"])}
        if match := re.fullmatch(r"GET /api/runs/([^/]+)/lines", request):
            raw = app.artifacts / load_run(app, match[1])["handle"] / "raw"
            return app.programs.ask(script("passages", raw, f"--view={query.get('first', 1)},{query.get('count', 1)}"))
        if match := re.fullmatch(r"POST /api/runs/([^/]+)/cancel", request):
            return cancel_run(app, match[1])
        if request == "GET /api/approvals":
            return {"approvals": list(waiting_approvals(app).values())}
        if match := re.fullmatch(r"POST /api/approvals/([^/]+)", request):
            return self.answer_approval(app, match[1])
        if request == "GET /api/capabilities":
            return {"capabilities": list(describe_cards(app).values())}
        if request == "POST /api/check":
            return try_card(app, self.json())
        if match := re.fullmatch(r"(?:GET|PUT|DELETE) /api/capabilities/(.+)", request):
            self.send_card(app, match[1])
        elif match := re.fullmatch(r"GET /api/runs/([^/]+)/raw", request):
            self.send_file(app.artifacts / load_run(app, match[1])["handle"] / "raw")
        elif request == "GET /api/events":
            self.send_events(app, query.get("handle", "") and load_run(app, query["handle"])["handle"])
        elif request == "POST /mcp":
            mcp_receive(app, Peer(self.send_mcp, self.headers, self.is_gone), self.body)
            if not self.begun:
                self.send(202, "text/plain", b"")
        elif request in ("GET /", "GET /index.html"):
            self.send_page()
        else:
            raise Failure("not_found", f"There is no route {clip(request, 30)}. The routes are in docs/api.md.")
        return None

    def handle(self) -> None:
        with suppress(OSError):  # a client that stalled or vanished is no news
            super().handle()

    def handle_any(self) -> None:
        self.begun, (path, _, query) = False, self.path.partition("?")
        try:
            self.body = self.read_body()
            host, origin = LOOPBACK.fullmatch(self.headers.get("Host", "")), self.headers.get("Origin")
            page = LOOPBACK.fullmatch(origin.removeprefix("http://")) if origin is not None else host
            if not host or not page or page[1] != host[1]:
                raise Failure("forbidden", "Waterline answers only at 127.0.0.1, and only to its own page.")
            if reply := self.route(self.server.app, unquote(path), dict(parse_qsl(query))):
                self.send_reply(200, reply, "status" in reply and str(self.headers["Accept"]).startswith("text/plain"))
        except (ConnectionError, socket.timeout):
            self.close_connection = True
        except Exception as error:
            self.send_failure(as_failure(error))

    do_GET = do_POST = do_PUT = do_DELETE = handle_any

    def read_body(self) -> bytes:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not re.fullmatch(r"[0-9]{1,15}", length):
            raise Failure("no_length", "Send the body in one piece, with its Content-Length.")
        if int(length) > MAX_BODY:
            raise Failure("too_large", f"A body is at most {MAX_BODY >> 20} MB. Put large data in a file, and name it.")
        if len(body := self.rfile.read(int(length))) < int(length):
            raise Failure("bad_request", "The body ended before its Content-Length. Send it again.")
        return body

    def json(self) -> Json:
        try:
            if isinstance(sent := parse_json(self.body.decode("utf-8-sig") or "{}"), dict):
                return sent
            raise ValueError("it is no object")
        except ValueError as error:
            raise Failure("bad_request", f'Send a JSON object, such as {{"goal": "…"}}: {error}.') from None

    def require_key(self, app: App) -> None:
        if not hmac.compare_digest(encode(self.headers.get("Authorization", "")), encode(f"Bearer {app.key}")):
            raise Failure("unauthorized", "Send `Authorization: Bearer KEY`, with the key in artifacts/owner.key.")

    def answer_approval(self, app: App, approval_id: str) -> Json:
        self.require_key(app)
        if (decision := self.json().get("decision")) not in ("approve", "deny"):
            raise Failure("bad_request", 'Send {"decision": "approve"} or {"decision": "deny"}.')
        if not decide(app, approval_id, decision == "approve"):
            raise Failure("not_found", "No such approval is waiting: it was answered, or it expired.")
        return {"status": "ok"}

    def send(self, status: int, kind: str, body: bytes | None, headers: Json | None = None) -> None:
        """Send a response. With no body it is a stream, which ends when the connection does."""
        self.begun = True
        self.send_response(status)
        fixed = {**HEADERS, "Content-Type": f"{kind}; charset=utf-8", "Content-Security-Policy": POLICY}
        fixed |= {"Connection": "close"} if body is None or status >= 400 else {}
        for name, value in (fixed | ({} if body is None else {"Content-Length": len(body)}) | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body or b"")

    def send_reply(self, status: int, reply: Json, text: bool = False, headers: Json | None = None) -> None:
        kind, body = ("text/plain", as_text(reply)) if text else ("application/json", dump(reply))
        self.send(status, kind, encode(body + "\n"), headers)

    def send_failure(self, failure: Failure) -> None:
        """Refuse, then read on for a moment: closing on an unread body would reset the link and lose the reply."""
        self.close_connection = True
        if not self.begun:
            self.send_reply(HTTP_STATUS.get(failure.code, 503), failure.reply())
        self.connection.shutdown(socket.SHUT_WR)
        Clock(2).wait_while(lambda: self.connection.recv(1 << 20), pause=0)

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        self.request_version, self.begun = self.protocol_version, False
        self.send_failure(Failure("bad_method" if code == 501 else "bad_request", f"{message or 'Too long'}."))

    def send_page(self) -> None:
        """The page's one script and one style are all that its policy allows."""
        nonce = os.urandom(18).hex()
        page = re.sub("<(script|style)>", rf'<\1 nonce="{nonce}">', (HERE / "index.html").read_text("utf-8"))
        policy = f"{POLICY}; connect-src 'self'; img-src data:; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'"
        self.send(200, "text/html", encode(page), {"Content-Security-Policy": policy})

    def send_file(self, path: Path) -> None:
        with open(path, "rb") as file:
            self.send(200, "text/plain", None, {"Content-Length": (size := path.stat().st_size)})
            self.connection.sendfile(file, 0, size or None)

    def send_card(self, app: App, name: str) -> None:
        """A card's bytes pass to and from the script as Latin-1, which keeps every one as it is."""
        if self.command != "GET":
            self.require_key(app)
        request = {"name": name, "data": self.body.decode("latin-1")}
        request |= {"match": self.headers["If-Match"], "none_match": self.headers["If-None-Match"]}
        done = app.programs.ask(script("edit_cards", app.catalogue.folder, self.command.lower()), request)
        app.refresh_cards()
        if self.command == "GET":
            self.send(200, "text/markdown", done["data"].encode("latin-1"), {"ETag": done["etag"]})
        else:
            self.send_reply(200, {"status": "ok", **describe_cards(app).get(name, {})}, False, {"ETag": done["etag"]})

    def send_events(self, app: App, handle: str) -> None:
        last, heartbeat = self.headers.get("Last-Event-ID", ""), Clock(0)
        after = int(last) if re.fullmatch(r"[0-9]{1,20}", last) else 0 if handle else app.last_event
        self.send(200, "text/event-stream", None)
        while True:
            if heartbeat.left() < 0:  # a write is also how we learn that the reader has gone
                heartbeat = Clock(5)
                self.wfile.write(b": heartbeat\n\n")
            for event in events_after(app, handle, after):
                after = event["id"]
                self.wfile.write(encode(f"id: {after}\nevent: {event['type']}\ndata: {json.dumps(event)}\n\n"))
                if handle and event["type"] == "digest":
                    return

    def send_mcp(self, message: Json, status: int) -> None:
        """Reply with one JSON body, or with an event stream once there is progress to report."""
        if "id" in message and not self.begun:  # a session only keeps the request ids of clients apart
            opens = "protocolVersion" in message.get("result", {})
            self.send_reply(status, message, False, {"Mcp-Session-Id": os.urandom(12).hex()} if opens else {})
        elif "text/event-stream" in self.headers.get("Accept", ""):
            if not self.begun:
                self.send(200, "text/event-stream", None)
            self.wfile.write(encode(f"event: message\ndata: {json.dumps(message)}\n\n"))

    def is_gone(self) -> bool:
        with selectors.PollSelector() as selector, suppress(OSError):
            selector.register(self.connection, selectors.EVENT_READ)
            return bool(selector.select(0)) and not self.connection.recv(1, socket.MSG_PEEK)
        return True

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged: the event stream is the log."""


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address, daemon_threads, request_queue_size = True, True, 512
    app: App


# ======================================================================================================================
# Command line
# ======================================================================================================================

OWN_COMMAND = [os.path.abspath(sys.argv[0])] if __package__ else [sys.executable, __file__]  # installed, or not
OPTIONS = [
    Param("port", "integer", "where to serve; 0 picks a free port", (0, 65535), 8420),
    Param("home", "text", "holds capabilities/ and artifacts/", default="~/.waterline" if __package__ else str(HERE)),
    Param("model", "text", "such as ollama:NAME, anthropic:NAME, openai:NAME, claude or command:PROGRAM", default=""),
    Param("model_url", "text", "replaces the base address of the model's provider", default=""),
    Param("context", "integer", "the most tokens in one prompt", (200, 1e7), 8000),
    Param("min_score", "number", "the least score that routes", (0, 100), 0.18),
    Param("margin", "number", "the least lead over the runner-up, as a share of the top score", (0, 100), 0.05),
    Param("veto", "number", "the likeness to a `Not for` line that vetoes a card", (0, 100), 0.25),
    Param("keep_days", "number", "delete runs older than this", (0, 1e6)),
]
WORDS = {"serve": [0], "mcp": [0], "check": [0], "import": range(99), FIND.name: [1], "delegate": [1], "expand": [1, 2]}


def parse_options(argv: list[str]) -> argparse.Namespace:
    """Read the command line and the WATERLINE_* variables. A wrong one ends the program with status 2."""
    usage, of_tools = "\n" + (__doc__ or "\n\n").split("\n\n")[1], BRIEF[1:] + EXPANSION[1:] + LIMITS
    parser = argparse.ArgumentParser(usage=usage, epilog="From --port on, each option has a WATERLINE_* variable.")
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    for param in of_tools + OPTIONS:
        preset = os.environ.get(f"WATERLINE_{param.name.upper()}") if param in OPTIONS else None
        parser.add_argument(f"--{param.name.replace('_', '-')}", default=preset or None, help=param.meaning)
    parser.add_argument("--root", action="append", help="where path parameters may point; repeatable")
    parser.add_argument("--json", action="store_true", help="print the JSON reply, not the text")
    options = parser.parse_intermixed_args(argv)
    options.verb, *options.words = options.words or ["serve"]
    options.sent = {param.name: value for param in of_tools if (value := getattr(options, param.name)) is not None}
    options.json |= BOOLEANS.get(os.environ.get("WATERLINE_JSON", "").lower(), False)
    if len(options.words) not in WORDS.get(options.verb, ()):
        parser.error("give one of the verbs above, with its words. Put a goal or a query in quotes.")
    for name in set(options.sent) - {param.name for param in HOST_TOOLS.get(options.verb, FIND).params}:
        parser.error(f"--{name.replace('_', '-')} does not go with {options.verb}")
    try:
        given, _ = repair(OPTIONS, {param.name: getattr(options, param.name) for param in OPTIONS}, write=True)
        vars(options).update({param.name: param.default for param in OPTIONS} | given)
    except Failure as failure:
        parser.error(failure.summary)
    roots = options.root or list(filter(None, os.environ.get("WATERLINE_ROOT", "").split(os.pathsep)))
    roots = roots or {Path.cwd()} - {Path("/"), Path.home().resolve()}
    options.home, *options.root = (Path(folder).expanduser().resolve() for folder in (options.home, *roots))
    for root in (root for root in options.root if not root.is_dir()):
        parser.error(f"the root {root} is not a folder")
    return options


def keep_house(app: App) -> None:
    """Follow the cards on disk for as long as we serve, and delete old runs every hour."""
    for tick in itertools.count():
        with suppress(Failure, OSError):  # the next tick tries again
            app.refresh_cards()
        time.sleep(0.3)
        if tick % 12000 == 0 and app.options.keep_days is not None:
            in_thread(app.history, "prune", app.options.keep_days)


def serve(app: App, stdio: bool) -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)  # each run holds files open, and macOS allows only 256
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
    try:
        server = Server(("127.0.0.1", app.options.port), Handler)
    except OSError as error:
        if not stdio:
            raise Failure("port", f"Port {app.options.port}: {error.strerror}. Choose another with --port.") from None
        server = Server(("127.0.0.1", 0), Handler)
    server.app, app.url = app, f"http://127.0.0.1:{server.server_address[1]}"
    say = partial(print, file=sys.stderr if stdio else sys.stdout, flush=True)
    say(f"Waterline is at {app.url}/#key={app.key}")
    say(f"Model: {app.options.model}" if app.options.model else f"{NO_MODEL} Until then, replies are passages.")
    say(f"Roots: {', '.join(map(str, app.roots)) or 'none. To read files, add one with --root DIR.'}")
    in_thread(keep_house, app)
    in_thread(server.serve_forever)
    serve_stdio(app) if stdio else threading.Event().wait()
    return 0


def ask_at_terminal(app: App, approval: Json) -> None:
    """Only a terminal can approve: text that is piped in could come from a model."""
    ask = "Run it? [y/N] " if os.isatty(0) else "No terminal to ask at. Use one, or a server's page.\n"
    print(f"{elicitation(approval)['params']['message']}\n\n{ask}", end="", file=sys.stderr, flush=True)
    decide(app, approval["id"], os.isatty(0) and sys.stdin.readline().strip().lower() in ("y", "yes"))


def run_verb(app: App, options: argparse.Namespace) -> int:
    if options.model:
        app.programs.ask(script("ask_model", "--check", options.model, options.model_url))
    if options.verb in ("serve", "mcp"):
        return serve(app, stdio=options.verb == "mcp")
    if options.verb == "check":
        report = app.catalogue.check(app.catalogue.router(), list(app.catalogue.cards.values()))
        print(dump(report) if options.json else report["summary"])
        return int(report["status"] != "ok")
    if options.verb == "import":
        roots = [f"--root={root}" for root in options.root if "--root" in " ".join(sys.argv)]
        command = dump([*OWN_COMMAND, "mcp", f"--home={options.home}", *roots])
        argv = script("import_servers", f"--home={options.home}", f"--command={command}", "--", *options.words)
        os.execv(sys.executable, argv)
    if options.keep_days is not None:
        app.history("prune", options.keep_days)
    sent = {param.name: word for param, word in zip(HOST_TOOLS[options.verb].params, options.words)} | options.sent
    sent |= repair(LIMITS + BRIEF[-1:], options.sent)[0]  # a shell has only text, so reading it is no repair
    reply = call_host_tool(app, options.verb, sent, caller := Caller(ask=partial(ask_at_terminal, app)))
    print(dump(reply) if options.json else as_text(reply), flush=True)
    for handle in list(app.runs):  # after `pending`: a run needs its process
        await_digest(app, handle, {}, caller)
    return {"ok": 0, "partial": 3}.get(reply["status"], 1)


def main() -> int:
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    options, app = parse_options(sys.argv[1:]), None
    for stop in (signal.SIGINT, signal.SIGTERM, *[signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)):
        signal.signal(stop, lambda number, _: sys.exit(0 if options.verb in ("serve", "mcp") else 128 + number))
    try:
        return run_verb(app := App(options), options)
    except (Failure, OSError) as error:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # if it was our reader that left, end as quietly as `cat`
        reply, is_tool = as_failure(error).reply(), options.verb in HOST_TOOLS
        print(dump(reply) if options.json else as_text(reply)) if is_tool else print(reply["summary"], file=sys.stderr)
        return 2 if reply["code"] == "bad_request" else 1
    finally:
        if app:
            app.close()


if __name__ == "__main__":
    sys.exit(main())
