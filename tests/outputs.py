"""Outputs of each shape, and the reply that each gets."""

import json
from pathlib import Path

from capabilities.engine.digest import Digest, cap_digest
from capabilities.engine.reading.answer import answer
from capabilities.engine.reading.request import Search

REAL = Path(__file__).parent / "real_outputs"  # as pytest, unittest, gcc, npm and cargo printed them
CAT = "## Read tool: cat\n\n    cat {{path}}\n\n- path (path)\n"


def log(count=600, **special):
    """A log of like lines. `at_7="text"` puts that on line 7, after its time."""
    messages = (special.get(f"at_{n}", f"INFO request {n} served in {n % 90} ms") for n in range(1, count + 1))
    return "".join(f"2026-03-12 10:{n // 60 % 60:02}:{n % 60:02} {message}\n" for n, message in enumerate(messages))


def pulls(count=60):
    """Records as an API gives them: nested, and mostly addresses."""
    return [
        {
            "url": f"https://api.example.com/pulls/{n}",
            "node_id": f"PR_{n:020}",
            "number": n,
            "title": f"Fix the {'heron' if n == 17 else 'gull'} parser, part {n}",
            "state": "open" if n % 10 == 0 else "closed",
            "comments": n * 7 % 61,
            "user": {"login": ("ann", "ann", "bo")[n % 3], "avatar_url": f"https://example.com/{n}.png"},
            "labels": [{"name": "bug"}] * (n % 2),
            "milestone": None,
        }
        for n in range(1, count + 1)
    ]


def ports(count=300):
    rows = [f"P{n},{'Port Heron' if n == 5 else f'Quay {n}'},{'NO' if n % 3 else 'SE'},{n / 4}" for n in range(count)]
    return "\n".join(["code,name,country,latitude", *rows, ""])


def reply_to(folder, output, goal="", limit=500, **options):
    """The digest that the engine reads from an output, in this process."""
    text = output if isinstance(output, (str, bytes)) else json.dumps(output)
    for stale in folder.glob("*.db"):
        stale.unlink()
    (folder / "raw").write_bytes(text if isinstance(text, bytes) else text.encode())
    digest = Digest()
    answer(Search(folder / "raw", tokens=limit - 20, query=goal, **options)).fill(digest)
    cap_digest(digest, limit)
    return digest
