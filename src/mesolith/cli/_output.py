"""What commands print: the summary on stdout, and notes on stderr."""

import io
import json
import logging
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mesolith.errors import MesolithWarning, listed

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
    from mesolith.storage import plain

    facts = json.loads(json.dumps(summary, default=plain), parse_constant=lambda _: None)
    if as_json:
        print(json.dumps(facts | {"notes": [*facts.get("notes", []), *_notes]}, indent=2))
        return
    lines = list(_lines(facts))
    width = max(len(name) for name, _ in lines)
    for name, text in lines:
        print(f"{name:<{width}}  {text}".rstrip())


def _lines(facts: dict[str, Any], indent: str = "") -> Iterator[tuple[str, str]]:
    for key, value in facts.items():
        if value is None or value in ([], {}):
            continue
        name = indent + (key if indent else key.replace("_", " "))
        if isinstance(value, dict) and len(_text(value)) > 70:
            yield name, ""
            yield from _lines(value, indent + "  ")
        elif (
            isinstance(value, list) and len(_text(value)) > 70 and isinstance(value[0], dict | str)
        ):
            yield from ((name if i == 0 else "", _text(item)) for i, item in enumerate(value))
        else:
            yield name, _text(value)


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_text(item)}" for key, item in value.items() if item is not None)
    if isinstance(value, list):
        return listed(map(_text, value), 16)
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1e4 else f"{value:.0f}"
    return str(value)
