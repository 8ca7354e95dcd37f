"""One specimen's folder: its files, and the record of what made each of them."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from mesolith.errors import MesolithError, note
from mesolith.storage import FORMAT_VERSION, replacing, writing

STATE_FILE = "study.json"
_RECORD = "record.json"


@dataclass(frozen=True)
class Step:
    """What one step gave: the packing, or one export.

    ``key`` is a digest of all that it depends on, and ``files`` the digest of each file it wrote.
    """

    key: str
    facts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    error: str = ""
    files: dict[str, str] = field(default_factory=dict)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def keep_aside(path: Path) -> None:
    """Rename a file that the user has edited, so that a new one can take its name."""
    names = (path.with_stem(f"{path.stem}-kept-{number}") for number in count(1))
    with writing(path):
        kept = path.rename(next(name for name in names if not name.exists()))
    note(f"{path}: is not as the study wrote it, so it was kept as {kept.name}.")


class Folder:
    """Never loses a file that it did not write, or that was changed since."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.steps = {name: Step(**step) for name, step in self._stored().items()}

    def _stored(self) -> dict[str, Any]:
        try:
            record = json.loads((self.path / _RECORD).read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        if record["format_version"] > FORMAT_VERSION:
            raise MesolithError(f"{self.path}: written by a newer version. Upgrade mesolith.")
        return record["steps"]

    def has(self, name: str, key: str) -> bool:
        """Whether the step was done for ``key``, and its files are still there."""
        step = self.steps.get(name)
        if step is None or step.key != key or step.error:
            return False
        return all((self.path / file).exists() for file in step.files)

    def store(self, steps: dict[str, Step], contents: dict[str, bytes], *, afresh: bool) -> None:
        """Take the files of ``steps``. With ``afresh``, all earlier files are stale, and go."""
        earlier = {
            name: self.steps.pop(name) for name in list(self.steps) if afresh or name in steps
        }
        ours = {file: known for step in earlier.values() for file, known in step.files.items()}
        # Recorded first, so that a run killed from here on never takes a new file for an old one.
        if earlier:
            self._write_record()
        for file in ours.keys() | contents.keys():
            path = self.path / Path(file).name
            if path.is_file():
                self._clear(path, ours.get(file), contents.get(file))
        for leftover in self.path.glob(".*.part*"):
            leftover.unlink()
        for file, content in contents.items():
            with replacing(self.path / Path(file).name) as scratch:
                scratch.write_bytes(content)
        self.steps |= steps
        self._write_record()

    def _clear(self, path: Path, recorded: str | None, coming: bytes | None) -> None:
        present = path.read_bytes()
        if present == coming or digest(present) == recorded:
            with writing(path):
                path.unlink()
        else:
            keep_aside(path)

    def _write_record(self) -> None:
        steps = {name: asdict(step) for name, step in self.steps.items()}
        with replacing(self.path / _RECORD) as scratch:
            scratch.write_text(json.dumps({"format_version": FORMAT_VERSION, "steps": steps}))
