"""Reads an address book: vCards, or a CSV from Google, Outlook or a CRM."""

from __future__ import annotations

import os
import re

from capabilities.common.errors import ToolError
from capabilities.common.tables.delimited import Delimited, Row
from capabilities.common.textio import Decoder, encoding_note, fold, open_text, read_bytes
from contacts.vcard import Contact, read_vcards

FULL_NAME = re.compile(r"((full|display|contact|customer) ?)?name|contact|nom complet|nombre completo")
NAME_PARTS = (  # in the order in which they are said
    re.compile(r"(first|given) ?name|vorname|prenom|nombre"),
    re.compile(r"(middle|additional) ?name"),
    re.compile(r"(last|family|sur) ?name|nachname|nom|apellidos?"),
)
PICTURE = re.compile(r"\b(photo|picture|avatar|image)\b")
KIND_COLUMN = re.compile(r"(.+) - (?:Type|Label)")  # Google: "Phone 1 - Label" says what "Phone 1 - Value" is
OUTLOOK_DEFAULTS = {("priority", "Normal"), ("sensitivity", "Normal"), ("private", "False"), ("gender", "Unspecified")}
NO_DATE = re.compile(r"0+[/.]0+[/.]0+")  # Outlook's empty birthday


def read_contacts(path: str, encoding: str = "") -> tuple[list[Contact], list[str]]:
    """The contacts of a file, and notes on what in it was left out."""
    with open_text(path, encoding) as file:
        start = file.read(4096)
    if re.search(r"^\s*BEGIN:VCARD\s*$", start.replace("\r", "\n"), re.IGNORECASE | re.MULTILINE):
        return read_vcards(read_bytes(path), Decoder(os.path.basename(path), encoding))
    if path.lower().endswith((".vcf", ".vcard")) or re.match(r"\s*(BEGIN:|[<{\[])", start):
        raise ToolError(f"{path} holds no vCard and is no CSV. Export the contacts as one of those.")
    table = Delimited(path, encoding)
    layout = Layout(table.header)
    return [layout.to_contact(row) for row in table], list(filter(None, [encoding_note(path, encoding), *table.notes]))


class Layout:
    """What the columns of a contact CSV mean. Those that it does not know are shown under their own names."""

    def __init__(self, header: Row) -> None:
        plain = [fold(name).replace("_", " ") for name in header]
        self.full_name = [place for place, name in enumerate(plain) if FULL_NAME.fullmatch(name)][:1]
        self.name_parts = [place for part in NAME_PARTS for place, name in enumerate(plain) if part.fullmatch(name)]
        kinds = {match[1]: place for place, name in enumerate(header) if (match := KIND_COLUMN.fullmatch(name))}
        used = {*self.full_name, *self.name_parts, *kinds.values()}
        self.details: list[tuple[int, str, int | None, int | None]] = []  # column, label, its kind, its whole address
        for place, name in enumerate(header):
            if place not in used and not PICTURE.search(plain[place]):
                group, _, part = name.partition(" - ")
                whole = f"{group} - Formatted"
                covered_by = header.index(whole) if whole in header and name != whole else None
                label = re.sub(r" \d+ -( Value| Formatted)?", "", name) if part else name
                label = re.sub(r"e[- ]?mail( \d)?( address)?", "email", label.lower()) or f"column{place + 1}"
                self.details.append((place, label, kinds.get(group), covered_by))

    def to_contact(self, row: Row) -> Contact:
        """What one row says about a person."""
        row = [cell.strip() for cell in row]
        details = []
        for place, label, kind_place, covered_by in self.details:
            value = row[place].replace(" ::: ", "; ")
            is_repeat = covered_by is not None and value in row[covered_by]
            is_filler = (label, value) in OUTLOOK_DEFAULTS or NO_DATE.fullmatch(value) or value.startswith("data:")
            if value and not is_repeat and not is_filler:
                kind = "" if kind_place is None else row[kind_place].lstrip("* ").lower()
                details.append((f"{label} ({kind})" if kind else label, value))
        full, parts = (
            " ".join(row[place] for place in places if row[place]) for places in (self.full_name, self.name_parts)
        )
        if len(self.name_parts) == 1 and parts not in full:  # as under "Vorname, Name"
            full = f"{parts} {full}".strip()
        return Contact(full or parts, details, parts)
