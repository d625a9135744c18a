"""Days, hours and lengths in sentences."""

import random
from datetime import date

import pytest

from calendars.hours import hours_in, minutes_in
from capabilities.common.errors import ToolError
from timeline.date_phrases import find_span

TODAY = date(2026, 8, 12)  # a Wednesday
SPANS = {
    "what's on tomorrow?": "2026-08-13",
    "how does my day look tomorrow": "2026-08-13",
    "how does my day look": "2026-08-12",
    "the day after tomorrow": "2026-08-14",
    "today and tomorrow": "2026-08-12..2026-08-13",
    "next week": "2026-08-17..2026-08-23",
    "the week after next": "2026-08-24..2026-08-30",
    "rest of the week": "2026-08-12..2026-08-16",
    "anything at the weekend": "2026-08-15..2026-08-16",
    "last month": "2026-07-01..2026-07-31",
    "the next 3 days": "2026-08-12..2026-08-14",
    "the next 24 hours": "2026-08-12..2026-08-13",
    "the past two weeks": "2026-07-30..2026-08-12",
    "in 3 days": "2026-08-15",
    "a week from today": "2026-08-19",
    "Wednesday": "2026-08-12",
    "next Wednesday": "2026-08-19",
    "what did I have on Monday": "2026-08-10",
    "was Friday's demo cancelled": "2026-08-14",
    "Tuesday next week": "2026-08-18",
    "Friday to Monday": "2026-08-14..2026-08-17",
    "14 January": "2027-01-14",
    "what was on January 14th at 10": "2026-01-14",
    "Monday 14 September": "2026-09-14",
    "between 3 and 7 August": "2026-08-03..2026-08-07",
    "August 20 2-4pm": "2026-08-20",
    "from 28 December to 3 January": "2026-12-28..2027-01-03",
    "3 March to 5 April 2025": "2025-03-03..2025-04-05",
    "the 3rd of next month": "2026-09-03",
    "on the 20th at noon": "2026-08-20",
    "the first Monday of September": "2026-09-07",
    "the last Friday of the month": "2026-08-28",
    "the week of 16 September": "2026-09-14..2026-09-20",
    "in May": "2027-05-01..2027-05-31",
    "February 2028": "2028-02-01..2028-02-29",
    "Q4 2026": "2026-10-01..2026-12-31",
    "week 33": "2026-08-10..2026-08-16",
    "Christmas 2027": "2027-01-01..2027-12-31",
    "until Friday": "2026-08-12..2026-08-14",
    "since Monday": "2026-08-10..2026-08-12",
    "2026-08-01..2026-08-31": "2026-08-01..2026-08-31",
    "2026-08-03/2026-09-04": "2026-08-03..2026-09-04",
    "2026-09": "2026-09-01..2026-09-30",
    "02.01.2027": "2027-01-02",
    "1/14/2027": "2027-01-14",
}


@pytest.mark.parametrize("sentence", SPANS)
def test_a_sentence_gives_its_days(sentence):
    days = SPANS[sentence].split("..")
    assert str(find_span(sentence, TODAY)[0]) == f"{days[0]}..{days[-1]}"


@pytest.mark.parametrize("sentence", ["may I see it", "lunch with Jan", "the 2nd interview", "my 1:1", "room 2010", ""])
def test_words_that_only_look_like_dates_are_none(sentence):
    assert find_span(sentence, TODAY)[0] is None


@pytest.mark.parametrize("text", ["01/02/2027", "30 february", "2026-13-01", "9999-12-31"])
def test_an_ambiguous_or_impossible_date_is_refused_by_name(text):
    with pytest.raises(ToolError, match=text):
        find_span(f"what is on {text}?", TODAY)


@pytest.mark.parametrize(
    ("sentence", "hours", "minutes"),
    [
        ("9 to 5", "09:00-17:00", None),
        ("half an hour between 2 and 5pm", "14:00-17:00", 30),
        ("7 to 9pm", "19:00-21:00", None),
        ("a 45-minute call after 15:00", "15:00-17:00", 45),
        ("an hour and a half before noon", "09:00-12:00", 90),
        ("in the evening at 7", "19:00-19:30", None),
        ("a 1:1 of two hours", "None", 120),
    ],
)
def test_a_sentence_gives_its_hours_and_length(sentence, hours, minutes):
    assert (str(hours_in(sentence, 30)), minutes_in(sentence)) == (hours, minutes)


def test_any_jumble_of_date_words_gives_ordered_days_or_a_clear_error():
    rng = random.Random(6)
    words = [*" ".join(SPANS).split(), "0", "9999", "99th", "..", "-", "٣", "before", "after", "years", "pm", "min"]
    for _ in range(3000):
        sentence = " ".join(rng.choices(words, k=rng.randint(1, 6)))
        hours = hours_in(sentence, minutes_in(sentence) or 30)
        assert hours is None or 0 <= hours.opens < hours.closes <= 24 * 60, sentence
        try:
            span = find_span(sentence, TODAY)[0]
        except ToolError as error:
            assert "YYYY-MM-DD" in str(error)
        else:
            assert span is None or span.first <= span.last, sentence
