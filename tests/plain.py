"""Finds code that was packed to save lines. Given files, it prints what it finds in them."""

import ast
import sys
from pathlib import Path

MAX_DECISIONS = 12  # in one function, with those inside its expressions
BRANCHES = (ast.If, ast.IfExp, ast.For, ast.While, ast.ExceptHandler)
ROUTING_METHOD = "route"  # of the HTTP handler, which is one `if` for each route


def decisions_in(function):
    count = 0
    for node in ast.walk(function):
        if isinstance(node, BRANCHES):
            count += 1
        elif isinstance(node, ast.BoolOp):
            count += len(node.values) - 1
        elif isinstance(node, ast.comprehension):
            count += len(node.ifs) + 1
    return count


def binds_several(node):
    """`a, b = x, y`. A swap is one thing."""
    if not isinstance(node, ast.Assign) or {type(node.targets[0]), type(node.value)} != {ast.Tuple}:
        return False
    names, values = ({ast.unparse(item) for item in side.elts} for side in (node.targets[0], node.value))
    return names != values


def multiplies_by_condition(node):
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Mult):
        return False
    return isinstance(node.right, ast.Compare) or isinstance(getattr(node.right, "op", None), ast.Not)


def is_tangled(node, path):
    is_exempt = path.name == "server.py" and getattr(node, "name", "") == ROUTING_METHOD
    return isinstance(node, ast.FunctionDef) and not is_exempt and decisions_in(node) > MAX_DECISIONS


def faults_of(node, path):
    return {
        "several names bound in one statement": binds_several(node),
        "an expression as a statement": isinstance(node, ast.Expr)
        and isinstance(node.value, (ast.IfExp, ast.BoolOp, ast.Tuple)),
        "an if inside a for's head": isinstance(node, ast.For) and isinstance(node.iter, (ast.IfExp, ast.GeneratorExp)),
        "a chain of conditional expressions": isinstance(node, ast.IfExp) and isinstance(node.orelse, ast.IfExp),
        "a product with a condition": multiplies_by_condition(node),
        "too many decisions": is_tangled(node, path),
    }


def packed_places(path):
    nodes = ast.walk(ast.parse(path.read_text("utf-8")))
    return [f"{path}:{node.lineno}: {fault}" for node in nodes for fault, has in faults_of(node, path).items() if has]


if __name__ == "__main__":
    for name in sys.argv[1:]:
        for place in packed_places(Path(name)):
            print(place)
