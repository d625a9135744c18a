"""Reads the MCP servers in one config file, of whichever host, and whether the user wants each of them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from capabilities.common.errors import ToolError
from capabilities.common.jsondata import Json, as_object
from capabilities.common.textio import read_text
from capabilities.engine.mcp.client.config import items_of, read_json, table
from capabilities.engine.mcp.importer.claude_code import Decisions, Plugin, json_if_any, plugins_in, unwrapped
from capabilities.engine.mcp.importer.entries import Context, own_entry
from capabilities.engine.mcp.importer.hosts import (
    GEMINI,
    PLUGIN_LIST,
    claude_state,
    gemini_folder,
    host_of,
    project_of,
)

SERVER_KEYS = ("mcpServers", "servers", "mcp_servers", "context_servers")
ENTRY_KEYS = {"command", "url", "type", "enabled"}  # any of which tells a server from a setting beside it


@dataclass
class Source:
    """One server as a host's file has it. With a `skip`, that is why there is nothing to import."""

    name: str
    file: Path
    project: Path | None = None  # the folder that the host starts it in
    label: str = ""  # the host's name for it, if that is another
    entry: Json = field(default_factory=dict)
    skip: str = ""
    problem: str = ""
    is_approved: bool = True  # a project's file may have come from anyone

    @property
    def place(self) -> str:
        return f"{self.label or self.name} in {self.file}"

    @property
    def origin(self) -> str:
        """What tells this server from others in a later import, when its entry may have changed."""
        return f"{self.place} for {self.project}" if self.project else self.place

    def take(self, given: object, context: Context) -> None:
        """Read the host's entry. Its faults are its own, and never cost the others."""
        if not isinstance(given, dict):
            self.problem = "its entry is not an object."
        elif given.get("enabled") is False or given.get("disabled") is True:
            self.skip = self.skip or "it is disabled."
        else:
            try:
                self.entry = own_entry(given, context)
            except ToolError as error:
                self.problem = str(error)


def read_toml(path: Path) -> Json:
    if sys.version_info < (3, 11):
        raise ToolError(
            f"{path} is TOML, which takes Python 3.11 or newer to read. "
            'Run import with a newer Python, or copy its servers into a JSON file under "mcpServers".'
        )
    import tomllib

    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise ToolError(f"{path} is not valid TOML: {error}. Correct it and try again.") from None


def entries_in(config: Json, file: Path) -> Iterator[tuple[str, object]]:
    """VS Code's settings nest the usual keys under "mcp", where opencode has the servers themselves."""
    nested = table(config, "mcp")
    for section in (config, nested):
        for key in SERVER_KEYS:
            yield from table(section, key).items()
    bare = unwrapped(config) if file.name == ".mcp.json" and "mcpServers" not in config else nested
    for name, given in bare.items():
        if name not in SERVER_KEYS and as_object(given).keys() & ENTRY_KEYS:
            yield name, given


def is_off_in_gemini(name: str, config: Json) -> bool:
    switches = json_if_any(gemini_folder() / "mcp-server-enablement.json")
    files = (gemini_folder() / "settings.json", Path.cwd() / ".gemini/settings.json")
    for rules in [table(settings, "mcp") for settings in (config, *map(json_if_any, files))]:
        allowed = items_of(rules, "allowed")
        if name in items_of(rules, "excluded") or (allowed and name not in allowed):
            return True
    return table(switches, name.lower().strip()).get("enabled") is False


def apply_decisions(sources: list[Source], config: Json, file: Path) -> None:
    """Hosts keep some of what the user has decided outside the entry."""
    if not sources:
        return
    if file.name in (".mcp.json", ".claude.json"):
        is_projects = file.name == ".mcp.json"
        state = json_if_any(claude_state()) if is_projects else config
        for source in sources:
            decisions = Decisions(state, source.project or Path.cwd())
            source.skip = source.skip or decisions.why_off(source.name, is_projects=is_projects)
            source.is_approved = source.is_approved or decisions.approves(source.name)
    elif host_of(file) == GEMINI:
        for source in sources:
            if is_off_in_gemini(source.name, config):
                source.skip = "it is disabled in Gemini CLI."


def plugin_sources(plugin: Plugin, file: Path, state: Json) -> Iterator[Source]:
    folder = plugin.project or Path.cwd()
    decisions = Decisions(state, folder)
    off = "" if decisions.enables(plugin.id) else "its plugin is disabled."
    try:
        servers = plugin.servers()
    except (ToolError, OSError) as error:
        yield Source(plugin.id, file, skip=off, problem=str(error))
        return
    for name, given in servers.items():
        label = plugin.full_name(name)
        source = Source(name, file, plugin.project, label, skip=off or decisions.why_off(label))
        source.take(given, Context(host_of(file), folder, folders=plugin.folders))
        yield source


def project_sources(config: Json, file: Path) -> Iterator[Source]:
    """The servers that the user gave Claude Code for one project each. This project's come first."""
    projects = table(config, "projects")
    for folder in sorted(projects, key=lambda folder: Path(folder) != Path.cwd()):
        for name, given in table(projects[folder], "mcpServers").items():
            source = Source(name, file, Path(folder))
            source.take(given, Context(host_of(file), Path(folder)))
            yield source


def read_sources(file: Path) -> list[Source]:
    config = read_toml(file) if file.suffix.lower() == ".toml" else read_json(file)
    if file.name == PLUGIN_LIST:
        state = json_if_any(claude_state())
        return [source for plugin in plugins_in(config) for source in plugin_sources(plugin, file, state)]
    project = project_of(file)
    inputs = items_of(config, "inputs") + items_of(config.get("mcp"), "inputs")
    folders = {"CLAUDE_PLUGIN_ROOT": str(file.parent)} if file.name == ".mcp.json" else {}
    sources = []
    for name, given in entries_in(config, file):
        source = Source(name, file, project, is_approved=project is None)
        source.take(given, Context(host_of(file), project or Path.cwd(), inputs, folders))
        sources.append(source)
    sources += project_sources(config, file)
    apply_decisions(sources, config, file)
    return sources
