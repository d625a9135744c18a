"""Print the contacts that match a name, company, address, e-mail address or phone number, one a line.

It reads vCard files and contact CSVs. The query may be a whole question; accents, case and word order do not matter.
"""

from __future__ import annotations

import argparse
import sys

from contacts.files import read_contacts
from contacts.search import Term, parse_query, search, words
from contacts.vcard import Contact
from script import run, warn


def describe(contact: Contact) -> str:
    """A contact on one line, with notes last."""
    details = sorted(dict.fromkeys(contact.details), key=lambda detail: detail[0].startswith("note"))
    line = " | ".join([contact.name or "(no name)", *(f"{label}: {value}" for label, value in details)])
    return ", ".join(filter(None, (" ".join(part.split()) for part in line.splitlines())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="a .vcf or .csv file")
    parser.add_argument("--query", default="", help="who to look for; without it, everyone is listed")
    parser.add_argument("--encoding", default="", help="such as cp1251, for a file that is not UTF-8 or UTF-16")
    arguments = parser.parse_args()
    contacts, notes = read_contacts(arguments.path, arguments.encoding)
    terms = parse_query(arguments.query)
    if not terms:  # all of its words are common ones, but one may be a name: "will"
        names = {word for contact in contacts for word in words(contact.name)}
        terms = [Term("word", word) for word in words(arguments.query) if word in names and len(word) > 2]
    found = search(contacts, terms) if terms else [(contact, {}) for contact in contacts]
    for note in notes:
        warn(note)
    if not found:  # with nothing on standard output, the server says `not_found`
        print(f"None of the {len(contacts):,} contacts matches.", file=sys.stdout if notes else sys.stderr)
        return
    heading = f"{len(found):,} of {len(contacts):,} contacts"
    if not terms:
        print(f"Contacts in the file: {len(contacts):,}")
    elif len(found[0][1]) < len(terms):
        wanted = ", ".join(term.value for term in terms)
        print(f"No contact has all of: {wanted}. {heading} with some of that:")
    elif len(found) > 1:
        print(f"{heading} match:")
    for contact, _ in found:
        print(describe(contact))


if __name__ == "__main__":
    run(main)
