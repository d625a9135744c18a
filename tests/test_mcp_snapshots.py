"""Tables in accessibility snapshots become rows. The samples are in the form that Playwright prints."""

import csv
import json
import random
import textwrap

from capabilities.engine.mcp.client.snapshots import compact_tables

BOATS = """\
- 'table "Boats: all" [ref=e2]':
  - caption [ref=e3]: "Boats: all"
  - rowgroup [ref=e4]:
    - row [ref=e5]:
      - columnheader [ref=e6]
      - columnheader "Name" [ref=e8]:
        - button "Name" [ref=e9]
      - columnheader "Note" [ref=e11]
  - rowgroup [ref=e13]:
    - row [selected] [ref=e14]:
      - cell [ref=e15]:
        - checkbox [checked] [ref=e16]
      - rowheader "Zoë's \\"Tern\\"" [ref=e17]
      - cell [ref=e20]:
        - text: "a: b"
        - 'link "more: it''s" [ref=e21] [cursor=pointer]':
          - /url: /x?a=1
    - row [ref=e25]:
      - cell [ref=e26]:
        - textbox "Qty" [ref=e27]: "3"
      - rowheader "Gull" [ref=e28] [cursor=pointer]
      - cell "Edit Delete" [ref=e22]:
        - button "Edit" [ref=e23]
        - button "Delete" [disabled] [ref=e24]
    - row [ref=e55]:
      - cell "Total" [ref=e56]
      - cell "4" [ref=e57]
- paragraph [ref=e84]: end"""


def table(rows):
    lines = ["- table [ref=t]:"]
    for number, row in enumerate(rows):
        lines += [f"  - row [ref=r{number}]:", *(f"    - cell {json.dumps(cell)} [ref=c]" for cell in row)]
    return "\n".join(lines)


def rows_in(text):
    block = text.partition("```tsv\n")[2].rpartition("\n```")[0]
    return list(csv.reader(block.split("\n"), delimiter="\t"))


def test_a_row_keeps_its_words_states_links_and_refs():
    names, *rows = rows_in(compact_tables(BOATS))
    assert [{name: cell for name, cell in zip(names, row) if cell} for row in rows] == [
        {
            "column 1": "(checkbox) [checked]",
            "Name": 'Zoë\'s "Tern"',
            "Note": "a: b more: it's",
            "ref": "e14 [selected]",
            "column 1 ref": "e16",
            "Note ref": "e21",
            "Note url": "/x?a=1",
        },
        {
            "column 1": "(textbox) Qty 3",
            "Name": "Gull",
            "Note": "Edit Delete [disabled]",
            "ref": "e25",
            "column 1 ref": "e27",
            "Name ref": "e28",
            "Note ref": "Edit=e23, Delete=e24",
        },
    ]


def test_a_caption_a_heading_that_sorts_and_a_total_stay_as_they_were():
    before, _, after = compact_tables(BOATS).split("```")
    assert before == BOATS.partition("    - row [selected]")[0]
    assert after == "\n" + BOATS[BOATS.index("    - row [ref=e55]") :]


def test_the_cells_of_a_short_row_are_put_under_no_other_column():
    full = [["a", "1", "2"]] * 2
    assert rows_in(compact_tables(table([*full, ["Subtotal", "4"], *full])))[3] == ["Subtotal 4", "", "", "r2"]


def test_a_table_that_lays_out_a_page_stays_and_one_inside_it_does_not():
    outer = '- table [ref=o]:\n  - row [ref=p]:\n    - cell "left" [ref=q]\n    - cell [ref=s]:\n'
    compact = compact_tables(outer + textwrap.indent(table([["a", "1"]] * 3), " " * 6))
    assert compact.startswith(outer)
    assert rows_in(compact)[:2] == [["column 1", "column 2", "ref"], ["a", "1", "r0"]]


def test_what_is_not_plainly_a_table_of_data_is_untouched():
    ragged = table([["a", "1"], ["b"], ["c", "2"], ["d"], ["e", "3"]])
    with_prose = table([["a", "1"]] * 3) + "\n  and some words"
    without_refs = table([["a", "1"]] * 3).replace("ref=", "id=")
    for text in (ragged, with_prose, without_refs, table([["a", "1"]] * 2), table([["a"]] * 9)):
        assert compact_tables(text) == text


def test_random_cells_come_through_whole_and_random_damage_never_crashes():
    dice = random.Random(5)
    pieces = ["a", "é", '"', "'", ":", ": ", "\\", "[ref=x]", "]", "- ", "#", "\t", "\n", "```", " "]
    for _ in range(500):
        rows = [["".join(dice.choices(pieces, k=4)) for _ in range(3)] for _ in range(3)]
        text = table(rows)
        assert [row[:3] for row in rows_in(compact_tables(text))[1:]] == [
            [" ".join(cell.split()) for cell in row] for row in rows
        ]
        at = dice.randrange(len(BOATS))
        assert compact_tables(BOATS[:at] + dice.choice(pieces) + BOATS[at + 1 :]).count("\n") > 10
