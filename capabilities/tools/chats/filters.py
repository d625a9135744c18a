"""Narrows a chat's messages by words, sender and time."""

from __future__ import annotations

import argparse
import re
from collections import Counter
from collections.abc import Callable
from datetime import datetime, time, timedelta, timezone

from capabilities.common.errors import ToolError
from capabilities.common.textio import fold
from chats.loading import TICK
from chats.messages import Message
from chats.records import parse_iso_time
from timeline.date_phrases import find_span

MAX_NAMES = 12  # in the heading; a workspace has hundreds
RECENT = re.compile(r"(?:(?:the )?(?:last|past) )?(\d{1,5}) ?(m|min|minutes?|h|hours?|d|w)(?: ago)?")
MINUTES_IN = {"m": 1, "h": 60, "d": 24 * 60, "w": 7 * 24 * 60}


def select(messages: list[Message], options: argparse.Namespace, now: datetime) -> tuple[list[Message], list[str]]:
    """The messages that pass every filter, and the filters in words."""
    tests: dict[str, Callable[[Message], bool]] = {}
    if options.sender:
        senders = find_senders(messages, options.sender)
        tests[f"from {', '.join(senders)}"] = lambda message: message.sender in senders
    if options.since:
        since = time_range(options.since, now)[0]
        tests[f"since {since.astimezone(now.tzinfo):%Y-%m-%d %H:%M}"] = lambda message: message.time >= since
    if options.until:
        until = time_range(options.until, now)[1]
        tests[f"until {until.astimezone(now.tzinfo):%Y-%m-%d %H:%M}"] = lambda message: message.time <= until
    if options.unread_for:
        tests.update([unread_test(messages, options.unread_for)])
    if options.text:
        needles = [
            " ".join((phrase or word).split()) for phrase, word in re.findall(r'"([^"]+)"|(\S+)', fold(options.text))
        ]
        tests[f"with {options.text!r}"] = lambda message: holds_all(message, needles)
    return [message for message in messages if all(test(message) for test in tests.values())], list(tests)


def holds_all(message: Message, needles: list[str]) -> bool:
    text = " ".join(fold(f"{message.text} #{message.channel}" if message.channel else message.text).split())
    return all(needle in text for needle in needles)


def find_senders(messages: list[Message], name: str) -> list[str]:
    """Those of exactly that name, else those whose names have its words, else those whose names hold it."""
    known = {message.sender: fold(f"{message.sender} {message.aliases}") for message in messages if message.sender}
    wanted = fold(name).strip("@ ")
    words = set(re.findall(r"\w+", wanted))
    senders = (
        [sender for sender in known if fold(sender) == wanted]
        or [sender for sender, names in known.items() if words and words <= set(re.findall(r"\w+", names))]
        or [sender for sender, names in known.items() if wanted.replace(" ", "") in "".join(names.split())]
    )
    if not senders:
        raise ToolError(f"Nobody named {name!r} wrote in this chat. Use one of: {participants(messages)}.")
    return senders


def unread_test(messages: list[Message], name: str) -> tuple[str, Callable[[Message], bool]]:
    """Exports have no read marks, so a person has read a channel up to their own last message in it."""
    reader, *others = find_senders(messages, name)
    if others:
        raise ToolError(f"{name!r} could be {' or '.join([reader, *others])}. Give the whole name.")
    read_to = {message.channel: message.time for message in messages if message.sender == reader}
    latest = max(read_to.values())
    return f"after {reader} last wrote", lambda message: message.time > read_to.get(message.channel, latest)


def time_range(text: str, now: datetime) -> tuple[datetime, datetime]:
    """The first and last instant of a day, minute or second, of "2h" ago, or of a phrase such as "last week"."""
    if ":" in text and (moment := parse_iso_time(text)):
        moment = moment if moment.tzinfo else moment.replace(tzinfo=now.tzinfo)
        size = TICK if "." in text else timedelta(seconds=1 if re.search(r"\d:\d\d:\d\d", text) else 60)
        return moment, moment + size - TICK
    if recent := RECENT.fullmatch(text.strip().lower()):
        moment = now.astimezone(timezone.utc) - timedelta(minutes=int(recent[1]) * MINUTES_IN[recent[2][0]])
        return moment, moment
    span = find_span(text, now.date(), past=True)[0]
    if span is None:
        raise ToolError(f"Cannot read the time {text!r}. Write 2026-08-13, 2026-08-13 14:00, yesterday or 3 days ago.")
    return datetime.combine(span.first, time.min, now.tzinfo), datetime.combine(span.last, time.max, now.tzinfo)


def participants(messages: list[Message]) -> str:
    """The senders, the most active first, with how much each wrote."""
    counts = Counter(message.sender for message in messages if message.sender).most_common()
    more = [f"{len(counts) - MAX_NAMES} more"] if len(counts) > MAX_NAMES else []
    return ", ".join([f"{sender} {count}" for sender, count in counts[:MAX_NAMES]] + more)
