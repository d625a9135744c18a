"""Finds the messages of a chat export: one file, a Slack channel or workspace folder, or a zip of either."""

from __future__ import annotations

import re
import unicodedata
from datetime import timedelta, tzinfo
from pathlib import Path, PurePosixPath

from capabilities.common.errors import ToolError
from capabilities.common.textio import decode, read_text
from chats.messages import Chat
from chats.records import Directory, Record, add_messages, parse_records
from chats.whatsapp import read_whatsapp
from timeline.exports import Files, export_files

SUFFIXES = (".json", ".jsonl", ".ndjson", ".txt")
SLACK_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
SLACK_NAME_LISTS = ("users.json", "org_users.json", "channels.json", "groups.json", "mpims.json")
SLACK_OTHER_LISTS = ("dms.json", "integration_logs.json", "canvases.json", "lists.json", "file_conversations.json")
TICK = timedelta(microseconds=1)


def load_chat(path: str, zone: tzinfo, date_order: str | None = None) -> Chat:
    """The export's messages, oldest first. No two have the same time, so that a time can say where a page ends."""
    chat, directory = Chat(zone), Directory()
    files = export_files(path, SUFFIXES)
    _learn_names(files, Path(path), chat, directory)
    logs: dict[str, list[Record]] = {}
    for name, read in files.items():
        file = PurePosixPath(name)
        if len(files) > 1 and file.name in (*SLACK_NAME_LISTS, *SLACK_OTHER_LISTS):
            continue
        text = decode(read())
        if (records := parse_records(text, name, chat.notes)) is not None:
            logs[name] = records
        elif not read_whatsapp(text, name, _channel(name, files), chat, date_order):
            chat.notes.append(f"Not read: {name} is neither valid JSON nor a WhatsApp export")
    for record in (record for records in logs.values() for record in records):
        directory.learn(record.get("user"), record.get("user_profile"))
    for name, records in logs.items():
        add_messages(records, name, _channel(name, files), chat, directory)
    if not chat.messages:
        cause = f" ({chat.notes[0].removeprefix('Not read: ')})" if chat.notes else ""
        raise ToolError(f"{path} holds no messages{cause}. Name a Slack or WhatsApp export, or a JSON Lines log.")
    _unify_senders(chat)
    _put_in_order(chat)
    return chat


def _channel(name: str, files: Files) -> str:
    file = PurePosixPath(name)
    if SLACK_DAY.fullmatch(file.name) or file.name == "_chat.txt":
        return file.parent.name
    return file.stem if len(files) > 1 else ""


def _learn_names(files: Files, path: Path, chat: Chat, directory: Directory) -> None:
    """A channel's folder, or one of its days, takes its names from the lists of the export around it."""
    lists = {name: decode(read()) for name, read in files.items() if PurePosixPath(name).name in SLACK_NAME_LISTS}
    if not lists and any(map(SLACK_DAY.fullmatch, files)):
        channel = (path if path.is_dir() else path.parent).resolve()
        folders = [channel] if channel == Path.cwd() else [channel, channel.parent]  # never climb out of the root
        nearby = [folder / name for folder in folders for name in SLACK_NAME_LISTS]
        lists = {file.name: read_text(file) for file in nearby if file.is_file() and not file.is_symlink()}
    for name, text in lists.items():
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
