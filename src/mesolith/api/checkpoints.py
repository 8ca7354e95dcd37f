"""The finished pictures of a batch, kept on disk until the whole batch is written."""

import hashlib
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mesolith.api.batches import Part, Source
from mesolith.errors import note
from mesolith.shapes.stones import Stones
from mesolith.storage import Archive

_ENDING = ".finished.npz"


def fingerprint(path: Path) -> tuple[str, int, int]:
    """What changes when a file does."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Checkpoints:
    """A folder with an ordinary file of stones for each picture. ``recipe`` names the options."""

    folder: Path
    recipe: str

    def once(self, source: Source, work: Callable[[Source], Part]) -> Part:
        """Do the work, unless an interrupted run did it with the same file and options."""
        key = hashlib.sha256(ascii((self.recipe, fingerprint(source.path))).encode()).hexdigest()
        path = self.folder / f"{source.stem[:80]}-{key[:12]}{_ENDING}"
        if path.exists():
            stones = Stones.from_archive(Archive.load(path, "stones"))
            for message in (
                f"{source.name}: was finished by an earlier run.",
                *stones.metadata["notes"],
            ):
                note(message)
            return Part(
                replace(stones, metadata={}), stones.metadata["counts"], stones.metadata["facts"]
            )
        try:
            with warnings.catch_warnings(record=True, action="always") as said:
                part = work(source)
        finally:
            for warning in said:
                warnings.warn(warning.message, stacklevel=2)
        if len(part.stones):
            notes = [str(warning.message) for warning in said]
            part.stones.with_metadata(counts=part.counts, facts=part.facts, notes=notes).save(path)
        return part

    def clear(self) -> None:
        for path in self.folder.glob(f"*{_ENDING}"):
            path.unlink()
        with suppress(OSError):  # it was never made, or holds files of the user's
            self.folder.rmdir()
