"""Which regions are whole stones, and why the others are left out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mesolith.imaging.picture import Choices, Picture
from mesolith.imaging.plausibility import check_outlines
from mesolith.imaging.regions import Regions, find_regions, typical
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
) -> tuple[Findings, np.ndarray]:
    """Trace and sort a segmentation. Also returns the label image of its whole and cut stones."""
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
        limit = max(limit, typical(sizes[fates == KEPT], regions.areas[fates == KEPT]) / 5)
    fates[(fates == KEPT) & (sizes < limit * (1 - 1e-9))] = SAND
    if is_photo and not choices.keep_round:
        _mark_voids(fates, traced, in_mm(outlines, picture.pixel_size), regions.areas)
    if is_photo and choices.threshold is None:
        check_outlines(outlines[fates[traced] == KEPT])

    repeats = _smaller_pieces(regions) & (fates != SAND)
    holed = (regions.own_areas < regions.areas) & (fates == KEPT)
    if choices.pieces == "largest":
        fates[repeats & (fates == KEPT)] = PIECE
    if choices.holes == "skip":
        fates[holed] = HOLED
    keep_numbers = is_labels and picture.has_numbers
    labels = _numbered(regions, fates, repeats if keep_numbers else np.ones_like(repeats))

    facts: dict[str, Any] = {"kind": segmentation.kind, "tone": segmentation.tone}
    facts["min_size"] = limit
    facts["holes filled"] = int((holed & (fates == KEPT)).sum()) or None
    facts["labels used again"] = int((repeats & (fates == KEPT)).sum()) or None
    outlines = outlines.with_properties(label=labels[traced], fate=fates[traced])
    untraced = {SAND: segmentation.speck_count + len(regions) - len(traced)}
    image = regions.paint(labels.astype(np.min_scalar_type(labels.max(initial=0))))
    return Findings(outlines, untraced, picture.pixel_size, facts), image


def _mark_nested(fates: np.ndarray, regions: Regions) -> None:
    """A region in the hole of another is a pore in a stone, unless the other is the mortar."""
    around = regions.surrounding(fates != SAND)
    fates[(fates != SAND) & (regions.parents >= 0) & ~around[regions.parents]] = INCLUSION
    fates[around] = MATRIX


def _is_round(outlines: Stones, areas: np.ndarray) -> np.ndarray:
    """Air leaves circles, or smooth ellipses close to them. Stones have corners or dents."""
    spokes = (resampled(outlines, 48) - outlines.centroids[:, None]) @ [1, 1j]
    radii = abs(spokes) / abs(spokes).mean(axis=1, keepdims=True)
    radii = -0.5 / radii.clip(0.2) ** 2  # in which an ellipse is an exact second harmonic
    once = np.sign(spokes)
    terms = np.stack(
        [np.ones(radii.shape), once.real, once.imag, (once**2).real, (once**2).imag], 1
    )
    weights = np.ones(radii.shape)
    for _ in range(3):
        weighted = terms * weights[:, None]
        fit = np.linalg.solve(weighted @ terms.mT + 1e-9 * np.eye(5), weighted @ radii[..., None])
        misfit = radii - (fit.mT @ terms)[:, 0]
        # The eighth that sticks out most may be a grain of sand.
        weights = 1.0 * (misfit < np.sort(misfit, axis=1)[:, [-6]])
    bumps = np.sqrt((weights * misfit**2).mean(axis=1))
    stretch = np.hypot(fit[:, 3, 0], fit[:, 4, 0])
    pixel = np.sqrt(np.pi / areas)  # as a share of the radius
    circle = (bumps < 0.003 + 0.2 * pixel) & (stretch < 0.02 + 0.2 * pixel)
    ellipse = bumps < 0.006 + 0.03 * pixel
    # Where long shapes are smooth ellipses too, as pebbles can be, that says nothing.
    pebbles = (ellipse & (stretch > 0.12)).sum() > 0.1 * len(outlines)
    return circle if pebbles else circle | (ellipse & (stretch < 0.1))


def _mark_voids(fates: np.ndarray, traced: np.ndarray, outlines: Stones, areas: np.ndarray) -> None:
    is_round = _is_round(outlines, areas[traced])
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
