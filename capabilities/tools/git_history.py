"""Read a git repository's commits, changes and blame, without its secrets or anything outside the working folder."""

from __future__ import annotations

import argparse
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

from capabilities.common.jsondata import Json, dump
from repos.blame import blame_lines
from repos.commits import Filters, commit_records, file_records
from repos.finding import find_scope
from repos.patches import show_diff, show_uncommitted
from repos.question import asks_for_last_change, asks_for_size
from repos.revisions import require_history
from repos.scope import Scope
from script import run, warn

LIMIT = 20_000  # the whole history of most projects, and a few seconds' work


def print_records(scope: Scope, records: Iterator[Json], limit: int) -> None:
    """One JSON object a line. With none, the output is empty and standard error says why."""
    last = next(records, None)
    if last is None:
        require_history(scope)
        print(f"No commit of {scope.name} fits.", file=sys.stderr)
        return
    if scope.git.text("rev-parse", "--is-shallow-repository") == "true":
        warn("this is a shallow clone, so older commits are missing. `git fetch --unshallow` gets them.")
    for record in itertools.islice(records, limit - 1):
        print(dump(last))
        last = record
    if cut_off := list(itertools.takewhile(lambda record: record["hash"] == last["hash"], records)):
        last["files_cut_by_limit"] = len(cut_off)
    print(dump(last))


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True)
    commits = verbs.add_parser("commits", help="a JSON record for each commit, newest first")
    files = verbs.add_parser("files", help="a JSON record for each file of each commit")
    diff = verbs.add_parser("diff", help="the patch of a commit or a range")
    uncommitted = verbs.add_parser("uncommitted", help="untracked files, and staged and unstaged changes")
    blame = verbs.add_parser("blame", help="each line of a file, with its commit, author and date")
    for verb in (commits, files, diff, uncommitted, blame):
        verb.add_argument("--path", default="", required=verb is blame, help="a file or folder in the repository")
        verb.add_argument("--question", default="", help='such as "which commit introduced add_tax"')
    for verb in (commits, files):
        verb.add_argument("--author", default="", help="part of a name or address")
        verb.add_argument("--since", default="", help='a date, or words such as "2 weeks ago"')
        verb.add_argument("--until", default="", help="a date, which is included")
        verb.add_argument("--revisions", default="", help="a branch, a tag, or a range such as main..HEAD")
        verb.add_argument("--limit", type=positive, default=LIMIT, help="how many records")
        verb.add_argument("--count-lines", action="store_true", help="with the numbers of lines added and removed")
    commits.add_argument("--code", default="", help="only commits that add or remove this text")
    files.set_defaults(code="")
    diff.add_argument("--commit", default="", help="an id, a branch, a tag or a range; by default the latest commit")
    blame.add_argument("--lines", default="", help="a range such as 40,60")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    scope = find_scope(Path.cwd(), options.path, options.question)
    if options.verb == "diff":
        show_diff(scope, options.commit, options.question)
    elif options.verb == "uncommitted":
        show_uncommitted(scope)
    elif options.verb == "blame":
        for line in blame_lines(scope, options.lines):
            print(line)
    else:
        filters = Filters(
            question=options.question,
            author=options.author,
            since=options.since,
            until=options.until,
            code=options.code,
            revisions=options.revisions,
            only_last=options.limit == LIMIT and asks_for_last_change(options.question),
            count_lines=options.count_lines or asks_for_size(options.question),
        )
        records = commit_records if options.verb == "commits" else file_records
        print_records(scope, records(scope, filters), options.limit)


if __name__ == "__main__":
    run(main)
