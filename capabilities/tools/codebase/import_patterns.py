"""Finds the imports of JavaScript, TypeScript, Go, Rust and Java source."""

from __future__ import annotations

import re
from collections.abc import Iterator

from codebase.outline import EVERYTHING, Call, Import, Symbol
from codebase.source import Source

MODULE = r'"(?P<module> {1,500})"'  # a blanked string
SCRIPT_IMPORTS = (
    rf"\b(?:import|export)\b(?: type\b)?(?P<names>[\w$\s,*]{{0,200}}(?:\{{[^{{}}]*\}}\s*)?)\bfrom\s*{MODULE}",
    rf"\bimport(?P<names>) ?{MODULE}",
    rf"(?:\b(?:const|let|var|import) (?P<names>[\w$]+|\{{[^{{}}]*\}})\s*= (?:await )?)?\b(?:require|import)\({MODULE}\)"
    r"(?:\.(?P<member>[\w$]+))?",
)
SCRIPT_NAME = re.compile(r"(?:\btype\s+)?([\w$]+|\*)(?:(?:\s+as\s+|\s*:\s*)([\w$]+))?")
DEFAULT_EXPORT = re.compile(
    r"\b(?:export default|module\.exports =) (?:async |abstract )?(?:function\*? ?|class |new )?([\w$]+)"
)
DEFAULT = "default"
THIS_FILE = ""  # as a module: a default export is a second name for one of the file's own symbols


def find_imports(source: Source, symbols: list[Symbol], calls: list[Call]) -> list[Import]:
    if source.language == "rust":
        return sorted(_rust(source, symbols, calls))
    return sorted({"javascript": _script, "go": _go, "java": _java}[source.language](source))


def _script(source: Source) -> Iterator[Import]:
    for pattern in SCRIPT_IMPORTS:
        for match in re.finditer(pattern, source.code):
            line, module = source.line(match.start()), source.written(match, "module")
            whole, _, braced = (match["names"] or "").partition("{")
            member = match.groupdict().get("member") or ""
            for name, alias in SCRIPT_NAME.findall(whole):
                yield Import(line, module, member, alias or name)
            for name, alias in SCRIPT_NAME.findall(braced):
                yield Import(line, module, name, alias or name)
            if not re.search(SCRIPT_NAME, whole + braced):
                yield Import(
                    line, module, "", EVERYTHING if source.code.endswith("exports = ", 0, match.start()) else ""
                )
    for match in DEFAULT_EXPORT.finditer(source.code):
        yield Import(source.line(match.start()), THIS_FILE, match[1], DEFAULT)


def _go(source: Source) -> Iterator[Import]:
    one_import = re.compile(rf"(?:(?P<alias>\w{{1,80}}|\.) )?{MODULE}")
    for block in re.finditer(r"^import ?(\([^()]*\)|.*)", source.code, re.MULTILINE):
        for match in one_import.finditer(source.code, *block.span(1)):
            module = source.written(match, "module")
            local = match["alias"] or re.sub(r"/v\d+$", "", module).rpartition("/")[2]
            yield Import(source.line(match.start()), module, "", EVERYTHING if local == "." else local)


def _java(source: Source) -> Iterator[Import]:
    for match in re.finditer(r"\bimport (?:static )?([\w.]+?)(\.\*)?;", source.code):
        local = EVERYTHING if match[2] else match[1].rpartition(".")[2]
        yield Import(source.line(match.start()), match[1], "", local)


def _rust(source: Source, symbols: list[Symbol], calls: list[Call]) -> Iterator[Import]:
    """`mod` and `use` lines, and calls by a full path. Modules are written with dots."""
    for match in re.finditer(r"\bmod (\w+);", source.code):
        yield Import(source.line(match.start()), f"self.{match[1]}", "", match[1])
    inline_modules = [symbol for symbol in symbols if symbol.kind == "module"]
    for match in re.finditer(r"\buse ([\w\s:{},*]{1,5000});", source.code):
        line = source.line(match.start())
        inline = any(module.first <= line <= module.last for module in inline_modules)
        for path, local in _use_paths(re.sub(r"^super\b", "self", match[1]) if inline else match[1]):
            yield Import(line, path, "", local)
    by_path = {call.receiver: call.line for call in calls if call.receiver.partition(".")[0] in ("crate", "super")}
    yield from (Import(line, path, "", path) for path, line in by_path.items())


def _use_paths(tree: str) -> Iterator[tuple[str, str]]:
    """Flattens `a::{b, c::{self, d as e}}` into paths, each with its local name."""
    prefixes: list[list[str]] = [[]]
    for item, mark in re.findall(r"([^{},]*)([{},]|\Z)", tree):
        written, _, alias = item.partition(" as ")
        path = prefixes[-1] + re.findall(r"\w+|\*", written)
        if mark == "{":
            prefixes.append(path)
        elif path != prefixes[-1]:
            whole = path[:-1] if path[-1] in ("self", EVERYTHING) and path[:-1] else path
            yield ".".join(whole), alias.strip() or (EVERYTHING if path[-1] == EVERYTHING else whole[-1])
        if mark == "}" and len(prefixes) > 1:
            prefixes.pop()
