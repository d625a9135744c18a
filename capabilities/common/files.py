"""Files that other processes read while we write them: whole writes, logs of JSON lines, and locks."""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from capabilities.common.jsondata import dump, encode

PRIVATE = 0o600
ORDINARY = 0o666  # less the umask


@contextmanager
def drafting(path: Path, *, mode: int = PRIVATE, overwrite: bool = True) -> Iterator[Path]:
    """A draft that takes the file's place in one step if the block ends well, and is deleted if it does not."""
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        draft.touch(mode)
        yield draft
        if overwrite:
            os.replace(draft, path)
        else:
            os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes, *, mode: int = PRIVATE, overwrite: bool = True) -> None:
    """Write a file whole or not at all. Without `overwrite`, one that exists raises FileExistsError."""
    with drafting(path, mode=mode, overwrite=overwrite) as draft:
        draft.write_bytes(data)


def append_line(path: Path, value: object) -> None:
    """Add to a JSON Lines log. The line break goes first, so that a torn line cannot spoil the next."""
    with open(path, "ab", buffering=0) as file:
        file.write(encode("\n" + dump(value)))


def log_lines(path: Path) -> list[bytes]:
    """The lines of such a log, oldest first."""
    return path.read_bytes().split(b"\n")[1:] if path.exists() else []


def log_values(lines: Iterable[bytes]) -> list[Any]:
    """Those lines as values, less any that a crash or a full disk tore."""
    values = []
    for line in lines:
        with suppress(ValueError):
            values.append(json.loads(line))
    return values


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Take turns with every thread and process that changes this folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
