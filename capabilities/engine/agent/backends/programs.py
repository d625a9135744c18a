"""The models behind a command-line program: claude, llm, or any command."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from capabilities.common.errors import Failure
from capabilities.engine.agent.backends.turn import (
    ABOUT_KEYS,
    BROKE_SCHEMA,
    MAX_QUOTED,
    MAX_REPLY_BYTES,
    Answer,
    ExtraRefusedError,
    Turn,
    count,
    count_with_cache,
    dig,
    excerpt,
    hide_keys,
    json_or_none,
    timed_out,
)

POLL_SECONDS = 0.1  # how often a running program's time and output are checked
CLAUDE_FLAGS = (
    "-p", "--safe-mode", "--tools", "", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence",
    "--output-format", "json", "--max-turns", "3",  # a schema's output is a call of its own, which may need mending
)  # fmt: skip
CLAUDE_GAVE_UP = ("error_max_structured_output_retries", "error_max_turns")
CLAUDE_CUT_OFF = "output token maximum"


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: str
    stderr: str


def execute(words: list[str], stdin: str, turn: Turn, env: dict[str, str] | None = None) -> Finished:
    """Run a program in an empty folder. It stays in our process group, which the server kills on cancel."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="waterline-"))
        # Files in place of pipes: a program cannot block on them, and a child that it leaves behind cannot block us.
        source = stack.enter_context(tempfile.TemporaryFile())
        stdout = stack.enter_context(tempfile.TemporaryFile())
        stderr = stack.enter_context(tempfile.TemporaryFile())
        source.write(stdin.encode("utf-8", "replace"))
        source.seek(0)
        env = {**os.environ, "PWD": folder, **(env or {})}
        try:
            process = subprocess.Popen(words, stdin=source, stdout=stdout, stderr=stderr, cwd=folder, env=env)
        except (OSError, ValueError) as error:
            raise Failure("model_unreachable", f"Cannot start the model: {excerpt(error)}. Check --model.") from None
        stack.callback(process.wait)
        stack.callback(process.kill)
        status = watch(process, turn, (stdout, stderr))
        return Finished(status, contents(stdout), contents(stderr))


def watch(process: subprocess.Popen[bytes], turn: Turn, outputs: tuple[IO[bytes], ...]) -> int:
    """Wait for a program's exit status, for as long as its time lasts and its output is of a sane size."""
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(POLL_SECONDS)
        if any(os.fstat(output.fileno()).st_size > MAX_REPLY_BYTES for output in outputs):
            raise Failure("model_cut_off", f"The model program wrote over {MAX_REPLY_BYTES:,} bytes. Check --model.")
        if process.returncode is not None:
            return process.returncode
        if turn.seconds_left() <= 0:
            raise timed_out()


def contents(output: IO[bytes]) -> str:
    output.seek(0)
    return output.read(MAX_REPLY_BYTES).decode("utf-8-sig", "replace")


def failure(words: list[str], done: Finished, said: object = None) -> Failure:
    """Explain a program's failure, by what it said or else by the end of what it printed."""
    name = os.path.basename(words[0])
    printed = hide_keys(done.stderr.strip() or done.stdout.strip())
    message = excerpt(said or printed[-MAX_QUOTED:] or "no message")
    if ABOUT_KEYS.search(message):
        return Failure("model_auth", f"{name} has no valid key or login: {message}. Run it alone to set one.")
    if "connection error" in message.lower():
        return Failure("model_unreachable", f"{name} cannot reach its model: {message}. Is it running?", retry=True)
    what = f"exited with status {done.status}" if done.status else "gave no answer"
    return Failure("model_error", f"{name} {what}: {message}. Run it alone to see why.")


def find_program(name: str) -> str:
    """The program's absolute path, since it will run in another folder."""
    if found := shutil.which(os.path.expanduser(name)):
        return os.path.abspath(found)
    raise Failure("model_unreachable", f"There is no program named {name}. Install it, or change --model.")


def claude_words(turn: Turn) -> list[str]:
    return [find_program("claude"), *CLAUDE_FLAGS, *(["--model", turn.name] if turn.name else [])]


def run_claude(words: list[str], turn: Turn) -> Finished:
    env = {
        "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # else an @path in a tool's output would attach that file
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(turn.max_output),
    }
    extras = ["--json-schema", json.dumps(turn.schema)] if turn.schema else []
    if turn.effort:
        extras += ["--effort", turn.effort]
        env["CLAUDE_CODE_EFFORT_LEVEL"] = turn.effort  # one that we inherited would outrank the flag
    with tempfile.NamedTemporaryFile(prefix="waterline-", suffix=".txt") as system:
        Path(system.name).write_text(turn.system, "utf-8", "replace")
        return execute([*words, "--system-prompt-file", system.name, *extras], turn.prompt, turn, env)


def ask_claude(words: list[str], turn: Turn) -> Answer:
    done = run_claude(words, turn)
    printed = json_or_none(done.stdout)
    reply = dig(printed, -1) or printed  # with `verbose` among its settings it prints every message, the result last
    result = dig(reply, "result")
    structured = dig(reply, "structured_output")
    prompt = count_with_cache(dig(reply, "usage"))
    output = count(dig(reply, "usage"), "output_tokens")
    if dig(reply, "subtype") in CLAUDE_GAVE_UP:
        return Answer("", BROKE_SCHEMA, prompt, output)
    text = json.dumps(structured, ensure_ascii=False) if structured else result
    if isinstance(text, str) and not done.status and not dig(reply, "is_error"):
        return Answer(text, str(dig(reply, "stop_reason")), prompt, output)
    if CLAUDE_CUT_OFF in str(result):
        return Answer("", "max_tokens", prompt, output)
    if extra := turn.blamed_by(f"{result} {done.stderr}"):
        raise ExtraRefusedError(extra)
    raise failure(words, done, result or dig(reply, "subtype"))


def llm_words(turn: Turn) -> list[str]:
    return [find_program("llm"), *(["-m", turn.name] if turn.name else []), "--no-log", "--no-stream", "--json"]


def ask_llm(words: list[str], turn: Turn) -> Answer:
    schema = ["--schema", json.dumps(turn.schema)] if turn.schema else []
    done = execute([*words, "-s", turn.system, *schema], turn.prompt, turn)
    reply = dig(json_or_none(done.stdout), -1)
    text = dig(reply, "response")
    if done.status or not isinstance(text, str):
        if turn.schema and "schema" in done.stderr.lower():
            raise ExtraRefusedError("schema")
        raise failure(words, done)
    # llm exits with 0 on a cut-off reply. Only the provider's own record, which it passes on, tells.
    record = dig(reply, "response_json")
    return Answer(
        text=text,
        stop=str(dig(record, "choices", 0, "finish_reason") or dig(record, "stop_reason")),
        input=count(reply, "input_tokens"),
        output=count(reply, "output_tokens"),
        thought=bool(dig(reply, "reasoning")),
    )


def command_words(turn: Turn) -> list[str]:
    """The user's command. Files that it names, such as a script, get absolute paths: it runs in another folder."""
    try:
        program, *args = shlex.split(turn.name)
    except ValueError:
        raise Failure("model_error", "--model command: needs a program, with its quotes closed.") from None
    files = {arg: os.path.expanduser(arg) for arg in args if "." in arg or "/" in arg}
    absolute = {arg: os.path.abspath(path) for arg, path in files.items() if os.path.isfile(path)}
    return [find_program(program), *(absolute.get(arg, arg) for arg in args)]


def ask_command(words: list[str], turn: Turn) -> Answer:
    done = execute(words, f"{turn.system}\n\n{turn.prompt}", turn)
    if done.status:
        raise failure(words, done)
    return Answer(done.stdout)


@dataclass(frozen=True)
class Program:
    """A kind of program: how its command begins, and how to put one turn to that command."""

    words: Callable[[Turn], list[str]]
    run: Callable[[list[str], Turn], Answer]

    def check(self, turn: Turn) -> None:
        """Refuse settings that cannot work, without starting the program."""
        if turn.url:
            raise Failure("model_error", "--model-url has no effect on a program. Use openai:NAME, or leave it out.")
        self.words(turn)

    def ask(self, turn: Turn) -> Answer:
        return self.run(self.words(turn), turn)


PROGRAMS = {
    "claude": Program(claude_words, ask_claude),
    "llm": Program(llm_words, ask_llm),
    "command": Program(command_words, ask_command),
}
