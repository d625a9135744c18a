"""Turns the MCP servers that your editors use into cards.

Each server is started once, to list its tools. Its entry, secrets included, goes into capabilities/mcp.json. The exit
status is 0 if all were imported, 3 if some were, and 1 if none was.
"""

from __future__ import annotations

import json
import os
import textwrap
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from capabilities.common.environment import inherited
from capabilities.common.errors import ToolError
from capabilities.common.files import locked
from capabilities.common.jsondata import Json
from capabilities.engine.cards.parser import CardReader
from capabilities.engine.mcp.client.config import SHELL_VARIABLES, VARIABLE, Target, items_of, resolve
from capabilities.engine.mcp.client.errors import McpError
from capabilities.engine.mcp.client.holder import close_all
from capabilities.engine.mcp.client.session import START_SECONDS, Session
from capabilities.engine.mcp.importer.advice import advice
from capabilities.engine.mcp.importer.cards import Draft, write_card
from capabilities.engine.mcp.importer.hosts import Source, offers, read_sources, usual_files
from capabilities.engine.mcp.importer.registry import Registry, same_server

PARTIAL = 3  # the exit status when some servers were imported and some were not
AT_ONCE = 4  # servers that start together; each may be a download
OWN_TOOLS = {"find_capability", "delegate", "expand"}
ITSELF = "it is Waterline itself."
WIDTH = 110  # of the report


@dataclass
class Job:
    """One server on its way in, with every place that names it."""

    name: str
    entry: Json
    sources: list[Source]
    card: Draft = field(default_factory=lambda: Draft("", []))
    unset: list[str] = field(default_factory=list)


def is_waterline(entry: Json, command: list[str]) -> bool:
    """Whether a command starts Waterline. One that does so in another way is known by its tools."""
    words = [str(word) for word in [entry.get("command"), *items_of(entry, "args")]]
    own = {word for word in command if word.endswith("server.py")}
    return "mcp" in words and any(word in own or os.path.basename(word) == "waterline" for word in words)


def plan(sources: list[Source], registry: Registry) -> list[Job]:
    """Give each distinct server its name: the one that it had, or a free one."""
    jobs: dict[str, Job] = {}
    for source in sources:
        entry = dict(source.entry)
        if source.project and "command" in entry and not str(entry.get("cwd", "")).startswith(("~", "$")):
            entry["cwd"] = str(source.project / str(entry.get("cwd", "")))
        name = (
            (source.name if registry.is_own(source.file) else "")
            or registry.known_as(source.origin, entry)
            or next((job.name for job in jobs.values() if same_server(entry, job.entry)), "")
            or registry.free_name(source.name, reserved=frozenset(jobs))
        )
        jobs.setdefault(name, Job(name, registry.entry_for(name, source.origin, entry), [])).sources.append(source)
    return list(jobs.values())


def survey(job: Job, seconds: float, sessions: list[Session]) -> None:
    """Ask a server for its tools, and write the text of its card. A failure is noted in its sources."""
    target = Target()
    skip = problem = ""
    try:
        target = resolve(job.entry, os.environ)
        session = Session(target)
        sessions.append(session)
        try:
            session.open(seconds)
            tools = [tool for tool in session.list_tools(seconds) if offers(job.entry, tool["name"])]
        finally:
            session.close()
        if {tool["name"] for tool in tools} == OWN_TOOLS:
            skip = ITSELF
        elif not (card := write_card(job.name, tools, target.conceal, local=bool(target.command))).text:
            raise McpError("; ".join(["it has no tools that a card can hold", *card.left_out]) + ".")
        else:
            job.card = card
            job.unset = target.unset
    except McpError as error:
        problem = target.explain(error)
    for source in job.sources:
        source.skip = skip
        source.problem = problem


def survey_all(jobs: list[Job], seconds: float) -> None:
    """Survey several servers at once. On Ctrl-C none is left running."""
    sessions: list[Session] = []
    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        list(pool.map(lambda job: survey(job, seconds, sessions), jobs))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        close_all(session.close for session in sessions)


def say(text: str, indent: str = "") -> None:
    """Print a paragraph. Part of it may come from a server, so it gets no control of the terminal."""
    visible = "".join(letter if letter.isprintable() else " " for letter in text)
    lines = textwrap.wrap(visible, WIDTH, break_long_words=False, break_on_hyphens=False) if indent else [visible]
    print(indent + f"\n{indent}  ".join(lines))


def store(job: Job, registry: Registry) -> None:
    """Write one server down, and say what it may now do."""
    name, outcome = registry.add(job.name, job.sources[0].origin, job.entry, job.card.text)
    card = CardReader(name).read(registry.cards[name])
    offered = CardReader(name).read(job.card.text).tools
    asking = [tool.name for tool in card.tools if tool.write and tool.name not in card.trusted]
    held = [tool.name for tool in sorted(card.tools, key=lambda tool: tool.write)]
    details = {
        "Runs without asking": [tool for tool in held if tool not in asking],
        "Asks you first": asking,
        "Not in your card": [tool.name for tool in offered if tool.name not in held],
        "Left out": job.card.left_out,
        "Variables that are not set": job.unset,
    }
    say(f"{job.sources[0].name}: {registry.folder / name}.md {outcome}")
    for label, items in details.items():
        if items:
            say(f"{label}: {', '.join(items)}", "  ")


def gather(files: list[Path], failures: list[str]) -> list[Source]:
    """The servers in all the files. A file that cannot be read is noted, and does not cost the others."""
    sources: list[Source] = []
    for file in files:
        try:
            sources += read_sources(file)
        except (ToolError, OSError) as error:
            failures.append(str(error))
    return sources


def advise(sources: list[Source], jobs: list[Job], registry: Registry, command: list[str]) -> None:
    """Say how to finish in each host."""
    moved: dict[Path, list[str]] = {}
    for job in jobs:
        for source in job.sources:
            if not registry.is_own(source.file):
                moved.setdefault(source.file, []).append(source.name)
    named = {name for name, _ in VARIABLE.findall(json.dumps([job.entry for job in jobs]))}
    variables = sorted(named & os.environ.keys() - inherited(os.environ, also=SHELL_VARIABLES).keys())
    if moved:
        print("\n" + advice(moved, {source.file for source in sources if source.skip == ITSELF}, command, variables))


def report_the_rest(sources: list[Source], failures: list[str]) -> None:
    for source in sources:
        if source.skip:
            say(f"Skipped {source.name} in {source.file}: {source.skip}")
        elif source.problem:
            failures.append(f"{source.name} in {source.file}: {source.problem}")
    for failure in failures:
        say(f"Not imported: {failure}")


def sort_out(sources: list[Source], command: list[str]) -> list[Source]:
    """The sources that are worth starting."""
    for source in sources:
        if is_waterline(source.entry, command):
            source.skip = ITSELF
    return [source for source in sources if not source.skip and not source.problem]


def import_files(files: list[Path], registry: Registry, command: list[str], seconds: float) -> int:
    """Import every server that the files name, report, and give the exit status."""
    failures: list[str] = []
    sources = gather(files, failures)
    if not sources:
        where = ", ".join(map(str, files or usual_files()))
        raise ToolError("\n".join(failures) or f"No MCP servers in {where}. Name the config file that lists them.")
    jobs = plan(sort_out(sources, command), registry)
    if jobs:
        print(f"Asking for the tools of {', '.join(job.name for job in jobs)}.\n", flush=True)
    survey_all(jobs, seconds)
    done = [job for job in jobs if job.card.text]
    for job in done:
        store(job, registry)
        registry.save()
    report_the_rest(sources, failures)
    advise(sources, done, registry, command)
    if not failures:
        return 0
    return PARTIAL if done else 1


def import_servers(named: list[Path], folder: Path, command: list[str], seconds: float = START_SECONDS) -> int:
    """Import the servers of these files, or else of each host's usual ones. `command` is what starts Waterline."""
    files = [Path(os.path.abspath(file)) for file in named] or [file for file in usual_files() if file.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):  # two imports take turns
        return import_files(list(dict.fromkeys(files)), Registry(folder), command, seconds)
