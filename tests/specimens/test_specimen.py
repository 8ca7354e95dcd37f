import numpy as np
import pytest
import shapely
import trimesh

from mesolith import Bar, Box, Cylinder, Domain, Grading, MesolithError, Specimen, Stones
from mesolith.shapes import spheres


def rectangles(domain, *boxes):
    rings = [[(a, b), (c, b), (c, d), (a, d)] for a, b, c, d in boxes]
    stones = Stones.from_outlines(rings, unit="mm").with_properties(source="rock")
    return Specimen(domain, stones, stones[:0], Grading.between(1, 4), {"seed": 3})


def balls(domain, radius, *centres):
    stones = spheres.from_radii(np.full((len(centres), 642), float(radius)), unit="mm")
    stones = stones.translated(centres).with_properties(source="rock")
    return Specimen(domain, stones, stones[:0])


def test_measures_come_from_the_geometry():
    specimen = rectangles(Box(20, 10), (1, 2, 7, 5), (10, 3, 12, 9.5))
    assert specimen.fraction == pytest.approx(31 / 200)
    assert (specimen.min_gap, specimen.min_cover) == pytest.approx((3, 0.5))
    assert specimen.passing([1, 2.5, 3.5]) == pytest.approx([0, 1300 / 31, 100])
    table = specimen.table()
    assert table["angle_deg"] % 180 == pytest.approx([0, 90])
    assert (table["x_mm"], table["size_mm"]) == (pytest.approx([4, 11]), pytest.approx([3, 2]))


def test_a_stone_across_a_periodic_corner_has_four_pieces_and_meets_its_neighbour():
    specimen = rectangles(Box(20, 10, edges="periodic"), (-1, -2, 3, 1), (15, 0, 18.5, 4))
    pieces = specimen.pieces()
    assert pieces.properties["id"].tolist() == [1, 1, 1, 1, 2]
    assert sorted(pieces.amounts) == pytest.approx([1, 2, 3, 6, 14])
    assert (specimen.min_gap, specimen.min_cover) == (pytest.approx(0.5), None)
    assert len(specimen.images(margin=2)) == 8


def test_sawn_edges_count_what_is_inside_and_sieve_whole_stones():
    specimen = rectangles(Box(20, 10, edges="sawn"), (-3, 2, 1, 6), (10, 3, 12, 5))
    assert specimen.fraction == pytest.approx(8 / 200)
    assert specimen.passing([3, 4.1]) == pytest.approx([50, 100])


def test_a_hole_drilled_through_a_stone_stays_open():
    domain = Domain(shapely.box(0, 0, 20, 10), holes=[shapely.box(4, 4, 5, 5)], edges="sawn")
    assert rectangles(domain, (2, 2, 8, 8)).pieces().amounts.sum() == pytest.approx(35)


def test_3d_pieces_are_closed_and_add_up():
    specimen = balls(Box(20, 20, 20, edges="periodic"), 3, (1e-6, 19, 0.5))
    pieces = specimen.pieces()
    assert len(pieces) == 8
    meshes = [trimesh.Trimesh(pieces.vertices_of(i), pieces.faces_of(i)) for i in range(8)]
    assert all(mesh.is_volume for mesh in meshes)
    assert sum(mesh.volume for mesh in meshes) == pytest.approx(specimen.stones.amounts[0])
    core = balls(Cylinder(20, 20, edges="sawn"), 3, (10, 10, 20))
    assert core.amounts == pytest.approx(core.stones.amounts / 2)


@pytest.mark.parametrize("axis", "xyz")
def test_a_cut_shows_the_circle_of_a_ball_in_its_place(axis):
    centre, normal = np.array([6.0, 12, 20]), "xyz".index(axis)
    flat = balls(Box(20, 30, 40), 5, centre).cut(axis, centre[normal] + 3)
    assert flat.stones.amounts == pytest.approx([16 * np.pi], rel=0.02)
    assert flat.stones.centroids[0] == pytest.approx(np.delete(centre, normal), abs=0.01)
    assert flat.domain.amount == np.delete([20, 30, 40], normal).prod()


def test_a_cut_meets_periodic_images_and_bars():
    domain = Box(20, 20, 20, edges="periodic", bars=[Bar((15, 15), 2)])
    specimen = balls(domain, 5, (6, 6, 1))
    flat = specimen.cut("z", 18)
    assert flat.stones.amounts == pytest.approx([16 * np.pi], rel=0.02)
    assert flat.domain.bars == domain.bars
    assert specimen.cut("z", 10).summary()["stones"] == 0
    with pytest.raises(MesolithError, match="along bar 1"):
        specimen.cut("x", 15)
    with pytest.raises(MesolithError, match="misses"):
        specimen.cut("x", 25)


def test_a_saved_specimen_comes_back(tmp_path):
    specimen = rectangles(Box(20, 10, edges=("sawn", "cast")), (-3, 2, 1, 6), (10, 3, 12, 5))
    specimen.save(tmp_path / "a.npz")
    assert Specimen.load(tmp_path / "a.npz").summary() == specimen.summary()
