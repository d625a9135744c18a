"""The versions of cards that can be had back: those that were deleted or replaced, and the shipped ones."""

from __future__ import annotations

import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.files import locked, write_whole
from capabilities.engine.cards.files import Expected, card_path, delete_card, replace_file
from capabilities.engine.cards.shipped import departed_from, follow_shipped, shipped_text

KEPT_FOLDER = "old-cards"  # in the artifacts folder, with a file NAME.MICROSECONDS for each version
SHIPPED_VERSION = "shipped"
MICROSECONDS = 10**6


@dataclass(frozen=True)
class Version:
    name: str
    version: str
    time: float | None = None  # when it was deleted or replaced


class Versions:
    def __init__(self, cards_folder: Path, artifacts: Path) -> None:
        self.cards_folder = cards_folder
        self.kept_folder = artifacts / KEPT_FOLDER

    def kept(self) -> list[Version]:
        """Newest first."""
        versions = []
        for path in self.kept_folder.glob("[!.]*"):
            stamp = path.suffix.removeprefix(".")
            if stamp.isdecimal():
                versions.append(Version(path.stem, stamp, int(stamp) / MICROSECONDS))
        return sorted(versions, key=lambda version: -int(version.version))

    def listing(self) -> list[Version]:
        return [*self.kept(), *(Version(name, SHIPPED_VERSION) for name in departed_from(self.cards_folder))]

    def keep(self, path: Path) -> None:
        self.kept_folder.mkdir(exist_ok=True)
        copy = self.kept_folder / f"{path.stem}.{int(time.time() * MICROSECONDS)}"
        write_whole(copy, path.read_bytes())
        shutil.copymode(path, copy)

    def delete(self, name: str, expected: Expected) -> None:
        delete_card(self.cards_folder, name, expected, self.keep)

    def kept_file(self, name: str, version: str) -> Path:
        """With no version, the newest."""
        for kept in self.kept():
            if kept.name == name and version in ("", kept.version):
                return self.kept_folder / f"{name}.{kept.version}"
        raise Failure("not_found", f"No such version of {name} is kept. GET /api/versions lists them.")

    def restore(self, name: str, version: str, expected: Expected) -> None:
        """The file that a version replaces is kept in its turn, so restoring again with no version undoes it."""
        path = card_path(self.cards_folder, name)
        with locked(self.cards_folder):
            expected.require(path)
            source = None if version == SHIPPED_VERSION else self.kept_file(name, version)
            data = source.read_bytes() if source else shipped_text(self.cards_folder, name)
            if path.is_file():
                self.keep(path)
            replace_file(path, data)
            if source:
                shutil.copymode(source, path)
                source.unlink()
            else:
                follow_shipped(self.cards_folder)  # which records it as unedited
