"""Stones from their descriptors."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from mesolith.api.files import read
from mesolith.errors import MesolithError, listed
from mesolith.formats.tables import read_table
from mesolith.reconstruction.blending import blended
from mesolith.reconstruction.rebuilding import rebuild
from mesolith.reconstruction.table import OPTIONAL, MomentTable, known_names, needed_names
from mesolith.shapes.stones import Stones, Unit, View
from mesolith.storage import PathLike

TableLike = PathLike | Mapping[str, Any]

_TEXTS = ("id", "unit", "view")


def reconstruct(
    descriptors: TableLike,
    *,
    scale_area: ArrayLike = 1.0,
    orientation: ArrayLike | None = None,
    order: int | None = None,
    network: PathLike | None = None,
    tolerance: float | None = None,
    skip_bad: bool = False,
    pixel_size: float | None = None,
    view: View | None = None,
) -> Stones:
    """A stone for each row of a descriptor table, in the order of the rows.

    Parameters
    ----------
    descriptors : a table's file, or columns by name, as from `describe` or in a DataFrame. Only
        ``m00`` and the ``eta`` columns are needed. With the centroid and ``orientation``, each
        stone is put there and turned so; otherwise it lies at the origin as its moments have it.
    scale_area : a factor on the areas (volumes in 3D), one for all or one per row
    orientation : degrees from x to the long axis, for all or per row, in place of the table's
    order : use only the moments up to this order, from 2 to 7. Fewer give a plainer stone.
    network : a file from `train`, in place of the default decoder. Its areas are not exact.
    tolerance : the largest misfit to accept; see docs/moments.md
    skip_bad : leave out, with a note, the rows that no shape has or that miss the tolerance.
        Otherwise they raise `MesolithError`.
    pixel_size : mm per pixel, for a table in pixels. One with no ``unit`` column is else in mm.

    Returns
    -------
    Stones
        With the properties ``id`` and ``misfit``.
    """
    table, fields = _read(descriptors, order, orientation, pixel_size, view)
    factors = _per_row(table, scale_area, "area factor")
    with np.errstate(over="ignore"):
        amounts = table.amounts * factors
    if not ((amounts > 1e-100) & (amounts < 1e100)).all():
        raise MesolithError(
            f"The area factor {listed(np.unique(factors))} must be above 0, and leave the areas "
            "between 1e-100 and 1e100."
        )
    table = replace(table, amounts=amounts)
    decoder = None
    if network is not None:
        from mesolith.reconstruction.network import load_network

        decoder = load_network(network)[0]
        decoder.design.check_unit(fields["unit"], str(network))
    stones = replace(rebuild(table, decoder, tolerance, skip_bad), **fields)
    return stones.with_metadata(decoder=str(network or "default"), order=table.order)


def blend(
    descriptors: TableLike,
    first: int,
    second: int,
    steps: int = 7,
    *,
    orientation: float | None = None,
    order: int | None = None,
) -> Stones:
    """``steps`` stones that lead evenly from one row's stone to another's, counting rows from 0.

    Shape, stretch, area and position all change. Give an ``orientation`` to line the two up.
    """
    table, fields = _read(descriptors, order, orientation, None, None)
    if not (0 <= first < len(table) and 0 <= second < len(table)):
        raise MesolithError(f"{table.source}: has {len(table)} stones. Blend two of those.")
    if not 2 <= steps <= 10_000:
        raise MesolithError(f"A blend has 2 to 10,000 steps, not {steps}.")
    ends = rebuild(table[np.array([first, second])])
    return replace(blended(ends, np.linspace(0, 1, steps)), **fields)


def _read(
    source: TableLike,
    order: int | None,
    orientation: ArrayLike | None,
    pixel_size: float | None,
    view: View | None,
) -> tuple[MomentTable, dict[str, Any]]:
    """The table, in mm if a scale is known, and the ``unit`` and ``view`` of its stones."""
    columns: Mapping[str, Any]
    if isinstance(source, str | Path):
        name, (columns, names, rows) = str(source), _read_file(source, order)
    else:
        name, columns = "the table", source
        names = needed_names(columns, order, name)
        rows = np.arange(1, np.size(columns[names[1]]) + 1)
    table = MomentTable.from_columns(columns, names, rows, name)
    if orientation is not None:
        if table.dimension == 3:
            raise MesolithError(f"{name}: 3D stones lie as their moments say. Give no orientation.")
        table = replace(table, orientations=_per_row(table, orientation, "orientation"))

    def one(column: str, allowed: Any, otherwise: str) -> str:
        given = np.unique(np.asarray(columns.get(column, []), str))
        values = sorted({text.lower() for text in given} - {""}) or [otherwise]
        if len(values) > 1 or values[0] not in get_args(allowed):
            raise MesolithError(
                f"{name}: the column {column} holds {listed(values)}. "
                f"Give all rows the same one of {' or '.join(get_args(allowed))}."
            )
        return values[0]

    fields: dict[str, Any] = {"unit": one("unit", Unit, "mm" if pixel_size is None else "px")}
    fields["view"] = view or one("view", View, "section")
    # An empty batch goes through the checks that all stones do, before the work.
    checked = read(Stones.from_outlines([], **fields), pixel_size=pixel_size)
    scale = pixel_size or 1
    table = replace(
        table, amounts=table.amounts * scale**table.dimension, centroids=table.centroids * scale
    )
    return table, fields | {"unit": checked.unit}


def _read_file(path: PathLike, order: int | None) -> tuple[dict[str, Any], list[str], np.ndarray]:
    file = read_table(path)
    _, places = file.header([*known_names(), *_TEXTS])
    names = needed_names(places, order, str(path))
    columns, rows = file.columns(names, OPTIONAL)
    body = np.searchsorted(file.lines, rows)
    for name in places.keys() & _TEXTS:
        columns[name] = np.array([file.cell(row, places[name]) for row in body])
    if "id" in columns and all(text.isdecimal() and len(text) < 19 for text in columns["id"]):
        columns["id"] = columns["id"].astype(np.int64)
    return columns, names, rows


def _per_row(table: MomentTable, values: ArrayLike, what: str) -> np.ndarray:
    if np.size(values) not in (1, len(table)) or not np.isfinite(values).all():
        raise MesolithError(f"The {what} must be one number, or one for each of {len(table)} rows.")
    return np.broadcast_to(np.ravel(values).astype(float), len(table))
