"""Word and PowerPoint files, mail and zips, as read_file gives them."""

import base64
import gzip
import random
from email.message import EmailMessage

import pytest

from capabilities.common import textio
from capabilities.common.errors import ToolError
from documents.mail import split_mailbox
from documents.sources import file_source, text_of
from harness import evidence_text
from zip_samples import links, make_docx, make_pptx, make_zip


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines(path, encoding=""):
    return "".join(text_of(file_source(path), encoding)).splitlines()


def run(text, style=""):
    return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(text, settings=""):
    return f"<w:p><w:pPr>{settings}</w:pPr>{text if '<' in text else run(text)}</w:p>"


def val(name, value):
    return f'<w:{name} w:val="{value}"/>'


def test_word_headings_go_by_their_style_whatever_its_id():
    styles = (
        f'<w:style w:styleId="berschrift2">{val("name", "heading 2")}</w:style>'
        f'<w:style w:styleId="Clause">{val("basedOn", "berschrift2")}</w:style>'
        f'<w:style w:styleId="Loop">{val("basedOn", "Loop")}</w:style>'
    )
    body = [paragraph(name, val("pStyle", name)) for name in ("berschrift2", "Clause", "Loop")]
    make_docx("a.docx", "".join([*body, paragraph("Own", val("outlineLvl", 0))]), styles=styles)
    assert lines("a.docx") == ["## berschrift2", "## Clause", "Loop", "# Own"]


@pytest.mark.parametrize(
    ("xml", "text"),
    [
        (run("4") + run("5 days") + "<w:r><w:tab/><w:t>net</w:t></w:r>", "45 days net"),
        ("<w:del><w:r><w:delText>30</w:delText></w:r></w:del>" + f"<w:ins>{run('45')}</w:ins>", "45"),
        (run("$20", "<w:strike/>") + run(" $15", val("strike", "false")), "~~$20~~ $15"),
        (run("10") + run("6", val("vertAlign", "superscript")), "10^6"),
        ("<w:r><w:instrText>PAGEREF x</w:instrText></w:r>" + run("3"), "3"),
        (f"<mc:Choice>{paragraph('box')}</mc:Choice><mc:Fallback>{paragraph('box')}</mc:Fallback>", "box"),
    ],
)
def test_a_word_paragraph_reads_as_it_is_shown(xml, text):
    assert lines(make_docx("a.docx", f"<w:sdt>{paragraph(xml)}</w:sdt>")) == [text]


def test_word_clauses_have_their_numbers():
    forms = [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerRoman", "(%3)"), ("bullet", "o")]
    levels = "".join(
        f'<w:lvl w:ilvl="{level}">{val("start", 1)}{val("numFmt", form)}{val("lvlText", text)}</w:lvl>'
        for level, (form, text) in enumerate(forms)
    )
    restart = f'<w:lvlOverride w:ilvl="0">{val("startOverride", 7)}</w:lvlOverride>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{name}">{val("abstractNumId", 0)}{more}</w:num>' for name, more in ((1, ""), (2, restart))
    )
    places = [(1, 0), (1, 1), (1, 1), (1, 2), (1, 2), (1, 3), (1, 0), (1, 1), (2, 0), (2, 0), (0, 0)]
    body = "".join(paragraph("x", f"<w:numPr>{val('ilvl', at)}{val('numId', name)}</w:numPr>") for name, at in places)
    markers = [line[:-1].strip() for line in lines(make_docx("a.docx", body, numbering=numbering))]
    assert markers == ["1.", "1.1", "1.2", "(i)", "(ii)", "-", "2.", "2.1", "7.", "8.", ""]


def test_a_word_table_repeats_merged_cells_and_notes_follow_the_text():
    rows = [
        [("Asia", val("vMerge", "restart")), ("1", ""), ("2", "")],
        [("", "<w:vMerge/>"), ("free", val("gridSpan", 2))],
    ]
    cells = ("".join(f"<w:tc><w:tcPr>{how}</w:tcPr>{paragraph(text)}</w:tc>" for text, how in row) for row in rows)
    body = "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in cells) + "</w:tbl>"
    body += paragraph(run("Net") + '<w:r><w:footnoteReference w:id="2"/></w:r>')
    make_docx("a.docx", body, footnotes=f'<w:footnote w:id="2">{paragraph("Of tax")}</w:footnote>')
    assert lines("a.docx") == ["Asia | 1 | 2", "Asia | free | free", "Net[^2]", "# Footnotes", "[^2]: Of tax"]


def shape(text, role="body"):
    return f'<p:sp><p:nvSpPr><p:nvPr><p:ph type="{role}"/></p:nvPr></p:nvSpPr><a:p><a:t>{text}</a:t></a:p></p:sp>'


def test_slides_come_in_the_order_of_the_show_with_tables_and_notes():
    cell = "<a:tc {}><a:p><a:t>{}</a:t></a:p></a:tc>".format
    row = cell("", "Pro") + cell('gridSpan="2"', "free") + cell('hMerge="1"', "")
    slides = {
        "slide9.xml": shape("Up 4%") + shape("Sales", "title") + shape("9", "sldNum"),
        "slide1.xml": f"<a:tbl><a:tr>{row}</a:tr></a:tbl>",
    }
    make_pptx("a.pptx", slides, shape("Mention churn"))
    assert lines("a.pptx") == [
        "# Slide 1: Sales",
        "Up 4%",
        "Speaker's notes: Mention churn",
        "# Slide 2",
        "Pro | free | free",
    ]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"_rels/.rels": links(("officeDocument", "xl/workbook.xml")), "xl/workbook.xml": ""}, "table-reader"),
        ({"mimetype": "application/vnd.oasis.opendocument.text"}, "Save it as .docx"),
        ({"_rels/.rels": links(("officeDocument", "word/a.xml")), "word/a.xml": "<p/>"}, "has no text"),
    ],
)
def test_an_office_file_that_is_not_read_says_what_to_do(files, words):
    with pytest.raises(ToolError, match=words):
        lines(make_zip("a", files))


def test_a_message_is_decoded_and_its_attachments_are_named(tmp_path):
    inner = EmailMessage()
    inner["Subject"] = "Quote"
    inner.set_content("Стоимость 900", charset="koi8-r", cte="quoted-printable")
    message = EmailMessage()
    message["Subject"] = "Rechnung für März, " * 4 + "Ende"
    message["From"] = "Zoë Brandt <zoe@example.com>"
    message["X-Spam"] = "no"
    message.set_content("Total: 1240 €", cte="base64")
    message.add_alternative("<p>Total: <b>1240 €</b>", subtype="html")
    message.add_attachment(bytes(1500), "application", "pdf", filename="März.pdf")
    message.add_attachment(inner)
    (tmp_path / "a.eml").write_bytes(b"\xef\xbb\xbf" + message.as_bytes().replace(b"\n", b"\r\n"))
    assert lines("a.eml") == [
        "# " + "Rechnung für März, " * 4 + "Ende",
        "From: Zoë Brandt <zoe@example.com>",
        "Total: 1240 €",
        "Attachment: März.pdf (application/pdf, 1,500 bytes)",
        "## Attached message: Quote",
        "Стоимость 900",
    ]


def test_a_plain_version_that_says_nothing_gives_way_to_the_html(tmp_path):
    message = EmailMessage()
    message.set_content("See HTML")
    message.add_alternative("<table><tr><td>Flight<td>LH 441, gate 12<tr><td>Seat<td>23A</table>", subtype="html")
    (tmp_path / "a.eml").write_bytes(message.as_bytes())
    assert lines("a.eml")[1:] == ["Flight | LH 441, gate 12", "Seat | 23A"]


def test_mail_that_declares_no_charset_says_so_and_takes_an_encoding(tmp_path):
    (tmp_path / "a.eml").write_bytes("Subject: Кофе\n\nЧай\n".encode("cp1251"))
    assert "Windows-1252" in lines("a.eml")[0]
    assert lines("a.eml", "cp1251") == ["# Кофе", "Чай"]


MAILBOX = (
    b"From ana@example.com Thu Aug 13 12:00:00 2026\nSubject: One\n\nFrom here on: no split\n>From there\n\n"
    b"From - Thu Aug 13 12:05:00 2026\r\nSubject: Two\r\nContent-Transfer-Encoding: base64 \r\n\r\n"
) + base64.b64encode(b"Keys are under the mat")


@pytest.mark.parametrize("name", ["a.mbox", "Inbox", "a.mbox.gz"])
def test_a_mailbox_gives_each_message(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(MAILBOX) if name.endswith(".gz") else MAILBOX)
    assert lines(name) == ["# One", "From here on: no split", "From there", "# Two", "Keys are under the mat"]


def test_a_mailbox_splits_alike_wherever_its_chunks_end():
    for size in range(1, len(MAILBOX)):
        chunks = [MAILBOX[at : at + size] for at in range(0, len(MAILBOX), size)]
        assert [message[:6] for message in split_mailbox("a", chunks)] == [b"From a", b"From -"]


def test_no_damage_to_a_message_loses_its_subject(tmp_path):
    rng = random.Random(4)
    pieces = (
        "\n|\n|\n\n|Content-Type: |multipart/alternative|multipart/mixed|message/rfc822|message/x|text/html|; charset="
        "|; boundary=b|\n--b\n|; name*=|; filename*0*=|x''%FF|utf-16|idna|To: |=?|=?utf-8?b?|=?x?q?|?=|\xe9|\0|\"|<a "
        "|Content-Transfer-Encoding: |base64|quoted-printable|x-uuencode|Content-Disposition: attachment"
    )
    for _ in range(1500):
        text = "Subject: Kept\nFrom: " + "".join(rng.choices(pieces.split("|"), k=25)) + " " * 100
        (tmp_path / "a.eml").write_bytes(text.encode("latin-1"))
        assert "# Kept" in lines("a.eml"), text


def test_a_zip_gives_each_file_under_its_name_and_names_the_rest(tmp_path):
    files = {
        "logs/build.txt": "no end",
        "page.html": "<h2>Prices</h2>",
        "terms.docx": make_docx(tmp_path / "a.docx", paragraph("45 days")).read_bytes(),
        "cut.docx": b"PK\x03\x04 and no more",
        "photo.png": b"\x89PNG\r\n",
        "again.zip": make_zip(tmp_path / "b.zip", {"a": "inner"}).read_bytes(),
        "app/.env": "TOKEN=dummy",
        "__MACOSX/._page.html": "junk",
    }
    text = "\n".join(lines(make_zip("a.zip", files)))
    assert "# File: logs/build.txt\nno end\n# File: page.html\n## Prices\n# File: terms.docx\n45 days\n" in text
    assert "# File: cut.docx\nNote: cut.docx is a damaged zip" in text
    assert f"not read: again.zip ({len(files['again.zip'])} bytes), photo.png (6 bytes)" in text
    assert "secrets are left out: 1" in text
    assert not {"dummy", "junk", "inner"} & set(text.replace("=", " ").split())


def test_only_what_is_read_from_a_zip_counts_towards_the_limit(monkeypatch):
    monkeypatch.setattr(textio, "MAX_UNPACKED", 1 << 20)
    assert lines(make_zip("a.zip", {"film.mp4": bytes(2 << 20), "a.txt": "kept"}))[-1] == "kept"
    with pytest.raises(ToolError, match="more than the limit"):
        next(iter(text_of(file_source(make_zip("b.zip", {"a.txt": "x" * (2 << 20)})), "")))


def test_questions_about_documents_are_answered_in_one_call(waterline):
    server = waterline()
    make_docx(server.root / "terms.docx", paragraph("The notice period is 45 days."))
    make_zip(server.root / "ci.zip", {"setup.txt": "ok\n", "build.txt": "ERROR linker ran out of memory\n"})
    (server.root / "old.mbox").write_bytes(MAILBOX)
    answers = {
        "what notice period does terms.docx give": "45 days",
        "why did the build fail in ci.zip": "linker ran out of memory",
        "where are the keys, going by old.mbox": "under the mat",
    }
    for goal, answer in answers.items():
        assert answer in evidence_text(server.delegate(goal))
