"""Find the files for a concept or a name, or describe one file, in the project that is the working folder."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from capabilities.common.errors import ToolError
from codebase.describe import describe
from codebase.find import find_files
from codebase.index import open_index
from script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("find", help="the files for a question, a concept or a name").add_argument("query")
    verbs.add_parser("describe", help="a file's symbols, imports, importers and callers").add_argument("path")
    options, root = parser.parse_args(), Path.cwd()
    if options.verb == "find" and not re.search(r"\w", options.query):
        raise ToolError('The query has no words. Ask for a concept or a name, such as "where are retries handled".')
    lines = find_files(open_index(root), options.query) if options.verb == "find" else describe(root, options.path)
    print(*lines, sep="\n")


if __name__ == "__main__":
    run(main)
