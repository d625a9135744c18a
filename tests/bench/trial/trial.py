"""A trial with a real host model: the same tasks through Waterline's three tools, or with a shell. See README.md."""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[1:1] = map(str, HERE.parents[:3])

import keeper
from scoring import read_tasks, report
from sides import PATH, SIDES
from workspace import PULLS, build_workspace, write_mcp_config

from harness import REPO, clean_env
from peers import HOW_TO_GET_PEERS, PEERS


def check_needs(data, folder):
    if sys.version_info[:2] != (3, 11):
        sys.exit("Run this with Python 3.11: the answers about stdlib/ are true of its library.")
    if not (data / PULLS).is_file():
        sys.exit(f"{data} has no {PULLS}. Give the benchmarks' data folder.")
    if not (PEERS / "bin/playwright-mcp").exists():
        sys.exit(f"The browser tasks need Playwright's MCP server: {HOW_TO_GET_PEERS}.")
    if not shutil.which("pytest", path=PATH):
        sys.exit("The test runs need pytest. Run tests/run once, which installs it in .venv.")
    if folder.exists() and any(folder.iterdir()):
        sys.exit(f"{folder} is not empty. Give a new folder.")


def start(data, folder, side, task_set):
    check_needs(data, folder)
    private = folder / "private"
    private.mkdir(parents=True)
    build_workspace(data, folder / "workspace")
    write_mcp_config(data, private, folder / "workspace")
    tasks = [{key: task[key] for key in ("id", "kind", "task")} for task in read_tasks(task_set)]
    commit = subprocess.check_output(["git", "describe", "--always", "--dirty"], cwd=REPO, text=True).strip()
    (folder / "trial.json").write_text(json.dumps({"side": side, "set": task_set, "commit": commit, "tasks": tasks}))
    (folder / "t").write_text(keeper.WRAPPER.format(python=sys.executable, socket=keeper.SOCKET))
    (folder / "t").chmod(0o755)
    with open(private / "keeper.log", "wb") as errors:
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": errors}
        command = [sys.executable, HERE / "trial.py", "keep", folder]
        process = subprocess.Popen(command, env=clean_env(private), start_new_session=True, **streams)
    if not process.stdout.readline():
        sys.exit(f"The trial did not start:\n{(private / 'keeper.log').read_text()}")
    print(f"Give {folder / 'prompt.txt'} to the host.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    starting = verbs.add_parser("start", help="build the workspace, start its servers and write the prompt")
    starting.add_argument("data", type=Path)
    starting.add_argument("--side", choices=SIDES, required=True)
    starting.add_argument("--set", choices=("first", "second", "third", "fourth"), required=True)
    reporting = verbs.add_parser("report", help="print the figures")
    reporting.add_argument("--calls", action="store_true", help="print every call with its reply instead")
    stopping = verbs.add_parser("stop", help="end all that start began")
    for verb in (starting, reporting, stopping, verbs.add_parser("keep")):
        verb.add_argument("folder", type=Path)
    options = parser.parse_args()
    folder = options.folder.resolve()
    if options.verb == "start":
        start(options.data.resolve(), folder, options.side, options.set)
    elif not (folder / "trial.json").is_file():
        sys.exit(f"{folder} holds no trial. Give the folder that you gave to start.")
    elif options.verb == "report":
        report(folder, calls=options.calls)
    elif options.verb == "stop":
        print("Stopped." if keeper.stop(folder) else "It was not running.")
    else:
        keeper.keep(folder)


if __name__ == "__main__":
    main()
