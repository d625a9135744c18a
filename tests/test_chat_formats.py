"""Slack, WhatsApp and JSON Lines exports, as they come."""

import json
import random
import shutil
from datetime import timezone

import pytest

from capabilities.common.errors import ToolError
from chats.loading import load_chat
from harness import SAMPLES

NOON = 1786622400  # 2026-08-13 12:00 UTC


@pytest.fixture
def load(tmp_path):
    def write_and_load(content, **options):
        (tmp_path / "export").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_chat(str(tmp_path / "export"), timezone.utc, **options)

    return write_and_load


def rows(chat):
    return [
        f"{message.time.astimezone(timezone.utc):%Y-%m-%d %H:%M} {message.sender}: {message.text}"
        for message in chat.messages
    ]


@pytest.mark.parametrize(
    "head",
    [
        "13/08/2026, 14:05 - ",
        "8/13/26, 2:05\u202fPM - ",
        "13.08.26, 14:05 - ",
        "13-08-2026 14:05 - ",
        "13/8/26 2:05 p.\xa0m. - ",
        "13.8.2026 klo 14.05 - ",
        "13/08/2026 à 14:05 - ",
        "13.08.26, 2:05 nachm. - ",
        "2026-08-13, 2:05 p.m. - ",
        "2026/8/13 下午2:05 - ",
        "2026. 8. 13. 오후 2:05 - ",
        "١٣\u200f/٨\u200f/٢٠٢٦، ٢:٠٥ م - ",
        "13/8/2569 14:05 - ",
        "[13.08.26, 14:05:09] ",
        "\u200e[8/13/26, 2:05:09 PM] ",
        "[14:05, 13/08/2026] ",
        "13/08/26 14:05:09: ",
    ],
)
def test_whatsapp_s_regional_forms_give_one_time(load, head):
    chat = load(f"{head}Zoë: Note: see you\n")
    assert (rows(chat), chat.notes) == (["2026-08-13 14:05 Zoë: Note: see you"], [])


def test_twelve_o_clock_is_midnight_or_noon(load):
    chat = load("8/13/26, 12:01 AM - A: x\n8/13/26, 12:01 PM - A: y")
    assert [message.time.hour for message in chat.messages] == [0, 12]


def test_notices_have_no_sender_and_further_lines_stay_in_their_message(load):
    chat = load(
        '[13.08.26, 14:05:09] Ana changed the subject to "Q3: plans"\n[13.08.26, 14:06:00] Ben: a\n1/2/26 9:00 - b'
    )
    assert [message[1:3] for message in chat.messages] == [
        ("", 'Ana changed the subject to "Q3: plans"'),
        ("Ben", "a\n1/2/26 9:00 - b"),
    ]


@pytest.mark.parametrize(
    ("dates", "first"),
    [("03/04/26 03/14/26", "2026-03-04"), ("03/04/26 14/04/26", "2026-04-03"), ("03/04/26 04/01/26", "2026-03-04")],
)
def test_other_dates_settle_the_order_of_day_and_month(load, dates, first):
    chat = load("".join(f"{date}, 10:00 - A: x\n" for date in dates.split()))
    assert (rows(chat)[0][:10], chat.notes) == (first, [])


def test_an_order_that_nothing_settles_is_stated_and_can_be_given(load):
    text = "03/04/26, 10:00 - A: x\n04/04/26, 10:00 - A: y"
    assert "ambiguous: read as day/month/year, so 03/04/26 is 2026-04-03" in load(text).notes[0]
    chat = load(text, date_order="month/day/year")
    assert (rows(chat)[0][:10], chat.notes) == ("2026-03-04", [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_other_encodings_and_line_ends_read_alike(load, encoding):
    text = "13/08/2026, 14:05 - Zoë: one\ntwo\n"
    chat = load(text.replace("\n", "\r\n").encode(encoding))
    assert chat.messages == load(text).messages
    assert ("Windows-1252" in str(chat.notes)) == (encoding == "cp1252")


def test_a_whatsapp_zip_is_read_past_its_media(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "_chat.txt").write_text("[13.08.26, 14:05:09] Ana: hello")
    (tmp_path / "in" / "photo.jpg").write_bytes(b"\xff\xd8\xff")
    chat = load_chat(shutil.make_archive(str(tmp_path / "chat"), "zip", tmp_path / "in"), timezone.utc)
    assert (rows(chat), chat.notes) == (["2026-08-13 14:05 Ana: hello"], [])


@pytest.fixture
def slack(tmp_path):
    files = {
        "users.json": [{"id": "U1", "name": "ana", "profile": {"real_name": "Ana Silva"}}, {"id": "U2", "name": "ben"}],
        "channels.json": [{"id": "C1", "name": "ops"}],
        "general/2026-08-13.json": [
            {"user": "U1", "ts": f"{NOON}.000100", "text": "<@U2> see <#C1> &amp; <https://example.com/a|the plan>"},
            {"user": "U2", "ts": f"{NOON + 60}.0", "files": [{"name": "plan.pdf"}]},
        ],
        "ops/2026-08-13.json": [
            {"bot_id": "B1", "username": "ci", "ts": f"{NOON + 120}.0", "text": "", "attachments": [{"title": "Red"}]}
        ],
    }
    for name, content in files.items():
        (tmp_path / "slack" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "slack" / name).write_text(json.dumps(content, indent=2))
    shutil.make_archive(str(tmp_path / "slack"), "zip", tmp_path, "slack")
    return tmp_path


@pytest.mark.parametrize(
    ("path", "count"), [("slack", 3), ("slack.zip", 3), ("slack/general", 2), ("slack/general/2026-08-13.json", 2)]
)
def test_any_part_of_a_slack_export_has_names_for_its_ids(slack, path, count):
    chat = load_chat(str(slack / path), timezone.utc)
    expected = [
        "2026-08-13 12:00 Ana Silva: @ben see #ops & the plan (https://example.com/a)",
        "2026-08-13 12:01 ben: [file: plan.pdf]",
        "2026-08-13 12:02 ci: [attachment: Red]",
    ]
    assert (rows(chat), chat.notes) == (expected[:count], [])


def test_a_broken_day_is_named_and_secrets_and_links_stay_shut(slack):
    secret = json.dumps([{"ts": NOON, "text": "secret"}])
    (slack / "slack/ops/2026-08-14.json").write_text('[{"ts": ')
    (slack / "slack/mcp.json").write_text(secret)
    (slack / "outside.json").write_text(secret)
    (slack / "slack/ops/2026-08-15.json").symlink_to(slack / "outside.json")
    chat = load_chat(str(slack / "slack"), timezone.utc)
    assert len(chat.messages) == 3
    assert [note.split()[2] for note in chat.notes] == ["ops/2026-08-15.json", "ops/2026-08-14.json"]


def test_json_lines_take_common_keys_and_times_and_name_bad_lines(load):
    records = [
        {"timestamp": "2026-08-13T14:02:00.5+02:00", "author": {"name": "Ben"}, "content": "two"},
        {"Time": NOON * 1000, "From": "Ana", "Message": "one"},
        {"date": "2026-08-13 12:03", "sender": "Ana", "text": "three"},
        {"date": "soon", "text": "four"},
    ]
    chat = load("\n".join([*map(json.dumps, records), '{"cut']))
    assert rows(chat) == ["2026-08-13 12:00 Ana: one", "2026-08-13 12:02 Ben: two", "2026-08-13 12:03 Ana: three"]
    assert "line 5" in chat.notes[0] and "'soon'" in chat.notes[1]


@pytest.mark.parametrize("content", ["", "Dear diary", "[]", "[" * 100_000, '{"a": 1}', "PK\x03\x04cut"], ids=len)
def test_a_file_that_is_no_chat_is_refused(load, content):
    with pytest.raises(ToolError, match="no messages|damaged zip"):
        load(content)


def test_odd_records_and_damaged_text_give_messages_in_order_or_a_clear_error(load):
    rng = random.Random(6)
    keys = "ts date user author text blocks files attachments subtype message user_profile channel thread_ts".split()  # noqa: SIM905
    values = [
        None,
        True,
        NOON,
        "9" * 20,
        -1,
        "x",
        "2026-08-13",
        [],
        [1, None],
        {"name": 5},
        {"ts": []},
        "message_changed",
    ]
    text = (SAMPLES / "team-chat.txt").read_text("utf-8")[:600]
    for _ in range(300):
        records = [{key: rng.choice(values) for key in rng.sample(keys, 6)} for _ in range(8)]
        damaged = "".join(rng.choice("09/:[-\n ") if rng.random() < 0.04 else letter for letter in text)
        for content in (json.dumps(records), damaged):
            try:
                times = [message.time for message in load(content).messages]
            except ToolError as error:
                assert "no messages" in str(error)
            else:
                assert times == sorted(set(times))


@pytest.mark.parametrize(
    ("record", "said"),
    [
        ({"type": "user", "message": {"role": "user", "content": "fix it"}}, "user: fix it"),
        ({"name": "bot", "content": [{"text": "So"}, {"type": "tool_use", "name": "ls"}]}, "bot: So [tool_use: ls]"),
        ({"author": {"role": "user"}, "content": {"content_type": "text", "parts": ["one", "two"]}}, "user: one two"),
        ({"from": {"user": {"displayName": "Ann"}}, "body": {"content": "hello"}}, "Ann: hello"),
        ({"from": "Ann", "text": ["see ", {"type": "bold", "text": "this"}, "!"]}, "Ann: see this!"),
        ({"from": "Ann", "text": "CafÃ©"}, "Ann: CafÃ©"),
    ],
)
def test_nested_text_and_senders_are_found(load, record, said):
    assert rows(load(json.dumps({"timestamp": NOON, **record}))) == [f"2026-08-13 12:00 {said}"]


def test_messengers_letters_and_photos_come_out_right(load):
    name, text = (words.encode().decode("latin-1") for words in ("Zoë", "Café 👍"))
    contents = [{"content": text}, {"photos": [{"uri": "inbox/a/1.jpg"}]}, {"content": "née"}]
    messages = [{"sender_name": name, "timestamp_ms": NOON * 1000, **content} for content in contents]
    said = [row[17:] for row in rows(load(json.dumps({"messages": messages})))]
    assert said == ["Zoë: Café 👍", "Zoë: [photo: 1.jpg]", "Zoë: née"]


def test_an_export_takes_an_encoding(load):
    chat = load("13/08/2026, 14:05 - Оля: привет\n".encode("cp1251"), encoding="cp1251")
    assert (rows(chat), chat.notes) == (["2026-08-13 14:05 Оля: привет"], [])


@pytest.mark.parametrize("target", ["../users.json", "loop/../out", ".env"])
def test_the_names_beside_a_channel_cannot_lead_out_or_to_a_secret(slack, target):
    for name in ("users.json", "slack/.env"):
        (slack / name).write_text(json.dumps([{"id": "U1", "name": "dummy-secret"}]))
    (slack / "slack/users.json").unlink()
    for name, leads_to in {"loop": "loop", "out": "../users.json", "users.json": target}.items():
        (slack / "slack" / name).symlink_to(leads_to)
    chat = load_chat(str(slack / "slack/general"), timezone.utc)
    assert chat.messages[0].sender == "U1"
    assert "Ids stand for some names" in chat.notes[0]


def test_no_break_spaces_hide_no_whatsapp_message(load):
    text = "13/08/2026, 14:05 - Ana: one\n13/08/2026, 14:06 - Ben: two\n"
    assert rows(load(text.replace(" ", "\u00a0"))) == rows(load(text))
