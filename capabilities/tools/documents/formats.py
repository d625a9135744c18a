"""The text of the two formats that are not read as they are, HTML and PDF, whether from a file or from the web."""

from __future__ import annotations

import re

from capabilities.common.errors import ToolError
from capabilities.common.textio import SAMPLE_BYTES, decode

PDF_MAGIC = b"%PDF-"
PDF_SECONDS = 60  # half of a run's default timeout
HTML_START = re.compile(r"\s*(<\?xml[^>]*>\s*)?(<!--[^>]*>\s*)*<(!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE)
DECLARED_CHARSET = re.compile(
    rb"""<!--.{0,2000}?-->|(?:<meta\s[^<>]*?charset|<\?xml\s[^<>]*?encoding)\s*=\s*["']?([\w:.-]+)""",
    re.IGNORECASE | re.DOTALL,
)


def looks_like_html(data: bytes) -> bool:
    """Whether content of no stated type begins as a web page does."""
    return bool(HTML_START.match(decode(data[:SAMPLE_BYTES])))


def declared_charset(data: bytes) -> str | None:
    """The character set that a page names in `<meta>`, or XML in its first line. Comments do not count."""
    return next((name.decode() for name in DECLARED_CHARSET.findall(data[:SAMPLE_BYTES]) if name), None)


def page_text(data: bytes, name: str, charset: str | None = None, url: str = "") -> str:
    """The visible text of an HTML page. A charset from the HTTP header outranks the page's own."""
    from documents.html_text import html_to_text

    html = decode(data, charset or declared_charset(data))
    text = html_to_text(html, url)
    if text.count("\n") <= 1 and "<script" in html.lower():
        if not text:
            raise ToolError(f"{name} shows no text without JavaScript. Save it from a browser and read that file.")
        return text + "Note: this is all that the page shows without JavaScript.\n"
    return text


def pdf_text(data: bytes, name: str) -> str:
    """The text of a PDF, page by page, with each table row on one line."""
    import subprocess

    command = ["pdftotext", "-layout", "-enc", "UTF-8", "-", "-"]
    try:
        done = subprocess.run(command, input=data, capture_output=True, timeout=PDF_SECONDS)
    except FileNotFoundError:
        raise ToolError(
            f"{name} is a PDF, which needs pdftotext. Install it: brew install poppler, or apt install poppler-utils."
        ) from None
    except subprocess.TimeoutExpired:
        raise ToolError(f"pdftotext did not finish {name} in {PDF_SECONDS} s. Split it into smaller files.") from None
    if done.returncode:
        cause = decode(done.stderr).strip().rpartition("\n")[2]
        raise ToolError(f"pdftotext cannot read {name} ({cause}). Get a whole copy that has no password.")
    pages = done.stdout.decode("utf-8", "replace").removesuffix("\f").split("\f")
    if not any(page.strip() for page in pages):
        raise ToolError(f"{name} is a PDF with no text, perhaps a scan. Run it through OCR first.")
    return "".join(f"## Page {number}\n{tighten(page) or '(no text)'}\n" for number, page in enumerate(pages, 1))


def tighten(page: str) -> str:
    """A laid-out page without its empty lines and wide gaps, which would only cost tokens."""
    return "\n".join(re.sub(r" {3,}", "  ", line.strip()) for line in page.splitlines() if line.strip())
