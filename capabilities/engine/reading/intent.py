"""What kind of question a goal is. This is a guess from English words; any other goal is a lookup."""

from __future__ import annotations

import re
from dataclasses import dataclass

from capabilities.common.terms import LATEST

COUNTS = r"how (?:many|often)|count(?:s|ing)?|number of|frequency"
TOTALS = r"totals?|sum|averages?|mean|median|percent(?:age)?|share of|proportion|ratio|distribution|break ?down"
NOUNS_IN_EST = (
    "request|interest|(?:south|north|mid)west|forest|manifest|digest|harvest|ingest|suggest|(?:la|py|con|unit)test"
)
SUPERLATIVES = rf"(?!(?:{NOUNS_IN_EST})\b)[a-z]{{3,}}est"
RANKS = rf"most|least|best|worst|max(?:imum)?|min(?:imum)?|top|rank(?:ed|ing)?|{SUPERLATIVES}"
LISTS = r"all|every|each|per|list|distinct|unique|(?:more|less|fewer|greater|older|newer|longer) than"
PLURAL_QUESTION = (
    r"\b(?:which|what) (?!columns|keys|fields)(?:\w+ ){0,2}(?!was|has|its|his)\w+[^\Wsu]s "
    r"(?:are|were|have|had|do|did|\w+ed)\b"
)
RECORD_WORDS = (  # in a log, these ask for a line
    r"how much|latest|sort(?:ed)?|(?:above|below|over|under|between) \d\S*|\w+er than|outside|except|without"
    r"|duplicate[sd]?|range|trend"
)
TROUBLE = (
    r"wrong|errors?|warnings?|fail(?:s|ed|ing|ures?)?|problems?|exceptions?|crash(?:e[sd])?|broken?|break|fatal"
    r"|unusual|suspicious|anomal\w+|trouble|root cause"
)
SURVEYS = (
    r"summar\w+|overview|outline|sections|headings|chapters|table of contents|structure|laid out|gist|tl;?dr"
    r"|(?:columns|keys|fields|schema)(?! of)|what(?:'s| is) (?:in|this)\W*$|going on"
    r"|(?:main|key) (?:points?|ideas?|arguments?|findings?)|takeaways?|rundown|what(?:'s| is)(?: this| it)? about\W*$"
    r"|what (?:changed|differs)|differences?|which files"
)
FILLER = (  # words that any goal may have, whatever it asks
    r"read|open|print|cat|contents?|files?|logs?|output|data(?:set)?|tables?|spreadsheet|documents?|results?|text|lines?"
    r"|rows?|records?|entries|entry|items?|kinds?|types?|times|values?|appears?|occur(?:s|red)?|contains?|mentions?"
    r"|page|article|repo|repository|went|got|get|made|makes?|happen(?:s|ed)?|caused?|reason|main"
    r"|common(?:est)?|frequent(?:ly)?|overall|exactly|according"
)
SUBJECT = re.compile(r"\b(?:which|how many|number of|count(?: the)?|all(?: the)?|every) (\w+)")


@dataclass(frozen=True)
class Intent:
    counts: bool
    ranks: bool
    computes: bool  # over records or a log: it counts, sums, ranks, or asks for a complete list
    computes_records: bool  # the same, with words that mean it only of records
    troubled: bool  # it asks what went wrong
    asks_outcome: bool  # whether a run passed
    surveys: bool
    asks_why: bool
    asks_which: bool
    asks_latest: bool
    subject: str  # what it counts, ranks or lists
    focus: str  # the words that are left once those which say all this are gone


def has(pattern: str, goal: str) -> bool:
    return re.search(rf"\b(?:{pattern})(?!\w)", goal) is not None


def read_intent(goal: str) -> Intent:
    lowered = " ".join(goal.lower().replace("’", "'").split())
    counts = has(COUNTS, lowered)
    ranks = has(RANKS, lowered.replace("most recent", "latest"))
    computes = counts or ranks or has(f"{TOTALS}|{LISTS}", lowered) or bool(re.search(PLURAL_QUESTION, lowered))
    markers = "|".join((COUNTS, TOTALS, RANKS, LISTS, TROUBLE, SURVEYS, FILLER, "how much|latest"))
    subject = SUBJECT.search(lowered)
    return Intent(
        counts=counts,
        ranks=ranks,
        computes=computes,
        computes_records=computes or has(RECORD_WORDS, lowered.replace("most recent", "latest")),
        troubled=has(TROUBLE, lowered),
        asks_outcome=has("pass(?:ed)?|succeed(?:ed)?|run|tests?|build|compile", lowered),
        surveys=has(SURVEYS, lowered),
        asks_why=has("why|wrong|cause", lowered),
        asks_which=has("which|who|whose", lowered),
        asks_latest=bool(LATEST.search(lowered)),
        subject=subject[1] if subject else "",
        focus=" ".join(re.sub(rf"(?i)(?<![\w./-])(?:{markers})(?![\w/-]|\.\w)", " ", goal).split()),
    )
