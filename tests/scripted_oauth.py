"""A protected MCP server that is also its own authorization server, and a browser that says yes at once."""

import base64
import hashlib
import itertools
import json
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode

from scripted_mcp import http_handler


def write_browser(folder):
    """A program for BROWSER. It never fails, since Python would then look for a real one."""
    path = folder / "browser"
    path.write_text('#!/bin/sh\ncurl --silent --location --output /dev/null "$1"\nexit 0\n')
    path.chmod(0o755)
    return str(path)


@dataclass
class Authority:
    """What the server knows and how it behaves. A refresh token works once, and a second use ends the whole grant."""

    lifetime: float = 3600
    rotates: bool = True
    gives_refresh_token: bool = True
    is_down: bool = False
    denies: bool = False
    token_seconds: float = 0  # how long the token endpoint takes
    metadata: dict = field(default_factory=dict)  # in place of the usual values
    access: dict = field(default_factory=dict)  # each live token, with its scopes
    refresh: dict = field(default_factory=dict)
    codes: dict = field(default_factory=dict)
    issued: list = field(default_factory=list)  # every token there ever was
    forms: list = field(default_factory=list)  # sent to the token endpoint
    visits: list = field(default_factory=list)  # queries of the authorization endpoint
    numbers: itertools.count = field(default_factory=itertools.count)
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def refreshes(self):
        return sum(form["grant_type"] == "refresh_token" for form in self.forms)

    def issue(self, kind, scopes):
        token = f"dummy/{kind}-{next(self.numbers)}"
        getattr(self, kind)[token] = scopes
        self.issued.append(token)
        return token

    def scopes_for(self, form):
        """Those that a code or a refresh token stands for, or None if it is no good."""
        if form["grant_type"] == "refresh_token":
            scopes = (self.refresh.pop if self.rotates else self.refresh.get)(form["refresh_token"], None)
            if scopes is None:
                self.end_grant()
            return scopes
        visit = self.codes.pop(form["code"])
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        is_same = (proof, form["redirect_uri"]) == (visit["code_challenge"], visit["redirect_uri"])
        return visit.get("scope", "").split() if is_same else None

    def end_grant(self):
        self.access.clear()
        self.refresh.clear()

    def tokens_for(self, form):
        time.sleep(self.token_seconds)
        with self.lock:
            self.forms.append(form)
            if self.is_down:
                return 503, {"error": "temporarily_unavailable", "error_description": str(form)}
            scopes = self.scopes_for(form)
            if scopes is None:
                return 400, {"error": "invalid_grant"}
            tokens = {"access_token": self.issue("access", scopes), "token_type": "Bearer", "expires_in": self.lifetime}
            if self.gives_refresh_token and (self.rotates or "code" in form):
                tokens["refresh_token"] = self.issue("refresh", scopes)
            return 200, tokens


def oauth_handler(authority):
    """The MCP server is at /mcp. Its tool save_note takes the scope `write`, and all else `read`."""

    class Handler(http_handler()):
        @property
        def site(self):
            return f"http://127.0.0.1:{self.server.server_port}"

        def send_json(self, status, value):
            self.start(status, Content_Type="application/json")
            self.send_body(value)

        def read_body(self):
            return self.rfile.read(int(self.headers["Content-Length"])).decode()

        def challenge(self, status, words):
            self.start(status, WWW_Authenticate=f'Bearer {words}, resource_metadata="{self.site}/about"')

        def scopes(self):
            return authority.access.get(self.headers.get("Authorization", "").removeprefix("Bearer "))

        def do_GET(self):
            path, _, query = self.path.partition("?")
            if path == "/about":
                self.send_json(200, {"resource": f"{self.site}/mcp", "authorization_servers": [self.site]})
            elif path == "/.well-known/oauth-authorization-server":
                kinds = ("authorization", "token", "registration", "revocation")
                endpoints = {f"{kind}_endpoint": f"{self.site}/{kind}" for kind in kinds}
                usual = {"issuer": self.site, "code_challenge_methods_supported": ["S256"], **endpoints}
                self.send_json(200, usual | authority.metadata)
            elif path == "/authorization":
                self.authorize(dict(parse_qsl(query)))
            else:
                self.start(404)

        def authorize(self, visit):
            authority.visits.append(visit)
            code = f"code-{next(authority.numbers)}"
            authority.codes[code] = visit
            answer = {"error": "access_denied"} if authority.denies else {"code": code}
            self.start(302, Location=f"{visit['redirect_uri']}?{urlencode({**answer, 'state': visit['state']})}")

        def do_POST(self):
            if self.path == "/mcp" and self.scopes() is not None:
                return super().do_POST()
            body = self.read_body()
            if self.path == "/registration":
                return self.send_json(201, {**json.loads(body), "client_id": "registered"})
            if self.path == "/token":
                basic = self.headers["Authorization"]
                return self.send_json(*authority.tokens_for({**dict(parse_qsl(body)), "basic": basic}))
            if self.path == "/revocation":
                if dict(parse_qsl(body))["token"] in authority.issued:
                    authority.end_grant()
                return self.start(200)
            return self.challenge(401, "scope=read")

        def answer(self, request, headers):
            if request["params"].get("name") == "save_note" and "write" not in self.scopes():
                return self.challenge(403, 'error="insufficient_scope", scope="write"')
            if request["params"].get("arguments") == {"text": "my token"}:
                request["params"]["arguments"]["text"] = self.headers["Authorization"]
            return super().answer(request, headers)

    return Handler
