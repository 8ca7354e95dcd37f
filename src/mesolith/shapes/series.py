"""Stones whose radius is a series of spherical harmonics."""

from math import isqrt

import numpy as np

from mesolith.compiled import in_parallel
from mesolith.shapes.spheres import from_radii, harmonics, icosphere
from mesolith.shapes.stones import Stones
from mesolith.shapes.surfaces import mass

_PROBES = 2562


def from_series(coefficients: np.ndarray, vertices: int) -> tuple[Stones, np.ndarray]:
    """Surfaces with the volume of each of (n, (degree + 1)²) series of `harmonics`.

    The rays lean towards each stone's long axis, so that its tips get their share of vertices.

    Returns
    -------
    stones : those whose radius is positive all round
    positive : (n,) bool, which they are
    """
    degree, probes = isqrt(coefficients.shape[1]) - 1, icosphere(_PROBES)
    probed = coefficients @ harmonics(probes.directions, degree).T
    positive = (probed > 0).all(axis=1)
    coefficients, probed = coefficients[positive], probed[positive]
    axes, frames = mass(from_radii(probed[:, :162])).principal()
    stretches, directions = frames * axes[:, None, :], icosphere(vertices).directions
    radii = np.empty((len(probed), vertices))

    def evaluate(start: int, stop: int) -> None:
        for stone in range(start, stop):
            rays = directions @ stretches[stone].T
            lengths = np.linalg.norm(rays, axis=1)
            along = harmonics(rays / lengths[:, None], degree) @ coefficients[stone]
            radii[stone] = np.maximum(along, probed[stone].min() / 2) / lengths

    in_parallel(evaluate, len(probed), chunk=64)
    stones = from_radii(radii, stretches)
    return stones.scaled(np.cbrt(probed**3 @ probes.weights / 3 / stones.amounts)), positive
