"""The sizes of 3D stones from the sizes of their outlines: Wicksell's problem, for any shape."""

from dataclasses import dataclass

import numpy as np

from mesolith.shapes.stones import Stones, View

# Size classes are this far apart in the logarithm.
_STEP = 0.05
_PASSES = 150
# What free curves gain over the true one, in log likelihood, by following the noise alone.
_CHANCE_GAIN = 6
# The share of outlines in any class that no stone need explain, such as two that touch.
_STRAYS = 1e-5
# A saw meets a stone in proportion to its size, and a camera meets each once. The volume behind
# an outline grows with the size to these powers.
_POWER = {"section": 2, "silhouette": 3}
# Outlines are lost gradually as they get small, so the smallest of a library are not trusted.
_UNTRUSTED = 0.08
# A size class counts only if the library could hold this share of its outlines.
_LEAST_SEEN = 0.3


@dataclass(frozen=True)
class Window:
    """The smallest diameter (of equal area) and width from which a library holds every outline."""

    diameter: float
    width: float

    @classmethod
    def of(cls, library: Stones) -> "Window":
        return cls(np.quantile(diameters(library), _UNTRUSTED), library.sizes.min())

    def least_scales(self, outlines: Stones) -> np.ndarray:
        """(n,) how far each outline must be enlarged to be in the library."""
        return np.maximum(self.diameter / diameters(outlines), self.width / outlines.sizes)


@dataclass(frozen=True)
class Unfolded:
    """(k,) sieve ``sizes``, and how often stones of each are ``met`` by the saw or the camera."""

    sizes: np.ndarray
    met: np.ndarray
    view: View

    def chances(self, least_scales: np.ndarray) -> np.ndarray:
        """The chance that a stone is at least as large as each of ``least_scales``."""
        larger = np.cumsum(self.met[::-1])[::-1] / self.met.sum()
        return np.interp(least_scales, self.sizes * np.exp(-_STEP / 2), larger, right=0)

    def mean_logs(self, least_scales: np.ndarray) -> np.ndarray:
        """The mean log size of the stones that are at least as large as each of those."""
        met, logs = self.met[::-1] + 1e-12 * self.met.max(), np.log(self.sizes)
        means = (np.cumsum(met * logs[::-1]) / np.cumsum(met))[::-1]
        return np.interp(least_scales, self.sizes * np.exp(-_STEP / 2), means)

    def sieve_curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Sieves of the usual series, four to a doubling, and the percent by volume passing."""
        volumes = self.met * self.sizes ** _POWER[self.view]
        edges = 4 * np.log2(np.r_[self.sizes[0], self.sizes * np.exp(_STEP)] * np.exp(-_STEP / 2))
        steps = np.arange(np.floor(edges[0]), edges[-1] + 1)
        passing = np.interp(steps, edges, np.r_[0, 100 * np.cumsum(volumes) / volumes.sum()]).round(
            1
        )
        span = slice(np.count_nonzero(passing == 0) - 1, np.argmax(passing == 100) + 1)
        return 2 ** (steps[span] / 4), passing[span]


def diameters(outlines: Stones) -> np.ndarray:
    return np.sqrt(4 / np.pi * outlines.amounts)


def unfold(library: Stones, window: Window, made: Stones, weights: np.ndarray) -> Unfolded:
    """The sizes behind a library: a plain curve, bent only as far as the outlines demand.

    It starts as the posterior mean of `_plain_curves`, and the bending is the EM algorithm of
    Richardson and Lucy, stopped once what is left to gain could be chance.
    ``made`` holds outlines of stones of size 1, and ``weights`` how often each comes about.
    """
    real, unit = (np.log(diameters(side) / window.diameter) / _STEP for side in (library, made))
    counts = np.bincount(real[real >= -1e-9].astype(int))
    least = np.log(window.least_scales(made)) / _STEP
    ends = np.quantile(least, [_LEAST_SEEN, 0.5], weights=weights, method="inverted_cdf")
    classes = np.arange(ends[0], ends[1] + len(counts) + 1)
    # A row for each size class: how its outlines spread over the classes of diameter.
    spread = np.array(
        [
            np.bincount(
                (unit + k).clip(0, len(counts)).astype(int), weights * (k >= least), len(counts) + 1
            )
            for k in classes
        ]
    )
    seen, spread = spread.sum(axis=1), spread[:, :-1]

    def scores(met: np.ndarray) -> np.ndarray:
        return np.log(met @ spread / (met @ seen)[..., None] + _STRAYS) @ counts

    curves = _plain_curves(len(classes)) * np.exp(-_POWER[library.view] * _STEP * classes)
    curves /= (curves @ seen)[:, None]
    likelihoods = scores(curves)
    passes = [np.exp(likelihoods - likelihoods.max()) @ curves]
    # A trace of every size, so that the passes can raise what no plain curve has.
    met = passes[0] / (passes[0] @ seen) + 1e-3 * curves.mean(axis=0)
    for _ in range(_PASSES):
        met = met * (spread @ (counts / (met @ spread + _STRAYS * (met @ seen)))) / seen
        passes.append(met)
    likelihoods = scores(np.array(passes))
    first = np.argmax(likelihoods >= likelihoods[-1] - _CHANCE_GAIN)
    return Unfolded(np.exp(classes * _STEP), passes[first], library.view)


def _plain_curves(count: int) -> np.ndarray:
    """(k, count) volumes by size class: Fuller's curves, log-normal ones, and all between."""
    at = np.arange(count)
    low, high = np.array(np.triu_indices(count))
    kept = (low % 2 == 0) & (high >= count - 25)
    low, high = low[kept, None], high[kept, None]
    x = (at - (low + high) / 2) * _STEP
    slopes, bends = (
        np.array([-2, -1, -0.5, 0, 0.3, 0.6, 1, 1.5, 2.5, 4]),
        np.array([0, 0, 0, 0.5, 1.5, 4, 9]),
    )
    logs = slopes[:, None, None, None] * x - bends[:, None, None] * x * x
    return (np.exp(logs) * ((at >= low) & (at <= high))).reshape(-1, count)
