"""The trial's tasks and its arithmetic."""

import pytest
from scoring import holds, read_tasks, score, summed_tokens

TASK = {"style": "lookup", "must": [r"\b18\b", "euros"]}
BRIEFING = {"tools": [], "instructions": "", "servers": {}}


def call(name, reply):
    return {"call": {"name": name, "arguments": {}}, "reply": reply}


@pytest.mark.parametrize("name", ["first", "second", "third", "fourth"])
def test_every_true_answer_matches_its_patterns(name):
    assert [task["id"] for task in read_tasks(name) if not holds(task, task["answer"])] == []


@pytest.mark.parametrize("name", ["first", "second", "third", "fourth"])
def test_saying_the_task_back_is_never_right(name):
    assert [task["id"] for task in read_tasks(name) if holds(task, task["task"])] == []


def test_each_turn_sends_all_that_came_before():
    calls = [{"call": 1, "reply": "the fee"}, {"call": 2, "reply": "the fee"}]  # three tokens each
    assert summed_tokens("ask", calls) == 1 + 4 + 7


@pytest.mark.parametrize(
    ("reply", "empty"), [("ok h1 card\n180 euros", True), ("ok h1 card\n18 euros", False), ("partial h1 card", False)]
)
def test_only_the_first_delegate_can_be_an_empty_ok(reply, empty):
    entries = [call("find_capability", "ok card"), call("delegate", reply), call("delegate", "ok h2 card\n18 euros")]
    assert score(TASK, "", BRIEFING, entries).empty_ok == empty
