"""The line `name (notes): meaning`, which describes a tool's parameter or a field of a digest."""

from __future__ import annotations

import json
import re
from typing import Any

Json = dict[str, Any]

TYPES = ("text", "integer", "number", "boolean", "list", "json", "url", "path")
OTHER_NAMES = {"string": "text", "int": "integer", "float": "number", "bool": "boolean", "array": "list"}
BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
UNBOUNDED = (-1e300, 1e300)  # JSON has no infinity
NUMBER = r"[-+]?(?:\d{1,30}(?:\.\d{1,30})?|\.\d{1,30})(?:[eE][-+]?\d\d?)?"
LINE = re.compile(r'([^(:]+)(?:\(((?:"[^"]*"|[^)"])*)\)[`*\s]*)?(?::(.*))?', re.DOTALL)


def unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if re.fullmatch(r""""[^"]*"|'[^']*'|`[^`]*`|“[^”]*”""", text) else text


def new_param(name: str, kind: str = "text", meaning: str = "") -> Json:
    """A parameter as the server loads it. `from_goal` lists what a goal can give it: a url, a path, or itself."""
    param: Json = {"name": name, "type": kind, "meaning": meaning, "bounds": UNBOUNDED, "default": None}
    return param | {"required": False, "choices": [], "aliases": [], "from_goal": [kind] * (kind in ("url", "path"))}


def literal(param: Json, text: str) -> Any:
    """A value as a card writes it, in the parameter's type."""
    kind, (low, high) = param["type"], param["bounds"]
    if param["choices"]:
        if text in param["choices"]:
            return text
    elif kind == "boolean":
        if text.lower() in BOOLEANS:
            return BOOLEANS[text.lower()]
    elif kind in ("integer", "number"):
        digits = re.sub(r"(?<=\d)[,_](?=\d{3}\b)", "", text)  # as in 24,000
        if re.fullmatch(r"[-+]?\d{1,30}" if kind == "integer" else NUMBER, digits) and low <= float(digits) <= high:
            return int(digits) if digits.lstrip("+-").isdigit() else float(digits)
    elif kind == "json" or (kind == "list" and text.startswith("[")):
        try:
            return json.loads(json.dumps(json.loads(text), allow_nan=False))
        except (ValueError, RecursionError):
            pass
    else:
        return [item.strip() for item in text.split(",")] if kind == "list" else text
    wanted = " or ".join(param["choices"]) or {"boolean": "true or false", "integer": "a whole number"}.get(kind, kind)
    limits = f" from {low:g} to {high:g}" if high < UNBOUNDED[1] else ""
    raise ValueError(f"{param['name']} must be {wanted}{limits}, not {text!r}")


def apply_note(param: Json, note: str) -> None:
    word, rest = (*re.split(r"[\s:=]+", note, maxsplit=1), "")[:2]
    lowered = OTHER_NAMES.get(note.lower(), " ".join(note.lower().split()))
    bounds = re.fullmatch(rf"({NUMBER}) *\.\. *({NUMBER})", note)
    if lowered in TYPES:
        param["from_goal"] += [lowered] * (lowered in ("url", "path"))
        param["type"] = "path" if "path" in param["from_goal"] else lowered  # `path, url` takes either
    elif lowered == "from goal":
        param["from_goal"].append("goal")
    elif lowered in ("required", "optional"):
        param["required"] = lowered == "required"
    elif word.lower() == "default" and rest:
        param["default"] = unquoted(rest)
    elif word.lower() in ("alias", "aliases"):
        param["aliases"] += rest.split()
    elif bounds and float(bounds[1]) <= float(bounds[2]):
        param["bounds"] = (float(bounds[1]), float(bounds[2]))
    elif "|" in note:
        param["choices"] = [unquoted(choice) for choice in note.split("|") if choice.strip()]
    else:
        known = f"{', '.join(TYPES)}, a|b|c, 1..200, required, default X, alias a b, from goal"
        raise ValueError(f"unknown note {note!r}: the notes are {known}")


def parse_param(line: str) -> Json:
    """Read one line, or raise a ValueError that says how to write it."""
    if not (match := LINE.fullmatch(line)):
        raise ValueError(f"write this as `- name (notes): meaning`, not {line!r}")
    param = new_param(match[1].strip("`* \t"), meaning=(match[3] or "").strip("* \t"))
    for note in re.findall(r'(?:"[^"]*"|[^,"])+', match[2] or ""):
        if note.strip():
            apply_note(param, note.strip())
    if param["type"] == "text" and param["bounds"] != UNBOUNDED:
        param["type"] = "integer" if all(bound.is_integer() for bound in param["bounds"]) else "number"
    if param["default"] is not None:
        param["default"] = literal(param, param["default"])
    return param


def parse_field(name: str, line: str) -> Json:
    """A field of a brief. Hosts write these freely, so what is no note, as in `price (in euros)`, is its meaning."""
    try:
        return parse_param(line) | {"name": name}
    except ValueError:
        return new_param(name, meaning=line.partition(name)[2].strip())


def signature(name: str, params: list[Json], write: bool = False) -> str:
    """A tool on one line, such as `list_commits(path?, limit?:integer)`."""
    words = []
    for param in params:
        kind = "|".join(param["choices"]) or ("" if param["type"] in ("text", "url", "path") else param["type"])
        words.append(param["name"] + ("" if param["required"] else "?") + (kind and f":{kind}"))
    return f"{name}({', '.join(words)}){' [write]' if write else ''}"
