"""crm-lookup and find_contact.py."""

import random

import pytest

from capabilities.common.textio import Decoder
from contacts.files import read_contacts
from contacts.search import parse_query, search
from contacts.vcard import Contact, read_vcards
from harness import SAMPLES, evidence_text, run_script

PHOTO = "/9j/4AAQSkZJRgABAQAAAQABAAD" * 3


@pytest.fixture
def find(tmp_path):
    def run(data, query="", name="book"):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return run_script("find_contact.py", name, f"--query={query}", cwd=tmp_path)

    return run


def card(*lines):
    return "\r\n".join(["BEGIN:VCARD", *lines, "END:VCARD", ""])


def names(contacts, query):
    return [contact.name for contact, _ in search(contacts, parse_query(query))]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("MULLER, zoe", ["Zoë Müller"]),
        ("What is Mueller's e-mail address?", ["Zoë Müller"]),
        ("Maria", ["Maria Keller", "Maria Santos"]),
        ("how do I reach Maria at Harbor Freightways", ["Maria Santos"]),
        ("phone numbers of Kenji and Priya Nair", ["Priya Nair", "Kenji Tanaka"]),
        ("who works at bluewater?", ["Zoë Müller", "Priya Nair"]),
        ("who lives on Lindenstrasse", ["Zoë Müller"]),
        ("who is in 98101", ["Maria Santos"]),
        ("whose number is 020 7946 0958?", ["Maria Keller"]),
        ("0049 (0)30 23125014", ["Zoë Müller"]),
        ("(206) 555-0142", ["Maria Santos"]),
        ("who is Chidi.Okafor@example.com?", ["Chidi Okafor"]),
        ("where does Will live", ["Will O'Brien"]),
        ("obrien", ["Will O'Brien"]),
        ("amel", ["Amélie Roux"]),
        ("what is the phone number of Bob", []),
        ("nair@example.com", []),
        ("+1 206 555 0143", []),
    ],
)
def test_a_name_a_number_or_a_whole_question_finds_the_right_people(query, expected):
    assert names(read_contacts(str(SAMPLES / "contacts.vcf"))[0], query) == expected


def test_names_in_other_scripts_and_local_numbers_are_found():
    contacts = [Contact("田中 太郎", []), Contact("Ольга", [("phone", "030 23125014")]), Contact("김민수", [])]
    assert names(contacts, "田中さんの電話番号は") == ["田中 太郎"]
    assert names(contacts, "ольга") == names(contacts, "+49 30 23125014") == ["Ольга"]
    assert names(contacts, "김민수의 번호") == ["김민수"]


def test_a_person_comes_before_a_note_that_mentions_them():
    contacts = [Contact("Bo", [("note", "Ask Ann Lee")]), Contact("Ann Lee", []), Contact("Cy", [("note", "urgent")])]
    assert names(contacts, "urgent: find Ann Lee") == ["Ann Lee", "Bo"]


EXPORTS = {
    "2.1": card(
        "VERSION:2.1",
        "N;CHARSET=ISO-8859-1;ENCODING=QUOTED-PRINTABLE:M=FCl=\r\nler;Zo=EB",
        "TEL;CELL;PREF:555 0100",
        f"PHOTO;ENCODING=BASE64;JPEG:{PHOTO}\r\n{PHOTO}\r\n",
    ),
    "3.0": card(
        "FN:Zoë Mü\r\n ller", "item1.TEL:555 0100", "item1.X-ABLabel:_$!<Cell>!$_", f"PHOTO;ENCODING=b:{PHOTO}"
    ),
    "4.0": card(
        "fn:Zoë Müller", 'TEL;VALUE=uri;TYPE="voice,cell":tel:555 0100', f"PHOTO:data:image/png;base64,{PHOTO}"
    ),
    "folded in a letter": card("FN:Zoë Müller", "TEL;TYPE=cell:555 0100").encode().replace(b"\xbc", b"\r\n \xbc"),
    "utf-16": card("FN:Zoë Müller", "TEL;TYPE=cell:555 0100").encode("utf-16"),
    "google": "First Name,Last Name,Photo,Phone 1 - Label,Phone 1 - Value\nZoë,Müller,http://x.test,* Cell,555 0100",
    "outlook": "First Name,Last Name,Phone (cell),Birthday,Priority\nZoë,Müller,555 0100,0/0/00,Normal",
    "crm": "Leads in March\n\nlast_name;first_name;Phone (cell)\nMüller;Zoë;555 0100\n",
}


@pytest.mark.parametrize("kind", EXPORTS)
def test_every_export_gives_the_same_line_and_no_photo(find, kind):
    *notes, line = find(EXPORTS[kind], "zoe muller").stdout.splitlines()
    assert line == "Zoë Müller | phone (cell): 555 0100"
    assert notes == (['Note: Left out above the header: "Leads in March".'] if kind == "crm" else [])


def test_escapes_and_line_breaks_stay_inside_one_line(find):
    done = find(card("FN:Ann", r"NOTE:one\ntwo\; C:\\new", r"ORG:Moss\, Reed;Sales", "BDAY:19800321"), "ann")
    assert done.stdout == "Ann | company: Moss, Reed, Sales | birthday: 1980-03-21 | note: one, two; C:\\new\n"


def test_a_partial_match_says_that_it_is_one(find):
    first, second = find(card("FN:Ann Lee"), "Ann Smith").stdout.splitlines()
    assert first.startswith("No contact has all of: ann, smith.")
    assert second == "Ann Lee"


def test_a_question_that_names_nobody_lists_everyone(find):
    book = card("FN:Ann") + card("FN:Will")
    assert find(book, "list all my contacts").stdout.splitlines()[1:] == ["Ann", "Will"]
    assert find(book, "will").stdout == "Will\n"


def test_damage_is_reported_and_the_rest_is_read(find):
    done = find(card("FN:Ann", "a stray line") + "BEGIN:VCARD\nFN:Bo", "Bo")
    assert '"a stray line"' in done.stdout
    assert "END:VCARD is missing" in done.stdout
    assert done.stdout.endswith("\nBo\n")


@pytest.mark.parametrize(("data", "words"), [("", "is empty"), ("BEGIN:VCALENDAR\n", "no vCard"), (bytes(9), "binary")])
def test_a_file_that_is_no_address_book_is_an_error(find, data, words):
    done = find(data, "Ann")
    assert done.returncode == 1
    assert words in done.stderr


def test_no_damage_to_one_card_harms_the_next():
    rng = random.Random(6)
    pieces = [*';:="\\\n\n .,(+', "N", "FN", "TEL", "ADR", "QUOTED-PRINTABLE", "CHARSET=", "=C3", "é", "555", "@"]
    for _ in range(1500):
        noise = "".join(rng.choices(pieces, k=30))
        contacts, _ = read_vcards((card(noise) + card("FN:Quentin")).encode(), Decoder("a.vcf", ""))
        assert "Quentin" in names(contacts, f"Quentin {noise}")


def test_a_host_gets_the_contact_or_learns_that_there_is_none(waterline):
    server, book = waterline(), f'"{SAMPLES / "contacts.vcf"}"'
    reply = server.delegate(f"what is Maria Keller's phone number in {book}?")
    assert reply["capability"] == "crm-lookup"
    assert "+44 20 7946 0958" in evidence_text(reply)
    assert "Santos" not in evidence_text(reply)
    assert server.delegate(f"what is Bob's phone number in {book}?")["status"] == "not_found"
    assert server.delegate("what is Maria Keller's phone number?")["status"] == "needs_input"


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (b"FN;CHARSET=UTF-8;QUOTED-PRINTABLE:=D0=9E=D0=\r\n =BB=D1=8F =D0=9C=  \r\n =D0=B8=D1=80", "Оля Мир"),
        (b"FN;CHARSET=UTF-8;QUOTED-PRINTABLE:=D0=9E=D0=\r\n BB=D1=8F", "Оля"),
        (b"FN;QUOTED-PRINTABLE:Zo=C3=AB=\r\n Brandt", "Zoë Brandt"),
        (b"FN;CHARSET=windows-1251:" + "Оля\r\n  Мир".encode("cp1251"), "Оля Мир"),
        (b"FN;CHARSET=Shift_JIS:" + "山田 表".encode("cp932"), "山田 表"),
        ("FN;CHARSET=windows-1251:Оля".encode(), "Оля"),
    ],
    ids=["folded", "folded in an escape", "a true space", "charset", "shift jis", "saved anew"],
)
def test_a_name_is_read_in_its_own_charset_however_it_is_folded(line, name):
    data = b"BEGIN:VCARD\r\n" + line + "\r\nORG:Café\r\nEND:VCARD\r\n".encode()
    assert read_vcards(data, Decoder("a.vcf", "")) == ([Contact(name, [("company", "Café")])], [])


@pytest.mark.parametrize(
    ("line", "date"),
    [
        ("BDAY;X-APPLE-OMIT-YEAR=1900:1900-05-17", "--05-17"),
        ("BDAY;value=date:16040517", "--05-17"),
        ("BDAY:0000-05-17T00:00:00Z", "--05-17"),
        ("BDAY:--0517", "--05-17"),
        ("BDAY:1900-05-17", "1900-05-17"),
    ],
)
def test_a_birthday_has_no_year_that_nobody_gave(line, date):
    contacts, _ = read_vcards(card("FN:Ida", line).encode(), Decoder("a.vcf", ""))
    assert contacts[0].details == [("birthday", date)]


@pytest.mark.parametrize("text", [card("FN:Оля Мирова", "TEL:555"), "Name,Phone\nОля Мирова,555\n"])
def test_an_address_book_says_when_it_is_not_utf8_and_takes_an_encoding(tmp_path, text):
    (tmp_path / "book").write_bytes(text.encode("cp1251"))
    assert ["Windows-1252" in note for note in read_contacts(str(tmp_path / "book"))[1]] == [True]
    assert read_contacts(str(tmp_path / "book"), "cp1251") == ([Contact("Оля Мирова", [("phone", "555")])], [])
