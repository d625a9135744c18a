"""Ask a model for one turn, through any backend.

Standard input: {"model", "url", "system", "prompt", "schema", "max_output", "context", "timeout"}.
Standard output: {"text", "input", "output", "schema_refused"}, or {"code", "summary", "retry", "input", "output"}.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
import time
from numbers import Real
from typing import Any, Protocol

from backends.turn import Answer, ModelError, SchemaRefusedError, Turn, excerpt, hide_keys, parse_json
from script import ToolError, run

PROGRAM_NAMES = ("claude", "llm", "command")
REQUEST = {"model": str, "system": str, "prompt": str, "max_output": int, "context": int, "timeout": Real}
THOUGHT = re.compile(r"\A\s*<(think|thought)>.*?(</\1>|\Z)", re.DOTALL)  # some servers leave it in the text
CUT_OFF = ("length", "max_tokens")
REFUSED = ("refusal", "content_filter")


class Backend(Protocol):
    def check(self, turn: Turn) -> None: ...

    def ask(self, turn: Turn) -> Answer: ...


def choose(spec: str, url: str) -> tuple[Backend, Turn]:
    """The backend that --model names, checked. Each family is imported only when used, since every turn pays for it."""
    kind, _, name = spec.strip().partition(":")
    turn = Turn(name.strip(), url.strip())
    backend: Backend
    if kind in PROGRAM_NAMES:
        from backends.programs import PROGRAMS

        backend = PROGRAMS[kind]
    else:
        from backends.apis import APIS

        if kind not in APIS:
            choices = ", ".join(f"{known}:" for known in (*APIS, *PROGRAM_NAMES))
            raise ModelError("model_error", f"There is no backend named {kind!r}. Begin --model with one of {choices}")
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
    if answer.stop in REFUSED:
        why = excerpt(text) or answer.stop
        raise ModelError("model_refused", f"The model refused to answer ({why}). Reword the goal, or use expand.")
    if answer.stop == "model_context_window_exceeded":
        raise ModelError("model_cut_off", "The reply was cut off by the model's context window. Lower --context.")
    if answer.stop in CUT_OFF and not begins_with_object(text):
        if (answer.thought or thoughts) and not text.strip():
            advice = "Raise the card's budget and --context, or use a model that reasons less."
            raise ModelError("model_cut_off", f"The model spent its whole output limit on reasoning. {advice}")
        advice = "Ask for fewer fields, or raise the card's budget and --context."
        raise ModelError("model_cut_off", f"The model's reply was cut off at its output limit. {advice}")
    return hide_keys(text)


def take_turn(request: dict[str, Any]) -> dict[str, Any]:
    """Ask with the schema, and without it if the backend refuses that."""
    answer, refused = Answer(""), False
    try:
        backend, turn = choose(request["model"], request.get("url") or "")
        given = {key: request[key] for key in ("system", "prompt", "max_output", "context")}
        turn = turn._replace(**given, schema=request.get("schema"), deadline=time.monotonic() + request["timeout"])
        try:
            answer = backend.ask(turn)
        except SchemaRefusedError:
            answer, refused = backend.ask(turn._replace(schema=None)), True
        if answer.stop == "schema_enforcement_failed":
            # This reply is void but paid for. Only the server knows whether the budget allows another.
            answer, refused = answer._replace(text=""), True
        result = {"text": usable_text(answer), "schema_refused": refused}
    except ModelError as error:
        result = {"code": error.code, "summary": hide_keys(str(error)), "retry": error.retry}
    return {**result, "input": answer.input, "output": answer.output}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--check", nargs="+", metavar=("MODEL", "URL"), help="only check these settings, offline")
    if settings := parser.parse_args().check:
        try:
            choose(settings[0], "".join(settings[1:2]))
        except ModelError as error:
            parser.exit(2, f"{error}\n")
        return
    request = parse_json(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
    if not isinstance(request, dict) or not all(isinstance(request.get(key), kind) for key, kind in REQUEST.items()):
        raise ToolError(f"Standard input must be a JSON object with {', '.join(REQUEST)}. See --help.")
    print(json.dumps(take_turn(request)))


if __name__ == "__main__":
    run(main)
