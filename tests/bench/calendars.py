"""Compares the calendar reader's occurrences, in UTC, with those that another program found in real exports."""

import argparse
import json
import re
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from harness import run_script  # noqa: E402

START = re.compile(r"^\d{4}-\d\d-\d\d (?:\d\d:\d\d|all day)", re.MULTILINE)


def compare(path, expected):
    """Print one file's row, and return whether it matches."""
    began = time.perf_counter()
    result = run_script(
        "read_calendar.py", "events", path, "--when", expected["when"], "--timezone=UTC", cwd=path.parent
    )
    seconds = time.perf_counter() - began
    found, wanted = Counter(START.findall(result.stdout)), Counter(expected["starts"])
    missing, extra = sorted((wanted - found).elements()), sorted((found - wanted).elements())
    print(f"{path.name:45} {len(expected['starts']):8} {len(missing):8} {len(extra):6} {seconds:8.2f}")
    for label, items in (("missing", missing), ("extra", extra), ("error", result.stderr.splitlines())):
        if items:
            print(f"    {label}: {', '.join(items[:5])}")
    return result.returncode == 0 and found == wanted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help='.ics files and expected.json: {FILE: {"when", "starts"}}')
    folder = parser.parse_args().folder.resolve()
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    print(f"{'file':45} expected  missing  extra  seconds")
    matching = sum(compare(folder / name, entry) for name, entry in expected.items())
    total = sum(len(entry["starts"]) for entry in expected.values())
    print(f"{matching} of {len(expected)} files match exactly; they hold {total:,} occurrences")
    sys.exit(matching < len(expected))


if __name__ == "__main__":
    main()
