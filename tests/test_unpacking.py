"""The `encoding` argument, the limit on unpacked size, and the reading of zips and their XML."""

import codecs
import gzip
import random
import struct
import zipfile
from xml.etree import ElementTree

import pytest

from capabilities.common import archives, textio
from capabilities.common.archives import Archive, Relation, outermost
from capabilities.common.errors import ToolError
from capabilities.common.textio import SAMPLE_BYTES, decoding_note, encoding_note, open_text, read_chunks, read_text
from zip_samples import make_zip


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        ("品名 りんご".encode("cp932"), "Shift_JIS"),
        ("品名 りんご".encode("utf-16-le"), "utf-16"),
        ("品名 りんご".encode("utf-16-be"), "utf-16-be"),
        ("品名 りんご".encode("utf-8-sig"), "utf-8"),
        ("品名 りんご".encode("utf-16"), "cp1251"),
    ],
)
def test_a_named_encoding_is_used_unless_a_bom_says_otherwise(tmp_path, data, encoding):
    (tmp_path / "a").write_bytes(data)
    assert (read_text(tmp_path / "a", encoding), encoding_note(tmp_path / "a", encoding)) == ("品名 りんご", "")


@pytest.mark.parametrize("read", [read_text, encoding_note])
@pytest.mark.parametrize("encoding", ["klingon", "base64", "a\0b"])
def test_an_unknown_encoding_is_a_clear_error(tmp_path, read, encoding):
    (tmp_path / "a").write_text("text")
    with pytest.raises(ToolError, match="is not a known encoding"):
        read(tmp_path / "a", encoding)


@pytest.mark.parametrize(
    ("data", "is_noted"),
    [
        ("Кофе".encode("cp1251"), True),
        (b"plain\n" * SAMPLE_BYTES + "Кофе".encode("cp1251"), True),
        (codecs.BOM_UTF8 + b"caf\xe9 au lait", True),
        (b"x" + "é".encode() * textio.CHUNK_BYTES, False),
        ("Кофе".encode("utf-16"), False),
        (b"", False),
    ],
    ids=["whole", "late", "after a bom", "utf-8", "utf-16", "empty"],
)
def test_reading_as_windows_1252_is_said(tmp_path, data, is_noted):
    (tmp_path / "a").write_bytes(data)
    note = encoding_note(tmp_path / "a")
    assert ("Windows-1252" in note and "`encoding`" in note) if is_noted else note == ""
    assert decoding_note("a", data) == note


@pytest.mark.parametrize("declared", ["latin-1", "koi8-r"])
def test_a_declared_charset_needs_no_note(declared):
    assert decoding_note("a", b"caf\xe9", declared) == ""


def test_gzip_over_the_limit_is_refused_unless_it_is_only_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr(textio, "MAX_UNPACKED", 1 << 20)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"x" * (1 << 20)) + gzip.compress(b"\n"))
    with pytest.raises(ToolError, match="more than the limit of 1 MB"):
        open_text(tmp_path / "a.gz")
    assert sum(map(len, read_chunks(tmp_path / "a.gz"))) == (1 << 20) + 1


def test_the_members_of_a_zip_share_the_limit_and_count_once(tmp_path, monkeypatch):
    monkeypatch.setattr(textio, "MAX_UNPACKED", 1 << 20)
    with Archive(make_zip(tmp_path / "a.zip", {"a": "x" * 600_000, "b": "y" * 600_000})) as archive:
        assert archive.read("a") == archive.read("a")
        with pytest.raises(ToolError, match="more than the limit"):
            archive.read("b")


def test_a_member_that_is_larger_than_it_claims_is_refused(tmp_path):
    data = make_zip(tmp_path / "a.zip", {"a": "x" * 600_000}).read_bytes()
    (tmp_path / "a.zip").write_bytes(data.replace(struct.pack("<I", 600_000), struct.pack("<I", 10)))
    with Archive(tmp_path / "a.zip") as archive, pytest.raises(ToolError, match="Cannot unpack a"):
        archive.read("a")


def test_a_method_that_has_no_bound_on_memory_is_refused(tmp_path):
    path = make_zip(tmp_path / "a.zip", {"a": "x"}, zipfile.ZIP_BZIP2)
    with Archive(path) as archive, pytest.raises(ToolError, match="another method"):
        archive.read("a")


def test_secrets_in_a_zip_cannot_be_read(tmp_path):
    files = {"app/.env": "x", "home\\.ssh\\config": "x", "/id_rsa": "x", "notes.txt": "x"}
    with Archive(make_zip(tmp_path / "a.zip", files)) as archive:
        assert list(archive.sizes) == ["notes.txt"]
        with pytest.raises(ToolError):
            archive.read("app/.env")


def random_xml(rng, depth=0):
    tag = rng.choice(["row", "x:row", "a", "b"]) if depth else "a"
    inside = "".join(random_xml(rng, depth + 1) for _ in range(rng.randrange(5 - depth)))
    return f'<{tag} xmlns:x="urn:x" n="{rng.random()}">{rng.random()}{inside}</{tag}>'


def test_streamed_elements_are_those_of_the_whole_tree(tmp_path, monkeypatch):
    rng = random.Random(1)
    files = {str(number): random_xml(rng) for number in range(100)}

    def described(elements):
        return [[(inner.tag, inner.attrib, inner.text) for inner in element.iter()] for element in elements]

    with Archive(make_zip(tmp_path / "a.zip", files)) as archive:
        for name, xml in files.items():
            monkeypatch.setattr(archives, "SAMPLE_BYTES", rng.randrange(1, 300))
            whole = outermost([ElementTree.fromstring(xml)], ["row"])
            assert described(archive.elements(name, "row")) == described(whole)


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "DOCTYPE"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'.encode("utf-16"), "DOCTYPE"),
        ("<a>" * 999, "nest more than"),
        ("<row>" + "<b/>" * 300_000, "larger than the limit"),
        ("<a><row/>", "no element found"),
        ('<?xml version="1.0" encoding="klingon"?><a/>', "unknown encoding"),
    ],
    ids=["entity", "wide entity", "deep", "large", "cut", "encoding"],
)
def test_xml_that_is_unsafe_or_broken_is_refused(tmp_path, monkeypatch, xml, cause):
    monkeypatch.setattr(archives, "MAX_HELD_XML", 1 << 20)
    with Archive(make_zip(tmp_path / "a.zip", {"a": xml})) as archive, pytest.raises(ToolError, match=cause):
        list(archive.elements("a", "row"))


def test_the_links_of_an_office_part_lead_to_members(tmp_path):
    links = (
        '<Relationships><Relationship Id="a" Type="x/sheet" Target="../xl/sheet%201.xml"/>'
        '<Relationship Id="b" Type="x/styles" Target="/styles.xml"/></Relationships>'
    )
    with Archive(make_zip(tmp_path / "a.zip", {"xl/_rels/book.xml.rels": links, "styles.xml": ""})) as archive:
        assert archive.relations("xl/book.xml")["a"] == Relation("sheet", "xl/sheet 1.xml")
        assert archive.related("xl/book.xml", "styles") == "styles.xml"


def test_a_damaged_zip_gives_its_bytes_or_a_clear_error(tmp_path):
    rng = random.Random(2)
    whole = make_zip(tmp_path / "a.zip", {"a.xml": "<a><row>1</row></a>", "é": "text" * 9}).read_bytes()
    refused = 0
    for _ in range(500):
        data = bytearray(whole)
        data[rng.randrange(len(data))] = rng.randrange(256)
        (tmp_path / "a.zip").write_bytes(data)
        try:
            with Archive(tmp_path / "a.zip") as archive:
                assert {archive.read(name) for name in archive.sizes} <= {b"<a><row>1</row></a>", b"text" * 9}
        except ToolError:
            refused += 1
    assert 0 < refused < 500
