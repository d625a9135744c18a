"""Which tool of a card a brief gets, what the goal fills in, and when nothing is run."""

import random
from pathlib import Path

import pytest

from capabilities.engine.brief import Brief
from capabilities.engine.cards.loading import card_of
from capabilities.engine.routing.choice import choose_tools
from capabilities.engine.routing.clues import read_clues
from capabilities.engine.routing.filling import fill_from_brief
from capabilities.engine.routing.index import Index
from capabilities.engine.routing.mood import mood_of
from capabilities.engine.routing.router import Router, Thresholds
from file_trees import write_files
from harness import evidence_text

REPOSITORY = "- owner (required)\n- repo (required)"
IMPORTED = {
    "forge": f"""
## Write tool: create_issue
Create an issue with labels in a repository.
{REPOSITORY}
- title (required)
## Read tool: list_issues
List the issues of a repository.
{REPOSITORY}
## Read tool: get_issue
Get one issue.
{REPOSITORY}
- issue_number (integer, required)
## Read tool: get_pull_request
Get one pull request.
{REPOSITORY}
- pullNumber (number, required)
## Read tool: get_file_contents
Get the contents of a file.
{REPOSITORY}
- path
## Write tool: list_releases
List the releases of a repository.
{REPOSITORY}
""",
    "disk": """
## Read tool: list_allowed_directories
Returns the list of directories that the server may access.
## Read tool: list_directory
Get a listing of all files in a path.
- path (path, required)
## Read tool: read_file
Read a file as text.
- path (path, required)
## Read tool: read_multiple_files
Read several files.
- paths (list, required)
## Read tool: search_files
Search for files that match a pattern.
- query (required)
## Write tool: create_directory
Create a new directory.
- path (path, required)
""",
    "browser": """
## Write tool: browser_close
Close the browser and all open tabs.
## Write tool: browser_navigate
Navigate to a URL.
- url (url, required)
## Read tool: browser_snapshot
Capture a snapshot of the current page.
- filename
## Read tool: browser_console_messages
Returns all console messages.
""",
    "vcs": """
## Write tool: vcs_commit
Records changes to the repository.
- repo_path (path, required)
## Read tool: vcs_log
Shows the commit logs.
- repo_path (path, required)
## Read tool: vcs_show
Shows the contents of a commit.
- repo_path (path, required)
- revision (required)
""",
    "clock": """
## Read tool: get_current_time
Get the current time in a timezone.
- timezone (required)
## Read tool: convert_time
Convert a time between timezones.
- time (required)
- timezone (required)
""",
}
CARDS = {name: card_of(Path(), name, f"---\nmcp: {name}\n---{text}".encode()) for name, text in IMPORTED.items()}


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    write_files(root, dict.fromkeys(["a.txt", "b.txt", "chats/c.txt", "README.md"], "x"))
    return [root]


@pytest.mark.parametrize(
    ("goal", "kind"),
    [
        ("who made the most commits", "question"),
        ("did I delete the note", "question"),
        ("I need to move money. How do I?", "question"),
        ("any deleted files?", "question"),
        ("could you please delete it?", "change"),
        ("the build is stale, so remove it", "change"),
        ("commit these changes", "change"),
        ("open an issue about the crash", "change"),
        ("add 3 rows to sales.csv", "change"),
        ("commit history of the parser", "unclear"),
        ("schedule for Monday", "unclear"),
        ("update on the review", "look"),
        ("upload failures in app.log", "look"),
        ("add up the amounts", "look"),
        ("write a summary of notes.txt", "look"),
        ("write a summary to notes.txt", "change"),
        ("print the totals to notes.txt", "change"),
        ("draft.txt should be renamed", "change"),
        ("I need a new branch", "change"),
        ("I need a list of the new branches", "unclear"),
        ("get rid of the cache", "change"),
    ],
)
def test_a_goals_opening_tells_a_question_from_an_order(goal, kind):
    assert mood_of(goal).kind == kind


@pytest.mark.parametrize(
    ("card", "goal", "tool"),
    [
        ("vcs", "who made the most commits", "vcs_log"),
        ("forge", "how many issues per label", "list_issues"),
        ("forge", "which releases are there in acme/api", "list_releases"),
        ("forge", "open an issue in acme/api", "create_issue"),
        ("vcs", "commit the logs", "vcs_commit"),
        ("disk", "make a folder for the invoices", "create_directory"),
        ("disk", "list the directory x", "list_directory"),
        ("disk", "list the directories", "list_directory"),
        ("disk", "which folders are permitted", "list_allowed_directories"),
        ("browser", "open https://example.com/a", "browser_navigate"),
    ],
)
def test_the_best_fit_follows_the_goals_kind_its_meaning_and_what_it_gives(roots, card, goal, tool):
    assert choose_tools(CARDS[card], Brief(goal), roots).tools[0].name == tool


@pytest.mark.parametrize(
    ("card", "goal", "tool", "values"),
    [
        ("forge", "show issue #12 of acme/api", "get_issue", {"owner": "acme", "repo": "api", "issue_number": 12}),
        (
            "forge",
            "what is PR 7 in acme/ui.js?",
            "get_pull_request",
            {"owner": "acme", "repo": "ui.js", "pullNumber": 7},
        ),
        (
            "forge",
            "see https://example.com/me/it/issues/3",
            "get_issue",
            {"owner": "me", "repo": "it", "issue_number": 3},
        ),
        ("forge", "the last 5 issues in acme/api", "list_issues", {"owner": "acme", "repo": "api"}),
        ("forge", "read src/a.py in al/ui", "get_file_contents", {"owner": "al", "repo": "ui", "path": "src/a.py"}),
        ("disk", "what is in the chats folder", "list_directory", {"path": "chats"}),
        ("disk", "list the files of this project", "list_directory", {"path": "."}),
        ("disk", "what is the fee in a.txt", "read_file", {"path": "a.txt"}),
        ("disk", "read a.txt and b.txt", "read_multiple_files", {"paths": ["a.txt", "b.txt"]}),
        ("vcs", "what did commit 3f2a9c1 do to a.txt", "vcs_show", {"repo_path": ".", "revision": "3f2a9c1"}),
        ("browser", "take a snapshot of a.txt", "browser_snapshot", {}),
        ("clock", "what is 3pm here in Oslo time", "convert_time", {"time": "15:00"}),
    ],
)
def test_what_the_goal_plainly_gives_chooses_and_fills_an_imported_read(roots, card, goal, tool, values):
    choice = choose_tools(CARDS[card], Brief(goal), roots)
    filled = fill_from_brief(CARDS[card], choice.tools[0], read_clues(Brief(goal), roots), {})
    assert (choice.tools[0].name, filled, choice.doubt) == (tool, values, None)


def test_the_briefs_query_counts_for_choosing(roots):
    assert choose_tools(CARDS["disk"], Brief("look", query="tide"), roots).tools[0].name == "search_files"


def test_one_shared_word_does_not_run_an_imported_tool(roots):
    assert choose_tools(CARDS["browser"], Brief("show the unread messages"), roots).doubt
    assert not choose_tools(CARDS["browser"], Brief("show the console"), roots).doubt


def written(*tools, examples=()):
    """A card whose tools print their own names. Each is its kind, its name, and the rest of its command."""
    sections = [f"## {kind} tool: {name}\nGives it.\n\n    echo {name} {words}\n" for kind, name, words in tools]
    return "\n".join(["## Examples", *(f"- {example}" for example in examples), *sections])


def test_a_weak_fit_is_not_run_but_what_is_plainly_meant_is(waterline):
    prices, stock, orders = (
        ("Read", "list_prices", ""),
        ("Read", "list_stock", ""),
        ("Read", "find_order", "{{number}}"),
    )
    cards = {
        "two": written(prices, stock, examples=["how dear are the apples"]),
        "one-ready": written(orders, prices, ("Write", "add_price", "")),
        "writer": written(("Write", "add_price", "")),
    }
    server = waterline(cards)
    weak = server.delegate("zebra", capability="two")
    assert (weak["status"], weak["calls"], weak["tools"]) == ("needs_input", [], ["list_prices()", "list_stock()"])
    assert evidence_text(server.delegate("how dear are the apples")) == "list_prices\n"
    assert evidence_text(server.delegate("zebra", capability="one-ready")) == "list_prices\n"
    assert "find_order needs args" in server.delegate("find my order", capability="one-ready")["summary"]
    assert "add_price fits best" in server.delegate("correct the prices", capability="one-ready")["summary"]
    assert "two only reads" in server.delegate("delete the prices", capability="two")["summary"]
    assert "writer only writes" in server.delegate("what is the price", capability="writer")["summary"]
    assert evidence_text(server.delegate("delete the prices", capability="two", tool="list_stock")) == "list_stock\n"


def test_an_imported_card_is_named_beside_the_one_that_ran_only_if_it_fits_nearly_as_well(waterline):
    imported = "---\nmcp: s\n---\n## Examples\n- list the apple prices\n## Read tool: get_prices\nGets prices.\n"
    mine = written(("Read", "list_prices", ""), examples=["list the apple prices", "how dear are ripe pears today"])
    server = waterline({"mine": mine, "theirs": imported})
    close, far = (server.delegate(goal) for goal in ["apple prices today", "list the dear apple prices today"])
    assert close["notes"] == ["theirs also fits: get_prices()"]
    assert (far["capability"], far["notes"]) == ("mine", [])


def test_any_goal_is_routed_and_no_question_or_order_gets_the_wrong_kind_of_tool(roots):
    rng = random.Random(4)
    router = Router(Index().of(CARDS.values()), roots, Thresholds())
    pieces = [
        "the",
        "folder",
        "directory",
        "called",
        "in",
        "a.txt",
        "chats",
        "chats/",
        "../",
        "/",
        "~",
        ".",
        "..",
        "me/it",
        "/x/",
        "issue",
        "#1",
        "12",
        "3pm",
        "99:99",
        "commit",
        "3f2a9c1",
        "https://example.com/a/b",
        "www.example.com",
        "é",
        "é.txt",
        "文件",
        "\x00",
        '"',
        "'",
        "(",
        "[",
        "*",
        "\\",
        ":",
        ",",
        "?",
        "-",
        "--",
        "not",
        "%s",
        "{0}",
    ]
    for _ in range(150):
        rest = rng.choice([" ", " ", ""]).join(rng.choices(pieces, k=rng.randrange(7)))
        router.route_brief(Brief(rest, args={"path": rest, "other": [rest, None]}))
        card = CARDS[rng.choice(["disk", "vcs", "browser"])]
        assert not choose_tools(card, Brief(f"what is {rest}"), roots).tools[0].write
        assert choose_tools(card, Brief(f"delete {rest}"), roots).tools[0].write
