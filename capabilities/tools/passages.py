"""Prints, as JSON, the passages of a file that fit a query and a number of tokens."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.jsondata import dump
from capabilities.engine.reading.find import find_passages
from capabilities.engine.reading.pages import view_lines
from capabilities.engine.reading.request import Search
from script import run


def two_numbers(text: str, form: str) -> tuple[int, int]:
    """The numbers of an option such as 0-4096 or 1,200."""
    match = re.fullmatch(r"(\d{1,15})[-,](\d{1,15})", text)
    if not match:
        raise Failure("bad_request", f"{text[:40]!r} is not of the form {form}.")
    return int(match[1]), int(match[2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--tokens", type=int, default=Search.tokens, help="the most they may cost (%(default)s)")
    parser.add_argument("--query", default="", help="words to rank by; without any, the head and the tail are shown")
    parser.add_argument("--exact", action="store_true", help='match a "phrase" or /pattern/ exactly; show only hits')
    parser.add_argument("--lines", default="", help="120, 120-180, -50 for the end, or an earlier page's next")
    parser.add_argument("--bytes", metavar="START-END", help="search only this part, which begins with a line")
    parser.add_argument("--tail", action="store_true", help="favour errors and the end")
    parser.add_argument("--view", metavar="FIRST,COUNT", help="print these lines as a list")
    options = parser.parse_args()
    if options.view:
        print(dump(view_lines(options.file, *two_numbers(options.view, "FIRST,COUNT"))))
        return
    search = Search(
        options.file,
        tokens=options.tokens,
        query=options.query,
        exact=options.exact,
        lines=options.lines,
        span=two_numbers(options.bytes, "START-END") if options.bytes else None,
        tail=options.tail,
    )
    print(dump(find_passages(search)))


if __name__ == "__main__":
    run(main)
