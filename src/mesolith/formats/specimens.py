"""A specimen's geometry and its table of stones, and a domain's outline from a file."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from mesolith.errors import MesolithError, reading
from mesolith.formats import geojson, meshes
from mesolith.formats.tables import write_table
from mesolith.shapes.stones import Stones
from mesolith.specimens.specimen import Specimen
from mesolith.storage import PathLike


def write_geojson(path: PathLike, specimen: Specimen, *, pores: bool = False) -> None:
    """One polygon per piece inside a 2D specimen, with its stone's ``id`` and ``source``."""
    if specimen.dimension != 2:
        raise MesolithError(f"{path}: GeoJSON is 2D. Write .ply, or a cut such as z=50.")
    geojson.write_geojson(path, _geometry(specimen, pores))


def write_ply(path: PathLike, specimen: Specimen, *, pores: bool = False) -> None:
    """One closed surface per piece inside a 3D specimen. Faces carry their stone's id."""
    if specimen.dimension != 3:
        raise MesolithError(f"{path}: PLY is 3D. Write .geojson for a 2D specimen.")
    meshes.write_ply(path, _geometry(specimen, pores))


def write_csv(path: PathLike, specimen: Specimen, *, pores: bool = False) -> None:
    """A row per stone, as ``.csv`` or ``.xlsx``: see `Specimen.table`."""
    columns = specimen.table()
    if pores and len(specimen.pores):
        more = specimen.table(pores=True)
        more["id"] = -more["id"]
        columns = {name: np.concatenate([column, more[name]]) for name, column in columns.items()}
    write_table(path, columns)


def _geometry(specimen: Specimen, pores: bool) -> Stones:
    """The pieces inside. Pores have the source ``pore``, and ids that count down from -1."""
    pieces = specimen.pieces()
    if pores and len(specimen.pores):
        air = specimen.pieces(pores=True)
        air = air.with_properties(id=-air.properties["id"], source="pore")
        pieces = Stones.concatenate([pieces, air])
    return replace(pieces, metadata={"domain": str(specimen.domain)} | specimen.metadata)


def read_polygon(path: PathLike) -> shapely.Polygon:
    """The one polygon, with any holes, of a GeoJSON file in mm."""
    with reading(path, "GeoJSON"):
        document = json.loads(Path(path).read_bytes())
        parts = shapely.get_parts(shapely.get_parts(shapely.from_geojson(json.dumps(document))))
    if len(parts) != 1 or not isinstance(parts[0], shapely.Polygon):
        raise MesolithError(f"{path}: holds {len(parts)} shapes. A domain is one polygon.")
    if (unit := document.get("unit", "mm")) != "mm":
        raise MesolithError(f"{path}: is in {unit}. Give the domain in mm.")
    return parts[0]
