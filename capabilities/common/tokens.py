"""Estimates how many tokens a text costs a model, by counting runs as tokenizers cut them."""

from __future__ import annotations

import os
import re
from pathlib import Path

# Every character belongs to a token and no token is longer than this, so a cap on tokens bounds characters too.
MAX_TOKEN_CHARS = 11
SAMPLES = 8  # of a large file
SAMPLE_BYTES = 2048

TOKEN = re.compile(
    r"[ _./-](?:[a-z]{1,10}|[A-Z][a-z]{1,6})|[A-Z]?[a-z]{2,4}| ?[A-Z]{1,2}"  # words, then pieces of words
    r"|[0-9]{1,3}| ?[!-/:-@\[-`{-~]{1,3}| ?[\u0370-\u06ff]{1,3}|\s{1,8}|."  # digits, marks, Greek to Arabic, the rest
)


def estimate_tokens(text: str) -> int:
    """About as many tokens as a tokenizer with a large vocabulary makes of the text."""
    return len(TOKEN.findall(text))


def fitting_length(text: str, tokens: int) -> int:
    """How many characters from the start of the text fit in so many tokens."""
    return sum(map(len, TOKEN.findall(text, 0, tokens * MAX_TOKEN_CHARS)[: max(tokens, 0)]))


def clip(text: str, tokens: int, *, keep_end: bool = False) -> str:
    """The start of a text, or a little of its start and then its end, within so many tokens."""
    parts = TOKEN.findall(text)
    if len(parts) <= tokens:
        return text
    if tokens <= 1:
        return ""
    end = tokens * 2 // 3 if keep_end else 0
    return "".join([*parts[: tokens - end - 1], "…", *parts[len(parts) - end :]])


def estimate_file(path: Path) -> int:
    """The tokens in a file, from a few samples if it is large."""
    with open(path, "rb") as file:
        size = file.seek(0, os.SEEK_END)
        offsets = range(0, size, max(SAMPLE_BYTES, size // SAMPLES))
        data = b"".join(os.pread(file.fileno(), SAMPLE_BYTES, offset) for offset in offsets)
    if not data:
        return 0
    return round(estimate_tokens(data.decode("utf-8", "replace")) * size / len(data))
