"""The steps of `import`: find the servers, drop the unwanted, ask the rest for their tools, and write it down."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.environment import inherited
from capabilities.common.errors import Failure, ToolError
from capabilities.common.files import locked
from capabilities.common.jsondata import Json
from capabilities.engine.cards.parser import CardReader
from capabilities.engine.mcp.client.config import SHELL_VARIABLES, VARIABLE, items_of
from capabilities.engine.mcp.client.session import START_SECONDS
from capabilities.engine.mcp.importer.advice import advice
from capabilities.engine.mcp.importer.entries import settled
from capabilities.engine.mcp.importer.hosts import usual_files
from capabilities.engine.mcp.importer.registry import Registry, same_server
from capabilities.engine.mcp.importer.sources import Source, read_sources
from capabilities.engine.mcp.importer.survey import ITSELF, Job, Surveyor
from capabilities.engine.mcp.importer.terminal import may_start, say, say_list
from capabilities.engine.mcp.link import login_command

PARTIAL = 3  # the exit status when some servers were imported and some were not


@dataclass(frozen=True)
class Order:
    """What the user asked for."""

    named: list[Path]  # without any, each host's usual files
    command: list[str]  # how a host starts Waterline
    trust: Sequence[str]

    @property
    def program(self) -> list[str]:
        """How a person starts Waterline."""
        return self.command[: self.command.index("mcp")] if "mcp" in self.command else self.command


def is_waterline(entry: Json, command: list[str]) -> bool:
    """Whether a command starts Waterline. One that does so in another way is known by its tools."""
    words = [str(word) for word in [entry.get("command"), *items_of(entry, "args")]]
    own = {word for word in command if word.endswith("server.py")}
    return "mcp" in words and any(word in own or os.path.basename(word) == "waterline" for word in words)


def gather(order: Order, registry: Registry, failures: list[str]) -> list[Source]:
    """The servers in all the files. A file that cannot be read is noted, and does not cost the others."""
    files = order.named or [file for file in usual_files() if file.exists()]
    sources: list[Source] = []
    for file in files:
        try:
            sources += read_sources(file)
        except (ToolError, OSError) as error:
            failures.append(str(error))
    for name in set(order.trust) - {source.name for source in sources}:
        if name not in registry.servers:
            raise Failure("bad_request", f"There is no server {name} to trust. Give its name as your host has it.")
        sources.append(Source(name, registry.file, entry=registry.entry_of(name)))
    if not sources:
        where = ", ".join(map(str, files or usual_files()))
        raise ToolError("\n".join(failures) or f"No MCP servers in {where}. Name the config file that lists them.")
    return sources


def seek_approval(source: Source, order: Order, registry: Registry) -> None:
    """Naming a project's file approves its servers, and so does having imported the very same entry before."""
    if source.is_approved or order.named or registry.has_imported(source.origin, settled(source.entry, source.project)):
        return
    answer = may_start(source.place, source.entry)
    if answer is None:
        command = shlex.join([*order.program, "import", str(source.file), f"--home={registry.folder.parent}"])
        source.problem = f"it came with this project, and you have not approved it. If you trust it, run: {command}"
    elif not answer:
        source.skip = "you did not approve it."


def wanted_among(sources: list[Source], order: Order, registry: Registry) -> list[Source]:
    for source in sources:
        if is_waterline(source.entry, order.command):
            source.skip = ITSELF
        if not source.skip and not source.problem:
            seek_approval(source, order, registry)
    return [source for source in sources if not source.skip and not source.problem]


def plan(sources: list[Source], registry: Registry) -> list[Job]:
    """Give each distinct server its name: the one that it had, or a free one."""
    jobs: dict[str, Job] = {}
    for source in sources:
        entry = settled(source.entry, source.project)
        name = (
            (source.name if registry.is_own(source.file) else "")
            or registry.known_as(source.origin, entry)
            or next((job.name for job in jobs.values() if same_server(entry, job.entry)), "")
            or registry.free_name(source.name, reserved=frozenset(jobs))
        )
        jobs.setdefault(name, Job(name, registry.entry_for(name, source.origin, entry), [])).sources.append(source)
    return list(jobs.values())


def store_card(job: Job, registry: Registry) -> None:
    """Write a server's card, and say what it may now do."""
    draft = job.finding.card
    name, outcome = registry.put_card(job.name, draft.text)
    card = CardReader(name).read(registry.cards[name])
    asking = [tool.name for tool in card.tools if tool.write and tool.name not in card.trusted]
    held = [tool.name for tool in sorted(card.tools, key=lambda tool: tool.write)]
    say(f"{job.sources[0].name}: {registry.folder / name}.md {outcome}")
    say_list("Runs without asking", [tool for tool in held if tool not in asking])
    say_list("Asks you first", asking)
    say_list("Not in your card", [tool for tool in draft.tools if tool not in held])
    say_list("Left out", draft.left_out)
    say_list("Variables that are not set", job.finding.unset)


def store(job: Job, order: Order, registry: Registry) -> None:
    """Keep what came of a server. One that needs a login has its entry kept, so that `login` can find it."""
    finding = job.finding
    problem = finding.problem
    if finding.card.text or finding.needs_login:
        is_trusted = any(name in order.trust for name in (job.name, *(source.name for source in job.sources)))
        registry.put_entry(job.name, job.sources[0].origin, job.entry, trust=is_trusted)
        if finding.needs_login:
            problem += f" Its card is written when you run: {login_command(order.program, job.name, registry.folder)}"
        else:
            store_card(job, registry)
        registry.save()
    for source in job.sources:
        source.skip = finding.skip
        source.problem = problem


def report_the_rest(sources: list[Source], failures: list[str]) -> None:
    for source in sources:
        if source.skip:
            say(f"Skipped {source.place}: {source.skip}")
        elif source.problem:
            failures.append(f"{source.place}: {source.problem}")
    for failure in failures:
        say(f"Not imported: {failure}")


def advise(sources: list[Source], done: list[Job], order: Order, registry: Registry) -> None:
    """Say how to finish in each host."""
    moved: dict[Path, list[str]] = {}
    for job in done:
        for source in job.sources:
            if not registry.is_own(source.file):
                moved.setdefault(source.file, []).append(source.label or source.name)
    named = {name for name, _ in VARIABLE.findall(json.dumps([job.entry for job in done], default=str))}
    variables = sorted(named & os.environ.keys() - inherited(os.environ, also=SHELL_VARIABLES).keys())
    if moved:
        present = {source.file for source in sources if source.skip == ITSELF}
        print()
        for line in advice(moved, present, order.command, variables):
            say(line)


def carry_out(order: Order, registry: Registry, surveyor: Surveyor) -> int:
    failures: list[str] = []
    sources = gather(order, registry, failures)
    jobs = plan(wanted_among(sources, order, registry), registry)
    if jobs:
        print(f"Asking for the tools of {', '.join(job.name for job in jobs)}.\n", flush=True)
    surveyor.survey_all(jobs)
    for job in jobs:
        store(job, order, registry)
    done = [job for job in jobs if job.finding.card.text]
    report_the_rest(sources, failures)
    advise(sources, done, order, registry)
    if not failures:
        return 0
    return PARTIAL if done else 1


def import_servers(
    named: list[Path],
    folder: Path,
    command: list[str],
    *,
    roots: Sequence[Path] = (),
    trust: Sequence[str] = (),
    seconds: float = START_SECONDS,
) -> int:
    """Import the servers of these files, report, and give the exit status. `command` is what starts Waterline."""
    files = list(dict.fromkeys(Path(os.path.abspath(file)) for file in named))
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):  # two imports take turns
        return carry_out(Order(files, command, trust), Registry(folder), Surveyor(folder, roots, seconds))
