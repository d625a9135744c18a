"""A home's copies of the shipped cards follow an upgrade, unless their owner has had a say."""

import shutil
from pathlib import Path

import pytest

from harness import REPO
from scripted_cards import card

SHIPPED = REPO / "capabilities"
FIRST_RELEASE = Path(__file__).parent / "stored" / "cards-0.1.0"
EDIT = "\n## Examples\n- peruse my file\n"


@pytest.fixture
def old_home(waterline):
    """As 0.1.0 made it, with one card edited and one deleted since."""
    app = waterline(serve=False)
    shutil.copytree(FIRST_RELEASE, app.home / "capabilities")
    app.card_path("file-reader").write_text((FIRST_RELEASE / "file-reader.md").read_text() + EDIT)
    app.card_path("web-reader").unlink()
    return app


def test_an_unedited_copy_follows_an_edited_one_stays_and_a_deleted_one_stays_deleted(old_home):
    for _ in range(2):
        old_home.shell("find_capability")
        assert old_home.card_path("git-history").read_text() == (SHIPPED / "git-history.md").read_text()
        assert old_home.card_path("file-reader").read_text().endswith(EDIT)
        assert not old_home.card_path("web-reader").exists()
    assert (FIRST_RELEASE / "git-history.md").read_text() != (SHIPPED / "git-history.md").read_text()


def test_check_and_the_page_say_that_an_edited_card_has_a_newer_version(old_home):
    warned = [line.partition(":")[0] for line in old_home.shell("check").stdout.split("\n") if "newer version" in line]
    assert warned == [str(old_home.card_path("file-reader"))]
    cards = old_home.start().get("/api/capabilities")["capabilities"]
    assert [card["name"] for card in cards if "newer version" in str(card["problems"])] == ["file-reader"]


def test_a_later_release_brings_its_changes_and_its_new_cards(waterline, tmp_path):
    later = tmp_path / "later"
    shutil.copytree(SHIPPED, later / "capabilities", ignore=shutil.ignore_patterns("mcp.json"))
    shutil.copy(REPO / "server.py", later)
    (later / "capabilities/brand-new.md").write_text(card())
    (later / "capabilities/notebook.md").write_text((SHIPPED / "notebook.md").read_text() + EDIT)
    app = waterline(serve=False)
    app.shell("find_capability")
    app.program = [str(later / "server.py")]
    app.shell("find_capability")
    assert app.card_path("brand-new").exists() and app.card_path("notebook").read_text().endswith(EDIT)
    app.card_path("brand-new").unlink()
    app.shell("find_capability")
    assert not app.card_path("brand-new").exists()


def test_a_folder_that_its_owner_made_gets_no_shipped_card(waterline):
    app = waterline({"mine": card()}, serve=False)
    app.shell("find_capability")
    assert [path.name for path in (app.home / "capabilities").iterdir()] == ["mine.md"]


def test_the_cards_of_the_first_release_still_run(waterline):
    server = waterline({path.stem: path.read_text() + EDIT for path in FIRST_RELEASE.glob("*.md")})
    (server.root / "fees.csv").write_text("berth,fee\n1,18\n2,20\n")
    assert "18" in server.text("delegate", goal="read fees.csv", capability="file-reader")
    assert server.delegate("total fee in fees.csv", sql="SELECT sum(fee) FROM data")["rows"] == [[38]]
