"""Time zones by the names that people and calendar programs give them."""

from __future__ import annotations

import os
import re
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from capabilities.common.errors import ToolError
from timeline.windows_zones import WINDOWS_ZONES

REGIONS = ("Europe", "America", "Asia", "Australia", "Africa", "Pacific", "Atlantic", "Indian")
# People say "PST" in July too, so these name the place, not the offset.
SPOKEN = {
    **dict.fromkeys(("pt", "pst", "pdt"), "America/Los_Angeles"),
    **dict.fromkeys(("mt", "mst", "mdt"), "America/Denver"),
    **dict.fromkeys(("ct", "cst", "cdt"), "America/Chicago"),
    **dict.fromkeys(("et", "est", "edt"), "America/New_York"),
    **dict.fromkeys(("cet", "cest"), "Europe/Berlin"),
    **dict.fromkeys(("bst", "uk"), "Europe/London"),
    "jst": "Asia/Tokyo",
}
OFFSET = re.compile(r"\(?(?:UTC|GMT)? ?([+-])([01]?[0-9])(?::?([0-5][0-9]))?\)?(?: .*)?", re.IGNORECASE)
IN_SENTENCE = re.compile(
    rf"\b(?:(?:{'|'.join(REGIONS)})/[\w/-]+|(?:UTC|GMT)(?:[+-][0-9:]+)?|[PMCE][SD]T|CES?T|BST|JST)\b"
    r"|\b(?<=in )[A-Z]\w+(?: [A-Z]\w+)?(?= time\b)"
)


def iana_zone(name: str) -> tzinfo | None:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None


def official_zone(name: str) -> tzinfo | None:
    """The zone of a name that leaves no doubt: Region/City, a Windows name, or UTC."""
    plain = name.strip().lower()
    if plain in ("utc", "z", "gmt", "etc/utc"):
        return timezone.utc
    if "/" in name:
        return iana_zone(name.strip())
    if "time" in plain:
        return iana_zone(WINDOWS_ZONES.get(re.sub(r" (standard|daylight) time", "", plain), ""))
    return None


def find_zone(name: str) -> tzinfo | None:
    """Also by an abbreviation, a city, a vendor's path that ends in a zone, a Windows label or an offset."""
    name = name.strip()
    if zone := official_zone(name):
        return zone
    plain = name.lower().removesuffix(" time")
    path = name.split("/")
    cities = [city.strip().title().replace(" ", "_") for city in path[-1].rpartition(")")[2].split(",")]
    candidates = [
        SPOKEN.get(plain) or WINDOWS_ZONES.get(plain, ""),
        *("/".join(path[index:]) for index in range(len(path))),
        *(f"{region}/{city}" for city in cities for region in REGIONS),
    ]
    if not OFFSET.fullmatch(name) or ")" in name:
        zone = next(filter(None, map(iana_zone, candidates)), None)
    return zone or _fixed_zone(name)


def _fixed_zone(name: str) -> tzinfo | None:
    match = OFFSET.fullmatch(name)
    if not match:
        return None
    offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)


def local_zone() -> tzinfo:
    """The machine's zone with its daylight saving rules, or else its present offset."""
    name = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
    key = name.rpartition("zoneinfo/")[2]
    zone = official_zone(key) or iana_zone(key)
    if zone is None and os.path.isfile(name):
        with open(name, "rb") as file:
            zone = ZoneInfo.from_file(file, key="local time") if file.peek(4).startswith(b"TZif") else None
    return zone or datetime.now().astimezone().tzinfo or timezone.utc


def choose_zone(name: str, sentence: str) -> tzinfo:
    """The zone that was asked for by name, else one that the sentence names, else the machine's."""
    if not name or name.lower() == "local":
        return next(filter(None, map(find_zone, IN_SENTENCE.findall(sentence))), None) or local_zone()
    zone = find_zone(name)
    if zone is None:
        raise ToolError(f"Unknown time zone {name!r}. Use a name such as Europe/Berlin, or an offset such as UTC+2.")
    return zone


def present(as_if: str | None, zone: tzinfo) -> datetime:
    """The time now in the zone, or the time that a `--now` option gives in its place."""
    if not as_if:
        return datetime.now(zone)
    try:
        moment = datetime.fromisoformat(as_if)
    except ValueError:
        raise ToolError(f"--now {as_if!r} is not a time such as 2026-08-13T14:00.") from None
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
