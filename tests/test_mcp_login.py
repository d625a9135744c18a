"""Logging in to a remote server, and what becomes of its tokens. The conformance suite is in test_mcp_peers.py."""

import json
import random
import shlex
import socket
import stat
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from capabilities.common.errors import ToolError
from capabilities.common.guards import is_private
from capabilities.engine.mcp.client.errors import LoginNeeded, Unreachable
from capabilities.engine.mcp.client.oauth.discovery import Challenge, covers, guard_address, read_challenge
from capabilities.engine.mcp.client.oauth.tokens import LoginFile
from capabilities.engine.mcp.client.results import result_text
from capabilities.engine.mcp.client.session import Session
from capabilities.engine.mcp.client.workplace import target_of
from capabilities.engine.mcp.importer import logins
from harness import REPO, clean_env, evidence_text, serving
from scripted_mcp import entry, http_handler
from scripted_oauth import Authority, oauth_handler, write_browser

FILE_READER = {"file-reader": (REPO / "capabilities/file-reader.md").read_text()}


@pytest.fixture
def authority():
    return Authority()


@pytest.fixture
def site(authority):
    with serving(oauth_handler(authority)) as url:
        yield url


def visit(link):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(link) as page:
        return page.read()


@pytest.fixture
def desk(tmp_path, site, monkeypatch):
    """A home with the server `desk`, used in this process. Its browser follows the link at once."""
    folder = tmp_path / "capabilities"
    folder.mkdir()
    pool = ThreadPoolExecutor()
    desk = SimpleNamespace(folder=folder, file=LoginFile(folder, "desk", f"{site}/mcp"), browse=visit)
    opener = "capabilities.engine.mcp.client.oauth.login.open_browser"
    monkeypatch.setattr(opener, lambda link: pool.submit(desk.browse, link))

    def configure(**more):
        desk.entry = {"url": f"{site}/mcp", **more}
        (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"desk": desk.entry}}))

    def call(tool="echo"):
        with closing(Session(target_of("desk", desk.entry, folder, []))) as session:
            session.open()
            return result_text(session.call_tool(tool, {}))

    def age(**ends):
        desk.file.keep(replace(desk.file.read().grant, **{end: time.time() - 1 for end in ends}))

    vars(desk).update(configure=configure, call=call, age=age, login=lambda: logins.login("desk", folder))
    configure()
    with pool:
        yield desk


def test_from_import_through_login_and_a_wider_login_to_logout(waterline, tmp_path, site, authority):
    app = waterline(FILE_READER, root=tmp_path, env={"BROWSER": write_browser(tmp_path)})
    (tmp_path / "host.json").write_text(json.dumps({"mcpServers": {"Desk": {"type": "sse", "url": f"{site}/sse"}}}))
    imported = app.shell("import", tmp_path / "host.json")
    command = f"login desk --home={app.home}"
    assert imported.returncode == 1 and "it needs a login" in imported.stdout and command in imported.stdout
    assert not app.card_path("desk").exists()

    first = app.shell("login", "desk")
    assert first.returncode == 0 and f"\n{site}/authorization?" in first.stdout and "desk.md written" in first.stdout
    trusting = app.card_path("desk").read_bytes().replace(b"mcp:", b"trusted: save_note\nmcp:")
    assert app.request("PUT", "/api/capabilities/desk", trusting, owner=True).status == 200
    echoed = app.delegate("do it", capability="desk", tool="echo", args={"text": "my token"})
    assert evidence_text(echoed) == '{"text": "Bearer ***"}'

    narrow = app.delegate("do it", tool="save_note", args={"text": "hello"})
    assert (narrow["status"], narrow["code"]) == ("error", "login_needed") and command in narrow["summary"]
    second = subprocess.run(
        shlex.split(narrow["summary"].partition("run: ")[2]), env=app.env, capture_output=True, text=True
    )
    assert [visit["scope"] for visit in authority.visits] == ["read", "read write"]
    assert app.delegate("do it", tool="save_note", args={"text": "hello"})["status"] == "ok"

    [file] = (app.home / "capabilities/mcp-logins").glob("*.json")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
    assert app.delegate("read it", capability="file-reader", args={"path": str(file)})["code"] == "secret_path"
    others = [path.read_text() for path in app.home.rglob("*") if path.is_file() and path != file]
    shown = "".join([*others, first.stdout, first.stderr, second.stdout, second.stderr])
    assert [token for token in authority.issued if token in shown] == []
    for words in (["init", "-q"], ["check-ignore", "-q", file]):
        subprocess.run(["git", *words], cwd=app.home, env=clean_env(app.home), check=True)

    assert "revoked and deleted" in app.shell("logout", "desk").stdout
    assert not file.exists() and not authority.refresh
    assert app.delegate("do it", tool="count")["code"] == "login_needed"


@pytest.mark.parametrize("rotates", [True, False])
def test_a_token_near_its_end_is_renewed_each_time(desk, authority, rotates):
    authority.rotates = rotates
    desk.login()
    desk.call()
    assert authority.refreshes == 0
    for _ in range(2):
        desk.age(renew_at=True)
        assert desk.call() == "{}"
    assert authority.refreshes == 2
    assert authority.forms[-1]["resource"] == desk.entry["url"]


@pytest.mark.parametrize(("lifetime", "left"), [(3600, 3540), ("3600", 3540), (40, 20)])
def test_a_token_is_due_a_minute_early_or_halfway_through_a_short_life(desk, authority, lifetime, left):
    authority.lifetime = lifetime
    desk.login()
    grant = desk.file.read().grant
    assert grant.expires_at - grant.renew_at == pytest.approx(float(lifetime) - left)


def test_a_token_that_is_refused_before_its_time_is_renewed_once(desk, authority):
    desk.login()
    authority.access.clear()
    assert desk.call() == "{}"
    assert authority.refreshes == 1


def test_processes_that_need_a_new_token_together_spend_the_refresh_token_once(desk, authority, tmp_path):
    desk.login()
    desk.age(renew_at=True, expires_at=True)
    authority.token_seconds = 0.3
    code = (
        f"from pathlib import Path; from {LoginFile.__module__} import LoginFile; print(flush=True); input(); "
        f"print(LoginFile(Path({str(desk.folder)!r}), 'desk', {desk.entry['url']!r}).token())"
    )
    options = {"cwd": REPO, "env": clean_env(tmp_path), "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    others = [subprocess.Popen([sys.executable, "-c", code], text=True, **options) for _ in range(3)]
    for process in others:
        process.stdout.readline()
    with ThreadPoolExecutor(7) as pool:
        printed = pool.map(lambda process: process.communicate("\n")[0].strip(), others)
        assert list(pool.map(lambda _: desk.call(), range(4))) == ["{}"] * 4
    assert set(printed) == {desk.file.token()}
    assert authority.refreshes == 1


def test_a_grant_that_has_ended_takes_a_login_and_is_not_tried_again(desk, authority):
    desk.login()
    authority.end_grant()
    for _ in range(2):
        with pytest.raises(LoginNeeded):
            desk.call()
    assert authority.refreshes == 1
    desk.login()
    assert desk.call() == "{}"


def test_an_expired_token_with_no_refresh_token_takes_a_login(desk, authority):
    authority.gives_refresh_token = False
    desk.login()
    desk.age(renew_at=True, expires_at=True)
    authority.access.clear()
    with pytest.raises(LoginNeeded):
        desk.call()


def test_an_authorization_server_that_is_down_costs_no_login(desk, authority):
    desk.login()
    authority.is_down = True
    desk.age(renew_at=True)
    assert desk.call() == "{}"
    desk.age(expires_at=True)
    with pytest.raises(Unreachable, match="temporarily_unavailable") as raised:
        desk.call()
    assert raised.value.retry and "dummy/" not in raised.value.summary
    authority.is_down = False
    assert desk.call() == "{}"


def test_tokens_do_not_follow_a_name_to_another_address(desk):
    desk.login()
    other = http_handler()
    with serving(other) as url:
        desk.configure(url=url)
        desk.call()
    assert {headers["Authorization"] for _, headers, _ in other.seen} == {None}


@pytest.mark.parametrize("damage", ["", "[]", '{"grant": 3}', '{"url": "x", "grant": {"client": {}}}'])
def test_a_damaged_file_takes_a_login(desk, damage):
    desk.file.path.parent.mkdir()
    desk.file.path.write_text(damage)
    with pytest.raises(LoginNeeded):
        desk.call()


def test_a_client_of_the_users_own_is_used_with_its_port_and_scopes_and_only_with_its_issuer(desk, authority):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        desk.configure(oauth={"clientId": "mine", "clientSecret": "a b", "callbackPort": port, "scopes": ["x", "y"]})
        with pytest.raises(ToolError, match=f"port {port} cannot"):
            desk.login()
    desk.login()
    [visited] = authority.visits
    assert (visited["redirect_uri"], visited["scope"]) == (f"http://localhost:{port}/callback", "x y")
    assert authority.forms[0]["basic"] == "Basic bWluZTphJTIwYg=="  # mine:a%20b
    desk.file.keep(replace(desk.file.read().grant, issuer="https://before.example"))
    with pytest.raises(ToolError, match="was https://before.example"):
        desk.login()


def test_a_visit_without_the_state_neither_ends_nor_steers_the_login(desk):
    statuses = []

    def browse(link):
        callback = dict(urllib.parse.parse_qsl(link))["redirect_uri"]
        try:
            visit(f"{callback}?code=other&state=%C3%A9")
        except urllib.error.HTTPError as error:
            statuses.append(error.code)
        visit(link)

    desk.browse = browse
    desk.login()
    assert statuses == [400]


def test_a_login_that_is_denied_says_so_and_leaves_the_earlier_one(desk, authority):
    desk.login()
    authority.denies = True
    with pytest.raises(ToolError, match="not granted: access_denied"):
        desk.login()
    assert desk.call() == "{}"


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ({"code_challenge_methods_supported": ["plain"]}, "S256"),
        ({"registration_endpoint": None}, '"clientId"'),
        ({"authorization_endpoint": "javascript:alert(1)"}, "no plain web address"),
        ({"issuer": "https://other.example"}, "calls itself"),
    ],
)
def test_an_authorization_server_that_will_not_do_is_refused_before_the_browser(desk, authority, metadata, cause):
    authority.metadata = metadata
    with pytest.raises(ToolError, match=cause):
        desk.login()
    assert authority.visits == []


def test_a_server_that_takes_no_login_is_told_apart(desk):
    with pytest.raises(ToolError, match="no server dsek. Its remote ones are: desk"):
        logins.login("dsek", desk.folder)

    class Open(http_handler()):
        def do_GET(self):
            self.start(404)

    with serving(Open) as url:
        causes = {"a program": entry(), "remove that": {"headers": {"authorization": "x"}}, "no login": {"url": url}}
        for cause, more in causes.items():
            desk.configure(**more)
            with pytest.raises(ToolError, match=cause):
                desk.login()


def is_inside(host):
    return host == "localhost" or (not host.endswith(".example") and is_private(host))


@pytest.mark.parametrize(
    ("server", "named", "refusal"),
    [
        ("https://a.example/mcp", "https://b.example/token", ""),
        ("https://a.example/mcp", "http://b.example/token", "without encryption"),
        ("https://a.example/mcp", "https://10.0.0.1/token", "private"),
        ("https://a.example/mcp", "https://[::ffff:127.0.0.1]/token", "private"),
        ("https://a.example/mcp", "https://me@b.example/", "no plain"),
        ("https://a.example/mcp", "file:///token", "no plain"),
        ("http://a.example/mcp", "http://localhost/token", "private"),
        ("https://10.0.0.2/mcp", "https://10.0.0.1/token", ""),
        ("https://10.0.0.2/mcp", "http://10.0.0.1/token", "without encryption"),
        ("http://localhost:1/mcp", "http://127.0.0.1:2/token", ""),
    ],
)
def test_plain_http_and_private_addresses_are_only_for_a_server_that_is_such(server, named, refusal):
    if not refusal:
        assert guard_address(named, server, is_inside) == named
        return
    with pytest.raises(Unreachable, match=refusal):
        guard_address(named, server, is_inside)


def test_a_resource_covers_the_paths_below_it_on_its_own_site():
    resources = ["https://a.example", "https://A.example:443/v1/", "https://a.example/v", "https://a.example:8/v1", "x"]
    assert [covers(one, "https://a.example/v1/mcp?k=1") for one in resources] == [True, True, False, False, False]


def test_a_challenge_is_read_quoted_or_bare_and_after_another_scheme():
    header = 'Basic scope="no", bearer error=insufficient_scope, scope="a b", resource_metadata="https://a/\\"x,y"'
    assert read_challenge(header) == Challenge('https://a/"x,y', ["a", "b"], wants_scope=True)
    assert read_challenge('Basic realm="Bearer scope=x"') == Challenge()


def test_random_challenges_give_only_scopes_that_a_link_can_hold():
    dice = random.Random(6)
    pieces = ["Bearer ", "scope=", "scope", '"', "\\", ",", " ", "=", "a", "é", "\n", "\x1b", "error"]
    found = [read_challenge("Bearer " + "".join(dice.choices(pieces, k=10))).scopes for _ in range(3000)]
    assert any(found)
    assert [scope for scopes in found for scope in scopes if not (scope.isascii() and scope.isprintable())] == []
