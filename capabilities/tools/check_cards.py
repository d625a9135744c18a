"""Prints, as JSON, the problems of a folder's cards by file and line, as `server.py check --json` does."""

from __future__ import annotations

import argparse
from pathlib import Path

from capabilities.common.jsondata import dump
from capabilities.engine.catalogue import Catalogue
from capabilities.engine.check import check_cards
from capabilities.engine.routing.router import Thresholds
from script import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    print(dump(check_cards(Catalogue(parser.parse_args().folder, [Path.cwd()], Thresholds()))))


if __name__ == "__main__":
    run(main)
