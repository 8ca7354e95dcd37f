"""Finding a specimen that lies within the frame, on a table or in the air of a scan."""

import numpy as np
import shapely
from scipy import ndimage

from mesolith.imaging.colours import as_bytes
from mesolith.imaging.picture import reduction, thinned
from mesolith.imaging.screening import rectangularity

_LEAST_SHARE = 0.12  # of the frame
_TRUE_FORM = 0.95  # how much of its rectangle or ellipse a sawn or cored specimen fills


def find_specimen(pixels: np.ndarray) -> shapely.Polygon | None:
    """The outline, in px with y up, of the one large disc or rectangle on a plain ground."""
    small = as_bytes(thinned(pixels, 250_000))
    step = reduction(pixels, 250_000)
    small = np.atleast_3d(small).astype(np.float32)
    if min(small.shape[:2]) < 40:
        return None
    small = ndimage.uniform_filter(small, (3, 3, 1))
    reach = min(small.shape[:2]) // 30 + 1
    corners = [
        small[::i, ::j][:reach, :reach].reshape(-1, small.shape[2])
        for i in (1, -1)
        for j in (1, -1)
    ]
    # One corner may hold a label or a ruler.
    ground = np.median(np.concatenate(corners), axis=0)
    apart = np.linalg.norm(small - ground, axis=2)
    plain = np.quantile(np.linalg.norm(np.concatenate(corners) - ground, axis=1), 0.7)
    middle = np.quantile(apart[apart > 3 * plain + 4], 0.2) if (apart > 3 * plain + 4).any() else 0
    blobs, count = ndimage.label(ndimage.binary_opening(apart > max(2 * plain + 4, middle / 2)))
    if not count:
        return None
    body = ndimage.binary_fill_holes(blobs == np.bincount(blobs[blobs > 0]).argmax())
    if not _LEAST_SHARE < body.mean() < 0.97 or body.sum() < 0.7 * (body | (blobs > 0)).sum():
        return None
    rim = np.argwhere(body & ~ndimage.binary_erosion(body))
    x, y = rim[:, 1] * step + 0.5, len(pixels) - rim[:, 0] * step - 0.5
    hull = shapely.convex_hull(shapely.multipoints(np.c_[x, y]))
    ellipse = 4 * np.pi * np.sqrt(np.linalg.det(np.cov(np.nonzero(body))))
    is_true = body.sum() > 0.997 * ellipse or rectangularity(hull) > _TRUE_FORM
    return (
        hull.simplify(0.3 * step) if is_true and body.sum() * step**2 > 0.95 * hull.area else None
    )


def within(specimen: shapely.Polygon | None, pixels: np.ndarray, factor: int) -> np.ndarray:
    """Boolean, at 1 / ``factor`` of the picture: which pixels lie in the specimen."""
    rows, columns = (np.arange(0, side, factor) + factor / 2 for side in pixels.shape[:2])
    if specimen is None:
        return np.ones((len(rows), len(columns)), bool)
    # It is convex, so each row crosses it once.
    y = len(pixels) - rows
    lines = shapely.linestrings(np.broadcast_to([0, pixels.shape[1]], (len(y), 2)), np.c_[y, y])
    left, _, right, _ = shapely.bounds(shapely.intersection(lines, specimen)).T
    return (columns >= left[:, None]) & (columns <= right[:, None])
