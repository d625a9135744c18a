"""Opens an export, whether it is one file, a folder or a zip, as a set of named files."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from capabilities.common.errors import ToolError
from capabilities.common.guards import is_secret
from capabilities.common.textio import open_bytes

MAX_BYTES = 512 * 1024 * 1024  # unpacked, in all: what is read from an export is held in memory
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")

Files = dict[str, Callable[[], bytes]]  # by path inside the export; a file is read only when its value is called


def export_files(path: str, suffixes: tuple[str, ...]) -> Files:
    """The file itself, whatever its name, or the files of a folder or zip that end in one of the suffixes."""
    if os.path.isdir(path):
        return _folder_files(Path(path), suffixes)
    with open_bytes(path) as file:
        zipped = file.read(4) in ZIP_MAGIC
    return _zip_files(path, suffixes) if zipped else {os.path.basename(path): partial(_read, path)}


def _read(path: str | Path) -> bytes:
    with open_bytes(path) as file:
        data = file.read(MAX_BYTES + 1)
    _check_size(path, len(data))
    return data


def _check_size(path: str | Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ToolError(f"{path} holds more than {MAX_BYTES >> 20} MB of text. Name a part of it.")


def _wanted(name: str, suffixes: tuple[str, ...]) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in Path(name).parts)
    return name.lower().endswith(suffixes) and not hidden


def _folder_files(folder: Path, suffixes: tuple[str, ...]) -> Files:
    """Links are not followed: they could lead out of the roots."""
    paths = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and not is_secret(Path(parent, name))]
        paths += [Path(parent, name) for name in names if _wanted(name, suffixes)]
    paths = [path for path in sorted(paths) if path.is_file() and not path.is_symlink() and not is_secret(path)]
    _check_size(folder, sum(path.stat().st_size for path in paths))
    return {path.relative_to(folder).as_posix(): partial(_read, path) for path in paths}


def _zip_files(path: str, suffixes: tuple[str, ...]) -> Files:
    import zipfile
    import zlib

    damage = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)

    def read(member: zipfile.ZipInfo) -> bytes:
        try:
            return archive.read(member)
        except damage as error:
            raise ToolError(f"Cannot unpack {member.filename} from {path} ({error}). Unpack it yourself.") from None

    try:
        archive = zipfile.ZipFile(path)
    except damage as error:
        raise ToolError(f"{path} is a damaged zip file ({error}). Get a whole copy.") from None
    members = [member for member in archive.infolist() if _wanted(member.filename, suffixes)]
    _check_size(path, sum(member.file_size for member in members))
    return {member.filename: partial(read, member) for member in members}
