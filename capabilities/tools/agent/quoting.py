"""What an agent has seen so far, quoted afresh for each prompt so that it fits the room that is left.

An item of `seen` has a `label`, and one of: `bytes` (a call's range in the raw file, perhaps with an `error`),
`expand` (the agent's own search), `text` (a reply to the built-in host), or only an `error`.
"""

from __future__ import annotations

import json
import signal
from typing import Any

import passages
from passage.rawfile import BadRequest
from tokens import estimate_tokens, fitting_length

Json = dict[str, Any]

SEARCH_SECONDS = 10  # a model may write a pattern that never ends
MIN_PASSAGES = 20  # tokens; the search needs this much to make progress
FOOTER_TOKENS = 16
AFTER_WRITE = " That was a write. Do not repeat it; read back its effect before you finish."


def cut(text: str, tokens: int) -> str:
    return text if estimate_tokens(text) <= tokens else text[: fitting_length(text, tokens - 1)] + "…" * (tokens > 0)


def give_up(*_: object) -> None:
    raise BadRequest("The search took too long. Use words or a simpler pattern.")


def search(raw: str, tokens: int, **options: Any) -> str:
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(SEARCH_SECONDS)
    try:
        found: Json = passages.answer(raw, max(tokens - FOOTER_TOKENS, MIN_PASSAGES), **options)
    except BadRequest as error:
        return str(error)
    finally:
        signal.alarm(0)
    lines = [f"{passage['lines']}: {passage['text'].rstrip()}" for passage in found["evidence"]]
    return "\n".join([*lines, found.get("binary") or f"({found['shown_lines']} of {found['total_lines']} lines)"])


def output_of(agent: Json, item: Json, tokens: int) -> str:
    error = json.dumps(item["error"], ensure_ascii=False, separators=(",", ":")) if item.get("error") else ""
    if "expand" in item:
        return search(agent["raw"], tokens, exact=True, **item["expand"])
    start, end = item.get("bytes", (0, 0))
    if start == end:
        return error or item.get("text") or "(nothing)"
    room = tokens - estimate_tokens(error)
    found = search(agent["raw"], room, query=agent["query"], bytes=f"{start}-{end}", tail=bool(error))
    return f"{error}\n{found}".strip()


def quote_seen(agent: Json, room: int, tag: str) -> str:
    """Each item under its heading, marked as data with a tag that no output can guess and close.

    The outputs share `room` tokens, the newest getting twice the share of another; what one leaves goes to the next.
    """
    parts, seen = [], agent["seen"]
    for index, item in enumerate(seen):
        share = room if item is seen[-1] else room // (len(seen) - index + 1)
        text = cut(output_of(agent, item, share), share) if share > 0 else ""
        room -= estimate_tokens(text)
        heading = f"{cut(item['label'], 60)} {'failed' if item.get('error') else 'gave'}:"
        parts.append(f"{heading}\n<output {tag}>\n{text}\n</output {tag}>{AFTER_WRITE * item.get('write', False)}")
    return "\n".join(parts)
