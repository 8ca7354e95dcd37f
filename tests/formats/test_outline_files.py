import json
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from PIL import Image
from skimage import measure

import mesolith as ml
from mesolith.models.du_sun import grown_polygons

LETTER_L = [(0, 0), (4, 0), (4, 1), (1, 1), (1, 6), (0, 6)]


@pytest.fixture
def stones():
    made = grown_polygons(12, np.random.default_rng(0)).with_properties(source="<é>.png")
    return ml.read(made, pixel_size=3.0, view="silhouette")


@pytest.mark.parametrize("suffix", [".npz", ".geojson", ".CSV", ".xlsx"])
def test_outlines_and_unit_read_back(tmp_path, stones, suffix):
    ml.write(tmp_path / f"new/s{suffix}", stones)
    again = ml.read(tmp_path / f"new/s{suffix}")
    # A spreadsheet keeps 16 digits.
    assert np.abs(again.vertices - stones.vertices).max() <= (suffix == ".xlsx") * 1e-14
    assert (again.offsets.tolist(), again.unit) == (stones.offsets.tolist(), "mm")


def test_geojson_is_read_by_geos_and_keeps_view_and_properties(tmp_path, stones):
    ml.write(tmp_path / "s.geojson", stones)
    shapes = shapely.get_parts(shapely.from_geojson((tmp_path / "s.geojson").read_bytes()))
    assert shapely.area(shapes) == pytest.approx(stones.amounts)
    again = ml.read(tmp_path / "s.geojson")
    assert (again.view, again.properties["source"][3]) == ("silhouette", "<é>.png")


@pytest.mark.parametrize(
    ("wrap", "area", "unit"),
    [
        (lambda g: g, 9, "px"),
        (lambda g: [{"type": "Feature", "geometry": g, "properties": None}], 9, "px"),
        (lambda g: {"type": "MultiPolygon", "coordinates": [g["coordinates"]]}, 9, "px"),
        (lambda g: {"features": [{"geometry": g}], "unit": "CM"}, 900, "mm"),
    ],
)
def test_other_programs_geojson(tmp_path, wrap, area, unit):
    clockwise_and_open = {"type": "Polygon", "coordinates": [[(*p, 0) for p in LETTER_L[::-1]]]}
    (tmp_path / "s.geojson").write_text(json.dumps(wrap(clockwise_and_open)), encoding="utf-8-sig")
    stones = ml.read(tmp_path / "s.geojson")
    assert (stones.amounts.tolist(), stones.unit) == ([area], unit)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"features": [{"geom', "cannot be read as GeoJSON"),
        ('{"features": []}', "holds no stones"),
        ('{"features": [{"geometry": null}]}', "none of its 1 shapes"),
        ('{"features": [{}], "unit": "ell"}', "'ell' is unknown"),
    ],
)
def test_bad_geojson_is_named(tmp_path, text, message):
    (tmp_path / "s.geojson").write_text(text)
    with pytest.raises(ml.MesolithError, match=f"s.geojson: .*{message}"):
        ml.read(tmp_path / "s.geojson")


def test_svg_is_upright_and_to_scale(tmp_path):
    ml.write(tmp_path / "s.svg", ml.Stones.from_outlines([LETTER_L], unit="mm"))
    root = ElementTree.parse(tmp_path / "s.svg").getroot()
    assert (root.get("width"), root.get("height")) == ("4mm", "6mm")
    points = np.array(root[0].get("points").split(","), float).reshape(-1, 2)
    assert points.tolist() == [[x, 6 - y] for x, y in LETTER_L]


def test_a_sheet_holds_each_stone_at_the_stated_scale(tmp_path, stones):
    with pytest.warns(ml.MesolithWarning, match="one pixel is") as notes:
        ml.write(tmp_path / "s.png", stones)
    pixel = float(str(notes[0].message).split()[-2])
    areas = np.bincount(measure.label(np.array(Image.open(tmp_path / "s.png"))).ravel())[1:]
    assert np.sort(areas) * pixel**2 == pytest.approx(np.sort(stones.amounts), rel=0.005)


def test_numbered_masks_are_upright(tmp_path):
    ml.write(tmp_path / "s-###.png", ml.Stones.from_outlines([LETTER_L] * 2))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s-001.png", "s-002.png"]
    mask = np.array(Image.open(tmp_path / "s-002.png"))
    assert mask[-20].sum() == pytest.approx(4 * mask[20].sum(), abs=4)


def test_an_unknown_suffix_lists_the_known_ones(tmp_path, stones):
    with pytest.raises(ml.MesolithError, match=r"suffix .doc. Use .npz, .geojson"):
        ml.write(tmp_path / "s.doc", stones)


def test_a_scale_is_never_applied_twice(stones):
    with pytest.raises(ml.MesolithError, match="in mm already"):
        ml.read(stones, pixel_size=2)
