"""Where a child that reads an output starts. It imports little, since both ends import it."""

from __future__ import annotations

from capabilities.engine.reading.request import Found, Search


def answer_in_child(search: Search) -> Found:
    """The readers are slow to import, and only the child needs them."""
    from capabilities.engine.reading.answer import answer

    return answer(search)
