"""The lines of a log: their level, time and message, and their kinds. Lines are of one kind if they are alike once
their varying parts are masked."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from capabilities.common.jsondata import Json, as_object

LEVELS = ("FATAL", "ERROR", "WARN", "INFO", "DEBUG")  # worst first
LEVEL_WORDS = {
    "FATAL": "FATAL CRITICAL CRIT EMERG EMERGENCY PANIC FTL F",
    "ERROR": "ERROR ERR SEVERE ERRO EROR E",
    "WARN": "WARN WARNING WRN W",
    "INFO": "INFO INFORMATION NOTICE INF LOG I",
    "DEBUG": "DEBUG TRACE VERBOSE FINE FINER FINEST DBG DEBU D V",
}
LEVEL_OF = {word: level for level, words in LEVEL_WORDS.items() for word in words.split()}
NUMBERED_LEVELS = (
    (60, "FATAL"),
    (50, "ERROR"),
    (40, "WARN"),
    (30, "INFO"),
    (10, "DEBUG"),
)  # as pino and bunyan have them
SYSLOG_LEVELS = ("FATAL", "FATAL", "FATAL", "ERROR", "WARN", "INFO", "INFO", "DEBUG")
STATUS_LEVELS = {"5": "ERROR", "4": "WARN"}  # of a web server's access log

HEAD_CHARS = 140  # a time or a level stands within these
MAX_LINE_BYTES = 2000  # the rest of a line does not decide its kind
MAX_KIND_WORDS = 40
MAX_KINDS = 20_000  # further ones are counted together
MAX_CACHED = 100_000  # lines, less their numerals
MAX_CAUSES = 50  # kept for one kind
MIN_MERGED_WORDS = 4
MIN_VARIANTS = 3  # of one word, from which on that word varies
MIN_SETTINGS = 10  # the same for the value of a `key=`
NUMERALS = b"0123456789abcdef"  # lines that differ only in these are alike
MASK = "*"

MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
CLOCK = r"\d\d?:\d\d:\d\d(?:[.,:]\d{1,9})?(?:Z| ?[-+]\d\d:?\d\d\b| [AP]M| UTC)?"
TIME = re.compile(
    rf"(?<![\d:.])(?:(?:\d{{2,4}}[-/.]\d\d?(?:[-/.]\d{{1,4}})?[T _,-]+|\d\d/{MONTH}/\d{{4}}[: ]|\d{{8}}[T -]"
    rf"|(?:{WEEKDAY},? )?(?:{MONTH} +\d\d?,?|\d\d? {MONTH})(?: \d{{4}})? )?{CLOCK}"
    r"|\d{4}-\d\d-\d\d[-T_]\d\d[.-]\d\d[.-]\d\d(?:\.\d+)?|\A\d{6} \d{6})"
)
NAMES = "|".join(sorted((word for word in LEVEL_OF if len(word) > 1 and word != "LOG"), key=len, reverse=True))
LEVEL = re.compile(
    rf"(?<![\w./=-])(?P<capitals>{NAMES}|LOG(?=:))(?![\w./=-])"
    rf"|(?i:(?:[\[<(|]|\[\w+:|\b(?:level|lvl|severity)=\"?)(?P<marked>{NAMES})(?=[\]>)|\" ]|\Z)\"?"
    rf"|(?:\A|(?<=[\dZ\]])[,\s|-]+|\A\w+ )(?P<leading>{NAMES})(?=:|\t|\s\s| error:|(?<=\d )\w))"
    r"|(?:\d +\d+ |\A|(?<=\d) (?=./))(?P<letter>[VDIWEF])(?= \S+ *:|/\S|\d{4} \d\d:)"
)
AFTER_TIME_LEVEL = re.compile(rf"(?i)[\]\s|,-]*({NAMES})\b")
REQUEST = re.compile(r'"([A-Z]{3,7} \S+) HTTP/[\d.]+" (\d{3}) ')
# What stands between the level and the message: a thread, a process, a source line or a logger.
PREFIX = re.compile(
    r"(?:[\s\]>)|:,-]+|\[[^\[\]]*(?:\[[^\[\]]*\][^\[\]]*)?\]|\d+ (?=\S+:\d+\]|-)|\S+\.\w+:\d+\]"
    r"|[a-zA-Z][\w$]*(?:\.[\w$]+)+(?<!Exception)(?<!Error)(?= *: | +- ))*"
)
SYSLOG_HOST = re.compile(r"\s+[\w.-]+ +(?=[^\s:]+:( |\Z))")
PROCESS_ID = re.compile(r"\[\d+\](?=:)")
BRACKETED = re.compile(r"\[[^\[\]]*\]|\{[^{}]*\}")
VARYING = re.compile(
    r"(?<![^\s=(,;])(?:[^\s=(,;\d/\\@]*[\d/\\@][^\s=,;]*"  # a word with a digit, a slash or an at sign
    rf"|(?:[a-z-]+\.)+[a-z]{{2,}}(?![\w.:(])|(?:{MONTH}|{WEEKDAY})\b|[a-f]{{8,}}\b)"  # a host, a date, a hash
)
MASKS = re.compile(r"\*(?:[\s,;]*\*)+")
TROUBLE = re.compile(
    r"(?i)fail|error(?!s?\W{0,3}(?:null|none|0\b|false))|denied|exception|refus|timed? ?out(?![=:]|\w)|unable|cannot"
    r"|can't|invalid|abnormal|fatal|panic|killed|out of memory|segfault|abort|unknown|not found|no such|warning"
    r"|unreachable"
)
CAUSE = re.compile(r"\s*Caused by: |[\w.$]*(?:Exception|Error|Exit|Interrupt|Timeout|Refused\w*)(?::|\s*\Z)")
DETAIL = re.compile(r"\s|\Z|Traceback \(|During handling|The above exception|goroutine \d|[\])}]")
JSON_LEVEL_KEYS = ("level", "severity", "lvl", "levelname", "log.level", "loglevel", "@l")
JSON_TIME_KEYS = ("time", "timestamp", "ts", "@timestamp", "asctime", "@t", "datetime")
JSON_MESSAGE_KEYS = ("msg", "message", "event", "@m", "@mt", "log")
JSON_ERROR_KEYS = ("err", "error", "exception", "exc_info", "stack", "cause", "reason")
JSON_TIME = re.compile(rf'"(?:{"|".join(JSON_TIME_KEYS)})"\s*:\s*"?([^"}}]+?)(?:"|,\s*"|}})')
TELLING_NUMBER = re.compile(rb'"(?:level|severity|lvl)" ?: ?(\d+)|HTTP/[\d.]+" (\d{3}) ')  # a level or a status


@dataclass(frozen=True)
class Entry:
    """What begins a record of a log. Its stack trace, if it has one, is on the lines below."""

    level: str | None
    message: str
    status: str = ""  # of a request; it varies, but it is no mere number


def time_of(line: str) -> str | None:
    """A line's time as it is written."""
    if line.startswith("{"):
        stated = JSON_TIME.search(line)
        return stated and stated[1]
    found = TIME.search(line, 0, HEAD_CHARS)
    return found and found[0]


def numbered_level(number: float) -> str | None:
    if 0 <= number < len(SYSLOG_LEVELS):
        return SYSLOG_LEVELS[int(number)]
    return next((level for least, level in NUMBERED_LEVELS if number >= least), None)


def first_value(record: Json, keys: Iterable[str]) -> object:
    return next((record[key] for key in keys if record.get(key) not in (None, "", False)), None)


def error_text(error: object) -> str:
    """The telling part of a JSON log's error: its own words, or the last cause in its stack."""
    if isinstance(error, dict):
        words = [str(error[key]) for key in ("type", "name", "code", "message") if error.get(key)]
        return " ".join([*words, error_text(error.get("cause"))]).strip() or json.dumps(error, ensure_ascii=False)
    lines = str(error or "").strip().split("\n")
    return next((line for line in reversed(lines) if CAUSE.match(line)), lines[0])


def json_entry(record: Json) -> Entry:
    stated = first_value(record, JSON_LEVEL_KEYS) or as_object(record.get("log")).get("level")
    level = numbered_level(stated) if isinstance(stated, (int, float)) else LEVEL_OF.get(str(stated).upper())
    message = first_value(record, JSON_MESSAGE_KEYS)
    if not isinstance(message, str):
        others = {key: value for key, value in record.items() if key not in (*JSON_LEVEL_KEYS, *JSON_TIME_KEYS)}
        message = " ".join(f"{key}={value}" for key, value in others.items() if value is not None)
    elif error := error_text(first_value(record, JSON_ERROR_KEYS)):
        message += f" error={error}"
    return Entry(level, message.strip())


def level_in(line: str, time_end: int) -> tuple[str | None, int]:
    """A line's level, and where it ends. One that follows ordinary words belongs to the message."""
    if time_end and (found := AFTER_TIME_LEVEL.match(line, time_end)):
        return LEVEL_OF[found[1].upper()], found.end()
    found = LEVEL.search(line, 0, HEAD_CHARS)
    if not found or re.search(r"(?: [a-z]+,?){3} ", line[: found.start() + 1]):
        return None, 0
    return LEVEL_OF[found[found.lastgroup or 0].upper()], found.end()


def message_after(line: str, at: int) -> str:
    prefix = PREFIX.match(line, at)
    return line[prefix.end() if prefix else at :].strip() or line[at:].strip()


def text_entry(line: str) -> Entry | None:
    time = TIME.search(line, 0, HEAD_CHARS)
    time_end = time.end() if time else 0
    if time and (request := REQUEST.search(line)):
        return Entry(STATUS_LEVELS.get(request[2][0], "INFO"), f"{request[2]} {request[1]}", request[2])
    level, level_end = level_in(line, time_end)
    if not time:
        return Entry(level, message_after(line, level_end)) if level and not line[0].isspace() else None
    if not level and (host := SYSLOG_HOST.match(line, time_end)):
        return Entry(None, PROCESS_ID.sub("", line[host.end() :], count=1).strip())
    is_time_first = time.start() < level_end or not line[level_end : time.start()].strip(" [(|0123456789")
    return Entry(level, message_after(line, max(time_end, level_end) if is_time_first or not level else level_end))


def entry_of(line: str) -> Entry | None:
    """A line with a time or a level near its start, as an entry."""
    if line.startswith("{"):
        with suppress(ValueError, RecursionError):
            record = as_object(json.loads(line))
            entry = json_entry(record)
            is_logged = first_value(record, JSON_TIME_KEYS) and first_value(record, JSON_MESSAGE_KEYS[:2])
            return entry if entry.level or is_logged else None
    return text_entry(line[:MAX_LINE_BYTES])


def masked(message: str) -> str:
    """A message without what varies between lines of its kind. A `key=` stays."""
    words = VARYING.sub(MASK, BRACKETED.sub(MASK, message[:MAX_LINE_BYTES]))
    return " ".join(MASKS.sub(MASK, words).split()[:MAX_KIND_WORDS])


def kind_text(entry: Entry) -> str:
    return f"{entry.status} {masked(entry.message)}".strip()


@dataclass
class Cause:
    line: int
    text: str
    count: int = 0


@dataclass(eq=False)
class Kind:
    line: int  # its first
    level: str | None
    message: str  # that of its first line
    text: str  # the message, masked
    number: int = 0  # its place among the kinds, before any were merged
    count: int = 0
    causes: dict[str, Cause] = field(default_factory=dict)  # the last of each stack trace, by its masked text
    merged_into: Kind | None = None

    @property
    def says_trouble(self) -> bool:
        return TROUBLE.search(self.message, 0, MAX_LINE_BYTES) is not None

    @property
    def is_trouble(self) -> bool:
        return self.level in LEVELS[:3] if self.level else self.says_trouble

    @property
    def severity(self) -> float:
        """Lower is worse. Without a level, a line that says that something failed comes before ordinary ones."""
        if self.level:
            return LEVELS.index(self.level)
        return LEVELS.index("WARN") + 0.5 if self.says_trouble else LEVELS.index("INFO")

    def add_cause(self, cause: Cause) -> None:
        key = masked(cause.text)
        if key in self.causes or len(self.causes) < MAX_CAUSES:
            self.causes.setdefault(key, Cause(cause.line, cause.text)).count += cause.count


DETAIL_LINE = Kind(0, None, "", "")  # stands for any line that belongs to the entry above it
CAUSE_LINE = Kind(0, None, "", "")  # and for one of those that names an exception


class Kinds:
    """Sorts lines into kinds. Most lines differ from an earlier one only in numerals, and cost one look-up."""

    def __init__(self, sample: bytes) -> None:
        self.by_text: dict[tuple[str | None, str], Kind] = {}
        self.cache: dict[bytes, Kind] = {}
        self.has_telling_numbers = TELLING_NUMBER.search(sample) is not None

    def of_line(self, line: bytes, number: int) -> Kind:
        key = line[:MAX_LINE_BYTES].translate(None, NUMERALS)
        if self.has_telling_numbers and (telling := TELLING_NUMBER.search(line)):
            key += telling[0]
        kind = self.cache.get(key)
        if kind is None:
            if len(self.cache) >= MAX_CACHED:
                self.cache.clear()
            kind = self.cache[key] = self.classify(line.decode("utf-8", "replace"), number)
        return kind

    def of_any_line(self, line: str) -> Kind:
        """The kind of a line that is taken alone, so that a line of a stack trace has one too."""
        kind = self.of_line(line.encode(errors="replace"), 1)
        return kind if kind.line else self.of_entry(Entry(None, line.strip()), 1)

    def classify(self, line: str, number: int) -> Kind:
        if CAUSE.match(line):
            return CAUSE_LINE
        entry = None if line[:2].isspace() or line.startswith("\t") else entry_of(line)
        if not entry and DETAIL.match(line):
            return DETAIL_LINE
        return self.of_entry(entry or Entry(None, line[:MAX_LINE_BYTES].strip()), number)

    def of_entry(self, entry: Entry, number: int) -> Kind:
        text = kind_text(entry)
        if (entry.level, text) not in self.by_text:
            if len(self.by_text) >= MAX_KINDS:
                text = MASK
                entry = Entry(entry.level, "(lines of further kinds)")
            self.by_text.setdefault(
                (entry.level, text), Kind(number, entry.level, entry.message, text, len(self.by_text))
            )
        return self.by_text[entry.level, text]

    def variants(self) -> list[tuple[str, list[Kind]]]:
        """The sets of kinds that differ in one word, largest first, each with that word masked."""
        sets: dict[tuple[str | None, bool, str], dict[Kind, str]] = defaultdict(dict)
        for kind in self.by_text.values():
            words = kind.text.split()
            says_trouble = kind.says_trouble
            for at in range(1, len(words) if len(words) >= MIN_MERGED_WORDS else 0):
                sets[kind.level, says_trouble, " ".join([*words[:at], MASK, *words[at + 1 :]])][kind] = words[at]
        large = [(key[2], list(kinds)) for key, kinds in sets.items() if varies(list(kinds.values()))]
        return sorted(large, key=lambda pair: -len(pair[1]))

    def merge(self) -> list[Kind]:
        """The kinds, once those are one in which a word varies that has no digit to give it away."""
        taken: set[Kind] = set()
        for text, kinds in self.variants():
            first, *others = [kind for kind in kinds if kind not in taken] or kinds[:1]
            if len(others) + 1 >= MIN_VARIANTS:
                taken.update([first, *others])
                first.text = text
                for other in others:
                    absorb(first, other)
        return [kind for kind in self.by_text.values() if not kind.merged_into]


def varies(words: list[str]) -> bool:
    """Whether the words at one place are a variable. A `key=` with few values tells kinds apart."""
    return len(words) >= (MIN_SETTINGS if "=" in words[0] else MIN_VARIANTS)


def absorb(kind: Kind, other: Kind) -> None:
    other.merged_into = kind
    kind.count += other.count
    for cause in other.causes.values():
        kind.add_cause(cause)


@dataclass
class Tally:
    kinds: list[Kind]
    details: int  # lines that belong to the entry above them

    @property
    def levels(self) -> dict[str, int]:
        counts: Counter[str | None] = Counter()
        for kind in self.kinds:
            counts[kind.level] += kind.count
        return {level: counts[level] for level in LEVELS if counts[level]}


class Counting:
    """One pass over a log."""

    def __init__(self, sample: bytes) -> None:
        self.kinds = Kinds(sample)
        self.details = 0
        self.entry: Kind | None = None  # the latest
        self.cause: Cause | None = None  # the last under it so far

    def settle_cause(self) -> None:
        """An exception under a line that is no trouble is not that line's, and so is a kind of its own."""
        cause = self.cause
        self.cause = None
        if cause and self.entry and self.entry.is_trouble:
            self.entry.add_cause(cause)
        elif cause:
            self.kinds.of_entry(Entry(None, cause.text), cause.line).count += 1
            self.details -= 1

    def count(self, lines: Iterable[bytes], first_number: int) -> Tally:
        of_line = self.kinds.of_line
        for number, line in enumerate(lines, first_number):
            kind = of_line(line, number)
            if kind.line:
                if self.cause:
                    self.settle_cause()
                self.entry = kind
                kind.count += 1
                continue
            self.details += 1
            if kind is CAUSE_LINE:
                self.cause = Cause(number, line[:MAX_LINE_BYTES].decode("utf-8", "replace").strip(), 1)
        self.settle_cause()
        return Tally(self.kinds.merge(), self.details)
