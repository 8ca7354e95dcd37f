"""Which regions are whole stones, and why the others are left out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mesolith.imaging.kinds import refuse_phase_map
from mesolith.imaging.picture import Choices, Picture
from mesolith.imaging.regions import Regions, find_regions
from mesolith.imaging.segmenting import Segmentation
from mesolith.imaging.tracing import trace
from mesolith.shapes.outlines import resampled
from mesolith.shapes.stones import Stones

KEPT = "kept"
SAND = "sand"
CUT = "cut by frame"
VOID = "voids"
MATRIX = "around stones"
INCLUSION = "inside a stone"
PIECE = "smaller pieces"
HOLED = "with holes"
OTHER = "not stones"


@dataclass(frozen=True)
class Findings:
    """Everything that one picture or drawing holds, stone or not.

    Attributes
    ----------
    outlines : in pixels, with the properties ``label`` and ``fate`` (`KEPT` or why it is not)
    untraced : counts by fate of what has no outline
    pixel_size : the width and height of a pixel in mm, if known
    facts : what was decided on the way, for the summary
    """

    outlines: Stones
    untraced: dict[str, int]
    pixel_size: tuple[float, float] | None
    facts: dict[str, Any]

    @property
    def counts(self) -> dict[str, int]:
        """How many met each fate."""
        counts = {KEPT: 0} | {fate: count for fate, count in self.untraced.items() if count}
        fates = np.unique(self.outlines.properties["fate"], return_counts=True)
        for fate, count in zip(*(column.tolist() for column in fates), strict=True):
            counts[fate] = counts.get(fate, 0) + count
        return counts

    @property
    def stones(self) -> Stones:
        """The whole stones, in mm where the scale is known."""
        properties = dict(self.outlines.properties)
        kept = properties.pop("fate") == KEPT
        return in_mm(replace(self.outlines, properties=properties)[kept], self.pixel_size)


def in_mm(outlines: Stones, pixel_size: tuple[float, float] | None) -> Stones:
    """Outlines in pixels, scaled if the scale is known."""
    if pixel_size is None:
        return outlines
    return replace(outlines, vertices=outlines.vertices * pixel_size, unit="mm")


def sort_regions(
    picture: Picture, segmentation: Segmentation, choices: Choices
) -> tuple[Findings, Regions, np.ndarray]:
    """Trace and sort a segmentation. Also returns its regions, and each one's label or 0."""
    regions = find_regions(segmentation.labels)
    limit = choices.sand_limit(picture)
    # No convex shape of width w has an area under 0.57 w².
    traced = np.flatnonzero(regions.areas >= 0.4 * (limit / picture.pixel_width) ** 2)
    outlines = trace(regions, traced)
    sizes = np.zeros(len(regions))
    sizes[traced] = in_mm(outlines, picture.pixel_size).sizes

    fates = np.full(len(regions), SAND, "U16")
    fates[traced] = np.where(regions.on_frame[traced], CUT, KEPT)
    _mark_nested(fates, regions)
    is_photo, is_labels = segmentation.kind == "photo", segmentation.kind == "labels"
    if is_photo and picture.pixel_size is None and choices.min_size is None:
        limit = max(limit, _typical(sizes[fates == KEPT], regions.areas[fates == KEPT]) / 5)
    fates[(fates == KEPT) & (sizes < limit * (1 - 1e-9))] = SAND
    if is_photo and not choices.keep_round:
        _mark_voids(fates, traced, in_mm(outlines, picture.pixel_size), regions.areas)
    if is_labels and choices.kind is None and picture.pixels.ndim == 2 and not picture.record:
        refuse_phase_map(regions.values[np.isin(fates, [KEPT, CUT])])

    repeats = _smaller_pieces(regions) & (fates != SAND)
    holed = (regions.own_areas < regions.areas) & (fates == KEPT)
    if choices.pieces == "largest":
        fates[repeats & (fates == KEPT)] = PIECE
    if choices.holes == "skip":
        fates[holed] = HOLED
    keep_numbers = is_labels and (picture.pixels.ndim == 2 or picture.indices is not None)
    labels = _numbered(regions, fates, repeats if keep_numbers else np.ones_like(repeats))

    facts: dict[str, Any] = {"kind": segmentation.kind, "tone": segmentation.tone}
    facts["min_size"] = limit
    facts["holes filled"] = int((holed & (fates == KEPT)).sum()) or None
    facts["labels used again"] = int((repeats & (fates == KEPT)).sum()) or None
    outlines = outlines.with_properties(label=labels[traced], fate=fates[traced])
    untraced = {SAND: segmentation.speck_count + len(regions) - len(traced)}
    return Findings(outlines, untraced, picture.pixel_size, facts), regions, labels


def _typical(sizes: np.ndarray, areas: np.ndarray) -> float:
    """The size that half of the area passes."""
    return float(np.quantile(sizes, 0.5, weights=areas, method="inverted_cdf")) if len(sizes) else 0


def _mark_nested(fates: np.ndarray, regions: Regions) -> None:
    """A region in the hole of another is a pore in a stone, unless the other is the mortar."""
    inner = np.flatnonzero((regions.parents >= 0) & (fates != SAND))
    parents = regions.parents[inner]
    held = np.bincount(parents, regions.areas[inner], len(regions))
    many = np.bincount(parents, minlength=len(regions)) >= 4
    around = (held > 0.4 * regions.areas) | (many & (held > 0.1 * regions.areas)) | regions.on_frame
    fates[around & (held > 0)] = MATRIX
    fates[inner[~around[parents]]] = INCLUSION


def _mark_voids(fates: np.ndarray, traced: np.ndarray, outlines: Stones, areas: np.ndarray) -> None:
    """Air leaves circles, or smooth ellipses close to them. Stones have corners or dents."""
    radii = np.linalg.norm(resampled(outlines, 48) - outlines.centroids[:, None], axis=2)
    waves = abs(np.fft.rfft(radii / radii.mean(axis=1, keepdims=True)))[:, 2:] / 24
    stretch, bumps = waves[:, 0], np.sqrt((waves[:, 1:] ** 2).sum(axis=1) / 2)
    pixel = np.sqrt(np.pi / areas[traced])  # as a share of the radius
    is_round = (bumps < 0.004 + 0.2 * pixel) & (stretch < 0.03 + 0.2 * pixel)
    is_round |= (bumps < 0.003 + 0.1 * pixel) & (stretch < 0.1)
    voids = traced[is_round & (fates[traced] == KEPT)]
    # Concrete holds far less air than stone, so where most shapes are round the stones are.
    if areas[voids].sum() < 0.5 * areas[fates == KEPT].sum():
        fates[voids] = VOID


def _smaller_pieces(regions: Regions) -> np.ndarray:
    """(n,) whether a larger region has the same value."""
    order = np.argsort(-regions.areas, kind="stable")
    repeats = np.ones(len(regions), bool)
    repeats[order[np.unique(regions.values[order], return_index=True)[1]]] = False
    return repeats


def _numbered(regions: Regions, fates: np.ndarray, fresh: np.ndarray) -> np.ndarray:
    """A label of its own for each whole or cut stone: its value, or a new one if ``fresh``."""
    stones = np.isin(fates, [KEPT, CUT])
    labels = np.where(stones & ~fresh, regions.values, 0)
    first = 1 if fresh.all() else regions.values.max() + 1
    labels[stones & fresh] = first + np.arange((stones & fresh).sum())
    inner = ~stones & (regions.parents >= 0)
    labels[inner] = labels[regions.parents[inner]]
    return labels
