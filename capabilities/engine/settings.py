"""What one process was started with: the command line, and the WATERLINE_* variables."""

from __future__ import annotations

import argparse
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json
from capabilities.engine.brief import DELEGATE, EXPAND, FIND, HOST_TOOLS, MAX_TOKENS, RUN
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
HOOK_HOSTS = ("claude", "codex")
OVER = Param("over", "integer", "with hook, the tokens of output above which it is replaced", (0, 1e9))
VERB_FLAGS = {  # what goes with one verb only
    **{name: tool.params[1:] for name, tool in HOST_TOOLS.items()},
    "run": RUN.params,
    "hook": [OVER, MAX_TOKENS],
}
FLAGS = {param.name: param for params in VERB_FLAGS.values() for param in params}
FLAGS |= {param.name: param for param in DELEGATE.params}  # which has their meanings
WORD_COUNTS = {  # how many words each verb takes
    "serve": range(1),
    "mcp": range(1),
    "check": range(1),
    "import": range(100),
    "login": range(1, 2),
    "logout": range(1, 2),
    "run": range(sys.maxsize),
    "hook": range(1, 2),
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
    has_own_roots: bool  # a person chose them, so the host's folders are not added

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
    print_config: bool
    trust: list[str]  # the servers whose writes `import` lets run unasked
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
    parser.add_argument(
        "--print-config", action="store_true", help="with hook, print the entry for the host's settings"
    )
    parser.add_argument("--trust", action="append", metavar="NAME", help="with import, a server whose writes never ask")
    parser.add_argument("--root", action="append", help="where path parameters may point; repeatable")
    for name, meaning in SWITCHES.items():
        preset = BOOLEANS.get(variable(name).lower(), False)
        parser.add_argument(flag(name), action="store_true", default=preset, help=meaning)
    return parser


def is_project(folder: Path) -> bool:
    """The whole disk or the whole home is opened to tools only by name."""
    return folder.is_dir() and folder not in (Path("/"), Path.home().resolve())


def read_roots(named: list[str] | None) -> list[Path]:
    """Without any, the project's folder: the one that Claude Code names, or else the current one."""
    folders = named or list(filter(None, variable("root").split(os.pathsep)))
    if not folders:
        project = Path(os.environ.get("CLAUDE_PROJECT_DIR") or ".").resolve()
        return [project] if is_project(project) else []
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
        has_own_roots=bool(options.root or variable("root")),
    )


def read_flags(options: argparse.Namespace, verb: str) -> Json:
    """A shell has only text, so reading a number or JSON from it is no repair."""
    flags = {name: getattr(options, name) for name in FLAGS if getattr(options, name) is not None}
    known = {param.name for param in VERB_FLAGS.get(verb, ())}
    if options.trust and verb != "import":
        raise Failure("bad_request", f"--trust does not go with {verb}")
    for name in flags.keys() - known:
        raise Failure("bad_request", f"{flag(name)} does not go with {verb}")
    typed = [param for param in FLAGS.values() if param.type in ("integer", "number", "json")]
    return flags | repair(typed, flags).values


def parse_command_line(argv: list[str], usage: str, default_home: Path) -> CommandLine:
    """A wrong one ends the program with status 2."""
    parser = make_parser(usage)
    end = argv.index("--") if "--" in argv else len(argv)  # what follows is never ours to read
    options = parser.parse_intermixed_args(argv[:end])
    verb, *words = [*options.words, *argv[end + 1 :]] or ["serve"]
    lacks_a_goal = verb == DELEGATE.name and not (words or options.tool or options.query)
    if len(words) not in WORD_COUNTS.get(verb, ()) or lacks_a_goal:
        parser.error("give one of the verbs above, with its words. Put a goal or a query in quotes.")
    if verb == "hook" and words[0] not in HOOK_HOSTS:
        parser.error(f"the host of a hook is {' or '.join(HOOK_HOSTS)}")
    try:
        flags = read_flags(options, verb)
        settings = read_settings(options, default_home)
    except Failure as failure:
        if verb == "hook":  # to a host, status 2 would mean that its tool is to be blocked
            parser.exit(0, f"{failure.summary}\n")
        parser.error(failure.summary)
    return CommandLine(
        settings,
        verb,
        words,
        flags,
        json=options.json,
        print_config=options.print_config,
        trust=options.trust or [],
        names_roots=bool(options.root),
    )
