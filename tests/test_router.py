"""find_capability: ranking, the three thresholds, vetoes, `takes` and the abstain log."""

import random
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from capabilities.engine.brief import Brief
from capabilities.engine.cards.loading import card_of
from capabilities.engine.catalogue import Catalogue
from capabilities.engine.routing.index import Index
from capabilities.engine.routing.router import Thresholds
from file_trees import write_files
from harness import REPO, evidence_text, wait_for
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


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """Where the shipped cards send a brief: a card's name, or else the status."""
    root = tmp_path_factory.mktemp("root")
    names = "a.txt app.log sales.csv shop.db package.json src/tax.py Übersicht.txt src/café.py logs/x.log"
    write_files(root, dict.fromkeys(names.split(), "x"))
    catalogue = Catalogue(REPO / "capabilities", [root], Thresholds())

    def route(goal, **brief):
        route = catalogue.route_brief(Brief(goal, **brief))
        return route.matches[0].capability if route.status == "ok" else route.status

    return route


@pytest.mark.parametrize(
    "goal",
    [
        "what went wrong in app.log",
        "how many ERROR lines in app.log",
        "what is the fee in a.txt",
        "which user was removed in app.log",
        "how do I delete an account according to a.txt",
        "make a list of the errors in app.log",
        "a.txt",
        "src/tax.py",
        "read package.json",
        "show lines 10-40 of src/tax.py",
        "the last 20 lines of sales.csv",
        "logs",
        "the logs folder",
    ],
)
def test_a_question_about_a_file_or_its_bare_name_reaches_the_reader(shipped, goal):
    assert shipped(goal) == "file-reader"


@pytest.mark.parametrize(
    "goal",
    [
        "truncate app.log",
        "can you rename a.txt to b.txt?",
        "in a.txt, replace 18 with 20",
        "I want to add a row to sales.csv",
        "email a.txt to Tom",
        "erase the logs folder",
        "post a comment at https://example.com/blog",
    ],
)
def test_an_order_to_change_something_reaches_no_reading_card(shipped, goal):
    assert shipped(goal) == "abstain"


@pytest.fixture(scope="module")
def first_tool(tmp_path_factory):
    """The tool that the shipped cards run for a goal, or else the status."""
    root = tmp_path_factory.mktemp("root")
    names = "a.txt shop/README.md shop/till/cart.py shop/till/server.py logs/x.log logs/y.log logs/z.log logs/trim.py"
    write_files(root, dict.fromkeys(names.split(), "x"))
    catalogue = Catalogue(REPO / "capabilities", [root], Thresholds())

    def route(goal):
        route = catalogue.route(goal)
        return route.matches[0].tools[0].partition("(")[0] if route.status == "ok" else route.status

    return route


@pytest.mark.parametrize(
    ("goal", "tool"),
    [
        ("How does shutil.move in shop/ handle a move across file systems", "find_files"),
        ("What port does the server in shop/ listen on", "find_files"),
        ("where do we send a message in the shop folder", "find_files"),
        ("what is MAX_SIZE in shop/", "find_files"),
        ("What port does the server in logs/ listen on", "search_files"),
        ("which files in shop/ mention tax", "search_files"),
        ("how many TODOs are in shop/", "search_files"),
        ("search shop/ for refund", "search_files"),
        ("how many files are in shop/", "list_folder"),
        ("what is the shop/ repo and how is it laid out?", "list_folder"),
        ("who committed most in shop/", "list_commits"),
    ],
)
def test_a_question_about_a_folder_goes_by_what_it_holds_unless_a_listing_or_a_grep_answers(first_tool, goal, tool):
    assert first_tool(goal) == tool


@pytest.mark.parametrize(
    ("goal", "tool"),
    [
        ("save a note that the tests are still failing", "write_note"),
        ("add a note that the old importer was removed", "write_note"),
        ("note that the fix is to delete the cache", "write_note"),
        ("remember that the build is green", "write_note"),
        ("mark that note as still true", "edit_note"),
        ("delete the note that says we save twice", "delete_note"),
    ],
)
def test_what_is_to_be_written_does_not_choose_the_tool(first_tool, goal, tool):
    assert first_tool(goal) == tool


@pytest.mark.parametrize("opening", ["write a", "write me a short", "write up a", "create a"])
def test_a_summary_is_made_by_reading(first_tool, opening):
    assert first_tool(f"{opening} summary of a.txt") == "read_file"


def test_a_note_about_a_table_goes_to_the_notebook(shipped):
    assert shipped("save a note: sales.csv has 3376 rows") == "notebook"


def test_a_stated_operation_reads_the_file_unless_the_words_want_another_card(shipped):
    assert shipped("correct the typo in src/tax.py", lines="10-40") == "file-reader"
    assert shipped("src/tax.py", query="/def /") == "file-reader"
    assert shipped("sales.csv", lines="1-5") == "file-reader"
    assert shipped("zebra shop.db", sql="select 1") == "table-reader"
    assert shipped("zebra", args={"path": "app.log"}, sql="select 1") == "file-reader"
    assert shipped("who last changed src/tax.py", sql="select 1") == "git-history"


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_name_with_accents_routes_like_any_other(shipped, form):
    goals = {"who last changed src/café.py": "git-history", "who last changed Übersicht.txt": "git-history"}
    goals |= {"what is the budget in Übersicht.txt": "file-reader", "delete Übersicht.txt": "abstain"}
    assert {goal: shipped(unicodedata.normalize(form, goal)) for goal in goals} == goals


def test_a_reading_card_answers_orders_only_if_its_examples_give_one(waterline):
    poet = card(examples=["write a poem about autumn", "a sonnet on the sea", "a poem for my aunt"])
    server = waterline({"poet": poet, "orders": card(examples=ORDERS)})
    assert [routed(server, goal) for goal in ("create a poem", "delete my recent orders")] == ["poet", "abstain"]


def contents(index):
    postings = {
        key: sorted((document.card, value) for document, value in found.items())
        for key, found in index.postings.items()
    }
    return replace(index, entries=list(index.entries), postings=postings)


def test_an_updated_index_equals_a_new_one_and_leaves_the_old_one_as_it_was(tmp_path):
    rng = random.Random(1)
    cards = {}
    index = Index()
    for _ in range(60):
        name = rng.choice("abcde")
        front = rng.choice([[], ["mcp: server"], ["draft: true"]])
        text = card(examples=rng.sample(WEATHER + ORDERS, 4), front=front, name=rng.choice(["get_rain", "get_parcel"]))
        cards[name] = card_of(tmp_path, name, text.encode())
        if rng.random() < 0.2:
            del cards[name]
        old, before = index, repr(contents(index))
        index = index.of(cards.values())
        assert contents(index) == contents(Index().of(cards.values()))
        assert repr(contents(old)) == before


def test_goals_are_routed_rightly_while_another_card_is_edited(tmp_path):
    (tmp_path / "weather.md").write_text(CARDS["weather"])
    catalogue = Catalogue(tmp_path, [], Thresholds())
    kept = catalogue.router().index.entries["weather"]

    def edit_and_route(number):
        (tmp_path / f"orders{number % 3}.md").write_text(card(examples=[*ORDERS[number % 8 :], "will it arrive"]))
        catalogue.refresh()
        return catalogue.route("will it rain tomorrow").matches[0].capability

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(edit_and_route, range(80))) == {"weather"}
    assert catalogue.router().index.entries["weather"] is kept


DELETE_WHILE_ROUTING = """
from capabilities.engine.catalogue import Catalogue
make_router = Catalogue.router
def router_of_a_card_that_goes(catalogue):
    router = make_router(catalogue)
    (catalogue.folder / "weather.md").unlink(missing_ok=True)
    catalogue.refresh()
    return router
Catalogue.router = router_of_a_card_that_goes
"""


def test_a_card_deleted_while_a_goal_is_routed_to_it_gets_a_clear_reply(waterline):
    reply = waterline(CARDS, setup=DELETE_WHILE_ROUTING).delegate("will it rain tomorrow")
    assert (reply["status"], reply["summary"]) == (
        "needs_input",
        "The card weather was deleted just now. Delegate again.",
    )


def test_a_note_is_deleted_by_its_name(shipped):
    assert {shipped(f"Delete note {name}") for name in ("tides", "mooring-fee", "retries-back-off")} == {"notebook"}


def test_delegate_routes_by_the_whole_brief(waterline):
    server = waterline()
    write_files(server.root, {"tax.py": "a = 1\nb = 2\n", "sales.csv": "item,n\ntea,3\n"})
    assert evidence_text(server.delegate("fix the bug in tax.py", lines="2")).strip() == "b = 2"
    assert server.delegate("zebra", args={"path": "sales.csv"}, sql="select sum(n) from data")["rows"] == [[3]]
