from math import factorial, prod

import numpy as np
import pytest
from skimage import draw, measure

from mesolith.shapes.moments import exponents, mask_moments, normalised_moments
from mesolith.shapes.radial import from_radii
from mesolith.shapes.stones import Stones


def of_boxes(boxes, order):
    """The normalised moments of a union of (low, high) boxes, in closed form."""
    low, high = np.array(boxes, float).transpose(1, 0, 2)
    amounts, dimension = (high - low).prod(axis=1), low.shape[1]
    centre = amounts @ (low + high) / 2 / amounts.sum()
    powers = exponents(dimension, order)[:, None] + 1
    central = (((high - centre) ** powers - (low - centre) ** powers) / powers).prod(2).sum(1)
    return central / amounts.sum() ** (1 + exponents(dimension, order).sum(axis=1) / dimension)


def test_there_are_33_moments_in_2d_and_116_in_3d():
    assert len(exponents(2, 7)) == 33
    assert len(exponents(3, 7)) == 116


@pytest.mark.parametrize("order", [2, 7, 14])
def test_a_c_shape_far_from_the_origin_is_exact(order):
    ring = np.array([(0, 0), (5, 0), (5, 1), (1, 1), (1, 3), (4, 3), (4, 4), (0, 4)]) + 1e6
    expected = of_boxes([[(0, 0), (5, 1)], [(0, 1), (1, 3)], [(0, 3), (4, 4)]], order)
    found = normalised_moments(Stones.from_outlines([ring]), order)[0]
    assert found == pytest.approx(expected, rel=1e-7)


def test_a_disc_of_many_vertices():
    found = normalised_moments(from_radii(np.full((1, 5001), 2.0)), 4)[0]
    second, fourth = 1 / (4 * np.pi), 1 / (24 * np.pi**2)
    expected = [second, 0, second, 0, 0, 0, 0, 3 * fourth, 0, fourth, 0, 3 * fourth]
    assert found == pytest.approx(expected, abs=1e-12)


def test_a_tetrahedron_is_exact():
    corners = np.vstack([np.zeros(3), np.diag([1.0, 2.0, 3.0])])
    faces = np.array([(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)])
    found = normalised_moments(Stones.from_surfaces([(corners + 9, faces)]), 5)[0]
    for powers, value in zip(exponents(3, 5), found, strict=True):
        # Dirichlet's integral over the unit simplex, shifted to the centroid term by term.
        central = sum(
            prod(
                factorial(p) / factorial(p - k) * (-0.25) ** (p - k)
                for p, k in zip(powers, ks, strict=True)
            )
            / factorial(sum(ks) + 3)
            for ks in np.ndindex(*powers + 1)
        )
        assert value == pytest.approx(6 * central * np.prod([1, 2, 3] ** powers), abs=1e-12)


@pytest.mark.parametrize("spacing", [(1, 1), (0.2, 0.5)])
def test_masks_agree_with_scikit_image(spacing):
    picture = np.zeros((70, 90), np.uint16)
    picture[draw.polygon([0, 5, 40, 25, 30], [0, 60, 89, 30, 0])] = 700
    picture[np.random.default_rng(0).random(picture.shape) < 0.1] = 3
    found, areas, centroids, moments = mask_moments(picture[::-1].T, spacing)
    assert found.tolist() == [3, 700]
    p, q = exponents(2, 7).T
    for label, area, centroid, eta in zip(found, areas, centroids, moments, strict=True):
        mask = (picture == label).astype(float)
        central = measure.moments_central(mask, order=7, spacing=spacing[::-1]) * prod(spacing)
        assert area == pytest.approx(central[0, 0])
        assert eta == pytest.approx((-1.0) ** q * central[q, p] / area ** (1 + (p + q) / 2))
        row, column = measure.centroid(mask) + 0.5
        assert centroid == pytest.approx(np.multiply([column, 70 - row], spacing))


def test_one_ellipse_at_two_spacings():
    x, y = np.mgrid[-300:300, -300:300] + 0.5
    exact = from_radii(np.ones((1, 999))).transformed(np.array([[1, 0.5], [0, 0.7]]))
    for step in (1, 2):
        inside = (x - y / 1.4) ** 2 + (y / 0.7) ** 2 < 200**2
        *_, moments = mask_moments(inside[:, ::step], (1, step))
        assert moments == pytest.approx(normalised_moments(exact), rel=5e-3, abs=3e-5)
