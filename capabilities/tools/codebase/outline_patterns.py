"""Outlines JavaScript, TypeScript, Go, Rust and Java with patterns. It knows brackets, but no types or macros."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from codebase.import_patterns import find_imports
from codebase.outline import EXPRESSION, Call, Outline, Symbol
from codebase.source import Source

NAME = r"(?P<name>[^\W\d][\w$]*|\$[\w$]*)"
START = r"(?:^|(?<=[{};]))[ \t]{0,80}"
GENERICS = r"(?:<[^();]{0,300}>)"
PARAMETERS = r"\((?:[^()]|\([^()]{0,300}\)){0,1000}\)"
EXPORT = rf"{START}(?:(?:export|default|declare|abstract|async) )*"
MEMBER = (
    rf"{START}(?:@[\w.]+(?:{PARAMETERS})? )*"
    r"(?:(?:public|private|protected|static|readonly|abstract|override|async|get|set) )*(?:\* ?)?#?"
)
FUNCTION_VALUE = (
    rf"(?=(?::[^=;\n]{{1,200}})? ?[=:]\s{{0,80}}(?:async\b ?)?"
    rf"(?:function\b|{GENERICS}?{PARAMETERS}(?::[^=;\n]{{1,200}})? ?=>|[\w$]+ ?=>))"
)
JAVA_TYPE = r"(?!(?:new|return|throw|record)\b)[\w.]+(?:<[^(){};]{0,300}>)?(?: ?\[\])*"
JAVA_MEMBER = (
    rf"{START}(?:@[\w.]+(?:{PARAMETERS})? )*"
    r"(?:(?:public|private|protected|static|final|abstract|default|native|synchronized|volatile|transient) +)*"
)

# Where a pattern counts: outside any function, directly in a type's body, or at the top of the file or a module.
OUTSIDE, IN_TYPE, TOP = "outside", "in type", "top"
# For each language: (kind, unless the pattern captures one; place; pattern). The first to find a name wins.
DEFINITIONS = {
    "javascript": [
        ("function", OUTSIDE, rf"{EXPORT}function\b ?\*? ?{NAME}"),
        ("", OUTSIDE, rf"(?:{EXPORT}|= )(?:const )?(?P<kind>class|interface|enum|namespace) (?!extends\b){NAME}"),
        ("type", OUTSIDE, rf"{EXPORT}type {NAME}(?= ?[=<])"),
        ("function", OUTSIDE, rf"{EXPORT}(?:const|let|var) {NAME}{FUNCTION_VALUE}"),
        ("function", OUTSIDE, rf"{START}(?:(?:module\.)?exports|(?P<owner>\w+)\.prototype)\.{NAME}{FUNCTION_VALUE}"),
        ("function", TOP, rf"{START}(?!module\.)(?P<owner>\w+)\.{NAME}{FUNCTION_VALUE}"),
        ("variable", TOP, rf"{EXPORT}(?:const|let|var) {NAME}\b(?! = require\()"),
        ("exports", TOP, rf"{START}(?:module\.exports =|export default)(?P<name>)(?= ?\{{)"),
        ("function", IN_TYPE, rf"{MEMBER}{NAME}(?=\??{GENERICS}? ?{PARAMETERS}\s{{0,80}}[{{:])"),
        ("function", IN_TYPE, rf"{MEMBER}{NAME}{FUNCTION_VALUE}"),
    ],
    "go": [
        ("function", TOP, rf"^func (?:\((?:\w+ )?\*?(?P<owner>\w+)(?:\[[\w, ]*\])?\) )?{NAME}"),
        ("", TOP, rf"^type {NAME}(?:\[[^\]\n]*\])? (?P<kind>struct|interface)\b"),
        ("type", TOP, rf"^type {NAME}"),
        ("variable", TOP, rf"^(?:var|const) {NAME}"),
        ("group", TOP, r"^(?:var|const|type)(?P<name>)(?= \()"),
        ("function", IN_TYPE, rf"^\t{NAME}(?=\()"),
        ("", TOP, rf"^\t{NAME} +(?P<kind>struct|interface)\b"),
        ("variable", TOP, rf"^\t{NAME}"),
    ],
    "rust": [
        ("function", OUTSIDE, rf"\bfn {NAME}"),
        ("", OUTSIDE, rf"\b(?P<kind>struct|enum|trait|union|type) {NAME}"),
        ("module", OUTSIDE, rf"\bmod {NAME}(?= ?\{{)"),
        ("macro", OUTSIDE, rf"\bmacro_rules! ?{NAME}"),
        ("variable", OUTSIDE, rf"(?<![<,*'] )(?<![<*'])\b(?:const|static) (?:mut )?{NAME}(?=:)"),
        (
            "impl",
            OUTSIDE,
            rf"{START}(?:unsafe )?impl\b(?:[^{{;]{{0,300}}?\sfor|<[^{{;]{{0,300}}?>)?\s(?:&?\w+::)*&?{NAME}",
        ),
    ],
    "java": [
        ("", OUTSIDE, rf"(?<!\.)\b(?P<kind>class|interface|enum|record) {NAME}(?=\s*[<({{]|\s+[epi])"),
        ("function", IN_TYPE, rf"{JAVA_MEMBER}(?:{GENERICS} )?{JAVA_TYPE}\s{{1,80}}{NAME}(?= ?\()"),
        ("function", IN_TYPE, rf"{JAVA_MEMBER}{NAME}(?= ?{PARAMETERS}\s{{0,80}}(?:\{{|throws\b))"),
        ("variable", IN_TYPE, rf"{JAVA_MEMBER}{JAVA_TYPE} {NAME}(?= ?[=;])"),
    ],
}
TYPE_KINDS = frozenset({"class", "interface", "enum", "record", "struct", "trait", "impl", "variable", "exports"})
MODULE_KINDS = frozenset({"module", "namespace", "group"})
MAX_NESTING = 20  # deeper definitions come from unclosed braces, and their names would grow without end
UNLISTED_KINDS = frozenset({"impl", "exports", "group"})  # they hold definitions and are none themselves
KEYWORD = re.compile("if|for|while|switch|catch|return|function|func|fn|super|typeof|await|synchronized")

CALL = re.compile(
    rf"(?<![\w$])(?:(?P<receiver>(?:[\w$]+(?:[?!]?\.|::)){{1,8}})|(?P<chained>\.|::))?#?{NAME}"
    r"(?:!|(?:::)?<[\w\s,.<>\[\]|]{0,80}>)?\("
)
ELEMENT = re.compile(r"(?<![\w$])<(?P<receiver>(?:\w+\.)*)(?P<chained>)(?P<name>[A-Z]\w*)(?=[\s/>])")  # JSX
BOUNDARY = re.compile(r"[(\[{;\n}\])]|,(?=[ \t]*\n)")
OPEN_ENDS = ("=", "|", "&", "+", "?", ":", ".", "=>")  # a line that ends so goes on...
CONTINUATION = re.compile(r"\s{1,200}(?:[.?:|&+{]|=>|extends\b|implements\b)")  # ...as does one before such a line
OPEN_ANGLE, CLOSE_ANGLE = re.compile(r"(?<=\w)<(?![<=])"), re.compile(r"(?<![=-])>")
RETURN_TYPE = re.compile(r"(?:[:<|&]|\b(?:interface|struct)(?!\s))\s*\Z")


class Definition(NamedTuple):
    position: int  # of its name
    name: str
    kind: str
    place: str


class Scope(NamedTuple):
    """A definition that later ones may lie in."""

    prefix: str
    kind: str
    body: int
    end: int


def outline_by_patterns(text: str, language: str) -> Outline:
    source = Source(text, language)
    symbols = dict(_symbols(source))
    calls = [call for position, call in _calls(source) if position not in symbols]
    return Outline(list(symbols.values()), find_imports(source, list(symbols.values()), calls), calls)


def _definitions(source: Source) -> Iterator[Definition]:
    for kind, place, pattern in DEFINITIONS[source.language]:
        for match in re.finditer(pattern, source.code, re.MULTILINE):
            found = match.groupdict()
            if place != IN_TYPE or not KEYWORD.fullmatch(found["name"]):
                name = ".".join(filter(None, [found.get("owner"), found["name"]]))
                yield Definition(match.start("name"), name, found.get("kind", kind), place)


def _symbols(source: Source) -> Iterator[tuple[int, Symbol]]:
    """Each symbol, with the position of its name."""
    scopes, taken = [Scope("", "module", -1, len(source.code))], -1
    for position, name, kind, place in sorted(_definitions(source), key=lambda definition: definition.position):
        while position > scopes[-1].end:
            scopes.pop()
        scope = scopes[-1]
        if position == taken or len(scopes) > MAX_NESTING:
            continue
        if not _belongs(place, scope, direct=source.opener(position) == scope.body):
            continue
        if kind == "function" and ("." in name or scope.prefix and scope.kind in TYPE_KINDS):
            kind = "method"
        taken, (body, end) = position, _extent(source, position, kind)
        scopes.append(Scope(f"{scope.prefix}{name}." if name else scope.prefix, kind, body, end))
        if kind not in UNLISTED_KINDS:
            yield position, Symbol(scope.prefix + name, kind, source.line(position), source.line(end))


def _belongs(place: str, scope: Scope, direct: bool) -> bool:
    if place == OUTSIDE:
        return scope.kind in MODULE_KINDS or scope.kind in TYPE_KINDS and (direct or scope.kind == "variable")
    return direct and scope.kind in (TYPE_KINDS if place == IN_TYPE else MODULE_KINDS)


def _extent(source: Source, position: int, kind: str) -> tuple[int, int]:
    """Where the body of the definition at a position opens, and where the definition ends."""
    code, body, start, angles = source.code, position, position, 0
    ends_with_line = source.language in ("javascript", "go")
    while boundary := BOUNDARY.search(code, position):
        mark, at = boundary[0], boundary.start()
        if source.language == "javascript" and kind != "variable":  # type arguments may hold braces and line breaks
            angles += len(OPEN_ANGLE.findall(code, position, at)) - len(CLOSE_ANGLE.findall(code, position, at))
        if mark in "([{":
            is_type = angles > 0 or RETURN_TYPE.search(code, max(start, at - len("interface ")), at)
            body = at if mark == "{" or kind == "group" else body
            at = source.closer.get(at, len(code) - 1)
            if mark == "{" and kind != "variable" and not is_type:
                return body, at
        elif mark in ";}])" or ends_with_line and angles <= 0 and not _goes_on(code, at):
            return body, at
        position = at + 1
    return body, len(code.rstrip()) - 1


def _goes_on(code: str, line_end: int) -> bool:
    line = code[code.rfind("\n", 0, line_end) + 1 : line_end].rstrip()
    return not line or line.endswith(OPEN_ENDS) or bool(CONTINUATION.match(code, line_end))


def _calls(source: Source) -> Iterator[tuple[int, Call]]:
    for pattern in (CALL, ELEMENT) if source.language == "javascript" else (CALL,):
        for match in pattern.finditer(source.code):
            if not KEYWORD.fullmatch(match["name"]):
                dotted = ".".join(re.findall(r"[\w$]+", match["receiver"] or ""))
                position = match.start("name")
                yield position, Call(source.line(position), EXPRESSION if match["chained"] else dotted, match["name"])
