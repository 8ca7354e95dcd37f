"""Photos of any depth and size as the small, uniform arrays that the methods work on."""

import numpy as np
from PIL import Image

from mesolith.imaging.picture import thinned

# Brightness, red against green, and yellow against blue.
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32)
_LOGARITHMS = np.log(np.arange(256, dtype=np.float32) + 20)  # the 20 keeps noise in black small


def as_bytes(pixels: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """A grey or RGB picture as uint8. Deeper ones are stretched over their range, or ``like``'s."""
    if pixels.dtype == np.uint8:
        return pixels
    low, high = np.percentile(thinned(pixels, 200_000) if like is None else like, [0.05, 99.95])
    stretched = (pixels - np.float32(low)) * np.float32(255 / max(high - low, 1e-30))
    return stretched.clip(0, 255, out=stretched).astype(np.uint8)


def reduced(pixels: np.ndarray, factor: int) -> np.ndarray:
    """The means of squares of ``factor`` uint8 pixels. The last row and column may be part ones."""
    return pixels if factor == 1 else np.asarray(Image.fromarray(pixels).reduce(factor))


def opponents(pixels: np.ndarray) -> np.ndarray:
    """(1 or 3, rows, columns) logarithmic colours of uint8 pixels: shade shifts only the first."""
    logarithms = _LOGARITHMS[pixels]
    return logarithms[None] if pixels.ndim == 2 else np.tensordot(_OPPONENTS, logarithms, (1, 2))
