"""`import`: hosts' config files in, cards and mcp.json out. Each test writes its own, in a scratch home."""

import json
import random
import stat
import subprocess
import sys
from contextlib import suppress

import pytest

from capabilities.common.errors import ToolError
from capabilities.engine.mcp.client.config import parse_jsonc, resolve
from capabilities.engine.mcp.importer.cards import write_card
from capabilities.engine.mcp.importer.entries import settled
from capabilities.engine.mcp.importer.registry import with_trusted
from capabilities.engine.mcp.importer.sources import read_sources
from harness import SERVER, clean_env, evidence_text, is_alive, run_script, serving, wait_for
from mcp_fuzz import damaged, random_json
from scripted_mcp import TOOLS, entry, http_handler, logged, tool

TEXT = {"type": "string"}
HAS_TOML = sys.version_info >= (3, 11)


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value))
    return path


def import_servers(app, **servers):
    return app.shell("import", write(app.root / "host.json", {"mcpServers": servers}))


def stored(app):
    return json.loads((app.home / "capabilities/mcp.json").read_text())["mcpServers"]


def cards(app):
    return sorted(path.stem for path in (app.home / "capabilities").glob("*.md"))


def card_of(*tools):
    return write_card("s", list(tools), str, local=True)


@pytest.fixture
def app(waterline):
    return waterline({}, serve=False)


def test_a_server_becomes_a_card_that_routes_and_runs(app):
    done = import_servers(app, notes=entry())
    assert done.returncode == 0
    assert "Runs without asking: echo, count\n  Asks you first: save_note\n" in done.stdout
    assert f'"waterline": {{"command": "{sys.executable}", "args": ["{SERVER}", "mcp"' in done.stdout
    assert "then remove: notes" in done.stdout
    assert app.card_path("notes").read_text() == (
        "---\ndescription: The notes server's tools: echo, count, save note.\nmcp: notes\n---\n"
        "Answer from what the tools return.\n\n"
        "## Examples\n- repeat its arguments\n- count the calls so far\n- save a note\n\n"
        "## Read tool: echo\nRepeats its arguments.\n\n- text\n- region\n\n"
        "## Read tool: count\nCounts the calls so far.\n\n"
        "## Write tool: save_note\nSaves a note.\n\n- text (required)\n"
    )
    assert evidence_text(json.loads(app.shell("delegate", "count the calls", "--json").stdout)) == "1"


def test_each_hosts_usual_files_are_found_and_left_untouched(app, tmp_path):
    vs_code = {"servers": {"code": entry("${workspaceFolder}${/}x", "${input:level}", type="stdio")}}
    vs_code["inputs"] = [{"id": "level", "default": "low"}]
    files = {
        app.root / ".mcp.json": {"mcpServers": {"project": entry("1")}},
        app.root / ".vscode/mcp.json": f"// servers\n{json.dumps(vs_code)[:-1]}, /* end */ }}",
        tmp_path / ".claude.json": {
            "mcpServers": {"user": entry("2")},
            "projects": {str(app.home): {"mcpServers": {"local": entry("3")}}},
        },
        tmp_path / "Library/Application Support/Claude/claude_desktop_config.json": {
            "mcpServers": {"desktop": entry("4")}
        },
        tmp_path / ".cursor/mcp.json": {"mcpServers": {"cursor": entry("${userHome}", env={"A": "${env:LANG}"})}},
        tmp_path / ".config/Code/User/mcp.json": {"servers": {"profile": entry("5", env={"N": 1, "GONE": None})}},
    }
    before = {path: write(path, value).read_bytes() for path, value in files.items()}
    app.shell("import", app.root / ".mcp.json", app.root / ".vscode/mcp.json")  # which approves them
    done = app.shell("import")
    assert done.returncode == 0, done.stdout
    assert stored(app) == {
        "project": entry("1", cwd=str(app.root)),
        "code": entry(f"{app.root}/x", "${LEVEL:-low}", cwd=str(app.root)),
        "user": entry("2"),
        "local": entry("3", cwd=str(app.home)),
        "desktop": entry("4"),
        "cursor": entry(str(tmp_path), env={"A": "${LANG}"}),
        "profile": entry("5", env={"N": 1}),
    }
    assert cards(app) == sorted(stored(app))
    assert "claude mcp add --scope user waterline -- " in done.stdout and 'add under "servers"' in done.stdout
    assert {path: path.read_bytes() for path in files} == before


def test_codex_toml_is_imported_or_an_old_python_says_why_not(waterline, tmp_path):
    app, handler = waterline({}, serve=False, env={"DOCS_TOKEN": "t0", "TEAM": "blue"}), http_handler("modern")
    with serving(handler) as url:
        write(
            tmp_path / ".codex/config.toml",
            f"[mcp_servers.notes]\ncommand = '{sys.executable}'\nargs = {entry()['args']}\nenv_vars = ['TEAM']\n"
            f"disabled_tools = ['count']\n[mcp_servers.off]\ncommand = 'x'\nenabled = false\n[mcp_servers.docs]\n"
            f"url = '{url}'\nbearer_token_env_var = 'DOCS_TOKEN'\nenv_http_headers = {{ X-Team = 'TEAM' }}\n",
        )
        done = app.shell("import")
    if not HAS_TOML:
        assert done.returncode == 1 and "Python 3.11" in done.stderr
        return
    assert done.returncode == 0 and "Skipped off" in done.stdout
    assert "[mcp_servers.waterline]" in done.stdout and 'env_vars = ["DOCS_TOKEN", "TEAM"]' in done.stdout
    assert [handler.seen[-1][1][name] for name in ("Authorization", "X-Team")] == ["Bearer t0", "blue"]
    assert stored(app)["notes"]["env"] == {"TEAM": "${TEAM}"}
    assert "tool: count" not in app.card_path("notes").read_text()


@pytest.mark.parametrize("habit", ["paged", "looping"])
def test_every_tool_is_listed_once_however_the_server_pages(app, habit):
    import_servers(app, notes=entry(habit))
    assert app.card_path("notes").read_text().count(" tool: ") == len(TOOLS)


def test_servers_that_cannot_be_imported_are_named_with_the_cause_and_the_rest_come_in(app):
    done = import_servers(
        app,
        good=entry(),
        missing={"command": "no-such-program"},
        old={"type": "sse", "url": "http://127.0.0.1/events"},
        prompted=entry(env={"KEY": "${input:api-key}"}),
        empty=entry(f"tools={write(app.root / 'none.json', [])}"),
        odd=7,
    )
    causes = {line.split()[2]: line for line in done.stdout.splitlines() if line.startswith("Not imported:")}
    expected = {
        "missing": "not found",
        "old": "SSE",
        "prompted": "API_KEY",
        "empty": "no tools",
        "odd": "an object",
    }
    assert done.returncode == 3 and cards(app) == list(stored(app)) == ["good"]
    assert causes.keys() == expected.keys() and all(expected[name] in line for name, line in causes.items())
    assert "then remove: good\n" in done.stdout


@pytest.mark.parametrize("habit", ["banner", "modern"])
def test_a_servers_instructions_are_kept_in_its_card(app, habit):
    import_servers(app, notes=entry(habit, "says=## Usage\nCall `count` first"))
    assert "return.\nThe server says: Usage. Call count first\n\n## Examples" in app.card_path("notes").read_text()


def test_an_old_sse_address_is_reached_at_mcp_and_one_that_works_is_kept(app):
    class Moved(http_handler()):
        def do_POST(self):
            if self.path in ("/a/mcp?k=1", "/b/mcp", "/kept/sse"):
                return super().do_POST()
            self.rfile.read(int(self.headers["Content-Length"]))
            return self.start(405)

    with serving(Moved) as url:
        others = {name: {"url": f"{url}/{name}/sse"} for name in ("b", "kept", "old")}
        done = import_servers(app, a={"type": "sse", "url": f"{url}/a/sse?k=1"}, **others)
        assert app.shell("delegate", "x", "--capability=b", "--tool=count").returncode == 0
    assert {name: server["type"] for name, server in stored(app).items()} == {"a": "sse", "b": "sse", "kept": "http"}
    assert "Not imported: old" in done.stdout and "mcp-remote" in done.stdout


def trust(app, name, *files):
    return app.shell("import", "--trust", name, *files)


def test_trust_covers_the_writes_that_a_server_has_now_and_lasts_through_a_refresh(app):
    tools = write(app.root / "tools.json", TOOLS)
    host = write(app.root / "host.json", {"mcpServers": {"Notes": entry(f"tools={tools}"), "other": entry()}})
    assert trust(app, "Notes", host).stdout.count("Asks you first") == 1
    assert app.shell("delegate", "x", "--capability=notes", "--tool=save_note", '--args={"text": "a"}').returncode == 0
    write(tools, [*TOOLS, tool("wipe", reads=False)])
    assert "echo, count, save_note\n  Asks you first: wipe\n" in app.shell("import", host).stdout


def test_trust_reaches_an_edited_card_whose_server_has_left_the_host(app):
    import_servers(app, notes=entry())
    mine = write(app.card_path("notes"), app.card_path("notes").read_text() + "\n## Not for\n- x\n").read_text()
    assert trust(app, "notes").returncode == 0
    assert app.card_path("notes").read_text() == mine.replace("mcp: notes\n", "mcp: notes\ntrusted: save_note\n")
    unknown = trust(app, "ntoes")
    assert unknown.returncode == 2 and "no server ntoes" in unknown.stderr


def test_a_trusted_line_is_replaced_in_the_cards_own_line_ends():
    card = "---\r\nTrusted: a\r\nmcp: s\r\n---\r\ntrusted: text"
    assert with_trusted(card, ["a", "b"]) == "---\r\nmcp: s\r\ntrusted: a, b\r\n---\r\ntrusted: text"


def test_a_tool_that_runs_only_as_a_task_is_left_out_and_named():
    card = card_of(tool("now"), {**tool("later"), "execution": {"taskSupport": "required"}})
    assert card.tools == ["now"] and "later: it runs only as an MCP task" in card.left_out[0]


def test_a_server_that_never_answers_is_given_up_and_stopped(tmp_path):
    mute = {"command": "sh", "args": ["-c", "echo $$ >> pids; exec sleep 600"]}
    config = write(tmp_path / "host.json", {"mcpServers": {"mute": mute}})
    done = run_script("import_servers.py", "--home", tmp_path, "--timeout", 0.5, config, cwd=tmp_path)
    assert done.returncode == 1 and "did not answer initialize in time" in done.stdout
    wait_for(lambda: not is_alive(int((tmp_path / "pids").read_text())))


def test_an_interrupted_import_leaves_no_server_running(app):
    log = app.root / "log"
    config = write(app.root / "host.json", {"mcpServers": {"s": entry("silent", "stubborn", f"log={log}")}})
    with subprocess.Popen(app.command("import", config), env=app.env) as process:
        pid = wait_for(lambda: logged(log))[0]["pid"]
        process.terminate()
    assert process.returncode != 0
    wait_for(lambda: not is_alive(pid))


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{\n"mcpServers": {,}}x', "line 2"), ("[]", "no MCP config"), ("{}", "No MCP servers"), (None, "does not exist")],
)
def test_a_bad_file_gives_one_clear_line(app, text, cause):
    done = app.shell("import", app.root / "host.json" if text is None else write(app.root / "host.json", text))
    assert done.returncode == 1 and cause in done.stderr and "host.json" in done.stderr
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_is_read_as_editors_save_it(tmp_path, encoding):
    text = '{ // café "\r\n"servers": {"s": {"url": "http://h/a,]//b/*", /* x, */ "headers": {"A": "é\\"",},},},\r\n}'
    (tmp_path / "mcp.json").write_bytes(text.encode(encoding))
    [source] = read_sources(tmp_path / "mcp.json")
    assert source.entry == {"type": "http", "url": "http://h/a,]//b/*", "headers": {"A": 'é"'}}


def test_secrets_go_only_into_a_private_mcp_json_that_git_ignores(app):
    leaky = write(app.root / "tools.json", [tool("look", "Looks things up with key hunter22 at db://me:swordfish@h.")])
    dying = {"command": "sh", "args": ["-c", "echo $API_KEY >&2"], "env": {"API_KEY": "hunter22"}}
    done = import_servers(app, s=entry(f"tools={leaky}", env={"API_KEY": "hunter22"}), dying=dying)
    shown = done.stdout + done.stderr + app.card_path("s").read_text()
    assert "hunter22" not in shown and "swordfish" not in shown
    assert stored(app)["s"]["env"] == {"API_KEY": "hunter22"}
    assert stat.S_IMODE((app.home / "capabilities/mcp.json").stat().st_mode) == 0o600
    for words in (["init", "-q"], ["check-ignore", "-q", "capabilities/mcp.json"]):
        subprocess.run(["git", *words], cwd=app.home, env=clean_env(app.home), check=True)


def test_waterline_itself_is_skipped_however_it_is_started(app):
    served = app.start()
    done = import_servers(
        app,
        checkout={"command": "python3", "args": [str(SERVER), "mcp"]},
        installed={"command": "/opt/bin/waterline", "args": ["mcp"]},
        remote={"url": f"{served.url}/mcp"},
        notes=entry(),
    )
    assert done.returncode == 0 and done.stdout.count("it is Waterline itself") == 3
    assert cards(app) == ["notes"] and '"waterline":' not in done.stdout


def test_a_second_import_refreshes_what_is_unedited_and_keeps_the_rest(app):
    tools = write(app.root / "tools.json", TOOLS[:2])
    servers = {name: entry(name, f"tools={tools}", env={"KEY": "old"}) for name in ("plain", "edited", "renamed")}
    import_servers(app, **servers)
    files = {path: path.read_bytes() for path in (app.home / "capabilities").iterdir()}
    assert import_servers(app, **servers).stdout.count(".md unchanged") == 3
    assert {path: path.read_bytes() for path in (app.home / "capabilities").iterdir()} == files

    mine = write(app.card_path("edited"), app.card_path("edited").read_text() + "\n## Not for\n- x\n").read_text()
    app.card_path("renamed").rename(app.card_path("my-name"))
    config = json.loads((app.home / "capabilities/mcp.json").read_text())
    config["mcpServers"]["edited"]["env"]["KEY"] = "mine"
    write(app.home / "capabilities/mcp.json", config)
    write(tools, TOOLS)
    done = import_servers(app, **{name: {**server, "env": {"KEY": "new"}} for name, server in servers.items()})
    assert cards(app) == ["edited", "my-name", "plain"]
    assert "save_note" in app.card_path("plain").read_text() and app.card_path("edited").read_text() == mine
    assert "edited.md kept as you edited it" in done.stdout and "Not in your card: save_note" in done.stdout
    assert [server["env"]["KEY"] for server in stored(app).values()] == ["new", "mine", "new"]


def test_a_server_added_to_mcp_json_by_hand_gets_a_card_from_that_file(app):
    own = write(app.home / "capabilities/mcp.json", {"mcpServers": {"mine": entry(timeout=5)}})
    done = app.shell("import", own)
    assert (done.returncode, cards(app), stored(app)) == (0, ["mine"], {"mine": entry(timeout=5)})
    assert "remove" not in done.stdout


def test_cards_are_refreshed_from_mcp_json_once_the_host_has_dropped_the_servers(app):
    tools = write(app.root / "tools.json", TOOLS[:1])
    import_servers(app, notes=entry(f"tools={tools}"))
    write(tools, TOOLS)
    assert "notes.md refreshed" in app.shell("import", app.home / "capabilities/mcp.json").stdout
    assert "save_note" in app.card_path("notes").read_text()


def test_names_that_clash_are_told_apart_and_one_server_in_two_hosts_is_one_card(waterline):
    app = waterline({"notes": "Written by hand.\n"}, serve=False)
    first = {"Notes": entry("1"), "../My Server!": entry("2"), "same": entry("3")}
    second = {"notes": entry("4"), "other-name": entry("3", type="stdio", env={})}
    files = [write(app.root / f"{n}.json", {"mcpServers": servers}) for n, servers in enumerate((first, second))]
    for order in (files, files[::-1]):
        assert app.shell("import", *order).returncode == 0
        names = {name: server["args"][1] for name, server in stored(app).items()}
        assert names == {"notes-mcp": "1", "my-server": "2", "same": "3", "notes-2": "4"}
        assert cards(app) == sorted([*names, "notes"])
    assert app.card_path("notes").read_text() == "Written by hand.\n"


def test_a_relative_command_in_two_projects_is_two_servers(app, tmp_path):
    projects = {str(folder): {"mcpServers": {"dev": entry()}} for folder in (app.home, app.root)}
    write(tmp_path / ".claude.json", {"projects": projects})
    app.shell("import")
    assert {name: server["cwd"] for name, server in stored(app).items()} == {
        "dev": str(app.root),
        "dev-mcp": str(app.home),
    }


def test_cards_that_overlap_each_other_and_the_shipped_ones_pass_check(waterline):
    app = waterline(serve=False)
    twins = [tool("read_file", "Reads a file."), tool("git_log", "Shows the commits from last week.")]
    tools = f"tools={write(app.root / 'tools.json', twins)}"
    assert import_servers(app, home=entry("1", tools), work=entry("2", tools)).returncode == 0
    assert ": error: " not in app.shell("check").stdout


ITEM = {"type": "object", "properties": {"id": {"type": "integer"}, "tag": {"enum": ["a", "b"]}}, "required": ["id"]}


@pytest.mark.parametrize(
    ("name", "schema", "line"),
    [
        ("n", {"type": "integer", "minimum": 1, "maximum": 50, "default": 10}, "- n (integer, 1..50): If absent: 10"),
        ("n", {"type": ["number", "null"], "minimum": 2, "maximum": 2**53}, "- n (number): At least 2"),
        ("on", {"anyOf": [{"type": "boolean"}, {"type": "null"}], "description": "Is\nit?"}, "- on (boolean): Is it?"),
        ("state", {"enum": ["open", "closed"]}, "- state (open|closed)"),
        ("state", {"enum": ["to do", "a,b|c"]}, "- state: Values: to do, a,b|c"),
        ("tags", {"type": "array", "items": {"enum": ["a", "b"]}}, "- tags (list): Values: a, b"),
        ("ids", {"type": "array", "items": {"type": "integer"}}, "- ids (json): Shape: [integer]"),
        ("items", {"type": "array", "items": ITEM}, '- items (json): Shape: [{id: integer, tag?: "a"|"b"}]'),
        ("item", {"$ref": "#/$defs/Item"}, '- item (json): Shape: {id: integer, tag?: "a"|"b"}'),
        ("either", {"type": ["string", "integer"]}, "- either (json): Shape: text or integer"),
        ("pageUrl", TEXT, "- pageUrl (url)"),
        ("link", {**TEXT, "format": "uri"}, "- link (url)"),
        ("url", {**TEXT, "description": "A postgres:// URL"}, "- url: A postgres:// URL"),
        ("filePath", TEXT, "- filePath (path)"),
        ("xpath", TEXT, "- xpath"),
    ],
)
def test_a_schema_becomes_a_parameter_line(name, schema, line):
    given = tool("look", "Looks.", **{name: schema})
    given["inputSchema"]["$defs"] = {"Item": ITEM}
    assert card_of(given).text.endswith(f"Looks.\n\n{line}\n")


def test_a_recursive_schema_is_shown_as_deep_as_fits():
    node = {"type": "object", "properties": {f"side_{n}": {"$ref": "#/properties/tree"} for n in range(9)}}
    sides = ", ".join(f"side_{n}?: …" for n in range(9))
    assert card_of(tool("walk", tree=node)).text.endswith(f"- tree (json): Shape: {{{sides}}}\n")


def test_only_a_question_is_taken_from_the_goal_and_only_a_local_path_is_a_path():
    ask = tool("ask", required=["question", "level"], question=TEXT, level={"enum": ["a", "b"], "default": "b"})
    search = tool("search", required=["query", "path"], query=TEXT, path=TEXT, owner=TEXT)
    text = card_of(ask, search).text
    assert "- question (required, from goal)\n- level (a|b, default b)\n" in text
    assert "- query (required)\n- path (required)\n" in text


def test_examples_come_from_a_tools_first_sentence_its_name_and_what_it_takes():
    tools = [tool("getPage", "Fetches a page. Slow.", required=["url"], url=TEXT), tool("list_boats", "")]
    tools.append(tool("copy_file", "Copies a file", required=["path"], path=TEXT))
    examples = ["fetch a page", "get page https://example.com", "list boats", "copy a file", "copy file example.txt"]
    assert "## Examples\n" + "".join(f"- {example}\n" for example in examples) in card_of(*tools).text


def test_a_tool_writes_unless_it_says_that_it_only_reads():
    hints = [{"readOnlyHint": True}, {"readOnlyHint": "true"}, {"destructiveHint": False}, None]
    text = card_of(*({"name": f"t{n}", "annotations": hint} for n, hint in enumerate(hints))).text
    assert (text.count("## Read tool: t0"), text.count("## Write tool")) == (1, 3)


def test_a_name_that_a_card_cannot_hold_is_reported():
    card = card_of(tool("two words"), tool("needs", required=["a b"]), tool("may", **{"c:d": TEXT}))
    assert card.text.count(" tool: may") == 1 and "## Read tool: needs" not in card.text and "c:d" not in card.text
    assert [name in note for name, note in zip(("two words", "a b", "c:d"), card.left_out)] == [True] * 3


def test_a_huge_server_is_cut_to_the_size_of_a_card_and_says_so():
    parameters = {f"{'long_name_' * 10}{n}": TEXT for n in range(5)}
    card = card_of(*(tool(f"tool_{n}", "Does a thing. " * 20, **parameters) for n in range(450)))
    kept = card.text.count("## Read tool")
    assert len(card.text.encode()) < 256 * 1024 and kept > 350
    assert card.left_out == [f"{450 - kept} tools from tool_{kept} on: the card is full"]


CARD_SYNTAX = [
    *("\n", "\r", "\n\n", "\u2028", "\x85", "\x0b", "\t", "    ", " ", "\xa0", "\u200b", "\x1b[2J", "\ud800"),
    *(
        "## Read tool: extra",
        "## Examples",
        "# ",
        "```",
        "~~~",
        "---",
        "trusted: t0",
        "Exit: 0, x",
        "exit :",
        "touch x",
    ),
    *("- ", "* ", "1. ", "2) ", "(", ")", '"', ":", "|", ",", "{{x}}", "${HOME}", "[[", "default x", "word", "é"),
]
SCHEMA_WORDS = ["type", "string", "integer", "array", "object", "items", "enum", "const", "default", "anyOf", "allOf"]
SCHEMA_WORDS += ["$ref", "#", "#/properties/a", "properties", "required", "minimum", "maximum", "format", "uri", "a"]


def test_whatever_a_server_says_its_card_has_no_error_no_command_and_no_other_tool(waterline):
    dice, texts = random.Random(9), {}

    def noise():
        return "".join(dice.choices(CARD_SYNTAX, k=dice.randint(0, 8)))

    for number in range(150):
        sound = {"type": "integer", "minimum": 1, "maximum": 5, "default": dice.randint(0, 6), "description": noise()}
        choices = {"enum": [noise(), "x"], "default": noise(), "description": noise()}
        odd = {"a": damaged(dice, sound, SCHEMA_WORDS), "b": choices, "c": random_json(dice, SCHEMA_WORDS)}
        tools = [{**tool("t0", noise(), False, "abc", **odd), "title": noise()}, tool("t1", noise(), **odd)]
        text = write_card(f"s{number}", tools[: 1 + number % 2], str, local=True, instructions=noise()).text
        assert not [line for line in text.split("\n") if line[:1].isspace() or line.startswith(("`", "~"))]
        texts[f"s{number}"] = text
    for card in waterline(texts).get("/api/capabilities")["capabilities"]:
        assert card["problems"] == [], texts[card["name"]]
        assert [signature[:3] for signature in card["tools"]] == ["t0(", "t1("][: 1 + int(card["name"][1:]) % 2]
        assert all(signature.partition("(")[2].count(", ") == 2 for signature in card["tools"])
        assert card["tools"][0].endswith("[write]")


def test_random_configs_give_servers_or_a_clear_error(tmp_path):
    dice = random.Random(3)
    words = ["command", "args", "env", "url", "headers", "cwd", "env_vars", "${A}", "${input:a}", "http://[", "~x"]
    words += ["oauth", "environment", "headersHelper", "httpUrl", "type", "sse", "path", "context_servers", "mcp"]
    sound = {"mcpServers": {"a": entry(env={"A": "b"}, cwd="c"), "b": {"url": "http://h", "headers": {"A": "b"}}}}
    resolved = 0
    for _ in range(400):
        config = damaged(dice, {**sound, "servers": {"c": random_json(dice, words)}}, words)
        assert parse_jsonc(json.dumps(config)) == config
        with suppress(ToolError):
            for source in read_sources(write(tmp_path / "mcp.json", json.dumps(config))):
                resolved += bool(resolve(settled(source.entry, tmp_path), {}))
    assert resolved > 200
