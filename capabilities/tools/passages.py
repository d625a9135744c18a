"""Prints, as JSON, the passages of a file that fit a query and a number of tokens.

The work is split by step, in the modules named passage_*:

    file      blocks, line numbers and byte offsets      evidence  passages and what they cost
    pages     --lines and --view                         terms     a query as weighted words
    scan      one streaming pass over a large file       excerpt   the text in memory, with true line numbers
    units     sentences, rows and JSON records           rank      a score for each unit
    context   headers, headings and blocks               pack      spans, cut to fit
    select    which units are shown                      exact     phrases and patterns
    search    the steps above, in order
"""

from __future__ import annotations

import argparse
import json
import re
import sys

from passage_evidence import Passage, report, verbatim
from passage_file import BadRequest, RawFile
from passage_pages import MAX_CHARACTER_BYTES, read_page, view_lines
from script import run
from tokens import MAX_TOKEN_CHARS

BAD_REQUEST = 2  # the exit status, as for a wrong command line


def parse_arguments() -> argparse.Namespace:
    """The command line."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file")
    parser.add_argument("--tokens", type=int, default=450, help="the most that the passages may cost (default 450)")
    parser.add_argument("--query", default="", help="words to rank by; without any, the head and the tail are shown")
    parser.add_argument("--exact", action="store_true", help='match a "phrase" or /pattern/ exactly; show only hits')
    parser.add_argument("--lines", help="120, 120-180, -50 for the end, or an earlier page's next")
    parser.add_argument("--bytes", metavar="START-END", help="search only this part, which begins with a line")
    parser.add_argument("--tail", action="store_true", help="favour errors and the end")
    parser.add_argument("--view", metavar="FIRST,COUNT", help="print these lines as a list")
    return parser.parse_args()


def two_numbers(text: str, form: str) -> tuple[int, int]:
    """The numbers of an option such as 0-4096 or 1,200."""
    match = re.fullmatch(r"(\d{1,15})[-,](\d{1,15})", text)
    if not match:
        raise BadRequest(f"{text[:40]!r} is not of the form {form}.")
    return int(match[1]), int(match[2])


def whole(raw: RawFile, tokens: int) -> list[Passage] | None:
    """All of the searched range, if it fits."""
    if raw.start == raw.end:
        return []
    if raw.end - raw.start > tokens * MAX_TOKEN_CHARS * MAX_CHARACTER_BYTES:
        return None
    passage = verbatim(raw.line_at(raw.start), raw.text(raw.start, raw.end))
    return [passage] if passage.tokens <= tokens else None


def answer(raw: RawFile, options: argparse.Namespace) -> dict[str, object]:
    """The reply that the options ask for."""
    if options.view:
        return view_lines(raw, *two_numbers(options.view, "FIRST,COUNT"))
    if binary := raw.describe_binary():
        return report([], binary=binary)
    if options.lines:
        return read_page(raw, options.lines, options.tokens)
    if not options.exact and (passages := whole(raw, options.tokens)) is not None:
        return report(passages)
    from passage_search import search  # small outputs and pages need not wait for this import

    return search(raw, options.query, options.tokens, exact=options.exact, failed=options.tail)


def main() -> None:
    options = parse_arguments()
    try:
        with open(options.file, "rb") as file:
            raw = RawFile(file, *two_numbers(options.bytes, "START-END")) if options.bytes else RawFile(file)
            print(json.dumps({**answer(raw, options), "total_lines": raw.total_lines}, ensure_ascii=False))
    except BadRequest as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_REQUEST)


if __name__ == "__main__":
    run(main)
