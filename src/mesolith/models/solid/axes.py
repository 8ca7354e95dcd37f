"""How flat and how long the stones behind a library of outlines are, and how sure that is.

Outlines are simulated on a grid of the traits ``long`` and ``flat``. Any population is a blend of
the grid's cells, so every mean and spread can be weighed against the library, by Bayes' rule.
"""

from typing import NamedTuple

import numpy as np

from mesolith.models.solid.carving import AXES, SPREAD, USUAL

_GRID = np.arange(0.025, 1.5, 0.05)
CELLS = np.dstack(np.meshgrid(_GRID, _GRID, indexing="ij")).reshape(-1, 2)
"""The (long, flat) of each cell."""

_MEANS, _SPREADS = (
    values.ravel()
    for values in np.meshgrid(
        np.arange(0, 1.4, 0.015), [0.025, 0.05, 0.075, 0.1, 0.125, 0.15, 0.18, 0.22, 0.28]
    )
)
# Classes of the root of the log of an outline's aspect ratio.
_CLASS_WIDTH, _CLASSES = 0.09, 18
# Up to this class, pixels and facets decide an outline's aspect ratio.
_ROUND = 2
# More outlines than this say more of the model's simplifications than of the stones.
_MOST_EVIDENCE = 4000
# Where shape does depend on size, the slope of size on aspect ratio is off by about this.
_SLOPE_DOUBT = 0.025


class Outlines(NamedTuple):
    """The (n,) log aspect ratios and log diameters of outlines."""

    aspects: np.ndarray
    diameters: np.ndarray

    def classes(self) -> np.ndarray:
        return (np.sqrt(self.aspects) / _CLASS_WIDTH).astype(int).clip(_ROUND, _CLASSES - 1)

    def terms(self) -> np.ndarray:
        """The (5, n) terms of the regression of diameter on aspect ratio."""
        x, y = self
        return np.array([np.ones_like(x), x, y, x * x, x * y])


class Axes(NamedTuple):
    """A population's axes.

    Attributes
    ----------
    means, spreads : (2,) of the traits ``long`` and ``flat``
    flatness, elongation : the mean by count, and its standard error
    misfit : the largest gap between the distributions of real and simulated aspect ratios
    """

    means: np.ndarray
    spreads: np.ndarray
    flatness: tuple[float, float]
    elongation: tuple[float, float]
    misfit: float


def likeliest_axes(
    real: Outlines,
    made: Outlines,
    cells: np.ndarray,
    weights: np.ndarray,
    ratios: np.ndarray,
    flatness: float | None,
) -> Axes:
    """The posterior mean over all means and spreads of the two traits.

    Parameters
    ----------
    cells, weights : for each of ``made``, its row in `CELLS` and how often such a one is seen
    ratios : (len(CELLS), 2) the mean flatness and elongation of each cell's stones
    flatness : the mean that the population must have, if it is known
    """
    counts = np.bincount(made.classes() * len(CELLS) + cells, weights, _CLASSES * len(CELLS))
    expected = _blended(counts)
    expected /= expected.sum(axis=0) + 1e-300
    observed = np.bincount(real.classes(), minlength=_CLASSES) / len(real.aspects)
    evidence = 1 / (1 / len(real.aspects) + 1 / _MOST_EVIDENCE)
    score = _log_prior() + evidence * np.tensordot(observed, np.log(expected + 1e-3), 1)

    # A slender cut is a large one if the stone is long, and a small one if it is flat.
    sums = np.array([np.bincount(cells, weights * term, len(CELLS)) for term in made.terms()])
    gaps = _slopes(_blended(sums)) - _slopes(real.terms().sum(axis=1))
    score -= (
        gaps**2
        / 2
        / (real.diameters.var() / (real.aspects.var() + 1e-9) / evidence + _SLOPE_DOUBT**2)
    )

    mean_ratios = _blended(ratios.T)
    if flatness is not None:
        # The measured value is a condition: the outlines must not outvote it.
        gaps = np.abs(mean_ratios[0] - flatness)
        score[gaps > gaps.min() + 0.006] = -np.inf
    posterior = np.exp(score - score.max())
    posterior /= posterior.sum()
    marginals = np.array([posterior.sum(axis=1), posterior.sum(axis=0)])
    centres = np.tensordot(mean_ratios, posterior)
    errors = np.sqrt(np.tensordot((mean_ratios - centres[:, None, None]) ** 2, posterior))
    flat, long = zip(centres.tolist(), errors.tolist(), strict=True)
    misfit = np.abs(np.cumsum(np.tensordot(expected, posterior) - observed)).max()
    return Axes(marginals @ _MEANS, marginals @ _SPREADS, flat, long, float(misfit))


def _blended(tables: np.ndarray) -> np.ndarray:
    """(k, p, p) means over each population's cells, of k tables with a value for each cell."""
    # A trait's sign has no effect, so both tails of its Gaussian fall on the grid.
    away = (np.array([_GRID, -_GRID])[:, None] - _MEANS[:, None]) / _SPREADS[:, None]
    shares = np.exp(-(away**2) / 2).sum(axis=0)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares @ tables.reshape(-1, len(_GRID), len(_GRID)) @ shares.T


def _slopes(sums: np.ndarray) -> np.ndarray:
    x, y, xx, xy = sums[1:] / (sums[0] + 1e-300)
    return (xy - x * y) / (xx - x * x + 1e-9)


def _log_prior() -> np.ndarray:
    """Most aggregates are near the usual, but the tails are heavy. The two spreads are alike."""
    long, flat = (
        -2 * np.log1p(((_MEANS - usual) / 0.07) ** 2 / 3)
        - (np.log(_SPREADS / spread) / 0.7) ** 2 / 2
        for usual, spread in zip(USUAL[AXES], SPREAD[AXES], strict=True)
    )
    return long[:, None] + flat - (np.log(_SPREADS[:, None] / _SPREADS) / 0.3) ** 2 / 2
