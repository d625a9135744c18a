"""Run one command without a shell, with its standard error merged into its output."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import signal
import sys
from typing import NoReturn

from capabilities.common.errors import ToolError
from given_paths import given_path
from script import run

QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
OPERATOR = re.compile(r"[|&;<>]+|\n")
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL | re.ASCII)


def split_command(command: str) -> list[str]:
    """The command's words. Quotes group them as in a shell; nothing is expanded."""
    if hidden := [character for character in command if not character.isprintable() and character not in "\t\n"]:
        raise ToolError(f"The command holds {hidden[0]!a}, which a person approving it cannot see. Take it out.")
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise ToolError(f"Cannot split the command into words: {str(error).lower()}. Check its quotes.") from error
    if operator := OPERATOR.search(QUOTED.sub("", command.strip())):
        raise ToolError(
            f"No shell is used, so {operator[0]!r} cannot work and nothing was run. Run one command at a time (all its "
            "output is kept and can be searched), put the steps in a script, or quote it if it is an argument."
        )
    return words


def become(words: list[str], folder: str) -> NoReturn:
    """Replace this process with the command, which thus keeps our process group and gives the exit status."""
    shown = shlex.join(words)
    environment = {**os.environ, "PYTHONUNBUFFERED": "1"}  # Python would hold its output back from a pipe
    while words and (assignment := ASSIGNMENT.fullmatch(words[0])):
        environment[assignment[1]], words = assignment[2], words[1:]
    if not words or not words[0]:
        raise ToolError("The command names no program. Give one, such as `make test`.")
    if words[0] == "cd":
        raise ToolError("No shell is used, so `cd` would do nothing. Give the folder as `folder`.")
    os.chdir(given_path(folder))
    print(f"$ {shown}", flush=True)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    errors = os.dup(sys.stderr.fileno())
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
    try:
        os.execvpe(words[0], words, environment)
    except OSError as error:
        os.dup2(errors, sys.stderr.fileno())
        raise ToolError(
            f"Cannot start {words[0]}: {error.strerror}. Name a program on PATH, or give its path."
        ) from error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", default=".", help="where to run it")
    parser.add_argument("command", help='the whole command as one argument, such as "CI=1 npm test"')
    options = parser.parse_args()
    become(split_command(options.command), options.folder)


if __name__ == "__main__":
    run(main)
