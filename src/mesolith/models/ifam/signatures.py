"""Signature curves: radius against angle, scaled and turned to match one another."""

import numpy as np

from mesolith.compiled import in_parallel
from mesolith.shapes.radial import radii
from mesolith.shapes.stones import Stones

ANGLES = 360


def signature_curves(stones: Stones) -> tuple[np.ndarray, np.ndarray]:
    """(n, 360) radii about the centroid, the largest 1, and (n,) whether each is star-shaped."""
    curves, star_shaped = radii(stones, ANGLES)
    curves /= curves.max(axis=1, keepdims=True)
    return curves, star_shaped


def aligned(curves: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Each of the (n, L) curves at the shift that maximises its correlation with ``reference``."""
    count = curves.shape[1]
    target = np.fft.rfft(reference).conj()
    turned = np.empty_like(curves)

    def align(start: int, stop: int) -> None:
        some = curves[start:stop]
        shifts = np.fft.irfft(np.fft.rfft(some) * target, count).argmax(axis=1)
        twice = np.lib.stride_tricks.sliding_window_view(np.tile(some, 2), count, axis=1)
        turned[start:stop] = twice[np.arange(len(some)), shifts]

    in_parallel(align, len(curves))
    return turned
