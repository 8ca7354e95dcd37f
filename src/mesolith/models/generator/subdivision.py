"""The order in which an outline's radii are drawn, and what each draw may look at.

An outline is known at one angle, then at 2, 4, … 128. Each new point is a step out from the chord
between its known neighbours: 0 on a flat face, positive at a corner, negative in a dent. Radii are
held as their inverses, in which a straight line is linear, as (angles, stones) arrays.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

ANGLES = 128
COARSE_ANGLES = 32  # enough to judge an outline by
_STEP = 2 * np.pi / ANGLES
# Each level's new points come in this many interleaved rounds, so that neighbours see each other.
_ROUNDS_PER_LEVEL = (1, 2, 4, 4, 4, 2, 2)
_REACH = 6  # known points seen to each side
_NEAREST = slice(_REACH - 2, _REACH + 2)
FEATURES = 4 * _REACH + 13
_FURTHEST = 0.2  # a face is followed out to five times the chord's radius
_FLAT = 1e-3  # bulges below this are as good as none


class Context(NamedTuple):
    """What is known around the new points of a round. A step is log(chord / inverse) / scale."""

    inputs: np.ndarray  # (FEATURES + 1, new × n) for the round's network
    chords: np.ndarray  # (new × n,) the inverse radius of the chord
    scales: np.ndarray  # (new × n,) the local roughness
    ceilings: np.ndarray  # (new × n,) the longest step that makes no dent at a neighbour


@dataclass(frozen=True, eq=False)
class Round:
    """One step of subdivision: the ``known`` angles, and the ``new`` ones drawn together."""

    known: np.ndarray
    new: np.ndarray
    neighbours: np.ndarray  # (2 reach, new) rows of the known points around each new one
    known_chords: np.ndarray
    new_chords: np.ndarray
    faces_before: np.ndarray
    faces_after: np.ndarray

    @classmethod
    def of(cls, known: np.ndarray, new: np.ndarray) -> Self:
        around = (np.searchsorted(known, new) + np.arange(-_REACH, _REACH)[:, None]) % len(known)
        earlier, before, after, later = known[around[_NEAREST]]
        return cls(
            known,
            new,
            around,
            known_chords=_chord_weights(np.roll(known, 1), known, np.roll(known, -1)),
            new_chords=_chord_weights(before, new, after),
            faces_before=_face_weights(_gap(earlier, before), _gap(before, new)),
            faces_after=_face_weights(_gap(after, later), _gap(new, after)),
        )

    @property
    def network_width(self) -> int:
        # The fine levels hold most of the points, and have least to learn.
        if len(self.known) < COARSE_ANGLES:
            return 64
        return 40 if len(self.known) < ANGLES // 2 else 24

    def context(self, inverse: np.ndarray, conditions: np.ndarray) -> Context:
        """From (known, n) inverse radii, and (3, n) relative sizes, stretches and long axes."""
        bulges = _bulges(inverse, self.known_chords)
        overall = np.abs(bulges).mean(axis=0)
        near = bulges[self.neighbours]
        scales = np.abs(near[_NEAREST]).mean(axis=0) + (0.5 * overall + _FLAT)
        earlier, before, after, later = inverse[self.neighbours[_NEAREST]]
        chords = self.new_chords[0] * before + self.new_chords[1] * after
        # The steps that would carry on the face on each side in a straight line.
        onward, backward = (
            -np.log(np.maximum((weights[0] * end - weights[1] * far) / chords, _FURTHEST)) / scales
            for weights, end, far in (
                (self.faces_before, before, earlier),
                (self.faces_after, after, later),
            )
        )
        ceilings = np.minimum(onward, backward)
        log_radii = -5 * np.log(inverse)
        log_radii -= log_radii.mean(axis=0)
        size, stretch, axis = conditions
        from_axis = 2 * (_STEP * self.new[:, None].astype(np.float32) - axis)

        # The constants bring every feature to about 1.
        inputs = np.empty((FEATURES + 1, *scales.shape), np.float32)
        np.divide(near, scales, out=inputs[: 2 * _REACH])
        inputs[2 * _REACH : 4 * _REACH] = log_radii[self.neighbours]
        others = (
            onward,
            backward,
            ceilings,
            np.log(np.abs(ceilings) + 0.01) + 1,
            np.log(scales) + 3,
            np.log(overall + _FLAT) + 3,
            np.log(np.maximum(-bulges, 0).mean(axis=0) + _FLAT / 50) + 6,
            np.log(np.abs(bulges - np.roll(bulges, 1, axis=0)).mean(axis=0) + _FLAT) + 3,
            np.log(np.abs(bulges) + _FLAT / 50).mean(axis=0) + 4,
            2 * size,
            3 * stretch,
            3 * stretch * np.cos(from_axis),
            3 * stretch * np.sin(from_axis),
            1,
        )
        for row, feature in enumerate(others, 4 * _REACH):
            inputs[row] = feature
        flat = (array.ravel() for array in (chords, scales, ceilings))
        return Context(inputs.reshape(FEATURES + 1, -1), *flat)


@cache
def rounds() -> tuple[Round, ...]:
    """Every round, from one known angle to all."""
    known, found = np.zeros(1, int), []
    for level, count in enumerate(_ROUNDS_PER_LEVEL):
        spacing = ANGLES >> level
        for phase in range(count):
            new = np.arange(spacing // 2, ANGLES, spacing)[phase::count]
            found.append(Round.of(known, new))
            known = np.union1d(known, new)
    return tuple(found)


def even_bulges(inverse: np.ndarray) -> np.ndarray:
    """How far each of evenly spaced points lies outside its neighbours' chord, as a log ratio."""
    spacing = np.array([ANGLES // len(inverse)])
    return _bulges(inverse, _chord_weights(-spacing, 0 * spacing, spacing))


def _bulges(inverse: np.ndarray, weights: np.ndarray) -> np.ndarray:
    chords = weights[0] * np.roll(inverse, 1, axis=0) + weights[1] * np.roll(inverse, -1, axis=0)
    return np.log(chords / inverse)


def _gap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The angle from one point on to another: a whole turn from a point to itself."""
    return _STEP * ((second - first - 1) % ANGLES + 1)


def _chord_weights(before: np.ndarray, at: np.ndarray, after: np.ndarray) -> np.ndarray:
    """(2, m, 1) weights of two inverse radii that give the line between them at a third angle."""
    gaps = np.stack([_gap(at, after), _gap(before, at)])
    # A chord over half a turn misses the ray, so wide gaps count as a quarter turn.
    gaps *= np.minimum(1, np.pi / 2 / gaps.sum(axis=0))
    return (np.sin(gaps) / np.sin(gaps.sum(axis=0))).astype(np.float32)[:, :, None]


def _face_weights(span: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    """(2, m, 1) weights of a face's near and far end that give its line further on; 0 if none."""
    meets = span + beyond < 0.9 * np.pi
    weights = meets * np.sin([span + beyond, beyond]) / np.where(meets, np.sin(span), 1)
    return weights.astype(np.float32)[:, :, None]
