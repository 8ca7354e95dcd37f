"""The IFAM paper's M values: how far each signature curve lies from a library's."""

import numpy as np

from mesolith.compiled import in_parallel, one_blas_thread
from mesolith.models.du_sun import grown_polygons
from mesolith.models.ifam.signatures import aligned, signature_curves
from mesolith.shapes.stones import Stones


def m_values(real: Stones, generated: Stones, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """M of each real stone, each generated one, and as many of Du and Sun's polygons.

    All curves are aligned to the first real one.
    """
    sets = {"real": real, "generated": generated, "du_sun": grown_polygons(len(generated), rng)}
    curves = {name: signature_curves(stones)[0] for name, stones in sets.items()}
    curves = {name: aligned(own, curves["real"][0]) for name, own in curves.items()}
    return {name: median_mise(own, curves["real"]) for name, own in curves.items()}


def median_mise(curves: np.ndarray, library: np.ndarray) -> np.ndarray:
    """For each of the (n, L) curves, the median of its mean squared distances to the library's."""
    centre = library.mean(axis=0)
    curves, library = ((side - centre).astype(np.float32) for side in (curves, library))
    lengths = np.square(library).sum(axis=1)

    def medians(start: int, stop: int) -> np.ndarray:
        some = curves[start:stop]
        return np.median(lengths - 2 * some @ library.T, axis=1) + np.square(some).sum(axis=1)

    with one_blas_thread():
        squares = np.concatenate(in_parallel(medians, len(curves), chunk=256))
    return np.maximum(squares / curves.shape[1], 1e-12).astype(float)
