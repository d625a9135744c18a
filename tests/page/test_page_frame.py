"""What every view shares: addresses, the palette, the event stream and narrow screens."""

from browser import CONTROL, ENTER, ESCAPE, TAB
from harbour import CHORES, MARKUP, VIEWS, delegate, only_failed_requests, open_run
from harness import wait_for


def test_the_key_leaves_the_address_and_back_and_reload_work(page, shared):
    page.send("/url", url=f"{shared.url}/#key={shared.key}")
    assert page.address() == "#delegate"
    delegate(page, "which ship docked in the harbour")
    page.find("#digest .passage", "Petrel")
    page.click("nav a", "Gaps")
    page.find("#gap-list")
    page.send("/back")
    page.find("#digest .passage", "Petrel")
    page.send("/refresh")
    page.find("#digest .passage", "Petrel")
    page.visit(shared, "#delegate/nosuchrun")
    page.find("#unrouted", "There is no run")
    assert only_failed_requests(page)


def test_the_palette_reaches_views_cards_and_runs_by_keyboard(page, shared):
    handle = shared.delegate("which ship docked at dawn", capability="logs")["handle"]
    page.visit(shared)
    for query, address in [("costs", "#costs"), ("chor", "#capabilities/chores"), ("dawn", f"#delegate/{handle}")]:
        page.press(CONTROL, "k")
        page.retype("#palette-query", query)
        page.find("#choices [aria-selected=true]")
        page.press(ENTER)
        assert page.address() == address
    page.wait_for_focus("#answer")
    page.press(CONTROL, "k")
    page.press(ESCAPE)
    page.press(TAB)
    page.wait_for_focus("#copy-curl")


def test_more_tabs_than_a_browser_has_connections_all_stay_live(page, harbour):
    server = harbour()
    tabs = []
    for _ in range(7):
        page.visit(server, "#costs", owner=False)
        page.find("#no-costs", "Nothing to count")
        tabs.append(page.new_tab())
    page.switch_to(tabs[0])
    page.send("/window", "DELETE")
    server.delegate("mark", tool="create_marker", args={"name": "yes"})
    for tab in tabs[1:]:
        page.switch_to(tab)
        page.find(".approval", "touch yes")


def test_the_page_reconnects_after_a_restart_and_sees_that_its_run_died(page, harbour):
    server = harbour()
    open_run(page, server, "mark", tool="create_marker", args={"name": "yes"})
    page.find(".approval")
    server.stop(kill=True)
    page.find("#offline")
    server.start(server.port)
    page.wait_until_gone("#offline, .approval")
    page.find("#run-state", "failed")
    server.delegate(f"which ship docked in the harbour {MARKUP}", capability="logs")
    page.find("#runs .run", MARKUP)
    assert only_failed_requests(page)


def test_no_view_scrolls_sideways_at_400_px(page, harbour):
    server = harbour({"long" * 20: CHORES.replace("Does", "wide" * 40).replace("## ", "## x")})
    server.find("zzz" * 60)
    handle = server.delegate("which ship docked in the harbour")["handle"]
    table = server.delegate("show the harbour log", sql="SELECT *, * FROM lines")["handle"]
    server.delegate("mark", tool="create_marker", args={"name": "long" * 40})
    page.emulate(width=400, theme="dark")
    loaded = ["#runs .run", ".card", "#preview h3", ".gap", "#chart", "#no-model", "#raw .marked", ".rows"]
    for address, content in zip([*VIEWS, f"#delegate/{handle}", f"#delegate/{table}"], loaded):
        page.visit(server, address, owner=False)
        page.find(content)
        assert page.run("return document.documentElement.scrollWidth") <= 400, address


def test_the_content_security_policy_stops_markup_that_did_get_in(page, shared):
    page.visit(shared)
    page.run("document.body.insertAdjacentHTML('beforeend', '<img src=data:, onerror=\"window.ran = true\">')")
    wait_for(lambda: any("Content Security Policy" in error for error in page.errors()))
    assert page.run("return window.ran") is None
