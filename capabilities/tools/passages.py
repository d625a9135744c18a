"""Prints, as JSON, the passages of a file that fit a query and a number of tokens."""

from __future__ import annotations

import argparse
import json
import os
import re
import signal
import sys
from typing import Any

from passage.evidence import Passage, report, verbatim
from passage.pages import MAX_CHARACTER_BYTES, read_page, view_lines
from passage.rawfile import BadRequest, RawFile
from script import run
from tokens import MAX_TOKEN_CHARS

DEFAULT_TOKENS = 450
MAX_SECONDS = 70  # beyond the limit that the server sets: a runaway pattern ends even if the server was killed
BAD_REQUEST = 2  # the exit status, as for a wrong command line


def parse_arguments() -> argparse.Namespace:
    """The command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--tokens", type=int, default=DEFAULT_TOKENS, help="the most they may cost (%(default)s)")
    parser.add_argument("--query", default="", help="words to rank by; without any, the head and the tail are shown")
    parser.add_argument("--exact", action="store_true", help='match a "phrase" or /pattern/ exactly; show only hits')
    parser.add_argument("--lines", default="", help="120, 120-180, -50 for the end, or an earlier page's next")
    parser.add_argument(
        "--bytes", default="", metavar="START-END", help="search only this part, which begins with a line"
    )
    parser.add_argument("--tail", action="store_true", help="favour errors and the end")
    parser.add_argument("--view", default="", metavar="FIRST,COUNT", help="print these lines as a list")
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


def choose(raw: RawFile, tokens: int, query: str, exact: bool, lines: str, tail: bool) -> dict[str, object]:
    """The evidence that the options ask for."""
    if binary := raw.describe_binary():
        return report([], binary=binary)
    if lines:
        return read_page(raw, lines, tokens)
    if not exact and (passages := whole(raw, tokens)) is not None:
        return report(passages)
    from passage.search import search  # small outputs and pages need not wait for this import

    return search(raw, query, tokens, exact, failed=tail)


def answer(
    file: str | os.PathLike[str],
    tokens: int = DEFAULT_TOKENS,
    query: str = "",
    exact: bool = False,
    lines: str = "",
    bytes: str = "",
    tail: bool = False,
    view: str = "",
) -> dict[str, object]:
    """The JSON object for these options of the command line. A bad range or pattern raises BadRequest."""
    with open(file, "rb") as stream:
        raw = RawFile(stream, *two_numbers(bytes, "START-END")) if bytes and not lines else RawFile(stream)
        if view:
            reply = view_lines(raw, *two_numbers(view, "FIRST,COUNT"))
        else:
            reply = choose(raw, tokens, query, exact, lines, tail)
    return {**reply, "total_lines": raw.total_lines}


def sum_up(found: dict[str, Any]) -> str:
    """The line that closes a reply: how much is shown, and how to go on."""
    if "binary" in found:
        return str(found["binary"])
    shown, total = found["shown_lines"], found["total_lines"]
    is_cut = shown == total and ("next" in found or any("…" in passage["text"] for passage in found["evidence"]))
    remarks = [f"{'Parts of ' * is_cut}{shown:,} of {total:,} lines.", "Weak match." * ("weak" in found)]
    remarks += [f"{found['matches']:,} match."] if "matches" in found else []
    remarks += [f"Next: lines={found['next']}"] if "next" in found else []
    return " ".join(filter(None, remarks))


def main() -> None:
    signal.alarm(MAX_SECONDS)
    try:
        reply = answer(**vars(parse_arguments()))
        print(json.dumps(reply if "first" in reply else {**reply, "summary": sum_up(reply)}, ensure_ascii=False))
    except BadRequest as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_REQUEST)


if __name__ == "__main__":
    run(main)
