"""Models by file or by name."""

import difflib
import pkgutil
from functools import cache
from pathlib import Path

from mesolith.errors import MesolithError, reading
from mesolith.models.base import ShapeModel
from mesolith.models.classic import CLASSIC, ClassicModel
from mesolith.storage import Archive, PathLike

ModelLike = ShapeModel | PathLike

FITTED_FOLDER = Path(__file__).with_name("fitted")
BUILT_IN = ("crushed", "gravel", "sandstone", "crushed-ifam", *CLASSIC)

# Classes by name, so that a method's code loads only when it is used.
_METHODS = {
    "classic": "mesolith.models.classic:ClassicModel",
    "subdivision": "mesolith.models.generator.model:SubdivisionModel",
    "ifam": "mesolith.models.ifam.model:IfamModel",
}


@cache
def builtin(name: str) -> ShapeModel:
    """The model that ships under one of the names in `BUILT_IN`."""
    if name in CLASSIC:
        return ClassicModel({"name": name, **CLASSIC[name]})
    if name in BUILT_IN:
        return _read_model(FITTED_FOLDER / f"{name}.npz")
    likely = "".join(f" Did you mean {m}?" for m in difflib.get_close_matches(name, BUILT_IN, 1))
    raise MesolithError(
        f"{name}: is neither a file nor a built-in model.{likely} Give a file from `fit`, "
        f"or one of {', '.join(BUILT_IN)}."
    )


def load_model(source: ModelLike) -> ShapeModel:
    """The model in a file from `fit`, or the built-in one of that name. A model passes through."""
    if isinstance(source, ShapeModel):
        return source
    path = Path(source)
    if path.suffix or path.is_file() or len(path.parts) > 1:
        return _read_model(path)
    return builtin(path.name.lower())


def _read_model(path: Path) -> ShapeModel:
    archive = Archive.load(path, "model")
    with reading(path, "a shape model"):
        method = archive.metadata["method"]
        if method not in _METHODS:
            raise MesolithError(
                f"{path}: holds a model of the method {method!r}, which this version does not "
                "know. Upgrade mesolith to open it."
            )
        return pkgutil.resolve_name(_METHODS[method]).from_archive(archive)
