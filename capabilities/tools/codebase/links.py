"""Works out which of the project's files an import means."""

from __future__ import annotations

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from capabilities.common.errors import ToolError
from capabilities.common.textio import read_text
from codebase.outline import EVERYTHING, Import

SCRIPT_ENDINGS = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts")
LANGUAGES = {".py": "python", ".pyi": "python", ".go": "go", ".rs": "rust", ".java": "java"}
LANGUAGES.update(dict.fromkeys(SCRIPT_ENDINGS, "javascript"))
STANDARD_LIBRARY = os.path.dirname(os.__file__)
RUST_ROOTS = ("lib.rs", "main.rs")

Targets = list[tuple[str, str]]  # files, each with the dotted name that is wanted from it, if any


class Link(NamedTuple):
    """An import, resolved. The target is "" when it is not in the project."""

    line: int
    module: str
    target: str
    name: str
    local: str


def language_of(path: str) -> str:
    return LANGUAGES.get(posixpath.splitext(path)[1], "")


class Linker:
    """Resolves imports by the layout of the files alone. Of build settings it reads only go.mod."""

    def __init__(self, root: Path, paths: Iterable[str]) -> None:
        self.root, self.paths = root, set(paths)
        self.by_name: dict[str, list[str]] = defaultdict(list)
        self.by_folder: dict[str, list[str]] = defaultdict(list)
        for path in sorted(self.paths):
            folder, name = posixpath.split(path)
            self.by_name[name].append(path)
            self.by_folder[folder].append(path)
        self.go_modules = dict(self._go_modules())

    def links(self, path: str, imports: Iterable[Import]) -> Iterator[Link]:
        resolvers = {"python": self._python, "go": self._go, "rust": self._rust, "java": self._java}
        resolve = resolvers.get(language_of(path), self._script)
        for wanted in imports:
            for target, name in resolve(path, wanted) or [("", "")]:
                yield Link(wanted.line, wanted.module, target, name, wanted.local)

    def _first(self, candidates: Iterable[str]) -> str:
        return next((path for path in map(posixpath.normpath, candidates) if path in self.paths), "")

    def _ending_with(self, tail: str, importer: str) -> list[tuple[str, str]]:
        """The files whose paths end so, each with the folder that comes before; nearest to the importer first."""
        named = self.by_name.get(posixpath.basename(tail), [])
        found = [(path, path.removesuffix(tail)) for path in named if f"/{path}".endswith(f"/{tail}")]
        return sorted(found, key=lambda pair: (-len(os.path.commonprefix([pair[1], importer])), len(pair[1])))

    def _python(self, path: str, wanted: Import) -> Targets:
        dotted = wanted.module.lstrip(".")
        level, parts = len(wanted.module) - len(dotted), dotted.split(".") if dotted else []
        if wanted.name and (submodule := self._python_module(path, level, [*parts, wanted.name])):
            return [(submodule, "")]
        module = self._python_module(path, level, parts)
        return [(module, "" if wanted.name == EVERYTHING else wanted.name)] if module else []

    def _python_module(self, path: str, level: int, parts: list[str]) -> str:
        if level:
            stem = posixpath.join(path, *[".."] * level, *parts)
            return self._first([f"{stem}/__init__.py", *([f"{stem}.py", f"{stem}.pyi"] if parts else [])])
        if parts[0] == self.root.name and "__init__.py" in self.paths:  # the root is itself the package
            return self._python_module("__init__.py", 1, parts[1:])
        stem = "/".join(parts)
        found = self._ending_with(f"{stem}/__init__.py", path) + self._ending_with(f"{stem}.py", path)
        importable = [(file, base) for file, base in found if not base or f"{base}__init__.py" not in self.paths]
        above = [(len(base), file) for file, base in importable if path.startswith(base)]
        if above:
            return max(above)[1]
        return importable[0][0] if importable and not _is_standard(parts[0]) else ""

    def _script(self, path: str, wanted: Import) -> Targets:
        module = wanted.module
        if not module:
            return [(path, wanted.name)]
        if module.startswith("."):
            stems = [posixpath.join(path, "..", module)]
        elif module.startswith(("@/", "~/", "src/")):  # the customary names for a package's source folder
            rest = module.partition("/")[2]
            stems = [posixpath.join(folder, source, rest) for folder in _folders_above(path) for source in ("src", "")]
        else:
            return []
        target = self._first(candidate for stem in stems for candidate in _script_files(stem))
        return [(target, wanted.name)] if target else []

    def _go_modules(self) -> Iterator[tuple[str, str]]:
        for path in self.by_name.get("go.mod", []):
            try:
                settings = read_text(self.root / path)
            except (ToolError, OSError):
                continue  # the index reports it
            if match := re.search(r'^module\s+"?([^\s"]+)', settings, re.MULTILINE):
                yield match[1], posixpath.dirname(path)

    def _go(self, path: str, wanted: Import) -> Targets:
        module = max((name for name in self.go_modules if f"{wanted.module}/".startswith(f"{name}/")), default="")
        if not module:
            return []
        folder = (self.go_modules[module] + wanted.module.removeprefix(module)).lstrip("/")
        files = self.by_folder.get(folder, [])
        return [(file, "") for file in files if file.endswith(".go") and not file.endswith("_test.go")]

    def _java(self, path: str, wanted: Import) -> Targets:
        parts = wanted.module.split(".")
        for length in range(len(parts), 1, -1):
            if found := self._ending_with("/".join(parts[:length]) + ".java", path):
                return [(found[0][0], ".".join(parts[length - 1 :]))]
        if wanted.local != EVERYTHING:
            return []
        folders = [folder for folder in self.by_folder if f"/{folder}".endswith("/" + "/".join(parts))]
        return [(file, "") for folder in folders for file in self.by_folder[folder] if file.endswith(".java")]

    def _rust(self, path: str, wanted: Import) -> Targets:
        parts = wanted.module.split(".")
        own_folder = posixpath.basename(path) in (*RUST_ROOTS, "mod.rs")
        folder = posixpath.dirname(path) if own_folder else path.removesuffix(".rs")
        if parts[0] == "crate":
            roots = (posixpath.join(above, name) for above in _folders_above(path) for name in RUST_ROOTS)
            folder, parts = posixpath.dirname(self._first(roots) or path), parts[1:]
        elif parts[0] in ("self", "super"):
            while parts and parts[0] in ("self", "super"):
                folder = posixpath.dirname(folder) if parts.pop(0) == "super" else folder
        elif not self._rust_module(posixpath.join(folder, parts[0])):
            folder = self._rust_crate(parts.pop(0))
            if not folder:
                return []
        for length in range(len(parts), -1, -1):
            if target := self._rust_module(posixpath.join(folder, *parts[:length])):
                return [(target, ".".join(parts[length:]))]
        return []

    def _rust_module(self, stem: str) -> str:
        return self._first([f"{stem}.rs", *(posixpath.join(stem, name) for name in ("mod.rs", *RUST_ROOTS))])

    def _rust_crate(self, name: str) -> str:
        """The source folder of the library crate whose own folder has this name."""
        for path in self.by_name.get("lib.rs", []):
            if (self.root / path).parent.parent.name.replace("-", "_") == name:
                return posixpath.dirname(path)
        return ""


def _is_standard(module: str) -> bool:
    return os.path.exists(f"{STANDARD_LIBRARY}/{module}.py") or os.path.isdir(f"{STANDARD_LIBRARY}/{module}")


def _folders_above(path: str) -> Iterator[str]:
    while path:
        path = posixpath.dirname(path)
        yield path


def _script_files(stem: str) -> list[str]:
    """What a module name may stand for. TypeScript names `a.ts` as `a.js`."""
    bare = re.sub(r"\.[cm]?jsx?$", "", stem)
    return [stem, *(base + ending for base in (bare, f"{stem}/index") for ending in (*SCRIPT_ENDINGS, ".d.ts"))]
