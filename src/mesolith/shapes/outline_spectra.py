"""Outlines as Fourier series in arc length."""

import numpy as np

from mesolith.shapes.outlines import resampled
from mesolith.shapes.stones import Stones

_POINTS = 128


def band_limited(stones: Stones, harmonics: int) -> tuple[Stones, np.ndarray]:
    """The outlines without detail past ``harmonics``, at unit area, and their power spectra.

    Column h − 2 of the (n, harmonics − 1) spectra holds the harmonics h and −h, over the area.
    """
    series = np.fft.fft(resampled(stones, _POINTS).view(complex)[..., 0], norm="forward")
    orders = np.fft.fftfreq(_POINTS, 1 / _POINTS)
    series[:, (orders == 0) | (np.abs(orders) > harmonics)] = 0
    series /= np.sqrt(np.pi * np.square(np.abs(series)) @ orders)[:, None]
    points = np.fft.ifft(series, norm="forward").view(float).reshape(len(stones), _POINTS, 2)
    power, kept = np.square(np.abs(series)), np.arange(2, harmonics + 1)
    return Stones.from_outlines(points), power[:, kept] + power[:, -kept]
