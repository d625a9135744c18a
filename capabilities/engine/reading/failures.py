"""The failures in the output of a build or a test run, each with its name and its cause, and the run's summary."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from capabilities.engine.reading.logs import masked

MAX_LINE_CHARS = 600
MAX_FAILURES = 5000  # that are told apart
CAUSE_LINES = 3  # of one cause, such as an assertion with its two values
STAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z ")  # that a CI service puts before each line

# A line that begins the report of one failed test.
HEADING = re.compile(
    r"_{2,} (?P<pytest>\S.*?) _{2,}\Z"
    r"|(?:FAIL|ERROR): (?P<unittest>\w+ \(.*\))"
    r"|\s*--- FAIL: (?P<go>\S+)"
    r"|---- (?P<cargo>\S+) stdout ----"
    r"|\s*(?:●|✖|×|FAIL ) (?!failing tests|Console|\d+ problem)(?P<jest>.+?)(?: \([\d.]+ ?m?s\))?\Z"
    r"|\s*not ok \d+ (?:- )?(?P<tap>.+)"
    r"|  \d+\) (?P<mocha>\S.*)"
)
# A line that names a failure and its cause at once. pytest repeats its failures so at its end.
VERDICT = re.compile(r"(?:FAILED|ERROR) (?P<name>\S+::.*?|\S+\.py)(?: - (?P<cause>.*))?\Z")
# A line that is a failure of its own: a compiler's, a linker's, a package manager's or a runtime's.
ERROR = re.compile(
    r"(?:\[ERROR\] )?(?P<place>[^\s:]+?(?:[:(]\[?\d+(?:[:,]\d+)?[)\]]?)+)(?::| -)? *"
    r"(?P<cause>(?:fatal )?error\b.*|undefined\b.*)"
    r"|(?:error(?:\[\w+\])?|fatal error|fatal|panic|ERROR|[\w.]+(?:Error|Exception)(?: \[\w+\])?|Caused by): .*"
    r"|npm (?:error|ERR!) (?!A complete log|code|errno|path|syscall|command|\s*\Z).*"
    r"|.*undefined reference to.*|.*Segmentation fault.*|\S+\.go:\d+:\d+: .*"
)
# Errors that only say that there were others.
ECHO = re.compile(r"error: (?:could not compile|aborting due|test failed|\d+ targets? failed)|.*ld returned \d")
PLACE = re.compile(r"\s*--> (\S+)")  # under an error of rustc's
PYTHON_FRAME = re.compile(r'(\S+\.py):(\d+): |\s+File "(.+)", line (\d+)')  # innermost last
OTHER_FRAME = re.compile(r"(?:\s+at (?:.* \()?|.* panicked at )(?!node:)(\S+?:\d+):\d+")  # innermost first
LIBRARY = re.compile(r"site-packages|node_modules|/lib/python\d")
CAUSES = (  # within a test's report, best first
    re.compile(r"E {3}\s*(?P<text>\S.*)"),
    re.compile(
        r"\s*(?:error: ['|]-?\s*)?"
        r""
        r"(?P<text>(?:[\w.]*(?:Error|Exception)\b(?: \[\w+\])?(?::|\Z)|panic: |Caused by: ).*)"
    ),
    re.compile(r"\s*(?P<text>(?:assert|Expected|Received|expected:|actual:|left:|right:|\S+_test\.go:\d+: ).*)"),
    re.compile(r"(?P<text>called `.*|attempt to .*|index out of bounds.*)"),
    re.compile(r"\s*(?!thread '|note: |-{3}|={3}|duration_ms|type:|location:|failureType)(?P<text>\w.*)"),
)
LAST_RESORT = len(CAUSES) - 1
SECTION_END = re.compile(r"={3,} \w|-{3,} Captured|failures:\Z|Ran \d+ tests?|(?:ok|FAIL)\s+\S+\s+[\d.(]|\s*ok \d+ ")
SUMMARY = re.compile(
    r"[=\s]*(?:\d+ (?:passed|failed|errors?|skipped|warnings?|deselected|xfailed|xpassed),? ?)+in [\d.]+s"
    r"|test result: |Ran \d+ tests? in|(?:FAILED|OK)(?: \(\w+=\d.*)?\Z|(?:Tests|Test Suites|\s*Test Files):?\s+\d+ \w+"
    r"|(?:\[\w+\] )?(?:Tests run: \d+|BUILD (?:SUCCESS|FAIL))|[#ℹ] (?:tests|pass|fail) \d+\Z"
    r"|\s*\d+ (?:passing|failing)\b"
    r"|(?:FAIL|PASS)\Z|FAIL\s+\S+\s+[\d.\[]|make(?:\[\d+\])?: \*\*\*|ninja: build stopped|error: could not compile"
    r"|\d+ (?:warnings? and \d+ )?errors? generated|Found \d+ errors?|✖ \d+ problems?|npm (?:error|ERR!) code"
    r"|\s*Finished `?\w+`? (?:profile )?\["
)
WARNING = re.compile(r"(?:\S+ )?warning(?:\[\w+\])?: (?!.*generated \d+ warning)|npm (?:warn|WARN) ")


def as_cause(line: str) -> tuple[int, str]:
    """How good a cause a line is, from 0 down, and its words."""
    for rank, pattern in enumerate(CAUSES):
        if found := pattern.match(line):
            return rank, found["text"].strip()
    return len(CAUSES), ""


@dataclass
class Failed:
    line: int
    name: str
    cause: str = ""
    cause_line: int = 0
    rank: int = len(CAUSES)  # of the pattern that gave the cause
    parts: int = 0  # lines in the cause
    place: str = ""  # the file and line of the project's own code where it was raised
    code: str = ""  # and what stands there
    marked: str = ""  # the line that pytest has marked, whose place follows
    code_line: int = 0  # where the report gives the code after its place

    def locate(self, number: int, line: str) -> None:
        if number == self.code_line and line.startswith("    "):
            self.code = line.strip()
        elif line.startswith("> "):
            self.marked = line[1:].strip()
        elif LIBRARY.search(line):
            self.marked = ""
        elif frame := PYTHON_FRAME.match(f"{line} "):
            self.place = ":".join(filter(None, frame.groups()))
            self.code = self.marked
            self.code_line = 0 if self.marked else number + 1
            self.marked = ""
        elif not self.place and (frame := OTHER_FRAME.match(line)):
            self.place = frame[1]

    def consider(self, number: int, line: str) -> None:
        """Take a line of the report as the cause, if it is better than the one so far or goes on from it."""
        rank, text = as_cause(line)
        is_near = number - self.cause_line <= self.parts + 2
        is_later_exception = rank == self.rank <= 1 and number - self.cause_line > CAUSE_LINES * 3
        if rank < self.rank or is_later_exception:
            self.cause = text
            self.cause_line = number
            self.rank = rank
            self.parts = 1
        elif text and is_near and self.parts < CAUSE_LINES and (rank < LAST_RESORT or self.cause.endswith(":")):
            self.cause += f" {text}" if self.cause.endswith(":") else f"; {text}"
            self.parts += 1


def plain_lines(lines: Iterable[bytes], first_number: int) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, first_number):
        text = line[:MAX_LINE_CHARS].decode("utf-8", "replace").rstrip()
        stamp = STAMP.match(text)
        yield number, text[stamp.end() :] if stamp else text


def is_marked(line: str) -> bool:
    """Whether a line could hardly be anything but a build's or a test run's."""
    return bool(VERDICT.match(line) or ERROR.match(line) or SUMMARY.match(line))


def last_part(name: str) -> str:
    """What is the same wherever a runner names one test."""
    return re.split(r"::|[. ](?=test)", name.removeprefix("ERROR at setup of ").removeprefix("ERROR collecting "))[-1]


class RunReader:
    def __init__(self) -> None:
        self.failures: list[Failed] = []
        self.by_name: dict[str, Failed] = {}
        self.summary: list[tuple[int, str]] = []
        self.warnings = 0
        self.is_repeating = False  # the runner has begun to list its failures again
        self.report: Failed | None = None  # whose lines we are in

    def add(self, failed: Failed) -> None:
        if len(self.failures) < MAX_FAILURES:
            self.failures.append(failed)

    def begin_report(self, number: int, name: str) -> None:
        """Some runners name a failed test as it ends, and again above its report."""
        known = self.by_name.get(last_part(name))
        if known and (known.rank >= LAST_RESORT or self.is_repeating):
            known.line = number
            self.report = known
            return
        self.report = self.by_name[last_part(name)] = Failed(number, name)
        self.add(self.report)

    def take_verdict(self, number: int, verdict: re.Match[str]) -> None:
        if known := self.by_name.pop(last_part(verdict["name"]), None):
            known.name = verdict["name"]
            known.cause = known.cause or verdict["cause"] or ""
        elif not any(failed.rank == 0 for failed in self.failures[-1:]):  # else the reports have told of them all
            self.add(Failed(number, verdict["name"], verdict["cause"] or ""))

    def adds_to_last(self, number: int, line: str) -> bool:
        """rustc gives an error's place on the next line, and npm one error on many."""
        last = self.failures[-1]
        if last.line + 1 == number and (place := PLACE.match(line)):
            last.name = place[1]
            return True
        if line.startswith("npm ") and last.cause.startswith("npm ") and ERROR.match(line):
            last.cause = f"{last.cause}; {line.split(' ', 2)[2]}"[:MAX_LINE_CHARS]
            return True
        return False

    def take_error(self, number: int, line: str) -> None:
        """A line outside any report."""
        if self.failures and self.adds_to_last(number, line):
            return
        if (error := ERROR.match(line)) and not ECHO.match(line):
            self.add(Failed(number, error["place"] or "", error["cause"] or line))
        elif WARNING.match(line):
            self.warnings += 1

    def read(self, lines: Iterable[tuple[int, str]]) -> None:
        for number, line in lines:
            self.is_repeating |= line.endswith(("failing tests:", "Summary of all failing tests"))
            is_summary = SUMMARY.match(line)
            if is_summary:
                self.summary.append((number, line.strip("= \t")))
            if is_summary or SECTION_END.match(line):
                self.report = None
            elif verdict := VERDICT.match(line):
                self.take_verdict(number, verdict)
            elif heading := HEADING.match(line):
                self.begin_report(number, heading[heading.lastgroup or 0])
            elif self.report:
                self.report.consider(number, line)
                self.report.locate(number, line)
            else:
                self.take_error(number, line)

    def alike(self) -> list[list[Failed]]:
        """The failures, with those together whose causes differ only in numbers and paths."""
        groups: dict[str, list[Failed]] = {}
        for failed in self.failures:
            groups.setdefault(masked(failed.cause), []).append(failed)
        return list(groups.values())
