"""Reads WhatsApp's "Export chat" text, from Android and iOS, in the date and time forms of any region."""

from __future__ import annotations

import re
from collections import Counter
from datetime import datetime
from typing import NamedTuple

from chats.messages import Chat, Message

INVISIBLE = re.compile("[\u200e\u200f\u202a-\u202c\u2068\u2069\ufeff]")  # marks of writing direction, and a BOM
MORNING = (
    r"a\.?\s?m\.?|vorm\.|fm|π\.μ\.|öö|ص|上午|凌晨|清晨|早上|午前|오전|morgens|vormittags|nachts|da manhã|da madrugada"
)
AFTERNOON = (
    r"p\.?\s?m\.?|nachm\.|em|μ\.μ\.|ös|م|下午|中午|傍晚|晚上|午後|오후|mittags|nachmittags|abends|da tarde|da noite"
)
HALF = f"{MORNING}|{AFTERNOON}"
HEAD = re.compile(
    r"\s?(?P<bracket>\[)?(?P<a>\d{1,4})(?P<mark>[./-]) ?(?P<b>\d\d?)[./-] ?(?P<c>\d{1,4})\.?(?: ?г\.)?[,،]?"
    rf"\s(?:(?:à|às|klo|kl\.|um|at) )?(?:(?P<early>{HALF})\s?)?"
    rf"(?P<hour>\d\d?)(?:[:.]|\sh\s)(?P<minute>\d\d)(?:[:.](?P<second>\d\d))?(?:\s?(?P<late>{HALF}))?"
    r"(?(bracket)\]:?|(?:\s[-–]|:))(?:\s|$)",
    re.IGNORECASE,
)
TIME_FIRST = re.compile(r"^\[(\d\d?:\d\d[^,\]]{0,9}), ([\d./-]{6,10})\]")  # as copied from WhatsApp Web
SENDER = re.compile(r"([^:\n]{1,80}?):(?: |$)(.*)", re.DOTALL)
NOTICE = re.compile(r'\b(?:changed|created|added|removed)\b.*["“]')  # a colon in a group's name makes no sender
BUDDHIST_ERA = 543  # Thai phones count years from 543 BC
ORDERS = {"day/month/year": "cba", "month/day/year": "cab", "year/month/day": "abc"}  # where year, month and day are


class Entry(NamedTuple):
    number: int  # of its first line
    head: re.Match[str]
    body: list[str]


def read_whatsapp(text: str, name: str, channel: str, chat: Chat, date_order: str | None) -> bool:
    """Add the export's messages to the chat. False if it is no such export."""
    entries, preamble = _entries(text)
    if not entries:
        return False
    if preamble:
        chat.notes.append(f"Not read: {name} has text before its first message, up to line {preamble}")
    order = date_order or _date_order(entries, name, chat)
    for entry in entries:
        time = _time(entry.head, order)
        if time is None:
            chat.notes.append(f"Not read: {name} line {entry.number}: {entry.head[0].strip()!r} is no {order} time")
            continue
        body = "\n".join(entry.body).strip()
        spoken = SENDER.fullmatch(body)
        sender, said = spoken.groups() if spoken and not NOTICE.search(spoken[1]) else ("", body)
        chat.messages.append(Message(time.replace(tzinfo=chat.zone), sender.lstrip("~ \u202f"), said, channel))
    return True


def _entries(text: str) -> tuple[list[Entry], int]:
    """The messages, and the number of the last line of text before them. Other lines continue a message."""
    lines = re.split(r"\r*\n|\r", INVISIBLE.sub("", text).replace("\u00a0", " "))
    heads = [HEAD.match(TIME_FIRST.sub(r"[\2, \1]", line)) for line in lines]
    styles = Counter(head.group("bracket", "mark") for head in heads if head)
    style = max(styles, key=styles.__getitem__, default=None)  # a line in another style was pasted into a message
    entries: list[Entry] = []
    preamble = 0
    for number, (line, head) in enumerate(zip(lines, heads), 1):
        if head and head.group("bracket", "mark") == style:
            entries.append(Entry(number, head, [head.string[head.end() :]]))
        elif entries:
            entries[-1].body.append(line)
        elif line.strip():
            preamble = number
    return entries, preamble


def _time(head: re.Match[str], order: str) -> datetime | None:
    year, month, day = (int(head[name]) for name in ("abc" if len(head["a"]) == 4 else ORDERS[order]))
    year += 2000 if year < 100 else -BUDDHIST_ERA if year > 2500 else 0
    hour, half = int(head["hour"]), head["early"] or head["late"]
    if half and hour <= 12:
        late = re.fullmatch(AFTERNOON, half, re.IGNORECASE) or (half == "nachts" and 6 < hour < 12)
        hour = hour % 12 + (12 if late else 0)
    try:
        return datetime(year, month, day, hour, int(head["minute"]), int(head["second"] or 0)) if year > 1900 else None
    except ValueError:
        return None


def _date_order(entries: list[Entry], name: str, chat: Chat) -> str:
    """The order that makes the dates valid and ascending. If two do, the likelier one, and a note that says so."""
    heads = list({entry.head.group("a", "b", "c"): entry.head for entry in entries}.values())
    readings = {order: [_time(head, order) for head in heads] for order in ORDERS}
    faults = {order: _faults(times) for order, times in readings.items()}
    fitting = [order for order in ORDERS if faults[order] == min(faults.values())]
    if fitting[:2] != list(ORDERS)[:2] or readings[fitting[0]] == readings[fitting[1]]:
        return fitting[0]
    if heads[0]["mark"] == ".":  # no region writes the month first with dots
        return fitting[0]
    american = heads[0]["late"] in ("AM", "PM") and not any(head["a"].startswith("0") for head in heads)
    likely, other = sorted(fitting[:2], key=lambda order: (_days(readings[order]), american != (order[0] == "m")))
    head, time = next((a, b) for a, b, c in zip(heads, readings[likely], readings[other]) if b != c)
    written = head.string[head.start("a") : head.end("c")]
    example = f", so {written} is {time.date()}" if time else ""
    chat.notes.append(f"The dates of {name} are ambiguous: read as {likely}{example}, but they may be {other}")
    return likely


def _faults(times: list[datetime | None]) -> tuple[int, int]:
    """How many dates do not exist, and how many come before the one above them."""
    valid = [time for time in times if time]
    return len(times) - len(valid), sum(later < earlier for earlier, later in zip(valid, valid[1:]))


def _days(times: list[datetime | None]) -> int:
    """How long the chat would have lasted: a run of days is likelier than the same day of each month."""
    valid = [time for time in times if time]
    return (max(valid) - min(valid)).days if valid else 0
