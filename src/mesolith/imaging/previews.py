"""Pictures of what extraction did: the preview, and the stages for the report."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mesolith.imaging.picture import Picture, grey, thinned
from mesolith.imaging.segmenting import Segmentation
from mesolith.imaging.sorting import AT_EDGE, CUT, HIDDEN, KEPT, SAND, VOID, Findings
from mesolith.shapes.stones import Stones

# After Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = {KEPT: (0, 220, 160), SAND: (240, 228, 66), CUT: (213, 94, 0), VOID: (86, 180, 233)}
_COLOURS |= {AT_EDGE: _COLOURS[CUT], HIDDEN: (230, 159, 0)}
_OTHER_COLOUR = (204, 121, 167)
_PREVIEW_SIDES = (1000, 3000)
_STAGE_SIDE = 700
_TYPICAL_STONE = 22  # px across in a stage, at the least


def preview(
    findings: Findings, picture: Picture | None = None, segmentation: Segmentation | None = None
) -> np.ndarray:
    """RGB pixels: every outline in the colour of its fate, over the picture, with a legend."""
    outlines = findings.outlines
    if picture is None or segmentation is None:
        low, high = outlines.vertices.min(axis=0), outlines.vertices.max(axis=0)
        margin = 0.02 * (high - low).max()
        outlines, extent = outlines.translated(margin - low), high - low + 2 * margin
        backdrop = np.full((1, 1, 3), 40, np.uint8)
    else:
        extent = np.array(segmentation.labels.shape[::-1])
        backdrop = _shown(picture, segmentation, np.s_[:, :], colour=False)
        if segmentation.specks is not None:
            backdrop[segmentation.specks] = np.multiply(_COLOURS[SAND], 0.8)
    zoom = np.clip(extent.max(), *_PREVIEW_SIDES) / extent.max()
    image = Image.fromarray(backdrop).resize(tuple(np.ceil(extent * zoom).astype(int)))
    _draw_outlines(image, outlines.scaled(zoom))
    if segmentation is not None and segmentation.specimen is not None:
        ring = np.array(segmentation.specimen.exterior.coords) * [zoom, -zoom] + [0, image.height]
        ImageDraw.Draw(image).line(ring.ravel().tolist(), fill="white", width=2)
    return np.vstack([np.asarray(image), _legend(findings.counts, image.width, max(image.size))])


def stages(
    findings: Findings, picture: Picture, segmentation: Segmentation, labels: np.ndarray
) -> dict[str, np.ndarray]:
    """Small uint8 pictures of each step, named for `Stones.attachments`.

    They show the middle of the picture, as much of it as leaves a typical stone plain to see.
    """
    shape = np.array(labels.shape)
    widest = np.sqrt(np.median(findings.outlines.amounts)) / _TYPICAL_STONE
    step = int(np.clip(round(widest), 1, np.ceil(shape.max() / _STAGE_SIDE)))
    spans = np.minimum(shape, step * _STAGE_SIDE)
    top, left = (shape - spans) // 2
    window = np.s_[top : top + spans[0] : step, left : left + spans[1] : step]

    title = {"photo": "Photo", "mask": "Mask", "labels": "Label image"}[segmentation.kind]
    images = {title: _shown(picture, segmentation, window, colour=True)}
    for title, image in segmentation.stages.items():
        level = image[window] * 255 if image.dtype == bool else 40 + 170 * image[window]
        images[title] = level.clip(0, 255).astype(np.uint8)
    images["Stones labelled, holes filled"] = _tinted(labels[window])
    traced = Image.fromarray(_shown(picture, segmentation, window, colour=False))
    corner = left, shape[0] - top - traced.height * step
    _draw_outlines(traced, findings.outlines.translated(np.negative(corner)).scaled(1 / step))
    images["Outlines: green ones are kept"] = np.asarray(traced)
    return {f"stage/{n} {title}": image for n, (title, image) in enumerate(images.items(), 1)}


def _shown(
    picture: Picture, segmentation: Segmentation, window: tuple[slice, slice], colour: bool
) -> np.ndarray:
    """A window of the picture as RGB, or as the dull grey that outlines stand out on."""
    if segmentation.kind == "labels":
        labels = segmentation.labels[window]
        shown = _tinted(labels) if colour else np.where(labels > 0, np.uint8(45), np.uint8(10))
    else:
        pixels = picture.pixels[window] if colour else grey(picture.pixels[window])
        low, high = np.percentile(thinned(pixels, 100_000), [0.02, 99.98])
        if not (colour and pixels.dtype == np.uint8):
            scale = np.float32((255 if colour else 190) / max(high - low, 1e-30))
            pixels = ((pixels - np.float32(low)) * scale).clip(0, 255)
        shown = pixels.astype(np.uint8)
    return shown if shown.ndim == 3 else np.dstack([shown] * 3)


def _tinted(labels: np.ndarray) -> np.ndarray:
    """Black for 0, and light colours that differ between neighbouring numbers."""
    palette = (80 + 175 * (np.arange(252)[:, None] * [0.618, 0.382**0.5 / 2, 0.755] % 1)).astype(
        "u1"
    )
    palette[0] = 0
    return palette[np.where(labels > 0, labels % np.uint8(251) + 1, 0)]


def _draw_outlines(image: Image.Image, outlines: Stones) -> None:
    draw = ImageDraw.Draw(image, "RGBA")
    low, high = outlines.bounds
    for index in np.flatnonzero(((high > 0) & (low < image.size)).all(axis=1)).tolist():
        colour = _COLOURS.get(outlines.properties["fate"][index], _OTHER_COLOUR)
        ring = (outlines.vertices_of(index) * [1, -1] + [0, image.height]).ravel().tolist()
        draw.polygon(ring, fill=(*colour, 55))
        draw.line(ring + ring[:2], fill=colour, width=1 + max(image.size) // 900)


def _legend(counts: dict[str, int], width: int, scale: int) -> np.ndarray:
    size = scale // 55
    font = ImageFont.load_default(size)
    strip = Image.new("RGB", (width, 2 * size * len(counts)), "white")
    draw, x, y = ImageDraw.Draw(strip), size // 2, size // 2
    for fate, count in counts.items():
        text = f"{fate}: {count}"
        length = int(font.getlength(text)) + 3 * size
        if x + length > width and x > size:
            x, y = size // 2, y + 2 * size
        draw.rectangle((x, y, x + size, y + size), _COLOURS.get(fate, _OTHER_COLOUR))
        draw.text((x + 1.4 * size, y + size / 2), text, "black", font, anchor="lm")
        x += length
    return np.asarray(strip)[: y + 3 * size // 2]
