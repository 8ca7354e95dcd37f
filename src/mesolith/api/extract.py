"""Stones from pictures, masks, label images and drawn outlines."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mesolith.api import files
from mesolith.api.batches import (
    Inputs,
    Part,
    Source,
    find_sources,
    gather,
    in_natural_order,
    protect,
)
from mesolith.api.solids import Solids
from mesolith.errors import MesolithError, note
from mesolith.formats import pictures
from mesolith.imaging import previews
from mesolith.imaging.drawings import sort_drawing, sort_outlines
from mesolith.imaging.picture import Choices, Holes, Kind, Picture, Pieces, Tone
from mesolith.imaging.segmenting import segment
from mesolith.imaging.sorting import KEPT, SAND, Findings, sort_regions
from mesolith.shapes.stones import Stones, View
from mesolith.storage import PathLike, by_suffix

_DRAWING_SUFFIXES = (".roi", ".zip", ".json", ".geojson")
_PREVIEW_ENDING = "-preview.png"


def extract(
    inputs: Inputs,
    *,
    pixel_size: float | None = None,
    view: View | None = None,
    min_size: float | None = None,
    labels_out: PathLike | None = None,
    preview: PathLike | None = None,
    kind: Kind | None = None,
    tone: Tone | None = None,
    threshold: float | None = None,
    split: bool = True,
    keep_round: bool = False,
    only: str | int | None = None,
    pieces: Pieces = "each",
    holes: Holes = "fill",
    unit: str | None = None,
    voxel_size: ArrayLike | None = None,
    vertices: int | None = None,
    output: PathLike | None = None,
) -> Stones:
    """Find the whole stones in photos, masks, label images, ImageJ ROIs, LabelMe, COCO or GeoJSON.

    3D stones come from STL, PLY, OBJ and ``*anm*.dat`` files, and from labelled or binary volumes.

    Parameters
    ----------
    inputs : files, folders or patterns such as ``"slices/*.jpg"``
    pixel_size : mm per pixel, in place of an ImageJ scale. With neither, stones are in px.
    view : "section" (the default) or "silhouette"
    min_size : the sieve size below which a grain is sand, in the stones' unit. For pictures the
        default is 2 mm and at least 8 px; for a photo with no scale, a fifth of a typical stone.
    labels_out : a folder for ``<stem>.tif``, a label image to correct and give back
    preview : a folder for ``<stem>-preview.png``, which shows what was kept and what was not
    kind : "photo", "mask" or "labels", in place of a guess from the content
    tone : whether stones are "light" or "dark", in place of a guess
    threshold : from 0 (paste) to 1 (stones); a photo is then not checked for two distinct tones
    split : whether to cut touching stones apart, in photos and masks
    keep_round : whether to keep the circles in a photo, which are otherwise taken for air voids
    only : the one pixel value or class name that marks stones
    pieces : whether "each" separate piece of one label is a stone, or only the "largest"
    holes : whether to "fill" the holes in a stone or "skip" such stones
    unit : of meshes and harmonic files: um, mm, cm, m or inch. Meshes are otherwise taken as mm.
    voxel_size : mm, one number or (x, y, z). With it, a folder of pictures is a volume's slices.
    vertices : of each 3D stone: 162, 642 (the default), 2562, 10242 or 40962
    output : a file to write the stones to, once it is known not to be an input

    Returns
    -------
    Stones
        With y up from the lower left corner of each picture, and the properties ``source`` and
        ``label``. The metadata has ``counts``, ``files`` and ``failed``: a file that fails is
        noted and left out, and only a batch in which all fail raises `MesolithError`.
    """
    if pixel_size is not None and not 0 < pixel_size < math.inf:
        raise MesolithError(f"The pixel size {pixel_size} must be a positive number of mm.")
    value = None if only is None else str(only)
    choices = Choices(
        min_size, kind, tone, threshold, split, keep_round, value, pieces, holes, view
    )
    solids = Solids(unit, voxel_size, pixel_size, vertices, min_size, value, split)
    job = _Job(choices, solids, pixel_size, labels_out, preview)
    sources = find_sources(inputs, lambda folder: solids.in_folder(folder, _in_folder))
    job.check_outputs(sources)
    if output is not None:
        files.check_output(output)
        protect(sources, [Path(output)], "the output")
    stones = gather(sources, job.run)
    if output is not None:
        files.write(output, stones)
    return stones


def _in_folder(folder: Path) -> list[Path]:
    """A picture that has outlines of its own name beside it is left to them."""
    paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    drawings = [path for path in paths if path.suffix.lower() in _DRAWING_SUFFIXES]
    drawn = {path.stem for path in drawings}
    found = [
        path
        for path in paths
        if path.suffix.lower() in pictures.PICTURE_SUFFIXES
        and not path.name.endswith(_PREVIEW_ENDING)
    ]
    undrawn = [path for path in found if path.stem not in drawn]
    if len(undrawn) < len(found):
        note(f"{folder}: {len(found) - len(undrawn)} pictures were read from their outline files.")
    return in_natural_order(drawings + undrawn)


@contextmanager
def _about(path: Path) -> Iterator[None]:
    """Image processing knows no file names, so its errors get theirs here."""
    try:
        yield
    except MesolithError as error:
        raise MesolithError(f"{path}: {error}") from error


@dataclass
class _Job:
    """What is done to each file of one batch."""

    choices: Choices
    solids: Solids
    pixel_size: float | None
    labels_out: PathLike | None
    preview: PathLike | None
    staged: bool = False

    def check_outputs(self, sources: list[Source]) -> None:
        if self.preview is not None:
            protect(sources, (self._preview_path(source.stem) for source in sources), "--preview")
        if self.labels_out is None:
            return
        rasters = [s for s in sources if s.path.suffix.lower() in pictures.PICTURE_SUFFIXES]
        if len(rasters) < len(sources):
            note("--labels-out writes label images for pictures only.")
        targets = [self._labels_path(source) for source in rasters]
        protect(sources, targets, "--labels-out")
        for target in targets:
            if target.exists() and not pictures.is_untouched_labels(target):
                raise MesolithError(
                    f"{target}: was corrected, or not written by mesolith, and --labels-out "
                    "would replace it. Move it, or pick another folder."
                )

    def _labels_path(self, source: Source) -> Path:
        return Path(self.labels_out or "", f"{source.stem}.tif")

    def _preview_path(self, stem: str) -> Path:
        return Path(self.preview or "", stem + _PREVIEW_ENDING)

    def run(self, source: Source) -> list[Part]:
        if self.solids.takes(source.path):
            if self.preview is not None or self.labels_out is not None:
                note(f"{source.name}: is 3D, and gets no preview or label image.")
            return self.solids.run(source)
        if source.path.is_dir():
            raise MesolithError(
                f"{source.path}: holds no pictures, outlines or scans. Check the folder."
            )
        steps = dict.fromkeys(pictures.PICTURE_SUFFIXES, self._picture)
        steps |= dict.fromkeys((*_DRAWING_SUFFIXES, ".npz", ".csv", ".xlsx"), self._outlines)
        parts = by_suffix(source.path, steps, "extract stones from a file")(source)
        if not any(len(part.stones) for part in parts):
            raise MesolithError(f"{source.path}: {_why_empty(parts[0])}")
        return parts

    def _picture(self, source: Source) -> list[Part]:
        picture = self._scaled(pictures.read_picture(source.path), source)
        choices, view = self.choices, self.choices.view or picture.record.get("view", "section")
        if choices.min_size is None and "min_pixels" in picture.record:
            choices = replace(choices, min_size=picture.record["min_pixels"] * picture.pixel_width)
        with _about(source.path):
            segmentation = segment(picture, choices)
            findings, labels = sort_regions(picture, segmentation, choices)
        if segmentation.remark:
            note(f"{source.name}: {segmentation.remark}")
        if self.preview is not None:
            drawn = previews.preview(findings, picture, segmentation)
            pictures.write_png(self._preview_path(source.stem), drawn)
        if self.labels_out is not None:
            pictures.write_labels(
                self._labels_path(source),
                labels,
                picture.pixel_size,
                view=view,
                min_pixels=findings.facts["min_size"] / picture.pixel_width,
            )
        part = _part(findings, view)
        if len(part.stones) and not self.staged:
            self.staged = True
            stages = previews.stages(findings, picture, segmentation, labels)
            part = replace(part, stones=replace(part.stones, attachments=stages))
        return [part]

    def _scaled(self, picture: Picture, source: Source) -> Picture:
        if self.pixel_size is None:
            return picture
        if picture.pixel_size and not np.allclose(picture.pixel_size, self.pixel_size, 1e-3, 0):
            stored = f"{picture.pixel_width:.4g} mm a pixel"
            note(f"{source.name}: the given pixel size was used, not its own scale of {stored}.")
        return replace(picture, pixel_size=(self.pixel_size, self.pixel_size))

    def _outlines(self, source: Source) -> list[Part]:
        suffix, drawings = source.path.suffix.lower(), None
        if suffix in (".roi", ".zip"):
            from mesolith.formats.rois import read_rois

            drawings = read_rois(source.path)
        elif suffix == ".json":
            from mesolith.formats.annotations import read_annotations

            drawings = read_annotations(source.path)
        if drawings is None:
            stones = files.read(source.path)
            if stones.dimension == 3:
                return self.solids.run(source, stones)
            scale = self.pixel_size if stones.unit == "px" else None
            if scale != self.pixel_size:
                note(f"{source.name}: is in mm already, so the pixel size was not used.")
            found = [("", sort_outlines(stones, scale, self.choices))]
        else:
            found = [
                (d.title, sort_drawing(d, str(source.path), self.pixel_size, self.choices))
                for d in drawings
            ]
        for number, (_, findings) in enumerate(found if self.preview is not None else [], 1):
            stem = source.stem if len(found) == 1 else f"{source.stem}-{number}"
            pictures.write_png(self._preview_path(stem), previews.preview(findings))
        return [_part(f, self.choices.view or f.outlines.view, title) for title, f in found]


def _part(findings: Findings, view: View, title: str = "") -> Part:
    width, height = findings.pixel_size or (None, None)
    facts = findings.facts | {"pixel_size": width if width == height else [width, height]}
    return Part(replace(findings.stones, view=view), findings.counts, facts, title)


def _why_empty(part: Part) -> str:
    found = ", ".join(f"{fate}: {n}" for fate, n in part.counts.items() if fate != KEPT)
    message = f"holds no whole stone ({found or 'nothing found'}). Look at it with --preview"
    if SAND in part.counts and (limit := part.facts["min_size"]):
        return (
            f"{message}, check the scale, or lower --min-size from {limit:.3g} {part.stones.unit}."
        )
    return f"{message}."
