"""From a specimen, a mesh or a grid to a file: the formats, and the way to each."""

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mesolith.api import files
from mesolith.api.write import given, refuse_others
from mesolith.errors import MesolithError
from mesolith.formats import abaqus, dyna, kwave
from mesolith.meshing.grid import MOST_ELEMENTS, MOST_VOXELS, Grid, grid_shape, voxelise
from mesolith.meshing.mesh import Mesh
from mesolith.physics.deck import DeckOptions
from mesolith.physics.loads import check_periodic
from mesolith.physics.materials import load_materials
from mesolith.shapes.stones import Stones
from mesolith.specimens.domain import Domain
from mesolith.specimens.specimen import Specimen
from mesolith.storage import Archive, PathLike, by_suffix

_CONFORMING = ("element_size", "itz", "cohesive", "cohesive_mortar", "order", "pores")
_VOXELS = ("voxel_size", "itz", "touching")
_DECK = ("materials", "load", "axis", "strain", "element_type", "plane", "thickness")


@dataclass(frozen=True)
class _Format:
    """``holds`` is what ``writer`` takes. It is named, so that its libraries load only on use."""

    holds: type
    writer: str
    options: tuple[str, ...] = ()
    dimensions: tuple[int, ...] = (2, 3)
    most_voxels: int = MOST_VOXELS


_TIFF = _Format(Grid, "formats.voxels:write_tiff", ("stone_ids",))
_TABLE = _Format(Specimen, "formats.specimens:write_csv", ("with_pores",))
_FORMATS = {
    ".inp": _Format(Mesh, "formats.abaqus:write_inp", _DECK, most_voxels=MOST_ELEMENTS),
    ".k": _Format(Mesh, "formats.dyna:write_k", _DECK, most_voxels=MOST_ELEMENTS),
    ".msh": _Format(Mesh, "formats.gmsh:write_msh", most_voxels=MOST_ELEMENTS),
    ".vtu": _Format(Mesh, "formats.vtk:write_vtu", most_voxels=MOST_ELEMENTS),
    ".vti": _Format(Grid, "formats.damask:write_damask", ("materials",)),
    ".mat": _Format(
        Grid,
        "formats.kwave:write_mat",
        ("materials", "pore_fill", "surround"),
        most_voxels=kwave.MOST_VOXELS,
    ),
    ".npy": _Format(Grid, "formats.voxels:write_npy", ("stone_ids",)),
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".dxf": _Format(Specimen, "formats.cad:write_dxf", ("itz",), (2,)),
    ".svg": _Format(Specimen, "formats.cad:write_drawing", ("itz",), (2,)),
    ".geojson": _Format(Specimen, "formats.specimens:write_geojson", ("with_pores", "itz"), (2,)),
    ".ply": _Format(Specimen, "formats.specimens:write_ply", ("with_pores", "itz"), (3,)),
    ".stl": _Format(Specimen, "formats.specimens:write_stl", ("with_pores", "itz"), (3,)),
    ".csv": _TABLE,
    ".xlsx": _TABLE,
    ".png": _Format(Specimen, "reports.specimen:write_picture"),
    ".html": _Format(Specimen, "reports.specimen:write_report"),
    ".npz": _Format(Specimen, "api.export:_save"),
}
# Each can be turned into those after it.
_STAGES: list[type] = [Specimen, Grid, Mesh]


@dataclass(frozen=True)
class _Plan:
    """The checked arguments of the conversion, and those of the writer."""

    form: _Format
    by_voxels: bool
    conversion: dict[str, Any]
    writing: dict[str, Any]


def export(path: PathLike, thing: Any, options: dict[str, Any]) -> dict[str, Any]:
    """See `mesolith.write`."""
    if type(thing) not in _STAGES:
        raise MesolithError(
            f"Cannot write a {type(thing).__name__}. Give the path, and then stones, a specimen, a "
            "mesh or a grid. Models and reports have their own save(path)."
        )
    plan = _plan(path, type(thing), thing.dimension, options)
    if isinstance(thing, Specimen):
        _check_early(path, plan, thing.domain, tuple(thing.source_shares))
    made = _converted(thing, plan)
    written = pkgutil.resolve_name(f"mesolith.{plan.form.writer}")(path, made, **plan.writing)
    if isinstance(made, Specimen):
        return {"stones": len(made.stones), "fraction": made.fraction, "files": [path]}
    return made.summary() | {"files": [path]} | (written or {})


def check(path: PathLike, domain: Domain, sources: Sequence[str], options: dict[str, Any]) -> None:
    """See `mesolith.api.write.check_write`."""
    _check_early(path, _plan(path, Specimen, domain.dimension, options), domain, tuple(sources))


def read_exportable(path: PathLike) -> Specimen | Stones:
    """The specimen in a file or, if it holds none, its stones."""
    archived = Path(path).suffix.lower() == ".npz"
    if archived and Archive.load(path, "specimen", "stones").kind == "specimen":
        return Specimen.load(path)
    return files.read(path)


def _plan(path: PathLike, start: type, dimension: int, options: dict[str, Any]) -> _Plan:
    options, what = given(options), f"a {dimension}D {start.__name__.lower()}"
    reached = _STAGES[_STAGES.index(start) :]
    formats = {
        s: f for s, f in _FORMATS.items() if f.holds in reached and dimension in f.dimensions
    }
    form = by_suffix(path, formats, f"write {what}")
    by_voxels = form.holds is Grid or (form.holds is Mesh and "voxel_size" in options)
    steps: tuple[str, ...] = ()
    if start is Specimen and form.holds is Grid:
        steps = _VOXELS
    elif start is Specimen and form.holds is Mesh:
        steps, what = (
            ((*_VOXELS, "pores"), f"{what} as voxels") if by_voxels else (_CONFORMING, what)
        )
    elif start is not form.holds:
        steps = ("pores",)
    refuse_others(path, what, options, (*steps, *form.options))

    writing = {name: options.pop(name) for name in form.options if name in options}
    if options.pop("cohesive_mortar", False):
        options["cohesive"] = "all"
    if "materials" in form.options:
        writing["materials"] = load_materials(writing.get("materials"))
    if form.options is _DECK:
        writing = {"options": DeckOptions(**writing)}
        writing["options"].check(dimension)
        if form is _FORMATS[".inp"] and steps is _CONFORMING:
            order = abaqus.usual_order(writing["options"].element_type, dimension)
            options.setdefault("order", 1 if "cohesive" in options else order)
    return _Plan(form, by_voxels, options, writing)


def _check_early(path: PathLike, plan: _Plan, domain: Domain, sources: tuple[str, ...]) -> None:
    """What the steps would find only after minutes of meshing."""
    suffix, steps, deck = Path(path).suffix.lower(), plan.conversion, plan.writing.get("options")
    if materials := deck.materials if deck else plan.writing.get("materials"):
        materials.of_sources(sources)
    if suffix == ".mat":
        kwave.check_fills(domain, **plan.writing)
    if "voxel_size" in steps:
        grid_shape(domain, steps["voxel_size"], steps.get("itz", 0), plan.form.most_voxels)
    if plan.form.holds is Mesh and not plan.by_voxels:
        from mesolith.meshing.conforming import Recipe

        cohesive = "stones" if steps.get("cohesive") else None
        Recipe(steps.get("element_size", 1), steps.get("itz", 0), cohesive, steps.get("order", 1))
    if deck:
        simplices = ("triangle6", "tetra10") if steps.get("order") == 2 else ("triangle", "tetra")
        kinds = [(("quad", "hexahedron") if plan.by_voxels else simplices)[domain.dimension - 2]]
        kinds += [f"cohesive{2 * domain.dimension}"] * ("cohesive" in steps)
        (abaqus.element_types if suffix == ".inp" else dyna.formulations)(kinds, deck)
        if deck.load.startswith("periodic"):
            check_periodic(set(domain.period.nonzero()[0].tolist()), domain.dimension)


def _converted(thing: Any, plan: _Plan) -> Any:
    if isinstance(thing, plan.form.holds):
        return thing
    if isinstance(thing, Specimen) and not plan.by_voxels:
        from mesolith.api.mesh import mesh

        return mesh(thing, **plan.conversion)
    options = dict(plan.conversion)
    pores = options.pop("pores", "holes")
    if isinstance(thing, Specimen):
        thing = voxelise(thing, most=plan.form.most_voxels, **options)
    return thing.to_mesh(pores) if plan.form.holds is Mesh else thing


def _save(path: PathLike, specimen: Specimen) -> None:
    specimen.save(path)
