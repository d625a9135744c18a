"""find_capability: ranking, the three thresholds, vetoes, `takes` and the abstain log."""

import pytest

from harness import wait_for
from scripted_cards import ORDERS, WEATHER, card, echo_card, echoed

CARDS = {"weather": card(examples=WEATHER), "orders": card(examples=ORDERS, not_for=["cancel my order"])}


def routed(server, goal):
    reply = server.find(goal)
    return reply["matches"][0]["capability"] if reply["status"] == "ok" else reply["status"]


def test_a_goal_finds_its_card_through_typos_and_added_clauses(waterline):
    server = waterline(CARDS)
    goals = ["will it rain on the weekend", "wether forcast", "will it rain tomorrow, as my aunt is coming to visit us"]
    assert [routed(server, goal) for goal in goals] == ["weather"] * 3
    best, other = server.find("track the parcel")["matches"]
    assert (best["capability"], best["tools"]) == ("orders", ["run_it()"]) and best["score"] > other["score"]


def test_each_threshold_does_its_work(waterline):
    server = waterline(CARDS | {"twin": card(examples=WEATHER)})
    goals = ["compose a sonnet", "will it rain tomorrow", "please cancel my order"]
    assert [routed(server, goal) for goal in goals] == ["abstain", "ambiguous", "abstain"]
    assert len(server.find(goals[0])["matches"]) == 3
    assert server.shell("find_capability", "track my parcel", "--min-score", 5).stdout.startswith("abstain")
    assert server.shell("--margin", 0, "find_capability", goals[1]).stdout.startswith("ok")
    assert server.shell("find_capability", goals[2], "--veto", 2).stdout.startswith("ok")


def test_one_tool_among_forty_is_found_and_five_are_shown(waterline):
    tools = "".join(f"## Read tool: get_item{n}\nGets the widget kind{n}.\n\n    echo {n}\n" for n in range(39))
    tools += "## Read tool: get_orchid\nLooks up the watering schedule of an orchid.\n\n    echo weekly\n"
    server = waterline(CARDS | {"many": tools})
    for goal in ("watering schedule for my orchid", "please use get_orchid for my grandmother's greenhouse"):
        match = server.find(goal)["matches"][0]
        assert (match["capability"], match["tools"][0], len(match["tools"])) == ("many", "get_orchid()", 5)


@pytest.mark.parametrize(
    "form", ["{}", '"{}"', "'{}'", "`{}`", "({})", "<{}>", "[it]({})", "{}?", "{}:12,", "{}里", "“{}”."]
)
def test_a_reader_takes_a_file_however_it_is_written(waterline, form):
    server = waterline(CARDS | {"reader": echo_card("{{path}}", ["path (path)"], front=["takes: *"])})
    for name in ("plan.txt", "Bob's Q3 plan (2).txt"):
        (server.root / name).write_text("x")
        assert echoed(server.delegate(f"zebra quota in {form.format(name)} kindly")) == [str(server.root / name)]


def test_a_narrow_pattern_lifts_more_and_a_veto_still_wins(waterline):
    files = card(front=["takes: *"], not_for=["shred old.txt"])
    cards = {"files": files, "diary": card(front=["takes: *.ics"]), "web": card(front=["takes: http://*, https://*"])}
    server = waterline(cards)
    for name in ("a1.txt", "b2.ICS"):
        (server.root / name).write_text("x")
    goals = ["zebra a1.txt", "zebra b2.ICS", "zebra https://example.com/c3.ics", "zebra absent.ics", "shred a1.txt"]
    assert [routed(server, goal) for goal in goals] == ["files", "diary", "web", "abstain", "abstain"]


@pytest.mark.parametrize(
    ("goal", "url"),
    [
        ("see https://example.com/a_(b).", "https://example.com/a_(b)"),
        ("see [it](https://example.com/a?b=1&c=2), then", "https://example.com/a?b=1&c=2"),
        ("(at http://example.com:8080/a)", "http://example.com:8080/a"),
        ("see HTTPS://Example.com/A", "HTTPS://Example.com/A"),
        ("价格 https://example.com/a，谢谢", "https://example.com/a"),
        ("see www.example.com/pricing", "https://www.example.com/pricing"),
    ],
)
def test_a_url_is_cut_from_its_sentence(waterline, goal, url):
    server = waterline({"web": echo_card("{{url}}", ["url (url)"])})
    assert echoed(server.delegate(goal, capability="web")) == [url]


def test_a_word_of_the_files_topic_does_not_veto_its_reader(waterline):
    server = waterline()
    (server.root / "notes.txt").write_text("x")
    questions = ["what is the port in", "what was the fix in", "which row failed in", "summarize"]
    assert {routed(server, f"{question} notes.txt") for question in questions} == {"file-reader"}
    assert routed(server, "please delete notes.txt") == "abstain"


def test_abstentions_are_counted_until_a_card_takes_them(waterline):
    server = waterline(CARDS)
    (
        server.find("compose a sonnet"),
        server.delegate("Compose a sonnet!"),
        server.find("juggle"),
        server.find(WEATHER[0]),
    )
    server.stop()
    gaps = server.start().get("/api/abstains")["abstains"]
    assert [(gap["goal"].lower().strip("!"), gap["count"]) for gap in gaps] == [("compose a sonnet", 2), ("juggle", 1)]
    server.card_path("poet").write_text(card(examples=["compose a sonnet"]))
    wait_for(lambda: [gap["goal"] for gap in server.get("/api/abstains")["abstains"]] == ["juggle"])
