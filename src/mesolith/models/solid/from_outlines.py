"""The 3D recipes behind a library of sections or silhouettes, by simulating the saw or the camera.

The outlines' aspect ratios decide the axes, their other signs the faces and the roughness, and
their sizes the sieve curve. Each depends a little on the others, so they are fitted in turn.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mesolith.compiled import in_parallel
from mesolith.models.solid.axes import CELLS, Axes, Outlines, likeliest_axes
from mesolith.models.solid.carving import AXES, HIGH, LOW, ROUGHNESS, SPREAD, STARTS, TRAITS, carve
from mesolith.models.solid.signs import log_aspects, nearest_kinds, outline_signs
from mesolith.models.solid.unfolding import Unfolded, Window, diameters, unfold
from mesolith.progress import track
from mesolith.shapes.cuts import random_cuts, reaches, silhouettes
from mesolith.shapes.spheres import DEFAULT_DETAIL
from mesolith.shapes.stones import Stones, offsets_of
from mesolith.shapes.surface_measures import SurfaceMeasures

_RECIPES = 2048
_ROUNDS = 16
_PLANES = 10
_TEXTURE = slice(AXES.stop, None)
# Rough stones are rough at every scale.
_SHARED_ROUGHNESS = 0.2
# One outline says too little of its stone to show how the textures vary, so that is assumed.
_SPREADS = 0.75 * SPREAD
# How far, in spreads, the means may stray from the start where the outlines leave them open.
# Silhouettes hide hollows, so lumps must not stand in for faces.
_LEEWAY = np.array([0.6 if name == "lumps" else 3 for name in TRAITS])[_TEXTURE]
_STONES_PER_CELL = 18


class Inferred(NamedTuple):
    """(k, len(TRAITS)) recipes, the sizes behind the library, and the axes with their errors."""

    recipes: np.ndarray
    sizes: Unfolded
    axes: Axes


@dataclass(frozen=True)
class _Population:
    """Gaussian traits."""

    means: np.ndarray
    spreads: np.ndarray

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        recipes = self.means + self.spreads * rng.standard_normal((count, len(self.means)))
        recipes[:, ROUGHNESS] += _SHARED_ROUGHNESS * rng.standard_normal((count, 1))
        return recipes


def infer_recipes(library: Stones, flatness: float | None, rng: np.random.Generator) -> Inferred:
    """Fit 3D stones to 2D ones, at the given mean flatness if there is one."""
    window = Window.of(library)
    trusted = library[window.least_scales(library) <= 1 + 1e-9]
    real = outline_signs(trusted[:: 1 + len(trusted) // 20_000])
    tried = (_Population(start, _SPREADS).draw(256, rng) for start in STARTS)
    kinds = [outline_signs(_views(some, library.view, DEFAULT_DETAIL, rng)[0]) for some in tried]
    start = STARTS[nearest_kinds(real.mean(axis=0, keepdims=True), kinds)[0]]
    population = _Population(start, _SPREADS)
    doubts = {0: 0.5, _ROUNDS // 2: 0.2, _ROUNDS - 1: 0.08}
    for turn in track(range(_ROUNDS + 1), "Fitting"):
        recipes = population.draw(_RECIPES if turn == _ROUNDS else _RECIPES * 3 // 4, rng)
        made, _ = _views(recipes, library.view, DEFAULT_DETAIL, rng)
        sizes = unfold(library, window, made, made.properties["weight"])
        if turn in doubts:
            axes = _fit_axes(population, trusted, window, sizes, flatness, doubts[turn], rng)
            population = _Population(
                np.r_[axes.means, population.means[_TEXTURE]],
                np.r_[axes.spreads, _SPREADS[_TEXTURE]],
            )
        elif turn < _ROUNDS:
            weights = made.properties["weight"] * sizes.chances(window.least_scales(made))
            traits = recipes[made.properties["stone"]]
            step = _texture_step(
                start - population.means, traits, outline_signs(made), weights, real
            )
            means = population.means + step * (0.9 if turn < _ROUNDS - 3 else 0.5)
            population = replace(population, means=means.clip(LOW - SPREAD, HIGH + SPREAD))
    return Inferred(recipes.clip(LOW, HIGH), sizes, axes)


def _views(
    recipes: np.ndarray, view: str, vertices: int, rng: np.random.Generator
) -> tuple[Stones, np.ndarray]:
    """Outlines of a stone of size 1 from each recipe, and the stones' flatness and elongation.

    The outlines' properties are the ``stone`` and the ``weight``: how often such a one comes about.
    """

    def some(start: int, stop: int, seed: int) -> tuple[Stones, np.ndarray]:
        stream = np.random.default_rng([seed, start])
        stones = carve(recipes[start:stop], vertices, stream)
        if view == "section":
            outlines = random_cuts(stones, np.arange(len(stones)).repeat(_PLANES), stream)
            owners = outlines.properties["plane"] // _PLANES
            weights = (reaches(stones) / stones.sizes)[owners]
        else:
            outlines, owners, weights = silhouettes(stones), np.arange(len(stones)), np.ones(1)
        outlines = outlines.scaled(1 / stones.sizes[owners])
        measures = SurfaceMeasures(stones)
        ratios = np.column_stack([measures.flatness, measures.elongation])
        return outlines.with_properties(stone=start + owners, weight=weights), ratios

    outlines, ratios = zip(
        *in_parallel(some, len(recipes), rng.integers(2**63), chunk=256), strict=True
    )
    return Stones.concatenate(outlines), np.vstack(ratios)


def _texture_step(
    to_start: np.ndarray,
    recipes: np.ndarray,
    made: np.ndarray,
    weights: np.ndarray,
    real: np.ndarray,
) -> np.ndarray:
    """A Gauss-Newton step of the traits' means, which brings the mean signs to the real ones."""
    traits = (recipes / SPREAD)[:, _TEXTURE]
    count = traits.shape[1]
    joint = np.cov(np.hstack([traits, made]).T, aweights=weights)
    slopes, signs = (
        np.linalg.solve(joint[:count, :count], joint[:count, count:]),
        joint[count:, count:],
    )
    # The means are uncertain by sampling, and by what the recipes cannot express.
    doubt = signs * (1 / len(real) + 3 / weights.size) + np.diag(0.04**2 * np.diag(signs) + 1e-5)
    weighted = np.linalg.solve(doubt, slopes.T).T
    gap = real.mean(axis=0) - np.average(made, axis=0, weights=weights)
    pull = (to_start / SPREAD)[_TEXTURE] / _LEEWAY**2
    step = np.linalg.solve(weighted @ slopes.T + np.diag(1 + _LEEWAY**-2), weighted @ gap + pull)
    return SPREAD * np.r_[0, 0, step / max(1, np.abs(step).max() / 2)]


def _fit_axes(
    population: _Population,
    library: Stones,
    window: Window,
    sizes: Unfolded,
    flatness: float | None,
    doubt: float,
    rng: np.random.Generator,
) -> Axes:
    """``doubt`` is how far the means of the axis traits may still be off."""
    # The closer the search has come, the more of the stones go to the cells that matter.
    away = (CELLS - population.means[AXES]) / (population.spreads[AXES] + doubt)
    shares = np.exp(-np.square(away).sum(axis=1) / 2)
    each = 1 + (shares / shares.mean() * _STONES_PER_CELL / (0.5 + 5 * doubt)).astype(int)
    cells = np.arange(len(CELLS)).repeat(each)
    recipes = population.draw(len(cells), rng)
    recipes[:, AXES] = CELLS[cells]
    made, ratios = _views(recipes, library.view, 162, rng)
    least = window.least_scales(made)
    owners = cells[made.properties["stone"]]
    return likeliest_axes(
        Outlines(log_aspects(library), np.log(diameters(library))),
        Outlines(log_aspects(made), np.log(diameters(made)) + sizes.mean_logs(least)),
        owners,
        made.properties["weight"] * sizes.chances(least) / each[owners],
        np.add.reduceat(ratios, offsets_of(each)[:-1]) / each[:, None],
        flatness,
    )
