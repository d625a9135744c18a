"""Opens a SQLite file so that reading sees all that was committed, and leaves nothing beside the file."""

from __future__ import annotations

import shutil
import sqlite3
import tempfile
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.errors import Failure

READ_VERSION_OFFSET = 19  # in the file's header
WAL_VERSION = b"\x02"


def fingerprint(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


@dataclass(frozen=True)
class Unlocked:
    """A file that is read without locks, and its state when it was opened."""

    path: Path
    state: tuple[int, int]

    def check(self) -> None:
        if fingerprint(self.path) != self.state:
            raise Failure("tool_failed", f"{self.path.name} was changed while it was read. Try again.", retry=True)


def is_in_wal_mode(path: Path) -> bool:
    with open(path, "rb") as file:
        file.seek(READ_VERSION_OFFSET)
        return file.read(1) == WAL_VERSION


def connect(path: Path, options: str) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{path.as_uri()}?{options}", uri=True)
    connection.text_factory = lambda data: data.decode(errors="replace")
    return connection


def open_copy(path: Path, log: Path) -> sqlite3.Connection:
    """Open a copy of a database and its log. The copy has no name once it is open, so it goes with the process."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copyfile(path, Path(folder, path.name))
        shutil.copyfile(log, Path(folder, log.name))
        connection = connect(Path(folder, path.name), "mode=ro")
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
    return connection


def open_file(name: str) -> tuple[sqlite3.Connection, Unlocked | None]:
    """In WAL mode even a reader makes a log and an index if they are missing, and may not remove them again."""
    path = Path(name).resolve()
    log = Path(f"{path}-wal")
    if not is_in_wal_mode(path) or (log.exists() and Path(f"{path}-shm").exists()):
        return connect(path, "mode=ro"), None
    unlocked = Unlocked(path, fingerprint(path))
    if log.exists():
        return open_copy(path, log), unlocked
    return connect(path, "immutable=1"), unlocked  # no program has it open, and the file holds every commit
