"""Print a folder's size, the lead of its README, and its entries as CSV, each with all that lies below it summed up."""

from __future__ import annotations

import argparse
import sys

from documents.layout import layout_text
from script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?", default=".", help="a folder")
    sys.stdout.write(layout_text(parser.parse_args().path))


if __name__ == "__main__":
    run(main)
