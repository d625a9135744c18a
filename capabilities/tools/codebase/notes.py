"""Notes on a project, stored as markdown that a person can edit, each tied to files by their hashes.

---
format: 1
files:
- billing/tax.py sha256:5d41402abc4b2a76
---
Tax is rounded for each line, not on the total.
"""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from capabilities.common.errors import Failure, ToolError
from capabilities.common.files import ORDINARY, write_whole
from capabilities.common.guards import guard_path, real_path
from capabilities.common.textio import read_text

FOLDER = ".waterline/notes"
FORMAT = "1"
HASH_DIGITS = 16  # enough to notice any edit, and short enough to read past
MAX_NOTE_BYTES = 100_000  # a note is a finding; longer text belongs in the project's docs
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
TIE = re.compile(r"-\s+(.+?)(?:\ssha256:(\w+))?")
GONE, OFF_LIMITS = "is gone", "is off limits"


@dataclass
class Note:
    name: str
    text: str
    files: dict[str, str] = field(default_factory=dict)  # a path within the root, to its hash ("" if none was written)
    other_lines: list[str] = field(default_factory=list)  # what a person added to the front matter

    def markdown(self) -> str:
        ties = [f"- {path} sha256:{digest}" if digest else f"- {path}" for path, digest in self.files.items()]
        return "\n".join(["---", f"format: {FORMAT}", *self.other_lines, "files:", *ties, "---", self.text, ""])


def parse_note(name: str, markdown: str) -> Note:
    """Text without front matter is a note that is tied to nothing."""
    markdown = markdown.replace("\r\n", "\n").replace("\r", "\n")
    front = FRONT_MATTER.match(markdown)
    note, key = Note(name, markdown[front.end() if front else 0 :].strip()), ""
    for line in filter(str.strip, front[1].split("\n") if front else []):
        tie = TIE.fullmatch(line.strip())
        if key == "files" and tie:
            note.files[os.path.normpath(tie[1].strip("\"' "))] = tie[2] or ""
        elif tie or line.startswith((" ", "\t", "#")):
            note.other_lines.append(line)
        else:
            key, _, value = (part.strip() for part in line.partition(":"))
            if key == "format" and value.strip("\"'") != FORMAT:
                raise ToolError(f"it has format {value}, and this version of Waterline reads format {FORMAT}")
            if key == "files" and value not in ("", "[]"):
                raise ToolError("under `files:` each file needs a line of its own, such as `- src/app.py`")
            if key not in ("format", "files"):
                note.other_lines.append(line)
    return note


class Notebook:
    """The notes of one root."""

    def __init__(self, root: Path) -> None:
        self.root, self.folder = root, root / FOLDER

    def names(self) -> list[str]:
        self._check_folder()
        files = sorted(os.listdir(self.folder)) if self.folder.exists() else []
        return [name.removesuffix(".md") for name in files if name.endswith(".md") and not name.startswith(".")]

    def read(self, name: str) -> Note:
        file = self._file(name)
        try:
            if file.is_symlink():
                raise ToolError("it is a link")
            if file.stat().st_size > MAX_NOTE_BYTES:
                raise ToolError(f"it is over {MAX_NOTE_BYTES:,} bytes")
            return parse_note(name, read_text(file))
        except (ToolError, OSError) as error:
            raise ToolError(f"Cannot read {FOLDER}/{name}.md: {str(error).rstrip('.')}.") from error

    def read_all(self) -> tuple[list[Note], list[str]]:
        """The notes, and a message for each that cannot be read."""
        notes, problems = [], []
        for name in self.names():
            try:
                notes.append(self.read(name))
            except ToolError as error:
                problems.append(str(error))
        return notes, problems

    def save(self, note: Note, new: bool) -> None:
        """Replace the note's file in one step. A new note never takes the place of another."""
        file, data = self._file(note.name), note.markdown().encode(errors="replace")
        if len(data) > MAX_NOTE_BYTES:
            raise ToolError(f"A note holds at most {MAX_NOTE_BYTES:,} bytes. Shorten it, or split it in two.")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            write_whole(file, data, mode=ORDINARY, overwrite=not new)
        except OSError as error:
            if isinstance(error, FileExistsError) and error.filename2:
                raise ToolError(f'There is a note "{note.name}" already. Edit it, or choose another name.') from error
            raise ToolError(
                f"Cannot write in {FOLDER}: {error.strerror}. Notes need a root that is writable."
            ) from error

    def delete(self, name: str) -> None:
        self._file(name).unlink()

    def tie(self, written: str) -> tuple[str, str]:
        """A file's path within the root, and its hash."""
        file = self._allowed_file(written)
        if not file:
            raise ToolError(f"{written} is outside the project or may hold secrets. Tie the note to another file.")
        if not os.path.isfile(file):
            raise ToolError(f"{written} is not a file. Name files that exist, by their paths from the project's root.")
        return file.relative_to(self.root).as_posix(), _hash(file)

    def staleness(self, note: Note) -> str:
        """Why a note may no longer hold, or "" if all its files are as they were."""
        faults = {path: self._fault(path, digest) for path, digest in note.files.items()}
        reasons = ", ".join(f"{path} {fault}" for path, fault in faults.items() if fault)
        nowhere = all(fault in (GONE, OFF_LIMITS) for fault in faults.values())
        return reasons and f"stale{', points nowhere' * nowhere}: {reasons}"

    def _fault(self, path: str, digest: str) -> str:
        file = self._allowed_file(path)
        if not file:
            return OFF_LIMITS
        if not os.path.isfile(file):
            return GONE
        if not digest:
            return "has no hash"
        try:
            return "" if _hash(file) == digest[:HASH_DIGITS] else "changed"
        except OSError:
            return "cannot be read"

    def _allowed_file(self, written: str) -> Path | None:
        if not written.isprintable():
            return None
        try:
            return guard_path(self.root / written, [self.root])
        except Failure:
            return None

    def _file(self, name: str) -> Path:
        self._check_folder()
        if "/" in name or name.startswith("."):
            raise ToolError(f'"{name}" cannot name a note. Use a few words, such as tax-rounding.')
        return self.folder / f"{name}.md"

    def _check_folder(self) -> None:
        if real_path(self.folder) != self.folder:
            raise ToolError(f"{FOLDER} leads elsewhere through a link. Make it a plain folder.")


def _hash(file: Path) -> str:
    """Line ends do not count, so that a note stays fresh in a checkout on another system."""
    digest = hashlib.sha256()
    with open(file, encoding="latin-1") as stream:
        while chunk := stream.read(1 << 20):
            digest.update(chunk.encode("latin-1"))
    return digest.hexdigest()[:HASH_DIGITS]
