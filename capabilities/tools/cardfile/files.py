"""What a card's file may be called, how large it may be, and how its versions are told apart."""

from __future__ import annotations

import re
import zlib

MAX_BYTES = 256 << 10
NAME = re.compile(r"\w[\w.-]{0,99}")
NAME_RULE = "A card's name is made of letters, digits, - and _."
SIZE_RULE = f"A card is at most {MAX_BYTES >> 10} KB. Split it."


def etag(data: bytes) -> str:
    """It only has to show an edit made elsewhere, not to withstand a forger."""
    return f'"{len(data):x}-{zlib.crc32(data):08x}"'
