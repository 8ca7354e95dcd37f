"""The work for one specimen. It takes and returns plain data, so that any machine can do it."""

import tempfile
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mesolith import __version__
from mesolith.api.write import write
from mesolith.errors import MesolithError, MesolithWarning
from mesolith.packing.job import Job
from mesolith.specimens.specimen import Specimen
from mesolith.studies.folders import Step, digest
from mesolith.studies.planning import Export
from mesolith.studies.recipe import SPECIMEN_FILE
from mesolith.summaries import as_json

Outcome = tuple[dict[str, Step], dict[str, bytes]]

# Notes and the limit on BLAS threads belong to the whole process, and a Dask worker has threads.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Task:
    """``specimen`` is how to pack it or, where it is packed already, its file's content."""

    folder: str
    specimen: Job | bytes
    seed: int
    key: str
    exports: list[Export]
    version: str = __version__

    def export_key(self, export: Export) -> str:
        return f"{self.key} {export.key}"


def carry_out(task: Task) -> Outcome:
    """Each step that was tried, by its file's name, and the content of every file."""
    steps: dict[str, Step] = {}
    contents: dict[str, bytes] = {}

    def attempt(name: str, key: str, work: Callable[[Path], dict[str, Any]]) -> None:
        with (
            tempfile.TemporaryDirectory() as scratch,
            warnings.catch_warnings(record=True, action="always", category=MesolithWarning) as said,
        ):
            try:
                facts = as_json(work(Path(scratch, name)))
            except Exception as error:
                kind = "" if isinstance(error, MesolithError) else f"{type(error).__name__}: "
                steps[name] = Step(key, error=kind + _without(scratch, error))
                return
            made = {path.name: path.read_bytes() for path in sorted(Path(scratch).iterdir())}
        notes = [_without(scratch, w.message) for w in said if w.category is MesolithWarning]
        facts.pop("files", None)
        steps[name] = Step(key, facts, notes, files={n: digest(c) for n, c in made.items()})
        contents.update(made)

    def pack(job: Job, path: Path) -> dict[str, Any]:
        if task.version != __version__:
            raise MesolithError(f"A worker has mesolith {__version__}. Install {task.version}.")
        specimen = job.run(task.seed)
        specimen.save(path)
        return specimen.summary()

    with _one_at_a_time, tempfile.TemporaryDirectory() as folder:
        if isinstance(task.specimen, Job):
            attempt(SPECIMEN_FILE, task.key, partial(pack, task.specimen))
        stored = task.specimen if isinstance(task.specimen, bytes) else contents.get(SPECIMEN_FILE)
        if stored is not None:
            # Always from the file, so that a resumed study exports just what an unbroken one does.
            source = Path(folder, SPECIMEN_FILE)
            source.write_bytes(stored)
            for export in task.exports:
                attempt(export.file, task.export_key(export), partial(_export, source, export))
    return steps, contents


def _export(source: Path, export: Export, path: Path) -> dict[str, Any]:
    return write(path, Specimen.load(source), **export.options)


def _without(folder: str, message: object) -> str:
    return str(message).replace(str(Path(folder, "_"))[:-1], "")
