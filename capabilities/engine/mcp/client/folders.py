"""The folders beside mcp.json that hold what nobody else should see."""

from pathlib import Path

LOGINS_FOLDER = "mcp-logins"  # its name is on the list of secrets
OUTPUT_FOLDER = "mcp-files"
OWNER_ONLY = 0o700


def private_folder(path: Path) -> Path:
    """The folder, made if need be: for its owner alone, and out of git's sight."""
    path.mkdir(OWNER_ONLY, exist_ok=True)
    ignore = path / ".gitignore"
    if not ignore.exists():
        ignore.write_text("*\n")
    return path
