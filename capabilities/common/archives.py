"""Reads the files inside a zip, and their XML, within the limit on unpacked size. Nothing is written to disk."""

from __future__ import annotations

import io
import os
import posixpath
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from capabilities.common.errors import ToolError
from capabilities.common.guards import is_secret
from capabilities.common.textio import SAMPLE_BYTES, check_unpacked_size, unreadable

MAX_HELD_XML = 16 << 20  # bytes of XML in one tree, which takes up to 25 times that in memory
MAX_DEPTH = 200  # of nested elements; Office's own stay under 40
BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile unpacks the others with no limit on memory
ENCRYPTED = 1  # among a member's flags
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError, OSError)


@dataclass(frozen=True)
class Relation:
    """A link from one part of an Office file to another."""

    kind: str  # the last word of its type, such as "worksheet" or "slide"
    target: str  # a member's name, or an address outside the file


class PlainTreeBuilder(TreeBuilder):
    def doctype(self, name: str, public_id: str | None, system_id: str | None) -> None:
        raise ParseError("it has a DOCTYPE, whose entities could grow without limit")


def local_name(tag: str) -> str:
    """A tag or an attribute's name without its namespace, which differs between Office's two dialects."""
    return tag.rpartition("}")[2]


def attribute(element: Element, name: str) -> str:
    """An attribute's value, whatever its namespace; empty if it is absent."""
    return next((value for key, value in element.items() if local_name(key) == name), "")


def is_wanted(element: Element, tags: Collection[str]) -> bool:
    """With no tags, any element is."""
    return not tags or local_name(element.tag) in tags


def outermost(elements: Iterable[Element], tags: Collection[str]) -> Iterator[Element]:
    """Those with one of the local names, among these elements or inside the others, in the document's order."""
    pending = list(elements)[::-1]
    while pending:
        element = pending.pop()
        if is_wanted(element, tags):
            yield element
        else:
            pending += reversed(element)


def take_finished(top: Element, tags: Collection[str]) -> list[Element]:
    """Cut from a growing tree what is complete. Only a last child can still be open, and a wanted one stays whole."""
    finished: list[Element] = []
    parent = top
    for _ in range(MAX_DEPTH):
        if not len(parent) or (parent is not top and is_wanted(parent, tags)):
            return finished
        finished += parent[:-1]
        del parent[:-1]
        parent = parent[0]
    raise ParseError(f"its elements nest more than {MAX_DEPTH} deep")


class Archive:
    """An open zip. `sizes` has its files by name, less the `secrets`, which cannot be read.

    With `data`, the zip is those bytes, and `path` is only its name.
    """

    def __init__(self, path: str | os.PathLike[str], data: bytes | None = None) -> None:
        self.path = path
        try:
            self.zip = zipfile.ZipFile(path if data is None else io.BytesIO(data))
        except (PermissionError, FileNotFoundError) as error:
            raise unreadable(path, error) from None
        except DAMAGE as error:
            raise ToolError(f"{path} is a damaged zip file ({error}). Get a whole copy.") from None
        files = {member.filename: member for member in self.zip.infolist() if not member.filename.endswith("/")}
        self.secrets = {name for name in files if is_secret(Path(name.replace("\\", "/").lstrip("/")))}
        self.sizes = {name: member.file_size for name, member in files.items() if name not in self.secrets}
        self.counted: set[str] = set()
        self.unpacked = 0

    def __enter__(self) -> Archive:
        return self

    def __exit__(self, *exception: object) -> None:
        self.zip.close()

    def reserve(self, names: Iterable[str]) -> None:
        """Count members towards the limit, once each. Reading does so too; to do it first is to refuse sooner."""
        for name in set(names) - self.counted:
            if name not in self.sizes:
                raise ToolError(f"{self.path} has no {name} inside. Get a whole copy.")
            self.counted.add(name)
            self.unpacked += self.sizes[name]
        check_unpacked_size(self.path, self.unpacked)

    def chunks(self, name: str) -> Iterator[bytes]:
        """A member's bytes, a little at a time, and never more than the size that the zip states for it."""
        self.reserve([name])
        return self.unpack(name)

    def sample(self, name: str) -> bytes:
        """A member's first bytes. They do not count towards the limit, so a video in a zip stops nothing."""
        return next(self.unpack(name), b"")

    def unpack(self, name: str) -> Iterator[bytes]:
        member = self.zip.getinfo(name)
        if member.flag_bits & ENCRYPTED:
            raise self.cannot_unpack(name, "it has a password")
        if member.compress_type not in BOUNDED_METHODS:
            raise self.cannot_unpack(name, "it is packed by another method than deflate")
        try:
            with self.zip.open(member) as file:
                while chunk := file.read(SAMPLE_BYTES):
                    yield chunk
        except DAMAGE as error:
            raise self.cannot_unpack(name, str(error)) from None

    def cannot_unpack(self, name: str, cause: str) -> ToolError:
        return ToolError(f"Cannot unpack {name} from {self.path} ({cause}). Unpack it yourself.")

    def read(self, name: str) -> bytes:
        return b"".join(self.chunks(name))

    def elements(self, name: str, *tags: str) -> Iterator[Element]:
        """The outermost elements with these local names in a member's XML, each whole. The rest is dropped as it is
        read, so that a sheet of any length takes the memory of a few rows."""
        builder = PlainTreeBuilder()
        top = builder.start("top", {})  # the document grows inside it, where it can be reached before its end
        parser = XMLParser(target=builder)
        held = 0
        try:
            for chunk in self.chunks(name):
                parser.feed(chunk)
                finished = take_finished(top, tags)
                held = 0 if finished else held + len(chunk)
                if held > MAX_HELD_XML:
                    raise ParseError(f"one element is larger than the limit of {MAX_HELD_XML >> 20} MB")
                yield from outermost(finished, tags)
            parser.close()
        except (ParseError, LookupError, ValueError) as error:  # the last two for an encoding that expat lacks
            raise ToolError(f"Cannot read {name} in {self.path}: {error}. Save the file anew.") from None
        yield from outermost(top, tags)

    def tree(self, name: str) -> Element:
        """The whole of a small member's XML, such as a slide or a list of styles."""
        return next(self.elements(name))

    def relations(self, part: str = "") -> dict[str, Relation]:
        """What a part of an Office file links to, by id. With no part, what the file itself links to."""
        folder, base = posixpath.split(part)
        name = posixpath.join(folder, "_rels", f"{base}.rels")
        if name not in self.sizes:
            return {}
        relations = {}
        for link in self.elements(name, "Relationship"):
            target = link.get("Target", "")
            if link.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/")
                target = target if target in self.sizes else unquote(target)
            relations[link.get("Id", "")] = Relation(link.get("Type", "").rpartition("/")[2], target)
        return relations

    def related(self, part: str, kind: str) -> str:
        """The first member of a kind that a part links to, or nothing. ("", "officeDocument") is the main part."""
        targets = (link.target for link in self.relations(part).values() if link.kind == kind)
        return next((target for target in targets if target in self.sizes), "")
