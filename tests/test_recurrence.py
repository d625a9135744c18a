"""Recurrence rules, alone."""

import random
from datetime import date, datetime, timedelta

import pytest

from calendars.recurrence import WEEKDAYS, expand, parse_rule

START = datetime(2026, 1, 5, 9)  # a Monday


def times(rule, start=START, first=date(2026, 1, 1), last=date(2036, 1, 1)):
    return list(expand(parse_rule(rule), start, first, last))


@pytest.mark.parametrize(
    ("rule", "days"),
    [
        ("FREQ=DAILY;INTERVAL=10", "260105 260115 260125"),
        ("FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,SU;WKST=MO", "260105 260111 260119"),
        ("FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,SU;WKST=SU", "260105 260118 260119"),
        ("FREQ=MONTHLY;BYMONTHDAY=31", "260131 260331 260531"),
        ("FREQ=MONTHLY;BYMONTHDAY=-1", "260131 260228 260331"),
        ("FREQ=MONTHLY;BYDAY=-2FR", "260123 260220 260320"),
        ("FREQ=MONTHLY;BYDAY=1MO,FR", "260105 260109 260116"),
        ("FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13", "260213 260313 261113"),
        ("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", "260130 260227 260331"),
        ("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29", "280229 320229"),
        ("FREQ=YEARLY;BYMONTH=11;BYDAY=4TH", "261126 271125 281123"),
        ("FREQ=YEARLY;BYDAY=10MO", "260309 270308 280306"),
        ("FREQ=YEARLY;BYYEARDAY=60,-1", "260301 261231 270301"),
        ("FREQ=YEARLY;BYWEEKNO=53;BYDAY=FR", "270101 321231"),
        ("FREQ=YEARLY;BYWEEKNO=2", "260105 270111 280110"),
        ("freq=weekly; byday=tu, th;count=2;", "260106 260108"),
        ("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", ""),
    ],
)
def test_a_rule_gives_its_days(rule, days):
    assert [f"{time:%y%m%d}" for time in times(rule)[:3]] == days.split()


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("FREQ=HOURLY;INTERVAL=10;COUNT=3", "05.090000 05.190000 06.050000"),
        ("FREQ=MINUTELY;INTERVAL=25;BYHOUR=9;COUNT=4", "05.090000 05.092500 05.095000 06.091000"),
        ("FREQ=SECONDLY;INTERVAL=20;BYSECOND=0,40;COUNT=3", "05.090000 05.090040 05.090100"),
        ("FREQ=DAILY;BYHOUR=8,17;BYMINUTE=0,30;BYSETPOS=2,-1;COUNT=2", "05.173000 06.083000"),
    ],
)
def test_a_rule_gives_its_times_of_day(rule, expected):
    assert [f"{time:%d.%H%M%S}" for time in times(rule)] == expected.split()


@pytest.mark.parametrize("part", ["BYMONTH=13", "BYDAY=XX", "BYSETPOS=0", "INTERVAL=X", "RSCALE=HEBREW", "UNTL=2026"])
def test_a_faulty_part_is_named(part):
    with pytest.raises(ValueError, match=part.partition("=")[2]):
        parse_rule(f"FREQ=YEARLY;{part}")


@pytest.mark.parametrize("rule", ["FREQ=SECONDLY", "FREQ=SECONDLY;INTERVAL=2;BYSECOND=1"])
def test_a_rule_with_too_much_work_is_refused(rule):
    with pytest.raises(ValueError, match="too often"):
        times(rule)


def test_a_later_range_is_a_slice_of_the_whole_series():
    rng = random.Random(6)
    for _ in range(150):
        parts = [
            f"COUNT={rng.randint(1, 60)}",
            f"WKST={rng.choice(WEEKDAYS)}",
            f"BYDAY={','.join(rng.sample(WEEKDAYS, 3))}",
            f"BYMONTH={rng.randint(1, 6)},{rng.randint(7, 12)}",
            f"BYSETPOS={rng.choice((1, 2, -1))}",
        ]
        frequency = rng.choice(["YEARLY", "MONTHLY", "WEEKLY", "DAILY"])
        rule = ";".join([f"FREQ={frequency};INTERVAL={rng.randint(1, 5)}", *rng.sample(parts, rng.randint(0, 3))])
        first, last = START.date() + timedelta(rng.randrange(900)), date(2029, 6, 15)
        whole = times(rule, last=last)
        assert whole == sorted(set(whole)), rule
        assert times(rule, first=first, last=last) == [time for time in whole if time.date() >= first], rule
