"""Outlines Python source with `ast`. Nothing is imported or run."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator

from capabilities.common.errors import ToolError
from codebase.outline import EXPRESSION, Call, Import, Outline, Symbol

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def outline_python(text: str) -> Outline:
    tree = _parse(text)
    imports: list[Import] = []
    calls: list[Call] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            calls += _call_of(node.func)
        elif isinstance(node, DEFINITIONS):
            calls += [call for decorator in node.decorator_list for call in _call_of(decorator)]
        elif isinstance(node, ast.Import):
            imports += [Import(node.lineno, alias.name, "", alias.asname or alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            imports += [Import(node.lineno, module, alias.name, alias.asname or alias.name) for alias in node.names]
    return Outline(list(_symbols(tree, "")), sorted(imports), sorted(calls))


def _parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as invalid escapes: the project's business, not ours
            return ast.parse(text)
    except SyntaxError as error:
        raise ToolError(f"syntax error at line {error.lineno or 1}") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise ToolError("Python's parser gave up") from error


def _symbols(scope: ast.AST, owner: str) -> Iterator[Symbol]:
    """Definitions in a module or class, under `if` and `try` too, but not those local to a function."""
    pending = list(ast.iter_child_nodes(scope))[::-1]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.ClassDef):
            yield _symbol(node, owner + node.name, "class")
            yield from _symbols(node, f"{owner}{node.name}.")
        elif isinstance(node, DEFINITIONS):
            yield _symbol(node, owner + node.name, "method" if owner else "function")
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            yield from (_symbol(node, owner + name, "variable") for name in _assigned_names(node))
        elif not isinstance(node, ast.expr):
            pending += list(ast.iter_child_nodes(node))[::-1]


def _symbol(node: ast.stmt, name: str, kind: str) -> Symbol:
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    return Symbol(name, kind, first, node.end_lineno or first)


def _assigned_names(node: ast.Assign | ast.AnnAssign) -> list[str]:
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    names = [name for target in targets for name in ast.walk(target) if isinstance(name, ast.Name)]
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _call_of(callee: ast.expr) -> list[Call]:
    if isinstance(callee, ast.Name):
        return [Call(callee.lineno, "", callee.id)]
    if not isinstance(callee, ast.Attribute):
        return []
    names, receiver = [], callee.value
    while isinstance(receiver, ast.Attribute):
        names.append(receiver.attr)
        receiver = receiver.value
    if isinstance(receiver, (ast.Constant, ast.JoinedStr)):
        return []  # `", ".join(...)` is never the project's method
    dotted = ".".join([receiver.id, *reversed(names)]) if isinstance(receiver, ast.Name) else EXPRESSION
    return [Call(callee.end_lineno or callee.lineno, dotted, callee.attr)]
