"""Whether the stones of a two-tone picture are its light or its dark part."""

import numpy as np
from scipy import ndimage

from mesolith.imaging.picture import Tone, thinned
from mesolith.imaging.regions import find_regions


def stone_tone(is_light: np.ndarray) -> Tone:
    """Stones are solid islands and paste is the sea around them. In doubt, stones are light."""
    sample = thinned(is_light, 1_500_000)
    return "dark" if _islands(~sample) > 1.5 * _islands(sample) else "light"


def _islands(mask: np.ndarray) -> float:
    """The area of the solid, compact regions that are clear of the frame."""
    regions = find_regions(ndimage.label(mask)[0])
    compact = np.diff(regions.offsets) ** 2 < 60 * regions.areas
    solid = regions.own_areas > 0.8 * regions.areas
    islands = compact & solid & ~regions.on_frame & (regions.areas >= 9)
    return float(regions.areas[islands].sum())
