"""Print the text at a web address: a page's visible text, tables and links; a document's text; the rest as it is."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable

from capabilities.common.errors import ToolError
from capabilities.common.textio import SAMPLE_BYTES, ZIP_MAGIC, binary_kind, decode, decoding_note
from documents.formats import PDF_MAGIC, declared_charset, looks_like_html, page_text, pdf_text, with_note
from download import Download, download
from script import run

HTML_TYPES = ("text/html", "application/xhtml+xml")
UNTYPED = ("", "application/octet-stream", "application/gzip", "application/x-gzip")


def text_of(page: Download, encoding: str) -> Iterable[str]:
    """A download as text. Its first bytes outrank its stated type, which servers often get wrong."""
    if page.body.startswith(PDF_MAGIC):
        return [pdf_text(page.body, page.url)]
    if page.body.startswith(ZIP_MAGIC):
        from documents.zips import zip_text

        return zip_text(page.url, page.body, encoding)
    if kind := binary_kind(page.body[:SAMPLE_BYTES]):
        raise ToolError(
            f"{page.url} is not text: {len(page.body):,} bytes of binary data ({kind}). "
            "Give the address of a page, a PDF or a text file."
        )
    if page.content_type in HTML_TYPES or (page.content_type in UNTYPED and looks_like_html(page.body)):
        return [page_text(page.body, page.url, page.charset, page.url, encoding)]
    declared = page.charset or (declared_charset(page.body) if "xml" in page.content_type else None)
    return with_note(
        [decode(page.body, declared, encoding)], lambda: decoding_note(page.url, page.body, declared, encoding)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="an http or https address")
    parser.add_argument("--encoding", default="", help="such as cp1251, if the page declares none or a wrong one")
    options = parser.parse_args()
    sys.stdout.writelines(text_of(download(options.url), options.encoding))


if __name__ == "__main__":
    run(main)
