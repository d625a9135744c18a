"""Write, edit, delete and list notes on the project in the working folder."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from capabilities.common.errors import ToolError
from codebase.notes import FOLDER, Note, Notebook
from codebase.question import concepts_in
from codebase.terms import count_terms
from given_paths import given_path
from script import run, warn

NAME_WORDS, NAME_CHARACTERS = 6, 60  # of a name that is made from the text; and of any name
NAMES_IN_MESSAGE = 10


def write(notebook: Notebook, name: str, text: str, files: list[str]) -> None:
    note = Note(slug(name) if name else free_name(notebook, text), checked_text(text), dict(map(notebook.tie, files)))
    notebook.save(note, new=True)
    print(f"Wrote {FOLDER}/{note.name}.md", summary(note, notebook.staleness(note)), sep="\n")


def edit(notebook: Notebook, name: str, text: str | None, old: str, files: list[str]) -> None:
    """Whoever edits a note vouches for it, so its files are hashed again."""
    note = notebook.read(existing_name(notebook, name))
    before = note.text
    if old and text is None:
        raise ToolError("`old` needs `text`, the words that take its place.")
    if old and before.count(old) != 1:
        raise ToolError(
            f'`old` must occur once in "{note.name}", not {before.count(old)} times. List the note and copy it.'
        )
    if text is not None:
        note.text = checked_text(before.replace(old, text) if old else text)
    try:
        note.files = dict(map(notebook.tie, files or note.files))
    except ToolError as error:
        raise ToolError(f"{error} `files` sets the note's files anew.") from error
    notebook.save(note, new=False)
    print(f"Updated {FOLDER}/{note.name}.md", summary(note, notebook.staleness(note)), sep="\n")
    if before not in note.text:
        print(f"Before: {before}")


def delete(notebook: Notebook, name: str) -> None:
    name = existing_name(notebook, name)
    notebook.delete(name)
    print(f"Deleted {FOLDER}/{name}.md")


def show(notebook: Notebook, query: str, path: str) -> None:
    """Every note: first those tied to the path, then those that fit the query, then those that need attention."""
    notes, problems = notebook.read_all()
    staleness = {note.name: notebook.staleness(note) for note in notes}
    lines = {note.name: summary(note, staleness[note.name]) for note in notes}
    place = given_path(path)
    asked = [max(concept.terms, key=len) for concept in concepts_in(query)]

    def fit(note: Note) -> tuple[bool, int, bool]:
        tied = bool(path) and any((notebook.root / file).is_relative_to(place) for file in note.files)
        return tied, len(count_terms(lines[note.name]).keys() & asked), bool(staleness[note.name])

    print(f"Notes in {FOLDER}: {len(notes)}, of which {sum(map(bool, staleness.values()))} stale")
    for problem in problems:
        warn(problem)
    for note in sorted(notes, key=fit, reverse=True):
        print(lines[note.name])


def summary(note: Note, staleness: str) -> str:
    """A whole note on one line, so that no search can part the text from its state."""
    files = ", ".join(note.files) or "tied to no file"
    return f"{note.name} ({'; '.join(filter(None, [files, staleness]))}): {' '.join(note.text.split())}"


def slug(name: str) -> str:
    """A title as a file name: why-retries-fail."""
    words = re.findall(r"\w+", name.removesuffix(".md").lower())
    if not words or re.search(r"[/\\]|^\s*\.", name):
        raise ToolError(f"{name!r} cannot name a note. Use a few words and no slashes, such as tax-rounding.")
    return "-".join(words)[:NAME_CHARACTERS]


def free_name(notebook: Notebook, text: str) -> str:
    """A name from the first words of the text, numbered if it is taken."""
    name, taken = slug(" ".join(re.findall(r"\w+", text)[:NAME_WORDS]) or "note"), notebook.names()
    return next(free for free in (name, *(f"{name}-{n}" for n in range(2, len(taken) + 2))) if free not in taken)


def existing_name(notebook: Notebook, name: str) -> str:
    names = notebook.names()
    if name.removesuffix(".md") in names:
        return name.removesuffix(".md")
    if slug(name) in names:
        return slug(name)
    listed = ", ".join(names[:NAMES_IN_MESSAGE]) + ", …" * (len(names) > NAMES_IN_MESSAGE)
    raise ToolError(f'There is no note "{name}". ' + (f"The notes are: {listed}." if names else "Write one first."))


def checked_text(text: str) -> str:
    if not text.strip():
        raise ToolError("A note needs text. To get rid of a note, delete it.")
    return text.strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    lister = verbs.add_parser("list", help="print every note, and whether its files have changed")
    lister.add_argument("--query", default="", help="notes with these words come first")
    lister.add_argument("--path", default="", help="notes tied to this file or folder come before all others")
    writer = verbs.add_parser("write", help="add a note")
    writer.add_argument("--name", default="", help="by default, the first words of the text")
    writer.add_argument("--text", required=True)
    editor = verbs.add_parser("edit", help="change a note, and mark it as true of its files as they are now")
    editor.add_argument("--name", required=True)
    editor.add_argument("--text", help="the new text")
    editor.add_argument("--old", default="", help="replace only this passage")
    deleter = verbs.add_parser("delete", help="remove a note")
    deleter.add_argument("--name", required=True)
    for verb in (writer, editor):
        verb.add_argument("--file", dest="files", action="append", default=[], help="a file it is about (repeatable)")
    for verb, action in ((lister, show), (writer, write), (editor, edit), (deleter, delete)):
        verb.set_defaults(action=action)
    options = vars(parser.parse_args())
    options.pop("action")(Notebook(Path.cwd()), **options)


if __name__ == "__main__":
    run(main)
