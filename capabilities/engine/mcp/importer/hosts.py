"""The hosts whose MCP servers can be imported, and where each keeps them."""

from __future__ import annotations

import os
from pathlib import Path

CLAUDE_CODE = "Claude Code"
CLAUDE_DESKTOP = "Claude Desktop"
CURSOR = "Cursor"
VS_CODE = "VS Code"
CODEX = "Codex"
GEMINI = "Gemini CLI"
WINDSURF = "Windsurf"
OPENCODE = "opencode"
ZED = "Zed"
PLUGIN_LIST = "installed_plugins.json"
PROJECT_FILES = {
    ".mcp.json": CLAUDE_CODE,
    ".cursor/mcp.json": CURSOR,
    ".vscode/mcp.json": VS_CODE,
    ".codex/config.toml": CODEX,
    ".gemini/settings.json": GEMINI,
    "opencode.json": OPENCODE,
    "opencode.jsonc": OPENCODE,
    ".zed/settings.json": ZED,
}
HOST_OF_FILE = {  # by what its path ends with
    **PROJECT_FILES,
    ".claude.json": CLAUDE_CODE,
    PLUGIN_LIST: CLAUDE_CODE,
    "claude_desktop_config.json": CLAUDE_DESKTOP,
    "User/mcp.json": VS_CODE,
    "User/settings.json": VS_CODE,
    "*.toml": CODEX,
    "windsurf/mcp_config.json": WINDSURF,
    "zed/settings.json": ZED,
}


def folder_in(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)


def claude_state() -> Path:
    return folder_in("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"


def claude_folder() -> Path:
    return folder_in("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def gemini_folder() -> Path:
    return folder_in("GEMINI_CLI_HOME", Path.home()) / ".gemini"


def user_files() -> list[Path]:
    home = Path.home()
    config = folder_in("XDG_CONFIG_HOME", home / ".config")
    settings = (home / "Library/Application Support", config)
    return [
        claude_state(),
        claude_folder() / "plugins" / PLUGIN_LIST,
        *(folder / "Claude/claude_desktop_config.json" for folder in settings),
        home / ".cursor/mcp.json",
        *(folder / "Code/User/mcp.json" for folder in settings),
        folder_in("CODEX_HOME", home / ".codex") / "config.toml",
        gemini_folder() / "settings.json",
        home / ".codeium/windsurf/mcp_config.json",
        config / "opencode/opencode.json",
        config / "opencode/opencode.jsonc",
        config / "zed/settings.json",
    ]


def usual_files() -> list[Path]:
    """This project's files first, then the user's."""
    return list(dict.fromkeys([*(Path.cwd() / name for name in PROJECT_FILES), *user_files()]))


def host_of(file: Path) -> str:
    """The host that a file belongs to, or "" if its name does not tell."""
    return next((host for ending, host in HOST_OF_FILE.items() if file.match(ending)), "")


def project_of(file: Path) -> Path | None:
    """The project that a file configures, unless it is one of the user's own."""
    for name in PROJECT_FILES:
        if file.match(name) and file not in user_files():
            folder = file.parents[name.count("/")]
            return None if folder.resolve() == Path.home().resolve() else folder
    return None
