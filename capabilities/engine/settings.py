"""What one process was started with: the command line, and the WATERLINE_* variables."""

from __future__ import annotations

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json
from capabilities.engine.brief import DELEGATE, EXPAND, FIND, HOST_TOOLS
from capabilities.engine.cards.model import Param
from capabilities.engine.cards.values import BOOLEANS, repair
from capabilities.engine.routing.router import Thresholds

OPTIONS = [
    Param("port", "integer", "where to serve; 0 picks a free port", (0, 65535), 8420),
    Param("home", "text", "holds capabilities/ and artifacts/"),
    Param("model", "text", "such as ollama:NAME, anthropic:NAME, openai:NAME, claude or command:PROGRAM", default=""),
    Param("model_url", "text", "replaces the base address of the model's provider", default=""),
    Param("context", "integer", "the most tokens in one prompt", (200, 1e7), 8000),
    Param("effort", "text", "the model's reasoning effort, such as low, medium or high", default="low"),
    Param("min_score", "number", "the least score that routes", (0, 100), Thresholds.min_score),
    Param("margin", "number", "the least lead over the runner-up, as a share of the top", (0, 100), Thresholds.margin),
    Param("veto", "number", "the likeness to a `Not for` line that vetoes a card", (0, 100), Thresholds.veto),
    Param("keep_days", "number", "delete runs older than this", (0, 1e6)),
]
SWITCHES = {
    "read_only": "route and run no tool that writes",
    "no_page": "with mcp, open no port",
    "json": "print the JSON reply, not the text",
}
FLAGS = {param.name: param for param in (*EXPAND.params[1:], *DELEGATE.params[1:])}  # of the verbs that are tools
WORD_COUNTS = {  # how many words each verb takes
    "serve": range(1),
    "mcp": range(1),
    "check": range(1),
    "import": range(100),
    FIND.name: range(2),
    DELEGATE.name: range(2),
    EXPAND.name: range(1, 3),
}


@dataclass(frozen=True)
class Model:
    spec: str = ""  # what --model names; empty for no model
    url: str = ""
    context: int = 8000
    effort: str = "low"


@dataclass(frozen=True)
class Settings:
    home: Path
    roots: list[Path]
    port: int
    model: Model
    thresholds: Thresholds
    keep_days: float | None
    read_only: bool
    no_page: bool

    @property
    def cards_folder(self) -> Path:
        return self.home / "capabilities"


@dataclass(frozen=True)
class CommandLine:
    settings: Settings
    verb: str
    words: list[str]
    flags: Json  # the parameters of one of the three tools
    json: bool
    names_roots: bool  # they were given with --root, and are not just where we happen to run


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable(name: str) -> str:
    return os.environ.get(f"WATERLINE_{name.upper()}", "")


def make_parser(usage: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(usage=usage, epilog="From --port on, each option has a WATERLINE_* variable.")
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    for param in FLAGS.values():
        parser.add_argument(flag(param.name), help=param.meaning)
    for param in OPTIONS:
        parser.add_argument(flag(param.name), default=variable(param.name) or None, help=param.meaning)
    parser.add_argument("--root", action="append", help="where path parameters may point; repeatable")
    for name, meaning in SWITCHES.items():
        preset = BOOLEANS.get(variable(name).lower(), False)
        parser.add_argument(flag(name), action="store_true", default=preset, help=meaning)
    return parser


def read_roots(named: list[str] | None) -> list[Path]:
    """Without any, the current folder, unless that would open the whole disk or the whole home to tools."""
    folders = named or list(filter(None, variable("root").split(os.pathsep)))
    if not folders:
        return [] if Path.cwd() in (Path("/"), Path.home().resolve()) else [Path.cwd()]
    roots = [Path(folder).expanduser().resolve() for folder in folders]
    for root in roots:
        if not root.is_dir():
            raise Failure("bad_request", f"the root {root} is not a folder")
    return roots


def read_settings(options: argparse.Namespace, default_home: Path) -> Settings:
    given = repair(OPTIONS, {param.name: getattr(options, param.name) for param in OPTIONS}, write=True).values
    values: Json = {param.name: param.default for param in OPTIONS} | given
    return Settings(
        home=Path(given.get("home", default_home)).expanduser().resolve(),
        roots=read_roots(options.root),
        port=values["port"],
        model=Model(values["model"], values["model_url"], values["context"], values["effort"]),
        thresholds=Thresholds(values["min_score"], values["margin"], values["veto"]),
        keep_days=values["keep_days"],
        read_only=options.read_only,
        no_page=options.no_page,
    )


def read_flags(options: argparse.Namespace, verb: str) -> Json:
    """A shell has only text, so reading a number or JSON from it is no repair."""
    flags = {name: getattr(options, name) for name in FLAGS if getattr(options, name) is not None}
    known = {param.name for param in HOST_TOOLS[verb].params} if verb in HOST_TOOLS else set()
    for name in flags.keys() - known:
        raise Failure("bad_request", f"{flag(name)} does not go with {verb}")
    typed = [param for param in FLAGS.values() if param.type in ("integer", "number", "json")]
    return flags | repair(typed, flags).values


def parse_command_line(argv: list[str], usage: str, default_home: Path) -> CommandLine:
    """A wrong one ends the program with status 2."""
    parser = make_parser(usage)
    options = parser.parse_intermixed_args(argv)
    verb, *words = options.words or ["serve"]
    lacks_a_goal = verb == DELEGATE.name and not (words or options.tool or options.query)
    if len(words) not in WORD_COUNTS.get(verb, ()) or lacks_a_goal:
        parser.error("give one of the verbs above, with its words. Put a goal or a query in quotes.")
    try:
        flags = read_flags(options, verb)
        settings = read_settings(options, default_home)
    except Failure as failure:
        parser.error(failure.summary)
    return CommandLine(settings, verb, words, flags, json=options.json, names_roots=bool(options.root))
