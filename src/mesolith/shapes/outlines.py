"""Exact measures of 2D outlines."""

import numpy as np

from mesolith.compiled import in_parallel, kernel
from mesolith.shapes.stones import Stones


def amounts_and_centroids(stones: Stones) -> tuple[np.ndarray, np.ndarray]:
    """(n,) areas and (n, 2) centroids."""
    areas, centroids = np.empty(len(stones)), np.empty((len(stones), 2))
    in_parallel(_mass, len(stones), stones.vertices, stones.offsets, areas, centroids)
    return areas, centroids


def sieve_sizes(stones: Stones) -> np.ndarray:
    """(n,) smallest Feret widths."""
    widths = np.empty(len(stones))
    in_parallel(_least_widths, len(stones), stones.vertices, stones.offsets, widths)
    return widths


def resampled(stones: Stones, count: int) -> np.ndarray:
    """(n, count, 2) points evenly spaced along each outline, from its first vertex."""
    points = np.empty((len(stones), count, 2))
    in_parallel(_resample, len(stones), stones.vertices, stones.offsets, points)
    return points


@kernel
def _mass(
    start: int,
    stop: int,
    vertices: np.ndarray,
    offsets: np.ndarray,
    areas: np.ndarray,
    centroids: np.ndarray,
) -> None:
    for stone in range(start, stop):
        first = offsets[stone]
        # About the first vertex, so that a small stone far from the origin keeps its digits.
        x0, y0 = vertices[first, 0], vertices[first, 1]
        twice = sum_x = sum_y = 0.0
        for i in range(first + 1, offsets[stone + 1] - 1):
            ax, ay = vertices[i, 0] - x0, vertices[i, 1] - y0
            bx, by = vertices[i + 1, 0] - x0, vertices[i + 1, 1] - y0
            cross = ax * by - ay * bx
            twice += cross
            sum_x += cross * (ax + bx)
            sum_y += cross * (ay + by)
        areas[stone] = twice / 2
        centroids[stone, 0] = x0 + sum_x / (3 * twice)
        centroids[stone, 1] = y0 + sum_y / (3 * twice)


@kernel
def turn(points: np.ndarray, a: int, b: int, c: int) -> float:
    """Twice the signed area of the triangle of three rows: positive for a left turn."""
    return (points[b, 0] - points[a, 0]) * (points[c, 1] - points[a, 1]) - (
        points[b, 1] - points[a, 1]
    ) * (points[c, 0] - points[a, 0])


@kernel
def convex_hull(ring: np.ndarray, hull: np.ndarray) -> int:
    """Put the rows of the anticlockwise hull of ``ring`` in ``hull``, and return their count.

    ``hull`` needs room for ``len(ring) + 2`` integers. This is Andrew's monotone chain. Each side
    of a simple outline is nearly in order already, so an insertion sort takes linear time.
    """
    count = len(ring)
    left = right = 0
    for i in range(1, count):
        if _precedes(ring, i, left):
            left = i
        if _precedes(ring, right, i):
            right = i
    size = 0
    for side in range(2):
        first, last = (left, right) if side == 0 else (right, left)
        hull[size] = i = first
        floor = top = size + 1
        while i != last:
            i = i + 1 if i + 1 < count else 0
            if i == last or turn(ring, first, i, last) > 0:
                at = top
                while at > floor and _precedes(ring, i, hull[at - 1]) == (side == 0):
                    hull[at] = hull[at - 1]
                    at -= 1
                hull[at] = i
                top += 1
        size = floor
        for at in range(floor, top):
            while size > floor and turn(ring, hull[size - 2], hull[size - 1], hull[at]) <= 0:
                size -= 1
            hull[size] = hull[at]
            size += 1
        size -= 1
    return size


@kernel
def _precedes(points: np.ndarray, a: int, b: int) -> bool:
    return points[a, 0] < points[b, 0] or (
        points[a, 0] == points[b, 0] and points[a, 1] < points[b, 1]
    )


@kernel
def least_width(ring: np.ndarray, hull: np.ndarray, size: int) -> float:
    """The smallest width over the first ``size`` rows in ``hull``, by rotating calipers."""
    best = np.inf
    far = 1
    for edge in range(size):
        a, b = hull[edge], hull[edge + 1 if edge + 1 < size else 0]
        dx, dy = ring[b, 0] - ring[a, 0], ring[b, 1] - ring[a, 1]
        height = turn(ring, a, b, hull[far])
        # The slack carries the search over vertices that only rounding keeps off a straight side.
        slack = 1e-9 * (abs(dx) + abs(dy)) * (abs(ring[a, 0]) + abs(ring[a, 1]) + abs(dx) + abs(dy))
        ahead = far
        for _ in range(size):
            ahead = ahead + 1 if ahead + 1 < size else 0
            further = turn(ring, a, b, hull[ahead])
            if further < height - slack:
                break
            if further >= height:
                far, height = ahead, further
        if height > slack:
            best = min(best, height / np.sqrt(dx * dx + dy * dy))
    return best


@kernel
def _least_widths(
    start: int, stop: int, vertices: np.ndarray, offsets: np.ndarray, widths: np.ndarray
) -> None:
    for stone in range(start, stop):
        ring = vertices[offsets[stone] : offsets[stone + 1]]
        hull = np.empty(len(ring) + 2, np.int64)
        widths[stone] = least_width(ring, hull, convex_hull(ring, hull))


@kernel
def resample(ring: np.ndarray, points: np.ndarray) -> float:
    """Fill ``points`` with evenly spaced points of ``ring``, and return its perimeter."""
    count = len(ring)
    lengths = np.empty(count)
    perimeter = 0.0
    for i in range(count):
        j = i + 1 if i + 1 < count else 0
        lengths[i] = np.sqrt((ring[j, 0] - ring[i, 0]) ** 2 + (ring[j, 1] - ring[i, 1]) ** 2)
        perimeter += lengths[i]
    i, passed = 0, 0.0
    for k in range(len(points)):
        wanted = perimeter * k / len(points)
        while i + 1 < count and passed + lengths[i] <= wanted:
            passed += lengths[i]
            i += 1
        j = i + 1 if i + 1 < count else 0
        share = (wanted - passed) / lengths[i]
        for axis in range(2):
            points[k, axis] = ring[i, axis] + share * (ring[j, axis] - ring[i, axis])
    return perimeter


@kernel
def _resample(
    start: int, stop: int, vertices: np.ndarray, offsets: np.ndarray, points: np.ndarray
) -> None:
    for stone in range(start, stop):
        resample(vertices[offsets[stone] : offsets[stone + 1]], points[stone])
