"""Asks a model for one turn, through any backend."""

from __future__ import annotations

import json
import re
import time
from dataclasses import dataclass, replace
from typing import Protocol

from capabilities.common.errors import Failure
from capabilities.common.jsondata import Json
from capabilities.engine.agent.backends.turn import (
    BROKE_SCHEMA,
    SAID_NOTHING,
    Answer,
    Extra,
    ExtraRefusedError,
    Turn,
    excerpt,
    hide_keys,
)

PROGRAM_NAMES = ("claude", "llm", "command")
THOUGHT = re.compile(r"\A\s*<(think|thought)>.*?(</\1>|\Z)", re.DOTALL)  # some servers leave it in the text
CUT_OFF = ("length", "max_tokens")
REFUSED = ("refusal", "content_filter")  # Gemini adds its reason, as in "content_filter: RECITATION"
VOID: dict[str, tuple[Extra, ...]] = {BROKE_SCHEMA: ("schema",), SAID_NOTHING: ("effort", "schema")}  # and its causes


class Backend(Protocol):
    def check(self, turn: Turn) -> None: ...

    def ask(self, turn: Turn) -> Answer: ...


def choose(spec: str, url: str) -> tuple[Backend, Turn]:
    """The backend that --model names, checked. Each family is imported only when used, since every turn pays for it."""
    kind, _, name = spec.strip().partition(":")
    turn = Turn(name.strip(), url.strip())
    backend: Backend
    if kind in PROGRAM_NAMES:
        from capabilities.engine.agent.backends.programs import PROGRAMS

        backend = PROGRAMS[kind]
    else:
        from capabilities.engine.agent.backends.apis import APIS

        if kind not in APIS:
            choices = ", ".join(f"{known}:" for known in (*APIS, *PROGRAM_NAMES))
            raise Failure("model_error", f"There is no backend named {kind!r}. Begin --model with one of {choices}")
        backend = APIS[kind]
    backend.check(turn)
    return backend, turn


def begins_with_object(text: str) -> bool:
    """Whether the first brace opens a whole JSON object, so that a cut took only what came after it."""
    try:
        json.JSONDecoder().raw_decode(text, text.index("{"))
    except (ValueError, RecursionError):
        return False
    return True


def usable_text(answer: Answer) -> str:
    """The text of an answer without the model's thought, unless the reason that it stopped for is a failure."""
    text, thoughts = THOUGHT.subn("", answer.text)
    if answer.stop.startswith(REFUSED):
        why = excerpt(text) or answer.stop
        raise Failure("model_refused", f"The model refused to answer ({why}). Reword the goal, or use expand.")
    if answer.stop == "model_context_window_exceeded":
        raise Failure("model_cut_off", "The reply was cut off by the model's context window. Lower --context.")
    if answer.stop in CUT_OFF and not begins_with_object(text):
        if (answer.thought or thoughts) and not text.strip():
            advice = "Raise the card's budget and --context, or lower --effort."
            raise Failure("model_cut_off", f"The model spent its whole output limit on reasoning. {advice}")
        advice = "Ask for fewer fields, or raise the card's budget and --context."
        raise Failure("model_cut_off", f"The model's reply was cut off at its output limit. {advice}")
    return hide_keys(text)


@dataclass(frozen=True)
class Question:
    model: str
    system: str
    prompt: str
    max_output: int
    context: int
    timeout: float
    url: str = ""
    schema: Json | None = None
    effort: str = ""


@dataclass(frozen=True)
class Response:
    """What came of a question. A failed one may have cost tokens too."""

    input: int | None
    output: int | None
    text: str = ""
    refused: frozenset[Extra] = frozenset()  # not to be sent again
    failure: Failure | None = None


def insist(backend: Backend, turn: Turn) -> tuple[Answer, frozenset[Extra]]:
    """Ask again without each extra that the backend refuses, and say which those were."""
    refused: set[Extra] = set()
    while True:
        try:
            answer = backend.ask(turn)
        except ExtraRefusedError as error:
            refused.add(error.extra)
            turn = turn.without(error.extra)
            continue
        if answer.stop in VOID:  # It is paid for, and only the loop knows whether the budget allows another.
            return replace(answer, text=""), frozenset([*refused, *VOID[answer.stop]])
        return answer, frozenset(refused)


def ask_model(question: Question) -> Response:
    answer = Answer("")
    try:
        backend, turn = choose(question.model, question.url)
        turn = replace(
            turn,
            system=question.system,
            prompt=question.prompt,
            schema=question.schema,
            effort=question.effort,
            max_output=question.max_output,
            context=question.context,
            deadline=time.monotonic() + question.timeout,
        )
        answer, refused = insist(backend, turn)
        return Response(answer.input, answer.output, usable_text(answer), refused)
    except Failure as failure:
        concealed = Failure(failure.code, hide_keys(failure.summary), retry=failure.retry)
        return Response(answer.input, answer.output, failure=concealed)


def check_model(spec: str, url: str) -> None:
    """Refuse settings that cannot work, without asking the model."""
    try:
        choose(spec, url)
    except Failure as failure:
        raise Failure("bad_request", failure.summary) from None
