"""Find the files for a concept or a name, or describe one file, in the project that is the working folder."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from capabilities.common.errors import ToolError
from codebase.definitions import definitions_of
from codebase.describe import describe
from codebase.find import find_files
from codebase.index import index_one_file, open_index
from codebase.project_files import is_within
from codebase.question import names_in, words_beside
from given_paths import given_path
from script import run


def find(root: Path, query: str, written: str) -> list[str]:
    """A place that is ignored, or in another root, is searched as a project of its own."""
    place = given_path(written or root)
    if not (place.is_file() or place.is_dir()):
        raise ToolError(f"{written} is not a file or a folder. Check the path, or leave it out.")
    if (
        place.is_file() and not words_beside(query, []) and not names_in(query)
    ):  # "what does it define" asks for the outline
        return list(describe(root, written))
    if not re.search(r"\w", query):
        raise ToolError('The query has no words. Ask for a concept or a name, such as "where are retries handled".')
    if place.is_relative_to(root):
        index = open_index(root)
        within = "/".join(place.relative_to(root).parts)
        if not within or any(is_within(path, within) for path in index.lengths):
            return find_files(index, query, within)
    index = open_index(place) if place.is_dir() else index_one_file(place)
    return [f"In {index.root}:", *find_files(index, query)]


def outline(root: Path, query: str, written: str) -> list[str]:
    place = given_path(written)
    names = names_in(query)
    if names and place.is_file():
        alone = index_one_file(place)
        if any(definitions_of(alone, name) for name in names):
            return find(root, query, written)
    return list(describe(root, written))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True)
    finder = verbs.add_parser("find", help="the code for a question, a concept or a name")
    finder.add_argument("query")
    finder.add_argument("--path", default="", help="search only this folder or file")
    describer = verbs.add_parser("describe", help="a file's symbols, imports, importers and callers")
    describer.add_argument("path")
    describer.add_argument("--query", default="", help="if it names one of the file's symbols, that is shown instead")
    options, root = parser.parse_args(), Path.cwd()
    answer = find if options.verb == "find" else outline
    print(*answer(root, options.query, options.path), sep="\n")


if __name__ == "__main__":
    run(main)
