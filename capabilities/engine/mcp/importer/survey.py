"""Starts each server once, and writes the text of its card from what it says."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from capabilities.common.jsondata import Json
from capabilities.engine.mcp.client.config import SSE_ENDING, Target
from capabilities.engine.mcp.client.errors import LoginNeeded, McpError
from capabilities.engine.mcp.client.holder import close_all
from capabilities.engine.mcp.client.session import Session
from capabilities.engine.mcp.client.workplace import target_of
from capabilities.engine.mcp.importer.cards import Draft, write_card
from capabilities.engine.mcp.importer.entries import offers
from capabilities.engine.mcp.importer.sources import Source

AT_ONCE = 4  # servers that start together; each may be a download
OWN_TOOLS = {"find_capability", "delegate", "expand"}
ITSELF = "it is Waterline itself."


@dataclass(frozen=True)
class Finding:
    """What came of asking a server: a card, or the reason that there is none."""

    card: Draft = field(default_factory=lambda: Draft("", []))
    unset: list[str] = field(default_factory=list)
    skip: str = ""
    problem: str = ""
    needs_login: bool = False


@dataclass
class Job:
    """One server on its way in, with every place that names it."""

    name: str
    entry: Json
    sources: list[Source]
    finding: Finding = field(default_factory=Finding)


class Surveyor:
    def __init__(self, folder: Path, roots: Sequence[Path], seconds: float) -> None:
        self.folder = folder
        self.roots = roots
        self.seconds = seconds
        self.sessions: list[Session] = []

    def read(self, target: Target, entry: Json) -> Finding:
        with closing(Session(target)) as session:
            self.sessions.append(session)
            session.open(self.seconds)
            tools = [tool for tool in session.list_tools(self.seconds) if offers(entry, tool["name"])]
        if {tool["name"] for tool in tools} == OWN_TOOLS:
            return Finding(skip=ITSELF)
        instructions = session.greeting.get("instructions")
        card = write_card(target.name, tools, target.conceal, local=bool(target.command), instructions=instructions)
        if not card.text:
            raise McpError("; ".join(["it has no tools that a card can hold", *card.left_out]) + ".")
        return Finding(card, target.unset)

    def ask(self, name: str, entry: Json) -> Finding:
        target = Target()
        try:
            target = target_of(name, entry, self.folder, self.roots)
            return self.read(target, entry)
        except McpError as error:
            return Finding(problem=target.explain(error), needs_login=isinstance(error, LoginNeeded))

    def survey(self, job: Job) -> None:
        """Most hosts do not say which transport an address has. One that ends in /sse and fails may have the old."""
        job.finding = self.ask(job.name, job.entry)
        if job.finding.problem and job.entry.get("type") != "sse" and SSE_ENDING.match(str(job.entry.get("url"))):
            entry = {**job.entry, "type": "sse"}
            finding = self.ask(job.name, entry)
            if finding.needs_login or not finding.problem:
                job.entry = entry
                job.finding = finding

    def survey_all(self, jobs: list[Job]) -> None:
        """Several at once. On Ctrl-C none is left running."""
        pool = ThreadPoolExecutor(AT_ONCE)
        try:
            list(pool.map(self.survey, jobs))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            close_all(session.close for session in self.sessions)
