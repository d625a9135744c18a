"""The guard on a path that a script is given."""

from __future__ import annotations

import os
from pathlib import Path

from capabilities.common.guards import guard_path


def given_path(written: str | Path) -> Path:
    """The real path, unless it is a secret or goes through a loop of links. The server holds it to the roots."""
    return guard_path(Path(written).absolute(), [Path(os.sep)], str(written))
