import json

import numpy as np
import pytest
import shapely

from mesolith import Bar, Box, Cylinder, Disc, DogBone, Domain, MesolithError, NotchedBeam
from mesolith.specimens.vectors import padded
from mesolith.specimens.walls import Walls

HOLED = Domain(
    [(0, 0), (0, 60), (30, 60), (31, 20), (70, 25), (60, 0)], holes=[[(5, 5), (20, 8), (9, 30)]]
)


@pytest.mark.parametrize(
    ("domain", "amount"),
    [
        (Box(30, 20, 10), 6000),
        (Disc(10), 25 * np.pi),
        (Cylinder(10, 3), 75 * np.pi),
        (NotchedBeam(100, 20, notch=(2, 5)), 1990),
        (DogBone(40, 60, waist=20, radius=10), 2400 - 100 * np.pi),
        (Box(30, 20, bars=[Bar((9, 9), 4)]), 600 - 4 * np.pi),
        (Box(30, 20, 10, bars=[Bar((9, 5), 4, "x")]), 6000 - 120 * np.pi),
        (Box(30, 20, 10, bars=[Bar((9, 5), 4, "y")]), 6000 - 80 * np.pi),
    ],
)
def test_amounts_match_closed_forms(domain, amount):
    assert domain.amount == pytest.approx(amount, rel=2e-4)


@pytest.mark.parametrize("domain", [HOLED, Disc(50), DogBone(40, 60, waist=20)], ids=str)
def test_wall_distances_match_shapely(domain):
    low, high = domain.bounds
    points = np.random.default_rng(0).uniform(low - 5, high + 5, (3000, 2))
    truth = shapely.distance(shapely.points(points), domain.outline.boundary)
    truth *= np.where(shapely.contains_xy(domain.outline, *points.T), 1, -1)
    assert Walls.of(domain).distances(padded(points))[:, 0] == pytest.approx(truth, abs=1e-9)


def test_only_cast_edges_are_walls():
    walls = Walls.of(Box(30, 20, 10, edges=("periodic", "cast", "sawn")))
    assert walls.distances(np.array([[-3.0, 4, 1], [1, 18, 12]]))[:, 0] == pytest.approx([4, 2])


def test_a_domain_survives_json():
    beam = NotchedBeam(100, 20.1, 30, notch=(2, 5), bars=[Bar((10, 8), 4, "x")])
    again = Domain.from_dict(json.loads(json.dumps(beam.to_dict())))
    assert again.outline.equals_exact(beam.outline)
    assert (again.bars, again.is_sawn, again.amount) == (beam.bars, True, beam.amount)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Box(0, 5), "width is 0"),
        (lambda: Box(5, 5, edges="glued"), "cast, sawn or periodic"),
        (lambda: Box(5, 5, edges=["cast"] * 3), "each of the 2 axes"),
        (lambda: Disc(5, edges="periodic"), "Only a box"),
        (lambda: Domain([(0, 0), (1, 1), (1, 0), (0, 1)]), "Self-intersection"),
        (lambda: Box(9, 9, bars=[Bar((1, 5), 4)]), "Bar 1 .* inside"),
        (lambda: Box(9, 9, bars=[Bar((4, 5), 2), Bar((5, 5), 2)]), "Bars 1 and 2"),
        (lambda: Box(9, 9, bars=[Bar((4, 5), 2, "x")]), "In 2D"),
        (lambda: NotchedBeam(50, 10, notch=(2, 10)), "smaller than"),
        (lambda: DogBone(10, 50, waist=12), "less than the width"),
        (lambda: DogBone(30, 20, waist=10, radius=90), "do not fit"),
    ],
)
def test_bad_domains_are_refused(make, words):
    with pytest.raises(MesolithError, match=words):
        make()
