"""The text of HTML and PDF, whether from a file or from the web."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from capabilities.common.errors import ToolError
from capabilities.common.textio import SAMPLE_BYTES, decode, decoding_note

PDF_MAGIC = b"%PDF-"
PDF_SECONDS = 60  # half of a run's default timeout
ALMOST_NOTHING = 1000  # characters: a menu, a footer and "Loading…"
HIDDEN_NOTE = "the page shows almost nothing without JavaScript, so this includes the text that it hides."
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


def as_note(remark: str) -> str:
    return f"Note: {remark}\n" if remark else ""


def with_note(pieces: Iterable[str], remark: Callable[[], str]) -> Iterator[str]:
    """A text, and then a note if there is one: above the text it would shift the line numbers."""
    last = "\n"
    for piece in filter(None, pieces):
        last = piece[-1]
        yield piece
    if note := as_note(remark()):
        yield note if last == "\n" else "\n" + note


def page_text(data: bytes, name: str, charset: str | None = None, url: str = "", encoding: str = "") -> str:
    """The visible text of an HTML page. A charset from the HTTP header outranks the page's own."""
    declared = charset or declared_charset(data)
    text = shown_text(decode(data, declared, encoding), name, url)
    return as_note(decoding_note(name, data, declared, encoding)) + text


def shown_text(html: str, name: str, url: str) -> str:
    """A page may come with its content hidden, for a script to move into place."""
    from documents.html_text import LINKS_HEADING, html_to_text

    def length(text: str) -> int:
        return len(text.partition(LINKS_HEADING)[0])

    text = html_to_text(html, url)
    if length(text) > ALMOST_NOTHING or "<script" not in html.lower():
        return text
    with_hidden = html_to_text(html, url, reveal=True)
    if length(with_hidden) > 2 * length(text):
        return as_note(HIDDEN_NOTE) + with_hidden
    if not text:
        raise ToolError(f"{name} shows no text without JavaScript. Save it from a browser and read that file.")
    return text + as_note("this is all that the page shows without JavaScript.") if text.count("\n") <= 1 else text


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
