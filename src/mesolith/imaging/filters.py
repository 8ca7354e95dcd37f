"""Filters for large pictures, which agree with SciPy's in its "nearest" mode.

They work on strips that fit the processor's cache, with whole-row operations, on all cores.
"""

from collections.abc import Callable

import numpy as np

from mesolith.compiled import in_parallel


def extreme(image: np.ndarray, side: int, pick: np.ufunc) -> np.ndarray:
    """The `np.maximum` or `np.minimum` over a square of ``side`` pixels about each pixel."""

    def along_rows(strip: np.ndarray) -> np.ndarray:
        covered = 1
        while covered < side:
            shift = min(covered, side - covered)
            strip = pick(strip[shift:], strip[:-shift])
            covered += shift
        return strip

    return _separably(image, side, along_rows)


def blurred(image: np.ndarray, width: float) -> np.ndarray:
    """A float32 image under a Gaussian of ``width`` pixels, cut off at three widths."""
    reach = int(3 * width + 0.5)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2, dtype=np.float32)
    weights /= weights.sum()

    def along_rows(strip: np.ndarray) -> np.ndarray:
        count = len(strip) - 2 * reach
        total = weights[0] * strip[:count]
        for shift in range(1, len(weights)):
            total += weights[shift] * strip[shift : shift + count]
        return total

    return _separably(image, len(weights), along_rows)


def _separably(
    image: np.ndarray, side: int, along_rows: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    result = np.empty_like(image)
    before, after = side // 2, (side - 1) // 2

    def work(start: int, stop: int) -> None:
        rows = np.arange(start - before, stop + after).clip(0, len(image) - 1)
        strip = np.pad(along_rows(image[rows]), ((0, 0), (before, after)), "edge")
        result[start:stop] = along_rows(strip.T).T

    in_parallel(work, len(image), chunk=max(32, 2 * side))
    return result
