"""Opens an export, whether it is one file, a folder or a zip, as a set of named files."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from capabilities.common.textio import ZIP_MAGIC, check_unpacked_size, read_bytes, read_sample

Files = dict[str, Callable[[], bytes]]  # by path inside the export; a file is read only when its value is called


def export_files(path: str, suffixes: tuple[str, ...], problems: list[str]) -> Files:
    """The file itself, whatever its name, or the files of a folder or zip that end in one of the suffixes."""
    if os.path.isdir(path):
        return _folder_files(path, suffixes, problems)
    if read_sample(path).startswith(ZIP_MAGIC):
        return _zip_files(path, suffixes)
    return {os.path.basename(path): partial(read_bytes, path)}


def _wanted(name: str, suffixes: tuple[str, ...]) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in Path(name).parts)
    return name.lower().endswith(suffixes) and not hidden


def _folder_files(path: str, suffixes: tuple[str, ...], problems: list[str]) -> Files:
    """Any of its files may be gzipped, and together they are under one limit."""
    from documents.folders import IGNORED, SECRETS, guarded_folder, walk

    folder = guarded_folder(path)
    contents = walk(folder, lambda name: _wanted(name, (*suffixes, "/")))
    for name, reason in contents.left_out.items():
        if reason not in (IGNORED, SECRETS) and _wanted(name, (*suffixes, "/")):
            problems.append(f"Not read: {name} ({reason})")
    if contents.is_cut:
        problems.append("Not read: the deeper folders, since there are too many files")
    sizes = dict(contents.files)
    total = sum(sizes.values())
    check_unpacked_size(path, total)

    def read(name: str) -> bytes:
        nonlocal total
        data = read_bytes(folder / name)
        total += len(data) - sizes[name]
        sizes[name] = len(data)
        check_unpacked_size(path, total)
        return data

    return {name: partial(read, name) for name in sorted(sizes)}


def _zip_files(path: str, suffixes: tuple[str, ...]) -> Files:
    from capabilities.common.archives import Archive

    archive = Archive(path)
    names = [name for name in archive.sizes if _wanted(name, suffixes)]
    archive.reserve(names)
    return {name: partial(archive.read, name) for name in names}
