"""Where to point in one tile, and which of the masks that come back could be stones."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from mesolith.imaging.sam.network import CELL, Decoder

_GRIDS = ((176, 24), (88, 12), (44, 12))  # px between points, and tokens across their windows
_BLOB_WINDOW = 8
_BLOBS = 220  # points on a whole tile
_BATCH = 24
LEAST_SCORE = 0.5
SURE_SCORE = 0.8
LEAST_SOLIDITY = 0.75
_LARGE = 0.06  # of a tile: it may be the specimen, with stones in it


@dataclass(frozen=True)
class Mask:
    """One blob. ``logits`` (rows, columns) is positive on it, and begins at the cell ``corner``."""

    logits: np.ndarray
    corner: np.ndarray
    score: float
    solidity: float
    stability: float = 0

    @property
    def window(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.corner, self.corner + self.logits.shape))


class Search:
    """Points go from coarse to fine, and never to ground that a stone is known to cover."""

    def __init__(self, decoder: Decoder, pixels: np.ndarray, covered: np.ndarray) -> None:
        self.decoder, self.pixels, self.covered = decoder, pixels, covered.copy()
        self.asked = np.zeros(covered.shape, bool)
        self.widest = np.zeros(covered.shape, int)  # the window in which a mask here was seen
        self.found: list[Mask] = []

    def run(self) -> list[Mask]:
        for spacing, window in _GRIDS[:2]:
            self._ask(self._grid(spacing), window)
        self._ask(self._blobs(), _BLOB_WINDOW)
        self._ask(self._grid(_GRIDS[2][0]), _BLOB_WINDOW)
        self._ask(self._gaps(), _BLOB_WINDOW)
        return self.found

    def _grid(self, spacing: int) -> np.ndarray:
        """(n, 2) cells in staggered rows, in an order that keeps a batch's points far apart."""
        counts = np.maximum(1, np.round(np.multiply(self.covered.shape, CELL / spacing))).astype(int)
        steps = np.argwhere(np.ones(counts)) + 0.5
        steps[:, 1] += 0.5 * (steps[:, 0] % 2 - 1)
        cells = (steps / counts * self.covered.shape).astype(int)
        return cells[np.argsort(np.arange(len(cells)) * 0.618 % 1)]

    def _blobs(self) -> np.ndarray:
        """The middles of spots that differ in colour from what is around them, the clearest first."""
        rows, columns = self.covered.shape
        small = self.pixels.reshape(rows, CELL, columns, CELL, 3).mean(axis=(1, 3), dtype="f4")
        # Brightness varies so much more than hue that it would hide it.
        small -= 0.6 * small.mean(axis=2, keepdims=True)
        blurred = [ndimage.gaussian_filter(small, (s, s, 0)) for s in (1.5, 3, 6)]
        strength = np.linalg.norm(np.diff(blurred, axis=0), axis=3).max(axis=0)
        peaks = (strength == ndimage.maximum_filter(strength, 5)) & (strength > 1) & self._open()
        order = np.argsort(-strength[peaks], kind="stable")
        return np.argwhere(peaks)[order[: _BLOBS * rows * columns // 256**2]]

    def _gaps(self) -> np.ndarray:
        """The middles of the small gaps between stones, where in a heap more of them lie."""
        room = ndimage.gaussian_filter(ndimage.distance_transform_edt(~self.covered), 0.7)
        return np.argwhere((room == ndimage.maximum_filter(room, 7)) & (room > 1.7) & (room < 8))

    def _open(self) -> np.ndarray:
        return ~(ndimage.binary_dilation(self.covered) | self.asked)

    def _ask(self, cells: np.ndarray, window: int) -> None:
        while len(cells := cells[self._open()[tuple(cells.T)]]):
            batch, cells = cells[:_BATCH], cells[_BATCH:]
            for row, column in batch:
                self.asked[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3] = True
            for cell in self._decode(batch, window):
                wider = window
                while not self.covered[tuple(cell)] and self.widest[tuple(cell)] < (wider := 2 * wider):
                    if not self._decode(cell[None], wider):
                        break

    def _decode(self, cells: np.ndarray, window: int) -> list[np.ndarray]:
        """Collect the masks at the cells. Returns those at which a good one overflows its window."""
        again = []
        answers = self.decoder.masks((cells + 0.5) * CELL - 0.5, window)
        for cell, choices, scores, corner in zip(cells, *answers, strict=True):
            span = tuple(map(slice, corner, corner + choices.shape[1:]))
            overflows = False
            for logits, score in zip(choices, scores.tolist(), strict=True):
                if score < LEAST_SCORE:
                    continue
                parts = ndimage.label(logits > 0)[0]
                if not (part := parts[tuple(cell - corner)]):
                    continue
                blob = parts == part
                self.widest[span][blob] = np.maximum(self.widest[span][blob], window)
                if self._overflows(blob, corner):
                    overflows = True
                elif mask := _as_mask(logits, blob, corner, score):
                    self.found.append(mask)
                    inside = mask.logits > 0
                    if score > SURE_SCORE and mask.solidity > 0.88 and inside.sum() < _LARGE * 256**2:
                        self.covered[mask.window] |= inside
            if overflows:
                again.append(cell)
        return again

    def _overflows(self, blob: np.ndarray, corner: np.ndarray) -> bool:
        reached = [blob[0].any(), blob[:, 0].any(), blob[-1].any(), blob[:, -1].any()]
        return bool((reached & np.r_[corner > 0, corner + blob.shape < self.covered.shape]).any())


def _as_mask(logits: np.ndarray, blob: np.ndarray, corner: np.ndarray, score: float) -> Mask | None:
    """The blob with its holes filled, unless it is too small or too ragged for a stone."""
    cells = np.argwhere(blob)
    if len(cells) < 6 or len(cells) < 0.5 * np.count_nonzero(logits > 0):
        return None
    low, high = (cells.min(axis=0) - 2).clip(0), cells.max(axis=0) + 3
    box = tuple(map(slice, low, high))
    logits, filled = logits[box], ndimage.binary_fill_holes(blob[box])
    rim = np.argwhere(filled & ~ndimage.binary_erosion(filled))
    hull = ConvexHull((rim[:, None] + [[0.5, 0], [-0.5, 0], [0, 0.5], [0, -0.5]]).reshape(-1, 2))
    solidity = float(filled.sum() / hull.volume)
    if solidity < LEAST_SOLIDITY:
        return None
    stability = (logits[filled] > 1).sum() / ((logits > -1) & ndimage.binary_dilation(filled, iterations=2)).sum()
    return Mask(np.where(filled == (logits > 0), logits, -logits), corner + low, score, solidity, stability)
