"""Reads config files in the `mcpServers` shape, and turns one entry into what is needed to reach its server."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from capabilities.common.environment import inherited
from capabilities.common.errors import ToolError
from capabilities.common.jsondata import Json, as_object
from capabilities.common.textio import read_text
from capabilities.engine.mcp.client.errors import BadEntry

SHELL_VARIABLES = ("LOGNAME", "SHELL", "TERM")  # a server inherits these too, as it does from the official SDKs
VARIABLE = re.compile(r"\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}")
SECRET_NAME = re.compile(r"key|token|secret|pass|auth|credential|cookie", re.IGNORECASE)
MIN_SECRET_LENGTH = 6  # hiding a shorter value, such as "true", would garble ordinary text
STRING = r'"(?:[^"\\\n]|\\.)*"'
COMMENT = re.compile(rf'({STRING}|"[^\n]*)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
TRAILING_COMMA = re.compile(rf'({STRING}|"[^\n]*)|,(?=\s*[}}\]])')
ENV_LINE = re.compile(r"""\s*(?:export\s+)?(\w+)\s*=\s*(?:"(.*?)"|'(.*?)'|(.*?))\s*(?:\s#.*)?""")
BRIDGE = '{"command": "npx", "args": ["-y", "mcp-remote", "URL"]}'
FETCHERS = ("npx", "uvx", "bunx", "pipx", "docker")  # they run the same package in any folder
SSE_ENDING = re.compile(r"^([^?#]*)/sse/?(?=[?#]|$)")
OLD_TRANSPORT = (
    f"it uses the old SSE transport. Give its Streamable HTTP address, or reach it through a bridge: {BRIDGE}"
)


def secrets_among(pairs: Mapping[str, str]) -> list[str]:
    """The values of the variables or headers that are named like secrets, with and without a word such as "Bearer"."""
    named = [value for name, value in pairs.items() if SECRET_NAME.search(name)]
    return [secret for value in named for secret in (value, value.rpartition(" ")[2])]


@dataclass
class Target:
    """A server with its variables filled in: a command to start, or a URL to post to."""

    command: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    helper: str = ""  # a shell command that prints more headers
    unset: list[str] = field(default_factory=list)  # variables that the entry names and the environment lacks
    name: str = ""
    folder: Path = Path()  # of the mcp.json that names it
    roots: list[Path] = field(default_factory=list)  # those that it is told of
    workspace: Path = Path()  # where the relative paths in its results start
    readable: list[Path] = field(default_factory=list, compare=False)  # where a file that it links to may lie

    def explain(self, error: Exception) -> str:
        """A failure as whole sentences that are safe to show, with any unset variable that may have caused it."""
        unset = f" Not set: {', '.join(self.unset)}." if self.unset else ""
        return self.conceal(f"{str(error).rstrip('.')}.{unset}")

    def conceal(self, text: str) -> str:
        """Text from or about the server, without the credentials that we gave it."""
        for secret in secrets_among({**self.env, **self.headers}):
            if len(secret) >= MIN_SECRET_LENGTH:
                text = text.replace(secret, "***")
        return re.sub(r"(://[^\s/:@]*:)[^\s/@]+@", r"\1***@", text)


def parse_jsonc(text: str) -> object:
    """JSON as editors allow it, with comments and trailing commas. Errors keep their line and column."""
    for pattern in (COMMENT, TRAILING_COMMA):
        text = pattern.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)
    return json.loads(text) if text.strip() else {}


def read_json(path: Path) -> Json:
    """The object that a JSON config file holds."""
    try:
        config = parse_jsonc(re.sub(r"\r\n?", "\n", read_text(path)))
    except (ValueError, RecursionError) as error:
        raise ToolError(f"{path} is not valid JSON: {error}. Correct it and try again.") from None
    if not isinstance(config, dict):
        raise ToolError(f'{path} is no MCP config. Expected {{"mcpServers": {{...}}}}.')
    return config


def read_own_config(path: Path) -> Json:
    """Waterline's mcp.json, with an `mcpServers` object even when there is no file yet."""
    config = read_json(path) if path.exists() else {}
    if not isinstance(config.setdefault("mcpServers", {}), dict):
        raise ToolError(f'In {path}, "mcpServers" must be an object that maps names to servers.')
    return config


def read_env_file(path: Path) -> dict[str, str]:
    """The NAME=value lines of a dotenv file."""
    try:
        lines = read_text(path).splitlines()
    except (ToolError, OSError, ValueError) as error:
        raise BadEntry(f'its "envFile" cannot be read: {error}') from None
    return {found[1]: found[2] or found[3] or found[4] or "" for line in lines if (found := ENV_LINE.fullmatch(line))}


def scalar(value: object, key: str) -> str:
    """A value of an entry as text. Hosts allow numbers and booleans too."""
    if isinstance(value, (bool, int, float)):
        return json.dumps(value)
    if not isinstance(value, str):
        raise BadEntry(f'its "{key}" holds something that is not text. Correct the entry.')
    return value


def items_of(parent: object, key: str) -> list[Any]:
    """The list under a key, or an empty one if anything else is there."""
    value = as_object(parent).get(key)
    return value if isinstance(value, list) else []


def table(parent: object, key: str) -> Json:
    """The object under a key, or an empty one if anything else is there."""
    return as_object(as_object(parent).get(key))


def list_in(entry: Json, key: str) -> list[Any]:
    """An entry's list, empty when absent."""
    value = entry.get(key) or []
    if not isinstance(value, list):
        raise BadEntry(f'its "{key}" must be a list. Correct the entry.')
    return value


def object_in(entry: Json, key: str) -> Json:
    """An entry's object, empty when absent."""
    value = entry.get(key) or {}
    if not isinstance(value, dict):
        raise BadEntry(f'its "{key}" must be an object. Correct the entry.')
    return value


def expand(text: str, variables: Mapping[str, str]) -> tuple[str, list[str]]:
    """Fill in ${NAME} and ${NAME:-default}. Also gives the names that have no value, which stay as written."""
    unset = []

    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if default is None and name not in variables:
            unset.append(name)
        return variables.get(name, found[0]) if default is None else variables.get(name) or default

    return VARIABLE.sub(value, text), unset


def require(value: object, key: str, variables: Mapping[str, str]) -> str:
    """A value that is of no use unless all of its variables are set."""
    text, unset = expand(scalar(value, key), variables)
    if unset:
        raise BadEntry(f'its "{key}" needs the variable {unset[0]}. Set it where Waterline starts.')
    return text


def fill_pairs(entry: Json, key: str, variables: Mapping[str, str], target: Target) -> dict[str, str]:
    """An entry's variables or headers. One that rests on an unset variable is left out, since it may be optional."""
    pairs = {}
    for name, value in object_in(entry, key).items():
        if value is not None:
            text, unset = expand(scalar(value, key), variables)
            target.unset += unset
            if not unset:
                pairs[name] = text
    return pairs


def is_plain_url(url: str) -> bool:
    """Whether this is an http or https address, with no login in it and nothing that needs escaping."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
    except ValueError:
        return False
    return bool(usable and re.fullmatch(r"[!-~]+", url))


def checked_headers(given: Mapping[str, str]) -> dict[str, str]:
    headers = {name: text.strip() for name, text in given.items()}
    for name, text in headers.items():
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", text):
            raise BadEntry(f"its header {name!r} holds a character that HTTP does not allow. Correct the entry.")
    return headers


def resolve_url(entry: Json, variables: Mapping[str, str]) -> Target:
    """A server that is reached over HTTP. One with the old transport at /sse mostly has the new one at /mcp."""
    target = Target(url=require(entry["url"], "url", variables).strip())
    if not is_plain_url(target.url):
        raise BadEntry('its "url" must be a plain http or https address, with any credentials in "headers".')
    if entry.get("type") == "sse":
        target.url, is_changed = SSE_ENDING.subn(r"\1/mcp", target.url)
        if not is_changed:
            raise BadEntry(OLD_TRANSPORT)
    target.headers = checked_headers(fill_pairs(entry, "headers", variables, target))
    if entry.get("headersHelper"):
        target.helper = scalar(entry["headersHelper"], "headersHelper")
        fill_environment(entry, variables, target)
        target.env = inherited(variables, also=re.findall(r"\$\{?(\w+)", target.helper)) | target.env
    return target


def fill_environment(entry: Json, variables: Mapping[str, str], target: Target) -> None:
    """The folder and the variables of the entry's child process."""
    target.env = inherited(variables, also=SHELL_VARIABLES)
    if entry.get("cwd"):
        target.cwd = os.path.expanduser(require(entry["cwd"], "cwd", variables))
    if entry.get("envFile"):
        name = os.path.expanduser(require(entry["envFile"], "envFile", variables))
        target.env.update(read_env_file(Path(target.cwd or "", name)))
    target.env.update(fill_pairs(entry, "env", variables, target))


def find_fetcher(program: str, target: Target) -> str:
    """`npx` needs the `node` beside it. If an upgrade has moved them, PATH may know where to."""
    folder, name = os.path.split(program)
    if name not in FETCHERS or not os.path.isabs(folder):
        return program
    if not os.path.exists(program):
        return name
    path = target.env.get("PATH", os.defpath)
    if folder not in path.split(os.pathsep):
        target.env["PATH"] = f"{folder}{os.pathsep}{path}"
    return program


def resolve_command(entry: Json, variables: Mapping[str, str]) -> Target:
    """A server that is started as a child process."""
    target = Target()
    fill_environment(entry, variables, target)
    program = os.path.expanduser(require(entry["command"], "command", variables))
    target.command = [find_fetcher(program, target)]
    for word in list_in(entry, "args"):
        text, unset = expand(scalar(word, "args"), variables)
        target.command.append(text)  # what is unset may be meant for a shell, or for a bridge that reads "env"
        target.unset += [name for name in unset if name not in target.env]
    return target


def resolve(entry: object, variables: Mapping[str, str]) -> Target:
    """How to reach the server of one entry."""
    if isinstance(entry, dict) and entry.get("command"):
        return resolve_command(entry, variables)
    if isinstance(entry, dict) and entry.get("url"):
        return resolve_url(entry, variables)
    raise BadEntry('its entry has neither a "command" nor a "url". Add one.')
