"""What the user has decided in Claude Code: which servers are off, which are approved, and which plugins are on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.jsondata import Json, as_object
from capabilities.engine.mcp.client.config import items_of, read_json, table
from capabilities.engine.mcp.importer.hosts import claude_folder


def json_if_any(path: Path) -> Json:
    """One that cannot be read is an error, since it may be what turns a server off."""
    return read_json(path) if path.is_file() else {}


def repository_of(folder: Path) -> Path:
    return next((place for place in (folder, *folder.parents) if (place / ".git").exists()), folder)


class Decisions:
    """Those that hold in one folder. `state` is what ~/.claude.json holds."""

    def __init__(self, state: Json, folder: Path) -> None:
        places = dict.fromkeys([repository_of(folder), folder])
        noted = [table(table(state, "projects"), str(place)) for place in places]
        users = [json_if_any(claude_folder() / "settings.json"), state, *noted]
        names = ("settings.json", "settings.local.json")
        projects = [json_if_any(place / ".claude" / name) for place in places for name in names]
        self.layers = [*users, *projects]
        is_trusted = any(note.get("hasTrustDialogAccepted") is True for note in noted)
        self.trusted_layers = self.layers if is_trusted else users  # else a cloned project could approve itself

    def lists(self, key: str, name: str) -> bool:
        return any(name in items_of(layer, key) for layer in self.layers)

    def why_off(self, name: str, *, is_projects: bool = False) -> str:
        if is_projects and self.lists("disabledMcpjsonServers", name):
            return "you rejected it in Claude Code."
        return "it is disabled in Claude Code." if self.lists("disabledMcpServers", name) else ""

    def approves(self, name: str) -> bool:
        return any(
            layer.get("enableAllProjectMcpServers") is True or name in items_of(layer, "enabledMcpjsonServers")
            for layer in self.trusted_layers
        )

    def enables(self, plugin: str) -> bool:
        """A later layer overrules an earlier one."""
        choices = [table(layer, "enabledPlugins").get(plugin) for layer in self.trusted_layers]
        return [False, *(choice for choice in choices if choice is not None)][-1] is True


@dataclass(frozen=True)
class Plugin:
    id: str  # NAME@MARKETPLACE
    folder: Path
    project: Path | None  # the only one in which it is installed

    @property
    def folders(self) -> dict[str, str]:
        data = claude_folder() / "plugins/data" / re.sub(r"[^\w-]", "-", self.id)
        return {"CLAUDE_PLUGIN_ROOT": str(self.folder), "CLAUDE_PLUGIN_DATA": str(data)}

    def full_name(self, server: str) -> str:
        """What Claude Code calls one of its servers."""
        return f"plugin:{self.id.partition('@')[0]}:{server}"

    def servers(self) -> Json:
        """Those of its .mcp.json, and those that its manifest holds or points at."""
        declared = json_if_any(self.folder / ".claude-plugin/plugin.json").get("mcpServers")
        parts = declared if isinstance(declared, list) else [declared]
        servers = unwrapped(json_if_any(self.folder / ".mcp.json"))
        for part in parts:
            servers |= unwrapped(read_json(self.folder / part) if isinstance(part, str) else as_object(part))
        return servers


def unwrapped(config: Json) -> Json:
    """A plugin's file may leave out the key "mcpServers"."""
    if "mcpServers" in config:
        return table(config, "mcpServers")
    return {name: entry for name, entry in config.items() if isinstance(entry, dict)}


def plugins_in(config: Json) -> Iterator[Plugin]:
    """The list's first version has one installation for each plugin, and its second has several."""
    for plugin, given in table(config, "plugins").items():
        installations = given if isinstance(given, list) else [given]
        for installation in map(as_object, installations):
            project = installation.get("projectPath")
            if isinstance(installation.get("installPath"), str):
                yield Plugin(plugin, Path(installation["installPath"]), Path(str(project)) if project else None)
