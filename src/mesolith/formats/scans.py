"""3D stones from meshes and harmonic files."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from mesolith.errors import MesolithError
from mesolith.formats.anm import is_anm, read_anm
from mesolith.formats.meshes import MESH_SUFFIXES, read_mesh, recorded_unit
from mesolith.progress import track
from mesolith.shapes.intake import Intake
from mesolith.shapes.series import from_series
from mesolith.shapes.spheres import DEFAULT_DETAIL
from mesolith.shapes.stones import Stones
from mesolith.storage import PathLike

# A file that spans less than this many units holds metres, or stones finer than sand.
_METRES_BELOW = 1.0
# A scanner's stray bits, as a share of the extent of the largest piece in their file.
_CRUMB = 0.01


def is_scan(path: Path) -> bool:
    """Whether the name is that of a mesh or a harmonic file."""
    return path.suffix.lower() in MESH_SUFFIXES or is_anm(path)


def scans_in(folder: Path) -> list[Path]:
    """The meshes and harmonic files in a folder, by name."""
    return sorted(p for p in folder.iterdir() if is_scan(p) and not p.name.startswith("."))


def read_scans(source: PathLike) -> Stones:
    """The stones in one mesh file, as they are, or in a folder of scans, at 642 vertices each.

    They have no known scale, unless they are in a PLY file that records it.
    """
    source = Path(source)
    files = scans_in(source) if source.is_dir() else [source]
    if not files:
        raise MesolithError(
            f"{source}: holds no {', '.join(MESH_SUFFIXES)} or *anm*.dat file. "
            "For pictures and volumes, run mesolith extract first."
        )
    is_mesh = source.suffix.lower() in MESH_SUFFIXES and not source.is_dir()
    intake = Intake(None if is_mesh else DEFAULT_DETAIL)
    add_scans(intake, files, 1.0)
    in_mm = all(not is_anm(file) and recorded_unit(file) == "mm" for file in files)
    return intake.finish("mm" if in_mm else "px", source)


def add_scans(intake: Intake, files: Sequence[Path], scale: float | None) -> None:
    """Read files in order. ``scale`` is mm per unit; with None, what looks like metres is named."""
    for are_meshes, group in groupby(files, lambda file: file.suffix.lower() in MESH_SUFFIXES):
        series = []
        for file in track(list(group), "Reading scans"):
            try:
                if are_meshes:
                    _add_mesh(intake, file, file.name if len(files) > 1 else "the mesh", scale)
                else:
                    series.append((file.name, read_anm(file)))
            except MesolithError as error:
                if len(files) == 1 or not file.exists():
                    raise
                intake.leave_out(str(error).rstrip("."))
        for start in range(0, len(series), 1024):
            _add_series(intake, series[start : start + 1024], scale or 1.0)


def _add_series(intake: Intake, series: list[tuple[str, np.ndarray]], scale: float) -> None:
    names = np.array([name for name, _ in series])
    table = np.zeros((len(series), max(len(row) for _, row in series)))
    for padded, (_, row) in zip(table, series, strict=True):
        padded[: len(row)] = row * scale
    stones, positive = from_series(table, intake.vertices or DEFAULT_DETAIL)
    intake.batches.append(stones.with_properties(source=names[positive]))
    for name in names[~positive]:
        intake.leave_out(f"{name} is not star-shaped: its radius falls to 0")


def _add_mesh(intake: Intake, file: Path, title: str, scale: float | None) -> None:
    from mesolith.shapes import mending

    pieces = list(mending.parts(*read_mesh(file)))
    if not pieces:
        raise MesolithError(f"{file}: all its triangles are empty. Export it again.")
    boxes = np.array([(vertices.min(axis=0), vertices.max(axis=0)) for vertices, _ in pieces])
    extents = np.nan_to_num(np.ptp(boxes, axis=1).max(axis=1))
    largest, is_ours = int(extents.argmax()), recorded_unit(file) is not None
    if scale is None and not is_ours and extents[largest] < _METRES_BELOW:
        intake.leave_out(
            f"{title} spans only {extents[largest]:.3g}, which suggests metres "
            "(give --unit m, or --unit mm if it is that small)"
        )
        return
    crumbs = (extents < _CRUMB * extents[largest]) & (not is_ours)
    names = [f"piece {index + 1} of {title}" for index in range(len(pieces))]
    if crumbs.sum() == len(pieces) - 1:
        names[largest] = title
    surfaces = {}
    for index in np.flatnonzero(~crumbs).tolist():
        try:
            surfaces[index] = mending.closed(*pieces[index])
        except mending.UnusableMesh as reason:
            intake.leave_out(f"{names[index]} {reason}")
    inside = ((boxes[:, 0] > boxes[largest, 0]) & (boxes[:, 1] < boxes[largest, 1])).all(axis=1)
    outer = surfaces.get(largest)
    pores = [
        i for i, s in surfaces.items() if outer and inside[i] and s.was_inward != outer.was_inward
    ]
    surfaces = {index: surface for index, surface in surfaces.items() if index not in pores}
    holes = sum(surface.holes for surface in surfaces.values())
    done = {"crumbs removed": crumbs.sum(), "pores filled": len(pores), "holes closed": holes}
    if counts := [f"{what}: {count}" for what, count in done.items() if count]:
        intake.mended.append(f"{title} ({', '.join(counts)})")
    stones = Stones.from_surfaces((s.vertices * (scale or 1), s.faces) for s in surfaces.values())
    intake.add(stones.with_properties(source=file.name), [names[index] for index in surfaces])
