"""Tells the user how to put Waterline in the place of the imported servers, in each host's own terms."""

from __future__ import annotations

import json
import shlex
from pathlib import Path

from capabilities.common.jsondata import Json
from capabilities.engine.mcp.importer import hosts

KEY_OF_HOST = {hosts.VS_CODE: "servers", hosts.OPENCODE: "mcp", hosts.ZED: "context_servers"}
VARIABLE_IN_HOST = {  # how each refers to a variable; the others cannot
    hosts.CURSOR: "${env:NAME}",
    hosts.VS_CODE: "${env:NAME}",
    hosts.WINDSURF: "${env:NAME}",
    hosts.GEMINI: "${NAME}",
    hosts.OPENCODE: "{env:NAME}",
}


def entry_in(host: str, command: list[str], variables: list[str]) -> Json:
    """Waterline's entry, which passes on the variables that its servers need."""
    values = {name: VARIABLE_IN_HOST.get(host, "its value").replace("NAME", name) for name in variables}
    entry: Json = {"command": command[0], "args": command[1:]}
    if host == hosts.OPENCODE:
        entry = {"type": "local", "command": command, "environment": values}
    elif host == hosts.CODEX:
        entry["env_vars"] = variables
    else:
        entry["env"] = values
    return {key: value for key, value in entry.items() if value}


def how_to_add(file: Path, command: list[str], variables: list[str]) -> list[str]:
    host = hosts.host_of(file)
    if host == hosts.CLAUDE_CODE:
        return ["  run", f"    claude mcp add --scope user waterline -- {shlex.join(command)}"]
    entry = entry_in(host, command, variables)
    if host == hosts.CODEX:
        lines = [f"    {key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items()]
        return ["  add", "    [mcp_servers.waterline]", *lines]
    key = KEY_OF_HOST.get(host, "mcpServers")
    return [f'  add under "{key}"', f'    "waterline": {json.dumps(entry, ensure_ascii=False)}']


def advice(moved: dict[Path, list[str]], present: set[Path], command: list[str], variables: list[str]) -> list[str]:
    """What is left to do in each file. `present` are those that name Waterline already."""
    lines = [
        "No tokens are saved until your host uses Waterline in place of these servers. Its files were not changed."
    ]
    for file, names in moved.items():
        is_plugins = file.name == hosts.PLUGIN_LIST
        step = f"{'disable in /mcp' if is_plugins else 'remove'}: {', '.join(names)}"
        lines += ["", f"{hosts.host_of(file) or 'Your host'} ({file}):"]
        if file in present or (is_plugins and hosts.claude_state() in {*present, *moved}):
            lines.append(f"  {step}")
        else:
            lines += [*how_to_add(file, command, variables), f"  then {step}"]
    if variables:
        lines += ["", f"The host must start Waterline with these variables set: {', '.join(variables)}"]
    return lines
