"""Connected regions of a label image, found by walking around each one."""

from dataclasses import dataclass

import numpy as np

from mesolith.compiled import kernel
from mesolith.shapes.stones import offsets_of, spanned

# A walk follows pixel edges ("cracks") with the region on its left, so anticlockwise as displayed.
# Headings are down, right, up, left; the next heading in the list is a left turn.
_ROW_STEP = np.array([1, 0, -1, 0])
_COLUMN_STEP = np.array([0, 1, 0, -1])


@dataclass(frozen=True)
class Regions:
    """The n regions of equal value whose pixels share an edge, with their holes filled.

    Attributes
    ----------
    image : (rows, columns). Region i is i + 1 and the background 0.
    values : (n,) what each region holds in the label image.
    areas : (n,) pixels within the outer boundary.
    own_areas : (n,) those of them that hold the region's value.
    parents : (n,) the region in one of whose holes it lies, or -1.
    on_frame : (n,) whether it touches the edge of the picture.
    starts : (n, 2) row and column of the pixel where its walk begins.
    headings : one per crack of every outer boundary, region after region.
    offsets : (n + 1,) where each region's cracks begin in `headings`.
    """

    image: np.ndarray
    values: np.ndarray
    areas: np.ndarray
    own_areas: np.ndarray
    parents: np.ndarray
    on_frame: np.ndarray
    starts: np.ndarray
    headings: np.ndarray
    offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def paint(self, values: np.ndarray) -> np.ndarray:
        """An image that holds `values[i]` on region i and zero elsewhere."""
        return np.insert(values, 0, 0, axis=0)[self.image]

    def surrounding(self, notable: np.ndarray) -> np.ndarray:
        """(n,) whether each lies around so many of the ``notable`` regions that it is no stone."""
        inner = notable & (self.parents >= 0)
        held = np.bincount(self.parents[inner], self.areas[inner], len(self)) / self.areas
        count = np.bincount(self.parents[inner], minlength=len(self))
        return (held > 0.4) | ((count >= 4) & (held > 0.1)) | ((count > 0) & self.on_frame)

    def midpoints(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The middles of the chosen regions' cracks, and the offset of each region's first.

        They are complex numbers x + iy, in pixels from the lower left corner of the picture.
        """
        starts, stops = self.offsets[chosen], self.offsets[chosen + 1]
        steps = (_COLUMN_STEP - 1j * _ROW_STEP)[self.headings[spanned(starts, stops)]]
        rows, columns = self.starts[chosen].T
        origins = np.repeat(columns + 1j * (len(self.image) - rows), stops - starts)
        # Each walk is closed, so the running sum is back at zero when the next begins.
        return origins + np.cumsum(steps) - steps / 2, offsets_of(stops - starts)


def find_regions(labels: np.ndarray) -> Regions:
    """Find the regions of a (rows, columns) integer image whose background is 0."""
    padded = np.zeros((labels.shape[0] + 2, labels.shape[1] + 2), np.int32)
    padded[1:-1, 1:-1] = labels
    image = np.zeros(padded.shape, np.int32)
    # Upper bounds. Memory that the walk never writes to is never committed.
    cracks = 2 * int(np.count_nonzero(padded[1:] != padded[:-1]))
    cracks += 2 * int(np.count_nonzero(padded[:, 1:] != padded[:, :-1]))
    headings = np.empty(cracks, np.uint8)
    table = np.empty((cracks // 4 + 1, 6), np.int64)
    width = padded.shape[1]
    steps = _ROW_STEP * width + _COLUMN_STEP
    count = _walk_and_fill(padded.ravel(), steps, image.ravel(), headings, table)
    first, ends, values, areas, own_areas, parents = table[:count].T.copy()

    image = image[1:-1, 1:-1]
    on_frame = np.zeros(count + 1, bool)
    for inward in (image, image[::-1], image.T, image.T[::-1]):
        on_frame[_along_frame(inward)] = True
    starts = np.column_stack(np.divmod(first, width)) - 1
    offsets = np.insert(ends, 0, 0)
    headings = headings[: offsets[-1]].copy()
    return Regions(
        image, values, areas, own_areas, parents, on_frame[1:], starts, headings, offsets
    )


def _along_frame(image: np.ndarray) -> np.ndarray:
    """The numbers in the first row, or in the first after a thin margin that cuts stones off.

    Some programs blank the outermost pixels of a label image, and scans have black rims.
    """
    for row in image[: min(8, len(image) // 200) + 1]:
        if row.any():
            lengths = np.bincount(row[row > 0])
            return row if (lengths >= 8).sum() >= 3 else image[0]
    return image[0]


def typical(sizes: np.ndarray, areas: np.ndarray) -> float:
    """The size that half of the area passes."""
    return float(np.quantile(sizes, 0.5, weights=areas, method="inverted_cdf")) if len(sizes) else 0


@kernel
def _walk_and_fill(
    labels: np.ndarray,
    steps: np.ndarray,
    image: np.ndarray,
    headings: np.ndarray,
    table: np.ndarray,
) -> int:
    """In reading order, the first pixel of a region that is not yet painted is on its boundary."""
    count = cracks = 0
    for first in range(len(labels)):
        value = labels[first]
        parent = image[first] - 1
        if value == 0 or (parent >= 0 and table[parent, 2] == value):
            continue

        begin, pixel, heading = cracks, first, 0
        while cracks == begin or pixel != first or heading != 0:
            headings[cracks] = heading
            cracks += 1
            if heading == 2:
                image[pixel] = -1  # the right end of a run that is painted below
            ahead = pixel + steps[heading]
            if labels[ahead] != value:
                heading = (heading + 1) & 3
            elif labels[ahead + steps[(heading + 3) & 3]] == value:
                heading = (heading + 3) & 3
                pixel = ahead + steps[heading]
            else:
                pixel = ahead

        area = own_area = 0
        for crack in range(begin, cracks):
            heading = headings[crack]
            cursor, painting = pixel, heading == 0
            while painting:
                painting = image[cursor] != -1
                image[cursor] = count + 1
                area += 1
                own_area += labels[cursor] == value
                cursor += 1
            following = headings[crack + 1] if crack + 1 < cracks else headings[begin]
            if following == heading:
                pixel += steps[heading]
            elif following == (heading + 3) & 3:
                pixel += steps[heading] + steps[following]

        table[count, 0] = first
        table[count, 1] = cracks
        table[count, 2] = value
        table[count, 3] = area
        table[count, 4] = own_area
        table[count, 5] = parent
        count += 1
    return count
