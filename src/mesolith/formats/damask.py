"""DAMASK's grid solver: a ``.vti`` geometry, and the material file that goes with it."""

from pathlib import Path
from typing import Any

import numpy as np

from mesolith.formats.vtk import write_vti
from mesolith.meshing.grid import Grid
from mesolith.physics.deck import stated
from mesolith.physics.materials import Materials, Solid
from mesolith.physics.parts import catalogue, catalogue_rows, rows_in_use
from mesolith.storage import PathLike, replacing


def write_damask(path: PathLike, grid: Grid, materials: Materials) -> dict[str, Any]:
    """Write ``NAME.vti`` and ``NAME.material.yaml``. Material ids run from 0 with no gap."""
    known, rows = list(catalogue(materials, grid.sources).items()), rows_in_use(grid)
    used = dict(known[row] for row in rows)
    ids = np.zeros(len(known), np.min_scalar_type(len(known)))
    ids[rows] = range(len(rows))
    beside = Path(path).with_suffix(".material.yaml")
    with replacing(beside) as scratch:
        scratch.write_text(_material_file(used), "ascii", newline="\n")
        write_vti(path, grid, lambda at: ids[catalogue_rows(grid, at)])
    return {"files": [path, beside], "materials": stated(used)}


def _material_file(solids: dict[str, Solid]) -> str:
    """Each material is a cubic crystal whose constants make it isotropic, in Pa and kg/m³."""
    lines = ["homogenization:", "  direct:", "    N_constituents: 1"]
    lines += ["    mechanical: {type: pass}", "", "phase:"]
    for name, solid in solids.items():
        c11, c44 = solid.constrained_modulus * 1e6, solid.shear_modulus * 1e6
        constants = f"C_11: {c11:.9e}, C_12: {c11 - 2 * c44:.9e}, C_44: {c44:.9e}"
        lines += [f"  {name}:", "    lattice: cI", f"    rho: {solid.density:.9e}"]
        lines += ["    mechanical:", "      output: [F, P]"]
        lines += [f"      elastic: {{type: Hooke, {constants}}}"]
    lines += ["", "material:"]
    for name in solids:
        lines += ["  - homogenization: direct", "    constituents:"]
        lines += [f"      - {{phase: {name}, v: 1.0, O: [1.0, 0.0, 0.0, 0.0]}}"]
    return "\n".join(lines) + "\n"
