"""Loads a text as the table reader would load a file that holds it."""

from capabilities.common.tables.loading import load_tables


def load_text(folder, text, name="table.csv"):
    (folder / name).write_bytes(text.encode())
    return load_tables(str(folder / name))[0]
