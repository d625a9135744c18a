"""What tools must stay away from: files outside the roots, secrets, and addresses inside the user's network."""

from __future__ import annotations

import errno
import fnmatch
import ipaddress
import os
import re
from collections.abc import Iterable
from pathlib import Path

from capabilities.common.errors import Failure
from capabilities.common.tokens import clip

SECRETS = (
    ".env", ".env.*", ".ssh", ".gnupg", ".aws", ".netrc", ".npmrc", ".pypirc", ".git-credentials", "id_rsa*",
    "id_ed25519*", "id_ecdsa*", "*.pem", "*.key", "*.p12", "*.pfx", "mcp.json", ".mcp.json", ".claude.json",
    "mcp-logins",
)  # fmt: skip
SECRET_NAME = re.compile("|".join(map(fnmatch.translate, SECRETS)), re.IGNORECASE)
ROOTS_VARIABLE = "WATERLINE_ROOTS"  # tells a script the roots, for files that it finds beside those it was given
OWNER_KEY = "owner.key"  # the folder that holds one is an artifacts folder, which no tool may open
# IPv6 ranges whose last four bytes are the IPv4 address that is really reached: mapped, compatible and NAT64.
IPV4_IN_IPV6 = tuple(map(ipaddress.IPv6Network, ("::ffff:0:0/96", "::/96", "64:ff9b::/96")))


def is_secret(path: Path) -> bool:
    """Whether a folder walker must skip this: a secret, something inside one, or an artifacts folder."""
    return any(map(SECRET_NAME.match, path.parts)) or os.path.exists(path / OWNER_KEY)


def real_path(path: Path) -> Path | None:
    """Where a path leads once every link is followed, or None if its links go round in a loop.

    Before Python 3.13, realpath gives up at a loop and leaves the links after it unfollowed. Such a result has a link
    in it, which a sound one never does.
    """
    try:
        os.stat(path)
    except OSError as error:
        if error.errno == errno.ELOOP:
            return None
    real = Path(os.path.realpath(path))
    return None if any(map(os.path.islink, (real, *real.parents))) else real


def guard_path(path: Path, roots: Iterable[Path], shown: str = "") -> Path:
    """The real path, if it lies inside a root and is no secret. `shown` is the name to use in a refusal."""
    name = clip(shown or str(path), 40)
    real = real_path(path)
    if real is None:
        raise Failure("outside_roots", f"{name} leads through a loop of links. Name the file itself.")
    if not any(real.is_relative_to(root) for root in roots):
        raise Failure("outside_roots", f"{name} is outside the roots. Its owner can add one with --root.")
    if SECRET_NAME.match(path.name) or any(map(is_secret, (real, *real.parents))):
        raise Failure("secret_path", f"{name} holds secrets or Waterline's own runs, so no tool may open it.")
    return real


def leads_inside(host: str) -> bool:
    """Whether a name or an address leads to a private one. A name that does not resolve is the request's to report."""
    import socket  # most tools never need it

    try:
        return any(is_private(str(found[4][0])) for found in socket.getaddrinfo(host.strip("[]"), None))
    except (OSError, UnicodeError):
        return False


def is_private(ip: str) -> bool:
    """Whether an IP address is anything but an ordinary public one: loopback, private, link-local and the like."""
    address = ipaddress.ip_address(ip.partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address):
        if address.is_site_local:
            return True
        if any(address in network for network in IPV4_IN_IPV6):
            address = ipaddress.IPv4Address(address.packed[-4:])
        else:
            address = address.sixtofour or address
    return not address.is_global or address.is_multicast
