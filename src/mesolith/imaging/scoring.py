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


def match_labels(found: np.ndarray, truth: np.ndarray, least: int = 400) -> tuple[float, float]:
    """The F1 score of two label images at an IoU of 0.5, and the mean IoU of the matches.

    Only stones of ``least`` pixels or more that are clear of the frame count, on both sides.
    """
    sides = []
    for labels in (found, truth):
        labels = np.unique(np.append(labels, 0), return_inverse=True)[1][:-1].reshape(labels.shape)
        areas = np.bincount(labels.ravel())
        counted = areas >= least
        counted[np.r_[0, labels[0], labels[-1], labels[:, 0], labels[:, -1]]] = False
        sides.append((labels, areas, counted))
    (these, these_areas, this_counts), (those, those_areas, that_counts) = sides
    both = this_counts[these] & that_counts[those]
    pairs, shared = np.unique(these[both] * len(those_areas) + those[both], return_counts=True)
    this, that = np.divmod(pairs, len(those_areas))
    overlaps = shared / (these_areas[this] + those_areas[that] - shared)
    matches = overlaps[overlaps > 0.5]
    score = 2 * len(matches) / (this_counts.sum() + that_counts.sum())
    return float(score), float(matches.mean()) if len(matches) else 0.0
