"""Conforming tetrahedra, with the ITZ as a layer of prisms."""

import numpy as np

from mesolith.meshing.mesh import Block, Phase
from mesolith.meshing.scene import MORTAR, OUTSIDE, Scene, check_estimate
from mesolith.meshing.volume import delaunay, regions
from mesolith.meshing.volume.arrays import unit
from mesolith.meshing.volume.complex import Complex
from mesolith.meshing.volume.improvement import GOOD, POOR, advanced, improve
from mesolith.meshing.volume.mending import mend
from mesolith.meshing.volume.candidates import offer
from mesolith.meshing.volume.skin import Skin
from mesolith.meshing.volume.spacing import Spacing

_CELLS_PER_POINT = 7
# The tetrahedra at a prism's corners, whose volumes are its Jacobians there.
_PRISM_CORNERS = [
    (0, 1, 2, 3),
    (1, 2, 0, 4),
    (2, 0, 1, 5),
    (3, 5, 4, 0),
    (4, 3, 5, 1),
    (5, 4, 3, 2),
]


def tetrahedralise(
    scene: Scene, size: float, itz: float, most: int
) -> tuple[np.ndarray, list[Block]]:
    """(N, 3) points, some unused, and blocks of about ``most`` cells at most, pores included."""
    plain = scene.check_size(size, most)
    scene.gaps(size / 1000)
    field = Spacing(scene, size, itz)
    remedy = "Use a smaller specimen or a higher cut-off size, or export voxels"
    on_bodies = _CELLS_PER_POINT * (field.areas / field.finest**2).sum() / 2
    check_estimate(plain + on_bodies, most, "The surfaces of these stones and pores", remedy)
    field.survey()
    offered, prisms = offer(field)
    mesh, masters = regions.outline(field, offered)
    del offered
    count = len(masters)
    check_estimate(plain + _CELLS_PER_POINT * count, most, "The gaps between these stones", remedy)
    mesh = delaunay.refine(mesh, field.widest, int(plain / _CELLS_PER_POINT + count / 2))
    skin = mend(scene, mesh, masters, 0.1, along_walls=False)

    layers = np.bincount(field.origins, prisms, len(scene.phases))
    each = np.arange(len(layers))
    mesh = improve(mesh, skin.locks, GOOD)
    # A sliver that a wall has cut off may not reach its own volume: its phase makes up for that.
    for groups in (each, each, scene.phases):
        _swell(field, mesh, skin, scene.amounts + layers, groups)
        mesh = improve(mesh, skin.locks, POOR, loose=True)
    mesh = improve(mesh, skin.locks, GOOD)
    skin = mend(scene, mesh, masters, 0.04, along_walls=itz > 0)
    _swell(field, mesh, skin, scene.amounts + layers, scene.phases)
    mesh = improve(mesh, skin.locks, POOR)
    skin = mend(scene, mesh, masters, 0.01, along_walls=itz > 0)
    mesh = improve(mesh, skin.locks | (skin.owners >= 0)[:, None], GOOD)
    cells, bodies = _cells(field, mesh)
    if not field.itz.any():
        return mesh.positions, [scene.block("tetra", cells, bodies, np.zeros(len(cells), bool))]
    return _with_prisms(field, mesh, skin, layers)


def _cells(field: Spacing, mesh: Complex) -> tuple[np.ndarray, np.ndarray]:
    """(m, 4) corners of the cells in the domain, and the scene's body that each lies in."""
    kept = mesh.cells
    return mesh.corners[kept], np.append(field.origins, MORTAR)[mesh.labels[kept]]


def _volumes(field: Spacing, mesh: Complex, skin: Skin) -> np.ndarray:
    each = skin.volumes(mesh.positions, len(field.origins))
    return np.bincount(field.origins, each, len(field.scene.phases))


def _steps(
    field: Spacing,
    mesh: Complex,
    skin: Skin,
    ways: np.ndarray,
    missing: np.ndarray,
    groups: np.ndarray,
) -> np.ndarray:
    """(n,) multiples of ``ways``, one for each group of bodies, that add the ``missing`` volumes."""
    missing = np.bincount(groups, missing)
    on = np.flatnonzero(skin.owners >= 0)
    bodies, steps = groups[field.origins[skin.owners[on]]], np.zeros(len(ways))
    rates = np.bincount(bodies, np.vecdot(skin.gradients(mesh.positions), ways)[on], len(missing))
    steps[on] = np.divide(missing, rates, out=np.zeros_like(missing), where=rates != 0)[bodies]
    return steps


def _swell(
    field: Spacing, mesh: Complex, skin: Skin, wanted: np.ndarray, groups: np.ndarray
) -> None:
    """Move surfaces outward by what their chords cut off, which goes with the spacing squared."""
    spacings = mesh.spacings
    ways = unit(skin.gradients(mesh.positions)) * ~skin.locks * spacings[:, None] ** 2
    steps = _steps(field, mesh, skin, ways, wanted - _volumes(field, mesh, skin), groups)
    limits = 0.15 / (spacings + 1e-300)
    cells = mesh.corners[mesh.cells]
    moves = ways * steps.clip(-limits, limits)[:, None]
    mesh.positions[:] = advanced(mesh.positions, moves, skin.masters, cells)


def _with_prisms(
    field: Spacing, mesh: Complex, skin: Skin, layers: np.ndarray
) -> tuple[np.ndarray, list[Block]]:
    """Draw the stones back from the mortar, and fill the space with prisms."""
    scene, outer, count = field.scene, mesh.positions.copy(), len(mesh.positions)
    cells, bodies = _cells(field, mesh)
    rest = (bodies == MORTAR) | (bodies >= scene.stone_count)
    cells, bodies = cells[rest], bodies[rest]
    labels = mesh.used_labels
    labels[(labels >= MORTAR) & (np.append(field.itz, [0, 0, 0])[labels] == 0)] = OUTSIDE

    coated = field.itz[skin.bodies] > 0
    prisms = np.hstack([skin.faces[coated], skin.faces[coated] + count])
    ways, _ = skin.exits(outer)
    slopes = np.vecdot(ways, unit(skin.gradients(outer)))[skin.masters]
    ways *= (field.thickness(mesh.spacings, skin.owners) / slopes.clip(0.6))[:, None]
    wanted = _volumes(field, mesh, skin) - layers
    locks = skin.locks | (skin.owners >= 0)[:, None]
    drawn, still = np.zeros(count), np.zeros_like(outer)
    each = np.arange(len(layers))
    for part, groups in ((0.5, each), (1.0, each), (1.0, scene.phases)):
        excess = _volumes(field, mesh, skin) - wanted
        steps = part * _steps(field, mesh, skin, ways, excess, groups)
        steps = ((drawn + steps).clip(0.4, 1.3) - drawn)[skin.masters]
        drawn += steps
        moved = advanced(
            np.concatenate([mesh.positions, outer]),
            np.concatenate([-steps[:, None] * ways, still]),
            np.concatenate([skin.masters, skin.masters + count]),
            _cells(field, mesh)[0],
            prisms[:, _PRISM_CORNERS].reshape(-1, 4),
        )
        mesh.positions[:] = moved[:count]
        mesh = improve(mesh, locks, GOOD)

    cores, stones = _cells(field, mesh)
    merged = np.zeros(len(cells) + len(cores), bool)
    solid = scene.block(
        "tetra", np.concatenate([cells + count, cores]), np.concatenate([bodies, stones]), merged
    )
    layer = scene.block(
        "wedge", prisms, field.origins[skin.bodies[coated]], np.ones(len(prisms), bool)
    )
    return np.concatenate([mesh.positions, outer]), [solid, layer]
