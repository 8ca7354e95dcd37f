"""Cutting touching stones apart, and sand grains off them.

Two stones that touch leave a sharp notch on each side of the contact, which one stone rarely has.
Facing notches are paired, and a cut stands if it is short beside the pieces that it makes.
Points are complex numbers: column − i row.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from mesolith.imaging.regions import Regions, find_regions, typical
from mesolith.shapes.stones import spanned

_ARMS = np.array([3, 5, 10, 20, 40])  # pixel edges on each side over which a turn is measured
_LEAST_TURN = np.radians(35)
_GRAINS = (8, 32)  # px, the range of what may count as a grain of sand beside a stone
_PARTNERS = 12


@dataclass(frozen=True)
class _Notches:
    """(n,) positions, (n,) directions into the stone, and (n, arms) turns in radians."""

    points: np.ndarray
    inwards: np.ndarray
    turns: np.ndarray


@dataclass(frozen=True)
class _Cuts:
    """(n,) starts and chords of straight cuts, and the mean turn at the two ends of each."""

    starts: np.ndarray
    chords: np.ndarray
    turns: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "_Cuts":
        return _Cuts(self.starts[which], self.chords[which], self.turns[which])

    @property
    def points(self) -> np.ndarray:
        """Points close together on every cut, running a pixel past each end."""
        counts = (3 * abs(self.chords)).astype(int) + 7
        steps = spanned(np.zeros_like(counts), counts) / 3 - 1
        return np.repeat(self.starts, counts) + np.repeat(np.sign(self.chords), counts) * steps


def split_touching(mask: np.ndarray, tones: np.ndarray | None = None) -> np.ndarray:
    """Label a (rows, columns) boolean mask, giving stones that touch different numbers.

    For a photo, ``tones`` runs from 0 on paste to 1 on stones. A dark seam or a change of tone
    then speaks for a cut, and small bumps are cut off as sand.
    """
    pieces = mask.copy()
    lines: list[np.ndarray] = []
    notches, grain = _survey(pieces)
    mottle = 0.0 if tones is None else _mottle(tones, pieces)
    # Short cuts come first: the notches beside a sand grain would invite a cut across its stone.
    for longest in (grain, np.inf):
        cuts = _paired(_survey(pieces)[0] if lines else notches, pieces, longest)
        points = cuts[_standing(cuts, pieces, _least_areas(cuts, tones, mottle, grain))].points
        lines.append(points[pieces[_pixels(points, mask)]])
        pieces[_pixels(points, mask)] = False

    labels, under = ndimage.label(pieces)[0], np.concatenate(lines)
    for _ in range(2):
        # A pixel under a cut joins the piece that it has most neighbours in.
        around = labels[
            _pixels(under[:, None] + [1, 1j, -1, -1j, 1 + 1j, 1 - 1j, 1j - 1, -1 - 1j], mask)
        ]
        votes = (around[:, :4, None] == around[:, None]).sum(axis=2) * (around[:, :4] > 0)
        beside = around[np.arange(len(under)), votes.argmax(axis=1)]
        labels[_pixels(under, mask)] = beside
        under = under[beside == 0]
    return labels


def _pixels(points: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = (-points.imag).astype(int), points.real.astype(int)
    return rows.clip(0, image.shape[0] - 1), columns.clip(0, image.shape[1] - 1)


def _survey(mask: np.ndarray) -> tuple[_Notches, float]:
    """The notches around blobs and in the paste that they enclose, and the size of a grain in px.

    Holes smaller than a grain are specks in a stone, and are filled in ``mask``.
    """
    blobs = find_regions(ndimage.label(mask)[0])
    widths = 5 * blobs.areas / np.diff(blobs.offsets)
    grain = float(np.clip(0.3 * typical(widths, blobs.areas), *_GRAINS))
    outer = _notches(blobs, np.flatnonzero(blobs.areas >= 30), side=-1)
    holes = find_regions((blobs.image > 0) & ~mask)
    specks = holes.areas < 0.5 * grain**2
    inner = _notches(holes, np.flatnonzero(~specks), side=1)
    in_hole = holes.image > 0
    mask[in_hole] |= specks[holes.image[in_hole] - 1]
    return _Notches(*map(np.concatenate, zip(outer, inner, strict=True))), grain


def _notches(regions: Regions, chosen: np.ndarray, side: int) -> tuple[np.ndarray, ...]:
    """The fields of `_Notches` along boundaries. ``side`` is 1 if a notch turns left."""
    points, offsets = regions.midpoints(chosen)
    counts = np.diff(offsets)
    firsts, counts = np.repeat(offsets[:-1], counts), np.repeat(counts, counts)

    def along(index: np.ndarray, steps: np.ndarray | int) -> np.ndarray:
        return firsts[index] + (index - firsts[index] + steps) % counts[index]

    def bend(index: np.ndarray, arm: int) -> tuple[np.ndarray, np.ndarray]:
        steps = np.minimum(arm, counts[index] // 4)
        incoming = np.sign(points[index] - points[along(index, -steps)])
        outgoing = np.sign(points[along(index, steps)] - points[index])
        return side * np.angle(outgoing * incoming.conj()), incoming - outgoing

    # A peak of the turn, taken over short arms, places a notch.
    everywhere = np.arange(len(points))
    near = bend(everywhere, _ARMS[0])[0]
    index = np.flatnonzero(near > 0.2)
    sharpness = np.zeros(len(points))
    sharpness[index] = near[index] + sum(_unwrapped(bend(index, arm)[0]) for arm in _ARMS[1:3])
    for steps in (1, 2, 3):
        ahead, behind = sharpness[along(index, steps)], sharpness[along(index, -steps)]
        index = index[(sharpness[index] > ahead) & (sharpness[index] >= behind)]

    turns, bisectors = map(np.column_stack, zip(*(bend(index, arm) for arm in _ARMS), strict=True))
    turns = _unwrapped(turns)
    inwards = np.sign((bisectors * (turns > 0) / _ARMS**0.5).sum(axis=1))
    deep = turns[:, 1:4].max(axis=1) > _LEAST_TURN
    return points[index[deep]] - 1j * len(regions.image), inwards[deep], turns[deep]


def _unwrapped(turns: np.ndarray) -> np.ndarray:
    """A keyhole turns by more than half a circle, which comes out as a sharp turn outward."""
    return np.where(turns < -2.3, np.pi, turns)


def _paired(notches: _Notches, mask: np.ndarray, longest: float) -> _Cuts:
    """Join each notch to the best one that faces it across stone."""
    points, inwards = notches.points, notches.inwards
    positions = points.view(float).reshape(-1, 2)
    distances, nearest = KDTree(positions).query(positions, _PARTNERS, distance_upper_bound=longest)
    a, rank = np.nonzero(np.isfinite(distances) & (distances > 0))
    b = nearest[a, rank]
    chords = points[b] - points[a]
    # Seen from a little way outside, the two sides of a very thin neck still face each other.
    sight = np.sign(chords + 1.5 * (inwards[a] - inwards[b]))
    facing_a, facing_b = (sight * inwards[a].conj()).real, -(sight * inwards[b].conj()).real
    facing = (facing_a + facing_b) / 2
    probes = points[a, None] + chords[:, None] * np.linspace(0.15, 0.85, 8)
    inside = (mask[_pixels(probes, mask)].sum(axis=1) >= 7) | (abs(chords) < 2.5)

    # A long cut must be vouched for by notches of its own size.
    fitting = (0.4 * np.minimum(abs(chords), 80)[:, None] <= _ARMS) & (_ARMS > 3)
    fitting &= np.maximum(10, 2 * abs(chords))[:, None] >= _ARMS
    turn_a, turn_b = (notches.turns[end].max(axis=1, where=fitting, initial=0) for end in (a, b))
    turns = np.sqrt(turn_a * turn_b)
    possible = inside & (np.minimum(facing_a, facing_b) > 0.1) & (facing > 0.4) & (turns > 0.5)

    order = np.flatnonzero(possible)
    order = order[np.argsort(abs(chords[order]) / (turns * facing)[order] ** 2, kind="stable")]
    best = order[np.unique(a[order], return_index=True)[1]]
    pairs = np.minimum(a[best], b[best]) * len(points) + np.maximum(a[best], b[best])
    best = best[np.unique(pairs, return_index=True)[1]]
    return _Cuts(points[a[best]], chords[best], turns[best])


def _mottle(tones: np.ndarray, mask: np.ndarray) -> float:
    """How much the tone changes by chance over a few pixels of one stone."""
    rows = np.s_[:: 1 + mask.size // 500_000]
    inside = ndimage.minimum_filter1d(mask[rows], 11, axis=1)[:, 2:-2]
    changes = abs(tones[rows, 4:] - tones[rows, :-4])[inside]
    return float(np.sqrt((changes**2).mean())) if len(changes) else 0.0


def _least_areas(cuts: _Cuts, tones: np.ndarray | None, mottle: float, grain: float) -> np.ndarray:
    """The area that both pieces must have: the sharper its notches, the longer a cut may be."""
    lengths = abs(cuts.chords)
    allowed = (cuts.turns - 0.45) / 1.15
    if tones is not None:
        line = cuts.starts[:, None] + cuts.chords[:, None] * np.linspace(0.25, 0.75, 7)
        across = 1j * np.sign(cuts.chords)[:, None]
        left, *middle, right = (
            tones[_pixels(line + shift * across, tones)].mean(axis=1) for shift in (-4, -1, 0, 1, 4)
        )
        seam = np.minimum(left, right) - np.min(middle, axis=0)
        allowed += 3 * np.clip(seam - 0.02 - 0.7 * mottle, 0, 0.2) + np.clip(
            abs(left - right) - 0.04 - mottle, 0, 0.3
        )
        allowed[(lengths < 0.6 * grain) & (cuts.turns > 0.7)] = np.inf
    return (lengths / np.maximum(allowed, 0.1)) ** 2


def _standing(cuts: _Cuts, mask: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Which cuts stand when all are tried and the doubtful ones healed, the worst first."""
    trial = mask.copy()
    trial[_pixels(cuts.points, mask)] = False
    labels, count = ndimage.label(trial)
    areas = np.bincount(labels[trial], minlength=count + 1)
    areas[0] = labels.size
    middles, across = cuts.starts + cuts.chords / 2, 1.5j * np.sign(cuts.chords)
    left, right = labels[_pixels(middles + across, mask)], labels[_pixels(middles - across, mask)]

    joined = np.arange(len(areas))

    def whole(piece: int) -> int:
        while joined[piece] != piece:
            piece = joined[piece]
        return piece

    stands = np.ones(len(least), bool)
    shortfall = least / np.minimum(areas[left], areas[right])
    for cut in np.argsort(-shortfall, kind="stable")[: (shortfall > 1).sum()]:
        one, other = whole(left[cut]), whole(right[cut])
        if min(areas[one], areas[other]) < least[cut]:
            stands[cut] = False
            if one and other and one != other:
                joined[one] = other
                areas[other] += areas[one]
    return stands
