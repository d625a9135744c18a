"""Reads messages that come as JSON records: Slack's, and those of other logs with a time, a sender and a text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any

from chats.messages import Chat, Message

TIME_KEYS = ("ts", "timestamp", "time", "datetime", "date", "created_at", "sent_at", "created", "timestamp_ms")
SENDER_KEYS = ("sender", "sender_name", "from", "author", "user_name", "username", "user", "name", "speaker", "role")
TEXT_KEYS = ("text", "message", "content", "body", "msg")
NESTED_TEXT_KEYS = ("pretext", "title", "text", "elements", "fields", "value", "content", "parts", "body")
META_MEDIA = {
    "photos": "photo", "videos": "video", "audio_files": "audio", "gifs": "gif", "files": "file", "sticker": "sticker",
    "share": "link",
}  # fmt: skip
NAME_KEYS = ("real_name", "display_name", "name", "username")
ISO_TIME = re.compile(
    r"(\d{4})[-/](\d\d)[-/](\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(?:[.,](\d+))?)? ?(Z|UTC|[+-][\d:]{2,5})?"
)
MAX_SECONDS = 1e11  # a larger count since 1970 is in thousandths, or finer
SLACK_MARKUP = re.compile(r"<([@#!]|(?=https?:|mailto:|tel:))([^<>|]+)(?:\|([^<>]*))?>")

Record = dict[str, Any]


def parse_records(text: str, name: str, notes: list[str]) -> list[Record] | None:
    """The objects of a JSON list, of a `messages` list, or of JSON Lines. None if the text is none of these."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return _json_lines(text, name, notes)
    items = data.get("messages", [data]) if isinstance(data, dict) else data
    if not isinstance(items, list):
        return None
    records = [item if isinstance(item, dict) else {} for item in items]
    return [_from_meta(record) if {"sender_name", "timestamp_ms"} <= record.keys() else record for record in records]


def _from_meta(record: Record) -> Record:
    """A message of Messenger or Instagram. One that is only a photo, a link or a call has no `content`."""
    pieces = [_text(record.get("content"))]
    for key, kind in META_MEDIA.items():
        items = record.get(key) or []
        for item in items if isinstance(items, list) else [items]:
            name = _text(item.get("uri") or item.get("link")) if isinstance(item, dict) else ""
            pieces.append(f"[{kind}: {name if key == 'share' else name.rpartition('/')[2]}]" if name else f"[{kind}]")
    text = " ".join(filter(None, pieces)) or ("(unsent)" if record.get("is_unsent") else "")
    sender = _text(record["sender_name"])
    return {"timestamp_ms": record["timestamp_ms"], "sender_name": _unmangle(sender), "content": _unmangle(text)}


def _unmangle(text: str) -> str:
    """Meta's exports write each byte of UTF-8 as a character of its own."""
    try:
        return text.encode("latin-1").decode("utf-8")
    except UnicodeError:
        return text


def _json_lines(text: str, name: str, notes: list[str]) -> list[Record] | None:
    lines = [(number, line) for number, line in enumerate(re.split(r"\r*\n|\r", text), 1) if line.strip()]
    if not any(line.startswith("{") for _, line in lines[:3]):
        return None
    records, broken = [], []
    for number, line in lines:
        try:
            records.append(dict(json.loads(line)))
        except (ValueError, TypeError, RecursionError):
            broken.append(f"Not read: {name} line {number} is not a JSON object")
    if len(broken) > len(records) + 1:
        return None
    notes += broken
    return records


class Directory:
    """The names behind Slack's ids, from an export's lists and from the profiles that messages carry."""

    def __init__(self) -> None:
        self.names: dict[str, list[str]] = {}

    def learn(self, identifier: object, *profiles: object) -> None:
        names = [profile.get(key) for key in NAME_KEYS for profile in profiles if isinstance(profile, dict)]
        usable = [name for name in names if name and isinstance(name, str)]
        if isinstance(identifier, str) and usable:
            self.names.setdefault(identifier, list(dict.fromkeys(usable)))

    def name(self, identifier: str) -> str:
        return self.names.get(identifier, [identifier])[0]

    def plain(self, text: str) -> str:
        """Slack's markup for mentions, channels and links, as people saw it."""
        text = SLACK_MARKUP.sub(self._markup, text)
        return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")

    def _markup(self, match: re.Match[str]) -> str:
        kind, target, label = match.groups("")
        if kind == "!":
            return label or f"@{target}"
        if kind:
            return kind + (self.name(target) if target in self.names else label or target)
        return f"{label} ({target})" if label and label not in target else target.removeprefix("mailto:")


def add_messages(records: list[Record], name: str, channel: str, chat: Chat, directory: Directory) -> None:
    """Add the records to the chat, and a note for each that is no message."""
    for number, record in enumerate(records, 1):
        try:
            chat.messages.append(_message(record, channel, chat, directory))
        except (ValueError, OverflowError, OSError, RecursionError) as error:
            chat.notes.append(f"Not read: {name} record {number}: {error}")


def _message(written: Record, channel: str, chat: Chat, directory: Directory) -> Message:
    record = {key.lower(): value for key, value in written.items() if isinstance(key, str)}
    if record.get("subtype") == "message_changed" and isinstance(edited := record.get("message"), dict):
        record = {**record, **edited}
    for key in ("message", "payload"):  # an envelope, with the sender and the text inside
        if isinstance(inner := record.get(key), dict):
            record = {name.lower(): value for name, value in inner.items()} | record
    time = _time(_first(record, TIME_KEYS), chat)
    words = next(filter(None, (_text(record.get(key)) for key in (*TEXT_KEYS, "blocks"))), "")
    text = " ".join(filter(None, [words, *_extras(record)]))
    if not text and record.keys().isdisjoint((*TEXT_KEYS, "subtype")):
        raise ValueError(f"it has none of the keys {', '.join(TEXT_KEYS)}")
    who = _who(_first(record, SENDER_KEYS) or _first(record, ("bot_profile", "bot_id")) or "")
    thread = str(record.get("thread_ts") or "")
    return Message(
        time=time,
        sender=directory.name(who),
        text=directory.plain(text) if "ts" in record else text,
        channel=directory.name(channel or _text(record.get("channel"))),
        thread=thread,
        is_reply=bool(thread) and thread != str(record.get("ts")),
        aliases=" ".join([who, *directory.names.get(who, [])]),
    )


def _first(record: Record, keys: tuple[str, ...]) -> Any:
    return next((record[key] for key in keys if record.get(key) not in (None, "")), None)


def _who(value: object) -> str:
    """A name, or the name in a profile, or in the profile inside that."""
    while isinstance(value, dict):
        value = _first(value, (*NAME_KEYS, "displayName", "user", "role", "id")) or ""
    return str(value)


def _text(value: object) -> str:
    """The words of a text, of a list of pieces, or of nested blocks. A picture or a tool's call is named."""
    if isinstance(value, list):
        is_one_text = any(isinstance(piece, dict) for piece in value) and any(isinstance(piece, str) for piece in value)
        return ("" if is_one_text else " ").join(filter(None, map(_text, value)))  # Telegram's pieces have their spaces
    if isinstance(value, dict):
        if value.get("type") in ("tool_use", "image"):
            return f"[{value['type']}: {value['name']}]" if "name" in value else f"[{value['type']}]"
        return " ".join(filter(None, (_text(value.get(key)) for key in NESTED_TEXT_KEYS)))
    return "" if value is None else str(value)


def _extras(record: Record) -> Iterator[str]:
    """Files, attachments and edits."""
    for key in ("files", "attachments"):
        for item in record[key] if isinstance(record.get(key), list) else []:
            if isinstance(item, dict):
                label = _first(item, ("name", "filename", "fileName")) or _text(item) or item.get("fallback")
                yield f"[{key[:-1]}: {label}]" if label else f"[{key[:-1]}]"
    if record.get("edited"):
        yield "(edited)"


def _time(value: object, chat: Chat) -> datetime:
    """Seconds since 1970, or an ISO time."""
    if value is None:
        raise ValueError("it has no time under a key such as ts, timestamp, time or date")
    if re.fullmatch(r"\d{1,20}(\.\d+)?", str(value)):
        seconds = float(str(value))
        while seconds > MAX_SECONDS:
            seconds /= 1000
        chat.converted = True
        return datetime.fromtimestamp(seconds, timezone.utc)
    time = parse_iso_time(str(value))
    if time is None:
        raise ValueError(f"{str(value)[:40]!r} is not a time such as 2026-08-13T14:00:00Z")
    chat.converted |= time.tzinfo is not None
    return time if time.tzinfo else time.replace(tzinfo=chat.zone)


def parse_iso_time(text: str) -> datetime | None:
    """More forms than `fromisoformat` takes in Python 3.9: a Z, a short offset, a fraction of any length."""
    match = ISO_TIME.fullmatch(text.strip().upper())
    if not match:
        return None
    year, month, day, clock, fraction, offset = match.groups("")
    if offset:
        digits = offset[1:].replace(":", "").ljust(4, "0")
        offset = f"{offset[0]}{digits[:2]}:{digits[2:]}" if offset[0] in "+-" else "+00:00"
    try:
        time = datetime.fromisoformat(f"{year}-{month}-{day}T{clock or '00:00'}{offset}")
    except ValueError:
        return None
    return time.replace(microsecond=int(fraction[:6].ljust(6, "0"))) if 1900 < time.year < 9000 else None
