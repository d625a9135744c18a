"""Records: how many, their useful keys, and the extremes and commonest values of the keys that a goal touches."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from capabilities.common.jsondata import to_json
from capabilities.common.tables.sql import Database, quote, spell
from capabilities.common.terms import STOP_WORDS
from capabilities.common.tokens import MAX_TOKEN_CHARS, clip, estimate_tokens
from capabilities.engine.digest import Overview
from capabilities.engine.reading.database import count_rows, main_columns, select
from capabilities.engine.reading.evidence import counted, listing
from capabilities.engine.reading.keys import is_noise, name_keys, touched_keys, usefulness

SAMPLE_ROWS = 200
KEYS_SHARE = 0.3  # of the room, for the list of keys
MAX_TOUCHED = 5
MAX_UNTOUCHED = 8
UNTOUCHED_BESIDE = 2  # those that the goal touches, which is a guess
MANY_KEYS = 12  # with so many to show, those of nested objects are left out
ASKED_VALUES = 25  # the most commonest values of a key that the goal touches, or of the only one worth a profile
USUAL_VALUES = 5  # and of any other
FEW_VALUES = 12  # a number with no more different values is a category too
VALUE_TOKENS = 14
NAME_TOKENS = 22
CLOSING_TOKENS = 24
MAX_SEARCHED_KEYS = 40  # for values that the goal names


@dataclass(frozen=True)
class Extreme:
    value: object
    record: str  # its name


@dataclass(frozen=True)
class Frequency:
    value: object
    count: int


@dataclass
class Profile:
    key: str
    distinct: int
    nulls: int
    commonest: list[Frequency] = field(default_factory=list)
    least: Extreme | None = None
    greatest: Extreme | None = None
    sum: object = None
    mean: object = None


@dataclass(frozen=True)
class RecordParts:
    count: int
    keys: list[str]
    other_keys: int
    profiles: list[Profile]


def brief(value: object, tokens: int = VALUE_TOKENS) -> str:
    return clip(" ".join(str(value)[: tokens * MAX_TOKEN_CHARS + 1].split()), tokens)


def profile_line(profile: Profile, tokens: int) -> str:
    facts = []
    for label, extreme in (("greatest", profile.greatest), ("least", profile.least)):
        if extreme:
            facts.append(
                f"{label} {brief(extreme.value, NAME_TOKENS)}" + (f" ({extreme.record})" if extreme.record else "")
            )
    if profile.sum is not None:
        facts.append(f"sum {profile.sum}, mean {profile.mean}")
    if profile.nulls:
        facts.append(f"{profile.nulls:,} null")
    room = tokens - estimate_tokens("; ".join([profile.key, *facts])) - VALUE_TOKENS
    values = listing([f"{brief(item.value)} x{item.count:,}" for item in profile.commonest], room)
    if values:
        others = profile.distinct - len(values)
        facts.append(", ".join(values) + (f", and {others:,} other values" if others else ""))
    elif not profile.greatest:
        facts.append(counted(profile.distinct, "different value"))
    return f"{spell(profile.key)}: {'; '.join(facts)}"


def possible_values(goal: str) -> set[str]:
    """A goal's words, alone and in pairs. "in" is no value, but "IN" may be."""
    words = re.findall(r"\w(?:[\w.'@/-]*\w)?", goal)
    telling = [word for word in words if word.lower() not in STOP_WORDS or (word.isupper() and len(word) > 1)]
    return {*telling, *map(" ".join, zip(words, words[1:]))}


class Profiler:
    """Asks the table `data` about its keys."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.types = main_columns(database)
        self.count = count_rows(database, "data")
        sample = select(database, f"SELECT * FROM data LIMIT {SAMPLE_ROWS}")
        self.samples = {
            key: [value for value in values if value is not None] for key, values in zip(self.types, zip(*sample))
        }
        self.useful = sorted(filter(self.is_useful, self.types), key=usefulness)
        self.names = name_keys(self.useful)

    def is_useful(self, key: str) -> bool:
        values = self.samples.get(key, [])
        is_empty = set(map(str, values)) <= {"[]", "{}", ""} and self.count <= SAMPLE_ROWS
        return not is_empty and 2 * sum(is_noise(key, str(value)) for value in values) <= len(values)

    def is_number(self, key: str) -> bool:
        values = self.samples[key]
        return 2 * sum(isinstance(value, (int, float)) for value in values) > len(values)

    def is_date(self, key: str) -> bool:
        return any(re.match(r"\d{4}-\d\d-\d\d", str(value)) for value in self.samples[key][:1])

    def is_telling(self, key: str) -> bool:
        """Whether a key is worth a profile unasked: a measure, a date or a category, and not the same everywhere."""
        distinct = len(set(self.samples[key]))
        is_id = re.search(r"(?i)(?:^|[._ ])id$", key) or (key == "line" and self.is_number(key))
        is_measure = key not in self.names and (self.is_date(key) or self.is_number(key))
        return distinct > 1 and not is_id and (is_measure or 2 * distinct <= len(self.samples[key]))

    def telling_keys(self) -> list[str]:
        """One date is enough to say what period the records cover."""
        telling = list(filter(self.is_telling, self.useful))
        later_dates = list(filter(self.is_date, telling))[1:]
        return [key for key in telling if key not in later_dates]

    def named_values(self, goal: str) -> dict[str, list[Frequency]]:
        """For each key that has a word or two of the goal as a value, those values with their counts."""
        wanted = ", ".join("'{}'".format(text.replace("'", "''")) for text in possible_values(goal))
        named = {}
        for key in [key for key in self.useful if wanted and not self.is_number(key)][:MAX_SEARCHED_KEYS]:
            sql = f"SELECT {quote(key)}, count(*) FROM data WHERE {quote(key)} COLLATE NOCASE IN ({wanted}) GROUP BY 1"
            if rows := select(self.database, sql):
                named[key] = [Frequency(value, int(str(count))) for value, count in rows]
        return named

    def extreme(self, key: str, order: str) -> Extreme | None:
        names = [name for name in self.names if name != key]
        columns = ", ".join(map(quote, [key, *names]))
        rows = select(
            self.database, f"SELECT {columns} FROM data WHERE {quote(key)} NOT NULL ORDER BY 1 {order} LIMIT 1"
        )
        if not rows:
            return None
        value, *name = rows[0]
        return Extreme(value, brief(" ".join(str(part) for part in name if part is not None), NAME_TOKENS))

    def profile(self, key: str, values: int) -> Profile:
        column = quote(key)
        facts = f"count(DISTINCT {column}), count(*) - count({column}), total({column}), round(avg({column}), 3)"
        distinct, nulls, total, mean = select(self.database, f"SELECT {facts} FROM data")[0]
        profile = Profile(key, int(str(distinct)), int(str(nulls)))
        is_ordered = self.is_number(key) or self.is_date(key)
        if is_ordered and profile.distinct > 2:
            profile.greatest = self.extreme(key, "DESC")
            profile.least = self.extreme(key, "ASC")
        if self.is_number(key) and profile.distinct > 2:
            profile.sum = total
            profile.mean = mean
        if profile.distinct <= FEW_VALUES or (not is_ordered and profile.distinct < self.count - profile.nulls):
            sql = (
                f"SELECT {column}, count(*) FROM data WHERE {column} NOT NULL GROUP BY 1 ORDER BY 2 DESC LIMIT {values}"
            )
            profile.commonest = [Frequency(value, int(str(count))) for value, count in select(self.database, sql)]
        return profile


def profile_lines(profiler: Profiler, goal: str, tokens: int) -> dict[str, tuple[Profile, str]]:
    """The keys that the goal touches or names a value of, and then the first few others that fit."""
    named = profiler.named_values(" ".join(goal.split()))
    asked = list(dict.fromkeys([*touched_keys(goal, profiler.useful), *named]))[:MAX_TOUCHED]
    others = [key for key in profiler.telling_keys() if key not in asked]
    lines: dict[str, tuple[Profile, str]] = {}
    for key in [*asked, *others[: UNTOUCHED_BESIDE if asked else MAX_UNTOUCHED]]:
        is_main = key in asked or (not asked and len(others) == 1)
        profile = profiler.profile(key, ASKED_VALUES if is_main else USUAL_VALUES)
        profile.commonest = list(dict.fromkeys([*named.get(key, []), *profile.commonest]))
        line = profile_line(profile, tokens // max(len(asked) - len(lines), 1))
        if estimate_tokens(line) < tokens:
            lines[key] = (profile, line)
            tokens -= estimate_tokens(line) + 1
    return lines


def keys_line(label: str, keys: list[str], total: int) -> str:
    more = f", and {total - len(keys):,} more (sql over keys)" if total > len(keys) else ""
    return f"{label} Keys: {', '.join(keys)}{more}"


def one_record(profiler: Profiler, tokens: int) -> Overview:
    lines = listing(
        [f"{key}: {brief(profiler.samples[key][0], NAME_TOKENS)}" for key in profiler.useful], tokens - CLOSING_TOKENS
    )
    others = len(profiler.types) - len(lines)
    closing = [f"One record, with {others:,} more keys: name them in fields, or use sql over keys."] if others else []
    return Overview(
        "records", "\n".join(lines + closing), to_json(RecordParts(1, profiler.useful[: len(lines)], others, []))
    )


def table_lines(database: Database, tokens: int) -> list[str]:
    """The tables beside `data`, in a workbook or a database."""
    others = {name: columns for name, columns in database.columns.items() if name.lower() != "data"}
    lines = []
    for name, columns in others.items():
        keys = listing(list(map(spell, columns)), tokens // len(others) - CLOSING_TOKENS // 2)
        more = f", and {len(columns) - len(keys)} more" if len(keys) < len(columns) else ""
        lines.append(f"Table {spell(name)}: {counted(count_rows(database, name), 'row')}. {', '.join(keys)}{more}")
    kept = listing(lines, tokens)
    return kept if kept == lines else [*kept[:-1], f"{len(lines):,} tables: SELECT name, sql FROM sqlite_master"]


def records_overview(database: Database, goal: str, tokens: int) -> Overview:
    if not main_columns(database):
        return Overview("records", "\n".join(table_lines(database, tokens)))
    profiler = Profiler(database)
    if profiler.count == 1 and len(database.columns) == 1:
        return one_record(profiler, tokens)
    tables = table_lines(database, int(tokens * KEYS_SHARE)) if len(database.columns) > 1 else []
    shallow = [key for key in profiler.useful if usefulness(key) < 1]
    keys = listing(
        list(map(spell, shallow if len(shallow) >= MANY_KEYS else profiler.useful)), int(tokens * KEYS_SHARE)
    )
    first_line = keys_line(f"{counted(profiler.count, 'record')} in the table data.", keys, len(profiler.types))
    profiles = profile_lines(profiler, goal, tokens - estimate_tokens("\n".join([first_line, *tables])) - 1)
    shown = [profile for profile, _ in profiles.values()]
    parts = RecordParts(profiler.count, profiler.useful[: len(keys)], len(profiler.types) - len(keys), shown)
    return Overview(
        "records", "\n".join([first_line, *(line for _, line in profiles.values()), *tables]), to_json(parts)
    )
