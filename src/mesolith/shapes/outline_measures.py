"""The engineer's measures of 2D outlines. docs/descriptors.md gives the formulas."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from mesolith.compiled import in_parallel, kernel
from mesolith.shapes.moments import covariances, matrix_powers, normalised_moments
from mesolith.shapes.outlines import convex_hull, resample, turn
from mesolith.shapes.stones import Stones

_POINTS = 128
_HARMONICS = np.fft.fftfreq(_POINTS, 1 / _POINTS)
# Curvature is read at a fixed share of the perimeter, above the pixel noise of a traced outline:
# these are the harmonics at one standard deviation of the Gaussian filters.
_ROUNDNESS_HARMONIC = 12
_ANGULARITY_HARMONIC = 8
_ROUGHNESS_BAND = (np.abs(_HARMONICS) >= 9) & (np.abs(_HARMONICS) <= 20)
# A corner that turns less counts in proportion, so that a faint one cannot tip the mean.
_FULL_CORNER = np.radians(30)


class OutlineMeasures:
    """One (n,) array per attribute. What several of them need is computed once."""

    def __init__(self, stones: Stones) -> None:
        self.stones = stones

    @property
    def area(self) -> np.ndarray:
        return self.stones.amounts

    @property
    def perimeter(self) -> np.ndarray:
        return self._girths[0]

    @property
    def equivalent_diameter(self) -> np.ndarray:
        return np.sqrt(4 * self.area / np.pi)

    @property
    def size(self) -> np.ndarray:
        return self.stones.sizes

    @property
    def feret_mean(self) -> np.ndarray:
        return self._girths[1] / np.pi

    @property
    def feret_max(self) -> np.ndarray:
        return self._girths[3]

    @property
    def aspect_ratio(self) -> np.ndarray:
        return self.feret_max / self.size

    @property
    def circularity(self) -> np.ndarray:
        return 4 * np.pi * self.area / self.perimeter**2

    @property
    def solidity(self) -> np.ndarray:
        return np.minimum(self.area / self._girths[2], 1)

    @property
    def convexity(self) -> np.ndarray:
        return np.minimum(self._girths[1] / self.perimeter, 1)

    @property
    def roundness(self) -> np.ndarray:
        to_unit_area = np.eye(2) / np.sqrt(self.area)[:, None, None]
        return self._of_spectra(_roundness, to_unit_area)

    @property
    def angularity(self) -> np.ndarray:
        return self._unstretched_measures[:, 0]

    @property
    def roughness(self) -> np.ndarray:
        return self._unstretched_measures[:, 1]

    @cached_property
    def _girths(self) -> np.ndarray:
        stones, found = self.stones, np.zeros((4, len(self.stones)))
        in_parallel(_measure_girths, len(stones), stones.vertices, stones.offsets, found)
        return found

    @cached_property
    def _unstretched_measures(self) -> np.ndarray:
        to_round = matrix_powers(covariances(normalised_moments(self.stones, 2), 2), -0.5)
        to_round /= np.sqrt(np.linalg.det(to_round) * self.area)[:, None, None]
        return self._of_spectra(_angularity_and_roughness, to_round)

    def _of_spectra(
        self, measure: Callable[[np.ndarray], np.ndarray], maps: np.ndarray
    ) -> np.ndarray:
        """``measure`` of the Fourier series, by arc length, of each outline under its map."""
        stones = self.stones
        geometry = (stones.vertices, stones.offsets, stones.centroids, maps)

        def work(start: int, stop: int) -> np.ndarray:
            points = np.empty((stop - start, _POINTS, 2))
            _resample_from_tip(start, stop, *geometry, points)
            return measure(np.fft.fft(points.view(complex)[..., 0], norm="forward"))

        return np.concatenate(in_parallel(work, len(stones), chunk=256))


def _smoothed(spectra: np.ndarray, harmonic: float, derivative: int) -> np.ndarray:
    weights = np.exp(-0.5 * (_HARMONICS / harmonic) ** 2) * (1j * _HARMONICS) ** derivative
    return np.fft.ifft(spectra * weights, norm="forward")


def _bending(spectra: np.ndarray, harmonic: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The unit tangent, and the length and turn, at each point of the smoothed outlines."""
    velocity, acceleration = (_smoothed(spectra, harmonic, order) for order in (1, 2))
    speed = np.abs(velocity)
    tangents, step = velocity * (1 / speed), 2 * np.pi / _POINTS
    return tangents, speed * step, (acceleration * tangents.conj()).imag * (step / speed)


def _angularity_and_roughness(spectra: np.ndarray) -> np.ndarray:
    _, lengths, turns = _bending(spectra, _ANGULARITY_HARMONIC)
    uneven = turns / (2 * np.pi) - lengths / lengths.sum(axis=1, keepdims=True)
    ripple = np.linalg.norm(spectra[:, _ROUGHNESS_BAND], axis=1)
    return np.column_stack([np.abs(uneven).sum(axis=1) / 2, ripple * np.sqrt(np.pi)])


def _roundness(spectra: np.ndarray) -> np.ndarray:
    points = _smoothed(spectra, _ROUNDNESS_HARMONIC, 0)
    tangents, lengths, turns = _bending(spectra, _ROUNDNESS_HARMONIC)
    found = np.empty(len(points))
    _wadell(points, tangents, turns, turns / lengths, found)
    return found


@kernel
def _wadell(
    points: np.ndarray,
    tangents: np.ndarray,
    turns: np.ndarray,
    curvatures: np.ndarray,
    found: np.ndarray,
) -> None:
    for stone in range(len(found)):
        # The circle through a second point that touches the outline at a first has the curvature
        # 2 n·d / |d|². The tightest fits inside, and the widest of those is the inscribed circle.
        # Strides through both loops let most points be ruled out after a few tries.
        inscribed = np.inf
        for first in range(_POINTS):
            i, tightest = 49 * first % _POINTS, 0.0
            for second in range(1, _POINTS):
                chord = points[stone, (i + 49 * second) % _POINTS] - points[stone, i]
                inward = (chord * tangents[stone, i].conjugate()).imag
                tightest = max(tightest, 2 * inward / (chord.real**2 + chord.imag**2))
                if tightest >= inscribed:
                    break
            inscribed = min(inscribed, tightest)

        # A corner is a stretch that bends more than that circle. Begin outside any.
        begin = int(np.argmin(curvatures[stone]))
        radii = corners = turned = peak = 0.0
        for step in range(1, _POINTS + 1):
            i = (begin + step) % _POINTS
            if curvatures[stone, i] > inscribed and step < _POINTS:
                turned += turns[stone, i]
                peak = max(peak, curvatures[stone, i])
            elif turned > 0:
                weight = min(turned / _FULL_CORNER, 1.0)
                radii += weight * inscribed / peak
                corners += weight
                turned = peak = 0.0
        found[stone] = radii / corners if corners > 0 else 1.0


@kernel
def _resample_from_tip(
    start: int,
    stop: int,
    vertices: np.ndarray,
    offsets: np.ndarray,
    centres: np.ndarray,
    maps: np.ndarray,
    points: np.ndarray,
) -> None:
    """Resample from the vertex furthest out, so that the first vertex given plays no part."""
    for stone in range(start, stop):
        ring = vertices[offsets[stone] : offsets[stone + 1]]
        cx, cy = centres[stone, 0], centres[stone, 1]
        tip, furthest = 0, 0.0
        for i in range(len(ring)):
            reach = (ring[i, 0] - cx) ** 2 + (ring[i, 1] - cy) ** 2
            if reach > furthest:
                tip, furthest = i, reach
        mapped = np.empty((len(ring), 2))
        for i in range(len(ring)):
            for axis in range(2):
                along_x, along_y = maps[stone, axis, 0], maps[stone, axis, 1]
                mapped[i - tip, axis] = along_x * (ring[i, 0] - cx) + along_y * (ring[i, 1] - cy)
        resample(mapped, points[stone - start])


@kernel
def _distance(ring: np.ndarray, a: int, b: int) -> float:
    return np.sqrt((ring[a, 0] - ring[b, 0]) ** 2 + (ring[a, 1] - ring[b, 1]) ** 2)


@kernel
def _measure_girths(
    start: int, stop: int, vertices: np.ndarray, offsets: np.ndarray, found: np.ndarray
) -> None:
    """The rows of ``found``: perimeter, hull perimeter, hull area, largest Feret diameter."""
    for stone in range(start, stop):
        ring = vertices[offsets[stone] : offsets[stone + 1]]
        for i in range(len(ring)):
            found[0, stone] += _distance(ring, i - 1, i)
        hull = np.empty(2 * len(ring) + 1, np.int64)
        size = convex_hull(ring, hull)
        hull[size] = hull[0]
        right = 0
        for i in range(size):
            found[1, stone] += _distance(ring, hull[i], hull[i + 1])
            found[2, stone] += turn(ring, hull[0], hull[i], hull[i + 1]) / 2
            if ring[hull[i], 0] >= ring[hull[right], 0] and ring[hull[i], 0] > ring[hull[0], 0]:
                right = i
        # Rotating calipers: one jaw follows the lower side and one the upper.
        lower, upper = 0, right
        for _ in range(size):
            a, b = hull[lower], hull[upper]
            found[3, stone] = max(found[3, stone], _distance(ring, a, b))
            c, d = hull[lower + 1], hull[min(upper + 1, size)]
            ahead = (ring[c, 0] - ring[a, 0]) * (ring[d, 1] - ring[b, 1])
            behind = (ring[c, 1] - ring[a, 1]) * (ring[d, 0] - ring[b, 0])
            if upper == size or (lower < right and ahead < behind):
                lower += 1
            else:
                upper += 1
