"""Print each line of a folder's files that has some words, a "phrase" or a /pattern/, as JSON: file, line and text."""

from __future__ import annotations

import argparse
import sys

from documents.layout import layout_text
from documents.queries import parse_query
from documents.search import print_search
from script import run, warn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="*", default=["."], help="folders or files")
    parser.add_argument("--query", required=True, help='words, a "phrase", a /pattern/ or /pattern/i, or a question')
    parser.add_argument("--glob", default="", help="only such files, as in *.py or *.{js,ts},!tests/")
    parser.add_argument("--ignored", action="store_true", help="also what .gitignore excludes, and installed packages")
    parser.add_argument("--encoding", default="", help="such as cp1251, for text that is not UTF-8 or UTF-16")
    options = parser.parse_args()
    if query := parse_query(options.query):
        glob = options.glob or query.glob
        print_search(options.path, query, glob, options.encoding, options.ignored)
    else:
        warn('the query names nothing to look for, so this lists the folder. To search for it, put it in "quotes".')
        sys.stdout.writelines(map(layout_text, options.path))


if __name__ == "__main__":
    run(main)
