"""Tells the user how to put Waterline in the place of the imported servers, in each host's own terms."""

from __future__ import annotations

import json
import shlex
from pathlib import Path

from capabilities.engine.mcp.importer.hosts import CLAUDE_CODE, CODEX, CURSOR, VS_CODE, host_of


def how_to_add(file: Path, command: list[str], variables: list[str]) -> list[str]:
    """The lines that add Waterline to the host of a config file, and pass on the variables that its servers need."""
    host = host_of(file)
    if host == CLAUDE_CODE:
        return ["run", f"    claude mcp add --scope user waterline -- {shlex.join(command)}"]
    entry: dict[str, object] = {"command": command[0], "args": command[1:]}
    if host == CODEX:
        entry.update({"env_vars": variables} if variables else {})
        lines = [f"    {key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items()]
        return ["add", "    [mcp_servers.waterline]", *lines]
    if variables:
        entry["env"] = {name: f"${{env:{name}}}" if host in (CURSOR, VS_CODE) else "its value" for name in variables}
    key = "servers" if host == VS_CODE else "mcpServers"
    return [f'add under "{key}"', f'    "waterline": {json.dumps(entry, ensure_ascii=False)}']


def advice(moved: dict[Path, list[str]], present: set[Path], command: list[str], variables: list[str]) -> str:
    """What is left to do in each file. `present` are those that name Waterline already."""
    lines = [
        "No tokens are saved until your host uses Waterline in place of these servers. Its files were not changed."
    ]
    for file, names in moved.items():
        lines += ["", f"{host_of(file) or 'Your host'} ({file}):"]
        if file not in present:
            verb, *entry = how_to_add(file, command, variables)
            lines += [f"  {verb}", *entry]
        lines.append(f"  {'' if file in present else 'then '}remove: {', '.join(names)}")
    if variables:
        lines += ["", f"The host must start Waterline with these variables set: {', '.join(variables)}"]
    return "\n".join(lines)
