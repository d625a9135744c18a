"""Reads a SQL statement just far enough to tell what it does with each column. SQLite stays the judge of its syntax."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field

LETTER = r"[\w$\x80-\U0010ffff]"
TOKEN = re.compile(
    rf"""(?P<space>[ \t\r\n\f]+|--[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<string>'[^']*(?:''[^']*)*')
    |(?P<quoted>"[^"]*(?:""[^"]*)*"|`[^`]*(?:``[^`]*)*`|\[[^][]*\])
    |(?P<number>(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!{LETTER}))
    |(?P<word>{LETTER}+(?:\.{LETTER}+)*)
    |(?P<sign>\|\||->>?|<[>=<]|>[=>]|[=!]=|.)""",
    re.VERBOSE | re.DOTALL,
)
ARITHMETIC = {"+", "-", "*", "/", "%"}
EQUALITY = {"=", "==", "!=", "<>", "is", "in"}
ORDER = {"<", "<=", ">", ">=", "between"}
PATTERNS = {"like", "glob", "regexp"}
COMPARISONS = EQUALITY | ORDER | PATTERNS
CLAUSES = {"select", "distinct", "all", "where", "on", "by", "having", "and", "or", "not"}
BRANCHES = {"then", "else"}
BEFORE_A_VALUE = ARITHMETIC | COMPARISONS | CLAUSES | BRANCHES | {"(", ",", "||", "case", "when"}
BEFORE_A_STRING = {"=", "==", "!=", "<=", ">=", "<>"} | PATTERNS  # where people write "text" in double quotes
TAKING_STRINGS = {"regexp_extract", "replace", "instr", "json_extract", "in"}  # and in their brackets, after a comma
PASSING = {"", "max", "min", "coalesce", "ifnull", "nullif", "lower", "upper", "trim", "ltrim", "rtrim"}
REWORKING = {"substr", "substring", "replace", "strftime", "date"}  # these give text too, but another one
COMPUTING = {"sum", "total", "avg", "median", "round", "abs"}
NUMBER_TYPES = {"int", "integer", "bigint", "real", "float", "double", "numeric", "decimal"}
MAX_WRAPPERS = 10  # of functions and brackets that are followed outwards from a column


@dataclass(frozen=True)
class Token:
    kind: str  # string, quoted, number, word or sign
    text: str
    start: int = 0

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def key(self) -> str:
        """The token as a keyword or an operator."""
        return self.text.lower() if self.kind in ("word", "sign") else ""

    @property
    def value(self) -> str:
        """The token without its quotes."""
        if self.kind not in ("string", "quoted"):
            return self.text
        mark = self.text[-1]
        return self.text[1:-1].replace(mark * 2, mark)

    @property
    def is_name(self) -> bool:
        return self.kind in ("word", "quoted")

    @property
    def is_number(self) -> bool:
        return self.kind == "number" or self.key in ("true", "false")


NOTHING = Token("sign", "")  # what lies beyond either end of a statement


@dataclass
class Use:
    """One mention of a column, with the functions around it that still give its text."""

    column: str  # in lower case
    qualifier: str  # the table or alias before its dot
    place: int  # of its name among the tokens
    first: int
    last: int
    wrappers: list[str] = field(default_factory=list)
    is_computed: bool = False
    is_cast: bool = False  # to a number
    operator: str = ""  # the comparison that it is one side of
    others: list[Token] = field(default_factory=list)  # how each value on the other side begins

    @property
    def is_reworked(self) -> bool:
        return not REWORKING.isdisjoint(self.wrappers)

    @property
    def strings(self) -> list[Token]:
        return [token for token in self.others if token.kind == "string"]


def wants_a_string(before: str, caller: str) -> bool:
    return before in BEFORE_A_STRING or (before == "," and caller in TAKING_STRINGS) or (before, caller) == ("(", "in")


def split_tokens(sql: str, columns: Collection[str]) -> list[Token]:
    """The tokens, less spaces and comments. `= "text"` is a string unless it names a column, as in SQLite."""
    tokens = [NOTHING]
    callers = [""]  # what stands before each open bracket
    for match in TOKEN.finditer(sql):
        token = Token(match.lastgroup or "", match[0], match.start())
        is_unknown = token.kind == "quoted" and token.text[0] == '"' and token.value.lower() not in columns
        if is_unknown and wants_a_string(tokens[-1].key, callers[-1]):
            token = Token("string", token.text, token.start)
        elif token.key == "(":
            callers.append(tokens[-1].key)
        elif token.key == ")":
            del callers[max(len(callers) - 1, 1) :]
        if token.kind != "space":
            tokens.append(token)
    return tokens[1:]


class Statement:
    """The tokens of a statement, and its uses of some columns, whose names are given in lower case."""

    def __init__(self, sql: str, columns: Collection[str]) -> None:
        self.sql = sql
        self.columns = columns
        self.tokens = split_tokens(sql, columns)
        self.openers: dict[int, int] = {}  # for a token, the innermost bracket around it
        self.closers: dict[int, int] = {}
        self.match_brackets()
        self.uses: list[Use] = []
        self.aliases: dict[str, Use] = {}
        for place in range(len(self.tokens)):
            if use := self.use_at(place):
                self.follow(use)
                self.uses.append(use)

    def at(self, place: int) -> Token:
        return self.tokens[place] if 0 <= place < len(self.tokens) else NOTHING

    def key(self, place: int) -> str:
        return self.at(place).key

    @property
    def selects_all(self) -> bool:
        keys = [token.key for token in self.tokens]
        return any(key == "*" and before in ("select", "distinct", ",", ".") for before, key in zip(keys, keys[1:]))

    def tables(self, known: Collection[str]) -> dict[str, str]:
        """Those of some tables that the statement reads, under their names and their aliases, all in lower case."""
        found = {}
        for place, token in enumerate(self.tokens):
            name = token.value.lower()
            if name in known and self.key(place - 1) in ("from", "join", ","):
                alias = self.at(place + 2) if self.key(place + 1) == "as" else self.at(place + 1)
                found[name] = name
                found.setdefault(alias.value.lower(), name)
        return found

    def match_brackets(self) -> None:
        unclosed: list[int] = []
        for place, token in enumerate(self.tokens):
            if token.key == ")" and unclosed:
                self.closers[unclosed.pop()] = place
            if unclosed:
                self.openers[place] = unclosed[-1]
            if token.key == "(":
                unclosed.append(place)

    def use_at(self, place: int) -> Use | None:
        token = self.at(place)
        if not token.is_name or self.key(place + 1) in ("(", "."):
            return None
        name = token.value.lower()
        qualifier = ""
        first = place
        if self.key(place - 1) == ".":
            first = place - 2
            qualifier = self.at(first).value.lower()
        elif token.kind == "word" and name not in self.columns:
            qualifier, _, name = name.rpartition(".")
        if self.key(first - 1) not in BEFORE_A_VALUE:
            return None
        if name in self.columns:
            return Use(name, qualifier, place, first, place)
        origin = self.aliases.get(name)
        return origin and Use(origin.column, origin.qualifier, place, first, place, list(origin.wrappers))

    def call_around(self, use: Use) -> str | None:
        """The function of which a use is a whole argument: empty for plain brackets, and None if there is none."""
        opener = self.openers.get(use.first, -1)
        is_whole = self.key(use.first - 1) in ("(", ",", "distinct") and self.key(use.last + 1) in (")", ",", "as")
        if not is_whole or opener not in self.closers or self.key(opener + 1) == "select":
            return None
        name = self.key(opener - 1)
        if name in BEFORE_A_VALUE - {"in"}:
            return "" if self.key(use.first - 1) == "(" and self.key(use.last + 1) == ")" else None
        return name or None

    def follow(self, use: Use) -> None:
        """Widen a use over its wrappers, and note what is done with the whole."""
        call = self.call_around(use)
        while call is not None and call in PASSING | REWORKING and len(use.wrappers) < MAX_WRAPPERS:
            opener = self.openers[use.first]
            use.wrappers.append(call)
            use.first = opener - 1 if call else opener
            use.last = self.closers[opener]
            call = self.call_around(use)
        neighbours = {self.key(use.first - 1), self.key(use.last + 1)}
        use.is_computed = call in COMPUTING or bool(neighbours & ARITHMETIC)
        use.is_cast = call == "cast" and self.key(use.last + 2) in NUMBER_TYPES
        if not use.is_computed and neighbours.isdisjoint(("||", "->", "->>", "collate")):
            self.find_comparison(use)
        self.find_alias(use)

    def find_alias(self, use: Use) -> None:
        if self.key(use.first - 1) not in ("select", "distinct", ","):
            return
        place = use.last + 2 if self.key(use.last + 1) == "as" else use.last + 1
        if self.at(place).is_name and self.key(place + 1) in (",", "from"):
            self.aliases[self.at(place).value.lower()] = use

    def find_comparison(self, use: Use) -> None:
        after = use.last + 2 if self.key(use.last + 1) == "not" else use.last + 1
        before = self.key(use.first - 1)
        if self.key(after) in COMPARISONS:
            use.operator = self.key(after)
            use.others = [self.value_at(place) for place in self.other_sides(after)]
        elif before in COMPARISONS - PATTERNS:
            use.operator = before
            use.others = [self.at(use.first - 2)]
        elif before == "and" and self.key(use.first - 3) == "between":
            use.operator = "between"
            use.others = [self.at(use.first - 4)]
        elif before == "case":
            use.operator = "="
            use.others = self.case_values(use.last)

    def other_sides(self, operator: int) -> list[int]:
        """Where the values after an operator begin."""
        if self.key(operator) == "in":
            items = range(operator + 2, self.closers.get(operator + 1, 0))
            if self.key(operator + 2) == "select":
                return []
            return [place for place in items if self.key(place - 1) in ("(", ",")]
        if self.key(operator) == "between" and self.key(operator + 2) == "and":
            return [operator + 1, operator + 3]
        return [operator + 2 if self.key(operator + 1) == "not" else operator + 1]

    def value_at(self, place: int) -> Token:
        return self.at(place + 1) if self.key(place) in ("+", "-") else self.at(place)

    def case_values(self, subject: int) -> list[Token]:
        """The values after each WHEN of `CASE subject`."""
        values = []
        for place in range(subject, len(self.tokens)):
            if self.key(place + 1) in ("end", "case"):
                break
            if self.key(place) == "when":
                values.append(self.value_at(place + 1))
        return values
