"""web-reader and fetch_page.py, against sites that the tests serve on loopback."""

import contextlib
import gzip
import http.server
import shutil
import ssl
import subprocess
import threading
import zlib

import pytest

import download
from capabilities.common.errors import ToolError
from harness import SAMPLES, evidence_text, run_script, serving
from pdf_sample import make_pdf, needs_pdftotext
from zip_samples import make_docx

HTML = {"Content-Type": "text/html"}


class Site:
    """Pages by path, each a status, headers and a body. It records the requests."""

    def __init__(self):
        self.pages, self.requests = {}, []
        site = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                site.requests.append(self.headers)
                status, headers, body = site.pages.get(self.path, (404, HTML, b"<h1>No such page</h1>"))
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        self.handler = Handler

    def add(self, path, body=b"", headers=HTML, status=200):
        self.pages[path] = status, headers, body
        return self.url + path


@pytest.fixture
def site():
    made = Site()
    with serving(made.handler) as made.url:
        yield made


@pytest.fixture
def fetch(tmp_path):
    return lambda url, **env: run_script("fetch_page.py", url, cwd=tmp_path, env=env)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def assert_fails(done, words):
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert words in done.stderr


@pytest.mark.parametrize(
    ("head", "header", "encoding", "text"),
    [
        ('<meta charset="iso-8859-1">', "", "latin-1", "Crème brûlée"),
        ("<meta http-equiv=Content-Type content='text/html; charset=windows-1251'>", "", "cp1251", "Привет"),
        ('<!-- <meta charset="koi8-r"> --><meta charset=shift_jis>', "", "shift_jis", "大阪の料金"),
        ('<meta charset="utf-8">', "; charset=iso-8859-2", "iso-8859-2", "Łódź"),
        ("", "", "utf-8", "Grüße 🎉"),
        ("", "", "utf-16", "Grüße"),
    ],
)
def test_the_charset_comes_from_the_header_or_the_page(site, fetch, head, header, encoding, text):
    url = site.add("/", f"{head}<p>{text}".encode(encoding), {"Content-Type": "text/html" + header})
    assert fetch(url).stdout == text + "\n"


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("gzip", gzip.compress),
        ("gzip", lambda data: gzip.compress(data[:4]) + gzip.compress(data[4:])),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data)[2:-4]),
    ],
)
def test_a_compressed_reply_is_unpacked(site, fetch, name, pack):
    assert fetch(site.add("/", pack("<p>café".encode()), {**HTML, "Content-Encoding": name})).stdout == "café\n"


@pytest.mark.parametrize("kind", ["application/json", "text/plain"])
def test_json_and_plain_text_come_as_they_are(site, fetch, kind):
    body = '{"html":  "<p>é</p>"}\n\n'
    assert fetch(site.add("/", body.encode(), {"Content-Type": kind})).stdout == body


def test_a_page_without_a_type_is_known_by_its_start(site, fetch):
    assert fetch(site.add("/", b"\n<!DOCTYPE html><p>hello", {})).stdout == "hello\n"


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_redirects_are_followed_and_links_start_from_the_last_address(site, fetch, status):
    site.add("/new/page", b'<a href="next">Next</a>')
    url = site.add("/old", headers={"Location": "new/page", "Set-Cookie": "seen=1"}, status=status)
    assert f"[Next]({site.url}/new/next)" in fetch(url).stdout
    assert site.requests[-1]["Cookie"] == "seen=1"


def test_a_redirect_cannot_lead_to_another_private_server_or_a_file(site, fetch):
    other = Site()
    with serving(other.handler) as other.url:
        assert_fails(fetch(site.add("/", headers={"Location": other.add("/")}, status=302)), "private address")
    assert other.requests == []
    assert_fails(fetch(site.add("/", headers={"Location": (SAMPLES / "deploy.log").as_uri()}, status=302)), "http://")


def test_only_the_same_host_and_port_or_its_https_count_as_the_first_site():
    assert download.stays_on_site("http://wiki.example/a", "https://WIKI.example/b")
    assert not download.stays_on_site("http://wiki.example/", "http://wiki.example:8420/")
    assert not download.stays_on_site("http://wiki.example/", "http://other.example/")


def test_an_address_may_be_pasted_with_spaces_accents_and_a_login(site, fetch):
    site.add("/caf%C3%A9%20menu?q=a%20b", b"found")
    assert fetch(site.url.replace("//", "//ann:secret@") + "/café menu?q=a%20b#top").stdout == "found\n"
    assert site.requests[0]["Authorization"] == "Basic YW5uOnNlY3JldA=="


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ({"status": 404, "body": b"gone"}, "HTTP 404"),
        ({"status": 503}, "Try again later"),
        ({"status": 302, "headers": {"Location": "/"}}, "redirects more than"),
        ({"body": b"half", "headers": {"Content-Length": 99}}, "cut short"),
        ({"body": gzip.compress(b"x" * 99)[:-9], "headers": {"Content-Encoding": "gzip"}}, "cut short"),
        ({"body": b"\x89PNG\r\n\x1a\n" + bytes(1992)}, "2,000 bytes of binary data (PNG image)"),
        ({"body": b'<div id="app"></div><script src="app.js"></script>'}, "without JavaScript"),
    ],
)
def test_a_failure_is_one_clear_line(site, fetch, page, words):
    assert_fails(fetch(site.add("/", **page)), words)


@pytest.mark.parametrize("url", ["example", "ftp://127.0.0.1/", "http://", "http://127.0.0.1:port/", "http://[bad"])
def test_a_malformed_address_is_refused(fetch, url):
    assert_fails(fetch(url), "address")


@pytest.mark.parametrize("body", [bytes(2001), gzip.compress(bytes(2001))], ids=["plain", "packed"])
def test_a_download_stops_at_the_size_limit(site, monkeypatch, body):
    monkeypatch.setattr(download, "MAX_BYTES", 2000)
    with pytest.raises(ToolError, match="larger than"):
        download.download(site.add("/", body))


def test_a_silent_server_is_given_up_on(monkeypatch):
    released = threading.Event()
    handler = type("Silent", (http.server.BaseHTTPRequestHandler,), {"do_GET": lambda self: released.wait(20)})
    monkeypatch.setattr(download, "MAX_SILENCE", 0.1)
    with serving(handler) as url:
        with pytest.raises(ToolError, match="no answer"):
            download.download(url)
        released.set()


@needs_pdftotext
def test_a_pdf_is_read_whatever_type_it_is_served_as(site, fetch):
    assert fetch(site.add("/", make_pdf("Revenue was 41 million"))).stdout == "## Page 1\nRevenue was 41 million\n"


def test_a_pdf_without_pdftotext_says_what_to_install(site, fetch, tmp_path):
    assert_fails(fetch(site.add("/", make_pdf("x")), PATH=str(tmp_path)), "poppler")


def test_a_question_about_a_long_page_brings_up_its_row(site, waterline):
    url = site.add("/pricing", (SAMPLES / "pricing.html").read_bytes())
    reply = waterline().delegate(f"what does egress cost in osaka-3 on {url}?")
    assert (reply["status"], reply["capability"]) == ("ok", "web-reader")
    assert "osaka-3 | $0.0873" in evidence_text(reply)
    assert reply["tokens"]["reply"] < reply["tokens"]["raw"] / 2


def test_a_changed_page_is_read_afresh_and_a_missing_one_is_an_error(site, waterline):
    server = waterline()
    for price in ("5 €", "7 €"):
        body = gzip.compress(f'<meta charset="iso-8859-15"><p>It costs {price}'.encode("iso-8859-15"))
        url = site.add("/", body, {**HTML, "Content-Encoding": "gzip", "Cache-Control": "max-age=3600"})
        assert evidence_text(server.delegate(f"read the price at {url}")).strip() == f"It costs {price}"
    reply = server.delegate(f"read the price at {site.url}/missing")
    assert reply["status"] == "error"
    assert "404" in reply["summary"]


def test_an_address_goes_to_web_reader_however_it_ends(site, waterline):
    server = waterline()
    for name in ("pricing.html", "report.pdf", "notes.txt", "status.json", "prices.csv", "setup.py"):
        found = server.find(f"what does {site.url}/{name} say about egress?")
        assert (name, found["status"], found["matches"][0]["capability"]) == (name, "ok", "web-reader")


def test_a_page_that_is_not_utf8_says_so_and_takes_an_encoding(site, fetch, tmp_path):
    url = site.add("/", "<p>Кофе".encode("cp1251"))
    assert "Windows-1252" in fetch(url).stdout
    assert run_script("fetch_page.py", url, "--encoding=cp1251", cwd=tmp_path).stdout == "Кофе\n"


def test_a_word_file_on_the_web_comes_as_its_text(site, fetch, tmp_path):
    body = make_docx(tmp_path / "a.docx", "<w:p><w:t>45 days</w:t></w:p>").read_bytes()
    assert fetch(site.add("/terms", body)).stdout == "45 days\n"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_certificate_failure_names_its_cause(site, fetch, tmp_path):
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout dummy.key -out dummy.crt"
    subprocess.run(["openssl", *request.split()], cwd=tmp_path, capture_output=True, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "dummy.crt", tmp_path / "dummy.key")

    class Secure(site.handler):
        def setup(self):
            self.request = context.wrap_socket(self.request, server_side=True, do_handshake_on_connect=False)
            super().setup()

        def handle(self):
            with contextlib.suppress(OSError):
                super().handle()

    with serving(Secure) as url:
        assert_fails(fetch(url.replace("http:", "https:")), "its certificate is not trusted (self")
    assert_fails(fetch(site.url.replace("http:", "https:")), "no secure connection")
