"""Our token estimate, and four characters a token, as shares of a real tokenizer's count."""

import argparse
import base64
import random
import shlex
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from capabilities.common.tokens import estimate_tokens

SAMPLE_CHARS = 30_000  # from the start of each file
KINDS = {
    "English": "xquad-en-*.txt",
    "papers": "covidqa-*.txt",
    "German": "xquad-de-*.txt",
    "Chinese": "xquad-zh-*.txt",
    "logs": "*.log",
    "JSON": "*.json",
    "CSV": "*.csv",
}


def samples(folder):
    for kind, pattern in KINDS.items():
        if paths := sorted(folder.glob(pattern)):
            yield kind, "\n".join(path.read_text("utf-8")[:SAMPLE_CHARS] for path in paths)
    yield "base64", base64.encodebytes(random.Random(1).randbytes(SAMPLE_CHARS)).decode()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds reading/docs/")
    parser.add_argument(
        "tokenizer", help="a command that reads UTF-8 text on standard input and prints its token count"
    )
    options = parser.parse_args()
    print("| text | real tokens | our estimate | four characters a token |\n|---|---|---|---|")
    for kind, text in samples(options.data / "reading" / "docs"):
        real = int(subprocess.check_output(shlex.split(options.tokenizer), input=text.encode()))
        print(f"| {kind} | {real:,} | {estimate_tokens(text) / real:.0%} | {len(text) / 4 / real:.0%} |")


if __name__ == "__main__":
    main()
