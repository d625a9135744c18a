"""Keeps a project's index in one SQLite file outside the project. The file is only ever replaced whole."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sqlite3
import sys
import tempfile
import time
import zlib
from pathlib import Path

from capabilities.common.files import drafting

CHUNK_BYTES = 1 << 20
CHECKSUM_BYTES = 4  # appended to the database; SQLite reads only as many pages as its header counts
ABANDONED_SECONDS = 3600  # a half-written file this old belongs to a process that was killed


class Cache:
    """A file that is damaged, or that another version of the code or of Python wrote, counts as absent."""

    def __init__(self, root: Path) -> None:
        folder = _private_folder()
        self.file = folder / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}.index" if folder else None
        sources = sorted(Path(__file__).parent.glob("*.py"))
        self.version = zlib.crc32(b"".join([sys.version.encode(), *map(Path.read_bytes, sources)]))

    def load(self) -> sqlite3.Connection | None:
        """The stored database, read-only."""
        if self.file:
            with contextlib.suppress(OSError, sqlite3.Error), open(self.file, "rb") as file:
                file.seek(-CHECKSUM_BYTES, os.SEEK_END)
                length, stored = file.tell(), file.read()
                # SQLite opens the file by name: if that is replaced meanwhile, it gets the newer whole one.
                if stored == self._checksum(file.fileno(), length):
                    return sqlite3.connect(f"{self.file.as_uri()}?immutable=1", uri=True)
        return None

    def save(self, database: sqlite3.Connection) -> bool:
        """Store a copy of the database, and say whether that worked."""
        if not self.file:
            return False
        try:
            self._sweep(self.file.parent)
            with drafting(self.file) as draft:
                with contextlib.closing(sqlite3.connect(draft)) as copy:
                    database.backup(copy)
                with open(draft, "ab+") as file:
                    file.write(self._checksum(file.fileno(), file.tell()))
        except (OSError, sqlite3.Error):
            return False
        return True

    def _checksum(self, descriptor: int, length: int) -> bytes:
        value = self.version
        for offset in range(0, length, CHUNK_BYTES):
            value = zlib.crc32(os.pread(descriptor, min(CHUNK_BYTES, length - offset), offset), value)
        return value.to_bytes(CHECKSUM_BYTES, "big")

    @staticmethod
    def _sweep(folder: Path) -> None:
        for scratch in folder.glob(".*.tmp*"):
            with contextlib.suppress(OSError):
                if time.time() - scratch.stat().st_mtime > ABANDONED_SECONDS:
                    scratch.unlink()


def _private_folder() -> Path | None:
    """The first of the user's cache and the temporary folder where only this user can read and write."""
    for parent, name in ((os.path.expanduser("~"), ".cache/waterline"), (None, f"waterline-cache-{os.getuid()}")):
        with contextlib.suppress(OSError):
            folder = Path(parent or tempfile.gettempdir(), name).absolute()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = folder.lstat()
            if status.st_uid == os.getuid() and not status.st_mode & 0o077 and os.access(folder, os.W_OK):
                if not (folder / ".gitignore").exists():
                    (folder / ".gitignore").write_text("*\n")  # a home folder may itself be a repository
                return folder
    return None
