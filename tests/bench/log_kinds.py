"""How many of a log's ten commonest kinds of warning and error "what went wrong" shows, with their true counts."""

import argparse
import csv
import re
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import Waterline

TROUBLE_LEVELS = {"FATAL", "ERROR", "SEVERE", "WARN", "WARNING", "E", "W", "F"}
TROUBLE_WORDS = re.compile(r"fail|error|denied|unknown|abnormal|warning", re.IGNORECASE)  # for a log without levels


def commonest_trouble(path):
    """Those of the labelled kinds, as (first line, count, template)."""
    kinds = list(csv.DictReader(path.read_text("utf-8").splitlines()))
    has_levels = any(kind["level"] == "INFO" or kind["level"] in TROUBLE_LEVELS for kind in kinds)
    trouble = [
        k for k in kinds if (k["level"] in TROUBLE_LEVELS if has_levels else TROUBLE_WORDS.search(k["template"]))
    ]
    return sorted(((int(k["first_line"]), int(k["count"]), k["template"]) for k in trouble), key=lambda k: -k[1])[:10]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds logs/ and reading/docs/")
    parser.add_argument("--misses", action="store_true")
    options = parser.parse_args()
    data = options.data.resolve()
    shown_in_all = wanted_in_all = 0
    with tempfile.TemporaryDirectory() as home:
        waterline = Waterline(home, root=data).start()
        try:
            for labels in sorted(data.glob("logs/*.kinds.csv")):
                log = next(data.rglob(labels.name.replace(".kinds.csv", ".log")))
                text = waterline.text("delegate", goal=f"what went wrong in {log}")
                wanted = commonest_trouble(labels)
                missed = [kind for kind in wanted if f"\n{kind[0]}: x{kind[1]:,} " not in text]
                print(f"{log.name}: {len(wanted) - len(missed)} of {len(wanted)}", *(missed if options.misses else ()))
                shown_in_all += len(wanted) - len(missed)
                wanted_in_all += len(wanted)
        finally:
            waterline.stop()
    print(f"all: {shown_in_all} of {wanted_in_all} ({shown_in_all / wanted_in_all:.0%})")


if __name__ == "__main__":
    main()
