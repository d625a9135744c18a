"""Recurrence rules of RFC 5545, expanded in wall-clock time. Time zones, and so UNTIL, are left to the caller."""

from __future__ import annotations

import re
from calendar import isleap, monthrange
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

MAX_STEPS = 400_000  # days and times that one rule may visit: about a second, or a daily rule for five centuries
DAY = 86_400
WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
SECONDS_IN = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600, "DAILY": DAY, "WEEKLY": DAY, "MONTHLY": DAY, "YEARLY": DAY}
LIMITS = {
    "BYSECOND": (0, 60),
    "BYMINUTE": (0, 59),
    "BYHOUR": (0, 23),
    "BYMONTHDAY": (-31, 31),
    "BYYEARDAY": (-366, 366),
    "BYWEEKNO": (-53, 53),
    "BYMONTH": (1, 12),
    "BYSETPOS": (-366, 366),
}
OTHER_PARTS = ("FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY")
NEUTRAL_PARTS = ("RSCALE=GREGORIAN", "SKIP=OMIT")  # RFC 7529's names for what RFC 5545 does anyway


class Rule(NamedTuple):
    frequency: str
    interval: int
    total: int | None  # COUNT
    until: str  # as written; empty if there is none
    week_start: int
    weekdays: frozenset[tuple[int, int]]  # BYDAY as (ordinal or 0, weekday)
    by: dict[str, frozenset[int]]  # the numeric BY parts that the rule has


def parse_rule(text: str) -> Rule:
    """Read the value of an RRULE. Raises ValueError that names the part at fault."""
    pieces = [piece for piece in "".join(text.upper().split()).split(";") if piece not in NEUTRAL_PARTS]
    parts = {name: value for name, _, value in (piece.partition("=") for piece in pieces) if value}
    for name, value in parts.items():
        if name not in LIMITS and name not in OTHER_PARTS and not name.startswith("X-"):
            raise ValueError(f"the rule part {name}={value} is not supported")
    if parts.get("FREQ") not in SECONDS_IN:
        raise ValueError(f"the rule {text} has no valid FREQ")
    total = _number("COUNT", parts.get("COUNT", "0"))
    return Rule(
        frequency=parts["FREQ"],
        interval=max(1, _number("INTERVAL", parts.get("INTERVAL", "1"))),
        total=total if total > 0 else None,  # some programs write 0 or -1 for "no count"
        until=parts.get("UNTIL", ""),
        week_start=_weekday(parts.get("WKST", "MO"))[1],
        weekdays=frozenset(_weekday(item) for item in parts.get("BYDAY", "").split(",") if item),
        by={name: _numbers(name, value) for name, value in parts.items() if name in LIMITS},
    )


def _number(name: str, text: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,10}", text):
        raise ValueError(f"{name}={text} is not a whole number")
    return int(text)


def _numbers(name: str, text: str) -> frozenset[int]:
    lowest, highest = LIMITS[name]
    numbers = frozenset(_number(name, item) for item in text.split(",") if item)
    if not numbers or min(numbers) < lowest or max(numbers) > highest or (lowest and 0 in numbers):
        raise ValueError(f"{name}={text} is out of range")
    return numbers


def _weekday(text: str) -> tuple[int, int]:
    match = re.fullmatch(rf"([+-]?[0-9]{{1,2}})?({'|'.join(WEEKDAYS)})", text)
    if not match:
        raise ValueError(f"{text} is not a weekday")
    return int(match[1] or 0), WEEKDAYS.index(match[2])


def expand(rule: Rule, start: datetime, first: date, last: date) -> Iterator[datetime]:
    """The rule's times, in order, on the days from `first` to `last`. Raises ValueError if they are too many."""
    rule = _completed(rule, start)
    begin = start.date() if rule.total else max(first, start.date())  # a count has to be followed from the start
    times = _times_in_period(rule, start)
    steps = found = 0
    for days in _periods(rule, start.date(), begin, last):
        moments = _moments(rule, start, [day for day in days if _day_fits(rule, day)], times)
        steps += len(days)
        for moment in moments:
            steps += 1
            if steps > MAX_STEPS:
                break
            if moment is None or moment < start:
                continue
            found += 1
            if first <= moment.date() <= last:
                yield moment
            if found == rule.total:
                return
        if steps > MAX_STEPS:
            raise ValueError("it repeats too often to list; ask for fewer days")


def _completed(rule: Rule, start: datetime) -> Rule:
    """Take from the first occurrence whatever the rule leaves open about the day."""
    if rule.weekdays or "BYMONTHDAY" in rule.by or "BYYEARDAY" in rule.by:
        return rule
    if rule.frequency == "WEEKLY" or "BYWEEKNO" in rule.by:
        return rule._replace(weekdays=frozenset({(0, start.weekday())}))
    month, day = {"BYMONTH": frozenset({start.month})}, {"BYMONTHDAY": frozenset({start.day})}
    implied = {"YEARLY": {**month, **day}, "MONTHLY": day}.get(rule.frequency, {})
    return rule._replace(by={**implied, **rule.by})


def _period_number(rule: Rule, day: date) -> int:
    if rule.frequency == "YEARLY":
        return day.year
    if rule.frequency == "MONTHLY":
        return day.year * 12 + day.month - 1
    if rule.frequency == "WEEKLY":
        return (day.toordinal() - 1 - rule.week_start) // 7  # day 1 of the calendar is a Monday
    return day.toordinal()


def _periods(rule: Rule, start: date, first: date, last: date) -> Iterator[list[date]]:
    """The days of each year, month, week or day in which the rule is active."""
    interval = rule.interval if SECONDS_IN[rule.frequency] == DAY else 1
    begin = _period_number(rule, first)
    begin += (_period_number(rule, start) - begin) % interval
    for number in range(begin, _period_number(rule, last) + 1, interval):
        if rule.frequency == "YEARLY":
            months = sorted(rule.by.get("BYMONTH", range(1, 13)))
            yield [day for month in months for day in _days_of_month(number, month)]
        elif rule.frequency == "MONTHLY":
            yield _days_of_month(number // 12, number % 12 + 1)
        elif rule.frequency == "WEEKLY":
            yield [date.fromordinal(number * 7 + 1 + rule.week_start + offset) for offset in range(7)]
        else:
            yield [date.fromordinal(number)]


def _days_of_month(year: int, month: int) -> list[date]:
    return [date(year, month, day) for day in range(1, monthrange(year, month)[1] + 1)]


def _day_fits(rule: Rule, day: date) -> bool:
    if "BYMONTH" in rule.by and day.month not in rule.by["BYMONTH"]:
        return False
    if rule.weekdays and not any(_weekday_fits(rule, day, nth) for nth, on in rule.weekdays if on == day.weekday()):
        return False
    if "BYMONTHDAY" in rule.by and rule.by["BYMONTHDAY"].isdisjoint(_place_in_month(day)):
        return False
    if "BYYEARDAY" in rule.by and rule.by["BYYEARDAY"].isdisjoint(_place_in_year(day)):
        return False
    return "BYWEEKNO" not in rule.by or not rule.by["BYWEEKNO"].isdisjoint(_week_number(day, rule.week_start))


def _weekday_fits(rule: Rule, day: date, nth: int) -> bool:
    """Whether the day is the nth of its weekday. Only monthly and yearly rules count weekdays."""
    if not nth or rule.frequency not in ("MONTHLY", "YEARLY"):
        return True
    in_month = rule.frequency == "MONTHLY" or "BYMONTH" in rule.by
    return nth in _in_weeks(_place_in_month(day) if in_month else _place_in_year(day))


def _place_in_month(day: date) -> tuple[int, int]:
    """Counted from the start and from the end: 30 January is (30, -2)."""
    return day.day, day.day - monthrange(day.year, day.month)[1] - 1


def _place_in_year(day: date) -> tuple[int, int]:
    number = day.timetuple().tm_yday
    return number, number - 366 - isleap(day.year)


def _in_weeks(place: tuple[int, int]) -> tuple[int, int]:
    return (place[0] + 6) // 7, place[1] // 7


def _week_number(day: date, week_start: int) -> tuple[int, int]:
    """A week belongs to the year of its fourth day."""
    return _in_weeks(_place_in_year(day + timedelta(3 - (day.weekday() - week_start) % 7)))


def _times_in_period(rule: Rule, start: datetime) -> list[int]:
    """Seconds into a day at which the rule fires; into an hour or a minute for rules of that frequency."""
    times = [0]
    for name, size, implied in _clock_parts(start):
        if size < SECONDS_IN[rule.frequency]:
            values = sorted(rule.by.get(name, {implied}))
            times = [time + value * size for time in times for value in values if value < 60]
    return times


def _clock_parts(moment: datetime) -> list[tuple[str, int, int]]:
    return [("BYHOUR", 3600, moment.hour), ("BYMINUTE", 60, moment.minute), ("BYSECOND", 1, moment.second)]


def _moments(rule: Rule, start: datetime, days: list[date], times: list[int]) -> Iterator[datetime | None]:
    """The times of one period. None stands for a time that was tried in vain, so that the caller can count the work."""
    midnights = [datetime(day.year, day.month, day.day) for day in days]
    unit = SECONDS_IN[rule.frequency]
    if unit == DAY:
        for index in _chosen(rule, range(len(days) * len(times))):
            yield midnights[index // len(times)] + timedelta(seconds=times[index % len(times)])
        return
    step, chosen = unit * rule.interval, _chosen(rule, times)
    for midnight in midnights:
        phase = (start - midnight) // timedelta(seconds=unit) * unit % step
        for second in range(phase, DAY, step):
            slot = midnight + timedelta(seconds=second)
            limits = [(name, value) for name, size, value in _clock_parts(slot) if size >= unit and name in rule.by]
            if chosen and all(value in rule.by[name] for name, value in limits):
                yield from (slot + timedelta(seconds=time) for time in chosen)
            else:
                yield None


def _chosen(rule: Rule, items: Sequence[int]) -> Sequence[int]:
    """The items at the rule's BYSETPOS, or all of them."""
    if "BYSETPOS" not in rule.by:
        return items
    return sorted({items[place - (place > 0)] for place in rule.by["BYSETPOS"] if abs(place) <= len(items)})
