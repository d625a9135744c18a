"""Print files as UTF-8 text: HTML, PDF, Word, PowerPoint and mail as their text, a zip as the files inside it, and
anything else line for line. Gzip is unpacked. A folder is listed."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable
from functools import partial

from capabilities.common.errors import ToolError
from capabilities.common.textio import check_encoding
from documents.sources import file_source, section, shown_name, text_of
from script import run


def file_text(path: str, encoding: str) -> Iterable[str]:
    if os.path.isdir(path):
        from documents.layout import layout_text

        return [layout_text(path)]
    return text_of(file_source(path), encoding)


def print_files(paths: list[str], encoding: str) -> None:
    """One that cannot be read does not keep the others from being read."""
    check_encoding(encoding)
    paths = list(dict.fromkeys(paths))
    if len(paths) == 1:
        sys.stdout.writelines(file_text(paths[0], encoding))
        return
    failures: list[str] = []
    for path in paths:
        sys.stdout.writelines(section(shown_name(path), partial(file_text, path, encoding), failures))
    if failures:
        raise ToolError(" ".join(failures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="+", help="a file; each of several comes under its name")
    parser.add_argument("--encoding", default="", help="such as cp1251, for text that is not UTF-8 or UTF-16")
    options = parser.parse_args()
    print_files(options.path, options.encoding)


if __name__ == "__main__":
    run(main)
