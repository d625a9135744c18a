"""The text of a zip: a Word or PowerPoint file as one document, and any other as the files inside it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

from capabilities.common.archives import Archive
from capabilities.common.errors import ToolError
from documents.formats import as_note
from documents.sources import OFFICE_SUFFIXES, Source, kind_of, printable, section, text_of


def zip_text(name: str, data: bytes | None, encoding: str) -> Iterator[str]:
    with Archive(name, data) as archive:
        yield from office_text(archive) or members_text(archive, encoding)


def office_text(archive: Archive) -> Iterator[str] | None:
    """None if the zip is no office file. What it holds says so, since names are often wrong."""
    main = archive.related("", "officeDocument")
    if main.startswith("word/"):
        from documents.word import word_lines

        return with_text(archive, word_lines(archive, main))
    if main.startswith("ppt/"):
        from documents.slides import slide_lines

        return with_text(archive, slide_lines(archive, main))
    if main.startswith("xl/"):
        raise ToolError(f"{archive.path} is an Excel workbook. Read it with query_table, of table-reader.")
    if "mimetype" in archive.sizes and b"opendocument" in archive.sample("mimetype"):
        raise ToolError(f"{archive.path} is an OpenDocument file. Save it as .docx, .pptx, .xlsx or PDF.")
    return None


def with_text(archive: Archive, lines: Iterator[str]) -> Iterator[str]:
    is_empty = True
    for line in filter(None, lines):
        is_empty = False
        yield line + "\n"
    if is_empty:
        raise ToolError(f"{archive.path} has no text. If it holds scanned pages, run it through OCR first.")


def members_text(archive: Archive, encoding: str) -> Iterator[str]:
    """What was left out, and then each file that has text under its name."""
    names = [name for name in archive.sizes if not name.startswith("__MACOSX/")]
    readable = [name for name in names if has_text(archive, name)]
    archive.reserve(readable)
    others = [f"{name} ({archive.sizes[name]:,} bytes)" for name in sorted(set(names).difference(readable))]
    yield f"Files in {archive.path}: {len(names) + len(archive.secrets):,}\n"
    if others:
        yield as_note(f"not text, so not read: {printable(', '.join(others))}.")
    if archive.secrets:
        yield as_note(f"files that hold secrets are left out: {len(archive.secrets):,}.")
    for name in readable:
        yield from section(name, partial(member_text, archive, name, encoding), [])


def member_text(archive: Archive, name: str, encoding: str) -> Iterable[str]:
    return text_of(member_source(archive, name), encoding)


def member_source(archive: Archive, name: str) -> Source:
    chunks, whole = partial(archive.chunks, name), partial(archive.read, name)
    return Source(name, archive.sizes[name], archive.sample(name), chunks, whole)


def has_text(archive: Archive, name: str) -> bool:
    """A zip inside a zip is not opened, unless it is a document: it could hold itself."""
    kind = kind_of(member_source(archive, name))
    if kind == "zip":
        return name.lower().endswith(OFFICE_SUFFIXES) and not str(archive.path).lower().endswith(OFFICE_SUFFIXES)
    return kind != "binary"
