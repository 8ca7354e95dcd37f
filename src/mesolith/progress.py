"""A progress bar for long work, shown only where someone watches a terminal."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Pass ``items`` through. ``total`` is needed only where they have no length."""
    if sys.stderr is None or not sys.stderr.isatty():
        return items
    from rich import console, markup, progress

    return progress.track(
        items,
        markup.escape(description),
        total,
        console=console.Console(stderr=True),
        transient=True,
    )
