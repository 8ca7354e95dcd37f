"""Conforming triangles, by Ruppert's refinement of a constrained Delaunay triangulation."""

import numpy as np
import pythoncdt as cdt
import shapely
from scipy.spatial import KDTree

from mesolith.errors import MesolithError
from mesolith.meshing.cells import KINDS, cell_amounts
from mesolith.meshing.graphs import components, edge_keys
from mesolith.meshing.mesh import Block
from mesolith.meshing.plan import Plan, draw_plan
from mesolith.meshing.scene import OUTSIDE, Scene, check_estimate
from mesolith.shapes.polygons import to_polygons

_ANGLE, _ANGLE_WITH_ITZ = 26.0, 21.0
_ROUNDS = 60
# The triangles in and beside a piece of ITZ that is as long as it is thick.
_PER_THICKNESS = 3
# The library's first vertices are those of a triangle around everything.
_FRAME = 3


def triangulate(scene: Scene, size: float, itz: float, most: int) -> tuple[np.ndarray, list[Block]]:
    """(N, 2) points, some unused, and a block of at most ``most`` triangles, pores included."""
    plain = scene.check_size(size, most)
    if itz:
        stones = to_polygons(scene.bodies[: scene.stone_count])
        thin = _PER_THICKNESS * shapely.length(stones).sum() / itz
        remedy = "Make it thicker, or use cohesive elements"
        check_estimate(plain + thin, most, f"An ITZ of {itz:g} mm", remedy)
    plan = draw_plan(scene, size, itz)
    made = cdt.Triangulation(
        cdt.VertexInsertionOrder.AUTO, cdt.IntersectingConstraintEdges.TRY_RESOLVE, 0.0
    )
    made.insert_vertices(np.concatenate([plan.points, _lattice(scene, plan, size)]))
    made.insert_edges(plan.segments.astype(np.uint32))
    goals = (
        (cdt.RefinementCriterion.LARGEST_AREA, np.sqrt(3) / 4 * size**2),
        (cdt.RefinementCriterion.SMALLEST_ANGLE, np.radians(_ANGLE_WITH_ITZ if itz else _ANGLE)),
    )
    for _ in range(_ROUNDS):
        points, _, _, bodies, _ = _labelled(made, plan)
        outside = set(np.flatnonzero(bodies == OUTSIDE).tolist())
        for criterion, goal in goals:
            room = max(most // 2 - made.vertices_count(), 0)
            made.refine_triangles(room, criterion, goal, outside, plan.finest / 8)
        if made.vertices_count() >= most // 2:
            raise MesolithError(
                f"The narrow gaps of this specimen need more than {most:,} triangles. "
                "Pack it with a wider gap, or use a thicker ITZ or cohesive elements."
            )
        missing = _unmatched(scene, _points(made)[_FRAME:], 1e-4 * plan.finest)
        if not len(missing):
            break
        made.insert_vertices(missing)
    points, cells, _, bodies, in_itz = _labelled(made, plan)
    kept = bodies != OUTSIDE
    cells, bodies, in_itz = cells[kept], bodies[kept], in_itz[kept]
    bodies[in_itz] = _nearest_stones(scene, points, cells, bodies, in_itz)
    return points, [scene.block("triangle", cells, bodies, in_itz)]


def _points(made: cdt.Triangulation) -> np.ndarray:
    return made.vertices_array().view(float).reshape(-1, 2)


def _lattice(scene: Scene, plan: Plan, size: float) -> np.ndarray:
    """The corners of equilateral triangles, wherever there is room for them."""
    low, high = scene.domain.bounds
    step = 0.98 * size * np.array([1, np.sqrt(3) / 2])
    i, j = np.indices(((high - low) // step + 1).astype(int)).reshape(2, -1)
    points = low + step * np.column_stack([i + j % 2 / 2, j])
    points = points[scene.depths(points)[0] > size / 2]
    marks = np.concatenate([plan.points, plan.points[plan.segments].mean(axis=1)])
    return points[np.isinf(KDTree(marks).query(points, distance_upper_bound=0.55 * size)[0])]


def _labelled(made: cdt.Triangulation, plan: Plan) -> tuple[np.ndarray, ...]:
    points, triangles = _points(made), made.triangles_array()
    cells, neighbours = (triangles[name].astype(np.int64) for name in ("vertices", "neighbors"))
    fixed = np.array([(edge.v1, edge.v2) for edge in made.fixed_edges_iter()])
    sides = edge_keys(cells[:, KINDS["triangle"].edges], len(points))
    cell, side = np.nonzero(neighbours < np.arange(len(cells))[:, None])
    free = ~np.isin(sides[cell, side], edge_keys(fixed, len(points)))
    region = components(len(cells), np.column_stack([cell, neighbours[cell, side]])[free])
    # A region's largest triangle is the furthest from being fooled by rounding.
    order = np.argsort(-cell_amounts(points, cells, KINDS["triangle"]))
    largest = order[np.unique(region[order], return_index=True)[1]]
    bodies, in_itz = plan.regions(points[cells[largest]].mean(axis=1))
    return points, cells, region, bodies[region], in_itz[region]


def _unmatched(scene: Scene, points: np.ndarray, rounding: float) -> np.ndarray:
    """The points that periodic sides lack, opposite a point on the other side."""
    missing, sides = [np.empty((0, 2))], np.array(scene.domain.bounds)
    for axis in np.flatnonzero(scene.domain.period):
        for here, there in (sides[:, axis], sides[::-1, axis]):
            wanted = points[points[:, axis] == there]
            wanted[:, axis] = here
            apart, _ = KDTree(points[points[:, axis] == here]).query(wanted)
            missing.append(wanted[apart > rounding])
    return np.concatenate(missing)


def _nearest_stones(
    scene: Scene, points: np.ndarray, cells: np.ndarray, bodies: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    owners = np.full(len(points), -1)
    stone = (bodies >= 0) & (bodies < scene.stone_count)
    owners[cells[stone]] = bodies[stone, None]
    nodes = np.flatnonzero(owners >= 0)
    if not wanted.any() or not len(nodes):
        return np.zeros(wanted.sum(), int)
    return owners[nodes[KDTree(points[nodes]).query(points[cells[wanted]].mean(axis=1))[1]]]
