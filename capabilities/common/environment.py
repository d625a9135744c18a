"""What a child process inherits. The keys of the user's models and of other programs are none of its business."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

BASIC_VARIABLE = re.compile(
    r"PATH|HOME|USER|LANG(UAGE)?|LC_\w+|TZ|TMPDIR|TE?MP|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)"
    r"|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
)


def inherited(variables: Mapping[str, str], *, also: Collection[str] = ()) -> dict[str, str]:
    return {name: value for name, value in variables.items() if BASIC_VARIABLE.fullmatch(name) or name in also}
