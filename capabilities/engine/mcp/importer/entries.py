"""Rewrites a host's entry in the one shape that Waterline's mcp.json has, with the host's own variables translated."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from capabilities.common.errors import ToolError
from capabilities.common.jsondata import Json, as_object
from capabilities.engine.mcp.client.config import FETCHERS, list_in, object_in, table
from capabilities.engine.mcp.importer.hosts import GEMINI, OPENCODE, ZED

KEYS = {  # each of ours, and its names in hosts
    "command": ("command",),
    "args": ("args",),
    "env": ("env",),
    "envFile": ("envFile",),
    "cwd": ("cwd",),
    "url": ("httpUrl", "url", "serverUrl"),
    "headers": ("headers",),
    "headersHelper": ("headersHelper",),
    "oauth": ("oauth",),
    "enabled_tools": ("enabled_tools", "includeTools"),
    "disabled_tools": ("disabled_tools", "excludeTools", "disabledTools"),
}
OAUTH_KEYS = {
    "clientId": ("clientId", "client_id"),
    "clientSecret": ("clientSecret", "client_secret"),
    "clientMetadataUrl": ("clientMetadataUrl",),
    "callbackPort": ("callbackPort", "callback_port"),
    "redirectUri": ("redirectUri", "redirect_uri"),
    "scopes": ("scopes", "scope"),
}
HOST_VARIABLE = re.compile(r"\$\{(env:|input:|config:|command:|file:|user_config\.)?([^${}]+)\}")
OWN_SPELLINGS = {  # of what other hosts write as ${...}
    GEMINI: re.compile(r"\$([A-Za-z_]\w*)"),
    OPENCODE: re.compile(r"(?<!\$)\{((?:env|file):[^{}]+)\}"),
}


@dataclass(frozen=True)
class Context:
    """What a host knows when it fills in an entry."""

    host: str
    workspace: Path
    inputs: Sequence[object] = ()  # VS Code's prompts
    folders: Mapping[str, str] = field(default_factory=dict)  # those of a plugin, by their variables


def offers(entry: Json, tool: str) -> bool:
    """Whether the user wants a tool of this server."""
    chosen = "enabled_tools" not in entry or tool in list_in(entry, "enabled_tools")
    return chosen and tool not in list_in(entry, "disabled_tools")


def renamed(given: Json, keys: Mapping[str, Sequence[str]]) -> Json:
    """The values that we have a use for, under our names."""
    kept = {}
    for key, names in keys.items():
        values = [given[name] for name in names if given.get(name) not in (None, "", {})]
        if values:
            kept[key] = values[0]
    return kept


def flat_command(given: Json) -> Json:
    """opencode gives the whole command as a list, and older versions of Zed give an object."""
    command = given.get("command")
    if isinstance(command, list) and command:
        return {"command": command[0], "args": command[1:] or None}
    if isinstance(command, dict):
        return {"command": command.get("path"), "args": command.get("args"), "env": command.get("env")}
    return {}


def variables_of(given: Json) -> Json:
    """Codex names variables in a key of its own. Others write ${NAME} in the value."""
    names = [name.get("name") if isinstance(name, dict) else name for name in list_in(given, "env_vars")]
    passed_on = {str(name): f"${{{name}}}" for name in names}
    return {**passed_on, **object_in(given, "environment"), **object_in(given, "env")}


def headers_of(given: Json) -> Json:
    headers = {header: f"${{{name}}}" for header, name in object_in(given, "env_http_headers").items()}
    if token := given.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer ${{{token}}}"
    return {**object_in(given, "headers"), **object_in(given, "http_headers"), **headers}


def from_input(name: str, inputs: Sequence[object]) -> str:
    """VS Code prompts for ${input:NAME}. Nobody is there to ask below the line, so it becomes a variable."""
    variable = re.sub(r"[^A-Z0-9]+|^(?=\d)", "_", name.upper())
    for prompt in inputs:
        if isinstance(prompt, dict) and prompt.get("id") == name and "default" in prompt:
            return f"${{{variable}:-{prompt['default']}}}"
    if variable not in os.environ:
        raise ToolError(f"VS Code prompts for ${{input:{name}}}. Set {variable} to that value, and import again.")
    return f"${{{variable}}}"


def translate_text(text: str, context: Context) -> str:
    known = {
        **dict.fromkeys(("workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR"), str(context.workspace)),
        **dict.fromkeys(("pathSeparator", "/"), os.sep),
        "workspaceFolderBasename": context.workspace.name,
        "userHome": str(Path.home()),
        **context.folders,
    }

    def value_of(found: re.Match[str]) -> str:
        kind, name = found.groups()
        if kind == "input:":
            return from_input(name, context.inputs)
        if kind not in (None, "env:"):
            advice = "Write the value or an environment variable in its place, and import again."
            raise ToolError(f"only {context.host or 'its host'} can fill in {kind}{name}. {advice}")
        return known.get(name, f"${{{name}}}")

    if spelling := OWN_SPELLINGS.get(context.host):
        text = spelling.sub(r"${\1}", text)
    return HOST_VARIABLE.sub(value_of, text)


def translate(value: object, context: Context) -> object:
    """A value with the host's variables filled in or rewritten. Those of the environment stay variables."""
    if isinstance(value, dict):
        return {key: translate(item, context) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [translate(item, context) for item in value]
    return translate_text(value, context) if isinstance(value, str) else value


def own_entry(given: Json, context: Context) -> Json:
    if given.get("type") in ("local", "remote"):  # whatever its file is called
        context = replace(context, host=OPENCODE)
    given = {**given, **flat_command(given)}
    oauth = renamed({"scopes": given.get("scopes"), **table(given, "oauth")}, OAUTH_KEYS)
    kept = renamed({**given, "env": variables_of(given), "headers": headers_of(given), "oauth": oauth}, KEYS)
    if context.host == ZED and not kept.keys() & {"command", "url"}:
        raise ToolError('a Zed extension starts it, and keeps its command. Give it a "command" or a "url".')
    entry = as_object(translate(kept, context))
    if "url" in entry:
        return {"type": "sse" if given.get("type") == "sse" else "http", **entry}
    return entry


def settled(entry: Json, project: Path | None) -> Json:
    """The entry, made to work wherever Waterline starts: desktop programs have another folder, and a short PATH."""
    entry = dict(entry)
    cwd = str(entry.get("cwd", ""))
    if project and entry.keys() & {"command", "headersHelper"} and not cwd.startswith(("~", "$")):
        entry["cwd"] = str(project / cwd)
    has_own_path = "PATH" in table(entry, "env")
    if entry.get("command") in FETCHERS and not has_own_path and (found := shutil.which(entry["command"])):
        entry["command"] = os.path.abspath(found)
    return entry
