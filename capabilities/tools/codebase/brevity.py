"""Lists and texts, shortened for a reply."""

from __future__ import annotations

from collections.abc import Sequence

from capabilities.common.tokens import estimate_tokens


def some(items: Sequence[str], shown: int | None) -> str:
    return ", ".join(items[:shown]) + (f" +{len(items) - shown} more" if shown and len(items) > shown else "")


def cut(text: str, characters: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= characters else text[:characters] + "…"


def tokens_in(lines: Sequence[str]) -> int:
    return sum(estimate_tokens(f"{line}\n") for line in lines)
