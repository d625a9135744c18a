"""What `import` makes of each host's files, and which of their servers it must not start. All in a scratch home."""

import json
import os
import pty
import subprocess
import sys

import pytest

from capabilities.engine.mcp.client.config import resolve
from capabilities.engine.mcp.importer.advice import how_to_add
from capabilities.engine.mcp.importer.entries import offers
from capabilities.engine.mcp.importer.hosts import usual_files
from capabilities.engine.mcp.importer.sources import read_sources
from harness import evidence_text
from scripted_mcp import entry

RUN = {"command": "run"}
URL = "https://example.com/mcp"


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value))
    return path


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current folder of this process, whose home is `tmp_path` and which has no other variables."""
    (tmp_path / "project").mkdir()
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def found():
    return {source.name: source for file in usual_files() if file.exists() for source in read_sources(file)}


def verdicts():
    return {name: source.skip or source.problem or source.is_approved for name, source in found().items()}


@pytest.mark.parametrize(
    ("file", "config", "expected"),
    [
        (
            ".gemini/settings.json",
            {"mcpServers": {"s": {"httpUrl": URL, "headers": {"K": "$KEY ${B}"}, "excludeTools": ["a"]}}},
            {"type": "http", "url": URL, "headers": {"K": "${KEY} ${B}"}, "disabled_tools": ["a"]},
        ),
        (
            "project/.gemini/settings.json",
            {"mcpServers": {"s": {**RUN, "includeTools": ["a"], "trust": True}}, "mcp": {"allowed": ["s"]}},
            {**RUN, "enabled_tools": ["a"]},
        ),
        (
            ".codeium/windsurf/mcp_config.json",
            {"mcpServers": {"s": {"serverUrl": URL, "disabledTools": ["a"], "headers": {"K": "$a ${env:KEY}"}}}},
            {"type": "http", "url": URL, "headers": {"K": "$a ${KEY}"}, "disabled_tools": ["a"]},
        ),
        (
            ".config/opencode/opencode.json",
            {"mcp": {"s": {"type": "local", "command": ["run", "x"], "environment": {"K": "{env:KEY}"}}}},
            {**RUN, "args": ["x"], "env": {"K": "${KEY}"}},
        ),
        (
            "project/opencode.jsonc",
            {"mcp": {"servers": {"s": {"type": "remote", "url": URL, "oauth": {"client_id": "c", "scope": "a b"}}}}},
            {"type": "http", "url": URL, "oauth": {"clientId": "c", "scopes": "a b"}},
        ),
        (
            ".config/zed/settings.json",
            {"context_servers": {"s": {"command": {"path": "run", "args": ["x"], "env": {"K": "v"}}}}},
            {**RUN, "args": ["x"], "env": {"K": "v"}},
        ),
        ("project/.zed/settings.json", {"context_servers": {"s": {**RUN, "source": "custom"}}}, RUN),
        (
            ".claude.json",
            {"mcpServers": {"s": {"type": "http", "url": URL, "headersHelper": "sh h", "oauth": {"callbackPort": 8}}}},
            {"type": "http", "url": URL, "headersHelper": "sh h", "oauth": {"callbackPort": 8}},
        ),
    ],
)
def test_each_hosts_entry_is_found_and_put_in_our_shape(project, tmp_path, file, config, expected):
    write(tmp_path / file, config)
    [source] = found().values()
    assert source.entry == expected
    assert source.is_approved == (not file.startswith("project/"))


def test_an_entry_of_opencode_is_known_in_a_file_of_any_name(project):
    config = {"mcp": {"s": {"type": "local", "command": ["run", "{env:KEY}"]}}}
    assert read_sources(write(project / "copy.json", config))[0].entry == {**RUN, "args": ["${KEY}"]}


def test_tools_that_the_user_left_out_are_not_offered():
    entry = {"enabled_tools": ["a", "b"], "disabled_tools": ["b"]}
    assert [offers(entry, tool) for tool in "abc"] == [True, False, False]


def test_an_entry_that_only_its_host_can_start_is_named_with_the_cause(project, tmp_path):
    write(tmp_path / ".config/zed/settings.json", {"context_servers": {"extension": {"settings": {}}}})
    servers = {"filed": {"type": "remote", "url": URL, "headers": {"K": "{file:~/key}"}}, "off": {"enabled": False}}
    write(tmp_path / ".config/opencode/opencode.json", {"mcp": servers})
    told = verdicts()
    assert "Zed extension" in told["extension"]
    assert "only opencode can fill in file:~/key" in told["filed"]
    assert told["off"] == "it is disabled."


def test_servers_that_are_off_in_gemini_are_skipped(project, tmp_path):
    write(tmp_path / ".gemini/settings.json", {"mcpServers": dict.fromkeys(["on", "Switched", "excluded"], RUN)})
    write(tmp_path / ".gemini/mcp-server-enablement.json", {"switched": {"enabled": False}})
    write(project / ".gemini/settings.json", {"mcp": {"excluded": ["excluded"]}})
    off = "it is disabled in Gemini CLI."
    assert verdicts() == {"on": True, "Switched": off, "excluded": off}


def test_what_the_user_decided_in_claude_code_holds(project, tmp_path):
    other = str(tmp_path / "other")
    here = {"disabledMcpServers": ["user-off", "off"], "enabledMcpjsonServers": ["approved", "rejected"]}
    there = {"disabledMcpServers": ["user-on", "local-off"], "mcpServers": {"local-off": RUN}}
    state = {"mcpServers": {"user-on": RUN, "user-off": RUN}, "projects": {str(project): here, other: there}}
    write(tmp_path / ".claude.json", state)
    write(project / ".mcp.json", {"mcpServers": dict.fromkeys(["approved", "rejected", "off", "new"], RUN)})
    write(project / ".claude/settings.local.json", {"disabledMcpjsonServers": ["rejected"]})
    off = dict.fromkeys(["user-off", "local-off", "off"], "it is disabled in Claude Code.")
    rejected = "you rejected it in Claude Code."
    assert verdicts() == {"user-on": True, "approved": True, "new": False, "rejected": rejected, **off}


@pytest.mark.parametrize("is_trusted", [False, True])
def test_a_project_approves_its_own_servers_only_once_the_user_trusts_it(project, tmp_path, is_trusted):
    write(tmp_path / ".claude.json", {"projects": {str(project): {"hasTrustDialogAccepted": is_trusted}}})
    write(project / ".mcp.json", {"mcpServers": {"s": RUN}})
    write(project / ".claude/settings.local.json", {"enableAllProjectMcpServers": True})
    assert verdicts() == {"s": is_trusted}


def test_the_servers_of_claude_codes_plugins_are_found_in_each_form(project, tmp_path):
    cache = tmp_path / ".claude/plugins/cache"
    write(cache / "bare/.mcp.json", {"bare": {"command": "${CLAUDE_PLUGIN_ROOT}/run"}, "off": RUN})
    write(cache / "inline/.claude-plugin/plugin.json", {"mcpServers": {"inline": RUN}})
    write(cache / "filed/.claude-plugin/plugin.json", {"mcpServers": ["./more.json"]})
    write(cache / "filed/more.json", {"mcpServers": {"filed": {**RUN, "args": ["${user_config.key}"]}}})
    write(cache / "unused/.mcp.json", {"mcpServers": {"unused": RUN}})
    write(cache / "broken/.mcp.json", "{")
    write(cache / "skills/README.md", "It has no servers.")
    plugins = {f"{path.name}@shop": [{"scope": "user", "installPath": str(path)}] for path in cache.iterdir()}
    write(cache.parent / "installed_plugins.json", {"version": 2, "plugins": plugins})
    write(tmp_path / ".claude/settings.json", {"enabledPlugins": {name: name != "unused@shop" for name in plugins}})
    write(tmp_path / ".claude.json", {"projects": {str(project): {"disabledMcpServers": ["plugin:bare:off"]}}})
    told = verdicts()
    assert "user_config.key" in told.pop("filed") and "not valid JSON" in told.pop("broken@shop")
    off = {"off": "it is disabled in Claude Code.", "unused": "its plugin is disabled."}
    assert told == {"bare": True, "inline": True, **off}
    assert found()["bare"].entry == {"command": f"{cache}/bare/run"}
    assert read_sources(cache / "bare/.mcp.json")[0].entry == {"command": f"{cache}/bare/run"}


@pytest.mark.parametrize("file", ["opencode.json", ".zed/settings.json", ".gemini/settings.json", ".vscode/mcp.json"])
def test_the_entry_that_import_advises_is_one_that_it_would_read_in_that_host(project, file):
    place, line = how_to_add(project / file, ["waterline", "mcp"], ["KEY"])
    [source] = read_sources(write(project / file, f"{{{place.split()[-1]}: {{{line}}}}}"))
    value = "its value" if "zed" in file else "${KEY}"
    assert source.entry == {"command": "waterline", "args": ["mcp"], "env": {"KEY": value}}


def import_at_terminal(app, answers):
    ours, theirs = pty.openpty()
    os.write(ours, answers.encode())
    done = subprocess.run(
        app.command("import"), stdin=theirs, cwd=app.root, env=app.env, capture_output=True, text=True
    )
    os.close(ours)
    os.close(theirs)
    return done


def test_a_projects_server_starts_only_once_the_user_has_said_so(waterline):
    app = waterline({}, serve=False)
    servers = {name: entry(f"log={app.root / name}") for name in ("yes", "no", "rejected")}
    file = write(app.root / ".mcp.json", {"mcpServers": servers})
    write(app.root / ".claude/settings.local.json", {"disabledMcpjsonServers": ["rejected"]})

    def started():
        return [name for name in servers if (app.root / name).exists()]

    unasked = app.shell("import")
    assert (unasked.returncode, started()) == (1, [])
    assert f"import {file}" in unasked.stdout and f"Skipped rejected in {file}: you rejected it" in unasked.stdout
    asked = import_at_terminal(app, "y\nn\n")
    assert (asked.returncode, started()) == (0, ["yes"])
    assert f"log={app.root}/no" in asked.stdout
    assert "yes.md unchanged" in app.shell("import").stdout
    write(file, {"mcpServers": {**servers, "yes": entry("banner")}})
    assert "Not imported: yes in" in app.shell("import").stdout
    assert (app.shell("import", file).returncode, started()) == (0, ["yes", "no"])


def test_npx_is_found_where_the_host_has_a_short_path(waterline, tmp_path):
    write(tmp_path / "bin/npx", "#!/usr/bin/env its-node\n").chmod(0o755)
    write(tmp_path / "bin/its-node", f"#!/bin/sh\nexec {sys.executable} {entry()['args'][0]}\n").chmod(0o755)
    at_shell = waterline({}, serve=False, env={"PATH": f"{tmp_path}/bin:/usr/bin:/bin"})
    at_shell.shell("import", write(tmp_path / "host.json", {"mcpServers": {"s": {"command": "npx"}}}))
    in_desktop = waterline({}, serve=False)
    assert evidence_text(json.loads(in_desktop.shell("delegate", "count the calls", "--json").stdout)) == "1"
    assert resolve({"command": str(tmp_path / "gone/npx")}, {}).command == ["npx"]
