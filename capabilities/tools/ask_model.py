"""Ask a model for one turn, through any backend.

Standard input: {"model", "url", "system", "prompt", "schema", "effort", "max_output", "context", "timeout"}.
Standard output: {"text", "input", "output", "schema_refused"}, or {"code", "summary", "retry", "input", "output"}.
"""

from __future__ import annotations

import argparse
import json
import sys
from numbers import Real

from capabilities.common.errors import ToolError
from capabilities.common.jsondata import Json, as_object, from_json
from capabilities.engine.agent.backends.asking import Question, ask_model, check_model
from capabilities.engine.agent.backends.turn import json_or_none
from script import run

REQUEST = {"model": str, "system": str, "prompt": str, "max_output": int, "context": int, "timeout": Real}


def take_turn(request: Json) -> Json:
    if not all(isinstance(request.get(key), kind) for key, kind in REQUEST.items()):
        raise ToolError(f"Standard input must be a JSON object with {', '.join(REQUEST)}. See --help.")
    optional = {key: str(request.get(key) or "") for key in ("url", "effort")}
    response = ask_model(from_json(Question, request | optional))
    usage = {"input": response.input, "output": response.output}
    if failure := response.failure:
        return {"code": failure.code, "summary": failure.summary, "retry": failure.retry, **usage}
    return {"text": response.text, "schema_refused": "schema" in response.refused, **usage}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--check", nargs="+", metavar=("MODEL", "URL"), help="only check these settings, offline")
    if settings := parser.parse_args().check:
        check_model(settings[0], "".join(settings[1:2]))
        return
    request = json_or_none(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
    print(json.dumps(take_turn(as_object(request))))


if __name__ == "__main__":
    run(main)
