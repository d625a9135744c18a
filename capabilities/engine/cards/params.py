"""The line `name (notes): meaning`, which describes a tool's parameter or a field of a digest."""

from __future__ import annotations

import re
from dataclasses import replace

from capabilities.engine.cards.model import PLACE_TYPES, UNBOUNDED, Param
from capabilities.engine.cards.values import MOMENT_TYPES, literal

TYPES = ("text", "integer", "number", "boolean", "list", "json", "url", "path", *MOMENT_TYPES)
OTHER_NAMES = {"string": "text", "int": "integer", "float": "number", "bool": "boolean", "array": "list"}
BOUND = r"[-+]?(?:\d{1,30}(?:\.\d{1,30})?|\.\d{1,30})(?:[eE][-+]?\d\d?)?"
RANGE = re.compile(rf"({BOUND}) *\.\. *({BOUND})")
LINE = re.compile(r'([^(:]+)(?:\(((?:"[^"]*"|[^)"])*)\)[`*\s]*)?(?::(.*))?', re.DOTALL)
NOTE = re.compile(r'(?:"[^"]*"|[^,"])+')
WORD_AND_REST = re.compile(r"([^\s:=]*)[\s:=]*(.*)", re.DOTALL)


def unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if re.fullmatch(r""""[^"]*"|'[^']*'|`[^`]*`|“[^”]*”""", text) else text


def apply_type(param: Param, kind: str) -> None:
    """`path, url` takes either, and `list` with one of those, a date or a time takes several."""
    if kind in PLACE_TYPES:
        param.from_goal.append(kind)
    if {kind, param.type} & set(MOMENT_TYPES) and "list" in (kind, param.type):
        param.type = "list"
    elif not param.is_place:
        param.type = kind
    elif "list" in (kind, param.type):
        param.type = "list"
    else:
        param.type = "path" if "path" in param.from_goal else "url"


def apply_keyword(param: Param, note: str) -> bool:
    """Apply a note that is a fixed word or two, and say whether it was one."""
    keyword = OTHER_NAMES.get(note.lower(), " ".join(note.lower().split()))
    if keyword in TYPES:
        apply_type(param, keyword)
    elif keyword == "from goal":
        param.from_goal.append("goal")
    elif keyword in ("required", "optional"):
        param.required = keyword == "required"
    else:
        return False
    return True


def apply_note(param: Param, note: str) -> None:
    if apply_keyword(param, note):
        return
    word, rest = WORD_AND_REST.findall(note)[0]
    bounds = RANGE.fullmatch(note)
    if word.lower() == "default" and rest:
        param.default = unquoted(rest)
    elif word.lower() in ("alias", "aliases"):
        param.aliases += rest.split()
    elif bounds and float(bounds[1]) <= float(bounds[2]):
        param.bounds = (float(bounds[1]), float(bounds[2]))
    elif "|" in note:
        param.choices = [unquoted(choice) for choice in note.split("|") if choice.strip()]
    else:
        known = f"{', '.join(TYPES)}, a|b|c, 1..200, required, default X, alias a b, from goal"
        raise ValueError(f"unknown note {note!r}: the notes are {known}")


def parse_param(line: str) -> Param:
    """Read one line, or raise a ValueError that says how to write it."""
    match = LINE.fullmatch(line)
    if not match:
        raise ValueError(f"write this as `- name (notes): meaning`, not {line!r}")
    param = Param(match[1].strip("`* \t"), meaning=(match[3] or "").strip("* \t"))
    for note in NOTE.findall(match[2] or ""):
        if note.strip():
            apply_note(param, note.strip())
    if param.type == "text" and param.bounds != UNBOUNDED:
        param.type = "integer" if all(bound.is_integer() for bound in param.bounds) else "number"
    if isinstance(param.default, str):
        param.default = literal(param, param.default)
    return param


def parse_field(name: str, line: str) -> Param:
    """A field of a brief. Hosts write these freely, so what is no note, as in `price (in euros)`, is its meaning."""
    try:
        return replace(parse_param(line), name=name)
    except ValueError:
        return Param(name, meaning=line.partition(name)[2].strip())
