"""Lists and texts, shortened for one line of output."""

from __future__ import annotations

from collections.abc import Sequence


def some(items: Sequence[str], shown: int | None) -> str:
    return ", ".join(items[:shown]) + (f" +{len(items) - shown} more" if shown and len(items) > shown else "")


def cut(text: str, characters: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= characters else text[:characters] + "…"
