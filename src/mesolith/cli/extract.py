from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from mesolith.cli._options import Json, Output, View
from mesolith.cli._output import show


def extract(
    *inputs: str,
    output: Output,
    pixel_size: float | None = None,
    view: View = None,
    min_size: float | None = None,
    labels_out: Path | None = None,
    preview: Path | None = None,
    kind: Literal["photo", "mask", "labels"] | None = None,
    tone: Literal["light", "dark"] | None = None,
    threshold: float | None = None,
    no_split: Annotated[bool, Parameter(show_default=False)] = False,
    keep_round: Annotated[bool, Parameter(show_default=False)] = False,
    only: str | None = None,
    pieces: Literal["each", "largest"] = "each",
    holes: Literal["fill", "skip"] = "fill",
    json: Json = False,
) -> int:
    """Find the stones in pictures, masks, label images or drawn outlines.

    If some files fail, the stones of the others are still written, and the exit status is 1.

    Parameters
    ----------
    inputs
        Files, folders or patterns: PNG, JPEG, TIFF, BMP, ImageJ ROIs, LabelMe, COCO or GeoJSON.
    pixel_size
        Millimetres per pixel, in place of an ImageJ scale. With neither, stones are in pixels.
    min_size
        Grains narrower than this are sand: mm, or pixels with no scale. Usually 2 mm or 8 pixels.
    labels_out
        A folder for label images, to correct in Fiji or napari and give back.
    preview
        A folder for pictures of what was kept and what was not.
    kind
        What the pictures are, in place of a guess from their content.
    tone
        Whether the stones are lighter or darker than the rest, in place of a guess.
    threshold
        From 0 (the paste's tone) to 1 (the stones'), in place of the rarest tone between them.
    no_split
        Leave touching stones joined.
    keep_round
        Keep the circles in a photo, which are otherwise taken for air voids.
    only
        The one pixel value or class name that marks stones.
    pieces
        Which separate pieces of one label are stones.
    holes
        Fill the holes in a stone, or skip such stones.
    """
    import mesolith.api.extract

    stones = mesolith.api.extract.extract(
        inputs,
        pixel_size=pixel_size,
        view=view,
        min_size=min_size,
        labels_out=labels_out,
        preview=preview,
        kind=kind,
        tone=tone,
        threshold=threshold,
        split=not no_split,
        keep_round=keep_round,
        only=only,
        pieces=pieces,
        holes=holes,
        output=output,
    )
    summary = stones.summary() | {"output": output}
    if not json:  # the notes have given the reasons
        summary["failed"] = list(stones.metadata["failed"])
    show(summary, json)
    return 1 if stones.metadata["failed"] else 0
