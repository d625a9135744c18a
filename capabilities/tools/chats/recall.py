"""Picks the few older messages of a chat that bear on a question."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timedelta

from capabilities.common.errors import ToolError
from chats.messages import Message
from timeline.date_phrases import find_span
from timeline.topics import fit_scores, rarity, topic_terms

MAX_RECALLED = 5  # with the heading, about half of a default reply
NEAR_BEST = 0.4  # a message that fits much worse than the best one is noise
CHANGE_BOOST = 1.5  # what was changed or settled is what a question about the present state needs
SCHEDULE_BOOST = 1.2
DATE_WORD = 0.25  # "July" in a message counts for little beside having been written on the day asked about
FOLLOWS_WITHIN = timedelta(hours=2)  # a message this soon after another may be its answer
FOLLOWERS = 3  # how many messages after a match are looked at
FILLER = frozenset(
    re.findall(
        r"\w+",
        """catch channel chat chats conversation current currently discuss discussed discussion export file going group
        happened happening history last latest log mention mentioned message messages miss missed new newest news now
        recent recently regarding said sent slack status talk talked talking thread up update updates whatsapp write
        wrote""",
    )
)
CHANGE = re.compile(
    r"\b(?:mov(?:e|ed|ing)|reschedul\w+|postpon\w+|push(?:ed|ing)|cancel\w*|chang(?:e|ed|ing)|instead|delayed"
    r"|called off|decided|agreed|confirmed|make (?:it|that)|correction)\b",
    re.IGNORECASE,
)
SCHEDULE = re.compile(
    r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|tomorrow|\d\d?(?::\d\d| ?[ap]m))\b", re.IGNORECASE
)


def recall(messages: list[Message], older: int, question: str, now: datetime) -> list[list[Message]]:
    """The best of the first `older` messages, newest first, each with its follow-up. Of equals the later one wins."""
    scores = _scores(messages, question, now)
    least = NEAR_BEST * max(scores, default=0)
    ranked = sorted((index for index in range(older) if scores[index] > least), key=lambda at: (scores[at], at))
    chosen = sorted(ranked[-MAX_RECALLED:], reverse=True)
    taken, groups = set(chosen), []
    for index in chosen:
        answer = [at for at in _answer(messages, index, older) if at not in taken]
        taken.update(answer)
        groups.append([messages[at] for at in (index, *answer)])
    return groups


def _scores(messages: list[Message], question: str, now: datetime) -> list[float]:
    """By the question's words, in the text, the sender or the channel, and by the days that it names."""
    span, words = None, question
    with suppress(ToolError):  # "version 1.2.26" need not be a date
        span, words = find_span(question, now.date(), past=True)
    terms = topic_terms(question, FILLER)
    topic = topic_terms(words, FILLER) if span else terms
    terms = [term if term in topic else term._replace(weight=DATE_WORD) for term in terms]
    scores = fit_scores(terms, [f"{message.sender} {message.channel} {message.text}" for message in messages])
    for index, message in enumerate(messages):
        if scores[index]:
            scores[index] *= CHANGE_BOOST if CHANGE.search(message.text) else 1
            scores[index] *= SCHEDULE_BOOST if SCHEDULE.search(message.text) else 1
    if span:
        days = (message.time.astimezone(now.tzinfo).date() for message in messages)
        within = [index for index, day in enumerate(days) if span.first <= day <= span.last]
        for index in within:
            scores[index] += rarity(len(within), len(messages))
    return scores


def _answer(messages: list[Message], index: int, older: int) -> list[int]:
    """The follow-up that a match needs, as "let's move it to Thursday" repeats none of the question's words."""
    match = messages[index]
    later = [at for at in range(index + 1, older) if messages[at].channel == match.channel]
    soon = [at for at in later[:FOLLOWERS] if messages[at].time - match.time <= FOLLOWS_WITHIN]
    replies = [at for at in later if match.thread and messages[at].thread == match.thread]
    changes = [at for at in sorted({*soon, *replies}) if CHANGE.search(messages[at].text)]
    return changes[-1:] or replies[-1:] or (soon[:1] if "?" in match.text else [])
