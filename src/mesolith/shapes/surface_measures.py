"""The descriptors of 3D stones. docs/solids.md gives the formulas."""

from functools import cached_property

import numpy as np

from mesolith.compiled import in_parallel
from mesolith.shapes.stones import Stones
from mesolith.shapes.surfaces import extents, mass


class SurfaceMeasures:
    """One (n,) attribute for each descriptor, in the stones' unit, computed when it is read."""

    def __init__(self, stones: Stones) -> None:
        self._stones = stones
        self._mass = mass(stones)

    @property
    def volume(self) -> np.ndarray:
        return self._mass.volumes

    @property
    def surface(self) -> np.ndarray:
        return self._mass.areas

    @property
    def equivalent_diameter(self) -> np.ndarray:
        return np.cbrt(6 / np.pi * self.volume)

    @property
    def size(self) -> np.ndarray:
        return self._stones.sizes

    @cached_property
    def _axes(self) -> np.ndarray:
        """(n, 3) extents along the principal axes of inertia, the shortest first."""
        return np.sort(extents(self._stones, self._mass.principal()[1]))

    @property
    def length(self) -> np.ndarray:
        return self._axes[:, 2]

    @property
    def width(self) -> np.ndarray:
        return self._axes[:, 1]

    @property
    def thickness(self) -> np.ndarray:
        return self._axes[:, 0]

    @property
    def flatness(self) -> np.ndarray:
        return self.thickness / self.width

    @property
    def elongation(self) -> np.ndarray:
        return self.width / self.length

    @property
    def sphericity(self) -> np.ndarray:
        return np.pi * self.equivalent_diameter**2 / self.surface

    @property
    def convexity(self) -> np.ndarray:
        from scipy.spatial import ConvexHull

        def hull_volumes(start: int, stop: int) -> list[float]:
            return [ConvexHull(self._stones.vertices_of(i)).volume for i in range(start, stop)]

        return self.volume / np.concatenate(in_parallel(hull_volumes, len(self._stones), chunk=32))
