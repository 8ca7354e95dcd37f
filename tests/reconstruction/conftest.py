import numpy as np
import pytest
import shapely

from mesolith.shapes.polygons import to_polygons
from mesolith.shapes.radial import from_radii


@pytest.fixture(scope="session")
def pebbles():
    """Smooth made-up stones of about 20 mm, stretched, turned and scattered."""
    rng, count = np.random.default_rng(1), 70
    k, angles = np.arange(3, 10)[:, None], np.arange(300) * 2 * np.pi / 300
    phases = rng.uniform(0, 2 * np.pi, (count, len(k), 1))
    waves = rng.normal(size=(count, len(k), 1)) * 0.5 * k**-2.0 * np.cos(k * angles + phases)
    stones = from_radii(10 * np.exp(waves.sum(axis=1)), unit="mm", view="silhouette")
    stretched = stones.transformed(np.eye(2) + rng.uniform(-0.25, 0.25, (count, 2, 2)))
    return stretched.translated(rng.uniform(0, 500, (count, 2)))


@pytest.fixture(scope="session")
def iou():
    def overlap(first, second):
        a, b = to_polygons(first), to_polygons(second)
        return shapely.area(shapely.intersection(a, b)) / shapely.area(shapely.union(a, b))

    return overlap
