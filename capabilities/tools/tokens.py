"""Estimates how many tokens a text costs a model, by counting runs as tokenizers cut them."""

from __future__ import annotations

import re

# Every character belongs to a token and no token is longer than this, so a cap on tokens bounds characters too.
MAX_TOKEN_CHARS = 11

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
