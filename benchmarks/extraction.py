"""How fast pictures become stones, beside the usual scikit-image recipes."""

import tempfile
from pathlib import Path

import numpy as np
import tifffile
from harness import DATA, command, row, seconds
from PIL import Image
from scipy import ndimage
from skimage import color, feature, filters, measure, segmentation

from mesolith.api.extract import extract
from mesolith.imaging.render import render_slice


def contours(labels: np.ndarray) -> list[np.ndarray]:
    """Marching squares on each region's own box. It neither smooths nor sorts the outlines."""
    regions = measure.regionprops(measure.label(labels, connectivity=1))
    return [max(measure.find_contours(np.pad(r.image_filled, 1), 0.5), key=len) for r in regions]


def watershed_labels(pixels: np.ndarray) -> np.ndarray:
    """Otsu's threshold, hole filling, and a watershed on the distance map."""
    grey = filters.gaussian(color.rgb2gray(pixels), 1)
    mask = ndimage.binary_fill_holes(grey > filters.threshold_otsu(grey))
    distance = ndimage.distance_transform_edt(mask)
    peaks = feature.peak_local_max(distance, min_distance=12, threshold_abs=5)
    markers = np.zeros(mask.shape, int)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-distance, markers, mask=mask)


def main(folder: Path) -> None:
    labels, output = DATA / "crushed-stone/labels-1.tif", folder / "stones.npz"
    ours = seconds(lambda: extract(labels, pixel_size=0.2))
    theirs = seconds(lambda: contours(tifffile.imread(labels)), 2)
    row(
        "12 Mpx label image",
        ours,
        remark=f"scikit-image: {theirs:.2f} s, {theirs / ours:.1f} times",
    )
    timing = command("extract", labels, "--pixel-size", 0.2, "--view", "silhouette", "-o", output)
    row("  through the command line", *timing, "target: 2 s, 600 MB")

    for name, rows, columns in (("1.4", 1200, 1200), ("24", 4000, 6000)):
        # Mirrored copies of one slice, so that drawing a large picture takes no time.
        tile = render_slice(7, gradient=0.2).pixels
        pixels = np.pad(tile, ((0, rows - 1200), (0, columns - 1200), (0, 0)), "symmetric")
        photo = folder / "photo.jpg"
        Image.fromarray(pixels).save(photo, quality=92)
        ours = seconds(lambda path=photo: extract(path, pixel_size=0.125), 2)
        theirs = seconds(lambda p=photo: contours(watershed_labels(np.asarray(Image.open(p)))), 1)
        row(
            f"{name} Mpx photo",
            ours,
            remark=f"scikit-image: {theirs:.2f} s, {theirs / ours:.1f} times",
        )
        timing = command("extract", photo, "--pixel-size", 0.125, "-o", output, repeats=1)
        row("  through the command line", *timing)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
