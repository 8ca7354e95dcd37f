"""Cutting touching stones apart.

Two stones that touch leave a sharp notch on each side of the contact, which one stone rarely has.
Facing notches are paired, and a cut stands if it is short beside the pieces that it makes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from mesolith.imaging.regions import find_regions
from mesolith.shapes.stones import spanned

_ARMS = (5, 10, 20)  # pixel edges on each side over which a notch's turn is measured
_LEAST_TURN = np.radians(40)
_SMALLEST_GAP = 12  # px; a smaller hole is a speck in a stone, not paste between stones
_PARTNERS = 16


@dataclass(frozen=True)
class _Cuts:
    """Straight cuts between points (column − i row), and the mean turn of each pair of notches."""

    starts: np.ndarray
    ends: np.ndarray
    turns: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "_Cuts":
        return _Cuts(self.starts[which], self.ends[which], self.turns[which])


def split_touching(mask: np.ndarray) -> np.ndarray:
    """Label a (rows, columns) boolean mask, giving stones that touch different numbers."""
    paste, count = ndimage.label(~mask)
    enclosed = np.ones(count + 1, bool)
    enclosed[paste[[0, -1]]] = enclosed[paste[:, [0, -1]]] = False
    gaps = find_regions(np.where(enclosed[paste], paste, 0))
    del paste
    mask = mask | gaps.paint(gaps.areas < _SMALLEST_GAP)
    around_gaps = _notches(*gaps.midpoints(np.flatnonzero(gaps.areas >= _SMALLEST_GAP)), side=1)
    del gaps
    blobs = find_regions(ndimage.label(mask)[0])
    around_blobs = _notches(*blobs.midpoints(np.flatnonzero(blobs.areas >= 30)), side=-1)
    del blobs

    points, inwards, turns = map(np.concatenate, zip(around_blobs, around_gaps, strict=True))
    cuts = _paired(points - 1j * len(mask), inwards, turns, mask)
    return _cut(mask, cuts[_standing(cuts, _cut(mask, cuts))])


def _notches(
    points: np.ndarray, offsets: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions, directions into the stone, and turns. ``side`` is 1 if a notch turns left."""
    counts = np.diff(offsets)
    first, count = np.repeat(offsets[:-1], counts), np.repeat(counts, counts)
    place = np.arange(len(points)) - first

    def along(steps: np.ndarray | int) -> np.ndarray:
        return first + (place + steps) % count

    sharpness, turns, inwards = np.zeros(len(points)), np.zeros(len(points)), np.zeros_like(points)
    for arm in _ARMS:
        steps = np.minimum(arm, count // 4)
        incoming, outgoing = points - points[along(-steps)], points[along(steps)] - points
        turn = side * np.angle(outgoing * incoming.conj())
        sharpness += turn / np.sqrt(arm)
        bisector = incoming / abs(incoming) - outgoing / abs(outgoing)
        inwards += bisector * (turn > 0) / arm
        turns = np.maximum(turns, turn)
    peaks = turns > _LEAST_TURN
    for steps in (1, 2, 3):
        peaks &= (sharpness > sharpness[along(steps)]) & (sharpness >= sharpness[along(-steps)])
    return points[peaks], np.sign(inwards[peaks]), turns[peaks]


def _pixels(points: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = (-points.imag).astype(int), points.real.astype(int)
    return rows.clip(0, shape[0] - 1), columns.clip(0, shape[1] - 1)


def _paired(points: np.ndarray, inwards: np.ndarray, turns: np.ndarray, mask: np.ndarray) -> _Cuts:
    """Join each notch to the best one that faces it across stone."""
    if len(points) < 2:
        return _Cuts(points, points, turns)[np.arange(0)]
    positions = points.view(float).reshape(-1, 2)
    partners = min(_PARTNERS, len(points) - 1)
    b = KDTree(positions).query(positions, partners + 1)[1][:, 1:].ravel()
    a = np.repeat(np.arange(len(points)), partners)
    chords = points[b] - points[a]
    facing_a = (np.sign(chords) * inwards[a].conj()).real
    facing_b = -(np.sign(chords) * inwards[b].conj()).real
    facing = (facing_a + facing_b) / 2
    possible = np.flatnonzero((np.minimum(facing_a, facing_b) > 0.2) & (facing > 0.5))
    probes = points[a[possible], None] + chords[possible, None] * np.linspace(0.1, 0.9, 9)
    possible = possible[mask[_pixels(probes, mask.shape)].sum(axis=1) >= 8]

    a, b = a[possible], b[possible]
    turn = (turns[a] + turns[b]) / 2
    order = np.argsort(abs(chords[possible]) / (turn * facing[possible]) ** 2, kind="stable")
    best = order[np.unique(a[order], return_index=True)[1]]
    pairs = np.minimum(a[best], b[best]) * len(points) + np.maximum(a[best], b[best])
    best = best[np.unique(pairs, return_index=True)[1]]
    return _Cuts(points[a[best]], points[b[best]], turn[best])


def _cut(mask: np.ndarray, cuts: _Cuts) -> np.ndarray:
    """Label the pieces between the cuts. The pixels under a cut go to a piece beside them."""
    chords = cuts.ends - cuts.starts
    counts = (3 * abs(chords)).astype(int) + 7
    steps = spanned(np.zeros_like(counts), counts) / 3 - 1
    line = np.repeat(cuts.starts, counts) + np.repeat(np.sign(chords), counts) * steps
    under = line[mask[_pixels(line, mask.shape)]]
    pieces = mask.copy()
    pieces[_pixels(under, mask.shape)] = False
    labels = ndimage.label(pieces)[0]
    for _ in range(3):
        beside = labels[_pixels(under[:, None] + [1, 1j, -1, -1j], mask.shape)].max(axis=1)
        labels[_pixels(under, mask.shape)] = beside
        under = under[beside == 0]
    return labels


def _standing(cuts: _Cuts, labels: np.ndarray) -> np.ndarray:
    """Which cuts stand, once the doubtful ones have been healed, the worst first."""
    chords = cuts.ends - cuts.starts
    across = 1.6j * np.sign(chords)
    left, right = (
        labels[_pixels(cuts.starts + chords / 2 + shift, labels.shape)]
        for shift in (across, -across)
    )
    # The sharper the notches, the longer a cut may be beside the root of the smaller piece's area.
    least_areas = (abs(chords) / np.clip((cuts.turns - 0.5) / 1.15, 0.1, 1.3)) ** 2
    areas = np.bincount(labels[labels > 0], minlength=labels.max() + 1)
    areas[0] = labels.size
    order = np.argsort(np.minimum(areas[left], areas[right]) / least_areas, kind="stable")
    joined = np.arange(len(areas))

    def whole(piece: int) -> int:
        while joined[piece] != piece:
            piece = joined[piece]
        return piece

    stands = np.ones(len(chords), bool)
    for cut in order:
        one, other = whole(left[cut]), whole(right[cut])
        if min(areas[one], areas[other]) < least_areas[cut]:
            stands[cut] = False
            if one and other and one != other:
                joined[one] = other
                areas[other] += areas[one]
    return stands
