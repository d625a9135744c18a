"""Drives index.html in headless Chromium against a real server. Any console error fails a test."""

import os

import pytest

from browser import find_programs, launch
from harbour import CHORES, LOGS, model_flags, write_log
from harness import Waterline
from outputs import CAT

PAGED = """## Read tool: list_berths

    {{python}} -c "import json, sys; print(json.dumps([{'berth': sys.argv[1] + '-%d' % n} for n in range(3)]))"
    {{page}} {{limit}}

- page (integer, default 1)
- limit (integer, default 3)
"""


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    if not find_programs():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the page's tests need chromium and chromedriver on PATH")
    with launch(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def page(chromium, waterline):
    """A blank tab. It is left before the server stops, which is why it asks for `waterline`."""
    chromium.errors()
    chromium.emulate()
    chromium.devtools("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
    yield chromium
    errors = chromium.errors()
    chromium.reset()
    assert errors == []


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """One server for the tests that only add runs and files."""
    server = Waterline(tmp_path_factory.mktemp("shared"), {"logs": LOGS, "chores": CHORES, "cat": CAT, "paged": PAGED})
    write_log(server)
    yield server.start()
    server.stop()
    assert "Traceback" not in server.stderr()


@pytest.fixture
def harbour(waterline, tmp_path):
    """Makes a server of the test's own, with two cards and the log."""

    def make(cards=(), model=False):
        server = waterline(
            {"logs": LOGS, "chores": CHORES, **dict(cards)}, flags=model_flags(tmp_path) if model else []
        )
        write_log(server)
        return server

    return make
