"""Other tools on the standard jobs. `packing.py --peers` runs this in their own environment.

Each places stones only, and prints its wall time, fraction and count as JSON.
"""

import json
import sys
import time

import numpy as np

JOBS = {2: (150, 2.36, 19), 3: (100, 4.75, 19)}


def sizes_for(dimension, fraction):
    """Diameters of balls along Fuller's curve, from coarse to fine."""
    side, smallest, largest = JOBS[dimension]
    total, done, sizes = fraction * side**dimension, 0, []
    while done < total:
        sizes.append((largest**0.5 - done / total * (largest**0.5 - smallest**0.5)) ** 2)
        done += np.pi / (2 * dimension) * sizes[-1] ** dimension
    return np.array(sizes)


def microstructpy(dimension, fraction):
    import microstructpy as msp

    side, rng = JOBS[dimension][0], np.random.default_rng(0)
    domain = (msp.geometry.Square, msp.geometry.Cube)[dimension - 2](
        side_length=side, corner=[0] * dimension
    )

    def seed(size):
        if dimension == 2:
            form = {"aspect_ratio": 1.5, "angle_deg": rng.uniform(0, 180)}
            return msp.seeding.Seed.factory("ellipse", size=size, **form)
        form = {
            "ratio_ab": 1.3,
            "ratio_ac": 1.7,
            "rot_seq": [(a, rng.uniform(0, 360)) for a in "zxz"],
        }
        return msp.seeding.Seed.factory("ellipsoid", size=size, **form)

    start = time.perf_counter()
    seeds = msp.seeding.SeedList([seed(size) for size in sizes_for(dimension, fraction)])
    seeds.position(domain, rtol=0)
    held = sum(each.volume for each in seeds) / side**dimension
    return time.perf_counter() - start, held, len(seeds), "ellipses, no gap, across the walls"


def porespy(dimension, fraction):
    import porespy as ps

    pixel = 0.2 if dimension == 2 else 0.5
    radii, counts = np.unique(
        np.rint(sizes_for(dimension, fraction) / 2 / pixel), return_counts=True
    )
    ps.generators.random_spheres(shape=[40] * dimension, r=4, seed=0)
    start = time.perf_counter()
    image = np.zeros([round(JOBS[dimension][0] / pixel)] * dimension, bool)
    for radius, count in zip(radii[::-1], counts[::-1], strict=True):
        image = ps.generators.random_spheres(
            im=image, r=int(radius), clearance=1, maxiter=int(count), seed=0
        )
    return time.perf_counter() - start, image.mean(), int(counts.sum()), "balls on a grid"


if __name__ == "__main__":
    tool = {"MicroStructPy": microstructpy, "PoreSpy": porespy}[sys.argv[1]]
    print(json.dumps(tool(int(sys.argv[2]), float(sys.argv[3]))))
