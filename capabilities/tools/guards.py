"""What the scripts must stay away from: files that hold secrets, and addresses inside the user's network."""

from __future__ import annotations

import fnmatch
import ipaddress
import os
import re
from pathlib import Path

SECRETS = (
    ".env", ".env.*", ".ssh", ".gnupg", ".aws", ".netrc", ".npmrc", ".pypirc", ".git-credentials", "id_rsa*",
    "id_ed25519*", "id_ecdsa*", "*.pem", "*.key", "*.p12", "*.pfx", "mcp.json", ".mcp.json", ".claude.json",
)  # fmt: skip
SECRET_NAME = re.compile("|".join(map(fnmatch.translate, SECRETS)), re.IGNORECASE)
# IPv6 ranges whose last four bytes are the IPv4 address that is really reached: mapped, compatible and NAT64.
IPV4_IN_IPV6 = tuple(map(ipaddress.IPv6Network, ("::ffff:0:0/96", "::/96", "64:ff9b::/96")))


def is_secret(path: Path) -> bool:
    """Whether a folder walker must skip this: a secret, something inside one, or an artifacts folder."""
    return any(map(SECRET_NAME.match, path.parts)) or os.path.exists(path / "owner.key")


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
