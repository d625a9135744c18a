"""Turns the result of an MCP tool into the text that a command would have printed."""

from __future__ import annotations

import base64
import json

from capabilities.common.jsondata import Json
from capabilities.common.textio import SAMPLE_BYTES, binary_kind, decode
from capabilities.engine.mcp.client.snapshots import compact_tables


def unpack(data: object) -> bytes:
    """The bytes in base64 data, or none if it is damaged."""
    try:
        return base64.b64decode(f"{data or ''}==")
    except ValueError:
        return b""


def describe(kind: str, data: bytes, media_type: object) -> str:
    return f"[{kind}: {len(data):,} bytes of {media_type or 'binary data'}]"


def resource_text(resource: Json) -> str:
    """An embedded resource under its address: its text, or a description if it has none."""
    heading = f"resource {resource.get('uri', '')}".strip()
    if "text" in resource:
        return f"[{heading}]\n{resource['text']}"
    data = unpack(resource.get("blob"))
    if binary_kind(data[:SAMPLE_BYTES]):
        return describe(heading, data, resource.get("mimeType"))
    return f"[{heading}]\n{decode(data)}"


def block_text(block: object) -> str:
    """One block of content. A kind that is new to us is kept as its JSON."""
    if isinstance(block, dict):
        kind = block.get("type")
        if kind == "text":
            return str(block.get("text") or "")
        if kind in ("image", "audio"):
            return describe(kind, unpack(block.get("data")), block.get("mimeType"))
        if kind == "resource_link":
            words = [f"[link: {block.get('uri')}]", block.get("name"), block.get("description")]
            return " ".join(str(word) for word in words if word)
        if kind == "resource" and isinstance(block.get("resource"), dict):
            return resource_text(block["resource"])
    return block if isinstance(block, str) else json.dumps(block, ensure_ascii=False)


def parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def repeats(structured: object, blocks: list[object], texts: list[str]) -> bool:
    """Whether structured content only says again what the blocks say, bare or wrapped under one key as SDKs do."""
    values = [parsed(text) for text in texts]
    said = [blocks, texts, values, *blocks, *texts, *values]
    if isinstance(structured, dict) and len(structured) == 1 and texts and next(iter(structured.values())) in said:
        return True
    return structured in said


def result_text(result: Json) -> str:
    """All that a result holds, each part on lines of its own."""
    content = result.get("content") or []
    blocks = content if isinstance(content, list) else [content]
    texts = [block_text(block) for block in blocks]
    structured = result.get("structuredContent")
    if structured is not None and not repeats(structured, blocks, texts):
        texts.append(json.dumps(structured, ensure_ascii=False))
    parts = [compact_tables(text) for text in texts if text]
    return "".join(text if text.endswith("\n") else text + "\n" for text in parts[:-1]) + "".join(parts[-1:])
