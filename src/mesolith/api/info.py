"""Open any file that holds stones, a model or a specimen."""

from pathlib import Path

from mesolith.api.files import read
from mesolith.models.base import ShapeModel
from mesolith.models.registry import load_model
from mesolith.shapes.stones import Stones
from mesolith.specimens.specimen import Specimen
from mesolith.storage import Archive, PathLike


def load(source: PathLike) -> Stones | ShapeModel | Specimen:
    """Whatever a file holds, or the built-in model of that name. Each has a ``summary()``."""
    path = Path(source)
    if path.suffix.lower() == ".npz":
        kind = Archive.load(path, "stones", "model", "specimen").kind
    else:
        kind = "stones" if path.suffix or path.is_dir() else "model"
    if kind == "specimen":
        return Specimen.load(path)
    return load_model(path) if kind == "model" else read(path)
