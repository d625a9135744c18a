"""Shows a chat export at a glance: who takes part, the newest messages, and older ones that match a question."""

from __future__ import annotations

import argparse
import json
import os
import re
from datetime import datetime

from capabilities.common.errors import ToolError
from capabilities.common.textio import fold
from chats.filters import participants, select
from chats.loading import load_chat
from chats.messages import Chat, Message
from chats.recall import recall
from chats.whatsapp import ORDERS
from script import run
from timeline.listing import counted, print_listing
from timeline.topics import without_files
from timeline.zones import local_zone, present

DEFAULT_LIMIT = 15
MAX_LIMIT = 5000  # the card's bound on `limit`
WORD_FILTERS = ("text", "sender", "unread_for")
FILTERS = (*WORD_FILTERS, "since", "until")
AGES = (("y", 730 * 86_400, 365 * 86_400), ("d", 2 * 86_400, 86_400), ("h", 3600, 3600), ("m", 0, 60))  # from, size


def describe(message: Message, now: datetime, with_channel: bool) -> str:
    """One line, whatever line breaks the message has."""
    place = f" #{message.channel}" if with_channel and message.channel else ""
    speaker = f" {message.sender}{' in thread' if message.is_reply else ''}" if message.sender else ""
    text = " / ".join(filter(None, (" ".join(line.split()) for line in message.text.splitlines())))
    return f"{message.time.astimezone(now.tzinfo):%Y-%m-%d %H:%M} {age(message.time, now)}{place}{speaker}: {text}"


def age(moment: datetime, now: datetime) -> str:
    seconds = int(now.timestamp() - moment.timestamp())
    unit, size = next((unit, size) for unit, least, size in AGES if abs(seconds) >= least)
    return f"{seconds // size}{unit} ago" if seconds > -60 else f"{-seconds // size}{unit} ahead"


def call_for(earlier: list[Message], oldest_shown: Message, options: argparse.Namespace, now: datetime) -> str:
    """The call that lists the earlier messages: the same filters, and an end as precise as it has to be."""
    last, following = (message.time.astimezone(now.tzinfo) for message in (earlier[-1], oldest_shown))
    until = f"{last:%Y-%m-%d %H:%M}"
    if last.replace(fold=1 - last.fold).utcoffset() != last.utcoffset():  # the hour that autumn has twice
        until = last.isoformat(" ", "microseconds")
    elif until == f"{following:%Y-%m-%d %H:%M}":
        until = f"{last:%Y-%m-%d %H:%M:%S.%f}"
    path = min(options.path, os.path.relpath(options.path), key=len)
    filters = {name: getattr(options, name) for name in (*FILTERS, "encoding") if getattr(options, name)}
    arguments = {"path": path, **filters, "until": until, "limit": min(len(earlier), MAX_LIMIT)}
    return f"chat_log {json.dumps(arguments, ensure_ascii=False, separators=(',', ':'))}"


def open_question(options: argparse.Namespace) -> str:
    """The goal, less the words that a filter has already dealt with."""
    used = set(re.findall(r"\w+", fold(" ".join(getattr(options, name) or "" for name in WORD_FILTERS))))
    return re.sub(r"\w+", lambda word: "" if fold(word[0]) in used else word[0], without_files(options.goal))


def show(chat: Chat, options: argparse.Namespace, now: datetime) -> None:
    """The heading, older matches and then the newest messages, so that a cut reply loses the least useful lines."""
    selected, filters = select(chat.messages, options, now)
    earlier, newest = selected[: -options.limit], selected[-options.limit :]
    recalled = recall(selected, len(earlier), open_question(options), now)
    with_channel = len({message.channel for message in chat.messages}) > 1

    total = counted(len(chat.messages), "message")
    scope = f"{len(selected):,} of {total} ({'; '.join(filters)})" if filters else total
    people = participants(selected or chat.messages)
    zone = f"; times in {chat.zone}" if chat.converted else ""
    heading = [f"{scope}{zone}. {'By' if selected else 'The chat has'} {people or 'nobody'}"]
    if earlier:
        heading.append(f"{len(earlier) - sum(map(len, recalled)):,} left: {call_for(earlier, newest[0], options, now)}")
    lines = []
    latest = [[message] for message in reversed(newest)]
    for title, groups in (("Older matches:", recalled), (f"Newest {len(newest)}, last first:", latest)):
        lines += [title] if groups else []
        # A follow-up shares the line of its match, so that a search of this output brings up both.
        lines += [" -> ".join(describe(message, now, with_channel) for message in group) for group in groups]
    print_listing(heading, chat.notes, lines)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="a Slack day, channel or export; a WhatsApp export; a zip of either; JSON Lines")
    parser.add_argument("--goal", default="", help="a question: older messages that match it are shown too")
    parser.add_argument("--text", help='only messages with all these words, "phrases" or #channels')
    parser.add_argument("--sender", help="only messages from this person")
    parser.add_argument("--since", help="only from this day or time on: 2026-08-13, yesterday, 3h")
    parser.add_argument("--until", help="only up to and including this day or time")
    parser.add_argument("--unread-for", metavar="NAME", help="only what came after this person's last message")
    parser.add_argument("--limit", type=int, default=DEFAULT_LIMIT, help="how many of the newest (default %(default)s)")
    parser.add_argument("--date-order", choices=list(ORDERS), help="how to read a WhatsApp export's ambiguous dates")
    parser.add_argument("--encoding", default="", help="such as cp1251, for an export that is not UTF-8 or UTF-16")
    parser.add_argument("--now", help="answer as if it were this time, such as 2026-08-13T14:00")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    if options.limit < 1:
        raise ToolError(f"The limit {options.limit} would show nothing. Give 1 or more.")
    zone = local_zone()
    show(load_chat(options.path, zone, options.date_order, options.encoding), options, present(options.now, zone))


if __name__ == "__main__":
    run(main)
