"""Print the text at a web address: a page's visible text, tables and links; a PDF's text; anything else as it is."""

from __future__ import annotations

import argparse
import sys

from capabilities.common.errors import ToolError
from capabilities.common.textio import SAMPLE_BYTES, binary_kind, decode
from documents.formats import PDF_MAGIC, declared_charset, looks_like_html, page_text, pdf_text
from download import Download, download
from script import run

HTML_TYPES = ("text/html", "application/xhtml+xml")
UNTYPED = ("", "application/octet-stream", "application/gzip", "application/x-gzip")


def text_of(page: Download) -> str:
    """A download as text. Its first bytes outrank its stated type, which servers often get wrong."""
    if page.body.startswith(PDF_MAGIC):
        return pdf_text(page.body, page.url)
    if kind := binary_kind(page.body[:SAMPLE_BYTES]):
        raise ToolError(
            f"{page.url} is not text: {len(page.body):,} bytes of binary data ({kind}). "
            "Give the address of a page, a PDF or a text file."
        )
    if page.content_type in HTML_TYPES or (page.content_type in UNTYPED and looks_like_html(page.body)):
        return page_text(page.body, page.url, page.charset, page.url)
    return decode(page.body, page.charset or (declared_charset(page.body) if "xml" in page.content_type else None))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="an http or https address")
    sys.stdout.write(text_of(download(parser.parse_args().url)))


if __name__ == "__main__":
    run(main)
