"""Finds the messages of a chat export: one file, a Slack channel or workspace folder, or a zip of either."""

from __future__ import annotations

import os
import re
import unicodedata
from datetime import timedelta, tzinfo
from pathlib import Path, PurePosixPath

from capabilities.common.errors import Failure, ToolError
from capabilities.common.guards import ROOTS_VARIABLE, guard_path
from capabilities.common.textio import check_encoding, decode, decoding_note, read_bytes
from chats.messages import Chat
from chats.records import Directory, Record, add_messages, parse_records
from chats.whatsapp import read_whatsapp
from timeline.exports import Files, export_files

SUFFIXES = (".json", ".jsonl", ".ndjson", ".txt")
SLACK_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
META_PART = re.compile(r"message_\d+\.json")  # of a conversation, whose folder has its name
SLACK_NAME_LISTS = ("users.json", "org_users.json", "channels.json", "groups.json", "mpims.json")
SLACK_OTHER_LISTS = ("dms.json", "integration_logs.json", "canvases.json", "lists.json", "file_conversations.json")
TICK = timedelta(microseconds=1)


def load_chat(path: str, zone: tzinfo, date_order: str | None = None, encoding: str = "") -> Chat:
    """The export's messages, oldest first. No two have the same time, so that a time can say where a page ends."""
    chat, directory = Chat(zone), Directory()
    check_encoding(encoding)
    files = export_files(path, SUFFIXES, chat.notes)
    _learn_names(files, Path(path), chat, directory, encoding)
    logs: dict[str, list[Record]] = {}
    for name, read in files.items():
        file = PurePosixPath(name)
        if len(files) > 1 and file.name in (*SLACK_NAME_LISTS, *SLACK_OTHER_LISTS):
            continue
        text = _text(name, read(), chat, encoding)
        if (records := parse_records(text, name, chat.notes)) is not None:
            logs[name] = records
        elif not read_whatsapp(text, name, _channel(name, files), chat, date_order):
            chat.notes.append(f"Not read: {name} is neither valid JSON nor a WhatsApp export")
    for record in (record for records in logs.values() for record in records):
        directory.learn(record.get("user"), record.get("user_profile"))
    for name, records in logs.items():
        add_messages(records, name, _channel(name, files), chat, directory)
    if not chat.messages:
        causes = [note.removeprefix("Not read: ") for note in chat.notes if note.startswith("Not read: ")] or chat.notes
        cause = f" ({causes[0]})" if causes else ""
        raise ToolError(f"{path} holds no messages{cause}. Name a Slack or WhatsApp export, or a JSON Lines log.")
    _unify_senders(chat)
    _put_in_order(chat)
    return chat


def _channel(name: str, files: Files) -> str:
    file = PurePosixPath(name)
    if SLACK_DAY.fullmatch(file.name) or file.name == "_chat.txt":
        return file.parent.name
    if META_PART.fullmatch(file.name):
        return file.parent.name
    return file.stem if len(files) > 1 else ""


def _text(name: str, data: bytes, chat: Chat, encoding: str) -> str:
    if note := decoding_note(name, data, encoding=encoding):
        chat.notes.append(note)
    return decode(data, encoding=encoding)


def _lists_nearby(path: Path, chat: Chat) -> dict[str, bytes]:
    """Nobody named these files, so nobody has guarded them yet."""
    channel = (path if path.is_dir() else path.parent).resolve()
    roots = [Path(root) for root in os.environ.get(ROOTS_VARIABLE, str(channel.parent)).split(os.pathsep)]
    lists = {}
    for file in (folder / name for folder in (channel, channel.parent) for name in SLACK_NAME_LISTS):
        try:
            if any(map(file.is_relative_to, roots)) and os.path.lexists(file):
                lists[file.name] = read_bytes(guard_path(file, roots, file.name))
        except Failure as failure:
            chat.notes.append(f"Ids stand for some names: {failure.summary}")
    return lists


def _learn_names(files: Files, path: Path, chat: Chat, directory: Directory, encoding: str) -> None:
    """A channel's folder, or one of its days, takes its names from the lists of the export around it."""
    lists = {name: read() for name, read in files.items() if PurePosixPath(name).name in SLACK_NAME_LISTS}
    if not lists and any(map(SLACK_DAY.fullmatch, files)):
        lists = _lists_nearby(path, chat)
    for name, data in lists.items():
        text = _text(name, data, chat, encoding)
        records = parse_records(text, name, chat.notes)
        if records is None:
            chat.notes.append(f"Not read: {name} is not valid JSON, so ids stand for some names")
        for record in records or []:
            directory.learn(record.get("id"), record.get("profile"), record)


def _unify_senders(chat: Chat) -> None:
    """One person is one sender, however a device spelled the accents and spaces of the name."""
    for index, message in enumerate(chat.messages):
        sender = " ".join(unicodedata.normalize("NFC", message.sender).split())
        if sender != message.sender:
            chat.messages[index] = message._replace(sender=sender)


def _put_in_order(chat: Chat) -> None:
    messages = chat.messages
    messages.sort(key=lambda message: message.time)
    for index in range(1, len(messages)):
        if messages[index].time <= messages[index - 1].time:
            messages[index] = messages[index]._replace(time=messages[index - 1].time + TICK)
