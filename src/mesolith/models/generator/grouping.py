"""Shape groups: k-means on how elongated a stone is, and how unevenly its outline bends."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mesolith.models.generator.subdivision import even_bulges

_LEAST_SPREAD = 0.02  # a trait that varies less is not blown up to tell groups apart
_RESTARTS = 5


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups' centres in `traits`, from compact to elongated, and their shares by count."""

    centres: np.ndarray  # (groups, 2)
    spreads: np.ndarray  # (2,) the unit of distance along each trait
    weights: np.ndarray  # (groups,)

    @classmethod
    def of(cls, points: np.ndarray, count: int, rng: np.random.Generator) -> Self:
        """At most ``count`` groups of (n, 2) `traits`."""
        from scipy.cluster.vq import kmeans

        spreads = np.maximum(points.std(axis=0), _LEAST_SPREAD)
        centres = kmeans(points / spreads, count, iter=_RESTARTS, rng=rng)[0] * spreads
        centres = centres[np.argsort(centres[:, 0])]
        members = np.bincount(_nearest(points, centres, spreads), minlength=len(centres))
        return cls(centres[members > 0], spreads, members[members > 0] / len(points))

    def groups_of(self, points: np.ndarray) -> np.ndarray:
        """(n,) groups, from 0, of (n, 2) `traits`."""
        return _nearest(points, self.centres, self.spreads)


def traits(coarse: np.ndarray, conditions: np.ndarray) -> np.ndarray:
    """(n, 2) from the (angles, n) inverse radii of coarse outlines, and their conditions."""
    bulges = even_bulges(coarse)
    unevenness = np.abs(bulges - bulges.mean(axis=0)).mean(axis=0)
    return np.column_stack([conditions[1], np.log(unevenness + 0.005)])


def _nearest(points: np.ndarray, centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    return (((points[:, None] - centres) / spreads) ** 2).sum(axis=2).argmin(axis=1)
