"""How the goals that found no card are grouped."""

import random

import pytest

from capabilities.engine.runs.topics import group_by_topic


@pytest.mark.parametrize(
    "goals",
    [
        ["what's the weather in Paris", "weather forecast for the weekend", "will it rain tomorrow"],
        ["create a Jira ticket for the outage", "list my open Jira issues"],
        ["translate hello into German", "translate this to French"],
        ["recommend a book", "who wrote the book"],
        ["restart the staging cluster and page the engineer on duty", "scale the staging cluster down to three nodes"],
    ],
)
def test_goals_about_one_thing_are_one_group(goals):
    assert [members for _, members in group_by_topic(goals)] == [goals]


@pytest.mark.parametrize(
    "goals",
    [
        ["book a flight", "book a dentist", "recommend a book"],
        ["order a pizza tonight", "order a taxi tonight"],
        ["a hotel in New York", "trains to New York"],
        ["sign invoice.pdf", "shred contract.pdf"],
        ["paint the fence red behind the garden shed", "which wine goes with red snapper and lemon"],
        ["what is it", "???"],
    ],
)
def test_a_verb_a_time_a_place_or_a_chance_word_joins_nothing(goals):
    assert len(group_by_topic(goals)) == len(goals)


def test_every_goal_is_in_exactly_one_group():
    chance = random.Random(3)
    words = ["book", "a", "rain", "flight", "to", "Paris", "pizza", "cluster", "node", "天気", "x.pdf", "12", "?"]
    for _ in range(100):
        goals = sorted({" ".join(chance.choices(words, k=chance.randrange(1, 8))) for _ in range(12)})
        assert sorted(goal for _, members in group_by_topic(goals) for goal in members) == goals
