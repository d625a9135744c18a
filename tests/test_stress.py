"""Quick forms of tests/bench/endurance.py."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_for
from stress import CARDS, delegate_many, footprint, kill_under_load, state_of


def test_every_handle_opens_after_a_kill_under_load(waterline):
    server = waterline(CARDS, serve=False)
    given = kill_under_load(server, clients=32, handles_each=3)
    server.start()
    assert {state_of(server, *item) for item in given.items()} - {"ok"} == {"interrupted"}
    assert "pending" not in {entry["status"] for entry in server.get("/api/runs?limit=2000")["runs"]}


def test_two_processes_share_one_new_home(waterline):
    with ThreadPoolExecutor(2) as pool:
        one, two = pool.map(lambda server: server.start(), [waterline(CARDS, serve=False) for _ in range(2)])
        list(pool.map(delegate_many, (one, two), (40, 40)))
    runs = one.get("/api/runs")["runs"]
    assert (one.key, runs, len({entry["handle"] for entry in runs})) == (two.key, two.get("/api/runs")["runs"], 80)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_runs_leave_no_thread_descriptor_or_child_behind(waterline):
    server = waterline(CARDS)
    server.find("warm up")
    before = footprint(server)
    delegate_many(server, 200)
    wait_for(lambda: all(footprint(server)[key] <= before[key] for key in ("threads", "descriptors", "children")))
