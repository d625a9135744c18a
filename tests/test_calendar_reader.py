"""The calendar-reader card and its script."""

import http.server
import random
import re
import zipfile
from datetime import date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from calendars.events import read_series
from calendars.ical import parse_calendars
from calendars.occurrences import occurrences
from calendars.source import Calendar
from calendars.vtimezone import DefinedZone
from harness import SAMPLES, evidence_text, run_script, serving
from timeline.date_phrases import Span
from timeline.windows_zones import WINDOWS_ZONES
from timeline.zones import find_zone

TEAM = SAMPLES / "team.ics"
YEAR = "2026-01-01..2026-12-31"
BERLIN = "DTSTART;TZID=Europe/Berlin:"


def event(*lines):
    """Words are content lines, so that an event fits on a line of the test."""
    return "\n".join(["BEGIN:VEVENT", *" ".join(lines).split(), "END:VEVENT"]).replace("~", " ")


def calendar(*blocks):
    return "\n".join(["BEGIN:VCALENDAR", *blocks, "END:VCALENDAR", ""])


def starts(output):
    return re.findall(r"^2026-(\d\d-\d\d (?:\d\d:\d\d|all day))", output, re.MULTILINE)


@pytest.fixture
def read(tmp_path):
    """Runs the script on a path or on a calendar's text, on the morning of Monday 10 August 2026."""

    def run(source, when=YEAR, *flags, command="events", ok=True, env=None):
        if isinstance(source, str) and "\n" in source:
            (tmp_path / "a.ics").write_text(source, encoding="utf-8")
            source = "a.ics"
        words = [command, source, f"--when={when}", "--now=2026-08-10T08:00", *flags]
        result = run_script("read_calendar.py", *words, cwd=tmp_path, env=env)
        assert (result.returncode, result.stderr.count("\n")) == ((0, 0) if ok else (1, 1)), result.stderr
        return result.stdout if ok else result.stderr

    return run


DAILY = "UID:a SUMMARY:Run DTSTART:20260301T100000Z DURATION:PT1H RRULE:FREQ=DAILY;COUNT=3"
SERIES = {
    "daylight saving keeps the wall clock": (
        [f"{BERLIN}20260328T090000 RRULE:FREQ=DAILY;COUNT=2"],
        "03-28 08:00, 03-29 07:00",
    ),
    "a skipped time takes the earlier offset": ([f"{BERLIN}20260329T023000"], "03-29 01:30"),
    "until in UTC is an instant": ([f"{BERLIN}20260301T100000 RRULE:FREQ=DAILY;UNTIL=20260302T085959Z"], "03-01 09:00"),
    "until as a date includes the day": (
        [f"{BERLIN}20260301T100000 RRULE:FREQ=DAILY;UNTIL=20260302"],
        "03-01 09:00, 03-02 09:00",
    ),
    "until before the start leaves nothing": ([f"{BERLIN}20260301T100000 RRULE:FREQ=DAILY;UNTIL=20260101"], ""),
    "exdate in another zone or as a date": (
        [f"{DAILY} EXDATE;TZID=Asia/Tokyo:20260301T190000 EXDATE;VALUE=DATE:20260303"],
        "03-02 10:00",
    ),
    "rdate adds without doubling": (
        ["DTSTART:20260301T100000Z RDATE:20260301T100000Z,20260501T120000Z RDATE;VALUE=PERIOD:20260601T080000Z/PT2H"],
        "03-01 10:00, 05-01 12:00, 06-01 08:00",
    ),
    "exrule removes": ([f"{DAILY} EXRULE:FREQ=DAILY;INTERVAL=2"], "03-02 10:00"),
    "an occurrence moves, even out of the range": (
        [
            "UID:a RECURRENCE-ID:20260302T100000Z DTSTART:20260310T150000Z",
            DAILY,
            "UID:a RECURRENCE-ID:20260303T100000Z DTSTART:20270101T100000Z",
        ],
        "03-01 10:00, 03-10 15:00",
    ),
    "a cancelled occurrence is gone": (
        [DAILY, "UID:a RECURRENCE-ID:20260302T100000Z STATUS:CANCELLED"],
        "03-01 10:00, 03-03 10:00",
    ),
    "a moved occurrence can be deleted": (
        [f"{DAILY} EXDATE:20260302T100000Z", "UID:a RECURRENCE-ID:20260302T100000Z DTSTART:20260310T150000Z"],
        "03-01 10:00, 03-03 10:00",
    ),
    "this and future": (
        [DAILY, "UID:a RECURRENCE-ID;RANGE=THISANDFUTURE:20260302T100000Z DTSTART:20260402T120000Z"],
        "03-01 10:00, 04-02 12:00, 04-03 12:00",
    ),
    "the highest sequence stands": (["UID:a SEQUENCE:2 DTSTART:20260401T100000Z", DAILY], "04-01 10:00"),
    "a copy of an older series is dropped": (
        ["UID:a SEQUENCE:2 DTSTART:20260401T100000Z", f"{DAILY} RECURRENCE-ID:20260301T100000Z"],
        "04-01 10:00",
    ),
    "an override needs no series": (["UID:a RECURRENCE-ID:20260302T100000Z DTSTART:20260305T110000Z"], "03-05 11:00"),
    "exchange moves a whole day by a time": (
        [
            "UID:a DTSTART;VALUE=DATE:20260305 RRULE:FREQ=WEEKLY;COUNT=2",
            "UID:a RECURRENCE-ID;TZID=Tokyo~Standard~Time:20260312T000000 DTSTART;VALUE=DATE:20260313",
        ],
        "03-05 all day, 03-13 all day",
    ),
    "a windows zone needs no definition": (['DTSTART;TZID="Pacific~Standard~Time":20260701T090000'], "07-01 16:00"),
    "a quote closed after the value": (['DTSTART;TZID="Pacific~Standard~Time:20260701T090000"'], "07-01 16:00"),
    "a vendor's zone path": (["DTSTART;TZID=/mozilla.org/20070129_1/Europe/London:20260701T090000"], "07-01 08:00"),
    "an alarm is no part of the event": (
        ["BEGIN:VALARM DTSTART:20260101 END:VALARM DTSTART:20260701"],
        "07-01 all day",
    ),
}


@pytest.mark.parametrize("case", SERIES)
def test_a_series_gives_its_occurrences(read, case):
    events, expected = SERIES[case]
    output = read(calendar(*map(event, events)))
    assert ", ".join(starts(output)) == expected
    assert "Note:" not in output


def test_the_range_is_named_and_both_its_days_count(read):
    assert read(TEAM, "2026-08-12..2026-08-13", "--timezone=Europe/Berlin").splitlines() == [
        "3 events in 2026-08-12..2026-08-13, Europe/Berlin; 1 cancelled",
        "2026-08-12 09:30 to 09:45 Wed | Standup",
        "2026-08-13 09:30 to 09:45 Thu | Standup",
        "2026-08-13 14:00 to 15:00 Thu | Design review | Room Coral",
    ]


def test_events_across_the_edge_count_and_those_that_touch_it_do_not(read):
    source = calendar(
        event("SUMMARY:Trip DTSTART:20260201 DTEND:20260320 RRULE:FREQ=YEARLY"),
        event("SUMMARY:Night DTSTART:20260309T220000Z DTEND:20260310T060000Z"),
        event("SUMMARY:Before DTSTART:20260309T230000Z DTEND:20260310T000000Z"),
        event("SUMMARY:After DTSTART:20260311"),
    )
    assert read(source, "2026-03-10").splitlines()[1:] == [
        "2026-02-01 all day Sun to Thu 19 Mar | Trip",
        "2026-03-09 22:00 Mon to Tue 10 Mar 06:00 | Night",
    ]


def test_floating_times_and_whole_days_stay_put_in_any_zone(read):
    source = calendar(*(event(f"DTSTART:{start}") for start in ("20260310", "20260310T090000", "20260311T020000Z")))
    expected = ["03-10 all day", "03-10 09:00", "03-10 19:00"]
    assert starts(read(source, "2026-03-10", "--timezone=Pacific Standard Time")) == expected
    assert starts(read(source, "10 March 2026 in Los Angeles time")) == expected
    assert starts(read(source, "2026-03-10", env={"TZ": "America/Los_Angeles"})) == expected


def test_a_calendar_s_own_zone_holds_for_floating_times(read):
    assert starts(read(calendar("X-WR-TIMEZONE:Asia/Tokyo", event("DTSTART:20260310T100000")))) == ["03-10 01:00"]


def test_a_zone_that_only_the_file_defines_is_followed(read):
    assert starts(read(TEAM.read_text("utf-8").replace("Europe/Berlin", "Customized Zone"))) == starts(read(TEAM))


def test_a_defined_zone_agrees_with_the_database_around_both_changes():
    defined, known = DefinedZone(parse_calendars(TEAM.read_text("utf-8"))[0].children[0]), ZoneInfo("Europe/Berlin")
    for day in (datetime(2026, 3, 28), datetime(2026, 10, 24)):
        for wall in (day + timedelta(minutes=30 * step) for step in range(96)):
            assert defined.utcoffset(wall) == known.utcoffset(wall)
            utc = wall.replace(tzinfo=timezone.utc)
            assert utc.astimezone(defined).time() == utc.astimezone(known).time()


def test_every_windows_zone_is_known():
    assert [name for name in WINDOWS_ZONES if find_zone(f"{name} Standard Time") is None] == []


def test_a_question_without_a_date_finds_the_event_and_states_its_range(read):
    heading, *lines = read(TEAM, "when is the dentist?").splitlines()
    assert "2026-08-10..2027-08-10" in heading and "no date" in heading
    assert [line[:16] for line in lines] == ["2027-01-13 07:00", "2027-07-14 06:00"]
    assert starts(read(TEAM, "when was I last at the dentist?")) == ["07-08 06:00", "01-14 07:00"]


def test_the_next_meeting_is_not_one_that_is_over(read):
    assert starts(read(TEAM, "when is my next meeting?"))[0] == "08-11 07:30"


def test_a_weekday_in_a_title_is_no_date(read):
    source = calendar(event("SUMMARY:Black~Friday DTSTART:20261127"))
    assert starts(read(source, "When is Black Friday?")) == ["11-27 all day"]


def test_an_event_that_is_asked_about_shows_its_people_or_its_cancellation(read):
    assert "with Priya Nair, Marco Rossi, Zoë Lang | Bring one open question, not" in read(TEAM, "review next week")
    assert "Cancelled: One-to-one with Marco on Wed 12 Aug" in read(TEAM, "do I see Marco on Wednesday?")


def test_what_cannot_be_read_is_named_and_the_rest_is_listed(read):
    source = calendar(
        event("SUMMARY:Smudged DTSTART:2026131"),
        event("SUMMARY:Lunar DTSTART:20260217 RRULE:RSCALE=CHINESE;FREQ=YEARLY"),
        event("SUMMARY:Flood DTSTART:20260101T000000Z RRULE:FREQ=SECONDLY"),
        event("UID:x SUMMARY:Far DTSTART;TZID=Olympus:20260301T100000"),
        event("UID:x SUMMARY:Twin DTSTART:20260302"),
        "BEGIN:VTODO\nEND:VTODO",
    )
    output = read(source.replace("END:VCALENDAR", ""))
    notes = " ".join(re.findall("^Note: .*", output, re.MULTILINE))
    assert [
        word for word in ("Smudged", "Lunar", "Flood", "Olympus", "Twin", "to-dos", "cut") if word not in notes
    ] == []
    assert starts(output) == ["02-17 all day", "03-01 10:00"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_other_encodings_and_folds_read_alike(read, tmp_path, encoding):
    (tmp_path / "b.ics").write_bytes(TEAM.read_text("utf-8").replace("RRULE:FR", "RRULE:F\n\tR").encode(encoding))
    text, notes = re.subn(r"Note: b.ics .* Windows-1252.*\n", "", read("b.ics"))
    assert (text, notes) == (read(TEAM), encoding == "cp1252")


def test_a_fold_inside_a_letter_is_mended(read, tmp_path):
    (tmp_path / "b.ics").write_bytes(TEAM.read_bytes().replace("ü".encode(), b"\xc3\r\n \xbc"))
    assert "Rügen" in read("b.ics")


def test_a_zip_of_calendars_is_read_as_one(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "me.ical.zip", "w") as archive:
        archive.writestr("work.ics", calendar(event("DTSTART:20260302")))
        archive.writestr("home.ics", calendar(event("DTSTART:20260301")))
    assert starts(read("me.ical.zip")) == ["03-01 all day", "03-02 all day"]


def test_bad_input_gets_one_line_with_the_cause(read):
    assert "does not exist" in read("none.ics", ok=False)
    assert "no iCalendar data" in read("<html>\nSign in", ok=False)
    assert "'Mars/Base'" in read(TEAM, "today", "--timezone=Mars/Base", ok=False)
    assert "'late'" in read(TEAM, "today", "--hours=late", command="free", ok=False)


def test_free_slots_avoid_only_what_is_busy(read):
    source = calendar(
        event("DTSTART:20260811T080000Z DTEND:20260811T100000Z"),
        event("DTSTART:20260811T090000Z DTEND:20260811T093000Z"),
        event("DTSTART:20260811T104500Z DTEND:20260811T120000Z"),
        event("DTSTART:20260811T130000Z DTEND:20260811T140000Z STATUS:CANCELLED"),
        event("DTSTART:20260811T140000Z DTEND:20260811T150000Z TRANSP:TRANSPARENT"),
        event("SUMMARY:Offsite DTSTART:20260812"),
    )
    assert read(source, "an hour tomorrow or Wednesday", command="free").splitlines() == [
        "Free slots of 60 min or more in 2026-08-11..2026-08-12, 09:00-17:00 UTC",
        "2026-08-11 12:00 to 17:00 Tue | free 300 min",
        "No free slot on 2026-08-12 Wed | busy: Offsite",
    ]
    assert starts(read(source, "tomorrow morning", command="free")) == ["08-11 10:00"]


def test_free_slots_skip_the_past_and_the_weekend(read):
    output = read(calendar(), "this week", "--hours=07:00-10:00", command="free")
    assert starts(output) == ["08-10 08:00", "08-11 07:00", "08-12 07:00", "08-13 07:00", "08-14 07:00"]
    assert starts(read(calendar(), "this evening", command="free")) == ["08-10 17:00"]


def test_a_damaged_calendar_gives_events_or_notes_and_never_a_crash():
    rng = random.Random(6)
    whole = TEAM.read_text("utf-8").replace("Europe/Berlin", "Own") + calendar(
        *map(event, SERIES["this and future"][0])
    )
    pieces = re.split(r"([:;=\n])", whole)
    junk = ["", '"', "00010101T000000Z", "99991231T235959", "99991231", "-P9999999D", "0", "BEGIN", "END", "é", "+2359"]
    begin = datetime(2026, 8, 10, tzinfo=timezone.utc)
    for _ in range(300):
        damaged = list(pieces)
        for _ in range(12):
            damaged[rng.randrange(len(damaged))] = rng.choice(rng.choice([junk, pieces]))
        notes = []
        series = read_series(parse_calendars("".join(damaged)), ZoneInfo("Asia/Tokyo"), notes)
        found = occurrences(series, begin, begin + timedelta(7), notes)
        assert found or notes
        assert all(begin <= one.end and one.start < begin + timedelta(7) for one in found)


def test_the_server_picks_the_tool_and_takes_the_days_from_the_goal(waterline):
    server = waterline()
    (server.root / "team.ics").write_bytes(TEAM.read_bytes())
    listed = server.delegate("what meetings are in team.ics on 13 August 2026?")
    assert (listed["status"], listed["capability"]) == ("ok", "calendar-reader")
    assert "2026-08-13 12:00 to 13:00 Thu | Design review" in evidence_text(listed)
    free = server.delegate("when am I free on the afternoon of 13 August 2026 in team.ics?")
    assert "2026-08-13 13:00 to 17:00 Thu | free" in evidence_text(free)
    assert re.search(r"Standup|On-call", evidence_text(server.delegate("what is on tomorrow in team.ics?")))


def test_the_server_asks_for_a_calendar_when_none_is_named(waterline):
    reply = waterline().delegate("what's on my calendar tomorrow?")
    assert (reply["status"], reply["capability"]) == ("needs_input", "calendar-reader")


def test_the_server_reads_a_feed(waterline):
    class Feed(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(TEAM.read_bytes())

    with serving(Feed) as base:
        reply = waterline().delegate(f"which events are in {base}/basic.ics on 2026-08-13?")
    assert reply["capability"] == "calendar-reader"
    assert starts(evidence_text(reply)) == ["08-13 07:30", "08-13 12:00"]


def listed_days(tmp_path, *calendars, zone="UTC"):
    """The days of June 2026 that have an event, or with a minus a cancelled one."""
    (tmp_path / "a.ics").write_bytes("".join(calendars).encode())
    source = Calendar(str(tmp_path / "a.ics"), ZoneInfo(zone))
    found = source.during(Span(date(2026, 6, 1), date(2026, 6, 30)))
    assert source.problems == []
    return [one.start.astimezone(source.zone).day * (-1 if one.event.cancelled else 1) for one in found]


@pytest.mark.parametrize(
    ("maker", "until", "zone", "last"),
    [
        ("Microsoft Exchange Server 2010", "20260607T220000Z", "America/Denver", 8),
        ("Microsoft Exchange Server 2010", "20260607T183000Z", "UTC", 8),
        ("Microsoft Exchange Server 2010", "20260608T070000Z", "Asia/Tokyo", 8),
        ("Microsoft Exchange Server 2010", "20260608T000000Z", "UTC", 8),
        ("Another", "20260607T230000Z", "Europe/London", 8),
        ("Another", "20260607T225959Z", "Europe/London", 7),
        ("Another", "20260607T120000Z", "Europe/London", 7),
    ],
)
def test_an_all_day_series_keeps_its_last_day(tmp_path, maker, until, zone, last):
    series = event(f"DTSTART;VALUE=DATE:20260605 RRULE:FREQ=DAILY;UNTIL={until}")
    assert listed_days(tmp_path, calendar(f"PRODID:{maker}", series), zone=zone)[-1] == last


@pytest.mark.parametrize(
    ("cancellation", "days"),
    [
        ("UID:a DTSTART:20260601T100000Z RRULE:FREQ=DAILY;COUNT=2 STATUS:CONFIRMED", [-1, -2]),
        ("UID:a SEQUENCE:1", [-1, -2]),
        ("UID:a RECURRENCE-ID:20260602T100000Z", [1, -2]),
    ],
)
def test_a_cancelled_invitation_cancels_in_whichever_order_they_come(tmp_path, cancellation, days):
    invitation = event("UID:a DTSTART:20260601T100000Z RRULE:FREQ=DAILY;COUNT=2 LAST-MODIFIED:20260501T000000Z")
    mails = [calendar("METHOD:REQUEST", invitation), calendar("METHOD:CANCEL", event(cancellation))]
    assert listed_days(tmp_path, *mails) == listed_days(tmp_path, *reversed(mails)) == days


def test_a_lone_cancellation_is_named_and_not_listed(read):
    output = read(calendar("METHOD:CANCEL", event("SUMMARY:Review DTSTART:20260601T100000Z")))
    assert output.splitlines()[1:] == ["Cancelled: Review on Mon 1 Jun 2026"]


def test_a_calendar_takes_an_encoding(read, tmp_path):
    (tmp_path / "b.ics").write_bytes(calendar(event("SUMMARY:Обед DTSTART:20260601T100000Z")).encode("cp1251"))
    assert read("b.ics", YEAR, "--encoding=cp1251").endswith("| Обед\n")
