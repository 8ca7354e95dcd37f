"""The look that all figures share, and stones drawn in it. No window or pyplot is involved."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from mesolith.shapes.layout import on_grid
from mesolith.shapes.stones import Stones
from mesolith.storage import PathLike, replacing

# Told apart by readers with any common colour blindness.
REAL = "#2f6690"
MADE = "#e08a2e"
BASELINE = "#8d99a6"
INK = "#1f2933"


def panels(
    rows: int = 1, columns: int = 1, *, height: float = 3.4, width: float = 9.6, **options: Any
) -> tuple[Figure, np.ndarray]:
    """A figure of the page's width, in inches, and its axes as a flat array."""
    figure = Figure(figsize=(width, height), dpi=130, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options).ravel()
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=8)
    return figure, axes


def draw_outlines(axes: Axes, stones: Stones, colour: Any = REAL, **style: Any) -> None:
    """Fill 2D stones where they lie, in one colour or one each."""
    rings = np.split(stones.vertices, stones.offsets[1:-1])
    look = {"facecolors": colour, "edgecolors": INK, "linewidths": 0.4} | style
    axes.add_collection(PolyCollection(rings, **look))
    axes.set_aspect("equal")
    axes.autoscale_view()


def draw_sheet(axes: Axes, stones: Stones, colour: Any = REAL, columns: int | None = None) -> None:
    """Draw 2D stones in rows, each scaled to fill its cell."""
    low, high = stones.bounds
    draw_outlines(axes, on_grid(stones.scaled(1 / (high - low).max(axis=1)), columns), colour)
    axes.margins(0.01)
    axes.set_axis_off()


def save_figure(path: PathLike, figure: Figure) -> None:
    """Write a figure, whole or not at all, in the format of the suffix."""
    with replacing(path) as scratch:
        figure.savefig(scratch)
