"""From a photo with two tones to a mask of its stones."""

import numpy as np
from scipy import ndimage

from mesolith.imaging.filters import blurred, extreme
from mesolith.imaging.lighting import level
from mesolith.imaging.picture import Choices, Tone, grey, thinned
from mesolith.imaging.plausibility import implausible
from mesolith.imaging.polarity import stone_tone

_EDGE_REACH = 4  # px within which an edge reaches the tone of its stone
_SHALLOWEST_VALLEY = 0.25  # of the lower peak


def binarise(pixels: np.ndarray, choices: Choices) -> tuple[np.ndarray, np.ndarray, Tone]:
    """The photo with even light (paste 0, stones 1), the mask of its stones, and their tone."""
    flat = level(_denoised(_best_grey(pixels)))
    tone = choices.tone or stone_tone(flat > 0.5)
    if tone == "dark":
        np.subtract(1, flat, out=flat)
    threshold = choices.threshold or _valley(flat)
    # A blurred edge truly lies half way up to its own stone's tone, however light that stone is.
    half = extreme(flat, 2 * _EDGE_REACH + 1, np.maximum)
    half *= 0.47
    return flat, flat > half.clip(threshold, max(threshold, 0.62), out=half), tone


def _best_grey(pixels: np.ndarray) -> np.ndarray:
    """Brightness, unless a dye makes the colours differ much more than the brightness does."""
    if pixels.ndim == 3:
        colours = thinned(pixels, 40_000)
        axis = np.linalg.eigh(np.cov(colours.reshape(-1, 3).T))[1][:, -1]
        weights = axis / abs(axis).sum() * np.copysign(1, axis.sum())
        if grey(colours, weights).std() > 1.3 * grey(colours).std():
            return grey(pixels, weights)
    return grey(pixels)


def _denoised(image: np.ndarray) -> np.ndarray:
    """Blur no more than it takes to bring the noise down to a few percent of the contrast."""
    rows = image[:: 1 + image.size // 250_000]
    noise = 1.05 * float(np.median(abs(rows[:, 2:] - rows[:, :-2])))
    contrast = float(np.ptp(np.percentile(rows, [0.2, 99.8]))) - 4 * noise
    width = noise / max(0.035 * contrast, 1e-30) / (2 * np.sqrt(np.pi))
    return blurred(image, np.clip(width, 0.5, 2.5))


def _valley(flat: np.ndarray) -> float:
    """The rarest tone between paste and stones. If none is rare, no threshold parts them."""
    here, right, below = (
        thinned(a, 250_000) for a in (flat[:-3, :-3], flat[:-3, 3:], flat[3:, :-3])
    )
    slopes = np.hypot(right - here, below - here)
    # Edges hold every tone, and say nothing.
    level_ground = here[slopes <= max(0.15, np.median(slopes))]
    counts, edges = np.histogram(level_ground, 100, (-0.5, 1.5))
    density = ndimage.gaussian_filter1d(counts.astype(float), 2.5)
    tones = edges[:-1] + 0.01
    between = np.flatnonzero((tones > 0.25) & (tones < 0.55))
    lower_peak = min(density[tones < 0.2].max(), density[tones > 0.6].max())
    # Of equally rare tones take a low one, which keeps a dull stone whole.
    valley = between[(density[between] + 0.2 * lower_peak * abs(tones[between] - 0.35)).argmin()]
    if not density[valley] < _SHALLOWEST_VALLEY * lower_peak:
        raise implausible("its tones do not fall into a light and a dark group")
    return float(tones[valley])


def reconstructed(mask: np.ndarray, side: int) -> tuple[np.ndarray, int]:
    """Opening by reconstruction: the blobs that hold a square of ``side``, and how many do not."""
    blobs, count = ndimage.label(mask)
    marked = np.zeros(count + 1, bool)
    marked[blobs[extreme(mask, side, np.minimum)]] = True
    return marked[blobs], count - int(marked.sum())
