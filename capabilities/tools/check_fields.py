"""Check the fields that a model claims against the raw file, and cut their evidence from it.

Standard input: {"goal", "summary", "fields": [{"name", "type", "choices", "claim": {"quote", "value"}}]}.
Standard output: {"fields", "missing", "unverified", "dropped", "evidence", "summary"}.

quoted    the quote is in the file, white space aside, and holds the value
inferred  the quote is there; the value is a yes, a no, or a sentence whose numbers and names are in the quote or goal
located   the value is only somewhere in the file, so it is listed as unverified
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from claims.checker import Checker, check_all
from script import ToolError, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, help="a run's raw output")
    path = parser.parse_args().file
    try:
        request = json.loads(sys.stdin.buffer.read())
        fields = [{**field, "name": str(field["name"])} for field in request["fields"]]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ToolError('Standard input must be a JSON object whose "fields" each have a name. See --help.') from None
    summary = request.get("summary")
    checker = Checker(path, str(request.get("goal") or ""))
    print(json.dumps(check_all(checker, fields, summary.strip() if isinstance(summary, str) else "")))


if __name__ == "__main__":
    run(main)
