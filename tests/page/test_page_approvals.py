"""A write waits for a person in every view, and its outcome shows there."""

from browser import ENTER
from harbour import MARKUP, VIEWS, only_failed_requests
from harness import wait_for


def test_a_write_from_elsewhere_asks_in_every_view_and_runs_only_when_approved(page, harbour):
    server = harbour()
    page.visit(server, "#costs")
    page.find("#no-costs", "Nothing to count")
    server.delegate("mark", tool="create_marker", args={"name": MARKUP})
    page.find(".approval pre", MARKUP)
    page.enter_on(".approval button", "Deny")
    page.find(".outcome .calm", "denied")
    page.wait_for_focus(".outcome")
    server.delegate("mark", tool="create_marker", args={"name": "yes"})
    for address in VIEWS:
        page.visit(server, address, owner=False)
        page.find(".approval pre", "touch yes")
    page.enter_on(".approval button", "Approve")
    page.find(".outcome .good", "ok")
    page.wait_for_focus(".outcome")
    assert sorted(path.name for path in server.root.iterdir()) == ["harbour.log", "yes"]


def test_a_write_that_fails_says_so_in_the_view_where_it_was_approved(page, shared):
    page.visit(shared, "#gaps")
    for name in ("no/such/folder", "second"):
        shared.delegate("mark", tool="create_marker", args={"name": name})
    page.find(".approval pre", "second")
    page.click(".approval button", "Approve", times=2)
    page.find(".outcome", "No such file or directory")
    assert page.texts(".approval pre") == ["touch second"]
    shared.decide("deny")
    page.click("nav a", "Costs")
    page.click(".outcome:has(.bad) a", "See the run")
    page.find("#run-state .bad", "failed")
    page.wait_until_gone(".outcome")


def test_without_the_key_the_page_says_where_it_is_and_asks_until_it_is_right(page, harbour):
    server = harbour()
    server.delegate("mark", tool="create_marker", args={"name": "yes"})
    page.visit(server, owner=False)
    page.find(".approval", "owner.key")
    page.click(".approval button", "Approve")
    page.retype("dialog [name=key]", "wrong" + ENTER)
    page.find("dialog", "not accepted")
    assert not (server.root / "yes").exists()
    page.retype("dialog [name=key]", server.key + ENTER)
    wait_for((server.root / "yes").exists)
    assert only_failed_requests(page)
