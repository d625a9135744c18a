"""Runs git so that it only reads: whatever a repository's settings say, it starts no program and fetches nothing."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

from capabilities.common.errors import ToolError
from capabilities.common.textio import LENIENT

CHUNK_BYTES = 1 << 16
SETTINGS = (
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    "core.quotePath=false",
    "log.diffMerges=separate",  # `remerge` would run merge drivers
    "log.follow=false",
    "log.showSignature=false",  # which would run gpg.program
    "mailmap.file=",  # these two can name any file, whose text then shows as authors' names
    "mailmap.blob=",
)
FILTER_OFF = ("clean=", "smudge=", "process=", "required=false")
VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "",  # a partial clone would fetch what it lacks, by a program of its own choosing
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",  # patterns match three times as fast
}
# For every command that compares. A submodule has settings of its own, so git must not look inside one.
PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short", "--ignore-submodules=dirty")


class GitError(ToolError):
    """Git ended with a failure."""


class Git:
    """Git, at the top of one repository."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self.settings = list(SETTINGS)
        entries = (entry.partition("\n") for entry in self.fields("config", "--list", "-z"))
        self.config = {key: value for key, _, value in entries}
        for driver in {key.rpartition(".")[0] for key in self.config if key.startswith("filter.")}:
            if "=" in driver:
                raise ToolError(f"The git settings of {top} have a filter that cannot be turned off. Remove {driver}.")
            self.settings += [f"{driver}.{setting}" for setting in FILTER_OFF]

    def chunks(self, *words: str) -> Generator[bytes, None, None]:
        """A command's output as it comes. Git is stopped if the reader leaves early."""
        settings = [word for setting in self.settings for word in ("-c", setting)]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        with tempfile.TemporaryFile() as errors:
            try:
                process = subprocess.Popen(
                    ["git", "--no-pager", "-C", str(self.top), *settings, *words],
                    env=inherited | VARIABLES,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                )
            except FileNotFoundError:
                raise ToolError("git is not installed, or not on PATH. Install it, and ask again.") from None
            with process:
                assert process.stdout
                try:
                    while chunk := os.read(process.stdout.fileno(), CHUNK_BYTES):
                        yield chunk
                except GeneratorExit:
                    process.kill()
                    raise
            if process.returncode:
                errors.seek(0)
                raise GitError("git: " + " ".join(errors.read().decode(errors="replace").split()))

    def text(self, *words: str) -> str:
        return os.fsdecode(b"".join(self.chunks(*words))).removesuffix("\n")

    def fields(self, *words: str) -> Iterator[str]:
        """The output of a command with `-z`, decoded as file names are."""
        rest = b""
        with closing(self.chunks(*words)) as chunks:
            for chunk in chunks:
                *whole, rest = (rest + chunk).split(b"\0")
                yield from map(os.fsdecode, whole)


def readable(field: str) -> str:
    """A field as text to show, whatever its bytes were."""
    return field if field.isascii() else os.fsencode(field).decode("utf-8", LENIENT)
