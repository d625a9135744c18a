"""What the readers of all chat formats produce."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import NamedTuple


class Message(NamedTuple):
    time: datetime
    sender: str  # empty for a notice of the service, such as "Ana added Ben"
    text: str
    channel: str = ""
    thread: str = ""  # the same for a thread's first message and its replies
    is_reply: bool = False
    aliases: str = ""  # the sender's other names: a handle, an id


@dataclass
class Chat:
    """Collects messages, and notes on whatever could not be read."""

    zone: tzinfo  # of times that name none
    messages: list[Message] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    converted: bool = False  # whether times were moved into the zone, or stand as the export wrote them
