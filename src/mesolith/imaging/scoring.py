"""How well extracted outlines agree with known ones."""

import numpy as np
import shapely

from mesolith.shapes.polygons import to_polygons
from mesolith.shapes.stones import Stones


def best_overlaps(stones: Stones, others: Stones) -> np.ndarray:
    """(n,) each stone's largest intersection over union with one of the others."""
    these, those = to_polygons(stones), to_polygons(others)
    this, that = shapely.STRtree(those).query(these, "intersects")
    shared = shapely.area(shapely.intersection(these[this], those[that]))
    best = np.zeros(len(stones))
    np.maximum.at(best, this, shared / (stones.amounts[this] + others.amounts[that] - shared))
    return best
