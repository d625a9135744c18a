"""The parts of a reply as people see them: passages, rows and overviews, and asking for more."""

import json

import pytest

from browser import ENTER
from harbour import MARKUP, open_run
from outputs import REAL, log, ports, pulls


def open_output(page, server, name, output, goal="summarise it", **brief):
    (server.root / name).write_text(output if isinstance(output, str) else json.dumps(output))
    handle = open_run(page, server, goal, tool="cat", args={"path": name}, **brief)
    page.find("#digest details")
    return handle


def expands_of(server, handle):
    return next(run["expands"] for run in server.get("/api/runs")["runs"] if run["handle"] == handle)


def test_a_ranking_that_was_not_computed_is_one_click_from_its_row(page, shared):
    handle = open_output(page, shared, "ports.csv", ports(), "which port has the highest latitude")
    page.find("#digest .advice", "The answer was not computed. Click a figure")
    page.find("#tables", "data code name country latitude")
    assert (page.texts("#run-state .warn"), page.texts("#answer .good")) == (["not computed"], [])
    assert expands_of(shared, handle) == []
    page.click(".extreme", "greatest")
    page.find("#expansion td")
    assert page.texts("#expansion tbody tr:first-child td") == ["P299", "Quay 299", "NO", "74.75"]
    widths = page.run("return [...document.querySelectorAll('.value .bar span')].map((bar) => bar.offsetWidth)")
    assert (page.texts(".value .tally"), widths[1]) == (["200", "100"], pytest.approx(widths[0] / 2, abs=1))
    page.click(".value", "SE")
    page.find("#expansion", "100 rows")


def test_a_kind_of_a_log_leads_to_all_its_lines_and_they_to_the_raw_file(page, shared):
    slow = {f"at_{n}": f"ERROR can't reach {MARKUP} in {n} ms" for n in range(3, 400, 4)}
    open_output(page, shared, "app.log", log(**slow), "what went wrong")
    assert page.texts(".kind .tally") == ["100", "500"]
    page.click(".kind", "can't reach")
    page.find("#expansion", "of 100 rows")
    page.click("#expansion button", "Show more")
    page.click("#expansion td button", "399")
    page.find('#raw .marked[data-line="399"]', "in 399 ms")
    assert page.texts("#expansion td button") == [str(n) for n in range(3, 400, 4)]
    assert page.texts("main img, main b") == []


def test_rows_are_copied_as_text_that_no_spreadsheet_runs(page, shared):
    cells = ["=1+1", "@SUM(A1)", "-2+3", 'a\t"b"', None]
    records = [{"=id": 2**62 + n, "note": cell, "depth": -n} for n, cell in enumerate(cells)]
    open_output(page, shared, "cells.json", records)
    page.retype("#sql-text", "SELECT nte FROM data" + ENTER)
    page.find("#expansion .advice", "Did you mean note")
    page.retype("#sql-text", "SELECT * FROM")
    page.click("#tables button", "data")
    page.press(ENTER)
    page.click("#expansion button", "Copy rows")
    page.find("#toast", "Copied 5 rows")
    notes = ["'=1+1", "'@SUM(A1)", "'-2+3", '"a\t""b"""', ""]
    rows = [f"{2**62 + n}\t{note}\t{-n}" for n, note in enumerate(notes)]
    assert page.clipboard().splitlines() == ["'=id\tnote\tdepth", *rows]


def test_no_match_and_one_page_of_more_are_sentences_with_a_next_step(page, shared):
    open_run(page, shared, "where do the penguins nest", capability="logs")
    page.find("#digest .advice", "Search with other words")
    assert (page.texts("#run-state .warn"), page.texts("#answer .good")) == (["no match"], [])
    open_run(page, shared, "berths", tool="list_berths", sql="SELECT max(berth) FROM data")
    page.find("#digest .advice", "This may be one page: 3 records. Anything counted here covers this page only.")
    assert (page.texts("#digest td"), page.texts("#answer .good")) == (["1-2"], [])
    page.click("#digest button", "Get the next page")
    page.find("#digest td", "2-2")


def test_a_document_and_a_diff_lead_to_their_lines(page, shared):
    prose = "The tide comes in twice a day, and the boats go out with it when the weather allows.\n\n" * 30
    open_output(page, shared, "guide.md", f"# Guide\n\n{prose}## Fees\n\n{prose}")
    page.click(".spot", "Fees")
    page.find("#raw .marked", "## Fees")
    hunks = (f"diff --git a/{name} b/{name}\n@@ -0,0 +1,300 @@\n" + "+a new line\n" * 300 for name in ("a.py", "b.py"))
    open_output(page, shared, "change.diff", "".join(hunks))
    page.click(".spot", "b.py+300 −0")
    page.find("#raw .marked", "diff --git a/b.py")


def test_a_run_of_a_command_shows_like_any_other(page, shared):
    done = shared.shell("run", "--json", "--", "cat", REAL / "pytest.txt")
    digest = json.loads(done.stdout)
    failure = digest["overview"]["parts"]["failures"][-1]
    page.visit(shared, f"#delegate/{digest['handle']}")
    page.click(".spot", failure["cause"])
    page.find(f'#raw .marked[data-line="{failure["line"]}"]')
    page.find("#steps", "Taken in from waterline run")
    page.retype("#sql-text", "SELECT count(*) FROM lines" + ENTER)
    page.find("#expansion td", str(digest["total_lines"]))
    assert page.texts("#copy-curl") == []


def test_a_click_goes_to_its_own_line_of_a_passage(page, shared):
    open_run(page, shared, "show the harbour log", lines="1-60")
    page.click("#digest .line", "entry 55:")
    page.find("#raw .marked", "entry 55:")
    assert len(page.texts("#raw .marked")) == 1


def test_a_click_goes_to_its_place_in_a_long_line(page, shared):
    open_output(page, shared, "pulls.json", pulls(), "parts", query="/part (17|52)\\b/")
    in_sight = """const [box, spot] = ["#raw", "#raw-spot"].map((id) => $(id).getBoundingClientRect());
        return box.left < spot.left && spot.right < box.right;"""
    for hit in ("part 52", "part 17"):
        page.click("#digest mark", hit)
        page.find('#raw [data-line="1"] mark', hit)
        assert page.run(in_sight)


def test_a_search_marks_its_hits_and_pages_through_them_all(page, shared):
    open_run(page, shared, "which ship docked in the harbour")
    page.retype("#expand-query", r"/(?i)ENTRY 7\d:/" + ENTER)
    page.find("#expansion", "10 matches, all shown")
    assert page.texts("#expansion mark") == [f"entry {n}:" for n in range(70, 80)]
    page.click("#expansion button", "Show the lines around")
    page.find("#expansion .line", "entry 68:")
    page.retype("#expand-query", r"/entry \d*[05]0:/" + ENTER)
    page.find("#expansion", "of 59 matches")
    first_page = page.texts("#expansion mark")
    page.click("#expansion button", "Next page")
    page.find("#expansion", "all shown")
    assert {*first_page, *page.texts("#expansion mark")} == {f"entry {n}:" for n in range(50, 3001, 50) if n != 2500}


def test_two_bare_numbers_are_searched_for_and_only_lines_are_lines(page, shared):
    open_output(page, shared, "days.txt", "a day like any other\n" * 900 + "closed on 12-25\n")
    page.retype("#expand-query", "12-25" + ENTER)
    page.find("#expansion .line", "closed on 12-25")
    page.click("#expansion button", "Show lines 12-25 instead")
    page.find("#expansion", "14 of 901 lines")
    page.retype("#expand-query", "lines 100-900" + ENTER)
    page.find('#expansion [data-line="100"]')
    last = int(page.texts("#expansion .number")[-1])
    page.click("#expansion button", "Next page")
    page.find(f'#expansion .line:first-child[data-line="{last + 1}"]')


def test_folded_and_computed_evidence_say_what_they_stand_for(page, shared):
    open_output(page, shared, "busy.log", log(), "requests", query="/served/")
    page.find("#digest .passage", "600 alike")
    page.find("#digest button", "List them one by one")
    computed = {"lines": "sql", "text": "SELECT count(*)\n600", "field": "total", "check": "computed"}
    page.run("fill($('#expansion'), passages([arguments[0]], NO_HITS))", computed)
    assert page.texts("#expansion :is(.number, .pill)") == ["sql", "", "total: computed"]
