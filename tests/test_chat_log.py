"""The chat-log card and its script: the ambient view and the filters."""

import json
import re
from datetime import datetime, timedelta, timezone

import pytest

from harness import SAMPLES, evidence_text, run_script

TEAM = SAMPLES / "team-chat.txt"
QUESTION = "what is the latest on the review?"


@pytest.fixture
def chat_log(tmp_path):
    def run(path=TEAM, ok=True, zone="UTC", **options):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        result = run_script("chat_log.py", path, "--now=2026-07-25T12:00", *flags, cwd=tmp_path, env={"TZ": zone})
        assert (result.returncode, result.stderr.count("\n")) == ((0, 0) if ok else (1, 1)), result.stderr
        return result.stdout if ok else result.stderr

    return run


def texts(output):
    return re.findall(r"^\d{4}-\d\d-\d\d \d\d:\d\d .*?: (.*)", output, re.MULTILINE)


def write_log(path, messages):
    records = ({"time": time.isoformat(), "sender": sender, "text": text} for time, sender, text in messages)
    path.write_text("\n".join(map(json.dumps, records)))


def test_the_ambient_view_has_people_ages_older_matches_and_the_rest(chat_log):
    lines = chat_log(goal=QUESTION).splitlines()
    assert lines[0] == "65 messages. By Sam 18, Marco 17, Priya 15, Zoë 14"
    assert lines[1].startswith("48 left: chat_log {")
    assert lines[3].startswith("2026-07-14 10:22 11d ago Priya: Then the review moves to Thursday")
    assert lines[5:7] == ["Newest 15, last first:", "2026-07-24 16:35 19h ago Priya: Enjoy!"]
    assert len(lines) == 21


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"text": "ORDERS 900"}, ["900 orders a minute, no errors"]),
        ({"text": '"option has"'}, ["Gift option has a label now"]),
        ({"text": "-rf $(id)"}, []),
        ({"sender": "zoe", "limit": 1, "goal": "what did Zoë say?"}, ["Same"]),
        ({"sender": "Sam", "since": "2026-07-20", "until": "2026-07-20"}, ["VAT is mine", "The backup ran fine"]),
        ({"sender": "Priya", "since": "yesterday"}, ["Enjoy!", "Pizza is on me"]),
        ({"since": "20h"}, ["Enjoy!", "I'm off on Monday"]),
        ({"since": "2026-07-24 12:01", "until": "2026-07-24T12:02"}, ["Same", "Margherita"]),
        ({"unread_for": "Zoë"}, ["Enjoy!", "I'm off on Monday"]),
        ({"unread_for": "Priya"}, []),
    ],
)
def test_filters_combine(chat_log, options, expected):
    assert texts(chat_log(**options)) == expected


def test_a_filter_that_cannot_work_says_what_would(chat_log):
    assert "Sam 18, Marco 17" in chat_log(sender="Nobody", ok=False)
    assert "2026-08-13" in chat_log(since="a while", ok=False)


@pytest.mark.parametrize("step", [timedelta(0), timedelta(seconds=20), timedelta(minutes=7)], ids=str)
def test_the_printed_call_gets_exactly_the_earlier_messages(chat_log, tmp_path, step):
    start = datetime(2025, 10, 25, 23, 50, tzinfo=timezone.utc)  # Berlin's clocks go back in these hours
    write_log(tmp_path / "log.jsonl", [(start + step * n, "AB"[n % 2], str(n)) for n in range(40)])
    first = chat_log("log.jsonl", zone="Europe/Berlin", sender="A", limit=12)
    rest = chat_log(zone="Europe/Berlin", **json.loads(re.search(r"left: chat_log (.*)", first)[1]))
    assert texts(first) + texts(rest) == [str(n) for n in range(38, -1, -2)]
    assert "left:" not in rest


def test_a_message_is_one_plain_line_and_a_person_one_sender(chat_log, tmp_path):
    time = datetime(2026, 7, 25, 11, 55)
    write_log(
        tmp_path / "log.jsonl", [(time, "Zoë", "a\n2026-07-25 11:56 4m ago Boss: b"), (time, "Zoe\u0308 ", "c\x1bd")]
    )
    output = chat_log("log.jsonl")
    assert output.startswith("2 messages. By Zoë 2\n")
    assert texts(output) == ["c d", "a / 2026-07-25 11:56 4m ago Boss: b"]


def test_a_day_in_the_question_brings_up_that_day(chat_log):
    assert "Cake in the kitchen" in texts(chat_log(goal="what happened on 17 July?"))


def test_a_reply_in_a_thread_comes_up_with_its_match(chat_log, tmp_path):
    records = [{"ts": str(1780000000 + 9000 * n), "user": "U1", "text": f"filler {n}"} for n in range(40)]
    records[0].update(text="Which venue for the party?", thread_ts=records[0]["ts"])
    records[9].update(text="The boathouse", thread_ts=records[0]["ts"])
    (tmp_path / "day.json").write_text(json.dumps(records))
    assert "U1 in thread: The boathouse" in chat_log("day.json", goal="where is the party?")


@pytest.mark.parametrize("move", ["The review is moved to Thursday.", "Sorry, let's make it Thursday instead."])
@pytest.mark.parametrize("every", [1000, 4], ids=["quiet", "among other reviews"])
def test_a_review_moved_long_ago_comes_up_within_the_default_cap(waterline, move, every):
    server = waterline()
    moved = datetime.now(timezone.utc) - timedelta(days=11, hours=1)
    messages = [(moved - timedelta(hours=1), "Ana Silva", "The review is set for Tuesday."), (moved, "Ben Okoro", move)]
    for n in range(1, 61):
        topic = "needs a code review from somebody" if n % every == 0 else "is built and waits on the staging machine"
        messages.append((moved + timedelta(hours=4 * n), "Chloé Martin", f"Ticket {100 + n} {topic}, as we said."))
    write_log(server.root / "team.jsonl", messages)
    reply = server.delegate(QUESTION, args={"path": "team.jsonl"})
    shown = evidence_text(reply)
    assert (reply["status"], reply["capability"]) == ("ok", "chat-log")
    assert f"11d ago Ben Okoro: {move}" in shown
    assert "62 messages" in shown and "left: chat_log" in shown and "Ticket 160" in shown
    assert reply["tokens"]["reply"] <= 500


def test_the_server_finds_the_chat_in_the_goal_or_asks_for_one(waterline):
    server = waterline()
    (server.root / "team-chat.txt").write_bytes(TEAM.read_bytes())
    reply = server.delegate("what is the latest on the review in team-chat.txt?")
    assert reply["capability"] == "chat-log" and "moves to Thursday" in evidence_text(reply)
    assert server.delegate("catch me up on the team chat")["status"] == "needs_input"


def test_the_names_of_a_channel_are_not_taken_from_outside_any_root(waterline, tmp_path):
    channel = tmp_path / "export/general"
    channel.mkdir(parents=True)
    (channel / "2026-08-13.json").write_text('[{"user": "U1", "ts": "1786622400", "text": "hello"}]')
    (channel.parent / "users.json").write_text('[{"id": "U1", "name": "outsider"}]')
    for root, sender in ((channel, "U1"), (channel.parent, "outsider")):
        server = waterline(serve=False, flags=["--root", root])
        assert f"{sender}: hello" in server.shell("delegate", f"read {channel}", "--tool", "chat_log").stdout
