"""What commands print: the summary on stdout, and notes on stderr."""

import io
import json
import logging
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mesolith.errors import MesolithWarning

_notes: list[str] = []


@contextmanager
def messages_on_stderr() -> Iterator[None]:
    """Print the library's notes and log as plain lines, and keep the notes for `show`."""

    def show_note(message: Warning | str, *_: Any, **__: Any) -> None:
        _notes.append(str(message))
        print(f"Note: {message}", file=sys.stderr)

    if isinstance(sys.stdout, io.TextIOWrapper):
        # A Windows pipe cannot encode every file name.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger, handler = logging.getLogger("mesolith"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings(action="always", category=MesolithWarning):
            warnings.showwarning = show_note
            yield
    finally:
        logger.removeHandler(handler)
        _notes.clear()


def show(summary: Mapping[str, Any], as_json: bool) -> None:
    """Print a command's summary: aligned lines for people, or JSON with the notes for scripts."""
    from mesolith import summaries

    facts = summaries.as_json(summary)
    if as_json:
        print(json.dumps(facts | {"notes": [*facts.get("notes", []), *_notes]}, indent=2))
        return
    lines = list(summaries.lines(facts))
    width = max(len(name) for name, _ in lines)
    for name, text in lines:
        print(f"{name:<{width}}  {text}".rstrip())
