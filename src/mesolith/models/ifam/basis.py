"""The orthonormal Fourier basis on a full turn, and its size by generalised cross-validation."""

from collections.abc import Sequence

import numpy as np

from mesolith.compiled import in_parallel


def fourier_basis(size: int, angles: int) -> np.ndarray:
    """(size, angles) values at even angles: the constant, then each harmonic's sine and cosine."""
    phases = np.arange(1, size // 2 + 1)[:, None] * np.arange(angles) * (2 * np.pi / angles)
    basis = np.full((size, angles), 1 / np.sqrt(2 * np.pi))
    basis[1::2], basis[2::2] = np.sin(phases) / np.sqrt(np.pi), np.cos(phases) / np.sqrt(np.pi)
    return basis


def coefficients(curves: np.ndarray, size: int) -> np.ndarray:
    """The (n, size) least-squares fit to (n, L) curves, which on even angles is a projection."""
    angles = curves.shape[1]
    return curves @ fourier_basis(size, angles).T * (2 * np.pi / angles)


def gcv(curves: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """The GCV score of each odd basis size, as R's fda.usc gives it. The smallest is the best."""
    count, angles = curves.shape
    basis = fourier_basis(max(sizes), angles)

    def squared_errors(start: int, stop: int) -> list[float]:
        some = curves[start:stop]
        fitted = coefficients(some, max(sizes))
        residuals = (some - fitted[:, :size] @ basis[:size] for size in sizes)
        return [np.trapezoid(np.square(r).sum(axis=0), dx=2 * np.pi / angles) for r in residuals]

    mean = np.sum(in_parallel(squared_errors, count), axis=0) / count
    return mean / angles / (1 - np.array(sizes) / angles) ** 2
