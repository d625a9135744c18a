"""The ways in which numbers and dates are written in tables, and how each becomes a value that SQL can order."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from capabilities.common.tables.conversions import TRUTHS

JOINT = "\0"  # between the cells of a batch
CURRENCIES = "USD|EUR|GBP|CHF|JPY|CAD|AUD|NZD|INR|SEK|NOK|DKK|PLN|CZK|HUF|CNY|HKD|SGD|KRW|BRL|MXN|ZAR|AED|ILS|RUB|UAH"
UNIT = rf"(?:[A-Z]{{0,2}}\$|[£¥฿₠-₿￥円元원%]|{CURRENCIES}|kr|zł|Kč)"
WHOLE = r"(?:0|[1-9][0-9]{0,17})"  # with a leading zero or more digits than 64 bits hold, it is a code
GAPS = " \u00a0\u202f\u2009'’"  # between thousands, in any country
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
DAY = r"(?P<day>0?[1-9]|[12][0-9]|3[01])"
MONTH = r"(?P<month>0?[1-9]|1[0-2])"
MONTH_NAME = rf"(?P<month>(?i:{'|'.join(MONTHS)}))(?i:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
YEAR = r"(?P<year>(?:[12][0-9])?[0-9]{2})"
FULL_YEAR = r"(?P<year>[12][0-9]{3})"
WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
ORDINAL = r"(?:st|nd|rd|th)?"
ZONE = r"(?:GMT|UTC)(?:[-+][0-9]{1,2}(?::?[0-9]{2})?)?|[A-Z]{1,4}T|MSK|WIB|Z|[-+][0-9]{2}:?[0-9]{2}"
CLOCK = r"(?P<hour>[012]?[0-9])(?P<rest>:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?)"
TIME = rf"(?:(?:,? | at |:){CLOCK}(?:\s?(?P<half>[AaPp])\.?[Mm]\.?)?(?: ?(?:{ZONE}))?)?"
PLAIN_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")  # as SQLite reads one
AFFINITIES = {"integer": "INTEGER", "real": "REAL", "boolean": "INTEGER"}
CENTURY_PIVOT = 69  # as in POSIX: the year 68 is 2068, and 69 is 1969


@dataclass(frozen=True, eq=False)
class Format:
    type: str  # integer, real, date, boolean or text
    pattern: re.Pattern[str]
    convert: Callable[[str], str] | None = None  # to plain digits or an ISO date; None if it is so already
    marks: dict[int, str | None] | None = None  # the translation that converts a number with no unit or brackets

    @property
    def affinity(self) -> str:
        return AFFINITIES.get(self.type, "TEXT")


def number_format(point: str, mark: str) -> Format:
    """Numbers with this decimal point and thousands mark, perhaps with a unit, or negative as accountants write it."""
    grouped = (
        rf"[1-9][0-9]{{0,2}}(?:[{mark}{GAPS}][0-9]{{3}}){{1,5}}|[1-9][0-9]?(?:[{mark}][0-9]{{2}})+[{mark}][0-9]{{3}}"
    )
    digits = rf"(?:{WHOLE}|{grouped}|(?=[{point}][0-9]))(?:[{point}][0-9]+)?(?:[eE][-+][0-9]{{1,3}})?"
    amount = rf"(?:{UNIT}\s?)?{digits}(?:\s?{UNIT})?"
    not_a_phone = r"(?!\+[0-9 ]{7,}$)"
    pattern = rf"{not_a_phone}(?:[-+−]?{amount}|{UNIT}\s?[-−]{digits}|(?:{UNIT}\s?)?\({amount}\)|{amount}-)"
    plain = str.maketrans({point: ".", "−": "-", **dict.fromkeys(mark + GAPS)})

    def convert(cell: str) -> str:
        number = cell.translate(plain)
        if not number.strip("0123456789."):
            return number
        number = re.sub(UNIT, "", number).strip()
        is_negative = number.startswith(("-", "(")) or number.endswith("-")
        magnitude = "".join(number.strip("-+()").split())
        return f"-{magnitude}" if is_negative else magnitude

    return Format("real", re.compile(f"{WHOLE}[{point}][0-9]+|{pattern}"), convert, plain)  # the commonest form first


def full_year(written: str) -> int:
    year = int(written)
    if year > 99:
        return year
    return year + (1900 if year >= CENTURY_PIVOT else 2000)


def month_number(written: str) -> int:
    return int(written) if written.isdigit() else MONTHS.index(written.lower()) + 1


def iso_date(parts: re.Match[str]) -> str:
    date = f"{full_year(parts['year'])}-{month_number(parts['month']):02}-{int(parts['day']):02}"
    if not parts["hour"]:
        return date
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] in "Pp" else 0)
    return f"{date} {hour:02}{parts['rest']}"


def date_format(pattern: str) -> Format:
    """Dates with these parts, perhaps with a time of day."""
    compiled = re.compile(pattern + TIME)

    def convert(cell: str) -> str:
        parts = compiled.fullmatch(cell)
        assert parts
        return iso_date(parts)

    return Format("date", compiled, convert)


TEXT = Format("text", re.compile(r".*", re.DOTALL))
INTEGER = Format("integer", re.compile(rf"-?{WHOLE}"))
# An exponent needs a point or a sign, or the airport code 1E8 would be a number.
REAL = Format("real", re.compile(rf"-?{WHOLE}(?:\.[0-9]+(?:[eE][-+]?[0-9]{{1,3}})?|[eE][-+][0-9]{{1,3}})?"))
DECIMAL_POINT = number_format(".", ",")
DECIMAL_COMMA = number_format(",", ".")
ISO_DATE = Format(
    "date", re.compile(r"[0-9]{4}-[01][0-9]-[0-3][0-9](?:[T ][0-9]{2}:[0-9:.]+ ?(?:Z|UTC|[-+][0-9:]+)?)?")
)
DAY_FIRST = date_format(rf"{DAY}[/-]{MONTH}[/-]{YEAR}")
MONTH_FIRST = date_format(rf"{MONTH}[/-]{DAY}[/-]{YEAR}")
BOOLEAN = Format("boolean", re.compile("true|false", re.IGNORECASE | re.ASCII), lambda cell: TRUTHS[cell.lower()])
KEPT = Format("text", re.compile(r"-?[0-9]{1,18}(?:\.[0-9]+)?"))  # numbers that would lose a zero, such as 08 or 3.10
NUMBERS = (INTEGER, REAL, DECIMAL_POINT, DECIMAL_COMMA)
FORMATS = (  # a column has the first that fits it
    *NUMBERS,
    ISO_DATE,
    DAY_FIRST,
    MONTH_FIRST,
    date_format(rf"{FULL_YEAR}[-/.]{MONTH}[-/.]{DAY}"),
    date_format(rf"(?=..\...\.|.*\.[0-9]{{4}}){DAY}\. ?{MONTH}\. ?{YEAR}"),  # but 1.2.10 is a version
    date_format(rf"{WEEKDAY}{DAY}{ORDINAL}[-/ ]{MONTH_NAME}(?:[-/]|,? ){YEAR}"),
    date_format(rf"{WEEKDAY}{MONTH_NAME}[-/ ]{DAY}{ORDINAL}(?:[-/]|,? ){FULL_YEAR}"),
)
