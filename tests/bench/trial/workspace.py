"""Builds the folder that the tasks speak of, and the config of the two MCP servers that go with it."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from shop_project import FILES

from harness import REPO, clean_env
from peers import reference_config

COMMIT = "5e637fd7da393e1ef13a568f8c450f8156651a66"  # the answers about waterline/ are true of this one
PLACES = {".log": "logs", ".csv": "tables", ".json": "tables", ".txt": "docs", ".html": "docs"}
PACKAGES = ("asyncio", "concurrent", "email", "http", "json", "logging", "urllib")
MODULES = ("argparse.py", "configparser.py", "pathlib.py", "shutil.py", "subprocess.py", "tempfile.py")
PULLS = "records/github-pulls.json"


def copy_data(data, root):
    for path in [*(data / "reading/docs").iterdir(), *data.glob("logs/*.log")]:
        place = root / PLACES[path.suffix]
        place.mkdir(exist_ok=True)
        shutil.copyfile(path, place / path.name)


def copy_stdlib(target):
    source = Path(sysconfig.get_path("stdlib"))
    for name in PACKAGES:
        shutil.copytree(source / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in MODULES:
        shutil.copyfile(source / name, target / name)


def clone_repository(target):
    """One commit and its ancestors. A plain clone would bring the later ones too, and the answers with them."""
    target.mkdir()
    steps = (["init", "-q", "-b", "main"], ["fetch", "-q", REPO, COMMIT], ["reset", "-q", "--hard", COMMIT])
    for words in steps:
        subprocess.run(["git", *words], cwd=target, env=clean_env(target), check=True)


def write_shop(target):
    for name, text in FILES.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_text(text, "utf-8")


def build_workspace(data, root):
    root.mkdir()
    copy_data(data, root)
    copy_stdlib(root / "stdlib")
    clone_repository(root / "waterline")
    write_shop(root / "shop")


def write_mcp_config(data, folder, root):
    """A host's config file that names the tracker and Playwright. Gives its path."""
    playwright = json.loads(reference_config(folder, root).read_text())["mcpServers"]["playwright"]
    tracker = {"command": sys.executable, "args": [str(Path(__file__).with_name("tracker.py")), str(data / PULLS)]}
    config = folder / "servers.json"
    config.write_text(json.dumps({"mcpServers": {"tracker": tracker, "playwright": playwright}}))
    return config
