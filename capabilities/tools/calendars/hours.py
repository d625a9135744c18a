"""Finds the hours of the day and the length of time that a question asks for."""

from __future__ import annotations

import re
from typing import NamedTuple

from capabilities.common.errors import ToolError
from timeline.date_phrases import NUMBERS

DAY = 24 * 60
DEFAULT_MINUTES = 30
PARTS_OF_DAY = {"morning": (9, 12), "lunch": (12, 14), "afternoon": (12, 17), "evening": (17, 22), "tonight": (17, 22)}
CLOCK = r"(\d\d?)(?:[:.]([0-5]\d))? ?(?:([ap])\.?m\b\.?)?(?!\w|[:/]\d)"
CLOCK_RANGE = re.compile(rf"(?<![\w:./-]){CLOCK} ?(?:-|\.\.|to|and|until|till) ?{CLOCK}")
CLOCK_POINT = re.compile(rf"\b(at|after|from|before|until) {CLOCK}")
LENGTH = re.compile(
    rf"(?<![\w:.])(\d{{1,4}}(?:\.\d+)?|{'|'.join(NUMBERS)})[ -]?(?:free )?(h(?:ou)?r?s?|min(?:ute)?s?)\b"
)


class Hours(NamedTuple):
    """A part of the day, in minutes after midnight."""

    opens: int
    closes: int

    def __str__(self) -> str:
        return "-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in self)


WORKING_HOURS = Hours(9 * 60, 17 * 60)


def parse_hours(text: str) -> Hours:
    hours = hours_in(text, DEFAULT_MINUTES)
    if hours is None:
        raise ToolError(f"Cannot read the hours {text!r}. Write them as 09:00-17:00, within one day.")
    return hours


def hours_in(sentence: str, minutes: int) -> Hours | None:
    """The hours that a sentence names: "2 to 4pm", "after 15:00", "at 3pm" (for so many minutes), "the morning"."""
    text = LENGTH.sub(" ", sentence.lower().replace("–", "-"))
    text = re.sub(r"\bnoon\b", "12:00", text)
    hours = next((Hours(a * 60, b * 60) for word, (a, b) in PARTS_OF_DAY.items() if word in text), None)
    half = "p" if hours and hours.opens >= 12 * 60 else ""
    if match := CLOCK_RANGE.search(text):
        opens, closes = (_minute(match.groups("")[at : at + 3], half) for at in (0, 3))
        if not match[3] and (match[6] == "p" and opens + DAY // 2 < closes):  # "7 to 9pm"
            opens += DAY // 2
        if closes <= opens and not match[6] and closes < DAY // 2:  # "9 to 8"
            closes += DAY // 2 if closes else DAY
        hours = Hours(opens, closes)
    elif match := CLOCK_POINT.search(text):
        point = _minute(match.groups("")[1:], half)
        around = hours or WORKING_HOURS
        if match[1] == "at":
            hours = Hours(point, min(DAY, point + minutes))
        elif match[1] in ("after", "from"):
            hours = Hours(point, around.closes if point < around.closes else DAY)
        else:
            hours = Hours(around.opens if point > around.opens else 0, point)
    return hours if hours and hours.opens < hours.closes <= DAY else None


def _minute(clock: tuple[str, ...], implied_half: str) -> int:
    """A bare hour from 1 to 6 is in the afternoon, unless it is written as 05:00."""
    hour_text, minute_text, half = clock
    hour = int(hour_text)
    if not half and len(hour_text) == 1 and 1 <= hour <= 6:
        half = "p"
    if (half or implied_half) and hour <= 12:
        hour = hour % 12 + (12 if (half or implied_half) == "p" else 0)
    return hour * 60 + int(minute_text or 0)


def minutes_in(sentence: str) -> int | None:
    """The length that a sentence asks for: "45 minutes", "two hours", "half an hour"."""
    text = sentence.lower().replace("half an hour", "30 min").replace("and a half", "30 min")
    lengths = [
        (NUMBERS.get(count) or float(count)) * (60 if unit[0] == "h" else 1) for count, unit in LENGTH.findall(text)
    ]
    return round(sum(lengths)) or None
