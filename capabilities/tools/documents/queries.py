"""What a search through files looks for: words, a "phrase" or a /pattern/."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from capabilities.common.errors import ToolError
from capabilities.common.terms import (
    CJK_RUN,
    STOP_WORDS,
    SUFFIX,
    TROUBLE,
    TROUBLE_TERM_FORMS,
    fold,
    is_boundary,
    with_slashes,
)

# The words of a goal that say what to do and where, and not what to look for.
ASKING = frozenset(re.findall(r"\w+", """
    across anywhere appear appears below check code comment comments contain containing contains count counts
    directories directory dir each every everything everywhere file files folder folders get got grep group has here
    inside left line lines locate logs match matches matching mention mentioned mentioning mentions more most number
    occur occurrence occurrences occurs often open out per phrase place places project repo repository scan search
    source still string text through times top total under use used uses went within word words
"""))  # fmt: skip
# And those that ask about the folder itself.
SURVEYING = frozenset(re.findall(r"\w+", """
    big biggest content contents entries hold holds kind kinds laid large largest layout ls organised organized
    overview purpose readme size sizes small smallest space structure structured subfolders take takes tree
"""))  # fmt: skip
OPENINGS = "how|what|which|where|who|why|when|is|are|do|does|did|any|find|search|grep|count|list|show|look|summari[sz]e"
LIKE_A_GOAL = re.compile(rf"(?i)^(?:{OPENINGS})\b\W*\s\w|\s(?:in|under|inside|across|from|of)(?: the \w+)?\W*$")
TOKEN = re.compile(r"""["“`]([^"“”`]+)["”`]|(?<!\S)'([^']+)'(?!\w)|([^\s,|]+)|[,|]""")
PATTERN = re.compile(r"/(.+)/(i?)")
PATTERN_IN_GOAL = re.compile(r"(?<!\S)/(\S(?:.*\S)?)/(i?)(?![^\s,?])")
GLOB_IN_GOAL = re.compile(r"(?<![^\s\"'`(])[\w/*]*\*\.(?:\w+|\{[\w,]+\})")
MAX_WORD = 40  # letters; it bounds the search for a word's end


class Needle(NamedTuple):
    """One word, with any ending, or one run of characters as it is."""

    shown: str
    forms: tuple[str, ...]  # in lower case and without accents
    is_word: bool

    def find(self, line: str, folded: str) -> int:
        """Its offset in a line, or -1. A word stands alone or as a part of a name: `KeyError`, but not `terror`."""
        for form in self.forms:
            at = folded.find(form)
            while at >= 0 and self.is_word and not is_word_at(form, line, folded, at):
                at = folded.find(form, at + 1)
            if at >= 0:
                return at
        return -1


class Query(NamedTuple):
    needles: list[Needle]
    is_any: bool = False  # whether one of the needles is enough
    pattern: re.Pattern[str] | None = None
    glob: str = ""  # the files that a goal narrows it to

    def __str__(self) -> str:
        if self.pattern:
            return f"/{self.pattern.pattern}/"
        return (" or " if self.is_any else " and ").join(needle.shown for needle in self.needles)

    def hits(self, block: str) -> Iterator[tuple[int, str, int, int]]:
        """For each line that matches: its index, its text, where the match is, and how many needles it lacks."""
        if self.pattern:
            for index, line in enumerate(block.replace("\r\n", "\n").removesuffix("\n").split("\n")):
                if found := self.pattern.search(line):
                    yield index, line, found.start(), 0
            return
        folded = fold(block)
        forms = [form for needle in self.needles for form in needle.forms if form in folded]
        if not forms:
            return
        lines, plain = block.split("\n"), folded.split("\n")
        for index in sorted({index for form in forms for index, line in enumerate(plain) if form in line}):
            if offsets := [at for needle in self.needles if (at := needle.find(lines[index], plain[index])) >= 0]:
                yield index, lines[index], offsets[0], 0 if self.is_any else len(self.needles) - len(offsets)


def stem(word: str) -> str:
    """The same for a word's forms: "stopped" and "stops" give "stop", and "failure" gives "fail"."""
    shorter = SUFFIX.sub("", re.sub(r"(?<=\w{4})ures?$", "", word), count=1)
    return shorter[:-1] if len(shorter) > 3 and shorter[-1] == shorter[-2] else shorter


def is_word_at(form: str, line: str, folded: str, at: int) -> bool:
    if not is_boundary(line, at):
        return False
    end = next((end for end in range(at + len(form), at + MAX_WORD) if is_boundary(line, end)), at + len(form))
    return folded[at:end] in (form, form + "s") or stem(folded[at:end]) == form


def word_needle(word: str) -> Needle:
    """A name such as `parse_config`, a number, or text in a script without spaces is looked for as it is."""
    folded = fold(word)
    if not word.isalpha() or re.search(CJK_RUN, word):
        return Needle(word, (folded,), is_word=word.isdigit())
    return Needle(word, (stem(folded),), is_word=True)


def pattern_query(written: re.Match[str]) -> Query:
    try:
        return Query([], pattern=re.compile(written[1], re.IGNORECASE if written[2] else 0))
    except (re.error, RecursionError, OverflowError) as error:
        raise ToolError(f'The pattern is not valid: {error}. Mend it, or search for a "quoted phrase".') from None


def words_query(text: str, skipped: frozenset[str]) -> Query:
    """Words that "or", "and", a comma or a bar part are alternatives."""
    needles: list[Needle] = []
    is_any = is_parted = False
    for token in TOKEN.finditer(text):
        phrase = token[1] or token[2]
        word = re.sub(r"['’]s$", "", (token[3] or "").strip("?!.:;\"'“”")).lstrip("(").rstrip("()")
        if not token.lastindex or word.lower() in ("or", "and"):
            is_parted = bool(needles)
        elif phrase or (word and (fold(word) not in skipped or (word.isupper() and len(word) > 1))):
            needles.append(Needle(f'"{phrase}"', (fold(phrase),), is_word=False) if phrase else word_needle(word))
            is_any |= is_parted
    return Query(list(dict.fromkeys(needles)), is_any)


def parse_query(text: str) -> Query | None:
    """A query as a host states it, or a whole goal. None if that asks about the folder and not for anything in it."""
    text = text.strip()
    if written := PATTERN.fullmatch(text if GLOB_IN_GOAL.search(text) else with_slashes(text)):
        return pattern_query(written)
    phrase = re.fullmatch(r'["“](.+)["”]', text)
    if phrase and not re.search(r'["”]\s*(or|and|[,|])\s*["“]', text, re.IGNORECASE):
        return Query([Needle(text, (fold(phrase[1]),), is_word=False)])
    if not text or LIKE_A_GOAL.search(text):
        return guessed_query(text)
    query = words_query(text, STOP_WORDS)
    return query if query.needles else Query([Needle(f'"{text}"', (fold(text),), is_word=False)])


def guessed_query(goal: str) -> Query | None:
    """What a goal about a folder asks to be found in it, if anything. Trouble goes by the words that logs have."""
    glob = ",".join(GLOB_IN_GOAL.findall(goal))
    goal = GLOB_IN_GOAL.sub(" ", goal)
    if written := PATTERN_IN_GOAL.search(goal):
        return pattern_query(written)._replace(glob=glob)
    query = words_query(goal, STOP_WORDS | ASKING | SURVEYING)
    is_vague = not re.search(r"\b(how many|count)\b", goal, re.IGNORECASE)
    trouble = Needle(f"({'|'.join(TROUBLE_TERM_FORMS)})", tuple(map(stem, TROUBLE_TERM_FORMS)), is_word=True)
    needles = [trouble if is_vague and TROUBLE.match(one.shown) and one.is_word else one for one in query.needles]
    return query._replace(needles=list(dict.fromkeys(needles)), glob=glob) if needles else None
