"""Print a file as UTF-8 text: HTML and PDF as their visible text, anything else line for line. Gzip is unpacked."""

from __future__ import annotations

import argparse
import os
import sys

from capabilities.common.textio import binary_kind, open_text, read_bytes, read_sample
from documents.formats import PDF_MAGIC, looks_like_html, page_text, pdf_text
from script import run

HTML_SUFFIXES = (".html", ".htm", ".xhtml")
CHUNK_CHARACTERS = 256 * 1024  # large enough for copy speed, small enough to stay in the processor's cache


def is_page(path: str, sample: bytes) -> bool:
    """Whether a file is a web page. Templates and other code that merely hold HTML keep their own lines."""
    suffix = os.path.splitext(path.lower().removesuffix(".gz"))[1]
    return not binary_kind(sample) and (suffix in HTML_SUFFIXES or (not suffix and looks_like_html(sample)))


def copy_text(path: str) -> None:
    """Stream a text file. Its line ends stay, unless they are the lone carriage returns of old Mac programs."""
    with open_text(path, streamed=True) as file:
        chunk = file.read(CHUNK_CHARACTERS)
        old_mac = "\r" in chunk[:-1] and "\n" not in chunk
        while chunk:
            sys.stdout.write(chunk.replace("\r", "\n") if old_mac else chunk)
            chunk = file.read(CHUNK_CHARACTERS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="a file in UTF-8, UTF-16 or Windows-1252, or a PDF")
    path = parser.parse_args().path
    sample = read_sample(path)
    if sample.startswith(PDF_MAGIC):
        sys.stdout.write(pdf_text(read_bytes(path), path))
    elif is_page(path, sample):
        sys.stdout.write(page_text(read_bytes(path), path))
    else:
        copy_text(path)


if __name__ == "__main__":
    run(main)
