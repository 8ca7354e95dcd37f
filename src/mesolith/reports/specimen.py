"""A specimen's picture and report."""

from itertools import product
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch, PathPatch
from matplotlib.path import Path

from mesolith.errors import MesolithError
from mesolith.reports.drawing import BASELINE, INK, MADE, REAL, draw_outlines, panels, save_figure
from mesolith.reports.page import Section, save_page
from mesolith.shapes.stones import Stones
from mesolith.specimens.specimen import Specimen
from mesolith.storage import PathLike

_MORTAR, _AIR, _STEEL = "#ebe6dc", "#ffffff", "#3b3b3b"
_SOURCES = np.array(["#6f93b3", "#e0a060", "#7fa87a", "#b58bb0", "#c9c06a", "#c47a72"])
# Of a large 3D specimen, the view shows only this many stones, the nearest.
_MOST_IN_VIEW = 3000


def write_picture(path: PathLike, specimen: Specimen) -> None:
    """The specimen or, in 3D, a view of it and three cuts."""
    save_figure(path, picture(specimen))


def picture(specimen: Specimen) -> Figure:
    sources = list(specimen.source_shares)
    if specimen.dimension == 2:
        width, height = np.ptp(specimen.domain.bounds, axis=0)
        tall = np.clip(8.8 * height / width + 0.9, 2.2, 9.6)
        figure, axes = panels(height=tall, width=float(np.clip(9.6 * width / height + 0.6, 3, 9.6)))
        figure.set_dpi(130 if len(specimen.stones) < 3000 else 260)
        draw_section(axes[0], specimen)
    else:
        figure, axes = panels(2, 2, height=9.4)
        _draw_view(axes[0], specimen, sources)
        for panel, axis in zip(axes[1:], "xyz", strict=True):
            _draw_cut(panel, specimen, axis, sources)
    if len(sources) > 1:
        marks = [Patch(color=colour) for colour in np.resize(_SOURCES, len(sources))]
        legend = figure.legend(marks, sources, loc="outside lower center", ncols=4, frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def draw_section(axes: Axes, specimen: Specimen) -> None:
    """Draw a 2D specimen, or a 3D one's middle cut across z."""
    sources = list(specimen.source_shares)
    if specimen.dimension == 2:
        _draw_flat(axes, specimen, sources, "xy")
    else:
        _draw_cut(axes, specimen, "z", sources)


def _colours(stones: Stones, sources: list[str]) -> np.ndarray:
    return _SOURCES[np.searchsorted(sources, stones.properties["source"]) % len(_SOURCES)]


def _draw_flat(axes: Axes, specimen: Specimen, sources: list[str], names: str) -> None:
    domain, stones, pores = specimen.domain, specimen.pieces(), specimen.pieces(pores=True)
    rings = [Path(ring.coords, closed=True) for ring in shapely.get_rings(domain.outline)]
    outline = Path.make_compound_path(*rings)
    axes.add_patch(PathPatch(outline, facecolor=_MORTAR, linewidth=0))
    line = min(0.4, 15 / np.sqrt(len(stones) + 1))
    if len(stones):
        draw_outlines(axes, stones, _colours(stones, sources), linewidths=line)
    if len(pores):
        draw_outlines(axes, pores, _AIR, linewidths=line)
    for bar in domain.bars:
        axes.add_patch(Circle(bar.centre, bar.diameter / 2, facecolor=_STEEL))
    axes.add_patch(PathPatch(outline, fill=False, edgecolor=INK, linewidth=0.9))
    axes.set(aspect="equal", xlabel=f"{names[0]}, mm", ylabel=f"{names[1]}, mm")
    axes.margins(0.01)
    axes.autoscale_view()


def _draw_cut(axes: Axes, specimen: Specimen, axis: str, sources: list[str]) -> None:
    """The cut nearest to the middle that is in one piece and runs along no bar."""
    low, high = np.array(specimen.domain.bounds)[:, "xyz".index(axis)]
    for share in (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8, 0.1, 0.9):
        try:
            flat = specimen.cut(axis, low + share * (high - low))
        except MesolithError:
            continue
        _draw_flat(axes, flat, sources, "xyz".replace(axis, ""))
        axes.set_title(f"{flat.metadata['cut']}: fraction {flat.fraction:.3f}", fontsize=10)
        return
    axes.set_axis_off()


def _draw_view(axes: Axes, specimen: Specimen, sources: list[str]) -> None:
    from mesolith.reports.solids import VIEW, draw_surfaces

    stones, (low, high) = specimen.pieces(), specimen.domain.bounds
    to_front = (high - stones.bounds[1]).min(axis=1)
    if specimen.domain.is_box:
        stones = stones[np.argsort(to_front)[:_MOST_IN_VIEW]]
    draw_surfaces(axes, stones, _colours(stones, sources))
    rings = [np.array(ring.coords) for ring in shapely.get_rings(specimen.domain.outline)]
    lines = [np.insert(ring, 2, z, axis=1) for ring, z in product(rings, (low[2], high[2]))]
    lines += [[[*xy, low[2]], [*xy, high[2]]] for ring in rings if len(ring) < 20 for xy in ring]
    flat = [(np.array(line) @ VIEW.T)[:, :2] for line in lines]
    axes.add_collection(LineCollection(flat, colors=BASELINE, linewidths=0.7, zorder=0))
    axes.autoscale_view()
    axes.set_axis_off()
    axes.set_title("x right, y up, z to the front", fontsize=10)


def write_report(path: PathLike, specimen: Specimen) -> None:
    """One HTML page: the picture, the measures beside what was asked, and the sieve curve."""
    amount = "area" if specimen.dimension == 2 else "volume"
    lead = f"{len(specimen.stones):,} stones take {specimen.fraction:.1%} of the {amount}"
    if specimen.min_gap is not None:
        lead += f", and no two are closer than {specimen.min_gap:.3g} mm"
    if specimen.grading:
        lead += f". The sieve curve is within {specimen.grading_error:.2f} points of its target"
    titles = {"sieve_mm": "Sieve, mm", "passing": "Passing, %", "target": "Target, %"}
    sieves = {titles[name]: part.round(2).tolist() for name, part in specimen.sieve_table().items()}
    size = "smallest width" if specimen.dimension == 2 else "smallest square opening"
    about_curve = f"Percent passing by {amount}. A stone's size is its {size}."
    if grading := specimen.grading:
        about_curve += f" The target is {grading.name}; below {grading.cutoff:g} mm all is mortar."
    sections = [
        Section("Geometry", f"The domain: {specimen.domain}.", [picture(specimen)]),
        Section("Measures", "All are taken from the final geometry.", table=_measures(specimen)),
        Section("Sieve curve", about_curve, [_curve(specimen)], sieves),
    ]
    save_page(path, "Specimen", lead + ".", sections)


def _measures(specimen: Specimen) -> dict[str, list[Any]]:
    asked = specimen.metadata.get
    rows = [
        ("Fraction", specimen.fraction, asked("target_fraction")),
        ("Smallest gap, mm", specimen.min_gap, asked("gap_mm")),
        ("Smallest cover, mm", specimen.min_cover, asked("cover_mm")),
        ("Stones", len(specimen.stones), None),
        ("Pores", len(specimen.pores) or None, None),
        ("Porosity", specimen.porosity or None, asked("target_porosity")),
        *((f"Share of {name}", share, None) for name, share in specimen.source_shares.items()),
        ("Alignment of long axes (0 none, 1 full)", specimen.alignment, None),
        ("Cut", asked("cut"), None),
        ("Seed", specimen.seed, None),
    ]
    columns = zip(*(row for row in rows if row[1] is not None), strict=True)
    return dict(zip(("", "Measured", "Asked for"), map(list, columns), strict=True))


def _curve(specimen: Specimen) -> Figure:
    figure, (axes,) = panels(height=3.6, width=7)
    ticks = specimen.sieve_table()["sieve_mm"]
    sizes = np.geomspace(ticks[0] / 1.1, ticks[-1] * 1.1, 600)
    if specimen.grading:
        axes.plot(sizes, specimen.grading.passing(sizes), color=MADE, linewidth=3, label="Target")
    axes.plot(sizes, specimen.passing(sizes), color=REAL, linewidth=1.2, label="Specimen")
    axes.set(xscale="log", xlabel="Sieve size, mm", ylabel="Passing, %")
    axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
    axes.minorticks_off()
    axes.legend(frameon=False)
    return figure
