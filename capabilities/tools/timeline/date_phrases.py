"""Finds the days that an English sentence speaks of: "tomorrow", "next week", "3 to 7 August", "2026-08-01"."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

from capabilities.common.errors import ToolError

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
NUMBERS = {"a": 1, "an": 1, "couple of": 2, "few": 3, **{word: n for n, word in enumerate(NUMBER_WORDS, 1)}}
STEPS = {"next": 1, "coming": 1, "following": 1, "upcoming": 1, "last": -1, "previous": -1, "past": -1}
NAMED_DAYS = {"day after tomorrow": 2, "day before yesterday": -2, "tomorrow": 1, "yesterday": -1, "last night": -1}
PLACES = {"first": 0, "second": 1, "third": 2, "fourth": 3, "last": -1}
DAYS_IN = {"day": 1, "week": 7, "fortnight": 14}
MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
OPEN_END = timedelta(days=365)  # how far "after 3 March" or "before 3 March" reaches when today is no bound
YEARS = range(1000, 9001)  # far from the ends of what a datetime can hold

MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
WEEKDAY = r"(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)days?|tues?|thu(?:rs?)?|fri|(?<=on )(?:mon|wed|sat|sun))"
STEP = rf"(?P<step>this|current|{'|'.join(STEPS)})"
COUNT = rf"(?:a )?(?P<count>\d{{1,4}}|{'|'.join(NUMBERS)})"
UNIT = rf"(?P<unit>{'|'.join([*DAYS_IN, *MONTHS_IN])})s?"
NTH = r"(?:st|nd|rd|th)"
NO_CLOCK = r"(?! ?(?:[ap]\.?m\b|[:.]\d|o'clock|hours?\b|min))"
DAYS = rf"(?<![:.])(?P<day>\d\d?){NTH}?(?: ?(?:-|\.\.|to|until|through|and) ?(?:the )?(?P<day2>\d\d?){NTH}?{NO_CLOCK})?"
YEAR = rf"(?:,? (?:of )?(?:(?P<year>(?:19|2\d)\d\d)|{STEP} year))?"
AFTER_A_DAY = (
    r"(?:at|in|for|from|to|and|or|between|after|before|until|morning|afternoon|evening)\b|\W"  # not "2nd floor"
)
DATED = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?,? )?(?:the )?"
PAST_TENSE = re.compile(r"\b(?:was|were|did|had|happened|ago|since|previous|went|took)\b", re.IGNORECASE)
ARRANGED = re.compile(
    r"\b(?:cancell?ed|moved|postponed|(?:re)?scheduled|planned)\b", re.IGNORECASE
)  # for a day to come
SPELLINGS = (
    ("[–—]", "-"),
    ("’", "'"),
    (r"/(?=\d{4}-\d\d-\d\d)", ".."),
    (r"^([\d-]+)\.\.$", r"starting \1"),
    (r"^\.\.(?=\d)", "until "),
)
LEAD_IN = re.compile(r"\b(since|after|from|starting|until|till|through|by|before|up to|week of|weekend of) (?:the )?$")


class Span(NamedTuple):
    first: date
    last: date  # included

    def __str__(self) -> str:
        return f"{self.first}..{self.last}"


class Context(NamedTuple):
    """What a phrase is read against."""

    today: date
    near: date  # "Friday" or "3 March" is the first one from here on, or in the past tense the last one up to here
    past: bool


Parts = dict[str, str]


def speaks_of_past(sentence: str) -> bool:
    return bool(PAST_TENSE.search(sentence)) and not ARRANGED.search(sentence)


def find_span(sentence: str, today: date, past: bool = False) -> tuple[Span | None, str]:
    """The days that the sentence names, from the first to the last, and the sentence's other words."""
    text = " ".join(sentence.lower().split())
    for pattern, plain in SPELLINGS:
        text = re.sub(pattern, plain, text)
    phrases, rest = _phrases(text, PHRASES)
    if not phrases:
        phrases, rest = _phrases(text, WEAK_PHRASES)
    if not phrases:
        return None, rest
    lead_in = LEAD_IN.search(text, 0, phrases[0][0].start())
    try:
        spans = _read_all(phrases, Context(today, today, past or speaks_of_past(text)))
        span = Span(min(span.first for span in spans), max(span.last for span in spans))
        if lead_in and len(spans) == 1:
            span = _opened(span, lead_in[1], today, text[phrases[0][0].end() :])
        if span.first.year not in YEARS or span.last.year not in YEARS:
            raise ValueError("the year is out of range")
    except (ValueError, OverflowError) as error:
        written = " .. ".join(match[0] for match, _ in phrases)
        raise ToolError(f"Cannot use the date {written!r}: {error}. Write it as YYYY-MM-DD.") from None
    return span, rest


def _phrases(text: str, table: list[tuple[str, Reader]]) -> tuple[list[tuple[re.Match[str], Reader]], str]:
    """The date phrases in the order of the text, and what is left of it."""
    found = []
    for pattern, reader in table:
        for match in re.finditer(rf"(?<![\w/])(?:{pattern})(?![\w/])", text):
            found.append((match, reader))
            text = text[: match.start()] + "\0" * len(match[0]) + text[match.end() :]
    return sorted(found, key=lambda item: item[0].start()), text.replace("\0", " ")


def _read_all(phrases: list[tuple[re.Match[str], Reader]], context: Context) -> list[Span]:
    """Each phrase goes on from the one before it, and "3 March to 5 April 2026" starts in that year."""
    parts = [{name: value for name, value in match.groupdict().items() if value} for match, _ in phrases]
    readers = [reader for _, reader in phrases]
    if len(parts) == 2 and "year" in parts[1] and "month" in parts[0] and "year" not in parts[0]:
        end = readers[1](parts[1], context)
        return [readers[0](parts[0], context._replace(near=end.first, past=True)), end]
    spans = []
    for reader, found in zip(readers, parts):
        spans.append(reader(found, context))
        context = context._replace(near=spans[-1].first, past=False)
    return spans


def _opened(span: Span, word: str, today: date, following: str) -> Span:
    """Apply the word before a lone phrase: "since Monday", "until March", "the week of 3 March"."""
    if word in ("week of", "weekend of"):
        return _period(span.first, word.split()[0], 0)
    if word in ("since", "after", "starting") or (word == "from" and following.startswith((" on", " forward"))):
        first = span.last + timedelta(1) if word == "after" else span.first
        return Span(first, today if first < today or word == "since" and first == today else first + OPEN_END)
    if word == "from":
        return span
    last = span.first - timedelta(1) if word == "before" else span.last
    return Span(today if today <= last else last - OPEN_END, last)


def _add(day: date, count: int, unit: str) -> date:
    if unit in DAYS_IN:
        return day + timedelta(count * DAYS_IN[unit])
    year, month = divmod(day.year * 12 + day.month - 1 + count * MONTHS_IN[unit], 12)
    month_end = date(year + month // 11, (month + 1) % 12 + 1, 1) - timedelta(1)
    return month_end.replace(day=min(day.day, month_end.day))


def _period(day: date, unit: str, steps: int) -> Span:
    """The calendar week (from Monday), weekend, month, quarter or year so many steps from the one around a day."""
    if unit == "weekend":
        sunday = _period(day, "week", steps).last
        return Span(sunday - timedelta(1), sunday)
    if unit in DAYS_IN:
        first = day - timedelta(day.weekday() if unit != "day" else 0)
    else:
        first = date(day.year, day.month - (day.month - 1) % MONTHS_IN[unit], 1)
    first = _add(first, steps, unit)
    return Span(first, _add(first, 1, unit) - timedelta(1))


def _one_day(day: date) -> Span:
    return Span(day, day)


def _count(parts: Parts) -> int:
    text = parts.get("count", "1")
    return NUMBERS.get(text) or int(text)


def _step(parts: Parts) -> int:
    return STEPS.get(parts.get("step", ""), 0)


def _calendar_date(parts: Parts, context: Context) -> Span:
    """A day, a run of days or a whole month. With no year: the coming one, or one in the present month."""
    text = parts["month"]
    month = int(text) if text.isdecimal() else MONTHS.index(text[:3]) + 1
    near = context.near
    if "year" in parts:
        year = int(parts["year"]) + (2000 if len(parts["year"]) == 2 else 0)
    elif "step" in parts:
        year = context.today.year + _step(parts)
    elif "which" in parts and (step := STEPS.get(parts["which"], 0)):
        year = near.year + (step if (month - near.month) * step <= 0 else 0)
    elif context.past:
        year = near.year - ((month, int(parts.get("day", 1))) > (near.month, near.day))
    else:
        year = near.year + (month < near.month)
    first = date(year, month, int(parts.get("day", 1)))
    if "day" not in parts:
        return _period(first, "month", 0)
    return Span(*sorted((first, first.replace(day=int(parts.get("day2", first.day))))))


def _numeric_date(parts: Parts, context: Context) -> Span:
    one, two = int(parts["one"]), int(parts["two"])
    day_first = parts["mark"] == "." or one > 12
    if not day_first and two <= 12 and one != two:
        raise ValueError("it could be day/month or month/day")
    day, month = (one, two) if day_first else (two, one)
    return _calendar_date({**parts, "day": str(day), "month": str(month)}, context)


def _day_of_month(parts: Parts, context: Context) -> Span:
    day, near = int(parts["day"]), context.near
    months = -(day > near.day) if context.past else day < near.day
    first = _add(context.today, _step(parts), "month") if "step" in parts else _add(near, months, "month")
    return _calendar_date({**parts, "month": str(first.month), "year": str(first.year)}, context)


def _weekday(parts: Parts, context: Context) -> Span:
    """A bare weekday may be today; "next Friday" is the first one after today, "last Friday" the first before it."""
    weekday, step = WEEKDAYS.index(parts["weekday"][:3]), _step(parts)
    near = context.today + timedelta(step) if step else context.near
    if step < 0 or (context.past and not step):
        return _one_day(near - timedelta((near.weekday() - weekday) % 7))
    return _one_day(near + timedelta((weekday - near.weekday()) % 7))


def _weekday_of_week(parts: Parts, context: Context) -> Span:
    monday = _period(context.today, "week", _step(parts)).first
    first, last = (WEEKDAYS.index(parts.get(name, parts["weekday"])[:3]) for name in ("weekday", "weekday2"))
    return Span(monday + timedelta(min(first, last)), monday + timedelta(max(first, last)))


def _running(parts: Parts, context: Context) -> Span:
    """Today is one of "the next 3 days", and of "the last 3 days" too."""
    today, step = context.today, _step(parts) or 1
    return Span(*sorted((today, _add(today, step * max(1, _count(parts)), parts["unit"]) - timedelta(step))))


def _running_hours(parts: Parts, context: Context) -> Span:
    """All days that those hours can touch."""
    days = (_count(parts) + 23) // 24
    return Span(*sorted((context.today, context.today + timedelta(_step(parts) * days))))


def _in_month(parts: Parts, context: Context) -> Span:
    """The first, second or last seven days of a month, or a weekday among them."""
    steps = STEPS.get(parts.get("which", ""), 0)
    month = _calendar_date(parts, context) if "month" in parts else _period(context.today, "month", steps)
    place = PLACES[parts["nth"]]
    first = month.last - timedelta(6) if place < 0 else month.first + timedelta(7 * place)
    if "weekday" in parts:
        return _weekday({"weekday": parts["weekday"]}, Context(first, first, past=False))
    return Span(first, first + timedelta(6))


def _distance(parts: Parts, context: Context) -> Span:
    """One day for "in 3 days", and that whole week for "in 2 weeks" or "2 weeks ago"."""
    steps = -_count(parts) if parts.get("way") == "ago" else _count(parts)
    if parts.get("way") == "from today":
        return _one_day(_add(context.today, steps, parts["unit"]))
    return _period(context.today, parts["unit"], steps)


def _whole_period(parts: Parts, context: Context) -> Span:
    return _period(context.today, parts["unit"], 2 if "after_next" in parts else _step(parts))


def _rest_of_period(parts: Parts, context: Context) -> Span:
    return Span(context.today, _period(context.today, parts["unit"], 0).last)


def _numbered_period(parts: Parts, context: Context) -> Span:
    year = int(parts.get("year", context.today.year + _step(parts)))
    if "week" in parts:
        return _period(date.fromisocalendar(year, int(parts["week"]), 1), "week", 0)
    if "quarter" in parts:
        return _period(date(year, 1, 1), "quarter", int(parts["quarter"]) - 1)
    return _period(date(year, 1, 1), "year", 0)


def _named_day(parts: Parts, context: Context) -> Span:
    return _one_day(context.today + timedelta(NAMED_DAYS.get(parts["name"], 0)))


Reader = Callable[[Parts, Context], Span]
WEEKDAYS_RUN = rf"{WEEKDAY}(?: ?(?:-|to|through|and|or) ?{WEEKDAY.replace('<weekday>', '<weekday2>')})?"
# "May" is also a verb, and "Jan" a name: alone they are months only where nothing else fits.
BARE_MONTH_GUARD = (
    r"(?:^(?=\w+\W*$)|(?<=\bin )|(?<=\bof )|(?<=until )|(?<=since )"
    r"|(?<=from )(?=\w+ to )|(?<=\bto )(?=may)|(?!ma[yr]\b|jan\b))"
)

# Longer forms come first: each pattern sees only what the ones above it have left.
PHRASES: list[tuple[str, Reader]] = [
    (rf"{DATED}(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?:t[\d:]+z?)?", _calendar_date),
    (r"(?P<year>(?:19|20)\d\d)(?P<month>0[1-9]|1[0-2])(?P<day>[0-3]\d)", _calendar_date),
    (rf"{DATED}(?P<one>\d\d?)(?P<mark>[./-])(?P<two>\d\d?)(?P=mark)(?P<year>\d{{4}}|\d\d)", _numeric_date),
    (r"(?P<year>\d{4})-w(?P<week>\d\d?)", _numbered_period),
    (r"(?P<year>\d{4})-(?P<month>\d\d)", _calendar_date),
    (r"(?:^|(?<=on ))(?P<one>\d\d?)(?P<mark>[./])(?P<two>\d\d?)", _numeric_date),
    (
        rf"(?P<nth>{'|'.join(PLACES)}) (?:week|{WEEKDAY}) (?:of|in) (?:{MONTH}{YEAR}|(?P<which>the|this|next) month)",
        _in_month,
    ),
    (rf"{DATED}{DAYS}\.? ?(?:of )?{MONTH}{YEAR}", _calendar_date),
    (rf"{DATED}{MONTH} (?:the )?{DAYS}{NO_CLOCK}{YEAR}", _calendar_date),
    (rf"(?={MONTH.replace('?P<month>', '?:')},? (?:of )?(?:\d{{4}}|\w+ year)){MONTH}{YEAR}", _calendar_date),
    (rf"(?P<which>this|next|last) {MONTH}", _calendar_date),
    (
        rf"(?:^(?=\w+\W*$)|(?<=\bin )|(?<=\bof )|(?<=\bto )|(?<=until )|(?<=since )|(?!ma[yr]\b|jan\b)){MONTH}",
        _calendar_date,
    ),
    (rf"{DATED}(?=\d\d?{NTH}){DAYS}(?: of {STEP} month|(?! (?!{AFTER_A_DAY})))", _day_of_month),
    (rf"{WEEKDAYS_RUN},? (?:of )?{STEP} week", _weekday_of_week),
    (rf"{STEP} week(?:'s|,| on)? {WEEKDAYS_RUN}", _weekday_of_week),
    (rf"week (?P<week>\d\d?){NO_CLOCK}{YEAR}", _numbered_period),
    (rf"(?:(?<=\bin )|(?<=during )|^|(?=q\d \d))q(?P<quarter>[1-4]){YEAR}", _numbered_period),
    (rf"{STEP} {COUNT} {UNIT}", _running),
    (rf"(?P<step>past|coming|(?<=the )(?:next|last)) {UNIT}", _running),
    (rf"{COUNT} {UNIT} (?P<way>ago|from now|from today)", _distance),
    (rf"in {COUNT} {UNIT}", _distance),
    (rf"within {COUNT} {UNIT}", _running),
    (rf"(?:(?:rest|remainder|end) of (?:the |this )?|later this ){UNIT}", _rest_of_period),
    (r"(?P<unit>weekend|week|month|year) (?P<after_next>after next)", _whole_period),
    (rf"{STEP} (?P<unit>weekend|week|fortnight|month|quarter|year)", _whole_period),
    (r"(?P<step>next|last|past) (?P<count>\d{1,4}) hours", _running_hours),
    (rf"(?:{STEP} )?{WEEKDAY}", _weekday),
    (rf"(?P<name>{'|'.join(NAMED_DAYS)}|today|tonight|this (?:morning|afternoon|evening)|right now)", _named_day),
    (r"(?:^|(?<=\bin )|(?<=\bof )|(?<=\bfor )|(?<=during )|(?<=\.\.))(?P<year>(?:19|20)\d\d)", _numbered_period),
]
# These count only where the sentence has no other date: "how is my day tomorrow?" is not about today.
WEAK_PHRASES: list[tuple[str, Reader]] = [
    (r"(?:the|my) (?P<unit>weekend|week|month|day)(?! of| after| before)", _whole_period),
    (r"(?<![-#.:])(?<!room )(?P<year>20[0-4]\d)", _numbered_period),
]
