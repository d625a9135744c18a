"""ask_model.py alone: each backend's request, usage, stop reasons, errors and retries."""

import email.utils
import json
import random
import socket
import ssl
import time

import pytest

import ask_model
from capabilities.engine.agent.actions import MAX_ENUM, action_schema
from capabilities.engine.agent.backends import apis, shapes, transport
from capabilities.engine.agent.backends.turn import Turn
from capabilities.engine.cards.model import Param, Tool
from capabilities.engine.cards.params import TYPES
from capabilities.engine.limits import MAX_FIELDS
from harness import is_alive, run_script
from scripted_models import Raw, Say, ScriptedProgram, hold_to_anthropic, hold_to_openai, scripted_api

KEY = "sk-scripted-0123456789"
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": False}
REQUEST = {
    "system": "Be brief.",
    "prompt": "Héllo",
    "schema": SCHEMA,
    "max_output": 300,
    "context": 8000,
    "timeout": 60,
}
SHAPES = ["openai", "anthropic", "ollama"]
NOW = [("Retry-After", "0")]


@pytest.fixture
def ask(tmp_path):
    def run(model, url="", env=None, **changes):
        request = json.dumps({**REQUEST, "model": model, "url": url, **changes})
        done = run_script("ask_model.py", cwd=tmp_path, stdin=request, env=env)
        assert (done.returncode, done.stderr) == (0, "")
        assert KEY[:12] not in done.stdout
        return json.loads(done.stdout)

    return run


def ask_here(model, api, **changes):
    """As `ask`, without a process of its own."""
    return ask_model.take_turn({**REQUEST, "model": model, "url": api.url, **changes})


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for provider in apis.APIS.values():
        for name in provider.key_variables:
            monkeypatch.delenv(name, raising=False)


def error(status, message, headers=(), **more):
    return Raw(status, {"error": {"message": message, **more}}, headers)


@pytest.mark.parametrize("backend", [*SHAPES, "gemini", "openrouter"])
def test_an_api_gets_the_prompt_the_schema_the_limit_and_only_its_own_key(api, ask, backend):
    api.play(Say('{"a": "é"}', usage=(101, 7)))
    keys = {f"{name.upper()}_API_KEY": f"{KEY}-{name}" for name in ("openai", "anthropic", "gemini", "openrouter")}
    reply = ask(f"{backend}:scripted", api.url, keys)
    assert reply == {"text": '{"a": "é"}', "input": 101, "output": 7, "schema_refused": False}
    [asked] = api.asked
    assert (asked.system, asked.prompt, asked.schema, asked.max_output) == ("Be brief.", "Héllo", SCHEMA, 300)
    assert asked.headers["Authorization"] == (None if backend == "ollama" else f"Bearer {KEY}-{backend}")


def test_a_local_server_needs_no_key_and_is_reached_without_the_proxy(api, ask):
    with scripted_api() as proxy:
        assert ask("openai:scripted", api.play("hi").url, {"http_proxy": proxy.url})["text"] == "hi"
    assert api.asked[0].headers["Authorization"] is None


def test_only_this_machine_counts_as_loopback():
    assert all(map(transport.is_loopback, ["localhost", "a.localhost", "127.0.0.2", "::1", "0.0.0.0"]))
    assert not any(map(transport.is_loopback, ["localhost.example.com", "127.0.0.1.example.com", "192.0.2.1"]))


@pytest.mark.parametrize(
    ("backend", "url", "address"),
    [
        ("openai", "", "https://api.openai.com/v1/chat/completions"),
        ("anthropic", "", "https://api.anthropic.com/v1/messages"),
        ("gemini", "", "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions"),
        ("openrouter", "", "https://openrouter.ai/api/v1/chat/completions"),
        ("openai", "http://h/v1/", "http://h/v1/chat/completions"),
        ("openai", "http://h/v1/chat/completions?api-version=1", "http://h/v1/chat/completions?api-version=1"),
        ("anthropic", "http://h/v1", "http://h/v1/messages"),
        ("ollama", "http://h/v1", "http://h/api/chat"),
        ("ollama", "http://h/api", "http://h/api/chat"),
    ],
)
def test_a_base_address_may_be_written_in_the_usual_ways(backend, url, address):
    assert apis.APIS[backend].address(url) == address


def test_ollama_is_found_through_its_own_variable(api, ask):
    assert ask("ollama:scripted", env={"OLLAMA_HOST": api.play("hi").url[len("http://") : -len("/v1")]})["text"] == "hi"
    assert list(map(apis.ollama_base, ["", ":1", "h"])) == [
        "http://127.0.0.1:11434",
        "http://127.0.0.1:1",
        "http://h:11434",
    ]


def test_strict_mode_is_asked_for_only_where_the_schema_qualifies(api, ask):
    loose = {**SCHEMA, "properties": {"a": {"type": "array", "items": {"anyOf": [{**SCHEMA, "required": []}]}}}}
    for schema in (SCHEMA, loose):
        ask("openai:scripted", api.url, schema=schema)
    assert [asked.body["response_format"]["json_schema"]["strict"] for asked in api.asked] == [True, False]


def test_the_output_limit_goes_by_the_name_that_the_server_takes(api, ask):
    official = shapes.openai_request(Turn("m", apis.APIS["openai"].address(""), max_output=9))
    assert official["max_completion_tokens"] == 9
    api.play(error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."), "hi")
    assert ask("openai:scripted", api.url)["text"] == "hi"
    assert [asked.body.get("max_completion_tokens") for asked in api.asked] == [None, 300]
    assert api.asked[1].schema == SCHEMA


@pytest.mark.parametrize("backend", SHAPES)
@pytest.mark.parametrize("refusal", [error(400, "unknown parameter"), error(500, "failed to parse grammar")])
def test_a_refused_schema_falls_back_to_plain_prompting(api, ask, backend, refusal):
    reply = ask(f"{backend}:scripted", api.play(refusal, "hi").url)
    assert (reply["text"], reply["schema_refused"]) == ("hi", True)
    assert [asked.schema for asked in api.asked] == [SCHEMA, None]


def numbered(count):
    return list(map(str, range(count)))


FIELD_SETS = {
    "none": [],
    "each type": [Param(f"field {n}", TYPES[n % len(TYPES)]) for n in range(MAX_FIELDS)],
    "bare names": [Param(name) for name in numbered(MAX_FIELDS)],
    "the most choices": [Param(name, choices=numbered(MAX_ENUM)) for name in numbered(MAX_FIELDS)],
    "too many choices": [Param(name, choices=numbered(300)) for name in numbered(MAX_FIELDS)],
    "quotation marks": [Param('size in "', choices=['3.5"', '5"'])],
}


@pytest.mark.parametrize("fields", FIELD_SETS)
@pytest.mark.parametrize("tools", [0, MAX_ENUM])
def test_the_schema_suits_openai_and_anthropic_for_any_card_and_fields(fields, tools):
    schema = action_schema(FIELD_SETS[fields], [Tool(name, params=FIELD_SETS["each type"]) for name in numbered(tools)])
    hold_to_openai(schema)
    hold_to_anthropic(schema)
    assert shapes.is_strict(schema)
    assert schema == action_schema(FIELD_SETS[fields], [Tool(name) for name in numbered(tools)])


def test_a_model_that_is_held_to_the_schema_writes_its_fields_before_it_can_call():
    schema = action_schema(FIELD_SETS["each type"], [Tool("expand")])
    assert list(schema["properties"]) == ["fields", "summary", "calls"]


def test_the_rules_for_schemas_can_fail():
    nullable = {str(n): {"type": ["string", "null"]} for n in range(17)}
    with pytest.raises(AssertionError):
        hold_to_anthropic({**SCHEMA, "properties": nullable, "required": list(nullable)})
    with pytest.raises(AssertionError):
        hold_to_openai({**SCHEMA, "required": []})


@pytest.mark.parametrize(
    ("model", "effort", "sent"),
    [
        *((f"{backend}:scripted", "low", "low") for backend in ("openai", "anthropic", "gemini", "openrouter")),
        ("anthropic:scripted", "", None),
        ("ollama:scripted", "low", False),
        ("ollama:scripted", "high", True),
        ("ollama:gpt-oss:scripted", "low", "low"),
    ],
)
def test_each_api_gets_the_effort_in_its_own_terms(api, model, effort, sent):
    assert ask_here(model, api.play("hi"), effort=effort)["text"] == "hi"
    assert api.asked[0].effort == sent


@pytest.mark.parametrize(
    ("backend", "failure", "sent"),
    [
        ("anthropic", error(400, "output_config.effort: not supported"), [("low", True), (None, True), (None, False)]),
        ("openai", error(400, "unknown parameter"), [("low", True), (None, True), (None, False)]),
        ("anthropic", error(400, "The compiled grammar is too large"), [("low", True), ("low", False), (None, False)]),
        (
            "openrouter",
            error(404, "No endpoints found that can handle the requested parameters."),
            [("low", True), (None, True), (None, False)],
        ),
        ("openai", error(400, "This model's maximum context length is 4096 tokens"), [("low", True)]),
        ("anthropic", error(400, "prompt is too long: 9000 tokens > 4096 maximum"), [("low", True)]),
        ("openai", error(400, "This model is only supported in v1/responses"), [("low", True)]),
    ],
)
def test_a_refused_request_loses_its_effort_before_its_schema_unless_the_cause_is_plain(api, backend, failure, sent):
    assert ask_here(f"{backend}:scripted", api.play(failure), effort="low")["code"] == "model_error"
    assert [(asked.effort, bool(asked.schema)) for asked in api.asked] == sent


def test_a_model_without_a_chat_endpoint_is_named_as_such(api):
    api.play(error(404, "This model is only supported in v1/responses and not in v1/chat/completions."))
    assert "Waterline uses Chat Completions" in ask_here("openai:scripted", api)["summary"]


def test_gemini_s_filter_is_a_refusal_with_its_reason(api):
    api.play(Raw(200, {"choices": [{"message": {"role": "assistant"}, "finish_reason": "content_filter: RECITATION"}]}))
    reply = ask_here("gemini:scripted", api)
    assert reply["code"] == "model_refused"
    assert "RECITATION" in reply["summary"]


@pytest.mark.parametrize(
    "raw", ["region is closed", json.dumps({"id": "x" * 300, "error": {"message": "region is closed"}})]
)
def test_openrouter_must_honour_the_schema_and_its_provider_s_cause_is_told(api, raw):
    api.play(error(404, "Provider returned error", metadata={"raw": raw}))
    assert "Provider returned error: region is closed" in ask_here("openrouter:scripted", api)["summary"]
    assert api.asked[0].body["provider"] == {"require_parameters": True}


def test_a_certificate_or_a_wrong_scheme_is_not_taken_for_a_model_that_is_down(api):
    untrusted = ssl.SSLCertVerificationError(1, "certificate verify failed")
    untrusted.verify_message = "self-signed certificate"
    failure = transport.unreachable(Turn("m", "https://127.0.0.1:1/v1"), untrusted)
    assert "self-signed certificate. To trust its issuer, set SSL_CERT_FILE" in failure.summary
    assert not failure.retry
    assert "http://" in ask_here("openai:scripted", api, url=api.url.replace("http:", "https:"), timeout=5)["summary"]


def test_a_reply_that_broke_its_schema_is_discarded_but_counted(api, ask):
    api.play(Say('{"a": 1}', "schema_enforcement_failed", usage=(50, 5)))
    assert ask("anthropic:scripted", api.url) == {"text": "", "schema_refused": True, "input": 50, "output": 5}
    assert len(api.asked) == 1


@pytest.mark.parametrize(
    ("backend", "say", "code", "words"),
    [
        *((backend, Say('{"a": "b', "cut"), "model_cut_off", "cut off") for backend in SHAPES),
        *((backend, Say("", "cut", thought="Hmm"), "model_cut_off", "reasoning") for backend in SHAPES),
        ("openai", Say('<think>maybe {"a": 1}', "cut"), "model_cut_off", "reasoning"),
        ("openai", Say("I cannot help", "refusal"), "model_refused", "I cannot help"),
        ("anthropic", Say("", "refusal"), "model_refused", "refused"),
        ("anthropic", Say("{", "model_context_window_exceeded"), "model_cut_off", "Lower --context"),
    ],
)
def test_a_bad_stop_names_its_cause_and_still_reports_the_tokens(api, ask, backend, say, code, words):
    reply = ask(f"{backend}:scripted", api.play(say._replace(usage=(50, 300))).url)
    assert (reply["code"], reply["retry"], reply["input"], reply["output"]) == (code, False, 50, 300)
    assert words in reply["summary"]


def test_thought_before_the_answer_and_a_cut_after_it_do_no_harm(api, ask):
    api.play(Say('<think>{"a": 0}</think>{"a": 1} and so', "cut"))
    assert ask("openai:scripted", api.url)["text"] == '{"a": 1} and so'


def test_thought_that_shows_only_in_the_total_is_counted(api, ask):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 212}
    api.play(Raw(200, {"choices": [{"message": {"content": [{"type": "text", "text": "hi"}]}}], "usage": usage}))
    assert ask("gemini:scripted", api.url) == {"text": "hi", "schema_refused": False, "input": 10, "output": 202}


@pytest.mark.parametrize(
    ("failure", "code", "words", "retry", "requests"),
    [
        (error(401, f"Incorrect API key provided: {KEY}"), "model_auth", "OPENAI_API_KEY", False, 1),
        (error(403, "x" * 225 + KEY), "model_auth", "403", False, 1),
        (Raw(400, [{"error": {"code": 400, "message": "API key not valid."}}]), "model_auth", "not valid", False, 1),
        (error(429, "Out of quota", code="insufficient_quota"), "model_error", "credit", False, 1),
        (error(200, "No credits", code=402), "model_error", "credit", False, 1),
        (Raw(404, {"error": "model 'scripted' not found"}), "model_error", "model's name", False, 1),
        (error(400, "exceeds the available context size"), "model_error", "--context", False, 1),
        (error(429, "Slow down", [("Retry-After", "3600")]), "model_error", "3600 s", True, 1),
        (error(500, "Broken", [("x-should-retry", "false")]), "model_error", "Broken", False, 1),
        (Raw(502, b"<h1>Bad gateway</h1>", NOW), "model_error", "Bad gateway", True, 4),
        (Raw(200, b"<html>a login page</html>"), "model_error", "--model-url", False, 1),
        (Raw(200, b'{"choi', [("Content-Length", 500)]), "model_unreachable", "broke off", True, 1),
    ],
)
def test_an_http_failure_names_its_cause_and_never_the_key(api, ask, failure, code, words, retry, requests):
    reply = ask("openai:scripted", api.play(failure).url, {"OPENAI_API_KEY": KEY}, schema=None)
    assert (reply["code"], reply["retry"], len(api.asked)) == (code, retry, requests)
    assert words in reply["summary"]


def test_a_busy_api_is_asked_again_no_sooner_than_it_says(api, ask):
    times = []
    steps = [error(429, "busy", [("Retry-After", "1")]), error(529, "busy", [("retry-after-ms", "10")]), "hi"]
    api.play(*(lambda asked, step=step: times.append(time.monotonic()) or step for step in steps))
    assert ask("anthropic:scripted", api.url)["text"] == "hi"
    assert times[1] - times[0] >= 1


def test_a_wait_may_be_given_as_a_date():
    assert 50 < transport.asked_wait({"Retry-After": email.utils.formatdate(time.time() + 90, usegmt=True)}) <= 90
    assert [transport.asked_wait({"Retry-After": text}) for text in ("soon", "-1", "nan", "")] == [None] * 4


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_never_followed(api, ask, status):
    with socket.create_server(("127.0.0.1", 0)) as other:
        api.play(Raw(status, headers=[("Location", f"http://127.0.0.1:{other.getsockname()[1]}/")]))
        assert "redirect" in ask("openai:scripted", api.url, {"OPENAI_API_KEY": KEY})["summary"]
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_a_model_that_is_not_running_or_is_silent_is_told_apart(ask):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert ask("ollama:scripted", url, timeout=0.3)["code"] == "timeout"
    reply = ask("ollama:scripted", url)
    assert (reply["code"], reply["retry"]) == ("model_unreachable", True)
    assert "Is it running?" in reply["summary"]


def test_a_reply_of_any_shape_gives_a_text_or_a_named_failure(api):
    rng = random.Random(5)
    keys = ["choices", "message", "content", "text", "type", "usage", "prompt_tokens", "error", "code", "refusal"]

    def anything(depth):
        if depth == 0 or rng.random() < 0.2:
            return rng.choice([None, True, -1, 7, 1.5, "", "text", "length", "\ud800"])
        if rng.random() < 0.3:
            return [anything(depth - 1) for _ in range(rng.randrange(3))]
        return {key: anything(depth - 1) for key in rng.sample(keys, 4)}

    api.play(lambda asked: Raw(rng.choice([200, 200, 200, 400, 500]), anything(4), NOW))
    for _ in range(150):
        reply = ask_model.take_turn({**REQUEST, "model": f"{rng.choice(SHAPES)}:scripted", "url": api.url})
        assert isinstance(reply["text"] if "text" in reply else reply["summary"], str)
        assert all(reply[key] is None or reply[key] > 0 for key in ("input", "output"))


def test_claude_runs_with_its_tools_and_attachments_off(tmp_path, ask):
    usage = {"input_tokens": 3, "cache_creation_input_tokens": 40, "output_tokens": 9}
    result = {"type": "result", "is_error": False, "result": "", "structured_output": {"a": "b"}, "usage": usage}
    claude = ScriptedProgram(tmp_path / "bin", "claude", f"print(json.dumps({result!r}))")
    reply = ask("claude:haiku", env=claude.env)
    assert reply == {"text": '{"a": "b"}', "schema_refused": False, "input": 43, "output": 9}
    [run] = claude.runs()
    after = dict(zip(run["args"], run["args"][1:]))
    assert {"-p", "--safe-mode", "--strict-mcp-config", "--disable-slash-commands"} <= set(run["args"])
    assert [after[flag] for flag in ("--tools", "--model", "--output-format")] == ["", "haiku", "json"]
    assert (json.loads(after["--json-schema"]), run["files"][after["--system-prompt-file"]]) == (SCHEMA, "Be brief.")
    assert (run["prompt"], run["folder"], run["env"]["CLAUDE_CODE_DISABLE_ATTACHMENTS"]) == ("Héllo", [], "1")


def test_claude_is_given_limits_and_one_that_has_no_effort_does_without(tmp_path, ask):
    source = """
if "--effort" in args:
    sys.exit("error: unknown option '--effort'")
print(json.dumps({"result": "hi"}))
"""
    claude = ScriptedProgram(tmp_path / "bin", "claude", source)
    assert ask("claude", env={**claude.env, "CLAUDE_CODE_EFFORT_LEVEL": "max"}, effort="low")["text"] == "hi"
    first, second = claude.runs()
    after = dict(zip(first["args"], first["args"][1:]))
    assert [after["--effort"], after["--max-turns"]] == ["low", "3"]
    assert [first["env"][f"CLAUDE_CODE_{name}"] for name in ("MAX_OUTPUT_TOKENS", "EFFORT_LEVEL")] == ["300", "low"]
    assert "--json-schema" in second["args"]


def test_llm_is_asked_again_without_a_schema_that_its_model_lacks(tmp_path, ask):
    source = """
if "--schema" in args:
    sys.exit("Error: Echo does not support schemas")
print(json.dumps([{"response": "hi", "input_tokens": 12, "output_tokens": 3}]))
"""
    llm = ScriptedProgram(tmp_path / "bin", "llm", source)
    assert ask("llm:echo", env=llm.env) == {"text": "hi", "schema_refused": True, "input": 12, "output": 3}
    run = llm.runs()[1]
    assert run["args"] == ["-m", "echo", "--no-log", "--no-stream", "--json", "-s", "Be brief."]
    assert (run["prompt"], run["folder"]) == ("Héllo", [])


def test_a_command_may_name_files_of_the_folder_that_it_does_not_run_in(tmp_path, ask):
    program = ScriptedProgram(tmp_path / "bin", "model", "print('hi')")
    (tmp_path / "my settings.txt").write_text("settings")
    reply = ask("command:bin/model 'my settings.txt' $(id)")
    assert reply == {"text": "hi\n", "schema_refused": False, "input": None, "output": None}
    [run] = program.runs()
    assert (list(run["files"].values()), run["args"][1]) == (["settings"], "$(id)")
    assert (run["prompt"], run["folder"]) == ("Be brief.\n\nHéllo", [])


CUT_CLAUDE = {"is_error": True, "result": "API Error: Claude's response exceeded the 300 output token maximum."}
CUT_LLM = [{"response": '{"a', "response_json": {"choices": [{"finish_reason": "length"}]}}]


@pytest.mark.parametrize(
    ("name", "source", "code", "words"),
    [
        ("claude", "print(json.dumps(dict(is_error=True, result='Please run /login')))", "model_auth", "/login"),
        ("claude", f"print(json.dumps({CUT_CLAUDE}))", "model_cut_off", "cut off"),
        ("claude", "print('Welcome!')", "model_error", "gave no answer: Welcome!"),
        ("llm", "sys.exit('Error: No key found')", "model_auth", "No key found"),
        ("llm", "sys.exit('Error: Connection error.')", "model_unreachable", "Is it running?"),
        ("llm", f"print(json.dumps({CUT_LLM}))", "model_cut_off", "cut off"),
        ("own", "sys.exit('x' * 99999 + os.environ['OWN_API_KEY'])", "model_error", "status 1"),
        ("own", "while True: print('x' * 99999); time.sleep(0.001)", "model_cut_off", "bytes"),
    ],
)
def test_a_failing_program_names_its_cause(tmp_path, ask, name, source, code, words):
    program = ScriptedProgram(tmp_path / "bin", name, source)
    reply = ask("command:own" if name == "own" else name, env={**program.env, "OWN_API_KEY": KEY})
    assert reply["code"] == code
    assert words in reply["summary"]
    assert not is_alive(program.runs()[0]["pid"])


@pytest.mark.parametrize(
    ("settings", "env", "words"),
    [
        (["gpt-5"], {}, "ollama:"),
        (["ollama"], {}, "name"),
        (["anthropic:x"], {}, "ANTHROPIC_API_KEY"),
        (["openai:x"], {"OPENAI_API_KEY": f"{KEY}\nmore"}, "line break"),
        (["openai:x", "localhost:8080"], {}, "http or https"),
        (["openai:x", f"http://me:{KEY}@127.0.0.1/v1"], {}, "password"),
        (["claude"], {}, "no program named claude"),
        (["llm", "http://127.0.0.1/v1"], {}, "no effect"),
        (["command:"], {}, "needs a program"),
        (["command:a 'b"], {}, "quotes"),
    ],
)
def test_settings_that_cannot_work_are_refused_in_one_line(tmp_path, settings, env, words):
    done = run_script("ask_model.py", "--check", *settings, cwd=tmp_path, env={"PATH": str(tmp_path), **env})
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr and KEY not in done.stderr


def test_checking_good_settings_asks_no_model(tmp_path, api):
    done = run_script("ask_model.py", "--check", "openai:scripted", api.url, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr, api.asked) == (0, "", "", [])


def test_a_request_that_is_not_one_gets_one_line(tmp_path):
    done = run_script("ask_model.py", cwd=tmp_path, stdin='{"model": 1}')
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
