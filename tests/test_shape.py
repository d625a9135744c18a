"""The project keeps its shape: imports run one way, the code is plain, and a user's files shadow nothing."""

import ast
import shutil
import subprocess
import sys

from harness import REPO, SERVER, TOOLS, clean_env
from plain import packed_places

ENGINE = REPO / "capabilities" / "engine"
COMMON = REPO / "capabilities" / "common"
ROWS = (  # from the top down; a row imports only itself and those below it
    ("agent", "hosts"),
    ("calls",),
    ("conclude", "readout", "mcp"),
    ("runs", "catalogue", "check", "settings"),
    ("routing", "brief", "directory"),
    ("cards", "programs", "worker", "reading"),
    ("digest", "limits", "places", "__init__"),
)
DEPTH = {name: depth for depth, row in enumerate(ROWS) for name in row}
THIN_COMMANDS = {  # the only tools that may import the engine
    "ask_model",
    "check_cards",
    "edit_cards",
    "history",
    "import_servers",
    "mcp_client",
    "passages",
    "read_cards",
}
TOOL_NAMES = {path.stem for path in TOOLS.iterdir()} - {"capabilities"}


def imports_of(path):
    """The dotted name of everything that a file imports, anywhere in it."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)


def may_import(path, name):
    first, *rest = name.split(".")
    if first in ("server", "") or (first in TOOL_NAMES or rest[:1] == ["tools"]) and TOOLS not in path.parents:
        return False
    if [first, *rest[:1]] != ["capabilities", "engine"] or path == SERVER:
        return True
    if ENGINE in path.parents:
        return DEPTH[rest[1]] >= DEPTH[path.relative_to(ENGINE).parts[0].removesuffix(".py")]
    return path.parent == TOOLS and path.stem in THIN_COMMANDS


def test_imports_run_one_way():
    paths = [SERVER, *(REPO / "capabilities").rglob("*.py")]
    assert [f"{path}: {name}" for path in paths for name in imports_of(path) if not may_import(path, name)] == []


def test_the_import_rule_refuses_each_wrong_way():
    assert not may_import(COMMON / "a.py", "capabilities.engine.limits")
    assert not may_import(ENGINE / "digest.py", "capabilities.engine.runs.run.Run")
    assert not may_import(ENGINE / "conclude.py", "script.run")
    assert not may_import(TOOLS / "read_file.py", "capabilities.engine.limits")
    assert not may_import(TOOLS / "history.py", "server")


def test_the_server_the_engine_and_common_have_no_packed_code():
    paths = [SERVER, *ENGINE.rglob("*.py"), *COMMON.rglob("*.py")]
    assert [place for path in paths for place in packed_places(path)] == []


def test_packed_code_is_noticed(tmp_path):
    (tmp_path / "a.py").write_text("a, b = 1, 2\na, b = b, a\na and f()\nc = 'x' * (a > b)\n")
    assert [place.split(":")[1] for place in packed_places(tmp_path / "a.py")] == ["1", "3", "4"]


def test_a_users_own_modules_shadow_nothing(tmp_path):
    """They lie in the project, beside the cards, and on PYTHONPATH."""
    checkout, project = tmp_path / "checkout", tmp_path / "project"
    shutil.copytree(REPO / "capabilities", checkout / "capabilities", ignore=shutil.ignore_patterns("mcp.json"))
    shutil.copy(SERVER, checkout)
    (project / "capabilities").mkdir(parents=True)
    for trap in (project / "email.py", project / "capabilities/__init__.py", checkout / "capabilities/re.py"):
        trap.write_text("raise SystemExit('shadowed')")
    (tmp_path / "path").mkdir()
    (tmp_path / "path/capabilities.py").write_text("raise SystemExit('shadowed')")
    (project / "harbour.txt").write_text("nothing to see\n" * 999 + "the fee is 18 euros\n")
    command = [sys.executable, checkout / "server.py", "delegate", "what is the fee in harbour.txt"]
    env = clean_env(tmp_path, PYTHONPATH=str(tmp_path / "path"))
    assert "18 euros" in subprocess.run(command, cwd=project, env=env, capture_output=True, text=True).stdout
