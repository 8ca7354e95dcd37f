import numpy as np
import pytest
import shapely
import trimesh

from mesolith.errors import MesolithError
from mesolith.shapes.cuts import cut, random_rotations, sections, silhouettes
from mesolith.shapes.spheres import from_radii, harmonics, icosphere
from mesolith.shapes.stones import Stones


def stones_of(*meshes):
    return Stones.from_surfaces((mesh.vertices, mesh.faces) for mesh in meshes)


def test_sections_of_lobed_stones_are_valid_and_add_up_to_the_volume():
    rng = np.random.default_rng(0)
    radii = np.exp(0.12 * rng.normal(size=(1, 49)) @ harmonics(icosphere(642).directions, 6).T)
    stone, heights = from_radii(radii), np.linspace(-3, 3, 601)
    outlines = cut(stone, np.zeros(601, int), random_rotations(1, rng)[0], heights)
    assert outlines.amounts.sum() * 0.01 == pytest.approx(stone.amounts[0], rel=1e-3)
    assert np.bincount(outlines.properties["plane"]).max() > 1
    assert all(shapely.Polygon(outlines.vertices_of(i)).is_valid for i in range(len(outlines)))


def test_a_plane_through_vertices_repeats_none():
    octahedron = trimesh.convex.convex_hull(np.vstack([np.eye(3), -np.eye(3)]))
    outlines = cut(stones_of(octahedron), [0, 0, 0, 0], np.eye(3), [0, 1, -1, 2])
    assert outlines.vertex_counts.tolist() == [4]
    assert outlines.amounts == pytest.approx([2])


def test_a_hole_is_filled():
    ring = stones_of(trimesh.creation.annulus(1, 2, 1, sections=256))
    assert cut(ring, [0], np.eye(3), 0.1).amounts == pytest.approx([4 * np.pi], rel=1e-3)


def test_a_saw_meets_stones_by_their_mean_width():
    # A ball of diameter 1, and a brick whose mean width is half the sum of its sides: 3.
    pair = stones_of(trimesh.creation.icosphere(3, 0.5), trimesh.creation.box([4, 1, 1]))
    found = sections(pair, 8000, np.random.default_rng(1))
    brick = found.properties["stone"] == 2
    assert len(found) == 8000
    assert brick.mean() == pytest.approx(0.75, abs=0.015)
    assert found.amounts[brick].mean() == pytest.approx(4 / 3, rel=0.03)


def test_narrow_sections_are_counted():
    ball = from_radii(np.ones((1, 642)))
    found = sections(ball, 4000, np.random.default_rng(2), min_size=1.2)
    assert found.sizes.min() >= 1.2
    assert 4000 / (4000 + found.metadata["too_small"]) == pytest.approx(0.8, abs=0.02)
    with pytest.raises(MesolithError, match="Lower the smallest size"):
        sections(ball, 10, np.random.default_rng(2), min_size=3)


def test_a_resting_stone_shows_its_two_longer_axes():
    turn = random_rotations(1, np.random.default_rng(3))
    found = silhouettes(from_radii(np.ones((1, 2562)), turn * [1, 3, 2]).translated([9, 9, 9]))
    assert found.view == "silhouette"
    assert (found.amounts[0], found.sizes[0]) == pytest.approx((6 * np.pi, 4), rel=5e-3)
