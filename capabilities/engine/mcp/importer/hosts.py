"""Finds the MCP servers in the config files of Claude Code, Claude Desktop, Cursor, VS Code and Codex.

Each comes out as an entry in the one shape that Waterline's mcp.json has, with the host's own variables translated.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.errors import ToolError
from capabilities.common.jsondata import Json, as_object
from capabilities.common.textio import read_text
from capabilities.engine.mcp.client.config import items_of, list_in, object_in, read_json, table

CLAUDE_CODE = "Claude Code"
CLAUDE_DESKTOP = "Claude Desktop"
CURSOR = "Cursor"
VS_CODE = "VS Code"
CODEX = "Codex"
PROJECT_FILES = (".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".codex/config.toml")
# What a path ends with, and whose it then is.
HOST_OF_FILE = {
    ".mcp.json": CLAUDE_CODE,
    ".claude.json": CLAUDE_CODE,
    "claude_desktop_config.json": CLAUDE_DESKTOP,
    ".cursor/mcp.json": CURSOR,
    ".vscode/mcp.json": VS_CODE,
    "User/mcp.json": VS_CODE,
    "User/settings.json": VS_CODE,
    "*.toml": CODEX,
}
KEPT_KEYS = ("command", "args", "env", "envFile", "cwd", "url", "headers", "enabled_tools", "disabled_tools")
HOST_VARIABLE = re.compile(r"\$\{(env:|input:|config:|command:)?([^${}]+)\}")


@dataclass
class Source:
    """One server as a host's file has it. With a `skip`, that is why there is nothing to import."""

    name: str
    file: Path
    entry: Json
    project: Path | None = None  # the folder that the host starts it in
    skip: str = ""
    problem: str = ""

    @property
    def origin(self) -> str:
        """What tells this server from others in a later import, when its entry may have changed."""
        return f"{self.name} in {self.file}" + (f" for {self.project}" if self.project else "")


def offers(entry: Json, tool: str) -> bool:
    """Whether the user wants a tool of this server. Codex lets them choose."""
    chosen = "enabled_tools" not in entry or tool in list_in(entry, "enabled_tools")
    return chosen and tool not in list_in(entry, "disabled_tools")


def usual_files() -> list[Path]:
    """Where hosts keep their servers: this project's files first, then the user's."""
    home = Path.home()
    settings = (home / "Library/Application Support", Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config"))
    files = [
        *(Path.cwd() / name for name in PROJECT_FILES),
        Path(os.environ.get("CLAUDE_CONFIG_DIR") or home) / ".claude.json",
        *(folder / "Claude/claude_desktop_config.json" for folder in settings),
        home / ".cursor/mcp.json",
        *(folder / "Code/User/mcp.json" for folder in settings),
        Path(os.environ.get("CODEX_HOME") or home / ".codex") / "config.toml",
    ]
    return list(dict.fromkeys(files))


def host_of(file: Path) -> str:
    """The host that a file belongs to, or "" if its name does not tell."""
    return next((host for ending, host in HOST_OF_FILE.items() if file.match(ending)), "")


def project_of(file: Path) -> Path | None:
    """The project that a file configures, unless it is one of the user's own."""
    for name in PROJECT_FILES:
        if file.match(name) and (folder := file.parents[name.count("/")]) != Path.home():
            return folder
    return None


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


def from_codex(given: Json) -> Json:
    """Codex names variables in keys of their own. Others write ${NAME} in the value."""
    names = [name.get("name") if isinstance(name, dict) else name for name in list_in(given, "env_vars")]
    headers = {header: f"${{{name}}}" for header, name in object_in(given, "env_http_headers").items()}
    if token := given.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer ${{{token}}}"
    return {
        "env": {**{str(name): f"${{{name}}}" for name in names}, **object_in(given, "env")},
        "headers": {**object_in(given, "headers"), **object_in(given, "http_headers"), **headers},
    }


def from_input(name: str, inputs: list[object]) -> str:
    """VS Code prompts for ${input:NAME}. Nobody is there to ask below the line, so it becomes a variable."""
    variable = re.sub(r"[^A-Z0-9]+|^(?=\d)", "_", name.upper())
    for prompt in inputs:
        if isinstance(prompt, dict) and prompt.get("id") == name and "default" in prompt:
            return f"${{{variable}:-{prompt['default']}}}"
    if variable not in os.environ:
        raise ToolError(f"VS Code prompts for ${{input:{name}}}. Set {variable} to that value, and import again.")
    return f"${{{variable}}}"


def translate(value: object, workspace: Path, inputs: list[object]) -> object:
    """A value with the editors' variables filled in or rewritten. Those of the environment stay variables."""
    if isinstance(value, dict):
        return {key: translate(item, workspace, inputs) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [translate(item, workspace, inputs) for item in value]
    known = {
        **dict.fromkeys(("workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR"), str(workspace)),
        **dict.fromkeys(("pathSeparator", "/"), os.sep),
        "workspaceFolderBasename": workspace.name,
        "userHome": str(Path.home()),
    }

    def replace(found: re.Match[str]) -> str:
        kind, name = found.groups()
        if kind in ("config:", "command:"):
            raise ToolError(f"only VS Code can fill in {found[0]}. Write the value in its place, and import again.")
        return from_input(name, inputs) if kind == "input:" else known.get(name, f"${{{name}}}")

    return HOST_VARIABLE.sub(replace, value) if isinstance(value, str) else value


def read_source(name: str, given: object, file: Path, project: Path | None, inputs: list[object]) -> Source:
    """One server of a file. Its faults are its own, and never cost the others."""
    source = Source(name, file, {}, project)
    if not isinstance(given, dict):
        source.problem = "its entry is not an object."
    elif given.get("enabled") is False or given.get("disabled") is True:
        source.skip = "it is disabled."
    else:
        try:
            merged = {**given, **from_codex(given)}
            kept = {key: merged[key] for key in KEPT_KEYS if merged.get(key) not in (None, "", {})}
            source.entry = as_object(translate(kept, project or Path.cwd(), inputs))
            if "url" in kept:
                source.entry = {"type": "sse" if given.get("type") == "sse" else "http", **source.entry}
        except ToolError as error:
            source.problem = str(error)
    return source


def read_sources(file: Path) -> Iterator[Source]:
    """Every server in one file, of whichever host."""
    config = read_toml(file) if file.suffix.lower() == ".toml" else read_json(file)
    for section in (config, table(config, "mcp")):  # VS Code's settings.json nests the same keys under "mcp"
        for key in ("mcpServers", "servers", "mcp_servers"):
            for name, given in table(section, key).items():
                yield read_source(name, given, file, project_of(file), items_of(section, "inputs"))
    projects = table(config, "projects")
    for folder in sorted(projects, key=lambda folder: Path(folder) != Path.cwd()):
        for name, given in table(projects[folder], "mcpServers").items():
            yield read_source(name, given, file, Path(folder), [])
