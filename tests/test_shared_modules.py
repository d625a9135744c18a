"""The modules that all tool scripts share: encodings, guards and exits."""

import codecs
import gzip
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from capabilities.common.errors import ToolError
from capabilities.common.guards import is_private, is_secret
from capabilities.common.textio import SAMPLE_BYTES, decode, fold, read_text
from harness import TOOLS, clean_env, run_script

TEXT = "Grüße aus Köln: 5 € für „Café“\r\nzweite Zeile\n"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_every_usual_encoding_gives_the_same_text(tmp_path, encoding, pack):
    (tmp_path / "file").write_bytes(pack(TEXT.encode(encoding)))
    assert read_text(tmp_path / "file") == TEXT


def test_windows_bytes_are_read_even_far_into_a_utf8_file(tmp_path):
    start = "é\n" * SAMPLE_BYTES
    (tmp_path / "mixed.log").write_bytes(start.encode() + "café €5\n".encode("cp1252") + "naïve".encode())
    assert read_text(tmp_path / "mixed.log") == start + "café €5\nnaïve"


@pytest.mark.parametrize(
    ("data", "declared", "text"),
    [
        ("Привет".encode("koi8-r"), "KOI8-R", "Привет"),
        ("€5".encode("cp1252"), "iso-8859-1", "€5"),
        ("café".encode(), "iso-8859-1", "café"),
        (codecs.BOM_UTF8 + "café".encode(), "koi8-r", "café"),
        ("café".encode(), "no-such-charset", "café"),
        ("café".encode(), "base64", "café"),
        ("café".encode(), "utf-16", "café"),
    ],
)
def test_a_declared_charset_counts_unless_the_bytes_contradict_it(data, declared, text):
    assert decode(data, declared) == text


def test_any_bytes_give_text_or_a_clear_error(tmp_path):
    rng = random.Random(1)
    starts = [b"", codecs.BOM_UTF16_LE, codecs.BOM_UTF32_BE, b"\x1f\x8b", gzip.compress(b"x" * 99)[:15]]
    for _ in range(500):
        data = rng.choice(starts) + bytes(rng.choices(b"ab\n\0\xd8\xc3\xa9\x81\xff", k=rng.randrange(40)))
        decode(data, rng.choice([None, "shift_jis", "utf-7", "idna", "unicode_escape"]))
        (tmp_path / "file").write_bytes(data)
        try:
            read_text(tmp_path / "file").encode()
        except ToolError as error:
            assert "is not text" in str(error) or "damaged gzip" in str(error)


@pytest.mark.parametrize("label", ["unicode_escape", "raw_unicode_escape", "base64", "rot13", "punycode", "idna"])
def test_a_declared_codec_that_is_no_character_set_is_ignored(label):
    text = r"C:\new\u0041 é"
    assert decode(text.encode(), label) == text


def test_a_pipe_is_refused_instead_of_awaited(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ToolError, match="regular file"):
        read_text(tmp_path / "pipe")


def test_folding_drops_case_and_accents():
    assert fold("Zoë GROß, Łukasz Søren İpek") == "zoe gross, lukasz soren ipek"


@pytest.mark.parametrize("path", [".env", "app/.ENV.local", ".ssh/config", "certs/server.PEM", "id_rsa.pub"])
def test_secrets_are_known_by_any_part_of_their_path(path):
    assert is_secret(Path(path))


def test_an_artifacts_folder_is_secret_and_look_alikes_are_not(tmp_path):
    assert not any(is_secret(tmp_path / name) for name in ("", "environment.py", "keys.md", ".envrc.md"))
    (tmp_path / "owner.key").touch()
    assert is_secret(tmp_path)


def test_only_ordinary_public_addresses_are_not_private():
    private = "127.0.0.1 10.1.2.3 192.168.0.9 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 :: fe80::1%eth0 fd00::1"
    wrapped = "::ffff:127.0.0.1 64:ff9b::a00:1 2002:7f00:1::"
    assert [ip for ip in f"{private} {wrapped}".split() if not is_private(ip)] == []
    assert not any(map(is_private, ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34"]))


def test_scripts_write_utf8_whatever_the_locale(tmp_path):
    (tmp_path / "note.txt").write_bytes("日本 🎉\n".encode())
    done = run_script("read_file.py", "note.txt", cwd=tmp_path, env={"LANG": "C", "PYTHONIOENCODING": "cp1252"})
    assert done.stdout == "日本 🎉\n"


def test_a_script_is_quiet_when_its_reader_stops_early(tmp_path):
    (tmp_path / "big.log").write_text("line\n" * 500_000)
    command = [sys.executable, TOOLS / "read_file.py", tmp_path / "big.log"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=clean_env(tmp_path)) as process:
        assert process.stdout.readline() == b"line\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
