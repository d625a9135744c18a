"""The guards on a call's arguments: paths stay inside the roots, and URLs outside the user's network."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.guards import guard_path, leads_inside
from capabilities.common.jsondata import dump
from capabilities.common.tokens import clip
from capabilities.engine.brief import Brief
from capabilities.engine.places import SAMPLES
from capabilities.engine.routing.mentions import locate

SCHEME = r"(?i)[a-z][\w+-]*:(?!\d)"
WEB_ADDRESS = r"(?i)https?://(?:[^/?#\\\s]*@)?(?P<site>(?P<host>[\w.-]+|\[[\da-f:.]+\])(:\d+)?)([/?#]|\Z)"
SITE = r"(?<![\w.-])(?:[\w-]+(?:\.+[\w-]+)*|\[[\da-f:.]+\])(?::\d+)?(?![\w-]|[.:]\w)"


def allowed_path(text: str, roots: Sequence[Path]) -> str:
    """The real path that an argument names."""
    return str(guard_path(Path(locate(text, roots)), [*roots, SAMPLES], text))


def named_sites(brief: Brief) -> set[str]:
    """Whatever in a brief may be a host, with its port if it has one."""
    return set(re.findall(SITE, f"{brief.goal} {dump(brief.args)}".lower()))


def allowed_url(text: str, sites: set[str]) -> str:
    """The URL, if it is http or https and either public or at a host and port that the brief names."""
    url = text.strip()
    if not re.match(SCHEME, url):
        url = f"https://{url}"
    address = re.match(WEB_ADDRESS, url)
    if not address:
        raise Failure("bad_url", f"{clip(url, 40)!r} is not an http or https address.")
    if address["site"].lower().rstrip(".") not in sites and leads_inside(address["host"]):
        raise Failure("private_address", f"{address['site']} is a private address that the brief does not name.")
    return url
