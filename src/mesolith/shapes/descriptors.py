"""The shape descriptors that engineers use, by name. docs/descriptors.md gives the formulas."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mesolith.errors import MesolithError
from mesolith.shapes.outline_measures import OutlineMeasures
from mesolith.shapes.stones import Stones
from mesolith.shapes.surface_measures import SurfaceMeasures


class Descriptor(NamedTuple):
    """A title in plain words, and the power of length in the unit: 0 for a ratio, 2 for an area."""

    title: str
    length_power: int = 0

    @property
    def scale_free(self) -> bool:
        return self.length_power == 0


DESCRIPTORS: dict[int, dict[str, Descriptor]] = {
    2: {
        "area": Descriptor("Area", 2),
        "perimeter": Descriptor("Perimeter", 1),
        "equivalent_diameter": Descriptor("Diameter of the circle of equal area", 1),
        "size": Descriptor("Sieve size (smallest Feret diameter)", 1),
        "feret_mean": Descriptor("Mean Feret diameter", 1),
        "feret_max": Descriptor("Length (largest Feret diameter)", 1),
        "aspect_ratio": Descriptor("Aspect ratio (length over width)"),
        "circularity": Descriptor("Circularity (4πA/P²)"),
        "solidity": Descriptor("Solidity (area over hull area)"),
        "convexity": Descriptor("Convexity (hull perimeter over perimeter)"),
        "roundness": Descriptor("Roundness of the corners (Wadell)"),
        "angularity": Descriptor("Angularity (unevenness of the bending)"),
        "roughness": Descriptor("Roughness (ripple over radius)"),
    },
    3: {
        "volume": Descriptor("Volume", 3),
        "surface": Descriptor("Surface area", 2),
        "equivalent_diameter": Descriptor("Diameter of the sphere of equal volume", 1),
        "size": Descriptor("Sieve size (smallest square opening)", 1),
        "length": Descriptor("Length (longest axis)", 1),
        "width": Descriptor("Width (middle axis)", 1),
        "thickness": Descriptor("Thickness (shortest axis)", 1),
        "flatness": Descriptor("Flatness (thickness over width)"),
        "elongation": Descriptor("Elongation (width over length)"),
        "sphericity": Descriptor("Sphericity (Wadell)"),
        "convexity": Descriptor("Convexity (volume over hull volume)"),
    },
}
"""The descriptors of 2D and of 3D stones, in table order."""


def descriptors(stones: Stones, names: Iterable[str] | None = None) -> dict[str, np.ndarray]:
    """One (n,) array, in the stones' unit, for each of ``names`` or for all of `DESCRIPTORS`.

    >>> block = Stones.from_outlines([[(0, 0), (4, 0), (4, 3), (0, 3)]])
    >>> descriptors(block, ["size", "feret_max"])
    {'size': array([3.]), 'feret_max': array([5.])}
    """
    known = DESCRIPTORS[stones.dimension]
    wanted = list(known if names is None else names)
    if unknown := [name for name in wanted if name not in known]:
        raise MesolithError(
            f"{stones.dimension}D stones have no descriptor {', '.join(unknown)}. "
            f"Choose from {', '.join(known)}."
        )
    measures = (OutlineMeasures if stones.dimension == 2 else SurfaceMeasures)(stones)
    return {name: getattr(measures, name) if len(stones) else np.empty(0) for name in wanted}
