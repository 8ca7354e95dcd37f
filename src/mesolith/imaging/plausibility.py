"""Signs that a threshold has not found the stones of a photo."""

import numpy as np

from mesolith.errors import MesolithError
from mesolith.imaging.picture import thinned
from mesolith.shapes.stones import Stones

_MOST_RAGGED = 0.06


def implausible(reason: str) -> MesolithError:
    """The error for a photo that thresholding does not suit."""
    return MesolithError(
        f"no threshold parts its stones from the rest: {reason}. Dye the paste or use a plain "
        "background, or label the stones in Fiji or napari and extract the label image. "
        "--threshold 0.5 forces a result; check it with --preview."
    )


def check_outlines(stones: Stones) -> None:
    """Refuse outlines that wander, as those of speckles or shadows do.

    A walk around a convex shape, however long, goes just twice its box's width and height.
    """
    if len(stones) < 5:
        return
    steps = abs(np.diff(stones.vertices, axis=0, append=stones.vertices[-1:])).sum(axis=1)
    steps[stones.offsets[1:] - 1] = 0
    low, high = stones.bounds
    walked = np.add.reduceat(steps, stones.offsets[:-1])
    excess = np.average(walked / (2 * (high - low).sum(axis=1)) - 1, weights=stones.amounts)
    if excess > _MOST_RAGGED:
        raise implausible("the outlines come out ragged, as from speckled stones or shadows")


def check_no_specimen(flat: np.ndarray, labels: np.ndarray) -> None:
    """Refuse a "stone" that is really the whole slice on a table: huge, or with two tones."""
    sample = thinned(labels, 100_000)
    areas = np.bincount(sample[sample > 0], minlength=2)
    if areas.max() < 0.1 * sample.size:
        return
    inside = sample == areas.argmax()
    for axis in (0, 1):
        inside &= np.roll(inside, 2, axis) & np.roll(inside, -2, axis)
    tones = np.sort(thinned(flat, 100_000)[inside]).astype(float)
    if len(tones) < 100 or tones.std() < 0.06:
        return
    # The share of the variance that the best split explains: 0.64 for one bell-shaped tone.
    below = np.arange(1, len(tones))
    between = np.cumsum(tones - tones.mean())[:-1] ** 2 / (below * (len(tones) - below))
    if between.max() > 0.8 * tones.var() or areas.max() > 0.25 * sample.size:
        raise MesolithError(
            "the threshold parts the specimen from its background, not the stones from the paste. "
            "Crop the picture to the inside of the specimen. For a loose stone, give "
            "--view silhouette."
        )


def third_tone(flat: np.ndarray, mask: np.ndarray) -> str | None:
    """A remark if much of the picture differs from the paste in the way that stones do not."""
    rest = thinned(flat, 100_000)[~thinned(mask, 100_000)]
    share = (rest < np.quantile(rest, 0.7) - 0.5).mean() * (1 - mask.mean()) if len(rest) else 0
    if share < 0.06:
        return None
    return (
        f"{share:.0%} of the picture has a third tone, and was taken for voids or background. "
        "If those are stones, they are missing: check with --preview."
    )
