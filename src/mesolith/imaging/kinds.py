"""Telling photos, masks and label images apart by what they hold, and reading the last two."""

import numpy as np

from mesolith.errors import MesolithError, listed
from mesolith.imaging.picture import Kind, Picture, thinned

_FEW_PHASES = 3


def kind_of(picture: Picture) -> Kind:
    """Judge by content alone: bit depth and file type say nothing, but for lossy compression."""
    # Whole rows, so that neighbours stay neighbours.
    rows = np.s_[:: 1 + picture.pixels.size // 2_000_000]
    values = _numbers(Picture(picture.pixels[rows]) if picture.indices is None else picture)
    if (values == values.flat[0]).all():
        values = _numbers(picture)
    low, high = values.min(), values.max()
    if low == high:
        raise MesolithError("is blank: every pixel has the same value. Check the file.")
    if picture.record:
        return "labels"
    if ((values == low) | (values == high)).all():
        whole = _numbers(picture)
        if ((whole == low) | (whole == high)).all():
            return "mask"
    if not picture.lossy and _has_flat_patches(values):
        return "labels"
    return "mask" if _is_drawn(picture) else "photo"


def _numbers(picture: Picture) -> np.ndarray:
    """(rows, columns), one number for each palette entry, grey level or colour."""
    pixels = picture.pixels if picture.indices is None else picture.indices
    if pixels.ndim == 2:
        return pixels
    if pixels.dtype != np.uint8:
        pixels = (pixels * (255 / max(pixels.max(), 1e-30))).round().astype(np.uint8)
    return (
        pixels[..., 0].astype(np.int32) << 16
        | pixels[..., 1].astype(np.int32) << 8
        | pixels[..., 2]
    )


def _has_flat_patches(values: np.ndarray) -> bool:
    """Labels change in clean steps; noise, blur and shading change pixel after pixel."""
    changes = values[:, 1:] != values[:, :-1]
    count = np.count_nonzero(changes)
    if count > 0.25 * changes.size:
        return False
    before, after = values[:, :-1][changes].astype(float), values[:, 1:][changes].astype(float)
    repeated = np.count_nonzero(changes[:, 1:] & changes[:, :-1])
    shaded = np.count_nonzero((abs(after - before) == 1) & (np.minimum(before, after) > 8))
    ramps = changes[:, 1:] & changes[:, :-1]
    ramps &= (values[:, 2:] > values[:, 1:-1]) == (values[:, 1:-1] > values[:, :-2])
    return repeated <= 0.35 * count and shaded <= 0.4 * count and ramps.sum() <= 0.15 * count


def _is_drawn(picture: Picture) -> bool:
    """A mask with soft edges: white or strong colours on pure black, or the reverse."""
    sample = thinned(picture.pixels, 250_000)
    strength = _strength(sample, sample)
    inked = strength > 0.2
    if inked.all() or not inked.any() or np.median(strength[~inked]) > 0.012:
        return False
    colourful = sample.ndim == 3 and np.median(np.ptp(sample[inked], axis=1)) > 0.4 * sample.max()
    return colourful or np.median(strength[inked]) > 0.96


def _strength(pixels: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """From 0 on black to 1 on white or a pure colour; from 0 on white if that is the ground."""
    top = max(float(sample.max()), 1e-30)
    if pixels.ndim == 2:
        return pixels / np.float32(top)
    if (sample.min(axis=2) > 0.97 * top).mean() > (sample.max(axis=2) < 0.03 * top).mean() + 0.2:
        return 1 - pixels.min(axis=2) / np.float32(top)
    return pixels.max(axis=2) / np.float32(top)


def light_part(picture: Picture) -> np.ndarray:
    """(rows, columns) boolean: the lighter of the two parts of a mask."""
    sample = thinned(picture.pixels, 250_000)
    if picture.pixels.ndim == 2:
        return picture.pixels > (float(picture.pixels.min()) + float(picture.pixels.max())) / 2
    if not _is_drawn(picture):
        brightness = picture.pixels @ np.array([0.299, 0.587, 0.114], np.float32)
        return light_part(Picture(brightness))
    strength = _strength(picture.pixels, sample)
    inked = strength > np.quantile(strength[strength > 0.2], 0.25) / 2
    return inked if picture.pixels[inked].mean() > sample.mean() else ~inked


def labels_of(picture: Picture, only: str | None) -> np.ndarray:
    """(rows, columns) whole numbers with the background at 0, kept as stored where they can be."""
    values = _numbers(picture)
    if values.dtype.kind == "b":
        values = values.astype(np.uint8)
    if only is not None:
        return _phase(values, only)
    frame = np.concatenate([values[[0, -1]].ravel(), values[:, [0, -1]].ravel()])
    on_frame, counts = np.unique(frame, return_counts=True)
    background = on_frame[counts.argmax()]
    if picture.record or (frame == 0).mean() > 0.1:
        background = 0
    elif counts.max() < 0.3 * len(frame) and (values == 0).any():
        background = 0  # stones crowd the frame

    whole = values.dtype.kind in "ui" or (values == values.round()).all()
    if not (whole and values.min() >= 0 and values.max() < 2**30):
        distinct = np.unique(values)
        return np.where(values == background, 0, np.searchsorted(distinct, values) + 1)
    if background == 0:
        return values
    renamed = np.where(values == 0, np.int32(values.max()) + 1, values)
    return np.where(values == background, 0, renamed)


def _phase(values: np.ndarray, only: str) -> np.ndarray:
    mask = values == (int(only) if only.isdecimal() else np.nan)
    if not mask.any():
        held = listed(np.unique(values))
        raise MesolithError(f"has no pixel of the value {only}. Give --only one of {held}.")
    return mask


def refuse_phase_map(values: np.ndarray) -> None:
    """A few values that each mark many regions are materials, and only one of them is stone."""
    distinct = np.unique(values)
    if 1 < len(distinct) <= _FEW_PHASES and len(values) >= 4 * len(distinct):
        raise MesolithError(
            f"looks like a map of phases: {len(values)} regions share the values "
            f"{listed(distinct)}. Name the stones' value with --only, or give --kind labels if "
            "all of them are stones."
        )
