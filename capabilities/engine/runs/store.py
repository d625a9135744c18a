"""The artifacts folder: the runs of every process that shares a home, and the owner's key."""

from __future__ import annotations

import fcntl
import json
import os
import re
import shutil
import stat
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.files import append_line, log_lines, log_values, write_whole
from capabilities.common.guards import OWNER_KEY
from capabilities.common.jsondata import Json, dump, encode, from_json, to_json
from capabilities.common.tokens import clip
from capabilities.engine.digest import Digest, Tokens, as_text
from capabilities.engine.reading.request import Origin
from capabilities.engine.runs.events import ApprovalChanged, Event, ToolCalled

RECORD_FORMAT = 1  # of run.json; a change needs a migration
HANDLE_LENGTH = 8
MAX_PAGE = 2000  # runs
PRIVATE_FOLDER = 0o700
DAY_SECONDS = 86400


@dataclass
class RunRecord:
    """What run.json holds."""

    format: int
    handle: str
    started: float
    goal: str
    capability: str
    brief: Json
    digest: Digest | None  # None until the run ends
    seconds: float | None = None
    origin: Origin | None = None


@dataclass(frozen=True)
class Outline:
    """A run as the history lists it."""

    handle: str
    goal: str
    capability: str
    started: float
    seconds: float | None
    status: str
    code: str | None
    tokens: Tokens
    expands: list[int]  # the tokens of each


@dataclass(frozen=True)
class RunPage:
    runs: list[Outline]
    total: int


def is_live(raw: Path) -> bool:
    """The process that owns a run holds a lock on its raw file until the run ends, or the process does."""
    with open(raw, "rb") as file, suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return False
    return True


class RunStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.key_file = folder / OWNER_KEY
        self.last_key = os.urandom(24).hex()

    def secure(self) -> None:
        """Make sure that the folder is there, private, and marked by its key as one that no tool may open."""
        self.folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        if stat.S_IMODE(self.folder.stat().st_mode) != PRIVATE_FOLDER:  # as git makes it
            self.folder.chmod(PRIVATE_FOLDER)
        if not self.key_file.exists():
            with suppress(FileExistsError):
                write_whole(self.key_file, self.last_key.encode(), overwrite=False)

    def owner_key(self) -> str:
        """The key on disk. If that was deleted, the last one comes back, so that an open page goes on working."""
        self.secure()
        self.last_key = self.key_file.read_text().strip() or self.last_key
        return self.last_key

    def raw(self, handle: str) -> Path:
        return self.folder / handle / "raw"

    def save(self, record: RunRecord) -> None:
        write_whole(self.folder / record.handle / "run.json", encode(dump(record)))

    def enlist(self, handle: str) -> None:
        """The log of handles spares the history from listing every folder."""
        append_line(self.folder / "runs.jsonl", handle)

    def log_event(self, handle: str, event: Event) -> None:
        with suppress(OSError):  # a run reports a full disk itself
            append_line(self.folder / handle / "events.jsonl", event.flat())

    def log_expansion(self, handle: str, tokens: int) -> None:
        with suppress(OSError):  # only the page's sums miss it
            append_line(self.folder / handle / "expands.jsonl", tokens)

    def logged_events(self, handle: str) -> list[Event]:
        return [Event.load(data) for data in log_values(log_lines(self.folder / handle / "events.jsonl"))]

    def load(self, handle: str) -> RunRecord:
        """The record of any process's run. One whose process is gone gets an error for its digest."""
        try:
            if not re.fullmatch(rf"\w{{{HANDLE_LENGTH}}}", handle):
                raise ValueError(handle)
            live = is_live(self.raw(handle))  # asked first: a run stores its digest before it lets go
            data = json.loads((self.folder / handle / "run.json").read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            raise Failure("unknown_handle", f"No run has the handle {clip(handle, 12)!r}. Delegate again.") from None
        if data["format"] > RECORD_FORMAT:
            raise Failure("newer_format", f"A newer Waterline stored the run {handle}. Upgrade to open it.")
        record = from_json(RunRecord, data | {"digest": data["digest"] and Digest.load(data["digest"])})
        if "origin" in data:
            record.origin = from_json(Origin, data["origin"])
        if not live and not record.digest:
            record.digest = Digest.of_failure(self.cause_of_death(handle), handle, record.capability)
        return record

    def cause_of_death(self, handle: str) -> Failure:
        events = self.logged_events(handle)
        if any(from_json(ToolCalled, event.details).write for event in events if event.type == ToolCalled.TYPE):
            return Failure("outcome_unknown", "The run was cut short. Check whether its write took effect.")
        return Failure("interrupted", "The run was cut short. Delegate again.", retry=True)

    def events(self, record: RunRecord) -> list[Event]:
        """A run's events so far. Its digest is the last, even if its process died."""
        events = self.logged_events(record.handle)
        if record.digest:
            last_id = events[-1].id if events else 0
            ended = record.started + (record.seconds or 0)
            events.append(Event(last_id + 1, "digest", ended, to_json(record.digest)))
        return events

    def waiting_approval(self, handle: str) -> ApprovalChanged | None:
        """What a run of any process waits for, going by its log."""
        events = self.logged_events(handle)
        if events and events[-1].type == ApprovalChanged.TYPE:
            change = from_json(ApprovalChanged, {"url": ""} | events[-1].details)
            return change if change.state == "waiting" else None
        return None

    def describe(self, handle: str) -> Json:
        """All that is known of a run."""
        record = self.load(handle)
        digest = record.digest
        return to_json(record) | {
            "status": digest.status if digest else "pending",
            "code": digest and digest.code,
            "tokens": digest and digest.tokens,
            "events": [event.flat() for event in self.events(record)],
            "text": digest and as_text(digest),
        }

    def outline(self, handle: str) -> Outline:
        record = self.load(handle)
        digest = record.digest or Digest("pending")
        return Outline(
            handle=handle,
            goal=record.goal,
            capability=record.capability,
            started=record.started,
            seconds=record.seconds,
            status=digest.status,
            code=digest.code,
            tokens=digest.tokens,
            expands=log_values(log_lines(self.folder / handle / "expands.jsonl")),
        )

    def page(self, *, limit: int, offset: int) -> RunPage:
        """Runs, newest first."""
        lines = log_lines(self.folder / "runs.jsonl")[::-1]
        runs = []
        for handle in log_values(lines[offset : offset + min(limit, MAX_PAGE)]):
            with suppress(Failure, OSError):  # deleted since, or stored by a newer Waterline
                runs.append(self.outline(handle))
        return RunPage(runs, total=len(lines))

    def prune(self, days: float) -> int:
        """Delete the runs that ended and are older than this, and count them."""
        oldest = time.time() - days * DAY_SECONDS
        deleted = 0
        for path in self.folder.glob("*/run.json"):
            with suppress(Failure, OSError):  # another process may be pruning too
                record = self.load(path.parent.name)
                if record.started < oldest and record.digest:
                    shutil.rmtree(path.parent)
                    deleted += 1
        return deleted
