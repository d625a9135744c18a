"""The Capabilities view: the board and the editor."""

import json
import random
import re

from browser import CONTROL, ENTER
from harbour import LOGS, MARKUP, hold_requests, only_failed_requests, saved_as
from harness import REPO, wait_for


def open_editor(page, server, name="logs"):
    page.visit(server, f"#capabilities/{name}")
    page.find("#card-text", "description")


def type_after(page, anchor, keys):
    script = """const box = document.querySelector("#card-text");
        box.focus();
        box.selectionStart = box.selectionEnd = box.value.indexOf(arguments[0]) + arguments[0].length;"""
    page.run(script, anchor)
    page.devtools("Input.insertText", text=keys)


def test_a_key_and_a_drag_flip_draft_and_no_other_byte(page, harbour):
    live = "\ufeff" + LOGS.replace("\n", "\r\n", 6).replace("tides.", "tides, é.  ") + "draft: true"
    server = harbour({"logs": live})
    page.visit(server, "#capabilities")
    page.type('#live-lane [data-name="logs"] a', "d")
    page.find("#draft-lane .card", "logs")
    assert saved_as(server, "logs", live.replace("é.  \r\n", "é.  \r\ndraft: true\r\n"))
    page.wait_until_gone("#checking")  # the problems that it finds may resize the card
    page.drag('#draft-lane [data-name="logs"]', "#live-lane")
    page.find("#live-lane .card", "logs")
    assert saved_as(server, "logs", live)


def test_flipping_draft_keeps_a_files_encoding(page, harbour):
    server = harbour()
    texts = {"cp1252": LOGS.replace("tides", "“marées”"), "utf-16-le": "\ufeff" + LOGS, "utf-16-be": f"\ufeff{LOGS}🌊"}
    for encoding, text in texts.items():
        server.card_path(encoding).write_bytes(text.encode(encoding))
    page.visit(server, "#capabilities")
    for encoding, text in texts.items():
        page.click(f'[data-name="{encoding}"] button', "To draft")
        page.find("#draft-lane .card", encoding)
        assert saved_as(server, encoding, text.replace("\n---\n", "\ndraft: true\n---\n"), encoding)


def test_any_mix_of_line_ends_survives_an_edit(page, shared):
    page.visit(shared)
    chance = random.Random(5)
    pieces = ["", "---", "```", "## a", "- b", "    c", "`d`", "draft: no", "\t", "\u2028", "$&"]
    cases = []
    for _ in range(200):
        lines = [chance.choice(pieces) + chance.choice(["\n", "\r\n"]) for _ in range(chance.randrange(1, 12))]
        at = chance.randrange(len(lines))
        first_end = re.search(r"\r?\n", lines[0])[0]
        cases.append(["".join(lines), "".join([*lines[:at], "new" + first_end, *lines[at:]])])
    script = "return arguments[0].map(([before, after]) => inStyleOf(before, plain(after)))"
    assert page.run(script, cases) == [after for _, after in cases]


def test_the_board_follows_the_disk_and_shows_problems_and_markup_as_text(page, harbour):
    server = harbour()
    page.visit(server, "#capabilities")
    page.find(".card", "chores")
    server.card_path("faulty").write_text(LOGS.replace("cat {{path}}", "cat {{path}} | wc").replace("Shows", MARKUP))
    page.find('[data-name="faulty"] p.bad', "Line ")
    page.find('[data-name="faulty"] .pill', "broken")
    page.retype("#card-filter", "faulty")
    assert page.texts(".card a") == ["faulty"]
    page.enter_on(".card a")
    page.wait_for_focus("#card-name")
    page.find("#preview", MARKUP)
    page.find("#source-lines .error")
    assert page.texts("main img, main b") == []


def test_the_board_shows_the_problems_that_the_editor_does(page, harbour):
    slips = LOGS.replace("## Read", "### Not for\n- greet my neighbour\n\n## Read").replace("{{path}}", "{{path}}|sort")
    page.visit(harbour({"logs": slips.replace("\n---", "\ndraft: true\n---")}), "#capabilities")
    page.find('[data-name="logs"] p.bad', "Line 10: 'greet my neighbour' routes to chores")
    (on_board,) = page.texts('[data-name="logs"] .pill')
    page.click('[data-name="logs"] a')
    page.find("#problems li", "Line 9, warning: this opens no section")
    page.find("#problems li", "Line 15, warning: the | in")
    assert on_board == f"{len(page.texts('#problems li'))} problems"
    page.send("/back")
    page.wait_for_focus('[data-name="logs"] a')


def test_going_live_refuses_a_broken_card_and_takes_the_text_in_the_editor(page, harbour):
    draft = LOGS.replace("---\n", "---\ndraft: true\n", 1)
    server = harbour({"logs": draft, "faulty": draft.replace("{{path}}", "{{path}} | wc")})
    page.visit(server, "#capabilities")
    page.click('[data-name="faulty"] button', "Go live")
    page.find("#toast", "It stays a draft until line 12 is mended")
    assert "draft: true" in server.card_path("faulty").read_text()
    open_editor(page, server)
    type_after(page, "tides.", " Edited.")
    page.click("#editor a", "All cards")
    page.click('[data-name="logs"] button', "Go live")
    page.find("#toast", "has unsaved edits")
    assert saved_as(server, "logs", draft)
    edited = draft.replace("tides.", "tides. Edited.")
    page.click("#flip-card", "Save and go live")
    page.find("#card-standing", "live")
    assert saved_as(server, "logs", edited.replace("true", "false"))
    page.click("#flip-card", "To draft")
    assert saved_as(server, "logs", edited)


def test_the_editor_tries_unsaved_text_and_saves_it_in_the_files_own_style(page, harbour):
    original = "\ufeff" + LOGS.replace("\n", "\r\n", 7)
    server = harbour({"logs": original})
    open_editor(page, server)
    type_after(page, "- show the harbour log\n", "- count the seagulls\n")
    page.find("#card-state", "unsaved")
    page.find("#preview li", "count the seagulls")
    page.retype("#try-goal", "count the seagulls")
    page.find("#try-result", "Routes to logs")
    assert saved_as(server, "logs", original)
    page.press(CONTROL, "s")
    page.wait_until_gone("#card-state .pill")
    assert saved_as(server, "logs", original.replace("harbour log\r\n", "harbour log\r\n- count the seagulls\r\n"))


def test_an_edit_on_disk_shows_in_the_editor_and_a_clash_loses_neither_version(page, harbour):
    server = harbour()
    open_editor(page, server)
    server.card_path("logs").write_text(LOGS + "First from disk.\n")
    page.find("#card-text", "First from disk.")
    type_after(page, "tides.", " Mine.")
    server.card_path("logs").write_text(LOGS + "Second from disk.\n")
    page.find("#clash pre", "Second from disk.")
    page.send("/refresh")
    page.find("#card-text", "Mine.")
    page.click("#clash button", "Go on with mine")
    page.click("#save-card")
    assert saved_as(server, "logs", LOGS.replace("tides.", "tides. Mine.") + "First from disk.\n")
    page.find("#clash pre", "Second from disk.")


def test_text_outlasts_a_slow_save_and_the_loss_of_its_file(page, harbour):
    server = harbour()
    open_editor(page, server)
    type_after(page, "tides.", " First.")
    hold_requests(page, "PUT")
    page.press(CONTROL, "s")
    wait_for(lambda: page.run("return window.isHolding"))
    type_after(page, "First.", " Second.")
    page.click("#editor a", "All cards")
    page.run("release()")
    assert saved_as(server, "logs", LOGS.replace("tides.", "tides. First."))
    page.click('[data-name="logs"]:has(.pill) a')
    page.find("#card-text", "First. Second.")
    page.enter_on("#save-card")
    page.find("#card-state", "Same as on disk")
    page.wait_for_focus("#card-text")
    server.card_path("logs").unlink()
    page.find("#card-state", "not on disk")
    page.click("#save-card")
    page.find("#card-state", "Same as on disk")
    assert saved_as(server, "logs", LOGS.replace("tides.", "tides. First. Second."))
    assert only_failed_requests(page)


def test_the_line_being_typed_stays_above_the_save_bar(page, shared):
    page.emulate(height=500)
    open_editor(page, shared, "chores")
    type_after(page, "- greet my neighbour", "")
    is_clear = """const line = [...$("#source-lines").children].find((row) => row.textContent === arguments[0]);
        return line.getBoundingClientRect().bottom <= $("#save-bar").getBoundingClientRect().top;"""
    for number in range(8):
        page.devtools("Input.insertText", text=f"\n- line {number}")
        assert page.run(is_clear, f"- line {number}")


def test_a_new_card_is_a_sound_draft_that_can_be_renamed_duplicated_and_deleted_with_undo(page, harbour):
    server = harbour()

    def own_cards():
        return sorted({path.stem for path in server.home.glob("capabilities/*.md")} - {"logs", "chores"})

    page.visit(server, "#capabilities")
    page.click("#new-card")
    page.retype("dialog [name=name]", "tides" + ENTER)
    page.find("#card-standing", "draft")
    page.find("#preview li", "a goal, in the words")
    assert page.texts("#problems .bad") == []
    text = server.card_path("tides").read_text()
    type_after(page, "others.", " Unsaved.")
    page.click("#rename-card")
    page.retype("dialog [name=name]", "moon" + ENTER)
    page.find("#toast", "Renamed")
    assert (own_cards(), page.address()) == (["moon"], "#capabilities/moon")
    page.click("#toast button", "Undo")
    page.find("#toast", "Renamed moon to tides")
    page.find("#card-text", "Unsaved.")
    page.click("#duplicate-card")
    page.find("#toast", "Made tides-copy")
    assert saved_as(server, "tides-copy", text.replace("others.", "others. Unsaved."))
    page.click("#toast button", "Undo")
    page.find("#restorable", "tides-copy")
    page.click('[data-name="tides"] a')
    page.click("#delete-card")
    page.click("dialog button", "Delete")
    page.find("#toast", "Deleted tides.")
    assert own_cards() == []
    page.click("#toast button", "Undo")
    page.find("#draft-lane .card", "tides")
    page.enter_on("#restorable button")
    page.wait_for_focus('[data-name="tides-copy"] a')
    assert (own_cards(), server.card_path("tides").read_text()) == (["tides", "tides-copy"], text)


def test_restoring_a_shipped_card_clears_its_warning_and_can_be_undone(page, waterline):
    shipped = (REPO / "capabilities" / "web-reader.md").read_text()
    server = waterline({"web-reader": LOGS}, serve=False)
    (server.home / "capabilities" / ".shipped.json").write_text(json.dumps({"web-reader": "older"}))
    open_editor(page, server.start(), "web-reader")
    page.find("#problems", "a newer version is shipped")
    page.click("#restore-card")
    page.click("dialog button", "Restore")
    page.find("#problems .good")
    assert page.texts("#card-text") == [shipped]
    page.click("#toast button", "Undo")
    assert saved_as(server, "web-reader", LOGS)
