"""Reads contacts from vCard 2.1, 3.0 and 4.0 files."""

from __future__ import annotations

import binascii
import re
from collections.abc import Iterator
from typing import NamedTuple

from capabilities.common.textio import Decoder, decode, is_utf8, known_encoding

PROPERTY = re.compile(r'(?:([\w-]+)\.)?([\w-]+)((?:;(?:"[^"]*"|[^:"])*)?):(.*)', re.DOTALL)
LABELS = {
    "TEL": "phone", "ADR": "address", "LABEL": "address", "ORG": "company", "BDAY": "birthday", "URL": "web",
    "CATEGORIES": "groups", "IMPP": "chat", "X-ABDATE": "date", "X-ABRELATEDNAMES": "related",
}  # fmt: skip
# Pictures, keys, and what programs keep for themselves.
UNSHOWN = re.compile(
    r"PHOTO|LOGO|SOUND|KEY|VERSION|PRODID|REV|UID|CLASS|PROFILE|MAILER|SOURCE|FBURL|CLIENTPIDMAP|SORT-STRING|XML"
    r"|X-(AB(LABEL|ADR|UID|SHOWAS)|ID|ETAG|(.*-)?(IMAGE|PHOTO|CARDPICTURE).*|MS-OL-.*|FC-.*|(ADDRESSING|SHARED)-.*)"
)
FOLD_INSIDE_LETTER = re.compile(rb"\r?\n[ \t](?=[\x80-\xbf])")  # some programs fold lines by bytes
WITH_CHARSET = re.compile(rb'(?im)^[\w.-]+;[^:\n]{0,200}?CHARSET="?([\w-]+).*(?:\n[ \t].*)*')
DATES = ("BDAY", "ANNIVERSARY", "X-ABDATE", "X-ANNIVERSARY")
NO_YEARS = ("1604", "0000", "0001")  # what programs write where the format wants a year and the person gave none
PLAIN_TYPES = {"pref", "voice", "internet", "quoted-printable", "8bit", "7bit", ""}  # they tell a reader nothing


class Contact(NamedTuple):
    name: str
    details: list[tuple[str, str]]  # label and value
    other_names: str = ""  # searched, but not shown


class Property(NamedTuple):
    group: str
    name: str
    types: list[str]
    parts: list[str]  # of the value, between its semicolons
    no_years: tuple[str, ...]  # those that stand for none

    @property
    def text(self) -> str:
        return "; ".join(filter(None, self.parts))


def vcard_text(data: bytes, decoder: Decoder) -> str:
    """In version 2.1 each line may have a charset of its own. A file that was saved anew as UTF-8 still names it."""
    data = FOLD_INSIDE_LETTER.sub(b"", data)
    pieces, done = [], 0
    for line in WITH_CHARSET.finditer(data):
        if not is_utf8([line[0]]):
            pieces += [decoder.decode(data[done : line.start()]), decoder.decode(line[0], line[1].decode())]
            done = line.end()
    return "".join([*pieces, decoder.decode(data[done:])])


def unfold(text: str) -> Iterator[str]:
    """Whole lines. One goes on after a break and a space, or in quoted-printable after a closing `=`."""
    pieces: list[str] = []
    soft_breaks = False
    for line in re.split(r"\r*\n|\r", text):
        if soft_breaks and pieces[-1].rstrip(" \t").endswith("="):
            pieces[-1] = pieces[-1].rstrip(" \t")
        is_softly_broken = soft_breaks and pieces[-1].endswith("=") and line.strip().upper() != "END:VCARD"
        if is_softly_broken or (line.startswith((" ", "\t")) and pieces):
            pieces.append(line)
        else:
            yield joined(pieces, soft_breaks)
            pieces, soft_breaks = [line], "QUOTED-PRINTABLE" in line.partition(":")[0].upper()
    yield joined(pieces, soft_breaks)


def joined(lines: list[str], soft_breaks: bool) -> str:
    """Some programs indent the line after a soft break too. A lone space before a word is more likely text."""
    rest = list(filter(None, lines[1:]))
    is_indented = all(line.startswith((" ", "\t")) for line in rest)
    is_indented &= len(rest) != 1 or not re.match(r" [A-Za-z]", rest[0])
    pieces = lines[:1]
    for line in lines[1:]:
        is_inside_escape = re.match(r"[ \t][0-9A-F]{2}=", line) and re.search(r"=[89A-F][0-9A-F]=\Z", pieces[-1][-4:])
        if soft_breaks and pieces[-1].endswith("=") and not is_inside_escape:
            pieces[-1:] = [pieces[-1][:-1], line[1:] if is_indented else line]
        else:
            pieces.append(line[1:])
    return "".join(pieces)


def parse_property(match: re.Match[str], decoder: Decoder) -> Property:
    """One line's value, decoded, and its types."""
    group, name, parameters, value = match.groups("")
    options: dict[str, list[str]] = {}
    for parameter in parameters.lower().split(";"):
        key, _, values = parameter.rpartition("=")
        options.setdefault(key or "type", []).extend(values.strip('"').split(","))
    encodings = options.get("encoding", []) + options["type"]
    if "quoted-printable" in encodings:
        charset = options.get("charset", [""])[0]
        written = value.encode(known_encoding(charset) or "utf-8", "replace") if not value.isascii() else value.encode()
        data = binascii.a2b_qp(written)
        value = decode(data, charset) if known_encoding(charset) or is_utf8([data]) else decoder.decode(data)
    elif "b" in encodings or "base64" in encodings or value.startswith("data:"):
        value = ""
    parts = [unescape(part) for part in re.findall(r"(?:\\.?|[^;\\])*;?", value, re.DOTALL)]
    types = [kind for kind in options["type"] + options.get("x-service-type", []) if kind not in PLAIN_TYPES]
    return Property(group.lower(), name.upper(), types, parts, (*NO_YEARS, *options.get("x-apple-omit-year", [])))


def unescape(part: str) -> str:
    """One part of a value without its closing semicolon and its backslashes."""
    return re.sub(r'\\([nN])|\\([\\,;:"])|;\Z', lambda found: "\n" if found[1] else found[2] or "", part).strip()


def to_contact(properties: list[Property]) -> Contact:
    """What one card says about a person."""
    own_labels = {p.group: p.text.strip("_$!<>").lower() for p in properties if p.name == "X-ABLABEL" and p.group}
    full_name = parts_name = ""
    details = []
    for entry in properties:
        if entry.name == "FN":
            full_name = full_name or entry.text
        elif entry.name == "N":
            family, given, middle, prefix, suffix = (entry.parts + [""] * 5)[:5]
            parts_name = " ".join(filter(None, (prefix, given, middle, family, suffix)))
        elif entry.text and not UNSHOWN.fullmatch(entry.name):
            kind = own_labels.get(entry.group) or " ".join(entry.types)
            details.append((label_of(entry.name) + (f" ({kind})" if kind else ""), value_of(entry)))
    return Contact(full_name or parts_name, details, parts_name)


def label_of(name: str) -> str:
    """A property's name in plain words. FullContact spells its own in hexadecimal."""
    if spelled := re.fullmatch(r"X-FCENCODED-((?:[0-9A-F]{2})+)", name):
        return decode(bytes.fromhex(spelled[1])).rpartition(":")[2].lower()
    return LABELS.get(name, name.removeprefix("X-").lower())


def value_of(entry: Property) -> str:
    """A property's value as people write it."""
    if entry.name in ("ADR", "ORG"):
        return ", ".join(part.rstrip(",") for part in entry.parts if part)
    if entry.name in DATES and (date := re.fullmatch(r"(\d{4}|-)-?(\d\d)-?(\d\d)(T.*)?", entry.text)):
        if date[1] in entry.no_years:
            return f"--{date[2]}-{date[3]}"
        return entry.text if date[4] else f"{date[1]}-{date[2]}-{date[3]}"
    return re.sub(r"^(tel|mailto):", "", entry.text)


def read_vcards(data: bytes, decoder: Decoder) -> tuple[list[Contact], list[str]]:
    """The contacts of a file, and notes on what in it could not be read."""
    cards: list[list[Property]] = []
    strays, unclosed, is_open = [], 0, False
    for line in filter(None, map(str.strip, unfold(vcard_text(data, decoder).replace("\ufeff", "")))):
        if line.upper() == "BEGIN:VCARD":
            cards.append([])
            unclosed, is_open = unclosed + is_open, True
        elif line.upper() == "END:VCARD":
            is_open = False
        elif is_open and (match := PROPERTY.fullmatch(line)):
            cards[-1].append(parse_property(match, decoder))
        elif not re.fullmatch(r"[A-Za-z0-9+/]{40,}|[A-Za-z0-9+/]*=+", line):  # a photo's lines may lack their indent
            strays.append(line)
    notes = [f'Could not read {len(strays):,} of the lines, such as "{strays[0][:60]}".'] if strays else []
    if unclosed or is_open:
        notes.append(f"END:VCARD is missing from {unclosed + is_open:,} of the cards, so the file may be cut short.")
    return [to_contact(card) for card in cards], list(filter(None, [decoder.note, *notes]))
