"""The installed command, from a wheel and from a git URL, outside the checkout and with no network."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from harness import REPO, Waterline, clean_env, evidence_text
from peers import HAVE_PEERS, HOW_TO_GET_PEERS, PEERS

pytestmark = pytest.mark.skipif(not HAVE_PEERS, reason=HOW_TO_GET_PEERS)
PIP = [PEERS / "python/bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-index", "--find-links", PEERS / "wheels"]
PRIVATE = ["capabilities/mcp.json", "artifacts/owner.key", "capabilities/tools/__pycache__/x.pyc", ".env"]
PRIVATE += ["capabilities/mcp-logins/desk.json", "capabilities/mcp-files/download.py"]


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, env=clean_env(folder), capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Installed(Waterline):
    """The `waterline` command in a new virtual environment, with no options but the port."""

    def __init__(self, folder, python):
        super().__init__(folder)
        self.venv = folder / "venv"
        run(folder, python, "-m", "venv", "--without-pip", self.venv)

    def install(self, requirement):
        run(
            self.root,
            *PIP,
            "--python",
            self.venv,
            "install",
            *OFFLINE,
            "--no-compile",
            "--force-reinstall",
            requirement,
        )

    def command(self, *words):
        return [str(self.venv / "bin/waterline"), *map(str, words)]


@pytest.fixture
def source(tmp_path):
    """A copy of the checkout that has been used as a home, and has no .gitignore to hide that."""
    copy = tmp_path / "source"
    shutil.copytree(REPO / "capabilities", copy / "capabilities", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "server.py", "index.html"):
        shutil.copy(REPO / name, copy)
    for name in PRIVATE:
        (copy / name).parent.mkdir(exist_ok=True)
        (copy / name).write_text("private")
    return copy


def check_it_works(app):
    (app.root / "notes.txt").write_text("The mooring fee is 18 euros.\n")
    app.start()
    try:
        assert b"<title>Waterline" in app.request("GET", "/").body
        assert app.get("/api/info")["home"] == str(app.venv.parent / ".waterline")
        assert "18 euros" in evidence_text(app.delegate("what does notes.txt say about the fee"))
    finally:
        app.stop()


def test_the_wheel_holds_the_product_alone_and_an_upgrade_keeps_the_users_cards(source, tmp_path):
    run(tmp_path, *PIP, "wheel", *OFFLINE, source)
    [wheel] = tmp_path.glob("waterline_mcp-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
        [metadata] = [archive.read(name) for name in archive.namelist() if name.endswith("/METADATA")]
    files = {str(path.relative_to(source)) for path in source.rglob("*") if path.is_file()}
    unwanted = {*PRIVATE, "pyproject.toml", "README.md", "capabilities/.gitignore"}
    assert packed == {f"waterline_mcp/{name}" for name in files - unwanted}
    assert b"Requires-Dist" not in metadata

    app = Installed(tmp_path, sys.executable)
    app.install(wheel)
    check_it_works(app)
    card = tmp_path / ".waterline/capabilities/file-reader.md"
    card.write_text(edited := card.read_text().replace("## Examples\n", "## Examples\n- peruse my file\n"))
    app.install(wheel)
    assert app.shell("find_capability", "peruse my file").returncode == 0 and card.read_text() == edited


def test_a_git_url_installs_a_working_command(source, tmp_path):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        run(source, *git, *words)
    app = Installed(tmp_path, PEERS / "python/bin/python")  # the pinned build backend may need a newer Python than ours
    app.install(f"git+{source.as_uri()}")
    check_it_works(app)
