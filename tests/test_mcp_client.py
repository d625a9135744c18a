"""The downstream client on its own: a real holder, real `call` processes, and scripted servers."""

import base64
import http.server
import json
import os
import random
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from capabilities.engine.mcp.client.results import result_text
from capabilities.engine.mcp.client.stdio import messages_in
from capabilities.engine.mcp.client.streamable import events
from harness import TOOLS, clean_env, is_alive, run_script, serving, wait_for
from mcp_fuzz import random_json
from scripted_mcp import entry, http_handler, logged, text_result

CLIENT = [sys.executable, str(TOOLS / "mcp_client.py")]
NEVER_REACHED, LINK_BROKE = 69, 75


class Holder:
    def __init__(self, folder, servers, env):
        self.folder, self.config = folder, folder / "mcp.json"
        self.configure(servers)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(
            [*CLIENT, "hold", self.config], cwd=folder, env=clean_env(folder, **env), text=True, **pipes
        )
        self.socket = self.process.stdout.readline().strip()
        self.errors = None

    def configure(self, servers):
        self.config.write_text(json.dumps({"mcpServers": servers}))

    def call(self, tool, server="s", **arguments):
        words = ["call", self.socket, server, tool]
        return run_script("mcp_client.py", *words, cwd=self.folder, stdin=json.dumps(arguments))

    def text(self, tool, server="s", **arguments):
        done = self.call(tool, server, **arguments)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def begin(self, tool):
        """A call that is left running."""
        return subprocess.Popen([*CLIENT, "call", self.socket, "s", tool], stdin=subprocess.DEVNULL)

    def stop(self):
        if self.errors is None:
            self.errors = self.process.communicate(timeout=30)[1]


@pytest.fixture
def hold(tmp_path):
    """Starts a holder whose server `s` has the given entry."""
    made = []

    def make(server, env=None, **others):
        made.append(Holder(tmp_path, {"s": server, **others}, env or {}))
        return made[-1]

    yield make
    for holder in made:
        holder.stop()
        assert holder.errors == ""


def kill(process):
    process.kill()
    process.wait()


def answering(status, **headers):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

    return Handler


@pytest.mark.parametrize("habits", ["", "modern", "banner", "silent", "brittle", "modern slow"])
def test_a_server_of_any_habit_is_reached_and_keeps_its_state(hold, habits):
    holder = hold(entry(*habits.split()))
    assert [holder.text("count"), holder.text("count")] == ["1", "2"]


def test_text_is_utf8_both_ways_in_any_locale(hold):
    holder = hold(entry(), env={"LANG": "C", "PYTHONIOENCODING": "cp1252"})
    assert holder.text("echo", text="Zoë 🌊\n") == '{"text": "Zoë 🌊\\n"}'


def test_a_server_sees_basic_variables_and_its_own_only(hold, tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/vars").write_text('# comment\nexport FROM_FILE="a b"\nPORT=1 # overridden\n')
    env = {"TOKEN": "${GIVEN}", "LEVEL": "${ABSENT:-low}", "PORT": 80, "OPTIONAL": "${ABSENT}", "NOTHING": None}
    server = entry("${env:GIVEN}", env=env, cwd="work", envFile="vars")
    seen = json.loads(hold(server, env={"GIVEN": "abc", "OPENAI_API_KEY": "not-for-servers"}).text("environment"))
    assert (seen.pop("cwd"), seen.pop("argv")[1:]) == (str(tmp_path / "work"), ["abc"])
    seen.pop("__CF_USER_TEXT_ENCODING", None)  # macOS adds it to every process
    assert seen == clean_env(tmp_path, TOKEN="abc", LEVEL="low", PORT="80", FROM_FILE="a b")


def test_a_server_that_dies_in_a_reply_is_reported_and_restarted_but_the_call_is_not_replayed(hold, tmp_path):
    holder = hold(entry(f"log={tmp_path}/log"))
    child = int(holder.text("spawn"))  # it holds the server's pipes open
    died = holder.call("die")
    assert (died.returncode, died.stdout) == (LINK_BROKE, "")
    assert "status 7" in died.stderr and "FATAL: out of cheese" in died.stderr
    assert holder.text("count") == "1"
    assert [call["params"]["name"] for call in logged(tmp_path / "log", "tools/call")] == ["spawn", "die", "count"]
    wait_for(lambda: not is_alive(child))


def test_a_server_that_died_while_idle_is_restarted_without_an_error(hold):
    holder = hold(entry())
    first = int(holder.text("pid"))
    os.kill(first, 9)
    wait_for(lambda: not is_alive(first))
    assert int(holder.text("pid")) != first


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ({"command": "no-such-program"}, "no-such-program was not found"),
        ({"command": "sh", "args": ["-c", "echo bad key $KEY >&2"], "env": {"KEY": "hunter22"}}, "bad key ***"),
        ({"command": "sh", "args": ["-c", "exit 1"], "env": {"KEY": "${MY_KEY}"}}, "Not set: MY_KEY"),
        ({"command": "sh", "cwd": "gone"}, "gone does not exist"),
        ({"command": "sh", "args": "-c true"}, '"args" must be a list'),
        ({"url": "${ENDPOINT}/mcp"}, "needs the variable ENDPOINT"),
        ({"url": "file:///mcp"}, "http or https"),
        ({"type": "sse", "url": "http://127.0.0.1/events"}, "mcp-remote"),
        ("npx server", 'neither a "command" nor a "url"'),
    ],
)
def test_a_server_that_cannot_start_says_why_and_the_others_work(hold, broken, cause):
    holder = hold(entry(), broken=broken)
    failed = holder.call("count", "broken")
    assert failed.returncode == NEVER_REACHED and cause in failed.stderr and "broken" in failed.stderr
    assert holder.text("count") == "1"


def test_an_edit_of_the_config_restarts_only_the_server_that_changed(hold):
    holder = hold(entry(), same=entry(), dropped=entry())
    before = {name: int(holder.text("pid", name)) for name in ("s", "same", "dropped")}
    holder.configure({"s": entry("banner"), "same": entry()})
    assert int(holder.text("pid")) != before["s"] and int(holder.text("pid", "same")) == before["same"]
    assert "no server of that name" in holder.call("pid", "dropped").stderr
    wait_for(lambda: not is_alive(before["s"]) and not is_alive(before["dropped"]))
    holder.config.write_text('{"mcpServers": {\n"s": }')
    assert "line 2" in holder.call("pid").stderr


def test_a_failed_tool_and_a_refused_call_exit_with_1(hold):
    holder = hold(entry())
    failed = holder.call("give", result={**text_result("No such ticket"), "isError": True})
    assert (failed.returncode, failed.stdout, failed.stderr) == (1, "", "No such ticket\n")
    long = holder.call("give", result={**text_result("Timed out.\n" + "log line\n" * 200 + "end"), "isError": True})
    assert long.stderr.startswith("Timed out.") and long.stdout.endswith("end")
    refused = holder.call("unknown")
    assert refused.returncode == 1 and "Unknown tool: unknown" in refused.stderr


def test_a_flood_on_standard_error_and_a_large_argument_block_nothing(hold):
    assert len(hold(entry()).text("shout", text="x" * 300_000)) > 300_000


def test_a_servers_ping_is_answered_and_its_other_requests_are_refused(hold):
    holder = hold(entry())
    assert json.loads(holder.text("ask", method="ping"))["result"] == {}
    assert json.loads(holder.text("ask", method="sampling/createMessage"))["error"]["code"] == -32601


def test_a_call_is_repeated_with_the_servers_state_but_a_question_is_an_error(hold):
    holder = hold(entry("modern"))
    assert holder.text("twice") == "halfway"
    asked = holder.call("give", result={"resultType": "input_required", "inputRequests": {"a": {}}})
    assert asked.returncode == 1 and "cannot relay" in asked.stderr


def test_calls_at_once_each_get_their_own_answer_from_one_server(hold):
    holder = hold(entry())
    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(lambda _: holder.text("count"), range(6))) == list("123456")


def test_a_slow_call_holds_up_no_other_and_killing_it_cancels_it(hold, tmp_path):
    log = tmp_path / "log"
    holder = hold(entry(f"log={log}"))
    running = holder.begin("sleep")
    sent = wait_for(lambda: logged(log, "tools/call"))[0]
    assert holder.text("count") == "1"
    kill(running)
    assert wait_for(lambda: logged(log, "notifications/cancelled"))[0]["params"]["requestId"] == sent["id"]
    assert holder.text("count") == "2"


def test_an_edit_of_the_config_lets_a_call_finish_on_the_old_server(hold, tmp_path):
    holder = hold(entry(f"log={tmp_path}/log"))
    running = holder.begin("sleep")
    old = wait_for(lambda: logged(tmp_path / "log", "tools/call"))[0]["pid"]
    holder.configure({"s": entry()})
    assert int(holder.text("pid")) != old
    assert is_alive(old) and running.poll() is None
    kill(running)
    wait_for(lambda: not is_alive(old))


def test_results_that_nobody_asked_for_are_not_kept(hold):
    holder = hold(entry())
    holder.text("flood", megabytes=100)
    kilobytes = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(holder.process.pid)]))
    assert kilobytes < 80_000


def test_a_tool_that_the_server_has_dropped_is_named_as_such(hold):
    holder = hold(entry())
    holder.text("change")
    assert "no longer has the tool unknown" in holder.call("unknown").stderr


def test_a_server_that_is_stuck_in_a_cancelled_call_is_replaced(hold, tmp_path):
    holder = hold(entry("serial", f"log={tmp_path}/log"))
    running = holder.begin("sleep")
    stuck = wait_for(lambda: logged(tmp_path / "log", "tools/call"))[0]["pid"]
    kill(running)
    assert holder.text("count") == "1"
    wait_for(lambda: not is_alive(stuck))


@pytest.mark.parametrize("ending", ["end of input", "SIGTERM"])
def test_the_holder_leaves_no_process_and_no_socket(hold, ending):
    holder = hold(entry("stubborn"))
    pids = [int(holder.text("pid")), int(holder.text("spawn"))]
    assert stat.S_IMODE(os.stat(os.path.dirname(holder.socket)).st_mode) == 0o700
    if ending == "SIGTERM":
        holder.process.terminate()
        holder.process.wait(30)
    holder.stop()
    wait_for(lambda: not any(map(is_alive, pids)))
    assert not os.path.exists(os.path.dirname(holder.socket))
    assert holder.call("count").returncode == NEVER_REACHED


def test_a_temporary_folder_too_long_for_a_socket_is_not_used(hold, tmp_path):
    (folder := tmp_path / ("x" * 120)).mkdir()
    assert hold(entry(), env={"TMPDIR": str(folder)}).text("count") == "1"


@pytest.mark.parametrize("habits", ["", "stream"])
def test_legacy_http_keeps_a_session_renews_a_lost_one_and_ends_it(hold, habits):
    handler = http_handler(*habits.split())
    with serving(handler) as url:
        holder = hold({"url": url, "headers": {"Authorization": "Bearer ${TOKEN}"}}, env={"TOKEN": "t0"})
        assert holder.text("count") == "1"
        handler.sessions.clear()
        assert holder.text("count") == "2"
        holder.stop()
    verb, headers, _ = handler.seen[-1]
    assert verb == "DELETE" and {headers["Mcp-Session-Id"]} == handler.sessions
    assert handler.seen[-2][1]["MCP-Protocol-Version"] == "2025-06-18"
    assert {headers["Authorization"] for _, headers, _ in handler.seen} == {"Bearer t0"}


def test_a_request_inside_an_event_stream_is_answered(hold):
    with serving(http_handler("stream")) as url:
        assert json.loads(hold({"url": url}).text("ask", method="ping"))["result"] == {}


def test_modern_http_repeats_the_method_the_name_and_marked_arguments_in_headers(hold):
    handler = http_handler("modern")
    with serving(handler) as url:
        hold({"url": url}).text("echo", region="Zürich", text="no header")
    assert {name.lower(): value for name, value in handler.seen[-1][1].items() if name.lower().startswith("mcp")} == {
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": "echo",
        "mcp-param-region": f"=?base64?{base64.b64encode('Zürich'.encode()).decode()}?=",
    }


@pytest.mark.parametrize("habits", ["", "modern"])
def test_cancelling_over_http_hangs_up_and_tells_a_legacy_server(hold, habits):
    handler = http_handler(*habits.split())
    with serving(handler) as url:
        holder = hold({"url": url})
        running = holder.begin("sleep")
        wait_for(lambda: any(body.get("method") == "tools/call" for _, _, body in handler.seen))
        kill(running)
        wait_for(lambda: any(verb == "hung up" for verb, _, _ in handler.seen))
        assert holder.text("count") == "1"
    assert any(body.get("method") == "notifications/cancelled" for _, _, body in handler.seen) == (not habits)


def test_a_dropped_connection_is_an_unknown_outcome_and_a_refused_one_is_not(hold):
    with serving(http_handler()) as url:
        holder = hold({"url": url})
        assert holder.call("die").returncode == LINK_BROKE
    down = holder.call("count")
    assert down.returncode == NEVER_REACHED and "cannot be reached" in down.stderr


@pytest.mark.parametrize(
    ("status", "advice"), [(401, "needs a login"), (403, "allows this"), (400, "SSE"), (405, "SSE"), (503, "HTTP 503")]
)
def test_an_http_refusal_names_the_cause(hold, status, advice):
    with serving(answering(status)) as url:
        failed = hold({"url": url + "/mcp?key=hunter22"}).call("count")
    assert failed.returncode == NEVER_REACHED and advice in failed.stderr and "hunter22" not in failed.stderr


def test_a_helpers_headers_are_sent_renewed_and_never_shown(hold, tmp_path):
    class Guarded(http_handler()):
        key = "first-key"

        def answer(self, request, headers):
            if self.headers["X-Key"] != self.key:
                return self.start(401)
            return super().answer(request, headers)

    (tmp_path / "key").write_text("first-key")
    with serving(Guarded) as url:
        holder = hold({"url": url, "headersHelper": """printf '{"X-Key": "%s"}' "$(cat $FILE)" """}, {"FILE": "key"})
        assert holder.text("echo", text="first-key") == '{"text": "***"}'
        Guarded.key = "second-key"
        assert '"headersHelper"' in holder.call("count").stderr
        (tmp_path / "key").write_text("second-key")
        assert holder.text("count") == "1"


def test_a_redirect_is_followed_within_the_site_and_never_out_of_it(hold):
    class Slashed(http_handler()):
        def do_POST(self):
            (super().do_POST if self.path == "/mcp/" else lambda: answering(307, Location="/mcp/").do_POST(self))()

    elsewhere = http_handler()
    with serving(Slashed) as url, serving(elsewhere) as other, serving(answering(307, Location=other)) as away:
        holder = hold({"url": url + "/mcp"}, away={"url": away, "headers": {"Authorization": "Bearer t0"}})
        assert holder.text("count") == "1"
        assert f"redirects to {other}" in holder.call("count", "away").stderr
    assert elsewhere.seen == []


def test_a_stream_that_the_server_cuts_is_resumed_from_its_last_event(hold):
    class Polled(http_handler("stream")):
        def answer(self, request, headers):
            if request["method"] != "tools/call":
                return super().answer(request, headers)
            self.start(200, Content_Type="text/event-stream")
            return self.wfile.write(b"id: %d\nretry: 10\ndata:\n\n" % request["id"])

        def do_GET(self):
            self.start(200, Content_Type="text/event-stream")
            self.send_event({"id": int(self.headers["Last-Event-ID"]), "result": text_result("resumed")})

    with serving(Polled) as url:
        assert hold({"url": url}).text("count") == "resumed"


PNG = base64.b64encode(b"\x89PNG" + bytes(1996)).decode()


@pytest.mark.parametrize(
    ("block", "text"),
    [
        ({"type": "text", "text": " a\r\nb\n"}, " a\r\nb\n"),
        ({"type": "image", "data": PNG, "mimeType": "image/png"}, "[image: 2,000 bytes of image/png]"),
        ({"type": "audio", "data": "AAA", "mimeType": "audio/wav"}, "[audio: 2 bytes of audio/wav]"),
        ({"type": "resource_link", "uri": "demo://1", "name": "One"}, "[link: demo://1] One"),
        ({"type": "resource", "resource": {"uri": "demo://2", "text": "two"}}, "[resource demo://2]\ntwo"),
        ({"type": "resource", "resource": {"uri": "demo://3", "blob": "dGhyZWU="}}, "[resource demo://3]\nthree"),
        ({"type": "resource", "resource": {"uri": "d:4", "blob": PNG}}, "[resource d:4: 2,000 bytes of binary data]"),
        ({"type": "hologram", "size": 3}, '{"type": "hologram", "size": 3}'),
    ],
)
def test_each_kind_of_content_is_kept_or_described(block, text):
    assert result_text({"content": [block]}) == text


@pytest.mark.parametrize(
    ("text", "structured", "stored"),
    [
        ("It is warm.", {"celsius": 24}, 'It is warm.\n{"celsius": 24}'),
        ('{ "celsius": 24 }', {"celsius": 24}, '{ "celsius": 24 }'),
        ("warm", {"result": "warm"}, "warm"),
        ("", {"rows": []}, '{"rows": []}'),
    ],
)
def test_structured_content_is_stored_unless_it_repeats_the_text(text, structured, stored):
    assert result_text({**text_result(text), "structuredContent": structured}) == stored


def test_random_results_and_streams_never_crash_the_readers():
    dice = random.Random(4)
    words = ["type", "text", "image", "resource", "resource_link", "data", "blob", "uri", "result"]
    pieces = [b"data:", b"data: {", b"}", b'"result":1', b"\n", b"\r\n", b":", b"id", b"\xff", b"[" * 2000]
    for _ in range(3000):
        assert isinstance(result_text({key: random_json(dice, words) for key in ("content", "structuredContent")}), str)
        stream = b"".join(dice.choices(pieces, k=12))
        for event in events(stream.splitlines(keepends=True)):
            assert all(isinstance(message, dict) for message in messages_in(event.get(b"data", b"")))
